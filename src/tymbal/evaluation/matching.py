"""Running detectors over annotated test recordings, and matching what they find with the marks."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tymbal import audio
from tymbal._common.progress import progress
from tymbal.data.clips import Clip
from tymbal.data.events import ScoredSpans, joined
from tymbal.data.marks import Mark, Marks, calls, presence
from tymbal.data.pairing import overlapping_pairs
from tymbal.data.tally import Tally
from tymbal.datasets.dataset import Dataset
from tymbal.evaluation.events import EventEvaluation
from tymbal.evaluation.outcomes import call_table, detection_table
from tymbal.evaluation.sequences import syllable_errors
from tymbal.graph.detector import Detector
from tymbal.graph.runner import Runner
from tymbal.graph.workers import cores

_CANDIDATE = 0.1  # the least score that a report's curves go down to; a lower one lists far more events
_WHOLLY = 0.99  # of a chunk; the rest allows for rounding at its ends
_NEARLY_ALL = 0.95  # of the checked time; a class that is marked in more has too little left to be wrong in


class Tested(NamedTuple):
    """One recording under one detector."""

    rows: list[int]  # its tested chunks
    split: str
    peaks: dict[str, float]
    candidates: pd.DataFrame
    detections: pd.DataFrame
    calls: pd.DataFrame


def try_detector(detector: Detector, dataset: Dataset, rows: Iterable[int], split: str, runner: Runner) -> list[Tested]:
    """Scan each recording whole, exactly as `detect` does, and score the parts of it that these rows name."""
    recordings = defaultdict(list)
    for row in rows:
        clip = dataset.clips[row]
        recordings[clip.source, clip.channel, clip.expansion].append(row)
    test = partial(_test_recording, detector, dataset, split, threads=-(-cores() // max(len(recordings), 1)))
    tested = []
    with progress("Testing recordings", len(recordings)) as advance:
        for recording in runner.map(test, list(recordings.values())):
            tested.append(recording)
            advance(1)
    return tested


def _test_recording(detector: Detector, dataset: Dataset, split: str, rows: list[int], threads: int) -> Tested:
    """A call or an event belongs to the first tested chunk that it overlaps. One that overlaps none is left out."""
    chunks, thresholds = dataset.table.iloc[rows], detector.thresholds()
    times = np.column_stack([chunks["start"], chunks["end"].fillna(chunks["start"] + chunks["duration_s"])])
    spans = _scan(detector, dataset.clips[rows[0]], int(chunks["rate_hz"].iloc[0]), threads)
    tally = Tally(spans, _rejoined(chunks["marks"], times.tolist()), detector.classes, detector.scanner.tolerance_s)

    def placed(table: pd.DataFrame) -> pd.DataFrame:
        own, places = overlapping_pairs(table[["start", "end"]].to_numpy(), times)
        clips = np.full(len(table), len(dataset.clips))
        np.minimum.at(clips, own, np.array(rows)[places])
        return table.assign(clip=clips, split=split)[clips < len(dataset.clips)]

    matches, lenient = tally.match(thresholds), tally.match(np.where(np.isfinite(thresholds), _CANDIDATE, np.inf))
    return Tested(
        rows,
        split,
        dict(zip(detector.classes, tally.peaks.tolist(), strict=True)),
        placed(detection_table(tally, lenient, thresholds)),
        placed(detection_table(tally, matches, thresholds)),
        placed(call_table(tally, matches, thresholds)),
    )


def _rejoined(chunks: Iterable[Marks], times: Sequence[Sequence[float]]) -> Marks:
    """The chunks' marks timed from the start of the recording, with each call that an edge cut made one again."""
    marks: list[Mark] = []
    cut: dict[Any, list[int]] = defaultdict(list)  # the places of calls that reach an edge, by edge, label and band
    for own, (first_s, last_s) in zip(chunks, times, strict=True):
        for mark in own:
            end_s, place = min(first_s + mark.end_s, last_s), len(marks)
            if mark.value == 1 and mark.start_s == 0 and (begun := cut[first_s, mark.label, mark.band_hz]):
                place = begun.pop()
                marks[place] = marks[place]._replace(end_s=end_s)
            else:
                marks.append(mark._replace(start_s=first_s + mark.start_s, end_s=end_s))
            if mark.value == 1 and math.isclose(end_s, last_s, rel_tol=1e-12):
                cut[last_s, mark.label, mark.band_hz].append(place)
    return tuple(marks)


