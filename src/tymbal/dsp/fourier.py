"""The short-time Fourier transform that every image starts from."""

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from tymbal.dsp.checks import checked_samples

_BLOCK_VALUES = 1 << 16  # frames are transformed in blocks that stay in the processor's cache


def stft_magnitude(
    samples: NDArray[np.floating], *, window: int, hop: int, n_fft: int | None = None
) -> NDArray[np.float32]:
    """Magnitude spectrogram, scaled so that a full-scale sine reads 1.

    Frame `t` is centred on sample `t * hop`, with zeros beyond both ends, under a periodic Hann window.

    Parameters
    ----------
    samples : (n,) array
    window, hop : int
        Lengths in samples.
    n_fft : int, optional
        Length to which each frame is padded; `window` by default.

    Returns
    -------
    (n_fft // 2 + 1, 1 + n // hop) array, lowest frequency first and contiguous along frequency.

    Examples
    --------
    >>> sine = np.sin(2 * np.pi * np.arange(4096) / 16)
    >>> round(float(stft_magnitude(sine, window=256, hop=64)[16, 10]), 3)
    1.0
    """
    samples, n_fft = checked_samples(samples), n_fft or window
    taper = np.hanning(window + 1)[:-1]
    taper = (2 * taper / taper.sum()).astype(np.float32)
    margins = np.zeros(window, np.float32)
    padded = np.concatenate([margins[: window // 2], samples, margins[window // 2 :]], dtype=np.float32)
    frames = as_strided(padded, (1 + len(samples) // hop, window), (hop * padded.itemsize, padded.itemsize))
    magnitude = np.empty((len(frames), n_fft // 2 + 1), np.float32)
    block = max(1, _BLOCK_VALUES // n_fft)
    for start in range(0, len(frames), block):
        rows = slice(start, start + block)
        np.abs(scipy.fft.rfft(frames[rows] * taper, n_fft, overwrite_x=True), out=magnitude[rows])
    return magnitude.T
