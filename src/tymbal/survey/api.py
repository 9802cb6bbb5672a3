"""Scanning many recordings into a survey, carrying on from whatever it holds."""

import math
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, get_args

from numpy.typing import NDArray

from tymbal._common.errors import SurveyError, no_such
from tymbal._common.outputs import Outputs
from tymbal._common.progress import log, progress
from tymbal._common.wording import count
from tymbal.audio import Sound
from tymbal.data.clips import Clip
from tymbal.graph.detector import Detector
from tymbal.graph.processes import Delegated
from tymbal.graph.workers import Cluster, as_finished, cores, ready_for_threads
from tymbal.nets.devices import chosen_device, runtime_has_cuda
from tymbal.survey.catalogue import Catalogue, KnownSounds, named_file
from tymbal.survey.clocks import BySite, corrections, unmet
from tymbal.survey.recording import Clock, Recording, SurveyInfo, seconds_of_day
from tymbal.survey.results import Results
from tymbal.survey.scanning import Job, Outcome, Pass, Scan, scan_recording
from tymbal.survey.sites import check_pattern, matched_site
from tymbal.survey.store import Survey
from tymbal.survey.tables import check_folder

_MOST_WORKERS = 1024
_SAVE_EVERY_S = 1
_AHEAD = 64  # recordings queued for each worker, so that even the shortest last while results are saved
_NAMED = 10  # troubled recordings in the log


class Surveyed(NamedTuple):
    """A survey after a scan."""

    results: Results
    written: list[Path]  # the table of detections and the report, if there is a folder


class Credit(NamedTuple):
    """What identifies a model in a survey, and what the report says of it."""

    id: str
    name: str
    recipe: str
    methods: str


class Request(NamedTuple):
    """The options of `Model.detect`."""

    min_score: float | None = None
    overlap: float | None = None
    formats: Collection[str] = ()
    workers: int | None = None
    scheduler: str | None = None
    channel: int | None = None
    expansion: float | None = None
    clock: Clock | None = None
    site_by: str | None = None
    day_starts: str | None = None
    clock_shift: BySite | None = None
    clock_zone: BySite | None = None
    time_zone: str | None = None

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> "Request":
        """The request that a function's arguments make. It ignores the others, and those that are None."""
        return cls(**{name: value for name, value in arguments.items() if name in cls._fields and value is not None})

    def where_and_when(self) -> dict[str, Any]:
        """The fields of `SurveyInfo` that decide sites and times."""
        return {
            "clock": self.clock or "auto",
            "site_by": self.site_by or "",
            "day_starts_s": 0 if self.day_starts is None else seconds_of_day(self.day_starts),
            **corrections(self.clock_shift, self.clock_zone, self.time_zone),
        }

    def check(self) -> None:
        if self.min_score is not None and not 0 <= self.min_score <= 1:
            raise SurveyError(f"The least score is {self.min_score}. Give a number from 0 to 1.")
        if self.overlap is not None and not 0 <= self.overlap < 1:
            raise SurveyError(f"The overlap is {self.overlap}. Give a share of the window, from 0 to under 1.")
        if self.workers is not None and not 1 <= self.workers <= _MOST_WORKERS:
            raise SurveyError(f"{self.workers} workers were asked for. Give from 1 to {_MOST_WORKERS:,}.")
        if self.expansion is not None and not 0 < self.expansion < math.inf:
            raise SurveyError(f"A time expansion of {self.expansion} is impossible. Give a factor such as 10.")
        if self.clock is not None and self.clock not in get_args(Clock):
            raise SurveyError(no_such("clock", self.clock, get_args(Clock)))
        self.where_and_when()


@contextmanager
def surveyed(
    detector: Detector,
    model: Credit,
    clips: Sequence[Clip],
    folder: Path | None,
    request: Request,
    publish: Callable[[Survey, Outputs, Collection[str]], list[Path]],
) -> Iterator[Surveyed]:
    """Scan those clips that the survey in `folder` lacks, and yield all its results, which can be read in the block.

    `publish` writes the folder's tables and report. It is passed in because reports belong to a higher layer.
    """
    formats = checked_formats(request, clips, folder)
    detector = detector.with_overlap(request.overlap)
    with ExitStack() as stack:
        outputs = stack.enter_context(Outputs(folder)) if folder else None
        survey = stack.enter_context(Survey(folder, _survey_info(detector, model, request), kept_settings(request)))
        catalogue = Catalogue(survey)
        catalogue.add_fingerprints()
        scan = partial(Scan, detector, detector.thresholds(request.min_score), request.channel)
        add_recordings(survey, catalogue, scan, clips, request)
        catalogue.finish(outputs)
        report_troubles(survey.recordings(), survey.info.site_by)
        report_clocks(survey)
        yield Surveyed(Results.of(survey), publish(survey, outputs, formats) if outputs else [])


def checked_formats(request: Request, clips: Sequence[Clip], folder: Path | None) -> list[str]:
    """Fail before any work is done if the request cannot be met. Returns its formats."""
    request.check()
    formats = [name.lower() for name in ([request.formats] if isinstance(request.formats, str) else request.formats)]
    if folder:
        check_folder(folder, formats)
    elif set(formats) - {"csv"}:
        raise SurveyError("Formats are written into a folder. Give one as the output.")
    if request.site_by:
        check_pattern(request.site_by, [clip.name for clip in clips])
    return formats


