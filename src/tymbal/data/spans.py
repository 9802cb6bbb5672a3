"""The start and end of each row of a table: which columns give them, and in what unit."""

import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from tymbal._common.errors import DataError
from tymbal.data import columns, parsing
from tymbal.data.annotations import Times
from tymbal.data.tables import Table

# The units that a column's name may give, from the best to read, with how many make a second.
_PER_SECOND = {"s": 1, "": 1, "ms": 1000, "min": 1 / 60, "samples": 1, "clock": 1, "frames": math.nan}
_CLOCK = re.compile(r"(?:([0-9]{1,3}) days?,? )?(?:([0-9]{1,4}):)?([0-9]{1,4}):([0-5]?[0-9](?:[.,][0-9]{1,12})?)")
_DATED = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:.*")
_DATE = re.compile(r"[0-9]{1,4}([-/.])[0-9]{1,2}\1[0-9]{1,4}")
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][a-z]*")
_ENDS = {"start", "begin", "onset", "end", "stop", "offset"}
_TIMELY = {"time", "timestamp", "t", "s", "sec", "secs", "second", "seconds", "ms", "position", "centre", "center"}
_NOT_TIMES = re.compile(r"freq|hz|date|day|year|temp|lat|lon|dur|length|utc|zone|db|amp")


class Spans(NamedTuple):
    starts: list[float]  # NaN for a whole file
    ends: list[float]
    columns: Sequence[int]
    times: Times | None = None  # unless they are seconds from the start


def read(table: Table, indices: Sequence[int] | None = None, *, by_program: bool = False) -> Spans:
    """From a column of starts, and one of ends or durations. Unless given, these are found by their names.

    With `by_program`, blank times are errors and 1,234 is a decimal, as programs write no thousands separators.
    """
    indices = _find(table) if indices is None else indices
    if not indices:
        return Spans([math.nan] * len(table.rows), [math.nan] * len(table.rows), [])
    names = [table.header[index] for index in indices]
    units = [columns.time_unit(name) for name in names]
    if "frames" in units or units.count("samples") == 1:
        raise DataError(f"{table.name}: {names[0]!r} or {names[1]!r} is not in seconds. Give both in seconds.")
    starts, ends = (
        [value / _PER_SECOND[unit] for value in values]
        for values, unit in zip(seconds(table, indices, no_thousands=by_program), units, strict=True)
    )
    if columns.role(names[1]) == "duration":
        ends = [start + duration for start, duration in zip(starts, ends, strict=True)]
    check(table, starts, ends, may_be_blank=not by_program)
    return Spans(starts, ends, indices, Times.SAMPLES if "samples" in units else _kind_of_clock(table, indices[0]))


def check(table: Table, starts: list[float], ends: list[float], *, may_be_blank: bool) -> None:
    for index, (start, end) in enumerate(zip(starts, ends, strict=True)):
        if not 0 <= start <= end < math.inf and not (may_be_blank and math.isnan(start) and math.isnan(end)):
            given = f"start {start} and end {end}".replace("nan", "blank")
            whole = "; leave both blank for the whole file" if may_be_blank else ""
            raise table.error(index, f"{given} make no span. It must start at 0 or later and end after{whole}.")


def seconds(table: Table, indices: Sequence[int | None], *, no_thousands: bool = False) -> list[list[float]]:
    """Like `parsing.numbers`, but 1:02.5 is 62.5 too, and a date with a time counts from 1970."""
    cells, names = [table.column(index) for index in indices], [table.header[index or 0] for index in indices]
    for name, column in zip(names, cells, strict=True):
        if columns.time_unit(name) != "clock":
            continue
        for row, cell in enumerate(column):
            if cell and ":" not in cell:
                raise table.error(row, f"the {name} {cell[:40]!r} has no colon. Write it like 1:02.5.")
    clocks = {cell: value for column in cells for cell in column if ":" in cell and (value := _clock_s(cell)) >= 0}
    if not clocks:
        return parsing.numbers(table, indices, no_thousands=no_thousands)
    rest = [["" if cell in clocks else cell for cell in row] for row in zip(*cells, strict=True)]
    plain = parsing.numbers(replace(table, header=names, rows=rest), range(len(names)), no_thousands=no_thousands)
    return [list(map(clocks.get, column, values)) for column, values in zip(cells, plain, strict=True)]


def _may_hold_times(table: Table, index: int) -> bool:
    return any(
        (cell[:1].isdigit() or parsing.is_number(cell)) and not _DATE.fullmatch(cell) for cell in table.column(index)
    )


