"""Arguments that several commands share."""

import functools
from collections.abc import Callable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from tymbal._common.errors import RecipeError
from tymbal.nets.devices import use_device

DATA_HELP = "A folder with a folder for each class, a table with file and label, or recordings with annotation files."

Data = Annotated[Path, Argument(metavar="DATA", help=DATA_HELP, show_default=False)]
Model = Annotated[Path, Argument(metavar="MODEL", help="A file from `tymbal train`.", show_default=False)]
Audio = Annotated[list[str], Argument(metavar="AUDIO", help="Files or folders.", show_default=False)]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="An option of the recipe; see `tymbal recipes`.")
]
Encoders = Annotated[
    list[str] | None,
    Option(
        "--encoder",
        metavar="NAME_OR_FILE",
        help="Also use a network pretrained on animal sounds: perch2, or the path of a BirdNET model file. "
        "For others, give FILE,rate_hz=N,window_s=N,output=NAME.",
    ),
]
Images = Annotated[
    list[str] | None,
    Option(
        "--image",
        metavar="KIND",
        help="spectrogram-70, spectrogram-90, spectrogram-120, harmonic, percussive or scattergram. Can be repeated.",
    ),
]
Seed = Annotated[
    int,
    Option(metavar="N", min=0, max=2**31 - 1, help="The seed for random choices. The same seed gives the same result."),
]
Channel = Annotated[int | None, Option(metavar="N", min=1, help="Which channel to listen to, counting from 1.")]
ModelChannel = Annotated[
    int | None,
    Option(metavar="N", min=1, help="Which channel to listen to, counting from 1; by default as in training."),
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="The address of a Dask cluster that should do the work.")
]
Expansion = Annotated[
    float | None,
    Option(
        metavar="FACTOR",
        help="The time-expansion factor, such as 10 for slowed bat recordings. By default it comes from the metadata.",
    ),
]
Port = Annotated[
    int,
    Option(metavar="N", min=0, max=65535, help="The port to serve on; any free one by default.", show_default=False),
]
OpenBrowser = Annotated[bool, Option("--open/--no-open", help="Open it in a browser.")]
_Device = Annotated[
    str | None,
    Option(metavar="NAME", help="Where networks are trained and run: cpu, cuda, cuda:N, mps, or by default auto."),
]


def _reading(
    group_by: Annotated[
        str | None,
        Option(
            metavar="PATTERN",
            help=r'A regular expression that picks the site, night or animal out of each path, such as "site\d+". '
            "A group is never split between training and testing.",
        ),
    ] = None,
    clips: Annotated[
        bool, Option("--clips", help="Treat each marked span as a separate clip, and ignore the time between marks.")
    ] = False,
    partial: Annotated[
        bool, Option("--partial", help="You marked only some of the calls, so unmarked time may hold more.")
    ] = False,
    complete: Annotated[
        bool,
        Option("--complete", help="You checked every recording, so those without an annotation file hold no calls."),
    ] = False,
    negative: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A folder name or label that means 'not the call'. Can be repeated."),
    ] = None,
    class_name: Annotated[
        str | None, Option(metavar="NAME", help="The class to give to marks that have no label.")
    ] = None,
    label_column: Annotated[
        str | None, Option(metavar="NAME", help="The column, tier or tag that holds the labels.")
    ] = None,
    keep_case: Annotated[
        bool, Option("--keep-case", help="Treat labels such as Owl and owl as different classes.")
    ] = False,
    background: Annotated[
        list[str] | None,
        Option(
            metavar="AUDIO",
            help="Recordings that hold none of your classes, to teach the model what to ignore. Can be repeated.",
        ),
    ] = None,
    unlabelled: Annotated[
        list[str] | None,
        Option(
            metavar="AUDIO",
            help="Some of the recordings that you will scan, so that the model learns their background. "
            "Can be repeated.",
        ),
    ] = None,
    channel: Channel = None,
    expansion: Expansion = None,
    encoding: Annotated[
        str | None,
        Option(metavar="NAME", help="The text encoding of your table, if it is not UTF-8, UTF-16 or Windows-1252."),
    ] = None,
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


def takes_device(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the option `--device`, and run it on that device."""

    @functools.wraps(command)
    def on_device(device: str | None, **arguments: Any) -> None:
        with use_device(device):
            command(**arguments)

    own, option = signature(command), Parameter("device", Parameter.KEYWORD_ONLY, default=None, annotation=_Device)
    on_device.__signature__ = own.replace(parameters=[*own.parameters.values(), option])  # type: ignore[attr-defined]
    return on_device


def as_options(settings: list[str] | None) -> dict[str, str]:
    """A recipe's options from the values of `--set`.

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
