"""Spectra of LBP histograms: LBP-HF and its ensemble, ELHF."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray
from scipy.fft import dct, fft

from tymbal.descriptors.grey import Floats
from tymbal.descriptors.patterns import SCALES, lbp, uniform_bins, uniform_runs
from tymbal.errors import DataError

_DB4 = (  # Daubechies' scaling filter with four vanishing moments
    0.2303778133088965,
    0.7148465705529157,
    0.6308807679298589,
    -0.027983769416859854,
    -0.18703481171909309,
    0.030841381835560764,
    0.0328830116668852,
    -0.010597401785069032,
)


def lbp_hf(image: ArrayLike) -> Floats:
    """LBP histogram Fourier features, which ignore quarter turns (Ahonen et al. 2009).

    Parameters
    ----------
    image : (rows, columns) array
        Grey levels, at least 5 x 5.

    Returns
    -------
    (176,) array
        For each scale of `lbp` (38 + 138): for each length of a run of ones, the DFT magnitudes over the
        run's starting bit; then the all-zeros, all-ones and non-uniform bins.

    Examples
    --------
    >>> np.allclose(lbp_hf(np.tri(25)), lbp_hf(np.rot90(np.tri(25))))
    True
    """
    return lbp_hf_from(lbp(image))


def lbp_hf_from(histograms: ArrayLike) -> Floats:
    """`lbp_hf` from the (302,) result of `lbp`, without another pass over the image."""
    return _spectra(histograms, lambda rows: _half(fft(rows)))


def elhf(image: ArrayLike) -> tuple[Floats, ...]:
    """Six variants of `lbp_hf`, each for its own classifier. All start from plain, not ternary, LBP.

    Parameters
    ----------
    image : (rows, columns) array
        Grey levels, at least 5 x 5.

    Returns
    -------
    tuple of six vectors
        By their transform: half a DFT (`lbp_hf` itself); half a DCT; then, after one db4 wavelet step,
        half a DFT, half a DCT, a whole DFT and a whole DCT.

    Examples
    --------
    >>> [len(member) for member in elhf(np.tri(25))]
    [176, 176, 124, 124, 220, 220]
    """
    return elhf_from(lbp(image))


def elhf_from(histograms: ArrayLike) -> tuple[Floats, ...]:
    """`elhf` from the (302,) result of `lbp`, without another pass over the image."""
    return (
        lbp_hf_from(histograms),
        _spectra(histograms, lambda rows: _half(dct(rows, norm="ortho"))),
        _spectra(histograms, lambda rows: _half(fft(_wavelet_step(rows)))),
        _spectra(histograms, lambda rows: _half(dct(_wavelet_step(rows), norm="ortho"))),
        _spectra(histograms, lambda rows: fft(_wavelet_step(rows))),
        _spectra(histograms, lambda rows: dct(_wavelet_step(rows), norm="ortho")),
    )


def _spectra(histograms: ArrayLike, transform: Callable[[Floats], NDArray]) -> Floats:
    """Magnitudes of a transform over the starting bit of each run length, and the three other bins."""
    shares = np.asarray(histograms, np.float64)
    if shares.shape != (302,) or not np.isfinite(shares).all():
        raise DataError(
            "LBP-HF and ELHF need the 302 finite values that lbp returns, "
            f"but found {np.isfinite(shares).sum()} in an array of shape {shares.shape}."
        )
    parts = []
    for (points, _), scale in zip(SCALES, (shares[:59], shares[59:]), strict=True):
        rows = scale[uniform_bins(points)[uniform_runs(points)]]
        parts += [np.abs(transform(rows)).ravel(), scale[[0, -2, -1]]]
    return np.concatenate(parts)


def _half(rows: NDArray) -> NDArray:
    return rows[:, : rows.shape[1] // 2 + 1]


def _wavelet_step(rows: Floats) -> Floats:
    """The approximation from one db4 step along each row, extended symmetrically."""
    extended = np.hstack([rows[:, 5::-1], rows, rows[:, :-7:-1]])
    return sliding_window_view(extended, len(_DB4), axis=1)[:, ::2] @ _DB4
