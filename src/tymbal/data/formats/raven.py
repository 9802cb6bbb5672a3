"""Raven selection tables."""

import math
import re
from dataclasses import replace

from tymbal.data import columns, parsing, spans
from tymbal.data.annotations import Annotations, Event, Times
from tymbal.data.formats import corrections, guesses
from tymbal.data.tables import Table

_PATH = ("beginpath", "beginfile")
_OFFSET = ("fileoffsets", "fileoffset")
_OWN = {"selection", "view", *_PATH, *_OFFSET}
# Raven's own columns that hold text and have no unit in their name, and so could be mistaken for labels.
_ABOUT_SELECTION = re.compile(r"(?:begin|end)(?:file|path|date|clock|hour).*|selection|view")
_UNIT = re.compile(r"\((?:m?s|h[hms]*|k?Hz|dB\w*|k?U|[mu\u00b5\u03bc]?Pa|bits|samples|frames|%)(?![^\W\d])[^()]*\)$")
_OFFSET_ROUNDING_S = 0.00051


def fits(keys: list[str], below: list[str]) -> bool:
    return "begintime" in keys and "endtime" in keys and not _OWN.isdisjoint(keys)


def read(table: Table, label_column: str | None) -> Annotations:
    """Read one event for each selection and channel, with times in its own recording."""
    first = corrections.first_labels(table) if guesses.score_column(table) is not None else None
    # A program other than tymbal, whose tables have `Annotation`, vouches only for the rows that it lists.
    foreign = first is not None and columns.key(table.header[first]) != "annotation"
    found = Annotations(table.name, scope="span" if foreign else "recording", channel_by_default=True)
    found.times = Times.STORED if foreign else Times.SHOWN
    if not table.rows:
        return replace(found, guessed=foreign)
    label = _label(table, label_column)
    name = "" if label is None else table.header[label]
    if name and label_column is None and columns.role(name) != "label":
        found.notes.append(f"took the labels from the column {name!r}.")
    if label is None and (texts := ", ".join(repr(table.header[index]) for index in _text_columns(table)[:20])):
        found.notes.append(f"took no labels from the text in {texts}. To do so, give --label-column.")
    done = corrections.review(table, label, chosen=label_column is not None)
    if foreign:
        used = {label, *done.columns, *guesses.name_columns(table)}
        if unused := [table.header[index] for index in _text_columns(table) if index not in used]:
            found.notes.append(f"columns not used: {', '.join(unused[:20])}.")
    rows = []
    for row, event in _merge_views(table, _rows(table, done.labels), done):
        if foreign and event.label == "nocall":
            found.eventless.append(event.file)
        else:
            found.events.append(event)
            rows.append(row)
    corrections.apply(found, table, done, rows)
    return found


def _label(table: Table, label_column: str | None) -> int | None:
    """The one filled column that has a label's name, or else the one that holds text."""
    if label_column is not None:
        return columns.named(table, label_column)
    if (first := corrections.first_labels(table)) is not None and any(table.column(first)):
        return first
    names, judging = table.header, corrections.judging_columns(table)
    known = [index for index, name in enumerate(names) if columns.role(name) == "label" and any(table.column(index))]
    candidates = known or [
        index
        for index in _text_columns(table)
        if index not in judging
        and not (columns.role(name := names[index]) or _UNIT.search(name) or columns.is_remark(name))
    ]
    likelier = [index for index in candidates if not known and columns.less_usual_role(names[index]) == "label"]
    return columns.choose(table, "label", likelier or candidates)


def _text_columns(table: Table) -> list[int]:
    return [
        index
        for index, key in enumerate(columns.keys(table))
        if not _ABOUT_SELECTION.fullmatch(key)
        and columns.role(key) in (None, "group")
        and any(cell and not parsing.is_number(cell) for cell in set(table.column(index)))
    ]


