"""The commands for a season of recordings."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import tymbal
from tymbal.cli import options as shared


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
    formats: Annotated[
        list[str] | None, Option("--format", metavar="F", help="Beside csv: parquet, raven or audacity; repeatable.")
    ] = None,
    workers: Annotated[int | None, Option(metavar="N", help="Cores to use; all by default.")] = None,
    scheduler: shared.Scheduler = None,
    clock: Annotated[
        Literal["auto", "name", "end", "none"],
        Option(help="Start times come from metadata or else names, from names, or as auto but marking the end."),
    ] = "auto",
    channel: shared.ModelChannel = None,
    expansion: shared.Expansion = None,
) -> None:
    """Find when each class is heard in recordings of any length."""
    from tymbal.data.clips import clips_in
    from tymbal.detection.surveying import Request
    from tymbal.surveys.tables import summary

    request = Request(min_score, overlap, formats or (), workers, scheduler, channel, expansion, clock)
    with tymbal.load(model).survey(clips_in(audio), output, request) as (_, recordings):
        print(summary(recordings), f"See {output / 'detections.csv'} and {output / 'report.html'}.")
    if not any(recording.version for recording in recordings):  # no such files
        raise typer.Exit(2)
    raise typer.Exit(any(recording.status != "ok" for recording in recordings))


def review(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder that detect wrote.", show_default=False)],
    port: Annotated[
        int, Option(metavar="N", min=0, max=65535, help="Any free one by default.", show_default=False)
    ] = 0,
    open_browser: Annotated[bool, Option("--open/--no-open", help="Open the page in a browser.")] = True,
) -> None:
    """Listen to detections and judge them, on a local page. The verdicts set thresholds and feed training."""
    tymbal.review.serve(folder, port=port, open_browser=open_browser)
