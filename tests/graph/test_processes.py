import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from tymbal.graph import processes
from tymbal.graph.processes import Delegated

CALLS = 600


@pytest.fixture
def started(monkeypatch):
    """The processes that were started. They must all have ended by the end of the test."""
    found, start = [], processes._start
    monkeypatch.setattr(processes, "_start", lambda: found.append(start()) or found[-1])
    yield found
    assert all(process.returncode is not None and process.stdout.closed for process in found)


def run(code):
    """The value of an expression, and the process that worked it out."""
    return f"({code}, __import__('os').getpid())"


def test_brief_calls_go_to_a_process_for_each_thread(started):
    with closing(Delegated(eval, eval, 10**6)) as work, ThreadPoolExecutor(2) as pool:
        values, pids = zip(*pool.map(work, [run(f"print('noise') or {n}") for n in range(CALLS)]), strict=True)
    assert values == tuple(range(CALLS))
    assert (len(started), pids[0], pids[-1] != os.getpid()) == (2, os.getpid(), True)


@pytest.mark.parametrize("case", ["few calls", "slow calls", "another program's Python"])
def test_no_process_is_started_where_it_would_not_help(case, started, monkeypatch):
    if case == "slow calls":
        monkeypatch.setattr(time, "thread_time", iter(range(10**6)).__next__)
    if case == "another program's Python":
        monkeypatch.setattr(sys, "executable", str(Path(sys.executable).with_name("qgis-bin.exe")))
    calls = 300 if case == "few calls" else CALLS
    with closing(Delegated(abs, abs, calls)) as work:
        assert [work(-number) for number in range(calls)] == list(range(calls))
    assert not started


def test_the_threads_take_over_from_a_process_that_fails(started, caplog):
    caplog.set_level("INFO", "tymbal")
    with closing(Delegated(eval, eval, 10**6)) as work:
        assert [work(run(0)) for _ in range(100)][-1][1] != os.getpid()
        with pytest.raises(ZeroDivisionError):
            work("1 / 0")
        assert work(run(1)) == (1, os.getpid())
    assert (len(started), caplog.text.count("worker process failed")) == (1, 1)


def test_stopping_ends_a_call_under_way(started, caplog):
    caplog.set_level("INFO", "tymbal")
    with closing(Delegated(lambda seconds: "here", time.sleep, 10**6)) as work:
        assert [work(0) for _ in range(100)][-1] is None
        threading.Timer(0.05, work.stop).start()
        assert work(60) == "here"
    assert not caplog.text


def test_a_process_ends_when_its_pipe_closes(started):
    """As it does when the calling process is killed."""
    with closing(Delegated(abs, abs, 10**6)) as work:
        assert sum(map(work, range(100))) == 4950
        started[0].stdin.close()
        assert started[0].wait(60) == 0
