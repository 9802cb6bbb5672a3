import json
import struct
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path, PurePath

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from tymbal._common.errors import AudioError
from tymbal.audio import find_audio, named_as_triggered, probe, read
from tymbal.audio.metadata import Metadata, find_start

SAMPLES = np.full(80, 0.5)
MOMENTS = st.datetimes(datetime(2000, 1, 1), datetime(2099, 12, 31))
ZONES = st.integers(-12 * 4, 14 * 4).map(lambda quarters: timezone(timedelta(minutes=15 * quarters)))


def chunk(name, body):
    return name + struct.pack("<I", len(body)) + body


def guano(time):
    return chunk(b"guan", f"GUANO|Version: 1.0\nWA|Timestamp: 2001-01-01T01:01:01\nTimestamp: {time}\n".encode())


def wamd(time):
    return chunk(b"wamd", struct.pack("<HI3sHI", 1, 3, b"SM4", 5, len(time)) + time.encode())


def comment(text):
    return chunk(b"LIST", b"INFO" + chunk(b"ICMT", text.encode()))


def recording(path, *chunks):
    soundfile.write(path, SAMPLES, 8000, format="WAV")
    path.write_bytes(path.read_bytes() + b"".join(chunks))
    return path


def start_of(path):
    """As text, so that the zone is compared too."""
    header = probe(path)
    return header.start and header.start.isoformat(), header.start_source


def test_embedded_times_outrank_a_name_stamped_at_the_end(tmp_path):
    chunks = [guano("2020-01-01T01:00:00"), wamd("2020-01-01 02:00:00"), comment("Recorded at 03:00:00 01/01/2020")]
    for place, source in enumerate(["GUANO", "WAMD", "AudioMoth comment", "file name"]):
        path = recording(tmp_path / "A_20200101_040000.wav", *reversed(chunks[place:]))
        assert start_of(path) == (f"2020-01-01T0{place + 1}:00:00", source)
    assert start_of(recording(tmp_path / "a.wav")) == (None, "")


@pytest.mark.parametrize("by", ["by AudioMoth 24E144055E080032", "during deployment 94F3F1A2C81D0E77", "tomorrow"])
@pytest.mark.parametrize(
    ("zone", "offset"), [("", "+00:00"), ("-5", "-05:00"), ("+10", "+10:00"), ("+5:30", "+05:30"), ("-0:30", "-00:30")]
)
def test_audiomoth_comments_in_any_zone_and_wording(tmp_path, by, zone, offset):
    path = recording(tmp_path / "a.wav", comment(f"Recorded at 19:31:30 03/09/2024 (UTC{zone}) {by} at medium gain."))
    assert start_of(path) == (f"2024-09-03T19:31:30{offset}", "AudioMoth comment")


@pytest.mark.parametrize("note", [guano, wamd])
@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("2019-06-25T21:02:31.1234567+02:00", "2019-06-25T21:02:31.123456+02:00"),
        (" 2019-06-25 21:02:31+0100", "2019-06-25T21:02:31+01:00"),
        ("2019-06-25 21:02:31-4:00", "2019-06-25T21:02:31-04:00"),
        ("2019-06-25T21:02:31.5Z\0", "2019-06-25T21:02:31.500000+00:00"),
        ("2019-06-25T21:02:31", "2019-06-25T21:02:31"),
    ],
)
def test_vendors_timestamps(tmp_path, note, text, start):
    assert start_of(recording(tmp_path / "a.wav", note(text)))[0] == start


@pytest.mark.parametrize(
    "note",
    [
        *map(guano, ["", "soon", "2019-06-25", "2019-02-30T10:00:00", "2019-06-25T10:00:00+25:00"]),
        *(wamd("1970-01-01 00:03:11"), chunk(b"wamd", b"\5\0\xff\xff\xff\xff"), chunk(b"guan", b"\xff\xfe\0")),
        *map(comment, ["Recorded at 19:00:05 31/12/1969 (UTC-5)", "Recorded at 10:00:00 01/13/2020 (UTC)"]),
    ],
    ids=range(10),
)
def test_bad_metadata_blocks_neither_the_audio_nor_the_name(tmp_path, note):
    path = recording(tmp_path / "20200404_102500.WAV", note)
    assert start_of(path) == ("2020-04-04T10:25:00", "file name")
    assert read(path).samples.tolist() == SAMPLES.tolist()


