"""Writing, resuming and exporting a survey of 100,000 files and two million detections."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import soundfile
from timing import run_python

import tymbal
from tymbal.data.events import make_events
from tymbal.survey.files import file_version
from tymbal.survey.store import Findings, Survey

RECORDINGS, EACH, SITES = 100_000, 20, 20


def measure(clips: Path, scratch: Path) -> Iterator[str]:
    """One file is scanned. The others and their detections are made up, since only the tables are to be timed."""
    rng, season, folder = np.random.default_rng(0), scratch / "season", scratch / "large survey"
    soundfile.write(noise := scratch / "noise.wav", rng.normal(0, 0.01, 48_000), 48_000)
    tymbal.train(clips, model := scratch / "model.tymbal", check=False).detect(noise, folder)
    with Survey(folder) as survey:
        (scanned,) = survey.stored().values()
        survey.forget(scanned)
        for number in range(RECORDINGS):
            start = datetime(2026, 3, 1) + timedelta(minutes=30 * (number // SITES))
            stem = f"site{number % SITES}/{start:%Y%m%d_%H%M%S}"
            (file := season / f"{stem}.wav").parent.mkdir(parents=True, exist_ok=True)
            file.write_text(stem)
            starts_s, lengths_s, scores = rng.uniform([0, 0.05, 0.5], [59, 1, 1], (EACH, 3)).T
            starts_s, edges_hz = np.sort(starts_s), rng.uniform([500, 3500], [3000, 9000], (EACH, 2)).T
            labels = rng.integers(len(survey.info.classes), size=EACH)
            events = make_events(starts_s.round(6), (starts_s + lengths_s).round(6), labels, scores.round(6), *edges_hz)
            own = {"id": f"{number:016x}", "sound": f"{number:048x}", "stem": stem, "start_time": start}
            own |= {"path": str(file), "name": str(file), "version": file_version(str(file))}
            survey.put(replace(scanned, **own, seconds=60.0, listened_s=60.0), Findings(events))
        survey.commit()
    detect = ["-m", "tymbal", "detect", model, season, "-o", folder]
    for title, arguments in {
        "detect, writing the tables": detect,
        "detect, with nothing new": detect,
        "  from Python, as a data frame": [
            "-c",
            "import sys, tymbal; tymbal.load(sys.argv[1]).detect(*sys.argv[2:])",
            model,
            season,
            folder,
        ],
        "export": ["-m", "tymbal", "export", folder],
        "  from Python": ["-c", "import sys, tymbal; tymbal.export(sys.argv[1])", folder],
    }.items():
        yield f"{title:42}{run_python(scratch / 'cache', *arguments)}"
