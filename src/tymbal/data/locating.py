"""Finding the recordings that label files refer to, even when their paths are stale or they give none."""

import functools
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from tymbal._common.errors import DataError
from tymbal.audio.files import AUDIO_SUFFIXES, IMAGE_SUFFIXES, walk
from tymbal.data import columns
from tymbal.data.annotations import Annotations, Event
from tymbal.data.formats.registry import parse
from tymbal.data.tables import Table

_ADDED_WORD = re.compile(
    r"(?:[ _-]+(?:labels?|annot(?:ations?)?|selections?|table|raven|audacity|praat|birdnet|scores|detections|results"
    r"|predictions|segments|events|syllables|manual|checked|corrected|reviewed|validated|verified)){1,3}$"
)
_STEM, _SUFFIX = -2, -1


def read_single(table: Table, label_column: str | None) -> Annotations:
    """Parse a table and look for its recordings nearby."""
    return found_nearby(parse(table, label_column), table.folder, is_output="score" in columns.keys(table))


def found_nearby(found: Annotations, folder: Path, *, is_output: bool = False) -> Annotations:
    """A single file's annotations with their recordings. One that is not found keeps the path that the file gives.

    A table that `is_output` of a program lies in another folder than the one that its paths count from, so even a
    bare name is sought in the folders above.
    """
    path = str(folder / Path(found.name).name)
    below = functools.cache(lambda: Recordings(walk(folder, AUDIO_SUFFIXES)))
    around = functools.cache(lambda: Recordings(_nearby_recordings(folder)))
    is_frame, moved = not Path(path).exists(), list[str]()

    def by_path(name: str) -> str | None:
        if os.path.exists(exact := as_written(name, str(folder))):  # noqa: PTH110
            return exact
        file = find_file(f"./{name}" if is_output and not os.path.isabs(name) else name, folder)  # noqa: PTH117
        if not file and not name.lower().endswith(AUDIO_SUFFIXES + IMAGE_SUFFIXES):
            file = below().at(name, path)
        if file:
            moved.append(file)
        return file

    def by_name(name: str) -> str | None:
        if name and (file := find_file(name, folder)):
            return file
        for recordings in (below, around):
            file = recordings().at(name, path) if name else recordings().named_like(path)
            if file and (recordings is below or not Path(file).with_name(Path(path).name).exists()):
                if Path(file).parent != folder:
                    moved.append(file)
                return file
        return None

    def locate(name: str) -> str:
        if is_frame:
            if not name:
                raise DataError(f"{found.name}: it names no recording. Add a column 'file'.")
            return as_written(name, str(folder))
        file = by_path(name) if name and found.exact_paths else by_name(name)
        if not (file or name):
            cause = "it names no recording" if found.events else "it is empty or has no rows"
            raise DataError(
                f"{found.name}: {cause}, and none nearby has its name. Put it beside its recording and start its "
                f"name with the recording's, or give the folder that holds both.{hint_on_audio(path)}"
            )
        return file or as_written(name, str(folder))

    located = with_paths(found, locate)
    if moved:
        located.notes.append(f"found {len(moved)} recording(s) by name, such as {moved[0]}.")
    return located


def hint_on_audio(label_file: str) -> str:
    is_cbin = ".cbin." in label_file.lower()
    return " Recordings in evTAF's .cbin format are not read: convert them to WAV." if is_cbin else ""


def with_paths(found: Annotations, locate: Callable[[str], str | None]) -> Annotations:
    """The annotations with absolute paths, and without the rows whose recording is missing."""
    names = dict.fromkeys([event.file for event in found.events] + found.eventless)
    files = {name: file for name in names if (file := locate(name))}
    claims: dict[str, str] = {}
    for name, file in files.items():
        if name != file and not found.exact_paths:
            first, second = (as_written(path, "/").casefold() for path in (claims.setdefault(file, name), name))
            if not (first.endswith(second) or second.endswith(first)):
                raise DataError(
                    f"{found.name}: {claims[file]!r} and {name!r} would both be {file}. Correct the paths, "
                    "or put the recordings in folders named as the table names them."
                )
    notes = found.notes
    if missing := [name for name in names if name not in files]:
        notes = [*notes, f"left out the rows of {len(missing)} missing recording(s), such as {missing[0]}."]
    events = [Event(files[event.file], *event[1:]) for event in found.events if event.file in files]
    return replace(
        found, events=events, eventless=[files[name] for name in found.eventless if name in files], notes=notes
    )


def _nearby_recordings(folder: Path) -> Iterator[str]:
    """Recordings in the parent folder, its subfolders, and cousins of the same name (audio/east for labels/east)."""
    cousins = [other / folder.name for other in _entries(folder.parent.parent)]
    for place in dict.fromkeys([folder.parent, *_entries(folder.parent), *cousins]):
        yield from (str(path) for path in _entries(place) if path.name.lower().endswith(AUDIO_SUFFIXES))


def _entries(folder: Path) -> list[Path]:
    try:
        return [folder / name for name in sorted(os.listdir(folder)) if not name.startswith(".")]  # noqa: PTH208
    except OSError:
        return []


def _normalised(path: str) -> list[str]:
    return [part for part in unicodedata.normalize("NFC", path).casefold().replace("\\", "/").split("/") if part]


