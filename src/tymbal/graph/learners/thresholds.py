"""A threshold for each class, from its hits and false alarms on held-out groups."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tymbal._common.progress import log
from tymbal._common.wording import some

CANDIDATES = np.arange(30, 96, 5) / 100
_POOLED_CALLS = 10  # a class's own evidence is joined by this many calls' worth from all the classes
_PULL = 0.05  # F1 given up for each unit of distance from even odds, which settles ties


def best_thresholds(right: NDArray[Any], wrong: NDArray[Any], found: NDArray[Any], calls: NDArray[Any]) -> NDArray[Any]:
    """The candidate with the best F1 for each class. One with few calls stays near what suits all.

    Parameters
    ----------
    right, wrong, found : (candidates, classes) arrays
        Right detections, false alarms, and calls that were detected.
    calls : (classes,) array
    """
    share = _POOLED_CALLS / max(calls.sum(), _POOLED_CALLS)
    right, wrong, found, calls = (
        counts + share * counts.sum(axis=-1, keepdims=True) for counts in (right, wrong, found, calls)
    )
    precision, recall = right / np.maximum(right + wrong, 1e-9), found / np.maximum(calls, 1e-9)
    f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-9)
    return CANDIDATES[(f1 - _PULL * np.abs(CANDIDATES - 0.5)[:, None]).argmax(axis=0)]


def clip_thresholds(scores: NDArray[Any], targets: NDArray[Any]) -> NDArray[Any]:
    """`best_thresholds` for (clips, classes) scores and targets, in which NaN counts neither way."""
    present, absent = (targets == 1) & np.isfinite(scores), targets == 0
    right, wrong = (np.array([((scores >= at) & kind).sum(axis=0) for at in CANDIDATES]) for kind in (present, absent))
    return best_thresholds(right, wrong, right, present.sum(axis=0))


def warn_of_weather(classes: Iterable[str]) -> None:
    """Name the classes, if any, whose bar weather can pass."""
    if names := some(classes):
        log.warning(f"These sound like hiss, wind or rain, so `detect` may report weather as them: {names}.")
