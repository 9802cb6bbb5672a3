"""The index of a search: a survey's store that holds each recording's sketch in place of its events.

An index is a folder with `sketch.safetensors`, which says how frames are described, and `frames.sqlite`.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from tymbal._common.errors import AudioError, ModelError, SurveyError
from tymbal._common.files import replacing
from tymbal.audio import Sound
from tymbal.data.clips import Clip
from tymbal.graph.codec import decode, encode, read_tensors
from tymbal.graph.detector import cut_blocks, map_in_order
from tymbal.graph.steps.matching import Rows, Sketch
from tymbal.graph.steps.scanner import Block
from tymbal.survey.adding import add_recordings
from tymbal.survey.catalogue import Catalogue
from tymbal.survey.identity import KnownSounds
from tymbal.survey.recording import Recording, SurveyInfo
from tymbal.survey.request import Request
from tymbal.survey.store import Survey

INDEX_FORMAT = 1
_SKETCH_FILE = "sketch.safetensors"
_LARGEST_BYTES = 9 * 10**8  # of one recording's rows; SQLite holds no more in one cell


class Made(NamedTuple):
    """How the index in a folder was made."""

    folder: Path
    sketch: Sketch
    channel: int | None
    expansion: float | None
    licences: dict[str, str]

    @classmethod
    def read(cls, folder: Path) -> "Made":
        try:
            sketch, extras = decode(read_tensors(folder / _SKETCH_FILE))
            if extras["index"] != INDEX_FORMAT or not isinstance(sketch, Sketch):
                raise ModelError("another version of tymbal made it")
            return cls(folder, sketch, extras["channel"], extras["expansion"], extras["licences"])
        except (ModelError, OSError, KeyError) as error:
            raise SurveyError(
                f"{folder}: this index cannot be used ({error}). Run `tymbal search` again, which makes another."
            ) from error

    def save(self) -> None:
        extras = {"index": INDEX_FORMAT, "channel": self.channel, "expansion": self.expansion}
        with replacing(self.folder / _SKETCH_FILE) as draft:
            draft.write_bytes(safetensors.numpy.save(encode(self.sketch, extras | {"licences": self.licences})))


def indexes_in(folder: Path) -> list[Path]:
    return sorted(path.parent for path in folder.glob(f"*/{_SKETCH_FILE}"))


def free_place(folder: Path) -> Path:
    """Where another index may go."""
    return next(path for number in itertools.count(1) if not (path := folder / str(number)).exists())


class Index(Survey):
    """The sketched recordings. Whoever changes it must hold the `Outputs` of the folder of indexes."""

    file_name = "frames.sqlite"
    page_bytes = 2**15  # larger pages are read faster, and waste more where recordings are short

    def __init__(self, made: Made) -> None:
        settings = {"model": made.sketch.key, "channel": made.channel, "expansion": made.expansion}
        self.made, self.sketch, self.row = made, made.sketch, made.sketch.row
        super().__init__(
            made.folder, SurveyInfo(settings=settings, recipe="index", classes=[], thresholds=[], bands_hz=[])
        )

    def extend(self, clips: Sequence[Clip], request: Request) -> None:
        """Sketch those of the recordings that it lacks."""
        catalogue = Catalogue(self)
        indexing = partial(_Indexing, self.sketch, self.made.channel)
        add_recordings(self, catalogue, indexing, clips, request, ("Indexing", "indexed"))
        catalogue.finish(None)

    def by_sound(self) -> dict[str, Recording]:
        """A record for each sound that has rows, whatever has become of its file."""
        return {each.sound: each for each in self.stored().values() if each.status == "ok"}


@dataclass(frozen=True)
class _Indexing:
    sketch: Sketch
    channel: int | None
    known: KnownSounds

    def unheard(self, rate_hz: int) -> tuple[tuple[int, ...], str]:
        """An index serves any class; each search sees which of its own a recording cannot hold."""
        return (), ""

    def hear(self, sounds: Iterable[Sound], rate_hz: int, threads: int) -> Rows:
        def own_rows(block: Block) -> Any:
            rows, own = self.sketch.of_block(block)
            rows["frame"] += round(block.origin_s / self.sketch.frame_s)
            return rows[own]

        def limited(parts: Iterable[Rows], room: int = _LARGEST_BYTES) -> Iterator[bytes]:
            for part in parts:
                if (room := room - part.nbytes) < 0:
                    raise AudioError("too long to index as one recording. Cut it into parts.")
                yield part.tobytes()

        parts = map_in_order(own_rows, cut_blocks(sounds, rate_hz, *self.sketch.grid), threads)
        return np.frombuffer(b"".join(limited(parts)), self.sketch.row)
