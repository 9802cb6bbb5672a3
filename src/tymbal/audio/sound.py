"""Audio with its sample rate: as samples in memory, and as the open recording that a decoder hands over."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tymbal._common.errors import AudioError

MAX_SAMPLES = 2**28
TO_THE_END = 2**62  # a frame beyond any recording

Block = NDArray[np.float32]

BLOCK_SAMPLES = 2**18
CUT_OFF = "it is cut off or damaged. Read up to there."


@dataclass(frozen=True, eq=False)
class Sound:
    """Mono float32 samples, with full scale at 1, and their true sample rate."""

    samples: NDArray[np.float32]
    rate_hz: int
    repairs: tuple[str, ...] = ()  # what reading it from its file had to put right
    channels: int = 1  # that its file has
    lossy: bool = False  # whether its file is in a lossy format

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


def recut(sounds: Iterable[Sound], length: float) -> Iterator[Sound]:
    """A stream cut afresh into pieces of `length` samples on average. The last may be shorter.

    >>> [len(piece.samples) for piece in recut([Sound(np.zeros(4, np.float32), 8000)] * 2, 2.4)]
    [2, 3, 2, 1]
    """
    held: list[Block] = []
    at, pieces = 0, 1
    for sound in sounds:
        rest = sound.samples
        while len(rest) >= (lacking := round(pieces * length) - at):
            yield Sound(np.concatenate([*held, rest[:lacking]]), sound.rate_hz)
            held, rest, at, pieces = [], rest[lacking:], at + lacking, pieces + 1
        if len(rest):
            held.append(rest)
            at += len(rest)
    if held:
        yield Sound(np.concatenate(held), sound.rate_hz)


@dataclass(frozen=True)
class Source:
    """An open recording.

    Attributes
    ----------
    rate_hz, channels
        As the file states them.
    blocks
        Called once or, if it `seeks`, again for later spans, with the first frame wanted and the frame to stop
        before. Yields consecutive non-empty (frames, channels) blocks, and ends early if the recording does.
    frames
        The length, where it is certain without decoding.
    gaps
        (first frame, frames) of each stretch that the recorder skipped.
    integers
        Whether the samples are stored as integers, which cannot be NaN or infinite.
    expansion
        The factor by which `rate_hz` has been raised from what the file states, to make it the true rate.
    lossy
        Whether the samples depend on the decoder's rounding.
    seeks
        Whether a span far into it is reached as quickly as its start.
    stated_frames
        The length that a file which seeks claims to have, where `frames` is None. It may be cut off before that.
    """

    rate_hz: int
    channels: int
    blocks: Callable[[int, int], Iterator[Block]]
    frames: int | None = None
    gaps: tuple[tuple[int, int], ...] = ()
    integers: bool = False
    expansion: float = 1.0
    lossy: bool = False
    seeks: bool = True
    stated_frames: int | None = None
