"""Going back to the audio for the exact times and box of a match."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tymbal import audio
from tymbal._common.errors import AudioError
from tymbal.audio import Sound
from tymbal.dsp.boxes import call_edges_hz
from tymbal.graph.steps.matching import Sketch
from tymbal.survey.recording import DECIMALS, Recording


class Box(NamedTuple):
    start_s: float
    end_s: float
    low_hz: float = np.nan
    high_hz: float = np.nan
    clear: bool = False  # as by `Refiner.is_clear`


class Refiner(NamedTuple):
    """Measures the matches of one class."""

    sketch: Sketch
    channel: int | None
    band_hz: Sequence[float]
    length_s: float

    def is_clear(self, sound: Sound, start_s: float, end_s: float) -> bool:
        """Whether anything in the class's band rises above the sound on either side of this span."""
        return self._edges_hz(sound, np.array([start_s, end_s])) is not None

    def box(self, recording: Recording, frame: int) -> Box:
        """The call in this frame. Without the audio, it is the whole frame."""
        first_s, last_s = frame * self.sketch.frame_s, min((frame + 1) * self.sketch.frame_s, recording.seconds)
        sound, origin_s = self.around(recording, frame, self.sketch.reach_s(self.length_s))
        if not sound:
            return Box(round(first_s, DECIMALS), round(last_s, DECIMALS))
        times_s = self.sketch.call_times_s(sound, first_s - origin_s, self.band_hz, self.length_s)
        start_s, end_s = np.minimum(origin_s + times_s, recording.seconds).round(DECIMALS).tolist()
        edges_hz = self._edges_hz(sound, times_s)
        low_hz, high_hz = edges_hz or np.minimum(self.band_hz[::2], sound.rate_hz / 2).tolist()
        return Box(start_s, end_s, low_hz, high_hz, edges_hz is not None)

    def _edges_hz(self, sound: Sound, times_s: NDArray[np.float64]) -> list[float] | None:
        usual_hz = np.minimum([self.band_hz], sound.rate_hz / 2)
        (edges_hz,) = call_edges_hz(sound.samples, sound.rate_hz, times_s[:1], times_s[1:], usual_hz)
        return None if np.allclose(edges_hz, usual_hz[0, ::2], rtol=0, atol=0.5) else edges_hz.tolist()

    def around(self, recording: Recording, frame: int, side_s: float) -> tuple[Sound | None, float]:
        """The frame with so much on either side, if it can be read, and where that starts."""
        start_s, end_s = max(frame * self.sketch.frame_s - side_s, 0), (frame + 1) * self.sketch.frame_s + side_s
        reading: dict[str, Any] = {"channel": self.channel, "expansion": recording.expansion}
        try:
            return audio.read(recording.path, start_s=start_s, end_s=end_s, **reading), start_s
        except AudioError:
            return None, start_s
