"""What the screens may ask of a project's folders, jobs and results. `g.open` is the project."""

import shutil
from pathlib import Path

import typer
from flask import Blueprint, g, request

import tymbal
from tymbal._common.errors import TymbalError
from tymbal._common.files import portable_name, replacing
from tymbal.app import planning
from tymbal.app.jobs import Plan
from tymbal.app.project import BOXES, MODELS, OPTIONS
from tymbal.app.results import describe_model, describe_survey, site_by_date, sites_and_dates
from tymbal.review.serving import Json, body, texts, value

api = Blueprint("project", __name__)


@api.get("/project")
def _overview() -> Json:
    """All that the frame around each screen needs. It is asked for often, and reads no table, model or audio."""
    project = g.open.project
    settings, findings = project.settings(), g.open.listing.findings()
    return {
        "name": project.name,
        "folder": str(project.folder),
        "recordings": list(map(str, settings.recordings)),
        "labels": list(map(str, settings.labels)),
        "options": OPTIONS | settings.options,
        "found": findings,
        "total": g.open.listing.size(),
        "boxed": any((project.folder / BOXES).glob("[!.]*")),
        "models": project.models(),
        "surveys": [describe_survey(project, name) | planning.on_survey(name) for name in project.surveys()],
        "jobs": [job._asdict() for job in g.open.jobs.all()],
    }


@api.post("/<any(recordings, labels):kind>/<any(add, remove):change>")
def _change_folders(kind: str, change: str) -> Json:
    with g.open.lock:
        getattr(g.open.project, change)(kind, Path(value(body(), "path", "")))
        g.open.look()
    return {}


@api.post("/options")
def _set_options() -> Json:
    """With no changes, this only looks again."""
    with g.open.lock:
        g.open.project.set_options(body())
        g.open.look()
    return {}


@api.get("/recipes")
def _recipes() -> Json:
    """For each, what this install lacks to run it, if anything."""
    return {name: tymbal.Recipe(name).lacks for name in planning.RECIPES}


@api.post("/<any(plans, jobs):wanted>/<any(train, test, scan):kind>")
def _plan_or_start(wanted: str, kind: str) -> Json:
    with g.open.lock:
        plan = _plan(kind, body())
        return plan._asdict() | ({"id": g.open.jobs.start(plan)} if wanted == "jobs" else {})


def _plan(kind: str, sent: Json) -> Plan:
    if kind == "train":
        return planning.training(g.open.jobs, value(sent, "recipe", "fast"), texts(sent, "surveys"))
    if kind == "test":
        return planning.testing(g.open.project, value(sent, "model", ""))
    model, doubtful = value(sent, "model", ""), value(sent, "doubtful", False)
    return planning.scanning(g.open.jobs, model, texts(sent, "folders"), doubtful)


@api.post("/jobs/<int:id>/<any(cancel, carry_on, forget):change>")
def _change_job(id: int, change: str) -> Json:
    body()
    with g.open.lock:
        getattr(g.open.jobs, change)(id)
    return {}


@api.get("/models")
def _models() -> Json:
    return {"models": [describe_model(g.open.project, file) for file in g.open.project.models()]}


@api.post("/models")
def _take_in_model() -> Json:
    """Copy a model that was made elsewhere into the project."""
    source, project = Path(value(body(), "path", "")), g.open.project
    tymbal.load(source).scanning()
    with g.open.lock:
        name = f"{MODELS}/{project.unused_name(MODELS, source.stem)}.tymbal"
        with replacing(project.folder / name) as draft:
            shutil.copyfile(source, draft)
    return {"file": name}


@api.get("/exports/<name>")
def _exported(name: str) -> Json:
    """The species that have a site-by-date table in a survey's last export, and that of one of them."""
    from tymbal.app.labelling import Labels
    from tymbal.review.exporting import FOLDER_NAME

    folder = g.open.project.survey(name) / FOLDER_NAME
    tables = {path.stem: path for path in sorted(folder.glob("occupancy/[!.]*.csv"))}
    shown = request.args.get("species") if request.args.get("species") in tables else next(iter(tables), None)
    if not shown:
        return {"species": [], "shown": None}
    with g.open.survey(name) as survey:
        found = survey.reopened()
    calls = Labels(g.open.project).starts_of(lambda label: portable_name(label) == shown)
    return {"species": list(tables), "shown": shown} | site_by_date(tables[shown], sites_and_dates(found, calls))


@api.post("/reveal")
def _reveal() -> Json:
    """Open the project's folder, or a survey's, in the system's file manager."""
    name = value(body(), "survey", "")
    if typer.launch(str(folder := g.open.project.survey(name) if name else g.open.project.folder)):
        raise TymbalError(f"No file manager answered. The folder is {folder}.")
    return {}
