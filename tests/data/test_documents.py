"""Label files that are not tables, and seeded fuzzing of every parser of ours."""

import contextlib
import io
import json
import random
import re
from pathlib import PurePath

import numpy as np
import pytest
import scipy.io
import soundfile

from tymbal._common.errors import DataError
from tymbal.audio.metadata import Metadata, find_start, metadata_in_chunks, soundtrap_start
from tymbal.data.segments import read_segments

LONG = """File type = "ooTextFile"
Object class = "TextGrid"

xmin = 0
xmax = 12
tiers? <exists>
size = 2
item []:
    item [1]:
        class = "IntervalTier"
        name = "calls"
        xmin = 0
        xmax = 12
        intervals: size = 3
        intervals [1]:
            xmin = 0
            xmax = 3
            text = ""
        intervals [2]:
            xmin = 3
            xmax = 3.5
            text = "é"
        intervals [3]:
            xmin = 3.5
            xmax = 12
            text = "silent"
    item [2]:
        class = "TextTier"
        name = "peaks"
        xmin = 0
        xmax = 12
        points: size = 0
"""
SHORT = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0 12 <exists> 2 ! 9 "x"\n'
SHORT += '"IntervalTier" "calls" 0 12 2 0 3 "" 3 3.5e0 "é"\n"TextTier" "peaks" 0 12 0\n'
AVIANZ = [{"Operator": "Ann", "Reviewer": "", "Duration": 12}, [3, 3.5, 0, 0, [{"species": "é", "certainty": 100}]]]
CALL = {"class": "é", "event": "Social", "start_time": 3, "end_time": 3.5, "low_freq": 100, "high_freq": 400}
BATS = {"id": "a.wav", "annotated": True, "issues": False, "time_exp": 1, "annotation": [CALL]}


def soundevent(geometry=("BoundingBox", [3, 100, 3.5, 400]), clip=(0, 12), **more):
    data = {
        "collection_type": "annotation_project",
        "tags": [{"id": 0, "key": "event", "value": "song"}, {"id": 1, "key": "dwc:scientificName", "value": "é"}],
        "recordings": [{"uuid": "r", "path": "a.wav", "duration": 12}],
        "clips": [{"uuid": "c", "recording": "r", "start_time": clip[0], "end_time": clip[1]}],
        "sound_events": [{"uuid": "s", "geometry": {"type": geometry[0], "coordinates": geometry[1]}}],
        "sound_event_annotations": [{"uuid": "a", "sound_event": "s", "tags": [0, 1]}],
        "clip_annotations": [{"clip": "c", "sound_events": ["a"]}],
    }
    return json.dumps({"version": "1.1.0", "data": data | more})


def notmat(labels="é", onsets=(3000,), offsets=(3500,), compressed=False):
    fields = {"Fs": 32000, "labels": labels, "onsets": onsets, "offsets": offsets}
    scipy.io.savemat(file := io.BytesIO(), fields, do_compression=compressed)
    return b"MATLAB".ljust(116) + file.getvalue()[116:]  # without the date


DOCUMENTS = {
    "a.TextGrid": LONG,
    "a.short.TextGrid": SHORT,
    "a.wav.data": json.dumps(AVIANZ),
    "a.old.data": json.dumps([[-1, 12, "Ann", "", -1], [3, 3.5, 0.1, 0.9, "é"]]),
    "a.wav.json": json.dumps(BATS),
    "all.json": json.dumps([BATS], ensure_ascii=False),
    "project.json": soundevent(),
    "a.cbin.not.mat": notmat(),
}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_each_format_alone_in_its_folder_and_as_segments(survey, name):
    content = DOCUMENTS[name]
    encodings = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
    for saved in (
        [content.replace("\n", "\r\n").encode(e) for e in encodings] if isinstance(content, str) else [content]
    ):
        survey.add("a.wav", texts={name: saved})
        assert survey.rows() == survey.rows(name) == [("a.wav", "é", 3, 3.5)]
    assert [(clip.start_s, clip.end_s) for clip in read_segments(survey.root / name, None, None, None)] == [(3, 3.5)]
    assert not survey.told("guesses")


