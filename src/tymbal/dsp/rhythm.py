"""How fast the level rises and falls around each frame, which tells a trill from a whistle at the same pitch."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

# Chosen under "Accuracy" in docs/search.md. Half the columns score the same; twice those or the groups, less.
GROUPS = 12  # of bands
_COLUMNS = 128
_EDGES = np.array([1, 2, 3, 4, 5, 7, 9, 13, 18, 25, 34, 46, 65])  # FFT bins, spaced about by ratio
_RANGE_DB = 40
_NOISE_POWER = 30  # added throughout, so that the flicker of plain noise counts for little


def local_modulation(rises: NDArray[np.float32], centres: NDArray[np.intp]) -> NDArray[np.float32]:
    """The log modulation spectrum around each of these columns, in (bands, columns) dB above the background.

    Returns
    -------
    (centres, rates, GROUPS) array

    Examples
    --------
    >>> rises = np.zeros((24, 300), np.float32)
    >>> rises[6] = 10 + 10 * np.sin(2 * np.pi * np.arange(300) / 16)  # 8 cycles in a window, in the fourth group
    >>> np.argwhere((found := local_modulation(rises, np.array([150]))) == found.max()).tolist()
    [[0, 5, 3]]
    """
    envelopes = rises.clip(0, _RANGE_DB).reshape(GROUPS, -1, rises.shape[1]).mean(axis=1)
    windows = sliding_window_view(np.pad(envelopes, ((0, 0), (_COLUMNS // 2,) * 2)), _COLUMNS, axis=1)[:, centres]
    power = np.abs(np.fft.rfft((windows - windows.mean(axis=2, keepdims=True)) * np.hanning(_COLUMNS))) ** 2
    by_rate = np.add.reduceat(power, _EDGES[:-1], axis=2) / np.diff(_EDGES)
    return np.log(by_rate + _NOISE_POWER, dtype=np.float32).transpose(1, 2, 0)
