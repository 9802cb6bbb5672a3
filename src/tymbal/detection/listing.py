"""Matching the files that are named with those that a survey holds, to find what is left to scan.

Paths are plain strings here, which are several times faster than Path objects; that shows with 100,000 files.
"""

import os
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from tymbal.audio import Sound
from tymbal.data.clips import Clip
from tymbal.detection.scanning import Job
from tymbal.progress import count, log
from tymbal.surveys.store import Recording, Survey, file_stamp, file_version
from tymbal.surveys.tables import set_aside


def jobs_for(survey: Survey, clips: Sequence[Clip]) -> list[Job]:
    """The recordings that are new, have changed, or failed last time. Those that are gone keep their results."""
    here = os.getcwd()
    named = {_path(clip, here): clip for clip in clips}
    sounds = {path: clip.source for path, clip in named.items() if isinstance(clip.source, Sound)}
    stamps = {path: clip.recording if path in sounds else file_stamp(path) for path, clip in named.items()}
    stored = {recording.path: recording for recording in survey.recordings()}
    failed = [path for path, each in stored.items() if each.status == "failed"]
    survey.forget([stored.pop(path) for path in failed if path in named or not os.path.lexists(path)])
    if moved := _moved(stored, stamps):
        survey.move(moved)
        stored = {recording.path: recording for recording in survey.recordings()}

    root, stems = _common_folder(list(named)), {recording.stem.casefold() for recording in stored.values()}
    changed = {each.path: each for each in _changed([stored[path] for path in named if path in stored], stamps, sounds)}
    jobs, renamed = [], []
    for path, clip in named.items():
        before = stored.get(path)
        if before and path not in changed:
            renamed += [(replace(before, name=clip.name), None)] if before.name != clip.name else []
        else:
            stem = before.stem if before else _new_stem(path.removeprefix(root), stems)
            jobs.append(Job(Recording(path, clip.name, stem, stamps[path]), sounds.get(path)))
    survey.save(renamed)
    if changed and survey.folder:
        aside = set_aside(survey, [*changed.values()], survey.folder)
        survey.forget(changed.values())
        log.warning(
            f"{count(len(changed), 'recording')} changed since the last scan. The earlier results are in {aside}."
        )
    return jobs


def _path(clip: Clip, here: str) -> str:
    if isinstance(clip.source, Sound):
        return clip.name
    folder, name = os.path.split(os.path.join(here, clip.name))
    return os.path.join(os.path.realpath(folder) if os.pardir in folder else os.path.normpath(folder), name)


def _changed(recordings: Sequence[Recording], stamps: dict[str, str], sounds: Container[str]) -> Iterator[Recording]:
    """Those with another stamp or other sound. Another card changes a whole folder, so one file is heard in each."""
    intact: set[str] = set()
    doubted: set[str] = set()
    for recording in recordings:
        folder = os.path.dirname(path := recording.path)
        if not recording.version.startswith(stamps[path]):
            yield recording
        elif stamps[path] and path not in sounds and folder not in intact:
            if file_version(path) != recording.version:
                doubted.add(folder)
                yield recording
            elif folder not in doubted:
                intact.add(folder)


def _moved(stored: dict[str, Recording], stamps: dict[str, str]) -> dict[str, str]:
    """The new path of each recording that has the name and version of one no longer at its old path."""
    unnamed: dict[str, dict[str, list[str]]] = {}
    for path, recording in stored.items():
        if path not in stamps and recording.status != "failed":
            unnamed.setdefault(os.path.basename(path), {}).setdefault(recording.version, []).append(path)
    moved = {}
    for path in stamps if unnamed else ():
        namesakes = None if path in stored else unnamed.get(os.path.basename(path))
        alike = namesakes.get(file_version(path), []) if namesakes else []
        if left := [old for old in alike if not os.path.exists(old) or os.path.realpath(old) == os.path.realpath(path)]:
            old = max(left, key=lambda old: len(_common_folder([old[::-1], path[::-1]])))  # the most alike ending
            alike.remove(old)
            moved[old] = path
    return moved


def _common_folder(paths: Sequence[str]) -> str:
    """The deepest folder that holds them all, with its closing slash."""
    first, last = (path.split(os.sep)[:-1] for path in (min(paths, default=""), max(paths, default="")))
    return "".join(
        one + os.sep for one, _ in takewhile(lambda pair: pair[0] == pair[1], zip(first, last, strict=False))
    )


def _new_stem(name: str, taken: set[str]) -> str:
    """The name less its suffix or, if another recording has that, with it, and then with a number."""
    name = name.replace(":", "").lstrip(os.sep)
    stem, turn = os.path.splitext(name)[0], 0
    while stem.casefold() in taken:
        turn += 1
        stem = name if turn == 1 else f"{name} ({turn})"
    taken.add(stem.casefold())
    return stem
