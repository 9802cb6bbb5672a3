from pathlib import Path

import pandas as pd
import pytest

from tymbal._common.errors import DataError
from tymbal.data.labels import read_labels


@pytest.fixture
def load(tmp_path):
    def load(text, report=None):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8")
        return read_labels(tmp_path / "t.csv", report=report)

    return load


def test_groups_and_folds_are_text_and_other_columns_are_reported(load):
    notes = []
    labels = load("fold,site,label,group,file\n1,x,a,007,a.wav\n2.0,y,b,,b.wav\n", notes.append)
    assert list(labels) == ["file", "label", "start", "end", "group", "fold"]
    assert (labels.group.tolist(), labels.fold.tolist()) == (["007", ""], ["1", "2"])
    assert labels.start.dtype == labels.end.dtype == float
    assert notes[0].endswith("not used: site.")
    assert list(load("file,label,group,fold\na.wav,a,,\n")) == ["file", "label", "start", "end"]


def test_a_data_frame_is_relative_to_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame({"File": [Path("a.wav"), "b.wav"], "label": [7, 8], "group": [1.0, None]})
    labels = read_labels(frame.assign(start=[1 / 3, None], end=[2.0, None]))
    assert labels.iloc[0].tolist() == [str(tmp_path / "a.wav"), "7", 1 / 3, 2, "1"]
    assert labels.group[1] == ""
    pd.testing.assert_frame_equal(read_labels(labels), labels)


def test_a_data_frame_must_name_its_files():
    with pytest.raises(DataError, match="Add a column 'file'"):
        read_labels(pd.DataFrame({"start": [0], "end": [1], "label": ["wren"]}))


def test_spellings_of_one_label_are_merged_and_reported(load):
    notes = []
    spellings = ["mésange bleue", "Mésange bleue", "Mésange bleue", "Me\u0301sange\u00a0 bleue", "Mesange"]
    labels = load("file,label\n" + "".join(f"a.wav,{name}\n" for name in spellings), notes.append)
    assert labels.label.tolist() == ["Mésange bleue"] * 4 + ["Mesange"]
    assert len(notes) == 1
    assert "'mésange bleue'" in notes[0]


@pytest.mark.parametrize(
    ("text", "span"),
    [
        ("file;label;start;end\na;x;1,234;2,345", [1.234, 2.345]),
        ("file,label,start,end\na,x,1.234,2.345", [1.234, 2.345]),
        ("file;label;start;end\na;x;1.234,5;1 235,5", [1234.5, 1235.5]),
        ("file,label,start,duration\na,x,1,0.5", [1, 1.5]),
        ("file,label,start,end\na,x,2,2", [2, 2]),
    ],
)
def test_times(load, text, span):
    assert load(text).loc[0, ["start", "end"]].tolist() == span


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Title\n\nfile,label\na,x\n\nb,\n", "row 6: the label is blank"),
        ("file,label\n,x", "row 2: the file is blank"),
        ("file,label,fold\na,x,1\nb,x,", "row 3: the fold is blank"),
        ("file,label,start,end\na,x,2,1", "row 2: .*no span"),
        ("file,label,start,end\na,x,2,", "row 2: .*no span"),
        ("file,label,start,end\na,x,0,1:75", "row 2: .*'1:75' is not a number"),
        ('file,label,start,end\na,x,999,"1,002"', "row 2: .*decimal or thousands"),
        ("file;label;start;end\na;x;0,5;1.002", "row 2: .*decimal or thousands"),
        ("file,label,start\na,x,1", "only one end"),
        ("file,label,start_frame,end_frame\na,x,1,2", "not in seconds"),
        ("file,species,class\na,x,y", "'species' and 'class' could each be the label"),
        ("file,bird\na,x", "has 'file', 'bird'"),
        ("start,end,label\n0,1,x", "names no recording"),
    ],
)
def test_what_is_ambiguous_is_refused(load, text, cause):
    with pytest.raises(DataError, match=f"t.csv.*{cause}"):
        load(text)


def test_the_label_column_can_be_chosen(tmp_path):
    (path := tmp_path / "t.csv").write_text("file,bird,song type\na.wav,wren,trill\n")
    assert read_labels(path, label_column="Song Type").label.tolist() == ["trill"]
    path.write_text("file,species,class\na.wav,wren,Aves\n")
    assert read_labels(path, label_column="species").label.tolist() == ["wren"]
    with pytest.raises(DataError, match="Did you mean 'species'"):
        read_labels(path, label_column="speces")


def test_a_list_is_several_labels_but_a_comma_is_not(load):
    cells = ["Warbler, Willow", "['A', 'B, C']", """["Cetti's"]""", "[]", "[sic]"]
    labels = load(pd.DataFrame({"file": list("abcde"), "label": cells}).to_csv(index=False))
    assert labels.label.tolist() == ["Warbler, Willow", "A", "B, C", "Cetti's", "background", "[sic]"]
    assert [Path(file).name for file in labels.file] == list("abbcde")


def test_the_optional_columns_survive_a_second_reading(load):
    labels = load("file,label,start,end,channel,low_hz,high_hz,absent,scope\na,x,0,1,2,50,90,,\nb,x,,,,,,True,class\n")
    assert labels.iloc[0, 4:].tolist() == [2, 50, 90, False, "recording"]
    assert labels.iloc[1, -2:].tolist() == [True, "class"]
    pd.testing.assert_frame_equal(read_labels(labels), labels)


def test_optional_columns_that_hold_something_else_are_not_used(load):
    notes = []
    assert len(load("file,label,channel,scope\na,x,left,wide\n", notes.append).columns) == 4
    assert notes[0].endswith("not used: channel, scope.")


def test_a_missing_source_is_named(tmp_path):
    with pytest.raises(DataError, match="gone: no such file or folder"):
        read_labels(tmp_path / "gone")


def test_a_real_table_of_events(shared):
    labels = read_labels(shared / "data" / "nips4b" / "events.csv")
    assert len(labels) == 4682
    assert labels.iloc[1, 1:].tolist() == ["Buteo buteo", 0.2206, 0.4644, "1"]
