"""`evaluate` and `compare`."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tymbal._common.errors import DataError, RecipeError, no_such
from tymbal._common.progress import portion, progress
from tymbal._common.wording import named_apart
from tymbal.datasets.dataset import Dataset, measure
from tymbal.datasets.reading import Data, LabelledData, read_data
from tymbal.evaluation.clips import Evaluation
from tymbal.evaluation.comparison import Comparison
from tymbal.evaluation.events import ERRORS, MIN_RECORDINGS, EventEvaluation
from tymbal.evaluation.result import check_output
from tymbal.evaluation.splits import Protocol, ProtocolName, Splits, given_test_set
from tymbal.evaluation.testing import cross_validate, score_model
from tymbal.graph.fitting import Training
from tymbal.graph.runner import Runner
from tymbal.models.methods.paragraph import methods_of_recipe
from tymbal.models.model import Model
from tymbal.models.recipes.call_bands import class_bands
from tymbal.models.recipes.cutouts import cut_out
from tymbal.models.recipes.registry import Encoders, Recipe, as_recipe, default_recipe, recipes_sharing

_METRICS = ("balanced_accuracy", "accuracy", "macro_f1", "auc")
_EVENT_METRICS = ("cmap", "f1", "precision", "recall", "box_overlap", *ERRORS)
_NOT_FOR_TEST = ("labels", "groups", "reviews", "background", "unlabelled")  # these belong to the training data alone


def evaluate(data: Data, *, recipe: Recipe | str | None = None, **arguments: Any) -> Evaluation | EventEvaluation:
    """Cross-validate a recipe, or test a saved model, on one data set.

    The other `arguments` are those of `compare`, such as `options`, `encoders`, `model`, `protocol`, `test` and
    `output`, and those of `read_data`, such as `labels`, `groups` and `group_by`.
    """
    if arguments.get("variants"):
        raise RecipeError("evaluate tests one recipe. Give the variants to compare.")
    return compare([data], [recipe] if recipe else [], **arguments).evaluations[0]


@progress("Evaluating", 1)
def compare(
    datasets: Sequence[Data],
    recipes: Sequence[Recipe | str] = (),
    *,
    options: Mapping[str, Any] | None = None,
    encoders: Encoders = (),
    variants: Sequence[Mapping[str, Any]] = (),
    model: Model | str | os.PathLike[str] | None = None,
    metric: str | None = None,
    protocol: Protocol | ProtocolName = "auto",
    test: "Data | None" = None,
    output: str | os.PathLike[str] | None = None,
    min_recordings: int = MIN_RECORDINGS,
    random_folds: bool = False,
    seed: int = 0,
    scheduler: str | None = None,
    **reading: Any,
) -> Comparison:
    """Evaluate each recipe on each data set, on the same splits, and rank them.

    Parameters
    ----------
    datasets, **reading
        As for `read_data`, whose result is accepted too.
    recipes, options
        See `list_recipes`. By default `fast`, or `events` for timed events. Each gets the options that it takes.
    encoders
        Pretrained audio encoders to add: `perch2`, a file, or an `Encoder`.
    variants
        Further sets of options; every recipe is tried with each.
    model
        A model or its file, to test as it is in place of recipes.
    metric
        What to rank by; by default `balanced_accuracy`, or `cmap` for timed events.
    protocol
        How to split the data: a `Protocol`, or its name.
    test
        A given test set, in place of splits.
    output
        A folder to save the results in; it is checked before the work starts.
    min_recordings
        For timed events, cmAP counts the classes that are heard in at least this many recordings.
    random_folds
        Also score folds that ignore the groups, to see how far they would overstate the score. This is done only for
        clips whose groups the protocol keeps whole, and a recipe that is quick to fit.
    scheduler
        The address of a Dask scheduler, whose workers then compute the features.
    """
    protocol = protocol if isinstance(protocol, Protocol) else Protocol(protocol)
    if model is not None and (recipes or options or encoders or variants or test is not None or protocol != Protocol()):
        raise RecipeError("A saved model is tested as it is: give no recipe, options, encoder, protocol or test set.")
    if test is not None and protocol != Protocol():
        raise RecipeError("A given test set is the whole protocol: leave out the other protocol settings.")
    sets = [read_data(data, **reading) for data in datasets]
    test_set = None if test is None else read_data(test, **{k: v for k, v in reading.items() if k not in _NOT_FOR_TEST})
    metric = _choose_metric(metric, sets)
    if output is not None:
        check_output(Path(output))
    variants = [{**(options or {}), **variant} for variant in variants or [{}]]
    chosen = _choose_recipes(recipes, variants, encoders, sets) if model is None else []
    evaluations = []
    for done, (labelled, name) in enumerate(zip(sets, named_apart(each.name for each in sets), strict=True)):
        with Runner(scheduler=scheduler) as runner, portion(1 / (len(sets) - done)):
            if model is not None:
                evaluations.append(score_model(model, replace(labelled, name=name), runner, min_recordings))
                continue
            dataset = measure(replace(labelled, name=name), runner)
            dataset.require_two_classes()
            if test_set is None:
                splits = protocol.split(dataset, seed)
            else:
                dataset, splits = given_test_set(dataset, measure(test_set, runner))
            random = _random_splits(dataset, protocol, splits, seed) if random_folds and test is None else None
            evaluations += _evaluate_recipes(chosen, dataset, splits, random, seed, runner, min_recordings)
    comparison = Comparison(evaluations, metric)
    if output is not None:
        comparison.outcome.save(output)
    return comparison


def _choose_metric(metric: str | None, sets: Sequence[LabelledData]) -> str:
    if len({labelled.timed for labelled in sets}) != 1:
        raise DataError("Give one or more data sets of one kind: all of clips, or all of timed events.")
    known = _EVENT_METRICS if sets[0].timed else _METRICS
    if metric not in (None, *known):
        raise RecipeError(no_such("metric", str(metric), known))
    return metric or known[0]


def _choose_recipes(
    recipes: Sequence[Recipe | str],
    variants: Sequence[Mapping[str, Any]],
    encoders: Encoders,
    sets: Sequence[LabelledData],
) -> list[Recipe]:
    timed, names = sets[0].timed, [recipe for recipe in recipes if isinstance(recipe, str)]
    if len(names) == len(recipes):
        chosen = [each for own in variants for each in recipes_sharing(names or [default_recipe(timed)], own, encoders)]
    else:
        chosen = [as_recipe(recipe, own, encoders, timed) for own in variants for recipe in recipes]
    for recipe in chosen:
        recipe.require_suits(timed, any(labelled.multilabel for labelled in sets))
    return chosen


class CutDataset(Dataset):
    """Annotated recordings that are tested as they are, but are cut into clips for training."""

    @classmethod
    def of(cls, dataset: Dataset) -> "CutDataset":
        return cls(**{field.name: getattr(dataset, field.name) for field in fields(dataset)})

    def training(self, rows: NDArray[np.intp], groups: NDArray[np.intp], seed: int, runner: Runner) -> Training:
        return cut_out(super().training(rows, groups, seed, runner))


def _evaluate_recipes(
    recipes: Sequence[Recipe],
    dataset: Dataset,
    splits: Splits,
    random: Splits | None,
    seed: int,
    runner: Runner,
    min_recordings: int,
) -> Iterator[Evaluation | EventEvaluation]:
    def as_taken_by(recipe: Recipe) -> Dataset:
        return CutDataset.of(dataset) if dataset.timed and recipe.row.cut_calls else dataset

    # Planning every recipe first finds bad options and missing weights before any work is done.
    first = splits.splits[0].train
    plans = [recipe.plan(as_taken_by(recipe).training(first, splits.groups, seed, runner).table) for recipe in recipes]
    learned_from = dataset.support(np.unique(np.concatenate([split.train for split in splits.splits])))
    for done, (recipe, plan, title) in enumerate(zip(recipes, plans, named_apart(map(str, recipes)), strict=True)):
        recipe.announce(plan)
        with portion(1 / (len(recipes) - done)):
            result = cross_validate(recipe, as_taken_by(recipe), splits, seed, runner, min_recordings)
        methods = methods_of_recipe(str(recipe), plan.output, plan.licences, result.protocol, result.grouping)
        more: dict[str, Any] = {"name": title, "learned_from": learned_from, "methods": methods}
        more["bands_hz"] = class_bands(dataset.clips, dataset.table, runner)
        if random and recipe.row.quick:
            more["random_folds"] = cross_validate(recipe, dataset, random, seed, runner)
        yield replace(result, **more)


def _random_splits(dataset: Dataset, protocol: Protocol, splits: Splits, seed: int) -> Splits | None:
    """As many splits as `splits`, but ignoring the user's groups; None if that would change nothing."""
    table = dataset.table
    if dataset.timed or splits.grouping != dataset.grouping or table["group_id"].nunique() == table["source"].nunique():
        return None
    name: ProtocolName = "stratified-holdout" if protocol.name == "holdout" else "stratified"
    try:
        return Protocol(name, len(splits.splits), protocol.test_fraction).split(dataset, seed)
    except DataError:
        return None
