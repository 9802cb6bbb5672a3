"""Labels from a folder: a folder for each class, or recordings with annotation files."""

import contextlib
import functools
import os
from dataclasses import dataclass, field
from pathlib import Path

from tymbal._common.errors import DataError
from tymbal._common.outputs import ADD_VERDICTS, RESULTS_FILE, SURVEY_FILE, marks_output
from tymbal._common.wording import Report
from tymbal.audio.files import AUDIO_SUFFIXES, IMAGE_SUFFIXES, walk
from tymbal.data import columns, parsing
from tymbal.data.annotations import BACKGROUND_NAMES, Annotations
from tymbal.data.formats import plain
from tymbal.data.formats.documents import NotRead
from tymbal.data.formats.files import GENERAL_SUFFIXES, LABEL_SUFFIXES, read_document
from tymbal.data.formats.registry import format_of, open_table, parse
from tymbal.data.layouts import class_folders, with_splits
from tymbal.data.locating import Recordings, find_file, hint_on_audio, with_paths
from tymbal.data.negatives import Declared, free_of_calls, in_negative_folders
from tymbal.data.tables import Table


@dataclass
class _Collection:
    """The possible label files of a folder, sorted by whether they gave annotations and, if not, why."""

    found: list[Annotations] = field(default_factory=list)
    untimed: list[str] = field(default_factory=list)  # tables of whole clips, which are read only when named
    orphans: list[str] = field(default_factory=list)  # annotations without a recording
    unreadable: dict[str, str] = field(default_factory=dict)  # the error, for those named after a recording
    foreign: dict[str, str] = field(default_factory=dict)  # likewise, for any other in a format that is not read


def read_folder(
    folder: Path, encoding: str | None, label_column: str | None, declared: Declared, report: Report
) -> list[Annotations]:
    """Read the annotation files, or else label every recording by the folders that it lies under."""
    if not os.access(folder, os.R_OK | os.X_OK):
        raise DataError(f"{folder}: cannot be read. Check its permissions.")
    root = folder.resolve()
    inside = len(str(root / "_")) - 1  # where the part of a path below the folder begins
    found = _files(folder, root, report)
    tables = [file for file in found if file.lower().endswith(LABEL_SUFFIXES)]
    found = [file for file in found if not file.lower().endswith(LABEL_SUFFIXES)]
    audio = [file for file in found if not file.lower().endswith(IMAGE_SUFFIXES)]
    tops, loose = {}, []
    for file in audio or found:
        top, nested, _ = file[inside:].partition(os.sep)
        if nested or Path(file).is_dir():
            tops[file] = top
        else:
            loose.append(top)
    classes = set(tops.values())

    collection = _collect(tables, audio if tables else [], encoding, label_column, declared.class_name)
    if len(classes) > 1 and not declared.class_name:
        _without_unlabelled_lists(collection)
    if collection.unreadable and not any(each.events for each in collection.found):
        path, why = next(iter(collection.unreadable.items()))
        raise DataError(f"{why}\nIf files such as {path} hold no labels, move them away.")
    annotated = {file for each in collection.found for file in each.recordings()}
    marked = any(each.events and not each.guessed for each in collection.found)
    positives = [file in annotated for file in audio if declared.in_folders(file, root)] if marked else []
    if marked and (declared.complete or 2 * sum(positives) >= len(positives) > 0):
        return _annotated(folder, collection, audio, declared, report)
    if collection.found and not _are_class_folders(root, classes, collection.found, len(annotated) < len(audio) / 2):
        return _annotated(folder, collection, audio, declared, report)
    if declared.complete:
        raise DataError(f"{folder}: no annotation file here marks a call. Leave out --complete.")

    sheets = [table for table in tables if table.lower().endswith((".csv", ".tsv", ".xlsx"))]
    beside = [table for table in sheets if os.sep not in table[inside:]]
    if len(classes) < 2:
        _check_single_class(folder, collection, beside, classes, loose)
    if label_column is not None:
        raise DataError(f"{folder}: its labels are the folders' names. Omit --label-column, or give a table.")
    if loose:
        report(f"{folder}: left out {len(loose)} file(s) in no class folder, such as {loose[0]}.")
    if (
        unused := [each.name for each in collection.found]
        + collection.orphans
        + collection.untimed
        + beside
        + sheets
        + [*collection.foreign]
    ):
        report(f"{folder}: took the labels from the folders' names, not from {unused[0][inside:]}.")
    return [class_folders(folder, [*tops], declared, report)]


def _without_unlabelled_lists(collection: _Collection) -> None:
    """Among class folders, one table of several recordings' spans without labels says where they were cut from."""
    for each in [each for each in collection.found if each.exact_paths and len(each.recordings()) > 1]:
        if not any(event.label for event in each.events) and len({*each.events}) == len(each.recordings()):
            collection.found.remove(each)
            collection.untimed.append(each.name)


def _annotated(
    folder: Path, collection: _Collection, audio: list[str], declared: Declared, report: Report
) -> list[Annotations]:
    """The annotations, and the recordings without any that are known to hold no call."""
    root, annotated = folder.resolve(), {file for each in collection.found for file in each.recordings()}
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


