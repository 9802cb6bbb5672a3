"""Learning from annotated recordings."""

import json
import math

import numpy as np
import pandas as pd
import pytest
import soundfile
from beeps import FRAME_S, beep_model, write_beeps
from hypothesis import given
from hypothesis import strategies as st
from noises import weathers
from sklearn.metrics import average_precision_score

import tymbal
from tymbal._common.errors import DataError, RecipeError
from tymbal.data.marks import Mark, event_roll, within
from tymbal.datasets import chunks
from tymbal.datasets.dataset import measure
from tymbal.evaluation.metrics import average_precision
from tymbal.graph.learners.thresholds import CANDIDATES, best_thresholds
from tymbal.graph.runner import Runner
from tymbal.survey.verdicts import Verdicts
from tymbal.synthetic import write_soundscape

QUICK = {"steps": 4, "bands": 64}


@pytest.fixture(scope="module")
def annotated(tmp_path_factory):
    """Five soundscapes in which only the wrens are marked, so that the other calls are background."""
    folder = tmp_path_factory.mktemp("annotated")
    parts = [write_soundscape(folder / f"{site}.wav", site).assign(file=folder / f"{site}.wav") for site in range(5)]
    return pd.concat(parts, ignore_index=True).query("label == 'wren'")


def surveyed(rows, **options):
    with Runner() as runner:
        return measure(tymbal.read_data(rows, **options), runner)


def test_one_species_is_learned_from_raven_tables_and_told_from_other_calls_and_weather(annotated, real_weights, cli):
    for file, rows in annotated.groupby("file"):
        table = rows.rename(columns={"start": "Begin Time (s)", "end": "End Time (s)", "label": "Species"})
        table.assign(Selection=range(1, len(rows) + 1)).drop(columns="file").to_csv(
            file.with_suffix(".Table.1.selections.txt"), sep="\t", index=False
        )
    folder = file.parent
    done = cli("train", folder, "-o", folder / "m.tymbal", "--set", "steps=200", "--set", "bands=64")
    assert (done.status, "Recipe events" in done.err, "were found" in done.out) == (0, True, True)
    model = tymbal.load(folder / "m.tymbal")
    wrens = write_soundscape(folder / "new" / "a.flac", site=2, seconds=90).query("label == 'wren'")
    found = model.detect(tymbal.audio.read(folder / "new" / "a.flac").resampled(48_000))
    np.testing.assert_allclose(found[["start", "end"]], wrens[["start", "end"]], atol=0.12)
    assert model.detect(list(weathers(5, 32_000).values()), rate_hz=32_000).empty


def test_scores_are_those_worked_out_by_hand(tmp_path, cli):
    sounds = {"a": [(1, 1.5, "low"), (4, 4.5, "low")], "b": [(2, 2.5, "low"), (6, 6.5, "high")], "c": [(3, 3.5, "low")]}
    for name, calls in sounds.items():
        write_beeps(tmp_path / f"{name}.wav", 12, calls)
    rows = [
        ("a", 1, 1.5, "low"),  # found, where the beep at 4 s is a false alarm
        ("a", 8, 8.5, "low"),  # missed
        ("b", 2, 2.5, "unknown"),  # neither for nor against
        ("b", 6, 6.5, "high"),
        ("c", 0, 12, "background"),  # another false alarm
    ]
    table = pd.DataFrame(rows, columns=["file", "start", "end", "label"]).assign(file=lambda own: own["file"] + ".wav")
    table.to_csv(tmp_path / "events.csv", index=False)
    beep_model().save(tmp_path / "m.tymbal")
    arguments = ["evaluate", tmp_path / "events.csv", "--model", tmp_path / "m.tymbal", "--json"]
    found = json.loads(cli(*arguments, "--min-recordings", 1).out)
    high, low = ([row[name] for name in ("precision", "recall", "false_alarms_per_hour")] for row in found["per_class"])
    assert (high, low) == ([1, 1, 0], pytest.approx([1 / 3, 1 / 2, 200]))
    assert found["classes_counted"] == ["high", "low"] and found["per_class"][0]["average_precision"] == 1
    assert found["cmap"] == pytest.approx(np.mean([row["average_precision"] for row in found["per_class"]]))
    assert json.loads(cli(*arguments).out)["cmap"] is None
    partly = json.loads(cli(*arguments, "--partial").out)
    assert partly["per_class"][1]["precision"] == 1 / 2 and partly["hours"] == pytest.approx(14 / 3600)


