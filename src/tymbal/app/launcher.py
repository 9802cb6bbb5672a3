"""A file on the desktop that starts the app."""

import os
import shlex
import sys
from pathlib import Path

import platformdirs

from tymbal._common.files import check_writable, portable_name, replacing

_SYSTEM = sys.platform
_MARK = "Starts tymbal's app."
_ICON = Path(__file__).parents[1] / "review" / "static" / "icon.svg"


def make_launcher(folder: str | os.PathLike[str] | None = None) -> Path:
    """Put a launcher on the desktop, for one project or for the list of projects. Returns its path."""
    project = [] if folder is None else [Path(folder).resolve()]
    title = " ".join(["tymbal", *(portable_name(each.name) for each in project)])
    words = [sys.executable, "-P", "-m", "tymbal", "app", *map(str, project)]
    ending, text = {"win32": _windows, "darwin": _macos}.get(_SYSTEM, _linux)(words, title)
    path = platformdirs.user_desktop_path() / f"{title}{ending}"
    check_writable(path, ours=_MARK.encode())
    with replacing(path) as draft:
        draft.write_bytes(text.encode("utf-8", "surrogateescape"))
        draft.chmod(0o755)
    return path


def _windows(words: list[str], title: str) -> tuple[str, str]:
    line = " ".join('"{}"'.format(word.replace("%", "%%")) for word in words)
    lines = ["@echo off", f"rem {_MARK}", "chcp 65001 >nul", "title tymbal", line, "if errorlevel 1 pause", ""]
    return ".cmd", "\r\n".join(lines)


def _macos(words: list[str], title: str) -> tuple[str, str]:
    return ".command", f"#!/bin/sh\n# {_MARK}\nexec {shlex.join(words)}\n"


def _linux(words: list[str], title: str) -> tuple[str, str]:
    """A desktop entry escapes its arguments twice: within their quotes, and then as any of its values."""
    quoted = str.maketrans({each: f"\\{each}" for each in '"`$\\'} | {"%": "%%"})
    line = " ".join(f'"{word.translate(quoted)}"' for word in words).replace("\\", "\\\\").replace("\n", "\\n")
    fields = {"Type": "Application", "Name": title, "Comment": _MARK, "Exec": line, "Icon": _ICON, "Terminal": "true"}
    return ".desktop", "[Desktop Entry]\n" + "".join(f"{name}={value}\n" for name, value in fields.items())
