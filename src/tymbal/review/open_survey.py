"""A survey while its page is open, and its detections in the form that the page gets them."""

import math
import re
import threading
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from flask import abort

from tymbal.data.clips import Clip
from tymbal.data.marks import is_background
from tymbal.report.excerpts import View, excerpt
from tymbal.review.detections import Detections
from tymbal.review.likeness import Likeness
from tymbal.review.queues import Queues
from tymbal.review.serving import Json, OutOfDate
from tymbal.survey.verdicts import Detection, Verdict

_EXCERPTS_KEPT = 48


class OpenSurvey:
    """The survey that all tabs share. Requests come on several threads, so hold `lock` while using it."""

    def __init__(self, found: Detections) -> None:
        self.lock = threading.Lock()
        self.found, self.queues = found, Queues(found)
        self.alike: dict[str, list[Detection]] = {}  # what "more like this" found, by the id that it started from
        self.likeness: Likeness | None = None  # the latest search from a scan's detection
        self.render = lru_cache(_EXCERPTS_KEPT)(_render)

    def reopened(self) -> Detections:
        """The detections, read again if the survey has been scanned since they were."""
        if self.found.outdated():
            self.found = Detections(self.found.folder)
            self.queues = Queues(self.found)
        return self.found

    def like(self, id: str) -> list[int]:
        """The rows that "more like this" found for a detection."""
        if id not in self.alike:
            raise OutOfDate("That list is gone, since the matches have been ranked again. Choose an order.")
        known = [each for each in self.alike[id] if each.file in self.found.verdicts.by_path]
        return [row for row in self.found.rows_of(known) if row >= 0]

    def in_recording(self, path: str) -> list[Json]:
        found = self.reopened()
        places = [
            place for place, each in enumerate(found.recordings) if each.path == path and place not in found.stale
        ]
        rows, judged = np.flatnonzero(np.isin(found.owners, places)).tolist(), found.judged()
        return [as_json(found, row, judged.get(row)) for row in rows]

    def as_example(self, id: str) -> Json:
        """A detection as a row of labels, under any other label that its verdict gave it."""
        row = self.row(id)
        shown = as_json(self.found, row, self.found.judged().get(row))
        box = {name: shown[name] for name in ("start", "end", "low_hz", "high_hz")}
        label = shown["label"] if is_background(other := shown.get("new_label", "")) else other or shown["label"]
        return {"file": self.found.recording(row).path, "label": label} | box

    def row(self, id: str) -> int:
        """The row of a detection that may be shown and judged. Tabs use ids, since reopening changes the rows."""
        row = int(self.found.rows_with(np.array([id_number(id)], np.uint64))[0])
        if row < 0:
            raise OutOfDate("The survey no longer has that detection, so nothing was changed.")
        self.found.notice_replaced([row])
        if self.found.owners[row] in self.found.stale:
            name = self.found.recording(row).name
            raise OutOfDate(f"{name} has been replaced since the scan, so its detections cannot be shown or judged.")
        return row


def id_number(id: str) -> int:
    return int(id, 16) if re.fullmatch("[0-9a-f]{16}", id) else abort(404, "That is not the id of a detection.")


def as_json(found: Detections, row: int, verdict: Verdict | None) -> Json:
    """A detection as the page knows it."""
    start, end, label, score, *_ = found.events[row].item()
    recording, wall_s = found.recording(row), found.wall_s[row]
    low_hz, high_hz = found.edges_hz([row]).ravel().tolist()
    return {
        "id": f"{found.ids[row]:016x}",
        "file": recording.name,
        "site": recording.site,
        "time": None if math.isnan(wall_s) else str(np.datetime64(int(wall_s), "s")).replace("T", " "),
        "start": start,
        "end": end,
        "low_hz": low_hz,
        "high_hz": high_hz,
        "label": found.info.classes[label],
        "score": score,
        "similarity": found.info.classes[label] in found.info.similarities,
    } | (verdict._asdict() if verdict else {"verdict": None})


def _render(found: Detections, row: int, view: View) -> dict[str, Any]:
    """The answers for the three parts of an excerpt: its axes, its picture and its sound."""
    recording, channel = found.recording(row), found.info.settings.get("channel")
    start_s, end_s, label, *_ = found.events[row].item()
    clip = Clip(Path(recording.path), recording.path, channel=channel, expansion=recording.expansion)
    cut = excerpt(clip, start_s, end_s, found.info.bands_hz[label], view, found.edges_hz([row]).ravel().tolist())
    return {
        "excerpt": {name: getattr(cut, name) for name in ("start_s", "end_s", "fmin_hz", "fmax_hz", "speed")},
        "picture": (cut.png, {"Content-Type": "image/png"}),
        "sound": (cut.wav, {"Content-Type": "audio/wav"}),
    }
