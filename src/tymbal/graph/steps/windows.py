"""Scanning with a clip classifier: windows go on what stands out, and a gate passes those that resemble calls."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tymbal.data.clips import Clip
from tymbal.data.events import ScoredSpans
from tymbal.dsp.salience import background_db, excess, salience, spaced_peaks
from tymbal.dsp.similarity import rbf
from tymbal.dsp.window_features import window_features
from tymbal.graph.node import BatchStep, Node, Step
from tymbal.graph.route import run_clip, run_windows
from tymbal.graph.steps.frames import sigmoid
from tymbal.graph.steps.levels import SOUNDLESS_DB, Levels
from tymbal.graph.steps.scanner import Block, BlockGrid, Scanner
from tymbal.graph.steps.sounds import Unpad

_Array = NDArray[np.float32]
# These three are judgements, and stored models depend on them.
_STARTS_PER_WINDOW = 8  # more would centre a call better, but placing the windows would take longer
_SOFTNESS = 0.03  # the rise in similarity that opens a gate from half to three quarters; 0 would be all or nothing
_MIN_OPENNESS = 0.05  # below it a window is not classified, which saves time and loses only scores as low as this
_LENIENCE = 0.3  # of similarity; a clip was cut out because something is there, so less is asked of it than in a scan
_GATE_BATCH = 256  # windows held in memory at once


class Windows(NamedTuple):
    """The windows that a gate placed on a sound, with a row for each."""

    starts_s: NDArray[np.float64]
    onsets_s: NDArray[np.float64]  # the window less any plain noise at its ends
    offsets_s: NDArray[np.float64]
    openness: NDArray[np.float64]  # (windows, classes), from 0 to 1: the factor on the classifier's scores


class Gate(Step, Scanner, kind="Gate"):
    """Keeps a clip classifier, which names one of its classes for any sound, from reporting noise and weather.

    A kernel regression gives each window's similarity to the training calls. That is near 1 for such calls, and near
    0 for weather and for anything far from both.
    """

    levels: Levels
    columns: int  # in a window
    grain_db: _Array  # how far white noise strays above its median, in each band
    hiss: _Array  # the power of one window of white noise
    chance: float  # the salience up to which a window is taken for plain noise, and its gates are shut
    steady: NDArray[np.bool_]  # the classes in which nothing stands out either, so that `chance` does not apply
    landmarks: _Array  # with `gamma` and `coefficients`, the regression
    gamma: float
    coefficients: _Array
    least: _Array  # the similarity at which each class's gate is half open
    thresholds: tuple[float, ...]
    overlap: float
    exclusive: tuple[int, ...] = ()  # the classes of calls, if each training clip held only one

    @property
    def window_s(self) -> float:
        return self.columns * self.levels.hop_s

    @property
    def grid(self) -> BlockGrid:
        return BlockGrid(self.window_s / _STARTS_PER_WINDOW, margin=2 * _STARTS_PER_WINDOW)

    @property
    def tolerance_s(self) -> float:
        return self.window_s

    def with_overlap(self, overlap: float) -> Self:
        return replace(self, overlap=overlap)

    def guarding(self, classifier: Node) -> Node:
        """The classifier's scores for whole clips, behind a copy of the gate that shuts only on the clearly unlike."""
        least = np.minimum(self.least - _LENIENCE, _LENIENCE, dtype=np.float32)
        unpadded = replace(self.levels, sound=Unpad(sound=self.levels.sound))
        lenient = replace(self, levels=unpadded, least=least, steady=self.steady | True)
        return Recognised(scores=classifier, openness=Openness(gate=lenient))

    def compute(self, levels: _Array) -> Windows:
        if (lack := self.columns - levels.shape[1]) > 0:
            levels = np.pad(levels, ((0, 0), (0, lack)), "symmetric")
        excesses = excess(levels, background_db(levels) + self.grain_db)
        saliences = salience(excesses, self.columns)
        firsts = place_windows(saliences, self.columns, self.overlap)
        openness = ((saliences[firsts] > self.chance)[:, None] | self.steady).astype(np.float32)
        rows, view = np.flatnonzero(openness.any(axis=1)), sliding_window_view(levels, self.columns, axis=1)
        for at in range(0, len(rows), _GATE_BATCH):
            batch = rows[at : at + _GATE_BATCH]
            openness[batch] *= self._openness(view.swapaxes(0, 1)[firsts[batch]])
        loud = sliding_window_view(excesses > self.chance / 3, self.columns)[firsts] | self.steady.any()
        before, after = (np.maximum(side.argmax(axis=1) - 1, 0) for side in (loud, loud[:, ::-1]))
        starts, onsets, offsets = np.stack([firsts, firsts + before, firsts + self.columns - after]) * self.levels.hop_s
        return Windows(starts, onsets, offsets, openness.astype(np.float64))

    def score(self, block: Block, classifier: Node, min_score: float) -> ScoredSpans:
        (windows,) = run_clip((self,), Clip(block.sound, "a block"))
        own = (block.first_s <= windows.starts_s) & (windows.starts_s < block.last_s)
        widest = windows.openness.max(axis=1)
        # If every gate is nearly shut the best window is kept, so that a threshold of 0 gives every class a row.
        kept = widest >= max(min_score, min(_MIN_OPENNESS, widest[own].max(initial=0)))
        reach_s = self.window_s if self.exclusive else 0  # a window of the next block may hold the whole call
        kept &= (block.first_s - reach_s <= windows.starts_s) & (windows.starts_s < block.last_s + reach_s)
        starts, onsets, offsets, openness = (part[kept] for part in windows)
        duration_s = block.sound.duration_s
        offsets = np.where(offsets > duration_s - self.levels.hop_s, duration_s, offsets)
        scores = openness * run_windows(classifier, block.sound, starts, self.window_s) if len(starts) else openness
        spans = ScoredSpans(np.where(onsets < offsets, onsets, starts), offsets, scores)
        slack_s = 2.5 * self.levels.hop_s  # a span has a spare column, and the next hears the edge of its sound
        return without_parts_of_calls(spans, self.exclusive, slack_s).take(own[kept])

    def _openness(self, windows: _Array) -> _Array:
        features = window_features(windows, self.grain_db, self.hiss)
        similarity = rbf(features, self.landmarks, self.gamma) @ self.coefficients
        has_sound = windows.max(axis=(1, 2)) > SOUNDLESS_DB
        return has_sound[:, None] * self.openness_at(similarity)

    def openness_at(self, similarity: _Array) -> _Array:
        """A (windows, classes) array."""
        return sigmoid((similarity[:, None] - self.least) / _SOFTNESS)


