"""Messages and progress bars, both on standard error."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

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
    """Show a bar while the block runs; yields the function that advances it. Bars may nest."""
    task = _bars.add_task(description, total=total)
    _bars.start()
    try:
        yield lambda done: _bars.advance(task, done)
    finally:
        _bars.remove_task(task)
        if not _bars.tasks:
            _bars.stop()


def count(number: int, noun: str) -> str:
    """A number with its noun.

    >>> count(1, "clip"), count(1200, "class")
    ('1 clip', '1,200 classes')
    """
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")


def report_failures(errors: Mapping[str, Exception]) -> dict[str, str]:
    """Name and count the clips that could not be read; returns the reason for each."""
    for error in errors.values():
        log.warning(str(error))
    if errors:
        log.warning(f"Left out {count(len(errors), 'unreadable file')}.")
    return {name: str(error) for name, error in errors.items()}
