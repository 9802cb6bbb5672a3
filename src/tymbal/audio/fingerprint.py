"""Telling recordings apart by their sound, whatever they are called and in whichever lossless format they are."""

from collections.abc import Container, Iterator
from dataclasses import replace
from pathlib import Path

import xxhash

from tymbal._common.files import digest_file
from tymbal.audio.opening import opened
from tymbal.audio.sound import TO_THE_END, Block, Source

_OPENING_FRAMES = 2**15
_OPENING_DIGITS = 16
SILENT_OPENING = "0" * _OPENING_DIGITS


class Fingerprint:
    """A digest of every channel's samples, which can be taken while the recording is read for something else.

    It starts with a digest of the first samples alone, by which a new sound is told from known ones without reading
    all of it. Lossy decoders differ between computers, so a lossy file is known by its bytes instead.
    """

    def __init__(self) -> None:
        self.opening = ""
        self._whole = xxhash.xxh3_128()

    def __str__(self) -> str:
        return self.opening + self._whole.hexdigest()

    def following(self, path: str | Path, source: Source) -> Source:
        """The source, wrapped so that reading it from start to end completes this fingerprint."""
        if source.lossy:
            digest = digest_file(Path(path))
            self.opening = digest[:_OPENING_DIGITS]
            self._whole.update(digest.encode())
            return source
        self._whole.update(f"{round(source.rate_hz / source.expansion)} {source.channels}".encode())
        return replace(source, blocks=lambda first, stop: self._hashed(source.blocks(first, stop)))

    def _hashed(self, blocks: Iterator[Block]) -> Iterator[Block]:
        head = bytearray()
        for block in blocks:
            self._whole.update(samples := block.ravel().data.cast("B"))
            if not self.opening:
                wanted = _OPENING_FRAMES * block[0].nbytes
                head += samples[: wanted - len(head)]
                self.opening = _opening(head) if len(head) == wanted else ""
            yield block
        self.opening = self.opening or _opening(head)


def fingerprint(path: str | Path, expansion: float | None = None, openings: Container[str] | None = None) -> str:
    """The recording's `Fingerprint`; or "", without reading on, if its start has none of the digests `openings`."""
    found = Fingerprint()
    with opened(path, expansion) as (source, _):
        followed = found.following(path, source)
        for _ in () if source.lossy else followed.blocks(0, TO_THE_END):
            if found.opening and openings is not None and found.opening not in openings:
                break
    return str(found) if openings is None or found.opening in openings else ""


def opening_of(sound: str) -> str:
    return sound[:_OPENING_DIGITS]


def _opening(samples: bytearray) -> str:
    unchanging = samples.startswith(memoryview(samples)[4:])
    return SILENT_OPENING if unchanging else xxhash.xxh3_64_hexdigest(samples)
