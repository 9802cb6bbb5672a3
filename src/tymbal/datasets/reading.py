"""`read_data`: labels of any kind as clips, before any audio is decoded."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from tymbal._common.errors import AudioError, DataError
from tymbal._common.progress import log
from tymbal._common.wording import count, some
from tymbal.audio import AUDIO_SUFFIXES, probe
from tymbal.data.annotations import BACKGROUND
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
from tymbal.data.formats.files import holds_labels
from tymbal.data.groups import groups_from_paths
from tymbal.data.labels import read_labels
from tymbal.data.marks import is_background, is_weather
from tymbal.data.negatives import Declared, looks_negative, looks_undecided
from tymbal.data.spellings import merge_spellings

_MOST_WIDENING = 3  # a shorter verdict stays as it is, since widened it would speak mostly of what nobody heard
_TIMED_CLIPS = 50  # whose headers are read to find the typical length
_GIVEN = "the given groups"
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
    data = as_examples(data, class_name) if reviews else data
    given = {"background": background, "unlabelled": unlabelled}
    extra: dict[str, Any] = {
        kind: clips_in(audio, rate_hz, channel=channel, expansion=expansion)
        for kind, audio in given.items()
        if audio is not None
    }
    negatives = (negative,) if isinstance(negative, str) else tuple(negative or ())
    declared = Declared(class_name, negatives, complete, keep_case)
    if complete and partial:
        raise DataError("--complete says that every call was marked, and --partial that some were not. Give one.")
    if isinstance(data, LabelledData | str | os.PathLike | pd.DataFrame):
        if labels is not None or groups is not None:
            raise DataError("A folder or table brings its own labels and groups; give them only with a list.")
        if isinstance(data, LabelledData):
            if (
                reviews
                or clips
                or partial
                or label_column
                or channel
                or expansion
                or encoding
                or declared != Declared()
            ):
                raise DataError("This data has been read already. Give the reviews and other options to read_data.")
            return _grouped_by(replace(data, **extra), group_by)
        name = "the table" if isinstance(data, pd.DataFrame) else os.fspath(data)
        source = data if isinstance(data, pd.DataFrame) else name
        rows = read_labels(
            source,
            encoding=encoding,
            label_column=label_column,
            expansion=expansion,
            report=log.warning,
            declared=declared,
        )
        timed, ungrouped = not clips and has_events(rows), _is_ungrouped(rows)
        rows = _with_verdicts(_as_asked(rows, name, channel, expansion), reviews, timed, keep_case)
        rows = completed(rows, timed, log.warning)
        _name_special_labels(rows["label"])
        table = as_recordings(rows, partial) if timed else as_spans(rows)
        found, table = as_file_clips(table), table.drop(columns=SPAN)
    else:
        if reviews:
            raise DataError("Verdicts are added to a folder or a table. Give the clips as one of those.")
        if declared != Declared(keep_case=keep_case):
            raise DataError(f"A list's labels are taken as given. Label its negatives {BACKGROUND!r}.")
        name, found, timed = "the list", as_clips(data, rate_hz, channel=channel, expansion=expansion), False
        table = with_single_labels(pd.DataFrame({"label": _column("labels", labels, len(found))}))
        if (blank := table["label"] == "").any():
            raise DataError(f"Label {blank.argmax()} is blank. Give every clip a label, or leave it out.")
        if groups is not None:
            table["group"] = _column("groups", groups, len(found))
        ungrouped = _is_ungrouped(table)
        _name_special_labels(table["label"])
    grouped_by = _GIVEN if "group" in table else None
    return _grouped_by(LabelledData(name, found, table, grouped_by, timed, ungrouped=ungrouped, **extra), group_by)


def as_examples(data: Data, class_name: str | None = None) -> Data:
    """One recording, or a folder with just the recordings of one class, as a table. Other data stays as it is.

    The class has the name of the file or of the folder, unless it is given one.
    """
    if not isinstance(data, str | os.PathLike):
        return data
    path = Path(os.path.abspath(data))  # noqa: PTH100 (a link keeps its name)
    if path.suffix.lower() in AUDIO_SUFFIXES and not path.is_dir():
        return pd.DataFrame({"file": [str(path)], "label": class_name or path.stem})
    files = [file for file in path.rglob("[!.]*") if file.suffix.lower() in AUDIO_SUFFIXES or holds_labels(file)]
    homes = {file.parent for file in files}
    if len(homes) != 1 or any(file.suffix.lower() not in AUDIO_SUFFIXES for file in files):
        return data
    return pd.DataFrame({"file": sorted(map(str, files)), "label": class_name or homes.pop().name})


def _is_ungrouped(labels: pd.DataFrame) -> bool:
    return not any((labels[name].fillna("") != "").any() for name in labels.columns.intersection(["group", "fold"]))


def _name_special_labels(labels: pd.Series) -> None:
    """Say which labels are more than the name of a class."""
    names = sorted(labels.unique())
    if taken := some(repr(name) for name in names if is_background(name)):
        say = log.info if taken == repr(BACKGROUND) else log.warning
        say(f"Taken as background, which `detect` never reports: {taken}. Rename a class that you want found.")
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


def _with_verdicts(
    labels: pd.DataFrame, reviews: Sequence[str | os.PathLike[str]], timed: bool, keep_case: bool
) -> pd.DataFrame:
    folders = [reviews] if isinstance(reviews, str | os.PathLike) else reviews
    if not folders:
        return labels
    from tymbal.survey.verdicts import read_verdicts

    added = pd.concat([read_verdicts(Path(folder)) for folder in folders], ignore_index=True)
    if not timed:
        added = _as_long_as(labels, added)
    if "fold" in labels:
        log.warning("Verdicts belong to no fold, so the fold column is not used.")
        labels = labels.drop(columns="fold")
    joined = pd.concat([labels, added], ignore_index=True).fillna({"group": ""})
    joined["label"] = merge_spellings(joined["label"].tolist(), "With the verdicts, the labels", log.warning, keep_case)
    log.info(f"Verdicts add {count((~added['absent']).sum(), 'call')} and {count(added['absent'].sum(), 'absence')}.")
    known, judged = joined["label"][: len(labels)], joined["label"][len(labels) :][~added["absent"].to_numpy()]
    sizes = judged[~judged.isin(known) & ~judged.map(is_background).astype(bool)].value_counts()
    if len(sizes):
        log.warning(f"New classes from the verdicts: {some(f'{label} ({size})' for label, size in sizes.items())}.")
    return joined


def _as_long_as(clips: pd.DataFrame, verdicts: pd.DataFrame) -> pd.DataFrame:
    """The verdicts, each widened to a typical clip, which is what the model scored in the scan.

    A detection is trimmed to its sound. Left so, a model would learn only that tightly cut clips are wrong.
    """
    some = clips.iloc[:: 1 + len(clips) // _TIMED_CLIPS].reindex(columns=["file", "start", "end", "expansion"])
    typical_s = (some["end"].astype(float).fillna(_lengths_s(some)) - some["start"].astype(float).fillna(0)).median()
    lengths_s = _lengths_s(verdicts.reindex(columns=["file", "expansion"]))
    short = (verdicts["end"] - verdicts["start"]).between(typical_s / _MOST_WIDENING, typical_s) & lengths_s.notna()
    starts = ((verdicts["start"] + verdicts["end"] - typical_s) / 2).clip(upper=lengths_s - typical_s).clip(lower=0)
    ends = (starts + typical_s).clip(upper=lengths_s)
    return verdicts.assign(start=starts.where(short, verdicts["start"]), end=ends.where(short, verdicts["end"]))


def _lengths_s(rows: pd.DataFrame) -> pd.Series:
    """The length of each row's recording; NaN if its header does not say."""

    @cache
    def length_s(file: str, expansion: float) -> float:
        try:
            header = probe(file, expansion=expansion or None)
        except AudioError:
            return math.nan
        return (header.frames or math.nan) / header.rate_hz

    return pd.Series([*map(length_s, rows["file"], rows["expansion"].astype(float).fillna(0))], rows.index, float)


