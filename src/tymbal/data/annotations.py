"""What a label file says, before its recordings are looked for."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

BACKGROUND = "background"
UNKNOWN = "unknown"
BACKGROUND_NAMES = frozenset({BACKGROUND, "noise", "other", "silence"})
SCOPES = ("recording", "span", "clip", "class")
COMPLETE_OR_PARTIAL = "--complete says that every call was marked, and --partial that some were not. Give one."


class Times(Enum):
    """What a source's seconds and hertz mean in a slowed or triggered recording."""

    TRUE = auto()
    STORED = auto()  # those of the file as stored: slowed, and without the time that was skipped
    SHOWN = auto()  # likewise, unless the person who drew the boxes told their program the true rate
    TRUE_SPEED = auto()  # not slowed, but without the time that was skipped
    # The rest are not yet seconds from the recording's start.
    SAMPLES = auto()
    CLOCK = auto()  # written as 05:00:03, which may be a time of day
    DATED = auto()  # seconds from 1970 on the recorder's clock
    UTC = auto()  # seconds from 1970 in UTC


class Event(NamedTuple):
    """One row of labels. A blank `file` is the recording that the label file is named after."""

    file: str
    label: str
    start: float = math.nan
    end: float = math.nan
    channel: float = math.nan
    low_hz: float = math.nan
    high_hz: float = math.nan
    group: str = ""
    fold: str = ""
    absent: bool = False
    scope: str = ""


@dataclass
class Annotations:
    """The events of one source.

    Attributes
    ----------
    scope
        That of the events which have none of their own.
    eventless
        Recordings that are said to hold no event.
    guessed
        Whether the labels are a machine's.
    exact_paths
        Whether paths must be taken as written. Otherwise a recording that has moved is looked for by name.
    channel_by_default
        Whether the format writes channel 1 when none was chosen. It then counts only if other channels occur too.
    times
        What the events' seconds and hertz mean.
    stand_in
        A label that stands for whatever class the user names.
    folds
        Those of the `eventless` recordings.
    notes
        What to report, worded so that equal notes from many files can be told once.
    """

    name: str
    events: list[Event] = field(default_factory=list)
    scope: str = "recording"
    eventless: list[str] = field(default_factory=list)
    guessed: bool = False
    exact_paths: bool = False
    channel_by_default: bool = False
    times: Times = Times.TRUE
    stand_in: str = ""
    folds: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def note_once(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def recordings(self) -> set[str]:
        return {event.file for event in self.events} | set(self.eventless)


def recordings_of(sources: Iterable[Annotations]) -> set[str]:
    return {file for source in sources for file in source.recordings()}
