"""Jobs in their own processes: waiting, cancelling, failing and carrying on."""

import threading
import time

import pytest

from tymbal._common.progress import log, progress
from tymbal.app import planning, worker
from tymbal.app.jobs import UNDER_WAY, Jobs, Plan


def wait_for(jobs, id, statuses):
    deadline = time.monotonic() + 120
    while (job := next(each for each in jobs.all() if each.id == id)).status not in statuses:
        assert time.monotonic() < deadline, job
        time.sleep(0.02)
    return job


def test_a_job_fails_in_the_words_of_its_command(project, cli, monkeypatch):
    (project.folder / "models").mkdir()
    jobs, plan = Jobs(project), planning.training(Jobs(project), "fast", [])
    (project.folder / "models" / "model-1.csv").write_text("file,label\n", encoding="utf-8")
    job = wait_for(jobs, jobs.start(plan), ("done", "failed", "interrupted"))
    monkeypatch.chdir(project.folder)
    assert job.status == "failed" and cli(*job.command.split()[1:]).err.strip() == f"Error: {job.outcome}"


@pytest.fixture
def on_threads(monkeypatch):
    """Jobs run on threads, and count until their event in the dictionary is set."""
    ends, threads = {}, []

    def count(project, kind, arguments):
        log.warning("Counting slowly.")
        with progress("Counting", 2) as advance:
            advance(1)
            while not ends.setdefault(arguments["name"], threading.Event()).wait(0.01):
                advance(0)
        return "Counted."

    def spawn(jobs, id):
        threads.append(threading.Thread(target=worker.work_on, args=[jobs.project, id]))
        threads[-1].start()

    monkeypatch.setattr(worker, "run", count)
    monkeypatch.setattr(worker, "_REPORT_EVERY_S", 0.01)
    monkeypatch.setattr(worker, "_GRACE_S", 600)
    monkeypatch.setattr(Jobs, "_spawn", spawn)
    yield ends
    for end in ends.values():
        end.set()
    for thread in threads:
        thread.join()


def test_jobs_of_a_kind_take_turns_and_a_cancelled_one_can_carry_on(project, on_threads):
    jobs = Jobs(project)
    first = jobs.start(Plan("scan", "", "", {"name": "first"}))
    wait_for(jobs, first, ["running"])
    second, other = (jobs.start(Plan(kind, "", "", {"name": kind})) for kind in ("scan", "train"))
    wait_for(jobs, other, ["running"])
    while jobs.get(first).share < 0.5:
        time.sleep(0.01)
    assert (jobs.get(first).task, wait_for(jobs, second, UNDER_WAY).status) == ("Counting", "waiting")
    jobs.cancel(first)
    assert [True, "Counting slowly."] in wait_for(jobs, first, ["cancelled"]).messages
    wait_for(jobs, second, ["running"])
    for name in "first", "scan":
        on_threads.setdefault(name, threading.Event()).set()
    wait_for(jobs, second, ["done"])
    jobs.carry_on(first)
    assert wait_for(jobs, first, ["done"]).outcome == "Counted."


def test_only_a_job_that_was_cut_short_carries_on_by_itself(project, monkeypatch):
    spawned = []
    monkeypatch.setattr(Jobs, "_spawn", lambda self, id: spawned.append(id))
    jobs = Jobs(project)
    cut, cancelled, alive = (jobs.start(Plan("scan", "", "", {})) for _ in range(3))
    jobs.cancel(cancelled)
    with jobs.claimed(alive) as is_ours:
        assert is_ours and [job.status for job in jobs.all()] == ["waiting", "cancelled", "interrupted"]
        Jobs(project).carry_on_interrupted()
    assert spawned == [cut, cancelled, alive, cut]
