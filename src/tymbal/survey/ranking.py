"""Finding the frames of an index that best match, in bounded memory.

A linear stand-in for the matcher sifts every row, about as fast as they are read. The matcher scores the best.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tymbal._common.progress import check_cancelled
from tymbal.graph.learners.matching import Learned
from tymbal.survey.index import Index
from tymbal.survey.recording import Recording, SurveyInfo, wall_seconds

_Array = NDArray[np.float32]
_Places = NDArray[np.intp]
_SHORTLIST, _SHORTEST_LIST = 20, 4000  # rows for each match that is wanted, and in all; more take time in proportion
_SIFTED_AT_ONCE, _CONVERTED_AT_ONCE = 200_000, 512  # rows; the latter stay in the processor's cache
# The shares of a list after which one recording's, and one site and date's, further matches count for half.
_RECORDING_SHARE, _NIGHT_SHARE = 1 / 4, 1 / 3
_UNKNOWN_FRAMES = 800  # that stand for the usual sounds. 2,000 gain half a point, and take five times as long to learn.
_UNKNOWN_RECORDINGS = 400


class Frames(NamedTuple):
    """Rows of an index."""

    owners: _Places  # places in `Archive.recordings`
    frames: NDArray[Any]
    points: _Array

    def take(self, rows: NDArray[Any]) -> "Frames":
        return Frames._make(part[rows] for part in self)


class Archive:
    """Those of a survey's recordings that an index holds."""

    def __init__(self, index: Index, recordings: Sequence[Recording], info: SurveyInfo) -> None:
        self.sketch, self._index, indexed = index.sketch, index, index.by_sound()
        self.recordings = [each for each in recordings if each.counted and each.sound in indexed]
        self._records = [indexed[each.sound] for each in self.recordings]
        self._sizes = np.array([each.detections for each in self._records], np.intp)
        dated = zip(self.recordings, info.day_numbers(wall_seconds(self.recordings)).tolist(), strict=True)
        nights = [each.id if math.isnan(day) else (each.site, day) for each, day in dated]
        numbers = {night: number for number, night in enumerate(dict.fromkeys(nights))}
        self._nights = np.array([numbers[night] for night in nights], np.intp)

    def rows(self, owner: int) -> NDArray[Any]:
        return self._index.events(self._records[owner])

    def usual(self) -> Frames:
        """Frames from all over the audio, more of those in which more stands out. The same audio gives the same."""
        rng = np.random.default_rng(0)
        order = np.argsort([each.sound for each in self.recordings], kind="stable")
        turns = rng.exponential(size=len(order)) / np.maximum(self._sizes[order], 1e-9)
        chosen = order[np.argsort(turns)[:_UNKNOWN_RECORDINGS]].tolist()
        each, parts, saliences = 1 + 3 * _UNKNOWN_FRAMES // max(len(chosen), 1), [], [np.empty(0)]
        for owner in chosen:
            rows = self.rows(owner)
            places = rng.choice(len(rows), min(each, len(rows)), replace=False)
            parts.append(self._frames(owner, rows, places))
            saliences.append(rows["salience"][places])
        weights = (np.concatenate(saliences) + 10) ** 0.3
        return self._joined(parts).take(np.argsort(rng.exponential(size=len(weights)) / weights)[:_UNKNOWN_FRAMES])

    def shortlists(self, learned: Learned, top: int, unheard: NDArray[np.bool_]) -> Iterator[Frames]:
        """For each class, the frames that may be among its `top` matches. `unheard` is (recordings, classes)."""
        size, classes = max(_SHORTLIST * top, _SHORTEST_LIST), learned.directions.shape[1]
        best = [(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0, np.float32))] * classes
        cuts = np.full(classes, -np.inf)
        for owners, places, sifted in self._sifted(learned.directions):
            for label in range(classes):
                new = np.flatnonzero((sifted[:, label] > cuts[label]) & ~unheard[owners, label])
                pool = [
                    np.r_[old, more]
                    for old, more in zip(best[label], (owners[new], places[new], sifted[new, label]), strict=True)
                ]
                priorities = self.spread(pool[0], pool[2], size)
                kept = np.argsort(-priorities, kind="stable")[:size]
                best[label] = pool[0][kept], pool[1][kept], pool[2][kept]
                cuts[label] = priorities[kept[-1]] if len(kept) == size else -np.inf
        for owners, places, _ in best:
            order = np.lexsort([places, owners])
            each_once, firsts = np.unique(owners[order], return_index=True)
            own = zip(each_once.tolist(), np.split(places[order], firsts[1:]), strict=False)
            yield self._joined([self._frames(owner, self.rows(owner), some) for owner, some in own])

    def spread(self, owners: _Places, outputs: NDArray[Any], size: int) -> NDArray[Any]:
        """The outputs, each lowered by how many better ones its recording and its night have in a list of `size`."""
        crowding = _ranks(owners, outputs) / _RECORDING_SHARE + _ranks(self._nights[owners], outputs) / _NIGHT_SHARE
        return np.minimum(outputs, outputs / (1 + crowding / size))

    def _sifted(self, directions: _Array) -> Iterator[tuple[_Places, _Places, _Array]]:
        """Batches of every row's recording, its place in that, and its linear score for each class."""
        batches = np.cumsum(self._sizes) // _SIFTED_AT_ONCE
        for owners in np.split(np.arange(len(batches)), np.flatnonzero(np.diff(batches)) + 1):
            check_cancelled()
            sizes, sifted = self._sizes[owners], [np.empty((0, directions.shape[1]), np.float32)]
            for owner in owners.tolist():
                points = self.rows(owner)["point"]
                for at in range(0, len(points), _CONVERTED_AT_ONCE):
                    sifted.append(points[at : at + _CONVERTED_AT_ONCE].astype(np.float32) @ directions)
            places = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
            yield np.repeat(owners, sizes), places, np.concatenate(sifted)

    def _frames(self, owner: int, rows: NDArray[Any], places: _Places) -> Frames:
        return Frames(np.full(len(places), owner), rows["frame"][places], self.sketch.points(rows, places))

    def _joined(self, parts: Sequence[Frames]) -> Frames:
        none = self._frames(0, np.empty(0, self.sketch.row), np.empty(0, np.intp))
        return Frames._make(map(np.concatenate, zip(none, *parts, strict=True)))


def peaks(found: Frames, outputs: _Array, apart: int) -> _Places:
    """The places of the best frames that lie at least so many apart in their recording, best first."""
    blocked: set[tuple[int, int]] = set()
    taken, spots = [], list(zip(found.owners.tolist(), found.frames.tolist(), strict=True))
    for place in np.argsort(-outputs, kind="stable").tolist():
        if spots[place] not in blocked:
            taken.append(place)
            owner, frame = spots[place]
            blocked.update((owner, near) for near in range(frame - apart + 1, frame + apart))
    return np.array(taken, np.intp)


def _ranks(groups: _Places, values: NDArray[Any]) -> _Places:
    """For each value, how many in its group are higher.

    >>> _ranks(np.array([7, 2, 7, 7]), np.array([0.1, 0.2, 0.9, 0.5])).tolist()
    [2, 0, 0, 1]
    """
    order, ranks = np.lexsort([-values, groups]), np.empty(len(values), np.intp)
    ranks[order] = np.arange(len(values)) - np.searchsorted(groups[order], groups[order])
    return ranks
