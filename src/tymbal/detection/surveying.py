"""Scanning many recordings into a survey, carrying on from whatever it holds."""

import math
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np

from tymbal.data.clips import Clip
from tymbal.data.events import EVENT
from tymbal.detection.detector import Detector
from tymbal.detection.listing import jobs_for
from tymbal.detection.scanning import Job, Result, Scan, scan_recording
from tymbal.errors import SurveyError, no_such
from tymbal.graph.workers import Cluster, as_finished, cores, ready_for_threads
from tymbal.progress import count, log, progress
from tymbal.report.survey import write_report
from tymbal.surveys.store import About, Clock, Recording, Survey
from tymbal.surveys.tables import check_folder, write_tables

_MOST_WORKERS = 1024
_SAVE_EVERY_S = 1
_NAMED = 10
Surveyed = tuple[Survey, list[Recording]]


class Request(NamedTuple):
    """The options of `Model.detect`."""

    min_score: float | None = None
    overlap: float | None = None
    formats: Collection[str] = ()
    workers: int | None = None
    scheduler: str | None = None
    channel: int | None = None
    expansion: float | None = None
    clock: Clock = "auto"

    def check(self) -> None:
        if self.min_score is not None and not 0 <= self.min_score <= 1:
            raise SurveyError(f"The least score is {self.min_score}. Give a number from 0 to 1.")
        if self.overlap is not None and not 0 <= self.overlap < 1:
            raise SurveyError(f"The overlap is {self.overlap}. Give a share of the window, from 0 to under 1.")
        if self.workers is not None and not 1 <= self.workers <= _MOST_WORKERS:
            raise SurveyError(f"{self.workers} workers were asked for. Give from 1 to {_MOST_WORKERS:,}.")
        if self.expansion is not None and not 0 < self.expansion < math.inf:
            raise SurveyError(f"A time expansion of {self.expansion} is impossible. Give a factor such as 10.")
        if self.clock not in get_args(Clock):
            raise SurveyError(no_such("clock", self.clock, get_args(Clock)))


@contextmanager
def surveyed(
    detector: Detector, recipe: str, clips: Sequence[Clip], folder: Path | None, request: Request
) -> Iterator[Surveyed]:
    """Scan what the survey lacks, write its tables and report, and yield it open, with its recordings."""
    request.check()
    formats = [name.lower() for name in ([request.formats] if isinstance(request.formats, str) else request.formats)]
    if folder:
        check_folder(folder, formats)
    elif set(formats) - {"csv"}:
        raise SurveyError("Formats are written into a folder. Give one as the output.")
    thresholds = detector.thresholds(request.min_score)
    scan = Scan(detector.overlapping(request.overlap), thresholds, request.channel, request.expansion)
    settings = {
        "model": detector.key,
        "min_score": request.min_score,
        "overlap": getattr(scan.detector.scanner, "overlap", None),
        "channel": request.channel,
        "expansion": request.expansion,
    }
    about = About(
        settings=settings,
        recipe=recipe,
        classes=list(detector.classes),
        thresholds=[value if math.isfinite(value) else None for value in scan.thresholds.tolist()],
        bands_hz=detector.bands_hz.tolist(),
        clock=request.clock,
    )
    with Survey(folder, about) as survey:
        jobs = jobs_for(survey, clips)
        if len(jobs) < len(clips):
            log.info(f"{count(len(clips) - len(jobs), 'recording')} already scanned; {len(jobs):,} to go.")
        if jobs:
            where = request.scheduler
            outcomes = _on_cluster(scan, jobs, where) if where else _here(scan, jobs, request.workers or cores())
            _collect(survey, outcomes, len(jobs))
        recordings = survey.recordings()
        _report_troubles(recordings)
        if folder:
            write_tables(survey, recordings, folder, formats)
            write_report(survey, recordings, folder)
        yield survey, recordings


def _here(scan: Scan, jobs: Sequence[Job], workers: int) -> Iterator[Result]:
    """Scan on threads, a recording to each; with fewer recordings than that, several share one's blocks."""
    stop, threads = threading.Event(), -(-workers // len(jobs))
    with ready_for_threads(), ThreadPoolExecutor(workers) as pool:
        try:
            submitted = as_finished(
                lambda job: pool.submit(scan_recording, scan, job, threads, stop), jobs, 4 * workers
            )
            yield from (future.result() for _, future in submitted)
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


def _on_cluster(scan: Scan, jobs: Sequence[Job], scheduler: str) -> Iterator[Result]:
    with Cluster(scheduler) as cluster:
        for job, result in cluster.map(scan_recording, scan, jobs):
            yield result or (replace(job.recording, reason="several workers died on it."), np.empty(0, EVENT))


def _collect(survey: Survey, outcomes: Iterator[Result], total: int) -> None:
    """Save results about once a second, and whatever is in hand if the scan is cut short."""
    fresh: list[Result] = []
    saved = -math.inf
    with closing(outcomes), progress("Scanning", total) as advance:  # type: ignore[type-var]
        try:
            for result in outcomes:
                fresh.append(result)
                advance(1)
                if time.monotonic() - saved > _SAVE_EVERY_S:
                    survey.save(fresh)
                    fresh, saved = [], time.monotonic()
        finally:
            survey.save(fresh)


def _report_troubles(recordings: Sequence[Recording]) -> None:
    troubled = sorted((each for each in recordings if each.reason), key=lambda each: each.status == "ok")
    for recording in troubled[:_NAMED]:
        log.warning(f"{recording.name}: {recording.reason}")
    if len(troubled) > _NAMED:
        log.warning(f"The table of files gives the reasons for {count(len(troubled) - _NAMED, 'more recording')}.")
