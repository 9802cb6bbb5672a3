"""Annotated recordings as clips of their calls and of their background, for a classifier of clips to learn from."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tymbal._common.errors import DataError
from tymbal.data.annotations import BACKGROUND
from tymbal.data.arranging import with_marks
from tymbal.data.clips import Clip
from tymbal.data.folds import interleave_classes
from tymbal.data.marks import ALL_CHECKED, Marks, calls, event_roll, overlapping
from tymbal.graph.fitting import Training
from tymbal.graph.route import Decode
from tymbal.graph.steps.measurements import PROFILE_COLUMNS, Profile
from tymbal.models.recipes.call_bands import BAND, calls_in

# Judgements, tried on the sets under "Timed events" in docs/benchmarks.md.
_MOST_MARKS = 3000  # spread over the classes; with more, a quick model would no longer be quick
_EMPTY_CLIPS = 50, 300  # the fewest and the most; between those, as many as there are calls
_QUIET_ONE_IN = 3  # where no time was checked, the quietest third counts as background; more would take calls too


class _Span(NamedTuple):
    chunk: int
    start_s: float
    end_s: float
    marks: Marks  # of the span as a clip


def cut_out(chunks: Training) -> Training:
    """A clip of each call and of each absence, and clips of background from the time between them.

    None is shorter than the median call, which is the least that the model will be shown in a scan.
    """
    rng, marked = np.random.default_rng(chunks.seed), list(_marked(chunks))
    lengths_s = np.array([span.end_s - span.start_s for span in marked if calls(span.marks)])
    if not len(lengths_s):
        raise DataError("No call lies within the recordings that are left to learn from. Mark calls in more of them.")
    usual_s, longest_s = float(np.median(lengths_s)), float(lengths_s.max())
    kinds = pd.factorize(pd.Series([(span.marks[-1].label, span.marks[-1].value) for span in marked]))[0]
    kept = np.sort(interleave_classes(kinds, chunks.seed)[:_MOST_MARKS])
    spans = [_resized(marked[place], usual_s, longest_s, chunks) for place in kept]

    checked, unmarked = _between_marks(chunks, usual_s)
    size, lengths_s = int(np.clip(len(lengths_s), *_EMPTY_CLIPS)), np.maximum(lengths_s, usual_s)
    if checked:
        spans += _drawn(checked, rng.choice(lengths_s, size), rng)
    elif unmarked:
        spans += _quietest(_drawn(unmarked, rng.choice(lengths_s, _QUIET_ONE_IN * size), rng), chunks)

    table = with_marks(_measured(spans, chunks), [span.marks for span in spans])
    # The front end is to hold the calls, and not whatever else is loud in their clips.
    bands = calls_in(table).groupby("label")[BAND].median()
    table[BAND] = bands.reindex(table["label"]).fillna(bands.median()).to_numpy()
    if table["label"].nunique() < 2:
        raise DataError(
            f"The calls of {table['label'][0]!r} fill their recordings, so there is nothing to tell them from. "
            f"Add recordings with time between the calls, or some labelled {BACKGROUND!r}."
        )
    return replace(
        chunks,
        clips=[_clip(span, chunks) for span in spans],
        table=table,
        groups=chunks.groups[[span.chunk for span in spans]],
        classes=tuple(sorted({str(call.label) for span in spans for call in calls(span.marks)})),
        held_out={},
    )


def _marked(chunks: Training) -> Iterator[_Span]:
    """The calls, each taken to be of no other class, and the spans in which one class is known to be absent."""
    for chunk, (marks, duration_s) in enumerate(zip(chunks.marks, chunks.table["duration_s"], strict=True)):
        for mark in marks:
            if mark.label is not None and mark.start_s < duration_s:
                whole = mark._replace(start_s=0, end_s=math.inf)
                own = (ALL_CHECKED, whole) if mark.value else (whole,)
                yield _Span(chunk, mark.start_s, min(mark.end_s, duration_s), own)


def _resized(span: _Span, least_s: float, most_s: float, chunks: Training) -> _Span:
    """About its middle, and within its chunk."""
    duration_s = float(chunks.table["duration_s"].iloc[span.chunk])
    length_s = min(max(span.end_s - span.start_s, least_s), most_s, duration_s)
    start_s = min(max((span.start_s + span.end_s - length_s) / 2, 0), duration_s - length_s)
    return span._replace(start_s=start_s, end_s=start_s + length_s)


def _between_marks(chunks: Training, least_s: float) -> tuple[list[_Span], list[_Span]]:
    """The stretches of at least this length that are known to hold no call, and those of which nothing is said."""
    checked, unmarked = list[_Span](), list[_Span]()
    for chunk, (marks, duration_s) in enumerate(zip(chunks.marks, chunks.table["duration_s"], strict=True)):
        edges = np.unique(np.clip([0, duration_s, *(time for mark in marks for time in mark[:2])], 0, duration_s))
        starts, ends = edges[:-1], edges[1:]
        empty = (event_roll(marks, chunks.classes, starts, ends) == 0).all(axis=1)
        spoken_of = np.zeros(len(starts), bool)
        for mark in marks:
            spoken_of |= overlapping(mark, starts, ends)
        for stretches, mask in (checked, empty), (unmarked, ~spoken_of):
            runs = edges[np.flatnonzero(np.diff(mask, prepend=False, append=False))].reshape(-1, 2).tolist()
            stretches += [_Span(chunk, start, end, (ALL_CHECKED,)) for start, end in runs if end - start >= least_s]
    return checked, unmarked


def _drawn(stretches: Sequence[_Span], lengths_s: NDArray[np.float64], rng: np.random.Generator) -> list[_Span]:
    """Spans of these lengths at random in the stretches, but only as many as would about fill them."""
    room_s = np.array([stretch.end_s - stretch.start_s for stretch in stretches])
    lengths_s, spans = lengths_s[: 1 + np.searchsorted(np.cumsum(lengths_s), room_s.sum())], []
    places = rng.choice(len(stretches), len(lengths_s), p=room_s / room_s.sum())
    for place, length_s in zip(places, np.minimum(lengths_s, room_s[places]).tolist(), strict=True):
        start_s = stretches[place].start_s + rng.random() * float(room_s[place] - length_s)
        spans.append(stretches[place]._replace(start_s=start_s, end_s=start_s + length_s))
    return spans


def _quietest(spans: Sequence[_Span], chunks: Training) -> list[_Span]:
    """Those whose peaks are lowest for their recordings, which are the least likely to hold an unmarked call."""
    by_chunk = _measured(spans, chunks)["peak"].groupby(np.array([span.chunk for span in spans]))
    return list(compress(spans, _QUIET_ONE_IN * (by_chunk.rank(method="first") - 1) < by_chunk.transform("size")))


def _measured(spans: Sequence[_Span], chunks: Training) -> pd.DataFrame:
    """Each span's row of `Dataset.table`, whose file and groups are its chunk's."""
    clips = [_clip(span, chunks) for span in spans]
    (profiles,) = chunks.runner.run([Profile(source=Decode())], clips)
    table = chunks.table.iloc[[span.chunk for span in spans]].reset_index(drop=True)
    table[PROFILE_COLUMNS] = profiles[:, : len(PROFILE_COLUMNS)]
    return table.assign(start=[clip.start_s for clip in clips], end=np.array([clip.end_s for clip in clips]))


def _clip(span: _Span, chunks: Training) -> Clip:
    chunk = chunks.clips[span.chunk]
    return replace(chunk, start_s=chunk.start_s + span.start_s, end_s=chunk.start_s + span.end_s)
