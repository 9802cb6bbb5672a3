"""Kaleidoscope's `id.csv` and `cluster.csv`, and BirdNET's imitation of them."""

from dataclasses import replace

from tymbal.data import columns, parsing, spans
from tymbal.data.annotations import UNKNOWN, Annotations, Times
from tymbal.data.formats import corrections, guesses
from tymbal.data.tables import Table

_GUESSES = ("autoid", "top1match", "top2match", "top3match", "alternate1", "alternate2")
_NO_SPECIES = {"noid": UNKNOWN, "noise": "noise"}


def fits(keys: list[str], below: list[str]) -> bool:
    return "infile" in keys and ("duration" in keys or "manualid" in keys)


def read(table: Table, label_column: str | None) -> Annotations:
    """Read the rows that have a MANUAL ID, or a value in `label_column`."""
    label = columns.find(table, "manualid") if label_column is None else columns.named(table, label_column)
    if label is None:  # as in BirdNET's
        label = next(iter(guesses.name_columns(table)), None)
    name = "MANUAL ID" if label is None else table.header[label]
    times = [index for key in ("offset", "duration") if (index := columns.find(table, key)) is not None]
    paths = zip(
        *(table.column(columns.find(table, key)) for key in ("indir", "folder")),
        parsing.required(table, columns.find(table, "infile"), "IN FILE"),
        strict=True,
    )
    files = ["/".join(filter(None, parts)) for parts in paths]
    channels = parsing.channels(table, first=0)
    starts, ends, *_ = spans.read(table, times if len(times) == 2 else [], by_program=True)
    parts = (filter(None, map(str.strip, cell.split(","))) for cell in table.column(label))
    labels = [[_NO_SPECIES.get(columns.key(part), part) for part in own] for own in parts]
    events = parsing.events(table, files, labels, start=starts, end=ends, channel=channels)
    found = Annotations(table.name, events, scope="span", guessed=_is_guess(table, name))
    done = replace(corrections.review(table, label, chosen=True), guessed=found.guessed)
    corrections.apply(found, table, done, [row for row, own in enumerate(labels) for _ in own])
    # Kaleidoscope undoes time expansion; BirdNET does not.
    found.times = Times.STORED if guesses.name_columns(table) else Times.TRUE_SPEED
    if blank := labels.count([]):
        others = " or ".join(repr(other) for other in table.header if _is_guess(table, other) and other != name)
        advice = f" To use a machine's guesses, give {others} as --label-column." if others else ""
        found.notes.append(f"left out {blank} row(s) with no {name}.{advice}")
    return found


def _is_guess(table: Table, name: str) -> bool:
    return columns.key(name) in _GUESSES or name in [table.header[at] for at in guesses.name_columns(table)]