def _grouped_by(labelled: LabelledData, pattern: str | None) -> LabelledData:
    if pattern is None:
        return labelled
    # Paths count from the data's own folder, so that moving it elsewhere cannot change the groups.
    home = Path(labelled.name)
    root = f"{(home if home.is_dir() else home.parent).resolve()}{os.sep}"
    paths = [clip.name.removeprefix(root) for clip in labelled.clips]
    given = _GIVEN if "group" in labelled.table else None
    # An empty file will be left out whatever it is called.
    hollow = [
        isinstance(clip.source, Path) and clip.source.is_file() and not clip.source.stat().st_size
        for clip in labelled.clips
    ]
    groups = iter(groups_from_paths([path for path, empty in zip(paths, hollow, strict=True) if not empty], pattern))
    table = labelled.table.assign(matched=["" if empty else next(groups) for empty in hollow])
    return replace(
        labelled, table=table, ungrouped=False, grouped_by=", ".join(filter(None, [given, f"the pattern {pattern}"]))
    )


def _column(name: str, values: Iterable[Any] | None, length: int) -> Sequence[str]:
    texts = ["" if pd.isna(value) is True else str(value) for value in (() if values is None else values)]
    if len(texts) != length:
        raise DataError(f"There are {count(length, 'clip')} but {len(texts)} {name}. Give one for each clip.")
    return texts
