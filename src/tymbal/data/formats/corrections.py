"""A table's labels, after what a person has added to it: other labels, and whether each row is right."""

import math
import re
from dataclasses import dataclass
from enum import IntEnum, auto

from tymbal._common.errors import DataError
from tymbal.data import columns, parsing
from tymbal.data.annotations import UNKNOWN, Annotations, Event
from tymbal.data.formats import guesses
from tymbal.data.tables import Table


class Verdict(IntEnum):
    """Where a row has several, the greatest counts."""

    NONE = auto()
    RIGHT = auto()
    UNSURE = auto()
    WRONG = auto()


_WORDS = {
    Verdict.NONE: "na n/a nan - unreviewed unchecked pending",
    Verdict.RIGHT: "1 1.0 1,0 true t yes y ok ja oui si sí wahr vrai ✓ ✔ positive pos present "
    "tp truepositive correct right valid confirmed verified accept accepted",
    Verdict.WRONG: "0 0.0 0,0 -1 false f no n nein non falsch faux ✗ ✘ negative neg absent "
    "fp falsepositive incorrect wrong invalid notvalid reject rejected",
    Verdict.UNSURE: "? u unk unknown unsure uncertain unclear maybe possible probable",
}
_VERDICTS = {"": Verdict.NONE} | {word: verdict for verdict, words in _WORDS.items() for word in words.split()}
# These say what they mean in a column of any name. Others, such as yes and no, depend on the question.
_PLAINLY_WRONG = {"fp", "falsepositive", "incorrect", "wrong", "invalid", "notvalid", "reject", "rejected"}
_PLAIN = _PLAINLY_WRONG | {"tp", "truepositive", "correct", "confirmed", "accept", "accepted"}
_ASKS_IF_RIGHT = re.compile(
    r"(?:is|manual|id)?(?:valid|validation|validity|correct|right|truepositive|tp|tpfp|accept(?:ed)?|keep|verdict"
    r"|verification|present|presence|eval|evaluation)(?:yn|yesno|10|01|tf|id)?"
)
_ASKS_IF_WRONG = re.compile(r"(?:is)?(?:falsepositive|fp|wrong|incorrect|invalid|reject(?:ed)?|exclude|discard)(?:yn)?")
# To these, no may mean only that nobody has looked yet.
_ASKS_IF_CHECKED = re.compile(r"(?:is)?(?:verified|validated|confirmed|checked|reviewed)(?:yn|yesno|10|01|tf)?")
_ASKS_IF_WANTED = ("keep", "exclude", "discard")  # a row that is not wanted may still be right
_MAY_MEAN_A_SPLIT = ("valid", "isvalid", "validation")
_NO_CORRECTION = re.compile(r"top[0-9]|alternat|second|original|previous|auto|predict|model|birdnet|folder|file")
_RANKS = ("order", "family", "group", "species")
_MAY_CORRECT = ("annotation", "species", "label", "labels", "class", "tag", "tags")


@dataclass(frozen=True)
class Review:
    """For each row, its label after any correction, and the verdict on that."""

    labels: list[str]
    verdicts: list[Verdict]
    columns: list[int]  # those that a person added
    guessed: bool  # the labels were a machine's before that


def first_labels(table: Table) -> int | None:
    """The column of a machine's labels, or of those that a person has corrected; None in any other table."""
    scored = guesses.score_column(table) is not None
    if scored and {"label", "score"} <= {*columns.keys(table)}:  # as in tymbal's own tables
        return columns.find(table, "label")
    if scored and (names := guesses.name_columns(table)):
        return names[0]
    corrected = [index for index, name in enumerate(table.header) if columns.is_correction(name)]
    others = [index for index in columns.candidates(table, "label") if index not in corrected]
    others = others or [index for index in columns.less_usual(table, "label") if index not in corrected]
    if scored and len(others) == 2:
        others = [index for index in others if columns.key(table.header[index]) != "annotation"]
    return others[0] if len(others) == 1 and (scored or corrected) else None


def review(table: Table, label: int | None, *, chosen: bool) -> Review:
    """Apply a person's columns to the labels in a column. One that the user has `chosen` keeps its labels."""
    first, scored = first_labels(table), guesses.score_column(table) is not None
    machines = [*dict.fromkeys([first, *guesses.name_columns(table)])] if scored and first is not None else []
    labels = table.column(label)
    if label in machines:
        labels = [guesses.common_name(cell, "_") for cell in labels]
    firsts = labels if label == first or not machines else table.column(first)
    # A person may write a species by any of the names that the table gives it.
    known = {name.casefold(): own for at in machines for name, own in zip(table.column(at), firsts, strict=True)}
    known = {name: own for name, own in (known | {own.casefold(): own for own in firsts}).items() if name}

    asking = [index for index in judging_columns(table) if index != label]
    correcting = [] if chosen or label != first else _correcting_columns(table, label, machines, known, asking)
    verdicts = [Verdict.NONE] * len(labels)
    for index in asking:
        verdicts = list(map(max, verdicts, _verdicts(table, index)))
    labels = labels.copy()
    # A person's column that was chosen as the labels still confirms or corrects the machine's.
    for index in [label] if machines and label is not None and label not in machines else correcting:
        for row, cell in enumerate(table.column(index)):
            word = _word(cell)
            if index != label and word in _VERDICTS and cell.casefold() not in known and (machines or not word):
                verdicts[row] = max(verdicts[row], _VERDICTS[word])
            elif cell and (own := known.get(cell.casefold(), cell)) != firsts[row]:
                labels[row], verdicts[row] = cell if index == label else own, Verdict.RIGHT  # of the new label
            elif cell:
                verdicts[row] = max(verdicts[row], Verdict.RIGHT)
    return Review(labels, verdicts, asking + correcting, label in machines)


