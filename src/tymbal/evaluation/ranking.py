"""Average precision, for classes that each have a score of their own."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_RESAMPLES = 400


def average_precision(truth: NDArray[Any], scores: NDArray[Any], weights: NDArray[Any] | None = None) -> NDArray[Any]:
    """The mean, over the positives, of the precision at their score; NaN without positives.

    Items whose `truth` is NaN do not count. `weights` of shape (resamples, items) give a value for each row.

    >>> round(float(average_precision(np.array([1, 0, 1, np.nan]), np.array([0.9, 0.8, 0.7, 1.0]))), 3)
    0.833
    """
    known = np.flatnonzero(~np.isnan(truth))
    order = known[np.argsort(-scores[known], kind="stable")]
    counts = np.ones(len(order)) if weights is None else weights[:, order]
    last_of_ties = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    hits, taken = (np.cumsum(part, axis=-1)[..., last_of_ties] for part in (counts * truth[order], counts))
    gains = np.diff(hits, prepend=0)
    with np.errstate(invalid="ignore"):
        return (gains * hits / np.maximum(taken, 1)).sum(axis=-1) / gains.sum(axis=-1)


def mean_precision(truth: NDArray[Any], scores: NDArray[Any], weights: NDArray[Any] | None = None) -> NDArray[Any]:
    """cmAP: `average_precision` over those columns that have a positive, averaged; NaN if none has."""
    each = np.array([average_precision(*pair, weights) for pair in zip(truth.T, scores.T, strict=True)])
    with np.errstate(invalid="ignore"):
        return np.nansum(each, axis=0) / np.isfinite(each).sum(axis=0)


def mean_precision_interval(truth: NDArray[Any], scores: NDArray[Any], groups: NDArray[Any]) -> tuple[float, float]:
    """A 95% interval for cmAP from resampling whole groups, centred on the score itself.

    A resample repeats items, which raises average precision, so only the spread is taken from it. The lower end
    allows for one miss more than was seen, so that a perfect score on a few recordings has an interval too.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    size = groups.max() + 1
    weights = np.random.default_rng(0).multinomial(size, np.full(size, 1 / size), _RESAMPLES)[:, groups]
    resampled, score = mean_precision(truth, scores, weights), float(mean_precision(truth, scores))
    low, high = np.nanquantile(resampled, [0.025, 0.975]) - np.nanmedian(resampled) + score
    one_miss = 1 / (len(np.unique(groups[(truth == 1).any(axis=1)])) + 1)
    return float(max(min(low, score - one_miss), 0)), float(min(high, 1))
