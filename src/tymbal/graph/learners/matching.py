"""Learning a `Matcher` from a few examples, the verdicts so far, and frames of which nothing is known."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tymbal.graph.learners.calibration import fit_logistic
from tymbal.graph.steps.matching import Matcher, Sketch

_Array = NDArray[np.float32]
# Chosen under "Accuracy" in docs/search.md.
_FAMILY_WEIGHTS = 0.31, 0.09, 0.05, 0.12, 0.12  # of the kernels on a sketch's own families
_CONTEXT_WEIGHT = 0.31
_ENCODER_SHARE = 0.5  # of the whole kernel, among all the encoders; from 0.4 to 0.6 scores about the same
_RIDGE = 0.15
# The weight of all the unlabelled frames together, and the most of one, against 1 for a call. More would teach that a
# common call is none, and less would let any call pass for the class.
_UNKNOWN_WEIGHT, _MOST_UNKNOWN_WEIGHT = 50, 0.25
# The share of them that is most like the class may be its calls. Each of those counts for less, and for nothing once
# its output is so far above the others'. A larger share would lose the sounds that the class must be told from.
_SUSPECT_SHARE, _SUSPECT = 0.2, 0.1
_SLOPE, _OFFSET = 10.0, -3.0  # from an output to a similarity: a half at 0.3, where about half the matches are right
_FEWEST_VERDICTS = 5  # of each kind, to calibrate a class
THRESHOLD = 0.5


class Lesson(NamedTuple):
    """The frames of one call, or of one sound that is none."""

    points: _Array
    weights: NDArray[np.floating]
    targets: NDArray[np.floating]  # for each class: 1, 0, or NaN if the lesson says nothing of it
    source: str = ""  # for a verdict, its recording. Verdicts on one are held out together, to calibrate the scores.


class Learned(NamedTuple):
    matcher: Matcher
    directions: _Array  # (width of a row's point, classes): a linear stand-in for it, to sift a whole index with
    calibrated: list[bool]  # for each class, whether its scores are probabilities


def fit_matcher(
    sketch: Sketch,
    lessons: Sequence[Lesson],
    unknown: _Array,
    bands_hz: Sequence[Sequence[float]],
    lengths_s: Sequence[float],
) -> Learned:
    """One kernel ridge regression for each class, in which the `unknown` points are weak negatives."""
    points = np.concatenate([unknown, *(each.points for each in lessons)])
    owners = np.repeat(np.arange(-1, len(lessons)), [len(unknown), *(len(each.points) for each in lessons)])
    unknown_weight = min(_UNKNOWN_WEIGHT / max(len(unknown), 1), _MOST_UNKNOWN_WEIGHT)
    weights = np.concatenate([np.full(len(unknown), unknown_weight), *(each.weights for each in lessons)])
    by_lesson = np.array([each.targets for each in lessons], np.float32)
    targets = np.where(owners[:, None] < 0, np.float32(0), by_lesson[owners])
    shares, width, classes = kernel_weights(len(sketch.encoders)), sum(sketch.widths), targets.shape[1]
    coefficients, directions = np.zeros(targets.shape, np.float32), np.zeros((width, classes), np.float32)
    lines = []
    for label in range(classes):
        rows = _rows_for(targets[:, label], owners)
        own, wanted = points[rows], targets[rows, label]
        focused = sketch.focus(bands_hz[label])(own)
        kernel = sketch.kernel(focused, focused, shares)
        inverse = _inverse(kernel, weights[rows])
        held_out = wanted - inverse @ wanted / np.diag(inverse)
        trusted, doubted = weights[rows], held_out[: len(unknown)]
        if len(unknown):
            excess = doubted - np.quantile(doubted, 1 - _SUSPECT_SHARE)
            trusted[: len(unknown)] *= np.clip(1 - excess / _SUSPECT, 0.02, 1)
        inverse = _inverse(kernel, trusted)
        coefficients[rows, label] = inverse @ wanted
        directions[:, label] = _direction(own[:, :width], wanted, trusted, np.repeat(shares[:-1], sketch.widths))
        lines.append(_calibration(inverse, wanted, owners[rows], [each.source for each in lessons]))
    slopes, offsets = np.array([line or (_SLOPE, _OFFSET) for line in lines], np.float32).T
    matcher = Matcher(
        sketch=sketch,
        weights=shares,
        bands_hz=np.array(bands_hz, float),
        lengths_s=tuple(lengths_s),
        landmarks=points,
        coefficients=coefficients,
        slopes=slopes,
        offsets=offsets,
        thresholds=(THRESHOLD,) * classes,
    )
    return Learned(matcher, directions, [line is not None for line in lines])


def kernel_weights(encoders: int) -> tuple[float, ...]:
    """Those of a sketch's own families, of so many encoders, and of the context."""
    ours = 1 - _ENCODER_SHARE * bool(encoders)
    return (
        *(ours * weight for weight in _FAMILY_WEIGHTS),
        *(_ENCODER_SHARE / encoders for _ in range(encoders)),
        ours * _CONTEXT_WEIGHT,
    )


def _rows_for(targets: _Array, owners: NDArray[np.intp], most_negatives: int = 1200) -> NDArray[np.intp]:
    """The points that say something of a class. Negatives are thinned: solving takes the cube of their number."""
    negatives = np.flatnonzero((targets == 0) & (owners >= 0))
    thinned = negatives[:: 1 + len(negatives) // most_negatives]
    return np.union1d(np.flatnonzero((targets == 1) | (owners < 0)), thinned)


def _inverse(kernel: _Array, weights: NDArray[np.floating]) -> _Array:
    from scipy.linalg import lapack

    factor, _ = lapack.spotrf(kernel + np.diag((_RIDGE / weights).astype(np.float32)))
    upper, _ = lapack.spotri(factor)
    return upper + np.triu(upper, 1).T


def _direction(points: _Array, targets: _Array, weights: NDArray[np.floating], shares: NDArray[np.floating]) -> _Array:
    centred = points - np.average(points, axis=0, weights=weights)
    weighted = centred.T * weights
    return np.linalg.solve(weighted @ centred + np.diag(_RIDGE / shares), weighted @ targets)


def _calibration(
    inverse: _Array, targets: _Array, owners: NDArray[np.intp], sources: Sequence[str]
) -> list[float] | None:
    """The slope and offset that make outputs into the chance of a verdict of right, if there are verdicts enough."""
    coefficients, found = inverse @ targets, np.array([*sources, ""])[owners]
    outputs, verdicts = [], []
    for source in sorted(set(found) - {""}):
        rows = np.flatnonzero(found == source)
        held_out = targets[rows] - np.linalg.solve(inverse[np.ix_(rows, rows)], coefficients[rows])
        for owner in np.unique(owners[rows]):
            outputs.append(held_out[owners[rows] == owner].max())
            verdicts.append(targets[owners == owner][0])
    if min(verdicts.count(0), verdicts.count(1)) < _FEWEST_VERDICTS:
        return None
    slope, offset = fit_logistic(np.c_[outputs], np.array(verdicts), np.ones(len(outputs)), (_SLOPE, _OFFSET), (4, 2))
    return [max(slope, 1), offset]  # a slope of 0 would lose the order of the matches
