"""Keeping text from being run by a spreadsheet."""

import re
from pathlib import Path

_FORMULA = re.compile(r"['\s]*[=+\-@]")


def guard(cell: object) -> object:
    """Text that a spreadsheet would take for a formula, with an apostrophe before it.

    >>> guard("=1+1"), guard("wren"), guard(-1), unguard("'=1+1")
    ("'=1+1", 'wren', -1, '=1+1')
    """
    return f"'{cell}" if isinstance(cell, str | Path) and _FORMULA.match(str(cell)) else cell


def unguard(cell: str) -> str:
    return cell[1:].strip() if cell[:1] == "'" and _FORMULA.match(cell) else cell
