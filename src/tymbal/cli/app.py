"""The command that opens the app."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import tymbal
from tymbal.cli.devices import takes_device


@takes_device
def app(
    folder: Annotated[
        Path | None, Argument(help="The project, or where to start one. Without it, the app lists your projects.")
    ] = None,
    port: Annotated[
        int, Option(metavar="N", min=0, max=65535, help="Any free one by default.", show_default=False)
    ] = 0,
    open_browser: Annotated[bool, Option("--open/--no-open", help="Open the app in a browser.")] = True,
    launcher: Annotated[bool, Option("--launcher", help="Only put a launcher for this on the desktop.")] = False,
) -> None:
    """Label, search, train, scan, review and export in a browser, without further commands."""
    if launcher:
        print(f"Wrote {tymbal.app.make_launcher(folder)}. Double-click it to start the app.")
    else:
        tymbal.app.serve(folder, port=port, open_browser=open_browser)
