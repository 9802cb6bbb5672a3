"""`measure`: labelled clips, read once, measured, and sorted into groups."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tymbal._common.errors import DataError
from tymbal._common.progress import log, portion, report_failures
from tymbal._common.wording import count, short_path, some
from tymbal.audio import Header, probe_if_readable
from tymbal.data.clips import Clip
from tymbal.data.groups import copies_and_sources, join_groupings
from tymbal.data.marks import calls
from tymbal.data.sources import infer_groups
from tymbal.datasets.chunks import cut
from tymbal.datasets.reading import LabelledData
from tymbal.datasets.sampling import Sample, sample_audio, without_recordings
from tymbal.graph.fitting import Training
from tymbal.graph.route import Decode
from tymbal.graph.runner import Runner
from tymbal.graph.steps.measurements import PROFILE_COLUMNS, Profile, report_repairs
from tymbal.graph.steps.pictures import ReadImage

_ALL = slice(None)
ALWAYS_GROUPED = "source recording and duplicate clips"


@dataclass(frozen=True, eq=False)
class Dataset:
    """The readable clips, with a row of `table` for each.

    The table has `file`, `start`, `end`, `label`, `marks`, `multilabel`, the `PROFILE_COLUMNS`, `fold` where given,
    and three numberings, each coarser than the last: `copy` joins duplicates, `source` also joins clips of one
    recording, and `group_id` also joins the user's groups, or else those `inferred`.
    If the data is `timed`, the clips are chunks of the recordings.
    """

    name: str
    clips: list[Clip]
    table: pd.DataFrame
    grouped_by: str | None
    unreadable: dict[str, str]  # the reason for each file
    fingerprints: NDArray[np.float64]  # for each clip: part of its recording's digest, its length, its sketch
    timed: bool = False
    background: Sample = ()
    unlabelled: Sample = ()
    cautions: tuple[str, ...] = ()  # about the inferred groups

    @property
    def grouping(self) -> str:
        """In words, what is kept on one side of a split."""
        return ", ".join(filter(None, [self.grouped_by, ALWAYS_GROUPED]))

    def calls_by_clip(self, rows: NDArray[np.intp] | slice = _ALL) -> pd.DataFrame:
        """These rows of the table, each once for every class that its clip holds, with the number of its `calls`."""
        held = self._held[self._held.index.isin(self.table.index[rows])]
        return self.table.loc[held.index].assign(label=held["label"].to_numpy(), calls=held["calls"].to_numpy())

    def classes(self, rows: NDArray[np.intp] | slice = _ALL) -> tuple[str, ...]:
        return tuple(sorted(self._held["label"][self._held.index.isin(self.table.index[rows])].unique()))

    @cached_property
    def _held(self) -> pd.DataFrame:
        """The `label` and number of `calls` of each class in each clip, indexed by the clip's row."""
        counts = Counter((row, mark.label) for row, own in enumerate(self.table["marks"]) for mark in calls(own))
        found = [(row, label, size) for (row, label), size in counts.items()]
        return pd.DataFrame(found, columns=["row", "label", "calls"]).set_index("row").rename_axis(None)

    def training(self, rows: NDArray[np.intp], groups: NDArray[np.intp], seed: int, runner: Runner) -> Training:
        """What a recipe may see of these rows. `groups` numbers the groups of all rows; inner folds keep them whole."""
        clips, groups = [self.clips[row] for row in rows], pd.factorize(groups[rows])[0]
        withheld = {self.clips[row].recording for row in np.setdiff1d(np.arange(len(self.clips)), rows)}
        background, unlabelled = (without_recordings(each, withheld) for each in (self.background, self.unlabelled))
        return Training(clips, self.table.iloc[rows], groups, self.classes(rows), seed, runner, background, unlabelled)

    def support(self, rows: NDArray[np.intp] | slice = _ALL) -> pd.DataFrame:
        """For each class, the `examples` (clips, or timed calls) and `groups` among these rows."""
        return self.calls_by_clip(rows).groupby("label").agg(examples=("calls", "sum"), groups=("group_id", "nunique"))

    def is_trainable(self, rows: NDArray[np.intp] | slice = _ALL) -> bool:
        """Whether these clips hold a class, and something to tell it from."""
        return bool(self.classes(rows)) and (self.timed or self.table["label"].iloc[rows].nunique() > 1)

    def require_two_classes(self) -> None:
        if not self.classes():
            raise DataError(f"{self.name}: no readable recording has a call marked. Check the labels.")
        if not self.is_trainable():
            raise DataError(
                f"{self.name}: the only class with readable clips is {self.table['label'].iloc[0]!r}. "
                "Add clips of what it must be told from, such as a folder called 'background'."
            )

    def joined(self, other: "Dataset") -> "Dataset":
        if self.timed != other.timed:
            raise DataError(f"Of {self.name} and {other.name}, only one has timed events. Give two of a kind.")
        fingerprints = np.concatenate([self.fingerprints, other.fingerprints])
        table = _numbered(pd.concat([self.table, other.table], ignore_index=True), fingerprints)
        table["multilabel"] = bool(table["multilabel"].any())
        unreadable = self.unreadable | other.unreadable
        return replace(
            self, clips=self.clips + other.clips, table=table, unreadable=unreadable, fingerprints=fingerprints
        )


