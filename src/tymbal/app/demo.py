"""A small project of synthetic recordings, some of them labelled, for trying the app."""

from pathlib import Path

import numpy as np
import pandas as pd

from tymbal._common.errors import TymbalError
from tymbal.app.project import SETTINGS_FILE, Project
from tymbal.audio import read
from tymbal.data.spreadsheet import write_csv
from tymbal.dsp.boxes import call_edges_hz
from tymbal.synthetic import write_soundscape

_SITES = {"heath": 1, "marsh": 2, "pond": 5, "ridge": 3, "wood": 4}
_SECONDS = {"20260501": 44, "20260502": 28, "20260503": 12}  # by date; the first is labelled
_ROOM_HZ = 120  # around a call, as a person would leave
_NOTICE = "The recordings in this folder are synthetic: tymbal made them, and no real animal did.\n"


def write_demo(folder: Path) -> None:
    """A demo that is there already stays as it is, with whatever has been done in it."""
    notice, labels = folder / "SYNTHETIC.txt", folder / "labels" / "calls.csv"
    if not notice.exists() and any(folder.glob("*")):
        raise TymbalError(f"{folder}: this holds something else, so the demo cannot go there. Move it away.")
    if (folder / SETTINGS_FILE).exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    notice.write_text(_NOTICE, encoding="utf-8")
    tables = []
    for site, seed in _SITES.items():
        for date, seconds in _SECONDS.items():
            name = f"recordings/{site}/SYNTHETIC_{date}_050000.wav"
            calls = write_soundscape(folder / name, seed, seconds)
            if date == min(_SECONDS):
                tables.append(_boxed(calls, folder / name).assign(file=f"../{name}", group=site))
    write_csv(pd.concat(tables), labels)
    project = Project(folder)
    project.add("recordings", project.folder / "recordings")
    project.add("labels", project.folder / labels.relative_to(folder))


def _boxed(calls: pd.DataFrame, recording: Path) -> pd.DataFrame:
    sound = read(recording)
    anywhere_hz = np.tile([100, sound.rate_hz / 4, sound.rate_hz / 2], (len(calls), 1))
    edges_hz = call_edges_hz(
        sound.samples, sound.rate_hz, calls["start"].to_numpy(), calls["end"].to_numpy(), anywhere_hz
    )
    lows, highs = np.add(edges_hz, [-_ROOM_HZ, _ROOM_HZ]).clip(0).round(-1).T
    return calls.assign(low_hz=lows, high_hz=highs)