def test_a_tier_is_chosen_among_several(survey):
    survey.add("a.wav", texts={"a.TextGrid": SHORT.replace("0 12 0", '0 12 1 4 "say ""hi"" = 5"')})
    with pytest.raises(DataError, match=r"'calls' and 'peaks' could each hold.*--label-column"):
        survey.read()
    assert survey.rows(label_column="Peaks") == [("a.wav", 'say "hi" = 5', 4, 4)]


def test_avianz_doubts_and_guesses(survey):
    labels = [{"species": "Kiwi", "certainty": 50}, {"species": "Don't Know", "certainty": 0}]
    labels += [{"species": "Ruru", "certainty": 50, "filter": "Morepork", "calltype": "Trill"}]
    segments = [[at, at + 1, 500, 900, [label]] for at, label in enumerate(labels)]
    survey.add("a.wav", texts={"a.wav.data": json.dumps([AVIANZ[0], *segments])})
    assert survey.rows(columns="label high_hz") == [("unknown", 900), ("unknown", 900), ("Ruru", 900)]
    assert survey.told("machine's guesses") and survey.read(label_column="calltype").label.iloc[-1] == "Trill"


def test_batdetect2_on_a_slowed_file(survey):
    calls = [CALL | {"det_prob": 0.9}, CALL | {"det_prob": 0.9, "class": "Bat"}]
    survey.add(
        "a.wav", texts={"a.wav.json": json.dumps(BATS | {"annotated": False, "time_exp": 10, "annotation": calls})}
    )
    soundfile.write(survey.root / "a.wav", np.zeros(4000), 100)
    assert survey.rows(columns="label start high_hz", expansion=10) == [("é", 3, 400), ("unknown", 3, 400)]
    assert survey.rows(columns="start high_hz")[0] == (30, 40)
    assert survey.told("give --expansion 10") and survey.told("machine's guesses")


@pytest.mark.parametrize(
    ("changes", "rows"),
    [
        ({"geometry": ("TimeInterval", [3, 3.5])}, [("é", 3, 3.5)]),
        ({"geometry": ("TimeStamp", 3)}, [("é", 3, 3)]),
        ({"geometry": ("Polygon", [[[3, 900], [4, 100], [3.5, 50]]])}, [("é", 3, 4)]),
        ({"clip": (2, 6)}, [("é", 3, 3.5), ("background", 2, 3), ("background", 3.5, 6)]),
        ({"clip": (2, 6), "tasks": [{"clip": "c", "status_badges": [{"state": "assigned"}]}]}, [("é", 3, 3.5)]),
        ({"sound_event_annotations": [], "clip_annotations": [{"clip": "c", "tags": [1]}]}, [("é", 0, 12)]),
    ],
)
def test_soundevent_says_only_what_was_checked(survey, changes, rows):
    survey.add("a.wav", texts={"p.json": soundevent(**changes)})
    assert survey.rows(columns="label start end") == rows
    assert ("scope" in survey.read()) == ("geometry" not in changes)


def test_syllables_of_evsonganaly(survey):
    survey.add("a.wav", texts={"a.wav.not.mat": notmat("aA-", [[1], [3], [5]], [[2], [4], [6]], compressed=True)})
    assert survey.rows(columns="label end") == [("a", 0.002), ("A", 0.004), ("unknown", 0.006)]
    assert survey.add(texts={"a.wav.not.mat": notmat("", [], [])}).read().label.tolist() == ["background"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.svl", "<sv>", "Sonic Visualiser layer, which tymbal does not read"),
        ("a.eaf", "<ANNOTATION_DOCUMENT>", "ELAN"),
        ("Annotation.xml", "<Sequences>", "BirdsongRecognition"),
        ("a.TextGrid", "ooBinaryFile\bTextGrid", "binary"),
        ("a.TextGrid", LONG[:400], "cut off"),
        ("tasks.json", '[{"from_name": "label"}]', "Label Studio"),
        ("a.json", "{}", "not from AviaNZ"),
        ("a.wav.data", json.dumps(AVIANZ)[:-5], "damaged"),
        ("a.mat", "MATLAB 5.0", "DeepSqueak"),
        ("a.wav.not.mat", notmat("ab"), "1 onsets, 1 offsets and 2 labels"),
        ("z.cbin.not.mat", notmat(), "convert them to WAV"),
    ],
    ids=range(11),
)
def test_what_is_not_read_is_named(survey, name, content, cause):
    survey.add("a.wav", texts={name: content})
    for source in "", name:
        with pytest.raises(DataError, match=cause):
            survey.read(source)


