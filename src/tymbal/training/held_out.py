"""What `train` says of a model of timed events, which takes too long to cross-validate."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tymbal._common.errors import DataError
from tymbal._common.progress import log
from tymbal._common.wording import count, some
from tymbal.data.events import joined
from tymbal.data.marks import calls
from tymbal.data.tally import COUNTS, Tally
from tymbal.datasets.dataset import Dataset
from tymbal.evaluation.events import MIN_RECORDINGS
from tymbal.evaluation.matching import with_checked_time, without_negatives
from tymbal.evaluation.result import records
from tymbal.evaluation.shortcuts import Shortcut, find_shortcut, uses_level
from tymbal.evaluation.splits import Protocol
from tymbal.graph.detector import Detector
from tymbal.graph.fitting import Training
from tymbal.graph.route import Decode
from tymbal.models.recipes.cutouts import cut_out
from tymbal.models.recipes.registry import Recipe

_FEWEST_CASES = 5  # a judgement: a share of fewer is too often 100% by luck; more would leave rare classes without one


def validation_score(
    dataset: Dataset, training: Training, tallies: NDArray[Any], recipe: Recipe
) -> dict[str, Any] | None:
    """How a model did on its validation recordings, before it went on to learn from them too.

    `tallies` has for each chunk a row of peak scores and then the `COUNTS`. There is no cmAP, since average precision
    among a few recordings, with few to rank wrongly, is well above that among all of them.
    """
    held = np.isfinite(tallies[:, 0, 0])
    counts = tallies[held, 1:].sum(axis=0).astype(int).T
    classes = pd.DataFrame(
        counts, pd.Index(training.classes, name="label"), ["right", "false_alarms", "found", "calls"]
    )
    support, groups = dataset.support().loc[classes.index], np.unique(training.groups[held])
    lone = support["groups"] == 1
    classes.loc[lone, ["right", "found", "calls"]] = 0
    if not classes["calls"].any() or np.isin(groups, training.groups[~training.validation]).any():
        log.warning(
            "There is no held-out score, as the classes are mostly marked in one group each. "
            "Annotate them in another recording."
        )
        return None
    chunks = with_checked_time(training.table[held])
    judgeable, partial = ~classes.index.isin(without_negatives(chunks)), bool(chunks["partial"].any())
    lone_share = support["examples"][lone].sum() / support["examples"].sum()
    recall = (1 - lone_share) * classes["found"].sum() / classes["calls"].sum()
    right, wrong = classes.loc[judgeable, ["right", "false_alarms"]].sum()
    scores: dict[str, Any] = {"precision": None, "recall": float(recall), "f1": None}
    verdict = f"{recall:.0%} of calls were found"
    if right + wrong:
        precision = right / (right + wrong)
        scores |= {"precision": precision, "f1": float(2 * precision * recall / (precision + recall)) if right else 0.0}
        verdict += f", and {precision:.0%} of detections were right (F1 {scores['f1']:.0%})"
    verdict += f", on {count(classes['calls'].sum(), 'call')} in {count(len(groups), 'group')}."
    shortcut = default_shortcut(dataset, recipe, training.seed)
    lines = [verdict, *([str(shortcut)] if shortcut else []), f"Kept on one side of the split: {dataset.grouping}."]
    return scores | {
        "verdict": "\n".join(lines),
        "cautions": [*_cautions(classes.index[lone], lone_share, partial, partway=not recipe.row.cut_calls)],
        "shortcut": shortcut and shortcut._asdict(),
        "per_class": records(_per_class(classes, judgeable, np.nan if partial else chunks["checked_s"].sum() / 3600)),
    }


def trial_tallies(chunks: Training, recipe: Recipe) -> NDArray[Any]:
    """The `tallies` of a classifier of clips that learned from the calls outside the validation recordings."""
    tallies = np.full((len(chunks.clips), 1 + len(COUNTS), len(chunks.classes)), np.nan)
    if not chunks.validation.any():
        return tallies
    try:
        training = cut_out(chunks.subset(~chunks.validation))
    except DataError:
        return tallies
    trial = recipe.plan(training.table).fit(training)
    assert isinstance(trial, Detector)
    known = pd.Index(chunks.classes).get_indexer(pd.Index(trial.classes))

    def tally(place: int) -> None:
        sound, marks = Decode().compute(chunks.clips[place]), chunks.marks[place]
        learned = tuple(mark for mark in marks if mark.label in (None, *trial.classes))
        own = Tally(joined(list(trial.scan([sound], sound.rate_hz))), learned, trial.classes, trial.scanner.tolerance_s)
        tallies[place] = 0
        tallies[place][:, known] = [own.peaks, *own.counts(trial.thresholds())]
        tallies[place, -1] = [sum(call.label == label for call in calls(marks)) for label in chunks.classes]

    list(chunks.runner.map(tally, np.flatnonzero(chunks.validation).tolist()))
    return tallies


def _per_class(classes: pd.DataFrame, judgeable: NDArray[np.bool_], hours: float) -> pd.DataFrame:
    detections = classes["right"] + classes["false_alarms"]
    table = classes[["calls", "found", "false_alarms"]].assign(
        recall=(classes["found"] / classes["calls"]).where(classes["calls"] >= _FEWEST_CASES),
        precision=(classes["right"] / detections).where(judgeable & (detections >= _FEWEST_CASES)),
        false_alarms_per_hour=(classes["false_alarms"] / hours).where(judgeable),
    )
    return table.reset_index()


def _cautions(lone: pd.Index, lone_share: float, partial: bool, partway: bool) -> Iterator[str]:
    when = ", partway through training" if partway else ""
    yield f"That is one small split{when}. `tymbal evaluate` tests every recording, and gives cmAP."
    if len(lone):
        yield (
            f"Marked in one group only, so not tested, and counted as missed ({lone_share:.1%} of all calls): "
            f"{some(lone)}."
        )
    if partial:
        yield "The labels are partial, and only marked time counts. Expect more false alarms in a survey."


def default_shortcut(dataset: Dataset, recipe: Recipe, seed: int) -> Shortcut | None:
    """As `evaluate` finds it by default. On the validation recordings alone, its cmAP would be too high."""
    try:
        splits = Protocol().split(dataset, seed).splits
    except DataError:
        return None
    heard = dataset.calls_by_clip().groupby("label")["file"].nunique()
    counted = list(heard.index[heard >= MIN_RECORDINGS]) if dataset.timed else None
    return find_shortcut(dataset, splits, uses_level(recipe), counted)
