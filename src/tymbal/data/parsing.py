"""From the cells of a table's columns to numbers, bands, channels and events."""

import itertools
import math
import re
from collections.abc import Sequence
from typing import Any

from tymbal.data import columns
from tymbal.data.annotations import Event
from tymbal.data.tables import Table

_NUMBER = re.compile(r"[+-]?(?:[0-9]++[.,]?[0-9]*+|[.,][0-9]++)(?:[eE][+-]?[0-9]++)?")
_MAYBE_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}([.,'\u2019\s])[0-9]{3}(?:\1[0-9]{3})*(?:(?!\1)[.,][0-9]+)?")
_POINT_ZERO = re.compile(r"^([0-9]+)[.,]0$")
_NO_NUMBER = {"", "na", "n/a", "nan"}
_BOOLEANS = {
    **dict.fromkeys(["1", "1.0", "1,0", "1.00", "1,00", "true"], True),
    **dict.fromkeys(["0", "0.0", "0,0", "0.00", "0,00", "false"], False),
}


def required(table: Table, index: int | None, what: str) -> list[str]:
    """A column's cells, none of which may be blank. A column that the table lacks gives blanks."""
    cells = table.column(index)
    if index is not None and "" in cells:
        raise table.error(cells.index(""), f"the {what} is blank. Fill it in or delete the row.")
    return cells


def events(table: Table, files: list[str], labels: Sequence[Sequence[str]], **fields: list[Any]) -> list[Event]:
    """An event for each label of each row, with the table's groups and folds. Folds are in every row or in none.

    `fields` has a list, with a value for each row, for any other fields of `Event` that the format gives.
    """
    group, fold = columns.grouping(table)
    groups, folds = table.column(group), table.column(fold)
    if any(folds):
        required(table, fold, "fold")
    tidy = {cell: _POINT_ZERO.sub(r"\1", cell) for cell in {*groups, *folds}}
    fields |= {"group": [tidy[cell] for cell in groups], "fold": [tidy[cell] for cell in folds]}
    others = (fields.get(name) or itertools.repeat(default) for name, default in Event._field_defaults.items())
    rows = zip(files, labels, zip(*others, strict=False), strict=False)
    return [Event(file, label, *values) for file, own, values in rows for label in own]


def band(table: Table, *, no_thousands: bool = False) -> list[list[float]]:
    """Low and high frequencies. A negative one becomes NaN, and so do both if the high one is 0."""
    edges = [columns.with_role(table, "low_hz"), columns.with_role(table, "high_hz")]
    units_hz = [1000 if at is not None and columns.key(table.header[at]).endswith("khz") else 1 for at in edges]
    given = numbers(table, edges, no_thousands=no_thousands)
    lows, highs = ([unit_hz * value for value in values] for unit_hz, values in zip(units_hz, given, strict=True))
    for index, (bottom, top) in enumerate(zip(lows, highs, strict=True)):
        if bottom > top > 0:
            raise table.error(index, f"the low frequency {bottom} is above the high frequency {top}. Correct one.")
    return [
        [bottom if bottom >= 0 and top != 0 else math.nan for bottom, top in zip(lows, highs, strict=True)],
        [top if top > 0 else math.nan for top in highs],
    ]


def channels(table: Table, *, first: int = 1) -> list[float]:
    """Channels counted from 1, from a column that counts them from `first`."""
    (values,) = numbers(table, [columns.find(table, "channel")])
    for row, value in enumerate(values):
        if value < first or value % 1 > 0:
            raise table.error(row, f"the channel is {value:g}. Write a whole number, counted from {first}.")
    return values if first == 1 else [value + 1 - first for value in values]


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def parse_bool(cell: str) -> bool | None:
    """What a cell of 0, 1, True or False says; None for any other cell."""
    return _BOOLEANS.get(cell.lower())


def numbers(table: Table, indices: Sequence[int | None], *, no_thousands: bool = False) -> list[list[float]]:
    """Columns of finite numbers that share a decimal mark, with NaN for blanks.

    `no_thousands` is for programs that never write thousands separators.
    """
    cells = [table.column(index) for index in indices]
    marks = _thousands_marks([cell for column in cells for cell in column], no_thousands or table.delimiter == ";")
    return [
        [math.nan] * len(column) if index is None else _numbers(table, column, table.header[index], marks)
        for index, column in zip(indices, cells, strict=True)
    ]


def _thousands_marks(cells: list[str], commas_are_decimal: bool) -> dict[str, bool]:
    """The marks that in 1,234 or 1.234 part thousands (True) or may do so (False). Any other is a decimal mark."""
    if not any("," in cell or cell.count(".") > 1 for cell in cells):
        return {}
    clear = [cell for cell in cells if not _MAYBE_THOUSANDS.fullmatch(cell)]
    decimals = {mark for cell in clear if _NUMBER.fullmatch(cell) for mark in ".," if mark in cell}
    thousands = {match[1] for cell in clear if (match := _THOUSANDS.fullmatch(cell))} & {".", ","}
    if len(thousands) == 1 and not thousands & decimals:
        return {thousands.pop(): True}
    if not any("." in cell for cell in cells) and (decimals or commas_are_decimal):
        return {}
    return {mark: False for mark in ".," if decimals != {mark} or thousands}


def _numbers(table: Table, cells: list[str], name: str, marks: dict[str, bool]) -> list[float]:
    values = []
    for index, cell in enumerate(cells):
        parts_thousands = marks.get(cell[-4]) if marks and _MAYBE_THOUSANDS.fullmatch(cell) else None
        if parts_thousands is False:
            raise table.error(
                index,
                f"the {name} {cell!r} could be a decimal or thousands. "
                "Write all numbers with a decimal point and no thousands separator.",
            )
        if not parts_thousands and _NUMBER.fullmatch(cell):
            value = float(cell.replace(",", "."))
        elif grouped := _THOUSANDS.fullmatch(cell):
            value = float(cell.replace(grouped[1], "").replace(",", "."))
        else:
            value = math.nan if cell.lower() in _NO_NUMBER else math.inf
        if math.isinf(value):
            raise table.error(index, f"the {name} {cell[:40]!r} is not a number. Write it like 62.5.")
        values.append(value)
    return values
