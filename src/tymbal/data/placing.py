"""Seconds from the start of a recording, for labels that are timed in samples or by the clock."""

import functools
import math
from collections.abc import Callable
from datetime import UTC

from tymbal import audio
from tymbal._common.errors import DataError
from tymbal.data.annotations import Annotations, Event, Times

_DAY_S = 86_400
_IN_SECONDS = "Give 'start' and 'end' in seconds from the start of each recording."
_HeaderOf = Callable[[str], audio.Header | None]


def place(found: list[Annotations], expansion: float | None) -> None:
    """Convert the times of each source that does not give seconds."""
    header_of = functools.cache(functools.partial(audio.probe_if_readable, expansion=expansion))
    for source in found:
        if source.times is Times.CLOCK and not _are_times_of_day(source, header_of):
            source.times = Times.TRUE
        if source.times in (Times.SAMPLES, Times.CLOCK, Times.DATED, Times.UTC):
            source.events = [_placed(event, source, header_of) for event in source.events]
            if source.times is Times.SAMPLES:
                source.times = Times.TRUE_SPEED
            else:
                source.times = Times.TRUE
                source.notes.append("its times are those of the clock. Counted them from each recording's start.")


def _placed(event: Event, source: Annotations, header_of: _HeaderOf) -> Event:
    if math.isnan(event.start):
        return event
    header, length = header_of(event.file), event.end - event.start
    start_s = _seconds(event.start, source, event.file, header)
    length_s = _seconds(length, source, event.file, header) if source.times is Times.SAMPLES else length
    return event._replace(start=round(start_s, 6), end=round(start_s + length_s, 6))


def _seconds(value: float, source: Annotations, file: str, header: audio.Header | None) -> float:
    if header is None:
        raise DataError(f"{source.name}: its times cannot be placed, since {file} cannot be read. {_IN_SECONDS}")
    if source.times is Times.SAMPLES:
        return value / header.rate_hz
    if header.start is None or (source.times is Times.UTC and not header.start.tzinfo):
        lack = "zone" if header.start else "start time"
        raise DataError(f"{source.name}: its times are dates, but the {lack} of {file} is unknown. {_IN_SECONDS}")
    seconds = value - (header.start if source.times is Times.UTC else header.start.replace(tzinfo=UTC)).timestamp()
    if source.times is Times.CLOCK:
        return seconds % _DAY_S
    if seconds < 0:
        raise DataError(f"{source.name}: an event lies before {file} starts, at {header.start}. {_IN_SECONDS}")
    return seconds


def _are_times_of_day(source: Annotations, header_of: _HeaderOf) -> bool:
    """Whether times such as 05:00:03 fit their recordings as times of day, and not as times since their starts."""
    elapsed, of_day = [], []
    for event in (event for event in source.events if not math.isnan(event.start)):
        header = header_of(event.file)
        if not (header and header.start and header.expected_s):
            return False
        since_start = _seconds(event.start, source, event.file, header)
        if since_start >= header.expected_s:
            return False
        elapsed.append(event.start < header.expected_s)
        of_day.append(abs(since_start - event.start) > 1e-3)
    if all(elapsed) and any(of_day):
        raise DataError(f"{source.name}: its times could be times of day, or count from the start. {_IN_SECONDS}")
    return any(of_day)
