"""Labelled clips, read once, measured, and sorted into groups."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tymbal.data.arranging import as_recordings, as_spans, completed, has_events
from tymbal.data.clips import Clip, as_clips
from tymbal.data.groups import copies_and_sources, groups_from_paths, join_groupings
from tymbal.data.labels import read_labels
from tymbal.data.marks import calls, whole_clip
from tymbal.errors import DataError
from tymbal.graph.route import Decode
from tymbal.graph.runner import Runner
from tymbal.progress import count, log, report_failures
from tymbal.steps.pictures import ReadImage
from tymbal.steps.sounds import PROFILE_COLUMNS, Profile, report_repairs
from tymbal.stretches import cut

_ALL = slice(None)
_SPAN = ["file", "start", "end", "channel", "expansion"]
_GIVEN = "the given groups"
ALWAYS_GROUPED = "source recording and duplicate clips"
Data: TypeAlias = "Labelled | str | os.PathLike[str] | pd.DataFrame | Iterable[Any]"


@dataclass(frozen=True, eq=False)
class Labelled:
    """Clips with their labels, as `read_data` found them. No audio has been opened yet."""

    name: str
    clips: list[Clip]
    table: pd.DataFrame  # label and, where given, marks, group, fold, and what a pattern matched
    grouped_by: str | None
    timed: bool = False  # the clips are continuous recordings, and the marks time their events


@dataclass(frozen=True, eq=False)
class Dataset:
    """The readable clips, with a row of `table` for each.

    The table has `file`, `start`, `end`, `label`, the `PROFILE_COLUMNS`, `fold` where given, and three
    numberings, each coarser than the last: `copy` joins duplicates, `source` also joins clips of one
    recording, and `unit` also joins the user's groups. Where clips have other than one label each, it has
    `marks` too. If the data is `timed`, the clips are stretches of the recordings.
    """

    name: str
    clips: list[Clip]
    table: pd.DataFrame
    grouped_by: str | None
    unreadable: dict[str, str]  # the reason for each file
    fingerprints: NDArray[np.float64]  # for each clip: part of its recording's digest, its length, its sketch
    timed: bool = False

    @property
    def grouping(self) -> str:
        """In words, what is kept on one side of a split."""
        return ", ".join(filter(None, [self.grouped_by, ALWAYS_GROUPED]))

    def labelled(self, rows: NDArray[np.intp] | slice = _ALL) -> pd.DataFrame:
        """These rows of the table, each once for every class that its clip holds."""
        table = self.table.iloc[rows]
        if "marks" not in table:
            return table
        held = [sorted({str(mark.label) for mark in calls(own)}) for own in table["marks"]]
        return table.assign(label=pd.Series(held, table.index, object)).explode("label").dropna(subset="label")

    def classes(self, rows: NDArray[np.intp] | slice = _ALL) -> tuple[str, ...]:
        return tuple(sorted(self.labelled(rows)["label"].unique()))

    def can_teach(self, rows: NDArray[np.intp] | slice = _ALL) -> bool:
        """Whether these clips hold a class, and something to tell it from."""
        return bool(self.classes(rows)) and (self.timed or self.table["label"].iloc[rows].nunique() > 1)

    def require_two_classes(self) -> None:
        if not self.classes():
            raise DataError(f"{self.name}: no readable recording has a call marked. Check the labels.")
        if not self.can_teach():
            raise DataError(
                f"{self.name}: the only class with readable clips is {self.table['label'].iloc[0]!r}. "
                "Add clips of what it must be told from, such as a folder called 'background'."
            )

    def joined(self, other: "Dataset") -> "Dataset":
        if self.timed != other.timed:
            raise DataError(f"Of {self.name} and {other.name}, only one has timed events. Give two of a kind.")
        fingerprints = np.concatenate([self.fingerprints, other.fingerprints])
        table = _numbered(pd.concat([self.table, other.table], ignore_index=True), fingerprints)
        if "marks" in table:
            table["marks"] = table["marks"].fillna(table["label"].map(whole_clip))
        unreadable = self.unreadable | other.unreadable
        return replace(
            self, clips=self.clips + other.clips, table=table, unreadable=unreadable, fingerprints=fingerprints
        )


def read_data(
    data: Data,
    labels: Iterable[Any] | None = None,
    *,
    rate_hz: int | None = None,
    groups: Iterable[Any] | None = None,
    group_by: str | None = None,
    clips: bool = False,
    partial: bool = False,
    label_column: str | None = None,
    reviews: Sequence[str | os.PathLike[str]] = (),
    channel: int | None = None,
    expansion: float | None = None,
    encoding: str | None = None,
) -> Labelled:
    """Read labelled data, for `inspect`, `train` or `evaluate`.

    Parameters
    ----------
    data
        A folder with a folder for each class, a folder of recordings with annotation files, a table or data
        frame with `file` and `label`, or, with `labels`, a list of paths or of arrays of samples.
    labels, groups
        One for each item of such a list.
    rate_hz
        The sample rate of arrays.
    group_by
        A regular expression; files whose paths give the same match are one group.
    clips
        Classify just the spans from `start` to `end`. Otherwise rows with times are events in recordings.
    partial
        Only some calls were marked, so unmarked time is not background.
    label_column
        The column that holds the labels, where several could.
    reviews
        Folders from `detect`, whose verdicts are added.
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
            if reviews:
                raise DataError("This data has been read already. Give the reviews to read_data.")
            return _grouped_by(data, group_by)
        name = "the table" if isinstance(data, pd.DataFrame) else os.fspath(data)
        source = data if isinstance(data, pd.DataFrame) else name
        rows = read_labels(source, encoding=encoding, label_column=label_column, report=log.warning)
        timed = not clips and has_events(rows)
        rows = completed(_with_verdicts(rows, reviews))
        table = as_recordings(rows, partial) if timed else as_spans(rows)
        spans = table[_SPAN].astype(object).where(table[_SPAN].notna(), None).to_numpy().tolist()
        found = [
            Clip(Path(file), file, start or 0.0, end, channel or (own and int(own)), slowed or expansion)
            for file, start, end, own, slowed in spans
        ]
        table = table.drop(columns=_SPAN)
    else:
        if reviews:
            raise DataError("Verdicts are added to a folder or a table. Give the clips as one of those.")
        name, found, timed = "the list", as_clips(data, rate_hz, channel=channel, expansion=expansion), False
        table = pd.DataFrame({"label": _column("labels", labels, len(found))})
        if (blank := table["label"] == "").any():
            raise DataError(f"Label {blank.argmax()} is blank. Give every clip a label, or leave it out.")
        if groups is not None:
            table["group"] = _column("groups", groups, len(found))
    return _grouped_by(Labelled(name, found, table, _GIVEN if "group" in table else None, timed), group_by)


