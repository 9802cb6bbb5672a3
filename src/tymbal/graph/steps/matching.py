"""Search by example: a few bytes that sketch each frame, and a kernel regression that scores them."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tymbal.audio import Sound
from tymbal.data.clips import Clip
from tymbal.data.events import ScoredSpans
from tymbal.dsp.levels import band_edges_hz
from tymbal.dsp.locating import call_columns
from tymbal.dsp.rhythm import GROUPS, local_modulation
from tymbal.dsp.salience import excess, spaced_peaks
from tymbal.dsp.similarity import cosine_rbf, unit_length
from tymbal.graph.node import Node, Step
from tymbal.graph.route import run_clip
from tymbal.graph.steps.encoded import Embed
from tymbal.graph.steps.frames import FRAME_COLUMNS, sigmoid
from tymbal.graph.steps.levels import Levels
from tymbal.graph.steps.scanner import Block, BlockGrid, Scanner
from tymbal.graph.steps.spotter import above_background, describe_frames

_Array = NDArray[np.float32]
Rows = NDArray[Any]  # of `Sketch.row`, in order of time
# Stored models and indexes depend on these. They were chosen under "Accuracy" in docs/search.md.
CONTEXT_FRAMES = 12  # on either side. Context gains five points; more would mix in what has nothing to do with the call
_STEADY_EVERY = 16  # one frame in so many is kept though nothing stands out, so that a steady chorus can be found
_GAMMA = 2  # of the kernels; 1 and 4 score about the same
_UNLIKE = 0.3  # the factor on the kernel between a frame in which something stands out and one in which nothing does
_OUTSIDE = 0.3  # the factor on what lies outside a class's band. Lower would forget what else the sound is.
_SPARE_BANDS = 2  # on either side of a class's band, which a few examples give too narrowly
SLACK = 0.25  # of a frame: how far outside the frame that matched its call may be, since the network sees that far
_TIMED_FROM = 0.15  # lower scores are seldom reported, and not worth the time of finding their edges
_FULL_SCALE = 127
_BATCH = 512  # frames scored at once; more would not stay in the processor's cache


class Embedded(NamedTuple):
    centres_s: NDArray[np.float64]
    embeddings: _Array

    def at(self, times_s: NDArray[Any]) -> _Array:
        """The embedding of the nearest window to each time."""
        return self.embeddings[np.searchsorted((self.centres_s[1:] + self.centres_s[:-1]) / 2, times_s)]


class EmbedWindows(Step, kind="EmbedWindows"):
    """An encoder's embeddings of windows of `length` samples that overlap by about half, played at `speed`."""

    sound: Node
    network: bytes
    output: str | None
    rate_hz: int
    length: int
    peak: float | None
    speed: float

    def compute(self, sound: Sound) -> Embedded:
        played = sound.resampled(round(self.rate_hz / self.speed))
        settings = {name: value for name, value in self.settings.items() if name not in ("length", "speed")}
        embed, spare = Embed(window=self.length, **settings), max(len(played.samples) - self.length, 0)
        firsts = np.linspace(0, spare, 1 + -(-2 * spare // self.length)).astype(int)
        both = np.array([embed.compute(Sound(played.samples[at : at + self.length], self.rate_hz)) for at in firsts])
        return Embedded((firsts + self.length / 2) / played.rate_hz, both[:, : both.shape[1] // 2])


class Sketch(Step, kind="Sketch"):
    """A row for each frame in which something stands out: its families of features, each reduced and in 8 bits."""

    levels: Levels
    encoders: tuple[EmbedWindows, ...]
    onnx: bytes
    grain_db: _Array  # how far white noise strays above its median, in each band
    quiet: float  # the salience up to which a frame is taken for plain noise, and skipped
    means: tuple[_Array, ...]
    projections: tuple[_Array, ...]
    revision = 2  # stored indexes go by it too

    @property
    def frame_s(self) -> float:
        return FRAME_COLUMNS * self.levels.hop_s

    @property
    def grid(self) -> BlockGrid:
        return BlockGrid(self.frame_s, margin=CONTEXT_FRAMES + 2)

    @property
    def widths(self) -> list[int]:
        return [matrix.shape[1] for matrix in self.projections]

    @property
    def row(self) -> np.dtype[Any]:
        return np.dtype([("frame", "<i4"), ("salience", "<f4"), ("point", "i1", (sum(self.widths),))])

    def compute(self, levels: _Array, *embedded: Embedded) -> Rows:
        rises, floors = above_background(levels)
        saliences = self.saliences(rises)
        kept = self.worth_keeping(saliences)
        return self.rows(kept, saliences, self.families(rises, floors, kept, embedded))

    def saliences(self, rises: _Array, bands: slice = slice(None)) -> _Array:
        return excess(rises[bands], self.grain_db[bands]).reshape(-1, FRAME_COLUMNS).sum(axis=1)

    def worth_keeping(self, saliences: _Array) -> NDArray[np.intp]:
        return np.flatnonzero((saliences > self.quiet) | (np.arange(len(saliences)) % _STEADY_EVERY == 0))

    def families(
        self, rises: _Array, floors: _Array, frames: NDArray[np.intp], embedded: Sequence[Embedded], lag_s: float = 0
    ) -> list[_Array]:
        """The features of these frames. The first frame starts `lag_s` into the sound that was embedded."""
        times_s = lag_s + (frames + 0.5) * self.frame_s
        rhythm = local_modulation(rises, frames * FRAME_COLUMNS + FRAME_COLUMNS // 2).reshape(len(frames), -1)
        return [*describe_frames(rises, floors, frames, self.onnx), rhythm, *(each.at(times_s) for each in embedded)]

    def rows(self, frames: NDArray[np.intp], saliences: _Array, families: Sequence[_Array]) -> Rows:
        parts = zip(families, self.means, self.projections, strict=True)
        rows = np.empty(len(frames), self.row)
        rows["frame"], rows["salience"] = frames, saliences[frames]
        rows["point"] = np.rint(_FULL_SCALE * np.hstack([unit_length((x - mean) @ axes) for x, mean, axes in parts]))
        return rows

    def of_block(self, block: Block) -> tuple[Rows, NDArray[np.intp]]:
        """The rows of a block, and the places of those that are its own."""
        (rows,) = run_clip((self,), Clip(block.sound, "a block"))
        return rows, np.arange(*np.searchsorted(rows["frame"] * self.frame_s, [block.first_s, block.last_s]))

    def points(self, rows: Rows, places: NDArray[np.intp]) -> _Array:
        """For each of these rows: its families, a mean of the first over the frames around, and if it stands out."""
        near = places[:, None] + np.arange(-CONTEXT_FRAMES, CONTEXT_FRAMES + 1)
        within = near.clip(0, len(rows) - 1)
        is_near = (near == within) & (np.abs(rows["frame"][within] - rows["frame"][places, None]) <= CONTEXT_FRAMES)
        weights = is_near * (np.log1p(rows["salience"][within] / 100) + np.float32(0.02))
        context = np.einsum("pn,pnd->pd", weights, rows["point"][within, : self.widths[0]])
        stands_out = rows["salience"][places, None] > self.quiet
        return np.hstack([rows["point"][places] / np.float32(_FULL_SCALE), unit_length(context), stands_out])

    def bands(self, band_hz: Sequence[float], spare: int = _SPARE_BANDS) -> slice:
        """The rows of the levels that hold a class's bottom, middle and top, and so many on either side."""
        grid = self.levels
        centres_hz = band_edges_hz(grid.bands, grid.fmin_hz, grid.fmax_hz, grid.knee_hz)[1:-1]
        low, high = np.searchsorted(centres_hz, band_hz[::2])
        return slice(max(low - spare, 0), high + spare)

    def focus(self, band_hz: Sequence[float]) -> "Focus":
        """What plays down the sound outside a class's band, in the network's taps, the foreground and the rhythm.

        The context is left whole: focused too, it served night migrants better, but songbirds and whales worse.
        """
        inside = np.zeros(self.levels.bands, np.float32)
        inside[self.bands(band_hz)] = 1
        # For a family, the bands that each of its features covers. They repeat in this order.
        covered = {0: inside[::-1].reshape(-1, FRAME_COLUMNS), 3: inside.reshape(-1, 2), 4: inside.reshape(GROUPS, -1)}
        edges, lenses = np.cumsum([0, *self.widths]), []
        for family, groups in covered.items():
            axes = self.projections[family]
            gains = np.resize(np.interp(groups.mean(axis=1), [0, 0.5], [_OUTSIDE, 1]), len(axes))
            lens = np.linalg.solve(axes.T @ axes.astype(float), axes.T @ (gains[:, None] * axes))
            lenses.append((slice(*edges[family : family + 2]), lens.astype(np.float32)))
        return Focus(lenses)

    def frames_apart(self, length_s: float) -> int:
        """How far from each other two frames must be, to be taken for two calls of this length."""
        return 1 + math.ceil(length_s / self.frame_s - SLACK)

    def reach_s(self, length_s: float) -> float:
        """How much of the sound on either side of a frame `call_times_s` looks at."""
        return 2 * length_s + self.frame_s

    def call_times_s(
        self, sound: Sound, first_s: float, band_hz: Sequence[float], length_s: float
    ) -> NDArray[np.float64]:
        """The start and end of the call in the frame from `first_s`. If nothing stands out, it is the whole frame."""
        times_s, reach_s = np.array([first_s, first_s + self.frame_s]), self.reach_s(length_s)
        first, stop = np.rint(sound.rate_hz * (times_s + np.array([-reach_s, reach_s]))).clip(0).astype(int)
        fine = self.levels.scaled(hop=1 / 2) if length_s < self.frame_s else self.levels
        levels, origin_s = fine.compute(Sound(sound.samples[first:stop], sound.rate_hz)), first / sound.rate_hz
        edges = (times_s + SLACK * self.frame_s * np.array([-1, 1]) - origin_s) / fine.hop_s
        within, usual = slice(*edges.clip(0).astype(int).tolist()), max(round(length_s / fine.hop_s), 4)
        if columns := call_columns(levels, self.bands(band_hz, spare=1), within, usual):
            times_s = origin_s + np.array(columns) * fine.hop_s
        return times_s.clip(0, sound.duration_s)

    def kernel(self, points: _Array, landmarks: _Array, weights: Sequence[float]) -> _Array:
        """The sum of a kernel on each family of `points`, with these weights."""
        edges = np.cumsum([0, *self.widths, self.widths[0]])
        total = np.zeros((len(points), len(landmarks)), np.float32)
        for weight, own in zip(weights, map(slice, edges, edges[1:]), strict=True):
            total += np.float32(weight) * cosine_rbf(points[:, own], landmarks[:, own], _GAMMA)
        total[points[:, -1, None] != landmarks[:, -1]] *= _UNLIKE
        return total


class Focus(NamedTuple):
    """Turns a sketch's points into those that one class is matched on."""

    lenses: list[tuple[slice, _Array]]  # the columns of a family, and the matrix that reweights them

    def __call__(self, points: _Array) -> _Array:
        points = points.copy()
        for own, lens in self.lenses:
            points[:, own] = unit_length(points[:, own] @ lens)
        return points


class Matcher(Step, Scanner, kind="Matcher"):
    """Each class's score in each frame: near 1 for what is like its examples, and near 0 for the usual sounds."""

    sketch: Sketch
    weights: tuple[float, ...]  # of the families' kernels
    bands_hz: NDArray[np.float64]  # the bottom, middle and top of each class's calls
    lengths_s: tuple[float, ...]  # how long each one's usually are
    landmarks: _Array
    coefficients: _Array  # (landmarks, classes)
    slopes: _Array
    offsets: _Array
    thresholds: tuple[float, ...]
    overlap = None
    revision = 2

    @property
    def grid(self) -> BlockGrid:
        return self.sketch.grid

    @property
    def tolerance_s(self) -> float:
        return 2 * self.sketch.frame_s

    def compute(self, rows: Rows) -> NDArray[np.floating]:
        batches = np.array_split(np.arange(len(rows)), 1 + len(rows) // _BATCH)
        parts = (self.sketch.points(rows, some) for some in batches)
        labels = range(len(self.thresholds))
        return self.scores(np.vstack([np.column_stack([self.outputs(own, at) for at in labels]) for own in parts]))

    def outputs(self, points: _Array, label: int) -> _Array:
        """A class's regression at each point."""
        focus, landmarks, coefficients = self._by_class[label]
        batches = np.array_split(points, 1 + len(points) // _BATCH)
        return np.concatenate(
            [self.sketch.kernel(focus(own), landmarks, self.weights) @ coefficients for own in batches]
        )

    def scores(self, outputs: _Array, label: int | slice = slice(None)) -> NDArray[np.floating]:
        return sigmoid(outputs * self.slopes[label] + self.offsets[label])

    def score(self, block: Block, classifier: Node, min_score: float) -> ScoredSpans:
        """A span for each call of each class, which has the score of its best frame."""
        rows, own = self.sketch.of_block(block)
        by_frame = np.full((rows["frame"][-1] + 1, len(self.thresholds)), -1, np.float32)
        by_frame[rows["frame"]] = self.compute(rows)
        times_s, scores = [], []
        for label, (band_hz, length_s) in enumerate(zip(self.bands_hz, self.lengths_s, strict=True)):
            best = spaced_peaks(by_frame[:, label], self.sketch.frames_apart(length_s))
            frames = np.intersect1d(best[by_frame[best, label] >= min_score], rows["frame"][own])
            spans_s = np.minimum((frames[:, None] + np.arange(2)) * self.sketch.frame_s, block.sound.duration_s)
            for place in np.flatnonzero(by_frame[frames, label] >= _TIMED_FROM):
                spans_s[place] = self.sketch.call_times_s(block.sound, spans_s[place, 0], band_hz, length_s)
            times_s.append(spans_s)
            scores.append(by_frame[frames] * (np.arange(len(self.thresholds)) == label))
        starts, ends = np.concatenate(times_s).T
        return ScoredSpans(starts, ends, np.concatenate(scores)).take(np.argsort(starts, kind="stable"))

    @cached_property
    def _by_class(self) -> list[tuple[Focus, _Array, _Array]]:
        """Each class's focus, the landmarks that it uses as that shows them, and their coefficients."""
        pairs = zip(map(self.sketch.focus, self.bands_hz), self.coefficients.T, strict=True)
        return [(focus, focus(self.landmarks[own != 0]), own[own != 0]) for focus, own in pairs]


class BestMatch(Step, kind="BestMatch"):
    """Each class's best score anywhere in the clip."""

    matcher: Node

    def compute(self, scores: NDArray[np.floating]) -> NDArray[np.float64]:
        return scores.max(axis=0).astype(np.float64)
