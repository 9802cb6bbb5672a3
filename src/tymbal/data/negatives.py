"""What labels leave unsaid: which boxes and recordings are negatives, and what the unlabelled boxes are."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tymbal._common.errors import DataError
from tymbal._common.wording import Report
from tymbal.data import columns
from tymbal.data.annotations import BACKGROUND, UNKNOWN, Annotations, Event
from tymbal.data.marks import is_background

_ONLY_CLASS = "call"
# These are sought in a name's words, so `Hard_Negatives` is negative. A false negative is a call.
_POSITIVE = re.compile(r"^(pos|tp|correct|confirmed|accepted)$|(?<!false )\bpositives?\b|\bfalse negatives?\b")
_NEGATIVE = re.compile(
    r"^(background|absent|no ?calls?|fp|incorrect|wrong|rejected|rejects)$|(?<!false )\bneg(atives?)?\b"
    r"|\bfalse (positives?|alarms?|detections?)\b"
)
_DENIALS = "not", "no", "non"
_UNDECIDED = re.compile(
    r"unsure|uncertain|unclear|maybe|doubtful|un(review|check|verifi|sort|labell?)ed|to ?(check|review|do)"
)
_TURNED = "it is in a folder of negatives, or its recording is. Read its events as sounds that are not the class."


@dataclass(frozen=True)
class Declared:
    """What the user has said of their labels; see `read_data`."""

    class_name: str | None = None
    negative: tuple[str, ...] = ()
    complete: bool = False
    keep_case: bool = False

    def __post_init__(self) -> None:
        name = self.class_name
        if name is not None and (not name.strip() or is_background(name) or name.casefold() == UNKNOWN):
            raise DataError(f"{name!r} cannot be the name of a class. Give that of the animal or the call.")

    def holds_calls(self, name: str) -> bool | None:
        """Whether a folder of this name has calls or has negatives; None if its name does not say.

        >>> [Declared().holds_calls(name) for name in ("Positive", "hard_negatives", "false-positives", "Rio Negro")]
        [True, False, False, None]
        """
        if self._names_negatives(name):
            return False
        words = words_of(name)
        positive, negative = bool(_POSITIVE.search(words)), bool(_NEGATIVE.search(words))
        return None if positive == negative else positive

    def in_folders(self, path: str, root: Path) -> bool | None:
        """`holds_calls` of the innermost folder that says, of those between `root` and a file."""
        folders = Path(path).relative_to(root).parts[:-1] if Path(path).is_relative_to(root) else ()
        return next((said for name in folders[::-1] if (said := self.holds_calls(name)) is not None), None)

    def label_holds_calls(self, label: str) -> bool | None:
        """Like `holds_calls`. A label is a class like any other unless it is declared, or the class is named."""
        return self.holds_calls(label) if self.class_name or self._names_negatives(label) else None

    def _names_negatives(self, name: str) -> bool:
        return name.casefold() in [each.strip().casefold() for each in self.negative]


def words_of(name: str) -> str:
    """A name's words and numbers, in lower case.

    >>> words_of("FalsePositives_2")
    'false positives 2'
    """
    return " ".join(re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def looks_negative(label: str) -> bool:
    denies = words_of(label).startswith(tuple(f"{word} " for word in _DENIALS))
    return (denies or Declared().holds_calls(label) is False) and not is_background(label)


def negative_classes(classes: Sequence[str]) -> list[bool]:
    """Whether each class stands for the lack of the others.

    >>> negative_classes(["owl", "Not_Owl", "absent", "noise", "No. 2"])
    [False, True, True, True, False]
    """
    denials = {f"{word} {words_of(name)}" for name in classes for word in _DENIALS}
    return [is_background(c) or Declared().holds_calls(c) is False or words_of(c) in denials for c in classes]


def looks_undecided(name: str) -> bool:
    return bool(_UNDECIDED.fullmatch(words_of(name)))


def in_negative_folders(found: list[Annotations], root: Path, declared: Declared) -> None:
    """Turn round each event whose annotation file, or else whose recording, lies in a folder of negatives.

    One whose label is no class elsewhere loses that label.
    """
    turned = [each for each in found if _turn_round(each, root, declared)]
    classes = {columns.key(event.label) for each in found for event in each.events if not event.absent}
    for each in turned:
        each.notes.append(_TURNED)
        for row, event in enumerate(each.events):
            if event.absent and columns.key(event.label) not in classes:
                each.events[row] = event._replace(label="")


def _turn_round(source: Annotations, root: Path, declared: Declared) -> bool:
    """Make absences of one source's events in folders of negatives, and say whether it had any."""
    of_table, any_turned = declared.in_folders(source.name, root), False
    of_audio = {file: declared.in_folders(file, root) for file in source.recordings()}
    for row, event in enumerate(source.events):
        is_negative = (of_audio[event.file] if of_table is None else of_table) is False
        if is_negative and not _is_no_class(event.label):
            # A table of false alarms says nothing of the rest of a recording that is kept elsewhere.
            scope = event.scope if of_audio[event.file] is False else "class"
            source.events[row], any_turned = event._replace(absent=True, scope=scope), True
    return any_turned


