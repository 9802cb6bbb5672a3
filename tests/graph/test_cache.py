import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tymbal.errors import TymbalError
from tymbal.graph.cache import Cache

VALUE = np.arange(60_000, dtype=np.float32).reshape(3, -1)


def store(*steps):
    with closing(Cache()) as cache:
        for step in steps:
            cache.put([(step, "clip", VALUE)])


def fetch(step):
    with closing(Cache()) as cache:
        return cache.get(step, ["clip", "other"])


def test_a_damaged_entry_reads_as_missing(empty_cache):
    store("a", "b")
    with closing(sqlite3.connect(empty_cache / "tymbal.sqlite")) as connection, connection:
        connection.execute("UPDATE results SET value = zeroblob(240000) WHERE step = 'a'")
    assert fetch("a") == {}
    assert_array_equal(fetch("b")["clip"], VALUE, strict=True)


def test_a_damaged_file_is_started_afresh(empty_cache):
    store("a")
    (empty_cache / "tymbal.sqlite").write_bytes(b"junk" * 9999)
    assert fetch("a") == {}
    store("a")
    assert fetch("a")


def test_the_limit_drops_what_was_used_longest_ago(empty_cache, monkeypatch):
    store("a", "b", "c")
    fetch("a")
    monkeypatch.setenv("TYMBAL_CACHE_GB", "0.00065")
    fetch("c")
    assert [bool(fetch(step)) for step in "abc"] == [True, False, True]


def test_runs_may_share_it(empty_cache):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda run: store(*(f"{run}{n}" for n in range(9))), "abcd"))
    assert all(fetch(f"{run}{n}") for run in "abcd" for n in range(9))


def test_an_unusable_folder_is_named(empty_cache):
    empty_cache.touch()
    with pytest.raises(TymbalError, match="TYMBAL_CACHE"):
        store("a")


def test_clearing_removes_only_our_files(empty_cache, cli):
    store("a")
    (empty_cache / "mine.checkpoint").touch()
    assert cli("cache", "--clear").out.endswith(": 0 MB\n")
    assert [path.name for path in empty_cache.iterdir()] == ["mine.checkpoint"]
