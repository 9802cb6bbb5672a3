"""The log that SoundTrap's software writes beside each recording. It is searched as text, so no entity expands."""

import contextlib
import re
from pathlib import Path

_LOG_BYTES = 2**22
_TAG = re.compile(
    r'<(?:CFG|PROC_EVENT) ID="(?P<stream>\d{1,9})"'
    r"|<FS[^<>]{0,40}>\s{0,9}(?P<rate>\d{1,9})"
    r'|SamplingStartTimeUTC="(?P<start>[^"]{1,40})"'
)


def logged_start(recording: Path, rate_hz: int) -> str:
    """The UTC start of the log's first stream with this sample rate, in ISO 8601; empty if there is none."""
    text, log = "", recording.with_suffix(".log.xml")
    with contextlib.suppress(OSError):
        if log.is_file():
            with log.open("rb") as file:
                text = file.read(_LOG_BYTES).decode("latin-1")
    stream, alike = "", set()
    for tag in _TAG.finditer(text):
        stream = tag["stream"] or stream
        if tag["rate"] and int(tag["rate"]) == rate_hz:
            alike.add(stream)
        elif tag["start"] and stream in alike:
            return tag["start"].removesuffix("Z") + "Z"
    return ""
