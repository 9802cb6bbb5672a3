"""Adding the verdicts of reviewed surveys to the user's labels."""

import math
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import pandas as pd

from tymbal._common.progress import log
from tymbal._common.wording import count, some
from tymbal.audio import probe_if_readable
from tymbal.data.marks import is_background
from tymbal.data.spellings import merge_spellings
from tymbal.survey.verdicts import read_verdicts

_MOST_WIDENING = 3  # a shorter verdict stays as it is, since widened it would speak mostly of what nobody heard
_TIMED_CLIPS = 50  # whose headers are read to find the typical length


def with_verdicts(
    labels: pd.DataFrame, reviews: Sequence[str | os.PathLike[str]], timed: bool, keep_case: bool
) -> pd.DataFrame:
    """The rows of `read_labels`, and after them those of the verdicts in these surveys."""
    folders = [reviews] if isinstance(reviews, str | os.PathLike) else reviews
    added = pd.concat([read_verdicts(Path(folder)) for folder in folders], ignore_index=True)
    if not timed:
        added = _as_long_as(labels, added)
    if "fold" in labels:
        log.warning("Verdicts belong to no fold, so the fold column is not used.")
        labels = labels.drop(columns="fold")
    joined = pd.concat([labels, added], ignore_index=True).fillna({"group": ""})
    joined["label"] = merge_spellings(joined["label"].tolist(), "With the verdicts, the labels", log.warning, keep_case)
    log.info(f"Verdicts add {count((~added['absent']).sum(), 'call')} and {count(added['absent'].sum(), 'absence')}.")
    known, judged = joined["label"][: len(labels)], joined["label"][len(labels) :][~added["absent"].to_numpy()]
    sizes = judged[~judged.isin(known) & ~judged.map(is_background).astype(bool)].value_counts()
    if len(sizes):
        log.warning(f"New classes from the verdicts: {some(f'{label} ({size})' for label, size in sizes.items())}.")
    return joined


def _as_long_as(clips: pd.DataFrame, verdicts: pd.DataFrame) -> pd.DataFrame:
    """The verdicts, each widened to a typical clip, which is what the model scored in the scan.

    A detection is trimmed to its sound. Left so, a model would learn only that tightly cut clips are wrong.
    """
    sample = clips.iloc[:: 1 + len(clips) // _TIMED_CLIPS].reindex(columns=["file", "start", "end", "expansion"])
    ends_s = sample["end"].astype(float).fillna(_lengths_s(sample))
    typical_s = (ends_s - sample["start"].astype(float).fillna(0)).median()
    lengths_s = _lengths_s(verdicts.reindex(columns=["file", "expansion"]))
    short = (verdicts["end"] - verdicts["start"]).between(typical_s / _MOST_WIDENING, typical_s) & lengths_s.notna()
    starts = ((verdicts["start"] + verdicts["end"] - typical_s) / 2).clip(upper=lengths_s - typical_s).clip(lower=0)
    ends = (starts + typical_s).clip(upper=lengths_s)
    return verdicts.assign(start=starts.where(short, verdicts["start"]), end=ends.where(short, verdicts["end"]))


def _lengths_s(rows: pd.DataFrame) -> pd.Series:
    """The length of each row's recording; NaN if its header does not say."""

    @cache
    def length_s(file: str, expansion: float) -> float:
        header = probe_if_readable(file, expansion or None)
        return (header and header.expected_s) or math.nan

    return pd.Series([*map(length_s, rows["file"], rows["expansion"].astype(float).fillna(0))], rows.index, float)
