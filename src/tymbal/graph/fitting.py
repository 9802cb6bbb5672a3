"""Learners, and the fitting that turns a graph of them into a graph of plain steps."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import compress
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
import safetensors.numpy
from numpy.typing import NDArray

from tymbal._common.progress import portion, progress
from tymbal.audio import Sound
from tymbal.data.clips import Clip, as_clips
from tymbal.data.folds import deal_folds
from tymbal.data.marks import Marks, calls, is_background, presence
from tymbal.graph.cache import cache_folder
from tymbal.graph.codec import decode, encode
from tymbal.graph.node import Node, digest, upstream
from tymbal.graph.runner import Runner

INNER_FOLDS = 5
_LARGE = 2048  # clips from which a lone learner gains by using every core


@dataclass(frozen=True, eq=False)
class Training:
    """All that a recipe and its learners may see: the training clips, and their rows of `Dataset.table`."""

    clips: Sequence[Clip]
    table: pd.DataFrame
    groups: NDArray[np.intp]
    classes: tuple[str, ...]
    seed: int
    runner: Runner
    background: Sequence[Sound] = ()  # excerpts that hold none of the classes
    unlabelled: Sequence[Sound] = ()  # excerpts that may hold any
    held_out: dict[Node, NDArray[Any]] = field(default_factory=dict)
    """For each fitted scorer, what it gave training clips while they were held out; NaN where none was."""

    @cached_property
    def labels(self) -> NDArray[np.intp]:
        """Each clip's class, as a place in `classes`: of several the rarest, and with none the place after the last."""
        return pd.Index(self.classes).get_indexer(pd.Index(self.table["label"])) % (len(self.classes) + 1)

    @cached_property
    def marks(self) -> list[Marks]:
        return self.table["marks"].tolist()

    @property
    def multilabel(self) -> bool:
        """Whether a clip may hold any number of classes. If not, `labels` says all that `marks` does."""
        return bool(self.table["multilabel"].any())

    @cached_property
    def key(self) -> str:
        keys, marks = [clip.key for clip in self.clips], self.marks if self.multilabel else None
        samples = [[clip.key for clip in as_clips(sounds)] for sounds in (self.background, self.unlabelled)]
        return digest([keys, self.labels, self.groups, self.classes, self.seed, marks, samples])

    @cached_property
    def targets(self) -> NDArray[np.float32]:
        """A (clips, classes) array: 1 where the class is anywhere in the clip, 0 where not, NaN where not known."""
        return presence(self.marks, self.classes)

    @cached_property
    def holds_call(self) -> NDArray[np.bool_]:
        """A (clips, classes) array. Background classes hold none, and so count as weather."""
        return (self.targets == 1) & ~np.array([*map(is_background, self.classes)])

    @cached_property
    def cells(self) -> NDArray[np.intp]:
        """A number for each class within each group."""
        return np.unique(self.groups * (len(self.classes) + 1) + self.labels, return_inverse=True)[1]

    @cached_property
    def folds(self) -> NDArray[np.intp]:
        """Inner folds that keep groups whole, unless too few classes have a second group to learn from."""
        return deal_folds(self.labels, self._undivided, np.ones(INNER_FOLDS), self.seed)

    @cached_property
    def scorable(self) -> NDArray[np.bool_]:
        """The clips whose class also occurs outside their inner fold.

        Chunks of recordings go by most of their group's calls, so that a one-off label neither divides nor bars it.
        """
        if self._calls is not None:
            by_fold = _summed(self._calls, self.folds)
            unlearned = (self._calls * (by_fold == by_fold.sum(axis=0))[self.folds]).sum(axis=1)
            return (np.bincount(self._undivided, self._calls.sum(axis=1) - 2 * unlearned) >= 0)[self._undivided]
        counts = np.zeros((len(self.classes) + 1, INNER_FOLDS), np.intp)
        np.add.at(counts, (self.labels, self.folds), 1)
        return counts[self.labels, self.folds] < counts.sum(axis=1)[self.labels]

    @cached_property
    def validation(self) -> NDArray[np.bool_]:
        """For learners too slow to be fitted on every inner fold: the scorable clips of the most varied one."""

        def variety(mask: NDArray[np.bool_]) -> int:
            if self._calls is None:
                return len(np.unique(self.labels[mask]))
            return int((self._calls[mask].any(axis=0) & self._calls[~mask].any(axis=0)).sum())

        best = max((self.scorable & (self.folds == fold) for fold in range(INNER_FOLDS)), key=variety)
        return best & (variety(best) > 0)

    @cached_property
    def _undivided(self) -> NDArray[np.intp]:
        """What the inner folds keep whole: the groups, or else just the clips."""
        if self._calls is None:
            spread = np.bincount(self.labels[np.unique(self.cells, return_index=True)[1]])[: len(self.classes)]
            mostly_spread = False
        else:
            spread = (_summed(self._calls, self.groups) > 0).sum(axis=0)
            mostly_spread = 2 * self._calls[:, spread > 1].sum() >= self._calls.sum()
        by_group = mostly_spread or (spread > 1).sum() >= min((spread > 0).sum(), 2)
        return self.groups if by_group else np.arange(len(self.clips))

    @cached_property
    def _calls(self) -> NDArray[np.intp] | None:
        """For chunks of recordings, how many calls of each class each has. None for clips, whose marks have no end."""
        if not self.multilabel or all(mark.end_s == math.inf for own in self.marks for mark in own):
            return None
        counted = (Counter(call.label for call in calls(own)) for own in self.marks)
        return np.array([[own[label] for label in self.classes] for own in counted], np.intp)

    def subset(self, mask: NDArray[np.bool_]) -> "Training":
        clips = list(compress(self.clips, mask))
        return replace(self, clips=clips, table=self.table[mask], groups=self.groups[mask], held_out={})

    def validation_scores(self, step: Node) -> NDArray[Any]:
        """The step's values for the validation clips, with NaN for the others."""
        (found,) = self.runner.run([step], list(compress(self.clips, self.validation)) or self.clips[:1])
        scores = np.full((len(self.clips), *found.shape[1:]), np.nan)
        scores[self.validation] = found
        return scores

    def checkpoint(self, learner: Node) -> Path:
        """Where this learner, fitted on these clips, may keep its unfinished work."""
        return cache_folder() / f"{digest([learner, self.key])}.checkpoint"

    def features(self, step: Node) -> NDArray[Any]:
        """The step's values for the training clips."""
        return self.runner.run([step], self.clips)[0]


