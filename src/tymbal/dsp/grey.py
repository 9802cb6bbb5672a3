"""Spectrograms as grey images on an absolute scale."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tymbal.dsp.checks import checked_magnitude
from tymbal.errors import DataError


def grey_levels(magnitude: ArrayLike, *, floor_db: float) -> NDArray[np.uint8]:
    """Draw a spectrogram linearly in decibels, from black at the floor to white at full scale.

    Nothing is normalised, so a louder clip is a brighter image (Nanni et al. 2020, section 3.2.1).

    Parameters
    ----------
    magnitude : (frequency, time) array
        Lowest frequency first, with a full-scale sine at 1, as `stft_magnitude` gives it.
    floor_db : float
        The level drawn as 0, in dBFS. The paper uses -70, -90 and -120.

    Returns
    -------
    (frequency, time) C-contiguous array, highest frequency on top.

    Examples
    --------
    >>> grey_levels([[1.0, 0.1], [0.001, 0.0]], floor_db=-70).tolist()
    [[36, 0], [255, 182]]
    """
    if not -750 <= floor_db < 0:  # float32 ends near -758 dB
        raise DataError(f"floor_db is {floor_db}. Give a level below 0 dBFS, down to -750, such as -90.")
    level = np.clip(checked_magnitude(magnitude), 10 ** (float(floor_db) / 20), 1)
    np.log(level, out=level)
    level *= float(255 * 20 / np.log(10) / -floor_db)
    level += 255.5  # the half makes the cast round to nearest
    return np.ascontiguousarray(level.astype(np.uint8)[::-1])