def _files(folder: Path, root: Path, report: Report) -> list[str]:
    """Recordings, images and tables, but not those in a subfolder that `detect` or `evaluate` wrote."""
    signs = (SURVEY_FILE, RESULTS_FILE)
    if (root / SURVEY_FILE).exists():
        raise DataError(f"{folder}: this is a survey, which holds a model's guesses. {ADD_VERDICTS}")
    found = list(walk(root, AUDIO_SUFFIXES + IMAGE_SUFFIXES + LABEL_SUFFIXES + signs))
    marked = [Path(file).parent for file in found if file.endswith(signs) and marks_output(Path(file))]
    outputs = tuple(f"{output}{os.sep}" for output in marked if output != root)
    if outputs:
        report(f"{folder}: left out {len(outputs)} folder(s) of tymbal's results, such as {outputs[0]}.")
    return [
        file for file in found if not (file.endswith((SURVEY_FILE, os.sep + RESULTS_FILE)) or file.startswith(outputs))
    ]


def _collect(
    tables: list[str], audio: list[str], encoding: str | None, label_column: str | None, class_name: str | None
) -> _Collection:
    """Read the annotation files among `tables`. A file that is something else raises no error."""
    recordings, collection = Recordings(audio, tables), _Collection()
    by_name: list[tuple[Annotations, str]] = []

    def locate(name: str, path: str) -> str | None:
        if name:
            return find_file(name, Path(path).parent) or recordings.at(name, path)
        return recordings.named_like(path)

    for path in tables:
        if (parsed := _parsed(path, recordings, collection, encoding, label_column, class_name)) is None:
            continue
        found = with_paths(parsed, functools.partial(locate, path=path))
        if found.events or found.eventless or not (parsed.events or parsed.eventless):
            collection.found.append(found)
            if len(files := found.recordings()) == 1 and not find_file(min(parsed.recordings()), Path(path).parent):
                by_name.append((found, files.pop()))
        else:
            collection.orphans.append(path)
    mismatched = _mismatched(by_name, collection.found)
    collection.found = [each for each in collection.found if each.name not in mismatched]
    collection.orphans += sorted(mismatched)
    return collection


def _parsed(
    path: str,
    recordings: Recordings,
    collection: _Collection,
    encoding: str | None,
    label_column: str | None,
    class_name: str | None,
) -> Annotations | None:
    """A file's annotations. If it has none, the collection is told why."""

    def note_unreadable(error: DataError) -> None:
        with contextlib.suppress(DataError):
            if not path.lower().endswith(GENERAL_SUFFIXES) and recordings.named_like(path):
                collection.unreadable[path] = str(error)

    try:
        if os.access(path, os.R_OK) and (document := read_document(Path(path), encoding, label_column)):
            return document
    except NotRead as error:
        note_unreadable(error)
        if path not in collection.unreadable and not path.lower().endswith(".log.xml"):  # SoundTrap's
            collection.foreign[path] = str(error)
        return None
    try:
        table = open_table(Path(path), encoding=encoding, label_column=label_column, missing_label=class_name)
        if format_of(table, label_column) is None:
            parse(table, label_column)  # which says what the table lacks
    except DataError as error:
        note_unreadable(error)
        return None
    if table.header and not _is_timed(table):
        collection.untimed.append(path)
    elif not _names_recordings(table) and recordings.named_like(path) is None:
        # Any list of numbers looks like Audacity's labels, so it counts only if named after a recording.
        collection.orphans += [path] if table.rows else []
    else:
        return parse(table, label_column)
    return None


def _names_recordings(table: Table) -> bool:
    if not table.header or columns.find(table, "infile", "notatedpath", "beginpath", "beginfile") is not None:
        return bool(table.header)
    return bool(columns.candidates(table, "file")) or plain.file_column(table) is not None


def _mismatched(by_name: list[tuple[Annotations, str]], found: list[Annotations]) -> set[str]:
    """Tables in another folder that matched a recording only by name, when it has a table of its own beside it."""
    served = {
        (file, each.guessed)
        for each in found
        for file in each.recordings()
        if Path(file).parent == Path(each.name).parent
    }
    return {
        each.name
        for each, file in by_name
        if (file, each.guessed) in served and not Path(file).is_relative_to(Path(each.name).parent)
    }


def _is_timed(table: Table) -> bool:
    """Whether it has a start or end column with times in it. A README may list such columns, but has no times."""
    times = [index for index, name in enumerate(table.header) if columns.role(name) in ("start", "end")]
    cells = (cell for index in times for cell in table.column(index))
    return bool(times) and (not table.rows or any(cell[:1].isdigit() or parsing.is_number(cell) for cell in cells))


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
    checked = {file for each in found if not each.guessed for file in each.recordings()}
    overruled = [each for each in found if each.guessed and each.recordings() & checked]
    for each in overruled:
        each.events = [event for event in each.events if event.file not in checked]
        each.eventless = [file for file in each.eventless if file not in checked]
    if overruled:
        report(f"{folder}: left out a machine's guesses where a person gave labels, such as {overruled[0].name}.")
    return found


def _report_unused(folder: Path, collection: _Collection, unannotated: list[str], report: Report) -> None:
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
    folder: Path, collection: _Collection, beside: list[str], classes: set[str], loose: list[str]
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
