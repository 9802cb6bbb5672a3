from pathlib import Path

import pytest

from tymbal._common.errors import DataError
from tymbal.data import locating

RESULTS = "Start (s),End (s),Scientific name,Common name,Confidence\n0,3,Strix varia,Barred Owl,0.5\n"


def marks(*labels):
    return "".join(f"{at}\t{at + 1}\t{label}\n" for at, label in enumerate(labels))


def test_a_folder_of_recordings_and_whatever_lies_among_them(survey):
    clutter = {
        "CONFIG.TXT": "Device ID    : 24F3\nTime zone    : UTC+10\n",
        "README.txt": 'Columns: Selection, View, Begin Time (s), End Time (s)\n"Marked, by us, in May, 2024\n',
        "log.txt": 'Left at the "oak\n',
        "temperature.txt": "60\t21.5\n120\t21.4\n",
        "._a.txt": marks("twin"),
        "d.temp.csv": "unix time,temp\n1,20\n",
        "old.xlsx": b"\0\1",
    }
    tables = {"a.txt": marks("Wren"), "a_labels.txt": marks("Wren", "tit"), "b.WAV.txt": marks("wren "), "c.txt": ""}
    survey.add("a.wav", "b.WAV", "c.wav", "d.wav", "e.wav", texts=clutter | tables)
    assert survey.rows() == [
        ("a.wav", "Wren", 0, 1),
        ("a.wav", "tit", 1, 2),
        ("b.WAV", "Wren", 0, 1),
        ("c.wav", "background", None, None),
    ]
    assert survey.told("2 recording(s) with no annotation file") == survey.told("d.temp.csv") == 1


@pytest.mark.parametrize(
    ("recording", "table"),
    [
        ("{}/1.wav", "{}/1.txt"),
        ("audio/{}/1.wav", "annotations/{}/1.Table.1.selections.txt"),
        ("{}/audio/1.wav", "{}/labels/1.txt"),
        ("{}/audio/day/1.wav", "{}/labels/day/1.txt"),
        ("{}/deep/down/x.y.wav", "{}/x.y.audacity.txt"),
    ],
)
def test_recorders_that_repeat_a_name_keep_their_own_labels(survey, recording, table):
    sites = ["east", "west"]
    survey.add(*map(recording.format, sites), texts={table.format(site): marks(f"{site} bird") for site in sites})
    assert survey.rows(columns="file label") == [(recording.format(site), f"{site} bird") for site in sites]


@pytest.mark.parametrize("other", ["audio/west/2.wav", "audio/east/2.wav"])
def test_another_sites_recording_does_not_stand_in(survey, other):
    survey.add("audio/east/1.wav", other, texts={"marks/east/1.txt": marks("a"), "marks/west/1.txt": marks("b")})
    assert survey.rows(columns="label") == [("a",)]
    assert survey.told("1 annotation file(s) with no recording")


def test_a_table_names_its_own_recordings(survey):
    text = "file,start,end,label\nD:\\x\\b.wav,1,2,wren\ngone.wav,1,2,wren\n"
    survey.add("audio/a.wav", "audio/b.wav", texts={"a.csv": text, "audio/a.tsv": "start\tend\tlabel\n3\t4\ttit"})
    assert survey.rows() == [("audio/b.wav", "wren", 1, 2), ("audio/a.wav", "tit", 3, 4)]
    assert survey.told("1 missing recording(s), such as gone.wav")


def test_an_empty_table_beside_a_filled_one_adds_nothing(survey):
    survey.add("a.wav", "b.wav", texts={"a.Table.1.txt": "", "a.Table.2.txt": marks(""), "b.txt": ""})
    assert survey.rows(columns="file label") == [("a.wav", "call"), ("b.wav", "background")]


def test_a_person_outranks_a_machine(survey):
    survey.add("a.wav", "b.wav", "c.wav", texts={"a.txt": marks("wren")} | {f"{n}.BirdNET.csv": RESULTS for n in "abc"})
    assert survey.rows(columns="label scope") == [("wren", "recording"), ("Barred Owl", "span"), ("Barred Owl", "span")]
    assert survey.told("b.BirdNET.csv and 1 more: the labels are a machine's") == 1


