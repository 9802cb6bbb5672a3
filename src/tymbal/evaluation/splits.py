"""Protocols: which clips train and which test."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tymbal._common.errors import DataError, no_such
from tymbal._common.wording import count
from tymbal.data.folds import deal_folds
from tymbal.data.groups import nearly_all_apart
from tymbal.datasets.dataset import ALWAYS_GROUPED, Dataset

ProtocolName = Literal["auto", "grouped", "holdout", "stratified", "stratified-holdout"]
_ALWAYS_KEPT = f"{ALWAYS_GROUPED} only"
_UNGROUPED = (
    "Nearly every clip counts as its own group. If several come from one recording, site or animal, this score is "
    "too high: say which with a group column or --group-by, and use a protocol that keeps groups whole."
)


class Split(NamedTuple):
    name: str
    train: NDArray[np.intp]
    test: NDArray[np.intp]


class Splits(NamedTuple):
    splits: list[Split]
    protocol: str  # in words
    grouping: str  # in words
    groups: NDArray[np.intp]  # what a learner's inner folds must not divide
    cautions: tuple[str, ...]

    @property
    def test_to_train(self) -> float:
        return sum(len(split.test) for split in self.splits) / sum(len(split.train) for split in self.splits)


@dataclass(frozen=True)
class Protocol:
    """How to split a data set. Recordings and duplicates are never divided, whatever the protocol.

    Parameters
    ----------
    name
        `auto` follows a `fold` column, and is otherwise `grouped`: k-fold with each group on one side.
        `holdout` draws repeated test sets of whole groups. `stratified` and `stratified-holdout`, the
        papers' protocols, ignore the groups.
    folds
        Folds, or repeats of a hold-out; 5 by default.
    test_fraction
        The share of each class that a hold-out tests.
    """

    name: ProtocolName = "auto"
    folds: int | None = None
    test_fraction: float = 0.2

    def __post_init__(self) -> None:
        if self.name not in get_args(ProtocolName):
            raise DataError(no_such("protocol", self.name, get_args(ProtocolName)))
        least = 1 if self.name.endswith("holdout") else 2
        if self.folds is not None and not least <= self.folds <= 1000:
            raise DataError(f"{self.folds} folds were asked for. Give between {least} and 1,000.")
        if not 0 < self.test_fraction < 1:
            raise DataError(f"The test fraction is {self.test_fraction}. Give a number between 0 and 1.")

    def split(self, dataset: Dataset, seed: int) -> Splits:
        table = dataset.table
        labels = pd.factorize(table["label"], sort=True)[0]
        ignore_groups = self.name.startswith("stratified")
        groups = table["source" if ignore_groups else "group_id"].to_numpy()
        grouping = _ALWAYS_KEPT if ignore_groups else dataset.grouping
        if self.name == "auto" and "fold" in table:
            if self.folds not in (None, table["fold"].nunique()):
                raise DataError(f"{dataset.name} has its own folds. For {self.folds} others, add --protocol grouped.")
            tests = {str(name): (table["fold"] == name).to_numpy() for name in sorted(table["fold"].unique())}
            return _as_given(dataset, tests, f"the {len(tests)} folds of the fold column")
        folds, is_holdout = self.folds or 5, self.name.endswith("holdout")
        if is_holdout:
            masks = list(itertools.islice(_holdouts(labels, groups, self.test_fraction, seed), folds))
        else:
            masks = _tests(deal_folds(labels, groups, np.ones(folds), seed), range(folds))
        tests = {str(place): mask for place, mask in enumerate(masks, 1)}
        words = (
            f"{count(folds, 'hold-out')} of {self.test_fraction:.0%}"
            if is_holdout
            else f"{len(tests)}-fold cross-validation"
        )
        cautions = [_UNGROUPED] if nearly_all_apart(groups) else []
        return Splits(_separate(dataset, tests, groups), words, grouping, groups, (*cautions, *dataset.cautions))


def given_test_set(training: Dataset, test: Dataset) -> tuple[Dataset, Splits]:
    """The two sets as one, with the split between them. Groups of the same name are one group."""
    both = training.joined(test)
    is_test = np.arange(len(both.clips)) >= len(training.clips)
    return both, _as_given(both, {"test": is_test}, f"the test set {test.name}")


def _tests(folds: NDArray[np.intp], wanted: Iterable[int]) -> list[NDArray[np.bool_]]:
    return [folds == fold for fold in wanted if fold in folds]


def _holdouts(
    labels: NDArray[np.intp], groups: NDArray[np.intp], share: float, seed: int
) -> Iterator[NDArray[np.bool_]]:
    """Test sets that do not overlap until the data is used up, so that large groups get their turn too."""
    parts = min(int(1 / share + 1e-9), 1000)
    shares = np.append(np.full(parts, share), max(1 - parts * share, 1e-9))
    for round_ in itertools.count(seed):
        order = np.random.default_rng(round_).permutation(parts).tolist()
        yield from _tests(deal_folds(labels, groups, shares, round_), order)


def _as_given(dataset: Dataset, tests: dict[str, NDArray[np.bool_]], words: str) -> Splits:
    """The user's own splits, less any training clip that shares a recording or a waveform with a test clip."""
    groups = dataset.table["group_id"].to_numpy()
    splits = _separate(dataset, tests, dataset.table["source"].to_numpy())
    dropped = sum(len(groups) - len(split.train) - len(split.test) for split in splits)
    divided = set().union(*(np.intersect1d(groups[split.train], groups[split.test]) for split in splits))
    cautions = []
    if dropped:
        cautions.append(
            f"Training left out {count(dropped, 'clip')} (summed over splits) that share a recording or a "
            "waveform with test clips."
        )
    if divided:
        cautions.append(
            f"These splits divide {count(len(divided), 'group')}, so the score may be too high. "
            "--protocol grouped keeps groups whole."
        )
    return Splits(splits, words, _ALWAYS_KEPT if divided else dataset.grouping, groups, tuple(cautions))


def _separate(dataset: Dataset, tests: dict[str, NDArray[np.bool_]], groups: NDArray[np.intp]) -> list[Split]:
    """A split for each test set, training on the clips that share no group with it."""
    splits = []
    for name, is_test in tests.items():
        train = np.flatnonzero(~np.isin(groups, groups[is_test]))
        if not is_test.any() or not dataset.is_trainable(train):
            raise DataError(
                f"{dataset.name}: keeping groups whole ({dataset.grouping}) leaves split {name} with "
                f"{count(is_test.sum(), 'test clip')} and {count(len(train), 'training clip')}, of fewer classes "
                "than a test needs. Add recordings from other groups, or check the groups and folds."
            )
        splits.append(Split(name, train, np.flatnonzero(is_test)))
    return splits
