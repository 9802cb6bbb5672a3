"""The errors that tymbal raises on purpose. Each says where, what was found and what to do."""

import difflib
from collections.abc import Iterable

from tymbal._common.extras import how_to_install


class TymbalError(Exception):
    """The root of every error that a user can put right."""


class AudioError(TymbalError):
    """A recording cannot be read."""


class DataError(TymbalError, ValueError):
    """Labels or arrays cannot be used as they are."""


class RecipeError(TymbalError, ValueError):
    """A recipe or one of its options is unknown or out of range."""


class WeightsError(TymbalError):
    """Pretrained weights are missing or do not fit their network."""


class DeviceError(TymbalError):
    """A GPU that was asked for cannot be used, or has run out of memory."""


class ModelError(TymbalError):
    """A model file cannot be read or written."""


class SurveyError(TymbalError):
    """A survey's folder cannot be read, written or added to."""


class BusyError(SurveyError):
    """Another process is writing into a folder of results."""


class Cancelled(BaseException):
    """Raised by a receiver of progress to stop the work, and then by the call that was doing it.

    Like KeyboardInterrupt it is no `Exception`, so that code which carries on after a bad file lets it through.
    """


def no_such(what: str, name: str, known: Iterable[str]) -> str:
    """Word the complaint about an unknown name, with the nearest known one.

    >>> no_such("recipe", "fsat", ["fast", "best"])
    "No recipe called 'fsat'. Did you mean 'fast'? Known: fast, best."
    """
    names = list(known)
    guess = "".join(f" Did you mean {match!r}?" for match in difflib.get_close_matches(name, names, n=1))
    return f"No {what} called {name!r}.{guess} Known: {', '.join(names) or 'none'}."


def explanation(error: BaseException) -> str:
    """What to tell the user; nothing if it is a fault of tymbal's own, which they cannot put right."""
    if isinstance(error, MemoryError):
        return "The memory ran out. Use shorter or fewer clips, or a lighter recipe."
    if isinstance(error, ModuleNotFoundError):
        return how_to_install(error.name)
    return str(error) if isinstance(error, TymbalError | OSError) else ""
