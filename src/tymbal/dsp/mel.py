"""Log-mel images and their rates of change, as Xie and Zhu use them."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

_DELTA_WIDTH = 9


def log_mel(magnitude: NDArray[np.float32], *, rate_hz: int, bands: int, fmin_hz: float = 0) -> NDArray[np.float32]:
    """Power in dB in Slaney's mel bands from `fmin_hz` to half the rate, lowest first, floored at -100 dB.

    Parameters
    ----------
    magnitude : (bins, frames) array

    Examples
    --------
    >>> log_mel(np.zeros((513, 3), np.float32), rate_hz=22050, bands=120)[0].round().tolist()
    [-100.0, -100.0, -100.0]
    """
    power = _filters(len(magnitude), rate_hz, bands, fmin_hz) @ np.square(magnitude)
    return 10 * np.log10(np.maximum(power, np.float32(1e-10)))


def delta(image: NDArray[np.float32], *, order: int) -> NDArray[np.float32]:
    """The first or second derivative along time, from a polynomial fitted to nine frames."""
    from scipy.signal import savgol_filter

    return savgol_filter(image, _DELTA_WIDTH, polyorder=order, deriv=order, axis=-1)


@lru_cache(maxsize=8)
def _filters(bins: int, rate_hz: int, bands: int, fmin_hz: float) -> NDArray[np.float32]:
    """Triangles of equal area. The scale has 15 even steps up to 1 kHz, then 27 for each factor of 6.4."""
    ends = np.array([fmin_hz, rate_hz / 2]) / 1000
    low, high = 15 * np.minimum(ends, 1) + 27 * np.log(np.maximum(ends, 1)) / np.log(6.4)
    mels = np.linspace(low, high, bands + 2)
    edges = 1000 * np.where(mels < 15, mels / 15, 6.4 ** ((mels - 15) / 27))
    frequencies = np.linspace(0, rate_hz / 2, bins)
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    return np.array([np.interp(frequencies, own, [0, 2 / (own[2] - own[0]), 0]) for own in corners], np.float32)
