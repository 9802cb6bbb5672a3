"""One recording's boxes as a Raven selection table, which is named after its sound and so follows it anywhere."""

import math
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from tymbal._common.errors import DataError
from tymbal._common.files import portable_name, replacing
from tymbal.audio import Header
from tymbal.audio.opening import opened
from tymbal.data.annotations import UNKNOWN, Annotations
from tymbal.data.formats.registry import open_table, parse
from tymbal.data.retiming import retime
from tymbal.survey.files import file_stamp, file_version
from tymbal.survey.selections import RAVEN_COLUMNS, raven_columns

ENDING = ".selections.txt"
_KEY_FRAMES = 2**14
_LONGEST_LABEL = 200


class Box(NamedTuple):
    """A call in true seconds and hertz. With the label `background`, a stretch in which every call has a box."""

    start: float
    end: float
    low_hz: float
    high_hz: float
    label: str

    def fitted(self, seconds: float, rate_hz: int) -> "Box":
        """Within a recording, and rounded so that it is the same when read back. An edge of NaN goes to the limit."""
        start, end = _within(self.start, 0, seconds), _within(self.end, seconds, seconds)
        low_hz, high_hz = _within(self.low_hz, 0, rate_hz / 2), _within(self.high_hz, rate_hz / 2, rate_hz / 2)
        label = " ".join(self.label.split()) or UNKNOWN
        return Box(round(start, 6), round(end, 6), round(low_hz, 2), round(high_hz, 2), label)

    def check(self, seconds: float) -> None:
        if not (self.start <= self.end > 0 and self.start < seconds and self.low_hz < self.high_hz):
            raise DataError("That box is empty, or lies outside the recording. Draw it again.")
        if len(self.label) > _LONGEST_LABEL or not self.label.isprintable():
            raise DataError(f"Give a name of up to {_LONGEST_LABEL} characters that can be printed.")


def table_name(recording: str) -> str:
    """Recorders on one schedule repeat each other's names, so a digest of some of the sound is added."""
    return f"{stem_of(recording)}.{_key(recording, file_stamp(recording))}{ENDING}"


def stem_and_key(table: str) -> tuple[str, str]:
    """The parts of a `table_name`."""
    stem, _, key = table.removesuffix(ENDING).rpartition(".")
    return stem, key


def stem_of(recording: str) -> str:
    """How the name of its table starts, which is known without opening it."""
    return portable_name(Path(recording).stem)


def as_stored(table: Path) -> Annotations:
    """A table's rows as Raven shows them, with the path that the recording had when it was written."""
    return _parsed(table, file_stamp(str(table)))


def read_boxes(table: Path, recording: str, expansion: float | None) -> list[Box]:
    """Always from the disk, since some drives' clocks are too coarse to tell two changes apart."""
    found = parse(open_table(table), None)
    found.events = [event._replace(file=recording) for event in found.events]
    retime([found], expansion)
    return [Box(each.start, each.end, each.low_hz, each.high_hz, each.label or UNKNOWN) for each in found.events]


def has_other_columns(table: Path) -> bool:
    """Whether someone has added columns to a table, which `write_boxes` would drop."""
    return not set(open_table(table).header) <= {*RAVEN_COLUMNS, ""}


def write_boxes(table: Path, recording: str, header: Header, boxes: Iterable[Box]) -> None:
    timeline, boxes = header.timeline, sorted(boxes)
    edges = np.reshape([box[:4] for box in boxes], (-1, 4)).T
    shown = np.vstack([timeline.shown_s(edges[:2]), timeline.shown_hz(edges[2:])])
    columns = raven_columns(shown, [recording] * len(boxes), [box.label for box in boxes])
    lines = map("\t".join, [RAVEN_COLUMNS, *zip(*columns, strict=True)])
    with replacing(table) as draft:
        draft.write_bytes("".join(f"{line}\n" for line in lines).encode("utf-8", "backslashreplace"))


@lru_cache(maxsize=1 << 14)
def _parsed(table: Path, _stamp: str) -> Annotations:
    return parse(open_table(table), None)


@lru_cache(maxsize=1 << 12)
def _key(recording: str, stamp: str) -> str:
    """From samples, which editing the metadata leaves alone; or from bytes, where decoders differ in their rounding."""
    with opened(recording, 1) as (source, _):
        frames = source.frames or source.stated_frames
        if source.lossy or not (source.seeks and frames):
            sound = file_version(recording).removeprefix(stamp).encode()
        else:
            blocks = source.blocks(frames // 2, frames // 2 + _KEY_FRAMES)
            sound = repr((frames, source.gaps)).encode() + b"".join(block.tobytes() for block in blocks)
    return xxhash.xxh32_hexdigest(sound)


def _within(value: float, default: float, most: float) -> float:
    return default if math.isnan(value) else min(max(value, 0), most)