def _parts(path: str) -> list[str]:
    """A path as its folders, an empty part that marks their end, its stem and its suffix.

    >>> _parts("East/Dawn.WAV")
    ['east', '', 'dawn', '.wav']
    """
    *folders, name = _normalised(path) or [""]
    return [*folders, "", *os.path.splitext(name)]  # noqa: PTH122


class _Candidates:
    """Files that can be narrowed down by any of their `_parts`. Each part is indexed on first use, for speed."""

    def __init__(self, files: list[tuple[list[str], str]]) -> None:
        self.files = files
        self._index: dict[int, dict[str, _Candidates]] = {}

    def having(self, position: int, part: str) -> "_Candidates | None":
        if position not in self._index:
            groups: dict[str, list[tuple[list[str], str]]] = {}
            for parts, file in self.files:
                if -len(parts) <= position < len(parts):
                    groups.setdefault(parts[position], []).append((parts, file))
            self._index[position] = {name: _Candidates(files) for name, files in groups.items()}
        return self._index[position].get(part)

    def closest(self, parts: list[str], positions: Iterable[int]) -> "_Candidates":
        """Keep those whose path equals `parts` at each of `positions` in turn, stopping before none would be left."""
        found = self
        for position in positions:
            if len(found.files) == 1 or (fewer := found.having(position, parts[position])) is None:
                break
            found = fewer
        return found


class Recordings:
    """An index of recordings by name.

    Parameters
    ----------
    tables
        The label files to be matched. Where their folders mirror those of the recordings, as `labels/east` does
        `audio/east`, no match crosses from one to another.
    """

    def __init__(self, files: Iterable[str], tables: Iterable[str] = ()) -> None:
        self._all = _Candidates([(_parts(file), file) for file in files])
        audio_folders = {tuple(parts[:-3]) for parts, _ in self._all.files}
        self._folders = {name for home in audio_folders for name in home}
        table_folders = {tuple(_parts(table)[:-3]) for table in tables}
        self._mirrored = {name for home in table_folders - audio_folders for name in home[-1:]}

    def named_like(self, table: str) -> str | None:
        """The recording that a label file is named after: of several, the nearest."""
        parts = _parts(table)
        for stem, suffix in _stems(parts[_STEM]):
            if found := self._all.having(_STEM, stem):
                found = found.closest([suffix], [_SUFFIX]).closest(parts, range(len(parts) - 2))
                found = found.closest(parts, _upwards(parts))
                return self._single(found, parts, self._mirrored, f"{table}: its name")
        return None

    def at(self, path: str, table: str) -> str | None:
        """The recording whose path ends most like `path`: of several, the nearest to the table."""
        parts, home = _parts(path), _parts(table)
        if parts[_SUFFIX] not in AUDIO_SUFFIXES:  # it may have none, or be the name of a label file
            stems = (stem for stem, _ in _stems(parts[_STEM] + parts[_SUFFIX]) if self._all.having(_STEM, stem))
            parts[_STEM] = next(stems, parts[_STEM])
        found = self._all.having(_STEM, parts[_STEM])
        if found is None:
            return None
        found = found.closest(parts, _upwards(parts)).closest(home, range(len(home) - 2)).closest(parts, [_SUFFIX])
        return self._single(found.closest(home, _upwards(home)), parts, set(), f"{table}: {path!r}")

    def _single(self, found: _Candidates, parts: list[str], mirrored: set[str], who: str) -> str | None:
        """The one candidate left. It is None if that lies at another site, and an error if several are left."""
        # Recorders repeat each other's names, so another site's file must not stand in for a missing one.
        ours, theirs = set(parts[:-3]), set(found.files[0][0][:-3])
        if (ours - theirs) & self._folders or (len(found.files) == 1 and (theirs - ours) & mirrored):
            return None
        if len(found.files) > 1:
            raise DataError(
                f"{who} fits both {found.files[0][1]} and {found.files[1][1]}. Put the labels beside their "
                "recordings, or in folders named like the recordings' folders."
            )
        return found.files[0][1]


def as_written(path: str, folder: str) -> str:
    """A path with either slash, made absolute."""
    # Plain strings are several times faster than Path objects, which shows in a long table.
    return os.path.normpath(os.path.join(folder, path.replace("\\", "/")))  # noqa: PTH118


def find_file(path: str, folder: Path) -> str | None:
    """The file at a path that counts from the folder or, if it names a folder itself, from one above."""
    roots = [folder, *folder.parents] if len(_normalised(path)) > 1 else [folder]
    return next(filter(os.path.isfile, (as_written(path, str(root)) for root in roots)), None)


def _upwards(parts: list[str]) -> range:
    """The positions of the folders in `_parts`, from the innermost outwards."""
    return range(-4, -len(parts) - 1, -1)


def _stems(name: str) -> Iterator[tuple[str, str]]:
    """The stem and suffix that a label file's recording may have, longest first.

    >>> [stem for stem, _ in _stems("dawn.2.table.1.selections")]
    ['dawn.2.table.1.selections', 'dawn.2.table.1', 'dawn.2']
    """
    suffix = ""
    while name:
        # A number is part of the name: dawn.2 is not dawn.
        if not suffix[1:2].isdigit():
            yield name, suffix
            if added := _ADDED_WORD.search(name):
                yield name[: added.start()], ""
        name, dot, rest = name.rpartition(".")
        suffix = dot + rest
