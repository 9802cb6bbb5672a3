"""Support vector machines on (clips, settings, values) features: one machine for each setting."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from tymbal.dsp.similarity import rbf
from tymbal.graph.fitting import Fit, Learner, Training
from tymbal.graph.learners.kernels import principal_axes
from tymbal.graph.node import BatchStep, Node
from tymbal.graph.steps.networks import Dense

_Array = NDArray[np.float32]
_NEWTON_STEPS = 100
_Problem = tuple[NDArray[np.intp], NDArray[np.bool_]]  # a two-class problem: its clips, and which are positive


class HoldoutLearner(Learner):
    """A learner whose `learn` runs twice: on every clip, and without the validation clips to score those."""

    learn: ClassVar[Callable[[Any, Training], Node]]

    def fit(self, training: Training) -> Fit:
        validation = training.validation
        step = self.learn(training)
        trial = self.learn(training.subset(~validation)) if validation.any() else step
        return Fit(step, training.validation_scores(trial))


class RbfSvm(HoldoutLearner):
    """Min-max scaling, then one-vs-all RBF SVMs that share one Gram matrix (Nanni et al. 2020, section 5.2).

    A `gamma` of None is 1 / (values x their variance). With `pairwise`, there is instead a machine for each
    pair of classes, and their decision values are given as features.
    """

    source: Node
    c: float = 1000
    gamma: float | None = 0.1
    pairwise: bool = False

    def learn(self, training: Training) -> Node:
        features = training.features(self.source).swapaxes(0, 1)
        low = features.min(axis=1, keepdims=True)
        scale = 1 / (features.max(axis=1, keepdims=True) - low + np.float32(1e-5))
        problems = _binary_problems(training.labels, len(training.classes), self.pairwise)
        points = np.empty(features.shape, np.float16)
        gammas = np.empty(len(features), np.float32)
        duals = np.zeros((*features.shape[:2], len(problems)), np.float32)
        biases = np.empty((len(features), 1, len(problems)), np.float32)
        for setting, values in enumerate(features):
            points[setting] = scaled = (values - low[setting]) * scale[setting]
            gammas[setting] = self.gamma or 1 / max(scaled.shape[1] * scaled.var(), 1e-6)
            gram = rbf(scaled, scaled, gammas[setting]).astype(np.float64)
            for place, (rows, positive) in enumerate(problems):
                own = gram if len(rows) == len(gram) else gram[np.ix_(rows, rows)]
                duals[setting, rows, place], biases[setting, 0, place] = _fit_binary_svm(own, positive, self.c)
        support = duals.any(axis=(0, 2))
        return RbfMachines(
            source=self.source,
            low=low,
            scale=scale,
            gammas=gammas,
            points=points[:, support],
            duals=duals[:, support],
            biases=biases,
        )


class RbfMachines(BatchStep, kind="RbfMachines"):
    """Decision values, as (clips, settings, machines)."""

    source: Node
    low: _Array
    scale: _Array
    gammas: _Array
    points: NDArray[np.float16]
    duals: _Array
    biases: _Array

    def compute(self, source: _Array) -> _Array:
        settings = zip(source.swapaxes(0, 1), self.low, self.scale, self.points, self.gammas, self.duals, strict=True)
        values = [
            rbf((features - low) * scale, points.astype(np.float32), gamma) @ duals
            for features, low, scale, points, gamma, duals in settings
        ]
        return (np.stack(values) + self.biases).swapaxes(0, 1)


class CodebooklessSvm(HoldoutLearner):
    """The codebookless model's classifier: PCA to 64, one-vs-one SVMs, then one-vs-all SVMs on their outputs.

    The 64, and the first SVMs' penalty and kernel width, are those of the authors' scripts for a sister paper.
    """

    source: Node
    c: float = 1000
    gamma: float | None = 0.1

    def learn(self, training: Training) -> Node:
        features = training.features(self.source)[:, 0]
        mean = features.mean(axis=0)
        axes = np.ascontiguousarray(principal_axes(features - mean)[:, :64])
        reduced = Dense(source=self.source, weights=axes, bias=-mean @ axes)
        pairs = RbfSvm(source=reduced, c=6.6975, gamma=0.0041, pairwise=True).learn(training)
        return RbfSvm(source=pairs, c=self.c, gamma=self.gamma).learn(training)


class LinearSvm(HoldoutLearner):
    """One-vs-rest linear SVMs with LIBLINEAR's default objective (Xie and Zhu 2023, section 2.4).

    That is the squared hinge with C = 1, on unscaled features. LIBLINEAR's own solvers stop far from the optimum
    on features so badly conditioned, so it is found by Newton's method: ridge regression on the clips inside
    the margin, until they stay the same.
    """

    source: Node

    def learn(self, training: Training) -> Node:
        features = training.features(self.source)[:, 0].astype(np.float64)
        gram = features @ features.T + 1
        signs = np.where(training.labels == np.arange(len(training.classes))[:, None], 1.0, -1.0)

        def ridge(inside: NDArray[np.bool_], targets: NDArray[np.float64]) -> NDArray[np.float64]:
            duals = np.zeros(targets.shape)
            system = gram[np.ix_(inside, inside)] + np.eye(inside.sum()) / 2
            duals[inside] = scipy.linalg.cho_solve(scipy.linalg.cho_factor(system), targets[inside])
            return duals

        def refine(start: tuple[NDArray[np.float64], NDArray[np.float64]]) -> NDArray[np.float64]:
            duals, targets = start
            for _ in range(_NEWTON_STEPS):
                inside = targets * (gram @ duals) < 1
                if (inside == (duals != 0)).all():
                    break
                duals = ridge(inside, targets)
            return duals

        starts = list(zip(ridge(np.ones(len(gram), bool), signs.T).T, signs, strict=True))
        duals = np.column_stack(list(training.runner.map(refine, starts)))
        weights, bias = features.T @ duals, duals.sum(axis=0)
        return Dense(source=self.source, weights=weights.astype(np.float32), bias=bias.astype(np.float32))


def _binary_problems(labels: NDArray[np.intp], classes: int, pairwise: bool) -> list[_Problem]:
    if not pairwise:
        return [(np.arange(len(labels)), labels == label) for label in range(classes)]
    pairs = zip(*np.triu_indices(classes, 1), strict=True)
    return [(rows := np.flatnonzero(np.isin(labels, pair)), labels[rows] == pair[0]) for pair in pairs]


def _fit_binary_svm(gram: NDArray[np.float64], positive: NDArray[np.bool_], c: float) -> tuple[NDArray[Any], float]:
    """The signed dual coefficients and the bias."""
    import sklearn
    from sklearn.svm import SVC

    duals = np.zeros(len(positive))
    if positive.all() or not positive.any():
        return duals, 1 if positive.any() else -1
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        machine = SVC(C=c, kernel="precomputed", random_state=0).fit(gram, positive)
    duals[machine.support_] = machine.dual_coef_[0]
    return duals, machine.intercept_[0]
