"""Scanning one recording for a survey. Local threads and Dask workers both run this."""

import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from tymbal import audio
from tymbal._common.errors import AudioError, ModelError
from tymbal.audio import Header, Sound
from tymbal.audio.fingerprint import Fingerprint
from tymbal.data.events import find_events, merged
from tymbal.graph.detector import Detector
from tymbal.survey.files import file_version
from tymbal.survey.identity import KnownSounds
from tymbal.survey.recording import DECIMALS, Recording
from tymbal.survey.store import Findings

Outcome = tuple[Recording, Findings | None]


class Pass(Protocol):
    """All that is the same for every recording: a `Scan`, or the indexing of a search."""

    @property
    def channel(self) -> int | None: ...

    @property
    def known(self) -> KnownSounds: ...

    def unheard(self, rate_hz: int) -> tuple[tuple[int, ...], str]:
        """The classes that this rate cannot hold, and a remark on it. Raises `AudioError` if that leaves nothing."""

    def hear(self, sounds: Iterable[Sound], rate_hz: int, threads: int) -> NDArray[Any]:
        """What is to be stored of the stream of a whole recording."""


@dataclass(frozen=True)
class Scan:
    """The pass that finds a model's events."""

    detector: Detector
    thresholds: NDArray[np.float64]
    channel: int | None
    known: KnownSounds

    def unheard(self, rate_hz: int) -> tuple[tuple[int, ...], str]:
        lost, lack = self.detector.out_of_band(rate_hz)
        if lost and lost == self.detector.reported:
            raise AudioError(lack)
        return tuple(map(self.detector.classes.index, lost)), lack

    def hear(self, sounds: Iterable[Sound], rate_hz: int, threads: int) -> NDArray[Any]:
        blocks = self.detector.scan(sounds, rate_hz, self.thresholds.min(), threads, self.thresholds)
        events = merged([find_events(spans, self.thresholds) for spans in blocks])
        for name in ("start", "end", "score"):
            events[name] = events[name].round(DECIMALS)
        return events


class Job(NamedTuple):
    recording: Recording
    sound: Sound | None = None  # in place of the file


def scan_recording(scan: Pass, job: Job, threads: int = 1, stop: threading.Event | None = None) -> Outcome:
    """The recording with its status, and its events unless it failed or the survey has its sound already.

    What is wrong with the recording goes into its `reason`, and is not raised.
    """
    recording, notes, fingerprint = job.recording, list[str](), Fingerprint()
    try:
        if job.sound:
            header, sounds = Header(job.sound.rate_hz, 1, None, None, ""), iter([job.sound])
            recording = replace(recording, rate_hz=header.rate_hz)
        else:
            recording, header = scan.known.identify(recording)
            if recording.sound:
                return recording, None
            reading: dict[str, Any] = {"channel": scan.channel, "expansion": scan.known.expansion}
            sounds = audio.stream(recording.path, **reading, report=notes.append, fingerprint=fingerprint)
        lost, lack = scan.unheard(header.rate_hz)
        sizes: list[int] = []
        events = scan.hear(_counted(sounds, sizes, stop), header.rate_hz, threads)
    except (ModelError, ImportError):
        raise
    except Exception as error:  # one recording must never cost the others
        reason = str(error) if isinstance(error, AudioError) else f"scanning it failed ({error!r})."
        failed = replace(recording, reason=reason.removeprefix(f"{recording.path}: "), start_time=None, time_source="")
        return replace(failed, version=file_version(recording.path)), None
    seconds = sum(sizes) / header.rate_hz
    return replace(
        recording,
        status="narrow" if lost else "ok",
        reason=" ".join([*(note.removeprefix(f"{recording.path}: ") for note in notes), lack]).strip(),
        sound=recording.sound or str(fingerprint),
        seconds=seconds,
        listened_s=seconds - sum(frames for _, frames in header.gaps) / header.rate_hz,
        unheard=lost,
    ), Findings(events, header.gaps)


def _counted(sounds: Iterable[Sound], sizes: list[int], stop: threading.Event | None) -> Iterator[Sound]:
    """The sounds, with the length of each noted in `sizes` as it passes."""
    for sound in sounds:
        if stop and stop.is_set():
            raise AudioError("the scan was stopped.")
        sizes.append(len(sound.samples))
        yield sound
