"""Reading CSV, TSV and xlsx files as cells of text."""

import contextlib
import csv
import io
import itertools
import math
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import charset_normalizer
import pandas as pd

from tymbal._common.errors import DataError
from tymbal.data.spreadsheet import unguard

MAX_TABLE_BYTES = 2**28
MAX_ROWS = 2_000_000
MAX_COLUMNS = 20_000
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
STANDS_FOR = "tymbal_source"  # in a data frame's `attrs`, the folder or file that it was made from

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_DELIMITERS = ",;\t|"
_HEADER_WITHIN_ROWS = 50
_LAST_LINE = "\x1e"

_QUOTED = re.compile(r'\s*"((?:[^"]|"")*+)"\s*')

# Whether a row is a header, given its cells and those of the next filled row. Given no cells for the header, whether
# that next row can begin a table that has none.
IsHeader = Callable[[list[str], list[str]], bool]


@dataclass(frozen=True)
class Table:
    """The cells under a header, as trimmed text, without the empty rows.

    `numbers` are the rows' numbers as a spreadsheet shows them, and `folder` is what paths are
    relative to. `syntax_error` says why the rows cannot be trusted. It is raised only on parsing, since a folder's
    other tables may be malformed without harm.
    """

    name: str
    folder: Path
    header: list[str]
    rows: list[list[str]]
    numbers: Sequence[object]
    delimiter: str = ""
    syntax_error: str = ""

    def column(self, index: int | None) -> list[str]:
        """One column's cells, with the apostrophe that guards a formula removed. No column gives blanks."""
        if index is None:
            return [""] * len(self.rows)
        cells = (row[index].strip() if index < len(row) else "" for row in self.rows)
        return list(map(unguard, cells))

    def with_column(self, name: str, cell: str) -> "Table":
        """The table with a last column that holds the same in every row."""
        blanks = [""] * len(self.header)
        rows = [[*(row + blanks)[: len(blanks)], cell] for row in self.rows]
        return replace(self, header=[*self.header, name], rows=rows)

    def error(self, index: int, problem: str) -> DataError:
        return DataError(f"{self.name}, row {self.numbers[index]}: {problem}")


def read_table(path: Path, is_header: IsHeader, is_unquoted: IsHeader, *, encoding: str | None = None) -> Table:
    """Read delimited text or an xlsx workbook, whatever its suffix, from the row that `is_header` accepts.

    In tab-separated text that `is_unquoted` accepts, a quote never joins cells or lines. If no row is accepted,
    the table has no rows, and its header is the widest of the first rows, for the caller to quote in an error.
    """
    data = read_bytes(path)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise DataError(f"{path}: this is an old or locked Excel workbook. Save it as xlsx or CSV.")
    if data.startswith(b"PK\3\4"):
        return _read_workbook(path, data, is_header)
    if max(data.count(b"\n"), data.count(b"\r")) > MAX_ROWS + 1:
        raise _too_large(path)
    return _read_text(path, decode(path, data, encoding), is_header, is_unquoted)


def read_bytes(path: Path, head: int | None = None) -> bytes:
    """A label file's content, or only so many bytes of it."""
    try:
        with path.open("rb") as file:
            data = file.read(head or MAX_TABLE_BYTES + 1) if head or path.stat().st_size <= MAX_TABLE_BYTES else None
    except FileNotFoundError:
        raise DataError(f"{path}: no such file or folder. Check the path.") from None
    except OSError as error:
        raise DataError(f"{path}: cannot be read ({error.strerror}). Check its permissions.") from None
    if data is None or len(data) > MAX_TABLE_BYTES:
        raise _too_large(path)
    return data


def table_from_frame(frame: pd.DataFrame) -> Table:
    """View a data frame as a table whose paths are relative to the working directory."""
    # OpenSoundscape keeps files and times in the index.
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    cells = frame.astype(object).where(frame.notna(), "").to_numpy().tolist()
    rows = [[_text(cell) for cell in row] for row in cells]
    filled = [any(row) for row in rows]
    header, numbers = [str(name).strip() for name in frame.columns], list(itertools.compress(frame.index, filled))
    name = frame.attrs.get(STANDS_FOR, "The data frame")
    return Table(name, Path.cwd(), header, list(itertools.compress(rows, filled)), numbers)


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None else str(cell)


def _workbook_text(cell: Any) -> str:
    """A workbook's cell, with the leading zeros that its format adds."""
    text = _text(cell.value)
    padded = text.isdigit() and not isinstance(cell.value, str) and set(cell.number_format) == {"0"}
    return text.zfill(len(cell.number_format)) if padded else text


def _too_large(path: Path) -> DataError:
    return DataError(
        f"{path}: too large for a table of labels. The limits are {MAX_TABLE_BYTES >> 20} MiB, "
        f"{MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns. Check that it is the right file, or split it."
    )


