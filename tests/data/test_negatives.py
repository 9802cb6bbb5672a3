"""Negatives are never learned as calls without a word, and unlabelled calls can be named."""

import pandas as pd
import pytest
from beeps import write_beeps

from tymbal._common.errors import DataError
from tymbal.data.marks import ALL_CHECKED, Mark, calls
from tymbal.data.negatives import Declared
from tymbal.datasets.reading import read_data

COLUMNS = "file label start absent"


def raven(*rows):
    lines = [f"{at}\t{start}\t{start + 1}\t{label}" for at, (start, label) in enumerate(rows, 1)]
    return "\n".join(["Selection\tBegin Time (s)\tEnd Time (s)\tAnnotation", *lines])


def marks(survey, name="", **reading):
    data = read_data(survey.root / name, **reading)
    return {clip.source.name: own for clip, own in zip(data.clips, data.table["marks"], strict=True)}


@pytest.mark.parametrize(
    ("yes", "no", "negative"),
    [
        ("positive", "negative", ()),
        ("Owl/POS", "Owl/Hard_Negatives", ()),
        ("false negatives", "false-positives", ()),
        ("calls", "negative/pos_1", ()),
        ("calls", "Rejected", ("rejected",)),
    ],
)
def test_boxes_and_recordings_in_a_folder_of_negatives(survey, yes, no, negative):
    tables = {f"{yes}/a.txt": raven((1, ""), (3, "")), f"{no}/b.txt": raven((5, ""))}
    survey.add(f"{yes}/a.wav", f"{yes}/unchecked.wav", f"{no}/b.wav", f"{no}/c.wav", texts=tables)
    assert sorted(survey.rows(columns=COLUMNS, declared=Declared("owl", negative)), key=str) == sorted(
        [
            (f"{yes}/a.wav", "owl", 1, False),
            (f"{yes}/a.wav", "owl", 3, False),
            (f"{no}/b.wav", "owl", 5, True),
            (f"{no}/c.wav", "background", None, False),
        ],
        key=str,
    )
    assert survey.told("1 negative(s)") == survey.told("as free of calls") == survey.told("unchecked.wav") == 1
    found = marks(survey, negative=negative)
    assert [call.label for call in calls(found["a.wav"])] == ["call", "call"]
    assert found["b.wav"] == (ALL_CHECKED, Mark(5, 6, "call", 0)) and found["c.wav"] == (ALL_CHECKED,)


def test_one_table_among_many_recordings_of_negatives_is_still_read(survey):
    survey.add("positive/a.wav", *(f"negative/{n}.wav" for n in range(5)), texts={"positive/a.txt": raven((1, ""))})
    assert [len(calls(own)) for own in marks(survey).values()] == [1, 0, 0, 0, 0, 0]


def test_a_table_of_false_alarms_says_nothing_of_the_rest_of_its_recording(survey):
    tables = {"positive/a.txt": raven((1, "")), "negative/a.txt": raven((3, "")), "negative/b.txt": raven((5, ""))}
    found = marks(survey.add("audio/a.wav", "audio/b.wav", texts=tables))
    assert {*found["a.wav"]} == {ALL_CHECKED, Mark(1, 2, "call", 1), Mark(3, 4, "call", 0)}
    assert found["b.wav"] == (Mark(5, 6, "call", 0),)


def test_negatives_among_several_classes(survey):
    tables = {"a.txt": raven((1, "owl"), (3, "jay")), "neg/b.txt": raven((1, "Owl"), (3, "frog"), (5, ""))}
    rows = survey.add("a.wav", "neg/b.wav", texts=tables).rows(columns="label start absent")
    assert rows[2:] == [("owl", 1, True), ("background", 3, False), ("background", 5, False)]


def test_complete_says_that_recordings_without_a_table_hold_no_call(survey):
    survey.add("a.wav", "b.wav", "positive/c.wav", texts={"a.txt": raven((1, "owl"))})
    assert [*marks(survey)] == ["a.wav"]
    assert marks(survey, complete=True) == {"a.wav": (ALL_CHECKED, Mark(1, 2, "owl", 1)), "b.wav": (ALL_CHECKED,)}
    assert len(survey.read("a.txt", declared=Declared(complete=True))) == survey.told("--complete adds nothing") == 1
    with pytest.raises(DataError, match="--partial"):
        marks(survey, complete=True, partial=True)
    with pytest.raises(DataError, match=r"misnamed\.txt .* learned as background"):
        marks(survey.add(texts={"misnamed.txt": raven((1, "owl"))}), complete=True)


def test_labels_that_say_only_yes_or_no(survey, caplog):
    survey.add("a.wav", texts={"a.txt": raven((1, "POS"), (3, "NEG"))})
    assert len(calls(marks(survey)["a.wav"])) == 2 and 'give --negative "NEG"' in caplog.text
    assert marks(survey, negative="neg")["a.wav"][1:] == (Mark(1, 2, "POS", 1), Mark(3, 4, "POS", 0))
    assert marks(survey, class_name="owl")["a.wav"][1:] == (Mark(1, 2, "owl", 1), Mark(3, 4, "owl", 0))


def test_class_folders_keep_their_names_unless_told(survey, caplog):
    survey.add("negative/a.wav", "positive/b.wav")
    for reading, labels in [
        ({}, ["negative", "positive"]),
        ({"negative": ["negative"]}, ["background", "positive"]),
        ({"class_name": "owl"}, ["background", "owl"]),
    ]:
        caplog.clear()
        assert read_data(survey.root, **reading).table["label"].tolist() == labels
        assert ("--negative" in caplog.text) == (not reading)


def test_clips_that_a_reviewer_rejected_are_not_their_species(survey):
    survey.add("owl/Negative/a.wav", "owl/Positive/b.wav", "wren/c.wav")
    assert survey.rows(columns="label absent") == [("owl", True), ("owl", False), ("wren", False)]
    assert survey.told("1 clip(s) as not of their folder's class")


@pytest.mark.parametrize("name", ["negative", "negative/a.txt"])
def test_a_folder_of_negatives_given_alone_is_questioned(survey, name):
    survey.add("negative/a.wav", texts={"negative/a.txt": raven((1, ""))}).read(name)
    assert survey.told("If they are negatives")


def test_a_plain_table_needs_no_labels(survey):
    survey.add("a.wav", texts={"a.csv": "onset_s;offset_s\n3;3,5"})
    frame = pd.DataFrame({"file": [survey.root / "a.wav"], "start": 3, "end": 3.5})
    for data in survey.root, survey.root / "a.csv", frame:
        assert calls(read_data(data, class_name="owl").table["marks"][0]) == [Mark(3, 3.5, "owl", 1)]
        assert calls(read_data(data).table["marks"][0]) == [Mark(3, 3.5, "call", 1)]
    with pytest.raises(DataError, match="cannot be the name"):
        read_data(frame, class_name="Noise")


def test_with_one_class_the_clips_that_lack_it_are_background_and_are_scored_so(tmp_path):
    """Otherwise every clip is given the only class, and that counts as 100% right."""
    for folder in "owl", "-owl":
        for number in range(2):
            write_beeps(tmp_path / folder / f"{number}.wav", 1, [])
    read = read_data(tmp_path)
    assert sorted(read.table["label"]) == ["background", "background", "owl", "owl"] and not read.multilabel
