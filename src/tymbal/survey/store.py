"""What a survey has found so far, in one SQLite file. A recording is in it whole or not at all."""

import json
import os
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tymbal._common.errors import SurveyError
from tymbal._common.outputs import SURVEY_FILE
from tymbal.audio import Timeline
from tymbal.audio.files import natural_key
from tymbal.data.events import EVENT
from tymbal.survey import schema
from tymbal.survey.clocks import corrected
from tymbal.survey.migrations import migrate
from tymbal.survey.recording import FORMAT_VERSION, Recording, SurveyInfo, with_clock
from tymbal.survey.sites import with_sites


class Findings(NamedTuple):
    """What scanning a recording gave."""

    events: NDArray[Any]  # in order of time, with the fields of `EVENT`
    gaps: Any = ()  # as in `Header`


class Heir(NamedTuple):
    """A recording that took another's place, so that verdicts on the other may apply to it."""

    id: str
    version: str  # if it is the very recording that format 1 knew by a path, the file's version then; else empty


class Survey:
    """The store in a folder or, without one, in memory. Use it as a context manager; what is saved is kept.

    Whoever changes it must hold the folder's `Outputs`, which admits one writer.
    """

    file_name, page_bytes = SURVEY_FILE, 4096
    row = EVENT  # of what is kept for each recording

    def __init__(self, folder: Path | None, info: SurveyInfo | None = None, keep: Iterable[str] = ()) -> None:
        """Open a survey. With `info`, start one or carry it on; the fields in `keep` then stay as they were."""
        self.folder = folder
        self.home = os.path.abspath(folder or "survey")  # paths are kept relative to this
        self._path = ":memory:" if folder is None else folder / self.file_name
        self._listed: list[Recording] | None = None
        self._stored: dict[str, Recording] | None = None
        self._moved: list[str] = []
        if info is None and not Path(self._path).is_file():
            raise SurveyError(
                f"{folder}: there is no survey here. Give a folder that `tymbal detect` or `search` wrote."
            )
        with self._explaining_errors():
            self._connection = sqlite3.connect(self._path, timeout=600, check_same_thread=False)
            try:
                self.info = self._begin(info, keep) if info else self._read_info()
            except BaseException:
                self._connection.close()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def stored(self) -> dict[str, Recording]:
        """Every record by id, as saved: replaced ones too, and without sites. The dictionary follows later changes."""
        if self._stored is None:
            found = list(schema.from_rows(self._query("SELECT * FROM recordings"), self.home))
            self._stored = {each.id: each for each, _ in found}
            self._moved = [each.id for each, moved in found if moved]
        return self._stored

    def recordings(self) -> list[Recording]:
        """The survey's present files, as `for_display` gives them."""
        if self._listed is None:
            self._listed = self.for_display(each for each in self.stored().values() if not each.replaced)
        return self._listed

    def for_display(self, recordings: Iterable[Recording]) -> list[Recording]:
        """In natural order of name, with distinct names, sites, and start times by the survey's settings."""
        listed = [with_clock(each, self.info.clock) for each in recordings]
        shared = {name for name, files in Counter(each.name for each in listed).items() if files > 1}
        listed = [replace(each, name=each.path) if each.name in shared else each for each in listed]
        names = {each.id: each.name for each in listed}
        listed = [
            replace(each, reason=f"it repeats {names.get(each.original, 'another file')}, and is not counted again.")
            if each.original
            else each
            for each in listed
        ]
        listed.sort(key=lambda each: (natural_key(each.name), each.path))
        return corrected(with_sites(listed, self.home, self.info.site_by), self.info)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Hold off other writers during a block that changes nothing, which makes its many small reads quicker."""
        self._query("SAVEPOINT reading")
        try:
            yield
        finally:
            self._query("RELEASE reading")

    def events(self, recording: Recording) -> NDArray[Any]:
        return np.frombuffer(self._blob("events", recording) if recording.detections else b"", self.row)

    def timeline(self, recording: Recording) -> Timeline:
        packed = self._blob("gaps", recording) if recording.listened_s < recording.seconds else b""
        return Timeline(recording.rate_hz or 1, recording.expansion, np.frombuffer(packed, "<i8").reshape(-1, 2))

    def heirs(self) -> dict[str, list[Heir]]:
        """By the id of a replaced recording, or by a path from format 1, the recordings that took over from it."""
        heirs: dict[str, list[Heir]] = {}
        for former, *heir in self._query("SELECT * FROM heirs"):
            heirs.setdefault(os.fsdecode(former), []).append(Heir(*heir))
        return heirs

    def put(self, recording: Recording, findings: Findings | None = None) -> Recording:
        """Add a recording, or change the one with its id. Nothing is on disk before `commit`."""
        with self._explaining_errors():
            if findings:
                recording = replace(recording, detections=len(findings.events))
                schema.put_findings(self._connection, recording.id, *findings)
            schema.put_recording(self._connection, recording, self.home)
        self.stored()[recording.id], self._listed = recording, None
        return recording

    def restate(self, info: SurveyInfo) -> None:
        """Change what the survey says of itself, and commit."""
        with self._explaining_errors():
            schema.put_info(self._connection, vars(info))
        self.info = info
        self.commit()

    def add_heir(self, former: Recording, heir: Recording) -> None:
        """Let verdicts on the former recording stand for any detection that comes out the same in the other."""
        self._query("INSERT INTO heirs VALUES (?, ?, '')", os.fsencode(former.id), heir.id)

    def forget(self, recording: Recording) -> None:
        """Delete the record of a failed file or a duplicate."""
        self._query("DELETE FROM recordings WHERE id = ?", recording.id)
        del self.stored()[recording.id]
        self._listed = None

    def commit(self) -> None:
        """Save the changes and, if the survey has been moved, where its recordings lie from here."""
        with self._explaining_errors():
            stored = self.stored()
            while self._moved:
                if recording := stored.get(self._moved.pop()):
                    schema.put_recording(self._connection, recording, self.home)
            self._connection.commit()

    def _blob(self, column: str, recording: Recording) -> bytes:
        found = self._query(f"SELECT {column} FROM heard WHERE id = ?", recording.id)
        return found[0][0] if found else b""

    def _query(self, sql: str, *values: Any) -> list[Any]:
        with self._explaining_errors():
            return self._connection.execute(sql, values).fetchall()

    def _begin(self, info: SurveyInfo, keep: Iterable[str]) -> SurveyInfo:
        before = self._read_info() if self._query("SELECT 1 FROM sqlite_master") else None
        if before:
            kept = {name: getattr(before, name) for name in keep}
            kept |= {name: getattr(before, name) | getattr(info, name) for name in ("clock_shifts_s", "clock_zones")}
            info = replace(info, **kept, model_name=info.model_name or before.model_name)
        if info == before:
            return info
        self._query(f"PRAGMA page_size = {self.page_bytes}")  # which only a new file heeds
        with self._connection as connection:
            connection.execute("BEGIN IMMEDIATE")
            if before is None:
                schema.create(connection)
            elif changed := [name for name, value in info.settings.items() if before.settings.get(name) != value]:
                if self._query("SELECT 1 FROM recordings WHERE status = 'ok' OR detections > 0"):
                    other = "another model" if "model" in changed else f"{changed[0]}={before.settings.get(changed[0])}"
                    raise SurveyError(
                        f"{self.folder}: the results here were made with {other.replace('=None', ' not set')}, and "
                        "must not be mixed with others. Choose another folder, or give the same model and settings."
                    )
                for table in "recordings", "heard", "heirs":
                    connection.execute(f"DELETE FROM {table}")
            schema.put_info(connection, vars(info))
        return info

    def _read_info(self) -> SurveyInfo:
        try:
            if (found := schema.get_info(self._connection)["format"]) > FORMAT_VERSION:
                raise SurveyError(f"{self._path}: this survey comes from a newer tymbal. Upgrade to open it.")
            if found < FORMAT_VERSION:
                if not os.access(self._path, os.W_OK):  # an archived survey is upgraded in memory
                    with closing(self._connection) as archived:
                        self._connection = sqlite3.connect(":memory:", check_same_thread=False)
                        archived.backup(self._connection)
                migrate(self._connection, self.home)
            return SurveyInfo(**schema.get_info(self._connection))
        except (TypeError, LookupError, json.JSONDecodeError) as error:
            raise sqlite3.DatabaseError("it does not say how it was made") from error

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise SurveyError(
                f"{self._path}: cannot be used ({error}). Check the folder's free space and permissions, then run "
                "the same command again; what was saved is kept."
            ) from error
        except sqlite3.DatabaseError as error:
            raise SurveyError(f"{self._path}: damaged ({error}). Restore it, or scan into another folder.") from error