def _rows(table: Table, labels: list[str]) -> list[Event]:
    begin, end, offset = (columns.find(table, *keys) for keys in (["begintime"], ["endtime"], _OFFSET))
    begins, ends, offsets = spans.seconds(table, [begin, end, offset], no_thousands=True)
    spans.check(table, begins, ends, may_be_blank=False)
    paths, names = (table.column(columns.find(table, key)) for key in _PATH)
    others = table.column(columns.choose(table, "file", columns.candidates(table, "file")))
    files = [path or name or other for path, name, other in zip(paths, names, others, strict=True)]
    lows, highs = parsing.band(table, no_thousands=any("," in cell for cell in table.column(begin)))
    each, channels = [[label] for label in labels], parsing.channels(table)
    events = parsing.events(table, files, each, start=begins, end=ends, channel=channels, low_hz=lows, high_hz=highs)
    in_sequence = len({*paths} - {""}) > 1 or len({*names} - {""}) > 1
    return _with_file_times(table, events, offsets, in_sequence=in_sequence)


def _with_file_times(table: Table, events: list[Event], offsets: list[float], *, in_sequence: bool) -> list[Event]:
    """Turn times in a sequence of recordings into times in each. A view may leave the file or offset blank."""
    selections = table.column(columns.find(table, "selection"))
    ids = [(selection, event.start, event.end) for selection, event in zip(selections, events, strict=True)]
    file_of = {key: event.file for key, event in zip(ids, events, strict=True) if event.file}
    offset_of = {key: offset for key, offset in zip(ids, offsets, strict=True) if not math.isnan(offset)}
    placed = []
    for row, (key, event, offset) in enumerate(zip(ids, events, offsets, strict=True)):
        file = event.file or file_of.get(key, "")
        offset = offset_of.get(key, offset) if math.isnan(offset) else offset
        moved = abs(offset - event.start) > _OFFSET_ROUNDING_S
        if not file and (moved or file_of):
            raise table.error(row, "it does not say which recording it is in. Add the measurement 'Begin File'.")
        if offset < 0 or (in_sequence and math.isnan(offset)):
            raise table.error(
                row, "its time counts from the first of several recordings. Add the measurement 'File Offset (s)'."
            )
        if moved:
            event = event._replace(start=offset, end=offset + round(event.end - event.start, 9))
        placed.append(event if event.file else event._replace(file=file))
    return placed


def _merge_views(table: Table, events: list[Event], done: corrections.Review) -> list[tuple[int, Event]]:
    """Raven writes a row for each view of a selection. Keep one, with a spectrogram's frequencies if there are any.

    Each comes with its row: of several, one that has a verdict.
    """
    selections, views = (table.column(columns.find(table, key)) for key in ("selection", "view"))
    if len(set(views)) < 2:
        return list(enumerate(events))
    merged: dict[tuple[object, ...], Event] = {}
    rows: dict[tuple[object, ...], int] = {}
    for row, (selection, view, event) in enumerate(zip(selections, views, events, strict=True)):
        key = (selection, str(event.channel), event.file, event.start, event.end)
        first = rows.setdefault(key, row)
        if (kept := merged.setdefault(key, event)) is event:
            continue
        if (done.verdicts[first] is corrections.Verdict.NONE) != (done.verdicts[row] is corrections.Verdict.NONE):
            rows[key] = first if done.verdicts[row] is corrections.Verdict.NONE else row  # one view was corrected
            kept, event = (each._replace(label=done.labels[rows[key]]) for each in (kept, event))
        if kept.label and event.label and kept.label != event.label:
            raise table.error(row, f"one selection is both {kept.label!r} and {event.label!r}. Make its views agree.")
        waveform = view.casefold().startswith("waveform")
        better = math.isnan(kept.high_hz) or not (waveform or math.isnan(event.high_hz))
        merged[key] = (event if better else kept)._replace(
            label=kept.label or event.label, group=kept.group or event.group
        )
    return [(rows[key], event) for key, event in merged.items()]