@pytest.mark.parametrize(
    "texts",
    [
        {"tit/notes.txt": "Recorded in May\n", "tit/1.txt": ""},
        {"tit/1.txt": marks("song")},
        {"tit/1.txt": marks("tit"), "tit/2.txt": marks("tit")},
        {"tit/0.txt": "5\t4\n", "list.csv": "file,label\na.wav,\n"},
        {f"Strix varia_Barred Owl/{n}.BirdNET.results.csv": RESULTS for n in (3, 4, 5)},
    ],
)
def test_class_folders_stay_class_folders(survey, texts):
    survey.add("tit/1.wav", "tit/2.wav", *(f"Strix varia_Barred Owl/{n}.wav" for n in (3, 4, 5)), texts=texts)
    assert survey.read().label.tolist() == ["Strix varia_Barred Owl"] * 3 + ["tit"] * 2


@pytest.mark.parametrize("tables", [["east/1.txt", "west/4.txt"], ["marks/1.txt"]])
def test_sites_with_few_annotations_are_not_classes(survey, tables):
    survey.add("east/1.wav", "east/2.wav", "east/3.wav", "west/4.wav", "west/5.wav")
    assert survey.add(texts=dict.fromkeys(tables, marks("wren"))).read().label.tolist() == ["wren"] * len(tables)


@pytest.mark.parametrize(
    ("recordings", "texts", "cause"),
    [
        (["x/1.wav", "y/1.wav"], {"marks/1.txt": marks("a")}, r"1\.txt: its name fits both"),
        (["1.wav", "1.flac"], {"1.txt": marks("a")}, "fits both"),
        (["x/1.wav", "y/1.wav"], {"t.csv": "file,start,end,label\n1.wav,0,1,a"}, "'1.wav' fits both"),
        (["audio/a.wav"], {"a.2.txt": marks("a"), "a_2.txt": marks("a")}, "no recording here belongs"),
        (["a.wav"], {"a.txt": "this,that\n1,2"}, "a.txt hold no labels, move"),
        (["a.wav"], {"a.txt": "2\t1\tx"}, "a.txt, row 1"),
        (["x/1.wav", "y/2.wav"], {"x/1.csv": RESULTS, "y/2.csv": RESULTS}, "folders' names or the machine's"),
        (["a.wav", "b.wav"], {"a.txt": marks("a"), "b.csv": "start,end,label,fold\n0,1,a,1"}, "a.txt: .*no folds"),
    ],
)
def test_what_is_ambiguous_is_refused(survey, recordings, texts, cause):
    with pytest.raises(DataError, match=cause):
        survey.add(*recordings, texts=texts).read()


@pytest.mark.parametrize("place", ["marks/day", "marks/day/wav", "marks", "marks/audio", "audio/day"])
def test_one_file_finds_its_recording_nearby(survey, place):
    survey.add(f"{place}/a.flac", "far/off/and/away/a.wav", texts={"marks/day/a.txt": marks("wren")})
    assert survey.rows("marks/day/a.txt") == [(f"{place}/a.flac", "wren", 0, 1)]
    assert survey.told("by name") == (place != "marks/day")


def test_one_file_takes_no_recording_from_the_next_site(survey):
    with pytest.raises(DataError, match="none nearby has its name"):
        survey.add("east/1.wav", "west/2.wav", texts={"west/1.txt": marks("wren")}).read("west/1.txt")


def test_matching_is_linear_even_if_all_names_are_one(monkeypatch):
    looks = []

    class Counted(list):
        def __getitem__(self, index):
            looks.append(index)
            return super().__getitem__(index)

    parts = locating._parts
    monkeypatch.setattr(locating, "_parts", lambda path: Counted(parts(path)))
    files = [f"/audio/{site}/1.wav" for site in range(500)]
    recordings = locating.Recordings(files)
    assert [recordings.named_like(f"/marks/{site}/1.txt") for site in range(500)] == files
    assert len(looks) < 30 * len(files)


