"""The folders of this computer, by name, for choosing one. A page cannot ask the system's own dialog for a path."""

import os
import string
import sys
from pathlib import Path
from typing import Any

from tymbal._common.errors import TymbalError
from tymbal.audio import AUDIO_SUFFIXES
from tymbal.audio.files import natural_key

_MOST_SHOWN, _RECORDINGS_SHOWN = 500, 20


def folder_contents(place: str, endings: tuple[str, ...]) -> dict[str, Any]:
    """A folder's subfolders, its files with these endings, and how many recordings lie directly in it.

    A file with one of the endings gives just its path, as `file`.
    """
    folder = Path(place or Path.home()).expanduser()
    if not folder.is_absolute():
        raise TymbalError(f"{place}: give the whole path, such as {Path.home()}.")
    if place.lower().endswith(endings) and os.path.isfile(folder):  # noqa: PTH113
        return {"file": str(folder)}
    try:
        with os.scandir(folder := folder.resolve()) as listing:
            entries = {entry.name: os.path.isdir(entry) for entry in listing if not entry.name.startswith((".", "$"))}  # noqa: PTH112
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise TymbalError(f"{place}: cannot be opened ({cause}). Check the path and its drive.") from error
    shown = [name for name, is_folder in entries.items() if is_folder or name.lower().endswith(endings)]
    shown.sort(key=lambda name: (not entries[name], natural_key(name)))
    recordings = [name for name in entries if name.lower().endswith(AUDIO_SUFFIXES)]
    return {
        "path": str(folder),
        "parent": None if folder.parent == folder else str(folder.parent),
        "entries": [
            {"name": name, "path": str(folder / name), "folder": entries[name]} for name in shown[:_MOST_SHOWN]
        ],
        "more": max(len(shown) - _MOST_SHOWN, 0),
        "recordings": len(recordings),
        "some_recordings": sorted(recordings)[:_RECORDINGS_SHOWN],
        "places": [
            {"name": "Home" if each == Path.home() else each.name or str(each), "path": str(each)} for each in _places()
        ],
    }


def _places() -> list[Path]:
    """The home folder, and the drives and cards that are connected."""
    home = Path.home()
    if sys.platform == "win32":
        drives = [Path(f"{letter}:\\") for letter in string.ascii_uppercase[2:]]
    else:
        mounts = ["/Volumes", f"/media/{home.name}", f"/run/media/{home.name}", "/mnt"]
        drives = [Path("/"), *(each for mount in mounts for each in sorted(Path(mount).glob("[!.]*")))]
    return [each for each in dict.fromkeys([home, *drives]) if os.path.isdir(each)]  # noqa: PTH112
