"""BirdNET 2.4 at its fastest."""

import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import soundfile
import soxr

_RATE_HZ, _WINDOW = 48_000, 144_000


def birdnet_seconds(model: Path, files: Iterable[Path], frames: int = -1) -> float:
    """Processor time of a bare one-thread loop that reads, resamples and runs it; start-up is left out.

    If `frames` is given, only so many samples of each file are read.
    """
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(model), num_threads=1)
    interpreter.allocate_tensors()
    feed = interpreter.get_input_details()[0]["index"]
    start = time.process_time()
    for file in files:
        samples, rate_hz = soundfile.read(file, frames, dtype="float32")
        samples = samples if rate_hz == _RATE_HZ else soxr.resample(samples, rate_hz, _RATE_HZ)
        for window in np.pad(samples, (0, -len(samples) % _WINDOW)).reshape(-1, 1, _WINDOW):
            interpreter.set_tensor(feed, window)
            interpreter.invoke()
    return time.process_time() - start
