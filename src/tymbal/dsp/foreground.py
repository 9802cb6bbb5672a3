"""What stands out from a clip's background, and pooling over time that follows it."""

import numpy as np
from numpy.typing import NDArray

_Array = NDArray[np.float32]
# Chosen on the seven sets of clips in docs/benchmarks.md, where nearby values scored about the same.
_BACKGROUND_QUANTILE = 0.4  # of a band's levels; higher would subtract long calls, and lower would leave more noise
_RANGE_DB = 30  # kept above the background; more would leave faint calls dim
_DEPTH_DB = 80  # below the peak there is only what resampling or a codec left, which depends on the gain
_NOISE_DB = 7  # how far plain noise strays above the background; only what exceeds this is salient
_EVEN_SALIENCE = 0.05  # added everywhere, so that where nothing stands out the weighted mean is the plain one
POOLINGS = ("mean", "max", "by row", "by frame")


def without_background(levels: _Array) -> _Array:
    """Levels as a picture in 0..1, highest band on top, of how far each band rises above its own background."""
    levels = np.maximum(levels, levels.max() - _DEPTH_DB)
    rank = int(_BACKGROUND_QUANTILE * levels.shape[1])
    background = np.partition(levels, rank, axis=1)[:, rank, None]
    return np.clip(levels - background, 0, _RANGE_DB)[::-1] / np.float32(_RANGE_DB)


def pool_over_time(activations: _Array, foreground: _Array) -> _Array:
    """A network's (rows, frames, channels) activations, pooled in each of the ways in `POOLINGS`.

    The last two are means weighted by how much stands out in the `foreground` picture: in and next to each row,
    which keeps simultaneous sounds apart, or in the whole frame, squared, which picks the clearest sound.

    Returns
    -------
    (4, rows, channels) array

    Examples
    --------
    >>> foreground = np.float32([[0, 1, 0, 0]])
    >>> pool_over_time(np.float32([[[0], [8], [0], [0]]]), foreground).ravel().round().tolist()
    [2.0, 8.0, 8.0, 8.0]
    """
    rows, frames, _ = activations.shape
    salience = np.square(np.maximum(_RANGE_DB * foreground - _NOISE_DB, 0))
    salience = salience.reshape(rows, -1, salience.shape[1]).mean(axis=1)
    edges = np.arange(frames + 1) * salience.shape[1] // frames
    salience = np.add.reduceat(salience, edges[:-1], axis=1) / (edges[1:] - edges[:-1])
    padded = np.concatenate([salience[:1], salience, salience[-1:]])
    weights = np.ones((rows, 3, frames), np.float32)
    weights[:, 1] = (padded[:-2] + salience + padded[2:]) / 3 + _EVEN_SALIENCE
    weights[:, 2] = np.square(salience.mean(axis=0) + _EVEN_SALIENCE / 5)
    mean, *weighted = (weights / weights.sum(axis=2, keepdims=True) @ activations).swapaxes(0, 1)
    return np.array([mean, activations.max(axis=1), *weighted])
