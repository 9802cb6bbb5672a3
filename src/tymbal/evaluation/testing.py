"""Fitting a recipe on each split, or taking a saved model, and scoring the test clips."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tymbal._common.errors import DataError, no_such
from tymbal._common.progress import progress
from tymbal._common.wording import count, some
from tymbal.data.clips import Clip
from tymbal.data.groups import copies_and_sources
from tymbal.datasets.dataset import ALWAYS_GROUPED, Dataset, measure
from tymbal.datasets.reading import LabelledData
from tymbal.evaluation.clips import Evaluation
from tymbal.evaluation.events import MIN_RECORDINGS, EventEvaluation
from tymbal.evaluation.matching import pooled, try_detector
from tymbal.evaluation.shortcuts import find_shortcut, uses_level
from tymbal.evaluation.splits import Splits
from tymbal.graph.detector import Detector
from tymbal.graph.fitting import Training, fit_graph
from tymbal.graph.learners.calibration import Calibrate
from tymbal.graph.node import digest
from tymbal.graph.runner import Runner
from tymbal.models.model import Model, load
from tymbal.models.recipes.plan import Plan
from tymbal.models.recipes.registry import Recipe


def cross_validate(
    recipe: Recipe, dataset: Dataset, splits: Splits, seed: int, runner: Runner, min_recordings: int = MIN_RECORDINGS
) -> Evaluation | EventEvaluation:
    """Plan and fit the recipe afresh on each split's training clips, and pool its scores on the test clips."""
    classes, found, tested = dataset.classes(), [], []
    with progress("Testing splits", len(splits.splits)) as advance:
        for split in splits.splits:
            training = dataset.training(split.train, splits.groups, seed, runner)
            plan = recipe.plan(training.table)
            if dataset.timed:
                detector = plan.fit(training)
                assert isinstance(detector, Detector)
                tested += try_detector(detector, dataset, split.test, split.name, runner)
            else:
                scores = _test_split(plan, [dataset.clips[row] for row in split.test], training)
                found.append(
                    {name: _align_classes(own, training.classes, classes, name is None) for name, own in scores.items()}
                )
            advance(1)
    about: dict[str, Any] = {"name": str(recipe), "protocol": splits.protocol, "grouping": splits.grouping}
    about |= {"cautions": _cautions(dataset, splits), "test_to_train": splits.test_to_train}
    if dataset.timed:
        result = pooled(tested, dataset, classes, min_recordings, **about)
        return replace(result, shortcut=find_shortcut(dataset, splits.splits, uses_level(recipe), result.counted))
    scores = {name: np.concatenate([each[name] for each in found]) for name in found[0]}
    return Evaluation(
        data=dataset.name,
        classes=classes,
        tested=pd.concat([dataset.table.iloc[split.test].assign(split=split.name) for split in splits.splits]),
        clips=dataset.clips,
        probabilities=scores.pop(None),
        member_scores={name: own for name, own in scores.items() if name},
        unreadable=dataset.unreadable,
        shortcut=find_shortcut(dataset, splits.splits, uses_level(recipe)),
        same_as_output=[name for name, node in plan.members.items() if plan.output in (node, Calibrate(scores=node))],
        **about,
    )


