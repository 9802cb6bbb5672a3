"""How well the labels can be told from the files' properties alone, without listening to the calls."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tymbal.data.marks import presence
from tymbal.datasets.dataset import Dataset
from tymbal.evaluation.metrics import class_counts, mean_precision, summary_scores
from tymbal.evaluation.splits import Split
from tymbal.evaluation.wording import in_words
from tymbal.models.recipes.options import options_of
from tymbal.models.recipes.registry import Recipe

# A score is told if it is this many standard deviations above chance, and this share of the way from chance to 1.
# Judgements: lower bars would tell of luck in small sets, and of harmless traces in large ones.
_DEVIATIONS, _LIFT = 3.5, 0.1
_ALWAYS_TOLD = 0.95  # a smaller set could never be that many deviations above chance
_PRIOR_CLIPS = 2  # how many clips' worth of doubt keeps a value that a class never had from ruling it out
_GUESSES = 20  # random rankings, from which the chance level of cmAP is taken
_GRADED = ("duration", "level")  # near values count as alike; the other properties must be equal
_Scorer = Callable[[NDArray[np.float64]], float]


class Shortcut(NamedTuple):
    """The held-out `score` of all the file properties together, and that of each telling one alone."""

    metric: str
    score: float
    chance: float
    properties: dict[str, float]

    def __str__(self) -> str:
        named = ", ".join(f"{name} {score:.0%}" for name, score in self.properties.items())
        return (
            f"File properties alone give a {in_words(self.metric)} of {self.score:.1%}, where chance is "
            f"{self.chance:.1%} ({named}). A model may learn these instead of the calls."
        )


def find_shortcut(
    dataset: Dataset, splits: Sequence[Split], with_level: bool, counted: Sequence[str] | None = None
) -> Shortcut | None:
    """Fit naive Bayes to the properties of each split's training clips, and score it. None if it is near chance.

    The score is balanced accuracy or, for clips with several labels and timed events, the cmAP of the `counted`
    classes, by default all. Level is a property only `with_level`.
    """
    table, classes = dataset.table, dataset.classes() if counted is None else counted
    if not classes or not (properties := _properties(table, dataset.timed, with_level)):
        return None
    targets = presence(table["marks"].tolist(), classes)
    evidence = {
        name: np.concatenate(
            [sum(_evidence(values, targets == 1, split, name in _GRADED) for values in columns) for split in splits]
        )
        for name, columns in properties.items()
    }
    rows = np.concatenate([split.test for split in splits])
    if table["multilabel"].any():
        items = pd.factorize(table["file"])[0] if dataset.timed else np.arange(len(table))
        tested = np.concatenate([place * len(table) + items[split.test] for place, split in enumerate(splits)])
        metric, (score, chance, deviation) = "cmap", _cmap(targets[rows], tested)
    else:
        metric, (score, chance, deviation) = "balanced_accuracy", _balanced_accuracy(targets.argmax(axis=1), rows)
    least = max(min(chance + _DEVIATIONS * deviation, _ALWAYS_TOLD), chance + _LIFT * (1 - chance))
    together, alone = score(np.sum([*evidence.values()], axis=0)), pd.Series({k: score(v) for k, v in evidence.items()})
    if not max(together, alone.max()) > least:
        return None
    is_telling = (alone > least) | (alone - chance >= (alone.max() - chance) / 2)
    named = alone[is_telling].sort_values(ascending=False, kind="stable")
    return Shortcut(metric, together, chance, {str(name): own for name, own in named.items()})


def _properties(table: pd.DataFrame, timed: bool, with_level: bool) -> dict[str, list[NDArray[np.float64]]]:
    """Each property that varies, as one or more columns. Measures are rounded, since tiny differences say nothing."""
    values = {
        "sample rate": [table["rate_hz"]],
        "bandwidth": [(6 * np.log2(table["bandwidth_hz"].clip(lower=1) / table["rate_hz"] * 2)).round()],
        "codec": [table["lossy"]],
        "bit depth": [table["bits"]],
        "channels": [table["channels"]],
        "padding": [(10 * table["unpadded_s"] / table["duration_s"]).round()],
    }
    if not timed:
        values["duration"] = [(2 * np.log2(table["unpadded_s"])).round()]
    if with_level:
        peak_db = 20 * np.log10(table["peak"].clip(lower=1e-9))
        values["level"] = [(peak_db / 2).round(), (table["floor_db"] / 2).round()]
    varying = {name: [each.to_numpy(float) for each in own if each.nunique() > 1] for name, own in values.items()}
    return {name: columns for name, columns in varying.items() if columns}


def _evidence(values: NDArray[np.float64], holds: NDArray[np.bool_], split: Split, graded: bool) -> Any:
    """A (test clips, classes) array: the log of how much commoner each clip's value is in a class than overall."""
    (distinct, places), known = np.unique(values[split.test], return_inverse=True), values[split.train]
    width = graded * known.std() * len(known) ** -0.2 + 1e-3  # Scott's rule
    alike = np.exp(-0.5 * np.square((distinct[:, None] - known) / width))
    overall, own = alike.mean(axis=1, keepdims=True) + 1e-9, holds[split.train]
    return np.log((alike @ own / overall + _PRIOR_CLIPS) / (own.sum(axis=0) + _PRIOR_CLIPS))[places]


def _balanced_accuracy(labels: NDArray[np.intp], rows: NDArray[np.intp]) -> tuple[_Scorer, float, float]:
    """The scorer of these rows, with the mean and deviation of what guessing scores."""

    def score(evidence: NDArray[np.float64]) -> float:
        counts = class_counts(labels[rows], evidence.argmax(axis=1), evidence.shape[1])
        return float(summary_scores(counts)["balanced_accuracy"])

    sizes = np.unique(labels[np.unique(rows)], return_counts=True)[1]
    chance = 1 / len(sizes)
    return score, chance, float(chance * np.sqrt(chance * (1 - chance) * (1 / sizes).sum()))


def _cmap(targets: NDArray[Any], items: NDArray[np.intp]) -> tuple[_Scorer, float, float]:
    """Like `_balanced_accuracy`. Rows of one item, which are the chunks of a recording, count once."""
    truth = pd.DataFrame(targets).groupby(items).max().to_numpy()

    def score(evidence: NDArray[np.float64]) -> float:
        return float(mean_precision(truth, pd.DataFrame(evidence).groupby(items).max().to_numpy()))

    rng = np.random.default_rng(0)
    guesses = [mean_precision(truth, rng.random(truth.shape)) for _ in range(_GUESSES)]
    return score, float(np.mean(guesses)), float(np.std(guesses))


def uses_level(recipe: Recipe) -> bool:
    """Whether a model can tell loud clips from quiet ones. The papers' can; the others only with `loudness`."""
    option = options_of(recipe.row.build).get("loudness")
    return bool(recipe.options.get("loudness", option.default)) if option else not recipe.row.timed_events
