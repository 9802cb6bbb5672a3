"""Samples that carry their rate."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tymbal.errors import AudioError

MAX_SAMPLES = 2**28


@dataclass(frozen=True, eq=False)
class Sound:
    """Mono float32 samples, with full scale at 1, and their true sample rate."""

    samples: NDArray[np.float32]
    rate_hz: int
    repairs: tuple[str, ...] = ()  # what reading it from its file had to put right

    @property
    def duration_s(self) -> float:
        return len(self.samples) / self.rate_hz

    def resampled(self, rate_hz: int) -> "Sound":
        """The same sound at another rate, at least one sample long."""
        if rate_hz == self.rate_hz:
            return self
        if self.duration_s * rate_hz > MAX_SAMPLES:
            raise AudioError(
                f"too long to hold in memory at {rate_hz:,} Hz; the limit is {MAX_SAMPLES / rate_hz:,.0f} s. "
                "Cut it into shorter clips."
            )
        import soxr

        samples = soxr.resample(self.samples, self.rate_hz, rate_hz)
        return Sound(samples if len(samples) else self.samples[:1], rate_hz)

    def repeated_to(self, length: int) -> "Sound":
        """The sound repeated from its start to `length` samples; a longer one is left whole."""
        return self if len(self.samples) >= length else Sound(np.resize(self.samples, length), self.rate_hz)
