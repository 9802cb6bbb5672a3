"""Labels from a folder: a folder for each class, or recordings with annotation files."""

import os
from pathlib import Path

from tymbal._common.errors import DataError
from tymbal._common.files import path_prefix
from tymbal._common.outputs import ADD_VERDICTS, RESULTS_FILE, SURVEY_FILE, marks_output
from tymbal._common.wording import Report
from tymbal.audio.files import AUDIO_SUFFIXES, IMAGE_SUFFIXES, walk
from tymbal.data import columns
from tymbal.data.annotations import BACKGROUND_NAMES, Annotations, recordings_of
from tymbal.data.collecting import Collection
from tymbal.data.formats.files import LABEL_SUFFIXES
from tymbal.data.layouts import class_folders, with_splits
from tymbal.data.locating import hint_on_audio
from tymbal.data.negatives import Declared, free_of_calls, in_negative_folders


def read_folder(
    folder: Path, encoding: str | None, label_column: str | None, declared: Declared, report: Report
) -> list[Annotations]:
    """Read the annotation files, or else label every recording by the folders that it lies under."""
    if not os.access(folder, os.R_OK | os.X_OK):
        raise DataError(f"{folder}: cannot be read. Check its permissions.")
    root = folder.resolve()
    label_files, audio, images = _files(folder, root, report)
    tops, loose = _by_top_folder(audio or images, root)
    classes = set(tops.values())
    collection = Collection(label_files, audio, encoding, label_column, declared.class_name)
    if len(classes) > 1 and not declared.class_name:
        collection.set_aside_unlabelled_lists()
    if collection.unreadable and not any(each.events for each in collection.found):
        path, why = next(iter(collection.unreadable.items()))
        raise DataError(f"{why}\nIf files such as {path} hold no labels, move them away.")
    if _is_annotated(root, collection.found, audio, classes, declared):
        return _annotated(folder, collection, audio, declared, report)
    if declared.complete:
        raise DataError(f"{folder}: no annotation file here marks a call. Leave out --complete.")

    sheets = [file for file in label_files if file.lower().endswith((".csv", ".tsv", ".xlsx"))]
    beside = [sheet for sheet in sheets if Path(sheet).parent == root]
    if len(classes) < 2:
        _check_single_class(folder, collection, beside, classes, loose)
    if label_column is not None:
        raise DataError(f"{folder}: its labels are the folders' names. Omit --label-column, or give a table.")
    if loose:
        report(f"{folder}: left out {len(loose)} file(s) in no class folder, such as {loose[0]}.")
    read = [each.name for each in collection.found]
    if unused := [*read, *collection.orphans, *collection.untimed, *beside, *sheets, *collection.foreign]:
        report(f"{folder}: took the labels from the folders' names, not from {Path(unused[0]).relative_to(root)}.")
    return [class_folders(folder, [*tops], declared, report)]


def _by_top_folder(files: list[str], root: Path) -> tuple[dict[str, str], list[str]]:
    """The top folder of each file that lies in one, and the names of the other files."""
    tops, loose, prefix = {}, [], path_prefix(root)
    for file in files:
        top, nested, _ = file.removeprefix(prefix).partition(os.sep)
        if nested or Path(file).is_dir():  # a folder that cannot be listed stands for its own recordings
            tops[file] = top
        else:
            loose.append(top)
    return tops, loose


def _is_annotated(root: Path, found: list[Annotations], audio: list[str], tops: set[str], declared: Declared) -> bool:
    """Whether the labels are those in the annotation files, and not the folders' names."""
    annotated = recordings_of(found)
    if any(each.events and not each.guessed for each in found):
        positives = [file in annotated for file in audio if declared.in_folders(file, root)]
        if declared.complete or 2 * sum(positives) >= len(positives) > 0:
            return True
    return bool(found) and not _are_class_folders(root, tops, found, len(annotated) < len(audio) / 2)


def _annotated(
    folder: Path, collection: Collection, audio: list[str], declared: Declared, report: Report
) -> list[Annotations]:
    """The annotations, and the recordings without any that are known to hold no call."""
    root, annotated = folder.resolve(), recordings_of(collection.found)
    unannotated = [file for file in audio if file not in annotated]
    empty = free_of_calls(unannotated, root, declared)
    if declared.complete and empty and (unread := [*collection.unreadable, *collection.orphans]):
        raise DataError(
            f"{folder}: {unread[0]} cannot be read or has no recording, so with --complete its calls might be "
            "learned as background. Correct it, name it after its recording, or move it away."
        )
    _report_unused(folder, collection, sorted({*unannotated} - {*empty}), report)
    if empty:
        report(
            f"{folder}: read {len(empty)} recording(s) with no annotation file as free of calls, such as {empty[0]}."
        )
    found = _without_overruled_guesses(folder, collection.found, report)
    in_negative_folders(found, root, declared)
    found = [*found, Annotations(str(folder), eventless=empty)]
    with_splits(folder, found, report)
    return found


