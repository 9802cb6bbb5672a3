"""Steps that alter a sound, or take its spectrogram."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tymbal import dsp
from tymbal._common.errors import AudioError
from tymbal.audio import Sound
from tymbal.dsp.provenance import padded_with_background, unpadded
from tymbal.dsp.spectrogram import stft_magnitude
from tymbal.graph.node import Node, Step

_MOST_VALUES = 2**27  # in one spectrogram, whose rows count as at least the 128 bands made from them


class Spectrum(NamedTuple):
    """A (bins, frames) magnitude spectrogram with its axes."""

    magnitude: NDArray[np.float32]
    rate_hz: int
    hop: int


class Unpad(Step, kind="Unpad"):
    """The sound without digital silence at either end."""

    sound: Node

    def compute(self, sound: Sound) -> Sound:
        return Sound(unpadded(sound.samples), sound.rate_hz)


class FillPadding(Step, kind="FillPadding"):
    """The sound with noise like its own background in place of digital silence at either end."""

    sound: Node
    revision = 2

    def compute(self, sound: Sound) -> Sound:
        return Sound(padded_with_background(sound.samples), sound.rate_hz)


class Resample(Step, kind="Resample"):
    """The sound at one rate, less any constant offset."""

    sound: Node
    rate_hz: int

    def compute(self, sound: Sound) -> Sound:
        return Sound(sound.samples - sound.samples.mean(), sound.rate_hz).resampled(self.rate_hz)


class Stft(Step, kind="Stft"):
    """The magnitude spectrogram; lengths are in samples."""

    sound: Node
    window: int
    hop: int

    def compute(self, sound: Sound) -> Spectrum:
        limit_s = _MOST_VALUES / max(self.window / 2, 128) * self.hop / sound.rate_hz
        if sound.duration_s > limit_s:
            raise AudioError(f"too long to take as one clip; the limit here is {limit_s:,.0f} s. Cut it into parts.")
        return Spectrum(stft_magnitude(sound.samples, window=self.window, hop=self.hop), sound.rate_hz, self.hop)


class Repeat(Step, kind="Repeat"):
    """The sound repeated from its start until it is at least `length` samples long."""

    sound: Node
    length: int

    def compute(self, sound: Sound) -> Sound:
        return sound.repeated_to(self.length)


class Replay(Step, kind="Replay"):
    """The same samples, taken to have another rate: ultrasound slowed down, or infrasound sped up."""

    sound: Node
    rate_hz: int

    def compute(self, sound: Sound) -> Sound:
        return Sound(sound.samples, self.rate_hz)


class Separate(Step, kind="Separate"):
    """The harmonic and the percussive part of a spectrogram."""

    spectrum: Node

    def compute(self, spectrum: Spectrum) -> tuple[Spectrum, ...]:
        return tuple(spectrum._replace(magnitude=part) for part in dsp.hpss(spectrum.magnitude))


class Pick(Step, kind="Pick"):
    """One of several results that a step computes together."""

    source: Node
    index: int

    def compute(self, source: Sequence[Any]) -> Any:
        return source[self.index]
