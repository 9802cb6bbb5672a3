"""Decoding a recording once, into a temporary file, where each span would otherwise be reached from its start."""

import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Generator, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path

import numpy as np

from tymbal._common.errors import AudioError
from tymbal._common.progress import check_cancelled
from tymbal._common.wording import Report
from tymbal.audio.sound import BLOCK_SAMPLES, Block

# These are judgements for a laptop, and change no sample.
_MAX_BYTES = 16 << 30  # 25 hours at 48 kHz. Beyond it the least recently read is dropped, and may be decoded again.
_MAX_SPOOLS = 32  # each holds a few files open
_SPARE_BYTES = 2 << 30  # of the drive, which are never taken
_FAR_FRAMES = 2**22  # a span that starts earlier, within 87 s at 48 kHz, is reached quickly enough from the start
_SAMPLE_BYTES = 4
Decoder = Callable[[Report], Generator[Block]]


class Spool:
    """A recording's samples as far as they have been asked for. Its file has no name, so no crash can leave it."""

    def __init__(self, decoder: Decoder, folder: Path) -> None:
        self.frames, self._folder, self._lock = 0, folder, threading.Lock()
        self._repairs: dict[str, int] = {}  # with the number of frames before each
        self._failure: AudioError | OSError | None = None
        self._unplaced: list[str] = []
        self._rest, stack = decoder(self._unplaced.append), ExitStack()
        weakref.finalize(self, stack.close)  # a thread may still be reading one that has been dropped
        stack.callback(self._rest.close)
        folder.mkdir(parents=True, exist_ok=True)
        self._file = stack.enter_context(tempfile.TemporaryFile(dir=folder, buffering=0))  # noqa: SIM115

    def blocks(self, first: int, stop: int, report: Report) -> Iterator[Block]:
        """The samples of a span. Raises `OSError` from where the drive has no room for them."""
        while len(block := self._read(first, min(stop, first + BLOCK_SAMPLES))):
            yield block
            first += len(block)
        for repair, at in list(self._repairs.items()):
            if at < stop:
                report(repair)

    def _read(self, first: int, stop: int) -> Block:
        with self._lock:
            while self.frames < stop and not self._failure and self._extend():
                check_cancelled()
            if self._failure and self.frames < stop:
                raise type(self._failure)(*self._failure.args)
            block = np.empty(max(min(stop, self.frames) - first, 0), np.float32)
            self._file.seek(min(first, self.frames) * _SAMPLE_BYTES)
            self._file.readinto(block.data)
            return block

    def _extend(self) -> bool:
        try:
            block = next(self._rest, None)
            while self._unplaced:
                self._repairs.setdefault(self._unplaced.pop(0), self.frames)
            if block is None:
                return False
            self._file.seek(self.frames * _SAMPLE_BYTES)
            if shutil.disk_usage(self._folder).free < _SPARE_BYTES or self._file.write(block.data) != block.nbytes:
                raise OSError("no room")
        except (AudioError, OSError) as error:
            self._failure = type(error)(*error.args)  # without the traceback, which would keep this spool alive
            return False
        self.frames += len(block)
        return True


class _Spools:
    def __init__(self, folder: Path) -> None:
        self.kept: dict[Hashable, Spool] = {}  # the least recently read first
        self._folder, self._lock, self._read_far = folder, threading.Lock(), set[Hashable]()

    def get(self, key: Hashable, decoder: Decoder, first: int, keep: bool) -> Spool | None:
        with self._lock:
            spool = self.kept.pop(key, None)
            if spool is None and (keep or (first > _FAR_FRAMES and key in self._read_far)):
                spool = Spool(decoder, self._folder)
            if first > _FAR_FRAMES:
                self._read_far.add(key)
            if spool:
                while self.kept and self._is_full(spool):
                    del self.kept[next(iter(self.kept))]
                self.kept[key] = spool
            return spool

    def _is_full(self, another: Spool) -> bool:
        size = _SAMPLE_BYTES * sum(spool.frames for spool in [*self.kept.values(), another])
        return len(self.kept) >= _MAX_SPOOLS or size > min(_MAX_BYTES, shutil.disk_usage(self._folder).free)


_SPOOLS: ContextVar[_Spools | None] = ContextVar("spools", default=None)


@contextmanager
def spooling(folder: Path) -> Iterator[None]:
    """Within this, a recording that cannot be entered part-way is kept decoded in `folder` if it is read repeatedly."""
    if _SPOOLS.get():
        yield
        return
    _SPOOLS.set(spools := _Spools(folder))
    try:
        yield
    finally:
        _SPOOLS.set(None)
        spools.kept.clear()


def spool_for(key: Hashable, decoder: Decoder, first: int, keep: bool) -> Spool | None:
    """The recording's spool, if it has one. It gets one with `keep`, or when a second span starts far into it."""
    spools = _SPOOLS.get()
    return spools.get(key, decoder, first, keep) if spools else None
