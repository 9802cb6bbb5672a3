"""Running steps over many clips: on all cores or a cluster, and through the cache."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, nullcontext
from contextvars import copy_context
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from tymbal._common.errors import AudioError
from tymbal._common.progress import check_cancelled, progress
from tymbal.audio import Sound, spooling
from tymbal.data.clips import Clip
from tymbal.graph.cache import Cache, cache_folder
from tymbal.graph.node import Node, upstream
from tymbal.graph.route import Decode, leaves_of, run_batch, run_clip
from tymbal.graph.workers import Cluster, blas_threads, cores, ready_for_threads

# These three are judgements for a laptop, and change no result.
_CHUNK = 128  # clips whose values are held at once: more costs memory, and fewer leaves cores idle between chunks
_SAVE_EVERY_S = 5  # the most work that a killed run loses; saving more often costs transactions
_KEPT_SOUND_BYTES = 512 << 20  # of decoded clips, kept so that later passes need not decode them again
_WORKER = "tymbal-worker"
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_Advance = Callable[[float], None]
_Rows = dict[Node, dict[str, NDArray[Any]]]  # values by step, then by the clip's key
_Outcome = list[NDArray[Any]] | AudioError


class Runner:
    """Runs steps over clips on all cores. Equal steps run once for a clip.

    With `cached`, the values asked for are kept on disk, and decoded sound in memory while there is room.
    With a Dask `scheduler`, each clip's steps run on its workers.
    """

    def __init__(self, *, cached: bool = True, scheduler: str | None = None) -> None:
        self.cache = Cache() if cached else None
        self._sounds: dict[str, Sound] = {}
        self._free_bytes = _KEPT_SOUND_BYTES if cached else 0
        self._pool = ThreadPoolExecutor(cores(), _WORKER)
        self._stack = ExitStack()
        self._cluster = self._stack.enter_context(Cluster(scheduler)) if scheduler else None

    def __enter__(self) -> Self:
        self._stack.enter_context(ready_for_threads())
        self._stack.enter_context(spooling(cache_folder()))
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)
        self._stack.close()
        if self.cache:
            self.cache.close()

    def map(self, function: Callable[[_Item], _Result], items: Sequence[_Item]) -> Iterator[_Result]:
        """Apply a function on all cores. Called from within such a function, it uses that one core."""
        context = copy_context()  # so that the pool's threads report to the caller's job

        def apply(item: _Item) -> _Result:
            check_cancelled()
            return function(item)

        serial = len(items) < 2 or threading.current_thread().name.startswith(_WORKER)
        return map(apply, items) if serial else self._pool.map(lambda item: context.copy().run(apply, item), items)

    def all_cores(self) -> AbstractContextManager[object]:
        """Let BLAS use every core, for one large problem."""
        return blas_threads(cores())

    def prepare(self, steps: Iterable[Node], clips: Sequence[Clip]) -> None:
        """Fill the cache with what these steps need from each clip, in one pass over the audio."""
        if not self.cache:
            return
        wanted: dict[str, list[Node]] = {}
        by_key = {clip.key: clip for clip in clips}
        for leaf in leaves_of(steps):
            present = self.cache.has(leaf.key, list(by_key))
            for key in by_key:
                if key not in present:
                    wanted.setdefault(key, []).append(leaf)
        jobs = [(by_key[key], leaves) for key, leaves in wanted.items()]
        with _bar("Computing features", len(jobs)) as advance:
            size = len(jobs) + 1 if self._cluster else _CHUNK
            for start in range(0, len(jobs), size):
                for error in self._compute(jobs[start : start + size], None, advance).values():
                    raise error

    def run(self, steps: Sequence[Node], clips: Sequence[Clip]) -> list[NDArray[Any]]:
        """Each step's values, stacked with one row for a clip."""
        values, failures = self.attempt(steps, clips)
        for error in failures.values():
            raise error
        return values

    def each(self, step: Node, clips: Sequence[Clip], cached: bool = True) -> list[NDArray[Any]]:
        """A clip-by-clip step's values, which may differ in shape. Cheap and large ones need not be `cached`."""
        if not cached:
            return [
                _or_raise(outcome)[0] for outcome in self.map(self._run_locally, [(clip, [step]) for clip in clips])
            ]
        self.prepare([step], clips)
        return [self.run([step], [clip])[0][0] for clip in clips]

    def attempt(
        self, steps: Sequence[Node], clips: Sequence[Clip], description: str | None = None
    ) -> tuple[list[NDArray[Any]], dict[int, AudioError]]:
        """Like `run`, but clips that cannot be read get no row, and their errors are returned by position."""
        values: list[NDArray[Any]] = [np.empty(0) for _ in steps]
        failures: dict[int, AudioError] = {}
        filled = 0
        with _bar(description, len(clips)) as advance:
            for start in range(0, len(clips), _CHUNK):
                chunk, failed = self._run_chunk(steps, clips[start : start + _CHUNK], advance)
                failures |= {start + place: error for place, error in sorted(failed.items())}
                for place, rows in enumerate(chunk):
                    if not filled:
                        values[place] = np.empty((len(clips), *rows.shape[1:]), rows.dtype)
                    values[place][filled : filled + len(rows)] = rows
                filled += len(chunk[0]) if chunk else 0
        return [value[:filled] for value in values], failures

    def _run_chunk(
        self, steps: Sequence[Node], clips: Sequence[Clip], advance: _Advance
    ) -> tuple[list[NDArray[Any]], dict[int, AudioError]]:
        """The steps' values for the readable clips, taking what it can from the cache, and the others' errors."""
        keys: dict[int, str] = {}
        failed: dict[int, AudioError] = {}
        for place, clip in enumerate(clips):
            try:
                keys[place] = clip.key
            except AudioError as error:
                failed[place] = error
        leaves = leaves_of(steps)
        rows = {leaf: self.cache.get(leaf.key, [*keys.values()]) if self.cache else {} for leaf in leaves}
        missing = {place: [leaf for leaf in leaves if key not in rows[leaf]] for place, key in keys.items()}
        places = [place for place in keys if missing[place]]
        errors = self._compute([(clips[place], missing[place]) for place in places], rows, advance)
        advance(len(clips) - len(places))
        failed |= {places[job]: error for job, error in errors.items()}
        good = [key for place, key in keys.items() if place not in failed]
        if not good:
            return [], failed
        values = {leaf: np.stack([rows[leaf][key] for key in good]) for leaf in leaves}
        del rows
        return run_batch(steps, values), failed

    def _compute(
        self, jobs: Sequence[tuple[Clip, list[Node]]], rows: _Rows | None, advance: _Advance
    ) -> dict[int, AudioError]:
        """Add each job's values to `rows` and, every few seconds, to the cache; returns the errors by position."""
        errors, fresh, saved = {}, [], time.monotonic()
        try:
            for place, outcome in self._outcomes(jobs):
                clip, leaves = jobs[place]
                if isinstance(outcome, AudioError):
                    errors[place] = outcome
                else:
                    for leaf, value in zip(leaves, outcome, strict=True):
                        fresh.append((leaf.key, clip.key, value))
                        if rows is not None:
                            rows[leaf][clip.key] = value
                if self.cache and time.monotonic() - saved > _SAVE_EVERY_S:
                    self.cache.put(fresh)
                    fresh, saved = [], time.monotonic()
                advance(1)
        finally:
            if self.cache and fresh:
                self.cache.put(fresh)
        return errors

    def _outcomes(self, jobs: Sequence[tuple[Clip, list[Node]]]) -> Iterator[tuple[int, _Outcome]]:
        if not (self._cluster and jobs):
            firsts: dict[Path | Sound, int] = {}  # a recording's spans go together, while it is kept decoded
            order = np.argsort(
                [firsts.setdefault(clip.source, len(firsts)) for clip, _ in jobs], kind="stable"
            ).tolist()
            yield from zip(order, self.map(self._run_locally, [jobs[place] for place in order]), strict=True)
            return
        steps = {leaf.key: leaf for _, leaves in jobs for leaf in leaves}
        tasks = ((place, _absolute(clip), [leaf.key for leaf in own]) for place, (clip, own) in enumerate(jobs))
        for (place, clip, _), outcome in self._cluster.map(_run_on_worker, steps, tasks):
            yield place, outcome or AudioError(f"{clip.name}: several workers died on it. Give them more memory.")

    def _run_locally(self, job: tuple[Clip, list[Node]]) -> _Outcome:
        clip, leaves = job
        try:
            if sound := self._sounds.get(clip.key):
                return run_clip(tuple(leaves), replace(clip, source=sound))
            if not self._free_bytes or Decode() not in upstream(leaves):
                return run_clip(tuple(leaves), clip)
            sound, *values = run_clip((Decode(), *leaves), clip)
        except AudioError as error:
            return error
        if sound.samples.nbytes <= self._free_bytes:
            self._free_bytes -= sound.samples.nbytes
            self._sounds[clip.key] = sound
        return values


def _or_raise(outcome: _Outcome) -> list[NDArray[Any]]:
    if isinstance(outcome, AudioError):
        raise outcome
    return outcome


def _absolute(clip: Clip) -> Clip:
    """The clip with a path that does not depend on the working directory."""
    return replace(clip, source=clip.source.absolute()) if isinstance(clip.source, Path) else clip


def _run_on_worker(steps: dict[str, Node], task: tuple[int, Clip, list[str]]) -> _Outcome:
    _, clip, keys = task
    try:
        return run_clip(tuple(steps[key] for key in keys), clip)
    except AudioError as error:
        return error


def _bar(description: str | None, total: int) -> AbstractContextManager[_Advance]:
    return progress(description, total) if description and total else nullcontext(lambda done: None)
