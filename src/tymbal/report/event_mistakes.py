"""The mistakes of a detector on cards, with the marked and the found boxes drawn on them."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from tymbal._common.wording import count
from tymbal.data.annotations import BACKGROUND
from tymbal.dsp.prominence import Band
from tymbal.evaluation.events import EventEvaluation
from tymbal.evaluation.wording import PAST_ITS_CALL
from tymbal.report.listening import Mistake, Outline, cards, varied
from tymbal.report.markup import Html, note, section, tag

_CARDS = 6  # in a section
_KEY = (
    " The thick red bar is the event. Marked calls have a solid green outline and detections a dashed red one; "
    "those without a band lie along the bottom and the top."
)
_Row = dict[Any, Any]


def event_mistakes(found: EventEvaluation) -> Iterator[Html]:
    def shown(events: pd.DataFrame, words: Callable[[_Row], Any], told: str) -> Any:
        mistakes = [_mistake(found, row, words(row)) for row in varied(events, ["label", "outcome"], _CARDS)]
        return [note(told + _KEY), cards(mistakes, "unmarked?")] if mistakes else note("There are none.")

    alarms, classes = found.false_alarms.query("outcome != 'split'"), found.per_class
    told = f"The most confident of {count(len(alarms), 'false alarm')}, varied by class; mistakes.csv has all."
    yield section("Confident false alarms", shown(alarms, _alarm, told))

    misses = found.misses.query("outcome != 'merged'")
    usually_found = misses["label"].isin(classes["label"][classes["recall"] >= 0.5])
    told = f"Of {count(len(misses), 'missed call')}, the lowest scores, first of classes that are usually found."
    clearest = pd.concat([misses[usually_found], misses[~usually_found]], ignore_index=True)
    yield section("Clear misses", shown(clearest, _miss, told))

    miscounted = found.calls.query("outcome in ['merged', 'split']").drop_duplicates(["clip", "start", "label"])
    miscounted = miscounted.sort_values("score", ascending=False, kind="stable")
    told = (
        f"The clearest of {count(len(miscounted), 'call')}, one for each class in a recording; calls.csv has all. "
        "A merged call counts as missed, and each further piece of a split call as a false alarm."
    )
    yield section(
        "Merged and split calls", shown(miscounted.drop_duplicates(["clip", "label", "outcome"]), _miss, told)
    )


def _alarm(row: _Row) -> list[Any]:
    places = {BACKGROUND: "where nothing is marked", PAST_ITS_CALL: "running far past the marked call"}
    where = places.get(row["marked"], ["where ", tag("b", row["marked"]), " is marked"])
    return [tag("b", row["label"]), f" ({row['score']:.2f}) ", where]


def _miss(row: _Row) -> list[Any]:
    fates = {
        "missed": f"scored {row['score']:.2f} and needed {row['threshold']:.2f}",
        "overrun": "lies in a detection that runs far past it",
        "merged": "was merged with another call",
        "split": "was split into several detections",
    }
    return [tag("b", row["label"]), " ", fates[row["outcome"]]]


def _mistake(found: EventEvaluation, row: _Row, words: Any) -> Mistake:
    """With the calls and detections of its class, and of the one marked there, in a band that holds its own box."""
    outlines = []
    for kind, table in ("marked", found.calls[found.calls["timed"]]), ("found", found.detections):
        own = table[(table["file"] == row["file"]) & (table["split"] == row["split"])]
        own = own.loc[own["label"].isin([row["label"], row.get("marked")])]
        outlines += [Outline(kind, *each) for each in own[["label", "start", "end", "low_hz", "high_hz"]].to_numpy()]
    band_hz: Any = found.bands_hz.get(row["label"])
    if not np.isnan(middle_hz := (row["low_hz"] + row["high_hz"]) / 2):
        box = Band(row["low_hz"], middle_hz, row["high_hz"])
        band_hz = box.widened_to(Band(*band_hz)) if band_hz and band_hz[-1] else box
    clip = found.clips[row["clip"]]
    return Mistake(clip, row["start"], row["end"], band_hz, words, row.get("suspect", False), outlines)
