"""The spans that a table lists, whatever it says of their labels."""

import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from tymbal._common.errors import DataError
from tymbal._common.progress import log
from tymbal.data.annotations import BACKGROUND, Annotations, Times
from tymbal.data.arranging import as_file_clips, completed
from tymbal.data.clips import Clip
from tymbal.data.formats import corrections, onehot
from tymbal.data.formats.files import LABEL_SUFFIXES, read_document
from tymbal.data.formats.registry import format_of, open_table
from tymbal.data.labels import as_rows
from tymbal.data.locating import found_nearby, read_single
from tymbal.data.placing import place
from tymbal.data.retiming import retime
from tymbal.data.tables import Table, table_from_frame

_ADDED = "tymbal segment"  # a column of labels that stands in for any that the table has


def is_table(item: Any) -> bool:
    if isinstance(item, str | os.PathLike):
        return os.fspath(item).lower().endswith(LABEL_SUFFIXES) and not os.path.isdir(item)  # noqa: PTH112
    return isinstance(item, pd.DataFrame)


def read_segments(
    source: str | os.PathLike[str] | pd.DataFrame,
    channel: int | None,
    usual_channel: int | None,
    expansion: float | None,
) -> list[Clip]:
    """A clip for each row, in order. Its channel is `channel`, or else the row's, or else `usual_channel`."""
    if isinstance(source, pd.DataFrame):
        found = _spans_in(table_from_frame(source), is_frame=True)
    elif document := read_document(Path(source), None, None):
        found = found_nearby(document, Path(source).parent.resolve())
        found.events = [*{(e.file, e.start, e.end): e for e in found.events if e.label != BACKGROUND}.values()]
        if not found.events:
            raise DataError(f"{source}: it marks no segment. Add some.")
    else:
        found = _spans_in(open_table(Path(source), missing_label=_ADDED), is_frame=False)
    place([found], expansion)
    if not isinstance(source, pd.DataFrame):
        retime([found], expansion)
    for note in found.notes:
        if not note.startswith(("columns not used", "took the labels")):
            log.warning(f"{found.name}: {note}")
    rows = completed(as_rows([replace(found, eventless=[])]).assign(label=""), True, log.warning)
    channels = channel or rows["channel"].fillna(usual_channel or math.nan)
    return as_file_clips(rows.assign(channel=channels, expansion=expansion))


def _spans_in(table: Table, *, is_frame: bool) -> Annotations:
    if not table.rows and (is_frame or not table.header or format_of(table)):
        raise DataError(f"{table.name}: it has no rows. Add a row for each segment.")
    kind, judging = format_of(table), corrections.judging_columns(table)
    table = replace(table, header=["" if index in judging else name for index, name in enumerate(table.header)])
    marked = table.with_column(_ADDED, _ADDED) if table.header else table
    if not table.rows or format_of(marked, _ADDED) is None:
        raise DataError(f"{table.name}: it needs a column 'file' and, for segments, 'start' and 'end' in seconds.")
    found = read_single(marked, _ADDED)
    if kind and kind.read is onehot.read and found.times is Times.TRUE:
        found.times = Times.STORED
    return found
