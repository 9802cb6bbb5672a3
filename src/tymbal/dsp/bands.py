"""Spectrograms gathered into bands whose spacing suits the calls."""

from functools import lru_cache

import numpy as np
from numba import njit
from numpy.typing import NDArray

from tymbal.dsp.filterbank import band_weights
from tymbal.dsp.levels import as_decibels


def band_levels(
    magnitude: NDArray[np.float32],
    *,
    rate_hz: int,
    bands: int,
    fmin_hz: float,
    fmax_hz: float,
    knee_hz: float,
) -> NDArray[np.float32]:
    """Mean power in each triangular band, in dB below a full-scale sine.

    Parameters
    ----------
    magnitude : (bins, frames) array from `stft_magnitude`

    Returns
    -------
    (bands, frames) array, lowest band first. A band narrower than a bin interpolates its neighbours.
    """
    filters = _filters(len(magnitude), rate_hz, bands, fmin_hz, fmax_hz, knee_hz)
    return as_decibels(np.ascontiguousarray(_gather(np.ascontiguousarray(magnitude.T), *filters).T))


def stretched(levels: NDArray[np.float32], *, range_db: float) -> NDArray[np.float32]:
    """Levels as a picture in 0..1, highest band on top, from the noise floor to the peak.

    The floor is the level below which a fifth of the pixels lie, and at most `range_db` under the peak.
    """
    peak = levels.max()
    floor = max(np.partition(levels, levels.size // 5, axis=None)[levels.size // 5], peak - range_db)
    return np.maximum(levels[::-1] - floor, 0) / np.float32(peak - floor + 1e-3)


@lru_cache(maxsize=32)
def _filters(
    bins: int, rate_hz: int, bands: int, fmin_hz: float, fmax_hz: float, knee_hz: float
) -> tuple[NDArray[np.float32], NDArray[np.intp], NDArray[np.intp]]:
    """Each band's weights over the bins, with the range of bins where they are not zero."""
    weights = band_weights(bins, rate_hz, bands, fmin_hz, fmax_hz, knee_hz)
    used = weights > 0
    return weights, used.argmax(axis=1), used.shape[1] - used[:, ::-1].argmax(axis=1)


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _gather(
    frames: NDArray[np.float32],
    weights: NDArray[np.float32],
    first: NDArray[np.intp],
    last: NDArray[np.intp],
) -> NDArray[np.float32]:
    power = np.empty((len(frames), len(weights)), np.float32)
    for frame in range(len(frames)):
        for band in range(len(weights)):
            total = np.float32(0)
            for bin_ in range(np.uint64(first[band]), np.uint64(last[band])):
                total += weights[band, bin_] * frames[frame, bin_] * frames[frame, bin_]
            power[frame, band] = total
    return power
