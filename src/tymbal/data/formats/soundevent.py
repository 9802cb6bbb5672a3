"""The JSON that Whombat exports and soundevent saves: lists of recordings, clips, sounds and tags, joined by ids."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tymbal.data.annotations import BACKGROUND, UNKNOWN, Annotations, Event, Times
from tymbal.data.formats import documents

_FINISHED = {"completed", "verified"}
_ROUNDING_S = 1e-3


def fits(content: Any) -> bool:
    return isinstance(content, dict) and isinstance(content.get("data"), dict) and "collection_type" in content["data"]


def read(name: str, content: Any, label_column: str | None) -> Annotations:
    """Read the sounds of each clip or, if none has any, the clips' own tags. `label_column` is a tag's key."""
    data = content["data"]
    kind = "annotations" if data.get("clip_annotations") else "predictions"
    if not (marked_clips := data.get(f"clip_{kind}")):
        raise documents.NotRead(f"{name}: this soundevent file holds no annotations. Export the annotation project.")
    recordings, clips, sounds, marks = (
        {item["uuid"]: item for item in data.get(part) or []}
        for part in ("recordings", "clips", "sound_events", f"sound_event_{kind}")
    )
    tags = {tag["id"]: (str(tag["key"]), tag["value"]) for tag in data.get("tags") or []}
    keys = [*dict.fromkeys(key for item in marks.values() or marked_clips for key, _ in _tags(item, tags))]
    key = documents.choose(name, "tag", keys, keys, label_column)
    states = {task["clip"]: {b["state"] for b in task.get("status_badges") or []} for task in data.get("tasks") or []}

    def labels(item: Any) -> list[Any]:
        own = [value for other, value in _tags(item, tags) if other == key]
        return own[:1] if kind == "predictions" else own

    found = Annotations(name, scope="span", guessed=kind == "predictions", times=Times.STORED)
    if label_column is None and len(keys) > 1:
        found.notes.append(f"took the labels from the tag {key!r}.")
    for marked in marked_clips:
        clip, state = clips[marked["clip"]], states.get(marked["clip"], _FINISHED)
        recording = recordings[clip["recording"]]
        whole = documents.event(name, recording["path"], BACKGROUND, clip["start_time"], clip["end_time"])
        finished = bool(state & _FINISHED) and "rejected" not in state
        if not finished:
            found.note_once("in clips that are not marked as complete, unmarked time counts for nothing.")
        events = [
            documents.event(name, whole.file, label, *_bounds(sounds[marks[id]["sound_event"]]["geometry"]))
            for id in marked.get("sound_events") or []
            for label in labels(marks[id]) or [""]
        ]
        if not marks:
            own = labels(marked) or ([BACKGROUND] if finished else [])
            events = [documents.event(name, whole.file, each, whole.start, whole.end) for each in own]
            events = [event._replace(scope="clip") for event in events]
        elif not events and labels(marked):  # the call is somewhere in the clip
            events = [whole._replace(label=UNKNOWN)]
        elif finished and kind == "annotations":
            events = _with_background(events, whole, recording["duration"])
        if (expansion := float(recording.get("time_expansion") or 1)) != 1:
            found.note_once(documents.note_on_expansion(expansion))
        found.events += [documents.as_stored(event, expansion) for event in events]
    return found


def _tags(item: Any, tags: dict[Any, tuple[str, Any]]) -> list[tuple[str, Any]]:
    """The key and value of each tag. A prediction's come with scores, and the best is first."""
    scored = [each if isinstance(each, list) else [each, 1] for each in item.get("tags") or []]
    return [tags[id] for id, _ in sorted(scored, key=lambda each: -each[1])]


def _bounds(geometry: Any) -> list[float]:
    """The start and end of any shape, and its bottom and top if it has them."""
    values = np.fromiter(_flat(geometry["coordinates"]), float)
    if geometry["type"] in ("TimeStamp", "TimeInterval"):
        return [values.min(), values.max()]
    times, frequencies = values.reshape(-1, 2).T
    return [times.min(), times.max(), frequencies.min(), frequencies.max()]


def _flat(nested: Any) -> Iterator[float]:
    for item in nested if isinstance(nested, list) else [nested]:
        yield from _flat(item) if isinstance(item, list) else [float(item)]


def _with_background(events: list[Event], clip: Event, duration_s: float) -> list[Event]:
    """The events of a finished clip, saying too that the rest of it, and of no other clip, holds no call."""
    if clip.start < _ROUNDING_S and clip.end > duration_s - _ROUNDING_S:
        return [event._replace(scope="recording") for event in events or [clip]]
    gaps, reached = [], clip.start
    for start, end in [*sorted((event.start, event.end) for event in events), (clip.end, clip.end)]:
        if min(start, clip.end) > reached + _ROUNDING_S:
            gaps.append(clip._replace(start=reached, end=min(start, clip.end)))
        reached = max(reached, end)
    return events + gaps
