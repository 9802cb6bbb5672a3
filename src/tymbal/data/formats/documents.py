"""What the readers of label files that are not tables share."""

import math
from typing import Any

from tymbal._common.errors import DataError, no_such
from tymbal.data import columns
from tymbal.data.annotations import Event


class NotRead(DataError):
    """A file is in a format that is not read, or is not meant for labels."""


def event(name: str, file: str, label: Any, start: Any, end: Any, low_hz: Any = 0, high_hz: Any = 0) -> Event:
    """An event from values that may be anything. A band that reaches up to 0 Hz is none."""
    start, end, low_hz, high_hz = map(float, (start, end, low_hz, high_hz))
    if not 0 <= start <= end < math.inf:
        raise DataError(f"{name}: start {start} and end {end} make no span. Correct or delete that event.")
    band: dict[str, Any] = {"low_hz": low_hz, "high_hz": high_hz} if 0 <= low_hz < high_hz < math.inf else {}
    if not isinstance(label, str | int) or not isinstance(file, str):
        raise TypeError(label)
    return Event(file, str(label).strip(), start, end, **band)


def as_stored(true: Event, expansion: float) -> Event:
    """An event in true time as it lies in a file that was slowed. The file may not say that it was."""
    if not 0 < expansion < math.inf:
        raise ValueError(expansion)
    slowed = true._replace(start=true.start * expansion, end=true.end * expansion)
    return slowed._replace(low_hz=true.low_hz / expansion, high_hz=true.high_hz / expansion)


def note_on_expansion(expansion: float) -> str:
    return f"its recordings are slowed {expansion:g} times. Unless they say so, give --expansion {expansion:g}."


def choose(name: str, what: str, known: list[str], filled: list[str], wanted: str | None) -> str | None:
    """Which of a file's tiers or tags holds the labels: the one that is `wanted`, or is filled, or is named so."""
    if wanted is not None:
        alike = [each for each in known if columns.key(wanted) in map(columns.key, (each, each.rpartition(":")[2]))]
        if not alike:
            raise DataError(f"{name}: {no_such(what, wanted, known)}")
        return wanted if wanted in known else alike[0]
    likely = [each for each in filled if columns.role(each.rpartition(":")[2]) == "label"] or filled  # dwc:species
    if len(likely) > 1:
        names = " and ".join(map(repr, likely[:20]))
        raise DataError(f"{name}: the {what}s {names} could each hold the labels. Choose one with --label-column.")
    return likely[0] if likely else None
