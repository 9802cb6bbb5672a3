"""The examples of a search: reading them, and choosing the band and the resolution that they need."""

import math
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tymbal._common.errors import AudioError, DataError
from tymbal._common.progress import log, report_failures
from tymbal._common.wording import count, some
from tymbal.data.clips import Clip
from tymbal.data.marks import calls, is_background
from tymbal.datasets.dataset import measure
from tymbal.datasets.reading import Data, as_examples, read_data
from tymbal.graph.detector import HEADROOM
from tymbal.graph.learners.matching import Lesson
from tymbal.graph.learners.sketching import Example, sketch_examples
from tymbal.graph.route import Decode
from tymbal.graph.runner import Runner
from tymbal.graph.steps.frames import FRAME_COLUMNS
from tymbal.graph.steps.levels import Levels
from tymbal.graph.steps.matching import CONTEXT_FRAMES, Sketch
from tymbal.models.recipes.call_bands import class_bands
from tymbal.survey.copies import Snippet
from tymbal.survey.refining import Refiner

# The hop for each top of the band. The steps are wide, so that one index serves all the songbirds, or all the bats.
# For songbirds, half this hop or 128 bands gain nothing, and take twice and half as long again.
_HOPS_S = {250: 0.176, 1_000: 0.044, 4_000: 0.022, 16_000: 0.011, 64_000: 0.00275, 256_000: 0.0006875}
# Calls that reach the first of these get the songbirds' band, up to the second. What lies above a call helps to tell
# it from others, for birds and whales alike, but an owl at 600 Hz would be left too few bands.
_WIDENED_HZ = 2_000, 16_000
# The bottom of the band and its knee, as shares of its top: the first that leaves an octave below the lowest calls.
# A lower bottom would spend bands on wind. Where the top is over 1 kHz the first is passed over: it lost on most sets.
_BOTTOMS = (1 / 16, 1 / 3), (1 / 64, 1 / 10), (1 / 512, 1 / 32)
_COARSEST = 4  # an index may reach so many times as high as a new one would
_BANDS, _WINDOW_HOPS = 96, 1.5
_FEWEST_COLUMNS, _MOST_HALVINGS = 2, 2  # the hop is halved for calls that would have fewer columns
_MOST_EACH = 40  # examples of a class. More take longer in every round, and with so many `train` does better.


class Marked(NamedTuple):
    """An example. Its times count from the start of the file; `end_s` is infinite if it is the whole of that."""

    clip: Clip
    label: str
    start_s: float
    end_s: float
    length_s: float


