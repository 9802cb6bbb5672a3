"""Costly results, kept in one SQLite file under the keys of what they depend on."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import xxhash
from numpy.typing import NDArray

from tymbal._common.errors import TymbalError

_FILE_NAME = "tymbal.sqlite"
_DEFAULT_LIMIT_GB = 20  # a judgement of what a laptop can spare; less means computing features again
_KEYS_PER_QUERY = 500  # older SQLite allows 999 parameters
_MAX_VALUE_BYTES = 999_000_000  # SQLite refuses a row of 10**9
_ATTEMPTS = 3
_REMEMBERED_BYTES = 128 << 20  # of results that are also held in memory, since every fold reads them again
_SCHEMA = """
PRAGMA page_size = 16384;
PRAGMA auto_vacuum = FULL;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS steps (step TEXT PRIMARY KEY, used REAL);
CREATE TABLE IF NOT EXISTS results (
    step TEXT, item TEXT, layout TEXT, checksum BLOB, value BLOB, UNIQUE (step, item)
);
"""


def cache_folder() -> Path:
    """The folder named by `TYMBAL_CACHE`, or else one in the user's cache folder."""
    return Path(os.environ.get("TYMBAL_CACHE") or platformdirs.user_cache_dir("tymbal")).expanduser()


def cache_files() -> list[Path]:
    """The files in that folder that are ours: the results, and the checkpoints of unfinished training."""
    return [*cache_folder().glob(_FILE_NAME), *cache_folder().glob(f"{'[0-9a-f]' * 32}.checkpoint")]


class Cache:
    """Arrays by the keys of a step and an item, such as a clip. Runs may share it; damage reads as missing."""

    def __init__(self) -> None:
        self._path = cache_folder() / _FILE_NAME
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._used: set[str] = set()
        self._remembered: dict[tuple[str, str], NDArray[Any]] = {}
        self._free_bytes = _REMEMBERED_BYTES
        limit = os.environ.get("TYMBAL_CACHE_GB") or _DEFAULT_LIMIT_GB
        try:
            self._limit_bytes = float(limit) * 1e9
        except ValueError:
            raise TymbalError(f"TYMBAL_CACHE_GB is {limit!r}. Set it to a number of gigabytes.") from None

    def has(self, step: str, items: Sequence[str]) -> set[str]:
        """Those of the items that have a result."""
        held = self._recall(step, items)
        return {*held, *(item for (item,) in self._select("item", step, [key for key in items if key not in held]))}

    def get(self, step: str, items: Sequence[str]) -> dict[str, NDArray[Any]]:
        """The intact results for these items, as read-only arrays."""
        found = self._recall(step, items)
        others = [item for item in items if item not in found]
        for item, layout, checksum, value in self._select("item, layout, checksum, value", step, others):
            if isinstance(value, bytes) and checksum == _checksum(f"{step}{item}{layout}", value):
                dtype, *shape = layout.split()
                found[item] = self._remember(step, item, np.frombuffer(value, dtype).reshape([*map(int, shape)]))
        return found

    def put(self, results: Iterable[tuple[str, str, NDArray[Any]]]) -> None:
        """Store (step, item, array) triples, all or none. An array too large for SQLite is left out."""
        rows = []
        for step, item, array in results:
            if array.nbytes > _MAX_VALUE_BYTES:
                continue
            layout, value = " ".join([array.dtype.str, *map(str, array.shape)]), array.tobytes()
            rows.append((step, item, layout, _checksum(f"{step}{item}{layout}", value), value))
            self._remember(step, item, np.frombuffer(value, array.dtype).reshape(array.shape))
        self._touch({row[0] for row in rows})
        self._execute("INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?, ?)", rows)

    def close(self) -> None:
        """Drop the steps that were used longest ago until the cache is within its limit."""
        if self._connection is None:
            return
        # A step that another run dropped while this one went on storing it has no time of use, and goes first.
        query = "SELECT step FROM (SELECT DISTINCT step FROM results) LEFT JOIN steps USING (step) ORDER BY used"
        for (step,) in self._execute(query, [()]) if self._is_over_limit() else ():
            self._execute("DELETE FROM results WHERE step = ?", [(step,)])
            self._execute("DELETE FROM steps WHERE step = ?", [(step,)])
            if not self._is_over_limit():
                break
        self._disconnect()

    def _remember(self, step: str, item: str, array: NDArray[Any]) -> NDArray[Any]:
        if array.nbytes <= self._free_bytes:
            self._free_bytes -= array.nbytes
            self._remembered[step, item] = array
        return array

    def _recall(self, step: str, items: Sequence[str]) -> dict[str, NDArray[Any]]:
        return {item: self._remembered[step, item] for item in items if (step, item) in self._remembered}

    def _is_over_limit(self) -> bool:
        try:
            return self._path.stat().st_size > self._limit_bytes
        except FileNotFoundError:
            return False

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _select(self, columns: str, step: str, items: Sequence[str]) -> list[Any]:
        self._touch({step})
        rows = []
        for start in range(0, len(items), _KEYS_PER_QUERY):
            keys = items[start : start + _KEYS_PER_QUERY]
            query = f"SELECT {columns} FROM results WHERE step = ? AND item IN ({','.join('?' * len(keys))})"
            rows += self._execute(query, [(step, *keys)])
        return rows

    def _touch(self, steps: set[str]) -> None:
        if new := steps - self._used:
            self._used |= new
            self._execute("INSERT OR REPLACE INTO steps VALUES (?, ?)", [(step, time.time()) for step in new])

    def _execute(self, query: str, rows: Sequence[Sequence[Any]]) -> list[Any]:
        """Run a query for each row of parameters. A damaged file is deleted, and the query tried on a new one."""
        with self._lock:
            try:
                for _ in range(_ATTEMPTS - 1):
                    try:
                        return self._transaction(query, rows)
                    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
                        cause = getattr(error, "sqlite_errorname", "")
                        # Our queries are sound, so a plain error means damage, as does text that is not UTF-8.
                        damaged = cause in ("", "SQLITE_ERROR", "SQLITE_NOTADB") or cause.startswith("SQLITE_CORRUPT")
                        if not damaged and cause != "SQLITE_READONLY_DBMOVED":  # cleared by another process
                            raise
                        self._disconnect()
                        self._used.clear()
                        if damaged:
                            self._path.unlink(missing_ok=True)
                return self._transaction(query, rows)
            except (OSError, sqlite3.Error) as error:
                raise TymbalError(
                    f"{self._path}: the cache cannot be used ({error}). Run `tymbal cache --clear`, "
                    "or set TYMBAL_CACHE to a writable folder with free space."
                ) from error

    def _transaction(self, query: str, rows: Sequence[Sequence[Any]]) -> list[Any]:
        if self._connection is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(self._path, timeout=600, check_same_thread=False)
            self._connection.executescript(_SCHEMA)
        with self._connection as connection:
            return [found for row in rows for found in connection.execute(query, row)]


def _checksum(header: str, value: bytes) -> bytes:
    return xxhash.xxh3_64_digest(value, seed=xxhash.xxh3_64_intdigest(header.encode()))
