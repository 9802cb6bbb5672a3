"""True times and frequencies for labels that another program made on slowed or triggered recordings."""

import functools
import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tymbal import audio
from tymbal.data.annotations import Annotations, Event, Times

_ROUNDING = 1.01  # a box drawn to the top of the picture may be written as a little above it
# Warn when the chance that all events lie so early by luck is below this. A judgement: a higher one would warn
# about small tables that are right.
_CHANCE = 1e-4
_CONVERTED = "its times are those of slowed or triggered recordings as stored. Converted them to true ones."
_TRUE_RATE = (
    "it has frequencies above half the stored rate of a slowed recording, so it was made at the true rate. "
    "Did not speed it up again."
)
_TRUE_GAPS = (
    "it has times past the stored end of a triggered recording, so they count the skipped time. Did not add that again."
)
_ALL_EARLY = (
    "all events lie very early in their slowed recordings. If their times are true seconds already, they now "
    "mark noise: give them in a plain table instead, whose times are not converted."
)


@dataclass(frozen=True, eq=False)
class _RecordingEvents:
    """One source's events in one slowed or triggered recording, as the source gives them."""

    timeline: audio.Timeline
    length_s: float  # true, or NaN where only decoding can tell
    rows: list[int]
    times_s: NDArray[Any]  # a start and an end for each row
    bands_hz: NDArray[Any]  # a bottom and a top

    def is_too_high(self) -> bool:
        """Whether a box reaches above what the slowed file holds."""
        top_hz = self.timeline.shown_hz(self.timeline.rate_hz / 2)
        return self.timeline.expansion > 1 and bool((self.bands_hz > _ROUNDING * top_hz).any())

    def is_too_late(self) -> bool:
        """Whether an event starts after the file's end, but would not with the skipped time put back."""
        starts_s = self.times_s[:, 0]
        end_s, whole_s = self.timeline.shown_s(self.length_s), self.length_s * self.timeline.expansion
        return bool(((end_s < starts_s) & (starts_s < whole_s)).any())


def retime(found: list[Annotations], expansion: float | None) -> None:
    """Give each source's events true times and frequencies, and note where that changed them.

    `expansion` replaces the factor that the recordings state. The events of an unreadable recording stay as they are.
    """
    header_of = functools.cache(functools.partial(_header_if_retimed, expansion=expansion))
    slowed: list[tuple[Annotations, _RecordingEvents]] = []
    for source in found:
        if source.times is Times.TRUE:
            continue
        recordings = _with_source_timelines(source, _by_recording(source.events, header_of))
        for each in recordings:
            times, band = each.timeline.true_s(each.times_s).round(9), each.timeline.true_hz(each.bands_hz)
            for row, (start, end), (low, high) in zip(each.rows, times.tolist(), band.tolist(), strict=True):
                source.events[row] = source.events[row]._replace(start=start, end=end, low_hz=low, high_hz=high)
        if any(each.timeline.expansion != 1 or len(each.timeline.gaps) for each in recordings):
            source.notes.append(_CONVERTED)
        slowed += [(source, each) for each in recordings if each.timeline.expansion > 1]
    if _all_early([each for _, each in slowed]):
        slowed[0][0].notes.insert(0, _ALL_EARLY)


def _header_if_retimed(file: str, expansion: float | None) -> audio.Header | None:
    """The header of a slowed or triggered recording; None for any other, and for one that cannot be read."""
    if expansion is None and not audio.is_wav(file):  # only WAV can state either, and others are slow to open
        return None
    header = audio.probe_if_readable(file, expansion)
    return header if header and (header.expansion != 1 or header.gaps) else None


def _by_recording(events: list[Event], header_of: Callable[[str], audio.Header | None]) -> list[_RecordingEvents]:
    rows = defaultdict(list)
    for row, event in enumerate(events):
        if not math.isnan(event.start):
            rows[event.file].append(row)
    recordings = []
    for file, own in rows.items():
        if header := header_of(file):
            times_s = np.array([(events[row].start, events[row].end) for row in own])
            bands_hz = np.array([(events[row].low_hz, events[row].high_hz) for row in own])
            length_s = (header.frames or math.nan) / header.rate_hz
            recordings.append(_RecordingEvents(header.timeline, length_s, own, times_s, bands_hz))
    return recordings


def _with_source_timelines(source: Annotations, recordings: list[_RecordingEvents]) -> list[_RecordingEvents]:
    """Drop any conversion that the source shows it does not need.

    A single box too high or too late for its file as stored shows that the whole source has true values already.
    """
    too_high = source.times is Times.SHOWN and any(each.is_too_high() for each in recordings)
    if too_high or source.times is Times.TRUE_SPEED:
        recordings = [replace(each, timeline=replace(each.timeline, expansion=1)) for each in recordings]
    if too_late := any(each.is_too_late() for each in recordings):
        recordings = [replace(each, timeline=replace(each.timeline, gaps=())) for each in recordings]
    source.notes += [note for note, holds in [(_TRUE_RATE, too_high), (_TRUE_GAPS, too_late)] if holds]
    return recordings


def _all_early(slowed: list[_RecordingEvents]) -> bool:
    """Whether all events would fit their recordings at true speed, and are too many for that to be luck."""
    chance = math.prod(each.timeline.expansion ** -len(set(each.times_s[:, 0])) for each in slowed)
    return chance < _CHANCE and all(each.times_s[:, 0].max() < each.length_s for each in slowed)
