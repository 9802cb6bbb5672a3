import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from beeps import beep_model, beeps, write_beeps

import tymbal
from tymbal.audio import Sound
from tymbal.graph import detector
from tymbal.graph.route import run_windows
from tymbal.synthetic import RATE_HZ, synthesise


@pytest.fixture(scope="module")
def model(model_file):
    return tymbal.load(model_file)


def scores(model, audio, rate_hz=None, **reading):
    table = model.predict(audio, rate_hz, all_scores=True, **reading)
    return table.filter(like="score:").rename(columns=lambda name: name.removeprefix("score:"))


def quiet_with(seconds, **calls_at_s):
    samples = np.random.default_rng(0).normal(0, 1e-3, seconds * RATE_HZ)
    for label, start_s in calls_at_s.items():
        samples[start_s * RATE_HZ :][:RATE_HZ] += synthesise(label, 1, 0)
    return samples.astype(np.float32)


@pytest.mark.parametrize("released", [False, True])
def test_a_clip_about_as_long_as_the_training_clips_is_scored_whole(model, released):
    if released:  # such a model does not state its seconds
        model = replace(model, info={name: value for name, value in model.info.items() if name != "seconds"})
    samples = quiet_with(2, owl=1)
    assert (
        scores(model, samples, RATE_HZ).to_numpy()
        == run_windows(model.output, Sound(samples, RATE_HZ), np.zeros(1), 99)
    ).all()
    assert scores(model, np.zeros(60 * RATE_HZ), RATE_HZ).to_numpy().max() == 0


def test_in_a_long_recording_each_class_has_the_score_of_its_best_detection(model):
    samples = quiet_with(12, owl=2, wren=9)
    found = scores(model, samples, RATE_HZ).iloc[0]
    assert set(found.index[found > 0.5]) == {"owl", "wren"}
    best = model.detect(samples, rate_hz=RATE_HZ, min_score=0).groupby("label")["score"].max()
    assert found.to_dict() == pytest.approx(best.to_dict(), abs=1e-5)


@pytest.mark.parametrize("suffix", [".wav", ".mp3"])
def test_long_short_and_unreadable_files_keep_their_places(model, tmp_path, suffix):
    files = [tmp_path / f"{at}{suffix}" for at in range(4)]
    files[0].write_bytes(b"no sound")
    for file, samples in zip(
        files[1:], [quiet_with(6, wren=4), quiet_with(1, frog=0), quiet_with(5, owl=1)], strict=True
    ):
        soundfile.write(file, samples, RATE_HZ)
    found = model.predict(files)
    assert found["label"].to_dict() == {1: "wren", 2: "frog", 3: "owl"}
    assert list(found.attrs["unreadable"]) == [str(files[0])]


@pytest.mark.parametrize("negative", ["background", "absent", "not low"])
def test_background_is_the_label_only_where_nothing_else_is_heard(negative):
    model = beep_model(classes=("low", negative))
    always = (0, 9, "high")
    found = model.predict([beeps(9, 8000, [always, (4, 4.3, "low")]), beeps(9, 8000)], 8000)
    assert found["label"].tolist() == ["low", negative] and found["score"].min() > 0.9


def test_a_long_file_is_read_as_asked_and_its_faults_are_told(tmp_path, caplog):
    both = np.column_stack([beeps(9, 8000, [(5, 5.3, name)]) for name in ("low", "high")])
    soundfile.write(file := tmp_path / "slowed.wav", both, 800)
    assert beep_model().predict(file, channel=2, expansion=10)["label"].item() == "high"
    assert "no channel 3" in beep_model().predict(file, channel=3).attrs["unreadable"][str(file)]
    file.write_bytes(file.read_bytes()[:-9999])
    beep_model().predict(file)
    assert "cannot hold the model's band" in caplog.text and "Read what it holds" in caplog.text


def test_memory_does_not_grow_with_a_file_s_length(tmp_path, monkeypatch):
    monkeypatch.setattr(detector, "BLOCK_SAMPLES", 2**16)
    monkeypatch.setattr("tymbal.models.prediction.cores", lambda: 1)
    peaks = []
    for seconds in 100, 600:
        file = write_beeps(tmp_path / "long.wav", seconds, [(seconds - 1, seconds - 0.7, "high")])
        tracemalloc.start()
        found = beep_model().predict(file)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert found["label"].item() == "high"
    assert peaks[1] < 1.5 * peaks[0]
