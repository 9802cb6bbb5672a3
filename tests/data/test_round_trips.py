import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tymbal.audio import Timeline
from tymbal.data.events import EVENT
from tymbal.survey.recording import Recording, SurveyInfo
from tymbal.survey.results import Results
from tymbal.survey.selections import write_audacity, write_raven

WRITERS = pytest.mark.parametrize("program", ["raven", "audacity"])
SECONDS = st.integers(0, 10**9).map(lambda ticks: ticks / 10**6)
SPANS = st.tuples(SECONDS, SECONDS).map(sorted)
LABELS = st.text("=+-@'\"\\\t\n ,;1éж[]", min_size=1, max_size=6).filter(str.strip) | st.just("x [score 1]")
BANDS = st.sampled_from([(0.0, 900.5), (1500.0, 96000.0)])


def write(program, path, spans, label="wren", band=(0, 1), length=1000):
    """`spans` has those of each recording, by its path."""
    events = {
        str(file): np.array([(*span, 0, 0.5, np.nan, np.nan) for span in sorted(own)], EVENT)
        for file, own in spans.items()
    }
    recordings = [
        Recording(file, file, seconds=length, rate_hz=192_000, detections=len(own)) for file, own in events.items()
    ]
    info = SurveyInfo(
        settings={"channel": 2}, recipe="", classes=[label], thresholds=[0], bands_hz=[[band[0], 1, band[1]]]
    )
    results = Results(info, recordings, lambda each: events[each.path], lambda each: Timeline(each.rate_hz))
    write_raven(results, recordings, path) if program == "raven" else write_audacity(results, *recordings, path)


def cells(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file, delimiter="\t"))


@WRITERS
@settings(max_examples=25)
@given(label=LABELS, spans=st.lists(SPANS, min_size=1, max_size=3, unique_by=lambda span: int(span[0])), band=BANDS)
def test_written_events_read_back(reused, program, label, spans, band):
    write(program, reused.root / "a.txt", {reused.root / "a.wav": spans}, label, band)
    labels = reused.read("a.txt")
    assert labels[["start", "end"]].to_numpy().tolist() == sorted(spans)
    assert set(labels.label) == {" ".join(label.split())}
    assert set(labels.file) == {str(reused.root / "a.wav")}
    assert labels.loc[0, ["low_hz", "high_hz"]].tolist() == pytest.approx(band)
    assert program == "audacity" or set(labels.channel) == {2}
    assert not any(cell.startswith(tuple("=+-@")) for row in cells(reused.root / "a.txt") for cell in row)


@WRITERS
def test_no_events_read_back_as_background(survey, program):
    write(program, survey.add("a.wav").root / "a.txt", {survey.root / "a.wav": []})
    assert survey.rows("a.txt") == [("a.wav", "background", None, None)]


@settings(max_examples=20)
@given(
    events=st.lists(
        st.tuples(st.sampled_from("abc"), SPANS), min_size=1, max_size=4, unique_by=lambda row: int(row[1][0])
    ),
    length=SECONDS,
)
def test_sequence_times_and_offsets_name_the_same_moment(reused, events, length):
    paths = {name: str(reused.root / f"{name}.wav") for name in "cab"}
    rows = [(paths[name], *span) for name, span in events]
    spans = {path: [span for own, span in events if own == name] for name, path in paths.items()}
    write("raven", reused.root / "all.txt", spans, length=1001 + length)
    table = pd.read_csv(reused.root / "all.txt", sep="\t")
    origins = table["Begin Path"].map(list(paths.values()).index) * (1001 + length)
    assert table["Begin Time (s)"].tolist() == pytest.approx((origins + table["File Offset (s)"]).tolist(), abs=1e-8)
    assert table["Begin Time (s)"].is_monotonic_increasing
    read = sorted((file, start, round(end, 6)) for file, _, start, end, *_ in reused.read("all.txt").to_numpy())
    assert read == sorted(rows)


TABLES = [
    "Selection|View|Begin Time (s)|End Time (s)|Species\n1|Spectrogram 1|0.25|1.5|Mésange\n2|Spectrogram 1|2|3|NA",
    "IN FILE|OFFSET|DURATION|MANUAL ID\na|0.25|1.25|Mésange\na|2|1|NA",
    "Start (s)|End (s)|Scientific name|Common name|Confidence\n0.25|1.5|x|Mésange|0.5\n2|3|y|NA|0.5",
    "file|start_time|end_time|Mésange|NA\na|0.25|1.5|1|0\na|2|3|0|1",
    "0.25|1.5|Mésange\n2|3|NA",
]


@pytest.mark.parametrize("text", TABLES, ids=["raven", "kaleidoscope", "birdnet", "one-hot", "audacity"])
@settings(max_examples=15)
@given(
    marks=st.sampled_from(["\t.", "\t,", ",.", ";,", ";."]),
    newline=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    pad=st.sampled_from(["", " "]),
    title=st.sampled_from(["", "Survey, spring 2024\n"]),
)
def test_a_table_reads_the_same_however_it_was_saved(reused, text, marks, newline, encoding, pad, title):
    delimiter, title = ("\t", "") if text[0].isdigit() else (marks[0], title)
    saved = title + text.replace(".", marks[1]).replace("|", pad + delimiter + pad)
    reused.add(texts={"a.txt": saved.replace("\n", newline).encode(encoding)})
    assert reused.rows("a.txt") == [("a.wav", "Mésange", 0.25, 1.5), ("a.wav", "NA", 2, 3)]
