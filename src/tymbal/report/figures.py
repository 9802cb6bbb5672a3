"""The figures of an evaluation."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from tymbal.data.annotations import BACKGROUND
from tymbal.report.charts import WIDTH, Box, cells, key, room_for, row_names, shortened, svg, text
from tymbal.report.markup import Html, figure, tag

MOST_CLASSES = 60
_ORDERED_FROM = 13
_OTHERS = "(all others)"
_QUARTERS = [(at / 4, f"{at / 4:g}") for at in range(5)]
_LEAST_IN_BIN = 3


def interval_strip(score: float, low: float, high: float, others: dict[str, float]) -> Html:
    """A score and its interval on a scale from 0 to 100%, with other scores named above it."""
    box = Box(16, 20, WIDTH - 36, 16)
    marks = [
        [box.line([at, at], [0, 1.2], "axis"), text(box.x(at), 8, f"{name} {at:.1%}", _anchor(at), "soft")]
        for name, at in others.items()
    ]
    return svg(
        WIDTH,
        54,
        f"{score:.1%}, with a 95% interval from {low:.1%} to {high:.1%}",
        box.rect("wash"),
        box._replace(left=box.x(low), width=(high - low) * box.width).rect("blue pale"),
        marks,
        box.dot(score, 0.5, 6, "blue", f"{score:.1%}"),
        box.x_ticks((at / 10, f"{at / 10:.0%}") for at in range(11)),
    )


def confusion_matrix(pairs: pd.DataFrame, rows_are: str, columns_are: str, counted: str, by_column: bool) -> Html:
    """From a table of pairs: the name of the row, that of the column, and a count. Shades are shares of a row."""
    truth, predicted, numbers = (pairs.iloc[:, at].to_numpy() for at in range(3))
    codes, names = pd.factorize(np.concatenate([truth, predicted]), sort=True)
    rows, columns = codes.reshape(2, -1)
    wrong = numbers * (rows != columns)
    involved = np.bincount(codes, np.tile(wrong, 2))
    kept = np.sort(np.argsort(-involved, kind="stable")[:MOST_CLASSES])
    places = np.full(len(names), len(kept))
    places[kept] = np.arange(len(kept))
    counts = np.zeros((len(kept) + 1,) * 2, int)
    np.add.at(counts, (places[rows], places[columns]), numbers)
    counts[-1, -1] = 0
    shares = counts / np.maximum(counts.sum(axis=0 if by_column else 1, keepdims=True), 1)
    caption = f"Numbers are {counted}; shades are shares of each {'column' if by_column else 'row'}."
    order = np.arange(len(kept))
    if len(kept) >= _ORDERED_FROM:
        order = _alike_together(shares[:-1, :-1])
        caption += " Classes that are confused lie side by side."
    order = order[np.argsort(names[kept[order]] == BACKGROUND, kind="stable")]
    labels = names[kept[order]].tolist()
    if len(kept) < len(names):
        order, labels = np.append(order, len(kept)), [*labels, _OTHERS]
        caption += f" These are the {len(kept)} most confused of {len(names):,} classes; confusions.csv has all."
    picked = np.ix_(order, order)
    return figure(_matrix(counts[picked], shares[picked], labels, rows_are, columns_are), caption)


def precision_recall(truth: NDArray[Any], scores: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The corners of the curve, as recalls and precisions. Items whose `truth` is NaN do not count.

    >>> [part.tolist() for part in precision_recall(np.array([1, 0, 0, 1]), np.array([0.9, 0.8, 0.7, 0.6]))]
    [[0.0, 0.5, 0.5, 1.0], [1.0, 1.0, 0.5, 0.5]]
    """
    own, known = np.sort(scores[truth == 1]), np.sort(scores[~np.isnan(truth)])
    cuts = np.unique(own)[::-1]
    hits, taken = (len(part) - part.searchsorted(cuts) for part in (own, known))
    return np.repeat(np.append(0, hits / len(own)), 2)[1:-1], np.repeat(hits / taken, 2)


def reliability(truth: NDArray[Any], scores: NDArray[Any], bins: int) -> NDArray[Any]:
    """For each bin of score with enough items: the mean score, the share that is true, and the number.

    >>> reliability(np.array([1, 1, 0, 1, np.nan]), np.array([0.5, 0.75, 0.75, 1, 1]), 2).tolist()
    [[0.75, 0.75, 4.0]]
    """
    truth, scores = truth[~np.isnan(truth)], scores[~np.isnan(truth)]
    places = np.minimum(scores * bins, bins - 1).astype(int)
    sums = np.column_stack([np.bincount(places, part, bins) for part in (scores, truth, None)])
    sums = sums[sums[:, 2] >= _LEAST_IN_BIN]
    return np.column_stack([sums[:, :2] / sums[:, 2:], sums[:, 2]])


