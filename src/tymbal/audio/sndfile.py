"""FLAC, Vorbis, AIFF and compressed WAV, through libsndfile."""

import functools
import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import soundfile

from tymbal._common.wording import Report
from tymbal.audio.riff import W64, Riff
from tymbal.audio.sound import BLOCK_SAMPLES, Block, Source

_FLAC_LENGTH_AT = 21  # the low half of this byte, and the next four
_UNKNOWN_LENGTH = 2**63 - 1
# No seek goes nearer to the end than this. In the last page of a Vorbis file, libsndfile finds the wrong sample. For
# the last few hundred samples of a FLAC file, it may decode the whole file, which takes 11 s for ten hours.
_TAIL_FRAMES = {"OGG": 2**19, "FLAC": 2**13}


class _Sequential(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Stop soundfile from seeking after each read, which is slow in FLAC and fails in a cut one."""
        return False


class _Patched:
    """A file as it would be with `patch` written at byte `at`, and nothing from byte `end` on."""

    def __init__(self, file: BinaryIO, at: int, patch: bytes, end: int) -> None:
        self._file, self._at, self._patch, self._end, self._position = file, at, patch, end, 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = min(max((0, self._position, self._end)[whence] + offset, 0), self._end)
        return self._position

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        first = self._file.seek(self._position)
        data = bytearray(self._file.read(min(len(buffer), self._end - first)))
        for place, byte in enumerate(self._patch, self._at - first):
            if 0 <= place < len(data):
                data[place] = byte
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def open_sndfile(path: Path, file: BinaryIO, riff: Riff | None, stack: ExitStack, report: Report) -> Source | None:
    """Open a file, with any wrong length in its header put right; None if libsndfile cannot read it reliably."""
    patch = None
    if riff and riff.dialect is W64:  # libsndfile would play whatever follows its samples
        patch = (*riff.true_size(), riff.end)
    elif riff and riff.end != riff.stated_end:
        patch = (*riff.true_size(), file.seek(0, io.SEEK_END))

    def opener() -> _Sequential:
        return stack.enter_context(_Sequential(_Patched(file, *patch) if patch else path))

    try:
        sound = opener()
        if sound.format == "FLAC" and (patch := _flac_past_its_length(file, sound.frames)):
            report(f"its header says {sound.frames:,} samples but it holds more. Read what it holds.")
            sound = opener()
    except (soundfile.LibsndfileError, TypeError, UnicodeError):  # the last two are about the file's name
        return None
    if sound.subtype.startswith("MPEG"):
        return None
    if riff and riff.end != riff.stated_end and sound.frames:
        report(f"its header gives a wrong length; it holds {sound.frames:,} samples. Read what it holds.")
    integers = sound.subtype.startswith("PCM")
    frames = sound.frames if riff and (integers or sound.subtype in ("FLOAT", "DOUBLE", "ULAW", "ALAW")) else None
    blocks = functools.partial(_blocks, sound, opener, report)
    lossy, stated = sound.format == "OGG", None if sound.frames == _UNKNOWN_LENGTH else sound.frames
    return Source(
        sound.samplerate, sound.channels, blocks, frames, integers=integers, lossy=lossy, stated_frames=stated
    )


def _flac_past_its_length(file: BinaryIO, stated: int) -> tuple[int, bytes, int] | None:
    """If a FLAC file holds more samples than its header states, the patch that marks its length as unknown."""
    if stated == _UNKNOWN_LENGTH:
        return None
    file.seek(_FLAC_LENGTH_AT)
    others, end = (file.read(1)[0] & 0xF0) << 32, file.seek(0, io.SEEK_END)
    longer = (others | min(stated + 1, 2**36 - 1)).to_bytes(5)  # and not unknown, with which a seek is as slow
    try:
        with _Sequential(_Patched(file, _FLAC_LENGTH_AT, longer, end)) as sound:
            at = sound.seek(max(stated - _TAIL_FRAMES["FLAC"], 0))
            has_more = at + len(sound.read(stated + 1 - at, "int16")) > stated
    except soundfile.LibsndfileError:
        return None
    return (_FLAC_LENGTH_AT, others.to_bytes(5), end) if has_more else None


def _blocks(
    file: _Sequential, opener: Callable[[], _Sequential], report: Report, first: int, stop: int
) -> Iterator[Block]:
    if first >= file.frames:
        return
    at = min(first, max(file.frames - _TAIL_FRAMES.get(file.format, 0), 0))
    try:
        if at:
            file.seek(at)
    except soundfile.LibsndfileError:
        # A failed seek spoils the decoder, so start again and count the way there.
        at, file = 0, opener()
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
