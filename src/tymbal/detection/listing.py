"""Matching the files that are named with those that a survey holds, to find what is left to scan.

Paths are plain strings here, which are several times faster than Path objects; that shows with 100,000 files.
"""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from tymbal.audio import Sound
from tymbal.data.clips import Clip
from tymbal.detection.scanning import Job
from tymbal.progress import count, log
from tymbal.surveys.store import Recording, Survey, file_version
from tymbal.surveys.tables import set_aside


def jobs_for(survey: Survey, clips: Sequence[Clip]) -> list[Job]:
    """The recordings that are new, have changed, or failed last time. Those that are gone keep their results."""
    here = os.getcwd()
    named = {_path(clip, here): clip for clip in clips}
    versions = {
        path: clip.recording if isinstance(clip.source, Sound) else file_version(path) for path, clip in named.items()
    }
    stored = {recording.path: recording for recording in survey.recordings()}
    failed = [path for path, each in stored.items() if each.status == "failed"]
    survey.forget([stored.pop(path) for path in failed if path in named or not os.path.lexists(path)])
    if moved := _moved(stored, versions):
        survey.move(moved)
        stored = {recording.path: recording for recording in survey.recordings()}

    root, stems = _common_folder(list(named)), {recording.stem.casefold() for recording in stored.values()}
    jobs, renamed, changed = [], [], []
    for path, clip in named.items():
        before = stored.get(path)
        if before and versions[path] in (before.version, ""):
            renamed += [(replace(before, name=clip.name), None)] if before.name != clip.name else []
            continue
        changed += [before] if before else []
        stem = before.stem if before else _new_stem(path.removeprefix(root), stems)
        jobs.append(
            Job(
                Recording(path, clip.name, stem, versions[path]),
                clip.source if isinstance(clip.source, Sound) else None,
            )
        )
    survey.save(renamed)
    if changed and survey.folder:
        aside = set_aside(survey, changed, survey.folder)
        survey.forget(changed)
        log.warning(
            f"{count(len(changed), 'recording')} changed since the last scan. The earlier results are in {aside}."
        )
    return jobs


def _path(clip: Clip, here: str) -> str:
    if isinstance(clip.source, Sound):
        return clip.name
    folder, name = os.path.split(os.path.join(here, clip.name))
    return os.path.join(os.path.realpath(folder) if os.pardir in folder else os.path.normpath(folder), name)


def _moved(stored: dict[str, Recording], versions: dict[str, str]) -> dict[str, str]:
    """The new path of each recording that has the name, size and time of one no longer at its old path."""
    unnamed: dict[tuple[str, str], list[str]] = {}
    for path, recording in stored.items():
        if path not in versions and recording.status != "failed":
            unnamed.setdefault((os.path.basename(path), recording.version), []).append(path)
    moved = {}
    for path, version in versions.items() if unnamed else ():
        alike = [] if path in stored else unnamed.get((os.path.basename(path), version), [])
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