def score_model(
    model: Model | str | os.PathLike[str], labelled: LabelledData, runner: Runner, min_recordings: int
) -> Evaluation | EventEvaluation:
    """Score a saved model, leaving out clips that share a recording or a waveform with its training clips."""
    name, model = (model.name or "the model", model) if isinstance(model, Model) else (os.fspath(model), load(model))
    clips = [replace(clip, channel=clip.channel or model.info["channel"]) for clip in labelled.clips]
    dataset = measure(replace(labelled, clips=clips), runner)
    unknown = [label for label in dataset.classes() if label not in model.classes]
    if unknown and (not dataset.timed or len(unknown) == len(dataset.classes())):
        raise DataError(f"{dataset.name}: {no_such('class', unknown[0], model.classes)} Rename it or leave it out.")
    sources = copies_and_sources(np.concatenate([model.seen, dataset.fingerprints]))[1]
    is_new = ~np.isin(sources[len(model.seen) :], sources[: len(model.seen)])
    is_new &= ~np.isin(dataset.fingerprints[:, 0], model.seen[:, 0])  # silent clips are matched by their file alone
    protocol, grouping, cautions = "testing a saved model", ALWAYS_GROUPED, []
    if not is_new.any():
        protocol, grouping, is_new = "testing a saved model on its own training clips", "nothing", ~is_new
        cautions = ["The model learned from every one of these recordings, so this score says nothing about new ones."]
    elif not is_new.all():
        cautions = [f"Left out {count((~is_new).sum(), 'clip')} from recordings that the model was trained on."]
    rows = np.flatnonzero(is_new)
    about: dict[str, Any] = {"name": name, "protocol": protocol, "grouping": grouping, "methods": model.methods}
    if isinstance(model.root, Detector):
        about["bands_hz"] = dict(zip(model.classes, model.root.bands_hz.tolist(), strict=True))
    if dataset.timed:
        if unknown:
            cautions.append(f"Marked, but not among the model's classes: {some(unknown)}.")
        tested = try_detector(model.scanning(), dataset, rows, "test", runner)
        classes = sorted({*dataset.classes(), *model.scanning().reported})
        return pooled(tested, dataset, classes, min_recordings, cautions=cautions, **about)
    runner.prepare([model.output], clips := [dataset.clips[row] for row in rows])
    return Evaluation(
        data=dataset.name,
        classes=model.classes,
        tested=dataset.table.iloc[rows].assign(split="test"),
        clips=dataset.clips,
        probabilities=runner.run([model.output], clips)[0],
        unreadable=dataset.unreadable,
        cautions=(*cautions, *_thinly_tested(dataset, rows, model.classes)),
        **about,
    )


def _test_split(plan: Plan, clips: Sequence[Clip], training: Training) -> dict[str | None, NDArray[Any]]:
    """The test clips' scores by member, with the recipe's own under None. They are cached, so reruns fit nothing."""
    runner, roots = training.runner, [plan.output, *plan.members.values()]
    step, item = digest([roots, training.key]), digest([clip.key for clip in clips])
    assert runner.cache
    if (scores := runner.cache.get(step, [item]).get(item)) is None:
        fitted = fit_graph(roots, training)
        runner.prepare(fitted, clips)
        scores = np.stack([found.reshape(len(clips), -1) for found in runner.run(fitted, clips)])
        runner.cache.put([(step, item, scores)])
    return dict(zip([None, *plan.members], scores, strict=True))


def _align_classes(
    scores: NDArray[Any], own: Sequence[str], classes: Sequence[str], are_probabilities: bool
) -> NDArray[Any]:
    """Align columns by class name; a class that was not learned gets the lowest score."""
    wide = np.full((len(scores), len(classes)), 0.0 if are_probabilities else -np.inf)
    wide[:, pd.Index(classes).get_indexer(pd.Index(own))] = scores
    return wide


def _cautions(dataset: Dataset, splits: Splits) -> tuple[str, ...]:
    cautions = list(splits.cautions)
    unseen = {label for s in splits.splits for label in set(dataset.classes(s.test)) - set(dataset.classes(s.train))}
    if unseen:
        cautions.append(
            f"A split had no training clips of {some(sorted(unseen))}, so its test clips count as errors. "
            "Add recordings of them from other groups."
        )
    tested = np.concatenate([split.test for split in splits.splits])
    return (*cautions, *_thinly_tested(dataset, tested, dataset.classes()))


def _thinly_tested(dataset: Dataset, rows: NDArray[np.intp], classes: Sequence[str]) -> Iterator[str]:
    groups = dataset.calls_by_clip(rows).groupby("label")["group_id"].nunique().reindex(sorted(classes), fill_value=0)
    if untested := some(groups.index[groups == 0]):
        yield f"Not tested, and so not in the score: {untested}."
    if thin := some(groups.index[groups.between(1, 2)]):
        yield f"Tested on only one or two groups, so less certain than the interval shows: {thin}."
