"""The commands for a season of recordings."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

import tymbal
from tymbal.cli import options as shared

Survey = Annotated[Path, Argument(metavar="SURVEY", help="A folder that detect or search wrote.", show_default=False)]
MovedAudio = Annotated[
    list[Path] | None, Option("--audio", metavar="DIR", help="Where the recordings lie now, if they have moved.")
]
Formats = Annotated[
    list[str] | None, Option("--format", metavar="F", help="Beside csv: parquet, raven or audacity; repeatable.")
]
Workers = Annotated[int | None, Option(metavar="N", help="Cores to use; all by default.")]
Clock = Annotated[
    Literal["auto", "name", "end", "none"] | None,
    Option(help="Start times come from metadata or else names, from names, or as auto but marking the end."),
]
SiteBy = Annotated[
    str | None, Option(metavar="REGEX", help="Finds the site in each path; by default it is the folder.")
]
DayStarts = Annotated[str | None, Option(metavar="HH:MM", help="When a date begins; 12:00 makes dates into nights.")]
ClockShift = Annotated[
    list[str] | None,
    Option(metavar="[SITE=]TIME", help="Add this to a wrong clock's times, as in +1h or north=-2m30s; repeatable."),
]
ClockZone = Annotated[
    list[str] | None,
    Option(metavar="[SITE=]ZONE", help="The zone that the clocks were set to, as in UTC or north=UTC+2; repeatable."),
]
TimeZone = Annotated[
    str | None, Option(metavar="ZONE", help="Give times and dates in this zone, such as Europe/Berlin or UTC-5.")
]


def detect(
    model: shared.Model,
    audio: shared.Audio,
    output: Annotated[
        Path, Option("-o", "--output", metavar="DIR", help="Results go here; the same command carries on.")
    ],
    min_score: Annotated[
        float | None, Option(metavar="X", help="One threshold for every class, in place of their own.")
    ] = None,
    overlap: Annotated[
        float | None, Option(metavar="FRACTION", help="Of a clip classifier's windows; 0.5, or 0 for short ones.")
    ] = None,
    formats: Formats = None,
    workers: Workers = None,
    scheduler: shared.Scheduler = None,
    clock: Clock = None,
    site_by: SiteBy = None,
    day_starts: DayStarts = None,
    clock_shift: ClockShift = None,
    clock_zone: ClockZone = None,
    time_zone: TimeZone = None,
    channel: shared.ModelChannel = None,
    expansion: shared.Expansion = None,
) -> None:
    """Find when each class is heard in recordings of any length."""
    from tymbal.data.clips import clips_in
    from tymbal.survey.api import Request
    from tymbal.survey.tables import summary

    where_and_when = clock, site_by, day_starts, clock_shift, clock_zone, time_zone
    request = Request(min_score, overlap, formats or (), workers, scheduler, channel, expansion, *where_and_when)
    with tymbal.load(model).survey(clips_in(audio), output, request) as (results, written):
        print(summary(results.recordings), "See {} and {}.".format(*written))
    if not any(recording.version for recording in results.recordings):  # no such files
        raise typer.Exit(2)
    raise typer.Exit(any(recording.status in ("failed", "narrow") for recording in results.recordings))


@shared.reads_data(without=("group_by", "partial", "complete", "background", "unlabelled"))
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
        Path, Option("-o", "--output", metavar="DIR", help="Results go here; the same command learns from verdicts.")
    ],
    index: Annotated[
        Path | None, Option(metavar="DIR", help="Keep the index here, where other searches can share it.")
    ] = None,
    encoders: shared.Encoders = None,
    top: Annotated[int, Option(metavar="N", help="Matches of each class to list, besides those judged.")] = 100,
    formats: Formats = None,
    workers: Workers = None,
    scheduler: shared.Scheduler = None,
    clock: Clock = None,
    site_by: SiteBy = None,
    day_starts: DayStarts = None,
    clock_shift: ClockShift = None,
    clock_zone: ClockZone = None,
    time_zone: TimeZone = None,
    **reading: Any,
) -> None:
    """Find the sounds most like a few examples, and make a model of them."""
    from tymbal.cli import show
    from tymbal.survey.api import Request
    from tymbal.training.examples import Examples
    from tymbal.training.search import audio_to_search, searched

    channel, expansion = reading["channel"], reading["expansion"]
    where_and_when = clock, site_by, day_starts, clock_shift, clock_zone, time_zone
    request = Request(None, None, formats or (), workers, scheduler, channel, expansion, *where_and_when)
    clips, indexes, request = audio_to_search(audio, output, index, request)
    given = Examples.of(examples, **reading | {"channel": request.channel, "expansion": request.expansion})
    with searched(given, clips, output, indexes, encoders or (), top, request) as (results, written):
        show.search(results, written, output)
    raise typer.Exit(given.unreadable > 0 or any(each.status in ("failed", "narrow") for each in results.recordings))


def review(
    folder: Survey,
    port: Annotated[
        int, Option(metavar="N", min=0, max=65535, help="Any free one by default.", show_default=False)
    ] = 0,
    open_browser: Annotated[bool, Option("--open/--no-open", help="Open the page in a browser.")] = True,
    audio: MovedAudio = None,
) -> None:
    """Listen to detections and judge them, on a local page. The verdicts set thresholds and feed training."""
    tymbal.review.serve(folder, port=port, open_browser=open_browser, audio=audio or ())


def export(
    folder: Survey,
    precision: Annotated[
        float | None, Option(metavar="P", help="The target for sampled species; as on the review page, or 0.9.")
    ] = None,
    cautious: Annotated[
        bool | None, Option("--cautious/--no-cautious", help="The whole 95% interval must reach the target.")
    ] = None,
    clips: Annotated[int, Option(metavar="N", min=0, help="Also write each species' best N as audio.")] = 0,
    audio: MovedAudio = None,
) -> None:
    """Write a survey's tables and site-by-date matrices, with thresholds and verdicts applied."""
    from tymbal.cli import show

    show.export(tymbal.export(folder, precision, cautious=cautious, clips=clips, audio=audio or ()))
