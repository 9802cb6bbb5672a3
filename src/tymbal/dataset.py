"""Labelled clips, read once, measured, and sorted into groups."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tymbal.data.clips import Clip, as_clips
from tymbal.data.groups import copies_and_sources, groups_from_paths, join_groupings
from tymbal.data.labels import read_labels
from tymbal.errors import DataError
from tymbal.graph.runner import Decode, Runner
from tymbal.progress import count, log, report_failures
from tymbal.steps.pictures import ReadImage
from tymbal.steps.sounds import PROFILE_COLUMNS, Profile, report_repairs

_GIVEN = "the given groups"
ALWAYS_GROUPED = "source recording and duplicate clips"
Data: TypeAlias = "Labelled | str | os.PathLike[str] | pd.DataFrame | Iterable[Any]"


@dataclass(frozen=True, eq=False)
class Labelled:
    """Clips with their labels, as `read_data` found them. No audio has been opened yet."""

    name: str
    clips: list[Clip]
    table: pd.DataFrame  # label and, where given, group, fold, and what a pattern matched
    grouped_by: str | None


@dataclass(frozen=True, eq=False)
class Dataset:
    """The readable clips, with a row of `table` for each.

    The table has `file`, `start`, `end`, `label`, the `PROFILE_COLUMNS`, `fold` where given, and three
    numberings, each coarser than the last: `copy` joins duplicates, `source` also joins clips of one
    recording, and `unit` also joins the user's groups.
    """

    name: str
    clips: list[Clip]
    table: pd.DataFrame
    grouped_by: str | None
    unreadable: dict[str, str]  # the reason for each file
    fingerprints: NDArray[np.float64]  # for each clip: part of its recording's digest, its length, its sketch

    @property
    def grouping(self) -> str:
        """In words, what is kept on one side of a split."""
        return ", ".join(filter(None, [self.grouped_by, ALWAYS_GROUPED]))

    def joined(self, other: "Dataset") -> "Dataset":
        fingerprints = np.concatenate([self.fingerprints, other.fingerprints])
        table = _numbered(pd.concat([self.table, other.table], ignore_index=True), fingerprints)
        unreadable = self.unreadable | other.unreadable
        return Dataset(self.name, self.clips + other.clips, table, self.grouped_by, unreadable, fingerprints)

    def require_two_classes(self) -> None:
        if self.table["label"].nunique() < 2:
            raise DataError(
                f"{self.name}: the only class with readable clips is {self.table['label'].iloc[0]!r}. "
                "Add clips of what it must be told from, such as a folder called 'background'."
            )


def read_data(
    data: Data,
    labels: Iterable[Any] | None = None,
    *,
    rate_hz: int | None = None,
    groups: Iterable[Any] | None = None,
    group_by: str | None = None,
    clips: bool = False,
    channel: int | None = None,
    expansion: float | None = None,
    encoding: str | None = None,
) -> Labelled:
    """Read labelled data, for `inspect`, `train` or `evaluate`.

    Parameters
    ----------
    data
        A folder with a folder for each class, a table or data frame with `file` and `label`, or, with
        `labels`, a list of paths or of arrays of samples.
    labels, groups
        One for each item of such a list.
    rate_hz
        The sample rate of arrays.
    group_by
        A regular expression; files whose paths give the same match are one group.
    clips
        Classify just the spans from `start` to `end`.
    channel
        The channel to use, from 1.
    expansion
        How many times the recordings were slowed down, where they do not say so themselves.
    encoding
        That of a table which is not UTF-8, UTF-16 or Windows-1252.
    """
    if isinstance(data, Labelled | str | os.PathLike | pd.DataFrame):
        if labels is not None or groups is not None:
            raise DataError("A folder or table brings its own labels and groups; give them only with a list.")
        if isinstance(data, Labelled):
            return _grouped_by(data, group_by)
        name = "the table" if isinstance(data, pd.DataFrame) else os.fspath(data)
        table = read_labels(data if isinstance(data, pd.DataFrame) else name, encoding=encoding, report=log.warning)
        if not clips and table[["start", "end"]].notna().any(axis=None):
            raise DataError(
                f"{name}: rows with times are events in continuous recordings, which tymbal cannot learn from. "
                "Pass --clips (clips=True in read_data) to classify just those spans."
            )
        found = [
            Clip(
                Path(file), file, 0.0 if np.isnan(start) else start, None if np.isnan(end) else end, channel, expansion
            )
            for file, start, end in zip(*(table[column].tolist() for column in ("file", "start", "end")), strict=True)
        ]
        table = table.drop(columns=["file", "start", "end"])
    else:
        name, found = "the list", as_clips(data, rate_hz, channel=channel, expansion=expansion)
        table = pd.DataFrame({"label": _column("labels", labels, len(found))})
        if (blank := table["label"] == "").any():
            raise DataError(f"Label {blank.argmax()} is blank. Give every clip a label, or leave it out.")
        if groups is not None:
            table["group"] = _column("groups", groups, len(found))
    return _grouped_by(Labelled(name, found, table, _GIVEN if "group" in table else None), group_by)


def survey(labelled: Labelled, runner: Runner) -> Dataset:
    """Open and measure every clip. Those that cannot be read are named, counted and left out."""
    images = sum(clip.is_image for clip in labelled.clips) > len(labelled.clips) / 2
    profile = Profile(source=ReadImage() if images else Decode())
    (profiles,), failures = runner.attempt([profile], labelled.clips, "Reading clips")
    unreadable = report_failures({labelled.clips[place].title: error for place, error in failures.items()})
    if not len(profiles):
        raise DataError(f"{labelled.name}: there is no readable clip. Check the paths and the files.")
    clips = [clip for place, clip in enumerate(labelled.clips) if place not in failures]
    table = labelled.table.reset_index(drop=True).drop(index=list(failures)).reset_index(drop=True)
    table.insert(0, "file", [clip.name for clip in clips])
    table.insert(1, "start", [clip.start_s for clip in clips])
    table.insert(2, "end", np.array([clip.end_s for clip in clips], float))
    table[PROFILE_COLUMNS] = profiles[:, : len(PROFILE_COLUMNS)]
    report_repairs(clips, table["repairs"])
    recordings = [int(clip.recording[:13], 16) for clip in clips]
    fingerprints = np.column_stack([recordings, table["length"], profiles[:, len(PROFILE_COLUMNS) :]])
    table = _numbered(table, fingerprints)
    log.info(
        f"{labelled.name}: {count(len(clips), 'clip')} of {count(table['label'].nunique(), 'class')} "
        f"in {count(table['unit'].nunique(), 'group')}."
    )
    return Dataset(labelled.name, clips, table, labelled.grouped_by, unreadable, fingerprints)


def _numbered(table: pd.DataFrame, fingerprints: NDArray[np.float64]) -> pd.DataFrame:
    copies, sources = copies_and_sources(fingerprints)
    units = sources
    for column in table.columns.intersection(["group", "matched"]):
        named = pd.factorize(table[column].where(table[column] != ""))[0]
        units = join_groupings(units, np.where(named < 0, -1 - np.arange(len(table)), named))
    return table.assign(copy=copies, source=sources, unit=units)


def _grouped_by(labelled: Labelled, pattern: str | None) -> Labelled:
    if pattern is None:
        return labelled
    # Paths count from the data's own folder, so that moving it elsewhere cannot change the groups.
    home = Path(labelled.name)
    root = f"{(home if home.is_dir() else home.parent).resolve()}{os.sep}"
    paths = [clip.name.removeprefix(root) for clip in labelled.clips]
    given = _GIVEN if "group" in labelled.table else None
    table = labelled.table.assign(matched=groups_from_paths(paths, pattern))
    return Labelled(labelled.name, labelled.clips, table, ", ".join(filter(None, [given, f"the pattern {pattern}"])))


def _column(name: str, values: Iterable[Any] | None, length: int) -> Sequence[str]:
    texts = ["" if pd.isna(value) is True else str(value) for value in (() if values is None else values)]
    if len(texts) != length:
        raise DataError(f"There are {count(length, 'clip')} but {len(texts)} {name}. Give one for each clip.")
    return texts
