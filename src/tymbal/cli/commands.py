"""The commands."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

import tymbal
from tymbal.cli import options as shared
from tymbal.cli import surveys
from tymbal.cli.options import as_options, examples, takes_device

_DEMO = Path("tymbal-demo")
app = typer.Typer(
    help="Train a classifier for any animal's sounds, learn how good it is, and scan recordings with it.",
    epilog=examples("tymbal demo", "tymbal train calls -o birds.tymbal", "tymbal detect birds.tymbal season -o survey"),
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def command(*usages: str, name: str | None = None) -> Callable[[Any], Any]:
    """Register a command, whose help ends with these examples."""
    return app.command(name, epilog=examples(*usages))


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"tymbal {version('tymbal')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    pass


@command("tymbal app", "tymbal app owls-2026 --port 8000 --no-open", "tymbal app --launcher", name="app")
@takes_device
def serve_app(
    folder: Annotated[
        Path | None,
        Argument(metavar="FOLDER", help="The project, or where to start one. Without it, the app lists your projects."),
    ] = None,
    port: shared.Port = 0,
    open_browser: shared.OpenBrowser = True,
    launcher: Annotated[
        bool, Option("--launcher", help="Put an icon on the desktop that starts the app, and stop.")
    ] = False,
) -> None:
    """Do the whole job in a browser.

    Label calls, find more, train, scan, review and export.
    """
    if launcher:
        print(f"Wrote {tymbal.app.make_launcher(folder)}. Double-click it to start the app.")
    else:
        tymbal.app.serve(folder, port=port, open_browser=open_browser)


@command("tymbal demo -o try-it")
@takes_device
def demo(
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="The folder for the demo's files.")] = _DEMO,
) -> None:
    """Try everything on synthetic calls.

    Makes some calls, then trains, evaluates, predicts, and scans and searches a soundscape.
    """
    from tymbal.cli import show

    show.demo(tymbal.demo(output), output)


@command("tymbal inspect calls", r'tymbal inspect calls --group-by "site\d+"', "tymbal inspect birds.tymbal")
@shared.reads_data(without=("background", "unlabelled"))
def inspect(
    data: Annotated[
        Path, Argument(metavar="DATA_OR_MODEL", help=f"{shared.DATA_HELP} Or a model.", show_default=False)
    ],
    **reading: Any,
) -> None:
    """Check your labelled data, or describe a model.

    Says what in the data will hurt training. For a model, it also gives a methods paragraph.
    """
    from tymbal.cli import show
    from tymbal.models.description import Description

    found = tymbal.inspect(data, **reading)
    if isinstance(found, Description):
        show.description(found)
        return
    show.inspection(found)
    raise typer.Exit(len(found.unreadable) > 0)


@command(
    "tymbal train calls -o birds.tymbal",
    "tymbal train labels.csv -o whales.tymbal --set fmax_hz=500",
    "tymbal train raven-tables survey -o reviewed.tymbal",
)
@takes_device
@shared.reads_data()
def train(
    data: shared.Data,
    output: Annotated[Path, Option("-o", "--output", metavar="MODEL.tymbal", help="The model file to write.")],
    reviews: Annotated[
        list[Path] | None,
        Argument(metavar="SURVEY", help="Folders of reviewed detections, to learn from your verdicts too."),
    ] = None,
    recipe: Annotated[
        str | None,
        Option(metavar="NAME", help="How to train. By default fast for clips, and events for annotated recordings."),
    ] = None,
    settings: shared.Settings = None,
    encoders: shared.Encoders = None,
    check: Annotated[bool, Option(help="Also test the recipe on groups that were left out of training.")] = True,
    seed: shared.Seed = 0,
    scheduler: shared.Scheduler = None,
    **reading: Any,
) -> None:
    """Train a model on your labelled calls.

    Also prints its score on recordings that it did not learn from.
    """
    from tymbal.cli import show

    model = tymbal.train(
        data,
        output,
        recipe=recipe,
        options=as_options(settings),
        encoders=encoders or (),
        reviews=reviews or (),
        check=check,
        seed=seed,
        scheduler=scheduler,
        **reading,
    )
    show.model(model, output)
    raise typer.Exit(model.info["unreadable"] > 0)


@command(
    r'tymbal evaluate calls --group-by "site\d+"',
    "tymbal evaluate this-year.csv --model birds.tymbal --json",
    "tymbal evaluate bats.csv whales.csv --recipe fast --recipe nanni2020",
    "tymbal evaluate calls --variant loudness=true --variant loudness=false",
)
@takes_device
@shared.reads_data()
def evaluate(
    data: Annotated[list[Path], Argument(metavar="DATA", help=shared.DATA_HELP, show_default=False)],
    recipe: Annotated[list[str] | None, Option(metavar="NAME", help="Repeat it to compare recipes.")] = None,
    settings: shared.Settings = None,
    encoders: shared.Encoders = None,
    variant: Annotated[
        list[str] | None,
        Option(metavar='"KEY=VALUE ..."', help="A set of recipe options to compare with others. Can be repeated."),
    ] = None,
    model: Annotated[
        Path | None, Option("--model", metavar="MODEL", help="Test this saved model instead of a recipe.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="DIR", help="Write the report, CSV and JSON here.")
    ] = None,
    metric: Annotated[
        str | None, Option(metavar="NAME", help="What a comparison ranks by; balanced_accuracy or cmap by default.")
    ] = None,
    min_recordings: Annotated[
        int, Option(metavar="N", min=1, help="cmAP leaves out classes that are in fewer recordings than this.")
    ] = 10,
    protocol: Annotated[
        Literal["auto", "grouped", "holdout", "stratified", "stratified-holdout"],
        Option(
            help="How to split the data. auto follows a fold column, or else keeps groups whole. "
            "The stratified ones ignore groups."
        ),
    ] = "auto",
    folds: Annotated[int | None, Option(metavar="N", help="Folds, or repeats of a hold-out; 5 by default.")] = None,
    test_fraction: Annotated[
        float, Option(metavar="SHARE", help="The share of the data to test on, with a holdout protocol.")
    ] = 0.2,
    test: Annotated[
        Path | None, Option(metavar="TEST_DATA", help="Train on DATA, and test on this separate set.")
    ] = None,
    seed: shared.Seed = 0,
    scheduler: shared.Scheduler = None,
    **reading: Any,
) -> None:
    """Measure how well a model will do on new recordings.

    Cross-validates a recipe, compares several, or tests a saved model.
    """
    from tymbal.cli import show

    found = tymbal.compare(
        data,
        recipe or (),
        options=as_options(settings),
        encoders=encoders or (),
        variants=[as_options(words.split()) for words in variant or ()],
        model=model,
        metric=metric,
        protocol=tymbal.Protocol(protocol, folds, test_fraction),
        test=test,
        output=output,
        min_recordings=min_recordings,
        random_folds=bool(output),
        seed=seed,
        scheduler=scheduler,
        **reading,
    )
    if as_json:
        print(json.dumps(found.outcome.to_dict(), indent=2))
    else:
        show.comparison(found)
    raise typer.Exit(any(len(each.unreadable) for each in found.evaluations))


@command(
    "tymbal predict birds.tymbal call.wav",
    "tymbal predict birds.tymbal new -o predictions.csv",
    "tymbal predict birds.tymbal segments.csv",
)
@takes_device
def predict(
    model: shared.Model,
    audio: Annotated[
        list[str], Argument(metavar="AUDIO", help="Files, folders, or tables of segments.", show_default=False)
    ],
    output: Annotated[Path | None, Option("-o", "--output", metavar="FILE.csv", help="Write the CSV here.")] = None,
    all_scores: Annotated[bool, Option("--all-scores", help="Add a column for every class.")] = False,
    channel: shared.ModelChannel = None,
    expansion: shared.Expansion = None,
) -> None:
    """Give each clip a label and a score.

    A clip is a recording, or a segment in a table. A long one gets the class that scores best anywhere in it.
    """
    from tymbal.data.spreadsheet import write_csv

    found = tymbal.load(model).predict(
        audio, output=output, all_scores=all_scores, channel=channel, expansion=expansion
    )
    if len(found) and not output:
        write_csv(found.round(6), sys.stdout)
    raise typer.Exit(2 if not len(found) else len(found.attrs["unreadable"]) > 0)


command(
    "tymbal detect birds.tymbal season -o survey",
    "tymbal detect birds.tymbal season -o survey --format raven --scheduler tcp://node1:8786",
)(takes_device(surveys.detect))
command(
    "tymbal search owl.wav season -o owls",
    "tymbal search raven-tables season -o rare-birds --index season-index --encoder perch2",
)(takes_device(surveys.search))
command("tymbal review survey", "tymbal review survey --port 8000 --no-open")(surveys.review)
command("tymbal export survey", "tymbal export survey --precision 0.95 --clips 20")(surveys.export)


@command("tymbal images call.wav -o pictures", "tymbal images calls -o pictures --image harmonic")
def images(
    audio: shared.Audio,
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="Write a PNG for each recording here.")],
    kinds: shared.Images = None,
    channel: shared.Channel = None,
    expansion: shared.Expansion = None,
) -> None:
    """Draw spectrograms and other pictures of recordings.

    They are the audio images of Nanni et al., with labelled axes.
    """
    drawn = tymbal.images(audio, output, kinds=kinds, channel=channel, expansion=expansion)
    print(*drawn["image"], sep="\n")
    raise typer.Exit(2 if not len(drawn) else len(drawn.attrs["unreadable"]) > 0)


@command("tymbal features calls -o all.csv", "tymbal features calls -o lbp.csv --descriptor lbp --image harmonic")
@shared.reads_data(without=("group_by", "partial", "background", "unlabelled"))
def features(
    data: shared.Data,
    output: Annotated[Path, Option("-o", "--output", metavar="FILE.csv", help="The table to write.")],
    descriptor: Annotated[
        list[str] | None, Option(metavar="NAME", help="Can be repeated. By default all but lpq_ensemble and clm.")
    ] = None,
    kinds: shared.Images = None,
    zones: Annotated[
        int, Option(metavar="N", help="Cut each clip into this many equal parts in time, and describe each.")
    ] = 3,
    scheduler: shared.Scheduler = None,
    **reading: Any,
) -> None:
    """Write acoustic features of labelled clips as a table."""
    table = tymbal.features(data, descriptor, images=kinds, zones=zones, output=output, scheduler=scheduler, **reading)
    print(f"Wrote {output}: {len(table):,} rows, {len(table.columns):,} columns.")
    raise typer.Exit(len(table.attrs["unreadable"]) > 0)


@command("tymbal recipes")
def recipes() -> None:
    """List the ways to train a model, and their options."""
    from tymbal.cli import show

    show.recipes(tymbal.list_recipes())


@command("tymbal cache --clear")
def cache(clear: Annotated[bool, Option("--clear", help="Delete it; no result depends on it.")] = False) -> None:
    """Show or clear the cache of intermediate results.

    TYMBAL_CACHE moves it, and TYMBAL_CACHE_GB limits its size.
    """
    from tymbal.graph.cache import cache_files, cache_folder

    for path in cache_files() if clear else ():
        path.unlink()
    print(f"{cache_folder()}: {sum(path.stat().st_size for path in cache_files()) / 1e6:,.0f} MB")
