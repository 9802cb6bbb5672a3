"""The one route from clips to the values of steps."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from tymbal import audio
from tymbal.data.clips import Clip
from tymbal.errors import AudioError
from tymbal.graph.cache import Cache
from tymbal.graph.node import BatchStep, Node, Step, upstream
from tymbal.progress import progress

_CHUNK = 128  # clips whose values are held at once
_SAVE_EVERY_S = 5
_KEPT_SOUND_BYTES = 512 << 20
_WORKER = "tymbal-worker"
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_Advance = Callable[[int], None]
_Rows = dict[Node, dict[str, NDArray[Any]]]


class Decode(Step):
    """The clip as a `Sound`."""

    def compute(self, clip: Clip) -> audio.Sound:
        if isinstance(clip.source, audio.Sound):
            return clip.source
        if clip.is_image:
            raise AudioError(f"{clip.source}: this is an image, where a recording is needed.")
        repairs: list[str] = []
        sound = audio.read(
            clip.source,
            start_s=clip.start_s,
            end_s=clip.end_s,
            channel=clip.channel,
            expansion=clip.expansion,
            report=repairs.append,
        )
        return replace(sound, repairs=tuple(repairs))


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Runner:
    """Runs steps over clips on all cores. Equal steps run once for a clip.

    With `cached`, the values asked for are kept on disk, and decoded sound in memory while there is room.
    """

    def __init__(self, *, cached: bool = True) -> None:
        self.cache = Cache() if cached else None
        self._sounds: dict[str, audio.Sound] = {}
        self._room = _KEPT_SOUND_BYTES if cached else 0
        self._pool = ThreadPoolExecutor(cores(), _WORKER)
        self._libraries = ThreadpoolController()

    def __enter__(self) -> Self:
        # Once glibc has freed one block this large, it reuses freed memory instead of handing it back to the
        # system and faulting it in again for every clip.
        np.empty(31 << 20, np.uint8)
        # Idle BLAS threads spin, which costs more than small products gain from them.
        self._limit = self._libraries.limit(limits=1, user_api="blas")
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)
        self._limit.restore_original_limits()
        if self.cache:
            self.cache.close()

    def map(self, function: Callable[[_Item], _Result], items: Sequence[_Item]) -> Iterator[_Result]:
        """Apply a function on all cores. Called from within such a function, it uses that one core."""
        alone = len(items) < 2 or threading.current_thread().name.startswith(_WORKER)
        return map(function, items) if alone else self._pool.map(function, items)

    def all_cores(self) -> AbstractContextManager[object]:
        """Let BLAS use every core, for one large problem."""
        return self._libraries.limit(limits=cores(), user_api="blas")

    def prepare(self, steps: Iterable[Node], clips: Sequence[Clip]) -> None:
        """Fill the cache with what these steps need from each clip, in one pass over the audio."""
        if not self.cache:
            return
        wanted: dict[str, list[Node]] = {}
        by_key = {clip.key: clip for clip in clips}
        for leaf in _leaves(steps):
            present = self.cache.has(leaf.key, list(by_key))
            for key in by_key:
                if key not in present:
                    wanted.setdefault(key, []).append(leaf)
        jobs = [(by_key[key], leaves) for key, leaves in wanted.items()]
        with _bar("Computing features", len(jobs)) as advance:
            for start in range(0, len(jobs), _CHUNK):
                for error in self._compute(jobs[start : start + _CHUNK], {}, advance).values():
                    raise error

    def run(self, steps: Sequence[Node], clips: Sequence[Clip]) -> list[NDArray[Any]]:
        """Each step's values, stacked with one row for a clip."""
        values, failures = self.attempt(steps, clips)
        for error in failures.values():
            raise error
        return values

    def each(self, step: Node, clips: Sequence[Clip]) -> list[NDArray[Any]]:
        """A clip-by-clip step's values, which may differ in shape."""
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
        keys: dict[int, str] = {}
        failed: dict[int, AudioError] = {}
        for place, clip in enumerate(clips):
            try:
                keys[place] = clip.key
            except AudioError as error:
                failed[place] = error
        leaves = _leaves(steps)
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
        for node in upstream(steps, stop=lambda node: isinstance(node, Step)):
            if isinstance(node, BatchStep):
                values[node] = node.compute(*(values[source] for source in node.inputs))
        return [values[step] for step in steps], failed

    def _compute(
        self, jobs: Sequence[tuple[Clip, list[Node]]], rows: _Rows, advance: _Advance
    ) -> dict[int, AudioError]:
        """Add each job's values to `rows` and, every few seconds, to the cache; returns the errors by position."""
        errors, fresh, saved = {}, [], time.monotonic()
        for place, outcome in enumerate(self.map(self._run_clip, jobs)):
            clip, leaves = jobs[place]
            if isinstance(outcome, AudioError):
                errors[place] = outcome
            else:
                for leaf, value in zip(leaves, outcome, strict=True):
                    rows.setdefault(leaf, {})[clip.key] = value
                    fresh.append((leaf.key, clip.key, value))
            if self.cache and (place == len(jobs) - 1 or time.monotonic() - saved > _SAVE_EVERY_S):
                self.cache.put(fresh)
                fresh, saved = [], time.monotonic()
            advance(1)
        return errors

    def _run_clip(self, job: tuple[Clip, list[Node]]) -> list[NDArray[Any]] | AudioError:
        clip, leaves = job
        values: dict[Node, Any] = {}
        try:
            for step, spent in _schedule(leaves):
                if isinstance(step, Decode):
                    values[step] = self._sounds.get(clip.key) or self._keep(clip, step.compute(clip))
                else:
                    values[step] = step.compute(*([values[source] for source in step.inputs] or [clip]))
                for source in spent:
                    del values[source]
        except AudioError as error:
            return AudioError(f"{clip.name}: {error}") if step.inputs else error
        return [values[leaf] for leaf in leaves]

    def _keep(self, clip: Clip, sound: audio.Sound) -> audio.Sound:
        if sound.samples.nbytes <= self._room:
            self._room -= sound.samples.nbytes
            self._sounds[clip.key] = sound
        return sound


def _leaves(steps: Iterable[Node]) -> list[Node]:
    """The clip-by-clip steps whose values are stacked for `steps`."""
    reached = upstream(steps, stop=lambda node: isinstance(node, Step))
    return [node for node in reached if isinstance(node, Step)]


def _schedule(leaves: Sequence[Node]) -> list[tuple[Step, list[Node]]]:
    """The steps in order, each with the values that nothing needs after it."""
    steps = [node for node in upstream(leaves) if isinstance(node, Step)]
    last_user = {source: step for step in steps for source in step.inputs}
    for leaf in leaves:
        last_user.pop(leaf, None)
    return [(step, [source for source in set(step.inputs) if last_user.get(source) is step]) for step in steps]


def _bar(description: str | None, total: int) -> AbstractContextManager[_Advance]:
    return progress(description, total) if description and total else nullcontext(lambda done: None)
