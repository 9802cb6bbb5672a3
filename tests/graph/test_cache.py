import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tymbal._common.errors import TymbalError
from tymbal.data.clips import as_clips
from tymbal.graph import cache as caching
from tymbal.graph.cache import Cache
from tymbal.graph.route import Decode
from tymbal.graph.runner import Runner
from tymbal.graph.steps.measurements import Rate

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


def test_a_damaged_entry_is_computed_again(empty_cache):
    def run():
        with Runner() as runner:
            return runner.run([Rate(sound=Decode())], as_clips([np.ones(9)], 8000))[0].tolist()

    def stored(update=""):
        with closing(sqlite3.connect(empty_cache / "tymbal.sqlite")) as connection, connection:
            connection.execute(update)
            return connection.execute("SELECT value FROM results").fetchall()

    first, intact = run(), stored()
    assert stored("UPDATE results SET value = zeroblob(length(value))") != intact
    assert run() == first
    assert stored() == intact


@pytest.mark.parametrize(
    ("old", "new"),
    [(b"SQLite", b"junkju"), (b"checksum", b"checksun"), (b"TABLE", b"TA\xffLE"), (b"<f4 3", b"<f\xff 3")],
)
def test_a_damaged_file_is_started_afresh(empty_cache, old, new):
    store("a")
    path = empty_cache / "tymbal.sqlite"
    path.write_bytes(path.read_bytes().replace(old, new))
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


def test_processes_may_share_it_while_each_drops_the_others_entries(empty_cache, monkeypatch):
    code = """
import sys, numpy as np
from tymbal.graph.cache import Cache
print(flush=True); input()
for n in range(30):
    cache = Cache()
    cache.put([(str(n), sys.argv[1], np.full(9000, n))])
    assert all((value == n).all() for value in cache.get(str(n), ["a", "b"]).values())
    cache.close()
"""
    monkeypatch.setenv("TYMBAL_CACHE_GB", "0.0005")
    runs = [subprocess.Popen([sys.executable, "-c", code, name], stdin=-1, stdout=-1) for name in "ab"]
    for run in runs:
        run.stdout.readline()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda run: run.communicate(b"\n"), runs))
    assert [run.returncode for run in runs] == [0, 0]
    assert 200_000 < (empty_cache / "tymbal.sqlite").stat().st_size <= 500_000


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not let a file in use be deleted")
def test_a_run_outlives_the_clearing_of_its_cache(empty_cache):
    with closing(Cache()) as cache:
        cache.put([("a", "clip", VALUE)])
        shutil.rmtree(empty_cache)
        cache.put([("b", "clip", VALUE)])
        assert fetch("b")
        shutil.rmtree(empty_cache)


def test_the_limit_holds_for_a_step_that_another_run_dropped(empty_cache, monkeypatch):
    monkeypatch.setenv("TYMBAL_CACHE_GB", "0.0002")
    with closing(Cache()) as cache:
        cache.put([("a", "other", VALUE)])
        store("b")
        cache.put([("a", "clip", VALUE)])
    assert (empty_cache / "tymbal.sqlite").stat().st_size <= 200_000


def test_a_value_too_large_to_store_costs_only_itself(empty_cache, monkeypatch):
    monkeypatch.setattr(caching, "_MAX_VALUE_BYTES", VALUE.nbytes - 1)
    with closing(Cache()) as cache:
        cache.put([("a", "clip", VALUE), ("a", "other", VALUE[0])])
    assert list(fetch("a")) == ["other"]


def test_an_unusable_folder_is_named(empty_cache):
    empty_cache.touch()
    with pytest.raises(TymbalError, match="TYMBAL_CACHE"):
        store("a")


def test_clearing_removes_only_our_files(empty_cache, cli):
    store("a")
    (empty_cache / "mine.checkpoint").touch()
    assert cli("cache", "--clear").out.endswith(": 0 MB\n")
    assert [path.name for path in empty_cache.iterdir()] == ["mine.checkpoint"]
