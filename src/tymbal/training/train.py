"""`train`: labelled clips in, a checked model out."""

import os
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from tymbal._common.errors import DataError
from tymbal._common.files import as_unicode, check_writable
from tymbal._common.progress import log, portion, progress
from tymbal.data.marks import calls
from tymbal.datasets.dataset import Dataset, measure
from tymbal.datasets.reading import Data, read_data
from tymbal.evaluation.splits import Protocol, Splits
from tymbal.evaluation.testing import cross_validate
from tymbal.graph.codec import MODEL_MARK
from tymbal.graph.detector import Detector
from tymbal.graph.fitting import Training
from tymbal.graph.node import Node, upstream
from tymbal.graph.runner import Runner
from tymbal.graph.steps.encoded import Embed
from tymbal.graph.steps.kernels import KernelScores
from tymbal.models.model import Model
from tymbal.models.recipes.cutouts import cut_out
from tymbal.models.recipes.registry import Encoders, Recipe, as_recipe
from tymbal.training.held_out import trial_tallies, validation_score

_KEPT_SCORES = (
    *("cautions", "shortcut", "intervals", "per_class"),
    *("cmap", "accuracy", "balanced_accuracy", "macro_f1", "auc"),
)


@progress("Training", 1)
def train(
    data: Data,
    output: str | os.PathLike[str] | None = None,
    *,
    recipe: Recipe | str | None = None,
    options: Mapping[str, Any] | None = None,
    encoders: Encoders = (),
    check: bool = True,
    seed: int = 0,
    scheduler: str | None = None,
    **reading: Any,
) -> Model:
    """Train a model on all the clips.

    Parameters
    ----------
    data, **reading
        As for `read_data`, whose result is accepted too.
    output
        Where to save the model; it is checked before training starts.
    recipe, options
        See `list_recipes`. By default `fast`, or `events` for timed events, which needs PyTorch.
        Given timed events, `fast` learns from their calls cut out as clips.
    encoders
        Pretrained audio encoders to add: `perch2`, a file, or an `Encoder`.
    check
        Also score the recipe on held-out groups, into `model.info["held_out"]`: on every fold, or for timed
        events or a recipe that trains a network on the one that tests the most classes.
    scheduler
        The address of a Dask scheduler, whose workers then compute the features.
    """
    if not isinstance(output, str | os.PathLike | None):
        raise DataError("The second argument of train is the model's file. Give the labels as labels=...")
    labelled = read_data(data, **reading)
    chosen = as_recipe(recipe, options, encoders, labelled.timed)
    chosen.require_suits(labelled.timed, labelled.multilabel)
    if output is not None:
        check_writable(Path(output), ours=MODEL_MARK)
    with Runner(scheduler=scheduler) as runner:
        dataset = measure(labelled, runner)
        dataset.require_two_classes()
        rows, cuts = np.arange(len(dataset.clips)), dataset.timed and chosen.row.cut_calls
        whole = dataset.training(rows, dataset.table["group_id"].to_numpy(), seed, runner)
        training = cut_out(whole) if cuts else whole
        plan = chosen.plan(training.table)
        splits = _checking_splits(dataset, chosen, seed) if check and not dataset.timed else None
        chosen.announce(plan)
        held_out = None
        if splits:
            with portion(len(splits.splits) / (len(splits.splits) + 1)):
                result = cross_validate(chosen, dataset, splits, seed, runner)
            held_out = {"verdict": result.verdict} | {k: v for k, v in result.to_dict().items() if k in _KEPT_SCORES}
        with portion(0.5 if check and cuts else 1):
            root = plan.fit(training)
        if check and dataset.timed:
            tallies = trial_tallies(whole, chosen) if cuts else training.held_out[root.settings["scanner"]]
            held_out = validation_score(dataset, whole, tallies, chosen)
    if isinstance(root, Detector) and not dataset.timed and not _knows_other_sounds(training):
        log.info(
            "This model has heard no other sounds from your sites, so a scan may report some as calls. "
            "To teach it those, add a class called background, or give --background."
        )
    channels = {clip.channel for clip in dataset.clips}
    info = {
        "tymbal": version("tymbal"),
        "recipe": str(chosen),
        "choices": plan.choices,
        "family_weights": _family_weights(root),
        "playback": [{"speed": node.speed, "fill": node.fill} for node in upstream([root]) if isinstance(node, Embed)],
        "licences": plan.licences,
        "clips": len(dataset.clips),
        "calls": sum(len(calls(own)) for own in whole.marks) if dataset.timed else None,
        "groups": dataset.table["group_id"].nunique(),
        "seconds": None if dataset.clips[0].is_image else round(float(dataset.table["duration_s"].sum()), 3),
        "learned_from": dataset.support(rows).to_dict("index"),
        "channel": channels.pop() if len(channels) == 1 else None,
        "unreadable": len(dataset.unreadable),
        "held_out": held_out,
        "scan_recall": _scan_recall(root, training) if isinstance(root, Detector) and not dataset.timed else {},
    }
    name = "" if output is None else as_unicode(Path(output).name)
    model = Model(training.classes, info, root, dataset.fingerprints, name=name)
    if output is not None:
        model.save(output)
    return model


def _checking_splits(dataset: Dataset, recipe: Recipe, seed: int) -> Splits | None:
    try:
        splits = Protocol().split(dataset, seed)
    except DataError as error:
        log.warning(f"There is no held-out score. {error}")
        return None
    if recipe.row.quick:
        return splits
    fullest = max(splits.splits, key=lambda split: dataset.table["label"].iloc[split.test].nunique())
    return splits._replace(splits=[fullest], protocol=f"split {fullest.name} of {splits.protocol}")


def _knows_other_sounds(training: Training) -> bool:
    return bool(training.background or training.unlabelled or not training.holds_call.any(axis=1).all())


def _scan_recall(detector: Detector, training: Training) -> dict[str, float]:
    """For each class, the share of its clips that the scanner would have reported when their group was held out."""
    scores = training.held_out[detector.scanner]  # type: ignore[index]
    if scores.ndim != 2:  # `events` holds out tallies
        return {}
    tested = (training.targets == 1) & np.isfinite(scores)
    found = tested & (scores >= detector.thresholds())
    rows = zip(training.classes, found.sum(axis=0).tolist(), tested.sum(axis=0).tolist(), strict=True)
    return {name: round(hits / size, 2) for name, hits, size in rows if size and name in detector.reported}


def _family_weights(fitted: Node) -> dict[str, float]:
    return {
        name: round(weight, 3)
        for node in upstream([fitted])
        if isinstance(node, KernelScores)
        for name, weight in zip(node.names, node.weights, strict=True)
    }
