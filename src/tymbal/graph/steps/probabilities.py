"""Scores as probabilities."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from tymbal.graph.node import BatchStep, Node


class Softmax(BatchStep, kind="Softmax"):
    """Probabilities that sum to one over the classes."""

    scores: Node
    sharpness: float

    def compute(self, scores: NDArray[Any]) -> NDArray[np.float64]:
        return softmax(self.sharpness * scores.astype(np.float64), axis=1)


class Sigmoid(BatchStep, kind="Sigmoid"):
    """A probability for each class, whatever the others'."""

    scores: Node
    slope: float
    offset: float

    def compute(self, scores: NDArray[Any]) -> NDArray[np.float64]:
        return expit(self.slope * scores.astype(np.float64) + self.offset)
