"""Keeping a survey's recordings matched with the files that hold them, however those are moved, copied or replaced."""

import functools
import os
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import xxhash

from tymbal import audio
from tymbal._common.errors import AudioError
from tymbal._common.files import portable_name
from tymbal._common.outputs import Outputs
from tymbal._common.progress import progress
from tymbal.audio.fingerprint import fingerprint
from tymbal.survey.files import file_stamp, file_version, looks_present, sample_of, size_of, touched
from tymbal.survey.identity import KnownSounds, SoundIndex
from tymbal.survey.recording import Recording, moved_to, same_start, with_best_start
from tymbal.survey.store import Findings, Survey
from tymbal.survey.tables import archive_replaced

_FOLDERS_ABOVE = 3  # a missing file is looked for in case one of so many folders above it was renamed


def named_file(name: str, here: str) -> Recording:
    """A file as the user named it from the folder `here`. Links are kept, since their names may be those of sites."""
    folder, file = os.path.split(os.path.join(here, name))
    folder = os.path.realpath(folder) if os.pardir in folder else os.path.normpath(folder)
    return Recording(os.path.join(folder, file), name)


class Catalogue:
    """One visit to a survey's files: ask which are `unknown`, `add` each once it has been read, then `finish`."""

    def __init__(self, survey: Survey) -> None:
        self._survey, self._all = survey, survey.stored()
        self._ids_by_path = {each.path: each.id for each in self._all.values() if not each.replaced}
        self._order: dict[str, int] = {}  # each path's place among those that the user named
        self._checked: set[str] = set()  # the paths that are known to hold what is listed for them
        self._new: set[str] = set()  # the recordings that got their present file in this visit

    def unknown(self, files: Sequence[Recording], *, trust_samples: bool = False) -> list[Recording]:
        """The files that have to be read: new or touched ones, and those that failed last time.

        A file with the very version of one that has gone has only been moved, which is noted at once. With
        `trust_samples`, its modification time may differ too. Files that are not named keep their results.
        """
        named = {file.path: file for file in files}
        self._order = {path: place for place, path in enumerate(named)}
        for each in [each for each in self._all.values() if each.status == "failed"]:
            if each.path in named or not os.path.lexists(each.path):
                self._drop(each)
        listed = [own for path in named if (own := self._at(path)) and named[path].sound in ("", own.sound)]
        self._checked = {each.path for each in listed} - {each.path for each in touched(listed)}
        for each in listed:
            if each.name != named[each.path].name:
                self._put(replace(each, name=named[each.path].name))
        unknown = [file for path, file in named.items() if path not in self._checked]
        unknown = list(self._not_moved(unknown, trust_samples)) if unknown else []
        self._survey.commit()
        return unknown

    def holds(self, file: Recording) -> bool:
        """Whether the file holds one of the survey's recordings."""
        return bool(file.sound and self._index.original_of(file, None))

    def add(self, file: Recording, findings: Findings | None) -> None:
        """Note a file that failed, was scanned, or holds a known sound and so has no `findings`."""
        file = replace(file, id=secrets.token_hex(8))
        original = None if file.status == "failed" else self._index.original_of(file, findings and findings.events)
        if original and (original.path == file.path or not os.path.lexists(original.path)):
            if original.path != file.path:
                self._new.add(original.id)
            self._move(replace(original, sound=file.sound), file)
            self._index.add(self._all[original.id])
            return
        self._vacate(file.path)
        self._checked.add(file.path)
        if original or file.status == "failed":  # `finish` sees whether the duplicate is all that is left
            self._put(file.as_duplicate(original) if original else file)
            return
        if findings is None:
            twin = self._index.twin(file)
            findings = Findings(self._survey.events(twin), self._survey.timeline(twin).gaps)
            own = {name: getattr(file, name) for name in ("path", "name", "version", "start_time", "time_source")}
            file = replace(twin, **own, serial=file.serial, stem="", replaced=False)
        recording = self._put(replace(file, id=self._new_id(file)), findings)
        for former in self._index.predecessors(recording):
            self._put(replace(former, replaced=True))
            if same_start(former, recording):
                self._survey.add_heir(former, recording)
        self._index.add(recording)
        self._new.add(recording.id)

    def finish(self, outputs: Outputs | None) -> None:
        """Find new files for recordings that lost theirs, archive the results of those that were replaced, and save."""
        duplicates = [each for each in self._all.values() if each.original]
        for duplicate in sorted(duplicates, key=lambda each: (self._rank(each), each.path)):
            self._settle_duplicate(duplicate)
        subfolders = functools.cache(_subfolders)
        # A replaced recording has a `stem` until its results are archived.
        for each in [each for each in self._all.values() if each.replaced and each.stem]:
            free = (path for path in _in_sibling_folders(each.path, subfolders) if not self._at(path))
            if moved := next((path for path in free if file_version(path) == each.version), None):
                self._move(each, moved_to(each, moved, _renamed(each, moved)))
        if replaced := [each for each in self._all.values() if each.replaced and each.stem]:
            if outputs:
                archive_replaced(self._survey, outputs, replaced)
            for each in replaced:
                self._put(replace(each, stem=""))
        self._name_tables()
        self._survey.commit()

    def add_fingerprints(self) -> None:
        """Read the recordings that were scanned into a format-1 survey, once, so that they are known from now on."""
        due = [each for each in self._all.values() if each.counted and each.version and not each.sound]
        if not (due := [each for each in due if file_version(each.path) == each.version]):
            return
        known = KnownSounds(self._survey)
        with progress("Fingerprinting the recordings of an older survey", len(due)) as advance:
            try:
                for each in due:
                    with suppress(AudioError):
                        header, sound = audio.probe(each.path, expansion=known.expansion), fingerprint(each.path)
                        each = replace(each, sound=sound, serial=header.serial, expansion=header.expansion)
                        self._put(each, Findings(self._survey.events(each), header.gaps))
                    advance(1)
            finally:
                self._survey.commit()

    @functools.cached_property
    def _index(self) -> SoundIndex:
        return SoundIndex(self._survey)

    def _not_moved(self, files: list[Recording], trust_samples: bool) -> Iterator[Recording]:
        """Note the files that are known recordings in a new place, by their versions alone, and yield the others."""
        unaccounted: defaultdict[tuple[str, str], list[str]] = defaultdict(list)  # ids, by sample and file name
        for each in self._all.values():
            if each.version and each.status in ("ok", "narrow") and (each.replaced or each.path not in self._checked):
                for name in os.path.basename(each.path), "":  # "" stands for any name
                    unaccounted[sample_of(each.version), name].append(each.id)
        sizes = {size_of(sample) for sample, _ in unaccounted}
        for file in files:
            version = file_version(file.path) if sizes and size_of(file_stamp(file.path)) in sizes else ""
            sample, name = sample_of(version), os.path.basename(file.path)
            namesakes, alike = unaccounted.get((sample, name)), unaccounted.get((sample, ""), [])
            candidates = [
                each
                for each in map(self._all.__getitem__, namesakes or (alike if len(alike) == 1 else []))
                if each.path != file.path and (each.version == version or trust_samples or not each.sound)
            ]
            # First those whose old path ends in most of the same folders.
            for each in sorted(candidates, key=lambda each: -len(_common_folder([each.path[::-1], file.path[::-1]]))):
                moved = moved_to(each, file.path, file.name)
                if self._has_left(each, file.path) and same_start(each, moved):
                    self._move(each, moved if each.sound else replace(moved, version=version))
                    break
            else:
                yield file

    def _has_left(self, recording: Recording, path: str) -> bool:
        """Whether its file is gone, or is this very file reached another way, as through a link."""
        if recording.replaced or recording.path in self._checked:
            return recording.replaced
        return not looks_present(recording) or (
            recording.path not in self._order and os.path.samefile(recording.path, path)
        )

    def _settle_duplicate(self, duplicate: Recording) -> None:
        """A duplicate takes over if the original's file has gone, or if both are new and it was named first."""
        original = self._all[duplicate.original]
        if not self._is_present(duplicate):
            self._drop(duplicate)
        elif original.replaced or not self._is_present(original):
            self._move(replace(original, sound=original.sound or duplicate.sound), duplicate)
        elif original.id in self._new and self._rank(duplicate) < self._rank(original):
            self._move(original, duplicate)
            self._put(replace(original, id=duplicate.id).as_duplicate(original))

    def _is_present(self, recording: Recording) -> bool:
        if recording.path in self._checked and recording.path in self._order:
            return os.path.lexists(recording.path)
        return looks_present(recording)

    def _move(self, recording: Recording, file: Recording) -> None:
        """Note that the recording is in this file. Its tables are named anew if they would have another name."""
        if self._ids_by_path.get(recording.path) == recording.id:
            del self._ids_by_path[recording.path]
        self._vacate(file.path)
        depth = recording.stem.count("/") + 1
        before, after = (os.path.splitext(each.path)[0].split(os.sep)[-depth:] for each in (recording, file))
        timed, stem = with_best_start(recording, file), recording.stem if before == after else ""
        self._put(replace(timed, path=file.path, name=file.name, version=file.version, stem=stem, replaced=False))
        self._checked.add(file.path)

    def _vacate(self, path: str) -> None:
        if (occupant := self._at(path)) and occupant.counted:
            self._put(replace(occupant, replaced=True))
        elif occupant:
            self._drop(occupant)

    def _name_tables(self) -> None:
        """Give a `stem` to each recording that lacks one: its path within the scanned folder, made unique."""
        counted = [each for each in self._all.values() if each.counted]
        if not (unnamed := [each for each in counted if not each.stem]):
            return
        root = _common_folder([*self._order, *(each.path for each in unnamed)])
        taken = {each.stem.casefold() for each in counted}
        for each in sorted(unnamed, key=lambda each: (self._rank(each), each.path)):
            *folders, file = filter(None, each.path.removeprefix(root).split(os.sep))
            folder = "".join(f"{portable_name(part)}/" for part in folders)
            stem, turn = folder + portable_name(os.path.splitext(file)[0]), 0
            while stem.casefold() in taken:
                turn += 1
                stem = folder + portable_name(file) + (f" ({turn})" if turn > 1 else "")
            taken.add(stem.casefold())
            self._put(replace(each, stem=stem))

    def _new_id(self, file: Recording) -> str:
        """An id from the sound and the start alone, so that review's random order is the same in any scan."""
        id = xxhash.xxh3_64_hexdigest(f"{file.sound} {file.start_time}".encode())
        while id in self._all:
            id = xxhash.xxh3_64_hexdigest(id.encode())
        return id

    def _rank(self, recording: Recording) -> int:
        return self._order.get(recording.path, len(self._order))

    def _at(self, path: str) -> Recording | None:
        return self._all[self._ids_by_path[path]] if path in self._ids_by_path else None

    def _put(self, recording: Recording, findings: Findings | None = None) -> Recording:
        if not recording.replaced:
            self._ids_by_path[recording.path] = recording.id
        elif self._ids_by_path.get(recording.path) == recording.id:
            del self._ids_by_path[recording.path]
        return self._survey.put(recording, findings)

    def _drop(self, listing: Recording) -> None:
        self._ids_by_path.pop(listing.path, None)
        self._survey.forget(listing)


def _in_sibling_folders(path: str, subfolders: Callable[[str], list[str]]) -> Iterator[str]:
    """Where the file would be if one of the folders just above it had been renamed."""
    parts = path.split(os.sep)
    for place in range(len(parts) - 2, max(len(parts) - 2 - _FOLDERS_ABOVE, 0), -1):
        for name in subfolders(os.sep.join([*parts[:place], ""])):
            yield os.sep.join([*parts[:place], name, *parts[place + 1 :]])


def _subfolders(folder: str) -> list[str]:
    with suppress(OSError), os.scandir(folder) as listing:
        return sorted(entry.name for entry in listing if entry.is_dir())
    return []


def _renamed(recording: Recording, path: str) -> str:
    """The recording's `name` at a new path: relative to the same folder as before, if it lies within that."""
    return path.removeprefix(recording.path.removesuffix(os.path.normpath(recording.name)))


def _common_folder(paths: Sequence[str]) -> str:
    """The deepest folder that holds them all, with its closing slash."""
    folder, slash, _ = os.path.commonprefix(paths).rpartition(os.sep)  # noqa: RUF071  # cut back to whole names
    return folder + slash
