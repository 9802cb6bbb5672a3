"""What the commands and the app say when work fails."""

from tymbal._common.errors import TymbalError
from tymbal._common.extras import how_to_install


def in_words(error: BaseException) -> str:
    """What to tell the user; nothing if it is a fault of tymbal's own, which they cannot put right."""
    if isinstance(error, MemoryError):
        return "The memory ran out. Use shorter or fewer clips, or a lighter recipe."
    if isinstance(error, ModuleNotFoundError):
        return how_to_install(error.name)
    return str(error) if isinstance(error, TymbalError | OSError) else ""
