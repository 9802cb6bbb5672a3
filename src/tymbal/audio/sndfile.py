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


def _blocks(path: Path, file: _Sequential, report: Report, at: int, stop: int) -> Iterator[Block]:
    stop, step = min(stop, file.frames), max(BLOCK_SAMPLES // file.channels, 1)
    if at >= stop:
        return
    if at:
        try:
            file.seek(at)
        except soundfile.LibsndfileError:
            # A failed seek spoils the decoder, so start again and count the way there.
            with _Sequential(path) as again:
                position = 0
                for block in _blocks(path, again, report, 0, stop):
                    if position + len(block) > at:
                        yield block[max(at - position, 0) :]
                    position += len(block)
            return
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
