import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tymbal._common.errors import DataError
from tymbal.data.labels import read_labels

KALEIDOSCOPE = r"""INDIR,FOLDER,IN FILE*,CHANNEL,OFFSET,DURATION,AUTO ID*,MANUAL ID
E:\bats,east,1.wav,0,2,3.5,PIPPIP,"PIPPYG, NYCNOC"
E:\bats,west,1.wav,1,0,1,NoID,
E:\bats,west,1.wav,1,4,1,PIPPIP,NoID
E:\bats,west,1.wav,1,8,1,Noise,Noise
"""


def test_audacity_points_commas_and_frequencies(survey):
    text = "1,5|2,5|wren\n\\|100,5|-1\n\\|1|2\n3|3|\n4,125|late wren\n5|6|007\n\\|-1|900\n".replace("|", "\t")
    assert survey.add("a.wav", texts={"a.txt": text}).rows("a.txt", "label start end low_hz high_hz") == [
        ("wren", 1.5, 2.5, 100.5, None),
        ("unknown", 3, 3, None, None),
        ("late wren", 4.125, 4.125, None, None),
        ("007", 5, 6, None, 900),
    ]


@pytest.mark.parametrize("count", [0, 1, 3])
def test_audacity_with_none_one_or_many_events(survey, count):
    survey.add("a.wav", texts={"a.txt": "".join(f"1,250\t{2 + at},500\twren\n" for at in range(count))})
    assert survey.rows("a.txt", "label start") == ([("wren", 1.25)] * count or [("background", None)])


@pytest.mark.parametrize(
    "text",
    [
        "3.0\t6.0\tBarred Owl\t0.57\n",
        "Start (s),End (s),Scientific name,Common name,Confidence,File\n3,6,Strix varia,Barred Owl,0.57,C:/x\\a.WAV",
        "Start (s);End (s);Scientific name;Common name;Confidence\n3.0;6.0;Strix varia;Barred Owl;0.57",
    ],
    ids=["audacity", "csv", "lite"],
)
def test_birdnet_results_are_reported_as_guesses(survey, text):
    survey.add("a.wav", texts={"a.BirdNET.results.txt": text})
    assert survey.rows(columns="file label start end scope") == [("a.wav", "Barred Owl", 3, 6, "span")]
    assert survey.told("machine's guesses") == 1


def test_kaleidoscope_gives_what_a_person_identified(survey):
    survey.add("east/1.wav", "west/1.wav", texts={"id.csv": KALEIDOSCOPE})
    assert survey.rows("id.csv", "file label start end channel scope") == [
        ("east/1.wav", "PIPPYG", 2, 5.5, 1, "span"),
        ("east/1.wav", "NYCNOC", 2, 5.5, 1, "span"),
        ("west/1.wav", "unknown", 4, 5, 2, "span"),
        ("west/1.wav", "noise", 8, 9, 2, "span"),
    ]
    assert survey.told("left out 1 row(s) with no MANUAL ID") == 1
    assert not survey.told("labels are a machine's")
    assert survey.read("id.csv", label_column="AUTO ID").label.tolist() == ["PIPPIP", "unknown", "PIPPIP", "noise"]
    assert survey.told("labels are a machine's")


def test_one_hot_windows_under_a_project_root(survey):
    text = "file,start_time,end_time,wren,007\naudio/a.wav, 0, 3, 1, 1\naudio/a.wav, 3, 6, 0, 0.0\n"
    survey.add("audio/a.wav", "tables/x/y/a.wav", texts={"tables/x/y/t.csv": text})
    assert survey.rows("tables/x/y/t.csv", "file label start scope") == [
        ("audio/a.wav", "wren", 0, "clip"),
        ("audio/a.wav", "007", 0, "clip"),
        ("audio/a.wav", "background", 3, "clip"),
    ]


def test_one_hot_whole_clips_with_an_unnamed_file_column(survey):
    survey.add(texts={"t.csv": ",wren,tit\na.wav,False,True\nb.wav,FALSE,false\n"})
    assert survey.rows("t.csv") == [("a.wav", "tit", None, None), ("b.wav", "background", None, None)]


def test_a_one_hot_data_frame_with_its_index(tmp_path):
    frame = pd.DataFrame({"file": [tmp_path / "a.wav"], "start_time": 1.0, "end_time": 2.0, "x": False, "y": True})
    (tmp_path / "a.wav").touch()
    labels = read_labels(frame.set_index(["file", "start_time", "end_time"]))
    assert labels.iloc[0].tolist() == [str(tmp_path / "a.wav"), "y", 1, 2, "clip"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,wren\na.wav,1\na.wav,0.7", "row 3: the class 'wren' has '0.7'"),
        ("file,wren,tit\na.wav,1,", "row 2: the class 'tit' has ''"),
        ("file,wren\na.wav,0.7", "0 and 1 for each class"),
        ("IN FILE,OFFSET,DURATION,TOP1MATCH\na.wav,0,1,x", "no row has a label.*'TOP1MATCH' as --label-column"),
        ("IN FILE,OFFSET,DURATION,MANUAL ID\na.wav,,1,x", "row 2: start blank"),
        ("1;2;x", "Audacity's labels need"),
        ("1\t2\tx\n\\\t100\t200\n4\t3\tx", "row 3: .*no span"),
        ("1\t2\tx\n\\\tlow\t200", "row 2: .*'low' is not a number"),
        ("1\t2\tx\n3 4 x", "row 2: .*'3 4 x' is not a number"),
    ],
)
def test_what_is_ambiguous_is_refused(survey, text, cause):
    with pytest.raises(DataError, match=f"a.txt.*{cause}"):
        survey.add("a.wav", texts={"a.txt": text}).read("a.txt")


def test_the_locale_changes_nothing(survey):
    code = """if True:
        import pathlib, sys
        from beeps import beep_model, write_beeps
        from tymbal.data.labels import read_labels
        path, label = pathlib.Path(sys.argv[1]), read_labels(sys.argv[1]).label[0]
        for program, name in ("raven", "a.Table.1.selections.txt"), ("audacity", "a.txt"):
            file = write_beeps(path.with_suffix(".wav"))
            beep_model((label, "x")).detect(file, path.parent / program, formats=program)
            (path.parent / program / program / name).replace(path)
            label = read_labels(path).label[0]
    """
    path = survey.add("a.wav", texts={"a.txt": "1\t2\tЧиж"}).root / "a.txt"
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    subprocess.run([sys.executable, "-c", code, path], env=ascii_only, cwd=Path(__file__).parents[1], check=True)
    assert "Чиж [score" in path.read_text(encoding="utf-8")