class Recognised(BatchStep, kind="Recognised"):
    """A clip classifier's scores, lowered for a clip in which nothing resembles the class that it names."""

    scores: Node
    openness: Node

    def compute(self, scores: NDArray[Any], openness: NDArray[Any]) -> NDArray[Any]:
        scores = scores.reshape(openness.shape)
        factors = np.take_along_axis(openness, scores.argmax(axis=1)[:, None], axis=1)
        return scores * np.maximum(factors, 1e-6)  # not 0, so that the classes keep their order


class Openness(Step, kind="Openness"):
    """How far each class's gate opens anywhere in the clip."""

    gate: Node

    def compute(self, gate: Windows) -> NDArray[np.float64]:
        return gate.openness.max(axis=0)


def without_parts_of_calls(spans: ScoredSpans, exclusive: Sequence[int], slack_s: float) -> ScoredSpans:
    """A span that lies within a better one of an `exclusive` class scores 0 for all others.

    A window that holds only the end of a call often takes it for another class.
    """
    labels, peaks, scores = spans.scores.argmax(axis=1), spans.scores.max(axis=1), spans.scores.copy()
    for whole in np.flatnonzero(np.isin(labels, exclusive)):
        inside = (spans.starts > spans.starts[whole] - slack_s) & (spans.ends < spans.ends[whole] + slack_s)
        scores[inside & (peaks < peaks[whole])] *= np.arange(scores.shape[1]) == labels[whole]
    return spans._replace(scores=scores)


def place_windows(saliences: NDArray[np.floating], columns: int, overlap: float) -> NDArray[np.intp]:
    """The first columns of windows, the most salient placed first, until no more fit. Both ends get one."""
    step = max(columns // _STARTS_PER_WINDOW, 1)
    apart = max(round((1 - overlap) * columns / step), 1)
    return np.union1d(step * spaced_peaks(saliences[::step], apart), [0, len(saliences) - 1])
