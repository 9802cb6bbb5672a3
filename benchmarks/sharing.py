"""What training costs while other programs keep every core busy."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

from timing import Usage, run_python

from tymbal.graph.workers import cores


def measure(tables: list[Path], scratch: Path) -> Iterator[str]:
    """`train` with an empty cache, alone and then beside a busy loop for each core; by default and on one thread."""

    def train(table: Path) -> Usage:
        cache = Path(tempfile.mkdtemp(dir=scratch))
        return run_python(cache, "-m", "tymbal", "train", table, "-o", scratch / "model.tymbal")

    def compare(table: Path) -> str:
        alone = train(table)
        with ExitStack() as stack:
            for _ in range(cores()):
                loop = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
                stack.callback(loop.kill)
            shared = train(table)
        return f"alone {alone}; shared {shared}: {shared.cpu_s / alone.cpu_s:.2f} times the CPU"

    for table in tables:
        yield f"{table.parent.name:20}{compare(table)}"
        with mock.patch.dict(os.environ, OMP_NUM_THREADS="1"):
            yield f"  OMP_NUM_THREADS=1 {compare(table)}"