def apply(found: Annotations, table: Table, done: Review, rows: list[int]) -> None:
    """Turn round the events that were judged wrong, and say what was done. `rows` gives each event's row."""
    verdicts = [done.verdicts[row] for row in rows]
    if done.guessed:
        guesses.note_guesses(found, verdicts.count(Verdict.NONE))
    if any(verdict is not Verdict.NONE for verdict in verdicts) and done.columns:
        names = " and ".join(repr(table.header[index]) for index in done.columns)
        found.notes.append(
            f"followed a person's corrections in {names}: a wrong row is no call, and an unsure one counts for nothing."
        )
        judged = (_judged(event, verdict) for event, verdict in zip(found.events, verdicts, strict=True))
        found.events = [event for event in judged if event]


def judging_columns(table: Table) -> list[int]:
    """The columns that say whether each row is right."""
    keys, found = columns.keys(table), []
    is_ours = {"score", "confirmed", "lowhz"} <= {*keys}  # where a row that is not confirmed passed a threshold
    scored = guesses.score_column(table) is not None
    is_of_clips = not scored and "start" not in map(columns.role, keys)
    questions = [_ASKS_IF_RIGHT, _ASKS_IF_WRONG, _ASKS_IF_CHECKED] if scored else [_ASKS_IF_RIGHT, _ASKS_IF_WRONG]
    for index, key in enumerate(keys):
        if columns.role(key) or columns.is_correction(key) or key == "absent" or (is_ours and key == "confirmed"):
            continue
        words = {_word(cell) for cell in {*table.column(index)}} - {""}
        understood = words & _VERDICTS.keys()
        asks = any(pattern.fullmatch(key) for pattern in questions)
        asks = asks and not (is_of_clips and key in _MAY_MEAN_A_SPLIT and words <= {"true", "false", "0", "1"})
        tells = words & _PLAINLY_WRONG and (scored or words == understood) and not columns.less_usual_role(key)
        if tells or (asks and (understood or words == {"x"})) or (scored and words and words <= _PLAIN):
            found.append(index)
    return found


def _correcting_columns(
    table: Table, label: int | None, machines: list[int], known: dict[str, str], asking: list[int]
) -> list[int]:
    """The column in which a person wrote other labels, if there is one."""
    keys, found = columns.keys(table), []
    by_program = bool(machines) and label in guesses.name_columns(table)
    for index, key in enumerate(keys):
        cells = table.column(index)
        if index in (label, *machines, *asking) or not any(cells) or _NO_CORRECTION.search(key):
            continue
        if columns.is_correction(key) or (by_program and key in ("annotation", "correct", "validation")):
            found.append(index)
        elif machines and not columns.is_remark(key) and not _repeats_machine(table, index, machines):
            names_species = any(cell.casefold() in known and not parsing.is_number(cell) for cell in {*cells})
            filled_by_hand = by_program and key == "species" and "" in cells
            if filled_by_hand or (names_species and (by_program or key in _MAY_CORRECT)):
                found.append(index)
            elif key in _MAY_CORRECT and keys[label or 0] != "label":
                raise DataError(
                    f"{table.name}: {table.header[index]!r} may correct the labels in {table.header[label or 0]!r}. "
                    "If so, rename it 'Correction'. If not, choose the labels with --label-column."
                )
    chosen = columns.choose(table, "label", found)
    return [] if chosen is None else [chosen]


def _repeats_machine(table: Table, index: int, machines: list[int]) -> bool:
    """Whether a column is the program's own: HawkEars' `Species`, birdnetlib's `label`, or Nighthawk's ranks."""
    if columns.key(table.header[index]) in _RANKS and columns.find(table, "predictedcategory") is not None:
        return True
    names = zip(*(table.column(at) for at in machines), strict=True)
    return all(guesses.common_name(cell, "_") in own for cell, own in zip(table.column(index), names, strict=True))


def _verdicts(table: Table, index: int) -> list[Verdict]:
    name, verdicts = table.header[index], []
    turned = _ASKS_IF_WRONG.fullmatch(columns.key(name))
    no_may_be_right = _ASKS_IF_CHECKED.fullmatch(columns.key(name)) or columns.key(name) in _ASKS_IF_WANTED
    for row, cell in enumerate(table.column(index)):
        word = "" if columns.is_remark(name) and _word(cell) not in _PLAIN else _word(cell)
        if (verdict := Verdict.RIGHT if turned and word == "x" else _VERDICTS.get(word)) is None:
            raise table.error(
                row, f"{name!r} has {cell[:40]!r}. Write yes, no or unsure, and other labels in a column 'Correction'."
            )
        if turned and word not in _PLAIN:
            verdict = {Verdict.RIGHT: Verdict.WRONG, Verdict.WRONG: Verdict.RIGHT}.get(verdict, verdict)
        if no_may_be_right and verdict is Verdict.WRONG and word not in _PLAINLY_WRONG:
            verdict = Verdict.UNSURE
        verdicts.append(verdict)
    return verdicts


def _judged(event: Event, verdict: Verdict) -> Event | None:
    if verdict is Verdict.WRONG:
        return event._replace(absent=True, scope="class")
    if verdict is Verdict.UNSURE:
        return None if math.isnan(event.start) else event._replace(label=UNKNOWN)
    return event


def _word(cell: str) -> str:
    return cell.casefold().replace(" ", "").replace("_", "")
