"""The one route from a folder, a label file or a data frame to labelled clips and events."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tymbal._common.errors import DataError
from tymbal._common.wording import Report, ignore
from tymbal.data.annotations import BACKGROUND, Annotations, Event
from tymbal.data.folders import read_folder
from tymbal.data.formats.files import read_document
from tymbal.data.formats.registry import open_table, with_labels
from tymbal.data.locating import found_nearby, read_single
from tymbal.data.negatives import Declared, name_classes
from tymbal.data.placing import place
from tymbal.data.repeats import without_repeats
from tymbal.data.retiming import retime
from tymbal.data.spellings import merge_spellings
from tymbal.data.tables import table_from_frame

_MAX_NOTES = 10
_GUESSED = "the labels are a machine's guesses. A model trained on them learns its mistakes too."
# The optional columns, with what each holds where the source says nothing. One that holds only this is left out.
OPTIONAL_COLUMNS: dict[str, Any] = {
    **dict.fromkeys(["group", "fold"], ""),
    **dict.fromkeys(["channel", "low_hz", "high_hz"], np.nan),
    "absent": False,
    "scope": "recording",
}


def read_labels(
    source: str | os.PathLike[str] | pd.DataFrame,
    *,
    encoding: str | None = None,
    label_column: str | None = None,
    expansion: float | None = None,
    report: Report | None = None,
    declared: Declared | None = None,
) -> pd.DataFrame:
    """Read labelled clips or events, without decoding the recordings.

    Parameters
    ----------
    source
        A folder with a folder for each class, a folder of recordings with annotation files, one table or
        annotation file, or a data frame.
    encoding
        Needed for text that is not UTF-8, UTF-16 or Windows-1252.
    label_column
        The column that holds the labels, where several could.
    expansion
        How many times the recordings were slowed down, where they do not say so themselves.
    report
        Told of whatever was merged, assumed or left out.
    declared
        What the user says of negatives, and of events without a label.

    Returns
    -------
    DataFrame
        A row for each label of each clip or event: `file` (absolute), `label`, `start` and `end` (true seconds
        in that file; NaN for all of it, and equal for a point). Where the source has them, also:

        - `group` ("" for none) and `fold`, as text;
        - `channel` (from 1), `low_hz` and `high_hz`, NaN where not stated;
        - `absent`: the row says that its class is not there;
        - `scope`, how much was checked by whoever labelled it. "recording", as without the column: all of it, so
          unmarked time is background. "span": only this span. "clip": a fixed window, labelled as a whole.
          "class": only this class, so nothing is said of others.
    """
    report, declared = report or ignore, declared or Declared()
    _check_encoding(encoding)
    is_folder = not isinstance(source, pd.DataFrame) and os.path.isdir(source)  # noqa: PTH112 (Path.is_dir may raise)
    if declared.complete and not is_folder:
        report("--complete adds nothing to a single table. For that, give the folder that holds the recordings too.")
    if isinstance(source, pd.DataFrame):
        table = with_labels(table_from_frame(source), label_column, declared.class_name)
        if not table.rows:
            raise DataError(f"{table.name}: it has no rows. Add a row for each clip.")
        name, found = table.name, [read_single(table, label_column)]
        place(found, expansion)
    else:
        name, path = os.fspath(source), Path(source)
        if is_folder:
            found = read_folder(path, encoding, label_column, declared, report)
        else:
            found = [_read_file(path, encoding, label_column, declared.class_name)]
        place(found, expansion)
        retime(found, expansion)
        home = path.resolve() if is_folder else path.resolve().parent
        if declared.holds_calls(home.name) is False and any(not e.absent for each in found for e in each.events):
            report(f"{name}: read its events as calls. If they are negatives, give the folder above {home}.")
    notes = _notes(found)
    if not any(each.events or each.eventless for each in found):
        raise DataError(" ".join([f"{name}: no row has a label.", *notes[:1]]))
    for note in notes:
        report(note)
    name_classes(found, name, declared, report)
    labels = as_rows(found)
    labels["label"] = merge_spellings(labels["label"].tolist(), f"{name}: the labels", report, declared.keep_case)
    for column in ("group", "fold"):
        names, what = labels[column].tolist(), f"{name}: the {column}s"
        labels[column] = merge_spellings(names, what, report, declared.keep_case, are_labels=False)
    labels = without_repeats(_without_unused_absences(labels, name, report), name, report)
    no_fold = labels["fold"] == ""
    if no_fold.any() and not no_fold.all():
        raise DataError(f"{found[labels['source'][no_fold].iloc[0]].name}: it has no folds, unlike others. Add them.")
    stated = [column for column, default in OPTIONAL_COLUMNS.items() if not labels[column].isin([default]).all()]
    return labels[["file", "label", "start", "end", *stated]].reset_index(drop=True)


def _read_file(path: Path, encoding: str | None, label_column: str | None, class_name: str | None) -> Annotations:
    if document := read_document(path, encoding, label_column):
        return found_nearby(document, path.parent.resolve())
    table = open_table(path, encoding=encoding, label_column=label_column, missing_label=class_name)
    return read_single(table, label_column)


def _check_encoding(encoding: str | None) -> None:
    try:
        "a".encode("utf-8" if encoding is None else encoding)
    except (LookupError, ValueError):
        raise DataError(f"There is no encoding called {encoding!r}. Name one such as cp1250 or shift_jis.") from None


def _notes(found: list[Annotations]) -> list[str]:
    """Each note once, however many files it is about."""
    sources: dict[str, list[str]] = {}
    for each in found:
        for note in [*each.notes, _GUESSED] if each.guessed and (each.events or each.eventless) else each.notes:
            sources.setdefault(note, []).append(each.name)
    notes = [
        f"{names[0]}{f' and {len(names) - 1} more' if names[1:] else ''}: {note}"
        for note, names in sorted(sources.items(), key=lambda item: item[0] != _GUESSED)
    ]
    if len(notes) > _MAX_NOTES:
        notes[_MAX_NOTES:] = [f"{len(notes) - _MAX_NOTES} more notes like these."]
    return notes


def as_rows(found: list[Annotations]) -> pd.DataFrame:
    """All events, and a row of background for each recording that has none. `source` is the index in `found`."""
    seen = {event.file for each in found for event in each.events}
    events, sizes = [], []
    for each in found:
        quiet = [
            Event(file, BACKGROUND, fold=each.folds.get(file, ""))
            for file in dict.fromkeys(each.eventless)
            if file not in seen
        ]
        seen.update(each.eventless)
        events += each.events + quiet
        sizes.append(len(each.events) + len(quiet))
    labels = pd.DataFrame(events, columns=list(Event._fields))
    labels["source"] = np.repeat(np.arange(len(found)), sizes)
    if not (labels["channel"] > 1).any():
        labels.loc[np.repeat(np.array([each.channel_by_default for each in found], bool), sizes), "channel"] = np.nan
    scopes = np.repeat(np.array([each.scope for each in found], object), sizes)
    labels["scope"] = [own or usual for own, usual in zip(labels["scope"].tolist(), scopes, strict=True)]
    return labels


def _without_unused_absences(labels: pd.DataFrame, name: str, report: Report) -> pd.DataFrame:
    """Drop the rows that call a class absent when no row has it present."""
    if not labels["absent"].any():
        return labels
    unused = ~labels["label"].isin(labels["label"][~labels["absent"]])
    if unused.all():
        raise DataError(f"{name}: it only says which classes are absent. Add clips in which they are present.")
    for label, count in labels["label"][unused].value_counts(sort=False).items():
        report(f"{name}: left out {count} clip(s) marked as not {label!r}, which is no class.")
    return labels[~unused]
