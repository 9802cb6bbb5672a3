"""`search`: a few examples and a disk of audio in, a survey of the best matches and a model out."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tymbal._common.errors import DataError, SurveyError
from tymbal._common.outputs import SURVEY_FILE, Outputs
from tymbal._common.progress import log
from tymbal._common.wording import count, some
from tymbal.data.clips import Audio, Clip, as_clips, clips_in
from tymbal.data.events import EVENT
from tymbal.data.marks import is_background
from tymbal.datasets.reading import Data, LabelledData
from tymbal.graph.learners.sketching import Example
from tymbal.graph.steps.matching import Sketch
from tymbal.models.recipes.registry import Encoders
from tymbal.models.searching import RECIPE, run_round
from tymbal.report.publishing import publish
from tymbal.survey.api import report_troubles
from tymbal.survey.catalogue import Catalogue, named_file
from tymbal.survey.clocks import BySite
from tymbal.survey.index import Index
from tymbal.survey.query import Query
from tymbal.survey.recording import Clock, SurveyInfo
from tymbal.survey.request import Request, checked_formats, kept_settings
from tymbal.survey.results import Results
from tymbal.survey.store import Findings, Survey
from tymbal.survey.tables import as_frame
from tymbal.survey.verdicts import Verdicts
from tymbal.training.examples import Examples, Marked
from tymbal.training.indexing import suitable_index

_Folder = str | os.PathLike[str]
_TOP = 100  # matches of each class: about five minutes of listening
_MOST_MATCHES = 10_000
_OWN_INDEXES = "index"
# What only a round changes, together with the detections.
_OF_A_ROUND = (
    *("classes", "thresholds", "bands_hz", "model_thresholds", "methods"),
    *("round", "learned_bytes", "similarities", "model_digest"),
)


class Searched(NamedTuple):
    """A survey after a round of its search."""

    results: Results
    written: list[Path]  # the table of detections and the report
    unreadable: int  # how many examples were left out


def search(
    examples: Data,
    audio: Audio,
    output: str | os.PathLike[str],
    *,
    index: str | os.PathLike[str] | None = None,
    encoders: Encoders = (),
    top: int = _TOP,
    formats: Collection[str] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    channel: int | None = None,
    expansion: float | None = None,
    clock: Clock | None = None,
    site_by: str | None = None,
    day_starts: str | None = None,
    clock_shift: BySite | None = None,
    clock_zone: BySite | None = None,
    time_zone: str | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """Find the sounds that are most like a few examples. Run again, it learns from the survey's verdicts.

    Parameters
    ----------
    examples, **reading
        As for `read_data`, whose result is accepted too. One example is enough, and no negatives are needed.
    audio
        Files or folders, or one survey's folder. That stands for its recordings, and lends its index and its settings.
    output
        The survey's folder. It also gets `model.tymbal`, which scans other audio.
    index
        A folder for the index, which searches can share. By default it lies in the survey that was given as
        `audio`, or else in the new one.
    encoders
        Pretrained audio encoders to add: `perch2`, a file, or an `Encoder`.
    top
        How many matches of each class to list, besides those that have a verdict.
    formats, workers, scheduler, clock, site_by, day_starts, clock_shift, clock_zone, time_zone
        As for `Model.detect`.
    channel, expansion
        Of the audio and, unless they have been read already, of the examples.

    Returns
    -------
    DataFrame
        As from `Model.detect`. `attrs["similarities"]` names the classes whose scores are not yet probabilities.

    Examples
    --------
    More like one detection, or any box, in all the audio of a survey, which stays as it is:

    >>> box = {"file": "season/a.wav", "start": 3.2, "end": 4.1, "low_hz": 500, "high_hz": 900, "label": "owl"}
    >>> search(pd.DataFrame([box]), "survey", "owls")  # doctest: +SKIP
    """
    request = Request.among(locals())
    with searched(examples, reading, audio, Path(output), index, encoders, top, request) as (results, *_):
        frame = as_frame(results)
    frame.attrs["similarities"] = results.info.similarities
    return frame


def _audio_to_search(
    audio: Audio, output: Path, index: _Folder | None, request: Request
) -> tuple[list[Clip], _Folder | None, Request]:
    """The recordings, the folder of indexes and the request. Where `audio` is a survey, it gives what was left open."""
    items: Any = audio if isinstance(audio, list | tuple) else [audio]
    if len(items) != 1 or not isinstance(items[0], str | os.PathLike) or not Path(items[0], SURVEY_FILE).is_file():
        return clips_in(audio), index, request
    with Survey(folder := Path(items[0])) as survey:
        info, paths = survey.info, [each.path for each in survey.recordings() if each.counted]
    if not paths or any(Path(path).is_relative_to(survey.home) for path in paths):  # a survey among its own audio
        return clips_in(audio), index, request
    own: dict[str, Any] = {name: info.settings.get(name) for name in ("channel", "expansion")}
    own |= {"clock": info.clock, "site_by": info.site_by, "day_starts": info.day_starts, "time_zone": info.time_zone}
    own["clock_shift"] = {site: timedelta(seconds=shift_s) for site, shift_s in info.clock_shifts_s.items()}
    own["clock_zone"] = info.clock_zones
    if (output / SURVEY_FILE).is_file():  # it has its own by now
        own = {name: own[name] for name in ("channel", "expansion")}
    elif index is None:
        index = _earlier_indexes(folder)
    return as_clips(paths), index, request._replace(**{k: v for k, v in own.items() if getattr(request, k) is None})


@contextmanager
def searched(
    data: Data,
    reading: dict[str, Any],
    audio: Audio,
    folder: Path,
    index: _Folder | None,
    encoders: Encoders,
    top: int,
    request: Request,
) -> Iterator[Searched]:
    """Index what is new, run a round, and yield the survey's results, which can be read in the block."""
    clips, index, request = _audio_to_search(audio, folder, index, request)
    formats = checked_formats(request, clips, folder)
    if not 1 <= top <= _MOST_MATCHES:
        raise SurveyError(f"{top} matches were asked for. Give from 1 to {_MOST_MATCHES:,}, or scan with the model.")
    if not all(isinstance(clip.source, Path) for clip in clips):
        raise DataError("A search goes back to its audio for each match. Give files or folders, and not arrays.")
    if not isinstance(data, LabelledData):
        reading = reading | {"channel": request.channel, "expansion": request.expansion}
    examples = Examples.of(data, **reading)
    log.info(examples.describe())
    with Outputs(folder) as outputs, Survey(folder, _info(request), [*kept_settings(request), *_OF_A_ROUND]) as survey:
        if lost := some(sorted({each.label for each in Verdicts(survey).given} - set(examples.classes))):
            raise SurveyError(
                f"{folder}: it has verdicts on {lost}, of which there is now no example. Give those examples too, or "
                f"choose another -o and share the index, with --index {_earlier_indexes(folder)}."
            )
        indexes = _earlier_indexes(folder) if index is None else Path(index)
        with nullcontext() if indexes.resolve() == folder.resolve() else Outputs(indexes):
            made, read = suitable_index(indexes, examples, clips, encoders, request)
            with Index(made) as store:
                _take_in(survey, outputs, store, clips, request)
        query = _query(examples, read, made.sketch, survey, _way_to(made.folder, folder), top)
        query.save(folder)
        with Index(made) as store:
            run_round(survey, store, query, request.workers)
        report_troubles(survey)
        yield Searched(Results.of(survey), publish(survey, outputs, formats), examples.unreadable)


