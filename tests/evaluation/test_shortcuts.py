"""Cues in the files, and not in the calls, are removed where they can be, and otherwise scored beside the headline."""

import json

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr
from signals import tone

import tymbal
from tymbal.data.clips import as_clips
from tymbal.datasets.dataset import measure
from tymbal.evaluation.shortcuts import find_shortcut
from tymbal.graph.route import run_clip
from tymbal.graph.runner import Runner
from tymbal.models.recipes.front_end import BandOptions, FrameOptions, clip_levels

RATE = 44_100
LABELS = ["A", "B"] * 12
CHANGES = {  # to the clips of B, as samples, a rate, a suffix and a sample format
    None: lambda x: (x, RATE, "wav", "PCM_16"),
    "sample rate": lambda x: (soxr.resample(x, RATE, 32_000), 32_000, "wav", "PCM_16"),
    "bandwidth": lambda x: (soxr.resample(soxr.resample(x, RATE, 22_050), 22_050, RATE), RATE, "wav", "PCM_16"),
    "codec": lambda x: (x, RATE, "mp3", None),
    "duration": lambda x: (x[2000:7000], RATE, "wav", "PCM_16"),
    "padding": lambda x: (np.pad(x, (3000, 9000)), RATE, "wav", "PCM_16"),
    "level": lambda x: (x / 4, RATE, "wav", "PCM_16"),
    "channels": lambda x: (np.c_[x, x], RATE, "wav", "PCM_16"),
    "bit depth": lambda x: (x, RATE, "wav", "PCM_24"),
}


def call(n, hz=8000, rate_hz=RATE):
    return tone(hz + 13 * (n // 2), 0.3, rate_hz, seed=n, noise=0.003)


def written(folder, change):
    """Two classes of the same calls, which differ only by the change."""
    for n, label in enumerate(LABELS):
        samples, rate_hz, suffix, form = CHANGES[change if label == "B" else None](call(n))
        (folder / label).mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / label / f"{n}.{suffix}", samples, rate_hz, form)
    return folder


def measured(*data, **reading):
    with Runner() as runner:
        return measure(tymbal.read_data(*data, **reading), runner)


def front_end(dataset, **band):
    return clip_levels(dataset.table, BandOptions(**band), FrameOptions())[0]


@pytest.mark.parametrize("change", CHANGES)
def test_the_property_that_gives_the_label_away_is_named(tmp_path, change):
    dataset = measured(written(tmp_path, change))
    found = find_shortcut(dataset, tymbal.Protocol().split(dataset, 0).splits, with_level=True)
    assert (found.score, found.properties[change]) == (1, 1) if change else found is None


def test_properties_are_scored_on_held_out_clips():
    """Each group has a rate of its own, which says nothing of another group."""
    sounds = [tymbal.Sound(call(n, 900, 8000), 8000 + 100 * (n % 8)) for n in range(24)]
    assert tymbal.inspect(sounds, labels=LABELS, groups=np.arange(24) % 8).shortcut is None
    assert tymbal.inspect(sounds, labels=LABELS).shortcut.properties == {"sample rate": 1}


def test_level_counts_only_where_the_recipe_can_use_it(tmp_path):
    loud, deaf = tymbal.compare(
        [written(tmp_path, "level")], variants=[{"loudness": True}, {"loudness": False}]
    ).evaluations
    assert list(loud.shortcut.properties) == ["level"]
    assert deaf.to_dict()["shortcut"] is None and "File properties" not in deaf.verdict


@pytest.mark.usefixtures("rough_scanner")
def test_every_result_gives_the_score_of_the_properties(tmp_path, cli):
    data, model, results = written(tmp_path / "data", "duration"), tmp_path / "m.tymbal", tmp_path / "results"
    told = "File properties alone give a balanced accuracy of 100.0%, where chance is 50.0% (duration 100%"
    for command in ["train", data, "-o", model], ["inspect", model], ["evaluate", data, "-o", results]:
        assert told in cli(*command).out
    assert told in (advice := cli("inspect", data).out) and "same length" in advice
    assert told in (page := (results / "report.html").read_text("utf-8")) and "file properties 100.0%" in page
    stored = json.loads((results / "results.json").read_text())["shortcut"]
    assert stored == tymbal.load(model).info["held_out"]["shortcut"]
    assert (stored["score"], stored["properties"]["duration"]) == (1, 1)


def test_timed_events_are_checked_across_recordings(tmp_path):
    files = sorted(written(tmp_path, "sample rate").glob("*/*"))
    labels = ["owl" if file.parent.name == "B" else "background" for file in files]
    found = tymbal.inspect(pd.DataFrame({"file": files, "label": labels, "start": 0.1, "end": 0.2})).shortcut
    assert (found.metric, found.score, found.properties["sample rate"]) == ("cmap", 1, 1)


@pytest.mark.parametrize("change", ["sample rate", "bandwidth", "codec", "padding"])
def test_the_front_end_does_not_show_the_change(tmp_path, change):
    levels = front_end(measured(written(tmp_path, change)))
    soundfile.write(plain := tmp_path / "plain.wav", call(1), RATE)
    (one,), (other,) = (run_clip((levels,), *as_clips([path])) for path in (plain, *tmp_path.glob("B/1.*")))
    assert levels.fmax_hz > 8500 and one.shape == other.shape
    assert np.abs(np.median(one - other, axis=1))[-4:].max() < (4 if change == "codec" else 0.5)


def test_the_band_is_kept_for_calls_above_the_edge_and_despite_one_odd_file():
    def top_hz(narrow, hz, **band):
        rates_hz = [16_000 if n in narrow else RATE for n in range(24)]
        sounds = [tymbal.Sound(call(n, hz[n % 2], rate_hz), rate_hz) for n, rate_hz in enumerate(rates_hz)]
        return front_end(measured(sounds, LABELS), **band).fmax_hz

    assert 6400 < top_hz(range(1, 24, 2), [6000, 6000]) < 7300
    assert top_hz(range(1, 24, 2), [6000, 6000], fmax_hz=11_000) == 11_000
    assert top_hz(range(1, 24, 2), [12_000, 6000]) > 20_000
    assert top_hz([1], [6000, 6000]) == top_hz([], [6000, 6000]) > 10_000


def test_padding_changes_no_prediction(model_file):
    owl = tymbal.synthetic.synthesise("owl", 9, 0)
    scores = tymbal.load(model_file).predict([owl, np.pad(owl, 20_000)], tymbal.synthetic.RATE_HZ, all_scores=True)
    np.testing.assert_allclose(*scores.iloc[:, 2:].to_numpy(), atol=1e-5)
