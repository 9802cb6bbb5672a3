"""How alike feature vectors are."""

import numpy as np
from numpy.typing import NDArray

_Array = NDArray[np.float32]


def rbf(points: _Array, others: _Array, gamma: float) -> _Array:
    """exp(-gamma * squared distance) between each row of `points` and each row of `others`."""
    kernel = points @ others.T
    kernel *= 2 * gamma
    kernel -= gamma * np.einsum("ij,ij->i", points, points)[:, None]
    kernel -= gamma * np.einsum("ij,ij->i", others, others)
    return np.exp(kernel.clip(-60, 0, out=kernel), out=kernel)
