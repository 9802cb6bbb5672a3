"""`fast` on annotated recordings, and what an install without PyTorch says of the other recipes."""

import sys

import numpy as np
import pandas as pd
import pytest
import soundfile

import tymbal
from tymbal._common.errors import DataError, RecipeError, WeightsError
from tymbal.datasets.dataset import measure
from tymbal.evaluation.api import CutDataset
from tymbal.graph.runner import Runner

RATE_HZ, PITCHES_HZ = 8000, {"low": 700, "high": 2500}


@pytest.fixture(scope="module")
def marks(tmp_path_factory):
    """Four recordings of 20 s, with a call of 0.6 to 1 s in every other second."""
    folder, rng, rows = tmp_path_factory.mktemp("annotated"), np.random.default_rng(0), []
    for site in range(4):
        samples = rng.normal(0, 0.003, 20 * RATE_HZ)
        for place in range(10):
            label, size = list(PITCHES_HZ)[place % 2], round(rng.uniform(0.6, 1) * RATE_HZ)
            tone = np.hanning(size) * np.sin(2 * np.pi * PITCHES_HZ[label] * np.arange(size) / RATE_HZ)
            samples[(2 * place + 1) * RATE_HZ :][:size] += 0.2 * tone
            rows.append((str(folder / f"{site}.wav"), 2 * place + 1, 2 * place + 1 + size / RATE_HZ, label, site))
        soundfile.write(folder / f"{site}.wav", samples, RATE_HZ)
    return pd.DataFrame(rows, columns=["file", "start", "end", "label", "group"])


@pytest.fixture
def without_pytorch(monkeypatch):
    for name in "torch", "torchvision", "timm", "sklearn":
        monkeypatch.setitem(sys.modules, name, None)


def cut(marks, rows=None):
    with Runner() as runner:
        dataset = CutDataset.of(measure(tymbal.read_data(marks), runner))
        rows = np.arange(len(dataset.clips)) if rows is None else np.array(rows)
        return dataset.training(rows, dataset.table["group_id"].to_numpy(), 0, runner)


def overlaps(clips, marks):
    """The seconds that each clip shares with the marked spans."""
    pairs = clips.reset_index().merge(marks, on="file", suffixes=("", "_mark"))
    shared_s = np.minimum(pairs["end"], pairs["end_mark"]) - np.maximum(pairs["start"], pairs["start_mark"])
    return shared_s.clip(lower=0).groupby(pairs["index"]).sum()


def test_only_training_recordings_are_cut_and_background_avoids_calls_and_doubt(marks):
    marks = marks.assign(label=marks["label"].where(marks["start"] != 5, "unknown"))
    table = cut(marks, rows=[0, 2]).table
    assert set(table["file"]) == set(marks["file"][marks["group"].isin([0, 2])])
    empty = table["label"] == "background"
    assert table["label"][~empty].value_counts().to_dict() == {"high": 10, "low": 8} and empty.sum() > 10
    assert overlaps(table[empty], marks).max() == 0 and overlaps(table[~empty], marks).min() > 0.59
    assert 0.7 < table["duration_s"].min() < table["duration_s"].max() <= 1


def test_without_checked_time_the_background_is_what_is_quiet(marks):
    table = cut(marks[marks["start"] < 12].assign(label="call", scope="class")).table
    empty = table[table["label"] == "background"]
    assert len(empty) > 10 and (empty["start"] > 12).any() and empty["peak"].max() < 0.05


def test_an_absence_speaks_of_its_class_alone_and_is_as_long_as_a_call(marks):
    absence = marks[:1].assign(start=14, end=20, label="low", absent=True)
    training = cut(pd.concat([marks[marks["start"] < 12].assign(absent=False), absence]).assign(scope="class"))
    (row,) = np.flatnonzero(training.table["label"] == "not low")
    assert training.classes == ("high", "low") and np.array_equal(training.targets[row], [np.nan, 0], equal_nan=True)
    assert training.table["duration_s"][row] <= 1


@pytest.mark.parametrize("box", [{}, {"low_hz": 650, "high_hz": 750}])
def test_the_front_end_holds_the_calls_and_not_the_hiss_around_them(marks, box):
    marks = marks.assign(label=marks["label"].replace("high", "unknown"), **box)
    choices = tymbal.Recipe("fast").plan(cut(marks).table).choices
    assert 100 < choices["fmin_hz"] < 700 < choices["fmax_hz"] <= 2000


def test_calls_that_fill_their_recordings_are_refused(marks):
    with pytest.raises(DataError, match="nothing to tell them from"):
        cut(marks.drop_duplicates("file").assign(start=0, end=20))


def test_fast_learns_from_annotated_recordings_and_is_tested_by_scanning(marks, tmp_path):
    file, seen = marks["file"].iloc[-1], marks[marks["group"] < 3]
    model = tymbal.train(seen, tmp_path / "m.tymbal", recipe="fast")
    assert list(model.classes) == ["high", "low"] and model.info["calls"] == 30
    held_out = model.info["held_out"]
    assert "on 10 calls in 1 group" in held_out["verdict"] and held_out["f1"] > 0.8
    assert tymbal.load(tmp_path / "m.tymbal").detect(file)["label"].tolist() == ["low", "high"] * 5
    evaluation = tymbal.evaluate(seen, recipe="fast", test=marks[marks["group"] == 3])
    assert isinstance(evaluation, tymbal.EventEvaluation) and evaluation.scores["f1"] > 0.8


@pytest.mark.parametrize("job", [tymbal.train, tymbal.evaluate])
def test_recipes_that_tune_name_the_extra_before_any_audio_is_read(job, marks, calls, without_pytorch, monkeypatch):
    monkeypatch.delattr(Runner, "__enter__")
    with pytest.raises(RecipeError, match=r'(?s)events needs PyTorch.*"tymbal\[train\]".*--recipe fast.*marked calls'):
        job(marks)
    for recipe in "nanni2020", "xie2023", "events":
        with pytest.raises(RecipeError, match=rf'{recipe} needs PyTorch.*pip install "tymbal\[train\]"'):
            job(calls, recipe=recipe)
    assert not tymbal.Recipe("fast").lacks and not tymbal.Recipe("best").lacks


def test_weights_that_only_pytorch_reads_name_the_extra(calls, without_pytorch, tmp_path):
    (tmp_path / "mobilenetv2.pth").write_bytes(b"PK\x03\x04")
    with pytest.raises(WeightsError, match=r"(?s)mobilenetv2.pth: .*\[train\].*safetensors"):
        tymbal.train(calls, options={"weights": tmp_path})