def _scan(detector: Detector, clip: Clip, rate_hz: int, threads: int) -> ScoredSpans:
    """The scores of the whole recording that the clip is part of. Only they are held, and not its sound."""
    assert isinstance(clip.source, Path)
    sounds = audio.stream(clip.source, channel=clip.channel, expansion=clip.expansion)
    return joined(list(detector.scan(sounds, rate_hz, threads=threads)))


def pooled(
    tested: Sequence[Tested], dataset: Dataset, classes: Sequence[str], min_recordings: int, **about: Any
) -> EventEvaluation:
    """Join the recordings. A class that a detector never learned scores 0.

    `about` has the evaluation's other fields, such as `name`, `protocol` and `cautions`.
    """
    table, sizes = dataset.table, [len(each.rows) for each in tested]
    chunks = with_checked_time(table.iloc[np.concatenate([each.rows for each in tested])]).reset_index(drop=True)
    chunks["split"] = np.repeat([each.split for each in tested], sizes)
    keys = [chunks["split"], chunks["file"]]
    truth = pd.DataFrame(presence(chunks["marks"].tolist(), classes)).groupby(keys, sort=False).max()
    peaks = pd.DataFrame([each.peaks for each in tested]).reindex(columns=list(classes)).fillna(0)
    peaks = peaks.loc[peaks.index.repeat(sizes)].reset_index(drop=True)
    heard = (truth.groupby(level="file").max() == 1).sum().to_numpy()
    unjudgeable = without_negatives(chunks)

    def gathered(part: str) -> pd.DataFrame:
        frame = pd.concat([getattr(each, part) for each in tested], ignore_index=True)
        frame.insert(0, "file", table["file"].to_numpy()[frame["clip"]])
        return frame

    def judged(frame: pd.DataFrame) -> pd.DataFrame:
        return frame.assign(right=frame["right"].mask(frame["label"].isin(unjudgeable)))

    marked, detections = gathered("calls"), gathered("detections")
    marked["syllable_error"], detections["syllable_error"] = syllable_errors(marked, detections)
    result = EventEvaluation(
        **about,
        data=dataset.name,
        classes=tuple(classes),
        tested=chunks.groupby(["split", "file"], sort=False, as_index=False).agg(
            group_id=("group_id", "first"), checked_s=("checked_s", "sum"), partial=("partial", "any")
        ),
        truth=truth.to_numpy(),
        peaks=peaks.groupby(keys, sort=False).max().to_numpy(),
        candidates=judged(gathered("candidates")),
        detections=judged(detections),
        calls=marked,
        without_negatives=unjudgeable,
        clips=dataset.clips,
        counted=tuple(
            label
            for label, number in zip(classes, heard, strict=True)
            if number >= min_recordings and label not in unjudgeable
        ),
        min_recordings=min_recordings,
        unreadable=dataset.unreadable,
    )
    return replace(result, cautions=(*result.cautions, *result.scoring_cautions()))


def with_checked_time(chunks: pd.DataFrame) -> pd.DataFrame:
    """These rows of `Dataset.table` with `checked_s`, the time that some mark covers, and whether that is `partial`."""
    checked_s = np.array([*map(_covered_s, chunks["marks"], chunks["duration_s"])])
    return chunks.assign(checked_s=checked_s, partial=checked_s < _WHOLLY * chunks["duration_s"])


def without_negatives(chunks: pd.DataFrame) -> tuple[str, ...]:
    """The classes whose own calls are all that was checked, so that none of their false alarms could be seen."""
    called_s: dict[str, float] = defaultdict(float)
    for own, duration_s in zip(chunks["marks"], chunks["duration_s"], strict=True):
        for call in calls(own):
            called_s[str(call.label)] += min(call.end_s, duration_s) - call.start_s
    most_s = _NEARLY_ALL * chunks["checked_s"].sum()
    return tuple(sorted(label for label, seconds in called_s.items() if seconds > most_s))


def _covered_s(marks: Marks, duration_s: float) -> float:
    spans = np.array(sorted(mark[:2] for mark in marks), float).reshape(-1, 2).clip(0, duration_s)
    reached = np.maximum.accumulate(np.r_[0, spans[:, 1]])
    return float(np.maximum(spans[:, 1] - np.maximum(spans[:, 0], reached[:-1]), 0).sum())
