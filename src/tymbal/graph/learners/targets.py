"""What the marks of one recording ask of the network that finds calls, column by column."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tymbal.data.marks import Marks, event_roll
from tymbal.graph.steps.frames import FRAME_COLUMNS

_Array = NDArray[np.float32]
_GAP_COLUMNS = 1.5  # kept between repeats; a narrower gap could not be seen, and a wider one would move their ends


class Recording(NamedTuple):
    """(bands, columns) levels, and what is known of them."""

    levels: NDArray[np.float16]
    marks: Marks


class Targets:
    """The share of each column that a call of each class covers.

    Shares, in place of yes or no, let the network place a boundary within a column.
    """

    def __init__(self, marks: Marks, classes: Sequence[str], hop_s: float, columns: int) -> None:
        places, starts_s = {name: place for place, name in enumerate(classes)}, np.arange(columns) * hop_s
        general = [mark for mark in marks if mark.label is None]
        self._rest, self._classes = event_roll(general, [""], starts_s, starts_s + hop_s)[:, 0], len(classes)
        self.frames = -(-columns // FRAME_COLUMNS)
        rows = [(*mark[:2], places[mark.label], mark.value) for mark in marks if mark.label in places]
        table = np.array(rows, float).reshape(-1, 4)
        table[:, :2] = np.minimum(table[:, :2] / hop_s, columns)
        # Absence, then doubt, then presence, since each overrides the last; and each class's calls in order of time.
        ranks = np.nan_to_num(table[:, 3], nan=0.5)
        self._marks = table[np.lexsort([table[:, 0], table[:, 2], ranks])]
        _part_repeats(self._marks[(ranks < 1).sum() :])

    def at(self, columns: NDArray[np.intp]) -> _Array:
        """(classes, columns) shares, which are NaN where not known."""
        cover = np.repeat(self._rest[columns][None], self._classes, axis=0)
        near = (self._marks[:, 0] < columns.max() + 2) & (self._marks[:, 1] > columns.min() - 1)
        for start, end, label, value in self._marks[near].tolist():
            shares, own = np.minimum(end, columns + 1) - np.maximum(start, columns), cover[int(label)]
            if value == 1:  # even where nothing else was checked, its ends say that it is not in the next column
                np.fmax(own, np.maximum(shares, 0), out=own, where=shares > -1)
            else:
                own[shares > 0] = value
        return cover

    def by_frame(self) -> _Array:
        """(classes, frames): 1 where a call is under way, 0 where none is, and NaN where that is not known."""
        return np.ceil(in_frames(self.at(np.minimum(np.arange(self.frames * FRAME_COLUMNS), len(self._rest) - 1))))

    def empty_frames(self) -> NDArray[np.bool_]:
        """The frames that were checked and hold no call."""
        empty = self._rest == 0
        for start, end in self._marks[self._marks[:, 3] == 1, :2].tolist():
            empty[int(start) : int(end) + 1] = False
        return np.logical_and.reduceat(empty, np.arange(0, len(empty), FRAME_COLUMNS))


def in_frames(covers: _Array) -> _Array:
    """The highest share in each frame of (..., columns) shares. Without any, one that is not known makes it NaN."""
    # Maxima by halving are much quicker than along a short axis. The first passes over NaN, and the other keeps it.
    most = doubt = covers
    while most.shape[-1] > covers.shape[-1] // FRAME_COLUMNS:
        most, doubt = np.fmax(most[..., ::2], most[..., 1::2]), doubt[..., ::2] + doubt[..., 1::2]
    return np.where(most > 0, most, doubt)


def _part_repeats(calls: NDArray[np.float64]) -> None:
    """Shorten calls of one class that touch or partly overlap, in place, so that a gap lies between them."""
    first, second = calls[:-1], calls[1:]
    middles = (first[:, 1] + second[:, 0]) / 2
    close = (first[:, 2] == second[:, 2]) & (second[:, 0] - first[:, 1] < _GAP_COLUMNS)
    close &= (middles - first[:, 0] > _GAP_COLUMNS) & (second[:, 1] - middles > _GAP_COLUMNS)
    close &= (second[:, 0] > first[:, :2].mean(axis=1)) & (first[:, 1] < second[:, :2].mean(axis=1))
    first[close, 1], second[close, 0] = middles[close] - _GAP_COLUMNS / 2, middles[close] + _GAP_COLUMNS / 2
