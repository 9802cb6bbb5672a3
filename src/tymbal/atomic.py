"""Writing a file so that it is either whole or as it was before."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tymbal.errors import TymbalError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name beside `path`; what the block writes there replaces `path` in one step."""
    with _beside(path) as temporary:
        yield temporary
        with temporary.open("r+b") as written:
            os.fsync(written.fileno())
        temporary.replace(path)


def check_writable(path: Path, suffix: str | None = None) -> None:
    """Fail now, and not after hours of work, if `replacing(path)` could not succeed.

    With `suffix`, also refuse to replace a file of another kind, such as a recording named by mistake.
    """
    if suffix and path.suffix.lower() != suffix and path.is_file() and path.stat().st_size:
        raise TymbalError(f"{path}: this file exists and would be lost. Give a name that ends in {suffix}.")
    if path.is_dir():
        raise TymbalError(f"{path}: this is a folder. Give the name of a file to write.")
    with _beside(path):
        pass


@contextmanager
def _beside(path: Path) -> Iterator[Path]:
    temporary = path.parent / f".{secrets.token_hex(6)}{path.suffix}"
    try:
        if not path.parent.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
        temporary.touch()
        try:
            yield temporary
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise TymbalError(
            f"{path}: cannot be written ({error.strerror}). Choose a writable folder with free space."
        ) from error
