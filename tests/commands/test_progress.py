"""Progress and cancelling, as a notebook or an app uses them."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from beeps import beep_model, tables_in, write_beeps, write_season

import tymbal
from tymbal._common import progress as module
from tymbal._common.progress import portion, progress
from tymbal.graph import route
from tymbal.graph.runner import Runner
from tymbal.survey import scanning
from tymbal.synthetic import write_annotated


def watched(call):
    """The call's result and its reports, which must make one bar that fills."""
    reports = []
    with tymbal.watch_progress(reports.append):
        result = call()
    shares = [report.share for report in reports]
    assert shares == sorted(shares) and (shares[0], shares[-1]) == (0, 1)
    assert [report for report in reports if report.ended] == reports[-1:]
    return result, reports


def cancel(call, when):
    """Cancel at the first report that `when` accepts. The next report must be the last."""
    since = []

    def receiver(now):
        if since or when(now):
            since.append(now)
            raise tymbal.Cancelled

    with pytest.raises(tymbal.Cancelled), tymbal.watch_progress(receiver):
        call()
    assert [report.ended for report in since] == [False, True] and since[-1].share < 1


def longest_jump(reports):
    return np.diff([report.share for report in reports]).max()


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(module, "time", clock)
    return clock


@pytest.fixture
def decoded(monkeypatch):
    """The paths that have been decoded."""
    paths, read = [], route.audio.read
    monkeypatch.setattr(route.audio, "read", lambda path, **more: paths.append(path) or read(path, **more))
    return paths


def test_train_is_one_bar_and_carries_on_to_the_same_model(calls, model_file, empty_cache, tmp_path):
    def train():
        return tymbal.train(calls, tmp_path / "calls.tymbal")

    cancel(train, lambda now: now.share > 0.4)
    assert not (tmp_path / "calls.tymbal").exists()
    model, reports = watched(train)
    assert longest_jump(reports) < 0.25
    assert model.predict(calls.parent).equals(tymbal.load(model_file).predict(calls.parent))


def test_a_cancelled_evaluation_keeps_what_it_had_read(calls, empty_cache, decoded):
    cancel(lambda: tymbal.evaluate(calls), lambda now: now.task == "Reading clips" and now.share > 0)
    decoded.clear()
    cancel(lambda: tymbal.evaluate(calls), lambda now: now.task == "Testing splits")
    assert 0 < len(decoded) < 40
    result, reports = watched(lambda: tymbal.evaluate(calls))
    assert len(result.predictions) == 40 and longest_jump(reports) < 0.3


def test_a_comparison_is_one_bar(calls):
    _, reports = watched(lambda: tymbal.compare([calls], ["fast", tymbal.Recipe("fast", {"loudness": False})]))
    assert longest_jump(reports) < 0.2


def test_a_cancelled_network_carries_on_from_its_checkpoint(empty_cache, tmp_path, monkeypatch):
    write_annotated(tmp_path / "field", range(1, 4))
    monkeypatch.setattr("tymbal.graph.learners.frames._STEPS_PER_EPOCH", 2)

    def train():
        return tymbal.train(tmp_path / "field", options={"steps": 12, "bands": 64})

    cancel(train, lambda now: now.task == "Training a network" and any(empty_cache.glob("*.checkpoint")))
    assert any(empty_cache.glob("*.checkpoint"))
    _, reports = watched(train)
    tuning = [report for report in reports if report.task == "Training a network"]
    assert tuning[-1].share - tuning[0].share > 0.6 and longest_jump(tuning) < 0.2
    assert not any(empty_cache.glob("*.checkpoint"))


def test_a_cancelled_scan_carries_on_to_the_same_tables(tmp_path, caplog):
    model, field = beep_model(), write_season(tmp_path / "field", 10)
    model.detect(field, tmp_path / "unbroken")
    cancel(lambda: model.detect(field, tmp_path / "out", workers=1), lambda now: now.share >= 0.4)
    with caplog.at_level("INFO", "tymbal"):
        watched(lambda: model.detect(field, tmp_path / "out"))
    assert "4 recordings already scanned; 6 to go." in caplog.messages
    assert tables_in(tmp_path / "out") == tables_in(tmp_path / "unbroken")


def test_a_scan_is_cancelled_within_one_long_recording(tmp_path, monkeypatch):
    reading, cancelled, stream, left = threading.Event(), threading.Event(), scanning.audio.stream, []

    def slow_drive(*arguments, **more):
        """After its first block, it stalls until the scan is cancelled."""
        yield next(stream(*arguments, **more))
        reading.set()
        left.append(cancelled.wait(60))

    monkeypatch.setattr(scanning.audio, "stream", slow_drive)
    path = write_beeps(tmp_path / "long.wav")
    cancel(lambda: beep_model().detect(path), lambda now: reading.is_set() and not cancelled.set())
    assert left == [True]


def test_two_jobs_do_not_mix_and_pool_threads_report_to_their_own():
    both = threading.Barrier(2, timeout=60)

    def job(name):
        def inner(_):
            with progress(f"{name} inner", 1) as advance:
                advance(1)

        def work():
            with progress(name, 1), Runner(cached=False) as runner:
                both.wait()
                list(runner.map(inner, range(4)))
                both.wait()

        return {report.task for report in watched(work)[1]}

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(job, "ab")) == [{"a", "a inner"}, {"b", "b inner"}]


def test_nested_tasks_fill_their_parts_of_the_bar():
    def work():
        with progress("outer", 2) as advance:
            with portion(0.2), progress("first", 1):
                pass
            with progress("second", 4) as inner:
                inner(1)
            advance(1)

    assert sorted({round(report.share, 9) for report in watched(work)[1]}) == [0, 0.1, 0.2, 0.5, 1]


def test_a_slow_start_gives_no_time_left(clock):
    def work():
        with progress("Counting", 100) as advance:
            clock.now += 5
            for _ in range(100):
                clock.now += 0.25
                advance(1)

    stated = [report for report in watched(work)[1] if report.left_s]
    assert stated[0].share <= 0.3 and all(each.left_s < 1.3 * 25 * (1 - each.share) for each in stated)


def test_time_left_is_measured_and_forgets_what_came_from_the_cache(clock):
    def work():
        with progress("Counting", 100) as advance:
            advance(60)
            for _ in range(10):
                clock.now += 3
                advance(1)

    reports = {round(report.share, 2): report.left_s for report in watched(work)[1]}
    assert reports[0.6] is None and reports[0.7] == pytest.approx(90)


def test_without_a_terminal_a_line_is_logged_now_and_then(clock, caplog):
    with caplog.at_level("INFO", "tymbal"), progress("Counting", 4) as advance:
        for _ in range(3):
            clock.now += 20
            advance(1)
    assert caplog.messages == ["50% done, about 0:00:40 left. Counting."]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_bar_and_other_callers_never_load_rich(tmp_path):
    beep_model().save(tmp_path / "beeps.tymbal")
    write_beeps(tmp_path / "a.wav")
    code = "import sys, tymbal; tymbal.load('beeps.tymbal').detect('a.wav'); print('rich' in sys.modules)"

    def loads_rich(stderr):
        options = {"cwd": tmp_path, "env": os.environ | {"TERM": "xterm"}, "stderr": stderr, "text": True}
        return subprocess.check_output([sys.executable, "-c", code], **options) == "True\n"

    screen, stderr = os.openpty()
    with os.fdopen(screen, "rb", buffering=0) as shown, os.fdopen(stderr, "wb") as terminal:
        assert not loads_rich(subprocess.DEVNULL) and loads_rich(terminal)
        assert b"% done" in shown.read(4096)