def survey(labelled: Labelled, runner: Runner) -> Dataset:
    """Open and measure every clip. Those that cannot be read are named, counted and left out."""
    if labelled.timed:
        stretches, table = cut(labelled.clips, labelled.table, runner)
        labelled = replace(labelled, clips=stretches, table=table)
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
    dataset = Dataset(labelled.name, clips, table, labelled.grouped_by, unreadable, fingerprints, labelled.timed)
    held = count(sum(len(calls(own)) for own in table["marks"]), "call") if dataset.timed else count(len(clips), "clip")
    recorded = f"{count(table['file'].nunique(), 'recording')} and " * dataset.timed
    log.info(
        f"{labelled.name}: {held} of {count(len(dataset.classes()), 'class')} "
        f"in {recorded}{count(table['unit'].nunique(), 'group')}."
    )
    return dataset


def _with_verdicts(labels: pd.DataFrame, reviews: Sequence[str | os.PathLike[str]]) -> pd.DataFrame:
    """Verdicts belong to no fold, so with any the folds are dropped."""
    folders = [reviews] if isinstance(reviews, str | os.PathLike) else reviews
    if not folders:
        return labels
    from tymbal.surveys.verdicts import read_verdicts

    if "fold" in labels:
        labels = labels.drop(columns="fold")
    joined = pd.concat([labels, *(read_verdicts(Path(folder)) for folder in folders)], ignore_index=True)
    return joined.fillna({"group": ""})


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
    return replace(labelled, table=table, grouped_by=", ".join(filter(None, [given, f"the pattern {pattern}"])))


def _column(name: str, values: Iterable[Any] | None, length: int) -> Sequence[str]:
    texts = ["" if pd.isna(value) is True else str(value) for value in (() if values is None else values)]
    if len(texts) != length:
        raise DataError(f"There are {count(length, 'clip')} but {len(texts)} {name}. Give one for each clip.")
    return texts
