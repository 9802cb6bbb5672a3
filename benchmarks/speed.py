"""Training, against BirdNET 2.4 and against ten times the input."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
import soxr
from peer import birdnet_seconds
from timing import run_python

import tymbal
from tymbal.synthetic import CALLS, RATE_HZ, synthesise


def training(tables: list[Path], birdnet: Path, scratch: Path) -> Iterator[str]:
    """For each set: `train` with an empty cache, its repeat, the same from Python, and `predict` on one clip."""
    run_python(scratch / "warm-up", "-m", "tymbal", "demo", "-o", scratch / "demo")  # converts and compiles
    for table in tables:
        name, model = table.parent.name, scratch / "model.tymbal"
        command = [scratch / name, "-m", "tymbal", "train", table, "-o", model]
        cold, first = run_python(*command), tymbal.load(model)
        warm, second = run_python(*command), tymbal.load(model)
        script = f"import tymbal; tymbal.train({str(table)!r}, {str(model)!r})"
        from_python = run_python(scratch / f"{name} from Python", "-c", script)
        clip = table.parent / pd.read_csv(table)["file"][0]
        peer_s = birdnet_seconds(birdnet, [table.parent / file for file in pd.read_csv(table)["file"]])
        same = (first.output, first.info) == (second.output, second.info)
        yield f"{name}: BirdNET embeds it in {peer_s:.2f} s CPU"
        yield f"  train        {cold}; {peer_s / cold.cpu_s:.1f} times BirdNET's speed"
        yield f"  from Python  {from_python}; {peer_s / from_python.cpu_s:.1f} times"
        yield f"  repeated     {warm}; {cold.wall_s / warm.wall_s:.1f} times as fast, same model: {same}"
        yield f"  predict      {run_python(scratch / name, '-m', 'tymbal', 'predict', model, clip)}"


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
