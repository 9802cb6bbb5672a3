"""The JSON of batdetect2 and its annotation tool: a record for one recording, or a list of them."""

from typing import Any

from tymbal.data.annotations import BACKGROUND, UNKNOWN, Annotations, Times
from tymbal.data.formats import documents, guesses

_NO_SPECIES = {"Bat": "", "Unknown": UNKNOWN, "Not Bat": BACKGROUND}


def fits(content: Any) -> bool:
    first = content[0] if isinstance(content, list) and content else content
    return isinstance(first, dict) and {"id", "annotation", "time_exp"} <= first.keys()


def read(name: str, content: Any, label_column: str | None) -> Annotations:
    """Read each call's `class` or, with `label_column`, its `event` or `individual`."""
    field = documents.choose(name, "label", ["class", "event", "individual"], ["class"], label_column)
    found, guessed = Annotations(name, times=Times.STORED), 0
    for record in content if isinstance(content, list) else [content]:
        if record.get("issues"):
            found.note_once("left out the recordings that are marked as having issues.")
            continue
        finished, expansion = record.get("annotated", True), float(record["time_exp"])
        for call in record["annotation"]:
            box = [call[key] for key in ("start_time", "end_time", "low_freq", "high_freq")]
            event = documents.as_stored(documents.event(name, record["id"], call[field], *box), expansion)
            label = _NO_SPECIES.get(event.label, event.label)
            found.events.append(event._replace(label=label, scope="" if finished else "span"))
            guessed += not finished and "det_prob" in call
        if finished and not record["annotation"]:
            found.eventless.append(str(record["id"]))
        if expansion != 1:
            found.note_once(documents.note_on_expansion(expansion))
    if guessed:
        guesses.note_guesses(found, guessed)
    return found
