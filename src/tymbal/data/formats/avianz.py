"""AviaNZ's `.data` files: JSON with a header, and then each segment's times, frequencies and labels."""

from typing import Any

from tymbal.data.annotations import UNKNOWN, Annotations, Times
from tymbal.data.formats import documents, guesses

_CERTAIN = 100
_BY_HAND = "M"  # in place of the name of a filter
_NO_SPECIES = "Don't Know"
_MOST_AS_SHARE = 1.1  # early versions gave frequencies as shares of the picture's height


def fits(content: Any) -> bool:
    if not (isinstance(content, list) and content):
        return False
    first = content[0]
    if isinstance(first, dict):
        return not {"Operator", "Reviewer", "Duration"}.isdisjoint(first) and not any(map(_is_header, content[1:]))
    return isinstance(first, list) and len(first) == 5 and (first[0] == -1 or isinstance(first[4], str | list))


def read(name: str, content: Any, label_column: str | None) -> Annotations:
    """Read the species or, with `label_column`, the `calltype`. What a person doubted is unknown."""
    field = documents.choose(name, "label", ["species", "calltype"], ["species"], label_column)
    header = content[0] if _is_header(content[0]) else {}
    found, guessed = Annotations(name, times=Times.SHOWN), 0
    for start, end, low_hz, high_hz, labels in (each for each in content if not _is_header(each) and each[0] != -1):
        band = sorted([low_hz, high_hz]) if max(low_hz, high_hz) > _MOST_AS_SHARE else []
        for label in map(_as_record, [labels] if isinstance(labels, str) else labels or [_NO_SPECIES]):
            doubted, by_filter = label["certainty"] < _CERTAIN, label.get("filter", _BY_HAND) != _BY_HAND
            known = label["species"] != _NO_SPECIES and label["certainty"] > 0 and (by_filter or not doubted)
            found.events.append(
                documents.event(name, "", label.get(field, "") if known else UNKNOWN, start, end, *band)
            )
            guessed += doubted and by_filter
    if guessed:
        guesses.note_guesses(found, guessed)
        found.scope = "span"
    elif header.get("Operator") == "Auto" and not header.get("Reviewer") and not found.events:
        found.guessed = True
    if any(event.label == UNKNOWN for event in found.events):
        found.notes.append(f"read the labels that are doubted, or are {_NO_SPECIES!r}, as {UNKNOWN!r}.")
    if not found.events:
        found.eventless.append("")
        found.notes.append("it has no segments, so its recording is background. If that was only opened, delete it.")
    return found


def _is_header(item: Any) -> bool:
    return isinstance(item, dict)


def _as_record(label: Any) -> Any:
    """Early versions wrote only the name, with a question mark for doubt."""
    if isinstance(label, str):
        return {"species": label, "certainty": 50 if label.endswith("?") else _CERTAIN}
    return label
