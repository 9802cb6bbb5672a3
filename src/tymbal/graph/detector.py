"""The root of a model of sound, and its scan of one recording, block by block in bounded memory."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from tymbal._common.errors import ModelError
from tymbal._common.wording import some
from tymbal.audio import Sound
from tymbal.data.events import ScoredSpans, find_events, with_bands
from tymbal.data.marks import is_background
from tymbal.dsp.boxes import call_edges_hz
from tymbal.graph.node import Bundle, Node
from tymbal.graph.steps.scanner import Block, Scanner

# A longer block spends less on its margins, but takes more memory. It has about this many samples, 87 s at 48 kHz,
# unless that would be too many steps of the scanner's grid to hold, or shorter than its two margins.
BLOCK_SAMPLES = 2**22
_MAX_BLOCK_STEPS = 2**13
HEADROOM = 1.15  # a class is lost unless half the sample rate is this factor above the middle of its calls
_Result = TypeVar("_Result")


class Detector(Bundle, kind="Detector"):
    """A step that scores whole clips, the scanner that scores over time, and the band that each class needs."""

    classes: tuple[str, ...]
    output: Node
    scanner: Scanner
    bands_hz: NDArray[np.float64]  # the bottom, middle and top of each class's calls
    rates_hz: NDArray[np.float64]  # for each class, the sample rate that holds all the band that it was learned on

    def __post_init__(self) -> None:
        size = len(self.classes)
        shapes = np.shape(self.bands_hz), np.shape(self.rates_hz), len(self.scanner.thresholds)
        if shapes != ((size, 3), (size,), size):
            raise ModelError("its parts do not fit together")

    @cached_property
    def _is_background(self) -> list[bool]:
        return [*map(is_background, self.classes)]

    @property
    def reported(self) -> list[str]:
        return [name for name in self.classes if not is_background(name)]

    def thresholds(self, min_score: float | None = None) -> NDArray[np.float64]:
        """The score from which each class is reported: its own, or `min_score`. Background never is."""
        own = self.scanner.thresholds if min_score is None else min_score
        return np.where(self._is_background, math.inf, own)

    def with_overlap(self, overlap: float | None) -> Self:
        return self if overlap is None else replace(self, scanner=self.scanner.with_overlap(overlap))

    def scan(
        self,
        sounds: Iterable[Sound],
        rate_hz: int,
        min_score: float = 0,
        threads: int = 1,
        thresholds: NDArray[np.float64] | None = None,
    ) -> Iterator[ScoredSpans]:
        """Score the stream of a whole recording, and yield each block's spans, timed from the recording's start.

        Spans in which no class scores as much as `min_score` may be missing. The events that `find_events` finds
        in them at `thresholds`, by default the model's own, have bands: the scanner's, or else measured ones.
        """
        boxed_from = self.thresholds() if thresholds is None else thresholds

        def score(block: Block) -> ScoredSpans:
            spans = self._boxed(self.scanner.score(block, self.output, min_score), block.sound, boxed_from)
            # A block's origin lies between two samples, which must not carry a span past the last one.
            end_s = (round(block.origin_s * rate_hz) + len(block.sound.samples)) / rate_hz
            return spans._replace(
                starts=block.origin_s + spans.starts, ends=np.minimum(block.origin_s + spans.ends, end_s)
            )

        return map_in_order(score, cut_blocks(sounds, rate_hz, *self.scanner.grid), threads)

    def _boxed(self, spans: ScoredSpans, sound: Sound, thresholds: NDArray[np.float64]) -> ScoredSpans:
        events = find_events(spans, thresholds)
        if not (lacking := np.isnan(events["low_hz"] + events["high_hz"])).any():
            return spans
        starts_s, ends_s, labels = (events[name][lacking] for name in ("start", "end", "label"))
        edges_hz = call_edges_hz(sound.samples, sound.rate_hz, starts_s, ends_s, self.bands_hz[labels])
        events["low_hz"][lacking], events["high_hz"][lacking] = edges_hz.T
        return with_bands(spans, thresholds, events)

    def out_of_band(self, rate_hz: int) -> tuple[list[str], str]:
        """The classes whose calls lie too high for this sample rate, and a sentence if it lacks any of the band."""
        cut = np.isfinite(self.thresholds()) & (rate_hz < 0.9 * self.rates_hz)
        if not cut.any():
            return [], ""
        lost = cut & (HEADROOM * self.bands_hz[:, 1] > rate_hz / 2)
        names = [name for name, gone in zip(self.classes, lost, strict=True) if gone]
        outcome = f"The calls of {some(names)} lie above that." if names else "Most of each call lies below that."
        return names, (
            f"at {rate_hz:,} Hz it cannot hold the model's band, which reaches {self.rates_hz.max() / 2:,.0f} Hz, "
            f"but only up to {rate_hz // 2:,} Hz. {outcome} If it is time-expanded, pass --expansion."
        )


def cut_blocks(sounds: Iterable[Sound], rate_hz: int, step_s: float, margin: int) -> Iterator[Block]:
    """Cut a stream into blocks with `margin` steps on either side, so that every step belongs to just one block.

    Blocks are placed by time from the start of the recording, so nothing depends on how the stream arrives.
    """
    own = max(min(round(BLOCK_SAMPLES / rate_hz / step_s), _MAX_BLOCK_STEPS), 2 * margin)

    def sample(step: int) -> int:
        return round(max(step, 0) * step_s * rate_hz)

    def block(samples: NDArray[np.float32], last: float) -> Block:
        lead = min(first, margin)
        return Block(Sound(samples, rate_hz), (first - lead) * step_s, (lead - 0.5) * step_s, (lead + last) * step_s)

    def room() -> NDArray[np.float32]:
        """For a block and one more sample, which shows that it is not the last."""
        return np.empty(sample(first + own + margin) - sample(first - margin) + 1, np.float32)

    first = filled = 0
    samples = room()
    for sound in sounds:
        rest = sound.samples
        while len(rest):
            taken, rest = rest[: len(samples) - filled], rest[len(samples) - filled :]
            samples[filled : filled + len(taken)] = taken
            filled += len(taken)
            if filled == len(samples):
                yield block(samples[:-1], own - 0.5)
                shared = samples[sample(first + own - margin) - sample(first - margin) :]
                first += own
                samples, filled = room(), len(shared)
                samples[:filled] = shared
                del shared  # which would keep the last block in memory
    if filled:
        yield block(samples[:filled], math.inf)


def map_in_order(function: Callable[[Block], _Result], blocks: Iterable[Block], threads: int) -> Iterator[_Result]:
    """Like `map`, on several threads, reading only one block ahead of them."""
    if threads == 1:
        yield from map(function, blocks)
        return
    with ThreadPoolExecutor(threads) as pool:
        under_way: deque[Future[_Result]] = deque()
        for block in blocks:
            under_way.append(pool.submit(function, block))
            if len(under_way) > threads:
                yield under_way.popleft().result()
        yield from (future.result() for future in under_way)
