"""Several evaluations side by side: which recipe is ahead, and whether its lead could be chance."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tymbal._common.wording import count, some
from tymbal.evaluation.advice import NOTABLE_GAP
from tymbal.evaluation.clips import Evaluation
from tymbal.evaluation.events import ERRORS, EventEvaluation
from tymbal.evaluation.result import BaseEvaluation, Result, records
from tymbal.evaluation.wording import as_figure, in_words

_TIE = 0.0005  # a smaller lead would be printed as 0.0 points
_NOTABLE_TIME = 0.1  # a judgement: the share of an error in time that must be saved for it to matter
_SIGNIFICANT = 0.05  # the conventional level for a p-value


@dataclass(frozen=True, eq=False)
class Comparison(Result):
    """The evaluations of each recipe on each data set, all on the same splits of that set."""

    evaluations: list[Evaluation | EventEvaluation]
    metric: str = "balanced_accuracy"

    @property
    def verdict(self) -> str:
        """Which recipe is ahead and whether that matters, in a line for each data set.

        Where that goes by cmAP, which is blind to single calls, the same follows for F1.
        """
        metrics = [self.metric, "f1"] if self.metric == "cmap" else [self.metric]
        return "\n".join(line for metric in metrics for line in _verdict_lines(self.evaluations, metric))

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each `recipe` on each set of `data`, with all its scores."""
        return pd.DataFrame([{"data": each.data, "recipe": each.name} | each.scores for each in self.evaluations])

    @property
    def table(self) -> pd.DataFrame:
        """A row for each member and recipe, a column for each data set and, for several, the Friedman `rank`."""
        scores = self._scores
        ranks = friedman_ranks(_sign(self.metric) * scores)
        return (scores.join(ranks) if scores.shape[1] > 1 else scores).reset_index(names="approach")

    @property
    def friedman_p(self) -> float:
        return friedman_p(self._scores)

    @property
    def paired(self) -> pd.DataFrame:
        """Mean and deviation over splits, with the p-value of `paired_p` against the first recipe."""
        rows, first = [], dict[str, pd.Series]()
        for evaluation in self.evaluations:
            scores = evaluation.per_split[self.metric]
            p = paired_p(scores, first.setdefault(evaluation.data, scores), evaluation.test_to_train)
            rows.append((evaluation.data, evaluation.name, scores.mean(), scores.std(), p))
        return pd.DataFrame(rows, columns=["data", "recipe", "mean", "deviation", "p"])

    def to_dict(self) -> dict[str, Any]:
        """Plain data, fit for JSON."""
        return {
            "metric": self.metric,
            "verdict": self.verdict,
            "table": records(self.table),
            "friedman_p": None if np.isnan(p := self.friedman_p) else p,
            "paired": records(self.paired),
            "evaluations": [evaluation.to_dict() for evaluation in self.evaluations],
        }

    @property
    def outcome(self) -> Result:
        """What is worth saving or printing: the comparison, or its evaluation if there is only one."""
        return self if len(self.evaluations) > 1 else self.evaluations[0]

    @property
    def _scores(self) -> pd.DataFrame:
        several = len({evaluation.name for evaluation in self.evaluations}) > 1
        columns: dict[str, dict[str, float]] = {}
        for evaluation in self.evaluations:
            prefix = f"{evaluation.name}: " if several else ""
            members = evaluation.members.set_index("member").drop(index=list(evaluation.same_as_output))[self.metric]
            column = columns.setdefault(evaluation.data, {})
            column |= {f"{prefix}{name}": score for name, score in members.items()}
            column[evaluation.name] = evaluation.scores[self.metric]
        return pd.DataFrame(columns)


def friedman_ranks(scores: pd.DataFrame) -> pd.Series:
    """Each row's mean rank over the columns, 1 for the highest score, with ties averaged.

    Rows that lack a score are not ranked, and get NaN.

    >>> friedman_ranks(pd.DataFrame({"bats": [0.9, 0.8, 0.7], "whales": [0.5, 0.6, 0.6]})).tolist()
    [2.0, 1.75, 2.25]
    """
    return scores.dropna().rank(ascending=False).mean(axis=1).reindex(scores.index).rename("rank")


def friedman_p(scores: pd.DataFrame) -> float:
    """The p-value of Friedman's test that the complete rows do equally well; NaN for fewer than three."""
    from scipy.stats import friedmanchisquare

    complete = scores.dropna().to_numpy()
    if len(complete) < 3 or complete.shape[1] < 2 or not np.ptp(complete, axis=0).any():
        return np.nan
    return float(friedmanchisquare(*complete).pvalue)


