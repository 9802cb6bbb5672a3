"""Learning to turn scores into calibrated probabilities."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from tymbal.graph.fitting import Fit, Learner, Training
from tymbal.graph.node import Node
from tymbal.graph.steps.probabilities import Sigmoid, Softmax

_BISECTIONS = 16


class Calibrate(Learner):
    """Fitted to the scores that training clips got while they were held out.

    Clips with one label each get temperature scaling. Otherwise each class has a probability of its own.
    """

    scores: Node

    def fit(self, training: Training) -> Fit:
        held_out = training.held_out[self.scores]
        known = np.isfinite(held_out[:, 0])
        if training.multilabel:
            scores, targets = held_out[known].reshape(-1, 1), training.targets[known].ravel()
            slope, offset = fit_logistic(scores, targets, np.ones(len(scores)), (2, -1), (2, 2))
            apart = Sigmoid(scores=self.scores, slope=slope, offset=offset)
            return Fit(apart, apart.compute(held_out))
        sharpness = fit_sharpness(held_out[known], training.labels[known], np.ones(known.sum()))
        step = Softmax(scores=self.scores, sharpness=sharpness)
        return Fit(step, step.compute(held_out))


def fit_logistic(
    features: NDArray[Any],
    targets: NDArray[Any],
    importance: NDArray[Any],
    prior: Sequence[float],
    deviations: Sequence[float],
) -> list[float]:
    """Weights of 0 or more, then an offset, under a normal prior. Rows whose target is NaN do not count."""
    from scipy.optimize import minimize

    known = ~np.isnan(targets)
    rows, targets, importance = (
        np.column_stack([features, np.ones(len(known))])[known],
        targets[known],
        importance[known],
    )

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logits, strays = rows @ weights, (weights - prior) / deviations
        value = importance @ (np.logaddexp(0, logits) - targets * logits) + strays @ strays / 2
        return value, (importance * (expit(logits) - targets)) @ rows + strays / deviations

    return minimize(loss, prior, jac=True, bounds=[(0, None)] * features.shape[1] + [(None, None)]).x.tolist()


def fit_sharpness(scores: NDArray[Any], labels: NDArray[np.intp], importance: NDArray[Any]) -> float:
    """The factor on the scores whose softmax has the least cross-entropy.

    One clip in `n + 2` is taken to be wrong, so a few clips without an error do not give certainty.
    """
    if not len(scores) or not (spread := float(scores.std(axis=1).mean())):
        return 1.0
    shares = importance / importance.sum()
    doubt = 1 / (len(scores) + 2)
    right = scores[np.arange(len(scores)), labels]
    wrong = (scores.sum(axis=1) - right) / (scores.shape[1] - 1)
    target = shares @ ((1 - doubt) * right + doubt * wrong)
    low, high = 1e-2 / spread, 1e2 / spread
    for _ in range(_BISECTIONS):  # the loss is convex, and its slope is expected score less target
        middle = (low * high) ** 0.5
        expected = shares @ (softmax(middle * scores, axis=1) * scores).sum(axis=1)
        low, high = (middle, high) if expected < target else (low, middle)
    return low
