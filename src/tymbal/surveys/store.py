"""What a survey has found so far, in one SQLite file. A recording is in it whole or not at all."""

import json
import os
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path, PurePath
from typing import Any, Literal, Self

import numpy as np
import xxhash
from numpy.typing import NDArray

from tymbal.audio.clock import find_start
from tymbal.audio.files import natural_key
from tymbal.audio.notes import Notes
from tymbal.data.events import EVENT
from tymbal.data.outputs import SURVEY_FILE
from tymbal.errors import SurveyError
from tymbal.files import as_unicode

FORMAT_VERSION = 1
FILE_NAME = SURVEY_FILE
_SAMPLED_BYTES = 4096
Clock = Literal["auto", "name", "end", "none"]
_SCHEMA = """
CREATE TABLE IF NOT EXISTS about (json TEXT);
CREATE TABLE IF NOT EXISTS recordings (
    path BLOB PRIMARY KEY, name BLOB, stem BLOB, version TEXT, status TEXT, reason TEXT, seconds REAL,
    listened_s REAL, rate_hz INTEGER, start_time TEXT, time_source TEXT, detections INTEGER, tables TEXT
);
CREATE TABLE IF NOT EXISTS events (path BLOB PRIMARY KEY, events BLOB);
CREATE TABLE IF NOT EXISTS moves (old BLOB, new BLOB);
"""


@dataclass(frozen=True, slots=True)
class Recording:
    """One file of a survey."""

    path: str  # absolute
    name: str  # as the user gave it
    stem: str  # what its own tables are called, within the survey's folder
    version: str  # changes when the file does
    status: Literal["ok", "narrow", "failed"] = "failed"
    reason: str = ""
    seconds: float = 0.0
    listened_s: float = 0.0  # less what a triggered recorder skipped
    rate_hz: int | None = None
    start_time: datetime | None = None
    time_source: str = ""
    detections: int = 0
    tables: str = ""  # the formats in which its own tables have been written

    def timed_by(self, clock: Clock) -> "Recording":
        """With the start time that the setting gives."""
        if clock == "auto" or self.status == "failed":
            return self
        start, source = self.start_time, self.time_source
        if clock == "name":
            start, source = find_start(PurePath(self.path), Notes())
        elif clock == "none" or start is None:
            start, source = None, ""
        else:
            start, source = start - timedelta(seconds=self.seconds), f"{source}, taken as the end"
        return replace(self, start_time=start, time_source=source)


@dataclass(frozen=True, kw_only=True)
class About:
    """What a survey was made with. Results with other `settings` must not be added to it."""

    settings: dict[str, Any]  # model (a digest), min_score, overlap, channel, expansion
    recipe: str
    classes: list[str]  # an event's `label` is a place in these
    thresholds: list[float | None]  # None for background, which is not reported
    bands_hz: list[list[float]]  # the bottom, middle and top of each class's calls
    clock: Clock = "auto"
    format: int = field(default=FORMAT_VERSION)


