"""Looking through the chosen folders: what recordings and labels they hold, and what is wrong with those."""

import itertools
import math
import os
import time
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd

import tymbal
from tymbal._common.errors import AudioError, TymbalError
from tymbal._common.files import as_unicode, path_prefix
from tymbal._common.progress import log, portion, progress
from tymbal._common.wording import count, named_apart, some
from tymbal.app.labelling import Labels
from tymbal.app.listing import Entry, Listing, Row
from tymbal.app.project import SURVEYS, Project, Settings
from tymbal.audio import AUDIO_SUFFIXES, probe
from tymbal.audio.files import walk
from tymbal.data.labels import read_labels
from tymbal.data.negatives import Declared
from tymbal.evaluation.result import records
from tymbal.report.publishing import republish
from tymbal.survey.files import file_stamp
from tymbal.survey.recording import Recording
from tymbal.survey.sites import check_pattern, with_sites
from tymbal.survey.store import Survey
from tymbal.training.inspection import Inspection

_SAVE_EVERY_S = 2
_NAMED = 5  # unreadable recordings


def look(project: Project) -> None:
    """Bring the `Listing` and its findings up to date. Only new and changed files are opened."""
    settings, listing, problems = project.settings(), Listing(project), list[str]()
    with progress("Finding the recordings", 1):
        found = {folder: list(walk(folder, AUDIO_SUFFIXES)) for folder in settings.recordings if folder.is_dir()}
        own, label_problems = own_labels(settings)
        entries = _named(settings, [*itertools.chain(*found.values()), *(row["file"] for row in own)], listing)
        names = {entry.path: entry.name for entry in entries}
        listing.put(entries, [(names[row["file"]], row) for row in own])
        with portion(0.5 if own else 1):
            entries = _with_sites(_opened(entries, settings, listing), project, problems)
        listing.put(entries)
        problems += Labels(project).follow_recordings(entries)
        _follow_in_surveys(project, settings)
        listing.put_findings("recordings", _of_recordings(settings, found, entries, problems))
        listing.put_findings("labels", {"classes": [], "problems": label_problems})
        if own:
            listing.put_findings("labels", _of_labels(own, settings, label_problems))
    listing.put_findings("settings", repr(settings))


def own_labels(settings: Settings) -> tuple[list[Row], list[str]]:
    """The rows of the user's labels, and what went wrong in reading them."""
    options, rows, problems = settings.options, [], []
    declared = Declared(options.get("class_name"), settings.negative, options.get("complete", False))
    for source in settings.labels:
        try:
            reading = settings.given("encoding", "label_column", "expansion")
            table = read_labels(source, **reading, report=log.warning, declared=declared)
        except TymbalError as error:
            problems.append(str(error))
            continue
        if strangers := settings.outside(table["file"].unique()):
            problems.append(
                f"{source}: left out the labels of {count(len(strangers), 'recording')} in none of the project's "
                f"folders, such as {strangers[0]}. Add the folder that holds them."
            )
        for row in table[~table["file"].isin(strangers)].to_dict("records"):
            stated = {str(name): cell for name, cell in row.items() if not pd.isna(cell)}
            rows.append(stated | {"scope": _scope(stated, options)})
    return rows, problems


def _scope(row: Row, options: dict[str, Any]) -> str:
    """`--clips` and `--partial` as a row's own `scope`, so that they leave the boxes beside it as they are."""
    scope = row.get("scope", "recording")
    if scope == "class" or "start" not in row:
        return scope
    return "clip" if options.get("clips") else "span" if options.get("partial") and scope == "recording" else scope


def _named(settings: Settings, paths: list[str], listing: Listing) -> list[Entry]:
    """An entry for each file, with what is known of it from before."""
    folders, known = settings.folders(), {entry.path: entry for entry in listing.all()}
    titles = named_apart(folder.name or "drive" for folder in folders)
    starts = [(path_prefix(folder), title) for folder, title in zip(folders, titles, strict=True)]
    entries = []
    for place, path in enumerate(dict.fromkeys(paths)):
        start, title = next((each for each in starts if path.startswith(each[0])), ("", ""))
        name = as_unicode(f"{title}/{path[len(start) :].replace(os.sep, '/')}")
        entries.append(known.get(path, Entry(0, "", path, "", None, {}))._replace(place=place, name=name))
    return entries


