"""Progress, cancelling and the log.

Code that takes long opens a task with `progress`. The outermost task is a job, and those nested in it fill their
parts of its one bar. The job reports to the receiver that `watch_progress` set, or else to the terminal or the log.
"""

import logging
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from tymbal._common.errors import Cancelled
from tymbal._common.wording import count

if TYPE_CHECKING:
    import rich.progress

# A receiver hears of a task again after this long or this much of the job. Judgements: often enough for a smooth
# bar and a prompt Cancel, and seldom enough for a receiver that writes a file each time.
REPORT_EVERY_S, _REPORT_EVERY_SHARE = 0.2, 0.001
# A time left is stated after so long, once this share is done too or the longer time has passed. Until then, imports
# and brief stages would put it out several times over, as in `train` with `events`.
_MEASURE_FOR_S, _MEASURE_SHARE, _MEASURE_AT_MOST_S = 2, 0.25, 30
_LOG_EVERY_S = 30
_Value = TypeVar("_Value")
log = logging.getLogger("tymbal")


class Progress(NamedTuple):
    """How far a job has come.

    Attributes
    ----------
    task
        What is being done now, such as "Training a network".
    share
        How much of the whole job is done, from 0 to 1. It never falls.
    left_s
        Seconds to go at the pace measured lately; None until there is one.
    ended
        True in the job's last report, whether it succeeded, failed or was cancelled.
    """

    task: str
    share: float
    left_s: float | None
    ended: bool = False


Receiver = Callable[[Progress], object]


class _Job:
    """What the tasks of one job share, on whichever threads they run."""

    def __init__(self, receiver: Receiver) -> None:
        self.share = 0.0
        self.lock = threading.RLock()
        self._receiver = receiver
        self._cancelled = False
        self._started = self._reported_at = time.monotonic()
        self._reported = Progress("", 0.0, None)
        self._samples = deque([(self._started, 0.0)])  # of the time and the share

    def report(self, task: str, share: float) -> None:
        with self.lock:
            if self._cancelled:
                raise Cancelled
            self.share, now = max(self.share, share), time.monotonic()
            if moved := self.share - self._samples[-1][1] >= _REPORT_EVERY_SHARE:
                self._samples.append((now, self.share))
            if moved or task != self._reported.task or now - self._reported_at >= REPORT_EVERY_S:
                self._reported, self._reported_at = Progress(task, self.share, self._left_s(now)), now
                try:
                    self._receiver(self._reported)
                except Cancelled:
                    self._cancelled = True  # so that the job's other threads stop too
                    raise

    def end(self) -> None:
        with self.lock, suppress(Cancelled):  # there is nothing left to cancel
            self._receiver(Progress(self._reported.task, self.share, 0.0, ended=True))

    def _left_s(self, now: float) -> float | None:
        """The pace is that of the later half of the time so far, since a job starts with whatever was cached."""
        while len(self._samples) > 2 and self._samples[1][0] < (self._started + now) / 2:
            self._samples.popleft()
        then, share = self._samples[0]
        needed_s = _MEASURE_FOR_S if self.share >= _MEASURE_SHARE else _MEASURE_AT_MOST_S
        if now - self._started < needed_s or self.share == share:
            return None
        return (1 - self.share) * (now - then) / (self.share - share)


@dataclass
class _Task:
    """Work that takes its job's share from `start` to `end`, in `total` equal units."""

    job: _Job
    description: str
    total: float
    start: float = 0
    end: float = 1
    done: float = 0

    def share_after(self, units: float) -> float:
        return self.end if units >= self.total else self.start + (self.end - self.start) * units / self.total

    def advance(self, units: float) -> None:
        with self.job.lock:
            self.done += units
            self.job.report(self.description, self.share_after(self.done))

    def nested(self, description: str, total: float, share: float = 1) -> "_Task":
        """A task that fills this share of what is left of the present unit."""
        start = self.job.share
        left = max(self.share_after(self.done + 1) - start, 0)
        return _Task(self.job, description, total, start, start + share * left)


