"""Timing a call on one thread, or a command as a whole process."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_limits


class Usage(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_gb: float

    def __str__(self) -> str:
        return f"{self.wall_s:6.2f} s wall, {self.cpu_s:6.2f} s CPU, {self.peak_gb:4.2f} GB"


def best_seconds(call: Callable[[], object], repeats: int = 5) -> float:
    """The least processor time of several calls, after one that compiles and fills caches."""
    times = []
    with threadpool_limits(1):
        for _ in range(1 + repeats):
            start = time.process_time()
            call()
            times.append(time.process_time() - start)
    return min(times[1:])


def run_python(cache: Path, *arguments: object) -> Usage:
    """Run Python with this cache folder, counting start-up and every thread."""
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env=os.environ | {"TYMBAL_CACHE": str(cache)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        messages = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(messages)
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Usage(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak_bytes / 1e9)