def _opened(entries: list[Entry], settings: Settings, listing: Listing) -> list[Entry]:
    """The entries with the facts of their headers. These are saved as they come, so that a later look carries on."""
    expansion, done, saved, saved_at = settings.options.get("expansion"), list[Entry](), 0, time.monotonic()
    with progress("Opening the recordings", len(entries)) as advance:
        for entry in entries:
            stamp = f"{file_stamp(entry.path)}{expansion}"
            is_known = stamp == entry.stamp and "problem" not in entry.facts
            done.append(entry if is_known else entry._replace(stamp=stamp, facts=_facts(entry.path, expansion)))
            advance(1)
            if time.monotonic() - saved_at > _SAVE_EVERY_S:
                listing.put(done[saved:])
                saved, saved_at = len(done), time.monotonic()
    return done


def _facts(path: str, expansion: float | None) -> dict[str, Any]:
    try:
        header = probe(path, expansion=expansion)
    except AudioError as error:
        return {"problem": as_unicode(str(error))}
    start = header.start and header.start.isoformat()
    return {"seconds": header.expected_s, "rate_hz": header.rate_hz, "start": start, "serial": header.serial}


def _with_sites(entries: list[Entry], project: Project, problems: list[str]) -> list[Entry]:
    """With the sites that a scan would give them."""
    pattern = project.settings().options.get("site_by", "")
    try:
        check_pattern(pattern, [entry.path for entry in entries] if pattern else [])
    except TymbalError as error:
        problems.append(str(error))
    recordings = [
        Recording(each.path, each.path, status="ok", start_time=_start(each), serial=each.facts.get("serial", ""))
        for each in entries
    ]
    sited = with_sites(recordings, str(project.folder / SURVEYS / "survey"), pattern)
    return [entry._replace(site=recording.site) for entry, recording in zip(entries, sited, strict=True)]


def _start(entry: Entry) -> datetime | None:
    return datetime.fromisoformat(start) if (start := entry.facts.get("start")) else None


def _follow_in_surveys(project: Project, settings: Settings) -> None:
    """Have the surveys look for any recordings that are no longer where they were."""
    folders = [folder for folder in settings.recordings if folder.is_dir()]
    for name in project.surveys() if folders else ():
        try:
            with Survey(project.survey(name)) as survey:
                paths = [each.path for each in survey.stored().values() if each.counted]
            if settings.outside(paths) or not all(map(os.path.exists, paths)):
                republish(project.survey(name), folders)
        except TymbalError as error:
            log.warning(str(error))


def _of_recordings(
    settings: Settings, found: dict[Path, list[str]], entries: list[Entry], problems: list[str]
) -> dict[str, Any]:
    paths = set(itertools.chain(*found.values()))
    listed = [entry for entry in entries if entry.path in paths]
    readable = [entry for entry in listed if "problem" not in entry.facts]
    dates = sorted(entry.facts["start"][:10] for entry in readable if entry.facts["start"])
    sites, rates = Counter(each.site for each in readable), Counter(each.facts["rate_hz"] for each in readable)
    return {
        "count": len(readable),
        "seconds": math.fsum(entry.facts["seconds"] or 0 for entry in readable),
        "untimed": sum(not entry.facts["seconds"] for entry in readable),
        "sites": len(sites),
        "some_sites": some(sites),
        "dates": dates[:1] + dates[-1:],
        "rates_hz": sorted(rates),
        "by_folder": {str(folder): len(own) for folder, own in found.items()},
        "problems": [*_problems(settings, found, listed), *problems],
    }


def _problems(settings: Settings, found: dict[Path, list[str]], entries: list[Entry]) -> Iterator[str]:
    for folder in settings.recordings:
        if folder not in found:
            yield f"{folder}: no such folder. Connect its drive or, if it has moved, remove it and add it again."
        elif not found[folder]:
            yield f"{folder}: no recordings found. Looked for names ending in {' '.join(AUDIO_SUFFIXES)}."
    unreadable = [entry.facts["problem"] for entry in entries if "problem" in entry.facts]
    yield from unreadable[:_NAMED]
    if len(unreadable) > _NAMED:
        yield f"{count(len(unreadable) - _NAMED, 'more recording')} cannot be read. A scan lists each in files.csv."
    if undated := [entry.name for entry in entries if "problem" not in entry.facts and not entry.facts["start"]]:
        yield (
            f"No start time is known for {count(len(undated), 'recording')}, such as {undated[0]}. The site-by-date "
            "tables leave those out. A name such as 20260501_053000.wav gives one."
        )


def _of_labels(own: list[Row], settings: Settings, problems: list[str]) -> dict[str, Any]:
    try:
        found = tymbal.inspect(Labels.as_table(own), **settings.given("expansion"))
    except TymbalError as error:
        return {"classes": [], "problems": [*problems, str(error)]}
    assert isinstance(found, Inspection)
    return {"classes": records(found.classes), "problems": problems + found.problems}