def test_a_detector_that_never_stops_is_wrong_and_unchecked_time_proves_nothing(tmp_path):
    files = [write_beeps(tmp_path / f"{number}.wav", 10 + number, [(0, 10, "low")]) for number in range(3)]
    rows = pd.DataFrame({"file": files, "start": 4, "end": 4.3, "label": "low"})
    assert tymbal.evaluate(rows, model=beep_model()).scores["precision"] == 0
    partly = tymbal.evaluate(tymbal.read_data(rows, partial=True), model=beep_model(), min_recordings=1)
    assert (partly.scores["recall"], partly.counted, "Only recall" in str(partly.cautions)) == (1, (), True)
    assert np.isnan([partly.cmap, partly.scores["precision"]]).all() and "nan" not in partly.verdict
    partly.save(tmp_path / "results")


def test_an_empty_recording_does_not_make_validation_divide_the_others(annotated, monkeypatch, tmp_path):
    monkeypatch.setattr(chunks, "_MOST_SAMPLES", 500_000)
    empty = pd.DataFrame({"file": [write_beeps(tmp_path / "a.wav")], "label": "background"})
    dataset = surveyed(pd.concat([annotated, empty]), partial=True)
    rows = np.arange(len(dataset.clips))
    training = dataset.training(rows, dataset.table["group_id"].to_numpy(), 0, None)
    assert training.validation.any()
    assert not set(training.groups[training.validation]) & set(training.groups[~training.validation])


def test_reading_options_apply_to_the_data_and_not_to_verdicts(tmp_path):
    row = next(beep_model().detect(write_beeps(tmp_path / "a.wav"), tmp_path / "survey").itertuples())
    Verdicts(tmp_path / "survey").give(row.file, row.start, row.end, row.label, "right")
    rows = pd.DataFrame({"file": "b.wav", "start": [1, 2], "end": [1.5, 3], "label": ["x", "y"], "channel": [1, 2]})
    data = tymbal.read_data(rows, clips=True, channel=2, expansion=10, reviews=[tmp_path / "survey"])
    assert [(clip.channel, clip.expansion) for clip in data.clips] == [(2, 10), (None, None)]
    assert data.table["label"].tolist() == ["y", "low"]


def test_verdicts_are_added_for_their_own_class_only(annotated, tmp_path):
    file = write_beeps(tmp_path / "field" / "a.wav", 6, [(1, 1.5, "low"), (3, 3.5, "low"), (5, 5.5, "high")])
    found, verdicts = beep_model(("Wren", "owl")).detect(file, tmp_path / "survey"), Verdicts(tmp_path / "survey")
    for row, verdict in zip(found.itertuples(), ["right", "wrong", "right"], strict=True):
        verdicts.give(row.file, row.start, row.end, row.label, verdict)
    marks = surveyed(annotated, reviews=[tmp_path / "survey"]).table["marks"].iloc[-1]
    times = np.array([1.2, 3.2, 5.2, 4.2])
    expected = [[np.nan, 1], [np.nan, 0], [1, np.nan], [np.nan, np.nan]]
    np.testing.assert_array_equal(event_roll(marks, ["owl", "wren"], times, times + 0.1), expected)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), min_size=1, max_size=30).filter(lambda rows: rows[0][0]))
def test_average_precision_is_scikit_learns(rows):
    truth, scores = np.array(rows, float).T
    assert average_precision(truth, scores) == pytest.approx(average_precision_score(truth, scores))


def test_cross_validation_tests_each_recording_once_whatever_its_stretches(annotated, monkeypatch):
    monkeypatch.setattr(chunks, "_MOST_SAMPLES", 500_000)
    found = tymbal.evaluate(annotated, options=QUICK, protocol=tymbal.Protocol("grouped", 2), min_recordings=2)
    assert found.protocol in found.methods and "Sandler et al. (2018)" in found.methods
    assert sorted(found.tested["file"]) == sorted(map(str, annotated["file"].unique()))
    assert (found.hours, found.counted, len(found.clips)) == (pytest.approx(5 / 60), ("wren",), 15)
    assert len(found.calls) == len(annotated)
    assert (found.calls["end"] - found.calls["start"]).sum() == pytest.approx(
        (annotated["end"] - annotated["start"]).sum()
    )


