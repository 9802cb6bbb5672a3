"""What tables and reports are written from: a survey's detections as they were found, or as review left them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tymbal.audio import Timeline
from tymbal.data.events import EVENT
from tymbal.survey.recording import Recording, SurveyInfo
from tymbal.survey.store import Survey

_EVENTS_AT_ONCE = 100_000


class Batch(NamedTuple):
    """The detections of several whole recordings."""

    owners: NDArray[np.intp]  # places in `Results.recordings`
    events: NDArray[Any]
    confirmed: NDArray[np.bool_]


@dataclass(frozen=True)
class Results:
    """A survey's recordings, with functions that fetch each one's detections, so that not all are held at once."""

    info: SurveyInfo
    recordings: Sequence[Recording]  # as from `Survey.recordings`, so some may not be `counted`
    events: Callable[[Recording], NDArray[Any]]
    timeline: Callable[[Recording], Timeline]
    confirmed: Mapping[str, Sequence[int]] = field(default_factory=dict)  # by a recording's id, places in its events
    reviewed: bool = False  # thresholds and verdicts have been applied

    @classmethod
    def of(cls, survey: Survey) -> "Results":
        """Everything that the survey found, with nothing confirmed."""
        return cls(survey.info, survey.recordings(), survey.events, survey.timeline)

    @property
    def incomplete(self) -> bool:
        """Whether any file failed, or cannot hold some class."""
        return any(each.status in ("failed", "narrow") for each in self.recordings)

    def batches(self) -> Iterator[Batch]:
        """All the detections, by recording and time, in bounded memory."""
        heard = [place for place, recording in enumerate(self.recordings) if recording.detections]
        held: dict[int, bytes] = {}  # joining bytes is many times faster than concatenating short structured arrays
        confirmed: list[int] = []
        size = 0
        for place in heard:
            recording = self.recordings[place]
            held[place] = self.events(recording).tobytes()
            confirmed += [size + row for row in self.confirmed.get(recording.id, ())]
            size += len(held[place]) // EVENT.itemsize
            if size >= _EVENTS_AT_ONCE or place == heard[-1]:
                owners = np.repeat(list(held), [len(packed) // EVENT.itemsize for packed in held.values()])
                yield Batch(owners, np.frombuffer(b"".join(held.values()), EVENT), np.isin(np.arange(size), confirmed))
                held, confirmed, size = {}, [], 0
