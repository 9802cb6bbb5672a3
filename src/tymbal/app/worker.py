"""A job's process: `python -m tymbal.app.worker ID`, in the project's folder."""

import logging
import os
import sys
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path

from tymbal._common.errors import Cancelled, TymbalError, explanation
from tymbal._common.files import as_unicode
from tymbal._common.process import tune_process
from tymbal._common.progress import Progress, log, watch_progress
from tymbal.app.jobs import UNDER_WAY, Job, Jobs
from tymbal.app.project import Project
from tymbal.app.work import run

_REPORT_EVERY_S = 0.25
_GRACE_S = 3  # for cancelled work to stop by itself. Then the process ends, which all that tymbal writes survives.
_MOST_MESSAGES = 100


class _Reporter(logging.Handler):
    """Passes progress and messages to the job's record, and a request to cancel the other way."""

    def __init__(self, jobs: Jobs, id: int) -> None:
        super().__init__()
        self.messages: list[list[object]] = []
        self._jobs, self._id, self._now = jobs, id, Progress("", 0, None)
        self._cancelled, self._ended = threading.Event(), threading.Event()

    def __call__(self, now: Progress) -> None:
        if self._cancelled.is_set():
            raise Cancelled
        self._now = Progress("Finishing", now.share, None) if now.ended else now

    def emit(self, record: logging.LogRecord) -> None:
        if len(self.messages) < _MOST_MESSAGES:
            self.messages.append([record.levelno >= logging.WARNING, as_unicode(record.getMessage())])

    def keep_reporting(self) -> None:
        reported = None
        while not self._ended.wait(_REPORT_EVERY_S):
            with suppress(TymbalError):  # a full disk, say, which the work itself will report
                if self._jobs.get(self._id).status == "cancelling":
                    self._cancelled.set()
                    if not self._ended.wait(_GRACE_S):
                        os._exit(1)
                elif (state := (self._now, len(self.messages))) != reported:
                    reported = state
                    task, share, left_s, _ = self._now
                    fields = {"task": task, "share": share, "left_s": left_s, "messages": self.messages[:]}
                    self._jobs.update(self._id, only_if=UNDER_WAY, **fields)

    def end(self, status: str, outcome: str = "") -> None:
        self._ended.set()
        self._jobs.update(self._id, status=status, outcome=as_unicode(outcome), messages=self.messages)


def work_on(project: Project, id: int) -> None:
    jobs = Jobs(project)
    with jobs.claimed(id) as is_ours:
        if not is_ours or (job := _listed(jobs, id)).status not in UNDER_WAY:
            return
        log.setLevel(logging.INFO)
        log.addHandler(reporter := _Reporter(jobs, id))
        threading.Thread(target=reporter.keep_reporting, daemon=True).start()
        try:
            _wait_for_turn(jobs, job)
            jobs.update(id, only_if=("waiting",), status="running")
            with watch_progress(reporter):
                reporter.end("done", run(project, job.kind, job.arguments))
        except Cancelled:
            reporter.end("cancelled")
        except Exception as error:
            traceback.print_exc()
            fault = f"tymbal has a fault ({error!r}). Please report it, with {jobs.file(id, 'log')}."
            reporter.end("failed", explanation(error) or fault)
        finally:
            log.removeHandler(reporter)


def _listed(jobs: Jobs, id: int) -> Job:
    """A job is listed just after its process is started. Writing waits for that, as reading would not."""
    jobs.update(id, task="")
    return jobs.get(id)


def _wait_for_turn(jobs: Jobs, job: Job) -> None:
    while jobs.get(job.id).status != "cancelling":
        if not jobs.any_before(job):
            return
        time.sleep(_REPORT_EVERY_S)
    raise Cancelled


if __name__ == "__main__":
    tune_process()
    work_on(Project(Path.cwd()), int(sys.argv[1]))
