"""Praat's TextGrid, in its long or short text form."""

import re
from collections.abc import Iterator

from tymbal._common.errors import DataError
from tymbal.data import parsing
from tymbal.data.annotations import Annotations, Event, Times
from tymbal.data.formats import documents

# Praat reads only quoted text and free-standing numbers. The rest, such as `xmin =` and `[1]`, is comment.
_TOKEN = re.compile(r'"((?:[^"]|"")*+)"|!.*|([^\s"=]+)')
_HEAD = re.compile(r'\s*File type ?= ?"ooTextFile(?: short)?"\s+(?:Object class ?= ?)?"TextGrid"')
_SILENT = ("", "silent", "sil")  # as Praat and aligners mark the gaps


def fits(text: str) -> bool:
    return bool(_HEAD.match(text))


def read(name: str, text: str, label_column: str | None) -> Annotations:
    """Read one tier's labelled intervals, or its points."""
    values = _values(_HEAD.sub("", text, count=1))
    tiers: dict[str, list[Event]] = {}
    try:
        _, _, size = float(next(values)), float(next(values)), int(next(values, 0))
        for _ in range(size):
            kind, tier, _, _, items = (next(values) for _ in range(5))
            for _ in range(int(items)):
                times = [next(values) for _ in range({"IntervalTier": 2, "TextTier": 1}[kind])]
                label = next(values)
                if kind == "TextTier" or label.strip().casefold() not in _SILENT:
                    tiers.setdefault(tier, []).append(documents.event(name, "", label, times[0], times[-1]))
            tiers.setdefault(tier, [])
        if next(values, None) is not None:
            raise ValueError("more items than it counts")
    except (StopIteration, RuntimeError):
        raise DataError(f"{name}: this Praat TextGrid is cut off. Save it again from Praat.") from None
    chosen = documents.choose(name, "tier", [*tiers], [tier for tier in tiers if tiers[tier]], label_column)
    events = [] if chosen is None else tiers[chosen]
    found = Annotations(name, events, eventless=[] if events else [""], times=Times.SHOWN)
    if label_column is None and sum(map(bool, tiers.values())) > 1:
        found.notes.append(f"took the labels from the tier {chosen!r}.")
    return found


def _values(text: str) -> Iterator[str]:
    for token in _TOKEN.finditer(text):
        if token[1] is not None:
            yield token[1].replace('""', '"')
        elif token[2] and parsing.is_number(token[2]):
            yield token[2]
