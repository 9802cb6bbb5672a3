"""A clip is a recording, a start and an end."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import xxhash

from tymbal._common.errors import AudioError, DataError
from tymbal._common.files import digest_file
from tymbal.audio import AUDIO_SUFFIXES, IMAGE_SUFFIXES, Sound, find_audio, named_as_triggered

Audio: TypeAlias = "str | os.PathLike[str] | Sound | Iterable[Any]"
_CHANNELS_NOT_SAMPLES = 2
_READING_REVISION = 2  # raise it whenever a file's samples are read differently, so that nothing cached is used


@dataclass(frozen=True, eq=False)
class Clip:
    """A span of a file, or samples in memory, with the options that say how to read it."""

    source: Path | Sound
    name: str
    start_s: float = 0.0
    end_s: float | None = None
    channel: int | None = None
    expansion: float | None = None

    @property
    def title(self) -> str:
        """The name, with the span if it is not the whole."""
        return self.name if self.end_s is None else f"{self.name} ({self.start_s:g} to {self.end_s:g} s)"

    @property
    def is_image(self) -> bool:
        return isinstance(self.source, Path) and self.source.suffix.lower() in IMAGE_SUFFIXES

    @cached_property
    def recording(self) -> str:
        """A digest of the whole recording, the same wherever the file lies and whatever it is called."""
        if isinstance(self.source, Sound):
            return xxhash.xxh3_128_hexdigest(self.source.samples.data, seed=self.source.rate_hz)
        try:
            return digest_file(self.source)
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            raise AudioError(
                f"{self.source}: cannot be opened ({cause}). Check the path and its permissions."
            ) from error

    @cached_property
    def key(self) -> str:
        """A digest of everything that decides the clip's samples."""
        settings: tuple[Any, ...] = (self.recording, self.start_s, self.end_s, self.channel, self.expansion)
        if isinstance(self.source, Path) and named_as_triggered(self.source):
            settings += ("T",)
        return xxhash.xxh3_128_hexdigest(repr((*settings, _READING_REVISION)).encode())


def as_clips(
    items: Iterable[Any],
    rate_hz: int | None = None,
    *,
    channel: int | None = None,
    expansion: float | None = None,
) -> list[Clip]:
    """One whole clip for each path, `Sound`, or one-dimensional array of samples at `rate_hz`."""
    clips = []
    for index, item in enumerate(items):
        if isinstance(item, str | os.PathLike):
            path = item if isinstance(item, Path) else Path(item)  # parsing 100,000 again takes most of a second
            clips.append(Clip(path, os.fspath(item), channel=channel, expansion=expansion))
        else:
            name = f"array {index}"
            samples, rate = (item.samples, item.rate_hz) if isinstance(item, Sound) else (item, rate_hz)
            clips.append(Clip(_sound(name, np.asarray(samples), rate), name))
    return clips


def clips_in(
    audio: Audio,
    rate_hz: int | None = None,
    *,
    images: bool = False,
    channel: int | None = None,
    expansion: float | None = None,
) -> list[Clip]:
    """Like `as_clips`, but for one item too, and with each folder replaced by its recordings or images."""
    if isinstance(audio, np.ndarray) and audio.ndim == 2 and audio.shape[1] <= _CHANNELS_NOT_SAMPLES:
        raise DataError(
            f"An array of shape {audio.shape} looks like (samples, channels), where each row must be a clip. "
            "Pick one channel, as in samples[:, 0]."
        )
    single = isinstance(audio, str | os.PathLike | Sound) or (
        isinstance(audio, np.ndarray) and audio.ndim == 1 and audio.dtype.kind in "fiu"
    )
    given: Any = [audio] if single else audio
    if not isinstance(given, Iterable) or hasattr(given, "columns"):
        raise DataError(f"Found a {type(audio).__name__}. Give paths or arrays, such as a table's column of files.")
    items: list[Any] = []
    for item in given:
        is_folder = isinstance(item, str | os.PathLike) and os.path.isdir(item)  # noqa: PTH112
        items += find_audio([Path(item)], IMAGE_SUFFIXES if images else AUDIO_SUFFIXES) if is_folder else [item]
    return as_clips(items, rate_hz, channel=channel, expansion=expansion)


def _sound(name: str, samples: np.ndarray, rate_hz: int | None) -> Sound:
    if rate_hz is None or not 0 < rate_hz < np.inf or rate_hz != int(rate_hz):
        raise DataError(f"{name}: arrays need their sample rate as a whole number, as in rate_hz=48000.")
    if samples.ndim != 1 or not len(samples) or samples.dtype.kind not in "fi":
        raise DataError(
            f"{name}: found {samples.dtype} values of shape {samples.shape}. "
            "Give each clip as a one-dimensional array of samples, picking one channel if there are several."
        )
    if samples.dtype.kind == "i":
        if samples.itemsize > 4:
            raise DataError(f"{name}: the full scale of {samples.dtype} is unknown. Give floats in -1..1.")
        samples = samples / -float(np.iinfo(samples.dtype).min)
    samples = np.ascontiguousarray(samples, np.float32)
    if not np.isfinite(samples).all():
        raise DataError(f"{name}: some samples are NaN or infinite. Replace them or leave the clip out.")
    return Sound(samples, int(rate_hz))
