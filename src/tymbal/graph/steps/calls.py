"""Finding each call, with its start and its end, in a network's maps of a recording."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tymbal.data.clips import Clip
from tymbal.data.events import ScoredSpans, joined
from tymbal.dsp.floors import FLOOR_COLUMNS, FLOOR_REACH, humps_db
from tymbal.graph.node import Node, Step
from tymbal.graph.route import run_clip
from tymbal.graph.steps.frames import FRAME_COLUMNS, context, sigmoid
from tymbal.graph.steps.likeness import NEARBY_FRAMES, Likeness
from tymbal.graph.steps.maps import CallMaps, Maps
from tymbal.graph.steps.scanner import Block, BlockGrid, Scanner

_Array = NDArray[np.float32]
# Judgements, developed on the sets under "Timed events" in docs/benchmarks.md. Stored models depend on them.
_LEAST_LOGIT = -5.5  # of a frame that is searched for calls; lower ranks faint calls too, and makes more candidates
_EDGE = 0.6  # a call ends where its columns' probability falls to this share of the highest nearby, or to a half
_LEAST_EDGE = 0.05
_VALLEY = 0.8  # a dip to this share of the peaks on either side parts two calls; higher splits single ones too
_VALLEY_REACH = 4  # the columns within which those peaks lie
_KINDS_OF_EVIDENCE = 6  # that `FindCalls` gives
_ROUNDING = 1e-3  # allowed for in a sum of evidence


class Candidates(NamedTuple):
    """Stretches that may each be one call, with times in seconds. Those of one class never touch."""

    starts: NDArray[np.float64]
    ends: NDArray[np.float64]
    labels: NDArray[np.intp]
    bands_hz: NDArray[np.float64]  # (candidates, 2), NaN until they are boxed
    evidence: _Array  # (candidates, kinds), where more is always likelier


class FindCalls(Step, kind="FindCalls"):
    """The runs of likely columns near each class's likely frames, as `Candidates`.

    Their evidence is the best frame's logit, its `context`, the best `Likeness`, the logarithm of the columns' mean
    probability, and how far the run falls short of the class's briefer calls and of its fainter drones. A drone, such
    as a cicada's, is so steady that it shows as a hump in the floors, and the network alone would hear it in many a
    machine.
    """

    maps: CallMaps
    likeness: Likeness
    bridged_s: NDArray[np.float64]  # for each class, the gap below which two runs are one call
    brief_s: NDArray[np.float64]  # for each class, the length of its briefer calls
    drones: _Array  # (classes, bands) weights on the humps, which give 1 for a faint drone; all 0 for other classes
    hurdle: tuple[float, float, float] = (0, 0, 0)  # weights on a class's best logit and likeness, and the sum it needs

    def compute(self, maps: Maps, likeness: _Array) -> Candidates:
        levels = self.maps.levels
        best = np.array([maps.frames.max(axis=1), as_evidence(likeness.max(axis=1))])
        near = np.flatnonzero((best[0] > _LEAST_LOGIT) & (self.hurdle[:2] @ best >= self.hurdle[2]))
        frames, chances = maps.frames[near], sigmoid(maps.columns[near])
        rows, firsts, stops, edges = _runs(frames, chances, self.bridged_s[near] / levels.hop_s)
        starts_s, ends_s = edges * levels.hop_s
        in_frames = firsts // FRAME_COLUMNS, (stops - 1) // FRAME_COLUMNS + 1
        labels = near[rows]
        evidence = [
            _over_runs(np.maximum, frames, rows, *in_frames),
            _over_runs(np.maximum, context(frames.T).T, rows, *in_frames),
            as_evidence(_over_runs(np.maximum, likeness, labels, *in_frames)),
            np.log(_over_runs(np.add, chances, rows, firsts, stops) / (stops - firsts)),
            np.log(np.clip((ends_s - starts_s) / self.brief_s[labels], 0.1, 1)),
            np.log(np.clip(self._droning(maps.floors, labels, (firsts + stops) // 2), 0.1, 1)),
        ]
        bands_hz = np.full((len(rows), 2), np.nan)
        return Candidates(starts_s, ends_s, labels, bands_hz, np.column_stack(evidence).astype(np.float32))

    def _droning(self, floors: _Array, labels: NDArray[np.intp], columns: NDArray[np.intp]) -> NDArray[Any]:
        if not (drones := self.drones.max(axis=1)[labels] > 0).any():
            return np.ones(len(labels))
        return np.where(drones, (self.drones @ humps_db(floors))[labels, columns // FLOOR_COLUMNS], 1)


class CallScores(Step, Scanner, kind="CallScores"):
    """A span for each candidate, with the chance that it is right, by logistic regression on its evidence."""

    candidates: Node
    hop_s: float
    weights: tuple[float, ...]
    offset: float
    thresholds: tuple[float, ...]
    context_s: float = 0  # on either side of a call, that is needed beyond what the network hears
    overlap = None

    def compute(self, candidates: Candidates) -> ScoredSpans:
        scores = np.zeros((len(candidates.labels), len(self.thresholds)), np.float32)
        scores[np.arange(len(scores)), candidates.labels] = sigmoid(candidates.evidence @ self.weights + self.offset)
        spans = ScoredSpans(candidates.starts, candidates.ends, scores, candidates.bands_hz)
        return spans.take(np.argsort(spans.starts, kind="stable"))

    @property
    def grid(self) -> BlockGrid:
        step_s, nearby = FLOOR_COLUMNS * self.hop_s, NEARBY_FRAMES * FRAME_COLUMNS / FLOOR_COLUMNS
        return BlockGrid(step_s, margin=math.ceil(max(FLOOR_REACH + 1, nearby, self.context_s / step_s)))

    @property
    def tolerance_s(self) -> float:
        return 2 * FRAME_COLUMNS * self.hop_s

    def score(self, block: Block, classifier: Node, min_score: float) -> ScoredSpans:
        """A call that crosses into the next block is cut there, and its parts touch. All other time scores 0."""
        first_s, last_s = np.array([block.first_s, block.last_s]) + self.grid.step_s / 2
        first_s, last_s = first_s if block.first_s > 0 else 0, min(last_s, block.sound.duration_s)
        nothing = ScoredSpans(np.array([first_s]), np.array([last_s]), np.zeros((1, len(self.thresholds)), np.float32))
        if not (block.sound.samples[::1000].any() or block.sound.samples.any()):  # as in most of a triggered recording
            return nothing
        (spans,) = run_clip((_without_hopeless_classes(self, min_score),), Clip(block.sound, "a block"))
        spans = spans._replace(starts=np.maximum(spans.starts, first_s), ends=np.minimum(spans.ends, last_s))
        spans = spans.take((spans.starts < spans.ends) & (spans.scores.max(axis=1) >= min_score))
        return spans if min_score > 0 else joined([nothing, spans])


class BestCall(Step, kind="BestCall"):
    """Each class's best score anywhere in the clip."""

    calls: Node

    def compute(self, calls: ScoredSpans) -> NDArray[np.float64]:
        return calls.scores.max(axis=0, initial=0).astype(np.float64)


