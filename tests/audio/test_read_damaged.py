import io
import struct

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from tymbal.audio import probe, read

NOISE = np.random.default_rng(0).uniform(-0.3, 0.3, (24_000, 2))
# For each kind of file: what precedes the size of its samples, that size's format, and a chunk to follow them.
LAYOUTS = {
    "WAV": (b"data", "<I", b"LIST\4\0\0\0INFO"),
    "AIFF": (b"SSND", ">I", b"ANNO\0\0\0\4note"),
    "W64": (b"data" + bytes(12), "<Q", b"list" + bytes(12) + struct.pack("<Q", 32) + b"a remark"),
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged") / "a"


def written(form, subtype=None, samples=NOISE):
    soundfile.write(file := io.BytesIO(), samples, 8000, subtype, format=form)
    return file.getvalue()


def load(path, data, **options):
    repairs = []
    path.write_bytes(data)
    return read(path, report=repairs.append, channel=1, **options).samples, repairs


@pytest.mark.parametrize(
    ("form", "subtype"),
    [("AIFF", "PCM_16"), ("AIFF", "FLOAT"), ("W64", "PCM_24"), ("W64", "ALAW"), ("WAV", "ULAW"), ("WAV", "IMA_ADPCM")],
)
@pytest.mark.parametrize("share", [0, 0.5, 1, 2])
@pytest.mark.parametrize("trailed", [False, True])
def test_a_wrong_length_is_repaired_and_reported(path, form, subtype, share, trailed):
    data, (mark, size, trailer) = bytearray(written(form, subtype)), LAYOUTS[form]
    whole, at = soundfile.read(io.BytesIO(data), dtype="float32")[0][:, 0], data.index(mark[:4]) + len(mark)
    struct.pack_into(size, data, at, int(share * struct.unpack_from(size, data, at)[0]))
    samples, repairs = load(path, damaged := data + trailer * trailed)
    assert_array_equal(samples, whole)
    assert len(repairs) == (share != 1)
    assert probe(path).frames in (None, len(whole))
    assert_array_equal(read(path, start_s=2, channel=1).samples, whole[16_000:])
    assert path.read_bytes() == damaged


@pytest.mark.parametrize(("stated", "reported"), [(0, False), (1, True), (23_999, True), (48_000, True)])
def test_a_flac_that_misstates_its_length_is_read_in_full(path, stated, reported):
    data = written("FLAC")
    whole, data = load(path, data)[0], data[:22] + stated.to_bytes(4, "big") + data[26:]
    samples, repairs = load(path, data)
    assert_array_equal(samples, whole)
    assert bool(repairs) == reported
    assert_array_equal(load(path, data, start_s=2)[0], whole[16_000:])


def test_no_seek_in_a_flac_is_of_a_kind_that_may_decode_it_all(path, monkeypatch):
    whole, seek, sought = load(path, written("FLAC"))[0], soundfile.SoundFile.seek, []
    monkeypatch.setattr(soundfile.SoundFile, "seek", lambda file, at: sought.append(file.frames - at) or seek(file, at))
    assert_array_equal(read(path, start_s=2.999).samples, whole[-8:])
    assert sought and all(4096 < left < len(whole) for left in sought)  # neither near its end nor without a length


@pytest.mark.parametrize("kind", ["MP3", "OGG VORBIS", "OGG OPUS", "FLAC", "AIFF", "W64", "WAV ULAW"])
def test_a_cut_file_gives_its_start_and_says_so(path, kind):
    whole, repairs = load(path, data := written(*kind.split()))
    assert not repairs

    @settings(max_examples=10)
    @given(st.integers(len(data) * 6 // 10, len(data) * 8 // 10))
    def check(kept):
        samples, repairs = load(path, data[:kept])
        assert repairs
        assert 0.3 * len(whole) < len(samples) < len(whole)
        assert_array_equal(samples[:-1152], whole[: len(samples) - 1152])  # an MP3's last frame may be partial

    check()


def test_ogg_files_joined_end_to_end_are_read_in_full(path):
    samples, _ = load(path, written("OGG") + written("OGG", samples=NOISE[:8000]))
    assert len(samples) == pytest.approx(32_000, abs=512)
