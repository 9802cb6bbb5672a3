"""Telling which of a survey's recordings a file holds, by its sound and its start."""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any

import xxhash
from numpy.typing import NDArray

from tymbal import audio
from tymbal.audio.fingerprint import SILENT_OPENING, fingerprint, opening_of
from tymbal.data.events import EVENT
from tymbal.survey.files import file_version, looks_present, sample_of
from tymbal.survey.recording import Recording, same_start, start_clues
from tymbal.survey.store import Survey


class KnownSounds:
    """The sounds that a survey has scanned. Workers use it to pass over files that need no scanning."""

    def __init__(self, survey: Survey) -> None:
        self.expansion = survey.info.settings.get("expansion")
        scanned = (each for each in survey.stored().values() if each.sound and not each.original)
        self._expansions = {each.sound: each.expansion for each in scanned}
        self._openings = set(map(opening_of, self._expansions))

    def identify(self, file: Recording) -> tuple[Recording, audio.Header]:
        """The file with its version and what its header says. It has a `sound` only if that is a known one."""
        version, header = file_version(file.path), audio.probe(file.path, expansion=self.expansion)
        sound = fingerprint(file.path, self.expansion, self._openings) if self._openings else ""
        known = sound in self._expansions and header.expansion in (1, self._expansions[sound])
        facts: dict[str, Any] = {"rate_hz": header.rate_hz, "expansion": header.expansion, "serial": header.serial}
        file = replace(file, version=version, start_time=header.start, time_source=header.start_source, **facts)
        return replace(file, sound=sound, status="ok") if known else file, header


class SoundIndex:
    """Looks up scanned recordings, replaced ones included, by their sound and start, or by their path."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._ids: defaultdict[Hashable, dict[str, None]] = defaultdict(dict)
        for recording in survey.stored().values():
            if recording.status in ("ok", "narrow"):
                self.add(recording)

    def add(self, recording: Recording) -> None:
        sound = recording.sound
        if sound:
            keys: list[Hashable] = [sound, *((sound, clue) for clue in start_clues(recording) or [None])]
        else:
            keys = _result_keys(recording, self._survey.events(recording))
        for key in [*keys, _path_key(recording)]:
            self._ids[key][recording.id] = None

    def original_of(self, file: Recording, events: NDArray[Any] | None) -> Recording | None:
        """The recording that this file holds, if the survey has it. `events` are the file's, if it was scanned."""
        clues = start_clues(file)
        keys: list[Hashable] = [(file.sound, clue) for clue in [*clues, None]] if clues else [file.sound]
        alike = [each for each in self._found(*keys) if _metadata_agrees(each, file) and same_start(each, file)]
        if not alike and events is not None and events.dtype == EVENT:  # an index has none from format 1
            without_fingerprint = (each for each in self._found(*_result_keys(file, events)) if not each.sound)
            alike = [each for each in without_fingerprint if same_start(each, file) and self._scored(each, events)]
        if len(alike) > 1:  # the file's start is unknown, so it is likeliest to be one that has lost its own file
            alike.sort(key=lambda each: (each.path != file.path, looks_present(each)))
        return alike[0] if alike else self._retimed(file)

    def twin(self, file: Recording) -> Recording:
        """A recording with the same sound and another start, whose events are therefore this file's too."""
        return next(each for each in self._found(file.sound) if file.expansion in (1, each.expansion))

    def predecessors(self, file: Recording) -> list[Recording]:
        """The recordings that this file has replaced: they had its path, but for the suffix, and have left it."""
        return [each for each in self._found(_path_key(file)) if each.replaced or not os.path.lexists(each.path)]

    def _retimed(self, file: Recording) -> Recording | None:
        """The only recording with this sound, if this file has taken its file's place in the same folder.

        Someone has then corrected its start time. Digital silence is excepted: a dead microphone gives it every time.
        """
        if len(self._ids.get(file.sound, ())) != 1 or opening_of(file.sound) == SILENT_OPENING:
            return None
        (only,) = self._found(file.sound)
        gave_way = only.path == file.path or not os.path.lexists(only.path)
        same_folder = os.path.dirname(only.path) == os.path.dirname(file.path)
        return only if gave_way and same_folder and _metadata_agrees(only, file) else None

    def _scored(self, recording: Recording, events: NDArray[Any]) -> bool:
        """Whether it has these events' scores, but for the last digits, in which computers differ."""
        return bool((abs(self._survey.events(recording)["score"] - events["score"]) < 2e-5).all())

    def _found(self, *keys: Hashable) -> Iterator[Recording]:
        stored = self._survey.stored()
        return (stored[id] for id in dict.fromkeys(id for key in keys for id in self._ids.get(key, ())))


def _metadata_agrees(recording: Recording, file: Recording) -> bool:
    """Whether their serial numbers and time expansions match, where known: a converted file may have lost them."""
    one_recorder = not (recording.serial and file.serial) or recording.serial == file.serial
    return one_recorder and file.expansion in (1, recording.expansion)


def _path_key(recording: Recording) -> Hashable:
    return "path", os.path.splitext(recording.path)[0]


def _result_keys(recording: Recording, events: NDArray[Any]) -> list[Hashable]:
    """Without a fingerprint, a recording is known by its detections; with none, also by its path or its bytes."""
    timed = b"".join(events[name].tobytes() for name in ("start", "end", "label"))
    result = recording.seconds, xxhash.xxh3_128_digest(timed)
    return [result] if len(events) else [(_path_key(recording), result), (sample_of(recording.version), result)]
