"""The kinds of table that hold labels. Parsing one needs no recordings."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tymbal._common.errors import DataError
from tymbal._common.outputs import ADD_VERDICTS
from tymbal.data import columns
from tymbal.data.annotations import Annotations
from tymbal.data.formats import audacity, crowsetta, dcase, guesses, kaleidoscope, onehot, plain, raven
from tymbal.data.tables import IsHeader, Table, read_table


class Format(NamedTuple):
    fits: IsHeader  # whether a table is in this format, from its header's `columns.key`s and its first row
    read: Callable[[Table, str | None], Annotations]
    unquoted: bool = False  # written as tab-separated text in which a quote is a character like any other


# The first that fits is used.
_FORMATS = [
    Format(audacity.fits, audacity.read, unquoted=True),
    Format(raven.fits, raven.read, unquoted=True),
    Format(kaleidoscope.fits, kaleidoscope.read),
    Format(crowsetta.fits, crowsetta.read),
    Format(dcase.fits, dcase.read),
    Format(plain.fits, plain.read),
    Format(onehot.fits, onehot.read),
    Format(plain.fits_loosely, plain.read),
]
_UNQUOTED = [kind for kind in _FORMATS if kind.unquoted]


def open_table(
    path: Path, *, encoding: str | None = None, label_column: str | None = None, missing_label: str | None = None
) -> Table:
    """Read a file's cells, from the header of whichever format it has.

    With `missing_label`, a plain table may lack a column of labels, and then gets one that holds this.
    """

    def among(kinds: list[Format]) -> IsHeader:
        return lambda names, below: _first_fit(kinds, names, below, label_column) is not None

    table = read_table(path, among(_FORMATS), among(_UNQUOTED), encoding=encoding)
    if missing_label and not label_column and format_of(table) is None:
        table = read_table(path, _lacks_only_labels, among(_UNQUOTED), encoding=encoding)
    return with_labels(table, label_column, missing_label)


def with_labels(table: Table, label_column: str | None, missing_label: str | None) -> Table:
    """The table, with a column that holds `missing_label` if that makes it a plain one."""
    if missing_label and not label_column and format_of(table) is None and _lacks_only_labels(table.header, []):
        return table.with_column("label", missing_label)
    return table


def _lacks_only_labels(names: list[str], below: list[str]) -> bool:
    return plain.fits([*names, "label"], below)


def format_of(table: Table, label_column: str | None = None) -> Format | None:
    return _first_fit(_FORMATS, table.header, table.rows[0] if table.rows else [], label_column)


def required_format(table: Table, label_column: str | None) -> Format:
    """Like `format_of`, but an error says what a table in no known format lacks."""
    if (kind := format_of(table, label_column)) is None:
        names = ", ".join(repr(name[:40]) for name in table.header[:20] if name)
        raise DataError(
            f"{table.name}: it needs a column 'file', and a column 'label' or one of 0 and 1 for each class, but has "
            f"{names or 'none'}. Rename the columns, add a header row, choose a column with --label-column, or name "
            "its one class with --class-name. Audacity's labels need no header, but tabs between their cells."
        )
    return kind


def parse(table: Table, label_column: str | None = None) -> Annotations:
    """Read a table's events, with the files as it names them."""
    if {"verdict", "label"} <= {*columns.keys(table)} and columns.key(label_column or "") != "verdict":
        raise DataError(f"{table.name}: it has a column 'verdict', so its labels may be wrong ones. {ADD_VERDICTS}")
    kind = required_format(table, label_column)
    if table.syntax_error:
        raise DataError(f"{table.name}, {table.syntax_error}")
    found = kind.read(table, label_column)
    if found.scope != "clip" and any(not math.isnan(event.start) for event in found.events):
        guesses.strip_scores(found)
    if not table.rows:
        found.eventless.append("")
    return found


def _first_fit(kinds: list[Format], names: list[str], below: list[str], label_column: str | None) -> Format | None:
    # A name without letters or digits is still a name.
    keys = [columns.key(name) or name for name in names]
    if label_column is not None and columns.key(label_column) in keys:
        keys.append("label")
    return next((kind for kind in kinds if kind.fits(keys, below)), None)