@lru_cache(maxsize=4)
def _without_hopeless_classes(scores: CallScores, min_score: float) -> Node:
    """The same scores, from a search of only those classes whose best frames could reach `min_score`.

    The rest of the network's evidence is never above 0. An encoder's has no such limit.
    """
    if not 0 < min_score < 1 or len(scores.weights) > _KINDS_OF_EVIDENCE:
        return scores
    needed = math.log(min_score / (1 - min_score)) - scores.offset - _ROUNDING

    def with_hurdle(node: Node) -> Node:
        if isinstance(node, FindCalls):
            return replace(node, hurdle=(scores.weights[0], scores.weights[2], needed))
        return node.with_inputs(with_hurdle)

    return with_hurdle(scores)


def as_evidence(outputs: _Array) -> _Array:
    """A regression's outputs for targets of 0 and 1, on a scale like that of logits."""
    return np.arcsinh(outputs / np.float32(0.1))


def _runs(frames: _Array, chances: _Array, bridged: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    """Each run's row, its first column, the column after it, and (2, runs) ends that are placed within a column."""
    columns = chances.shape[1]
    highest = _of_neighbours(np.maximum.reduceat(chances, np.arange(0, columns, FRAME_COLUMNS), axis=1))
    edges = np.where(_of_neighbours(frames) > _LEAST_LOGIT, np.clip(_EDGE * highest, _LEAST_EDGE, 0.5), 2)
    above = _with_ends_repeated(chances - np.repeat(edges, FRAME_COLUMNS, axis=1)[:, :columns])
    above[:, 1:-1][_valleys(chances, above[:, 1:-1] > 0)] = -0.1
    above[:, [0, -1]] = -np.abs(above[:, [0, -1]])
    rows, places = np.divmod(np.flatnonzero(np.diff(above > 0)), columns + 1)
    before, after = above[rows, places], above[rows, places + 1]
    times = places - 0.5 + np.clip(before / (before - after), 0.01, 0.99)
    kept = np.ones(len(rows), bool)
    kept[1:-1] = np.repeat((rows[2::2] != rows[1:-1:2]) | (times[2::2] - times[1:-1:2] > bridged[rows[2::2]]), 2)
    return rows[kept][::2], *places[kept].reshape(-1, 2).T, times[kept].reshape(-1, 2).T


def _valleys(chances: _Array, likely: NDArray[np.bool_]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows and columns of deep dips within runs, where repeats follow too closely for the run to end."""
    inner = chances[:, 1:-1]
    dips = likely[:, 1:-1] & (inner < chances[:, :-2]) & (inner <= chances[:, 2:])
    rows, places = np.divmod(np.flatnonzero(dips), max(dips.shape[1], 1))  # much quicker than `nonzero`
    reaches = (places + 1 + side * np.arange(1, _VALLEY_REACH + 1)[:, None] for side in (-1, 1))
    rims = np.minimum(*(chances[rows, own.clip(0, chances.shape[1] - 1)].max(axis=0) for own in reaches))
    deep = inner[rows, places] < _VALLEY * rims
    return rows[deep], places[deep] + 1


def _of_neighbours(values: _Array) -> _Array:
    """The highest of each frame's value and of those beside it."""
    padded = _with_ends_repeated(values)
    return np.maximum(np.maximum(padded[:, :-2], padded[:, 2:]), values)


def _with_ends_repeated(values: _Array) -> _Array:
    return np.concatenate([values[:, :1], values, values[:, -1:]], axis=1)


def _over_runs(join: np.ufunc, values: _Array, rows: NDArray[Any], firsts: NDArray[Any], stops: NDArray[Any]) -> _Array:
    bounds = np.column_stack([firsts, stops]) + rows[:, None] * values.shape[1]
    return join.reduceat(np.append(values, np.float32(0)), bounds.ravel())[::2]
