"""Raven selection tables."""

import itertools
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from tymbal.data.tables import write_tabbed
from tymbal.errors import DataError

_WRITTEN = (
    *("Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)"),
    *("Begin Path", "File Offset (s)", "Annotation", "Score"),
)


def write_raven(events: pd.DataFrame, path: str | Path, durations: Mapping[str, float] | None = None) -> None:
    """Write a selection table, in order of time.

    Parameters
    ----------
    events
        `file`, `start`, `end`, `label`, `score`, `low_hz`, `high_hz` and `channel` (from 1).
        An undefined frequency is written as 0.
    durations
        For several recordings: the seconds in each, in the order in which Raven is to open them.
        Begin and End Time then count from the start of the first.
    """
    files = [str(file) for file in events["file"]]
    durations = dict.fromkeys(files[:1], 0.0) if durations is None else durations
    origins = dict(zip(map(str, durations), itertools.accumulate(durations.values(), initial=0.0), strict=False))
    if unplaced := set(files) - origins.keys():
        raise DataError(f"{path}: a table of several recordings needs the duration of each, such as {min(unplaced)}.")
    origin = pd.Series([origins[file] for file in files], events.index, float)
    rows = pd.DataFrame(
        {
            "view": "Spectrogram 1",
            "channel": events["channel"].fillna(1).astype(int).clip(lower=1),
            "begin": origin + events["start"],
            "end": origin + events["end"],
            **{bound: events[bound].astype(float).fillna(0).round(1) for bound in ("low_hz", "high_hz")},
            "path": files,
            "offset": events["start"].astype(float),
            "label": events["label"],
            "score": events["score"].astype(float).round(4),
        }
    ).sort_values("begin", kind="stable")
    write_tabbed([_WRITTEN, *((at, *row) for at, row in enumerate(rows.itertuples(index=False), 1))], path)
