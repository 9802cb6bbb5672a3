"""`evaluate` and `compare`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from tymbal.dataset import Data, read_data, survey
from tymbal.errors import RecipeError, no_such
from tymbal.evaluation.comparison import Comparison
from tymbal.evaluation.result import Evaluation
from tymbal.evaluation.splits import Protocol, ProtocolName, given_test_set
from tymbal.evaluation.testing import announce, cross_validate, score_model
from tymbal.graph.runner import Runner
from tymbal.model import Model, load
from tymbal.progress import named_apart
from tymbal.recipes.registry import Encoders, Recipe

_METRICS = ("balanced_accuracy", "accuracy", "macro_f1", "auc")


def evaluate(
    data: Data,
    *,
    labels: Iterable[Any] | None = None,
    rate_hz: int | None = None,
    groups: Iterable[Any] | None = None,
    group_by: str | None = None,
    recipe: str = "fast",
    options: Mapping[str, Any] | None = None,
    encoders: Encoders = (),
    model: Model | str | os.PathLike[str] | None = None,
    protocol: Protocol | ProtocolName = "auto",
    test: "Data | None" = None,
    seed: int = 0,
) -> Evaluation:
    """Cross-validate a recipe, or test a saved model.

    Parameters
    ----------
    data, labels, rate_hz, groups, group_by
        As for `read_data`, whose result is accepted too.
    recipe, options
        See `list_recipes`.
    encoders
        Pretrained audio encoders to add: `perch2`, a file, or an `Encoder`.
    model
        A model or its file, to test as it is.
    protocol
        How to split the data: a `Protocol`, or its name.
    test
        A given test set; the recipe is trained on `data`.
    """
    if model is None:
        chosen = Recipe(recipe, options, encoders)
        labelled = read_data(data, labels, rate_hz=rate_hz, groups=groups, group_by=group_by)
        tests = None if test is None else read_data(test, group_by=group_by)
        return compare([labelled], [chosen], protocol=protocol, test=tests, seed=seed).evaluations[0]
    if recipe != "fast" or options or encoders or test is not None or protocol not in ("auto", Protocol()):
        raise RecipeError("A saved model is tested as it is: leave out the recipe, options, protocol and test set.")
    name, model = ("the model", model) if isinstance(model, Model) else (os.fspath(model), load(model))
    labelled = read_data(data, labels, rate_hz=rate_hz, groups=groups, group_by=group_by)
    clips = [replace(clip, channel=clip.channel or model.info["channel"]) for clip in labelled.clips]
    labelled = replace(labelled, clips=clips)
    with Runner() as runner:
        return score_model(model, name, survey(labelled, runner), runner)


def compare(
    datasets: Sequence[Data],
    recipes: Sequence[Recipe | str] = ("fast",),
    *,
    metric: str = "balanced_accuracy",
    protocol: Protocol | ProtocolName = "auto",
    test: "Data | None" = None,
    seed: int = 0,
) -> Comparison:
    """Evaluate each recipe on each data set, on the same splits, and rank them by `metric`."""
    if metric not in _METRICS:
        raise RecipeError(no_such("metric", metric, _METRICS))
    protocol = protocol if isinstance(protocol, Protocol) else Protocol(protocol)
    if test is not None and protocol != Protocol():
        raise RecipeError("A given test set is the whole protocol: leave out the other protocol settings.")
    chosen = [recipe if isinstance(recipe, Recipe) else Recipe(recipe) for recipe in recipes]
    evaluations = []
    sets = [read_data(data) for data in datasets]
    test_set = None if test is None else read_data(test)
    for labelled, name in zip(sets, named_apart(labelled.name for labelled in sets), strict=True):
        with Runner() as runner:
            dataset = survey(replace(labelled, name=name), runner)
            dataset.require_two_classes()
            if test_set is None:
                splits = protocol.split(dataset, seed)
            else:
                dataset, splits = given_test_set(dataset, survey(test_set, runner))
            # Planning every recipe first finds bad options and missing weights before any work is done.
            plans = [recipe.plan(dataset.table.iloc[splits.splits[0].train]) for recipe in chosen]
            for recipe, plan, title in zip(chosen, plans, named_apart(map(str, chosen)), strict=True):
                announce(recipe, plan, len(splits.splits))
                evaluations.append(replace(cross_validate(recipe, dataset, splits, seed, runner), name=title))
    return Comparison(evaluations, metric)