def _info(request: Request) -> SurveyInfo:
    return SurveyInfo(
        settings={"model": RECIPE, "channel": request.channel, "expansion": request.expansion},
        recipe=RECIPE,
        classes=[],
        thresholds=[],
        bands_hz=[],
        **request.where_and_when(),
    )


def _earlier_indexes(folder: Path) -> Path:
    """The folder of indexes that the survey used last, or else its own."""
    with suppress(SurveyError):
        if (last := folder.resolve() / Query.load(folder).index_folder).is_dir():
            return last.resolve().parent
    return folder / _OWN_INDEXES


def _way_to(index: Path, folder: Path) -> str:
    """The index's path from the folder, or its absolute one if it is on another drive."""
    index, folder = index.resolve(), folder.resolve()
    return os.path.relpath(index, folder) if index.anchor == folder.anchor else str(index)


def _take_in(survey: Survey, outputs: Outputs, index: Index, clips: Sequence[Clip], request: Request) -> None:
    """Index these files, and any of the survey's that the index lacks, and account for each in the survey."""
    here, indexed = str(Path.cwd()), index.by_sound()
    files = [named_file(clip.name, here) for clip in clips]
    named = {file.path for file in files}
    lacking = [each for each in survey.recordings() if each.counted and each.sound not in indexed]
    earlier = [Clip(Path(each.path), each.path) for each in lacking if each.path not in named]
    index.extend([*clips, *(clip for clip in earlier if Path(clip.name).is_file())], request)
    catalogue, records = Catalogue(survey), index.stored()
    by_path = {each.path: each for each in records.values() if not each.replaced}
    for file in catalogue.unknown(files):
        own = by_path[file.path]
        holder = records.get(own.original, own)
        facts = {"path": own.path, "version": own.version, "start_time": own.start_time, "time_source": own.time_source}
        file = replace(holder, **facts, serial=own.serial, name=file.name, stem="", detections=0, replaced=False)  # type: ignore[arg-type]
        catalogue.add(
            file, None if own.status == "failed" else Findings(np.empty(0, EVENT), index.timeline(holder).gaps)
        )
    catalogue.finish(outputs)
    indexed = index.by_sound()
    if gone := [each.name for each in survey.recordings() if each.counted and each.sound not in indexed]:
        log.warning(
            f"Not searched, since they are gone and not in this index: {count(len(gone), 'file')}, {some(gone)}."
        )


def _query(
    examples: Examples, read: dict[Marked, Example], sketch: Sketch, survey: Survey, index: str, top: int
) -> Query:
    usual_s = float(np.median([each.seconds for each in survey.recordings() if each.counted] or 0))
    lessons, snippets, lengths_s, clear = zip(*examples.lessons(sketch, read, usual_s), strict=True)
    labels = np.array([each.label for each in read])
    by_name: dict[str, list[Marked]] = {}
    for each in examples.marked:
        by_name.setdefault(os.path.basename(each.clip.name), []).append(each)  # noqa: PTH119
    own = [
        (recording.sound, each.start_s, min(each.end_s, recording.seconds))
        for recording in survey.recordings()
        for each in by_name.get(os.path.basename(recording.path), ())  # noqa: PTH119
        if not is_background(each.label) and os.path.realpath(each.clip.name) == os.path.realpath(recording.path)
    ]
    return Query(
        index_folder=index,
        top=top,
        classes=examples.classes,
        bands_hz=[examples.bands_hz[name] for name in examples.classes],
        lengths_s=[float(np.median(np.array(lengths_s)[labels == name])) for name in examples.classes],
        clear=[bool(np.mean(np.array(clear)[labels == name]) > 0.5) for name in examples.classes],
        examples=own,
        lessons=list(lessons),
        snippets=list(snippets),
    )
