"""The tables of DCASE's few-shot task: a row for each event, and a column of POS, NEG and UNK for each class."""

from tymbal.data import columns, parsing, spans
from tymbal.data.annotations import BACKGROUND, UNKNOWN, Annotations, Times
from tymbal.data.formats import plain
from tymbal.data.tables import Table

_MARKS = ("POS", "NEG", "UNK")
_QUERY = "Q"  # the one class of a validation recording, whatever the animal


def fits(keys: list[str], below: list[str]) -> bool:
    names = keys[: len(below)] if below else keys
    others = [name for name, cell in zip(keys, below, strict=False) if cell.strip().upper() not in _MARKS]
    has_labels = "label" in map(columns.role, names) or "label" in map(columns.less_usual_role, others)
    only_query = {*names} - {"starttime", "endtime"} == {"audiofilename", "q"}
    marked = only_query or any(cell.strip().upper() in _MARKS for cell in below)
    return marked and columns.has_times(keys) and not has_labels


def read(table: Table, label_column: str | None) -> Annotations:
    """Read an event for each POS, and an unknown one for any UNK. `label_column` keeps to one class."""
    classes = [at for at in range(len(table.header)) if any(cell.upper() in _MARKS for cell in {*table.column(at)})]
    classes = classes or [at for at, name in enumerate(table.header) if name == _QUERY]
    if label_column is not None and table.rows:
        if (chosen := columns.named(table, label_column)) not in classes:
            return plain.read(table, label_column)
        classes = [chosen]
    labels: list[list[str]] = [[] for _ in table.rows]
    for index in classes:
        name = table.header[index]
        for row, cell in enumerate(table.column(index)):
            if cell.upper() not in _MARKS:
                raise table.error(row, f"the class {name!r} has {cell[:40]!r}. Write POS, NEG or UNK.")
            if cell.upper() == "POS":
                labels[row].append(name)
            elif cell.upper() == "UNK" and UNKNOWN not in labels[row]:
                labels[row].append(UNKNOWN)
    files, timed = parsing.required(table, columns.with_role(table, "file"), "file"), spans.read(table, by_program=True)
    events = parsing.events(table, files, [own or [BACKGROUND] for own in labels], start=timed.starts, end=timed.ends)
    return Annotations(table.name, events, times=timed.times or Times.SHOWN, stand_in=_QUERY)
