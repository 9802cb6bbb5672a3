"""Correlation with small kernels, several times faster than SciPy's."""

import numpy as np
from numba import njit

from tymbal.descriptors.grey import Floats

_RUN = 1024  # about this many sums are built up at a time, in the fastest cache


def correlate(image: Floats, kernel: Floats, out: Floats | None = None) -> Floats:
    """Correlate wherever the 2-D kernel fits inside the image. Pad first to keep the size.

    >>> correlate(np.arange(6.0).reshape(2, 3), np.array([[1.0, 10.0]])).tolist()
    [[10.0, 21.0], [43.0, 54.0]]
    """
    if out is None:
        out = np.empty((image.shape[0] - kernel.shape[0] + 1, image.shape[1] - kernel.shape[1] + 1))
    _correlate(np.ascontiguousarray(image), np.array(kernel, np.float64, order="C"), out)
    return out


@njit(cache=True, nogil=True, fastmath={"contract"})
def _correlate(image: Floats, kernel: Floats, out: Floats) -> None:
    """Treat a few rows as one long row, and add four taps to it in each pass."""
    flat, stride = image.ravel(), image.shape[1]
    height, width = out.shape
    taps = -(-kernel.size // 4) * 4
    offsets, weights = np.zeros(taps, np.int64), np.zeros(taps)
    for tap in range(kernel.size):
        y, x = divmod(tap, kernel.shape[1])
        offsets[tap], weights[tap] = y * stride + x, kernel[y, x]
    band = max(1, _RUN // stride)
    sums = np.zeros(band * stride)
    for top in range(0, height, band):
        rows, source = min(band, height - top), flat[top * stride :]
        for t in range(0, taps, 4):
            a, b = source[offsets[t] :], source[offsets[t + 1] :]
            c, d = source[offsets[t + 2] :], source[offsets[t + 3] :]
            wa, wb, wc, wd = weights[t], weights[t + 1], weights[t + 2], weights[t + 3]
            for i in range((rows - 1) * stride + width):
                sums[i] = (sums[i] if t else 0.0) + wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i]
        for y in range(rows):
            row, target = sums[y * stride :], out[top + y]
            for x in range(width):
                target[x] = row[x]