@pytest.mark.parametrize("form", ["WAV", "FLAC", "AIFF", "OGG", "MP3"])
def test_a_trimmed_copy_keeps_its_own_start_in_any_container(tmp_path, form):
    notes = {"comment": "Recorded at 10:00:00 28/05/2024 (UTC)", "recording_start_time": "2024-05-28T10:07:00+00:00"}
    with soundfile.SoundFile(tmp_path / "a", "w", 8000, 1, format=form) as file:
        file.comment = f"opso_metadata{json.dumps(notes)}"
        file.write(np.resize(SAMPLES, 20_000))
    assert start_of(tmp_path / "a") == ("2024-05-28T10:07:00+00:00", "AudioMoth comment")


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("20200404_102500T.WAV", "2020-04-04T10:25:00"),
        ("24E144055E080032_20200404_102500_SYNC.WAV", "2020-04-04T10:25:00"),
        ("20200404_102500_250.WAV", "2020-04-04T10:25:00.250000"),
        ("20200404/102500T.WAV", "2020-04-04T10:25:00"),
        ("5E886004.WAV", "2020-04-04T10:23:00+00:00"),
        ("20180101_120000_0+1_20190522$060000.wav", "2019-05-22T06:00:00"),
        ("SITE_20190522_060000-0100.wav", "2019-05-22T06:00:00"),
        ("67416073.210610033655.wav", "2021-06-10T03:36:55"),
        ("20191026T000000+1000_REC [-27.3866 152.8761].flac", "2019-10-26T00:00:00+10:00"),
        ("201910 6T000000+1000_REC.wav", "2019-10-06T00:00:00+10:00"),
        ("S20220331T094902.043167-0330_E20220331T104902.000000-0330.wav", "2022-03-31T09:49:02.043167-03:30"),
        *(
            (f"{name}.wav", f"2024-05-01T05:00:00{zone}")
            for zone, names in {
                "": [
                    *("1_20240501_050000_20240501_060000", "20240501_050000-20240502_050000", "20240501_050000_060000"),
                    *("5_2024-05-01_05-00-00", "6_20240501-050000", "7_20240501050000", "2024_05_01_05_00_00"),
                    *("2024-05-01 05.00.00", "2024-05-01-birdnet-05:00:00", "2024-05-01_05h00m00s", "20240501T0500"),
                    *("2024-05-01_050000", "2024-05-01_05-00", "2024-05-01/05-00-00", "20240501_050000_Zoo"),
                    *("20240501_050000-0600", "20240501_050000-0017", "20240501_050000+9900", "20240501_050000_01"),
                    "2024-05-01T05-00-00_to_2024-05-01T06-00-00",
                ],
                "+00:00": ["2_20240501_050000Z", "20240501_050000_UTC", "20240501_050000_20240501_060000Z"],
                "+10:00": ["3_20240501_050000+1000", "2024-05-01T05:00:00+10:00", "20240501_050000 (UTC+10)"],
                "-04:00": ["4_20240501_050000(-0400)", "20240501_050000-0400", "20240501T050000-0400_REC"],
            }.items()
            for name in names
        ),
        ("2024-05-01 at 5.00.00 PM.m4a", "2024-05-01T17:00:00"),
        *((name, None) for name in ["20240501_0001.wav", "2024-05-01_01_02.wav", "01-05-2024_05-00-00.wav"]),
        *((name, None) for name in ["20190522.wav", "67416073.wav", "DEADBEEF.wav", "0000001A.WAV", "a/102500.WAV"]),
        *((name, None) for name in ["19700101_000312.WAV", "20190229_060000.wav", "20190522_240000.wav"]),
        *((name, None) for name in ["120190522_060000.wav", "20190522_0600001.wav", "20190522_060000/a.wav"]),
    ],
)
def test_names(name, start):
    found, source = find_start(PurePath(name), Metadata())
    assert (found and found.isoformat(), source) == (start, "file name" if start else "")


