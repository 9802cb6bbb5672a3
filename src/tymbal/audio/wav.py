"""Uncompressed WAV samples, with the silences that a triggered AudioMoth left out put back."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from tymbal.audio.riff import Riff
from tymbal.audio.source import BLOCK_SAMPLES, Block, Report, Source

_INTEGER, _FLOAT = 1, 3
_SAMPLE_BYTES = {_INTEGER: (1, 2, 3, 4), _FLOAT: (4, 8)}

_MARKER_BYTES, _MARKER_FRAMES, _MARKER_BITS = 512, 256, 32
_MAX_MARKER_COUNT = 2**28
_SCAN_BYTES = 2**20
_TRIGGER_COMMENT = re.compile(rb"threshold|trigger", re.IGNORECASE)

# The byte at which a marker lies, and the number of silent frames that it stands for.
Gap = tuple[int, int]


def open_wav(path: Path, file: BinaryIO, riff: Riff, report: Report) -> Source | None:
    """Open integer or float samples; None for any other encoding."""
    width, spare = divmod(riff.frame_bytes, max(riff.channels, 1))
    if not riff.channels or spare or width not in _SAMPLE_BYTES.get(riff.encoding, ()):
        return None
    frames = (riff.end - riff.start) // riff.frame_bytes
    stated = (riff.stated_end - riff.start) // riff.frame_bytes
    if frames and frames != stated:
        report(f"its header says {stated:,} samples but it holds {frames:,}. Read what it holds.")
    gaps = _find_gaps(path, file, riff)
    if gaps:
        report("a triggered AudioMoth recording. Put the skipped time back as silence.")
    skipped, frames = [], 0
    for byte, length in _runs(riff, gaps):
        if byte is None:
            skipped.append((frames, length))
        frames += length
    return Source(riff.rate_hz, riff.channels, functools.partial(_blocks, file, riff, gaps), frames, tuple(skipped))


def named_as_triggered(path: Path) -> bool:
    """Whether the name is that of a triggered AudioMoth file: the one way in which a name can change the samples."""
    return bool(re.search(r"\dT$", path.stem))


def _blocks(file: BinaryIO, riff: Riff, gaps: list[Gap], first: int, stop: int) -> Iterator[Block]:
    step = max(BLOCK_SAMPLES // riff.channels, 1)
    origin = 0
    for byte, length in _runs(riff, gaps):
        last = min(stop, origin + length)
        for at in range(max(first, origin), last, step):
            count = min(step, last - at)
            if byte is None:
                yield np.zeros((count, 1), np.float32)
            else:
                file.seek(byte + (at - origin) * riff.frame_bytes)
                raw = file.read(count * riff.frame_bytes)
                if len(raw) < count * riff.frame_bytes:
                    raise OSError(0, "it shrank while being read")
                yield _decode(raw, riff).reshape(count, riff.channels)
        origin += length


def _runs(riff: Riff, gaps: list[Gap]) -> Iterator[tuple[int | None, int]]:
    """The recording in order, as (first byte, frames), with None in place of the byte for a gap."""
    byte = riff.start
    for marker, length in gaps:
        yield byte, (marker - byte) // riff.frame_bytes
        yield None, length
        byte = marker + _MARKER_BYTES
    yield byte, (riff.end - byte) // riff.frame_bytes


def _decode(raw: bytes, riff: Riff) -> Block:
    width = riff.frame_bytes // riff.channels
    if riff.encoding == _FLOAT:
        with np.errstate(over="ignore", invalid="ignore"):
            return np.frombuffer(raw, f"<f{width}").astype(np.float32)
    if width == 1:
        return np.divide(np.frombuffer(raw, np.uint8), 128, dtype=np.float32) - np.float32(1)
    if width == 3:
        # Each sample is read with the byte before it, which the shift then drops.
        whole = np.ndarray(len(raw) // 3, "<i4", b"\0" + raw, strides=(3,)) >> 8
    else:
        whole = np.frombuffer(raw, f"<i{width}")
    return np.multiply(whole, 2.0 ** (1 - 8 * width), dtype=np.float32)


def _find_gaps(path: Path, file: BinaryIO, riff: Riff) -> list[Gap]:
    """Find AudioMoth's markers. A long file is searched through only if it shows a sign of triggering."""
    if (riff.encoding, riff.channels, riff.frame_bytes, riff.start % 2) != (_INTEGER, 1, 2, 0):
        return []
    start = -(-riff.start // _MARKER_BYTES) * _MARKER_BYTES
    gaps = _scan(file, start, riff.end)
    if riff.end - start > _SCAN_BYTES and (
        gaps or named_as_triggered(path) or _TRIGGER_COMMENT.search(riff.chunks.get(b"LIST", b""))
    ):
        return gaps + _scan_rest(path.absolute(), start + _SCAN_BYTES, riff.end, path.stat().st_ctime_ns)
    return gaps


@functools.lru_cache(maxsize=32)
def _scan_rest(path: Path, start: int, end: int, changed_ns: int) -> list[Gap]:
    """Cached until the file changes, so that many spans of one recording cost one search."""
    with path.open("rb") as file:
        return [gap for at in range(start, end, _SCAN_BYTES) for gap in _scan(file, at, end)]


def _scan(file: BinaryIO, start: int, end: int) -> list[Gap]:
    """A marker is 32 samples of +1 or -1, which spell a count of blocks lowest bit first, then zeros."""
    file.seek(start)
    raw = file.read(max(min(_SCAN_BYTES, end - start), 0))
    rows = np.frombuffer(raw, "<i2", len(raw) // _MARKER_BYTES * _MARKER_FRAMES).reshape(-1, _MARKER_FRAMES)
    found = np.flatnonzero((rows[:, _MARKER_BITS - 1] == -1) & (rows[:, _MARKER_BITS] == 0))
    if not len(found):
        return []
    bits, rest = rows[found, :_MARKER_BITS], rows[found, _MARKER_BITS:]
    counts = (bits > 0) @ (1 << np.arange(_MARKER_BITS))
    real = (np.abs(bits) == 1).all(axis=1) & ~rest.any(axis=1) & (counts > 0) & (counts < _MAX_MARKER_COUNT)
    return [
        (start + row * _MARKER_BYTES, count * _MARKER_FRAMES)
        for row, count in zip(found[real].tolist(), counts[real].tolist(), strict=True)
    ]
