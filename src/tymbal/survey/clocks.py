"""A user's corrections to the recorders' clocks and zones. They change how times are shown, and nothing stored."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta, timezone, tzinfo
from typing import Any, TypeAlias
from zoneinfo import ZoneInfo

from tymbal._common.errors import SurveyError, no_such
from tymbal._common.wording import count
from tymbal.audio.stamps import OFFSET, as_zone
from tymbal.survey.recording import DAY_S, Recording, SurveyInfo

# One value for all, "SITE=VALUE", a list of those, or values by site.
BySite: TypeAlias = str | timedelta | Sequence[str] | Mapping[str, str | timedelta]
_ALL = ""  # in place of a site
_UNITS_S = {"d": DAY_S, "h": 3600, "m": 60, "s": 1}
_PART = r"([0-9]{1,9}(?:\.[0-9]+)?) ?(d|h|m|s)(?:ays?|ours?|in|ec)? ?"
_MOST_SHIFT_S = 100 * 365 * DAY_S
_FIXED_ZONE = re.compile(rf"(?:UTC|GMT|Z) ?(?:{OFFSET})?|{OFFSET}", re.IGNORECASE | re.ASCII)


def corrections(clock_shift: BySite | None, clock_zone: BySite | None, time_zone: str | None) -> dict[str, Any]:
    """The fields of `SurveyInfo` that hold these options, which are checked."""
    zones = {site: str(zone) for site, zone in _by_site(clock_zone).items()}
    for zone in filter(None, zones.values()):
        if not _fixed_zone(zone):
            raise SurveyError(
                f"A recorder's zone cannot be {zone!r}. Its clock does not follow summer time, so give the offset "
                "that it was set to, such as UTC, UTC+10 or UTC-3:30."
            )
    if time_zone:
        _zone(time_zone)
    shifts_s = {site: _shift_s(shift) for site, shift in _by_site(clock_shift).items()}
    return {"clock_shifts_s": shifts_s, "clock_zones": zones, "time_zone": time_zone or ""}


def corrected(recordings: list[Recording], info: SurveyInfo) -> list[Recording]:
    """The recordings, which have their sites, with the survey's corrections to their start times."""
    if not (info.clock_shifts_s or info.clock_zones or info.time_zone):
        return recordings
    shown_in = _zone(info.time_zone) if info.time_zone else None
    return [_corrected(each, each.start_time, info, shown_in) if each.start_time else each for each in recordings]


def unmet(recordings: Sequence[Recording], info: SurveyInfo) -> Iterator[str]:
    """A warning for each correction that could not be made."""
    names = {name for each in recordings for name in (each.site, each.serial) if name}
    for site in sorted({site for site, value in [*info.clock_shifts_s.items(), *info.clock_zones.items()] if value}):
        if site != _ALL and site not in names:
            yield f"A clock was not corrected. {no_such('site or recorder', site, sorted(names))}"
    counted = [each for each in recordings if each.counted]
    if undated := [each for each in counted if not each.start_time and _own(info.clock_shifts_s, each)]:
        yield f"There is no start time to shift in {count(len(undated), 'recording')}, such as {undated[0].name}."
    if info.time_zone and (left := [each for each in counted if each.start_time and not each.start_time.tzinfo]):
        yield (
            f"The times of {count(len(left), 'recording')}, such as {left[0].name}, are not put into "
            f"{info.time_zone}, since their own zone is unknown. Give it, as in --clock-zone UTC."
        )


def _corrected(recording: Recording, start: datetime, info: SurveyInfo, shown_in: tzinfo | None) -> Recording:
    source = recording.time_source
    if shift_s := _own(info.clock_shifts_s, recording):
        start += timedelta(seconds=shift_s)
        source += f", {'plus' if shift_s > 0 else 'less'} {timedelta(seconds=abs(shift_s))}"
    if zone := _own(info.clock_zones, recording):
        start = start.replace(tzinfo=_fixed_zone(zone))
        source += f", taken as {start.tzinfo}"
    if shown_in and start.tzinfo:
        start = start.astimezone(shown_in)
        start = start.replace(tzinfo=timezone(start.utcoffset() or timedelta()))  # one offset all through a recording
    return replace(recording, start_time=start, time_source=source)


def _own(values: Mapping[str, Any], recording: Recording) -> Any:
    """The value for its recorder, or else for its site, or else for all."""
    return next(
        (values[name] for name in (recording.serial or recording.site, recording.site, _ALL) if name in values), None
    )


def _by_site(given: BySite | None) -> dict[str, str | timedelta]:
    if isinstance(given, Mapping):
        return {str(site): value for site, value in given.items()}
    if isinstance(given, timedelta):
        return {_ALL: given}
    items = [] if given is None else given if isinstance(given, list | tuple) else [given]
    return {site.strip(): value.strip() for site, _, value in (str(item).rpartition("=") for item in items)}


def _shift_s(shift: str | timedelta) -> float:
    """
    >>> _shift_s("-1h30m"), _shift_s("+2d"), _shift_s("0")
    (-5400.0, 172800.0, 0.0)
    """
    text = str(shift).strip().lower()
    if isinstance(shift, timedelta):
        seconds = shift.total_seconds()
    elif re.fullmatch(rf"[+-]?(?:{_PART})+|0?", text):
        seconds = sum((float(size) * _UNITS_S[unit] for size, unit in re.findall(_PART, text)), 0.0)
        seconds *= -1 if text.startswith("-") else 1
    else:
        raise SurveyError(
            f"A clock cannot be shifted by {shift!r}. Give what must be added to its times in days, hours, minutes "
            "or seconds, such as +1h, -2m30s or, for one site, north=+365d."
        )
    if abs(seconds) > _MOST_SHIFT_S:
        raise SurveyError(f"A clock cannot be shifted by {shift!r}. Give at most 100 years.")
    return seconds


def _fixed_zone(name: str) -> tzinfo | None:
    try:
        return as_zone(name) if _FIXED_ZONE.fullmatch(name) else None
    except ValueError:
        return None


def _zone(name: str) -> tzinfo:
    try:
        return _fixed_zone(name) or ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        raise SurveyError(f"There is no time zone {name!r}. Give one such as Europe/Berlin or UTC-5.") from None
