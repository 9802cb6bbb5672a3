"""A recording's start time, recorder and time expansion, from GUANO, WAMD, BWF, comments, logs or its name."""

import contextlib
import io
import math
import re
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path, PurePath
from typing import BinaryIO

from tymbal._common.errors import AudioError
from tymbal.audio.stamps import OFFSET, as_datetime, start_in_name

_WAMD_SERIAL, _WAMD_TIME, _WAMD_EXPANSION = 0x02, 0x05, 0x0F
_BWF_ORIGINATION = slice(320, 338)  # its date and time, within `bext`
_TAG_BYTES = 2**14

_TIME = r"(?P<hour>\d\d):(?P<minute>\d\d):(?P<second>\d\d)"
_FRACTION = r"(?:[.,](?P<fraction>\d+))?"
_ISO = rf"(?P<year>\d{{4}})-(?P<month>\d\d)-(?P<day>\d\d)[T ]{_TIME}{_FRACTION} ?(?P<zone>Z|{OFFSET})?"

_TIMESTAMP = (rf"^{_ISO}$",)
_TIMES_IN_COMMENTS = (
    # OpenSoundscape moves this time when it trims a recording, and leaves the recorder's words as they were.
    rf'"recording_start_time": ?"{_ISO}"',
    rf"Recorded at {_TIME}{_FRACTION} (?P<day>\d\d)/(?P<month>\d\d)/(?P<year>\d{{4}})"
    rf"(?: \((?P<zone>UTC(?:{OFFSET})?)\))?",
)
# The standard allows any mark between the numbers.
_ORIGINATION = (r"^(?P<year>\d{4})\D(?P<month>\d\d)\D(?P<day>\d\d)" + _TIME.replace(":", r"\D"),)

# A comment may name a deployment instead, which several recorders share.
_SERIAL_IN_COMMENT = re.compile(r"by AudioMoth ([0-9A-F]{16})\b")
_SERIALS_IN_NAMES = (
    # SoundTrap
    re.compile(r"^(\d{4,10})\.\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d[0-5]\d(?!\d)"),
    # Song Meter, whose prefix is its serial number until someone changes it
    re.compile(r"^((?:S4[AUZ]|SM[AMU]|2M[AMU])\d{5})_(?:.*_)?\d{8}[_$]\d{6}(?!\d)"),
)

_LOG_BYTES = 2**22
_LOG_TAG = re.compile(
    r'<(?:CFG|PROC_EVENT) ID="(?P<stream>\d{1,9})"'
    r"|<FS[^<>]{0,40}>\s{0,9}(?P<rate>\d{1,9})"
    r'|SamplingStartTimeUTC="(?P<start>[^"]{1,40})"'
)


@dataclass(frozen=True)
class Metadata:
    """Fields as the file spells them, or empty if absent. `comment` holds whole tags, with their binary framing."""

    guano_time: str = ""
    guano_expansion: str = ""
    guano_rate: str = ""
    guano_serial: str = ""
    wamd_serial: str = ""
    wamd_time: str = ""
    wamd_expansion: int = 0
    comment: str = ""
    logged_time: str = ""
    bwf_time: str = ""

    def expansion(self) -> float:
        """The factor by which the recording was slowed, from GUANO or else WAMD."""
        if not self.guano_expansion:
            return self.wamd_expansion or 1
        factor = _number(self.guano_expansion)
        if not 0 <= factor < math.inf:
            raise AudioError(f"its GUANO time expansion is {self.guano_expansion[:20]!r}. Give the factor yourself.")
        return factor or 1

    def agrees_with_rate(self, rate_hz: float) -> bool:
        """Whether this true rate agrees with GUANO's `Samplerate`, or there is none."""
        guano_hz = _number(self.guano_rate)
        return not guano_hz > 0 or math.isclose(guano_hz, rate_hz, rel_tol=0.01)


