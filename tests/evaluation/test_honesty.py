"""An evaluation must not flatter."""

import numpy as np
import pandas as pd
import pytest
from signals import tone

import tymbal
from tymbal._common.errors import DataError
from tymbal.datasets.dataset import measure
from tymbal.evaluation import testing
from tymbal.graph.runner import Runner
from tymbal.synthetic import RATE_HZ, synthesise


@pytest.fixture
def table(calls):
    return pd.read_csv(calls).assign(file=lambda rows: [str(calls.parent / name) for name in rows["file"]])


def splits_of(data, *protocol):
    with Runner() as runner:
        return tymbal.Protocol(*protocol).split(measure(tymbal.read_data(data), runner), seed=0)


def test_labels_that_only_follow_the_group_score_at_chance_unless_groups_are_ignored():
    rng = np.random.default_rng(0)
    groups = np.arange(300) // 3
    pitches_hz, labels = rng.uniform(300, 3500, (100, 3))[groups], groups % 2
    sounds = [sum(tone(hz, 0.2, 8000, seed=n) for hz in own) for n, own in enumerate(pitches_hz)]
    data = tymbal.read_data(sounds, labels, rate_hz=8000, groups=groups)
    honest = tymbal.evaluate(data)
    low, high = honest.intervals["balanced_accuracy"]
    assert low < 0.5 < high
    assert "the given groups" in honest.grouping
    assert tymbal.evaluate(data, protocol="stratified").balanced_accuracy > 0.75


def test_nothing_that_chooses_or_learns_sees_a_test_clip(table, monkeypatch, empty_cache):
    planned, fitted = [], []
    plan, fit = tymbal.Recipe.plan, testing.fit_graph
    monkeypatch.setattr(
        tymbal.Recipe, "plan", lambda self, clips: planned.append(set(clips["file"])) or plan(self, clips)
    )
    monkeypatch.setattr(
        testing, "fit_graph", lambda roots, on: fitted.append({c.name for c in on.clips}) or fit(roots, on)
    )
    tests = [set(rows["file"]) for _, rows in tymbal.evaluate(table).predictions.groupby("split")]
    assert planned[-4:] == fitted == [set(table["file"]) - test for test in tests]


def test_a_test_clips_label_and_neighbours_do_not_move_its_score(table):
    table["fold"] = table["group"]
    changed = table.drop(index=1)
    changed.loc[changed["fold"] == "site1", "label"] = "owl"
    one, other = (
        tymbal.evaluate(rows).predictions.query("split == 'site1'").set_index("file") for rows in (table, changed)
    )
    np.testing.assert_allclose(one["score"][other.index], other["score"], atol=1e-5)


def test_a_fold_column_is_followed_but_copies_are_kept_out_of_training(table):
    table = table.assign(fold=table.pop("group"))
    copied = pd.concat([table, table[:1].assign(fold="site2")], ignore_index=True)
    (site1, site2, site3, _), *_, cautions = splits_of(copied)
    assert site1.test.tolist() == copied.index[copied["fold"] == "site1"].tolist()
    assert 40 not in site1.train and 0 not in site2.train and {0, 40} <= set(site3.train)
    assert "left out 2 clips" in cautions[0]


@pytest.mark.parametrize(
    "protocol", [("grouped", 3), ("holdout", 3, 0.25), ("stratified", 4), ("stratified-holdout", 2)]
)
def test_protocols(table, protocol):
    found = splits_of(pd.concat([table, table[:1]], ignore_index=True), *protocol)
    assert len(found.splits) == protocol[1]
    groups = np.r_[table["group"], ["site1"]]
    for _, train, test in found.splits:
        assert sorted([*train, *test]) == list(range(41))
        assert (0 in test) == (40 in test)
        assert bool(set(groups[train]) & set(groups[test])) == protocol[0].startswith("stratified")


def test_a_fold_column_that_divides_groups_is_followed_and_said_to(table):
    found = splits_of(table.assign(fold=table.index % 2))
    assert [(len(split.train), len(split.test)) for split in found.splits] == [(20, 20)] * 2
    assert "divide 4 groups" in found.cautions[0] and "given groups" not in found.grouping


def test_holdouts_give_every_group_a_turn_and_untested_classes_are_named(table):
    few = table[(table["label"] != "frog") | (table["group"] < "site3")]
    few = few.assign(group=few["group"] + few["label"])
    assert set(np.concatenate([split.test for split in splits_of(few, "holdout").splits])) == set(range(36))
    found = tymbal.evaluate(table, test=table[:1])
    assert "Not tested, and so not in the score: frog, owl, warbler, wren." in found.cautions


def test_a_given_test_set_is_kept_out_of_training(table):
    found = tymbal.evaluate(table, test=table[table["group"] == "site4"])
    assert len(found.predictions) == 10
    assert "left out 10 clips" in found.cautions[0]


def test_a_class_from_one_group_counts_as_errors(table):
    found = tymbal.evaluate(table[(table["label"] != "frog") | (table["group"] == "site1")])
    assert found.per_class.set_index("label").loc["frog", ["clips", "groups", "recall"]].tolist() == [2, 1, 0]
    assert "no training clips of frog" in found.cautions[0]
    assert found.confusions.query("label == 'frog'")["share"].sum() == 1


@pytest.mark.usefixtures("rough_scanner")
def test_one_group_cannot_be_evaluated_but_trains(table):
    one = table[table["group"] == "site1"]
    with pytest.raises(DataError, match="keeping groups whole"):
        tymbal.evaluate(one)
    assert tymbal.train(one).info["held_out"] is None


def test_a_saved_model_is_not_scored_on_its_training_clips(calls, model_file):
    old = tymbal.audio.read(calls.parent / "owl" / "synthetic_site1_0.wav").samples / 2
    sounds = [old, synthesise("owl", 9, 0), synthesise("frog", 9, 0)]
    found = tymbal.evaluate(sounds, labels=["owl", "owl", "frog"], rate_hz=RATE_HZ, model=model_file)
    assert found.predictions["file"].tolist() == ["array 1", "array 2"]
    assert "its own training clips" in tymbal.evaluate(calls, model=model_file).verdict
    with pytest.raises(DataError, match="Did you mean 'owl'"):
        tymbal.evaluate(sounds, labels=["owls"] * 3, rate_hz=RATE_HZ, model=model_file)


def test_train_reports_what_evaluate_does(calls, model_file):
    assert tymbal.load(model_file).info["held_out"]["balanced_accuracy"] == tymbal.evaluate(calls).balanced_accuracy
