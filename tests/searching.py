"""Audio to search, and a reviewer who knows what is in it."""

import itertools
import os
from pathlib import Path

import pandas as pd
import soundfile

from tymbal.review import Verdicts
from tymbal.synthetic import RATE_HZ, synthesise, write_soundscape

SITES = 7, 8, 12
PLANTED = 6  # calls of each class


def write_field(folder):
    """Write `wren.wav`, more such in `wren`, and three recordings under `field`. Returns the calls in those."""
    soundfile.write(folder / "wren.wav", synthesise("wren", 7, 0), RATE_HZ)
    (folder / "wren").mkdir()
    for site, take in itertools.product(SITES, range(4)):
        soundfile.write(folder / f"wren/{site}_{take}.wav", synthesise("wren", site, take), RATE_HZ)
    names = {site: str(Path(f"field/site{site}/20260501_0{site % 9}0000.wav")) for site in SITES}
    return pd.concat([write_soundscape(folder / name, site, 44).assign(file=name) for site, name in names.items()])


def found_among(spans, others):
    """For each of the spans, whether one of the others overlaps it."""
    files = others["file"].map(os.path.abspath)
    return pd.Series(
        [
            ((files == os.path.abspath(row.file)) & (others["start"] < row.end) & (others["end"] > row.start)).any()  # noqa: PTH100
            for row in spans.itertuples()
        ],
        spans.index,
    )


def judge(survey, matches, planted, sampled=False):
    """Give true verdicts on these matches, and return them with those."""
    right = found_among(matches, planted[planted["label"] == matches["label"].iloc[0]])
    matches, verdicts = matches.assign(verdict=right.map({True: "right", False: "wrong"})), Verdicts(survey)
    for row in matches.itertuples():
        verdicts.give(row.file, row.start, row.end, row.label, row.verdict, sampled=sampled)
    return matches
