"""Writing text that a spreadsheet shows rightly and does not run."""

import codecs
import csv
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from tymbal._common.files import as_unicode, replacing

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"['\s]*[=+\-@]")
_NEEDS_QUOTES = re.compile(r'[",\r\n]')


def guard(cell: object) -> object:
    """Text that a spreadsheet would take for a formula, with an apostrophe before it.

    >>> guard("=1+1"), guard("wren"), guard(-1), unguard("'=1+1")
    ("'=1+1", 'wren', -1, '=1+1')
    """
    return f"'{cell}" if isinstance(cell, str | Path) and _FORMULA.match(str(cell)) else cell


def unguard(cell: str) -> str:
    return cell[1:].strip() if cell[:1] == "'" and _FORMULA.match(cell) else cell


def csv_cell(value: object) -> str:
    r"""A value as a guarded cell of a CSV file.

    >>> csv_cell("a\rb"), csv_cell("=1"), csv_cell(None), csv_cell(0.5)
    ('"a\rb"', "'=1", '', '0.5')
    """
    text = "" if value is None else str(guard(value))
    return '"{}"'.format(text.replace('"', '""')) if _NEEDS_QUOTES.search(text) else text


def write_text(pieces: Iterable[str], path: Path) -> None:
    """Write UTF-8, with a byte-order mark unless it is all ASCII.

    Without the mark, Excel garbles accents. With it, some programs misread the first column's name.
    """
    is_ascii = True
    with path.open("w+b") as file:
        for piece in pieces:
            data = piece.encode("utf-8", "backslashreplace")  # a file's name need not be valid Unicode
            if is_ascii and not data.isascii():
                file.seek(0)
                is_ascii, data = False, codecs.BOM_UTF8 + file.read() + data
                file.seek(0)
            file.write(data)


def write_csv(frame: "pd.DataFrame", target: str | Path | TextIO) -> None:
    """Write UTF-8 CSV without the index. Text that a spreadsheet would run gets an apostrophe before it.

    >>> import sys
    >>> import pandas as pd
    >>> write_csv(pd.DataFrame({"label": ["=1+1", "wren"], "score": [-0.5, 1.0]}), sys.stdout)
    label,score
    '=1+1,-0.5
    wren,1.0
    """
    guarded = frame.apply(lambda cells: cells if cells.dtype.kind in "biuf" else cells.map(guard))
    guarded = guarded.rename(columns=guard)
    text = guarded.to_csv(index=False, lineterminator="\n")
    if "\r" in text:  # Python's writer leaves it unquoted, which would split the row
        text = guarded.to_csv(index=False, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    text = as_unicode(text)  # a file name that is not valid Unicode must not cost the whole table
    if isinstance(target, str | Path):
        with replacing(Path(target)) as temporary:
            write_text([text], temporary)
    else:
        target.write(text)
