"""When a recording started, from what its recorder noted or else from its name."""

import re
from datetime import UTC, datetime, timedelta, timezone
from pathlib import PurePath

from tymbal.audio.notes import Notes

_TIME = r"(?P<hour>\d\d):(?P<minute>\d\d):(?P<second>\d\d)"
_BARE_TIME = _TIME.replace(":", "")
_FRACTION = r"(?:[.,](?P<fraction>\d+))?"
_OFFSET = r"[+-]\d\d?(?::?\d\d)?"
_ISO = rf"(?P<year>\d{{4}})-(?P<month>\d\d)-(?P<day>\d\d)[T ]{_TIME}{_FRACTION} ?(?P<zone>Z|{_OFFSET})?"
# Some Frontier Labs firmware pads the day with a space.
_BARE_DATE = r"(?<!\d)(?P<year>\d{4})(?P<month>\d\d)(?P<day>[ \d]\d)"

_TIMESTAMP = (rf"^{_ISO}$",)
_COMMENTS = (
    # OpenSoundscape moves this time when it trims a recording, and leaves the recorder's words as they were.
    rf'"recording_start_time": ?"{_ISO}"',
    rf"Recorded at {_TIME}{_FRACTION} (?P<day>\d\d)/(?P<month>\d\d)/(?P<year>\d{{4}})"
    rf"(?: \((?P<zone>UTC(?:{_OFFSET})?)\))?",
)
_NAMES = (
    # Frontier Labs, whose names may go on to give the time of the end
    rf"{_BARE_DATE}T{_BARE_TIME}{_FRACTION}(?P<zone>Z|[+-]\d{{4}})?(?!\d)",
    # Song Meter and AudioMoth, from the right because a prefix is free text
    rf"^.*{_BARE_DATE}[_$]{_BARE_TIME}(?:_(?P<fraction>\d{{3}}|\d{{6}})(?=T?\.|_SYNC))?(?!\d)",
    # SoundTrap
    rf"\d\.(?P<year>\d\d)(?P<month>\d\d)(?P<day>\d\d){_BARE_TIME}(?!\d)",
)
# Early AudioMoths wrote Unix time in hex; these span 2016 to 2029. Digits alone are likelier a serial number.
_HEX_NAME = re.compile(r"(?=.*[A-F])(5[7-9A-F]|6[0-9A-F])[0-9A-F]{6}")
_TIME_NAME = re.compile(r"\d{6}T?")
# A clock that was never set counts from 1970.
_YEARS = range(1971, 2100)
_MAX_OFFSET = timedelta(hours=14)


def find_start(path: PurePath, notes: Notes) -> tuple[datetime | None, str]:
    """The time of the first sample, naive if its zone is unknown, and where that was found.

    >>> find_start(PurePath("S4A03895_20190522_060000.wav"), Notes())
    (datetime.datetime(2019, 5, 22, 6, 0), 'file name')
    """
    # An AudioMoth that keeps a folder for each day may leave the date out of the name.
    name = f"{path.parent.name}_{path.name}" if _TIME_NAME.fullmatch(path.stem) else path.name
    for source, text, patterns in (
        ("GUANO", notes.guano_time, _TIMESTAMP),
        ("WAMD", notes.wamd_time, _TIMESTAMP),
        ("AudioMoth comment", notes.comment, _COMMENTS),
        ("SoundTrap log", notes.logged_time, _TIMESTAMP),
        ("file name", name, _NAMES),
    ):
        for pattern in patterns if text else ():
            if (match := re.search(pattern, text, re.ASCII)) and (start := _moment(match.groupdict(""))):
                return start, source
    if _HEX_NAME.fullmatch(path.stem):
        return datetime.fromtimestamp(int(path.stem, 16), UTC), "file name"
    return None, ""


def _moment(parts: dict[str, str]) -> datetime | None:
    year = int(parts["year"]) + (2000 if len(parts["year"]) == 2 else 0)
    month, day, hour, minute, second = (int(parts[name]) for name in ("month", "day", "hour", "minute", "second"))
    microsecond = int(parts.get("fraction", "")[:6].ljust(6, "0"))
    try:
        moment = datetime(year, month, day, hour, minute, second, microsecond, _zone(parts.get("zone", "")))
    except ValueError:
        return None
    return moment if year in _YEARS else None


def _zone(text: str) -> timezone | None:
    """The zone that "Z", "UTC", "UTC-5", "+5:30" or "+0100" names; None for no text."""
    if not text:
        return None
    digits = re.sub(r"\D", "", text) or "0"
    hours, minutes = divmod(int(digits), 100) if len(digits) > 2 else (int(digits), 0)
    offset = timedelta(hours=hours, minutes=minutes)
    if minutes >= 60 or offset > _MAX_OFFSET:
        raise ValueError(text)
    return timezone(-offset if "-" in text else offset)
