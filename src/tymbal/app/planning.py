"""What each job will be asked to do, with the command that does the same."""

import shlex
import subprocess
import sys
from collections.abc import Collection, Sequence
from typing import Any

from tymbal._common.errors import TymbalError, no_such
from tymbal._common.files import as_unicode
from tymbal.app.jobs import Jobs, Plan
from tymbal.app.project import EXAMPLES, INDEX, LABEL_OPTIONS, MODELS, SURVEY_OPTIONS, SURVEYS, Project
from tymbal.app.results import describe_model, describe_survey

RECIPES = "fast", "events"
_DOUBTFUL = 0.1  # a judgement: a lower least score lists more faint calls, and far more that are none


def command(*words: object, **options: Any) -> str:
    """A line for this system's terminal. An option that is a tuple is repeated.

    >>> command("detect", "birds.tymbal", o="survey", site_by="plot", partial=True, index=None)
    'tymbal detect birds.tymbal -o survey --site-by plot --partial'
    """
    line = ["tymbal", *map(str, words)]
    for name, value in options.items():
        flag = f"-{name}" if len(name) == 1 else f"--{name.replace('_', '-')}"
        for each in filter(None, value if isinstance(value, tuple) else [value]):
            line += [flag] if each is True else [flag, str(each)]
    return as_unicode(subprocess.list2cmdline(line) if sys.platform == "win32" else shlex.join(line))


def on_survey(name: str) -> dict[str, dict[str, str]]:
    return {"commands": {verb: command(verb, f"{SURVEYS}/{name}") for verb in ("review", "export")}}


def looking(project: Project) -> Plan:
    settings = project.settings()
    reading = settings.given(*LABEL_OPTIONS) | {"negative": settings.negative}
    lines = [command("inspect", each, **reading) for each in settings.labels]
    return Plan("look", "Looking through the folders", "\n".join(lines), {})


def searching(jobs: Jobs, label: str, examples: Sequence[dict[str, Any]] | None) -> Plan:
    """A search from some rows of labels, or else from all of this label."""
    project, settings = jobs.project, jobs.project.settings()
    _require_recordings(project)
    name = project.unused_name(SURVEYS, f"like {label}", _names(jobs, "search"))
    options = {"o": f"{SURVEYS}/{name}", "index": INDEX} | settings.given(*SURVEY_OPTIONS)
    line = command("search", f"{EXAMPLES}/{name}.csv", *settings.recordings, **options)
    return Plan("search", f"Finding more like {label}", line, {"name": name, "label": label, "examples": examples})


def training(jobs: Jobs, recipe: str, surveys: Sequence[str]) -> Plan:
    """A model from all the labels, and from the verdicts in these surveys."""
    project = jobs.project
    if recipe not in RECIPES:
        raise TymbalError(no_such("recipe", recipe, RECIPES))
    name = project.unused_name(MODELS, "model", _names(jobs, "train"))
    reviews = [f"{SURVEYS}/{project.survey(each).name}" for each in surveys]
    options = {"o": f"{MODELS}/{name}.tymbal", "recipe": recipe} | project.settings().given("expansion")
    line = command("train", f"{MODELS}/{name}.csv", *reviews, **options)
    return Plan("train", f"Training {name}", line, {"name": name, "recipe": recipe, "surveys": list(surveys)})


def testing(project: Project, model: str) -> Plan:
    """The report on how a model's recipe does on its labels."""
    about = describe_model(project, model)
    if not about.get("labels"):
        raise TymbalError(f"{model}: it was not trained in this project, so its labels are not at hand.")
    options = {"recipe": about["recipe"].split()[0], "o": f"{MODELS}/{about['name']}"}
    line = command("evaluate", about["labels"], **options, **project.settings().given("expansion"))
    return Plan("test", f"Testing {about['name']}", line, {"name": about["name"], "recipe": options["recipe"]})


def scanning(jobs: Jobs, model: str, folders: Collection[str], doubtful: bool = False) -> Plan:
    """A scan of those of the project's folders. It adds to any survey that the same model has begun."""
    project, settings = jobs.project, jobs.project.settings()
    _require_recordings(project)
    if not (chosen := [str(folder) for folder in settings.recordings if str(folder) in folders]):
        raise TymbalError("Choose at least one folder to scan.")
    if "problem" in (about := describe_model(project, model)):
        raise TymbalError(about["problem"])
    min_score = _DOUBTFUL if doubtful else None
    wanted = {"model": about["id"], "min_score": min_score, "expansion": settings.options.get("expansion")}
    begun = (each for each in project.surveys() if wanted.items() <= describe_survey(project, each)["settings"].items())
    name = next(begun, None) or project.unused_name(SURVEYS, "scan", _names(jobs, "scan"))
    line = command(
        "detect", model, *chosen, o=f"{SURVEYS}/{name}", min_score=min_score, **settings.given(*SURVEY_OPTIONS)
    )
    arguments = {"name": name, "model": model, "folders": chosen, "min_score": min_score}
    return Plan("scan", f"Scanning with {about['name']}", line, arguments)


def _require_recordings(project: Project) -> None:
    if not project.settings().recordings:
        raise TymbalError("The project has no folder of recordings to go through. Add one on Start.")


def _names(jobs: Jobs, kind: str) -> list[str]:
    """Those that listed jobs will write under, or may if they are carried on."""
    return [job.arguments["name"] for job in jobs.all() if job.kind == kind]
