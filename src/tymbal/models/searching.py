"""The rounds of a search after its examples have been read, each of which ends in a model."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from tymbal._common.errors import SurveyError
from tymbal._common.files import digest_file
from tymbal._common.outputs import Outputs
from tymbal._common.progress import log
from tymbal.graph.workers import blas_threads
from tymbal.models.model import Model
from tymbal.survey.index import Index, Made
from tymbal.survey.query import Query
from tymbal.survey.rounds import Round
from tymbal.survey.store import Survey
from tymbal.survey.verdicts import Detection

RECIPE = "search"
MODEL_FILE, _BESIDE = "model.tymbal", "model.new.tymbal"


def rerank(folder: Path) -> None:
    """Run another round in a survey that `search` wrote."""
    with _opened(folder) as opened:
        run_round(*opened)


def more_like(folder: Path, detection: Detection) -> list[Detection]:
    """The sounds most like one of a search's detections, which join the survey if it lacks them."""
    with _opened(folder) as opened:
        return Round(*opened).more_like(detection)


def run_round(survey: Survey, index: Index, query: Query, workers: int | None = None) -> None:
    """Learn from the verdicts, list the best matches, and write the model. The caller holds the folder's `Outputs`."""
    with blas_threads(workers) if workers else nullcontext():
        detector = Round(survey, index, query, workers).rerank()
    examples = np.sum([lesson.targets == 1 for lesson in query.lessons], axis=0).tolist()
    info = {
        "tymbal": version("tymbal"),
        "recipe": RECIPE,
        "choices": index.sketch.levels.grid,
        "licences": index.made.licences,
        "calls": sum(examples),
        "learned_from": {name: {"examples": size} for name, size in zip(query.classes, examples, strict=True)},
        "channel": index.made.channel,
        "similarities": survey.info.similarities,
    }
    model, folder = Model(detector.classes, info, detector, np.empty((0, 2))), Path(survey.folder or "")
    path = folder / MODEL_FILE
    if path.exists() and digest_file(path) != survey.info.model_digest:
        path = folder / _BESIDE
        log.warning(f"{folder / MODEL_FILE} is not this search's, so it is left alone. The search's is {path}.")
    model.save(path)
    survey.restate(replace(survey.info, model_name=path.name, model_digest=digest_file(path), methods=model.methods))


@contextmanager
def _opened(folder: Path) -> Iterator[tuple[Survey, Index, Query]]:
    Query.load(folder)  # fails if there is no search, before `Outputs` leaves a file in the wrong folder
    with Outputs(folder), Survey(folder) as survey:
        query = Query.load(folder)
        if query.classes != survey.info.classes:
            raise SurveyError(f"{folder}: its last search was cut short. Run `tymbal search` again.")
        with Index(Made.read(Path(os.path.normpath(folder.resolve() / query.index_folder)))) as index:
            yield survey, index, query
