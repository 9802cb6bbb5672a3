"""What is measured of a clip before anything learns from it."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tymbal._common.progress import log
from tymbal._common.wording import count
from tymbal.audio import Sound
from tymbal.data.clips import Clip
from tymbal.dsp.class_band import standing_out
from tymbal.dsp.profiles import call_band_hz, contrast_db, sketch
from tymbal.dsp.provenance import bit_depth, filled_share, steady_spectrum_db, unpadded
from tymbal.graph.node import Node, Step
from tymbal.graph.route import Decode

PROFILE_COLUMNS = [
    *("length", "rate_hz", "duration_s", "repairs", "peak", "low_hz", "middle_hz", "high_hz"),
    *("unpadded_s", "bandwidth_hz", "floor_db", "bits", "channels", "lossy"),
]
_REPORTED = 10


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


class StandingOut(Step, kind="StandingOut"):
    """How far a sound stands out from its own background, at each frequency and over time."""

    sound: Node

    def compute(self, sound: Sound) -> NDArray[np.int8]:
        return standing_out(sound.samples, sound.rate_hz)


def report_repairs(clips: Sequence[Clip], repairs: Iterable[float]) -> None:
    """Say what was repaired in the first few clips that needed it, whether or not they came from the cache."""
    repaired = [clip for clip, number in zip(clips, repairs, strict=True) if number > 0]
    for repair in dict.fromkeys(text for clip in repaired[:_REPORTED] for text in Decode().compute(clip).repairs):
        log.warning(repair)
    if len(repaired) > _REPORTED:
        log.warning(f"{count(len(repaired) - _REPORTED, 'more clip')} needed repairs too.")
