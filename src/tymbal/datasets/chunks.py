"""Annotated recordings as chunks short enough to hold in memory, with the bands of their calls measured."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from tymbal import audio
from tymbal._common.errors import AudioError, DataError
from tymbal._common.progress import log
from tymbal._common.wording import count, some
from tymbal.data.arranging import with_marks
from tymbal.data.clips import Clip
from tymbal.data.marks import Marks, calls, within
from tymbal.graph.route import Decode
from tymbal.graph.runner import Runner
from tymbal.graph.steps.measurements import Contrast

_CHUNK_S = 60
_FEWEST_SAMPLES, _MOST_SAMPLES = 2**20, 2**23
_MEASURED_CALLS = 16  # of each class
# Judgements. Stricter ones would complain of sound labels.
_TOLERATED = 0.05  # the share of calls that may start past the end of their recording before the data is refused
_OVERRUN_S, _LONGEST_UNTIMED_S = 1, 15


def cut(clips: list[Clip], table: pd.DataFrame, runner: Runner) -> tuple[list[Clip], pd.DataFrame]:
    """Each recording's chunks that have any mark, with their rows. One that cannot be read stays whole."""
    chunks, rows, marks, lengths_s, durations_s, late = [], [], [], [], [], []
    for row, (clip, own, edges) in enumerate(zip(clips, table["marks"], runner.map(_edges, clips), strict=True)):
        edges = _between_calls(edges, own)
        durations_s.append(edges[-1])
        late += [(clip.name, mark.start_s, edges[-1]) for mark in calls(own) if mark.start_s >= edges[-1]]
        for start_s, end_s, inside in zip(edges, edges[1:], _dealt(own, edges), strict=False):
            if inside or len(edges) == 2:
                chunks.append(clip if len(edges) == 2 else replace(clip, start_s=start_s, end_s=end_s))
                rows.append(row)
                marks.append(inside)
                lengths_s.append(end_s - start_s)
    if late:
        name, start_s, length_s = late[0]
        problem = f"{count(len(late), 'call')} start past the end, as at {start_s:g} s in {name} ({length_s:g} s long)."
        if len(late) > _TOLERATED * sum(len(calls(own)) for own in table["marks"]):
            raise DataError(
                f"{problem} Count times from the start of each file: in true seconds in a plain table, even if the "
                "file is slowed, and in Raven or Audacity as they show it."
            )
        log.warning(f"{problem} They are left out.")
    _warn_of_long_calls(clips, table["marks"], durations_s)
    marks = _measured(chunks, marks, lengths_s, runner)
    return chunks, with_marks(table.iloc[rows], marks)


def _warn_of_long_calls(clips: list[Clip], marks: Iterable[Marks], durations_s: list[float]) -> None:
    overrunning, untimed = [], []
    for clip, own, duration_s in zip(clips, marks, durations_s, strict=True):
        if any(call.start_s < duration_s < call.end_s - _OVERRUN_S < np.inf for call in calls(own)):
            overrunning.append(clip.name)
        if _LONGEST_UNTIMED_S < duration_s < np.inf and any(call.end_s == np.inf for call in calls(own)):
            untimed.append(clip.name)
    if overrunning:
        log.warning(f"Calls run past the end of {some(overrunning)}. They are cut there.")
    if untimed:
        log.warning(
            f"A label without times says that the call lasts the whole recording. Add times for {some(untimed)}."
        )


def _edges(clip: Clip) -> list[float]:
    assert isinstance(clip.source, Path)
    try:
        header = audio.probe(clip.source, expansion=clip.expansion)
        blocks = audio.stream(clip.source, channel=clip.channel, expansion=clip.expansion, keep=True)
        frames = header.frames or sum(len(block.samples) for block in blocks)
    except AudioError:
        return [0, np.inf]
    parts = -(-frames // np.clip(_CHUNK_S * header.rate_hz, _FEWEST_SAMPLES, _MOST_SAMPLES))
    return (np.linspace(0, frames, parts + 1).round() / header.rate_hz).tolist()


def _between_calls(edges: list[float], marks: Marks) -> list[float]:
    """With each inner edge moved to the end of any call that it would cut, if that is near."""
    spans = np.array([mark[:2] for mark in calls(marks)], float).reshape(-1, 2)
    moved = list(edges)
    for place, edge in enumerate(edges[1:-1], 1):
        end_s = spans[spans[:, 0] < edge, 1].max(initial=edge)
        moved[place] = float(end_s) if end_s - edge < edges[1] / 4 else edge
    return moved


def _dealt(marks: Marks, edges: list[float]) -> list[Marks]:
    near = defaultdict(list)
    for mark in marks:
        first, stop = np.searchsorted(edges, mark[:2]).tolist()
        for part in range(max(first - 1, 0), stop + 1):
            near[part].append(mark)
    return [within(near[part], *span) for part, span in enumerate(itertools.pairwise(edges))]


def _measured(clips: list[Clip], marks: list[Marks], lengths_s: list[float], runner: Runner) -> list[Marks]:
    """Measure some calls of each class against the sound on either side, unless the annotations give their band."""
    spans = defaultdict(list)
    for place, (clip, own, length_s) in enumerate(zip(clips, marks, lengths_s, strict=True)):
        for index, mark in enumerate(own):
            side_s = (mark.end_s - mark.start_s) / 2
            if mark.value == 1 and not mark.band_hz and 0 < side_s <= min(mark.start_s, length_s - mark.end_s):
                span = clip.start_s + mark.start_s - side_s, clip.start_s + mark.end_s + side_s
                spans[mark.label].append((place, index, span))
    chosen = [each for own in spans.values() for each in own[:: -(-len(own) // _MEASURED_CALLS)]]
    around = [replace(clips[place], start_s=start_s, end_s=end_s) for place, _, (start_s, end_s) in chosen]
    (contrasts,), failures = runner.attempt([Contrast(sound=Decode())], around)
    measured = [list(own) for own in marks]
    readable = (call for at, call in enumerate(chosen) if at not in failures)
    for (place, index, _), found in zip(readable, contrasts, strict=True):
        measured[place][index] = marks[place][index]._replace(contrast_db=tuple(found.round().tolist()))
    return list(map(tuple, measured))
