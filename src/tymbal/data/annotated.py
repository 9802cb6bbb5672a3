"""Label files joined to their recordings: one file, or all those in a folder."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from tymbal.audio.files import AUDIO_SUFFIXES, walk
from tymbal.data import columns
from tymbal.data.annotations import Annotations, Event
from tymbal.data.formats import format_of, open_table, parse
from tymbal.data.matching import Recordings, as_written, existing
from tymbal.data.tables import Table
from tymbal.errors import DataError


@dataclass
class Collection:
    """What became of the text files and workbooks in a folder."""

    found: list[Annotations] = field(default_factory=list)
    untimed: list[str] = field(default_factory=list)  # tables of whole clips, which are read only when named
    orphans: list[str] = field(default_factory=list)  # annotations without a recording
    unreadable: dict[str, str] = field(default_factory=dict)  # why, for those that are named after a recording


def read_single(table: Table, label_column: str | None) -> Annotations:
    """Parse a table and look for its recordings nearby. A file that it names in vain keeps that name."""
    found = parse(table, label_column)
    path = str(table.folder / Path(table.name).name)
    below = functools.cache(lambda: Recordings(walk(table.folder, AUDIO_SUFFIXES)))
    around = functools.cache(lambda: Recordings(_around(table.folder)))
    moved: list[str] = []
    # Scored tables are written into another folder than the one that their paths count from.
    here = "./" * ("score" in columns.keys(table))

    def locate(name: str) -> str:
        if not name and not Path(path).exists():
            raise DataError(f"{table.name}: it names no recording. Add a column 'file'.")
        if name and found.exact_paths:
            exact = as_written(name, str(table.folder))
            if os.path.exists(exact) or not Path(path).exists():  # noqa: PTH110
                return exact
            above = existing(name if os.path.isabs(name) else here + name, table.folder)  # noqa: PTH117
            moved.extend([above] if above else [])
            return above or exact
        if name and (file := existing(name, table.folder)):
            return file
        for recordings in (below, around):
            file = recordings().at(name, path) if name else recordings().named_like(path)
            if file and (recordings is below or not Path(file).with_name(Path(path).name).exists()):
                moved.extend([file] if Path(file).parent != table.folder else [])
                return file
        if not name:
            cause = "it names no recording" if table.rows else "it is empty or has no rows"
            raise DataError(
                f"{table.name}: {cause}, and none nearby has its name. Put it beside its recording and start its "
                "name with the recording's, or give the folder that holds both."
            )
        return as_written(name, str(table.folder))

    found = _located(found, locate)
    if moved:
        found.notes.append(f"found {len(moved)} recording(s) by name, such as {moved[0]}.")
    return found


def collect(tables: list[str], audio: list[str], encoding: str | None, label_column: str | None) -> Collection:
    """Read the annotation files among `tables`. A file that is something else raises no error."""
    recordings, collection = Recordings(audio, tables), Collection()
    by_name: list[tuple[Annotations, str]] = []

    def locate(name: str, path: str) -> str | None:
        if name:
            return existing(name, Path(path).parent) or recordings.at(name, path)
        return recordings.named_like(path)

    for path in tables:
        try:
            table = open_table(Path(path), encoding=encoding, label_column=label_column)
            if format_of(table, label_column) is None:
                parse(table, label_column)  # which says what the table lacks
        except DataError as error:
            with contextlib.suppress(DataError):
                collection.unreadable |= {path: str(error)} if recordings.named_like(path) else {}
            continue
        if table.header and not _is_timed(table):
            collection.untimed.append(path)
        elif not table.header and recordings.named_like(path) is None:
            # Any list of numbers looks like Audacity's labels, so only its name can vouch for it.
            collection.orphans += [path] if table.rows else []
        else:
            parsed = parse(table, label_column)
            found = _located(parsed, functools.partial(locate, path=path))
            if found.events or found.eventless or not (parsed.events or parsed.eventless):
                collection.found.append(found)
                if len(files := found.recordings()) == 1 and not existing(min(parsed.recordings()), Path(path).parent):
                    by_name.append((found, files.pop()))
            else:
                collection.orphans.append(path)
    strays = _strays(by_name, collection.found)
    collection.found = [each for each in collection.found if each.name not in strays]
    collection.orphans += sorted(strays)
    return collection


def _strays(by_name: list[tuple[Annotations, str]], found: list[Annotations]) -> set[str]:
    """The tables that were matched from elsewhere to a recording with a table of its own beside it."""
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
    """A README may list the columns, but has no times under them."""
    times = [index for index, name in enumerate(table.header) if columns.role(name) in ("start", "end")]
    cells = (cell for index in times for cell in table.column(index))
    return bool(times) and (not table.rows or any(cell[:1].isdigit() or columns.is_number(cell) for cell in cells))


def _located(found: Annotations, locate: Callable[[str], str | None]) -> Annotations:
    """The same, with absolute paths, and without the rows whose recording is missing."""
    names = dict.fromkeys([event.file for event in found.events] + found.eventless)
    files = {name: file for name in names if (file := locate(name))}
    claims: dict[str, str] = {}
    for name, file in files.items():
        if name != file and not found.exact_paths:
            first, second = (as_written(path, "/").casefold() for path in (claims.setdefault(file, name), name))
            if not (first.endswith(second) or second.endswith(first)):
                raise DataError(
                    f"{found.name}: {claims[file]!r} and {name!r} would both be {file}. Correct the paths, "
                    "or put the recordings in folders named as the table names them."
                )
    notes = found.notes
    if missing := [name for name in names if name not in files]:
        notes = [*notes, f"left out the rows of {len(missing)} missing recording(s), such as {missing[0]}."]
    events = [Event(files[event.file], *event[1:]) for event in found.events if event.file in files]
    return replace(
        found, events=events, eventless=[files[name] for name in found.eventless if name in files], notes=notes
    )


def _around(folder: Path) -> Iterator[str]:
    """Recordings directly in the folder above, in a folder under that, or in a cousin of the same name."""
    cousins = [uncle / folder.name for uncle in _entries(folder.parent.parent)]
    for place in dict.fromkeys([folder.parent, *_entries(folder.parent), *cousins]):
        yield from (str(path) for path in _entries(place) if path.name.lower().endswith(AUDIO_SUFFIXES))


def _entries(folder: Path) -> list[Path]:
    try:
        return [folder / name for name in sorted(os.listdir(folder)) if not name.startswith(".")]  # noqa: PTH208
    except OSError:
        return []
