"""Dates, times and zones as recorders write them, in metadata and in the names of files."""

import itertools
import re
from datetime import UTC, datetime, timedelta, timezone
from pathlib import PurePath

OFFSET = r"[+-]\d\d?(?::?\d\d)?"
# A clock that was never set counts from 1970.
_YEARS = range(1971, 2100)
_MAX_OFFSET = timedelta(hours=14)
_LONGEST_RECORDING = timedelta(days=2)  # of two times that lie further apart, the first is part of a prefix
_USUAL_RECORDING_MIN = 180

_YEAR = r"(?<!\d)(?P<year>\d{4})"
_BARE_TIME = r"(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)"
_FRACTION = r"(?:(?:[.,]|_(?=(?:\d{3}|\d{6})(?:T?\.|_SYNC)))(?P<fraction>\d+))?"
_ZONE = (
    rf"(?:[_ ]?\(?(?P<zone>(?:UTC|GMT)(?:{OFFSET})?|Z|(?:\+|(?<=\()-)\d\d(?::?\d\d)?|-\d\d:?\d\d)(?![^\W_])\)?)?(?!\d)"
)
_IN_NAMES = [
    re.compile(rf"(?=\d)(?=(?P<whole>{pattern}))", re.ASCII)  # so that matches may overlap
    for pattern in (
        # Song Meter, AudioMoth, Swift and Frontier Labs, some of whose firmware pads the day with a space
        rf"{_YEAR}(?P<month>\d\d)(?P<day>[ \d]\d)[T_$ .-]?{_BARE_TIME}{_FRACTION}{_ZONE}",
        rf"{_YEAR}[-_.](?P<month>\d\d)[-_.](?P<day>\d\d)[T_ .-]{_BARE_TIME}{_FRACTION}{_ZONE}",
        rf"{_YEAR}(?P<mark>[-_.]?)(?P<month>\d\d)(?P=mark)(?P<day>\d\d)(?:[T_ .-]+| at |-birdnet-)"
        rf"(?P<hour>\d\d|\d(?=[.:]))(?P<colon>[-_.:h])(?P<minute>\d\d)(?:(?:(?P=colon)|m)(?P<second>\d\d)s?{_FRACTION})?"
        rf"(?: ?(?P<half>[AaPp])[Mm](?![^\W_]))?{_ZONE}",
        rf"{_YEAR}-?(?P<month>\d\d)-?(?P<day>\d\d)T(?P<hour>\d\d)(?P<minute>\d\d){_ZONE}",
        # SoundTrap
        rf"\d\.(?P<year>\d\d)(?P<month>\d\d)(?P<day>\d\d){_BARE_TIME}(?!\d)",
    )
]
# Early AudioMoths wrote Unix time in hex; these span 2016 to 2029. Digits alone are likelier a serial number.
_HEX_NAME = re.compile(r"(?=.*[A-F])(5[7-9A-F]|6[0-9A-F])[0-9A-F]{6}")
_TIME_ONLY_NAME = re.compile(r"\d{6}T?|\d\d-\d\d-\d\d")
_WESTERN_ZONE = re.compile(r"-(0[2-9]|1[01]):?00|-0[239]:?30")


def start_in_name(path: PurePath) -> datetime | None:
    """The start that a file's name gives, naive if it gives no zone.

    >>> str(start_in_name(PurePath("20240501_050000(-0400)_20240501_060000.wav")))
    '2024-05-01 05:00:00-04:00'
    """
    # A recorder that keeps a folder for each day may leave the date out of the name.
    name = f"{path.parent.name}_{path.name}" if _TIME_ONLY_NAME.fullmatch(path.stem) else path.name
    found: dict[int, datetime] = {}
    for match in itertools.chain.from_iterable(pattern.finditer(name) for pattern in _IN_NAMES):
        if moment := _in_match(match):
            found.setdefault(match.start(), moment)
    if not found:
        return datetime.fromtimestamp(int(path.stem, 16), UTC) if _HEX_NAME.fullmatch(path.stem) else None
    # From the right, because a prefix is free text. The last may be the end, though.
    *others, last = (found[place] for place in sorted(found))
    if others and timedelta() <= last.replace(tzinfo=None) - others[-1].replace(tzinfo=None) <= _LONGEST_RECORDING:
        return others[-1].replace(tzinfo=others[-1].tzinfo or last.tzinfo)
    return last


def _in_match(match: re.Match[str]) -> datetime | None:
    parts = match.groupdict("")
    hour, minute, zone = int(parts["hour"]), int(parts["minute"]), parts.get("zone", "")
    if parts.get("half") and 1 <= hour <= 12:
        parts["hour"] = str(hour % 12 + 12 * (parts["half"] in "Pp"))
    elif not parts.get("second") and parts.get("colon") in ("_", "."):  # likelier two counters
        return None
    if zone.startswith("-") and not re.search(rf"\({zone}|T\d", parts["whole"]):
        # After a hyphen may also come a counter, or the time of the end.
        later_min = (int(zone[1:3]) * 60 + int(zone[-2:]) - hour * 60 - minute) % 1440
        if not _WESTERN_ZONE.fullmatch(zone) or 0 < later_min <= _USUAL_RECORDING_MIN:
            parts["zone"] = ""
    if re.search(rf"\d{{6}}_([01]\d|2[0-3])[0-5]\d(00|59|{parts.get('second')})$", parts["whole"][9:]):
        parts["fraction"] = ""  # these six digits are the time of the end
    return as_datetime(parts) or (as_datetime(parts | {"zone": ""}) if zone else None)


def as_datetime(parts: dict[str, str]) -> datetime | None:
    """The moment with this `year`, `month` and so on, if there is one and a set clock could have shown it."""
    year = int(parts["year"]) + (2000 if len(parts["year"]) == 2 else 0)
    month, day, hour, minute, second = (int(parts.get(n) or 0) for n in ("month", "day", "hour", "minute", "second"))
    microsecond = int(parts.get("fraction", "")[:6].ljust(6, "0"))
    try:
        moment = datetime(year, month, day, hour, minute, second, microsecond, as_zone(parts.get("zone", "")))
    except ValueError:
        return None
    return moment if year in _YEARS else None


def as_zone(text: str) -> timezone | None:
    """The zone that "Z", "UTC", "UTC-5", "+5:30" or "+0100" names; None for no text, `ValueError` for no zone."""
    if not text:
        return None
    digits = re.sub(r"\D", "", text) or "0"
    hours, minutes = divmod(int(digits), 100) if len(digits) > 2 else (int(digits), 0)
    offset = timedelta(hours=hours, minutes=minutes)
    if minutes >= 60 or offset > _MAX_OFFSET:
        raise ValueError(text)
    return timezone(-offset if "-" in text else offset)
