"""The list of a project's recordings and of the user's own labels, kept so that a large project opens at once."""

import json
import os
import sqlite3
from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from tymbal._common.errors import TymbalError
from tymbal.app.project import Project

# A recording's `place` follows the natural order of the paths. `facts` is JSON, true of the file with that `stamp`.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS recordings (
    place INTEGER PRIMARY KEY, name TEXT UNIQUE, path BLOB UNIQUE, site TEXT DEFAULT '', stamp TEXT, facts TEXT
);
CREATE TABLE IF NOT EXISTS labels (name TEXT, label TEXT, absent INTEGER, row TEXT);
CREATE INDEX IF NOT EXISTS labels_by_name ON labels (name);
CREATE TABLE IF NOT EXISTS findings (topic TEXT PRIMARY KEY, found TEXT);
"""
Row = dict[str, Any]  # of `read_labels`, without its empty cells


class Entry(NamedTuple):
    """A recording of the project."""

    place: int
    name: str  # its chosen folder's name, and its path from there
    path: str
    site: str
    stamp: str | None
    facts: dict[str, Any]  # `seconds`, `rate_hz`, `start` and `serial`, or the `problem`; empty until it is opened


class Listing:
    def __init__(self, project: Project) -> None:
        self.project = project

    def entry(self, name: str) -> Entry:
        if not (found := self._entries("WHERE name = ?", name)):
            raise TymbalError(f"{name}: the project has no such recording. If it is new, press Look again on Start.")
        return found[0]

    def at_paths(self, paths: Iterable[str]) -> dict[str, Entry]:
        """Those of these files that are in the list."""
        with self._opened() as store:
            rows = (store.execute("SELECT * FROM recordings WHERE path = ?", [os.fsencode(each)]) for each in paths)
            return {(entry := _entry(row)).path: entry for found in rows for row in found}

    def size(self) -> int:
        with self._opened() as store:
            return store.execute("SELECT coalesce(max(place) + 1, 0) FROM recordings").fetchone()[0]

    def all(self) -> list[Entry]:
        return self._entries("ORDER BY place")

    def beside(self, entry: Entry) -> tuple[str | None, str | None]:
        """The names of the recordings before and after this one."""
        near = {each.place: each.name for each in self._entries("WHERE place IN (?1 - 1, ?1 + 1)", entry.place)}
        return near.get(entry.place - 1), near.get(entry.place + 1)

    def matching(self, words: str, most: int, labelled: Collection[str] | None = None) -> tuple[int, list[Entry]]:
        """How many recordings have all these words in their name or site, and the first of them.

        With `labelled`, only those count that it names, or that have labels of the user's own.
        """
        tests = ["instr(lower(name || ' ' || site), lower(?))"] * len(values := words.split())
        if labelled is not None:
            tests.append("(name IN (SELECT value FROM json_each(?)) OR name IN (SELECT name FROM labels))")
            values.append(json.dumps(list(labelled)))
        where = f"WHERE {' AND '.join(tests)}" if tests else ""
        with self._opened() as store:
            (total,) = store.execute(f"SELECT count(*) FROM recordings {where}", values).fetchone()
        return total, self._entries(f"{where} ORDER BY place LIMIT ?", *values, most)

    def labels_of(self, name: str) -> list[Row]:
        with self._opened() as store:
            return [json.loads(row) for (row,) in store.execute("SELECT row FROM labels WHERE name = ?", [name])]

    def label_counts(self, without: Collection[str]) -> dict[str, tuple[int, int]]:
        """For each of the user's own labels, how often it is present and in how many recordings, other than these."""
        query = """
            SELECT label, count(*), count(DISTINCT name) FROM labels
            WHERE NOT absent AND name NOT IN (SELECT value FROM json_each(?)) GROUP BY label
        """
        with self._opened() as store:
            return {label: (calls, files) for label, calls, files in store.execute(query, [json.dumps(list(without))])}

    def calls(self, labels: Iterable[str], without: Collection[str]) -> list[Row]:
        """The user's own rows in which one of these labels is present, in other recordings than these."""
        query = """
            SELECT row FROM labels WHERE NOT absent
            AND label IN (SELECT value FROM json_each(?)) AND name NOT IN (SELECT value FROM json_each(?))
        """
        with self._opened() as store:
            return [json.loads(row) for (row,) in store.execute(query, [json.dumps([*labels]), json.dumps([*without])])]

    def findings(self) -> dict[str, Any]:
        """What the last look found, by topic; and the `place` where labelling was left."""
        with self._opened() as store:
            return {topic: json.loads(found) for topic, found in store.execute("SELECT * FROM findings")}

    def put_findings(self, topic: str, found: Any) -> None:
        with self._opened() as store:
            store.execute("INSERT OR REPLACE INTO findings VALUES (?, ?)", [topic, json.dumps(found)])

    def put(self, entries: Iterable[Entry], labels: Iterable[tuple[str, Row]] | None = None) -> None:
        """Save some recordings. With `labels`, each after its recording's name, these replace all that is listed."""
        with self._opened() as store:
            if labels is not None:
                store.execute("DELETE FROM recordings")
                store.execute("DELETE FROM labels")
                rows = ((name, row["label"], row.get("absent", False), json.dumps(row)) for name, row in labels)
                store.executemany("INSERT INTO labels VALUES (?, ?, ?, ?)", rows)
            store.executemany(
                "INSERT OR REPLACE INTO recordings VALUES (?, ?, ?, ?, ?, ?)",
                ((*each[:2], os.fsencode(each.path), *each[3:5], json.dumps(each.facts)) for each in entries),
            )

    def _entries(self, clauses: str, *values: Any) -> list[Entry]:
        with self._opened() as store:
            return [_entry(row) for row in store.execute(f"SELECT * FROM recordings {clauses}", values)]

    def _opened(self) -> AbstractContextManager[sqlite3.Connection]:
        return self.project.database("recordings", _SCHEMA)


def _entry(row: sqlite3.Row) -> Entry:
    place, name, path, site, stamp, facts = row
    return Entry(place, name, os.fsdecode(path), site, stamp, json.loads(facts))
