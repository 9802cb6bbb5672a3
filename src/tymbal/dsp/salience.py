"""Where something stands out in band levels."""

from functools import reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

_Array = NDArray[np.float32]
# Judgements, developed on the sets under "Weather" in docs/benchmarks.md. Stored gates depend on both.
GRAIN_DB = 4  # about how far white noise strays above its median
_NARROW = 9  # bands; a steady sound narrower than this may be a call, and a wider one is background
# Chosen on finch, nbm and nips4b. A higher share or a shorter gap splits calls, and the opposite merges them.
_FAINTEST_SHARE, _GAP_COLUMNS = 0.1, 6


def background_db(levels: _Array) -> _Array:
    """Each band's median level. Narrow peaks of that spectrum are removed, since a steady tone may be a call."""
    return without_ridges(upper_median(levels[:, :: 1 + levels.shape[1] // 512])[:, 0])


def without_ridges(spectra: _Array) -> _Array:
    """Morphological opening along frequency, which removes peaks narrower than `_NARROW` bands."""
    spectra = spectra[..., np.arange(1 - _NARROW, spectra.shape[-1] + _NARROW - 1).clip(0, spectra.shape[-1] - 1)]
    for extreme in np.minimum, np.maximum:
        spectra = reduce(extreme, np.moveaxis(sliding_window_view(spectra, _NARROW, axis=-1), -1, 0))
    return spectra


def excess(levels: _Array, thresholds_db: _Array) -> _Array:
    """For each column, the sum over the bands of the squared decibels by which they exceed their thresholds."""
    above = levels - thresholds_db[:, None]
    np.maximum(above, 0, out=above)
    return np.einsum("bt,bt->t", above, above)


def salience(excesses: _Array, columns: int) -> NDArray[np.floating]:
    """How much stands out in the window of `columns` that starts at each column: its `excess`, weighted to the middle.

    >>> int(salience(np.eye(20)[12], 5).argmax())
    10
    """
    return np.convolve(excesses, 0.2 + np.hanning(columns + 2)[1:-1], "valid")


def spaced_peaks(values: NDArray[np.floating], apart: int) -> NDArray[np.intp]:
    """Non-maximum suppression: the sorted places of the highest values that lie at least `apart` from each other.

    >>> spaced_peaks(np.array([0, 5, 4, 1, 2, 0, 0]), 2).tolist()
    [1, 4, 6]
    """
    blocked, taken = bytearray(len(values) + 2 * apart), []
    shadow = b"\1" * (2 * apart - 1)
    for place in np.argsort(-values, kind="stable").tolist():
        if not blocked[place + apart]:
            taken.append(place)
            blocked[place + 1 : place + 2 * apart] = shadow
    return np.sort(np.array(taken, np.intp))


def segments(excesses: _Array, least: float, reach: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first and stop columns of the runs in which something stands out. There is always one.

    A column must exceed `least`, and not be much fainter than the loudest within `reach` columns, so that an echo
    does not join two calls. Runs longer than twice that are cut at the multiples of `reach`, into pieces that touch.

    >>> [part.tolist() for part in segments(np.float32([0, 9, 9] + [0] * 8 + [9] * 5), 1, 2)]
    [[1, 11, 12, 14], [3, 12, 14, 16]]
    """
    loudest = sliding_window_view(np.pad(excesses, reach), 2 * reach + 1).max(axis=1)
    loud = excesses >= np.maximum(min(least, excesses.max()), _FAINTEST_SHARE * loudest)
    firsts, stops = np.flatnonzero(np.diff(loud, prepend=False, append=False)).reshape(-1, 2).T
    apart = firsts[1:] - stops[:-1] > _GAP_COLUMNS
    firsts, stops = firsts[np.r_[True, apart]], stops[np.r_[apart, True]]
    pieces = np.where(stops - firsts > 2 * reach, (stops - 1) // reach - firsts // reach + 1, 1)
    runs = np.repeat(np.arange(len(firsts)), pieces)
    turns = np.arange(len(runs)) - np.repeat(np.cumsum(pieces) - pieces, pieces)
    cuts = reach * (firsts[runs] // reach + turns)
    return np.maximum(cuts, firsts[runs]), np.where(turns == pieces[runs] - 1, stops[runs], cuts + reach)


def upper_median(levels: _Array) -> _Array:
    """Along the last axis, which is kept. Sorting is several times as fast as `np.median`."""
    return np.sort(levels, axis=-1)[..., levels.shape[-1] // 2, None]
