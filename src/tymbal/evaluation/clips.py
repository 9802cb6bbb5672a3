"""The evaluation of a classifier on clips."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tymbal.data.marks import presence
from tymbal.evaluation import metrics
from tymbal.evaluation.advice import (
    Advice,
    fails_with_group,
    may_be_mislabelled,
    on_mistakes,
    on_random_folds,
    on_weak_classes,
)
from tymbal.evaluation.result import BaseEvaluation, records


@dataclass(frozen=True, eq=False)
class Evaluation(BaseEvaluation):
    """Scores pooled over every tested clip. All are fractions.

    `accuracy`, `balanced_accuracy`, `macro_f1` and `auc` are numbers. `per_class`, `confusions`, `members`,
    `per_split`, `predictions` and `mistakes` are data frames, and `advice` says what would help most. `to_dict` gives
    all but the tables of clips.

    Where clips have several labels, the top label is right if it is among them, and `scores` has `cmap` too.
    Clips that are labelled only with classes that they lack count towards `cmap` and `auc`, and nothing else.
    """

    item = "clip"  # `tested` has rows of `Dataset.table`, whose index gives their places in `clips`
    ranked_by = "recall"  # the column of `per_class` that says which classes are weak

    probabilities: NDArray[np.float64] = field(repr=False)
    member_scores: dict[str, NDArray[Any]] = field(default_factory=dict, repr=False)
    random_folds: "Evaluation | None" = field(default=None, repr=False)  # the same, with the groups ignored

    @property
    def accuracy(self) -> float:
        return self.scores["accuracy"]

    @property
    def balanced_accuracy(self) -> float:
        return self.scores["balanced_accuracy"]

    @property
    def macro_f1(self) -> float:
        return self.scores["macro_f1"]

    @property
    def auc(self) -> float:
        return self.scores["auc"]

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """95% intervals from resampling groups."""
        known = self._truth >= 0
        sizes = np.unique(self._truth[known & ~self.tested.index.duplicated()], return_counts=True)[1]
        groups = self.tested["group_id"].to_numpy()[known]
        return metrics.intervals(self._truth[known], self._predicted[known], groups, len(self.classes), sizes)

    @cached_property
    def targets(self) -> NDArray[Any]:
        """A (tested, classes) array: 1 where the clip holds the class, 0 where not, NaN where that is not known."""
        return presence(self.tested["marks"].tolist(), self.classes)

    @property
    def predictions(self) -> pd.DataFrame:
        """Each tested clip with its `label`, the `predicted` one, its `score` and its `split`."""
        names = np.array(self.classes)
        return self.tested[["file", "start", "end", "label", "split"]].assign(
            start=self.tested["start"].mask(self.tested["end"].isna() & (self.tested["start"] == 0)),
            label=np.where(self._truth < 0, self.tested["label"], names[self._truth]),
            predicted=names[self._predicted],
            score=self.probabilities.max(axis=1),
        )

    @cached_property
    def mistakes(self) -> pd.DataFrame:
        """The clips whose top label is wrong, once each and the most confident first.

        Beside the columns of `predictions` are the label's `own_score`, the number of the clip's group (`group_id`),
        whether it fails `with_group`, whether its label is `suspect`, and `clip`, a place in `clips`.
        """
        held, scores, top = self.targets == 1, self.probabilities, self._predicted
        own = scores.max(axis=1, where=held, initial=0)
        usual = scores.sum(axis=0, where=held) / np.maximum(held.sum(axis=0), 1)
        # A mistake casts no doubt on the label if the class is seldom recognised, or if the split never learned it.
        recognised = np.append(self.per_class["recall"] >= 0.5, True)[self._truth] & ((own > 0) | ~held.any(axis=1))
        table = self.predictions.assign(
            own_score=own,
            group_id=self.tested["group_id"].to_numpy(),
            suspect=may_be_mislabelled(scores.max(axis=1), usual[top], own) & recognised,
            clip=self.tested.index,
            wrong=self.targets[np.arange(len(top)), top] == 0,
        )
        table = table.sort_values("score", ascending=False, kind="stable")
        table = table.drop_duplicates(["clip", "wrong"], ignore_index=True)
        table["with_group"] = fails_with_group(table)
        table["suspect"] &= ~table["with_group"]
        return table[table["wrong"]].drop(columns="wrong").reset_index(drop=True)

    @cached_property
    def advice(self) -> list[Advice]:
        recalls, random = self.per_class.set_index("label")["recall"].dropna(), self.random_folds
        gains = None if random is None else random.per_class.set_index("label")["recall"] - recalls
        found = [*on_weak_classes(recalls, self.learned_from, gains), *on_mistakes(self.mistakes, self.confusions)]
        return found if random is None else [*found, on_random_folds(self.balanced_accuracy, random.balanced_accuracy)]

    @property
    def calibration_error(self) -> float:
        known = self._truth >= 0
        return metrics.calibration_error(self._truth[known], self.probabilities[known])

    @property
    def chance(self) -> float:
        """The balanced accuracy of guessing."""
        return 1 / len(set(self._truth) - {-1})

    @property
    def per_class(self) -> pd.DataFrame:
        known = self._truth >= 0
        counts = metrics.class_counts(self._truth[known], self._predicted[known], len(self.classes))
        groups = self.tested.groupby(self._truth)["group_id"].nunique().reindex(range(len(self.classes)), fill_value=0)
        columns = {"label": self.classes, "clips": counts[1], "groups": groups.to_numpy()}
        return pd.DataFrame(columns | metrics.class_rates(counts))

    @property
    def confusions(self) -> pd.DataFrame:
        """Every kind of mistake, commonest first, with its `share` of the true class."""
        predictions = self.predictions[self._truth >= 0]
        wrong = predictions[predictions["label"] != predictions["predicted"]]
        pairs = wrong.groupby(["label", "predicted"]).size().reset_index(name="clips")
        pairs["share"] = pairs["clips"] / pairs["label"].map(predictions["label"].value_counts()).astype(float)
        return pairs.sort_values("clips", ascending=False, kind="stable", ignore_index=True)

    @property
    def members(self) -> pd.DataFrame:
        every = np.ones(len(self.tested), bool)
        rows = [{"member": name} | self._score(every, scores) for name, scores in self.member_scores.items()]
        return pd.DataFrame(rows, columns=["member", *self.scores])

    @property
    def verdict(self) -> str:
        low, high = self.intervals["balanced_accuracy"]
        interval = f"95% interval {low:.1%} to {high:.1%}; chance is {self.chance:.1%}"
        return self._verdict(f"Balanced accuracy {self.balanced_accuracy:.1%} ({interval})")

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "calibration_error": self.calibration_error,
            "random_folds": self.random_folds and self.random_folds.balanced_accuracy,
            "members": records(self.members),
        }

    @property
    def _size(self) -> int:
        return self.tested.index.nunique()

    @cached_property
    def _truth(self) -> NDArray[np.intp]:
        return self._truth_for(self.probabilities)

    def _truth_for(self, scores: NDArray[Any]) -> NDArray[np.intp]:
        """Each clip's true class: the top-scoring one if the clip holds it, or else its `label`; -1 if it has none."""
        top, labels = scores.argmax(axis=1), pd.Index(self.classes).get_indexer(pd.Index(self.tested["label"]))
        return np.where(self.targets[np.arange(len(top)), top] == 1, top, labels)

    @cached_property
    def _predicted(self) -> NDArray[np.intp]:
        return self.probabilities.argmax(axis=1)

    def _score(self, rows: NDArray[np.bool_], scores: NDArray[Any] | None = None) -> dict[str, float]:
        scores = self.probabilities if scores is None else scores
        truth = self._truth_for(scores)
        known = rows & (truth >= 0)
        counts = metrics.class_counts(truth[known], scores[known].argmax(axis=1), len(self.classes))
        found = metrics.summary_scores(counts) | {"auc": metrics.macro_auc(self.targets[rows], scores[rows])}
        if self.tested["multilabel"].any():
            found["cmap"] = metrics.mean_precision(self.targets[rows], scores[rows])
        return {name: float(value) for name, value in found.items()}
