"""What the last page of an Ogg file says of the whole, which neither decoder tells."""

import io
from typing import BinaryIO

from tymbal.audio.source import CUT_OFF, Report

_HEADER_BYTES = 27
_MAX_PAGE_BYTES = _HEADER_BYTES + 255 + 255 * 255
_END_OF_STREAM = 4
_SERIAL = slice(14, 18)


def check_ogg(file: BinaryIO, head: bytes, report: Report) -> bool:
    """Report a file that lacks its end. True unless it is several recordings joined, or several streams."""
    file.seek(max(file.seek(0, io.SEEK_END) - _MAX_PAGE_BYTES, 0))
    tail = file.read()
    page = tail[tail.rfind(b"OggS\0") :]
    if len(page) < _HEADER_BYTES:
        report(CUT_OFF)
        return True
    body = _HEADER_BYTES + page[_HEADER_BYTES - 1]
    if not page[5] & _END_OF_STREAM or len(page) < body + sum(page[_HEADER_BYTES:body]):
        report(CUT_OFF)
    return page[_SERIAL] == head[_SERIAL]
