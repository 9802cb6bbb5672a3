"""A model trained on clips finds its calls in a recording, and nothing in weather."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from noises import coloured, weathers

import tymbal
from tymbal.audio import Sound
from tymbal.data.events import ScoredSpans
from tymbal.graph.steps.windows import place_windows, without_parts_of_calls
from tymbal.synthetic import CALLS, RATE_HZ, synthesise, write_soundscape

WEATHER = [Sound(noise.astype(np.float32), 48_000) for noise in weathers(10, 48_000).values()]


def trained(sounds):
    labels = [label for label, own in sounds.items() for _ in own]
    return tymbal.train([one for own in sounds.values() for one in own], labels=labels, rate_hz=RATE_HZ, check=False)


def calls_of(label):
    return [synthesise(label, site, 0) for site in range(12)]


def hisses(slope):
    return [0.05 * coloured(1, RATE_HZ, slope, np.random.default_rng(seed)) for seed in range(12)]


@pytest.mark.parametrize(("rate_hz", "overlap", "strays"), [(RATE_HZ, None, 1), (32_000, 0, 0), (48_000, 0.8, 2)])
def test_each_call_is_found_once_as_its_class_at_any_rate_and_overlap(model_file, tmp_path, rate_hz, overlap, strays):
    """Where windows overlap, one that holds only the end of a call may also report it as another class."""
    planted = write_soundscape(tmp_path / "a.wav", site=2, seconds=30)
    found = tymbal.load(model_file).detect(tymbal.audio.read(tmp_path / "a.wav").resampled(rate_hz), overlap=overlap)
    # These two differ in the direction of their sweeps, which a network with random weights hardly tells apart.
    planted, found = (table.replace({"label": {"wren": "warbler"}}) for table in (planted, found))
    spans = pd.IntervalIndex.from_arrays(planted["start"], planted["end"])
    calls = spans.get_indexer((found["start"] + found["end"]) / 2)
    assert calls.min() >= 0  # every detection is during a call
    right = found[found["label"].to_numpy() == planted["label"].to_numpy()[calls]]
    assert right["label"].tolist() == planted["label"].tolist()
    np.testing.assert_allclose(right[["start", "end"]], planted[["start", "end"]], atol=0.3)
    assert len(found) <= len(planted) + strays


def test_the_end_of_a_call_is_not_reported_as_another_class():
    """The second span lies within the first, the third reaches beyond it, and the last two lie within background."""
    scores = np.array([[0.8, 0.1, 0.1], [0.3, 0.6, 0.1], [0.3, 0.6, 0.1], [0.0, 0.1, 0.9], [0.3, 0.6, 0.1]])
    spans = ScoredSpans(np.array([0, 0.6, 0.6, 5, 5.6]), np.array([1, 1, 1.4, 6, 6]), scores)
    found = without_parts_of_calls(spans, exclusive=(0, 1), slack_s=0.01).scores
    assert found.tolist() == [scores[0].tolist(), [0.3, 0, 0], *scores[2:].tolist()]


def test_weather_gives_nothing_even_from_two_classes_without_background():
    assert trained({"owl": calls_of("owl"), "cricket": calls_of("cricket")}).detect(WEATHER).empty


def test_a_background_class_is_never_reported_and_a_saved_model_agrees(tmp_path):
    model = trained({"owl": calls_of("owl"), "wren": calls_of("wren"), "Noise": hisses(0.3)})
    model.save(tmp_path / "m.tymbal")
    saved, sounds = (
        tymbal.load(tmp_path / "m.tymbal"),
        [*WEATHER[:4], Sound(np.float32(synthesise("owl", 20, 0)), RATE_HZ)],
    )
    found = saved.detect(sounds, min_score=0)
    pd.testing.assert_frame_equal(found, model.detect(sounds, min_score=0))
    assert set(found["label"]) == set(saved.thresholds) == {"owl", "wren"}
    assert found.query("score > 0.1")[["file", "label"]].values.tolist() == [["array 4", "owl"]]


def test_one_clip_at_a_low_rate_does_not_hide_that_a_class_cannot_be_held():
    sounds = [Sound(np.float32(one), RATE_HZ) for one in calls_of("owl") + calls_of("wren")]
    model = tymbal.train([sounds[0].resampled(6000), *sounds[1:]], labels=["owl"] * 12 + ["wren"] * 12, check=False)
    (file,) = model.detect(sounds[-1].resampled(6000)).attrs["files"]
    assert (file["status"], "wren lie above" in file["reason"]) == ("narrow", True)


@pytest.mark.parametrize("noise", [1e-2, 1e-3, 1e-5])
def test_a_cleaner_call_than_any_in_training_is_found_too(model_file, noise):
    time_s = np.arange(RATE_HZ // 2) / RATE_HZ
    owl = 0.4 * CALLS["owl"](time_s, 1) * np.hanning(len(time_s)) ** 0.3
    samples = np.pad(owl, 2 * RATE_HZ) + np.random.default_rng(0).normal(0, noise, 4 * RATE_HZ + len(owl))
    gate = tymbal.load(model_file).root.scanner
    assert gate.compute(gate.levels.compute(Sound(np.float32(samples), RATE_HZ))).openness.max() > 0.5


def test_hiss_is_found_if_it_is_a_class():
    model = trained({"owl": calls_of("owl"), "hiss": hisses(0)})
    found = model.detect(
        [0.05 * np.random.default_rng(99).normal(size=5 * RATE_HZ), np.zeros(RATE_HZ)], rate_hz=RATE_HZ
    )
    assert set(found["file"] + found["label"]) == {"array 0hiss"}


@given(st.integers(1, 500), st.floats(0.5, 0.99), st.integers(0, 99))
def test_windows_that_overlap_by_half_or_more_leave_no_gap(places, overlap, seed):
    firsts = place_windows(np.random.default_rng(seed).random(places), 32, overlap)
    assert (firsts[0], firsts[-1]) == (0, places - 1) and np.diff(firsts).max(initial=0) <= 32
