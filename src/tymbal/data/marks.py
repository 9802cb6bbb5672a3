"""What annotations say about each class at each moment: there, not there, or not known."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tymbal.data.annotations import BACKGROUND_NAMES

TOUCHING_S = 1e-5  # spans that share less than this do not overlap
_WEATHER_NAMES = frozenset({"hiss", "noise", "rain", "waves", "weather", "wind"})


class Mark(NamedTuple):
    """A span of a clip in which a class, or with None every class, is there (1), is not (0) or may be (NaN)."""

    start_s: float
    end_s: float
    label: str | None
    value: float
    band_hz: tuple[float, ...] = ()  # the bottom, middle and top of the call, where the annotation gives them
    contrast_db: tuple[float, ...] = ()  # how far it rises above its surroundings, where that was measured


Marks = tuple[Mark, ...]
ALL_CHECKED = Mark(0, math.inf, None, 0)


def is_background(label: str) -> bool:
    """Whether the label is one of BirdNET's names for sound of no interest."""
    return label.casefold() in BACKGROUND_NAMES


def is_weather(label: str) -> bool:
    """Whether the whole label names what models are otherwise taught not to fire on.

    >>> is_weather("Rain"), is_weather("Common rain frog")
    (True, False)
    """
    return label.casefold() in _WEATHER_NAMES


@lru_cache(4096)
def whole_clip(label: str) -> Marks:
    """The marks of a clip that holds this class and no other. Clips of one class share the one tuple."""
    return ALL_CHECKED, Mark(0, math.inf, label, 1)


def calls(marks: Iterable[Mark]) -> list[Mark]:
    return [mark for mark in marks if mark.value == 1]


def event_roll(marks: Iterable[Mark], classes: Sequence[str], starts: NDArray[Any], ends: NDArray[Any]) -> NDArray[Any]:
    """A (spans, classes) array of what the marks say of each span that they overlap; NaN where they say nothing.

    A mark on one class overrides one on all, doubt overrides absence, and presence overrides everything.

    >>> marks = [Mark(1, 1.2, "owl", 1), Mark(0, 2, None, 0)]
    >>> event_roll(marks, ["owl", "jay"], np.arange(3), np.arange(3) + 1).tolist()
    [[0.0, 0.0], [1.0, 0.0], [nan, nan]]
    """
    places = {label: place for place, label in enumerate(classes)}
    targets = np.full((len(starts), len(classes)), np.nan, np.float32)
    for mark in sorted(marks, key=lambda mark: (mark.label is not None, mark.value != 0)):
        if mark.label is None or mark.label in places:
            columns = slice(None) if mark.label is None else places[mark.label]
            targets[overlapping(mark, starts, ends), columns] = mark.value
    return targets


def presence(marks: Sequence[Marks], classes: Sequence[str]) -> NDArray[np.float32]:
    """A (clips, classes) array of what each clip's marks say of it as a whole. Doubtful spans are passed over."""
    always = np.array([-math.inf]), np.array([math.inf])
    rows = {
        own: event_roll((mark for mark in own if not math.isnan(mark.value)), classes, *always) for own in set(marks)
    }
    return np.concatenate([np.empty((0, len(classes)), np.float32), *(rows[own] for own in marks)])


def overlapping(mark: Mark, starts: NDArray[Any], ends: NDArray[Any]) -> NDArray[np.bool_]:
    return (starts < mark.end_s - TOUCHING_S) & (ends > mark.start_s + TOUCHING_S)


def within(marks: Iterable[Mark], start_s: float, end_s: float) -> Marks:
    """The marks of a part of a recording, cut to it and timed from its start."""
    return tuple(
        mark._replace(start_s=max(mark.start_s - start_s, 0), end_s=min(mark.end_s, end_s) - start_s)
        for mark in marks
        if mark.start_s < end_s - TOUCHING_S and mark.end_s > start_s + TOUCHING_S
    )