def test_other_json_beside_clips_is_no_label(survey):
    survey.add("owl/1.mp3", "wren/2.mp3", texts={"owl/1.json": '{"id": "1", "en": "Owl"}', "wren/2.json": "{"})
    assert survey.read().label.tolist() == ["owl", "wren"]


TABLES = {
    "a.Table.1.txt": "Selection\tBegin Time (s)\tEnd Time (s)\tCommon Name\tConfidence\tValid\n1\t3\t6\tOwl\t0.93\t1",
    "a.txt": "3\t3.5\towl (0.91)\n\\\t100\t400\n5\t5\t",
    "dcase.csv": "Audiofilename,Starttime,Endtime,Q,R\na.wav,3,3.5,POS,UNK",
    "clock.csv": "file,start,end,label,true_label\na.wav,0:03,00:00:04,owl,jay\na.wav,1.5,2,owl,",
    "generic.csv": "label,onset_s,offset_s,notated_path,annot_path\n1,3,4,None,a.txt",
}
ODD = [b"", b"-1", b"1e999", b"NaN", b"null", b"[]", b"{}", b'"', b'""', b"true", b"[[1]]", b"9" * 400, b"\0", b"1:2:3"]


def mutants(content, size):
    """The content with a few of its words replaced, by odd ones or by others of its own."""
    rng, words = random.Random(0), re.findall(rb'"\w*"|[\w.]+|.', content, re.DOTALL)
    places = [place for place, word in enumerate(words) if word.strip()]
    for _ in range(size):
        changed = words.copy()
        for place in rng.sample(places, rng.randint(1, 2)):
            changed[place] = rng.choice(rng.choice([ODD, words]))
        yield b"".join(changed)


@pytest.mark.parametrize("name", [*DOCUMENTS, *TABLES])
def test_a_damaged_file_gives_sound_events_or_an_explanation(survey, name):
    survey.add("a.wav")
    whole = (DOCUMENTS | TABLES)[name]
    for content in mutants(whole if isinstance(whole, bytes) else whole.encode(), 20):
        with contextlib.suppress(DataError):
            labels = survey.add(texts={name: content}).read(name)
            timed = labels.dropna(subset="start")
            assert all(labels.label) and (timed.start >= 0).all() and timed.end.between(timed.start, 1e308).all()


def test_damaged_logs_names_and_metadata_give_a_possible_start_or_none(tmp_path):
    log = (
        b'<CFG ID="2"><FS UNIT="Hz"> 8000 </FS></CFG><PROC_EVENT ID="2"><X SamplingStartTimeUTC="2021-06-10T03:36:55"/>'
    )
    starts = []
    for content in [log, *mutants(log, 200)]:
        (tmp_path / "a.log.xml").write_bytes(content)
        starts.append(find_start(PurePath("a"), Metadata(logged_time=soundtrap_start(tmp_path / "a.wav", 8000)))[0])
    assert starts[0].isoformat() == "2021-06-10T03:36:55+00:00"
    for content in mutants(b"2024-05-01 05:00:00+10:00 (UTC-4) 20240501_060000-0400.wav", 300):
        chunks = {b"bext": bytes(320) + content, b"wamd": content, b"guan": b"Timestamp: " + content[:25]}
        starts.append(find_start(PurePath(content.decode()), metadata_in_chunks(chunks))[0])
    assert None in starts and all(1970 < start.year < 2100 for start in starts if start)
