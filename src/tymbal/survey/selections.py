"""Results as files for Raven and Audacity, on the timeline that those programs show: that of each file as stored."""

import functools
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tymbal.data.spreadsheet import guard
from tymbal.survey.decimals import as_decimals
from tymbal.survey.recording import Recording
from tymbal.survey.results import Batch, Results

RAVEN_COLUMNS = (
    *("Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)"),
    *("Begin Path", "File Offset (s)", "Annotation"),
)
_DECIMALS = 9
_BREAKS = re.compile(r"[\x00-\x1f\x85\u2028\u2029]")


def write_raven(results: Results, recordings: Sequence[Recording], path: Path) -> None:
    """Write a selection table. Raven opens its recordings one after another, so times count from the first's start."""
    results, written = replace(results, recordings=recordings), 0
    channel = results.info.settings.get("channel") or 1
    origins_s = np.cumsum([0, *(_shown_s(results, each, each.seconds) for each in recordings)])
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        file.write("\t".join([*RAVEN_COLUMNS, "Score"]) + "\n")
        for batch in results.batches():
            paths = [recordings[place].path for place in batch.owners.tolist()]
            boxes, labels = _as_shown(results, batch)
            columns = raven_columns(boxes, paths, labels, channel, written + 1, origins_s[batch.owners])
            scores = as_decimals(batch.events["score"], 4)
            file.write("\n".join(map("\t".join, zip(*columns, scores, strict=True))) + "\n")
            written += len(paths)


def raven_columns(
    boxes: NDArray[np.float64],
    paths: Sequence[str],
    labels: Sequence[str],
    channel: int = 1,
    first: int = 1,
    origins_s: NDArray[np.float64] | float = 0,
) -> list[list[str]]:
    """The cells of each of `RAVEN_COLUMNS`, for selections that are numbered from `first`.

    `boxes` has a row each for the starts, ends, bottoms and tops as shown. `origins_s` says where the recording of
    each begins in Raven's sequence of files.
    """
    size = len(labels)
    numbers = as_decimals(np.concatenate([*boxes[:2] + origins_s, *boxes[2:], boxes[0]]), _DECIMALS)
    *edges, offsets = (numbers[size * row : size * (row + 1)] for row in range(5))
    selections = [*map(str, range(first, first + size))], ["Spectrogram 1"] * size, [str(channel)] * size
    return [*selections, *edges, [*map(_text, paths)], offsets, [*map(_text, labels)]]


def write_audacity(results: Results, recording: Recording, path: Path) -> None:
    """Audacity drops a fourth column, so the text is `label [score 0.93]`. A second line gives the band."""
    results = replace(results, recordings=[recording])
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        for batch in results.batches():
            boxes, labels = _as_shown(results, batch)
            edges = np.reshape(as_decimals(boxes.T.ravel(), _DECIMALS), (-1, 4)).tolist()
            for (start, end, low, high), label, score in zip(edges, labels, batch.events["score"], strict=True):
                file.write(f"{start}\t{end}\t{_text(f'{label} [score {score:.2f}]')}\n\\\t{low}\t{high}\n")


def _as_shown(results: Results, batch: Batch) -> tuple[NDArray[np.float64], list[str]]:
    """The detections' starts, ends, bottoms and tops as the programs show them, in four rows; and their labels."""
    places, firsts, sizes = np.unique(batch.owners, return_index=True, return_counts=True)
    recordings, events = [results.recordings[place] for place in places.tolist()], batch.events
    times_s = np.array([events["start"], events["end"]])
    for each, first, stop in zip(recordings, firsts.tolist(), (firsts + sizes).tolist(), strict=True):
        times_s[:, first:stop] = _shown_s(results, each, times_s[:, first:stop])
    rates_hz, expansions = np.array([(each.rate_hz, each.expansion) for each in recordings], float).repeat(sizes, 0).T
    band_hz = np.nan_to_num(results.info.edges_hz(events, rates_hz) / expansions)
    return np.vstack([times_s, band_hz]), [results.info.classes[label] for label in events["label"].tolist()]


def _shown_s(results: Results, recording: Recording, true_s: Any) -> Any:
    """As by its timeline, which takes long to make and which only a triggered recording needs."""
    if recording.listened_s < recording.seconds:
        return results.timeline(recording).shown_s(true_s)
    return true_s * recording.expansion


@functools.lru_cache(maxsize=1024)
def _text(words: str) -> str:
    """Neither program knows quoting, but a spreadsheet would take quotes off, and might find a formula under them."""
    text = str(guard(_BREAKS.sub(" ", words).strip()))
    return '"{}"'.format(text.replace('"', '""')) if text.startswith('"') else text