@given(st.floats(0, 9), st.floats(0.01, 5), st.floats(0.1, 9.9))
def test_cutting_a_recording_moves_no_mark(start_s, length_s, cut_s):
    marks = [Mark(0, math.inf, None, 0), Mark(start_s, start_s + length_s, "owl", 1)]
    times = np.arange(0.003, 10, 0.07)
    first, second = times[times + 0.001 < cut_s], times[times > cut_s]
    parts = [event_roll(within(marks, 0, cut_s), ["owl"], first, first + 0.001)]
    parts.append(event_roll(within(marks, cut_s, 10), ["owl"], second - cut_s, second - cut_s + 0.001))
    both = np.r_[first, second]
    assert np.abs(np.concatenate(parts) - event_roll(marks, ["owl"], both, both + 0.001)).sum() <= 1


def test_partial_marks_leave_the_rest_unknown_and_still_train(annotated):
    row = annotated.iloc[0]
    times = np.array([row["start"], row["end"] + 1])
    for partial, rest in [(False, 0), (True, np.nan)]:
        marks = surveyed(annotated, partial=partial).table["marks"][0]
        np.testing.assert_array_equal(event_roll(marks, ["wren"], times, times + FRAME_S).ravel(), [1, rest])
    assert tymbal.train(tymbal.read_data(annotated[:2], partial=True), options=QUICK).classes == ("wren",)


def test_a_point_gets_its_classs_usual_length(annotated):
    rows = annotated[:3].assign(start=[1, 5, 10], end=[1.4, 5.4, 10], file=annotated["file"].iloc[0])
    assert surveyed(rows).table["marks"][0][-1][:2] == pytest.approx((9.8, 10.2))


@pytest.mark.parametrize(
    ("rate_hz", "pitch_hz", "length_s"), [(2000, 20, 1), (48_000, 450, 0.3), (384_000, 55_000, 0.005)]
)
def test_the_grid_follows_the_calls_and_not_louder_noise(tmp_path, rate_hz, pitch_hz, length_s):
    rng, size = np.random.default_rng(0), round(length_s * rate_hz)
    time_s = np.arange(60 * size) / rate_hz
    samples = rng.normal(0, 0.003, len(time_s)) + 0.3 * np.sin(2 * np.pi * 0.37 * rate_hz * time_s)
    starts = np.arange(3, 55, 5)
    for start in starts * size:
        samples[start : start + size] += 0.05 * np.hanning(size) * np.sin(2 * np.pi * pitch_hz * time_s[:size])
    soundfile.write(tmp_path / "a.wav", samples, rate_hz)
    rows = pd.DataFrame({"file": tmp_path / "a.wav", "start": starts * length_s, "end": (starts + 1) * length_s})
    chosen = tymbal.Recipe("events").plan(surveyed(rows.assign(label="call")).table).choices
    assert chosen["fmin_hz"] < pitch_hz < chosen["fmax_hz"] <= 4 * pitch_hz
    assert length_s / 50 < chosen["hop_s"] < length_s / 5


def test_what_cannot_be_learned_is_refused(annotated):
    with pytest.raises(RecipeError, match="pass --clips"):
        tymbal.train(annotated, recipe="xie2023")
    with pytest.raises(DataError, match="past the end"):
        tymbal.train(annotated.assign(start=annotated["start"] * 10, end=annotated["end"] * 10))
    with pytest.raises(DataError, match="different folds"):
        tymbal.train(annotated.assign(fold=np.arange(len(annotated)) % 2))
    with pytest.raises(DataError, match="no readable recording has a call"):
        tymbal.train(annotated.assign(label="background"))
    with pytest.raises(RecipeError, match="no shorter than the hop"):
        tymbal.train(annotated, options={"hop_s": 1, "window_s": 0.1})


def test_a_threshold_follows_its_class_when_there_is_evidence():
    calls = np.array([500, 500, 1])
    right = np.outer(np.ones(len(CANDIDATES)), calls) * np.column_stack(
        [CANDIDATES < 0.42, CANDIDATES < 2, CANDIDATES < 0.32]
    )
    wrong = 500.0 * np.column_stack([CANDIDATES < 0, CANDIDATES < 0.78, CANDIDATES < 0])
    faint, confusable, rare = best_thresholds(right, wrong, right, calls)
    assert (faint, confusable) == (0.4, 0.8) and 0.3 <= rare <= 0.4
