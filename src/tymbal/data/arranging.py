"""Gathering the rows of `read_labels` into a table with a row, and its marks, for each clip or recording."""

import math
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tymbal._common.errors import DataError
from tymbal._common.wording import Report
from tymbal.data.annotations import BACKGROUND, UNKNOWN
from tymbal.data.clips import Clip
from tymbal.data.groups import join_groupings
from tymbal.data.labels import OPTIONAL_COLUMNS
from tymbal.data.marks import ALL_CHECKED, Mark, Marks, calls, is_background, whole_clip

SPAN = ["file", "start", "end", "channel", "expansion"]
_POINT_S = 0.5  # the length given to points where no event has one


def has_events(labels: pd.DataFrame) -> bool:
    """Whether any row times an event within a recording."""
    return bool((labels["start"].notna() & (labels.get("scope", "") != "clip")).any())


def completed(labels: pd.DataFrame, timed: bool, report: Report) -> pd.DataFrame:
    """The rows with defaults for any missing columns, and each point event widened to its class's usual length."""
    defaults = {name: value for name, value in OPTIONAL_COLUMNS.items() if name not in ("group", "fold")}
    defaults["expansion"] = math.nan
    labels = labels.assign(**{name: defaults[name] for name in defaults if name not in labels}).fillna(defaults)
    if not timed:
        labels = _for_clips(labels, report)
    lengths = labels["end"] - labels["start"]
    if (points := lengths == 0).any():
        known = lengths.where(lengths > 0)
        usual = known.groupby(labels["label"]).transform("median").fillna(known.median()).fillna(_POINT_S)
        labels.loc[points, "start"] = (labels["start"] - usual / 2).clip(lower=0)
        labels.loc[points, "end"] += usual / 2
    return labels.astype({"absent": bool})


def _for_clips(labels: pd.DataFrame, report: Report) -> pd.DataFrame:
    """Without the spans that were not identified, and with one name for all kinds of background.

    Where there is just one class, a clip that lacks it is background too.
    """
    unknown = (labels["label"].str.casefold() == UNKNOWN) & labels["start"].notna()
    if unknown.all():
        raise DataError("Every span is labelled 'unknown'. Label some with their class.")
    if unknown.any():
        report(f"Left out {unknown.sum():,} span(s) labelled 'unknown'.")
    labels = labels[~unknown].copy()
    names = [name for name in labels["label"].value_counts().index if is_background(name)]
    if len(names) > 1:
        report(f"{' and '.join(map(repr, names))} are all background. Read them as {names[0]!r}.")
        labels.loc[labels["label"].isin(names), "label"] = names[0]
    classes = labels.loc[~labels["label"].isin(names), ["label", "absent"]]
    if classes["label"].nunique() == 1 and not classes["absent"].all():
        labels.loc[labels["absent"].astype(bool), "label"] = names[0] if names else BACKGROUND
        labels = labels.assign(absent=False, scope=labels["scope"].replace("class", "clip"))
    return labels


def as_spans(labels: pd.DataFrame) -> pd.DataFrame:
    """A row for each clip: `file`, `start`, `end`, `channel`, `expansion`, `label`, `marks` and `multilabel`.

    `group` and `fold` are kept where given. `multilabel` is true of the whole table or of none of it: it says that
    some clip has several labels, or says nothing of some classes.
    """
    kept = [*labels.columns.intersection(["group", "fold"])]
    several = labels.drop_duplicates([*SPAN, "label"]).duplicated(SPAN).any()
    if not (several or labels["absent"].any() or (labels["scope"] == "class").any()):
        table = with_single_labels(labels[[*SPAN, "label", *kept]])
        if labels["high_hz"].notna().any():
            table["marks"] = pd.Series([_clip_marks([row]) for row in labels.itertuples(index=False)], dtype=object)
        return table
    numbers = labels.groupby(SPAN, dropna=False, sort=False).ngroup().to_numpy()
    marks = [_clip_marks(rows) for rows in _rows_by_clip(labels, numbers)]
    return with_marks(_one_row_each(labels, numbers, SPAN), marks)


def as_recordings(labels: pd.DataFrame, partial: bool) -> pd.DataFrame:
    """Like `as_spans`, with a row for each recording. With `partial`, unmarked time is not background."""
    numbers = pd.factorize(labels["file"])[0]
    marks = [_recording_marks(rows, partial) for rows in _rows_by_clip(labels, numbers)]
    channels = labels["channel"].groupby(numbers)
    table = _one_row_each(labels, numbers, ["file", "expansion"])
    channel = channels.first().where(channels.nunique() == 1).to_numpy()
    return with_marks(table.assign(start=math.nan, end=math.nan, channel=channel), marks)


