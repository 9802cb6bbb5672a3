"""The tables of DCASE's few-shot task: a row for each event, and a column of POS, NEG and UNK for each class."""

from tymbal.data import columns, spans
from tymbal.data.annotations import BACKGROUND, UNKNOWN, Annotations, Times
from tymbal.data.tables import Table

_MARKS = ("POS", "NEG", "UNK")
_QUERY = "Q"  # the one class of a validation recording, whatever the animal


def fits(keys: list[str], below: list[str]) -> bool:
    cells = {key: cell.strip().upper() for key, cell in zip(keys, below, strict=False)}
    marks = [cell for key, cell in cells.items() if key and not columns.role(key) and cell]
    has_labels = "label" in map(columns.role, cells)
    return columns.has_times(keys) and not has_labels and bool(marks) and all(mark in _MARKS for mark in marks)


def read(table: Table, label_column: str | None) -> Annotations:
    """Read an event for each POS, and an unknown one for any UNK. `label_column` keeps to one class."""
    classes = [index for index, name in enumerate(table.header) if name and not columns.role(name)]
    labels: list[list[str]] = [[] for _ in table.rows]
    for index in classes if label_column is None else [columns.named(table, label_column)]:
        name = table.header[index]
        for row, cell in enumerate(table.column(index)):
            if cell and cell.upper() not in _MARKS:
                raise table.error(row, f"the class {name!r} has {cell[:40]!r}. Write POS, NEG or UNK.")
            labels[row] += {"POS": [name], "UNK": [UNKNOWN] * (UNKNOWN not in labels[row])}.get(cell.upper(), [])
    files, timed = columns.required(table, columns.with_role(table, "file"), "file"), spans.read(table, by_program=True)
    events = columns.events(table, files, [own or [BACKGROUND] for own in labels], start=timed.starts, end=timed.ends)
    return Annotations(table.name, events, times=timed.times or Times.SHOWN, stand_in=_QUERY)