def kept_settings(request: Request) -> list[str]:
    """The fields of `SurveyInfo` that the request leaves as an earlier run set them."""
    lasting = {"clock": request.clock, "site_by": request.site_by, "day_starts_s": request.day_starts}
    lasting["time_zone"] = request.time_zone
    return [name for name, value in lasting.items() if value is None]


def add_recordings(
    survey: Survey,
    catalogue: Catalogue,
    make_pass: Callable[[KnownSounds], Pass],
    clips: Sequence[Clip],
    request: Request,
    words: tuple[str, str] = ("Scanning", "scanned"),
) -> None:
    """Read and save those clips that the survey lacks."""
    jobs = _jobs(catalogue, clips)
    if len(jobs) < len(clips):
        log.info(f"{count(len(clips) - len(jobs), 'recording')} already {words[1]}; {len(jobs):,} to go.")
    if jobs:
        scan, where = make_pass(KnownSounds(survey)), request.scheduler
        outcomes = _on_cluster(scan, jobs, where) if where else _on_threads(scan, jobs, request.workers or cores())
        _save_outcomes(survey, catalogue, outcomes, len(jobs), words[0])


def _survey_info(detector: Detector, model: Credit, request: Request) -> SurveyInfo:
    def listed(thresholds: NDArray[Any]) -> list[float | None]:
        return [value if math.isfinite(value) else None for value in thresholds.tolist()]

    return SurveyInfo(
        settings={
            "model": model.id,
            "min_score": request.min_score,
            "overlap": detector.scanner.overlap,
            "channel": request.channel,
            "expansion": request.expansion,
        },
        recipe=model.recipe,
        classes=list(detector.classes),
        thresholds=listed(detector.thresholds(request.min_score)),
        bands_hz=detector.bands_hz.tolist(),
        model_thresholds=listed(detector.thresholds()),
        model_name=model.name,
        methods=model.methods,
        **request.where_and_when(),
    )


def _jobs(catalogue: Catalogue, clips: Sequence[Clip]) -> list[Job]:
    """The clips that have to be read. An array has no path, so it is known by its samples and its place in the list."""
    here, sounds = str(Path.cwd()), {clip.name: clip.source for clip in clips if isinstance(clip.source, Sound)}
    files = [
        Recording(clip.name, clip.name, sound=f"{clip.recording} {clip.name}")
        if clip.name in sounds
        else named_file(clip.name, here)
        for clip in clips
    ]
    return [Job(file, sounds.get(file.path)) for file in catalogue.unknown(files)]


def _on_threads(scan: Pass, jobs: Sequence[Job], workers: int) -> Iterator[Outcome]:
    """One recording to each thread, or to its process if there are many short ones.

    With fewer recordings than workers, several threads share each one's blocks.
    """
    stop, threads = threading.Event(), -(-workers // len(jobs))
    work = Delegated(lambda job: scan_recording(scan, job, threads, stop), partial(scan_recording, scan), len(jobs))
    with ready_for_threads(), closing(work), ThreadPoolExecutor(workers) as pool:
        if workers == 1 or (chosen_device() != "cpu" and runtime_has_cuda()):  # processes would each fill the card
            work.stop()
        try:
            for _, future in as_finished(lambda job: pool.submit(work, job), jobs, _AHEAD * workers):
                yield future.result()
        finally:
            stop.set()
            work.stop()
            pool.shutdown(cancel_futures=True)


def _on_cluster(scan: Pass, jobs: Sequence[Job], scheduler: str) -> Iterator[Outcome]:
    with Cluster(scheduler) as cluster:
        for job, result in cluster.map(scan_recording, scan, jobs):
            yield result or (replace(job.recording, reason="several workers died on it."), None)


def _save_outcomes(survey: Survey, catalogue: Catalogue, outcomes: Iterator[Outcome], total: int, title: str) -> None:
    """Save results about once a second, and whatever is in hand if the scan is cut short."""
    fresh: list[Outcome] = []
    saved = -math.inf

    def save() -> None:
        results, fresh[:] = fresh[:], []
        for result in results:
            catalogue.add(*result)
        survey.commit()

    with closing(outcomes), progress(title, total) as advance:  # type: ignore[type-var]
        try:
            for result in outcomes:
                fresh.append(result)
                advance(1)
                if time.monotonic() - saved > _SAVE_EVERY_S:
                    save()
                    saved = time.monotonic()
        finally:
            if fresh:
                save()


def report_clocks(survey: Survey) -> None:
    for warning in unmet(survey.recordings(), survey.info):
        log.warning(warning)


def report_troubles(recordings: Sequence[Recording], site_by: str) -> None:
    troubled = sorted((each for each in recordings if each.reason), key=lambda each: each.status in ("ok", "duplicate"))
    for recording in troubled[:_NAMED]:
        log.warning(f"{recording.name}: {recording.reason}")
    if len(troubled) > _NAMED:
        log.warning(f"The table of files gives the reasons for {count(len(troubled) - _NAMED, 'more recording')}.")
    if site_by and (missed := [each for each in recordings if not matched_site(site_by, each.name, each.path)]):
        log.warning(
            f"The site pattern {site_by} finds nothing in {count(len(missed), 'path')}, such as {missed[0].name}. "
            f"Those have the site that they would without it, such as {missed[0].site}."
        )
