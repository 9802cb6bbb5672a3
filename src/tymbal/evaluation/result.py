"""What the evaluations of clips and of timed events have in common."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tymbal._common.errors import TymbalError
from tymbal._common.files import check_writable
from tymbal._common.outputs import RESULTS_FILE, SURVEY_FILE
from tymbal._common.wording import count
from tymbal.data.clips import Clip
from tymbal.evaluation.advice import Advice
from tymbal.evaluation.shortcuts import Shortcut

_PLAIN = ("intervals", "name", "data", "protocol", "grouping", "cautions", "unreadable")
_TABLES = ("per_class", "confusions", "per_split")


class Result(ABC):
    """An evaluation or a comparison."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]: ...

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write `report.html`, `results.json`, and a CSV file for each table, into the folder.

        A comparison also writes each of its evaluations, into numbered folders within it.
        """
        # The one place where evaluation reaches up to the reports, so that users can write `evaluate(...).save(...)`.
        from tymbal.report.saving import save_result

        save_result(self, Path(folder))


@dataclass(frozen=True, eq=False)
class BaseEvaluation(Result):
    """The outcome of testing one recipe or model on one data set.

    Beside the abstract members, a subclass supplies the data frames `per_class` and `confusions`, and a `verdict`.
    """

    item: ClassVar[str]  # what a row of `tested` is: a clip or a recording

    name: str
    data: str
    protocol: str
    grouping: str
    classes: tuple[str, ...] = field(repr=False)
    tested: pd.DataFrame = field(repr=False)  # a row for each item in each `split` that tested it
    clips: Sequence[Clip] = field(repr=False)  # all those of the data set
    _: KW_ONLY
    unreadable: dict[str, str] = field(repr=False)  # the reason for each file left out
    cautions: tuple[str, ...] = ()
    test_to_train: float = field(default=0, repr=False)  # the splits' test clips over their training clips
    shortcut: Shortcut | None = None  # what the files' properties score alone, unless that is near chance
    bands_hz: Mapping[str, list[float]] = field(default_factory=dict, repr=False)  # by class, for drawing mistakes
    same_as_output: Sequence[str] = field(default=(), repr=False)  # members that are the whole recipe, renamed
    learned_from: pd.DataFrame | None = field(default=None, repr=False)  # `examples` and `groups` by class
    methods: str = field(default="", repr=False)  # as `Model.methods`, of the recipe or the saved model

    @cached_property
    def scores(self) -> dict[str, float]:
        return self._score(np.ones(len(self.tested), bool))

    @property
    def per_split(self) -> pd.DataFrame:
        masks = {name: (self.tested["split"] == name).to_numpy() for name in self.tested["split"].unique()}
        return pd.DataFrame(
            {"split": name, f"{self.item}s": int(mask.sum())} | self._score(mask) for name, mask in masks.items()
        )

    @property
    def members(self) -> pd.DataFrame:
        """The scores of each member and fusion that the recipe names."""
        return pd.DataFrame(columns=["member", *self.scores])

    def to_dict(self) -> dict[str, Any]:
        """Plain data, fit for JSON. The scores come first, which is how a saved `results.json` is recognised."""
        return {
            **{name: None if np.isnan(value) else value for name, value in self.scores.items()},
            **{name: getattr(self, name) for name in _PLAIN},
            "shortcut": self.shortcut and self.shortcut._asdict(),
            f"{self.item}s": self._size,
            "groups": self.tested["group_id"].nunique(),
            "advice": [each._asdict() for each in self.advice],
            **{name: records(getattr(self, name)) for name in _TABLES},
        }

    @property
    @abstractmethod
    def advice(self) -> list[Advice]: ...

    @property
    @abstractmethod
    def intervals(self) -> dict[str, tuple[float, float]]: ...

    @abstractmethod
    def _score(self, rows: NDArray[np.bool_]) -> dict[str, float]:
        """The scores, by name, of these rows of `tested`."""

    @property
    @abstractmethod
    def _size(self) -> int:
        """The number of items tested, counting each once."""

    def _verdict(self, headline: str, *remarks: str) -> str:
        tested = f"{count(self._size, self.item)} in {count(self.tested['group_id'].nunique(), 'group')}"
        grouping = f"Kept on one side of each split: {self.grouping}."
        shortcut = [str(self.shortcut)] if self.shortcut else []
        return "\n".join([f"{headline} on {tested}, by {self.protocol}.", *shortcut, *remarks, grouping])


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """The rows as plain data, with None for what is missing."""
    return json.loads(frame.to_json(orient="records"))


def check_output(folder: Path) -> None:
    """Fail now, and not after the work, if results could not be saved in the folder."""
    if (folder / SURVEY_FILE).exists():
        raise TymbalError(f"{folder}: this is a survey's folder, with a report of its own. Choose another.")
    check_writable(folder / RESULTS_FILE)
