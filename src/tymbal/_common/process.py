"""Settings for a process that tymbal has to itself, which a library must not make in anyone else's."""

import atexit
import gc
import os


def tune_process() -> None:
    """Call it before the heavy libraries are imported."""
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")  # idle threads sleep instead of spinning
    atexit.register(gc.freeze)  # spares the exit a search of every imported object for garbage
