"""Scores of predictions, and their 95% intervals from a bootstrap over whole groups."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array

_Labels = NDArray[np.intp]
# More resamples give steadier bounds and take longer. Each costs far more for cmAP. Both numbers are judgements.
_RESAMPLES, _CMAP_RESAMPLES = 1000, 400
_BATCH = 100  # resamples that are held in memory at once
_Z = 1.96  # standard deviations that hold 95% of a normal distribution


def class_counts(truth: _Labels, predicted: _Labels, classes: int) -> NDArray[np.intp]:
    """A (3, classes) array: the true positives, the clips of each class, and the clips predicted as it."""
    return np.array([np.bincount(part, minlength=classes) for part in (truth[truth == predicted], truth, predicted)])


def class_rates(counts: NDArray[Any]) -> dict[str, NDArray[np.float64]]:
    """Precision, recall and F1 from `class_counts`, which may have leading axes; NaN where undefined."""
    right, actual, given = np.moveaxis(counts, -2, 0)
    with np.errstate(invalid="ignore"):
        return {"precision": right / given, "recall": right / actual, "f1": 2 * right / (actual + given)}


def summary_scores(counts: NDArray[Any]) -> dict[str, NDArray[np.float64]]:
    """Accuracy, and the means of recall and F1 over the classes that were tested.

    >>> counts = class_counts(np.array([0, 0, 0, 1]), np.array([0, 0, 0, 0]), 2)
    >>> {name: round(float(value), 2) for name, value in summary_scores(counts).items()}
    {'accuracy': 0.75, 'balanced_accuracy': 0.5, 'macro_f1': 0.43}
    """
    right, actual, _ = np.moveaxis(counts, -2, 0)
    rates = class_rates(counts)
    return {
        "accuracy": right.sum(axis=-1) / actual.sum(axis=-1),
        "balanced_accuracy": rates["recall"].mean(axis=-1, where=actual > 0),
        "macro_f1": rates["f1"].mean(axis=-1, where=actual > 0),
    }


def macro_auc(targets: NDArray[Any], scores: NDArray[Any]) -> Any:
    """The area under each class's ROC curve against the rest, averaged; NaN if only one class was tested."""
    areas = []
    for truth, column in zip(targets.T, scores.T, strict=True):
        own, rest = column[truth == 1], np.sort(column[truth == 0])
        if len(own) and len(rest):
            areas.append((rest.searchsorted(own, "left") + rest.searchsorted(own, "right")).mean() / 2 / len(rest))
    return float(np.mean(areas)) if areas else np.nan


def calibration_error(truth: _Labels, probabilities: NDArray[Any]) -> float:
    """The mean gap between the top score and how often the top label is right, over ten bins of score."""
    top = probabilities.max(axis=1)
    gaps = np.bincount(np.minimum(top * 10, 9).astype(int), top - (probabilities.argmax(axis=1) == truth))
    return float(np.abs(gaps).sum() / len(truth))


def intervals(
    truth: _Labels, predicted: _Labels, groups: _Labels, classes: int, sizes: NDArray[Any]
) -> dict[str, tuple[float, float]]:
    """95% intervals for the `summary_scores`, from resampling whole groups.

    Resampling gives a perfect score an interval of no width, so each is widened to at least Wilson's interval for
    independent clips. `sizes` is the number of clips in each tested class. For a mean over classes, Wilson's interval
    uses their harmonic mean, because the smallest classes bring most of the uncertainty.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    size, right = groups.max() + 1, truth == predicted
    columns = np.concatenate([truth[right], truth + classes, predicted + 2 * classes])
    rows = np.concatenate([groups[right], groups, groups])
    by_group = coo_array((np.ones(len(rows)), (columns, rows)), shape=(3 * classes, size)).tocsr()
    rng = np.random.default_rng(0)
    draws = (rng.multinomial(size, np.full(size, 1 / size), _BATCH) for _ in range(_RESAMPLES // _BATCH))
    resampled = summary_scores(np.concatenate([(by_group @ draw.T).T for draw in draws]).reshape(-1, 3, classes))
    bounds = {}
    for name, value in summary_scores(class_counts(truth, predicted, classes)).items():
        clips = sizes.sum() if name == "accuracy" else len(sizes) ** 2 / (1 / sizes).sum()
        low, high = np.quantile(resampled[name], [0.025, 0.975])
        wilson = _wilson_interval(value, clips)
        bounds[name] = (float(min(low, wilson[0])), float(max(high, wilson[1])))
    return bounds


def _wilson_interval(share: Any, cases: float) -> NDArray[np.float64]:
    """SciPy's takes only a whole number of cases."""
    centre = share + _Z**2 / (2 * cases)
    half = _Z * np.sqrt(share * (1 - share) / cases + (_Z / cases) ** 2 / 4)
    return np.clip((centre + np.array([-half, half])) / (1 + _Z**2 / cases), 0, 1)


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
    """cmAP: the mean `average_precision` of the columns that have a positive; NaN if none has."""
    each = np.array([average_precision(*pair, weights) for pair in zip(truth.T, scores.T, strict=True)])
    with np.errstate(invalid="ignore"):
        return np.nansum(each, axis=0) / np.isfinite(each).sum(axis=0)


def mean_precision_interval(truth: NDArray[Any], scores: NDArray[Any], groups: NDArray[Any]) -> tuple[float, float]:
    """A 95% interval for cmAP from resampling whole groups, centred on the score itself.

    A resample repeats items, which biases average precision upwards, so only the spread is taken from the resamples.
    The lower end allows for one more miss than was seen, so that a perfect score on a few recordings has some width.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    size = groups.max() + 1
    weights = np.random.default_rng(0).multinomial(size, np.full(size, 1 / size), _CMAP_RESAMPLES)[:, groups]
    resampled, score = mean_precision(truth, scores, weights), float(mean_precision(truth, scores))
    low, high = np.nanquantile(resampled, [0.025, 0.975]) - np.nanmedian(resampled) + score
    one_miss = 1 / (len(np.unique(groups[(truth == 1).any(axis=1)])) + 1)
    return float(max(min(low, score - one_miss), 0)), float(min(high, 1))
