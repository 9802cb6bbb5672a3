"""What the visual descriptors share: the check of their input, the width of a tie, and counting."""

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray

from tymbal.errors import DataError

Floats = NDArray[np.float64]

TIE = 1e-9  # grey levels; floored spectrograms are full of ties, which rounding must not decide


def grey_levels(image: ArrayLike, descriptor: str, min_side: int) -> Floats:
    """A checked copy of a grey image: float64, row by row in memory."""
    found = np.asarray(image)
    if found.ndim != 2 or found.dtype.kind not in "buif":
        raise DataError(
            f"{descriptor} needs a 2-D array of real grey levels, but found shape {found.shape} and type {found.dtype}."
        )
    if min(found.shape) < min_side:
        raise DataError(
            f"{descriptor} needs at least {min_side} x {min_side} pixels, "
            f"but found {found.shape[0]} x {found.shape[1]}. Use a larger image or a longer clip."
        )
    if found.dtype.kind == "f" and not np.isfinite(found).all():
        raise DataError(
            f"{descriptor} needs finite grey levels, but found {np.sum(~np.isfinite(found))} NaN or infinite "
            "pixels. Put a floor under the magnitudes before taking their logarithm."
        )
    return np.array(found, np.float64, order="C")


@njit(cache=True, nogil=True)
def histogram(codes: NDArray[np.uint16], border: int, bin_of: NDArray[np.uint16], bins: int) -> Floats:
    """Share of the pixels, inside a border, whose code falls in each bin."""
    height, width = codes.shape
    tallies = np.zeros((bins, 4), np.uint32)  # four, so that a run of one code does not wait on one counter
    for y in range(border, height - border):
        row = codes[y, border : width - border]
        for x in range(len(row)):
            tallies[bin_of[row[x]], x & 3] += 1
    shares = np.zeros(bins)
    for b in range(bins):
        for lane in range(4):
            shares[b] += tallies[b, lane]
        shares[b] /= (height - 2 * border) * (width - 2 * border)
    return shares
