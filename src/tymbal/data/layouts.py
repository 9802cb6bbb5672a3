"""What the folders above a recording say of it: its class, its split, its site, or a reviewer's verdict."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from tymbal._common.errors import DataError
from tymbal._common.files import path_prefix
from tymbal._common.wording import Report
from tymbal.data.annotations import Annotations, Event, recordings_of
from tymbal.data.columns import is_split
from tymbal.data.marks import is_background
from tymbal.data.negatives import Declared, looks_undecided, words_of

_WRAPPER = re.compile(r"audio|wavs?|data(?:set)?|clips|recordings|sounds|segments|classes|species|samples")
_PLACE = re.compile(
    r"(?:site|plot|station|location|recorder|point|transect|day|night|year|batch|deployment) (?:\d+|[a-z])\b.*"
    r"|(?:19|20)\d\d(?: ?\d\d){0,2}"
)
_NO = re.compile(r"no|false|not(?: .*)?|discard(?:ed)?|invalid")  # only within a class's folder
_PARTING_COMMA = re.compile(r"\s+,|,(?!\s)")
_Folders = tuple[str, ...]


class _Level(Enum):
    """What the folders at a level above the classes can be, as a message names it."""

    FOLDS = "folds"
    GROUPS = "groups"
    VERDICTS = "verdicts"
    CONTAINER = "a container"


class _Meaning(NamedTuple):
    name: str  # of the class's folder; blank if there is none
    fold: str = ""
    group: str = ""
    holds_calls: bool | None = None  # what a reviewer said
    undecided: bool = False


def class_folders(folder: Path, files: list[str], declared: Declared, report: Report) -> Annotations:
    """Label each file, all of which lie in subfolders, by the folders that it lies under."""
    prefix = path_prefix(folder.resolve())
    paths = [file.removeprefix(prefix).split(os.sep) for file in files]  # noqa: PTH206 (faster)
    # A folder that cannot be listed stands for its own recordings.
    homes = {file: tuple(path[:-1] or path) for file, path in zip(files, paths, strict=True)}
    meanings = _meanings(folder, {*homes.values()}, declared, report)
    reviewed = {(own.name, own.fold) for own in meanings.values() if own.holds_calls}
    left_out: dict[str, list[str]] = {}
    kept: dict[str, _Meaning] = {}
    for file, home in homes.items():
        own = meanings[home]
        if not own.name:
            left_out.setdefault("file(s) in no class folder", []).append(file)
        elif own.undecided or (own.holds_calls is None and (own.name, own.fold) in reviewed):
            left_out.setdefault("clip(s) that a reviewer has neither accepted nor rejected", []).append(file)
        else:
            kept[file] = own
    for what, unused in left_out.items():
        report(f"{folder}: left out {len(unused)} {what}, such as {unused[0]}.")
    if rejected := [file for file, own in kept.items() if own.holds_calls is False]:
        report(f"{folder}: read {len(rejected)} clip(s) as not of their folder's class, such as {min(rejected)}.")
    labels = _labels_in_names(folder, sorted({own.name for own in kept.values()}), report)
    folds = {own.fold for own in kept.values()}
    followed = _follows_splits(folder, folds, report)
    events = []
    for file, own in kept.items():
        for event in labels[own.name]:
            if own.holds_calls is False and not is_background(event.label):
                event = event._replace(absent=True, scope="class")
            events.append(event._replace(file=file, fold=own.fold if followed else "", group=own.group))
    return Annotations(str(folder), events)


def with_splits(folder: Path, found: list[Annotations], report: Report) -> None:
    """Give annotated recordings in folders such as `train` and `test` those as folds, unless they have folds."""
    root, files = folder.resolve(), recordings_of(found)
    has_folds = any(event.fold for each in found for event in each.events)
    if has_folds or not all(Path(file).is_relative_to(root) for file in files):
        return
    folds = {file: next(filter(is_split, Path(file).parent.relative_to(root).parts), "") for file in files}
    if _follows_splits(folder, {*folds.values()}, report):
        for each in found:
            each.events = [event._replace(fold=folds[event.file]) for event in each.events]
            each.folds = {file: folds[file] for file in each.eventless}


def _follows_splits(folder: Path, folds: set[str], report: Report) -> bool:
    names = ", ".join(sorted(folds - {""}))
    if len(folds) > 1 and "" in folds:
        report(f"{folder}: did not follow the split into {names}, since some recordings lie outside it.")
    elif len(folds) > 1:
        report(
            f"{folder}: took {names} as folds, and not as classes. Each is tested in turn, and `train` learns from "
            "all. To keep one for testing, give the other as the data, and that one to `evaluate --test`."
        )
    return len(folds) > 1 and "" not in folds


def _meanings(folder: Path, homes: set[_Folders], declared: Declared, report: Report) -> dict[_Folders, _Meaning]:
    """Pass down through the levels of folders that are not classes, noting what each says."""
    rest, meanings = {home: home for home in homes}, dict.fromkeys(homes, _Meaning(""))
    while level := _level_above_classes(folder, [parts for parts in rest.values() if parts], declared):
        names = ", ".join(sorted({parts[0] for parts in rest.values() if parts})[:5])
        if level is not _Level.FOLDS:
            cure = " If those are sites, name the class with --class-name." if level is _Level.VERDICTS else ""
            report(f"{folder}: took {names} as {level.value}, and the folders within as the classes.{cure}")
        for home, parts in rest.items():
            if not parts or (level is _Level.VERDICTS and is_background(parts[0])):
                continue
            top, rest[home] = parts[0], parts[1:]
            if level is _Level.FOLDS:
                meanings[home] = meanings[home]._replace(fold=top)
            elif level is _Level.GROUPS:
                meanings[home] = meanings[home]._replace(group=top)
            elif level is _Level.VERDICTS:
                meanings[home] = meanings[home]._replace(holds_calls=declared.holds_calls(top))
    for home, parts in rest.items():
        own = meanings[home]._replace(name=parts[0] if parts else "")
        for part in parts[1:]:
            said = False if _NO.fullmatch(words_of(part)) else declared.holds_calls(part)
            own = own._replace(
                fold=own.fold or (part if is_split(part) else ""),
                holds_calls=own.holds_calls if said is None else said,
                undecided=own.undecided or looks_undecided(part),
            )
        meanings[home] = own
    only_named = (parts for home, parts in rest.items() if meanings[home] == _Meaning(meanings[home].name))
    shared = _shared_subfolders(only_named)
    if others := [name for name in shared if not _PLACE.fullmatch(words_of(name))]:
        report(
            f"{folder}: the classes are the top folders, and not those within them, such as {min(others)!r}. "
            "If the top folders are sites, start their names with site1, site2 and so on."
        )
    return meanings


def _level_above_classes(folder: Path, paths: list[_Folders], declared: Declared) -> _Level | None:
    """What the top folders of these paths are; None if they are classes."""
    tops, nested = {parts[0] for parts in paths}, {parts[0] for parts in paths if parts[1:]}
    splits = {top for top in tops if is_split(top)}
    # One such name among classes is a class: a train is a sound too.
    if len(splits) > 1 or (splits and splits == tops == nested):
        if splits != tops or not nested:
            raise DataError(
                f"{folder}: {' and '.join(sorted(splits))} are parts of a split, and not classes. Put every recording "
                "in a folder for its class within one of them, or give a table with the columns file, label and fold."
            )
        return _Level.FOLDS
    if not nested:
        return None
    if len(tops) == 1:
        return _Level.CONTAINER if _WRAPPER.fullmatch(words_of(min(tops))) else None
    shared = _shared_subfolders(paths)
    if not shared or any(_PLACE.fullmatch(words_of(name)) or is_split(name) for name in shared):
        return None
    if any(declared.holds_calls(name) is not None for name in shared):
        return None
    if all(_PLACE.fullmatch(words_of(top)) for top in tops) and not any(map(_WRAPPER.fullmatch, map(words_of, shared))):
        return _Level.GROUPS
    verdicts = {declared.holds_calls(top) for top in tops if not is_background(top)}
    return _Level.VERDICTS if verdicts == {True, False} and not declared.class_name else None


def _shared_subfolders(paths: Iterable[_Folders]) -> set[str]:
    """The names of the second level that occur under several top folders."""
    seconds = Counter(name for _, name in {parts[:2] for parts in paths if parts[1:]})
    return {name for name, tops in seconds.items() if tops > 1}


def _labels_in_names(folder: Path, names: list[str], report: Report) -> dict[str, list[Event]]:
    """BirdNET's conventions: `A,B` is both classes, and `-A` is not A. `Owl, Tawny` is one class."""
    pieces = {name: [piece.strip() for piece in _PARTING_COMMA.split(name)] for name in names}
    classes = {piece.casefold() for own in pieces.values() for piece in own}
    labels = {}
    for name in names:
        parts = []
        for piece in pieces[name]:
            smaller = [part.strip() for part in piece.split(",")]
            parts += smaller if all(part.lstrip("-").casefold() in classes for part in smaller) else [piece]
        if not all(part.lstrip("-").strip() for part in parts):
            raise DataError(f"{folder / name}: the folder's name, or a part of it, is blank. Name it after its class.")
        labels[name] = [
            Event("", part[1:].strip(), absent=True, scope="class") if part[0] == "-" else Event("", part)
            for part in dict.fromkeys(parts)
        ]
    if whole := [event.label for own in labels.values() for event in own if "," in event.label]:
        report(f"{folder}: read names such as {whole[0]!r} as one class. For two, put no space after the comma.")
    if several := [name for name in names if len(labels[name]) > 1]:
        report(f"{folder}: read names such as {several[0]!r} as several classes, since a comma parts them.")
    return labels
