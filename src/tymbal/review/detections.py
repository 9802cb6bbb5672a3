"""All of a survey's detections in one array, with where and when each was made, and the verdicts so far."""

import os
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from tymbal._common.errors import SurveyError, no_such
from tymbal._common.outputs import SURVEY_FILE
from tymbal._common.progress import log
from tymbal._common.wording import count
from tymbal.audio.files import natural_key
from tymbal.data.events import EVENT
from tymbal.review.estimates import Band, Mask, RandomOrder, Rows, band_edges
from tymbal.survey.files import file_stamp, looks_present, replaced_since_scan
from tymbal.survey.recording import Recording, wall_seconds
from tymbal.survey.store import Survey
from tymbal.survey.verdicts import Detection, Verdict, Verdicts


class Detections:
    """A survey as it was when opened. A detection is known by its row in `events`, which go by recording and time.

    Attributes
    ----------
    owners
        For each detection, the place of its recording in `recordings`.
    ids
        A hash of each detection's recording, span and label. It names the detection to the page, and gives its
        place in the random order, so neither changes when the survey grows or moves.
    stale
        The places in `recordings` of those whose file has been replaced since the scan.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._stamp = file_stamp(str(Path(folder, SURVEY_FILE)))
        self.verdicts = Verdicts(folder)
        self.folder, self.info = self.verdicts.folder, self.verdicts.info
        self.recordings = self.verdicts.recordings
        with Survey(self.folder) as survey, survey.reading():
            parts = [survey.events(recording).tobytes() for recording in self.recordings]
        self.events = np.frombuffer(b"".join(parts), EVENT)
        self.owners = np.repeat(np.arange(len(parts)), [len(part) // EVENT.itemsize for part in parts])
        files, labels = _id_numbers(self.recordings)[self.owners], _hashes(self.info.classes)[self.events["label"]]
        self.ids = _ids(files, self.events["start"], self.events["end"], labels)
        self._rates_hz = np.array([each.rate_hz for each in self.recordings], float)
        self._by_id = np.argsort(self.ids)
        self._rows: dict[Detection, int] = {}
        self._random_orders: dict[str, RandomOrder] = {}
        self._stamps_checked: dict[int, str] = {}
        replaced = {each.id for each in replaced_since_scan(self.recordings)}
        self.stale = {place for place, each in enumerate(self.recordings) if each.id in replaced}
        if self.stale:
            log.warning(
                f"Left out {count(len(self.stale), 'recording')} that another sound has replaced since the scan, such "
                f"as {self.recordings[min(self.stale)].name}. Scan again or, if the audio has moved, give --audio."
            )

    def outdated(self) -> bool:
        """Whether the survey has been scanned into, or has found its audio elsewhere, since it was opened."""
        return file_stamp(str(self.folder / SURVEY_FILE)) != self._stamp

    def counts(self) -> dict[str, int]:
        """The number of detections of each class that has any."""
        counts = np.bincount(self.events["label"]).tolist()
        return {label: count for label, count in zip(self.info.classes, counts, strict=False) if count}

    def recording(self, row: int) -> Recording:
        return self.recordings[self.owners[row]]

    def detection(self, row: int) -> Detection:
        start, end, label, *_ = self.events[row].item()
        return Detection(self.recording(row).path, start, end, self.info.classes[label])

    def edges_hz(self, rows: slice | list[int]) -> NDArray[np.float64]:
        """A row of these detections' bottoms, and one of their tops."""
        return self.info.edges_hz(self.events[rows], self._rates_hz[self.owners[rows]])

    def rows_with(self, ids: NDArray[np.uint64]) -> Rows:
        """The row of each id, or -1."""
        if not len(self.ids):
            return np.full(len(ids), -1)
        rows = self._by_id[np.searchsorted(self.ids, ids, sorter=self._by_id) % len(self.ids)]
        return np.where(self.ids[rows] == ids, rows, -1)

    def judged(self) -> dict[int, Verdict]:
        """The standing verdicts by row. One is left out if a later scan of its recording gave another result."""
        self.verdicts.refresh()
        given = self.verdicts.given
        return {row: verdict for row, verdict in zip(self.rows_of(given), given.values(), strict=True) if row >= 0}

    def rows_of(self, detections: Collection[Detection]) -> list[int]:
        """The row of each, or -1."""
        if new := [each for each in detections if each not in self._rows]:
            paths, starts, ends, labels = zip(*new, strict=True)
            files = _id_numbers(self.verdicts.by_path[path] for path in paths)
            rows = self.rows_with(_ids(files, np.array(starts), np.array(ends), _hashes(labels)))
            self._rows.update(zip(new, rows.tolist(), strict=True))
        return [self._rows[each] for each in detections]

    def of_class(self, label: str) -> Rows:
        if label not in self.info.classes:
            raise SurveyError(f"{self.folder}: {no_such('class', label, self.info.classes)}")
        return np.flatnonzero(self.events["label"] == self.info.classes.index(label))

    def random_order(self, label: str) -> RandomOrder:
        """The order in which the class is sampled, without `stale` recordings or what a search has learned from."""
        if label not in self._random_orders:
            rows = self.of_class(label)
            rows = rows[self.intact[rows] & ~np.isin(rows, self.rows_of(self.verdicts.learned))]
            rows = rows[np.argsort(self.ids[rows])]
            scores = self.events["score"][rows]
            edges = band_edges(scores).tolist() if len(rows) else []
            bands = np.searchsorted(edges[1:], scores, "right")
            turns = np.zeros(len(rows), int)
            for band, size in enumerate(np.bincount(bands)):
                turns[bands == band] = np.arange(size)
            order = np.lexsort([_mixed(self.ids[rows]), turns])
            self._random_orders[label] = RandomOrder(rows[order], bands[order], edges)
        return self._random_orders[label]

    def sample(self, label: str, judged: dict[int, Verdict]) -> list[Band]:
        """The class's bands of scores, with what the random sample has found in each."""
        return self.random_order(label).tally(judged)

    def notice_replaced(self, rows: Iterable[int]) -> bool:
        """Add to `stale` any file of these detections that holds another sound by now. Returns whether any does."""
        places = {int(self.owners[row]) for row in rows} - self.stale
        replaced = {place for place in places if self._is_replaced(place)}
        if replaced:
            self.stale |= replaced
            self._random_orders.clear()
        return bool(replaced)

    def _is_replaced(self, place: int) -> bool:
        """This is asked at every step, so a file is read in full only if it looks different or has just changed."""
        recording, checked = self.recordings[place], self._stamps_checked.get(place)
        stamp = self._stamps_checked[place] = file_stamp(recording.path)
        if stamp == checked or (checked is None and looks_present(recording)):
            return False
        return bool(replaced_since_scan([recording]))

    @property
    def intact(self) -> Mask:
        """For each detection, whether its file still holds the sound that was scanned, as far as is known."""
        intact = np.ones(len(self.recordings), bool)
        intact[list(self.stale)] = False
        return intact[self.owners]

    @cached_property
    def sites(self) -> list[str]:
        return sorted({recording.site for recording in self.recordings}, key=natural_key)

    @cached_property
    def site_numbers(self) -> Rows:
        """Each detection's place in `sites`."""
        numbers = {site: number for number, site in enumerate(self.sites)}
        return np.array([numbers[recording.site] for recording in self.recordings], np.intp)[self.owners]

    @cached_property
    def wall_s(self) -> NDArray[np.float64]:
        """When each detection starts on its recorder's clock, in seconds from 1970; NaN if that is unknown."""
        return wall_seconds(self.recordings)[self.owners] + self.events["start"]

    @cached_property
    def day_numbers(self) -> NDArray[np.float64]:
        return self.info.day_numbers(self.wall_s)


def _id_numbers(recordings: Iterable[Recording]) -> NDArray[np.uint64]:
    return np.array([int(each.id, 16) for each in recordings], np.uint64)


def _hashes(texts: Any) -> NDArray[np.uint64]:
    return np.array([xxhash.xxh3_64_intdigest(text.encode("utf-8", "surrogatepass")) for text in texts], np.uint64)


def _ids(files: NDArray[Any], starts: NDArray[Any], ends: NDArray[Any], labels: NDArray[Any]) -> NDArray[np.uint64]:
    return _mixed(_mixed(_mixed(files ^ starts.view(np.uint64)) ^ ends.view(np.uint64)) ^ labels)


def _mixed(values: NDArray[Any]) -> NDArray[Any]:
    """SplitMix64's scrambling, after which each bit depends on all that went in."""
    values = (values ^ (values >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> 27)) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> 31)
