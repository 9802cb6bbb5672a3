"""What a project's models and surveys say of themselves."""

import csv
import math
from collections.abc import Collection, Iterable
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tymbal
from tymbal._common.errors import TymbalError
from tymbal._common.files import as_unicode
from tymbal.app.project import MODELS, Project
from tymbal.data.spreadsheet import unguard
from tymbal.report.markup import FILE_NAME as REPORT
from tymbal.survey.files import file_stamp
from tymbal.survey.history import date_text
from tymbal.survey.recording import DAY_S, wall_seconds
from tymbal.survey.store import Survey
from tymbal.survey.verdicts import FILE_NAME as VERDICTS

if TYPE_CHECKING:
    from tymbal.review.detections import Detections

_SHOWN_SITES, _SHOWN_DATES = 100, 120


def describe_model(project: Project, file: str) -> dict[str, Any]:
    """What `inspect` says of it, or else the `problem`; with its `labels` and `report` if the project has those."""
    path = project.model(file)
    is_own = path.parent == project.folder / MODELS
    name = as_unicode(path.stem if is_own else path.parent.name)
    beside = {"labels": f"{MODELS}/{name}.csv", "report": f"{MODELS}/{name}/{REPORT}"} if is_own else {}
    about = {"file": file, "name": name, "made": _made(path)} | _inspected(path, file_stamp(str(path)))
    return about | {kind: place for kind, place in beside.items() if (project.folder / place).is_file()}


@lru_cache(maxsize=256)
def _inspected(path: Path, _stamp: str) -> dict[str, Any]:
    from tymbal.evaluation.result import records
    from tymbal.models.description import describe

    try:
        found = describe(tymbal.load(path))
    except TymbalError as error:
        return {"problem": str(error)}
    held_out = found.held_out and {name: found.held_out.get(name) for name in ("verdict", "cautions")}
    facts = {name: getattr(found, name) for name in ("id", "recipe", "data", "methods")}
    return facts | {"held_out": held_out, "classes": records(found.classes)}


def describe_survey(project: Project, name: str) -> dict[str, Any]:
    """How it was made. It is `ready` to be reviewed once it has classes, which a search gets last."""
    folder = project.survey(name)
    about = {"name": name, "made": _made(folder / Survey.file_name), "report": (folder / REPORT).is_file()}
    about["judged"] = (folder / VERDICTS).is_file()
    try:
        with Survey(folder) as survey:
            info = survey.info
    except TymbalError as error:
        return about | {"ready": False, "settings": {}, "problem": str(error)}
    return about | {
        "ready": bool(info.classes),
        "settings": info.settings,
        "search": bool(info.round),
        "model": info.model_name,
    }


def site_by_date(table: Path, labelled: Collection[tuple[str, str]]) -> dict[str, Any]:
    """The corner of an exported matrix that a page has room for, and whether that is all of it.

    Of the sites and dates that are `labelled` with its species, those at which it has a 0 are `missed`.
    """
    with table.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        rows = [list(map(unguard, row)) for row in csv.reader(file) if row]
    shown = [row[: _SHOWN_DATES + 1] for row in rows[: _SHOWN_SITES + 1]]
    zeros = ((row[0], date) for row in rows[1:] for date, cell in zip(rows[0], row, strict=False) if cell == "0")
    return {"rows": shown, "whole": shown == rows, "missed": [place for place in zeros if place in labelled]}


def sites_and_dates(found: "Detections", calls: Iterable[tuple[str, float]]) -> set[tuple[str, str]]:
    """Where a survey's matrices would count calls, each given by its recording's path and its start."""
    starts_s = wall_seconds(found.recordings) - found.info.day_starts_s
    dated = {each.path: (each.site, s) for each, s in zip(found.recordings, starts_s, strict=True) if not math.isnan(s)}
    return {
        (dated[path][0], date_text(int((dated[path][1] + start_s) // DAY_S)))
        for path, start_s in calls
        if path in dated
    }


def _made(path: Path) -> str:
    return f"{datetime.fromtimestamp(path.stat().st_mtime):%Y-%m-%d %H:%M}"
