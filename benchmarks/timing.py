"""Timing a call on one thread, or a command as a whole process."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_limits

_MEASURING = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(status, time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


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


def median_usage(run: Callable[[], Usage], repeats: int = 3) -> Usage:
    """The median of each figure over several runs."""
    return Usage(*map(statistics.median, zip(*(run() for _ in range(repeats)), strict=True)))


def run_python(cache: Path, *arguments: object) -> Usage:
    """Run Python with this cache folder, counting start-up and every thread.

    A process inherits its parent's peak memory, so a small one stands between this one and it.
    """
    command = [sys.executable, "-S", "-c", _MEASURING, sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | {"TYMBAL_CACHE": str(cache)}, capture_output=True, text=True)
    status, wall_s, cpu_s, peak = map(float, done.stdout.split())
    if status and "cannot hold the model's band" not in done.stderr:
        raise RuntimeError(done.stderr)
    return Usage(wall_s, cpu_s, peak * (1 if sys.platform == "darwin" else 1024) / 1e9)
