"""The plain label table: a row for each clip, with a file, a label and perhaps times, a group and a fold."""

import math
import os
import re
from collections.abc import Callable

import pandas as pd

from tymbal.data.tables import Table
from tymbal.errors import DataError

# Headers are compared in lower case, without spaces or punctuation, and times without their unit.
_SYNONYMS = {
    "file": "filename fname filepath path audio audiofile audiofilename audiopath soundfile soundfiles "
    "wav wavfile recording clip files image",
    "label": "class classname species speciesname speciescode commonname scientificname category annotation "
    "tag calltype primarylabel manualid labels",
    "start": "starttime begin begintime onset tstart tmin",
    "end": "endtime stop stoptime offset tend tmax",
    "duration": "",
    "group": "groupid groupname groups",
    "fold": "foldid cvfold kfold folds",
}
_ROLES = {name: role for role, synonyms in _SYNONYMS.items() for name in [role, *synonyms.split()]}
_TIMES = ("start", "end", "duration")
_TIME_NAMES = "|".join(name for name, role in _ROLES.items() if role in _TIMES)
_IN_SECONDS = re.compile(rf"({_TIME_NAMES})(?:in)?(?:s|secs?|seconds?)")
_IN_OTHER_UNIT = re.compile(
    r"(?:start|begin|onset)(?:time)?(?:in)?(?:ms|msec|milliseconds|samples?|frames?|mins?|minutes)"
)
_NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_MAYBE_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}([.,'\u2019\s])[0-9]{3}(?:\1[0-9]{3})*(?:(?!\1)[.,][0-9]+)?")
_POINT_ZERO = re.compile(r"^([0-9]+)[.,]0$")
_NO_TIME = {"", "na", "n/a", "nan"}


def is_plain(header: list[str]) -> bool:
    """Whether a header names a file and a label."""
    return {"file", "label"} <= {_ROLES.get(_key(name)) for name in header}


def read_plain(table: Table, report: Callable[[str], None]) -> pd.DataFrame:
    """Read `file`, `label`, `start` and `end`, and `group` and `fold` where the table has them."""
    columns = _find_columns(table)
    cells = {role: table.column(index) for role, index in columns.items()}
    for role in ("group", "fold"):
        if not any(cells.get(role, ())):
            cells.pop(role, None)
    for role in ("file", "label", "fold"):
        if "" in cells.get(role, ()):
            raise table.error(cells[role].index(""), f"the {role} is blank. Fill it in or delete the row.")
    unused = [name for index, name in enumerate(table.header) if name and index not in columns.values()]
    if unused:
        report(f"{table.name}: columns not used: {', '.join(unused)}.")
    folder = str(table.folder)
    # Plain strings are several times faster than Path objects, which shows in a long table.
    files = [os.path.normpath(os.path.join(folder, name.replace("\\", "/"))) for name in cells["file"]]  # noqa: PTH118
    start, end = _spans(table, cells) if "start" in cells else (math.nan, math.nan)
    extra = {
        role: [_POINT_ZERO.sub(r"\1", cell) for cell in cells[role]] for role in ("group", "fold") if role in cells
    }
    return pd.DataFrame({"file": files, "label": cells["label"], "start": start, "end": end}).assign(**extra)


def _key(name: str) -> str:
    key = re.sub(r"[\W_]", "", name.casefold())
    return match[1] if (match := _IN_SECONDS.fullmatch(key)) else key


def _find_columns(table: Table) -> dict[str, int]:
    """Each role's column. A column with the role's own name wins over synonyms."""
    keys = [_key(name) for name in table.header]
    columns = {}
    for role in _SYNONYMS:
        found = [index for index, key in enumerate(keys) if key == role]
        found = found or [index for index, key in enumerate(keys) if _ROLES.get(key) == role]
        if len(found) > 1 and role != "duration":
            names = " and ".join(repr(table.header[index]) for index in found)
            raise DataError(f"{table.name}: {names} could each be the {role}. Name just one column {role!r}.")
        if found:
            columns[role] = found[0]
    if "start" not in columns or "end" in columns:
        columns.pop("duration", None)
    if "start" not in columns:
        for name, key in zip(table.header, keys, strict=True):
            if _IN_OTHER_UNIT.fullmatch(key):
                raise DataError(f"{table.name}: {name!r} is not in seconds. Give 'start' and 'end' in seconds.")
    times = [table.header[columns[role]] for role in _TIMES if role in columns]
    if len(times) == 1:
        raise DataError(
            f"{table.name}: {times[0]!r} is only one end of a span. Give both 'start' and 'end' in seconds, "
            "or remove the column to use whole files."
        )
    return columns


def _spans(table: Table, cells: dict[str, list[str]]) -> tuple[list[float], list[float]]:
    second = "end" if "end" in cells else "duration"
    both = cells["start"] + cells[second]
    commas = [cell for cell in both if "," in cell]
    # 1,234 and 1.234 are decimals unless something suggests that the mark might set off thousands.
    doubtful = bool(commas) and (
        any("." in cell for cell in both) or (table.delimiter != ";" and all(map(_MAYBE_THOUSANDS.fullmatch, commas)))
    )
    starts, ends = (_seconds(table, cells[role], role, doubtful) for role in ("start", second))
    if second == "duration":
        ends = [start + duration for start, duration in zip(starts, ends, strict=True)]
    for index, (start, end) in enumerate(zip(starts, ends, strict=True)):
        if not 0 <= start <= end < math.inf and not (math.isnan(start) and math.isnan(end)):
            raise table.error(
                index,
                f"start {cells['start'][index]!r} and {second} {cells[second][index]!r} make no span. "
                "It must start at 0 or later and end after; leave both blank for the whole file.",
            )
    return starts, ends


def _seconds(table: Table, cells: list[str], role: str, doubtful: bool) -> list[float]:
    values = []
    for index, cell in enumerate(cells):
        if doubtful and _MAYBE_THOUSANDS.fullmatch(cell):
            raise table.error(
                index,
                f"the {role} {cell!r} could be a decimal or thousands. "
                "Write all times with a decimal point and no thousands separator.",
            )
        if _NUMBER.fullmatch(number := cell.replace(",", ".")):
            values.append(float(number))
        elif grouped := _THOUSANDS.fullmatch(cell):
            values.append(float(cell.replace(grouped[1], "").replace(",", ".")))
        elif cell.lower() in _NO_TIME:
            values.append(math.nan)
        else:
            raise table.error(index, f"the {role} {cell!r} is not a number of seconds. Write it like 62.5.")
    return values
