"""Training, against BirdNET 2.4 and against ten times the input."""

import compileall
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
import soxr
from peer import birdnet_seconds
from timing import Usage, run_python

import tymbal
from tymbal.synthetic import CALLS, RATE_HZ, synthesise

_RUNS = 3
_PEER_EVERY, _PEER_WINDOW_S = 7, 3  # in each run, BirdNET is timed on another seventh of the clips


def training(tables: list[Path], birdnet: Path, scratch: Path) -> Iterator[str]:
    """`train` with its defaults and an empty cache, by turns with BirdNET; medians of three such pairs for each set.

    On the first set, also the same from Python, a repeat from the cache, and `predict` on one clip.
    """
    compileall.compile_dir(Path(tymbal.__file__).parent, quiet=1)  # as installing does
    run_python(scratch / "warm-up", "-m", "tymbal", "demo", "-o", scratch / "demo")  # converts the weights
    model = scratch / "model.tymbal"
    for table in tables:
        files = [table.parent / file for file in pd.read_csv(table)["file"]]
        command, rows = ["-m", "tymbal", "train", table, "-o", model], []
        for run in range(_RUNS):
            peer_s = _embedding_seconds(birdnet, files, files[run::_PEER_EVERY])
            usage = run_python(cache := scratch / f"{table.parent.name} {run}", *command)
            rows.append((peer_s, peer_s / usage.cpu_s, *usage))
        peer_s, ratio, *medians = np.median(rows, axis=0)
        ratios = ", ".join(f"{row[1]:.1f}" for row in rows)
        yield f"{table.parent.name:13} {Usage(*medians)}; BirdNET {peer_s:.1f} s CPU; {ratio:.1f} times ({ratios})"
        if table == tables[0]:
            first, script = tymbal.load(model), f"import tymbal; tymbal.train({str(table)!r}, {str(model)!r})"
            repeated, second = run_python(cache, *command), tymbal.load(model)
            yield f"  repeated    {repeated}; same model: {(first.output, first.info) == (second.output, second.info)}"
            yield f"  from Python {run_python(scratch / 'from Python', '-c', script)}"
            yield f"  predict     {run_python(cache, '-m', 'tymbal', 'predict', model, files[0])}"


def _embedding_seconds(birdnet: Path, files: list[Path], sample: list[Path]) -> float:
    """BirdNET's time for all the files, from its time for a sample of them and the number of its windows in each."""
    windows = {file: math.ceil(soundfile.info(file).duration / _PEER_WINDOW_S) for file in files}
    return birdnet_seconds(birdnet, sample) * sum(map(windows.get, files)) / sum(map(windows.get, sample))


def scaling(scratch: Path) -> Iterator[str]:
    """`train` on 5,000 and on 50,000 synthetic clips of 0.2 s, in 20 classes and 500 groups."""
    rng, rows = np.random.default_rng(0), []
    calls = [(label, synthesise(label, site, 0)) for label in CALLS for site in range(40)]
    for index in range(50_000):
        (label, samples), speed = calls[rng.integers(len(calls))], rng.integers(4)
        start = rng.integers(RATE_HZ // 4, RATE_HZ // 2)
        cut = soxr.resample(samples[start : start + RATE_HZ // 3], 1.2**speed, 1.3)[: RATE_HZ // 5]
        soundfile.write(scratch / f"{index}.wav", cut + rng.normal(0, 0.01, len(cut)), RATE_HZ)
        rows.append({"file": f"{index}.wav", "label": f"{label} {speed}", "group": index % 500})
    for size in 5000, 50_000:
        pd.DataFrame(rows[:size]).to_csv(table := scratch / f"{size}.csv", index=False)
        usage = run_python(scratch / str(size), "-m", "tymbal", "train", table, "-o", scratch / "model.tymbal")
        yield f"{size:6,} clips: {usage}; {1e3 * usage.cpu_s / size:.1f} ms CPU a clip"
