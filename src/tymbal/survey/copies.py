"""Finding where the examples of a search were cut from its own audio, so that they are not listed as their matches."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tymbal.audio import Sound
from tymbal.dsp.locating import find_copy
from tymbal.graph.learners.matching import Lesson, kernel_weights
from tymbal.graph.learners.sketching import Example
from tymbal.survey.ranking import Frames
from tymbal.survey.recording import Recording
from tymbal.survey.refining import Refiner

_SAMPLES = 2**13  # of a snippet: enough that no other sound is taken for it
_SUSPECTS = (
    6  # frames most like each example that are checked first; on boobook and nips4b, twice as many find few more
)
_MORE_FOR_EACH = 4  # examples that get the slow search for each one found; with 1, some were missed on nips4b


class Snippet(NamedTuple):
    """An example's clearest samples, and where the whole example starts and ends, counted from the first of them."""

    sound: Sound
    start_s: float
    end_s: float

    @classmethod
    def of(cls, example: Example, middle_s: float) -> "Snippet":
        samples, rate_hz = example.sound.samples, example.sound.rate_hz
        first = max(min(round(middle_s * rate_hz) - _SAMPLES // 2, len(samples) - _SAMPLES), 0)
        first_s = first / rate_hz
        return cls(
            Sound(samples[first : first + _SAMPLES], rate_hz), example.start_s - first_s, example.end_s - first_s
        )


class Copy(NamedTuple):
    owner: int  # the place of its recording
    span_s: tuple[float, float]


def find_copies(
    examples: Sequence[tuple[Lesson, Snippet]],
    found: Frames,
    listed: NDArray[np.intp],
    recordings: Sequence[Recording],
    refiner: Refiner,
) -> list[Copy]:
    """Where each example lies that was cut from near one of the `found` frames.

    Each is looked for at the frames most like it. A tightly cut clip can be quite unlike itself in its recording, so
    it is then looked for at every frame that may be `listed` and has its sample rate. That is slow, so it is done only
    for a lone example, or once others have proved to be from this audio.
    """

    def copy_at(places: Iterable[int], snippet: Snippet) -> Copy | None:
        for place in places:
            owner = int(found.owners[place])
            if span_s := _span_near(recordings[owner], int(found.frames[place]), snippet, refiner):
                return Copy(owner, span_s)
        return None

    weights, copies, missed = kernel_weights(len(refiner.sketch.encoders)), [], []
    for lesson, snippet in examples:
        likeness = refiner.sketch.kernel(found.points, lesson.points, weights).max(axis=1)
        if copy := copy_at(np.argsort(-likeness)[:_SUSPECTS], snippet):
            copies.append(copy)
        else:
            missed.append(snippet)
    for snippet in missed if len(examples) == 1 else missed[: _MORE_FOR_EACH * len(copies)]:
        places = (place for place in listed if recordings[found.owners[place]].rate_hz == snippet.sound.rate_hz)
        if copy := copy_at(places, snippet):
            copies.append(copy)
    return copies


def _span_near(recording: Recording, frame: int, snippet: Snippet, refiner: Refiner) -> tuple[float, float] | None:
    sound, origin_s = refiner.around(recording, frame, snippet.sound.duration_s + refiner.length_s)
    if not sound or (first := find_copy(sound.samples, snippet.sound.resampled(sound.rate_hz).samples)) is None:
        return None
    first_s = origin_s + first / sound.rate_hz
    return first_s + snippet.start_s, first_s + snippet.end_s
