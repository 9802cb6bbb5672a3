"""Spreading one function over this machine's cores or a Dask cluster."""

import functools
import itertools
import os
import pickle
import queue
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Self, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from tymbal._common.errors import TymbalError
from tymbal._common.progress import REPORT_EVERY_S, check_cancelled, log

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_CONNECT_S = 10
_TASKS_PER_THREAD = 8  # sent ahead; a judgement between idle workers and the scheduler's memory
_MIN_TASKS = 512  # enough to keep workers busy that join later


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def blas_threads(threads: int) -> AbstractContextManager[object]:
    """Limit BLAS to this many threads during a block."""
    return _libraries(len(sys.modules)).limit(limits=threads, user_api="blas")


@functools.lru_cache(maxsize=1)
def _libraries(_modules: int) -> ThreadpoolController:
    """Finding them takes longer than scanning a short recording, and only an import can bring new ones."""
    return ThreadpoolController()


@contextmanager
def ready_for_threads() -> Iterator[None]:
    """Set the libraries up for many small jobs side by side."""
    # Once glibc has freed one block this large, it reuses freed memory instead of handing it back to the
    # system and faulting it in again for every clip.
    np.empty(31 << 20, np.uint8)
    # Idle BLAS threads spin, which costs more than small products gain from them.
    with blas_threads(1):
        yield


def as_finished(
    submit: Callable[[_Item], "Future[_Result]"], items: Iterable[_Item], at_once: int
) -> Iterator[tuple[_Item, "Future[_Result]"]]:
    """Each item with its finished future, as they finish. Only `at_once` are under way at a time."""
    finished: queue.SimpleQueue[Future[_Result]] = queue.SimpleQueue()
    waiting, under_way = iter(items), dict[Future[_Result], _Item]()
    while True:
        for item in itertools.islice(waiting, at_once - len(under_way)):
            under_way[future := submit(item)] = item
            future.add_done_callback(finished.put)
        if not under_way:
            return
        try:
            future = finished.get(timeout=REPORT_EVERY_S)
        except queue.Empty:
            check_cancelled()
        else:
            yield under_way.pop(future), future


class Cluster:
    """A connection to a Dask scheduler. Its workers need tymbal, and the recordings at the same paths."""

    def __init__(self, address: str) -> None:
        from distributed import Client

        try:
            self._client = Client(address, timeout=_CONNECT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise TymbalError(
                f"{address}: no Dask scheduler answers ({error}). Give the address that `dask scheduler` printed."
            ) from error
        self._executor: Executor = self._client.get_executor(pure=False)
        if not (threads := sum(self._client.nthreads().values())):
            log.warning(f"{address} has no workers yet. Waiting for some.")
        self._at_once = max(_TASKS_PER_THREAD * threads, _MIN_TASKS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._executor.shutdown(wait=False)
        self._client.close()

    def map(
        self, function: Callable[[Any, _Item], _Result], shared: Any, items: Iterable[_Item]
    ) -> Iterator[tuple[_Item, _Result | None]]:
        """Each item with `function(shared, item)`, as they finish; None if it killed several workers in turn.

        `shared` is sent once, as a task, so that the scheduler can give it to workers that replace lost ones.
        """
        import dask
        from distributed import KilledWorker

        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "10GB"}):
            sent = self._client.submit(pickle.loads, pickle.dumps(shared), pure=False)
        for item, future in as_finished(lambda item: self._executor.submit(function, sent, item), items, self._at_once):
            try:
                yield item, future.result()
            except KilledWorker:
                yield item, None
            except CancelledError as error:
                raise TymbalError("The Dask scheduler went away. Run the same command again to carry on.") from error