def class_panel(name: str, remark: str, curve: tuple[NDArray[Any], NDArray[Any]], points: NDArray[Any]) -> Html:
    """One class's precision against recall, beside its calibration."""
    left, right = Box(12, 5, 82, 82), Box(108, 5, 82, 82)
    recalls, precisions = curve
    spaced = (
        np.diff(np.floor(recalls * left.width), prepend=-1) + np.diff(np.floor(recalls * left.width), append=1e9) > 0
    )
    drawing = svg(
        196,
        102,
        f"Precision against recall, and calibration, for {name}",
        [box.rect("wash") for box in (left, right)],
        left.y_ticks([(0, "0"), (1, "1")]),
        left.line(recalls[spaced], precisions[spaced], "curve"),
        _calibration(right, points, 3.2),
        [
            text(box.x(0.5), box.y(0) + 8, words, "middle", "soft tiny")
            for box, words in [(left, "precision by recall"), (right, "right by score")]
        ],
    )
    return tag("figure", tag("figcaption", tag("b", name, title=name), tag("span", remark)), drawing)


def calibration_plot(points: NDArray[Any], score_is: str) -> Html:
    box = Box(48, 8, 260, 260)
    rules = [[box.line([0, 1], [at, at], "rule"), box.line([at, at], [0, 1], "rule")] for at, _ in _QUARTERS]
    axes = [box.x_ticks(_QUARTERS), box.y_ticks(_QUARTERS), box.titles(score_is, "Share that is right", 40)]
    return svg(318, 306, "Calibration", rules, axes, _calibration(box, points, 7))


def _calibration(box: Box, points: NDArray[Any], radius: float) -> list[Any]:
    dots = [
        box.dot(score, share, radius * min(0.3 + 0.12 * number**0.5, 1), "blue", f"{share:.0%} of {number:,.0f}")
        for score, share, number in points.tolist()
    ]
    return [box.line([0, 1], [0, 1], "dashed"), box.line(points[:, 0], points[:, 1], "curve"), dots]


def _matrix(counts: NDArray[Any], shares: NDArray[Any], names: Sequence[str], rows_are: str, columns_are: str) -> Html:
    size, margin = len(names), room_for(names) + 18
    cell = min((WIDTH - margin - 4) // size, 42)
    box, right = Box(margin, round(margin), cell * size, cell * size), np.eye(size, dtype=bool)
    edges = np.arange(size + 1) / size
    numbers = [
        text(
            box.left + (column + 0.5) * cell,
            box.top + (row + 0.5) * cell,
            [
                _brief(counts[row, column], cell),
                tag("title", f"{names[row]} as {names[column]}: {counts[row, column]:,}"),
            ],
            "middle",
            f"{'tiny' * (cell < 26)} {'white' * bool(shares[row, column] > 0.6)}".strip() or None,
        )
        for row, column in np.argwhere(counts).tolist()
    ]
    return svg(
        max(box.x(1) + 4, 420),
        box.y(0) + 28,
        "Confusion matrix",
        [[box.line([0, 1], [at, at], "rule"), box.line([at, at], [0, 1], "rule")] for at in edges],
        cells(box, shares * right, "blue"),
        cells(box, shares * ~right, "red"),
        numbers,
        row_names(box, names),
        [text(box.x((at + 0.5) / size), box.top - 6, shortened(name), turn=-90) for at, name in enumerate(names)],
        text(box.x(0.5), 7, columns_are, "middle", "strong"),
        text(7, box.y(0.5), rows_are, "middle", "strong", turn=-90),
        key(0, box.y(0) + 14, "blue", "right: 0", "100%"),
        key(212, box.y(0) + 14, "red", "wrong: 0", "100%"),
    )


def _alike_together(shares: NDArray[Any]) -> NDArray[np.intp]:
    closeness = np.sqrt(shares + shares.T)
    return leaves_list(linkage(squareform(2 - closeness, checks=False), "average", optimal_ordering=True))


def _brief(number: int, cell: float) -> str:
    return f"{number / 1000:.0f}k" if number >= (1000 if cell < 26 else 100_000) else str(number)


def _anchor(share: float) -> str:
    return "start" if share < 0.08 else "end" if share > 0.92 else "middle"
