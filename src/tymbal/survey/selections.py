"""Results as files for Raven and Audacity, on the timeline that those programs show: that of each file as stored."""

import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from tymbal.data.spreadsheet import guard
from tymbal.survey.recording import Recording
from tymbal.survey.results import Results

RAVEN_COLUMNS = (
    *("Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)"),
    *("Begin Path", "File Offset (s)", "Annotation"),
)
_BREAKS = re.compile(r"[\x00-\x1f\x85\u2028\u2029]")


def write_raven(results: Results, recordings: Iterable[Recording], path: Path) -> None:
    """Write a selection table. Raven opens its recordings one after another, so times count from the first's start."""
    channel, origin_s, number = results.info.settings.get("channel") or 1, 0.0, 0
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        file.write("\t".join([*RAVEN_COLUMNS, "Score"]) + "\n")
        for recording in recordings:
            for start_s, end_s, low_hz, high_hz, label, score in _as_shown(results, recording):
                number += 1
                row = raven_row(number, channel, (start_s, end_s, low_hz, high_hz), recording.path, label, origin_s)
                file.write(f"{row}\t{_number(round(score, 4))}\n")
            origin_s += float(results.timeline(recording).shown_s(recording.seconds))


def raven_row(number: int, channel: int, box: Sequence[float], path: str, label: str, origin_s: float = 0) -> str:
    """The cells of `RAVEN_COLUMNS` for a box as shown, in a recording that begins at `origin_s` in the sequence."""
    start_s, end_s, *band_hz = box
    edges = "\t".join(map(_number, (origin_s + start_s, origin_s + end_s, *band_hz)))
    return f"{number}\tSpectrogram 1\t{channel}\t{edges}\t{_text(path)}\t{_number(start_s)}\t{_text(label)}"


def write_audacity(results: Results, recording: Recording, path: Path) -> None:
    """Audacity drops a fourth column, so the text is `label [score 0.93]`. A second line gives the band."""
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        for start_s, end_s, low_hz, high_hz, label, score in _as_shown(results, recording):
            file.write(f"{_number(start_s)}\t{_number(end_s)}\t{_text(f'{label} [score {score:.2f}]')}\n")
            file.write(f"\\\t{_number(low_hz)}\t{_number(high_hz)}\n")


def _as_shown(results: Results, recording: Recording) -> Iterator[tuple[float, float, float, float, str, float]]:
    """Each detection's start, end, bottom and top as the programs show them, with its label and score."""
    events, timeline = results.events(recording), results.timeline(recording)
    times_s = timeline.shown_s([events["start"], events["end"]])
    band_hz = np.nan_to_num(timeline.shown_hz(results.info.edges_hz(events, recording.rate_hz)))
    labels = [results.info.classes[label] for label in events["label"].tolist()]
    return zip(*times_s.tolist(), *band_hz.tolist(), labels, events["score"].tolist(), strict=True)


def _number(value: float) -> str:
    return f"{value:.9f}".rstrip("0").removesuffix(".")


@functools.lru_cache(maxsize=1024)
def _text(words: str) -> str:
    """Neither program knows quoting, but a spreadsheet would take quotes off, and might find a formula under them."""
    text = str(guard(_BREAKS.sub(" ", words).strip()))
    return '"{}"'.format(text.replace('"', '""')) if text.startswith('"') else text