def decode(path: Path, data: bytes, encoding: str | None) -> str:
    if encoding is not None:
        try:
            return data.decode(encoding).lstrip("\ufeff")
        except UnicodeError as error:
            raise DataError(f"{path}: cannot be read as {encoding!r} ({error}). Name another encoding.") from None
    # With a sample of one byte to judge, the library takes the strictest encoding in which the whole file is valid.
    # Ranking by how natural a longer sample looks misreads short tables.
    match = charset_normalizer.from_bytes(
        data, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if match is None or "\0" in str(match):
        raise DataError(
            f"{path}: not a table in UTF-8, UTF-16 or Windows-1252, or it holds NUL bytes. "
            "Give a CSV or xlsx file or a folder for each class, or name the encoding."
        )
    return str(match).lstrip("\ufeff")


def _read_text(path: Path, text: str, is_header: IsHeader, is_unquoted: IsHeader) -> Table:
    """Split on the delimiter that reveals a header."""
    lines = io.StringIO(text, newline="")

    def tabbed() -> Iterator[list[str]]:
        lines.seek(0)
        for line in lines:
            cells = line.rstrip("\r\n").split("\t", MAX_COLUMNS)
            yield list(map(_unquoted, cells)) if '"' in line else cells

    def split(delimiter: str) -> Iterator[list[str]]:
        lines.seek(0)
        # A quote that is never closed swallows the added last line, and so shows itself.
        with contextlib.suppress(csv.Error):
            yield from csv.reader(itertools.chain(lines, [_LAST_LINE]), delimiter=delimiter, skipinitialspace=True)

    headerless = is_unquoted([], next(filter(_has_text, tabbed()), []))
    if (top := -1 if headerless else _find_header(tabbed(), is_unquoted)) is not None:
        return _under_header(path, list(_within_limits(path, tabbed())), top, "\t")
    for delimiter in _DELIMITERS:
        if (top := _find_header(split(delimiter), is_header)) is not None:
            rows = list(_within_limits(path, split(delimiter)))
            if rows[-1] == [_LAST_LINE]:
                return _under_header(path, rows[:-1], top, delimiter)
            number = len(rows) + (not rows[-1] or not rows[-1][-1].endswith(_LAST_LINE))
            problem = f'row {number}: a quote (") opens and never closes. Remove it.'
            return replace(_under_header(path, rows, top, delimiter), syntax_error=problem)
    first_rows = (row for mark in _DELIMITERS for row in itertools.islice(split(mark), _HEADER_WITHIN_ROWS))
    return _unrecognised(path, first_rows)


def _unquoted(cell: str) -> str:
    return match[1].replace('""', '"') if (match := _QUOTED.fullmatch(cell)) else cell


def _read_workbook(path: Path, data: bytes, is_header: IsHeader) -> Table:
    """Read the one visible sheet that has a header."""
    import openpyxl

    sheets = {}
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_TABLE_BYTES:
                raise _too_large(path)
        with warnings.catch_warnings(action="ignore"):
            for sheet in openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
                if sheet.sheet_state == "visible":
                    sheet.reset_dimensions()
                    sheets[sheet.title] = list(
                        _within_limits(path, (list(map(_workbook_text, row)) for row in sheet.rows))
                    )
    except DataError:
        raise
    except Exception as error:  # openpyxl has no error class of its own for a damaged workbook
        raise DataError(f"{path}: not a readable xlsx workbook ({error}). Save it as xlsx or CSV.") from None
    tops = {title: top for title, rows in sheets.items() if (top := _find_header(rows, is_header)) is not None}
    if len(tops) > 1:
        raise DataError(f"{path}: the sheets {', '.join(map(repr, tops))} all hold labels. Keep only one.")
    if not tops:
        return _unrecognised(path, (row for rows in sheets.values() for row in rows[:_HEADER_WITHIN_ROWS]))
    title, top = tops.popitem()
    return _under_header(path, sheets[title], top)


def _within_limits(path: Path, rows: Iterable[list[str]]) -> Iterator[list[str]]:
    cells = 0
    for number, row in enumerate(rows):
        cells += len(row)
        if number > MAX_ROWS or len(row) > MAX_COLUMNS or cells > MAX_TABLE_BYTES // 4:
            raise _too_large(path)
        yield row


def _has_text(row: list[str]) -> bool:
    return bool("".join(row).strip())


def _names(row: list[str]) -> list[str]:
    return [cell.strip() for cell in row[:MAX_COLUMNS]]


def _find_header(rows: Iterable[list[str]], is_header: IsHeader) -> int | None:
    top = [(at, _names(row)) for at, row in enumerate(itertools.islice(rows, _HEADER_WITHIN_ROWS)) if _has_text(row)]
    pairs = itertools.pairwise([*top, (0, [])])
    return next((at for (at, names), (_, below) in pairs if len(names) > 1 and is_header(names, below)), None)


def _unrecognised(path: Path, rows: Iterable[list[str]]) -> Table:
    # The first column of a header may have no name.
    widest = max(map(_names, rows), key=lambda names: any(names) + sum(map(bool, names[1:])), default=[])
    names = [name for name in widest if name]
    if not names:
        raise DataError(f"{path}: the table is empty. It needs a header and a row for each clip.")
    return Table(str(path), path.parent, names, [], [])


def _under_header(path: Path, rows: list[list[str]], top: int, delimiter: str = "") -> Table:
    """The table whose header is row `top`; with -1, it has no header."""
    header = rows[top] if top >= 0 else []
    # Tables joined end to end repeat their header.
    kept = [at for at in range(top + 1, len(rows)) if rows[at] != header and _has_text(rows[at])]
    width = max((index + 1 for index, name in enumerate(header) if name.strip()), default=0)
    if width < len(header) and _is_index([rows[at][width : width + 1] for at in kept]):
        width += 1
    problems = (
        f"row {at + 1}: it has more cells than the header. Name each column, and quote cells that hold {delimiter!r}."
        for at in (kept if header and delimiter else [])
        if len(rows[at]) > width and _has_text(rows[at][width:])
    )
    cells, numbers = [rows[at] for at in kept], [at + 1 for at in kept]
    return Table(str(path), path.parent.resolve(), _names(header), cells, numbers, delimiter, next(problems, ""))


def _is_index(column: list[list[str]]) -> bool:
    """Whether every row has a whole number of its own here, which the spill of an unquoted delimiter has not."""
    numbers = {cell.strip() for cells in column for cell in cells}
    return len(numbers) == len(column) and all(map(str.isdecimal, numbers))
