"""Scanning many recordings into a survey, carrying on from whatever it holds."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from tymbal._common.outputs import Outputs
from tymbal._common.progress import log
from tymbal._common.wording import count
from tymbal.data.clips import Clip
from tymbal.graph.detector import Detector
from tymbal.survey.adding import add_recordings
from tymbal.survey.catalogue import Catalogue
from tymbal.survey.clocks import unmet
from tymbal.survey.recording import SurveyInfo
from tymbal.survey.request import Request, checked_formats, kept_settings
from tymbal.survey.results import Results
from tymbal.survey.scanning import Scan
from tymbal.survey.sites import matched_site
from tymbal.survey.store import Survey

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
        report_troubles(survey)
        yield Surveyed(Results.of(survey), publish(survey, outputs, formats) if outputs else [])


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


def report_troubles(survey: Survey) -> None:
    """Warn of files that were not counted in full, of sites that were not found, and of clocks not corrected."""
    recordings, site_by = survey.recordings(), survey.info.site_by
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
    for warning in unmet(recordings, survey.info):
        log.warning(warning)