def check_none_passed_over(table: Table, files: list[str], unused: Sequence[int]) -> None:
    """Refuse to take whole files from a table whose unused columns look like times within them."""
    unused = [
        at for at in unused if not _NOT_TIMES.search(columns.key(table.header[at])) and _may_hold_times(table, at)
    ]
    varying = [at for at in unused if len({*zip(files, table.column(at), strict=True)}) > len({*files})]
    suspects = []
    for at in unused:
        words = {word.lower() for word in _WORDS.findall(table.header[at])}
        numeric = any(map(parsing.is_number, table.column(at)))
        if (at in varying and words & (_ENDS | _TIMELY)) or (numeric and words & _ENDS):
            suspects.append(at)
    for pair in itertools.pairwise(varying):
        earlier, later = ([_as_float(cell) for cell in table.column(at)] for at in pair)
        if all(table.header[at] for at in pair) and all(0 <= a < b for a, b in zip(earlier, later, strict=True)):
            suspects += pair
    if suspects:
        names = " and ".join(repr(table.header[at]) for at in sorted({*suspects})[:4])
        raise DataError(
            f"{table.name}: {names} may give times within the recordings. Name the columns 'start' and 'end', in "
            "seconds and with the same time in both for a point, or remove them to use whole files."
        )


def _find(table: Table) -> list[int]:
    """The start, and the end or else the duration; or no columns."""
    start, end, duration = (_best(table, role) for role in ("start", "end", "duration"))
    if (
        start is None
        and duration is not None
        and end is not None
        and columns.key(table.header[end]).startswith("offset")
    ):
        start, end = end, None  # beside a duration, an offset is counted from the start of the file
    t1 = columns.find(table, "t1")  # the ends are t0 and t1, or t1 and t2
    if start is None and end is not None:
        start = t1
    elif start is not None and end is None:
        end = duration if t1 is None else t1
    found = [index for index in (start, end) if index is not None]
    if len(found) == 1:
        raise DataError(
            f"{table.name}: {table.header[found[0]]!r} is only one end of a span. Give both 'start' and 'end' in "
            "seconds, or remove the column to use whole files."
        )
    return found


def _best(table: Table, role: str) -> int | None:
    """Of the columns that may have this role, the one with the plainest times."""

    def rank(index: int) -> tuple[bool, bool, bool, bool, int]:
        name, cells = table.header[index], table.column(index)
        unit = [*_PER_SECOND].index(columns.time_unit(name) or "s")
        return not any(cells), any(":" in cell for cell in cells), unit > 0, columns.key(name) == "offset", unit

    found = columns.candidates(table, role)
    # Columns such as 'from' and 'to' may hold anything.
    found = [at for at in found if columns.is_usual(table.header[at]) or _may_hold_times(table, at)]
    if len(found) > 1:
        ranks = [rank(index) for index in found]
        found = [index for index, own in zip(found, ranks, strict=True) if own == min(ranks)]
    return columns.choose(table, role, found)


def _kind_of_clock(table: Table, index: int) -> Times | None:
    cells = [cell for cell in table.column(index) if cell]
    dated = {bool(_DATED.fullmatch(cell)) for cell in cells}
    if dated == {True} and all(_clock_s(cell) >= 0 for cell in cells):
        return Times.UTC if datetime.fromisoformat(cells[0]).tzinfo else Times.DATED
    if True in dated:
        raise DataError(f"{table.name}: only some of {table.header[index]!r} are dates. Give all in seconds.")
    return Times.CLOCK if cells and all(cell.count(":") == 2 for cell in cells) else None


def _clock_s(cell: str) -> float:
    """Seconds from a time with colons, or from 1970 for a date with a time; NaN for anything else.

    >>> _clock_s("1:02,5"), _clock_s("01:00:03.00"), _clock_s("1970-01-02 00:00:01"), _clock_s("soon")
    (62.5, 3603.0, 86401.0, nan)
    """
    if match := _CLOCK.fullmatch(cell):
        days, hours, minutes, rest = (float(part.replace(",", ".")) for part in match.groups("0"))
        return round(((days * 24 + hours) * 60 + minutes) * 60 + rest, 9)
    try:
        moment = datetime.fromisoformat(cell if _DATED.fullmatch(cell) else "")
    except ValueError:
        return math.nan
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _as_float(cell: str) -> float:
    return float(cell.replace(",", ".")) if parsing.is_number(cell) else _clock_s(cell)
