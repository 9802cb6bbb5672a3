"""Band levels against their own running background, which no change of gain alters."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tymbal.dsp.levels import SILENCE_DB

_Array = NDArray[np.float32]
# Judgements, developed on nips4b. Stored models depend on all of them.
FLOOR_COLUMNS = 64  # that share one floor
FLOOR_REACH = 3  # such stretches on either side that it is taken from; fewer would count long calls as background
_EVERY = 8  # one column in so many is looked at; more would take longer, and hardly steady the floor
_QUANTILE = 0.3  # lower suits denser song, but strays more in plain noise
_RANGE_DB = 70  # further below the loudest band's floor there is only a filter's stop band
_LOWEST_DB, _HIGHEST_DB, _UNIT_DB = -10, 70, 15
_FLANK_SHARE = 0.16  # of the bands, from a hump to the levels that it is compared with; less finds only narrower humps


def floors_db(levels: NDArray[Any]) -> _Array:
    """The (bands, stretches) background of (bands, columns) levels. Digital silence is not counted.

    >>> floors_db(np.r_[np.full(64, -140), np.tile([-60, -60, -20], 20)][None]).tolist()
    [[-60.0, -60.0]]
    """
    (bands, columns), each = levels.shape, FLOOR_COLUMNS // _EVERY
    some = levels[:, ::_EVERY]
    sample = np.full((bands, (-(-columns // FLOOR_COLUMNS) + 2 * FLOOR_REACH) * each), np.inf, np.float32)
    sample[:, FLOOR_REACH * each :][:, : some.shape[1]] = np.where(some.max(axis=0) > SILENCE_DB + 3, some, np.inf)
    windows = np.sort(sliding_window_view(sample, (2 * FLOOR_REACH + 1) * each, axis=1)[:, ::each])
    ranks = (_QUANTILE * np.isfinite(windows[0]).sum(axis=1)).astype(np.intp)
    return np.nan_to_num(windows[:, np.arange(len(ranks)), ranks], posinf=SILENCE_DB)


def audible(floors: _Array) -> _Array:
    """The floors, with any in a filter's stop band raised so that nothing there stands out."""
    return np.maximum(floors, floors.max(axis=0) - _RANGE_DB)


def humps_db(floors: _Array) -> _Array:
    """How far each band of (bands, stretches) floors stands above the higher of its two flanks' lowest points.

    >>> humps_db(np.array([[9.0], [7], [5], [8], [1], [0], [-40]]))[:, 0].tolist()
    [0.0, 0.0, 0.0, 3.0, 0.0, 0.0, 0.0]
    """
    reach = round(_FLANK_SHARE * len(floors))
    padded = floors.take(np.arange(-reach, len(floors) + reach), axis=0, mode="clip")
    lowest = sliding_window_view(padded, reach + 1, axis=0).min(axis=-1)
    return floors - np.maximum(lowest[: len(floors)], lowest[reach:])


def against_floors(levels: _Array, floors: _Array) -> _Array:
    """Two pictures, scaled for a network: how far the levels rise above their floors, and those floors' spectrum.

    Bands lie along the first axis of both arrays, and the floors broadcast to the levels.
    """
    floors = audible(floors)
    pictures = np.empty((2, *levels.shape), np.float32)
    rises = np.subtract(levels, floors, out=pictures[0])
    np.clip(rises, _LOWEST_DB, _HIGHEST_DB, out=rises)
    rises *= 1 / _UNIT_DB
    pictures[1] = (floors - floors.mean(axis=0)) / (2 * _UNIT_DB)
    return pictures
