"""Bringing a survey's tables and report up to date with its store, its verdicts and where its audio lies."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from tymbal._common.errors import AudioError, BusyError, SurveyError
from tymbal._common.outputs import Outputs
from tymbal._common.progress import log, progress
from tymbal._common.wording import count
from tymbal.audio import find_audio
from tymbal.report.markup import FILE_NAME
from tymbal.report.survey import write_report
from tymbal.survey.catalogue import Catalogue, named_file
from tymbal.survey.identity import KnownSounds
from tymbal.survey.results import Results
from tymbal.survey.store import Survey
from tymbal.survey.tables import archive_unrecorded, confirmed_digest, formats_in, results_digest, write_tables
from tymbal.survey.verdicts import Verdicts

Folders = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def publish(survey: Survey, outputs: Outputs, formats: Collection[str] = ()) -> list[Path]:
    """Write a survey's tables and report if they are out of date, in these formats and those that it has already.

    Returns the paths of the table of detections and of the report.
    """
    formats = {*formats, *formats_in(outputs.folder)}
    archive_unrecorded(outputs)
    results = replace(Results.of(survey), confirmed=Verdicts(survey).confirmed())
    source = results_digest(results)
    with survey.reading():
        detections = write_tables(results, outputs, formats, source)
        report = outputs.write(FILE_NAME, partial(write_report, results), confirmed_digest(source, results))
    outputs.remove_others()
    return [detections, report]


def republish(folder: Path, audio: Folders = ()) -> None:
    """Open a survey, look under `audio` for recordings that have moved, and `publish` it.

    Without `audio`, nothing is done to a survey that is being scanned or cannot be written to.
    """
    places = [audio] if isinstance(audio, str | os.PathLike) else list(audio)
    with Survey(folder):  # fails if there is none, before `Outputs` leaves a file in the wrong folder
        if not (places or os.access(folder, os.W_OK)):
            return
    with suppress(*() if places else [BusyError]), Outputs(folder) as outputs, Survey(folder) as survey:
        if places:
            _find_moved(survey, outputs, places)
        survey.commit()
        publish(survey, outputs)


def _find_moved(survey: Survey, outputs: Outputs, places: list[str | os.PathLike[str]]) -> None:
    if absent := [place for place in places if not Path(place).exists()]:
        raise SurveyError(f"{absent[0]}: no such folder. Give the one in which the survey's recordings now lie.")
    here, catalogue, known = str(Path.cwd()), Catalogue(survey), KnownSounds(survey)
    before = {each.id: each.path for each in survey.stored().values() if each.counted}
    files = [named_file(str(path), here) for path in find_audio(map(Path, places))]
    unknown = catalogue.unknown(files, trust_samples=True)
    with progress("Looking for the recordings", len(unknown)) as advance:
        for file in unknown:
            with suppress(AudioError):
                file, _ = known.identify(file)
                if catalogue.holds(file):
                    catalogue.add(file, None)
            advance(1)
    catalogue.finish(outputs)
    moved = sum(each.counted and each.path != before.get(each.id) for each in survey.stored().values())
    log.info(f"Found {count(moved, 'recording')} in a new place, which the survey will remember.")
