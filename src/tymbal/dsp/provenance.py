"""What a clip's samples show of how it was stored: its padding, its bandwidth, its noise floor and its bit depth."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tymbal.dsp.levels import as_decibels

_PADDING = 2.0**-20  # of the peak, or -120 dB: a lossy codec does not give zeros back exactly
_WINDOW, _FRAMES = 512, 24  # more of either would place an edge better, and take longer for every clip
_NOISE_WINDOW = 128  # longer would follow a background's spectrum more closely, and its chance ripples too
_NOISE_FRAMES = 256  # at most; their median is then within half a decibel, and more would only take longer
# An edge is a fall of this much within this many of the 256 bins. Codecs and resamplers fall further, while a call that
# ends as sharply is rare. A lower height would find the edges of quieter files, and more calls with them. Judgements.
_EDGE_DB, _EDGE_BINS = 20, 12


def unpadded(samples: NDArray[np.float32]) -> NDArray[np.float32]:
    """The samples without digital silence at either end. Nothing but silence is left as it is.

    >>> unpadded(np.array([0, 0, 1, 0, -1, 0], np.float32)).tolist()
    [1.0, 0.0, -1.0]
    """
    return samples[_sounding(samples)]


def padded_with_background(samples: NDArray[np.float32]) -> NDArray[np.float32]:
    """The samples with noise in place of digital silence at either end. It has the steady spectrum of the rest."""
    rest = samples[sounding := _sounding(samples)]
    if len(rest) == len(samples) or len(rest) < _NOISE_WINDOW:
        return samples
    taper, offset = np.hanning(_NOISE_WINDOW), rest.mean()
    frames = sliding_window_view(rest, _NOISE_WINDOW)[:: max(_NOISE_WINDOW // 2, 1 + len(rest) // _NOISE_FRAMES)]
    power = np.median(np.abs(np.fft.rfft((frames - offset) * taper)) ** 2, axis=0) / (np.log(2) * taper @ taper)
    response = (np.fft.fftshift(np.fft.irfft(np.sqrt(power))) * taper).astype(np.float32)
    white = np.random.default_rng(len(rest)).standard_normal(len(samples) - len(rest) + _NOISE_WINDOW - 1, np.float32)
    return np.insert(np.convolve(white, response, "valid") + offset, sounding.start, rest)


def _sounding(samples: NDArray[np.float32]) -> slice:
    least = _PADDING * max(samples.max(), -samples.min())
    if min(abs(samples[0]), abs(samples[-1])) > least:
        return slice(0, len(samples))
    sounding = np.abs(samples) > least
    return slice(sounding.argmax(), len(samples) - sounding[::-1].argmax())


def steady_spectrum_db(samples: NDArray[np.float32]) -> NDArray[np.float32]:
    """The median level of some frames, in even steps from 0 Hz to half the sample rate."""
    starts = np.linspace(0, max(len(samples) - _WINDOW, 0), min(1 + len(samples) // _WINDOW, _FRAMES)).astype(int)
    frames = samples[starts[:, None] + np.arange(min(len(samples), _WINDOW))]
    taper = np.hanning(frames.shape[1] + 2)[1:-1].astype(np.float32) ** 2  # leaks too little to fill an empty band
    spectra = np.fft.rfft((frames - frames.mean()) * (taper / taper.sum()), _WINDOW)
    return as_decibels(np.sort(np.abs(spectra), axis=0)[len(frames) // 2] ** 2)


def filled_share(steady_db: NDArray[np.float32]) -> float:
    """The share of a `steady_spectrum_db` below the edge that a codec or a lower sample rate left; 1 without one.

    >>> filled_share(np.repeat([-60.0, -110.0], [129, 128])), filled_share(np.linspace(-20, -110, 257))
    (0.5, 1.0)
    """
    above = np.maximum.accumulate(steady_db[::-1])[::-1]
    # A tone also falls steeply, but it does not fill the stretch below it.
    below = np.sort(sliding_window_view(steady_db, 2 * _EDGE_BINS))[:, _EDGE_BINS // 2]
    falls = below[:-_EDGE_BINS] - above[3 * _EDGE_BINS - 1 :]
    if falls.max() < _EDGE_DB:
        return 1.0
    floor_db = below[np.flatnonzero(falls >= _EDGE_DB)[-1]]
    return float(np.flatnonzero(steady_db >= floor_db - 3)[-1] / (len(steady_db) - 1))


def bit_depth(samples: NDArray[np.float32]) -> int:
    """8, 16 or 24 if the samples are integers of that size, and otherwise 32.

    >>> bit_depth(np.array([3, -5], np.float32) / 2**15)
    16
    """
    some = samples[:: 1 + len(samples) // 256]
    return next((bits for bits in (8, 16, 24) if not (some * 2 ** (bits - 1) % 1).any()), 32)