@pytest.mark.parametrize("text", ["2024-05-0105:00:00", "2024:05:0105-00-00", "2024/05/0105.00.00"])
def test_bwf_gives_the_start_if_the_name_does_not(tmp_path, text):
    bext = chunk(b"bext", (bytes(320) + text.encode()).ljust(602, b"\0"))
    assert start_of(recording(tmp_path / "take.wav", bext)) == ("2024-05-01T05:00:00", "BWF")
    assert start_of(recording(tmp_path / "20200404_102500.wav", bext)) == ("2020-04-04T10:25:00", "file name")
    assert start_of(recording(tmp_path / "unset.wav", chunk(b"bext", bytes(602)))) == (None, "")


@given(moment=MOMENTS, zone=ZONES, prefix=st.text("AZ_-+$ .019", max_size=12))
def test_any_moment_reads_back_as_each_recorder_writes_it(moment, zone, prefix):
    whole, exact = moment.replace(microsecond=0), moment.replace(tzinfo=zone)
    offset = f"{exact:%z}"
    spoken = f"{offset[0]}{int(offset[1:3])}:{offset[3:]}".removesuffix(":00")
    for name, notes, start in [
        ("a.wav", Metadata(guano_time=exact.isoformat()), exact),
        ("a.wav", Metadata(wamd_time=f"{exact:%Y-%m-%d %H:%M:%S.%f%z}"), exact),
        ("a.wav", Metadata(comment=f"Recorded at {whole:%H:%M:%S %d/%m/%Y} (UTC{spoken})"), whole.replace(tzinfo=zone)),
        (f"{exact:%Y%m%dT%H%M%S.%f%z}_REC.flac", Metadata(), exact),
        (f"{prefix}_{whole:%Y%m%d_%H%M%S}.wav", Metadata(), whole),
        (f"5678.{whole:%y%m%d%H%M%S}.wav", Metadata(), whole),
    ]:
        assert find_start(PurePath(name), notes)[0].isoformat() == start.isoformat()


@given(st.integers(1_480_000_000, 1_870_000_000).filter(lambda seconds: not f"{seconds:X}".isdigit()))
def test_a_hex_name_is_unix_time(seconds):
    start = find_start(PurePath(f"{seconds:X}.WAV"), Metadata())[0]
    assert start == datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)


def test_the_rate_is_the_true_one(tmp_path):
    path = recording(tmp_path / "a.wav", chunk(b"guan", b"TE: 10"))
    assert (probe(path).rate_hz, probe(path, expansion=2).rate_hz, probe(path).frames) == (80_000, 16_000, 80)


def test_the_expansion_is_the_one_that_was_applied(tmp_path):
    slowed = recording(tmp_path / "a.wav", chunk(b"guan", b"TE: 10"))
    restored = recording(tmp_path / "b.wav", chunk(b"guan", b"TE: 10\nSamplerate: 8000"))
    assert (probe(slowed).expansion, probe(slowed, expansion=2).expansion, probe(restored).expansion) == (10, 2, 1)


def test_a_noted_serial_outranks_the_name(tmp_path):
    chunks = [
        chunk(b"guan", b"WA|Serial: no\nSerial: G123\n"),
        chunk(b"wamd", struct.pack("<HI4s", 2, 4, b"W456")),
        comment("Recorded at 03:00:00 01/01/2020 (UTC) by AudioMoth 24E144055E080032."),
    ]
    for place, serial in enumerate(["G123", "W456", "24E144055E080032", "SMU01234"]):
        assert probe(recording(tmp_path / "SMU01234_20200101_040000.wav", *chunks[place:])).serial == serial


@pytest.mark.parametrize(
    ("name", "serial"),
    [
        ("67416073.210610033655.wav", "67416073"),
        ("S4A03895_0+1_20190522$060000.wav", "S4A03895"),
        *((name, "") for name in ["POND0001_20190522_060000.wav", "S4A03895.wav", "2021.123456789012.wav"]),
    ],
)
def test_only_an_unmistakable_name_gives_a_serial(tmp_path, name, serial):
    assert probe(recording(tmp_path / name, comment("during deployment 94F3F1A2C81D0E77"))).serial == serial


@pytest.mark.parametrize(("form", "kept"), [("WAV", 0), ("WAV", 30), ("WAV", 44), ("AIFF", 54), ("FLAC", 86)])
def test_probe_refuses_what_read_does(tmp_path, form, kept):
    soundfile.write(path := tmp_path / "a", SAMPLES, 8000, format=form)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(AudioError) as reading:
        read(path)
    with pytest.raises(AudioError) as probing:
        probe(path)
    assert str(probing.value) == str(reading.value)


