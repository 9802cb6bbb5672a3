"""Telling a folder's annotation files from its other files, and matching each with its recordings."""

import contextlib
import functools
import os
from pathlib import Path

from tymbal._common.errors import DataError
from tymbal.data import columns, parsing
from tymbal.data.annotations import Annotations
from tymbal.data.formats import plain
from tymbal.data.formats.documents import NotRead
from tymbal.data.formats.files import GENERAL_SUFFIXES, read_document
from tymbal.data.formats.registry import open_table, parse, required_format
from tymbal.data.locating import Recordings, find_file, with_paths
from tymbal.data.tables import Table


class Collection:
    """The possible label files of a folder, sorted by whether they gave annotations and, if not, why.

    A file that is something else raises no error.

    Attributes
    ----------
    found
        The annotations, with the paths of their recordings.
    untimed
        Tables of whole clips, which are read only when the user names them.
    orphans
        Annotation files without a recording.
    unreadable
        The error of each file that is named after a recording and cannot be read.
    foreign
        Likewise for any other file in a format that is known and not read.
    """

    def __init__(
        self, files: list[str], audio: list[str], encoding: str | None, label_column: str | None, class_name: str | None
    ) -> None:
        self.found: list[Annotations] = []
        self.untimed: list[str] = []
        self.orphans: list[str] = []
        self.unreadable: dict[str, str] = {}
        self.foreign: dict[str, str] = {}
        self._recordings = Recordings(audio if files else [], files)
        self._encoding, self._label_column, self._class_name = encoding, label_column, class_name
        self._by_name: list[tuple[Annotations, str]] = []  # with the one recording that each was matched with by name
        for path in files:
            if parsed := self._parsed(path):
                self._add(parsed, path)
        mismatched = _mismatched(self._by_name, self.found)
        self.found = [each for each in self.found if each.name not in mismatched]
        self.orphans += sorted(mismatched)

    def set_aside_unlabelled_lists(self) -> None:
        """Among class folders, one table of several recordings' spans without labels says where they were cut from."""
        for each in [each for each in self.found if each.exact_paths and len(each.recordings()) > 1]:
            if not any(event.label for event in each.events) and len({*each.events}) == len(each.recordings()):
                self.found.remove(each)
                self.untimed.append(each.name)

    def _parsed(self, path: str) -> Annotations | None:
        """A file's annotations. If it has none, the reason is noted."""
        try:
            if os.access(path, os.R_OK) and (document := read_document(Path(path), self._encoding, self._label_column)):
                return document
        except NotRead as error:
            self._note_unreadable(path, error)
            if path not in self.unreadable and not path.lower().endswith(".log.xml"):  # SoundTrap's
                self.foreign[path] = str(error)
            return None
        try:
            table = open_table(
                Path(path), encoding=self._encoding, label_column=self._label_column, missing_label=self._class_name
            )
            required_format(table, self._label_column)
        except DataError as error:
            self._note_unreadable(path, error)
            return None
        if table.header and not _is_timed(table):
            self.untimed.append(path)
        elif _names_recordings(table) or self._recordings.named_like(path):
            return parse(table, self._label_column)
        elif table.rows:  # any list of numbers looks like Audacity's labels, so it must be named after a recording
            self.orphans.append(path)
        return None

    def _note_unreadable(self, path: str, error: DataError) -> None:
        with contextlib.suppress(DataError):  # its name fits several recordings
            if not path.lower().endswith(GENERAL_SUFFIXES) and self._recordings.named_like(path):
                self.unreadable[path] = str(error)

    def _add(self, parsed: Annotations, path: str) -> None:
        located = with_paths(parsed, functools.partial(self._locate, path=path))
        if parsed.recordings() and not located.recordings():
            self.orphans.append(path)
            return
        self.found.append(located)
        if len(files := located.recordings()) == 1 and not find_file(min(parsed.recordings()), Path(path).parent):
            self._by_name.append((located, files.pop()))

    def _locate(self, name: str, path: str) -> str | None:
        if not name:
            return self._recordings.named_like(path)
        return find_file(name, Path(path).parent) or self._recordings.at(name, path)


def _names_recordings(table: Table) -> bool:
    if not table.header or columns.find(table, "infile", "notatedpath", "beginpath", "beginfile") is not None:
        return bool(table.header)
    return bool(columns.candidates(table, "file")) or plain.file_column(table) is not None


def _mismatched(by_name: list[tuple[Annotations, str]], found: list[Annotations]) -> set[str]:
    """Tables in another folder that matched a recording only by name, when it has a table of its own beside it."""
    served = {
        (file, each.guessed)
        for each in found
        for file in each.recordings()
        if Path(file).parent == Path(each.name).parent
    }
    return {
        each.name
        for each, file in by_name
        if (file, each.guessed) in served and not Path(file).is_relative_to(Path(each.name).parent)
    }


def _is_timed(table: Table) -> bool:
    """Whether it has a start or end column with times in it. A README may list such columns, but has no times."""
    times = [index for index, name in enumerate(table.header) if columns.role(name) in ("start", "end")]
    cells = (cell for index in times for cell in table.column(index))
    return bool(times) and (not table.rows or any(cell[:1].isdigit() or parsing.is_number(cell) for cell in cells))
