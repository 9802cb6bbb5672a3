"""What a survey knows of how it was made, and of each recording, including when that started."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, time, timedelta
from pathlib import PurePath
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from tymbal._common.errors import SurveyError
from tymbal.audio.stamps import start_in_name

FORMAT_VERSION = 2
DECIMALS = 6  # of the times and scores that are stored
DAY_S = 86_400
EPOCH = datetime(1970, 1, 1)
_FROM_NAME = "file name"  # a `time_source`
_WEAK_SOURCES = ("", "BWF", _FROM_NAME)  # from the worst; any other beats these
Clock = Literal["auto", "name", "end", "none"]
Status = Literal["ok", "narrow", "failed", "duplicate"]


@dataclass(frozen=True, slots=True)
class Recording:
    """A sound with its start time, and the file that holds it. Failed files and duplicates get a record too."""

    path: str  # absolute
    name: str  # as the user gave it
    version: str = ""  # see `file_version`
    id: str = ""  # 16 hex digits, which never change
    stem: str = ""  # the path of its Raven and Audacity files within their folders, without the ending
    status: Status = "failed"
    reason: str = ""
    sound: str = ""  # its `Fingerprint`; empty if it was scanned into a format-1 survey and not read since
    original: str = ""  # for a duplicate, the id of the recording that it repeats
    replaced: bool = False  # its file now holds another sound; it counts again if its own sound turns up
    seconds: float = 0.0
    listened_s: float = 0.0  # less what a triggered recorder skipped
    rate_hz: int | None = None
    expansion: float = 1.0
    start_time: datetime | None = None
    time_source: str = ""
    serial: str = ""
    unheard: tuple[int, ...] = ()  # the classes whose calls its rate cannot hold
    detections: int = 0
    site: str = ""  # not stored: it follows from the path

    @property
    def counted(self) -> bool:
        """Whether its detections and its effort are among the survey's results."""
        return self.status in ("ok", "narrow") and not self.replaced

    def as_duplicate(self, original: "Recording") -> "Recording":
        """This file as a duplicate, which adds nothing to any count."""
        emptied = replace(self, stem="", reason="", seconds=0.0, listened_s=0.0, detections=0)
        return replace(emptied, status="duplicate", original=original.id)