@dataclass(frozen=True)
class Examples:
    """The calls to look for, and any sounds that are labelled as background."""

    marked: list[Marked]
    classes: list[str]
    bands_hz: dict[str, list[float]]
    rate_hz: float  # the usual one
    unreadable: int

    @classmethod
    def of(cls, data: Data, **reading: Any) -> "Examples":
        """Open and measure them. Those that cannot be read are named and left out."""
        labelled = read_data(as_examples(data, reading.get("class_name")), **reading)
        if isinstance(data, str | os.PathLike):
            labelled = replace(labelled, name=os.fspath(data))
        if any(clip.is_image for clip in labelled.clips):
            raise DataError(f"{labelled.name}: the examples of a search must be recordings, and these are images.")
        with Runner() as runner:
            dataset = measure(replace(labelled, ungrouped=False, background=(), unlabelled=()), runner)
            bands_hz = class_bands(dataset.clips, dataset.table, runner)
        marked = []
        for clip, marks, duration_s in zip(
            dataset.clips, dataset.table["marks"], dataset.table["duration_s"], strict=True
        ):
            for mark in calls(marks):
                end_s = min(clip.start_s + mark.end_s, math.inf if clip.end_s is None else clip.end_s)
                if (length_s := min(mark.end_s, duration_s) - mark.start_s) > 0:
                    marked.append(Marked(clip, str(mark.label), clip.start_s + mark.start_s, end_s, length_s))
        if not (classes := sorted({each.label for each in marked if not is_background(each.label)})):
            raise DataError(f"{labelled.name}: there is no example of a call. Give a clip of one, or mark one.")
        return cls(marked, classes, bands_hz, float(dataset.table["rate_hz"].median()), len(dataset.unreadable))

    def grid(self, audio_rate_hz: float) -> Levels:
        """The spectrogram that suits these calls in audio at this rate."""
        if all(HEADROOM * self.bands_hz[name][1] > audio_rate_hz / 2 for name in self.classes):
            lowest_hz = min(self.bands_hz[name][1] for name in self.classes)
            raise DataError(
                f"The examples' calls lie at about {lowest_hz:,.0f} Hz, but the audio is sampled at "
                f"{audio_rate_hz:,.0f} Hz and holds nothing above {audio_rate_hz / 2:,.0f} Hz. Search recordings with "
                "a higher rate or, if these are time-expanded, pass --expansion."
            )
        held_hz = min(self.rate_hz, audio_rate_hz) / 2
        wanted_hz = max(self._needed_hz, _WIDENED_HZ[1] * (self._needed_hz >= _WIDENED_HZ[0]))
        top_hz = next((top for top in _HOPS_S if top >= min(wanted_hz, 0.6 * held_hz)), max(_HOPS_S))
        halvings = np.clip(np.ceil(np.log2(_FEWEST_COLUMNS * _HOPS_S[top_hz] / self._shortest_s)), 0, _MOST_HALVINGS)
        hop_s, fmax_hz = _HOPS_S[top_hz] / 2 ** int(halvings), float(min(top_hz, held_hz))
        bottoms = _BOTTOMS[1:] if top_hz > 1_000 else _BOTTOMS
        bottom, knee = next((each for each in bottoms if each[0] * fmax_hz <= self._lowest_hz / 2), _BOTTOMS[-1])
        band = {"fmin_hz": bottom * fmax_hz, "fmax_hz": fmax_hz, "knee_hz": knee * fmax_hz}
        return Levels(sound=Decode(), hop_s=hop_s, window_s=_WINDOW_HOPS * hop_s, bands=_BANDS, **band)

    def misfit(self, indexed: Levels, wanted: Levels) -> str:
        """Why an index on another grid than the `wanted` one would not serve; nothing if it would."""
        if indexed.fmax_hz < 0.9 * min(wanted.fmax_hz, self._needed_hz):
            return f"it stops at {indexed.fmax_hz:,.0f} Hz, and these calls reach higher"
        if indexed.fmax_hz > 1.1 * self.rate_hz / 2:
            return f"it reaches {indexed.fmax_hz:,.0f} Hz, which the examples' sample rate does not"
        if indexed.fmin_hz > max(self._lowest_hz, wanted.fmin_hz):
            return f"it starts at {indexed.fmin_hz:,.0f} Hz, and these calls reach lower"
        if indexed.fmax_hz > _COARSEST * wanted.fmax_hz:
            return f"it reaches {indexed.fmax_hz:,.0f} Hz, and so has too few bands for such low calls"
        if indexed.hop_s > max(wanted.hop_s, self._shortest_s):
            return "its frames are too long for such short calls"
        return ""

    def read(self, grid: Levels) -> dict[Marked, Example]:
        """Some of each class, with the sound around them."""
        sizes, read, failures = Counter(each.label for each in self.marked), {}, {}
        if many := some(name for name in self.classes if sizes[name] > _MOST_EACH):
            log.info(f"Using {_MOST_EACH} examples of each of {many}. With so many, try `tymbal train`.")
        side_s = 2 * CONTEXT_FRAMES * FRAME_COLUMNS * grid.hop_s
        for label, size in sizes.items():
            own = [each for each in self.marked if each.label == label]
            for each in (own[at * size // min(size, _MOST_EACH)] for at in range(min(size, _MOST_EACH))):
                try:
                    read[each] = _with_surroundings(each, side_s, self.bands_hz[label])
                except AudioError as error:
                    failures[each.clip.title] = error
        report_failures(failures)
        if lacking := some(set(self.classes) - {each.label for each in read}):
            raise DataError(f"No example of {lacking} can be read. Check the files.")
        return read

    def lessons(
        self, sketch: Sketch, read: dict[Marked, Example], usual_s: float
    ) -> Iterator[tuple[Lesson, Snippet, float, bool]]:
        """For each example that was read, its points, its clearest samples, its length, and if it is clear."""
        sketched = sketch_examples(sketch, read.values(), usual_s)
        for (marked, example), found in zip(read.items(), sketched, strict=True):
            targets = np.array([name == marked.label for name in self.classes], float)
            snippet = Snippet.of(example, found.middle_s)
            refiner = Refiner(sketch, None, example.band_hz, found.length_s)
            start_s = max(found.middle_s - found.length_s / 2, example.start_s)
            is_clear = refiner.is_clear(example.sound, start_s, min(start_s + found.length_s, example.end_s))
            yield Lesson(found.points, found.weights, targets), snippet, found.length_s, is_clear

    def describe(self) -> str:
        bands = [f"{name} {self.bands_hz[name][0]:,.0f} to {self.bands_hz[name][2]:,.0f} Hz" for name in self.classes]
        return f"Searching for {count(len(self.classes), 'class')}: {some(bands)}."

    @property
    def _needed_hz(self) -> float:
        return max(max(1.4 * self.bands_hz[name][1], self.bands_hz[name][2]) for name in self.classes)

    @property
    def _lowest_hz(self) -> float:
        return min(self.bands_hz[name][0] for name in self.classes)

    @property
    def _shortest_s(self) -> float:
        by_class = ([each.length_s for each in self.marked if each.label == name] for name in self.classes)
        return float(min(map(np.median, by_class)))


def _with_surroundings(marked: Marked, side_s: float, band_hz: list[float]) -> Example:
    clip, origin_s = marked.clip, 0.0
    if isinstance(clip.source, Path):
        origin_s = max(marked.start_s - side_s, 0)
        clip = replace(clip, start_s=origin_s, end_s=None if math.isinf(marked.end_s) else marked.end_s + side_s)
    sound = Decode().compute(clip)
    return Example(sound, marked.start_s - origin_s, min(marked.end_s - origin_s, sound.duration_s), band_hz)