def test_only_audiomoths_own_suffix_marks_a_name_as_triggered():
    assert [named_as_triggered(Path(name)) for name in ["193130T.WAV", "BAT.WAV", "1.WAV"]] == [True, False, False]


REAL = {
    "LOCA_2021_09_24_652_3.wav": (22_050, 1, 22_050, "2021-09-24T06:52:00+00:00"),
    "metadata.wav": (32_000, 1, 479_022, "2020-04-04T10:25:00+00:00"),
    "audiomoth_gps.wav": (48_000, 1, 95_999, "2024-05-28T10:00:00+00:00"),
    "AudiomothNoBatCalls.WAV": (250_000, 1, 2_500_000, "2024-09-03T19:31:30+01:00"),
    "20220104_183000.WAV": "empty",
    "Echometer.wav": (256_000, 1, 1_787_520, "2022-08-15T21:34:14+01:00"),
    "S4A03895_20190522_060000.wav": (22_000, 1, 220_000, "2019-05-22T06:00:00"),
    "recording_20170716_230503.wac": "Convert it",
    "empty_2c.wav": "no sound",
    "stereo.wav": (44_100, 2, 5, None),
    **{f"soundscape.{kind}": (48_000, 1, 5_760_000, None) for kind in ("flac", "mp3", "ogg")},
    "silence_10s.mp3": (44_100, 1, 441_000, None),
}


def test_every_real_recording(shared):
    paths = find_audio([shared / "samples"])
    assert {path.name for path in paths} == set(REAL)
    for path in paths:
        if isinstance(answer := REAL[path.name], str):
            for function in (probe, read):
                with pytest.raises(AudioError, match=answer):
                    function(path)
            continue
        header, sound = probe(path), read(path, report=(repairs := []).append)
        assert (sound.rate_hz, header.channels, len(sound.samples), start_of(path)[0]) == answer
        assert header.rate_hz == sound.rate_hz and header.frames in (None, len(sound.samples))
        assert len(repairs) == len(header.gaps)


def test_real_gaps_wamd_and_soundtrap_names(shared, tmp_path):
    ((_, skipped),) = probe(shared / "samples/audiomoth/AudiomothNoBatCalls.WAV").gaps
    assert skipped == 9664 * 256
    (tmp_path / "a.wav").write_bytes((shared / "samples/guano/Echometer.wav").read_bytes().replace(b"guan", b"JUNK"))
    assert start_of(tmp_path / "a.wav") == ("2022-08-15T21:34:14+01:00", "WAMD")
    (log,) = (shared / "samples/soundtrap").iterdir()
    assert find_start(log, Metadata()) == (datetime(2021, 6, 10, 3, 36, 55), "file name")


@pytest.mark.parametrize(("rate_hz", "second"), [(96_000, 54), (576_000, 55)])
def test_a_real_soundtrap_log(shared, tmp_path, rate_hz, second):
    (log,) = (shared / "samples/soundtrap").iterdir()
    (tmp_path / log.name).write_bytes(log.read_bytes())
    soundfile.write(path := tmp_path / log.name.replace(".log.xml", ".wav"), SAMPLES, rate_hz)
    assert start_of(path) == (f"2021-06-10T03:36:{second}+00:00", "SoundTrap log")


def test_a_soundtrap_log_counts_only_where_it_gives_the_streams_start(tmp_path):
    path, log = recording(tmp_path / "1.210610033655.wav"), tmp_path / "1.210610033655.log.xml"
    text = '<CFG ID="4"><FS> 8000 </FS></CFG><PROC_EVENT ID="4"><W SamplingStartTimeUTC="2021-06-10T01:00:00"/>'
    log.write_text(text)
    assert start_of(path) == ("2021-06-10T01:00:00+00:00", "SoundTrap log")
    entity = '<!DOCTYPE ST [<!ENTITY y "2021">]>' + text.replace('"2021', '"&y;')
    for bad in text.replace("8000", "9000"), entity, "<FS" * 2**21, "\0":
        log.write_text(bad)
        assert start_of(path) == ("2021-06-10T03:36:55", "file name")
