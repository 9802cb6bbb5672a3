"""`inspect` for a model: what it detects, what it learned from, how well it did, and how to cite it."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from tymbal._common.wording import count
from tymbal.graph.detector import Detector
from tymbal.models.model import Model


@dataclass(frozen=True, eq=False)
class Description:
    """What a model says of itself.

    `classes` has a row for each `label`, with those of these columns that the model records: the `threshold` from which
    `detect` reports it, the usual `low_hz` and `high_hz` of its calls, the `clips` or `calls` and the `groups` that it
    was learned from, and its held-out `precision` and `recall`.
    """

    name: str
    id: str
    version: str  # of the tymbal that trained it
    format: int
    recipe: str
    choices: dict[str, Any]  # what the recipe worked out from the clips
    data: str  # in words, what it learned from
    classes: pd.DataFrame = field(repr=False)
    held_out: dict[str, Any] | None = field(repr=False)  # the scores, their `verdict` and `cautions`
    licences: dict[str, str]  # of the pretrained weights in it
    methods: str = field(repr=False)


def describe(model: Model) -> Description:
    info = model.info
    return Description(
        name=model.name,
        id=model.id,
        version=info.get("tymbal", "unknown"),
        format=model.format,
        recipe=info["recipe"],
        choices=info.get("choices", {}),
        data=_data(model),
        classes=_classes(model),
        held_out=info.get("held_out"),
        licences=info.get("licences", {}),
        methods=model.methods,
    )


def _data(model: Model) -> str:
    info, hears = model.info, isinstance(model.root, Detector)
    words = count(info["calls"], "call") if info.get("calls") else count(len(model.seen), "clip" if hears else "image")
    if groups := info.get("groups"):
        words += f" from {count(groups, 'group')}"
    if seconds := info.get("seconds"):
        words += f", in {seconds / 3600:,.1f} hours of audio" if seconds >= 3600 else f", in {seconds:,.0f} s of audio"
    return words


def _classes(model: Model) -> pd.DataFrame:
    table = pd.DataFrame(index=pd.Index(model.classes, name="label"))
    if isinstance(model.root, Detector):
        table["threshold"] = pd.Series(model.thresholds, dtype=float)
        table[["low_hz", "high_hz"]] = model.root.bands_hz[:, [0, 2]]
        table.loc[table["high_hz"] == 0, ["low_hz", "high_hz"]] = None  # it was not measured
    learned_from = pd.DataFrame.from_dict(model.info.get("learned_from", {}), "index")
    table = table.join(learned_from.rename(columns={"examples": "calls" if model.info.get("calls") else "clips"}))
    if tested := (model.info.get("held_out") or {}).get("per_class"):
        table = table.join(pd.DataFrame(list(tested)).set_index("label")[["precision", "recall"]].astype(float))
    return table.reset_index()
