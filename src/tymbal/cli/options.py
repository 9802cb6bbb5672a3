"""Arguments that several commands share."""

from collections.abc import Callable
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from tymbal._common.errors import RecipeError

DATA_HELP = "A folder for each class, a table with file and label, or recordings with annotation files."

Data = Annotated[Path, Argument(metavar="DATA", help=DATA_HELP, show_default=False)]
Model = Annotated[Path, Argument(metavar="MODEL", help="A file from `tymbal train`.", show_default=False)]
Audio = Annotated[list[str], Argument(metavar="AUDIO...", help="Files or folders.", show_default=False)]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="A recipe option; see `tymbal recipes`.")
]
Encoders = Annotated[
    list[str] | None,
    Option(
        "--encoder",
        metavar="NAME_OR_FILE",
        help="Add a pretrained audio encoder: perch2, a BirdNET file, or FILE,rate_hz=N,window_s=N,output=NAME.",
    ),
]
Images = Annotated[
    list[str] | None,
    Option(
        "--image",
        metavar="KIND",
        help="spectrogram-70, spectrogram-90, spectrogram-120, harmonic, percussive or scattergram; repeatable.",
    ),
]
Seed = Annotated[int, Option(min=0, max=2**31 - 1, help="Seeds the splits and the fitting.")]
Channel = Annotated[int | None, Option(min=1, help="The channel to use, from 1.")]
ModelChannel = Annotated[int | None, Option(min=1, help="The channel to use; by default as in training.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Have this Dask scheduler's workers do the work.")]
Expansion = Annotated[float | None, Option(help="How many times the recordings were slowed down.")]


def _reading(
    group_by: Annotated[
        str | None,
        Option(metavar="PATTERN", help="A regular expression; files whose paths give the same match are one group."),
    ] = None,
    clips: Annotated[bool, Option("--clips", help="Classify just the spans from start to end.")] = False,
    partial: Annotated[
        bool, Option("--partial", help="Only some calls were marked: unmarked time is not background.")
    ] = False,
    complete: Annotated[
        bool, Option("--complete", help="Every call was marked: recordings without an annotation file hold none.")
    ] = False,
    negative: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A folder's name or a label that marks what is no call; repeatable."),
    ] = None,
    class_name: Annotated[str | None, Option(metavar="NAME", help="The class of the events without a label.")] = None,
    label_column: Annotated[
        str | None, Option(metavar="NAME", help="The column, tier or tag of labels, where several could be.")
    ] = None,
    keep_case: Annotated[bool, Option("--keep-case", help="Labels that differ in case are different classes.")] = False,
    background: Annotated[
        list[str] | None, Option(metavar="AUDIO", help="Files or folders that hold none of the classes; repeatable.")
    ] = None,
    unlabelled: Annotated[
        list[str] | None, Option(metavar="AUDIO", help="A sample of the audio to be scanned; repeatable.")
    ] = None,
    channel: Channel = None,
    expansion: Expansion = None,
    encoding: Annotated[str | None, Option(help="That of a table not in UTF-8, UTF-16 or Windows-1252.")] = None,
) -> None:
    """Its parameters declare the options of `read_data` on the command line."""


def reads_data(*, without: tuple[str, ...] = ()) -> Callable[[Any], Any]:
    """Give a command the options of `read_data`, which it receives as `**reading`."""

    def decorate(command: Any) -> Any:
        own = [each for each in signature(command).parameters.values() if each.name != "reading"]
        added = [each for each in signature(_reading).parameters.values() if each.name not in without]
        command.__signature__ = Signature(own + added)
        return command

    return decorate


def as_options(settings: list[str] | None) -> dict[str, str]:
    """
    >>> as_options(["fmax-hz = 8000"])
    {'fmax_hz': '8000'}
    """
    options = {}
    for setting in settings or []:
        key, equals, value = setting.partition("=")
        if not equals:
            raise RecipeError(f"--set {setting}: write it as KEY=VALUE, such as --set fmax_hz=8000.")
        options[key.strip().replace("-", "_")] = value.strip()
    return options


def examples(*lines: str) -> str:
    return "\n  ".join(["\b\nExamples:", *lines])