_receiver: ContextVar[Receiver | None] = ContextVar("receiver", default=None)
_task: ContextVar[_Task | None] = ContextVar("task", default=None)


@contextmanager
def watch_progress(receiver: Receiver) -> Iterator[None]:
    """Send the progress of this block's work to `receiver`, in place of the terminal or the log.

    It is called with a `Progress`, one call at a time but not always on this thread. To cancel the work, it raises
    `Cancelled`. Work that other threads start is not affected.
    """
    with _setting(_receiver, receiver), _setting(_task, None):
        yield


@contextmanager
def progress(description: str, total: float) -> Iterator[Callable[[float], None]]:
    """A task of `total` units of work. Yields the function that counts units as done, which may raise `Cancelled`.

    Inside another task, it fills what is left of that task's present unit; see `portion` to leave some over.
    """
    outer = _task.get()
    task = outer.nested(description, total) if outer else _Task(_Job(_chosen_receiver()), description, total)
    try:
        with _setting(_task, task):
            task.job.report(description, task.start)
            yield task.advance
            task.job.report(description, task.end)
    finally:
        if not outer:
            task.job.end()


@contextmanager
def portion(share: float) -> Iterator[None]:
    """Let the tasks in this block fill only this share of what is left of the enclosing task's present unit."""
    outer = _task.get()
    with _setting(_task, outer and outer.nested(outer.description, 1, share)):
        yield


def check_cancelled() -> None:
    """Give the receiver a chance to cancel, during work that has no units to count."""
    if task := _task.get():
        task.job.report(task.description, 0)


@contextmanager
def _setting(variable: ContextVar[_Value], value: _Value) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def _chosen_receiver() -> Receiver:
    if (receiver := _receiver.get()) is not None:
        return receiver
    return _Bar() if (sys.stderr and sys.stderr.isatty()) or "ipykernel" in sys.modules else _LogLines()


class _LogLines:
    """The receiver where there is no terminal: a line in the log now and then."""

    def __init__(self) -> None:
        self._logged_at = time.monotonic()

    def __call__(self, now: Progress) -> None:
        if not now.ended and time.monotonic() - self._logged_at >= _LOG_EVERY_S:
            self._logged_at = time.monotonic()
            log.info(f"{_in_words(now)}. {now.task}.")


class _Bar:
    """The receiver for a terminal or a notebook: one bar, which goes when the job ends."""

    def __init__(self) -> None:
        self._row = terminal().add_task("", total=1, visible=False)

    def __call__(self, now: Progress) -> None:
        bars = terminal()
        bars.update(self._row, description=now.task, completed=now.share, words=_in_words(now), visible=True)
        bars.start()
        if now.ended:
            bars.remove_task(self._row)
            if not bars.tasks:
                bars.stop()


@cache
def terminal() -> "rich.progress.Progress":
    """The bars on standard error. What is printed through their `console` appears above them."""
    from rich.console import Console
    from rich.progress import BarColumn, TextColumn
    from rich.progress import Progress as Bars

    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    columns = BarColumn(), TextColumn("{task.fields[words]}. {task.description}", markup=False)
    # Redirected, a download's own bar would print a new line for each of its steps.
    return Bars(
        *columns, console=console, transient=True, redirect_stdout=False, redirect_stderr=False, refresh_per_second=4
    )


def _in_words(now: Progress) -> str:
    left = "" if now.left_s is None else f", about {timedelta(seconds=round(now.left_s))} left"
    return f"{int(100 * now.share)}% done{left}"


def report_failures(errors: Mapping[str, Exception]) -> dict[str, str]:
    """Name and count the clips that could not be read; returns the reason for each."""
    for error in errors.values():
        log.warning(str(error))
    if errors:
        log.warning(f"Left out {count(len(errors), 'unreadable clip')}.")
    return {name: str(error) for name, error in errors.items()}