def free_of_calls(unannotated: Iterable[str], root: Path, declared: Declared) -> list[str]:
    """Those of the recordings without annotations that are known to hold no call."""
    said = {file: declared.in_folders(file, root) for file in unannotated}
    return [file for file, calls in said.items() if calls is False or (calls is None and declared.complete)]


def name_classes(found: list[Annotations], name: str, declared: Declared, report: Report) -> None:
    """Give every event a label. A negative without one is an absence of the only class, or else background."""
    _drop_labels_that_name_nothing(found, declared)
    events = [event for each in found for event in each.events]
    labels = {event.label for event in events if event.label and not event.absent}
    unnamed_calls = sum(not event.label and not event.absent for event in events)
    unnamed_negatives = sum(not event.label and event.absent for event in events)
    filling = declared.class_name or (_ONLY_CLASS if all(map(_is_no_class, labels)) else UNKNOWN)
    if unnamed_calls and filling == _ONLY_CLASS and not declared.class_name:
        report(
            f"{name}: no event has a label. Read all {unnamed_calls} as one class, {_ONLY_CLASS!r}. "
            "Name it with --class-name."
        )
    elif unnamed_calls:
        report(f"{name}: read {unnamed_calls} event(s) without a label as {filling!r}.")
    elif declared.class_name and declared.class_name not in labels:
        report(f"{name}: every event has a label, so none is {declared.class_name!r}.")
    classes = [label for label in (labels | {filling} if unnamed_calls else labels) if not _is_no_class(label)]
    negative = classes[0] if len(classes) == 1 else BACKGROUND
    if unnamed_negatives:
        meaning = f"not {negative!r}" if len(classes) == 1 else negative
        report(f"{name}: read {unnamed_negatives} negative(s) as {meaning}.")
    if unnamed_calls or unnamed_negatives:
        for each in found:
            each.events = [event if event.label else _named(event, filling, negative) for event in each.events]


def _drop_labels_that_name_nothing(found: list[Annotations], declared: Declared) -> None:
    """These are a format's stand-in for the class, and labels such as `positive` that say only yes or no."""
    for each in found:
        if each.stand_in and declared.class_name:
            each.events = [e._replace(label="") if e.label == each.stand_in else e for e in each.events]
    said = {label: declared.label_holds_calls(label) for label in {e.label for each in found for e in each.events}}
    if any(holds_calls is not None for holds_calls in said.values()):
        for each in found:
            each.events = [_unnamed(event, said[event.label]) for event in each.events]


def _unnamed(event: Event, holds_calls: bool | None) -> Event:
    """The event without its label, if that says only whether it is a call."""
    if holds_calls is None or is_background(event.label):
        return event
    if math.isnan(event.start) and not holds_calls:
        return event._replace(label=BACKGROUND)
    return event._replace(label="", absent=event.absent or not holds_calls)


def _named(event: Event, positive: str, negative: str) -> Event:
    if not event.absent:
        return event._replace(label=positive)
    return event._replace(label=negative, absent=negative != BACKGROUND)


def _is_no_class(label: str) -> bool:
    return is_background(label) or label.casefold() == UNKNOWN
