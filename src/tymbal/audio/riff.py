"""The chunks of a WAV or RF64 file: where its samples really lie, and what the recorder noted."""

import io
import re
import struct
from dataclasses import dataclass
from typing import BinaryIO

from tymbal.errors import AudioError

_KNOWN_IDS = (b"guan", b"wamd", b"LIST", b"id3 ", b"ID3 ", b"iXML", b"bext", b"cue ", b"smpl", b"JUNK")
_KEPT_IDS = (b"fmt ", b"ds64", b"guan", b"wamd", b"LIST", b"id3 ")
_CHUNK_ID = re.compile(rb"\w[ -~]{3}")
_EXTENSIBLE = 0xFFFE
_MAX_CHUNKS = 1000
_MAX_KEPT_BYTES = 2**20
_TAIL_BYTES = 2**14


@dataclass(frozen=True)
class Riff:
    """A WAV file's layout.

    The samples lie from byte `start` to byte `end`; the header says that they stop at `stated_end`.
    `chunks` holds the format and metadata chunks by their ids.
    """

    encoding: int
    channels: int
    rate_hz: int
    frame_bytes: int
    start: int
    end: int
    stated_end: int
    chunks: dict[bytes, bytes]


def read_riff(file: BinaryIO) -> Riff:
    """Walk a WAV file's chunks, believing the file's size over the lengths in its header."""
    file_end = file.seek(0, io.SEEK_END)
    chunks, at = _walk(file, 12, file_end)
    file.seek(at)
    header = file.read(8)
    if len(header) < 8 or header[:4] != b"data":
        raise AudioError("its WAV header is damaged or cut off before the sound. Restore it from a copy.")
    start, size = at + 8, int.from_bytes(header[4:], "little")
    if size == 0xFFFFFFFF and b"ds64" in chunks:
        size = int.from_bytes(chunks[b"ds64"][8:16], "little")
    end = _end_of_samples(file, start, start + size, file_end)
    chunks = _walk(file, end, file_end)[0] | chunks
    form = chunks.get(b"fmt ", b"")
    if len(form) < 16:
        raise AudioError("its WAV header does not give the sample format. Restore it from a copy.")
    encoding, channels, rate_hz, _, frame_bytes, bits = struct.unpack_from("<HHIIHH", form)
    if encoding == _EXTENSIBLE:
        encoding = int.from_bytes(form[24:26], "little")
    # Some writers leave the frame size at zero, or give it for one channel.
    frame_bytes = max(frame_bytes, channels * -(-bits // 8))
    return Riff(encoding, channels, rate_hz, frame_bytes, start, end, start + size, chunks)


def _walk(file: BinaryIO, at: int, file_end: int) -> tuple[dict[bytes, bytes], int]:
    """Gather chunks from byte `at` until the samples or something that is no chunk; say where that is."""
    chunks: dict[bytes, bytes] = {}
    for _ in range(_MAX_CHUNKS):
        file.seek(at)
        header = file.read(9)
        # Writers disagree on whether a chunk of odd size is followed by a pad byte.
        if not _CHUNK_ID.match(header) and (header == b"\0" or _CHUNK_ID.match(header, 1)):
            at, header = at + 1, header[1:]
        name, size = header[:4], int.from_bytes(header[4:8], "little")
        if name == b"data" or not _CHUNK_ID.match(name) or at + 8 + size > file_end:
            break
        if name in _KEPT_IDS and name not in chunks:
            file.seek(at + 8)
            chunks[name] = file.read(min(size, _MAX_KEPT_BYTES))
        at += 8 + size
    return chunks, at


def _end_of_samples(file: BinaryIO, start: int, stated_end: int, file_end: int) -> int:
    """The stated end if metadata follows it; otherwise where metadata starts or the file ends."""
    if stated_end + 8 <= file_end:
        file.seek(stated_end)
        after = file.read(9)
        tagged = after.startswith((b"ID3\2", b"ID3\3", b"ID3\4")) or (
            after.startswith(b"TAG") and file_end - stated_end == 128
        )
        known = after.startswith(_KNOWN_IDS) or after[1:].startswith(_KNOWN_IDS)
        if tagged or known or _walk(file, stated_end, file_end)[1] >= file_end:
            return stated_end
    tail_start = max(start, file_end - _TAIL_BYTES)
    file.seek(tail_start)
    tail = file.read()
    for at in sorted(tail_start + at for name in _KNOWN_IDS if (at := tail.rfind(name)) >= 0):
        if _walk(file, at, file_end)[1] >= file_end:
            return at
    return stated_end if start < stated_end <= file_end < stated_end + 8 else file_end
