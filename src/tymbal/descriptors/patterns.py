"""Binary patterns on a circle of neighbours."""

from functools import cache

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray

from tymbal.descriptors.grey import TIE, Floats, grey_levels, histogram

SCALES = ((8, 1), (16, 2))  # neighbours, radius in pixels
_RUN = 256  # pixels coded at a time, so that all their neighbours stay in the fastest cache


def lbp(image: ArrayLike) -> Floats:
    """Uniform local binary patterns at two scales (Ojala et al. 2002).

    Parameters
    ----------
    image : (rows, columns) array
        Grey levels, at least 5 x 5.

    Returns
    -------
    (302,) array
        Histograms for 8 neighbours at radius 1 (59 bins) and 16 at radius 2 (243 bins). Each has the
        uniform codes in increasing order, then one bin for the rest, and sums to 1.

    Examples
    --------
    >>> lbp(np.zeros((25, 25))).nonzero()[0].tolist()
    [57, 300]
    """
    pixels = grey_levels(image, "LBP", 5)
    parts = []
    for points, radius in SCALES:
        codes = _lbp_codes(pixels, radius, *_circle(points, radius, pixels.shape[1]))
        parts.append(histogram(codes, radius, uniform_bins(points), points * (points - 1) + 3))
    return np.concatenate(parts)


def uniform_runs(points: int) -> NDArray[np.int64]:
    """The code whose `n` ones start at bit `r`, at `[n - 1, r]`, for `n` from 1 to `points - 1`."""
    shifted = ((1 << np.arange(1, points)) - 1)[:, None] << np.arange(points)
    return (shifted | shifted >> points) & ((1 << points) - 1)


@cache
def uniform_bins(points: int) -> NDArray[np.uint16]:
    """Each code's bin: the uniform codes in increasing order, then one bin for the rest."""
    uniform = np.sort([0, *uniform_runs(points).ravel(), (1 << points) - 1])
    bins = np.full(1 << points, len(uniform), np.uint16)
    bins[uniform] = np.arange(len(uniform))
    return bins


@cache
def _circle(points: int, radius: int, width: int) -> tuple[NDArray[np.int64], Floats]:
    """Offsets in the flattened image of the four pixels around each neighbour, and their weights."""
    angle = 2 * np.pi * np.arange(points) / points
    y, x = np.round([-radius * np.sin(angle), radius * np.cos(angle)], 5)
    rows = ((np.floor(y), 1 - y % 1), (np.ceil(y), y % 1))
    columns = ((np.floor(x), 1 - x % 1), (np.ceil(x), x % 1))
    offsets = np.stack([row * width + column for row, _ in rows for column, _ in columns], axis=1)
    weights = np.stack([a * b for _, a in rows for _, b in columns], axis=1)
    return offsets.astype(np.int64), weights


@njit(cache=True, nogil=True, fastmath={"contract"})
def _sample(flat: Floats, start: int, n: int, offsets: NDArray, weights: Floats, samples: Floats) -> None:
    """Fill `samples`, `_RUN` places to a neighbour, for the `n` pixels from `start`."""
    for p in range(len(offsets)):
        a, b = flat[start + offsets[p, 0] :], flat[start + offsets[p, 1] :]
        c, d = flat[start + offsets[p, 2] :], flat[start + offsets[p, 3] :]
        wa, wb, wc, wd = weights[p, 0], weights[p, 1], weights[p, 2], weights[p, 3]
        out = samples[p * _RUN :]
        for i in range(n):
            out[i] = wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i]


@njit(cache=True, nogil=True)
def _compare(samples: Floats, thresholds: Floats, codes: NDArray[np.uint16]) -> None:
    """Set bit `p` of each code whose neighbour `p` reaches its threshold."""
    for first in range(0, len(samples) // _RUN, 8):
        eight = samples[first * _RUN :]
        for i in range(len(codes)):
            threshold, byte = thresholds[i] - TIE, 0
            for p in range(8):
                byte |= (eight[p * _RUN + i] > threshold) << p
            codes[i] |= byte << first


@njit(cache=True, nogil=True)
def _lbp_codes(pixels: Floats, radius: int, offsets: NDArray, weights: Floats) -> NDArray[np.uint16]:
    """Each pixel's code. Rows are coded end to end as one long row, so the border's codes mean nothing."""
    flat, margin = pixels.ravel(), radius * (pixels.shape[1] + 1)
    codes = np.zeros(len(flat), np.uint16)
    samples = np.empty(len(offsets) * _RUN)
    for start in range(margin, len(flat) - margin, _RUN):
        n = min(_RUN, len(flat) - margin - start)
        _sample(flat, start, n, offsets, weights, samples)
        _compare(samples, flat[start:], codes[start : start + n])
    return codes.reshape(pixels.shape)
