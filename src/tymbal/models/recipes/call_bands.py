"""The band in which each class calls."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tymbal.data.clips import Clip
from tymbal.data.folds import interleave_classes
from tymbal.data.marks import calls
from tymbal.dsp.class_band import class_band
from tymbal.dsp.profiles import rising_band_hz
from tymbal.dsp.prominence import Band
from tymbal.graph.fitting import Training
from tymbal.graph.route import Decode
from tymbal.graph.runner import Runner
from tymbal.graph.steps.measurements import StandingOut

BAND = ["low_hz", "middle_hz", "high_hz"]
# How many examples are measured: so many in all, within these limits for a class. More give steadier bands, but at
# these the search takes about a twentieth of the time of training `fast`.
_EXAMPLES, _EXAMPLES_EACH = 160, (16, 48)
_Span = tuple[int, float, float]  # a clip's place, and times within it


def calls_in(clips: pd.DataFrame) -> pd.DataFrame:
    """A row for each call: its `label`, its `duration_s` and a `BAND` that a front end must hold.

    That is its class's marked band, or else that of all the sound in its clip.
    """
    rows, marked = [], _marked_bands(clips)
    for own, duration_s, *band in clips[["marks", "duration_s", *BAND]].to_numpy().tolist():
        rows += [
            (mark.label, min(duration_s, mark.end_s) - mark.start_s, *marked.get(str(mark.label), band))
            for mark in calls(own)
        ]
    return pd.DataFrame(rows, columns=["label", "duration_s", *BAND])


def class_bands(clips: Sequence[Clip], table: pd.DataFrame, runner: Runner) -> dict[str, list[float]]:
    """The usual bottom, middle and top of each class's calls, from clips and their rows of `Dataset.table`.

    A class with no marked band is found by how it differs from the others and from its own background. If nothing
    stands out it gets the whole spectrum. Images have no bands.
    """
    bands = _marked_bands(table)
    if table["rate_hz"].notna().all() and any(mark.label not in bands for own in table["marks"] for mark in calls(own)):
        return _found_bands(clips, table, runner) | bands
    return bands


def learned_bands(training: Training) -> NDArray[np.float64]:
    """The `class_bands` of a model, from its training clips alone, with a row for each class."""
    bands = class_bands(training.clips, training.table, training.runner)
    return np.array([bands.get(label, [0, 0, 0]) for label in training.classes], float)


def _marked_bands(table: pd.DataFrame) -> dict[str, list[float]]:
    """The band of each class that has boxes, or timed calls that rise above the sound on either side of them."""
    marks = defaultdict(list)
    for own in table["marks"]:
        for mark in calls(own):
            marks[str(mark.label)].append(mark)
    bands = {}
    for label, own in marks.items():
        boxes = [mark.band_hz for mark in own if mark.band_hz]
        contrasts = np.array([mark.contrast_db for mark in own if mark.contrast_db])
        if np.isfinite(usual := np.median(boxes, axis=0) if boxes else rising_band_hz(contrasts)).all():
            bands[label] = usual.tolist()
    return bands


def _found_bands(clips: Sequence[Clip], table: pd.DataFrame, runner: Runner) -> dict[str, list[float]]:
    examples = _examples(table)
    parts = [_part(clips[place], start_s, end_s) for place, start_s, end_s in examples]
    (measured,), failures = runner.attempt([StandingOut(sound=Decode())], parts)
    read = [span for at, span in enumerate(examples) if at not in failures]
    rates_hz, bands = table["rate_hz"].to_numpy()[[place for place, _, _ in read]], {}
    for label in set().union(*(examples[span] for span in read)):
        is_own = np.array([label in examples[span] for span in read])
        top_hz = rates_hz[is_own].max() / 2
        bands[label] = np.minimum(class_band(measured, is_own) or Band.everything(top_hz), top_hz).tolist()
    return bands


def _examples(table: pd.DataFrame) -> dict[_Span, set[str]]:
    """Some spans of each class and some clips of none, from as many groups as can be, with the labels of each."""
    labels: dict[_Span, set[str]] = defaultdict(set)
    spans: dict[str | None, list[_Span]] = defaultdict(list)
    for place, own in enumerate(table["marks"]):
        for mark in calls(own):
            labels[span := (place, mark.start_s, mark.end_s)].add(str(mark.label))
            spans[mark.label].append(span)
        if not calls(own):
            spans[None].append((place, 0, math.inf))
    groups, each = table["group_id"].to_numpy(), np.clip(_EXAMPLES // len(spans), *_EXAMPLES_EACH)
    chosen = []
    for own in spans.values():
        by_turns = interleave_classes(groups[[place for place, _, _ in own]], seed=0)
        chosen += [own[at] for at in by_turns[:each]]
    return {span: labels[span] for span in chosen}


def _part(clip: Clip, start_s: float, end_s: float) -> Clip:
    if end_s < math.inf:
        return replace(clip, start_s=clip.start_s + start_s, end_s=clip.start_s + end_s)
    return replace(clip, start_s=clip.start_s + start_s) if start_s else clip
