"""Messages and progress bars, both on standard error, and the wording that they share."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

_NAMED = 8
_QUIET_S = 30
log = logging.getLogger("tymbal")
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_bars = Progress(
    TextColumn("{task.description}", markup=False),
    BarColumn(),
    MofNCompleteColumn(),
    TimeRemainingColumn(),
    console=console,
    transient=True,
    redirect_stdout=False,
    refresh_per_second=4,
    disable=not (console.is_terminal or console.is_jupyter),
)


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Show a bar while the block runs; yields the function that advances it. Bars may nest.

    Where there is no terminal, as in a log, a line now and then stands in for it.
    """
    task = _bars.add_task(description, total=total)
    _bars.start()
    told, finished = time.monotonic(), 0

    def advance(done: int) -> None:
        nonlocal told, finished
        _bars.advance(task, done)
        finished += done
        if _bars.disable and time.monotonic() - told > _QUIET_S:
            told = time.monotonic()
            log.info(f"{description}: {finished:,} of {total:,}.")

    try:
        yield advance
    finally:
        _bars.remove_task(task)
        if not _bars.tasks:
            _bars.stop()


def count(number: int, noun: str) -> str:
    """A number with its noun.

    >>> count(1, "clip"), count(1200, "class")
    ('1 clip', '1,200 classes')
    """
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith(("s", "ch")) else "s")


def some(names: Iterable[object]) -> str:
    """The first few names.

    >>> some("abcdefghij")
    'a, b, c, d, e, f, g, h and 2 more'
    """
    listed = list(map(str, names))
    return ", ".join(listed[:_NAMED]) + (f" and {len(listed) - _NAMED:,} more" if len(listed) > _NAMED else "")


def named_apart(names: Iterable[str]) -> list[str]:
    """The names, with a number after each that repeats one, in any case.

    >>> named_apart(["a", "b", "A"])
    ['a', 'b', 'A (2)']
    """
    turns: Counter[str] = Counter()
    apart = []
    for name in names:
        turns[name.casefold()] += 1
        apart.append(name if turns[name.casefold()] == 1 else f"{name} ({turns[name.casefold()]})")
    return apart


def report_failures(errors: Mapping[str, Exception]) -> dict[str, str]:
    """Name and count the clips that could not be read; returns the reason for each."""
    for error in errors.values():
        log.warning(str(error))
    if errors:
        log.warning(f"Left out {count(len(errors), 'unreadable clip')}.")
    return {name: str(error) for name, error in errors.items()}
