"""Going back to the audio for a match: its exact times and box, and whether it is one of the examples."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tymbal import audio
from tymbal._common.errors import AudioError
from tymbal.audio import Sound
from tymbal.dsp.boxes import call_edges_hz
from tymbal.dsp.locating import find_copy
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

    def example_near(self, recording: Recording, frame: int, snippet: Sound) -> Box | None:
        """The span of the example that this snippet is from, if that was cut from here."""
        sound, origin_s = self._around(recording, frame, snippet.duration_s + self.length_s)
        if not sound or (first := find_copy(sound.samples, snippet.resampled(sound.rate_hz).samples)) is None:
            return None
        middle_s = origin_s + first / sound.rate_hz + snippet.duration_s / 2
        return Box(middle_s - self.length_s, middle_s + self.length_s)

    def box(self, recording: Recording, frame: int) -> Box:
        """The call in this frame. Without the audio, it is the whole frame."""
        first_s, last_s = frame * self.sketch.frame_s, min((frame + 1) * self.sketch.frame_s, recording.seconds)
        sound, origin_s = self._around(recording, frame, self.sketch.reach_s(self.length_s))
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

    def _around(self, recording: Recording, frame: int, side_s: float) -> tuple[Sound | None, float]:
        """The frame with so much on either side, if it can be read, and where that starts."""
        start_s, end_s = max(frame * self.sketch.frame_s - side_s, 0), (frame + 1) * self.sketch.frame_s + side_s
        reading: dict[str, Any] = {"channel": self.channel, "expansion": recording.expansion, "report": _ignore}
        try:
            return audio.read(recording.path, start_s=start_s, end_s=end_s, **reading), start_s
        except AudioError:
            return None, start_s


def _ignore(remark: str) -> None:
    """What is wrong with a file was noted when it was indexed."""
