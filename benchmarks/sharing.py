"""What training costs while other programs keep every core busy."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from timing import Usage, run_python

from tymbal.graph.workers import cores


def measure(tables: list[Path], scratch: Path) -> Iterator[str]:
    """`train` with its defaults and an empty cache, alone and then beside a busy loop for each core."""

    def train(table: Path, cache: str) -> Usage:
        return run_python(scratch / cache, "-m", "tymbal", "train", table, "-o", scratch / "model.tymbal")

    for table in tables:
        alone = train(table, f"{table.parent.name} alone")
        with ExitStack() as stack:
            for _ in range(cores()):
                loop = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
                stack.callback(loop.kill)
            shared = train(table, f"{table.parent.name} shared")
        yield f"{table.parent.name:13} alone {alone}; shared {shared}: {shared.cpu_s / alone.cpu_s:.2f} times the CPU"
