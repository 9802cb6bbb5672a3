"""A project's labels. A recording has the user's own until it is edited; then a copy in `boxes` takes their place."""

import math
import shutil
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from tymbal._common.errors import AudioError, DataError
from tymbal._common.files import alternatives, replacing
from tymbal._common.progress import check_cancelled, log
from tymbal._common.wording import count
from tymbal.app.boxes import (
    ENDING,
    Box,
    as_stored,
    has_other_columns,
    read_boxes,
    stem_and_key,
    stem_of,
    table_name,
    write_boxes,
)
from tymbal.app.listing import Entry, Listing, Row
from tymbal.app.project import BOXES, REPLACED, Project
from tymbal.app.sounds import Opened
from tymbal.data.annotations import BACKGROUND, UNKNOWN
from tymbal.data.marks import is_background
from tymbal.review.serving import OutOfDate

_WHOLE = Box(math.nan, math.nan, math.nan, math.nan, BACKGROUND)
_NOTHING = Box(0, 0, 0, 0, UNKNOWN)  # keeps a table in the place of labels that were all deleted, and says nothing
_editing = threading.RLock()  # also held to read the tables, since Windows cannot replace a file that is open


class Labels:
    def __init__(self, project: Project) -> None:
        self._listing, self._folder = Listing(project), project.folder / BOXES
        self.notices: list[str] = []  # of what changes did besides
        self._expansion = project.settings().options.get("expansion")

    def boxes(self, entry: Entry) -> list[Box]:
        """A recording's boxes and checked stretches, in order of time."""
        sound, table = Opened(entry.path, self._expansion), self._table(entry)
        found = read_boxes(table, entry.path, self._expansion) if table.exists() else self._own_boxes(entry)
        return sorted(box.fitted(sound.seconds, sound.header.rate_hz) for box in found if box.end)

    def change(self, entry: Entry, removed: Sequence[Box], added: Sequence[Box]) -> tuple[list[Box], list[Box]]:
        """Remove and add boxes, on disk when this returns. Gives the boxes before and after."""
        sound, table = Opened(entry.path, self._expansion), self._table(entry)
        added = [box.fitted(sound.seconds, sound.header.rate_hz) for box in added]
        for box in added:
            box.check(sound.seconds)
        with _editing:
            before = self.boxes(entry)
            if Counter(removed) - Counter(before):
                raise OutOfDate("Nothing was saved: another tab or program has changed that box.")
            after = [*(Counter(before) - Counter(removed) + Counter(added)).elements()]
            if table.exists() and has_other_columns(table):
                self._set_aside(table)
            if after or self._own_boxes(entry):
                write_boxes(table, entry.path, sound.header, after or [_NOTHING])
            else:
                table.unlink(missing_ok=True)
            return before, self.boxes(entry)

    def edited(self) -> dict[str, Path]:
        """The tables in `boxes` that have rows, by the name of their recording in the project."""
        with _editing:
            paths = {table: events[0].file for table in self._tables() if (events := as_stored(table).events)}
        entries = self._listing.at_paths(paths.values())
        return {entries[path].name: table for table, path in paths.items() if path in entries}

    def counts(self) -> list[dict[str, Any]]:
        """For each `label`, the number of its `calls` and of the `recordings` that hold them."""
        edited = self.edited()
        own = self._listing.label_counts(edited)
        calls, files = (Counter({label: both[at] for label, both in own.items()}) for at in (0, 1))
        for table in edited.values():
            calls.update(labels := [event.label or UNKNOWN for event in as_stored(table).events if event.end])
            files.update(set(labels))
        ordered = sorted(calls, key=str.casefold)
        return [{"label": label, "calls": calls[label], "recordings": files[label]} for label in ordered]

    def rows(self, own: Sequence[Row] = ()) -> pd.DataFrame:
        """The boxes and the user's `own` labels, as a plain table. Of unmarked time, the boxes say nothing."""
        edited = self.edited()
        if lost := sorted({*self._tables()} - {*edited.values()}):
            log.warning(_unused([table.name for table in lost]))
        entries = {name: self._listing.entry(name) for name in edited}
        replaced = {each.path for each in entries.values()}
        rows = [row for row in own if row["file"] not in replaced or row.get("absent")]
        shared = {row["file"]: {name: row[name] for name in ("group", "fold", "channel") if name in row} for row in own}
        for entry in entries.values():
            try:
                boxes = self.boxes(entry)
            except AudioError as error:
                log.warning(f"Left out the boxes of a recording. {error}")
            else:
                about = shared.get(entry.path, {}) | {"file": entry.path, "scope": "span"}
                rows += [box._asdict() | about for box in boxes]
        if not rows:
            raise DataError("The project has no labels yet. Draw some boxes, or add your own labels on Start.")
        return self.as_table(rows)

    @staticmethod
    def as_table(rows: list[Row]) -> pd.DataFrame:
        table = pd.DataFrame(rows)
        if "fold" in table and table["fold"].isna().any():
            log.warning("Some labels belong to no fold, so the fold column is not used.")
            table = table.drop(columns="fold")
        first = ["file", "label", "start", "end"]
        return table.reindex(columns=[*first, *table.columns.drop(first, errors="ignore")])

    def follow_recordings(self, entries: Sequence[Entry]) -> list[str]:
        """Bring the paths in the tables up to date with where the recordings lie. Returns what is wrong."""
        tables = {table.name: table for table in self._tables() if as_stored(table).events}
        stems = {stem_and_key(name)[0] for name in tables}
        readable = [entry for entry in entries if "problem" not in entry.facts]
        homes = _by_table_name(entry for entry in readable if stem_of(entry.path) in stems) if tables else {}
        if lost := tables.keys() - homes.keys():  # only now is it worth opening every recording
            homes = _by_table_name(readable)
            for old, new in _renamed(lost, homes.keys() - {table.name for table in self._tables()}).items():
                tables[new] = tables.pop(old).rename(self._folder / new)
        for name in tables.keys() & homes.keys():
            if as_stored(tables[name]).events[0].file not in [entry.path for entry in homes[name]]:
                self.change(homes[name][0], [], [])
        return [_unused(unused)] if (unused := sorted(tables.keys() - homes.keys())) else []

    def starts_of(self, is_wanted: Callable[[str], bool]) -> Iterator[tuple[str, float]]:
        """The recording and the start of each call whose label is wanted."""
        edited = self.edited()
        for entry in map(self._listing.entry, edited):
            boxes = read_boxes(edited[entry.name], entry.path, self._expansion)
            yield from ((entry.path, box.start) for box in boxes if is_wanted(box.label))
        for row in self._listing.calls(filter(is_wanted, self._listing.label_counts(edited)), edited):
            yield row["file"], row.get("start", 0.0)

    def _set_aside(self, table: Path) -> None:
        folder = self._folder.with_name(REPLACED)
        copy = next(path for name in alternatives(table.name) if not (path := folder / name).exists())
        with replacing(copy) as draft:
            shutil.copyfile(table, draft)
        self.notices.append(f"Its table had further columns, so the earlier one is kept as {REPLACED}/{copy.name}.")
        log.warning(f"{table.name}: {self.notices[-1]}")

    def _own_boxes(self, entry: Entry) -> list[Box]:
        rows = [row for row in self._listing.labels_of(entry.name) if not row.get("absent")]
        boxes = [_as_box(row) for row in rows]
        is_whole = any(row["scope"] == "recording" for row in rows)
        if is_whole and not any(is_background(box.label) and math.isnan(box.start) for box in boxes):
            boxes.append(_WHOLE)
        return boxes

    def _table(self, entry: Entry) -> Path:
        return self._folder / table_name(entry.path)

    def _tables(self) -> list[Path]:
        return sorted(self._folder.glob(f"[!.]*{ENDING}"))


def _by_table_name(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    homes: dict[str, list[Entry]] = {}
    for entry in entries:
        check_cancelled()
        with suppress(AudioError):  # it is damaged past its header, which a scan reports
            homes.setdefault(table_name(entry.path), []).append(entry)
    return homes


def _renamed(lost: Iterable[str], vacant: Iterable[str]) -> dict[str, str]:
    """A new name for each lost table whose sound is that of just one vacant name, and of no other lost table."""
    olds, news = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    for by_key, names in (olds, lost), (news, vacant):
        for name in names:
            by_key[stem_and_key(name)[1]].append(name)
    return {own[0]: news[key][0] for key, own in olds.items() if len(own) == len(news[key]) == 1}


def _unused(tables: list[str]) -> str:
    return (
        f"Not used, since their recordings were not found: the boxes in {count(len(tables), 'table')}, such as "
        f"{BOXES}/{tables[0]}. On Start, add the folder where those lie now, or look again."
    )


def _as_box(row: Row) -> Box:
    return Box._make([*(row.get(name, math.nan) for name in Box._fields[:4]), row["label"]])
