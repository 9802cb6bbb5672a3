"""The one route from a folder, a table or a data frame to labelled clips."""

import os
import unicodedata
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from tymbal.data.folders import read_folders
from tymbal.data.plain import is_plain, read_plain
from tymbal.data.tables import Table, read_table, table_from_frame
from tymbal.errors import DataError

Report = Callable[[str], None]

# Each kind of table: a test of its header, and its reader. The first that fits is used.
_FORMATS = [(is_plain, read_plain)]
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))


def read_labels(
    source: str | Path | pd.DataFrame, *, encoding: str | None = None, report: Report | None = None
) -> pd.DataFrame:
    """Read labelled clips, without opening the recordings or checking that they exist.

    Parameters
    ----------
    source
        A folder with a folder for each class, a CSV, TSV or xlsx table, or a data frame.
    encoding
        Needed for text that is not UTF-8, UTF-16 or Windows-1252.
    report
        Told of whatever was merged or left out.

    Returns
    -------
    DataFrame
        `file` (absolute), `label`, `start` and `end` (seconds; NaN for a whole file), and where the
        source has them `group` ("" for none) and `fold`. All but the times are text.
        A point in time has its `end` equal to its `start`.
    """
    report = report or (lambda message: None)
    if isinstance(source, pd.DataFrame):
        table = table_from_frame(source)
        name, labels = table.name, _read_format(table, report)
    elif os.path.isdir(source):  # noqa: PTH112 (Path.is_dir raises for a path that cannot be reached)
        name, labels = str(source), read_folders(Path(source), report)
    else:
        table = read_table(Path(source), _is_header, encoding=encoding)
        name, labels = table.name, _read_format(table, report)
    for column in ("label", "group", "fold"):
        if column in labels:
            labels[column] = _merge_spellings(labels[column].tolist(), f"{name}: the {column}s", report)
    return labels


def _is_header(names: list[str]) -> bool:
    return any(fits(names) for fits, _ in _FORMATS)


def _read_format(table: Table, report: Report) -> pd.DataFrame:
    reader = next((reader for fits, reader in _FORMATS if fits(table.header)), None)
    if {"Selection", "Begin Time (s)"} <= set(table.header):
        raise DataError(
            f"{table.name}: Raven selection tables are not read yet. Make a table with the columns "
            "file, label, start and end, in seconds from the start of each file."
        )
    if reader is None:
        names = ", ".join(repr(name[:40]) for name in table.header[:20] if name)
        raise DataError(
            f"{table.name}: it needs a column 'file' and a column 'label', but has {names or 'none'}. "
            "Rename the columns, or add a header row."
        )
    if not table.rows:
        raise DataError(f"{table.name}: it has a header but no rows. Add a row for each clip.")
    return reader(table, report)


def _merge_spellings(names: list[str], what: str, report: Report) -> list[str]:
    """Give names that differ only in case, spacing or Unicode form their commonest spelling."""
    spellings: dict[str, list[str]] = {}
    for name, _ in Counter(names).most_common():
        key = "".join(unicodedata.normalize("NFKC", _tidy(name).casefold()).split())
        spellings.setdefault(key, []).append(name)
    chosen = {}
    for alike in spellings.values():
        spelling = _tidy(alike[0])
        chosen.update(dict.fromkeys(alike, spelling))
        if len(alike) > 1:
            report(
                f"{what} {' and '.join(map(repr, alike))} differ only in case, spacing or Unicode form. "
                f"Read them all as {spelling!r}."
            )
    return [chosen[name] for name in names]


def _tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name.translate(_INVISIBLE)).split())
