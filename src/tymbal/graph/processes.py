"""Handing the calls of a pool's threads to other processes, when they are too brief for threads to share the cores.

`multiprocessing` would import the user's script again on Windows and macOS, and leave its workers behind after a kill.
These processes import tymbal alone, and end when their pipe closes.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Generic, TypeVar

from tymbal._common.progress import log
from tymbal.graph.workers import ready_for_threads

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
# Opening and scanning a file holds the interpreter lock for about 2 ms, however short it is. Eight threads hardly wait
# for it if a call takes longer than this. Slower models, whose processes would take most memory, thus stay on threads.
_BRIEF_S = 0.025
_TRIAL_CALLS = 50  # that must be brief, in excess of those that are not
_FEWEST_LEFT = 500  # calls that repay starting the processes, which takes 0.3 s


class Delegated(Generic[_Item, _Result]):
    """A function for several threads to call. Once calls prove brief, each thread has a process of its own make them.

    `local` is what a thread calls itself, and `remote` the same in a form that can be pickled. If a process fails in
    any way, the threads take the work back, so errors are raised just as without it.
    """

    def __init__(self, local: Callable[[_Item], _Result], remote: Callable[[_Item], _Result], calls: int) -> None:
        self._local, self._remote, self._left = local, remote, calls
        self._brief = 0
        self._lock = threading.Lock()
        self._processes: dict[int, subprocess.Popen[bytes]] = {}  # by thread
        # In a program that embeds Python, such as QGIS, the executable is that program.
        self._allowed = Path(sys.executable or "").name.lower().startswith("python")

    def __call__(self, item: _Item) -> _Result:
        self._left -= 1
        try:
            if process := self._own_process():
                _send(item, process.stdin)
                return pickle.load(process.stdout)  # type: ignore[arg-type]
        except Exception as error:  # a broken pipe, or anything but a result in it
            if self.stop():
                log.info(f"A worker process failed ({error!r}). Going on without them, which may be slower.")
        start_s = time.thread_time()
        result = self._local(item)
        self._brief = max(self._brief + (1 if time.thread_time() - start_s < _BRIEF_S else -1), 0)
        return result

    def stop(self) -> bool:
        """End the processes, even within a call, and start no more. Returns whether they were still allowed."""
        with self._lock:
            allowed, self._allowed = self._allowed, False
            for process in self._processes.values():
                process.kill()
        return allowed

    def close(self) -> None:
        """Release the processes and their pipes. The threads must have finished."""
        self.stop()
        for process in self._processes.values():
            with suppress(OSError), process:  # which closes and waits
                pass

    def _own_process(self) -> "subprocess.Popen[bytes] | None":
        with self._lock:
            if not self._allowed:
                return None
            if process := self._processes.get(threading.get_ident()):
                return process
            if self._brief < _TRIAL_CALLS or self._left < _FEWEST_LEFT:
                return None
            process = self._processes[threading.get_ident()] = _start()
        _send(self._remote, process.stdin)
        return process


def _start() -> "subprocess.Popen[bytes]":
    """A process that finds its modules where this one does."""
    path = os.pathsep.join(str(Path(folder).absolute()) for folder in sys.path)
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"},
        # Ctrl-C is for the calling process alone, and no console opens on Windows.
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def _send(value: object, pipe: IO[bytes] | None) -> None:
    assert pipe
    pipe.write(pickle.dumps(value))
    pipe.flush()


def _serve() -> None:
    """Read a function and then items, and write each result, until the pipe closes."""
    with os.fdopen(os.dup(sys.stdout.fileno()), "wb") as results:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # so that nothing printed gets among them
        function = pickle.load(sys.stdin.buffer)
        with ready_for_threads(), suppress(EOFError):
            while True:
                _send(function(pickle.load(sys.stdin.buffer)), results)


if __name__ == "__main__":
    _serve()
