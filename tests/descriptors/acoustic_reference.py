"""The acoustic descriptors in plain, vectorised float64: the tests' oracle and the benchmark's peer."""

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from tymbal.descriptors.acoustic import _BARK_EDGES_HZ, _CONTOUR_HZ, _CONTOURS_DB

KNOTS = np.array([np.interp(_BARK_EDGES_HZ[1:], _CONTOUR_HZ, contour) for contour in _CONTOURS_DB]).T
DISTANCE = np.subtract.outer(np.arange(24), np.arange(24)) + 0.474
MASKING = 10 ** ((15.81 + 7.5 * DISTANCE - 17.5 * np.sqrt(1 + DISTANCE**2)) / 10)


def sonogram(samples, rate_hz):
    n = 256 * rate_hz // 11025
    signal = 2867.2 * np.asarray(samples, float)
    segments = np.resize(signal, (max(1, len(signal) // (256 * n)), 256 * n))
    taper = np.hanning(n)
    spectra = scipy.fft.rfft(sliding_window_view(segments, n, axis=1)[:, :: n // 2] * taper)
    hz = np.arange(n // 2 + 1) * rate_hz / n
    members = (_BARK_EDGES_HZ[:-1, None] <= hz) & (hz < _BARK_EDGES_HZ[1:, None])
    weights = MASKING @ (members * np.where(hz == 0, 1, 2) / (2 * np.pi * np.sum(taper**2)))
    decibels = 10 * np.log10(np.maximum(weights @ (np.abs(spectra) ** 2).swapaxes(1, 2), 1))
    phons = np.empty_like(decibels)
    for band, knots in enumerate(KNOTS):
        far = knots[-1] + 50 * (knots[-1] - knots[-2])  # carries the last slope on
        phons[:, band] = np.interp(decibels[:, band], [*knots, far], [3, 20, 40, 60, 80, 100, 1100])
    return np.where(phons >= 40, 2 ** ((phons - 40) / 10), (phons / 40) ** 2.642)


def statistics(values):
    mean, variance = values.mean(axis=-1), values.var(axis=-1)
    deviation = np.sqrt(variance)
    z = (values - mean[..., None]) / np.where(deviation > 1e-12 * abs(mean), deviation, np.inf)[..., None]
    square = z * z
    moments = [mean, variance, (square * z).mean(axis=-1), (square * square).mean(axis=-1)]
    return np.concatenate([*moments, np.median(values, axis=-1), values.min(axis=-1), values.max(axis=-1)], -1)


def modulation(samples, rate_hz):
    return np.abs(scipy.fft.rfft(sonogram(samples, rate_hz), 512)[..., 1:61]) / 256


def ssd(samples, rate_hz):
    return statistics(sonogram(samples, rate_hz)).mean(axis=0)


def rh(samples, rate_hz):
    return np.median(modulation(samples, rate_hz).sum(axis=1), axis=0)


def mvd(samples, rate_hz):
    return statistics(modulation(samples, rate_hz).swapaxes(1, 2)).mean(axis=0)


def tssd(samples, rate_hz):
    return statistics(statistics(sonogram(samples, rate_hz)).T)


def trh(samples, rate_hz):
    return statistics(modulation(samples, rate_hz).sum(axis=1).T)
