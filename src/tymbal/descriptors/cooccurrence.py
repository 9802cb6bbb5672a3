"""Rotation-invariant co-occurrence of adjacent local binary patterns (RIC-LBP)."""

import math

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray

from tymbal.descriptors.grey import TIE, Floats, grey_levels, histogram

_SCALES = ((1, 2), (2, 4), (4, 8))  # a pattern's radius, and the distance between a pair, in pixels


def ric_lbp(image: ArrayLike) -> Floats:
    """Rotation-invariant co-occurrence of four-neighbour LBPs at three scales (Nosaka et al. 2012).

    Parameters
    ----------
    image : (rows, columns) array
        Grey levels, at least 25 x 25.

    Returns
    -------
    (408,) array
        For each scale a histogram of 136 classes of pairs, over four directions, that sums to 1.

    Examples
    --------
    >>> ric_lbp(np.zeros((25, 25))).nonzero()[0].tolist()
    [0, 136, 272]
    """
    pixels = grey_levels(image, "RIC-LBP", 25)
    pair = np.arange(256)
    half_turned = (pair & 3) << 6 | (pair & 12) << 2 | (pair & 48) >> 2 | pair >> 6
    classes = np.unique(np.minimum(pair, half_turned), return_inverse=True)[1].astype(np.uint16)
    parts = []
    for radius, distance in _SCALES:
        a, b = math.ceil(radius / math.sqrt(2)), math.ceil(distance / math.sqrt(2))
        around = [(-a, -a), (-radius, 0), (-a, a), (0, radius), (a, a), (radius, 0), (a, -a), (0, -radius)]
        partners = [(0, distance), (b, b), (distance, 0), (b, -b)]
        to_flat = np.array([pixels.shape[1], 1], np.int64)
        pairs = _pairs(pixels, around @ to_flat, partners @ to_flat)
        parts.append(np.mean([histogram(codes, radius + distance, classes, 136) for codes in pairs], axis=0))
    return np.concatenate(parts)


@njit(cache=True, nogil=True)
def _pairs(pixels: Floats, around: NDArray[np.int64], partners: NDArray[np.int64]) -> NDArray[np.uint16]:
    """Each pixel's pair of patterns in four directions. Rows run end to end, so the border means nothing."""
    flat, margin = pixels.ravel(), np.abs(around).max()
    n = len(flat) - 2 * margin
    centre, brighter = flat[margin:], np.zeros((8, len(flat)), np.uint8)
    for j in range(8):
        neighbour, bit = flat[margin + around[j] :], brighter[j, margin:]
        for i in range(n):
            bit[i] = neighbour[i] - centre[i] >= TIE
    pattern, pairs = np.zeros(len(flat), np.uint8), np.zeros((4, len(flat)), np.uint16)
    for k in range(4):
        a, b, c, d = brighter[k + 1], brighter[k + 3], brighter[(k + 5) % 8], brighter[(k + 7) % 8]
        for i in range(len(flat)):
            pattern[i] = 8 * a[i] + 4 * b[i] + 2 * c[i] + d[i]
        partner, pair = pattern[partners[k] :], pairs[k]
        for i in range(len(partner)):
            pair[i] = 16 * pattern[i] + partner[i]
    return pairs.reshape((4, *pixels.shape))
