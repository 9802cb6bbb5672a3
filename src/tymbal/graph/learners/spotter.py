"""Learning to spot short calls in a recording, from clips of them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tymbal.data.folds import interleave_classes
from tymbal.data.marks import is_weather
from tymbal.graph.fitting import INNER_FOLDS, Fit, Learner, Training
from tymbal.graph.learners.calibration import fit_sharpness
from tymbal.graph.learners.gate import background_levels
from tymbal.graph.learners.kernels import solve_ridge
from tymbal.graph.learners.pasting import Pasting
from tymbal.graph.node import Node
from tymbal.graph.steps.levels import Levels
from tymbal.graph.steps.sounds import Unpad
from tymbal.graph.steps.spotter import FrameFeatures, Spotter, blend, probabilities, with_no_call

_Array = NDArray[np.float32]
# Chosen under "Scanning with a model of clips" in docs/benchmarks.md.
_MAX_CLIPS = 3000  # with `_LANDMARKS`, this bounds the time that fitting takes
_MIN_COPIES = 600  # of calls; few clips are each altered many times
_LANDMARKS = 2048  # at most; half as many lose two points of cmAP, and are quicker to fit and to scan with
_COMPONENTS = 256  # that the network's taps are reduced to; keeping all gains half a point
_PROJECTED_FRAMES = 4000  # from which those are found; more take longer
_RIDGE = 0.3
_NOISE_PICTURES = 250, 375  # the fewest and the most; between those, one for every ten copies of calls
_NEGATIVE_WEIGHT = 0.5  # of a frame without a call; higher gives fewer false alarms, and misses fainter calls
_MAX_SAMPLE_FRAMES = 8000  # from the background audio, and from the unlabelled
_NOISE_FACTOR = 1.5  # on the highest salience in white noise: what does not exceed that is skipped
_SURELY_NONE, _NEARBY_FRAMES = 0.1, 32  # a higher score or fewer frames would take more faint calls for noise
_THRESHOLDS = 0.25, 0.6  # the range; lower finds more, with more false alarms
_LOWEST_ALONE = 0.4  # without the classifier, which turns down many false alarms
_BLOCK = 512  # rows of the kernel computed at once


class _Examples(NamedTuple):
    """A row for each frame."""

    points: _Array
    targets: _Array
    weights: NDArray[np.floating]
    folds: NDArray[np.intp]

    def joined(self, other: "_Examples") -> "_Examples":
        return _Examples._make(np.r_[own, more] for own, more in zip(self, other, strict=True))


class LearnSpotter(Learner):
    """Regresses each class on frames of the training calls pasted into noise, against frames of other sounds.

    With unlabelled audio, the calls are also pasted into its backgrounds, and what is surely no call in it joins the
    other sounds. It holds out the score that a scan would give each clip, for which it needs the classifier's `scores`.
    """

    levels: Levels
    onnx: bytes
    rescore_s: float | None  # as in `Spotter`
    scores: Node
    cached: ClassVar[bool] = True
    reads_every_clip: ClassVar[bool] = False
    revision = 5

    def fit(self, training: Training) -> Fit:
        rng = np.random.default_rng(training.seed)
        used = interleave_classes(training.labels, training.seed)[:_MAX_CLIPS]
        unpadded = replace(self.levels, sound=Unpad(sound=self.levels.sound))
        clips = training.runner.each(unpadded, [training.clips[place] for place in used], cached=False)
        backgrounds = background_levels(self.levels, training)
        unlabelled = list(training.runner.map(self.levels.compute, training.unlabelled))
        pasting = Pasting(self.levels, self.onnx, clips, backgrounds, unlabelled, training.seed)
        plain = pasting.calls(np.arange(len(used)), altered=False)
        copies = np.resize(np.arange(len(used)), max(len(used), _MIN_COPIES - len(used)))
        pasted = plain + pasting.calls(copies, altered=True)
        noises = pasting.noises(int(np.clip((len(used) + len(copies)) // 10, *_NOISE_PICTURES)))
        batches = [batch.families for batch in pasted] + noises
        sources, both = (np.concatenate([batch.sources for batch in own]) for own in (plain, pasted))
        saliences = np.concatenate([batch.saliences for batch in plain])

        holds = training.holds_call[used]
        means, projections = zip(*(_projection(family, rng) for family in zip(*batches, strict=True)), strict=True)
        # A class in which little stands out, such as a distant insect, must not be skipped.
        faintest = min((np.median(saliences[own]) for own in holds.T if own.any()), default=np.inf)
        frames = FrameFeatures(
            levels=self.levels,
            onnx=self.onnx,
            grain_db=pasting.grain_db,
            quiet=float(min(_NOISE_FACTOR * pasting.noise_salience, faintest / 2)),
            means=means,
            projections=projections,
        )
        of_calls, of_noises = np.split(np.vstack([*map(frames.project, batches)]), [len(both)])
        del plain, pasted, noises, batches
        weights = np.bincount(both)[both] ** -0.5  # so that long clips do not take over
        examples = _Examples(of_calls, holds[both].astype(np.float32), weights, training.folds[used][both])
        if not any(map(is_weather, compress(training.classes, map(np.any, holds.T)))):
            examples = examples.joined(_without_calls(of_noises, len(training.classes)))
        if backgrounds:
            points = np.concatenate([found.points for found in training.runner.map(frames.compute, backgrounds)])
            examples = examples.joined(_without_calls(points[_some(len(points), rng)], len(training.classes)))
        spotter, held_out = self._regress(frames, examples, rng)
        if unlabelled:
            points = np.concatenate(list(training.runner.map(partial(_far_from_calls, spotter), unlabelled)))
            examples = examples.joined(_without_calls(points[_some(len(points), rng)], len(training.classes)))
            spotter, held_out = self._regress(frames, examples, rng)
        scanned = np.full((len(training.clips), len(training.classes)), np.nan)
        scanned[used] = np.maximum.reduceat(held_out[: len(sources)], np.searchsorted(sources, np.arange(len(used))))
        if self.rescore_s:
            scanned = blend(scanned, training.held_out[self.scores])
        threshold = _threshold(scanned[used][holds], alone=not self.rescore_s)
        return Fit(replace(spotter, thresholds=(threshold,) * len(training.classes)), scanned)

    def _regress(self, frames: FrameFeatures, examples: _Examples, rng: np.random.Generator) -> tuple[Spotter, _Array]:
        """A spotter, and its held-out probabilities for the examples."""
        order = np.argsort(rng.exponential(size=len(examples.weights)) / examples.weights)  # heavier ones come sooner
        points, targets, weights, folds = _Examples._make(part[order] for part in examples)
        landmarks = points[: min(_LANDMARKS, len(points) // 4)]
        kernel = np.empty((len(points), len(landmarks)), np.float32)
        for at in range(0, len(points), _BLOCK):
            kernel[at : at + _BLOCK] = frames.kernel(points[at : at + _BLOCK], landmarks)
        penalties = (_RIDGE * weights.mean() / weights).astype(np.float32)
        coefficients, outputs = solve_ridge(kernel, targets, penalties, folds)
        labels = np.column_stack([targets, 1 - targets.sum(axis=1)]).argmax(axis=1)
        sharpness = fit_sharpness(with_no_call(outputs), labels, weights)
        spotter = Spotter(
            frames=frames,
            landmarks=landmarks,
            coefficients=coefficients,
            sharpness=sharpness,
            rescore_s=self.rescore_s,
            thresholds=(0.5,) * targets.shape[1],
        )
        return spotter, probabilities(outputs, sharpness)[np.argsort(order)]


def _far_from_calls(spotter: Spotter, levels: _Array) -> _Array:
    """The features of frames that stand out, but near which nothing is even a little like a call.

    A call that the spotter misses is seldom alone, so this keeps most of them from being learned as noise.
    """
    from scipy.ndimage import maximum_filter1d

    frames = spotter.frames.compute(levels)
    nearby = maximum_filter1d(spotter.compute(frames).max(axis=1), 1 + 2 * _NEARBY_FRAMES)
    return frames.points[nearby[frames.kept] < _SURELY_NONE]


def _threshold(of_calls: NDArray[np.floating], alone: bool) -> float:
    """One threshold for all classes, which follows the held-out scores of calls.

    Among many similar classes a call's score is shared out, and so is a noise's. Among few, both score higher.
    """
    known = of_calls[np.isfinite(of_calls)]
    usual = float(np.median(known)) if len(known) else 1
    return round(min(max(0.75 * usual, _LOWEST_ALONE if alone else _THRESHOLDS[0]), _THRESHOLDS[1]), 2)


def _without_calls(points: _Array, classes: int) -> _Examples:
    size = len(points)
    folds = np.arange(size) * INNER_FOLDS // max(size, 1)
    return _Examples(points, np.zeros((size, classes), np.float32), np.full(size, _NEGATIVE_WEIGHT), folds)


def _some(frames: int, rng: np.random.Generator) -> NDArray[np.intp]:
    return np.sort(rng.permutation(frames)[:_MAX_SAMPLE_FRAMES])


def _projection(batches: Sequence[_Array], rng: np.random.Generator) -> tuple[_Array, _Array]:
    """A family's mean, and the matrix that scales it. A wide one becomes partly whitened principal components."""
    share = _PROJECTED_FRAMES / sum(map(len, batches))
    sample = rng.permutation(np.vstack([batch[rng.random(len(batch)) < share] for batch in batches]))
    mean, deviation = sample.mean(axis=0), sample.std(axis=0)
    if len(mean) <= _COMPONENTS:  # a spectrum's quiet bands would be mostly noise if they were fully standardised
        return mean, np.diag(1 / (deviation + 3 * deviation.mean() + 1e-6))
    scale = 1 / (deviation + 0.01 * deviation.mean() + 1e-6)
    sample = (sample - mean) * scale
    # Randomised subspace iteration (Halko et al. 2011) is far less work than a full decomposition.
    basis = np.linalg.qr(sample.T @ (sample @ sample[: _COMPONENTS + 64].T))[0]
    reduced = sample @ basis
    variances, axes = np.linalg.eigh(reduced.T @ reduced / len(sample))
    whitened = axes[:, -_COMPONENTS:] * np.maximum(variances[-_COMPONENTS:], 1e-6) ** -0.15
    return mean, scale[:, None] * (basis @ whitened)
