"""The chunks of a WAV, RF64, W64 or AIFF file: where its samples really lie, and what the recorder noted."""

import io
import re
import struct
from dataclasses import dataclass
from typing import BinaryIO, Literal, NamedTuple

from tymbal._common.errors import AudioError

_KNOWN_IDS = (
    *(b"guan", b"wamd", b"LIST", b"id3 ", b"ID3 ", b"iXML", b"bext", b"cue ", b"smpl", b"JUNK"),
    *(b"COMM", b"COMT", b"ANNO", b"NAME", b"AUTH", b"MARK", b"APPL", b"list", b"levl"),  # of AIFF and W64
)
_KEPT_IDS = (b"fmt ", b"ds64", b"guan", b"wamd", b"LIST", b"id3 ", b"bext")
_CHUNK_ID = re.compile(rb"[\w(][ -~]{3}")
_EXTENSIBLE = 0xFFFE
_MAX_CHUNKS = 1000
_MAX_KEPT_BYTES = 2**20
_TAIL_BYTES = 2**14


class Dialect(NamedTuple):
    """How one container format (WAV, W64, RIFX or AIFF) lays out its chunks."""

    signature: bytes  # a regular expression
    order: Literal["little", "big"] = "little"
    samples_id: bytes = b"data"
    id_bytes: int = 4
    size_bytes: int = 4
    counted_bytes: int = 0  # of its own header, that a chunk's size includes
    alignment: int = 1  # the pad byte after an odd size cannot be relied on, and is looked for instead

    @property
    def header_bytes(self) -> int:
        return self.id_bytes + self.size_bytes

    def size(self, header: bytes) -> int:
        return max(int.from_bytes(header[self.id_bytes : self.header_bytes], self.order) - self.counted_bytes, 0)


WAV = Dialect(rb"(RIFF|RF64|BW64)....WAVE")
W64 = Dialect(rb"riff.{20}wave", id_bytes=16, size_bytes=8, counted_bytes=24, alignment=8)
_DIALECTS = (WAV, W64, Dialect(rb"RIFX....WAVE", "big"), Dialect(rb"FORM....AIF[FC]", "big", b"SSND"))


class Format(NamedTuple):
    """What a little-endian `fmt ` chunk says."""

    encoding: int
    channels: int
    rate_hz: int
    frame_bytes: int


@dataclass(frozen=True)
class Riff:
    """A file's layout.

    The samples' chunk holds the bytes from `start` to `end`; the header says that it stops at `stated_end`.
    `chunks` holds the format and metadata chunks by their ids.
    """

    dialect: Dialect
    start: int
    end: int
    stated_end: int
    chunks: dict[bytes, bytes]

    def format(self) -> Format:
        form = self.chunks.get(b"fmt ", b"")
        if len(form) < 16:
            raise AudioError("its header does not give the sample format. Restore it from a copy.")
        encoding, channels, rate_hz, _, frame_bytes, bits = struct.unpack_from("<HHIIHH", form)
        if encoding == _EXTENSIBLE:
            encoding = int.from_bytes(form[24:26], "little")
        # Some writers leave the frame size at zero, or give it for one channel.
        return Format(encoding, channels, rate_hz, max(frame_bytes, channels * -(-bits // 8)))

    def true_size(self) -> tuple[int, bytes]:
        """Where the header gives the size of the samples' chunk, and the bytes that should stand there."""
        width = self.dialect.size_bytes
        size = min(self.end - self.start + self.dialect.counted_bytes, 256**width - 1)
        return self.start - width, size.to_bytes(width, self.dialect.order)


def dialect_of(head: bytes) -> Dialect | None:
    """The dialect of a file that starts with `head`, if it is made of chunks."""
    return next((dialect for dialect in _DIALECTS if re.match(dialect.signature, head, re.DOTALL)), None)


def read_riff(file: BinaryIO, dialect: Dialect) -> Riff:
    """Walk a file's chunks, believing the file's size over the lengths in its header."""
    file_end = file.seek(0, io.SEEK_END)
    chunks, at = _walk(file, dialect, dialect.header_bytes + dialect.id_bytes, file_end)
    file.seek(at)
    header = file.read(dialect.header_bytes)
    if len(header) < dialect.header_bytes or not header.startswith(dialect.samples_id):
        raise AudioError("its header is damaged or cut off before the sound. Restore it from a copy.")
    start, size = at + len(header), dialect.size(header)
    if size == 0xFFFFFFFF and b"ds64" in chunks:
        size = int.from_bytes(chunks[b"ds64"][8:16], "little")
    end = _end_of_samples(file, dialect, start, start + size, file_end)
    return Riff(dialect, start, end, start + size, _walk(file, dialect, end, file_end)[0] | chunks)


def _walk(file: BinaryIO, dialect: Dialect, at: int, file_end: int) -> tuple[dict[bytes, bytes], int]:
    """Gather chunks from byte `at` until the samples or something that is no chunk; say where that is."""
    chunks: dict[bytes, bytes] = {}
    for _ in range(_MAX_CHUNKS):
        at += -at % dialect.alignment
        file.seek(at)
        header = file.read(dialect.header_bytes + 1)
        # Writers disagree on whether a chunk of odd size is followed by a pad byte.
        if not _CHUNK_ID.match(header) and (header == b"\0" or _CHUNK_ID.match(header, 1)):
            at, header = at + 1, header[1:]
        name, size, body = header[:4], dialect.size(header), at + dialect.header_bytes
        if name == dialect.samples_id or not _CHUNK_ID.match(name) or body + size > file_end:
            break
        if name in _KEPT_IDS and name not in chunks:
            file.seek(body)
            chunks[name] = file.read(min(size, _MAX_KEPT_BYTES))
        at = body + size
    return chunks, at


def _end_of_samples(file: BinaryIO, dialect: Dialect, start: int, stated_end: int, file_end: int) -> int:
    """The stated end if metadata follows it; otherwise where metadata starts or the file ends."""
    if stated_end + 8 <= file_end:
        file.seek(stated_end)
        after = file.read(9)
        tagged = after.startswith((b"ID3\2", b"ID3\3", b"ID3\4")) or (
            after.startswith(b"TAG") and file_end - stated_end == 128
        )
        known = after.startswith(_KNOWN_IDS) or after[1:].startswith(_KNOWN_IDS)
        if tagged or known or _walk(file, dialect, stated_end, file_end)[1] >= file_end:
            return stated_end
    tail_start = max(start, file_end - _TAIL_BYTES)
    file.seek(tail_start)
    tail = file.read()
    for at in sorted(tail_start + at for name in _KNOWN_IDS if (at := tail.rfind(name)) >= 0):
        if _walk(file, dialect, at, file_end)[1] >= file_end:
            return at
    return stated_end if start < stated_end <= file_end < stated_end + 8 else file_end
