"""Any span of a recording, however long, as a picture and as sound."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from tymbal._common.errors import DataError
from tymbal.audio import Header, Sound, probe, read, stream
from tymbal.audio.opening import opened
from tymbal.audio.sound import recut
from tymbal.report.excerpts import Excerpt, as_png, picture_levels, playback_speed
from tymbal.survey.files import file_stamp

Levels = NDArray[np.float32]
_ROWS, _COLUMNS = 320, 1024
# A view of more samples is first drawn from glimpses, and one of more than the second number only so. Fewer draws
# sooner, and leaves more views incomplete. Chosen with benchmarks/app.py, for FLAC on one core.
_AT_ONCE, _IN_FULL = 3 << 20, 1 << 26
_GLIMPSES, _GLIMPSE_FRAMES = 512, (1024, 4096)
_LONGEST_HOP = 1024  # in samples; a column that is longer shows the loudest of its parts, so that brief calls stay
_PIECE = 1 << 20  # samples that are transformed at a time
_FEWEST_SAMPLES, _NARROWEST_OF_TOP = 256, 1 / 50
_MOST_HEARD_S, _MOST_PLAYED_SAMPLES = 20, 1 << 23
_SPEEDS, _CONTRASTS = (0.01, 100.0), (0.25, 4.0)


@dataclass(frozen=True)
class Span:
    """Part of a recording, in true seconds and hertz."""

    start_s: float
    end_s: float
    fmin_hz: float
    fmax_hz: float

    def __post_init__(self) -> None:
        if not (0 <= self.start_s < self.end_s < math.inf and 0 <= self.fmin_hz < self.fmax_hz < math.inf):
            raise DataError("That is no part of a recording. Give a start before the end, and a bottom below the top.")

    @property
    def rows(self) -> int:
        """A narrow band high up has little detail for many, whose long windows would take too long."""
        return round(_ROWS * min(2 * math.sqrt(1 - self.fmin_hz / self.fmax_hz), 1))


@dataclass(frozen=True)
class Opened:
    """A recording, to be drawn and played."""

    path: str
    expansion: float | None = None

    @cached_property
    def header(self) -> Header:
        return probe(self.path, expansion=self.expansion)

    @cached_property
    def seconds(self) -> float:
        frames = self.header.expected_frames
        return (frames or _counted_frames(self.path, self.expansion, file_stamp(self.path))) / self.header.rate_hz

    def limits(self) -> dict[str, float]:
        """The shortest view, and the longest that are drawn completely: `at_once_s`, and `in_full_s` if asked to."""
        rate_hz, is_slow = self.header.rate_hz, not self.header.expected_frames
        at_once_s = self.seconds if is_slow else _AT_ONCE / rate_hz / math.sqrt(self.header.channels)
        return {"shortest_s": _FEWEST_SAMPLES / rate_hz, "at_once_s": at_once_s, "in_full_s": _IN_FULL / rate_hz}

    def picture(
        self, span: Span, contrast: float = 1, in_full: bool = False, wanted: Callable[[], bool] = lambda: True
    ) -> bytes:
        """A PNG without axes. A long span is drawn from evenly spaced glimpses, unless `in_full` and short enough.

        Drawing in full stops early once `wanted` says no.
        """
        limits, top_hz = self.limits(), min(span.fmax_hz, self.header.rate_hz / 2)
        length_s = max(span.end_s - span.start_s, limits["shortest_s"])
        span = Span(span.start_s, span.start_s + length_s, min(span.fmin_hz, top_hz * (1 - _NARROWEST_OF_TOP)), top_hz)
        longest_s = max(limits["at_once_s"], limits["in_full_s"]) if in_full else limits["at_once_s"]
        is_whole = min(length_s, self.seconds) <= longest_s
        levels = self._in_full(span, wanted) if is_whole else self._glimpsed(span)
        return as_png(levels, float(np.clip(np.nan_to_num(contrast), *_CONTRASTS)))

    def heard(self, span: Span, speed: float | None = None) -> Excerpt:
        """The start of the span, up to some seconds of listening. By default it is played so that its band is heard."""
        speed = float(np.clip(np.nan_to_num(speed or playback_speed((span.fmin_hz + span.fmax_hz) / 2)), *_SPEEDS))
        end_s = min(span.end_s, span.start_s + min(_MOST_HEARD_S * speed, _MOST_PLAYED_SAMPLES / self.header.rate_hz))
        sound = read(self.path, start_s=span.start_s, end_s=end_s, expansion=self.expansion)
        return Excerpt(sound, span.start_s, span.start_s + sound.duration_s, 0, self.header.rate_hz / 2, speed)

    def _in_full(self, span: Span, wanted: Callable[[], bool]) -> Levels:
        rate_hz = self.header.rate_hz
        samples = (min(span.end_s, self.seconds) - span.start_s) * rate_hz
        columns = int(np.clip(samples // 4, 1, _COLUMNS))
        drawn_hz = rate_hz if span.fmax_hz > rate_hz / 8 else math.ceil(2.5 * span.fmax_hz)  # a low band needs less
        parts = max(math.ceil(samples * drawn_hz / rate_hz / columns / _LONGEST_HOP), 1)
        per_piece = max(round(_PIECE / max(samples / columns, 1)), 1)  # columns
        hop_s, drawn = samples / rate_hz / columns / parts, []
        blocks = stream(self.path, start_s=span.start_s, end_s=span.end_s, expansion=self.expansion)
        for piece in recut(blocks, per_piece * samples / columns):
            levels = picture_levels(piece.resampled(drawn_hz), hop_s, span.rows, span.fmin_hz, span.fmax_hz)
            drawn.append(np.maximum.reduceat(levels, np.arange(0, levels.shape[1], parts), axis=1))
            if not wanted():
                break
        levels = np.hstack(drawn)[:, :columns]
        return np.pad(levels, [(0, 0), (0, columns - levels.shape[1])], constant_values=np.median(levels[:, -1]))

    def _glimpsed(self, span: Span) -> Levels:
        """Each column is one window, of the channel that is loudest there."""
        rate_hz = self.header.rate_hz
        frames = int(np.clip(2 * span.rows * rate_hz / (span.fmax_hz - span.fmin_hz), *_GLIMPSE_FRAMES))
        middles = np.linspace(span.start_s, span.end_s, 2 * _GLIMPSES + 1)[1::2] * rate_hz
        glimpses = np.zeros((_GLIMPSES, frames), np.float32)
        with opened(self.path, self.expansion) as (source, _):
            for glimpse, first in zip(glimpses, np.maximum(middles - frames / 2, 1).astype(int).tolist(), strict=True):
                if not (blocks := list(source.blocks(first, first + frames))):
                    break  # it is cut off, and looking further would decode it from its start each time
                heard = np.nan_to_num(np.concatenate(blocks), posinf=0, neginf=0)
                glimpse[: len(heard)] = heard[:, np.ptp(heard, axis=0).argmax()]
        sound, hop_s = Sound(glimpses.ravel(), rate_hz), frames / rate_hz
        return picture_levels(sound, hop_s, span.rows, span.fmin_hz, span.fmax_hz, window_s=hop_s)


@lru_cache(maxsize=64)
def _counted_frames(path: str, expansion: float | None, _stamp: str) -> int:
    return sum(len(block.samples) for block in stream(path, expansion=expansion, keep=True))
