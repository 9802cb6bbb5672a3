"""Files: writing one so that it is either whole or as it was before, and telling one from another."""

import codecs
import errno
import hashlib
import itertools
import os
import re
import secrets
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import xxhash

from tymbal._common.errors import TymbalError

_HEAD_BYTES = 1 << 22
_NAME_BYTES = 150
_HELD = "another program, such as Excel, has it open"
# A judgement: virus scanners and indexers hold a new file for a moment, and Excel until the user closes it.
_WAITS_S = (0.01, 0.04, 0.15, 0.3, 0.5)
_UNPORTABLE = re.compile(r'[<>:"/\\|?*\x00-\x1f\ud800-\udfff]')
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", re.IGNORECASE)  # Windows reserves these


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name beside `path`; what the block writes there replaces `path` in one step.

    If another program has opened `path` meanwhile, the work is kept under another name, which the error gives.
    """
    with draft_beside(path) as temporary:
        yield temporary
        if is_held(path):
            kept = next(other for name in alternatives(path.name) if not (other := path.with_name(name)).exists())
            move_into_place(temporary, kept)
            raise TymbalError(f"{path}: {_HELD}, so the result is in {kept.name}.")
        move_into_place(temporary, path)


def move_into_place(draft: Path, path: Path) -> None:
    with draft.open("r+b") as written:
        os.fsync(written.fileno())
    _rename_patiently(draft, path.resolve())


def is_held(path: Path) -> bool:
    """Whether this file cannot be replaced or deleted for now. Windows allows neither while a program has it open."""
    try:
        _rename_patiently(path, path)
    except OSError as error:
        return _may_be_held(error)
    return False


def _rename_patiently(path: Path, target: Path) -> None:
    for wait_s in _WAITS_S:
        try:
            path.replace(target)
            return
        except OSError as error:
            if not _may_be_held(error):
                raise
        time.sleep(wait_s)
    path.replace(target)


def _may_be_held(error: OSError) -> bool:
    return error.errno in (errno.EACCES, errno.EBUSY)  # the second is from a Windows share, on other systems


def alternatives(name: str) -> Iterator[str]:
    """A file's name, and then those to use if it is taken.

    >>> list(itertools.islice(alternatives("raven/a.txt"), 3))
    ['raven/a.txt', 'raven/a.new.txt', 'raven/a.new2.txt']
    """
    yield name
    suffix = Path(name).suffix
    yield from (f"{name.removesuffix(suffix)}.new{turn if turn > 1 else ''}{suffix}" for turn in itertools.count(1))


def check_writable(path: Path, *, ours: bytes = b"") -> None:
    """Fail now, and not after hours of work, if `replacing(path)` could not succeed.

    An existing file may be replaced only if its start matches the regular expression `ours`, which recognises the
    kind of file to be written. A mistyped name then cannot overwrite a table of labels or a recording.
    """
    if path.is_file():
        if is_held(path):
            raise TymbalError(f"{path}: {_HELD}. Close it there, or choose another name.")
        with path.open("rb") as file:
            if (head := file.read(_HEAD_BYTES).removeprefix(codecs.BOM_UTF8)) and not re.search(ours, head):
                raise TymbalError(f"{path}: this file holds something else and would be lost. Choose another name.")
    with draft_beside(path):
        pass


def as_unicode(text: str) -> str:
    """The text with backslash escapes for what is not valid Unicode, as bytes in a file's name may be."""
    return text.encode("utf-8", "backslashreplace").decode()


def portable_name(text: str) -> str:
    """The text as the name of a file or folder that every system accepts, with room left for an ending.

    >>> portable_name("wren/song?"), portable_name("con"), portable_name(".."), len(portable_name("x" * 300))
    ('wren_song_', '_con', '__', 150)
    """
    name = _UNPORTABLE.sub("_", text).encode()[:_NAME_BYTES].decode(errors="ignore")
    name = re.sub(r"^\.|[. ]$", "_", name)
    return f"_{name}" if _DEVICE.match(name) or not name else name


def path_prefix(folder: Path) -> str:
    """How the path of everything under a folder starts. Comparing strings is many times faster than `relative_to`."""
    return os.path.join(folder, "")  # noqa: PTH118


def digest_file(path: Path) -> str:
    """A hash of the file's bytes, which are read again only once the file has changed."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise OSError(0, "it is a folder, a pipe or a device")
    return _digest(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=4096)
def _digest(path: Path, *_version: int) -> str:
    with path.open("rb", buffering=0) as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


@contextmanager
def draft_beside(path: Path) -> Iterator[Path]:
    """Yield an empty temporary file in the folder of `path`, which is made if need be."""
    if path.exists() and not path.is_file():
        raise TymbalError(f"{path}: this is a folder or a device. Give the name of a file to write.")
    temporary = path.resolve().parent / f".{secrets.token_hex(6)}{path.suffix}"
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
            f"{path}: cannot be written ({error.strerror}). Close it if it is open, or choose a folder with free space."
        ) from error
