"""Kernel ridge regressions on several families of features, stacked with weights from the training folds."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_softmax

from tymbal.data.folds import interleave_classes
from tymbal.dsp.similarity import cosine_rbf, standardised, unit_length
from tymbal.graph.fitting import Fit, Learner, Training
from tymbal.graph.learners.kernels import inverse_deviations, solve_ridge
from tymbal.graph.node import Node
from tymbal.graph.steps.kernels import KernelScores, as_logits

_Array = NDArray[np.float32]
LANDMARKS = 2048  # more fit a large set better, at the cube of the time
_BLOCK = 2048  # clips whose features are standardised at once
# Chosen on the seven sets of clips in docs/benchmarks.md. A factor of two in any moves their mean by under 0.5 points.
_RIDGE = 0.1
_GAMMA = 0.3  # higher follows single clips more closely, which helps with many clips and hurts with few
_LINEAR_FROM = 512  # features; so many are told apart as well by a linear kernel, which needs no landmarks stored
_LINEAR_SCALE = 0.25  # the slope of the other kernel, so that both kinds are regularised alike
_PRIOR_PULL = 6  # the groups' worth of evidence that the members' prior weights count for
_SHARPNESS = 8  # the usual factor from the regression's outputs to logits


class StackedRidge(Learner):
    """A kernel ridge regression for each member, and their weighted sum (stacking, Wolpert 1992).

    A member's kernel is a weighted sum of one kernel for each family. Every class counts equally, and within a class
    a large group counts less than its size. Past `LANDMARKS` clips the fit is low-rank, but still uses them all.
    """

    families: tuple[Node, ...]
    members: tuple[tuple[float, ...], ...]  # each one's weight on each family
    names: tuple[str, ...]
    prior: tuple[float, ...]  # each member's weight before the training folds have their say

    def fit(self, training: Training) -> Fit:
        order = interleave_classes(training.labels, training.seed)
        folds, importance = training.folds[order], _importance(training)[order]
        features = training.runner.run(self.families, [training.clips[place] for place in order])
        shares = np.divide(self.members, np.sum(self.members, axis=1, keepdims=True), dtype=np.float32)
        kernels, (means, scales, landmarks) = _member_kernels(features, shares)
        del features

        targets = training.targets[order] - np.float32(1 / len(training.classes))
        penalties = _RIDGE / importance
        if (unknown := np.isnan(targets)).any():
            # What a clip does not say is filled in with what the other clips suggest, and so pulls neither way.
            ignored = np.where(unknown.any(axis=1), 1e3 * penalties, penalties)
            suggested = solve_ridge(kernels[0].copy(), np.nan_to_num(targets), ignored, folds)[1]
            targets = np.where(unknown, suggested, targets)
        solutions = training.runner.map(lambda kernel: solve_ridge(kernel, targets, penalties, folds), kernels)
        duals, held_out = (np.stack(part, axis=-1) for part in zip(*solutions, strict=True))

        scorable = training.scorable[order]
        evidence = importance[scorable] / importance[scorable].sum() * len(set(training.cells[order][scorable]))
        truth = training.targets[order][scorable]
        weights = _stacking_weights(held_out[scorable], truth, evidence, self.prior, training.multilabel)
        by_family = np.moveaxis(duals @ (weights[:, None] * shares), -1, 0).copy()  # contiguous, as once saved
        step = KernelScores(
            families=self.families,
            means=means,
            scales=scales,
            landmarks=tuple(points[:0] if _is_linear(points) else points for points in landmarks),
            coefficients=tuple(
                _LINEAR_SCALE * points.T @ own if _is_linear(points) else own
                for points, own in zip(landmarks, by_family, strict=True)
            ),
            gamma=_GAMMA,
            names=self.names,
            weights=tuple(weights.tolist()),
        )
        return Fit(step, as_logits(held_out @ weights)[np.argsort(order)])


def _is_linear(points: _Array) -> bool:
    return points.shape[1] > _LINEAR_FROM


def _member_kernels(features: list[_Array], shares: _Array) -> tuple[list[_Array], list[tuple[_Array, ...]]]:
    """Each member's (clips, landmarks) kernel; and the families' means, scales and landmarks, from the first clips."""
    size = len(features[0])
    kernels, learned = [np.zeros((size, min(size, LANDMARKS)), np.float32) for _ in shares], []
    for family, own_shares in zip(features, shares.T, strict=True):
        first = family[:LANDMARKS].astype(np.float32, copy=False)
        mean, scale = first.mean(axis=0), inverse_deviations(first)
        first = unit_length(standardised(first, mean, scale))
        learned.append((mean, scale, first))
        edges = [0, *range(LANDMARKS, size, _BLOCK), size]
        for rows in map(slice, edges, edges[1:]):
            points = unit_length(standardised(family[rows], mean, scale)) if rows.start else first
            linear = _is_linear(points)
            kernel = points @ first.T if linear else cosine_rbf(points, first, _GAMMA)
            for member in np.flatnonzero(own_shares):
                kernels[member][rows] += own_shares[member] * (_LINEAR_SCALE if linear else 1) * kernel
    return kernels, list(zip(*learned, strict=True))


def _stacking_weights(
    held_out: _Array, truth: _Array, evidence: _Array, prior: tuple[float, ...], multilabel: bool
) -> _Array:
    """The members' weights, summing to 1, whose held-out scores have the least cross-entropy.

    Parameters
    ----------
    held_out : (clips, classes, members) array
    truth : (clips, classes) array
        1, 0, or NaN where it is not known.
    evidence : (clips,) array
        Each clip's weight. They sum to the number of independent groups, so that few groups leave the prior as it is.
    """
    from scipy.optimize import minimize

    start = np.divide(prior, sum(prior))
    counted, truth = evidence[:, None] * ~np.isnan(truth), np.nan_to_num(truth)

    def loss(values: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        weights, (log_factor, offset) = values[:-2], values[-2:]
        sharpness = _SHARPNESS * np.exp(log_factor)
        logits = held_out @ (sharpness * weights).astype(np.float32)
        if multilabel:
            losses, probabilities = np.logaddexp(0, logits + offset) - truth * (logits + offset), expit(logits + offset)
        else:
            logs = log_softmax(logits, axis=1)
            losses, probabilities = -truth * logs, np.exp(logs)
        slopes, strays = counted * (probabilities - truth), weights - start
        by_weight = sharpness * np.tensordot(slopes, held_out, 2) + 2 * _PRIOR_PULL * strays
        value = (counted * losses).sum(dtype=np.float64) + _PRIOR_PULL * strays @ strays + log_factor**2 / 2
        return value, np.r_[by_weight, (slopes * logits).sum() + log_factor, multilabel * slopes.sum()]

    bounds = [(0, None)] * len(start) + [(-5, 5), (None, None)]
    weights = minimize(loss, np.r_[start, 0, 0], jac=True, bounds=bounds, tol=1e-6).x[:-2] + 1e-6 * start
    return (weights / weights.sum()).astype(np.float32)


def _importance(training: Training) -> _Array:
    importance = np.bincount(training.cells)[training.cells] ** -0.5
    importance /= np.bincount(training.labels, importance)[training.labels]
    importance /= importance.mean()
    return np.where(training.labels < len(training.classes), importance, np.maximum(importance, 1)).astype(np.float32)
