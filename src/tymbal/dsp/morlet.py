"""The Morlet filter banks of the scattering transform, as ScatNet lays them out for audio."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

WIDTH_UNIT = 2 / np.sqrt(3)


class MorletBank(NamedTuple):
    """Wavelets from the highest frequency down: centres in radians per sample, time widths in samples."""

    centres: NDArray[np.float64]
    widths: NDArray[np.float64]
    gain: float

    def response(self, wavelets: NDArray[np.intp], radians: NDArray[np.float64]) -> NDArray[np.float64]:
        """Frequency responses of the listed wavelets, a row for each. Every one is 0 at frequency 0."""
        centre, width = self.centres[wavelets, None], self.widths[wavelets, None]
        return self.gain * (_bell(radians - centre, width) - _bell(centre, width) * _bell(radians, width))


def morlet_bank(per_octave: int, averaging: int) -> MorletBank:
    """Wavelets spaced by ratio until they grow as long as `averaging` allows, then evenly down to 0 Hz.

    >>> len(morlet_bank(8, 512).centres), len(morlet_bank(1, 512).centres)
    (44, 9)
    """
    ratio = 2 ** (-1 / per_octave)
    stretch = 2 if per_octave == 1 else 1
    count = 1 + round(per_octave * np.log2(averaging * stretch / (4 * per_octave)))
    scales = ratio ** np.arange(count)
    centres = np.pi / 2 * (1 + ratio) * scales
    widths = WIDTH_UNIT / (2 * (1 - ratio) * scales)

    gap = stretch * WIDTH_UNIT / (4 * widths[0])
    extra = round((ratio - gap) / (1 - ratio))
    drops = np.linspace(0, np.pi * ratio**count * (1 - gap / ratio), extra + 1)[1:]
    bank = MorletBank(np.r_[centres, centres[-1] - drops], np.pad(widths, (0, extra), mode="edge"), 1.0)

    power = np.square(bank.response(np.arange(count), np.linspace(0, np.pi, 2048))).sum(axis=0)
    return bank._replace(gain=float(np.sqrt(2 / power.max())))


def _bell(radians: NDArray[np.float64], width: NDArray[np.float64]) -> NDArray[np.float64]:
    """The spectrum of a sampled Gaussian. Beyond the two nearest periods, its tails are below 1e-11."""
    phase = radians % (2 * np.pi)
    return np.exp(-0.5 * (width * phase) ** 2) + np.exp(-0.5 * (width * (2 * np.pi - phase)) ** 2)
