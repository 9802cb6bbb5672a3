"""Which spans of two sets overlap, and pairing them off one to one."""

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tymbal.data.marks import TOUCHING_S

UNPAIRED = -1
_Places = NDArray[np.intp]


def overlapping_pairs(first: NDArray[Any], second: NDArray[Any]) -> tuple[_Places, _Places]:
    """The places in `first` and in `second` of every two spans that more than touch.

    Each has a row of start and end for each span, in any order. The time taken grows with the spans and the pairs.

    >>> pairs = overlapping_pairs(np.array([[0, 3], [5, 6]]), np.array([[2, 4], [1, 2], [4, 5]]))
    >>> np.transpose(pairs).tolist()
    [[0, 1], [0, 0]]
    """
    earlier, later = _starting_within(first, second, "left"), _starting_within(second, first, "right")
    ones, others = np.concatenate([earlier[0], later[1]]), np.concatenate([earlier[1], later[0]])
    apart = (first[ones, 1] <= second[others, 0] + TOUCHING_S) | (second[others, 1] <= first[ones, 0] + TOUCHING_S)
    return ones[~apart], others[~apart]


def _starting_within(outer: NDArray[Any], inner: NDArray[Any], side: Any) -> tuple[_Places, _Places]:
    """Each outer span with each inner one that starts during it. With `side` "right", not those that start with it."""
    order = np.argsort(inner[:, 0], kind="stable")
    starts = inner[order, 0]
    firsts = starts.searchsorted(outer[:, 0], side)
    sizes = np.maximum(starts.searchsorted(outer[:, 1]) - firsts, 0)
    ranks = np.arange(sizes.sum()) + np.repeat(firsts + sizes - sizes.cumsum(), sizes)
    return np.repeat(np.arange(len(outer)), sizes), order[ranks]


def shared_length(first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.float64]:
    """How much each span shares with its counterpart. The last axis holds the two ends."""
    return np.maximum(np.minimum(first[..., 1], second[..., 1]) - np.maximum(first[..., 0], second[..., 0]), 0)


def intersection_over_union(first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.float64]:
    """Of each box with its counterpart; NaN if an edge is. Both have the shape (boxes, dimensions, 2).

    >>> intersection_over_union(np.array([[[0, 2], [0, 100]]]), np.array([[[1, 2], [0, 50]]])).tolist()
    [0.25]
    """
    shared = shared_length(first, second).prod(axis=1)
    return shared / (np.diff(first)[..., 0].prod(axis=1) + np.diff(second)[..., 0].prod(axis=1) - shared)


def one_to_one(ones: _Places, others: _Places, fits: NDArray[Any], size: int) -> _Places:
    """As many of these pairs as can be chosen with no member twice: the partner, or `UNPAIRED`, of each of `size` ones.

    Pairs are taken by their `fits`, the best first, and given up only where that makes room for one more. SciPy's
    matchings either take no account of the fit, or slow down as the square of a long song's syllables.

    >>> one_to_one(np.array([0, 0, 1, 2, 2]), np.array([0, 1, 0, 2, 3]), np.array([9, 1, 1, 2, 3]), 4).tolist()
    [1, 0, 3, -1]
    """
    order = np.argsort(-fits, kind="stable")
    partners, owners, choices = [UNPAIRED] * size, dict[int, int](), defaultdict(list)
    for one, other in zip(ones[order].tolist(), others[order].tolist(), strict=True):
        choices[one].append(other)
        if partners[one] == UNPAIRED and other not in owners:
            partners[one], owners[other] = other, one
    dead_ends: set[int] = set()
    for one in [one for one in choices if partners[one] == UNPAIRED]:
        other, reached_from = _path_to_free(one, choices, owners, dead_ends)
        if other == UNPAIRED:
            dead_ends.update(reached_from)  # no later change can open a way through these
        while other != UNPAIRED:
            owners[other] = owner = reached_from[other]
            partners[owner], other = other, partners[owner]
    return np.array(partners, np.intp)


def _path_to_free(
    start: int, choices: dict[int, list[int]], owners: dict[int, int], dead_ends: set[int]
) -> tuple[int, dict[int, int]]:
    """The nearest free other that a chain of exchanges leads to, or `UNPAIRED`, and who would take each on the way."""
    queue, reached_from = [start], {}
    for one in queue:
        for other in choices[one]:
            if other not in reached_from and other not in dead_ends:
                reached_from[other] = one
                if other not in owners:
                    return other, reached_from
                queue.append(owners[other])
    return UNPAIRED, reached_from
