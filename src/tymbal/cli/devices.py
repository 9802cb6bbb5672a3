"""The option `--device`."""

import functools
from collections.abc import Callable
from inspect import Parameter, signature
from typing import Annotated, Any

from typer import Option

from tymbal.nets.devices import use_device

_HELP = "Where networks are trained and run: cpu, cuda, cuda:N, mps, or by default auto."
_OPTION = Parameter(
    "device", Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[str | None, Option(metavar="NAME", help=_HELP)]
)


def takes_device(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the option, and run it on that device."""

    @functools.wraps(command)
    def on_device(device: str | None, **arguments: Any) -> None:
        with use_device(device):
            command(**arguments)

    own = signature(command)
    on_device.__signature__ = own.replace(parameters=[*own.parameters.values(), _OPTION])  # type: ignore[attr-defined]
    return on_device
