"""Opening a recording: its decoder, its true rate and its start."""

import io
import math
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

from tymbal._common.errors import AudioError
from tymbal._common.wording import Report, ignore
from tymbal.audio.files import CONVERT_WITH
from tymbal.audio.metadata import (
    Metadata,
    find_serial,
    find_start,
    metadata_in_chunks,
    metadata_in_tags,
    soundtrap_start,
)
from tymbal.audio.riff import WAV, dialect_of, read_riff
from tymbal.audio.sound import CUT_OFF, Source
from tymbal.audio.timeline import Timeline
from tymbal.audio.wav import open_wav

MIN_RATE_HZ, MAX_RATE_HZ = 50, 3_000_000
MAX_CHANNELS = 256
NO_SOUND = "it holds no sound, only a header. Leave it out or restore it from a copy."

_OGG_HEADER_BYTES = 27
_OGG_MAX_PAGE_BYTES = _OGG_HEADER_BYTES + 255 + 255 * 255
_OGG_END_OF_STREAM = 4
_OGG_SERIAL = slice(14, 18)


@dataclass(frozen=True)
class Header:
    """What is known of a recording without decoding it.

    Attributes
    ----------
    rate_hz
        The true rate, after any time expansion.
    frames
        The length that `stream` yields, or None where only decoding can tell.
    start
        The time of the first sample, if anything gives it. It is naive where the zone is unknown.
    start_source
        "GUANO", "WAMD", "AudioMoth comment", "SoundTrap log", "file name", "BWF", or empty.
    gaps
        (first frame, frames) of each stretch that a triggered recorder skipped, in order. They read as
        silence and count among `frames`, but are not listening time.
    expansion
        The time expansion that was applied: the true rate over the stored one.
    serial
        The recorder's serial number, or empty.
    stated_frames
        The length that a FLAC or Vorbis file claims, which is wrong if it was cut off.
    """

    rate_hz: int
    channels: int
    frames: int | None
    start: datetime | None
    start_source: str
    gaps: tuple[tuple[int, int], ...] = ()
    expansion: float = 1.0
    serial: str = ""
    stated_frames: int | None = None

    @property
    def expected_frames(self) -> int | None:
        """`frames`, or else `stated_frames`."""
        return self.frames or self.stated_frames

    @property
    def expected_s(self) -> float | None:
        """`expected_frames` in true seconds."""
        return self.expected_frames / self.rate_hz if self.expected_frames else None

    @property
    def timeline(self) -> Timeline:
        """Converts between true times and frequencies and those that Raven or Audacity show."""
        return Timeline(self.rate_hz, self.expansion, self.gaps)


def probe(path: str | Path, *, expansion: float | None = None) -> Header:
    """Read a recording's header and metadata. It raises the `AudioError` that `read` would on opening it."""
    with opened(path, expansion) as (source, metadata):
        if not (source.frames or any(len(block) for block in source.blocks(0, 1))):
            raise AudioError(NO_SOUND)
    metadata = replace(metadata, logged_time=soundtrap_start(Path(path), source.rate_hz))
    start, start_source = find_start(Path(path).absolute(), metadata)
    serial = find_serial(Path(path), metadata)
    return Header(
        source.rate_hz,
        source.channels,
        source.frames,
        start,
        start_source,
        source.gaps,
        source.expansion,
        serial,
        source.stated_frames,
    )


def probe_if_readable(path: str | Path, expansion: float | None = None) -> Header | None:
    """Like `probe`, for callers that leave it to a later read to say what is wrong with the file."""
    try:
        return probe(path, expansion=expansion)
    except AudioError:
        return None


def is_wav(path: str | Path) -> bool:
    """Whether this is a WAV, RF64 or W64 file, the only kinds that can say they are slowed or triggered."""
    try:
        with _open_file(Path(path)) as file:
            dialect = dialect_of(file.read(64))
    except (OSError, AudioError):
        return False
    return dialect is not None and dialect.order == "little"


@contextmanager
def opened(path: str | Path, expansion: float | None, report: Report = ignore) -> Iterator[tuple[Source, Metadata]]:
    """The recording at its true rate. Whatever goes wrong while it is open is an `AudioError` that names it."""
    try:
        with ExitStack() as stack:
            source, metadata = _choose(Path(path), stack.enter_context(_open_file(Path(path))), stack, report)
            rate_hz = _true_rate(source.rate_hz, metadata, expansion, report)
            yield replace(source, rate_hz=rate_hz, expansion=rate_hz / source.rate_hz), metadata
    except FileNotFoundError:
        raise AudioError(f"{path}: no such file. Check the path, and that its drive is connected.") from None
    except OSError as error:
        cause = error.strerror or error
        raise AudioError(f"{path}: cannot be read ({cause}). Check its permissions and its drive.") from None
    except AudioError as error:
        raise AudioError(f"{path}: {error}") from None


