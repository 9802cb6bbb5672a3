"""What labels leave unsaid: which boxes and recordings are negatives, and what the unlabelled boxes are."""

import math
import re
from collections import Counter
from collections.abc import Iterable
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
    """
    >>> words_of("FalsePositives_2")
    'false positives 2'
    """
    return " ".join(re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def looks_negative(label: str) -> bool:
    denies = words_of(label).startswith(("not ", "no ", "non "))
    return (denies or Declared().holds_calls(label) is False) and not is_background(label)


def looks_undecided(name: str) -> bool:
    return bool(_UNDECIDED.fullmatch(words_of(name)))


def in_negative_folders(found: list[Annotations], root: Path, declared: Declared) -> None:
    """Turn round each event whose annotation file, or else whose recording, lies in a folder of negatives.

    One whose label is no class elsewhere loses that label.
    """
    for each in found:
        of_table = declared.in_folders(each.name, root)
        of_audio = {file: declared.in_folders(file, root) for file in each.recordings()}
        for row, event in enumerate(each.events):
            is_negative = (of_audio[event.file] if of_table is None else of_table) is False
            if is_negative and not is_background(event.label) and event.label.casefold() != UNKNOWN:
                # A table of false alarms says nothing of the rest of a recording that is kept elsewhere.
                scope = event.scope if of_audio[event.file] is False else "class"
                each.events[row] = event._replace(absent=True, scope=scope)
                each.notes += [_TURNED] * (_TURNED not in each.notes)
    classes = {columns.key(event.label) for each in found for event in each.events if not event.absent}
    for each in (each for each in found if _TURNED in each.notes):
        each.events = [
            e._replace(label="") if e.absent and columns.key(e.label) not in classes else e for e in each.events
        ]


def free_of_calls(unannotated: Iterable[str], root: Path, declared: Declared) -> list[str]:
    """Those of the recordings without annotations that are known to hold no call."""
    said = {file: declared.in_folders(file, root) for file in unannotated}
    return [file for file, calls in said.items() if calls is False or (calls is None and declared.complete)]


def name_classes(found: list[Annotations], name: str, declared: Declared, report: Report) -> None:
    """Give every event a label. A negative without one is an absence of the only class, or else background."""
    for each in (each for each in found if each.stand_in and declared.class_name):
        each.events = [event._replace(label="") if event.label == each.stand_in else event for event in each.events]
    said = {label: declared.label_holds_calls(label) for label in {e.label for each in found for e in each.events}}
    for each in found if any(calls is not None for calls in said.values()) else ():
        each.events = [_unnamed(event, said[event.label]) for event in each.events]
    events = [event for each in found for event in each.events]
    blanks = Counter(event.absent for event in events if not event.label)
    labels = {event.label for event in events if event.label and not event.absent}
    others = any(event.label and not event.absent and not _is_no_class(event.label) for event in events)
    filling = declared.class_name or (UNKNOWN if others else _ONLY_CLASS)
    if blanks[False]:
        labels.add(filling)
        if filling == _ONLY_CLASS and not declared.class_name:
            report(
                f"{name}: no event has a label. Read all {blanks[False]} as one class, {_ONLY_CLASS!r}. "
                "Name it with --class-name."
            )
        else:
            report(f"{name}: read {blanks[False]} event(s) without a label as {filling!r}.")
    elif declared.class_name and declared.class_name not in labels:
        report(f"{name}: every event has a label, so none is {declared.class_name!r}.")
    classes = [label for label in labels if not _is_no_class(label)]
    negative = classes[0] if len(classes) == 1 else BACKGROUND
    if blanks[True]:
        report(f"{name}: read {blanks[True]} negative(s) as {f'not {negative!r}' if len(classes) == 1 else negative}.")
    for each in found if blanks else ():
        each.events = [event if event.label else _named(event, filling, negative) for event in each.events]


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