@portion(0.05)  # of a job's bar
def measure(labelled: LabelledData, runner: Runner) -> Dataset:
    """Open and measure every clip. Those that cannot be read are named, counted and left out."""
    if labelled.timed:
        chunks, table = cut(labelled.clips, labelled.table, runner)
        labelled = replace(labelled, clips=chunks, table=table)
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
    if labelled.ungrouped:
        dataset = _with_inferred_groups(dataset, runner)
        table = dataset.table
    held = count(sum(len(calls(own)) for own in table["marks"]), "call") if dataset.timed else count(len(clips), "clip")
    recorded = f"{count(table['file'].nunique(), 'recording')} and " if dataset.timed else ""
    log.info(
        f"{labelled.name}: {held} of {count(len(dataset.classes()), 'class')} "
        f"in {recorded}{count(table['group_id'].nunique(), 'group')}."
    )
    background = sample_audio(labelled.background, "background", clips)
    return replace(dataset, background=background, unlabelled=sample_audio(labelled.unlabelled, "unlabelled", clips))


def _with_inferred_groups(dataset: Dataset, runner: Runner) -> Dataset:
    table, files = dataset.table, {clip.source: clip for clip in dataset.clips if isinstance(clip.source, Path)}
    if not files:
        return dataset
    headers = dict(zip(files, runner.map(_header, [*files.values()]), strict=True))
    found = infer_groups(
        [clip.source.stem if isinstance(clip.source, Path) else "" for clip in dataset.clips],
        table["label"].tolist(),
        [headers.get(clip.source) if isinstance(clip.source, Path) else None for clip in dataset.clips],
        table["group_id"].to_numpy(),
        dataset.calls_by_clip()["label"],
    )
    if not found.kinds:
        return dataset
    table, by = _numbered(table.assign(inferred=found.groups), dataset.fingerprints), " and ".join(found.kinds)
    pair = table["file"][table["inferred"] == next(filter(None, found.groups))].unique()[:2]
    example = " goes with ".join(map(short_path, pair))
    log.warning(
        f"No groups were given, so they are inferred by {by}: {example}. "
        "To override that, give a group column or --group-by; --group-by .+ keeps every file apart."
    )
    caution = (
        f"Nearly all from one source, and so tested on clips from it, which flatters: {some(found.divided)}. "
        "Add other recordings."
    )
    grouped_by = ", ".join(filter(None, [dataset.grouped_by, f"groups inferred by {by}"]))
    return replace(dataset, table=table, grouped_by=grouped_by, cautions=(caution,) if found.divided else ())


def _header(clip: Clip) -> Header | None:
    is_audio = isinstance(clip.source, Path) and not clip.is_image
    return probe_if_readable(str(clip.source), clip.expansion) if is_audio else None


def _numbered(table: pd.DataFrame, fingerprints: NDArray[np.float64]) -> pd.DataFrame:
    copies, sources = copies_and_sources(fingerprints)
    groups = sources
    for column in table.columns.intersection(["group", "matched", "inferred"]):
        named = pd.factorize(table[column].where(table[column] != ""))[0]
        groups = join_groupings(groups, np.where(named < 0, -1 - np.arange(len(table)), named))
    return table.assign(copy=copies, source=sources, group_id=groups)
