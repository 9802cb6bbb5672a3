"""Binary patterns on a circle of neighbours: LBP and the adaptive hybrid pattern."""

from functools import cache
from statistics import NormalDist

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


def ahp(image: ArrayLike, *, local_deviation: bool = False) -> Floats:
    """Adaptive hybrid pattern with five levels, at the two scales of `lbp` (Zhu et al. 2015).

    The authors' code leaves the codes of the last rows and columns unmapped; here every pixel is mapped.

    Parameters
    ----------
    image : (rows, columns) array
        Grey levels, at least 5 x 5.
    local_deviation : bool
        Scale the local thresholds by the neighbours' standard deviation, so that all patterns ignore gain.
        The default is their variance, as in the authors' code.

    Returns
    -------
    (336,) array
        Twelve rotation-invariant uniform histograms of 10 bins, then twelve of 18. In each dozen, four
        thresholds lie about the centre pixel by the local spread, four about it by the image's deviation,
        and four about the image's mean.

    Examples
    --------
    >>> ahp(np.zeros((25, 25)))[:10].tolist()
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0]
    """
    pixels = grey_levels(image, "AHP", 5)
    pixels -= pixels.mean()
    deviation = pixels.std(ddof=1)
    fifths = np.arange(1, 5) / 5
    laplace = np.sign(0.5 - fifths) * np.log(1 - abs(2 * fifths - 1)) / np.sqrt(2)
    normal = np.array([NormalDist().inv_cdf(fifth) for fifth in fifths])
    rules = np.array(
        [(1, -cut, 0) for cut in laplace]
        + [(1, 0, -cut * deviation) for cut in laplace]
        + [(0, 0, -cut * deviation) for cut in normal]
    )
    parts = []
    for points, radius in SCALES:
        circle = _circle(points, radius, pixels.shape[1])
        for codes in _ahp_codes(pixels, radius, *circle, rules, bool(local_deviation)):
            parts.append(histogram(codes, radius, _rotation_invariant_bins(points), points + 2))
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
def _rotation_invariant_bins(points: int) -> NDArray[np.uint16]:
    """Each code's bin: its number of ones if it is uniform, then one bin for the rest."""
    bins = np.full(1 << points, points + 1, np.uint16)
    bins[uniform_runs(points)] = np.arange(1, points)[:, None]
    bins[[0, -1]] = 0, points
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


@njit(cache=True, nogil=True, fastmath={"contract"})
def _spread(samples: Floats, root: bool, spread: Floats) -> None:
    """Fill `spread` with the variance of each pixel's neighbours, or its root."""
    points = len(samples) // _RUN
    mean = np.zeros(_RUN)
    for p in range(points):
        sample = samples[p * _RUN :]
        for i in range(_RUN):
            mean[i] += sample[i]
    for i in range(_RUN):
        mean[i] *= 1 / points
        spread[i] = 0
    for p in range(points):
        sample = samples[p * _RUN :]
        for i in range(_RUN):
            spread[i] += (sample[i] - mean[i]) ** 2 * (1 / points)
    if root:
        for i in range(_RUN):
            spread[i] = np.sqrt(spread[i])


@njit(cache=True, nogil=True)
def _ahp_codes(
    pixels: Floats, radius: int, offsets: NDArray, weights: Floats, rules: Floats, root: bool
) -> NDArray[np.uint16]:
    """A code image for each rule: the threshold as multiples of the centre, the local spread and 1."""
    flat, margin = pixels.ravel(), radius * (pixels.shape[1] + 1)
    codes = np.zeros((len(rules), len(flat)), np.uint16)
    samples, spread, thresholds = np.zeros(len(offsets) * _RUN), np.zeros(_RUN), np.zeros(_RUN)
    for start in range(margin, len(flat) - margin, _RUN):
        n, centre = min(_RUN, len(flat) - margin - start), flat[start:]
        _sample(flat, start, n, offsets, weights, samples)
        _spread(samples, root, spread)
        for k in range(len(rules)):
            a, b, c = rules[k, 0], rules[k, 1], rules[k, 2]
            for i in range(n):
                thresholds[i] = a * centre[i] + b * spread[i] + c
            _compare(samples, thresholds, codes[k, start : start + n])
    return codes.reshape((len(rules), *pixels.shape))
