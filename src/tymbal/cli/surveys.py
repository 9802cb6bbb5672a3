"""The commands for a season of recordings."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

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
    raise typer.Exit(any(recording.status != "ok" for recording in recordings))
