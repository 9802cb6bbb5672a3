"""The evaluation of a detector on annotated recordings."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tymbal._common.wording import count, some
from tymbal.evaluation.advice import Advice, may_be_mislabelled, on_counts, on_false_alarms, on_weak_classes
from tymbal.evaluation.metrics import average_precision, intervals, mean_precision, mean_precision_interval
from tymbal.evaluation.result import BaseEvaluation
from tymbal.evaluation.wording import COUNTS_AND_BOUNDARIES, as_figure, title_of

MIN_RECORDINGS = 10  # a judgement: with fewer, one recording sways a class's average precision; more omits classes
ERRORS = ("count_error", "onset_error_s", "offset_error_s", "syllable_error_rate")  # the scores in which less is better


@dataclass(frozen=True, eq=False)
class EventEvaluation(BaseEvaluation):
    """Scores pooled over every tested recording. All but counts, seconds and rates per hour are fractions.

    Detections are matched with calls one to one, as `Tally` does it, and all the `scores` but one rest on that. `cmap`
    is the mean, over the `counted` classes, of average precision across recordings, where a recording's score is its
    best moment's. `per_class`, `confusions`, `per_split`, `detections`, `calls`, `false_alarms` and `misses` are data
    frames, and `advice` says what would help most.
    """

    item = "recording"  # `tested` has its `file`, `split`, `group_id`, `checked_s` and `partial`

    truth: NDArray[Any] = field(repr=False)  # (recordings, classes): 1, 0, or NaN where nothing is known
    peaks: NDArray[Any] = field(repr=False)  # likewise, the best scores
    # These three have the columns of `outcomes.py`, `file`, `split`, and `clip`, a place in `clips`.
    # Candidates are the detections from a low score up.
    candidates: pd.DataFrame = field(repr=False)
    detections: pd.DataFrame = field(repr=False)  # from each class's threshold up
    calls: pd.DataFrame = field(repr=False)  # the annotations, with the best score of their class during each
    counted: tuple[str, ...] = field(repr=False)
    without_negatives: tuple[str, ...] = field(repr=False)  # classes that are present in nearly all the checked time
    min_recordings: int = MIN_RECORDINGS

    @property
    def cmap(self) -> float:
        return self.scores["cmap"]

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """95% intervals for cmAP, precision, recall and F1, from resampling groups."""
        found = {}
        if not np.isnan(self.cmap):
            truth, peaks = self.truth[:, self._counted], self.peaks[:, self._counted]
            found["cmap"] = mean_precision_interval(truth, peaks, self.tested["group_id"].to_numpy())
        judged, cases = self.detections.dropna(subset="right"), self._cases(self.calls, self.detections)
        for name, rows, hits in (
            ("precision", judged, judged["right"] == 1),
            ("recall", self.calls, self.calls["found"]),
        ):
            if len(rows):
                found[name] = self._share_interval(rows["file"], hits)
        if len(cases):
            low, high = self._share_interval(cases["file"], cases["found"])
            found["f1"] = _as_f1(low), _as_f1(high)
        return found

    @cached_property
    def per_class(self) -> pd.DataFrame:
        once = self.calls[self.calls["split"] == self.calls.groupby("file")["split"].transform("first")]

        def number(calls: pd.DataFrame) -> pd.Series:
            return calls["label"].value_counts().reindex(self.classes, fill_value=0)

        groups = [self.tested["group_id"][own].nunique() for own in (self.truth == 1).T]
        table = pd.DataFrame(
            {
                "recordings": [self.tested["file"][own].nunique() for own in (self.truth == 1).T],
                "groups": groups,
                "calls": number(once),
                "counted": self._counted,
                "average_precision": [
                    float(average_precision(*pair)) for pair in zip(self.truth.T, self.peaks.T, strict=True)
                ],
                "threshold": self.calls.groupby("label")["threshold"].median(),
                **{outcome: number(once[once["outcome"] == outcome]) for outcome in ("merged", "split")},
            },
            pd.Index(self.classes, name="label"),
        )
        # Where no recording lacks a class, its average precision is perfect however badly it is found.
        table["average_precision"] = table["average_precision"].where(self._counted & (self.truth == 0).any(axis=0))
        calls, detections = (frame.groupby("label").indices for frame in (self.calls, self.detections))
        scores = [
            self._call_scores(
                self.calls.iloc[calls.get(label, [])],
                self.detections.iloc[detections.get(label, [])],
                0 if label in self.without_negatives else self.hours,
            )
            for label in self.classes
        ]
        table = table.join(pd.DataFrame(scores, table.index))
        table["f1"] = table["f1"].where(table["calls"] > 0)
        return table[[*table.columns.drop([*COUNTS_AND_BOUNDARIES]), *COUNTS_AND_BOUNDARIES]].reset_index()

    @property
    def ranked_by(self) -> str:
        """The column of `per_class` that says which classes are weak: the first of three that none of them lacks."""
        tested = self.per_class.query("recordings > 0")
        return next((name for name in ("average_precision", "f1") if tested[name].notna().all()), "recall")

    @property
    def partial(self) -> bool:
        """Whether some recordings were checked only where they are marked."""
        return bool(self.tested["partial"].any())

    @cached_property
    def false_alarms(self) -> pd.DataFrame:
        """The wrong detections, once each and the most confident first. One that is `suspect` may be a real call."""
        detections = self.detections.sort_values("score", ascending=False, kind="stable")
        usual = detections[detections["right"] == 1].groupby("label")["score"].median()
        wrong = detections[detections["right"] == 0].drop_duplicates(["clip", "start", "label"], ignore_index=True)
        typical = usual.reindex(wrong["label"]).to_numpy()
        confident = may_be_mislabelled(wrong["score"].to_numpy(), typical)
        return wrong.assign(suspect=confident & (wrong["outcome"] != "split"))

    @property
    def misses(self) -> pd.DataFrame:
        """The calls that were not found, once each and the lowest score first."""
        missed = self.calls[~self.calls["found"]].sort_values("score", kind="stable")
        return missed.drop_duplicates(["clip", "start", "label"], ignore_index=True)

    @cached_property
    def advice(self) -> list[Advice]:
        scores = self.per_class.set_index("label").query("recordings > 0")[self.ranked_by]
        return [
            *on_counts(self.per_class),
            *on_weak_classes(scores, self.learned_from),
            *on_false_alarms(self.false_alarms, self.partial),
        ]

    @property
    def confusions(self) -> pd.DataFrame:
        """False alarms by what was marked at the time (`label`) and what was `predicted`, commonest first."""
        wrong = self.detections[self.detections["right"] == 0]
        pairs = wrong.groupby(["marked", "label"]).size().rename_axis(["label", "predicted"])
        return pairs.reset_index(name="detections").sort_values("detections", ascending=False, kind="stable")

    @property
    def hours(self) -> float:
        return float(self.tested["checked_s"].sum()) / 3600

    def scoring_cautions(self) -> Iterator[str]:
        """What the annotations leave these scores unable to show."""
        if names := some(self.without_negatives):
            yield f"Only recall, counts and times are scored, as no time was checked and found empty of: {names}."
        if untimed := self.calls["file"][~self.calls["timed"]].nunique():
            yield (
                f"In {count(untimed, 'recording')} a label has no times. It counts as one call, which any detection "
                "of its class finds, and is left out of the errors in counts and times."
            )
        if self.partial:
            files, unjudged = self.tested.drop_duplicates("file"), self.detections["right"].isna().sum()
            yield (
                f"The labels are partial: in {files['partial'].sum():,} of {count(len(files), 'recording')} only the "
                f"marked time counts, and {unjudged:,} of {count(len(self.detections), 'detection')} could not be "
                "judged. Expect more false alarms in a survey than these scores show."
            )
        if names := some(name for name in self.classes if name not in (*self.counted, *self.without_negatives)):
            few = f"fewer than {count(self.min_recordings, 'recording')} (--min-recordings)"
            yield f"Not in cmAP, being heard in {few}: {names}."
        if names := some(compress(self.classes, self._counted & ~(self.truth == 0).any(axis=0))):
            yield f"In every recording, so average precision cannot fall; go by F1: {names}."

    @property
    def headline(self) -> str:
        """The name of the score that the verdict opens with."""
        return "recall" if np.isnan(self.scores["f1"]) else "f1"

    @property
    def verdict(self) -> str:
        def stated(name: str) -> str:
            low, high = self.intervals[name]
            return f"{self.scores[name]:.1%} (95% interval {low:.1%} to {high:.1%})"

        def told(opening: str, **phrases: str) -> list[str]:
            known = (name for name in phrases if not np.isnan(self.scores[name]))
            clauses = "; ".join(phrases[name].format(as_figure(name, self.scores[name])) for name in known)
            return [f"{opening}{clauses}."] if clauses else []

        outcomes = ((name, self.per_class[name].sum()) for name in ("merged", "split"))
        fates = ", ".join(f"{count(number, 'call')} {name}" for name, number in outcomes if number)
        lines = [
            *told(
                "With each call matched to one detection at most, ",
                recall="{} of calls are found",
                precision="{} of detections are right",
                false_alarms_per_hour="there are {} false alarms an hour in all",
            ),
            *told(
                "Counts of a class in a recording ",
                count_error="are off by {}",
                count_bias="their total is off by {}" + (f" ({fates})" if fates else ""),
                syllable_error_rate="the syllable error rate is {}",
            ),
            *told(
                "For the median call that is found, ",
                onset_error_s="the onset is off by {}",
                offset_error_s="the offset by {}",
                box_overlap="the boxes overlap by {}",
            ),
            f"For presence in a recording, cmAP is {stated('cmap')} over {count(len(self.counted), 'class')}."
            if "cmap" in self.intervals
            else "There is no cmAP.",
        ]
        scored = self.headline in self.intervals
        return self._verdict(f"{title_of(self.headline)} {stated(self.headline)}," if scored else "No score,", *lines)

    def to_dict(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ["min_recordings", "hours", "partial"]}
        return super().to_dict() | own | {"classes_counted": self.counted}

    @property
    def _size(self) -> int:
        return self.tested["file"].nunique()

    @cached_property
    def _counted(self) -> NDArray[np.bool_]:
        return np.isin(self.classes, self.counted)

    def _share_interval(self, files: pd.Series, hits: pd.Series) -> tuple[float, float]:
        """The interval for the share of `hits`. A recording that several splits tested adds its cases only once."""
        groups = files.map(self.tested.drop_duplicates("file").set_index("file")["group_id"]).to_numpy()
        cases = len(hits) * (~self.tested.duplicated(["file", "group_id"])).mean()
        missed = np.where(hits, 0, 1)
        return intervals(np.zeros_like(missed), missed, groups, 2, np.array([cases]))["accuracy"]

    def _score(self, rows: NDArray[np.bool_]) -> dict[str, float]:
        splits = self.tested["split"][rows].unique()
        calls, detections = (frame[frame["split"].isin(splits)] for frame in (self.calls, self.detections))
        hours = self.tested["checked_s"][rows].sum() / 3600 if self.without_negatives != self.classes else 0
        cmap = float(mean_precision(self.truth[rows][:, self._counted], self.peaks[rows][:, self._counted]))
        return {"cmap": cmap} | self._call_scores(calls, detections, hours)

    def _call_scores(self, calls: pd.DataFrame, detections: pd.DataFrame, hours: float) -> dict[str, float]:
        surplus, timed = _surplus(calls, detections)
        edits = calls["syllable_error"].sum() + detections["syllable_error"].sum()
        scores = {
            "precision": detections["right"].mean(),
            "recall": calls["found"].mean(),
            "f1": _as_f1(self._cases(calls, detections)["found"].mean()),
            "false_alarms_per_hour": _ratio((detections["right"] == 0).sum(), hours),
            "count_error": _ratio(surplus.abs().sum(), timed),
            "count_bias": _ratio(surplus.sum(), timed),
            "onset_error_s": calls["onset_error_s"].dropna().abs().median(),
            "offset_error_s": calls["offset_error_s"].dropna().abs().median(),
            "box_overlap": calls["box_overlap"].dropna().median(),
            "syllable_error_rate": _ratio(edits, calls["syllable_error"].count()),
        }
        return {name: float(value) for name, value in scores.items()}

    def _cases(self, calls: pd.DataFrame, detections: pd.DataFrame) -> pd.DataFrame:
        """What F1 rests on: the `file` of each call, `found` or not, and of each false alarm."""
        judgeable = calls.loc[~calls["label"].isin(self.without_negatives), ["file", "found"]]
        alarms = detections.loc[detections["right"] == 0, ["file"]].assign(found=False)
        return pd.concat([judgeable, alarms], ignore_index=True)


def _surplus(calls: pd.DataFrame, detections: pd.DataFrame) -> tuple[pd.Series, int]:
    """The judged detections less the calls, for each class in each recording that times it, and how many calls."""
    keys = ["split", "file", "label"]
    marked = calls.groupby(keys)["timed"].agg(["size", "all"])
    detected = detections[detections["outcome"] != "unjudged"].groupby(keys).size()
    surplus = detected.sub(marked["size"], fill_value=0).drop(marked.index[~marked["all"]])
    return surplus, marked["size"][marked["all"]].sum()


def _as_f1(share: float) -> float:
    """From the share of found calls among the calls and false alarms."""
    return 2 * share / (1 + share)


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else np.nan
