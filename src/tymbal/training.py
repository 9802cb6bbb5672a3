"""`train`: labelled clips in, a checked model out."""

import os
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from tymbal.dataset import Data, Dataset, read_data, survey
from tymbal.errors import DataError
from tymbal.evaluation.splits import Protocol, Splits
from tymbal.evaluation.testing import LONG_S, announce, cross_validate, training_set
from tymbal.files import check_writable
from tymbal.graph.codec import MODEL_MARK
from tymbal.graph.fitting import fit_graph
from tymbal.graph.node import Node, upstream
from tymbal.graph.runner import Runner
from tymbal.learners.ridge import Similarity
from tymbal.model import Model
from tymbal.progress import log
from tymbal.recipes.plan import Plan
from tymbal.recipes.registry import Encoders, Recipe
from tymbal.steps.encoded import Embed

_KEPT_SCORES = ("verdict", "cautions", "accuracy", "balanced_accuracy", "macro_f1", "auc", "intervals", "per_class")


def train(
    data: Data,
    output: str | os.PathLike[str] | None = None,
    *,
    labels: Iterable[Any] | None = None,
    rate_hz: int | None = None,
    groups: Iterable[Any] | None = None,
    group_by: str | None = None,
    recipe: str = "fast",
    options: Mapping[str, Any] | None = None,
    encoders: Encoders = (),
    check: bool = True,
    seed: int = 0,
) -> Model:
    """Train a model on all the clips.

    Parameters
    ----------
    data, labels, rate_hz, groups, group_by
        As for `read_data`, whose result is accepted too.
    output
        Where to save the model; it is checked before training starts.
    recipe, options
        See `list_recipes`.
    encoders
        Pretrained audio encoders to add: `perch2`, a file, or an `Encoder`.
    check
        Also score the recipe on held-out groups, into `model.info["held_out"]`: on every fold, or for a
        slow run on the one that tests the most classes.
    """
    if not isinstance(output, str | os.PathLike | None):
        raise DataError("The second argument of train is the model's file. Give the labels as labels=...")
    chosen = Recipe(recipe, options, encoders)
    labelled = read_data(data, labels, rate_hz=rate_hz, groups=groups, group_by=group_by)
    if output is not None:
        check_writable(Path(output), ours=MODEL_MARK)
    with Runner() as runner:
        dataset = survey(labelled, runner)
        dataset.require_two_classes()
        plan = chosen.plan(dataset.table)
        splits = _checking_splits(dataset, plan, seed) if check else None
        announce(chosen, plan, 1 + (len(splits.splits) if splits else 0))
        held_out = None
        training = training_set(dataset, np.arange(len(dataset.clips)), dataset.table["unit"].to_numpy(), seed, runner)
        if splits:
            result = cross_validate(chosen, dataset, splits, seed, runner)
            held_out = {"verdict": result.verdict} | result.to_dict()
        (fitted,) = fit_graph([plan.output], training)
    info = {
        "tymbal": version("tymbal"),
        "recipe": str(chosen),
        "choices": plan.choices,
        "family_weights": _family_weights(fitted),
        "playback": [
            {"speed": node.speed, "fill": node.fill} for node in upstream([fitted]) if isinstance(node, Embed)
        ],
        "licences": plan.licences,
        "clips": len(dataset.clips),
        "channel": dataset.clips[0].channel,
        "unreadable": len(dataset.unreadable),
        "lowest_rate_hz": int(np.nan_to_num(min(dataset.table["rate_hz"].min(), plan.choices.get("rate_hz", 0)))),
        "held_out": held_out and {name: held_out[name] for name in _KEPT_SCORES},
    }
    model = Model(training.classes, info, fitted, dataset.fingerprints)
    if output is not None:
        model.save(output)
    return model


def _checking_splits(dataset: Dataset, plan: Plan, seed: int) -> Splits | None:
    try:
        splits = Protocol().split(dataset, seed)
    except DataError as error:
        log.warning(f"There is no held-out score. {error}")
        return None
    if plan.cost.fit_s * len(splits.splits) < LONG_S:
        return splits
    fullest = max(splits.splits, key=lambda split: dataset.table["label"].iloc[split.test].nunique())
    return splits._replace(splits=[fullest], protocol=f"split {fullest.name} of {splits.protocol}")


def _family_weights(fitted: Node) -> dict[str, float]:
    return {
        name: round(weight / sum(node.weights), 3)
        for node in upstream([fitted])
        if isinstance(node, Similarity)
        for name, weight in zip(node.names, node.weights, strict=True)
    }
