"""Where exactly a call lies in a short sound, and where a sound holds a copy of another."""

import numpy as np
from numpy.typing import NDArray

from tymbal.dsp.salience import GRAIN_DB, background_db, excess

_Array = NDArray[np.float32]
_EDGE = 0.1  # of a call's greatest excess, at which it ends. Lower takes in more of its echo.
# The excess is averaged over this share of a call, and the call ends no lower than a factor above a quantile of it.
# That keeps noise out of faint calls on boobook and nbm. More of either would cut the calls of nips4b short.
_SMOOTHING, _NOISE_FACTOR, _NOISE_QUANTILE = 1 / 8, 3, 0.3
_SAME = 0.98  # the correlation from which two sounds are one; repeats of one call in their own noise stay well below


def call_columns(levels: _Array, bands: slice, within: slice, usual: int) -> tuple[int, int] | None:
    """The first column and the stop of the call that is clearest `within` these columns; None if nothing stands out.

    Calls are about `usual` columns long. Gaps of half of that are bridged, as far as that on either side.

    >>> levels = np.zeros((16, 100), np.float32)
    >>> levels[4, [*range(30, 38), *range(42, 50), 70]] = 20
    >>> call_columns(levels, slice(2, 8), slice(32, 36), 20), call_columns(levels, slice(8, 12), slice(32, 36), 20)
    ((29, 51), None)
    """
    excesses = excess(levels[bands], background_db(levels)[bands] + GRAIN_DB)
    if not excesses[within].any():
        return None
    length = int(_SMOOTHING * usual) | 1
    excesses = np.convolve(np.pad(excesses, length // 2), np.full(length, 1 / length, np.float32), "valid")
    peak = within.start + int(excesses[within].argmax())
    noise = _NOISE_FACTOR * np.quantile(excesses, _NOISE_QUANTILE)
    loud = np.flatnonzero(excesses >= np.clip(noise, _EDGE * excesses[peak], excesses[peak] / 2))
    loud = loud[np.abs(loud - peak) <= usual]
    runs = np.cumsum(np.diff(loud, prepend=loud[0]) > 1 + usual / 2)
    own = loud[runs == runs[np.searchsorted(loud, peak)]]
    return int(own[0]), int(own[-1]) + 1


def find_copy(samples: _Array, part: _Array) -> int | None:
    """Where `part` starts in these samples, if it was cut from them at whatever gain.

    >>> noise = np.random.default_rng(0).normal(size=900).astype(np.float32)
    >>> find_copy(noise[:600], 3 * noise[200:400]), find_copy(noise[:600], noise[700:])
    (200, None)
    """
    if len(part) > len(samples):
        return None
    size = 1 << (len(samples) - 1).bit_length()
    products = np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(part, size).conj(), size)
    sums = np.r_[0, np.cumsum(np.square(samples, dtype=float))]
    energies = (sums[len(part) :] - sums[: -len(part)]).clip(1e-6 * sums[-1]) * np.square(part, dtype=float).sum()
    return next(iter(np.flatnonzero(products[: len(energies)] > _SAME * np.sqrt(energies)).tolist()), None)
