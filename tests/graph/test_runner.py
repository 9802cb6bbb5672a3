from collections import Counter

import numpy as np
import pytest
import soundfile
from signals import tone

import tymbal
from tymbal.data.clips import as_clips
from tymbal.graph.route import Decode
from tymbal.graph.runner import Runner
from tymbal.graph.steps.levels import Levels
from tymbal.graph.steps.measurements import Profile
from tymbal.graph.steps.sounds import Resample, Separate, Stft, Unpad
from tymbal.graph.steps.views import PooledTaps


@pytest.fixture
def runs(monkeypatch):
    """Counts how often the costly steps compute."""
    log = []
    read = tymbal.audio.read
    monkeypatch.setattr(tymbal.audio, "read", lambda *given, **more: log.append("Decode") or read(*given, **more))
    for kind in (Levels, Stft, Separate, PooledTaps):

        def compute(self, *inputs, original=kind.compute):
            if self.inputs not in [(Decode(),), (Unpad(sound=Decode()),)]:  # those are the scanners' Levels
                log.append(type(self).__name__)
            return original(self, *inputs)

        monkeypatch.setattr(kind, "compute", compute)
    return log


@pytest.mark.usefixtures("rough_scanner")
def test_a_whole_training_decodes_once_and_a_repeat_not_at_all(calls, empty_cache, runs):
    options = {"rate_hz": 22050, "window": 512, "hop": 128}
    first = tymbal.train(calls, options=options)
    # One spectrogram for each view.
    assert Counter(runs) == {"Decode": 40, "Levels": 80, "PooledTaps": 40}
    runs.clear()
    second = tymbal.train(calls, options=options)
    assert not runs
    assert (second.output, second.info) == (first.output, first.info)


def test_one_stft_and_one_separation_serve_five_images(calls, empty_cache, runs):
    options = {"ensemble": "fus_hand", "descriptors": "lbp,lbp_hf", "images": "spectrogram,harmonic,percussive"}
    tymbal.train(calls, recipe="nanni2020", options=options, check=False)
    assert Counter(runs) == {"Decode": 40, "Stft": 40, "Separate": 40}


def test_keys_follow_parameters_inputs_and_revision(monkeypatch):
    def key(rate_hz=8000, hop=64):
        return Stft(sound=Resample(sound=Decode(), rate_hz=rate_hz), window=256, hop=hop).key

    keys = {key(), key(), key(hop=32), key(rate_hz=4000)}
    monkeypatch.setattr(Resample, "revision", 99)
    assert len(keys | {key()}) == 4


def test_a_changed_file_is_not_served_from_the_cache(tmp_path):
    peaks = []
    for gain in (1, 0.5):
        soundfile.write(tmp_path / "a.wav", gain * tone(900), 22050)
        with Runner() as runner:
            peaks.append(runner.run([Profile(source=Decode())], as_clips([tmp_path / "a.wav"]))[0][0, 3])
    assert peaks[1] == pytest.approx(peaks[0] / 2, rel=1e-3)


def test_rows_stay_with_their_clips_around_failures(tmp_path):
    items = [tmp_path / "missing.wav" if n % 7 == 0 or n < 130 else np.zeros(n) for n in range(400)]
    with Runner() as runner:
        (profiles,), failures = runner.attempt([Profile(source=Decode())], as_clips(items, 8000))
    assert profiles[:, 0].tolist() == [n for n in range(400) if n not in failures]
    assert list(failures) == [n for n in range(400) if n % 7 == 0 or n < 130]
