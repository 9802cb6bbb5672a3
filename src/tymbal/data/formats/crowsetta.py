"""crowsetta's generic table of sequences."""

from tymbal.data import columns, parsing, spans
from tymbal.data.annotations import Annotations, Times
from tymbal.data.tables import Table


def fits(keys: list[str], below: list[str]) -> bool:
    return {"label", "notatedpath", "annotpath"} <= set(keys) and columns.has_times(keys)


def read(table: Table, label_column: str | None) -> Annotations:
    """Where the recording is not given, it is the one that the original annotation file is named after."""
    audio, originals = (table.column(columns.find(table, key)) for key in ("notatedpath", "annotpath"))
    files = [original if file in ("", "None") else file for file, original in zip(audio, originals, strict=True)]
    labels, timed = table.column(columns.named(table, label_column or "label")), spans.read(table, by_program=True)
    events = parsing.events(table, files, [[label] for label in labels], start=timed.starts, end=timed.ends)
    return Annotations(table.name, events, times=timed.times or Times.SHOWN)
