"""Frames, and the steps with which the first `events` models score each class in each of them.

Those steps are here and not in `retired`, which would slow the opening of such a model.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tymbal.data.clips import Clip
from tymbal.data.events import ScoredSpans
from tymbal.graph.node import Node, Step
from tymbal.graph.route import run_clip
from tymbal.graph.steps.levels import SOUNDLESS_DB, Levels
from tymbal.graph.steps.scanner import Block, BlockGrid, Scanner
from tymbal.nets import runtime

_Array = NDArray[np.float32]
FRAME_COLUMNS = 16  # the network's stride
CONTEXT_FRAMES = 8  # on either side of a frame, in which other calls of its class raise its score
MARGIN_FRAMES = 3  # on either side of a frame, beyond which the sound hardly changes the network's logits
TILE_FRAMES = 80  # run at once; more would not stay in the processor's cache
_SILENT_LOGIT = -30


class FrameLogits(Step, kind="FrameLogits"):
    """A network's (frames, classes) logits, a frame for each `FRAME_COLUMNS` columns. Digital silence scores 0."""

    levels: Levels
    onnx: bytes
    classes: int
    integer_onnx: bytes | None = None  # the same network in 8 bits, which is run in its place

    @property
    def frame_s(self) -> float:
        return FRAME_COLUMNS * self.levels.hop_s

    def compute(self, levels: _Array) -> _Array:
        if spare := -levels.shape[1] % FRAME_COLUMNS:
            levels = np.pad(levels, ((0, 0), (0, spare)), "symmetric")
        has_sound = levels.max(axis=0).reshape(-1, FRAME_COLUMNS).max(axis=1) > SOUNDLESS_DB
        edges = np.linspace(0, len(has_sound), 1 + -(-len(has_sound) // TILE_FRAMES)).astype(int).tolist()
        logits = np.full((len(has_sound), self.classes), _SILENT_LOGIT, np.float32)
        onnx = self.integer_onnx or self.onnx
        for first, stop in pairwise(edges):
            if has_sound[first:stop].any():
                lead = min(first, MARGIN_FRAMES)
                tile = levels[None, None, :, (first - lead) * FRAME_COLUMNS : (stop + MARGIN_FRAMES) * FRAME_COLUMNS]
                logits[first:stop] = runtime.run(onnx, tile)[0][0].T[lead : lead + stop - first]
        logits[~has_sound] = _SILENT_LOGIT
        return logits


class FrameScores(Step, Scanner, kind="FrameScores"):
    """Each class's calibrated probability in each frame, by logistic regression on its logit and its `context`."""

    logits: FrameLogits
    weights: tuple[float, float]
    offset: float
    thresholds: tuple[float, ...]
    overlap = None

    def compute(self, logits: _Array) -> _Array:
        return sigmoid(self.weights[0] * logits + self.weights[1] * context(logits) + self.offset)

    @property
    def grid(self) -> BlockGrid:
        return BlockGrid(self.logits.frame_s, margin=CONTEXT_FRAMES + MARGIN_FRAMES)

    @property
    def tolerance_s(self) -> float:
        return 2 * self.logits.frame_s

    def score(self, block: Block, classifier: Node, min_score: float) -> ScoredSpans:
        (scores,) = run_clip((self,), Clip(block.sound, "a block"))
        frames = self.as_spans(scores, block.sound.duration_s)
        own = slice(*np.searchsorted(frames.starts, [block.first_s, block.last_s]))
        return frames.take(own)

    def as_spans(self, scores: _Array, duration_s: float) -> ScoredSpans:
        starts = np.arange(len(scores)) * self.logits.frame_s
        return ScoredSpans(starts, np.append(starts[1:], duration_s), scores)


class Peak(Step, kind="Peak"):
    """Each class's best score anywhere in the clip."""

    frames: Node

    def compute(self, frames: _Array) -> NDArray[np.float64]:
        return frames.max(axis=0).astype(np.float64)


def context(logits: _Array) -> _Array:
    """The logarithm of each class's mean probability within `CONTEXT_FRAMES` of each frame."""
    return np.log(nearby_means(sigmoid(logits), np.ones(len(logits), np.float32), CONTEXT_FRAMES) + np.float32(1e-6))


def nearby_means(values: _Array, weights: _Array, reach: int) -> _Array:
    """The weighted mean of (frames, any) values within so many frames of each."""
    frames, weighted = np.arange(len(values)), np.column_stack([weights, weights[:, None] * values])
    totals = np.zeros((1 + len(frames), weighted.shape[1]))
    np.cumsum(weighted, axis=0, dtype=np.float64, out=totals[1:])
    sums = totals[np.minimum(frames + reach + 1, len(frames))] - totals[np.maximum(frames - reach, 0)]
    return (sums[:, 1:] / sums[:, :1]).astype(np.float32)


def sigmoid(logits: NDArray[np.floating]) -> _Array:
    """SciPy has one, but takes longer to import than minutes of audio take to scan."""
    return 1 / (1 + np.exp(-np.clip(logits, -60, 60), dtype=np.float32))
