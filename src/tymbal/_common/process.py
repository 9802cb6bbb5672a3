"""Settings for a process that tymbal has to itself, which a library must not make in anyone else's."""

import atexit
import gc
import os

# Importing the libraries makes many objects and no garbage, and searching them took a fifth of a short command. With
# more allocations between searches, garbage in cycles would be held for longer.
_ALLOCATIONS_PER_SEARCH = 50_000


def tune_process() -> None:
    """Call it before the heavy libraries are imported."""
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")  # idle threads sleep instead of spinning
    gc.set_threshold(_ALLOCATIONS_PER_SEARCH)
    atexit.register(gc.freeze)  # so that the exit does not search them all again
