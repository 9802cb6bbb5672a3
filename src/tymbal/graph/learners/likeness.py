"""Fitting the regression that compares a network's frames with the marked calls."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tymbal.dsp.similarity import cosine_rbf
from tymbal.graph.learners.kernels import inverse_deviations, principal_axes, solve_ridge
from tymbal.graph.learners.targets import Recording, Targets
from tymbal.graph.runner import Runner
from tymbal.graph.steps.frames import sigmoid
from tymbal.graph.steps.likeness import HALF_LENGTH, Likeness, as_points, surroundings
from tymbal.graph.steps.maps import CallMaps

_Array = NDArray[np.float32]
# Judgements, developed on nips4b ("Timed events" in docs/benchmarks.md).
_FRAMES = 8000  # that are learned from; more fit closer, and slow training
_LANDMARKS, _COMPONENTS = 3000, 128  # likewise, and they slow scans too
_GAMMA = 2  # of the kernel; higher trusts only closer matches
_RIDGE = 0.03
_EMPTY_WEIGHT = 0.05  # of a frame without a call, where that of a lone short call has about 0.7


def fit_likeness(
    maps: CallMaps, recordings: Sequence[Recording], classes: Sequence[str], runner: Runner, seed: int
) -> Likeness:
    """From a sample of the frames of which anything is known. For the rest of those, the network's word is taken."""
    from tymbal.nets.kernel import regression_onnx, rounded

    targets = [Targets(own.marks, classes, maps.levels.hop_s, own.levels.shape[1]) for own in recordings]
    chosen, weights = _sample(_weights(targets), np.random.default_rng(seed))
    ends = np.cumsum([own.frames for own in targets])
    owners = np.searchsorted(ends, chosen, side="right")

    def describe(place: int) -> tuple[_Array, ...]:
        frames = chosen[owners == place] - (ends[place] - targets[place].frames)
        heard, known = maps.compute(recordings[place].levels), targets[place].by_frame()
        wanted = np.where(np.isnan(known), sigmoid(heard.frames), known)
        return heard.features.T[frames], surroundings(heard.features.T, heard.frames)[frames], wanted.T[frames]

    described = zip(*runner.map(describe, np.unique(owners).tolist()), strict=True)
    by_rank = np.argsort(np.argsort(owners, kind="stable"))
    own, around, wanted = (np.concatenate(parts)[by_rank] for parts in described)

    mean, scales = own[:_LANDMARKS].mean(axis=0), inverse_deviations(own[:_LANDMARKS])
    axes = np.ascontiguousarray(scales[:, None] * principal_axes((own[:_LANDMARKS] - mean) * scales)[:, :_COMPONENTS])
    points = rounded(as_points((own - mean) @ axes, (around - mean) @ axes), HALF_LENGTH)
    kernel = cosine_rbf(points, points[:_LANDMARKS], _GAMMA)
    coefficients, _ = solve_ridge(kernel, wanted, _RIDGE / weights, np.zeros(len(points), np.intp))
    onnx = regression_onnx(points[:_LANDMARKS], coefficients, _GAMMA, HALF_LENGTH)
    return Likeness(maps=maps, mean=mean, axes=axes, onnx=onnx)


def _weights(targets: Sequence[Targets]) -> _Array:
    """For every frame in turn. A class's frames count by the root of their number, in a recording and then in all."""
    shares, labels = [], []
    for known in map(Targets.by_frame, targets):
        present = known == 1
        own = present / np.sqrt(1 + present.sum(axis=1, keepdims=True))
        shares.append(np.where(present.any(axis=0), own.max(axis=0), _EMPTY_WEIGHT * (known == 0).any(axis=0)))
        labels.append(np.where(present.any(axis=0), own.argmax(axis=0), -1))
    weights, label = np.concatenate(shares), np.concatenate(labels)
    totals = 1 + np.bincount(label[label >= 0], weights[label >= 0], minlength=1)
    return (weights * np.append(np.sqrt(np.median(totals) / totals), 1)[label]).astype(np.float32)


def _sample(weights: _Array, rng: np.random.Generator) -> tuple[NDArray[np.intp], _Array]:
    """Frames in order of random priority, the heavier ones sooner, with weights that make up for those left out."""
    priorities = weights / (1 - rng.random(len(weights), np.float32))
    order = np.argsort(-priorities)[: np.count_nonzero(weights)]
    least = priorities[order[_FRAMES:]].max(initial=0)
    return order[:_FRAMES], np.maximum(weights[order[:_FRAMES]], least)
