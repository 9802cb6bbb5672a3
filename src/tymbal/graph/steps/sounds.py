"""From a clip to its samples, its spectrogram and its vital statistics."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tymbal import dsp
from tymbal._common.errors import AudioError
from tymbal._common.progress import log
from tymbal._common.wording import count
from tymbal.audio import Sound
from tymbal.data.clips import Clip
from tymbal.dsp.profiles import call_band_hz, contrast_db, sketch
from tymbal.dsp.provenance import bit_depth, filled_share, padded_with_background, steady_spectrum_db, unpadded
from tymbal.dsp.spectrogram import stft_magnitude
from tymbal.graph.node import Node, Step
from tymbal.graph.route import Decode

PROFILE_COLUMNS = [
    *("length", "rate_hz", "duration_s", "repairs", "peak", "low_hz", "middle_hz", "high_hz"),
    *("unpadded_s", "bandwidth_hz", "floor_db", "bits", "channels", "lossy"),
]
_REPORTED = 10
_MOST_VALUES = 2**27  # in one spectrogram, whose rows count as at least the 128 bands made from them


class Spectrum(NamedTuple):
    """A (bins, frames) magnitude spectrogram with its axes."""

    magnitude: NDArray[np.float32]
    rate_hz: int
    hop: int


class Rate(Step, kind="Rate"):
    """The sample rate, and the number of repairs."""

    sound: Node

    def compute(self, sound: Sound) -> NDArray[np.int64]:
        return np.array([sound.rate_hz, len(sound.repairs)])


class Profile(Step, kind="Profile"):
    """`PROFILE_COLUMNS`, then a sketch by which copies are recognised. Pictures have only a length."""

    source: Node
    revision = 3

    def compute(self, source: Sound | NDArray[Any]) -> NDArray[np.float64]:
        if not isinstance(source, Sound):
            blank = np.full(len(PROFILE_COLUMNS) - 1, np.nan)
            return np.concatenate([[source.size], blank, sketch(source.ravel().astype(np.float32))])
        samples, sounding, rate_hz = source.samples, unpadded(source.samples), source.rate_hz
        basics = [len(samples), rate_hz, source.duration_s, len(source.repairs), np.abs(sounding).max()]
        steady_db = steady_spectrum_db(sounding)
        measured = [len(sounding) / rate_hz, filled_share(steady_db) * rate_hz / 2, np.median(steady_db)]
        stored = [bit_depth(sounding), source.channels, source.lossy]
        return np.concatenate([basics, call_band_hz(sounding, rate_hz), measured, stored, sketch(samples)])


class Contrast(Step, kind="Contrast"):
    """How far a call, which is the middle half of the sound, rises above the rest at each frequency."""

    sound: Node

    def compute(self, sound: Sound) -> NDArray[np.float32]:
        return contrast_db(sound.samples, sound.rate_hz)


def report_repairs(clips: Sequence[Clip], repairs: Iterable[float]) -> None:
    """Say what was repaired in the first few clips that needed it, whether or not they came from the cache."""
    repaired = [clip for clip, number in zip(clips, repairs, strict=True) if number > 0]
    for repair in dict.fromkeys(text for clip in repaired[:_REPORTED] for text in Decode().compute(clip).repairs):
        log.warning(repair)
    if len(repaired) > _REPORTED:
        log.warning(f"{count(len(repaired) - _REPORTED, 'more clip')} needed repairs too.")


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