def _open_file(path: Path) -> BinaryIO:
    if "\0" in str(path):
        raise FileNotFoundError
    mode = path.stat().st_mode
    if stat.S_ISDIR(mode):
        next(path.iterdir(), None)  # raises for a folder that cannot be listed, which says more
        raise AudioError("this is a folder. Name a recording inside it.")
    if not stat.S_ISREG(mode):
        raise AudioError("this is a pipe or a device. Save the sound to a file first.")
    return path.open("rb")


def _choose(path: Path, file: BinaryIO, stack: ExitStack, report: Report) -> tuple[Source, Metadata]:
    """Choose the decoder by the file's content. Each library is loaded only for a file that needs it."""
    head = file.read(64)
    if not head:
        raise AudioError("it is empty (0 bytes), as a flat battery can leave a file. Leave it out.")
    dialect = dialect_of(head)
    suffix = ".wac" if head.startswith(b"WAac") else path.suffix.lower()
    if suffix in CONVERT_WITH and not (dialect is WAV and head[12:16] + head[20:22] == b"fmt \1\0"):  # not plain PCM
        raise AudioError(f"{suffix} is a maker's own format. Convert it to WAV with {CONVERT_WITH[suffix]}.")
    riff = read_riff(file, dialect) if dialect else None
    metadata = metadata_in_chunks(riff.chunks) if riff and dialect is WAV else metadata_in_tags(file)
    source = open_wav(path, file, riff, report) if riff else None
    is_vorbis = head.startswith(b"OggS") and _check_ogg(file, head, report) and b"\x01vorbis" in head
    if source is None and (riff or is_vorbis or head.startswith(b"fLaC")):
        from tymbal.audio.sndfile import open_sndfile

        source = open_sndfile(path, file, riff, stack, report)
    if source is None:
        from tymbal.audio.ffmpeg import open_ffmpeg

        source = open_ffmpeg(path, stack, report)
    if source is None:
        raise AudioError("it is damaged or is not audio. If it plays elsewhere, convert it to WAV or FLAC.")
    if source.channels > MAX_CHANNELS:
        raise AudioError(f"it has {source.channels} channels; the limit is {MAX_CHANNELS}. Split them first.")
    return source, metadata


def _stated_expansion(stated_hz: int, metadata: Metadata, report: Report) -> float:
    if (expansion := metadata.expansion()) == 1:
        return 1
    slowed = f"its metadata says it is slowed {expansion:g} times"
    if metadata.agrees_with_rate(stated_hz * expansion):
        report(f"{slowed}. Read it at its true rate.")
        return expansion
    if metadata.agrees_with_rate(stated_hz):
        report(f"{slowed}, but also that its header has the true rate. Read it at that rate.")
        return 1
    raise AudioError(
        f"{slowed} from {metadata.guano_rate[:20]} Hz, which does not fit its header's {stated_hz:,} Hz. "
        "Give the factor with --expansion."
    )


def _true_rate(stated_hz: int, metadata: Metadata, expansion: float | None, report: Report) -> int:
    if expansion is None:
        expansion = _stated_expansion(stated_hz, metadata, report)
    elif not 0 < expansion < math.inf:
        raise AudioError(f"a time expansion of {expansion} is impossible. Give a factor such as 10.")
    rate_hz = stated_hz * expansion
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        raise AudioError(
            f"its sample rate comes to {rate_hz:,.0f} Hz; the limits are {MIN_RATE_HZ} and "
            f"{MAX_RATE_HZ:,} Hz. Check its header and any time expansion."
        )
    return round(rate_hz)


def _check_ogg(file: BinaryIO, head: bytes, report: Report) -> bool:
    """Whether an Ogg file holds just one stream. Reports a missing last page, which neither decoder does."""
    file.seek(max(file.seek(0, io.SEEK_END) - _OGG_MAX_PAGE_BYTES, 0))
    tail = file.read()
    page = tail[tail.rfind(b"OggS\0") :]
    if len(page) < _OGG_HEADER_BYTES:
        report(CUT_OFF)
        return True
    body = _OGG_HEADER_BYTES + page[_OGG_HEADER_BYTES - 1]
    if not page[5] & _OGG_END_OF_STREAM or len(page) < body + sum(page[_OGG_HEADER_BYTES:body]):
        report(CUT_OFF)
    return page[_OGG_SERIAL] == head[_OGG_SERIAL]