def _summed(rows: NDArray[np.intp], numbers: NDArray[np.intp]) -> NDArray[np.intp]:
    """For each number up to the largest, the sum of the rows that have it."""
    sums = np.zeros((numbers.max() + 1, rows.shape[1]), np.intp)
    np.add.at(sums, numbers, rows)
    return sums


class Fit(NamedTuple):
    """What a learner yields: a step and, if that scores classes, its held-out scores."""

    step: Node
    held_out: NDArray[Any] | None = None


class Learner(Node):
    """A node that `fit` replaces with a step. Its inputs are fitted before it is."""

    fit: ClassVar[Callable[[Any, Training], Fit]]
    costly: ClassVar[bool] = False  # fitted alone, with all cores, and cached
    cached: ClassVar[bool] = False  # cached, although it is not costly
    reads_every_clip: ClassVar[bool] = True  # so its inputs are computed for all of them beforehand, in one pass

    def warn(self, fit: Fit, training: Training) -> None:
        """Tell the user what is weak about a fit, whether it is new or from the cache."""


def fit_graph(roots: Sequence[Node], training: Training) -> list[Node]:
    """The roots with every learner replaced by its step.

    Learners are fitted in waves, so that one pass over the audio serves all that are ready.
    """
    costly = sum(isinstance(node, Learner) and node.costly for node in upstream(roots))
    with progress("Fitting", costly or 1) as advance:
        while ready := _ready(roots):
            sources = [source for learner in ready if learner.reads_every_clip for source in learner.inputs]
            with portion(0.1 if costly else 0.8):  # features take most of the time, unless a learner is costly
                training.runner.prepare([s for s in sources if s not in training.held_out], training.clips)
            fitted: dict[Node, Node] = {}
            light = [learner for learner in ready if not learner.costly]
            for wave in [light, *([learner] for learner in ready if learner.costly)]:
                large = len(wave) == 1 and (wave[0].costly or len(training.clips) > _LARGE)
                fits = training.runner.map(partial(_fit_cached, training=training, large=large), wave)
                for learner, (step, held_out) in zip(wave, fits, strict=True):
                    fitted[learner] = step
                    learner.warn(Fit(step, held_out), training)
                    if held_out is not None:
                        training.held_out[step] = np.where(training.scorable, held_out.T, np.nan).T
                    advance(learner.costly)
            for node in upstream(roots):
                if node not in fitted:
                    fitted[node] = node.with_inputs(fitted.__getitem__)
            roots = [fitted[root] for root in roots]
    return list(roots)


def _ready(roots: Sequence[Node]) -> list[Learner]:
    """The learners with no other learner upstream."""
    unfitted: set[Node] = set()
    ready = []
    for node in upstream(roots):
        if unfitted.intersection(node.inputs):
            unfitted.add(node)
        elif isinstance(node, Learner):
            unfitted.add(node)
            ready.append(node)
    return ready


def _fit_cached(learner: Learner, training: Training, large: bool) -> Fit:
    """Fit one learner whose inputs are ready, or take its fit from the cache."""
    cache = training.runner.cache if learner.costly or learner.cached else None
    for stored in cache.get(learner.key, [training.key]).values() if cache else ():
        step, extras = decode(safetensors.numpy.load(stored.tobytes()), learner.inputs)
        return Fit(step, extras["held_out"])
    with training.runner.all_cores() if large else nullcontext():
        fit = learner.fit(training)
    if cache:
        packed = safetensors.numpy.save(encode(fit.step, {"held_out": fit.held_out}, learner.inputs))
        cache.put([(learner.key, training.key, np.frombuffer(packed, np.uint8))])
    return fit