def _files(folder: Path, root: Path, report: Report) -> tuple[list[str], list[str], list[str]]:
    """Label files, recordings and images, but not those in a subfolder that `detect` or `evaluate` wrote."""
    signs = (SURVEY_FILE, RESULTS_FILE)
    if (root / SURVEY_FILE).exists():
        raise DataError(f"{folder}: this is a survey, which holds a model's guesses. {ADD_VERDICTS}")
    found = list(walk(root, AUDIO_SUFFIXES + IMAGE_SUFFIXES + LABEL_SUFFIXES + signs))
    marked = [Path(file).parent for file in found if file.endswith(signs) and marks_output(Path(file))]
    outputs = tuple(f"{output}{os.sep}" for output in marked if output != root)
    if outputs:
        report(f"{folder}: left out {len(outputs)} folder(s) of tymbal's results, such as {outputs[0]}.")
    label_files, audio, images = list[str](), list[str](), list[str]()
    for file in found:
        if not (file.endswith((SURVEY_FILE, os.sep + RESULTS_FILE)) or file.startswith(outputs)):
            name = file.lower()
            kind = label_files if name.endswith(LABEL_SUFFIXES) else images if name.endswith(IMAGE_SUFFIXES) else audio
            kind.append(file)
    return label_files, audio, images


def _are_class_folders(folder: Path, tops: set[str], found: list[Annotations], few: bool) -> bool:
    """Whether the top folders are classes that happen to hold annotation files, and not sites or days.

    `few` says that under half of the recordings have an annotation file.
    """
    if len(tops) < 2:
        return False
    labels = {columns.key(label) for label in {event.label for each in found for event in each.events}}
    if not labels:
        return True
    # BirdNET's classes are `Scientific name_Common name`.
    names = {columns.key(name) for top in tops for name in [top, *top.split("_")]} - {""}
    named = bool(names & labels) or not names.isdisjoint(BACKGROUND_NAMES)
    stray = few and len(found) == len(found[0].recordings()) == 1
    if not all(each.guessed for each in found):
        within = all(Path(each.name).relative_to(folder).parts[0] in tops for each in found)
        return within and (stray or (few and named))
    if not (named or stray):
        raise DataError(
            f"{folder}: the labels could be the folders' names or the machine's guesses in files such as "
            f"{found[0].name}. Move those files away to use the names; to use the guesses, give one such file, "
            "or put all the folders inside one."
        )
    return True


def _without_overruled_guesses(folder: Path, found: list[Annotations], report: Report) -> list[Annotations]:
    """Drop a machine's guesses about recordings that a person has annotated."""
    checked = recordings_of(each for each in found if not each.guessed)
    overruled = [each for each in found if each.guessed and each.recordings() & checked]
    for each in overruled:
        each.events = [event for event in each.events if event.file not in checked]
        each.eventless = [file for file in each.eventless if file not in checked]
    if overruled:
        report(f"{folder}: left out a machine's guesses where a person gave labels, such as {overruled[0].name}.")
    return found


def _report_unused(folder: Path, collection: Collection, unannotated: list[str], report: Report) -> None:
    if unannotated:
        report(
            f"{folder}: left out {len(unannotated)} recording(s) with no annotation file, such as {unannotated[0]}. "
            "If they hold no calls, put them in a folder called 'negative', or give --complete."
        )
    for files, what in [
        (collection.orphans, "annotation file(s) with no recording"),
        ([*collection.unreadable], "file(s) named after a recording but in no known format"),
        ([*collection.foreign], "file(s) in formats that are not read"),
        (collection.untimed, "table(s) without times"),
    ]:
        if files:
            report(f"{folder}: left out {len(files)} {what}, such as {files[0]}.")


def _check_single_class(
    folder: Path, collection: Collection, beside: list[str], classes: set[str], loose: list[str]
) -> None:
    """Refuse a folder with under two class folders, unless it has one and no table that might have been meant."""
    if collection.orphans:
        raise DataError(
            f"{folder}: no recording here belongs to annotation files such as {collection.orphans[0]}. Give a "
            "folder that holds both, and start each annotation file's name with its recording's."
            f"{hint_on_audio(collection.orphans[0])}"
        )
    if tables := collection.untimed or beside:
        names = " or ".join(tables[:3])
        raise DataError(f"{folder}: it has no folder for each class, but it holds a table. Give {names} instead.")
    if collection.foreign and not classes:
        raise DataError(f"{folder}: it has no folder for each class. {next(iter(collection.foreign.values()))}")
    if not classes:
        cause = "its recordings are not in class folders" if loose else "no recordings found"
        raise DataError(
            f"{folder}: {cause}. Put each class's recordings in a folder of its own inside this one, "
            "add annotation files, or give a table with the columns file and label."
        )
