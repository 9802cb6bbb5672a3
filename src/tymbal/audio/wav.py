"""Uncompressed WAV and W64 samples, with the silences that a triggered AudioMoth left out put back."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from tymbal._common.errors import AudioError
from tymbal._common.wording import Report
from tymbal.audio.riff import Format, Riff
from tymbal.audio.sound import BLOCK_SAMPLES, Block, Source
from tymbal.audio.timeline import MARKER_FRAMES

MAX_SKIPPED_DAYS = 7

_INTEGER, _FLOAT = 1, 3
_SAMPLE_BYTES = {_INTEGER: (1, 2, 3, 4), _FLOAT: (4, 8)}

_MARKER_BYTES, _MARKER_BITS = 2 * MARKER_FRAMES, 32
_MAX_MARKER_COUNT = 2**28
_SCAN_BYTES = 2**20
_TRIGGER_COMMENT = re.compile(rb"threshold|trigger", re.IGNORECASE)

# The byte at which a marker lies, and the number of silent frames that it stands for.
Marker = tuple[int, int]


class _Run(NamedTuple):
    """Frames that are stored from `byte` on, or were skipped if that is None."""

    first: int
    frames: int
    byte: int | None


def open_wav(path: Path, file: BinaryIO, riff: Riff, report: Report) -> Source | None:
    """Open integer or float samples; None for any other encoding."""
    if riff.dialect.order == "big":
        return None
    form = riff.format()
    width, spare = divmod(form.frame_bytes, max(form.channels, 1))
    if not form.channels or spare or width not in _SAMPLE_BYTES.get(form.encoding, ()):
        return None
    held, stated = ((end - riff.start) // form.frame_bytes for end in (riff.end, riff.stated_end))
    if held and held != stated:
        report(f"its header says {stated:,} samples but it holds {held:,}. Read what it holds.")
    markers = _find_markers(path, file, riff) if (form.encoding, form.channels, width) == (_INTEGER, 1, 2) else []
    if sum(skipped for _, skipped in markers) > MAX_SKIPPED_DAYS * 86_400 * form.rate_hz:
        raise AudioError(f"its trigger gaps come to over {MAX_SKIPPED_DAYS} days, so it is damaged. Leave it out.")
    if markers:
        report("a triggered AudioMoth recording. Put the skipped time back as silence.")
    runs = list(_runs(riff, form, markers))
    gaps = tuple((run.first, run.frames) for run in runs if run.byte is None)
    blocks = functools.partial(_blocks, file, form, runs)
    return Source(form.rate_hz, form.channels, blocks, sum(run.frames for run in runs), gaps, form.encoding == _INTEGER)


def named_as_triggered(path: Path) -> bool:
    """Whether the name is that of a triggered AudioMoth file: the one way in which a name can change the samples."""
    return bool(re.search(r"\dT$", path.stem))


def _runs(riff: Riff, form: Format, markers: list[Marker]) -> Iterator[_Run]:
    """The stored and the skipped runs of frames, in order."""
    first, byte = 0, riff.start
    for marker, skipped in markers:
        stored = (marker - byte) // form.frame_bytes
        yield _Run(first, stored, byte)
        yield _Run(first + stored, skipped, None)
        first, byte = first + stored + skipped, marker + _MARKER_BYTES
    yield _Run(first, (riff.end - byte) // form.frame_bytes, byte)


def _blocks(file: BinaryIO, form: Format, runs: list[_Run], first: int, stop: int) -> Iterator[Block]:
    step = max(BLOCK_SAMPLES // form.channels, 1)
    for run in runs:
        last = min(stop, run.first + run.frames)
        for at in range(max(first, run.first), last, step):
            count = min(step, last - at)
            if run.byte is None:
                yield np.zeros((count, 1), np.float32)
            else:
                file.seek(run.byte + (at - run.first) * form.frame_bytes)
                raw = file.read(count * form.frame_bytes)
                if len(raw) < count * form.frame_bytes:
                    raise OSError(0, "it shrank while being read")
                yield _decode(raw, form).reshape(count, form.channels)


def _decode(raw: bytes, form: Format) -> Block:
    width = form.frame_bytes // form.channels
    if form.encoding == _FLOAT:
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


def _find_markers(path: Path, file: BinaryIO, riff: Riff) -> list[Marker]:
    """Find AudioMoth's markers. A long file is searched through only if it shows a sign of triggering."""
    if riff.start % 2:
        return []
    start = -(-riff.start // _MARKER_BYTES) * _MARKER_BYTES
    markers = _scan(file, start, riff.end)
    if riff.end - start > _SCAN_BYTES and (
        markers or named_as_triggered(path) or _TRIGGER_COMMENT.search(riff.chunks.get(b"LIST", b""))
    ):
        return markers + _scan_rest(path.absolute(), start + _SCAN_BYTES, riff.end, path.stat().st_ctime_ns)
    return markers


@functools.lru_cache(maxsize=32)
def _scan_rest(path: Path, start: int, end: int, changed_ns: int) -> list[Marker]:
    """Cached until the file changes, so that many spans of one recording cost one search."""
    with path.open("rb") as file:
        return [marker for at in range(start, end, _SCAN_BYTES) for marker in _scan(file, at, end)]


def _scan(file: BinaryIO, start: int, end: int) -> list[Marker]:
    """A marker is 32 samples of +1 or -1, which spell a count of blocks lowest bit first, then zeros."""
    file.seek(start)
    raw = file.read(max(min(_SCAN_BYTES, end - start), 0))
    rows = np.frombuffer(raw, "<i2", len(raw) // _MARKER_BYTES * MARKER_FRAMES).reshape(-1, MARKER_FRAMES)
    found = np.flatnonzero((rows[:, _MARKER_BITS - 1] == -1) & (rows[:, _MARKER_BITS] == 0))
    if not len(found):
        return []
    bits, rest = rows[found, :_MARKER_BITS], rows[found, _MARKER_BITS:]
    counts = (bits > 0) @ (1 << np.arange(_MARKER_BITS))
    real = (np.abs(bits) == 1).all(axis=1) & ~rest.any(axis=1) & (counts > 0) & (counts < _MAX_MARKER_COUNT)
    return [
        (start + row * _MARKER_BYTES, count * MARKER_FRAMES)
        for row, count in zip(found[real].tolist(), counts[real].tolist(), strict=True)
    ]
