"""`read_data`: labels of any kind as clips, before any audio is decoded."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from tymbal._common.errors import DataError
from tymbal._common.files import path_prefix
from tymbal._common.progress import log
from tymbal._common.wording import count, some
from tymbal.audio import AUDIO_SUFFIXES
from tymbal.audio.files import walk
from tymbal.data.annotations import BACKGROUND, COMPLETE_OR_PARTIAL
from tymbal.data.arranging import (
    SPAN,
    as_file_clips,
    as_recordings,
    as_spans,
    completed,
    has_events,
    with_single_labels,
)
from tymbal.data.clips import Audio, Clip, as_clips, clips_in
from tymbal.data.formats.files import LABEL_SUFFIXES, holds_labels
from tymbal.data.groups import groups_from_paths
from tymbal.data.labels import read_labels
from tymbal.data.marks import is_background, is_weather
from tymbal.data.negatives import Declared, looks_negative, looks_undecided
from tymbal.data.tables import STANDS_FOR
from tymbal.datasets.verdicts import with_verdicts

Data: TypeAlias = "LabelledData | str | os.PathLike[str] | pd.DataFrame | Iterable[Any]"


@dataclass(frozen=True, eq=False)
class LabelledData:
    """Clips with their labels, as `read_data` found them. No audio has been decoded yet."""

    name: str
    clips: list[Clip]
    table: pd.DataFrame  # label, marks, multilabel and, where given, group, fold, and what a pattern matched
    grouped_by: str | None
    timed: bool = False  # the clips are continuous recordings, and the marks time their events
    background: Sequence[Clip] = ()  # recordings that hold none of the classes
    unlabelled: Sequence[Clip] = ()  # recordings that may hold any
    ungrouped: bool = False  # the labels came with no groups or folds, so groups may be inferred
    reviewed: frozenset[str] = frozenset()  # the recordings that only verdicts speak of

    @property
    def multilabel(self) -> bool:
        return bool(self.table["multilabel"].any())


def read_data(
    data: Data,
    labels: Iterable[Any] | None = None,
    *,
    rate_hz: int | None = None,
    groups: Iterable[Any] | None = None,
    group_by: str | None = None,
    clips: bool = False,
    partial: bool = False,
    complete: bool = False,
    negative: str | Sequence[str] | None = None,
    class_name: str | None = None,
    label_column: str | None = None,
    keep_case: bool = False,
    reviews: Sequence[str | os.PathLike[str]] = (),
    background: "Audio | None" = None,
    unlabelled: "Audio | None" = None,
    channel: int | None = None,
    expansion: float | None = None,
    encoding: str | None = None,
) -> LabelledData:
    """Read labelled data. `inspect`, `train`, `evaluate`, `compare` and `features` take these arguments too.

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
        A regular expression; files whose paths give the same match are one group. With no groups, folds or pattern,
        groups are inferred from the files' names and metadata.
    clips
        Classify just the spans from `start` to `end`. Otherwise rows with times are events in recordings.
    partial
        Only some calls were marked, so unmarked time is not background.
    complete
        Every call in the folder was marked, so a recording without an annotation file holds none.
    negative
        Folders and labels of these names hold what is not the class. Folders such as `negative` need not be named.
    class_name
        The class of events that have no label, or one such as `positive`.
    label_column
        The column, tier or tag that holds the labels, where several could.
    keep_case
        Labels that differ only in case are different classes. Those with a single letter always are.
    reviews
        Folders from `detect`, whose verdicts are added.
    background
        Files, folders or arrays that hold none of the classes. The model learns not to report what is in them.
    unlabelled
        Files, folders or arrays of the kind to be scanned, which may hold any class. The scanner learns from them.
    channel
        The channel to use, from 1.
    expansion
        How many times the recordings were slowed down, where they do not say so themselves.
    encoding
        That of a table which is not UTF-8, UTF-16 or Windows-1252.
    """
    if complete and partial:
        raise DataError(COMPLETE_OR_PARTIAL)
    negatives = (negative,) if isinstance(negative, str) else tuple(negative or ())
    declared = Declared(class_name, negatives, complete, keep_case)
    given = {"background": background, "unlabelled": unlabelled}
    extra: dict[str, Any] = {
        kind: clips_in(audio, rate_hz, channel=channel, expansion=expansion)
        for kind, audio in given.items()
        if audio is not None
    }
    if reviews:
        data = as_examples(data, class_name)
    if not isinstance(data, LabelledData | str | os.PathLike | pd.DataFrame):
        if reviews:
            raise DataError("Verdicts are added to a folder or a table. Give the clips as one of those.")
        if declared != Declared(keep_case=keep_case):
            raise DataError(f"A list's labels are taken as given. Label its negatives {BACKGROUND!r}.")
        labelled = _from_list(as_clips(data, rate_hz, channel=channel, expansion=expansion), labels, groups)
    elif labels is not None or groups is not None:
        raise DataError("A folder or table brings its own labels and groups; give them only with a list.")
    elif isinstance(data, LabelledData):
        if any([reviews, clips, partial, label_column, channel, expansion, encoding, declared != Declared()]):
            raise DataError("This data has been read already. Give the reviews and other options to read_data.")
        labelled = data
    else:
        name = data.attrs.get(STANDS_FOR, "the table") if isinstance(data, pd.DataFrame) else os.fspath(data)
        rows = read_labels(
            data,
            encoding=encoding,
            label_column=label_column,
            expansion=expansion,
            report=log.warning,
            declared=declared,
        )
        timed, ungrouped = not clips and has_events(rows), _is_ungrouped(rows)
        own = _as_asked(rows, name, channel, expansion)
        rows = with_verdicts(own, reviews, timed, keep_case) if reviews else own
        reviewed = frozenset(rows["file"][~rows["file"].isin(own["file"])])
        labelled = replace(_from_rows(rows, name, timed, partial), ungrouped=ungrouped, reviewed=reviewed)
    return _grouped_by(replace(labelled, **extra), group_by)


def _from_rows(rows: pd.DataFrame, name: str, timed: bool, partial: bool) -> LabelledData:
    rows = completed(rows, timed, log.warning)
    _name_special_labels(rows["label"])
    table = as_recordings(rows, partial) if timed else as_spans(rows)
    return LabelledData(name, as_file_clips(table), table.drop(columns=SPAN), _given_groups(table), timed)


def _from_list(clips: list[Clip], labels: Iterable[Any] | None, groups: Iterable[Any] | None) -> LabelledData:
    table = with_single_labels(pd.DataFrame({"label": _column("labels", labels, len(clips))}))
    if (blank := table["label"] == "").any():
        raise DataError(f"Label {blank.argmax()} is blank. Give every clip a label, or leave it out.")
    if groups is not None:
        table["group"] = _column("groups", groups, len(clips))
    _name_special_labels(table["label"])
    return LabelledData("the list", clips, table, _given_groups(table), ungrouped=_is_ungrouped(table))


def as_examples(data: Data, class_name: str | None = None) -> Data:
    """One recording, or a folder with just the recordings of one class, as a table. Other data stays as it is.

    The class has the name of the file or of the folder, unless it is given one.
    """
    if not isinstance(data, str | os.PathLike):
        return data
    path = Path(os.path.abspath(data))  # noqa: PTH100 (a link keeps its name)
    if path.suffix.lower() in AUDIO_SUFFIXES and not path.is_dir():
        recordings, label = [path], path.stem
    else:
        files = [Path(file) for file in walk(path, AUDIO_SUFFIXES + LABEL_SUFFIXES)]
        recordings = [file for file in files if file.suffix.lower() in AUDIO_SUFFIXES]
        if len({file.parent for file in recordings}) != 1 or any(map(holds_labels, files)):
            return data
        label = recordings[0].parent.name
    table = pd.DataFrame({"file": sorted(map(str, recordings)), "label": class_name or label})
    table.attrs[STANDS_FOR] = os.fspath(data)
    return table


def _given_groups(table: pd.DataFrame) -> str | None:
    return "the given groups" if "group" in table else None


def _is_ungrouped(labels: pd.DataFrame) -> bool:
    return not any((labels[name].fillna("") != "").any() for name in labels.columns.intersection(["group", "fold"]))


def _name_special_labels(labels: pd.Series) -> None:
    """Say which labels are more than the name of a class."""
    names = sorted(labels.unique())
    if taken := some(repr(name) for name in names if is_background(name)):
        told = f"Taken as background, which `detect` never reports: {taken}."
        if taken == repr(BACKGROUND):  # which may well be a label that tymbal gave
            log.info(told)
        else:
            log.warning(f"{told} Rename a class that you want found.")
    if negatives := [name for name in names if looks_negative(name)]:
        log.warning(
            f"Taken as a class, which `detect` will report: {some(map(repr, negatives))}. "
            f'If it marks what is no call, give --negative "{negatives[0]}".'
        )
    if taken := some(repr(name) for name in names if looks_undecided(name)):
        log.warning(f"Taken as a class, which `detect` will report: {taken}. If it may hold any animal, leave it out.")
    if taken := some(repr(name) for name in names if is_weather(name) and not is_background(name)):
        log.warning(
            f"Taken as weather, so `detect` may report any wind or rain as it: {taken}. Rename it if it is not."
        )


def _as_asked(rows: pd.DataFrame, name: str, channel: int | None, expansion: float | None) -> pd.DataFrame:
    """The rows with the channel and expansion to read them with. Marks on other channels are left out."""
    if channel and "channel" in rows and rows["channel"].nunique() > 1:
        elsewhere = rows["channel"].notna() & (rows["channel"] != channel)
        if elsewhere.all():
            raise DataError(f"{name}: nothing is marked on channel {channel}. Choose another, or leave it out.")
        log.warning(f"{name}: left out {count(elsewhere.sum(), 'row')} on other channels than {channel}.")
        rows = rows[~elsewhere]
    asked = {"channel": channel, "expansion": expansion}
    return rows.assign(**{column: value for column, value in asked.items() if value is not None})


def _grouped_by(labelled: LabelledData, pattern: str | None) -> LabelledData:
    if pattern is None:
        return labelled
    # Paths count from the data's own folder, so that moving it elsewhere cannot change the groups.
    home = Path(labelled.name)
    root = path_prefix((home if home.is_dir() else home.parent).resolve())
    paths = [clip.name.removeprefix(root) for clip in labelled.clips]
    # The pattern was written for the user's own files, less the empty ones, which will be left out.
    reviewed = {name.removeprefix(root) for name in labelled.reviewed}
    empty = {path for path, clip in zip(paths, labelled.clips, strict=True) if _is_empty_file(clip)}
    groups = groups_from_paths(paths, pattern, reviewed | empty)
    if apart := {path for path, group in zip(paths, groups, strict=True) if not group} & reviewed:
        log.warning(
            f"The pattern {pattern} finds nothing in {count(len(apart), 'reviewed recording')}, such as {min(apart)}. "
            "Each is a group of its own."
        )
    table = labelled.table.assign(matched=groups)
    grouped_by = ", ".join(filter(None, [_given_groups(table), f"the pattern {pattern}"]))
    return replace(labelled, table=table, ungrouped=False, grouped_by=grouped_by)


def _is_empty_file(clip: Clip) -> bool:
    return isinstance(clip.source, Path) and clip.source.is_file() and not clip.source.stat().st_size


def _column(name: str, values: Iterable[Any] | None, length: int) -> Sequence[str]:
    texts = ["" if pd.isna(value) is True else str(value) for value in (() if values is None else values)]
    if len(texts) != length:
        raise DataError(f"There are {count(length, 'clip')} but {len(texts)} {name}. Give one for each clip.")
    return texts
