"""FLAC, Vorbis, AIFF, W64 and compressed WAV, through libsndfile."""

import functools
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import soundfile

from tymbal.audio.source import BLOCK_SAMPLES, Block, Report, Source

_SIGNATURES = (b"fLaC", b"FORM", b"riff", b"RIFF", b"RIFX", b"RF64")
_UNKNOWN_LENGTH = 2**63 - 1
# libsndfile seeks to the wrong sample within the last page of a Vorbis file, which can be this long.
_LAST_PAGE_FRAMES = 2**19


class _Sequential(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Stop soundfile from seeking after each read, which is slow in FLAC and fails in a cut one."""
        return False


def open_sndfile(path: Path, head: bytes, stack: ExitStack, report: Report) -> Source | None:
    """Open a file that starts with `head`; None unless it is of a kind that libsndfile reads reliably."""
    if not (head.startswith(_SIGNATURES) or (head.startswith(b"OggS") and b"\x01vorbis" in head)):
        return None
    try:
        file = stack.enter_context(_Sequential(path))
    except (soundfile.LibsndfileError, TypeError, UnicodeError):  # the last two are about the file's name
        return None
    if file.subtype.startswith("MPEG"):
        return None
    return Source(file.samplerate, file.channels, functools.partial(_blocks, path, file, report))


def _blocks(path: Path, file: _Sequential, report: Report, first: int, stop: int) -> Iterator[Block]:
    if first >= file.frames:
        return
    at = min(first, max(file.frames - _LAST_PAGE_FRAMES, 0)) if file.format == "OGG" else first
    with ExitStack() as stack:
        try:
            if at:
                file.seek(at)
        except soundfile.LibsndfileError:
            # A failed seek spoils the decoder, so start again and count the way there.
            at, file = 0, stack.enter_context(_Sequential(path))
        for block in _decode(file, report, at, min(stop, file.frames)):
            if at + len(block) > first:
                yield block[max(first - at, 0) :]
            at += len(block)


def _decode(file: _Sequential, report: Report, at: int, stop: int) -> Iterator[Block]:
    step = max(BLOCK_SAMPLES // file.channels, 1)
    while at < stop:
        block = np.empty((min(step, stop - at), file.channels), np.float32)
        try:
            count, failed = file.buffer_read_into(block, "float32"), False
        except soundfile.LibsndfileError:
            count, failed = max(file.tell() - at, 0), True
        if count:
            yield block[:count]
        at += count
        if failed or count < len(block):
            if at and (failed or file.frames != _UNKNOWN_LENGTH):
                report(f"it is cut off or damaged after {at:,} samples. Read up to there.")
            return
