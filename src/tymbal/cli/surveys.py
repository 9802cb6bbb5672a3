"""The commands for a season of recordings."""

from collections.abc import Callable
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

import tymbal
from tymbal.cli import options as shared

Survey = Annotated[Path, Argument(metavar="SURVEY", help="A folder that detect or search wrote.", show_default=False)]
MovedAudio = Annotated[
    list[Path] | None,
    Option("--audio", metavar="DIR", help="The folder that now holds the recordings, if they have moved."),
]


def _surveying(
    formats: Annotated[
        list[str] | None,
        Option("--format", metavar="NAME", help="Also write raven, audacity or parquet files. Can be repeated."),
    ] = None,
    workers: Annotated[int | None, Option(metavar="N", help="How many processor cores to use; all by default.")] = None,
    scheduler: shared.Scheduler = None,
    clock: Annotated[
        Literal["auto", "name", "end", "none"] | None,
        Option(
            help="Where start times come from. auto: the metadata, or else the file name. name: the file name only. "
            "end: as auto, but the time marks the end of the file. none: ignore them."
        ),
    ] = None,
    site_by: Annotated[
        str | None,
        Option(
            metavar="PATTERN",
            help=r'A regular expression that picks the site out of each path, such as "site\d+". '
            "By default the site is the folder.",
        ),
    ] = None,
    day_starts: Annotated[
        str | None,
        Option(metavar="HH:MM", help="The time at which a new date begins. Give 12:00 to keep each night together."),
    ] = None,
    clock_shift: Annotated[
        list[str] | None,
        Option(
            metavar="[SITE=]TIME", help="Add this to a wrong clock's times, as in +1h or north=-2m30s. Can be repeated."
        ),
    ] = None,
    clock_zone: Annotated[
        list[str] | None,
        Option(
            metavar="[SITE=]ZONE",
            help="The zone that the clocks were set to, as in UTC or north=UTC+2. Can be repeated.",
        ),
    ] = None,
    time_zone: Annotated[
        str | None, Option(metavar="ZONE", help="Give times and dates in this zone, such as Europe/Berlin or UTC-5.")
    ] = None,
) -> None:
    """Its parameters declare the options that `detect` and `search` share."""


def _writes_survey(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command those options after its own. It receives them as `**options`."""
    own = [each for each in signature(command).parameters.values() if each.kind != each.VAR_KEYWORD]
    command.__signature__ = Signature([*own, *signature(_surveying).parameters.values()])  # type: ignore[attr-defined]
    return command


@_writes_survey
def detect(
    model: shared.Model,
    audio: shared.Audio,
    output: Annotated[
        Path,
        Option(
            "-o",
            "--output",
            metavar="DIR",
            help="The folder for the results. Run the same command again to resume, or to add new recordings.",
        ),
    ],
    min_score: Annotated[
        float | None,
        Option(
            metavar="X",
            help="Report every detection with at least this score (0 to 1). "
            "By default each class has its own threshold.",
        ),
    ] = None,
    overlap: Annotated[
        float | None,
        Option(
            metavar="FRACTION",
            help="How much neighbouring windows may overlap; 0.5 by default. "
            "Only for models trained on clips over 0.5 s.",
        ),
    ] = None,
    channel: shared.ModelChannel = None,
    expansion: shared.Expansion = None,
    **options: Any,
) -> None:
    """Scan recordings of any length with a model, and list the calls found."""
    from tymbal.data.clips import clips_in
    from tymbal.survey.request import Request
    from tymbal.survey.tables import summary

    request = Request.among(locals() | options)
    with tymbal.load(model).survey(clips_in(audio), output, request) as (results, written):
        print(summary(results.recordings), "See {} and {}.".format(*written))
    if not any(recording.version for recording in results.recordings):  # no such files
        raise typer.Exit(2)
    raise typer.Exit(results.incomplete)


@shared.reads_data(without=("group_by", "partial", "complete", "background", "unlabelled"))
@_writes_survey
def search(
    examples: Annotated[
        Path,
        Argument(
            metavar="EXAMPLES",
            help="One recording of a call, a folder of them, or any labelled data.",
            show_default=False,
        ),
    ],
    audio: shared.Audio,
    output: Annotated[
        Path,
        Option(
            "-o",
            "--output",
            metavar="DIR",
            help="The folder for the matches. Run the same command after a review to learn from your verdicts.",
        ),
    ],
    index: Annotated[
        Path | None,
        Option(metavar="DIR", help="Keep the index of the audio in this folder, so that other searches can reuse it."),
    ] = None,
    encoders: shared.Encoders = None,
    top: Annotated[
        int, Option(metavar="N", help="How many matches to list for each class, besides those already judged.")
    ] = 100,
    **options: Any,
) -> None:
    """Find more calls like a few examples."""
    from tymbal.cli import show
    from tymbal.survey.request import Request
    from tymbal.training.search import searched

    reading = {name: value for name, value in options.items() if name not in Request._fields}
    with searched(examples, reading, audio, output, index, encoders or (), top, Request.among(options)) as found:
        show.search(found.results, found.written, examples, output)
    raise typer.Exit(found.unreadable > 0 or found.results.incomplete)


def review(
    folder: Survey, port: shared.Port = 0, open_browser: shared.OpenBrowser = True, audio: MovedAudio = None
) -> None:
    """Listen to detections in a browser, and mark them right or wrong."""
    tymbal.review.serve(folder, port=port, open_browser=open_browser, audio=audio or ())


def export(
    folder: Survey,
    precision: Annotated[
        float | None,
        Option(
            metavar="P",
            help="The share of kept detections that should be right, for species whose sample you have judged. "
            "By default the review page's target, or 0.9.",
        ),
    ] = None,
    cautious: Annotated[
        bool | None,
        Option("--cautious/--no-cautious", help="Require the whole 95% confidence interval to reach that precision."),
    ] = None,
    clips: Annotated[
        int | None,
        Option(
            metavar="N",
            min=0,
            help="Also save each species' N best detections as WAV files. Later exports renew them, until you give 0.",
        ),
    ] = None,
    audio: MovedAudio = None,
) -> None:
    """Write the reviewed detections, and site-by-date tables."""
    from tymbal.cli import show

    show.export(tymbal.export(folder, precision, cautious=cautious, clips=clips, audio=audio or ()))
