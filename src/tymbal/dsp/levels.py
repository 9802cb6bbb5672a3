"""Band levels on a grid of seconds and hertz, the same at any sample rate that holds the bands."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

SILENCE_DB = -140.0  # the level given to digital silence: about the rounding noise of 24-bit audio
_BLOCK_VALUES = 3 << 16  # columns are transformed in blocks that stay in the processor's cache
_STRIP_BANDS = 16
_QUICK_SIXTEENTHS = (9, 10, 12, 15, 16)


def levels_on_grid(
    samples: NDArray[np.float32],
    *,
    rate_hz: int,
    hop_s: float,
    window_s: float,
    bands: int,
    fmin_hz: float,
    fmax_hz: float,
    knee_hz: float,
) -> NDArray[np.float32]:
    """Mean power in each band, in dB below a full-scale sine, without resampling.

    Returns
    -------
    (bands, columns) array, lowest band first. Column `j` is centred on `(j + 0.5) * hop_s`, to the nearest sample.
    Bands above half the rate are silent.

    Examples
    --------
    >>> grid = dict(hop_s=0.01, window_s=0.02, bands=8, fmin_hz=0, fmax_hz=2000, knee_hz=500)
    >>> sines = {rate: np.sin(np.arange(rate, dtype=np.float32) * 2000 * np.pi / rate) for rate in (8000, 22050)}
    >>> [round(float(levels_on_grid(sine, rate_hz=rate, **grid)[:, 50].max())) for rate, sine in sines.items()]
    [-6, -6]
    """
    window = max(round(window_s * rate_hz), 4)
    n_fft = _quick_length(window)
    taper = np.hanning(window + 1)[:-1]
    taper = (2 * n_fft * taper / taper.sum()).astype(np.float32)
    strips = _strips(n_fft // 2 + 1, rate_hz, bands, fmin_hz, fmax_hz, knee_hz)

    offset = samples[:: 1 + len(samples) // 4099].mean()

    columns = max(round(len(samples) / rate_hz / hop_s), 1)
    centres = np.minimum(np.rint((np.arange(columns) + 0.5) * hop_s * rate_hz).astype(np.intp), len(samples))
    power = np.empty((bands, columns), np.float32)
    block = max(_BLOCK_VALUES // n_fft, 1)
    tapered = np.zeros((min(block, columns), n_fft), np.float32)
    for at in range(0, columns, block):
        starts = centres[at : at + block] - window // 2
        heard = _mirrored(samples, starts[0], starts[-1] + window) - offset
        frames = np.ndarray((len(heard) - window + 1, window), heard.dtype, heard, strides=heard.strides * 2)
        np.multiply(frames[starts - starts[0]], taper, out=tapered[: len(starts), :window])
        # NumPy stays in single precision only when it scales the result.
        spectra = np.abs(np.fft.rfft(tapered[: len(starts)], norm="forward")) ** 2
        for rows, bins, weights in strips:
            np.matmul(weights, spectra[:, bins].T, out=power[rows, at : at + block])
    return as_decibels(power)


def _mirrored(samples: NDArray[np.float32], first: int, stop: int) -> NDArray[np.float32]:
    """A slice that may pass either end, where the sound is mirrored: a step there would look like a click.

    >>> _mirrored(np.arange(4), -2, 3).tolist(), _mirrored(np.arange(4), 3, 8).tolist()
    ([2, 1, 0, 1, 2], [3, 2, 1, 0, 1])
    """
    last = len(samples) - 1
    if first >= 0 and stop <= len(samples):
        return samples[first:stop]
    beyond = np.arange(first, 0), np.arange(len(samples), stop)
    before, after = (samples[last - abs(places % max(2 * last, 1) - last)] for places in beyond)
    return np.concatenate([before, samples[max(first, 0) : stop], after])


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


@lru_cache(maxsize=32)
def _strips(
    bins: int, rate_hz: int, bands: int, fmin_hz: float, fmax_hz: float, knee_hz: float
) -> list[tuple[slice, slice, NDArray[np.float32]]]:
    """The `band_weights` of a few bands at a time, on just the bins that they use, which is several times as quick."""
    weights, strips = band_weights(bins, rate_hz, bands, fmin_hz, fmax_hz, knee_hz), []
    for rows in (slice(first, first + _STRIP_BANDS) for first in range(0, bands, _STRIP_BANDS)):
        used = np.flatnonzero(weights[rows].any(axis=0))
        own = slice(used[0], used[-1] + 1) if len(used) else slice(1)
        strips.append((rows, own, weights[rows, own].copy()))
    return strips


def stretched(levels: NDArray[np.float32], *, range_db: float) -> NDArray[np.float32]:
    """Levels as a picture in 0..1, highest band on top, from the noise floor to the peak.

    The floor is the level below which a fifth of the pixels lie, and at most `range_db` under the peak.
    """
    peak = levels.max()
    floor = max(np.partition(levels, levels.size // 5, axis=None)[levels.size // 5], peak - range_db)
    return np.maximum(levels[::-1] - floor, 0) / np.float32(peak - floor + 1e-3)


def as_decibels(power: NDArray[np.float32]) -> NDArray[np.float32]:
    """Power as levels, no lower than `SILENCE_DB`. The array is overwritten."""
    power += np.float32(10 ** (SILENCE_DB / 10))
    return np.multiply(np.log(power, out=power), np.float32(10 / np.log(10)), out=power)


def as_power(levels: NDArray[np.floating]) -> NDArray[np.float32]:
    return np.exp(np.multiply(levels, np.log(10) / 10, dtype=np.float32))


def _quick_length(window: int) -> int:
    """The least even length with small factors that holds the window.

    >>> _quick_length(512), _quick_length(557), _quick_length(5)
    (512, 576, 18)
    """
    sixteenth = max(2 ** (window - 1).bit_length() // 16, 2)
    return next(number * sixteenth for number in _QUICK_SIXTEENTHS if number * sixteenth >= window)
