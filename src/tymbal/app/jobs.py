"""Long work, each piece in a process of its own, which outlives the page and the server.

They meet only in a small database. A job holds a lock for as long as its process lives, however that ends.
"""

import json
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from tymbal._common.errors import TymbalError
from tymbal.app.project import OWN, Project

_SCHEMA = """
CREATE TABLE IF NOT EXISTS jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT, title TEXT, command TEXT, arguments TEXT,
    status TEXT DEFAULT 'waiting', task TEXT DEFAULT '', share REAL DEFAULT 0, left_s REAL,
    messages TEXT DEFAULT '[]', outcome TEXT DEFAULT ''
);
"""
Status = Literal["waiting", "running", "cancelling", "interrupted", "done", "failed", "cancelled"]
UNDER_WAY = "waiting", "running", "cancelling"
_LOCK_WAIT_S = 2  # others hold a job's lock for a moment, to see whether it is held
if sys.platform == "win32":
    _DETACHED: dict[str, Any] = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
else:
    _DETACHED: dict[str, Any] = {"start_new_session": True}


class Plan(NamedTuple):
    """A job that has yet to start."""

    kind: str
    title: str
    command: str  # that does the same in a terminal, in the project's folder
    arguments: dict[str, Any]


class Job(NamedTuple):
    id: int
    kind: str
    title: str
    command: str
    arguments: dict[str, Any]
    status: Status
    task: str
    share: float
    left_s: float | None
    messages: list[list[Any]]  # whether it is a warning, and the words, of what the command would print on the way
    outcome: str  # what it made, or why it failed


class Jobs:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._started: dict[int, subprocess.Popen[bytes]] = {}

    def all(self) -> list[Job]:
        """The newest first. One whose process has died is `interrupted`."""
        gone = {job.id for job in self._stored() if job.status in UNDER_WAY and not self._is_alive(job.id)}
        ends: dict[str, Status] = {"waiting": "interrupted", "running": "interrupted", "cancelling": "cancelled"}
        # Read again, since a job that finished meanwhile has given up its lock too.
        return [
            job._replace(status=ends.get(job.status, job.status)) if job.id in gone else job for job in self._stored()
        ]

    def get(self, id: int) -> Job:
        if not (found := self._stored("WHERE id = ?", id)):
            raise TymbalError("That job is no longer listed.")
        return found[0]

    def any_before(self, job: Job) -> bool:
        """Whether another of its kind is running, or has waited longer."""
        others = self._stored("WHERE kind = ? AND id != ?", job.kind, job.id)
        ahead = (each for each in others if each.status in UNDER_WAY and (each.id < job.id or each.status != "waiting"))
        return any(self._is_alive(each.id) for each in ahead)

    def start(self, plan: Plan) -> int:
        """It waits for any earlier job of its kind, and takes the place in the list of those done or failed."""
        for job in self._stored("WHERE kind = ? AND status IN ('done', 'failed')", plan.kind):
            self.forget(job.id)
        with self._opened() as store:
            query = "INSERT INTO jobs (kind, title, command, arguments) VALUES (?, ?, ?, ?)"
            id = store.execute(query, [plan.kind, plan.title, plan.command, json.dumps(plan.arguments)]).lastrowid or 0
            self._spawn(id)  # before the job is listed, so that it is never taken for interrupted
        return id

    def carry_on(self, id: int) -> None:
        """Run a job again that has stopped. What it had saved is not done twice."""
        if self.get(id).status != "done" and self._has_ended(id):
            self.update(id, status="waiting", share=0, left_s=None, messages=[], outcome="")
            self._spawn(id)

    def carry_on_interrupted(self) -> None:
        for job in reversed(self.all()):
            if job.status == "interrupted":
                self.carry_on(job.id)

    def cancel(self, id: int) -> None:
        self.update(id, only_if=UNDER_WAY, status="cancelling")

    def forget(self, id: int) -> None:
        """Take a job that has ended off the list."""
        if self._has_ended(id):
            with self._opened() as store:
                store.execute("DELETE FROM jobs WHERE id = ?", [id])
            for ending in "lock", "log":
                with suppress(OSError):
                    self.file(id, ending).unlink()

    def update(self, id: int, only_if: tuple[str, ...] = (), **fields: Any) -> None:
        """Set some fields, if the status is one of those given."""
        values = [json.dumps(value) if isinstance(value, list) else value for value in fields.values()]
        test = f" AND status IN ({', '.join('?' * len(only_if))})" if only_if else ""
        with self._opened() as store:
            changes = ", ".join(f"{name} = ?" for name in fields)
            store.execute(f"UPDATE jobs SET {changes} WHERE id = ?{test}", [*values, id, *only_if])

    @contextmanager
    def claimed(self, id: int) -> Iterator[bool]:
        """Hold the job's lock, which SQLite keeps alike on every system. Yields False if another process has it."""
        with closing(sqlite3.connect(self.file(id, "lock"), timeout=_LOCK_WAIT_S, isolation_level=None)) as lock:
            yield _succeeds(lock, "PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")

    def file(self, id: int, ending: str) -> Path:
        return self.project.folder / OWN / f"job-{id}.{ending}"

    def _has_ended(self, id: int) -> bool:
        """A process takes a moment to go after it has said how its job ended."""
        deadline = time.monotonic() + (0 if self.get(id).status in UNDER_WAY else _LOCK_WAIT_S)
        while (is_alive := self._is_alive(id)) and time.monotonic() < deadline:
            time.sleep(0.02)
        return not is_alive

    def _is_alive(self, id: int) -> bool:
        if id in self._started and self._started[id].poll() is None:
            return True
        if not self.file(id, "lock").exists():
            return False
        with closing(sqlite3.connect(self.file(id, "lock"), timeout=0)) as lock:
            return not _succeeds(lock, "SELECT * FROM sqlite_master")

    def _spawn(self, id: int) -> None:
        command = [sys.executable, "-P", "-m", "tymbal.app.worker", str(id)]
        with self.file(id, "log").open("wb") as log:
            self._started[id] = subprocess.Popen(
                command, cwd=self.project.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **_DETACHED
            )

    def _stored(self, clause: str = "", *values: Any) -> list[Job]:
        with self._opened() as store:
            rows = store.execute(f"SELECT * FROM jobs {clause} ORDER BY id DESC", values).fetchall()
        return [Job(**dict(row) | {name: json.loads(row[name]) for name in ("arguments", "messages")}) for row in rows]

    def _opened(self) -> AbstractContextManager[sqlite3.Connection]:
        return self.project.database("jobs", _SCHEMA)


def _succeeds(connection: sqlite3.Connection, script: str) -> bool:
    try:
        connection.executescript(script)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorname != "SQLITE_BUSY":
            raise
        return False
    return True