def test_verdicts_and_our_own_output_are_not_labels(survey):
    rows = "file,start,end,label{}\n../../tit/1.wav,0,1,owl{}\n"
    ours = {
        "s/survey.sqlite": "",
        "s/reviewed/verdicts.csv": rows.format(",verdict", ",wrong"),
        "e/results.json": '{"cmap": 1, "grouping": ""}',
        "e/1/calls.csv": rows.format("", ""),
    }
    survey.add("tit/1.wav", "wren/2.wav", texts=ours | {"wren/results.json": "{}"})
    assert survey.rows(columns="label") == [("tit",), ("wren",)] and survey.told("2 folder(s) of tymbal's results")
    for name in "s", "s/reviewed", "s/reviewed/verdicts.csv":
        with pytest.raises(DataError, match="tymbal train DATA DIR"):
            survey.read(name)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (marks("é").encode("cp1252"), {"encoding": "utf-8"}, "cannot be read as 'utf-8'"),
        (marks("a"), {"encoding": "utf-9"}, "no encoding called 'utf-9'"),
        ("start,end,who\n0,1,a\n", {}, "has 'start', 'end', 'who'"),
        ("0 1 a\n", {}, "tabs between"),
        ("", {"label_column": "nope"}, "Omit --label-column"),
    ],
)
def test_sites_do_not_become_classes_when_their_labels_fail(survey, text, options, cause):
    with pytest.raises(DataError, match=cause):
        survey.add("x/1.wav", "y/2.wav", texts={"x/1.txt": text, "y/2.txt": text}).read(**options)


@pytest.mark.parametrize("text", ["file,label\n1.wav,a\n", "clip no,sp\n1,a\n"])
def test_a_table_in_a_class_folder_is_reported(survey, text):
    survey.add("x/1.wav", "y/2.wav", texts={"x/labels.csv": text}).read()
    assert survey.told(f"from the folders' names, not from {Path('x/labels.csv')}")


@pytest.mark.parametrize("text", [marks("a"), "file\tstart\tend\tlabel\n1.WAV\t0\t1\ta"])
def test_a_recording_with_its_own_table_takes_none_from_another_site(survey, text):
    survey.add("y/1.WAV", texts={"x/1.txt": text, "y/1.txt": marks("b")})
    assert survey.rows(columns="label") == [("b",)] and survey.told("1 annotation file(s) with no recording")
    with pytest.raises(DataError, match="none nearby"):
        survey.add(texts={"x/1.txt": marks("a")}).read("x/1.txt")


def test_results_beside_a_recording_do_not_displace_labels_elsewhere(survey):
    survey.add("audio/1.wav", texts={"audio/1.BirdNET.csv": RESULTS, "marks/1.txt": marks("a")})
    assert survey.rows(columns="label") == [("a",)]


@pytest.mark.parametrize("file", ["f/a.wav", "a.wav"])
def test_the_paths_of_detections_may_count_from_a_folder_above(survey, file):
    survey.add(file, texts={"s/reviewed/d.csv": f"file,start,end,label,score\n{file},0,1,a,0.9\n"})
    assert survey.rows("s/reviewed/d.csv") == [(file, "a", 0, 1)]


def test_kaleidoscope_keeps_groups_folds_and_its_first_channel(survey):
    survey.add("a.wav", texts={"id.csv": "IN FILE,CHANNEL,MANUAL ID,group,fold\na.wav,0,x,east,2\n"})
    assert survey.rows("id.csv", "channel group fold") == [(1, "east", "2")]


def test_a_one_hot_table_has_no_label_column(survey):
    with pytest.raises(DataError, match="Omit --label-column"):
        survey.add("a.wav", texts={"t.csv": "file,x,y\na.wav,0,1\n"}).read("t.csv", label_column="nope")
