"""Quick measurements of a clip, from which front ends are chosen and copies are found."""

import numpy as np
from numpy.typing import NDArray

from tymbal.dsp.fourier import stft_magnitude

SKETCH_SIZE = 16
_SKETCH_PERIOD = 4093
_CHANCE_RISE_DB = 9  # more than plain noise rises by chance
_PROJECTION = np.sin(np.arange(_SKETCH_PERIOD * SKETCH_SIZE) ** 2.0).reshape(-1, SKETCH_SIZE).astype(np.float32)


def nearest_power_of_two(value: float) -> int:
    """
    >>> nearest_power_of_two(700), nearest_power_of_two(750)
    (512, 1024)
    """
    return 2 ** max(0, round(np.log2(value)))


def call_band_hz(samples: NDArray[np.float32], rate_hz: int) -> NDArray[np.float64]:
    """The frequencies below which lie 1, 50 and 99 percent of the power that stands out from steady noise.

    Steady sound counts a hundredth, so a clip that holds nothing else still has a band.
    """
    window = int(np.clip(nearest_power_of_two(4 * np.sqrt(len(samples))), 32, 8192))
    power = np.square(stft_magnitude(samples - samples.mean(), window=window, hop=window).T)
    mean = power.mean(axis=0)
    some = np.sort(power[:: 1 + len(power) // 32], axis=0)
    steady = some[len(some) // 2] / np.log(2)  # the mean of noise whose median this is
    total = np.cumsum(np.maximum(mean - 1.5 * steady, 0) + 0.01 * mean + 1e-30, dtype=np.float64)
    return (np.searchsorted(total, total[-1] * np.array([0.01, 0.5, 0.99])) + 0.5) * rate_hz / window


def sketch(values: NDArray[np.floating]) -> NDArray[np.float32]:
    """A short unit vector that is nearly the same for copies of a signal at any gain or offset."""
    changes = np.zeros(len(values) + -len(values) % _SKETCH_PERIOD, np.float32)
    np.subtract(values[1:], values[:-1], out=changes[1 : len(values)])
    blocks = changes.reshape(-1, _SKETCH_PERIOD)
    projected = (1 + np.sin(np.arange(len(blocks), dtype=np.float32) ** 2) / 2) @ blocks @ _PROJECTION
    return projected / max(np.linalg.norm(projected), np.float32(1e-30))


def standing_band_hz(samples: NDArray[np.float32], rate_hz: int) -> NDArray[np.float64]:
    """The bottom, middle and top of what rises well above its own usual level, however loud the rest; NaN if nothing."""
    window = int(np.clip(nearest_power_of_two(3 * np.sqrt(len(samples))), 32, 8192))
    power = np.square(stft_magnitude(samples - samples.mean(), window=window, hop=window // 2)[1:, 1:-1]) + 1e-14
    if power.shape[1] < 8:
        return np.full(3, np.nan)
    power = power[:-2] + power[1:-1] + power[2:]
    power = power[:, :-2] + power[:, 1:-1] + power[:, 2:]
    peaks = power.max(axis=1)
    rise_db = 10 * np.log10(peaks / np.maximum(np.median(power, axis=1), 1e-6 * peaks.max()))
    excess = np.maximum(rise_db - max(_CHANCE_RISE_DB, rise_db.max() / 2), 0)
    if not excess.any():
        return np.full(3, np.nan)
    total = np.cumsum(excess)
    return (np.searchsorted(total, total[-1] * np.array([0.02, 0.5, 0.98])) + np.arange(1, 4)) * rate_hz / window
