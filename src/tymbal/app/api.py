"""What `tymbal app` does, from Python."""

import os
from pathlib import Path

import platformdirs

from tymbal._common.progress import log
from tymbal.app.project import SETTINGS_FILE


def serve(folder: str | os.PathLike[str] | None = None, *, port: int = 0, open_browser: bool = True) -> None:
    """Serve the app to this computer until interrupted, and print its address. That holds a secret token.

    Parameters
    ----------
    folder
        The project, which is started there if need be. By default it is the working directory if that is a project.
        Otherwise the app lists those in the folder `tymbal` of the user's documents.
    port
        Any free one by default.
    """
    from tymbal.app.server import make_app
    from tymbal.audio import spooling
    from tymbal.graph.cache import cache_folder
    from tymbal.review.serving import serve_until_interrupted

    if folder is None and Path(SETTINGS_FILE).is_file():
        folder = Path.cwd()
    app = make_app(platformdirs.user_documents_path() / "tymbal", None if folder is None else Path(folder))
    log.info("Keep this window open while you work. Each change is saved at once. Ctrl+C stops; jobs carry on.")
    with spooling(cache_folder()):
        serve_until_interrupted(app, port, open_browser)
