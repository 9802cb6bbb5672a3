"""The command line: parse, make one call, print. Heavy libraries load only once a command runs."""

import io
import logging
import os
import sys

from tymbal._common.errors import TymbalError
from tymbal._common.extras import how_to_install
from tymbal._common.progress import log, terminal
from tymbal.cli.commands import app


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        terminal().console.print(record.getMessage(), style="yellow" if record.levelno >= logging.WARNING else None)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. The exit status is 0 when done, 1 if some files failed, 2 if it could not run."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")  # idle threads sleep instead of spinning
    log.setLevel(logging.INFO)
    log.addHandler(handler := _Messages())
    try:
        app(arguments, prog_name="tymbal")
    except (TymbalError, OSError) as error:
        _fail(str(error))
    except MemoryError:
        _fail("The memory ran out. Use shorter or fewer clips, or a lighter recipe.")
    except ModuleNotFoundError as error:
        if not (advice := how_to_install(error.name)):
            raise
        _fail(advice)
    finally:
        log.removeHandler(handler)


def _fail(message: str) -> None:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(2)
