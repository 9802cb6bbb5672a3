"""What each kind of job does: one call of the function behind its command, in the project's folder."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tymbal
from tymbal._common.errors import DataError
from tymbal._common.files import portable_name
from tymbal._common.progress import log
from tymbal._common.wording import count
from tymbal.app.project import EXAMPLES, INDEX, MODELS, SURVEY_OPTIONS, SURVEYS, Project
from tymbal.survey.store import Survey

if TYPE_CHECKING:
    import pandas as pd

# A survey keeps these options until it is told otherwise, so one that has been cleared is stated too.
_TAKEN_BACK: dict[str, Any] = {"site_by": "", "day_starts": "00:00", "time_zone": "", "clock_zone": ""}


def run(project: Project, kind: str, arguments: dict[str, Any]) -> str:
    """Do the work, and say what came of it."""
    if "name" in arguments:  # the project may have come from elsewhere, jobs and all
        arguments = arguments | {"name": portable_name(arguments["name"])}
    return _KINDS[kind](project, **arguments)


def _look(project: Project) -> str:
    from tymbal.app.looking import look

    look(project)
    return ""


def _search(project: Project, name: str, label: str, examples: list[dict[str, Any]] | None) -> str:
    import pandas as pd

    def rows() -> pd.DataFrame:
        if examples:
            return pd.DataFrame(examples)
        labels = _all_labels(project)
        if (table := labels[labels["label"] == label]).empty:
            raise DataError(f"Nothing is labelled {label!r}. Draw a box around one such call.")
        return table.drop(columns=["group", "fold"], errors="ignore")

    settings = project.settings()
    options = settings.given(*SURVEY_OPTIONS)
    table = _written_once(project, Path(EXAMPLES, f"{name}.csv"), rows)
    found = tymbal.search(table, settings.recordings, Path(SURVEYS, name), index=INDEX, **options)
    return f"Listed {count(len(found), 'match')} to judge."


def _train(project: Project, name: str, recipe: str, surveys: list[str]) -> str:
    settings = project.settings()
    for each in surveys:
        with Survey(project.survey(each)) as survey:
            settings.require_chosen((file.path for file in survey.stored().values() if file.counted), each)
    table = _written_once(project, Path(MODELS, f"{name}.csv"), lambda: _all_labels(project))
    reviews = [Path(SURVEYS, each) for each in surveys]
    model = tymbal.train(
        table, Path(MODELS, f"{name}.tymbal"), recipe=recipe, reviews=reviews, **settings.given("expansion")
    )
    held_out = model.info["held_out"]
    return f"Held out: {held_out['verdict']}" if held_out else "It has no held-out score."


def _test(project: Project, name: str, recipe: str) -> str:
    table, options = _checked(project, Path(MODELS, f"{name}.csv")), project.settings().given("expansion")
    return tymbal.evaluate(table, recipe=recipe, output=Path(MODELS, name), random_folds=True, **options).verdict


def _scan(project: Project, name: str, model: str, folders: list[str], min_score: float | None) -> str:
    from tymbal.data.clips import clips_in
    from tymbal.survey.request import Request
    from tymbal.survey.tables import summary

    clips, request = clips_in(folders), Request(min_score, **_TAKEN_BACK | project.settings().given(*SURVEY_OPTIONS))
    project.settings().require_chosen((clip.name for clip in clips), name)
    with tymbal.load(project.model(model)).survey(clips, Path(SURVEYS, name), request) as (results, _):
        return summary(results.recordings)


def _all_labels(project: Project) -> "pd.DataFrame":
    """The user's own are read again, since they may have been edited since the last look."""
    from tymbal.app.labelling import Labels
    from tymbal.app.looking import own_labels

    own, problems = own_labels(project.settings())
    for problem in problems:
        log.warning(problem)
    return Labels(project).rows(own)


def _written_once(project: Project, path: Path, rows: Callable[[], "pd.DataFrame"]) -> Path:
    """A job that carries on keeps the labels with which it began, and so finds its work in the cache."""
    from tymbal.data.spreadsheet import write_csv

    if not path.exists():
        write_csv(rows(), path)
    return _checked(project, path)


def _checked(project: Project, table: Path) -> Path:
    from tymbal.data.labels import read_labels

    project.settings().require_chosen(read_labels(table)["file"].unique(), str(table))
    return table


_KINDS: dict[str, Callable[..., str]] = {
    "look": _look,
    "search": _search,
    "train": _train,
    "test": _test,
    "scan": _scan,
}
