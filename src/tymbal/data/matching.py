"""Finding the recording that a label file means, when its paths are stale or it has none."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from tymbal.errors import DataError

_ADDED_WORD = re.compile(r"[ _-](?:labels?|annotations?|selections?|raven|audacity)$")
_STEM, _SUFFIX = -2, -1


def _folded(path: str) -> list[str]:
    return [part for part in unicodedata.normalize("NFC", path).casefold().replace("\\", "/").split("/") if part]


def _parts(path: str) -> list[str]:
    """Folders, an empty part that marks their end, the stem and the suffix."""
    *folders, name = _folded(path) or [""]
    return [*folders, "", *os.path.splitext(name)]  # noqa: PTH122


class _Choice:
    """Some files, sorted by each part of their paths once, when that part is first asked about."""

    def __init__(self, files: list[tuple[list[str], str]]) -> None:
        self.files = files
        self._sorted: dict[int, dict[str, _Choice]] = {}

    def having(self, position: int, part: str) -> "_Choice | None":
        if position not in self._sorted:
            groups: dict[str, list[tuple[list[str], str]]] = {}
            for parts, file in self.files:
                if -len(parts) <= position < len(parts):
                    groups.setdefault(parts[position], []).append((parts, file))
            self._sorted[position] = {name: _Choice(files) for name, files in groups.items()}
        return self._sorted[position].get(part)

    def closest(self, parts: list[str], positions: Iterable[int]) -> "_Choice":
        """Those that agree with `parts` for the longest run of `positions`."""
        choice = self
        for position in positions:
            if len(choice.files) == 1 or (fewer := choice.having(position, parts[position])) is None:
                break
            choice = fewer
        return choice


class Recordings:
    """An index of recordings by name.

    Parameters
    ----------
    tables
        The label files to be matched. Where their folders mirror those of the recordings, as `labels/east` does
        `audio/east`, no match crosses from one to another.
    """

    def __init__(self, files: Iterable[str], tables: Iterable[str] = ()) -> None:
        self._all = _Choice([(_parts(file), file) for file in files])
        homes = {tuple(parts[:-3]) for parts, _ in self._all.files}
        self._folders = {name for home in homes for name in home}
        table_homes = {tuple(_parts(table)[:-3]) for table in tables}
        self._mirrored = {name for home in table_homes - homes for name in home[-1:]}

    def named_like(self, table: str) -> str | None:
        """The recording that a label file is named after: of several, the nearest."""
        parts = _parts(table)
        for stem, suffix in _stems(parts[_STEM]):
            if choice := self._all.having(_STEM, stem):
                choice = choice.closest([suffix], [_SUFFIX]).closest(parts, range(len(parts) - 2))
                choice = choice.closest(parts, _upwards(parts))
                return self._single(choice, parts, self._mirrored, f"{table}: its name")
        return None

    def at(self, path: str, table: str) -> str | None:
        """The recording whose path ends most like `path`: of several, the nearest to the table."""
        parts, home = _parts(path), _parts(table)
        choice = self._all.having(_STEM, parts[_STEM])
        if choice is None:
            return None
        choice = choice.closest(parts, _upwards(parts)).closest(home, range(len(home) - 2)).closest(parts, [_SUFFIX])
        return self._single(choice.closest(home, _upwards(home)), parts, set(), f"{table}: {path!r}")

    def _single(self, choice: _Choice, parts: list[str], mirrored: set[str], who: str) -> str | None:
        # Recorders repeat each other's names, so another site's file must not stand in for a missing one.
        ours, theirs = set(parts[:-3]), set(choice.files[0][0][:-3])
        if (ours - theirs) & self._folders or (len(choice.files) == 1 and (theirs - ours) & mirrored):
            return None
        if len(choice.files) > 1:
            raise DataError(
                f"{who} fits both {choice.files[0][1]} and {choice.files[1][1]}. Put the labels beside their "
                "recordings, or in folders named like the recordings' folders."
            )
        return choice.files[0][1]


def as_written(path: str, folder: str) -> str:
    """A path with either slash, made absolute."""
    # Plain strings are several times faster than Path objects, which shows in a long table.
    return os.path.normpath(os.path.join(folder, path.replace("\\", "/")))  # noqa: PTH118


def existing(path: str, folder: Path) -> str | None:
    """The file at a path that counts from the folder or, if it names a folder itself, from one above."""
    roots = [folder, *folder.parents] if len(_folded(path)) > 1 else [folder]
    return next(filter(os.path.isfile, (as_written(path, str(root)) for root in roots)), None)


def _upwards(parts: list[str]) -> range:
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
