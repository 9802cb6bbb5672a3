"""Scores of predictions, and their intervals."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array

_Labels = NDArray[np.intp]
_RESAMPLES = 1000
_BATCH = 100
_Z = 1.96


def class_counts(truth: _Labels, predicted: _Labels, classes: int) -> NDArray[np.intp]:
    """A (3, classes) array: clips rightly given each class, clips of it, and clips given it."""
    return np.array([np.bincount(part, minlength=classes) for part in (truth[truth == predicted], truth, predicted)])


def class_rates(counts: NDArray[Any]) -> dict[str, NDArray[np.float64]]:
    """Precision, recall and F1 from `class_counts`, which may have leading axes; NaN where undefined."""
    right, actual, given = np.moveaxis(counts, -2, 0)
    with np.errstate(invalid="ignore"):
        return {"precision": right / given, "recall": right / actual, "f1": 2 * right / (actual + given)}


def headline(counts: NDArray[Any]) -> dict[str, NDArray[np.float64]]:
    """Accuracy, and the means of recall and F1 over the classes that were tested.

    >>> counts = class_counts(np.array([0, 0, 0, 1]), np.array([0, 0, 0, 0]), 2)
    >>> {name: round(float(value), 2) for name, value in headline(counts).items()}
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
    """95% intervals for the `headline` scores, from resampling whole groups.

    None is narrower than Wilson's interval for independent clips, `sizes` of each tested class, so a perfect score
    has one too. A mean over classes is about as uncertain as its smallest classes.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    size, right = groups.max() + 1, truth == predicted
    columns = np.concatenate([truth[right], truth + classes, predicted + 2 * classes])
    rows = np.concatenate([groups[right], groups, groups])
    by_group = coo_array((np.ones(len(rows)), (columns, rows)), shape=(3 * classes, size)).tocsr()
    rng = np.random.default_rng(0)
    draws = (rng.multinomial(size, np.full(size, 1 / size), _BATCH) for _ in range(_RESAMPLES // _BATCH))
    resampled = headline(np.concatenate([(by_group @ draw.T).T for draw in draws]).reshape(-1, 3, classes))
    bounds = {}
    for name, value in headline(class_counts(truth, predicted, classes)).items():
        clips = sizes.sum() if name == "accuracy" else len(sizes) ** 2 / (1 / sizes).sum()
        low, high = np.quantile(resampled[name], [0.025, 0.975])
        centre = value + _Z**2 / (2 * clips)
        half = _Z * np.sqrt(value * (1 - value) / clips + (_Z / clips) ** 2 / 4)
        wilson = np.clip((centre + np.array([-half, half])) / (1 + _Z**2 / clips), 0, 1)
        bounds[name] = (float(min(low, wilson[0])), float(max(high, wilson[1])))
    return bounds
