"""A folder of results, with a record of what tymbal wrote there, so that nothing else is ever replaced."""

import itertools
import re
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Self

from tymbal._common.errors import BusyError, TymbalError
from tymbal._common.files import alternatives, check_writable, digest_file, draft_beside, is_held, move_into_place
from tymbal._common.progress import log
from tymbal._common.wording import count, some

RECORD_FILE = "outputs.sqlite"
# In exclusive mode SQLite keeps its lock until the connection closes, or the process ends in any way.
_OPENING = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA synchronous = OFF;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS written (file TEXT PRIMARY KEY, source TEXT, digests TEXT);
COMMIT;
"""

SURVEY_FILE, RESULTS_FILE = "survey.sqlite", "results.json"
_OUR_RESULTS = rb'(?s)\A\{\s*"(accuracy|cmap|metric)":.*"(grouping|paired)":'
ADD_VERDICTS = "To learn from a survey's verdicts, give its folder after the training data: `tymbal train DATA DIR`."
_HEAD_BYTES = 2**22


class _Entry(NamedTuple):
    source: str = ""  # see `Outputs.write`
    digests: str = ""  # of its bytes; while it is being replaced, of the old ones too, since a crash may leave either


class Outputs:
    """The one writer of a folder, while it is open as a context manager. A second one raises `BusyError`.

    Files are named by their path within the folder, with forward slashes. A file that tymbal did not write, that
    was edited since, or that another program holds open, stays as it is, and the new one goes beside it:
    `detections.new.csv`.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._wanted: set[str] = set()
        self._beside: list[str] = []  # the files that had to be written under another name
        self._held: set[str] = set()
        # Not the record itself: closing a file drops every lock that the process holds on it.
        check_writable(folder / f"{RECORD_FILE}.probe")
        self._connection = sqlite3.connect(folder / RECORD_FILE, timeout=0, isolation_level=None)
        try:
            self._connection.executescript(_OPENING)
            self._record = {file: _Entry(*entry) for file, *entry in self._connection.execute("SELECT * FROM written")}
        except sqlite3.Error as error:
            self._connection.close()
            raise self._explained(error) from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()
        if self._held:
            log.warning(
                f"{self.folder}: could not renew {some(sorted(self._held))}, which another program, such as Excel, "
                "has open. Close it there, and run this again."
            )
        if self._beside:
            log.warning(
                f"{self.folder}: left {count(len(self._beside), 'file')} alone that tymbal did not write, or that "
                f"was open or had been edited. The present results are in {some(self._beside)}."
            )

    def names(self) -> list[str]:
        """The files that tymbal has written here. There are none if the folder has no record yet."""
        return list(self._record)

    def write(self, name: str, write: Callable[[Path], object], source: str = "") -> Path:
        """Have `write` fill a temporary file, which then takes the name. Returns where the result lies.

        `source` is a digest of all that the content depends on. If it is the same as last time, the file is up to
        date and `write` is not called.
        """
        for file in alternatives(name):
            if not (path := self.folder / file).exists():
                break
            if source and file in self._record and self._record[file].source == source:
                self._wanted.add(file)
                return path
            if not source or self._may_replace(file):
                break
        with draft_beside(self.folder / name) as draft:
            write(draft)
            digest = digest_file(draft)
            file = next(file for file in alternatives(name) if self._may_replace(file, digest))
            self._update_record(file, _Entry("", f"{digest} {self._record.get(file, _Entry()).digests}"))
            move_into_place(draft, self.folder / file)
        self._update_record(file, _Entry(source, digest))
        self._wanted.add(file)
        if file != name:
            self._beside.append(file)
        return self.folder / file

    def remove_others(self) -> None:
        """Delete what tymbal wrote earlier and `write` has not been asked for this time, unless it was edited."""
        for file in self._record.keys() - self._wanted:
            if self._may_replace(file):
                (self.folder / file).unlink(missing_ok=True)
                self._remove_empty_folders(file)
            if file not in self._held:
                self._update_record(file, None)

    def archive(self, names: Iterable[str]) -> Path:
        """Move those of these files that exist, as they are, into a new folder `replaced/N`, which is returned."""
        archive = next(path for n in itertools.count(1) if not (path := self.folder / "replaced" / str(n)).exists())
        for file in names:
            if (self.folder / file).exists():
                (archive / file).parent.mkdir(parents=True, exist_ok=True)
                (self.folder / file).rename(archive / file)
                self._remove_empty_folders(file)
            self._update_record(file, None)
        return archive

    def _may_replace(self, file: str, same_as: str = "") -> bool:
        """Whether the file is absent, or is free and either as tymbal wrote it or with the digest `same_as`."""
        path, ours = self.folder / file, self._record[file].digests.split() if file in self._record else []
        if not path.is_file():
            return not path.exists()
        if file in self._held or is_held(path):
            self._held.add(file)
            return False
        return digest_file(path) in [*ours, same_as]

    def _remove_empty_folders(self, file: str) -> None:
        with suppress(OSError):  # the first folder that is not empty
            for parent in PurePosixPath(file).parents[:-1]:
                (self.folder / parent).rmdir()

    def _update_record(self, file: str, entry: _Entry | None) -> None:
        try:
            if entry:
                self._connection.execute("INSERT OR REPLACE INTO written VALUES (?, ?, ?)", [file, *entry])
                self._record[file] = entry
            elif self._record.pop(file, None):
                self._connection.execute("DELETE FROM written WHERE file = ?", [file])
        except sqlite3.Error as error:
            raise self._explained(error) from error

    def _explained(self, error: sqlite3.Error) -> TymbalError:
        if error.sqlite_errorname == "SQLITE_BUSY":
            return BusyError(f"{self.folder}: another tymbal is writing here. Wait for it, or choose another folder.")
        return TymbalError(
            f"{self.folder / RECORD_FILE}: cannot be used ({error}). Check the folder's free space and permissions. "
            "If the file is damaged, delete it; no result is lost."
        )


def marks_output(path: Path) -> bool:
    """Whether this file shows its folder to be a survey's or an evaluation's."""
    if path.name != RESULTS_FILE or not path.is_file():
        return path.name == SURVEY_FILE
    try:
        with path.open("rb") as file:
            return bool(re.search(_OUR_RESULTS, file.read(_HEAD_BYTES)))
    except OSError:
        return False