class Survey:
    """The store in a folder or, without one, in memory. Use it as a context manager; what is saved is kept."""

    def __init__(self, folder: Path | None, about: About | None = None) -> None:
        """Open a survey. With `about`, start one or carry it on."""
        self.folder = folder
        self._path = ":memory:" if folder is None else folder / FILE_NAME
        if about is None and not Path(self._path).is_file():
            raise SurveyError(f"{folder}: there is no survey here. Give a folder that `tymbal detect` wrote.")
        with self._reporting():
            self._connection = sqlite3.connect(self._path, timeout=600, check_same_thread=False)
            try:
                self.about = self._begin(about) if about else self._read_about()
            except BaseException:
                self._connection.close()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def recordings(self) -> list[Recording]:
        """Every file met, in natural order of name, with start times as recorded; see `Recording.timed_by`."""
        with self._reporting():
            rows = self._connection.execute("SELECT * FROM recordings").fetchall()
        shared = {name for name, files in Counter(row[1] for row in rows).items() if files > 1}
        rows = [(row[0], row[0], *row[2:]) if row[1] in shared else row for row in rows]  # named from other folders
        return sorted(map(_recording, rows), key=lambda each: (natural_key(each.name), each.path))

    def events(self, recording: Recording) -> NDArray[Any]:
        """The recording's detections in order of time, with the fields of `EVENT`."""
        if not recording.detections:
            return np.empty(0, EVENT)
        with self._reporting():
            found = self._connection.execute("SELECT events FROM events WHERE path = ?", [os.fsencode(recording.path)])
            return np.frombuffer((found.fetchone() or [b""])[0], EVENT)

    def save(self, results: Iterable[tuple[Recording, NDArray[Any] | None]]) -> None:
        """Store recordings with their events, all or none. None leaves a recording's events as they are."""
        with self._reporting(), self._connection as connection:
            for recording, events in results:
                if events is not None:
                    recording = replace(recording, detections=len(events))
                    packed = [os.fsencode(recording.path), events.tobytes()]
                    connection.execute("INSERT OR REPLACE INTO events VALUES (?, ?)", packed)
                row = _row(recording)
                connection.execute(f"INSERT OR REPLACE INTO recordings VALUES ({','.join('?' * len(row))})", row)

    def move(self, paths: dict[str, str]) -> None:
        """Note that recordings have new paths."""
        pairs = [{"old": os.fsencode(old), "new": os.fsencode(new)} for old, new in paths.items()]
        with self._reporting(), self._connection as connection:
            for table in "recordings", "events":
                connection.executemany(f"UPDATE {table} SET path = :new WHERE path = :old", pairs)
            moves = {(old, paths.get(new, new)) for old, news in self.moves().items() for new in news} | {
                *paths.items()
            }
            connection.execute("DELETE FROM moves")
            kept = [(os.fsencode(old), os.fsencode(new)) for old, new in sorted(moves) if old != new]
            connection.executemany("INSERT INTO moves VALUES (?, ?)", kept)

    def moves(self) -> dict[str, list[str]]:
        """For each former path, the present paths of the recordings that have had it."""
        moves: dict[str, list[str]] = {}
        with self._reporting():
            for old, new in self._connection.execute("SELECT * FROM moves"):
                moves.setdefault(os.fsdecode(old), []).append(os.fsdecode(new))
        return moves

    def forget(self, recordings: Iterable[Recording]) -> None:
        paths = [[os.fsencode(recording.path)] for recording in recordings]
        with self._reporting(), self._connection as connection:
            connection.executemany("DELETE FROM recordings WHERE path = ?", paths)
            connection.executemany("DELETE FROM events WHERE path = ?", paths)

    def _begin(self, about: About) -> About:
        self._connection.executescript(_SCHEMA)
        with self._connection as connection:
            connection.execute("BEGIN IMMEDIATE")
            if connection.execute("SELECT 1 FROM about").fetchone():
                before = self._read_about().settings
                changed = [name for name, value in about.settings.items() if before.get(name) != value]
                results = "SELECT 1 FROM recordings WHERE status = 'ok' OR detections > 0"
                if changed and connection.execute(results).fetchone():
                    other = "another model" if "model" in changed else f"{changed[0]}={before.get(changed[0])}"
                    raise SurveyError(
                        f"{self.folder}: the results here were made with {other.replace('=None', ' not set')}, and "
                        "must not be mixed with others. Choose another folder, or give the same model and settings."
                    )
                for table in ("recordings", "events") if changed else ():
                    connection.execute(f"DELETE FROM {table}")
            connection.execute("DELETE FROM about")
            connection.execute("INSERT INTO about VALUES (?)", [json.dumps(vars(about))])
        return about

    def _read_about(self) -> About:
        try:
            stored = json.loads(self._connection.execute("SELECT json FROM about").fetchone()[0])
            if stored["format"] > FORMAT_VERSION:
                raise SurveyError(f"{self._path}: this survey comes from a newer tymbal. Upgrade to open it.")
            return About(**stored)
        except (TypeError, KeyError, ValueError) as error:
            raise sqlite3.DatabaseError("it does not say how it was made") from error

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise SurveyError(
                f"{self._path}: cannot be used ({error}). Check the folder's free space and permissions, then run "
                "the same command again; what was saved is kept."
            ) from error
        except sqlite3.DatabaseError as error:
            raise SurveyError(f"{self._path}: damaged ({error}). Restore it, or scan into another folder.") from error


def file_stamp(path: str) -> str:
    """A file's size and modification time, with which its version starts; empty if it cannot be reached."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return ""
    return f"{status.st_size} {status.st_mtime_ns} "


def file_version(path: str) -> str:
    """The stamp, and a digest of a little of the sound: recorders on one schedule leave files with equal stamps."""
    stamp = file_stamp(path)
    with suppress(OSError):
        if stamp and Path(path).is_file():
            with Path(path).open("rb", buffering=0) as file:
                head = file.read(_SAMPLED_BYTES)
                file.seek(int(stamp.split()[0]) // 2)
                return stamp + xxhash.xxh3_64_hexdigest(head + file.read(_SAMPLED_BYTES))
    return stamp


def _row(recording: Recording) -> list[Any]:
    row = {name: getattr(recording, name) for name in Recording.__slots__}
    # A file's name need not be valid Unicode, which SQLite's text must be.
    row |= {name: os.fsencode(row[name]) for name in ("path", "name", "stem")}
    row["reason"] = as_unicode(recording.reason)
    row["start_time"] = recording.start_time and recording.start_time.isoformat()
    return list(row.values())


def _recording(row: tuple[Any, ...]) -> Recording:
    values: list[Any] = [*map(os.fsdecode, row[:3]), *row[3:9], row[9] and datetime.fromisoformat(row[9]), *row[10:]]
    return Recording(*values)
