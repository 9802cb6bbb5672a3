"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tymbal.errors import RecipeError

DATA_HELP = "A folder with a folder for each class, or a table with file and label."

Data = Annotated[Path, Argument(metavar="DATA", help=DATA_HELP, show_default=False)]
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
GroupBy = Annotated[
    str | None,
    Option(
        metavar="PATTERN",
        help="A regular expression; files whose paths give the same match are one group.",
    ),
]
Clips = Annotated[bool, Option("--clips", help="Classify just the spans from start to end.")]
Channel = Annotated[int | None, Option(min=1, help="The channel to use, from 1.")]
Expansion = Annotated[float | None, Option(help="How many times the recordings were slowed down.")]
Encoding = Annotated[str | None, Option(help="That of a table not in UTF-8, UTF-16 or Windows-1252.")]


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