def metadata_in_chunks(chunks: Mapping[bytes, bytes]) -> Metadata:
    """The metadata in a WAV file's chunks, given by their ids."""
    guano, wamd = chunks.get(b"guan", b""), chunks.get(b"wamd", b"")
    return Metadata(
        guano_time=_guano_field(guano, b"Timestamp"),
        guano_expansion=_guano_field(guano, b"TE"),
        guano_rate=_guano_field(guano, b"Samplerate"),
        guano_serial=_guano_field(guano, b"Serial"),
        wamd_serial=_text(_wamd_field(wamd, _WAMD_SERIAL)),
        wamd_time=_text(_wamd_field(wamd, _WAMD_TIME)),
        wamd_expansion=int.from_bytes(_wamd_field(wamd, _WAMD_EXPANSION)[:2], "little"),
        comment=_text(chunks.get(b"LIST", b"") + chunks.get(b"id3 ", b"")),
        bwf_time=_text(chunks.get(b"bext", b"")[_BWF_ORIGINATION]),
    )


def metadata_in_tags(file: BinaryIO) -> Metadata:
    """The metadata of any other kind of file. Every container keeps its tags at one end or the other."""
    file.seek(0)
    head = file.read(_TAG_BYTES)
    file.seek(max(file.seek(0, io.SEEK_END) - _TAG_BYTES, len(head)))
    return Metadata(comment=_text(head + file.read(_TAG_BYTES)))


def _guano_field(guano: bytes, key: bytes) -> str:
    match = re.search(rb"^[ \t]*%b[ \t]*:([^\r\n\0]*)" % key, guano, re.MULTILINE)
    return _text(match[1]) if match else ""


def _wamd_field(wamd: bytes, wanted: int) -> bytes:
    at = 0
    while at + 6 <= len(wamd):
        key, size = struct.unpack_from("<HI", wamd, at)
        at += 6 + size
        if key == wanted:
            return wamd[at - size : at]
    return b""


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan


def _text(raw: bytes) -> str:
    return raw.decode("latin-1").strip(" \t\r\n\0")


def find_start(path: PurePath, metadata: Metadata) -> tuple[datetime | None, str]:
    """The time of the first sample, naive if its zone is unknown, and where that was found.

    >>> find_start(PurePath("S4A03895_20190522_060000.wav"), Metadata())
    (datetime.datetime(2019, 5, 22, 6, 0), 'file name')
    """
    for source, start in (
        ("GUANO", _time_in(metadata.guano_time, _TIMESTAMP)),
        ("WAMD", _time_in(metadata.wamd_time, _TIMESTAMP)),
        ("AudioMoth comment", _time_in(metadata.comment, _TIMES_IN_COMMENTS)),
        ("SoundTrap log", _time_in(metadata.logged_time, _TIMESTAMP)),
        ("file name", start_in_name(path)),
        ("BWF", _time_in(metadata.bwf_time, _ORIGINATION)),  # last, since editors write the time of saving there
    ):
        if start:
            return start, source
    return None, ""


def _time_in(text: str, patterns: tuple[str, ...]) -> datetime | None:
    matches = (re.search(pattern, text, re.ASCII) for pattern in patterns if text)
    return next(filter(None, (as_datetime(match.groupdict("")) for match in matches if match)), None)


def find_serial(path: PurePath, metadata: Metadata) -> str:
    """The recorder's serial number; empty if nothing gives it.

    >>> find_serial(PurePath("S4A03895_20190522_060000.wav"), Metadata())
    'S4A03895'
    """
    if stated := metadata.guano_serial or metadata.wamd_serial:
        return stated
    matches = _SERIAL_IN_COMMENT.search(metadata.comment), *(pattern.search(path.name) for pattern in _SERIALS_IN_NAMES)
    return next((match[1] for match in matches if match), "")


def soundtrap_start(recording: Path, rate_hz: int) -> str:
    """The UTC start, in ISO 8601, of the first stream with this sample rate in the recording's SoundTrap log.

    It is empty if there is none. The log is searched as text and not parsed as XML, so that no entity expands.
    """
    text, log = "", recording.with_suffix(".log.xml")
    with contextlib.suppress(OSError):
        if log.is_file():
            with log.open("rb") as file:
                text = file.read(_LOG_BYTES).decode("latin-1")
    stream, same_rate = "", set()
    for tag in _LOG_TAG.finditer(text):
        stream = tag["stream"] or stream
        if tag["rate"] and int(tag["rate"]) == rate_hz:
            same_rate.add(stream)
        elif tag["start"] and stream in same_rate:
            return tag["start"].removesuffix("Z") + "Z"
    return ""
