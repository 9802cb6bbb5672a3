"""The plain label table, with a file, a label and perhaps times in each row. Most detectors write one too."""

import contextlib
import math
import re
from dataclasses import replace
from typing import Any

from tymbal._common.errors import DataError
from tymbal.audio import AUDIO_SUFFIXES, IMAGE_SUFFIXES
from tymbal.data import columns, parsing, spans
from tymbal.data.annotations import BACKGROUND, SCOPES, Annotations, Times
from tymbal.data.formats import corrections, guesses
from tymbal.data.tables import Table

_ITEM = re.compile(r"""'[^'\\]+'|"[^"\\]+\"""")
_LIST = re.compile(rf"\[\s*+(?:(?:{_ITEM.pattern})\s*+(?:,\s*+|(?=\])))*+\]")
# Columns that cannot be labels, so that a table with only these and times is one of unlabelled events.
_NO_LABELS = re.compile(
    r"|unnamed0|x|id|index|n[or]|t1|selec(?:tion)?|score|confidence|prob(?:ability)?|snr(?:db)?|site|.*(?:freq|hz).*"
)
_FILE_SUFFIXES = AUDIO_SUFFIXES + IMAGE_SUFFIXES


def fits(keys: list[str], below: list[str]) -> bool:
    """Without a file column, timed rows belong to the recording that the table is named after."""
    return "label" in map(columns.role, keys) and _places_rows(keys, below)


def fits_loosely(keys: list[str], below: list[str]) -> bool:
    """Whether its labels are in a column with a less usual name, or it has times and nothing that may be labels."""
    if "label" in map(columns.less_usual_role, keys):
        return _places_rows(keys, below)
    known = (columns.role(key) or columns.less_usual_role(key) or columns.is_remark(key) for key in keys)
    return columns.has_times(keys) and all(own or _NO_LABELS.fullmatch(k) for own, k in zip(known, keys, strict=True))


def _places_rows(keys: list[str], below: list[str]) -> bool:
    roles = {*map(columns.role, keys), *map(columns.less_usual_role, keys)}
    names_file = any(map(_is_file, below)) and not any(map(_is_file, keys))
    return "file" in roles or "start" in roles or columns.has_times(keys) or names_file


def read(table: Table, label_column: str | None) -> Annotations:
    file, label = file_column(table), _label(table, label_column)
    # A program other than tymbal, whose tables have `label`, vouches only for the rows that it lists.
    first = corrections.first_labels(table) if guesses.score_column(table) is not None else None
    foreign = first is not None and columns.key(table.header[first]) != "label"
    timed = spans.read(table, by_program=foreign)
    if file is None and table.rows and not timed.columns:
        raise DataError(f"{table.name}: its rows give neither files nor times. Fill in 'file', or 'start' and 'end'.")
    if file is None and label is not None and columns.key(table.header[label]) == "name":
        table, timed = _without_untimed(table, timed)  # DAS lists the names that do not occur, too
    files = parsing.required(table, file, "file")
    if not foreign and (not timed.columns or any(table.column(label))):
        parsing.required(table, label, "label")
    done, extras = corrections.review(table, label, chosen=label_column is not None), _extras(table)
    done = replace(done, guessed=done.guessed and (foreign or bool(timed.columns)))
    labels = {cell: _labels_in(cell) for cell in set(done.labels)}
    starts, ends, offset = _in_own_files(table, timed)
    events = parsing.events(table, files, [labels[cell] for cell in done.labels], start=starts, end=ends, **extras)

    found = Annotations(table.name, events, "span" if foreign else "recording", exact_paths=not foreign)
    found.times = timed.times or Times.TRUE
    if foreign and timed.times in (None, Times.CLOCK):
        found.times = Times.SHOWN
    corrections.apply(found, table, done, [row for row, cell in enumerate(done.labels) for _ in labels[cell]])
    if label is not None and label_column is None and not foreign and not columns.role(table.header[label]):
        found.notes.append(f"took the labels from the column {table.header[label]!r}.")

    used = {file, label, offset, *timed.columns, *done.columns, *columns.grouping(table)}
    used |= {guesses.score_column(table), *guesses.name_columns(table)} if foreign else set()
    unused = [
        index
        for index, name in enumerate(table.header)
        if index not in used and (columns.role(name) or columns.key(name)) not in ("file", *extras)
    ]
    if not timed.columns:
        spans.check_none_passed_over(table, files, unused)
    if names := [table.header[index] for index in unused if table.header[index]]:
        found.notes.append(f"columns not used: {', '.join(names)}.")
    return found


def file_column(table: Table) -> int | None:
    """The column that names the recordings, going by its name or else its cells."""
    found = columns.candidates(table, "file")
    if not found and table.rows:
        found = [index for index, cell in enumerate(table.rows[0][: len(table.header)]) if _is_file(cell)]
    found = found or columns.less_usual(table, "file")
    if len(found) > 1 and "file" not in (columns.key(table.header[index]) for index in found):
        # A name may stand beside its path.
        longest = max(found, key=lambda index: sum(map(len, table.column(index))))
        paths = table.column(longest)
        if all(all(map(str.__contains__, paths, table.column(index))) for index in found):
            return longest
    return columns.choose(table, "file", found)


def _is_file(cell: str) -> bool:
    return cell.strip().lower().endswith(_FILE_SUFFIXES)


def _label(table: Table, label_column: str | None) -> int | None:
    if label_column is not None:
        return columns.named(table, label_column)
    first = corrections.first_labels(table)
    return columns.with_role(table, "label") if first is None else first


def _without_untimed(table: Table, timed: spans.Spans) -> tuple[Table, spans.Spans]:
    kept = [row for row, start in enumerate(timed.starts) if not math.isnan(start)]
    table = replace(table, rows=[table.rows[row] for row in kept], numbers=[table.numbers[row] for row in kept])
    return table, spans.read(table, timed.columns)


def _in_own_files(table: Table, timed: spans.Spans) -> tuple[list[float], list[float], int | None]:
    """Starts and ends, and any column of offsets. Beside one, as in Raven, they count through all the recordings."""
    offset = columns.find(table, "fileoffset", "fileoffsets") if timed.columns and timed.times is None else None
    if offset is None:
        return timed.starts, timed.ends, None
    (starts,) = spans.seconds(table, [offset])
    ends = [own + round(end - start, 9) for own, start, end in zip(starts, timed.starts, timed.ends, strict=True)]
    spans.check(table, starts, ends, may_be_blank=False)
    return starts, ends, offset


def _labels_in(cell: str) -> list[str]:
    """The one label in a cell, or those of a list such as `['A', 'B']`. An empty list is background."""
    return ([item[1:-1] for item in _ITEM.findall(cell)] or [BACKGROUND]) if _LIST.fullmatch(cell) else [cell]


def _extras(table: Table) -> dict[str, list[Any]]:
    """The optional columns of `read_labels`. A column of such a name that holds something else is not used."""
    extras: dict[str, list[Any]] = {}
    with contextlib.suppress(DataError):
        extras["channel"] = parsing.channels(table)
    with contextlib.suppress(DataError):
        extras["low_hz"], extras["high_hz"] = parsing.band(table)
    absent = [cell != "" and parsing.parse_bool(cell) for cell in table.column(columns.find(table, "absent"))]
    if None not in absent:
        extras["absent"] = absent
    if set(scopes := table.column(columns.find(table, "scope"))) <= {"", *SCOPES}:
        extras["scope"] = scopes
    return extras
