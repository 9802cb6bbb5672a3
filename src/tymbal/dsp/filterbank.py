"""Triangular bands whose spacing suits the calls."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

SILENCE_DB = -140.0


def band_edges_hz(bands: int, fmin_hz: float, fmax_hz: float, knee_hz: float) -> NDArray[np.float64]:
    """`bands + 2` frequencies, spaced evenly below the knee and by ratios above it.

    A knee of 700 Hz gives the mel scale. Band `b` rises from edge `b` to its centre, edge `b + 1`.

    >>> band_edges_hz(2, 0, 700, 100).round().tolist()
    [0.0, 100.0, 300.0, 700.0]
    """
    return np.geomspace(fmin_hz + knee_hz, fmax_hz + knee_hz, bands + 2) - knee_hz


@lru_cache(maxsize=32)
def band_weights(
    bins: int, rate_hz: int, bands: int, fmin_hz: float, fmax_hz: float, knee_hz: float
) -> NDArray[np.float32]:
    """Each band's weights on the bins up to the last that is used; all 0 if the rate cannot hold the band.

    They sum to 1. A band narrower than a bin interpolates its neighbours.
    """
    edges = band_edges_hz(bands, fmin_hz, fmax_hz, knee_hz)[:, None] * 2 * (bins - 1) / rate_hz
    offsets = np.arange(min(bins, int(edges[-1, 0]) + 2)) - edges[1:-1]
    widths = np.maximum(np.diff(edges, axis=0), 1)
    weights = np.maximum(0, 1 - np.maximum(-offsets / widths[:-1], offsets / widths[1:]))
    weights[edges[1:-1, 0] > bins - 1] = 0
    return (weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-30)).astype(np.float32)