def paired_p(scores: ArrayLike, others: ArrayLike, test_to_train: float = 0) -> float:
    """The two-sided p-value of a paired t-test over splits; NaN where the differences do not vary.

    Splits that share training clips are not independent. Nadeau and Bengio's (2003) correction allows for that, given
    `test_to_train`, the size of a split's test set over that of its training set.
    """
    from scipy.stats import t

    differences = np.subtract(scores, others)
    if not np.ptp(differences) > 1e-12:
        return np.nan
    error = differences.std(ddof=1) * math.sqrt(1 / len(differences) + test_to_train)
    return float(2 * t.sf(abs(differences.mean()) / error, len(differences) - 1))


def _verdict_lines(evaluations: Sequence[BaseEvaluation], metric: str) -> Iterator[str]:
    """A sentence for each data set, after one for all of them if there are several."""
    if len({each.name for each in evaluations}) == 1:
        scores = [(each.scores[metric], each.data) for each in evaluations]
        told = some(f"{'none' if math.isnan(score) else as_figure(metric, score)} on {data}" for score, data in scores)
        yield f"Only {evaluations[0].name} was tested, so no recipe is ahead. Its {in_words(metric)} is {told}."
        return
    ranked: dict[str, list[BaseEvaluation]] = {each.data: [] for each in evaluations}
    scored = (each for each in evaluations if not math.isnan(each.scores[metric]))
    for each in sorted(scored, key=lambda each: -_sign(metric) * each.scores[metric]):
        ranked[each.data].append(each)
    if len(ranked) > 1:
        wins = Counter(own[0].name for own in ranked.values() if len(own) > 1 and _lead(own[0], own[1], metric) >= _TIE)
        told = ", ".join(f"{name} is ahead on {number}" for name, number in wins.most_common())
        by = f" by {in_words(metric)}" if isinstance(evaluations[0], EventEvaluation) else ""
        yield f"Of {count(len(ranked), 'data set')}, {told or 'no recipe is ahead on any'}{by}."
    for data, own in ranked.items():
        if len(own) > 1:
            yield f"On {data}, {_lead_in_words(own[0], own[1], metric)}."
        else:
            yield f"On {data}, there is no {in_words(metric)} to rank the recipes by; choose another --metric."


def _lead_in_words(first: BaseEvaluation, second: BaseEvaluation, metric: str) -> str:
    lead, (best, next_best) = _lead(first, second, metric), (each.scores[metric] for each in (first, second))
    score, is_time = f"{in_words(metric)} {as_figure(metric, best)}", metric.endswith("_s")
    if lead < _TIE:
        return f"{first.name} and {second.name} are level ({score})"
    margin = as_figure(metric, next_best - best) if is_time else f"{100 * lead:.1f} points"
    ahead = f"{first.name} is {margin} ahead of {second.name} ({score} against {as_figure(metric, next_best)})"
    if lead < (_NOTABLE_TIME if is_time else NOTABLE_GAP):
        return f"{ahead}, which is too little to matter"
    beyond_chance, evidence = _significance(first, second, metric)
    return f"{ahead}, which {'is unlikely to' if beyond_chance else 'could'} be chance ({evidence})"


def _lead(first: BaseEvaluation, second: BaseEvaluation, metric: str) -> float:
    """How much better the first is. For an error in time, which has no scale of its own, as a share of the second."""
    lead = _sign(metric) * (first.scores[metric] - second.scores[metric])
    return lead / second.scores[metric] if lead and metric.endswith("_s") else lead


def _sign(metric: str) -> int:
    return -1 if metric in ERRORS else 1


def _significance(first: BaseEvaluation, second: BaseEvaluation, metric: str) -> tuple[bool, str]:
    """Whether the lead is beyond chance, and how that is known: over the splits, or else from the intervals."""
    scores = first.per_split[metric]
    if not math.isnan(p := paired_p(scores, second.per_split[metric], first.test_to_train)):
        return p < _SIGNIFICANT, f"p = {p:.2g} over {count(len(scores), 'split')}"
    if metric not in first.intervals or metric not in second.intervals:
        return False, "there is no interval to judge it by"
    apart = first.intervals[metric][0] > second.intervals[metric][1]
    return apart, f"their 95% intervals {'do not overlap' if apart else 'overlap'}"