@dataclass(frozen=True, kw_only=True)
class SurveyInfo:
    """What a survey was made with. Results with other `settings` must not be added to it."""

    settings: dict[str, Any]  # model (its id), min_score, overlap, channel, expansion
    recipe: str
    classes: list[str]  # an event's `label` is a place in these
    thresholds: list[float | None]  # those of the scan; None for background, which is not reported
    bands_hz: list[list[float]]  # the bottom, middle and top of each class's calls
    model_thresholds: list[float | None] | None = None  # format 1 did not keep them if `min_score` was given
    model_name: str = ""
    methods: str = ""
    clock: Clock = "auto"
    site_by: str = ""
    day_starts_s: int = 0  # after midnight
    clock_shifts_s: dict[str, float] = field(default_factory=dict)  # by site or serial number; "" stands for all
    clock_zones: dict[str, str] = field(default_factory=dict)  # likewise
    time_zone: str = ""  # in which times are shown
    format: int = FORMAT_VERSION
    # The rest belongs to a search.
    round: int = 0  # how many times its detections have been chosen
    learned_bytes: int = 0  # how much of the file of verdicts their scores have learned from
    similarities: list[str] = field(default_factory=list)  # the classes whose scores are not probabilities
    model_digest: str = ""  # of the model that it last wrote, which alone it may replace

    @property
    def day_starts(self) -> str:
        """`day_starts_s` as HH:MM."""
        return time(*divmod(self.day_starts_s // 60, 60)).isoformat("minutes")

    def day_numbers(self, wall_s: NDArray[np.float64]) -> NDArray[np.float64]:
        """The date that each of these `wall_seconds` counts towards, in days from 1970; NaN if that is unknown."""
        return np.floor((wall_s - self.day_starts_s) / DAY_S)

    def edges_hz(self, events: NDArray[Any], rates_hz: Any) -> NDArray[np.float64]:
        """A row of the events' bottoms and one of their tops, as far as their recordings' rates hold them.

        An event from format 1 has none of its own, and gets those of its class.
        """
        own = np.array([events["low_hz"], events["high_hz"]], float)
        if (lacking := np.isnan(own[0])).any():
            own[:, lacking] = np.array(self.bands_hz, float)[events["label"][lacking], ::2].T
        return np.minimum(own, np.asarray(rates_hz) / 2).round(1)


def with_clock(recording: Recording, clock: Clock) -> Recording:
    """The recording with the start time that this value of `--clock` gives it."""
    if clock == "auto" or recording.status == "failed":
        return recording
    start, source = recording.start_time, recording.time_source
    if clock == "name":
        start = _named_start(recording)
        source = _FROM_NAME if start else ""
    elif clock == "none" or start is None:
        start, source = None, ""
    else:
        start, source = start - timedelta(seconds=recording.seconds), f"{source}, taken as the end"
    return replace(recording, start_time=start, time_source=source)


def wall_seconds(recordings: Sequence[Recording]) -> NDArray[np.float64]:
    """Each start as its recorder's clock showed it, in seconds from 1970; NaN if unknown or the clock was never set."""
    starts = (each.start_time for each in recordings)
    seconds = [
        (start.replace(tzinfo=None) - EPOCH).total_seconds() if start and start.year > EPOCH.year else math.nan
        for start in starts
    ]
    return np.array(seconds, float)


def seconds_of_day(text: str) -> int:
    """
    >>> seconds_of_day("12:00"), seconds_of_day("4:30")
    (43200, 16200)
    """
    if not (found := re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", str(text).strip())):
        raise SurveyError(f"{text!r} is no time of day. Give hours and minutes, from 00:00 to 23:59, such as 12:00.")
    return 3600 * int(found[1]) + 60 * int(found[2])


def start_clues(recording: Recording) -> set[datetime]:
    """Its start by metadata and by name, with and without any zone. Two files that began together share one."""
    starts = {start for start in (recording.start_time, _named_start(recording)) if start}
    return {start.replace(tzinfo=None) for start in starts} | {s.astimezone(UTC) for s in starts if s.tzinfo}


def same_start(one: Recording, other: Recording) -> bool:
    """Whether they may have started at the same time. Converting a file often loses its metadata, or the zone."""
    if not (one.start_time and other.start_time):
        return True
    if _FROM_NAME in (one.time_source, other.time_source):
        return not start_clues(one).isdisjoint(start_clues(other))
    if one.start_time.tzinfo and other.start_time.tzinfo:
        return one.start_time == other.start_time
    return one.start_time.replace(tzinfo=None) == other.start_time.replace(tzinfo=None)


def with_best_start(recording: Recording, file: Recording) -> Recording:
    """The recording with the start time of its new file, unless that is from a worse source: metadata beats a name."""
    old, new = (
        _WEAK_SOURCES.index(each.time_source) if each.time_source in _WEAK_SOURCES else len(_WEAK_SOURCES)
        for each in (recording, file)
    )
    return recording if new < old else replace(recording, start_time=file.start_time, time_source=file.time_source)


def moved_to(recording: Recording, path: str, name: str) -> Recording:
    """The recording after its file was moved or renamed. The new path may give another start time."""
    moved = replace(recording, path=path, name=name)
    start = start_in_name(PurePath(path)) if recording.time_source in _WEAK_SOURCES else None
    return with_best_start(moved, replace(moved, start_time=start, time_source=_FROM_NAME)) if start else moved


def _named_start(recording: Recording) -> datetime | None:
    """By its present name, or else by an earlier one."""
    earlier = recording.start_time if recording.time_source == _FROM_NAME else None
    return start_in_name(PurePath(recording.path)) or earlier
