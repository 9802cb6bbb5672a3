"""The command line: parse, make one call, print. Heavy libraries load only once a command runs."""

import io
import logging
import sys

from tymbal._common.errors import explanation
from tymbal._common.process import tune_process
from tymbal._common.progress import log, terminal
from tymbal.cli import commands


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        terminal().console.print(record.getMessage(), style="yellow" if record.levelno >= logging.WARNING else None)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. The exit status is 0 when done, 1 if some files failed, 2 if it could not run."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    tune_process()
    log.setLevel(logging.INFO)
    log.addHandler(handler := _Messages())
    try:
        commands.app(arguments, prog_name="tymbal")
    except Exception as error:
        if not (words := explanation(error)):
            raise
        print(f"Error: {words}", file=sys.stderr)
        sys.exit(2)
    finally:
        log.removeHandler(handler)
