"""OpenSoundscape's one-hot tables: a row for each clip, and a column of 0 and 1 for each class."""

from tymbal._common.errors import DataError
from tymbal.data import columns, parsing, spans
from tymbal.data.annotations import BACKGROUND, Annotations, Times
from tymbal.data.tables import Table

_NOT_CLASSES = {"file", "start", "end", "duration", "group", "fold", "channel"}


def fits(keys: list[str], below: list[str]) -> bool:
    roles = set(map(columns.role, keys))
    if not keys or "label" in roles or not ("file" in roles or _is_unnamed(keys[0])):
        return False
    cells = [below[index].strip() for index in _classes(keys) if index < len(below)]
    return any(cells) and all(parsing.parse_bool(cell) is not None for cell in cells if cell)


def read(table: Table, label_column: str | None) -> Annotations:
    """Read an event for each 1, and one of background for a row of zeros."""
    if label_column is not None:
        raise DataError(f"{table.name}: it has a column for each class and no {label_column!r}. Omit --label-column.")
    files = parsing.required(table, columns.with_role(table, "file") or 0, "file")
    timed = spans.read(table)
    present: list[list[str]] = [[] for _ in files]
    for index in _classes(table.header):
        name, cells = table.header[index], table.column(index)
        truths = {cell: parsing.parse_bool(cell) for cell in dict.fromkeys(cells)}
        for cell, truth in truths.items():
            if truth is None:
                raise table.error(
                    cells.index(cell),
                    f"the class {name!r} has {cell[:40]!r}. Write 0 or 1, or, if this is no table with a column "
                    "for each class, add a column 'label'.",
                )
        for labels, cell in zip(present, cells, strict=True):
            if truths[cell]:
                labels.append(name)
    channels = parsing.channels(table)
    row_labels = [labels or [BACKGROUND] for labels in present]
    events = parsing.events(table, files, row_labels, start=timed.starts, end=timed.ends, channel=channels)
    return Annotations(table.name, events, "clip" if timed.columns else "recording", times=timed.times or Times.STORED)


def _is_unnamed(name: str) -> bool:
    return not name or columns.key(name) == "unnamed0"


def _classes(names: list[str]) -> list[int]:
    return [at for at, name in enumerate(names) if not _is_unnamed(name) and columns.role(name) not in _NOT_CLASSES]
