"""Audacity's label files."""

import re
from dataclasses import replace

from tymbal.data import parsing, spans
from tymbal.data.annotations import Annotations, Event, Times
from tymbal.data.formats import guesses
from tymbal.data.tables import Table

_SCORED = re.compile(r"(.*)\[score [0-9.]+\]")


def fits(keys: list[str], below: list[str]) -> bool:
    """There is no header. An empty file has no labels, and is as valid as any."""
    return not keys and (not below or (parsing.is_number(below[0].strip()) and bool("".join(below[1:2]).strip())))


def read(table: Table, label_column: str | None) -> Annotations:
    """Read lines of start, end and text, each perhaps followed by a backslash and two frequencies."""
    rows: list[list[str]] = []
    bands: list[list[str]] = []
    numbers, band_numbers = [], []
    for number, row in zip(table.numbers, table.rows, strict=True):
        if not row[0].lstrip().startswith("\\"):
            # A time followed directly by text is a point.
            point = len(row) == 2 and not parsing.is_number(row[1].strip())
            rows.append([row[0], *row] if point else row)
            numbers.append(number)
            bands.append([])
            band_numbers.append(number)
        elif not bands[-1]:
            bands[-1], band_numbers[-1] = row, number
    labels = replace(table, header=["start", "end"], rows=rows, numbers=numbers)
    starts, ends, *_ = spans.read(labels, [0, 1], by_program=True)
    spectral = replace(table, header=["", "low frequency", "high frequency"], rows=bands, numbers=band_numbers)
    lows, highs = parsing.band(spectral, no_thousands=True)
    by_birdnet = bool(rows) and all(map(parsing.is_number, labels.column(3)))
    found = Annotations(table.name, scope="span" if by_birdnet else "recording", guessed=by_birdnet)
    found.times = Times.STORED if by_birdnet else Times.SHOWN
    for text, start, end, low, high in zip(labels.column(2), starts, ends, lows, highs, strict=True):
        if scored := _SCORED.fullmatch(text):
            text, found.guessed = scored[1].strip(), True
        elif by_birdnet or ".birdnet." in table.name.lower():  # Audacity drops the scores when it saves the file
            text = guesses.common_name(guesses.common_name(text, ", "), "_")
        found.events.append(Event("", text, start, end, low_hz=low, high_hz=high))
    return found
