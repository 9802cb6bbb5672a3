"""One event for each call: the targets, the runs that become calls, and a model that learns them."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import soundfile
from beeps import PITCHES_HZ, beeps, write_beeps
from numpy.testing import assert_allclose, assert_array_equal

import tymbal
from tymbal.audio import Sound
from tymbal.data.events import find_events
from tymbal.data.marks import ALL_CHECKED, Mark
from tymbal.datasets.dataset import measure
from tymbal.dsp.floors import against_floors, floors_db, humps_db
from tymbal.dsp.similarity import cosine_rbf
from tymbal.graph import detector
from tymbal.graph.learners import frames
from tymbal.graph.learners.boxing import with_boxes
from tymbal.graph.learners.crops import Crops
from tymbal.graph.learners.drones import drone_weights
from tymbal.graph.learners.targets import Recording, Targets
from tymbal.graph.route import Decode
from tymbal.graph.runner import Runner
from tymbal.graph.steps.calls import CallScores, Candidates, FindCalls, _without_hopeless_classes
from tymbal.graph.steps.levels import Levels
from tymbal.graph.steps.likeness import HALF_LENGTH, as_points
from tymbal.graph.steps.maps import CallMaps, Maps
from tymbal.nets import runtime
from tymbal.nets.kernel import regression_onnx, rounded

GRID = Levels(sound=Decode(), hop_s=0.01, window_s=0.02, bands=64, fmin_hz=100.0, fmax_hz=4000.0, knee_hz=500.0)
CLASSES = ["owl", "jay"]
BOXES_HZ = {name: (pitch_hz - 150, pitch_hz + 300) for name, pitch_hz in PITCHES_HZ.items()}


def finder(bridged_s=0.0):
    by_class = {"bridged_s": np.full(2, bridged_s), "brief_s": np.full(2, 0.05), "drones": np.zeros((2, 64))}
    return FindCalls(maps=CallMaps(levels=GRID, onnx=b""), likeness=Decode(), **by_class)


def found_in(frames, columns, bridged_s=0.0):
    return finder(bridged_s).compute(Maps(frames, columns, frames, np.zeros((64, 2))), 0 * frames)


def found_from(marks, bridged_s=0.0):
    """The calls that a network would give if it met its targets exactly."""
    cover = Targets((ALL_CHECKED, *marks), CLASSES, GRID.hop_s, 128).at(np.arange(128))
    chances = cover.clip(1e-4, 1 - 1e-4)
    logits = np.log(chances / (1 - chances))
    return found_in(logits.reshape(2, -1, 16).max(axis=2), logits, bridged_s)


def test_targets_give_back_the_calls_within_a_column():
    marks = [Mark(0, 0.123, "owl", 1), Mark(0.517, 1.28, "owl", 1)]
    found = found_from([*marks, Mark(0.082, 0.604, "jay", 1)])
    assert_allclose([found.starts, found.ends], [[0, 0.517, 0.082], [0.123, 1.28, 0.604]], atol=0.001)
    assert found.labels.tolist() == [0, 0, 1]


def test_repeats_that_touch_are_split_unless_the_class_bridges_such_gaps():
    marks = [Mark(start, end, "jay", 1) for start, end in [(0.1, 0.203), (0.203, 0.31), (0.3, 0.4), (0.6, 0.7)]]
    assert_allclose(found_from(marks).starts, [0.1, 0.21, 0.312, 0.6], atol=0.002)
    assert_allclose(found_from(marks, bridged_s=0.05).ends, [0.4, 0.7], atol=0.001)


@pytest.mark.parametrize("seed", range(5))
def test_leaving_out_hopeless_classes_loses_no_call_that_would_be_reported(seed):
    rng, classes = np.random.default_rng(seed), 40
    frames, likeness = rng.normal(rng.uniform(-6, 2, (classes, 1)), 1, (classes, 8)), rng.random((classes, 8))
    likeness *= rng.random((classes, 1)) ** 2
    maps = Maps(frames, rng.normal(4, 3, (classes, 128)), frames, np.zeros((64, 2)))
    by_class = {"bridged_s": np.zeros(classes), "brief_s": np.full(classes, 0.05), "drones": np.zeros((classes, 64))}
    every = replace(finder(), **by_class)
    weights = (*rng.uniform(0, 0.3, 2), 2, 1, 1, 1)
    scores = CallScores(candidates=every, hop_s=0.01, weights=weights, offset=-4, thresholds=(0.5,) * classes)
    some = _without_hopeless_classes(scores, 0.3).candidates
    found = [scores.compute(own.compute(maps, likeness)) for own in (every, some)]
    reported = [find_events(own, np.full(classes, 0.3))[["start", "end", "label", "score"]].tolist() for own in found]
    assert reported[0] == reported[1] != []
    assert len(found[1].starts) < 0.7 * len(found[0].starts)


def test_regression_in_8_bits_is_that_in_floats():
    rng = np.random.default_rng(0)
    points = as_points(*rng.standard_normal((2, 300, 16), np.float32) * np.geomspace(1, 0.05, 16, dtype=np.float32))
    landmarks, coefficients = rounded(points[:200], HALF_LENGTH), rng.standard_normal((200, 3), np.float32)
    expected = cosine_rbf(points, landmarks, 2) @ coefficients
    (found,) = runtime.run(regression_onnx(landmarks, coefficients, 2, HALF_LENGTH), points)
    assert_allclose(found, expected, atol=0.05 * expected.std())


def test_a_lone_mark_says_only_that_its_class_ends_there():
    cover = Targets((Mark(0.03, 0.05, "owl", 1),), CLASSES, GRID.hop_s, 16).at(np.arange(16))
    assert_array_equal(cover[:, 1:7].round(3), [[np.nan, 0, 1, 1, 0, np.nan], [np.nan] * 6])


def test_the_network_sees_the_same_at_any_gain_and_beside_digital_silence():
    def seen(samples):
        levels = GRID.compute(Sound(samples, 8000))
        return against_floors(levels[:, :64], floors_db(levels)[:, :1])

    samples = beeps(1, 8000, [(0.2, 0.4, "low")])
    assert_allclose(seen(30 * samples), seen(samples), atol=0.01)
    assert np.abs(seen(np.pad(samples, (0, 16_000))) - seen(samples)).mean() < 0.05


def test_background_that_fooled_the_network_is_drawn_more_often():
    levels = np.random.default_rng(0).normal(-80, 1, (2, 64, 4096)).astype(np.float16)
    levels[1, 30, 2000:2016] = 0
    marks = [(ALL_CHECKED, Mark(1, 1.2, "owl", 1)), (ALL_CHECKED,)]
    crops = Crops(GRID, list(map(Recording, levels, marks)), ["owl"], [0])

    def share_with_the_decoy():
        pictures = crops.draw(300, np.random.default_rng(0))[0]
        return (pictures[:, 0, 26:35].max(axis=(1, 2)) > 4).mean()

    before, alarms = share_with_the_decoy(), [np.zeros(own.levels.shape[1] // 16) for own in crops.recordings]
    alarms[1][2000 // 16] = 0.9
    crops.emphasise(np.ones(2), alarms)
    assert share_with_the_decoy() > before + 0.12


def song(seed):
    """Runs of three low syllables 25 ms apart, each run with a long high call over it."""
    rng, calls = np.random.default_rng(seed), []
    for start_s in np.arange(0.3, 5, 0.9) + rng.uniform(0, 0.2, 6):
        calls += [(start_s + 0.105 * turn, start_s + 0.105 * turn + 0.08, "low") for turn in range(3)]
        calls.append((at_s := start_s + rng.uniform(0.05, 0.3), at_s + 0.2, "high"))
    return sorted(calls)


def annotated(folder):
    files = [write_beeps(folder / f"{seed}.wav", 6, song(seed)) for seed in range(4)]
    rows = [(file, *call, *BOXES_HZ[call[2]]) for seed, file in enumerate(files) for call in song(seed)]
    return pd.DataFrame(rows, columns=["file", "start", "end", "label", "low_hz", "high_hz"])


def test_each_syllable_is_timed_and_boxed_at_any_gain_and_across_blocks(tmp_path, real_weights, monkeypatch):
    model = tymbal.train(annotated(tmp_path), tmp_path / "m.tymbal", options={"steps": 160, "bands": 64})
    calls = sorted((start_s + at_s, end_s + at_s, name) for at_s in (0, 6, 12) for start_s, end_s, name in song(9))
    samples = beeps(18, 8000, calls)
    found = model.detect(samples, rate_hz=8000)
    assert found["label"].tolist() == [name for _, _, name in calls]
    assert_allclose(found[["start", "end"]], [call[:2] for call in calls], atol=0.008)
    assert_allclose(found[["low_hz", "high_hz"]], found["label"].map(BOXES_HZ).tolist(), rtol=0.15)
    assert len(model.detect(samples, rate_hz=8000, min_score=0)) == 2
    after_silence = model.detect(np.pad(samples, (400 * 8000, 0)), rate_hz=8000)
    assert_allclose(after_silence["start"] - 400, found["start"], atol=0.008)

    monkeypatch.setattr(detector, "BLOCK_SAMPLES", 1)
    numbers = ["start", "end", "score"]
    assert_allclose(model.detect(samples / 10, rate_hz=8000)[numbers], found[numbers], atol=0.03)

    absent = "sys.modules.update(dict.fromkeys(['pandas', 'scipy', 'numba', 'torch']))"
    code = f"import sys; {absent}; from tymbal.cli import main; main()"
    command = [
        sys.executable,
        "-c",
        code,
        "detect",
        tmp_path / "m.tymbal",
        tmp_path / "0.wav",
        "-o",
        tmp_path / "survey",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "Found 24 detections" in done.stdout, done.stderr


@pytest.mark.parametrize(("kind", "before", "after"), [("background", True, True), ("unlabelled", False, True)])
def test_further_audio_becomes_background(tmp_path, monkeypatch, kind, before, after):
    """Unlabelled audio does so only once a network has heard nothing in it."""
    checked = []

    def crops(levels, recordings, *rest):
        checked.append((len(recordings), any(mark.value == 0 for mark in recordings[-1].marks)))
        return Crops(levels, recordings, *rest)

    monkeypatch.setattr(frames, "Crops", crops)
    further = {kind: write_beeps(tmp_path / "more" / "a.wav", 3, [])}
    tymbal.train(annotated(tmp_path), options={"steps": 2, "bands": 64}, **further)
    assert checked == [(5, before), (5, after)]


def test_only_a_call_that_is_part_of_the_background_must_show_in_it():
    """The pulsed call is marked for as long, and its recordings have a hum of their own."""
    pulses = [(start_s, start_s + 0.15, "high") for start_s in np.arange(0, 3.5, 0.5)]
    hum = beeps(4, 8000, [(0, 4, "low")]) / 50
    sounds = {"cicada": beeps(4, 8000, [(0, 4, "high")]), "frog": beeps(4, 8000, pulses) + hum}
    with Runner(cached=False) as runner:
        dataset = measure(tymbal.read_data(list(sounds.values()), list(sounds), rate_hz=8000), runner)
        weights = drone_weights(GRID, dataset.training(np.arange(2), np.arange(2), 0, runner))
    heard = [weights[0] @ humps_db(floors_db(GRID.compute(Sound(own, 8000))))[:, 2] for own in sounds.values()]
    assert heard == pytest.approx([1, 0], abs=0.1) and not weights[1].any()


def test_a_deep_dip_parts_two_calls_and_a_shallow_one_does_not():
    logits = np.full((2, 64), -9, np.float32)
    logits[:, 10:40], logits[:, 24] = 5, [0.7, 2.5]
    found = found_in(np.ones((2, 4), np.float32), logits)
    assert found.labels.tolist() == [0, 0, 1] and found.ends[0] < 0.245 < found.starts[1]


@pytest.mark.parametrize("with_harmonic", [True, False])
def test_boxes_follow_each_calls_pitch_and_hold_its_harmonic_only_if_the_marks_did(tmp_path, with_harmonic):
    def call(pitch_hz):
        samples, phases = beeps(2, 8000, seed=pitch_hz), 2 * np.pi * pitch_hz * np.arange(2400) / 8000
        samples[8000:10_400] += np.hanning(2400) * (0.02 * np.sin(phases) + 0.002 * np.sin(2 * phases))
        return samples

    def box_hz(pitch_hz):
        return pitch_hz - 100, (1 + with_harmonic) * pitch_hz + 100

    rows = []
    for pitch_hz in range(600, 1700, 100):
        soundfile.write(file := tmp_path / f"{pitch_hz}.wav", call(pitch_hz), 8000)
        rows.append((file, 1, 1.3, "owl", *box_hz(pitch_hz)))
    rows.append((file, 0.2, 0.4, "jay", np.nan, np.nan))
    table = pd.DataFrame(rows, columns=["file", "start", "end", "label", "low_hz", "high_hz"])
    with Runner(cached=False) as runner:
        dataset = measure(tymbal.read_data(table), runner)
        step = with_boxes(finder(), GRID, dataset.training(np.arange(11), np.arange(11), 0, runner))
    both = Candidates(np.ones(2), np.full(2, 1.3), np.arange(2), np.full((2, 2), np.nan), np.ones((2, 1)))
    for pitch_hz in 750, 1450:
        jay, owl = step.compute(GRID.compute(Sound(call(pitch_hz), 8000)), both).bands_hz
        assert np.isnan(jay).all() and owl == pytest.approx(box_hz(pitch_hz), abs=150)