def as_file_clips(table: pd.DataFrame) -> list[Clip]:
    """A clip for each row, from the columns of `SPAN`."""
    spans = table[SPAN].astype(object).where(table[SPAN].notna(), None).to_numpy().tolist()
    return [
        Clip(Path(file), file, start or 0.0, end, own and int(own), slowed) for file, start, end, own, slowed in spans
    ]


def with_single_labels(table: pd.DataFrame) -> pd.DataFrame:
    """Add the marks which say that each clip holds its `label` and nothing else."""
    marks = pd.Series([*map(whole_clip, table["label"].tolist())], dtype=object)
    return table.reset_index(drop=True).assign(marks=marks, multilabel=False)


def with_marks(table: pd.DataFrame, marks: list[Marks]) -> pd.DataFrame:
    """Add each clip's marks and, as its `label`, the rarest of its classes. Folds are stratified by that label."""
    held = [{str(mark.label) for mark in calls(own)} for own in marks]
    clips = Counter(label for labels in held for label in labels)
    rarest = [
        min(labels, key=lambda label: (clips[label], label)) if labels else _no_label(own)
        for labels, own in zip(held, marks, strict=True)
    ]
    return table.reset_index(drop=True).assign(marks=pd.Series(marks, dtype=object), label=rarest, multilabel=True)


def _no_label(marks: Marks) -> str:
    absent = [mark.label for mark in marks if mark.label is not None]
    return f"not {absent[0]}" if absent and all(mark.label is not None for mark in marks) else BACKGROUND


def _rows_by_clip(labels: pd.DataFrame, numbers: np.ndarray) -> list[list[Any]]:
    gathered: list[list[Any]] = [[] for _ in range(numbers.max(initial=-1) + 1)]
    for number, row in zip(numbers.tolist(), labels.itertuples(index=False), strict=True):
        gathered[number].append(row)
    return gathered


def _one_row_each(labels: pd.DataFrame, numbers: np.ndarray, columns: list[str]) -> pd.DataFrame:
    """The first row of each clip, given each row's clip number. Groups that share a clip are merged."""
    table = labels[columns].copy()
    if "group" in labels:
        named = labels["group"].where(labels["group"] != "")
        joined = join_groupings(numbers, named.fillna(labels["file"]))
        table["group"] = named.groupby(joined).transform("first").fillna("")
    if "fold" in labels:
        if (divided := labels["fold"].groupby(numbers).transform("nunique") > 1).any():
            raise DataError(
                f"{labels['file'][divided].iloc[0]}: its rows are in different folds. A recording's calls share its "
                "background, so give them all one fold."
            )
        table["fold"] = labels["fold"]
    return table.iloc[np.unique(numbers, return_index=True)[1]].reset_index(drop=True)


def _clip_marks(rows: list[Any]) -> Marks:
    marks: list[Mark] = []
    for row in rows:
        band = () if math.isnan(row.start) else _band(row)  # that of an exported clip was measured, and not drawn
        if row.scope != "class":
            marks.append(ALL_CHECKED)
        marks.append(Mark(0, math.inf, row.label, 0 if row.absent else 1, band))
    return tuple(dict.fromkeys(marks))


def _recording_marks(rows: list[Any], partial: bool) -> Marks:
    whole = not partial and any(row.scope == "recording" for row in rows)
    marks = [ALL_CHECKED] if whole else []
    for row in rows:
        start_s, end_s = (0, math.inf) if math.isnan(row.start) else (row.start, row.end)
        if row.label.casefold() == UNKNOWN:
            marks.append(Mark(start_s, end_s, None, math.nan))
            continue
        if not whole and (row.scope != "class" or is_background(row.label)):
            marks.append(Mark(start_s, end_s, None, 0))
        if not is_background(row.label):
            marks.append(Mark(start_s, end_s, row.label, 0 if row.absent else 1, _band(row)))
    return tuple(marks)


def _band(row: Any) -> tuple[float, ...]:
    return (row.low_hz, (row.low_hz + row.high_hz) / 2, row.high_hz) if 0 <= row.low_hz < row.high_hz else ()
