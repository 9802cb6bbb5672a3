"""`inspect`: what is in a data set, and what in it will hurt training; or what a model is."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from tymbal._common.errors import DataError
from tymbal._common.wording import count, some
from tymbal.data.groups import nearly_all_apart
from tymbal.datasets.dataset import Dataset, measure
from tymbal.datasets.reading import Data, read_data
from tymbal.evaluation.shortcuts import Shortcut
from tymbal.graph.runner import Runner
from tymbal.models.description import Description, describe
from tymbal.models.model import Model, is_model_file, load
from tymbal.models.recipes.call_bands import calls_in, class_bands
from tymbal.models.recipes.registry import Recipe, default_recipe
from tymbal.training.held_out import default_shortcut

_FEW_CLIPS = 10
_LOPSIDED = 20
_SAME_EQUIPMENT = (
    "Add clips so that each class comes from the same recorders and formats; converting files leaves traces."
)
_CURES = {
    "duration": "Unless it is the calls that differ in length, cut every class to the same length from its recordings.",
    "padding": "The recipes fast and best trim digital silence; for others, cut the clips again without it.",
    "level": "Record every class at the same gain and distances, or vary them alike for all.",
}


@dataclass(frozen=True, eq=False)
class Inspection:
    """Data frames that describe a data set, and `problems`, a sentence for each with its cure."""

    clips: pd.DataFrame
    classes: pd.DataFrame
    rates: pd.DataFrame
    duplicates: pd.DataFrame  # clips that share a `copy` number are the same sound
    conflicts: pd.DataFrame  # the duplicates whose labels disagree
    unreadable: dict[str, str]  # the reason for each file
    grouping: str
    problems: list[str]
    shortcut: Shortcut | None = None  # what the files' properties score alone, unless that is near chance


def inspect(data: "Data | Model", **reading: Any) -> Inspection | Description:
    """Describe labelled data, for which `reading` are the arguments of `read_data`; or a model, or its file."""
    if isinstance(data, str | os.PathLike) and is_model_file(data):
        data = load(data)
    if isinstance(data, Model):
        if any(value is not None and value is not False for value in reading.values()):
            raise DataError("A model is described as it is. Leave out the options for labelled data.")
        return describe(data)
    with Runner() as runner:
        dataset = measure(read_data(data, **reading), runner)
        bands_hz = class_bands(dataset.clips, dataset.table, runner)
    table = dataset.table
    held = dataset.calls_by_clip().groupby("label")
    typical = calls_in(table).groupby("label")
    sizes = {"calls": typical.size(), "recordings": held["file"].nunique()} if dataset.timed else {"clips": held.size()}
    classes = pd.DataFrame(sizes | {"groups": held["group_id"].nunique()}).join(
        typical.agg(
            shortest_s=("duration_s", "min"),
            median_s=("duration_s", "median"),
            longest_s=("duration_s", "max"),
        )
    )
    classes["middle_hz"] = pd.Series({label: band_hz[1] for label, band_hz in bands_hz.items()}, dtype=float)
    by_rate = table.groupby("rate_hz")["file"]
    rates = pd.DataFrame({"recordings": by_rate.nunique()} if dataset.timed else {"clips": by_rate.size()})
    rates = rates.assign(classes=dataset.calls_by_clip().groupby("rate_hz")["label"].nunique()).fillna(0).reset_index()
    duplicates = table.loc[table["copy"].duplicated(keep=False), ["copy", "file", "start", "end", "label"]]
    duplicates = duplicates.sort_values("copy", kind="stable")
    conflicts = duplicates[duplicates.groupby("copy")["label"].transform("nunique") > 1]
    shortcut = default_shortcut(dataset, Recipe(default_recipe(dataset.timed)), seed=0)
    problems = list(_problems(dataset, classes, duplicates, conflicts, shortcut))
    return Inspection(
        table.drop(columns=["marks", "multilabel"]),
        classes.reset_index(),
        rates.astype(int),
        duplicates,
        conflicts,
        dataset.unreadable,
        dataset.grouping,
        problems,
        shortcut,
    )


def _problems(
    dataset: Dataset,
    classes: pd.DataFrame,
    duplicates: pd.DataFrame,
    conflicts: pd.DataFrame,
    shortcut: Shortcut | None,
) -> Iterator[str]:
    table, sizes = dataset.table, classes.iloc[:, 0]
    if not dataset.is_trainable():
        yield "There is one class. Add clips of what it must be told from, such as a folder called 'background'."
    if lone := some(classes.index[classes["groups"] == 1]):
        yield (
            f"From one recording or group only: {lone}. A model may learn that recording instead of the animal, "
            "and cannot be tested on the class. Add other recordings."
        )
    if small := some(sizes.index[sizes < _FEW_CLIPS]):
        yield f"Fewer than {_FEW_CLIPS} {sizes.name}: {small}. Expect low, uncertain recall until there are more."
    if sizes.max() > _LOPSIDED * sizes.min():
        yield (
            f"{sizes.idxmax()} has {sizes.max() // sizes.min()} times the {sizes.name} of {sizes.idxmin()}. "
            "More labels for the small classes will help most."
        )
    if len(conflicts):
        yield f"The same sound has conflicting labels: {some(conflicts['file'])}. Keep the right label of each."
    if extra := len(duplicates) - duplicates["copy"].nunique():
        yield f"Found {count(extra, 'duplicate clip')}. Copies stay on one side of each split, but add nothing."
    if silent := some(table.loc[table["peak"] == 0, "file"]):
        yield f"Digital silence: {silent}. Check the recorder, the times and the channel."
    if shortcut:
        cures = dict.fromkeys(_CURES.get(name, _SAME_EQUIPMENT) for name in shortcut.properties)
        yield " ".join([str(shortcut), *cures])
    if "fold" in table and (divided := (table.groupby("group_id")["fold"].nunique() > 1).sum()):
        yield (
            f"The fold column divides {count(divided, 'group')}, so scores may be too high. "
            "Put each group in one fold, or evaluate with --protocol grouped."
        )
    if table.columns.intersection(["group", "matched", "fold"]).empty and nearly_all_apart(table["group_id"]):
        yield (
            "No groups were given. If several clips come from one recording, site or animal, scores will be "
            "too high: say which with a group column or --group-by."
        )
    yield from dataset.cautions
    if repaired := some(table.loc[table["repairs"] > 0, "file"].unique()):
        yield f"Read with repairs: {repaired}. Check that they sound and last as they should."
    if dataset.unreadable:
        yield f"Unreadable, and so left out: {some(dataset.unreadable)}."
