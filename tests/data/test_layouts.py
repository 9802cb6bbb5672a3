"""Folders that mean something other than a class."""

import pytest

from tymbal._common.errors import DataError
from tymbal.data.negatives import Declared

SPECIES = ("owl", "wren")


def fill(survey, pattern, parts):
    return survey.add(*(pattern.format(part=part, bird=bird) + "/1.wav" for part in parts for bird in SPECIES))


@pytest.mark.parametrize("pattern", ["{part}/{bird}", "{bird}/{part}", "audio/{part}/{bird}", "{part}/wav/{bird}/x"])
@pytest.mark.parametrize("parts", [("train", "test"), ("Training_Set", "val", "TEST"), ("fold1", "fold2")])
def test_a_split_gives_folds(survey, pattern, parts):
    rows = fill(survey, pattern, parts).rows(columns="label fold")
    assert sorted(rows) == sorted((bird, part) for bird in SPECIES for part in parts) and survey.told("as folds")


def test_annotated_recordings_and_tables_follow_a_split_too(survey):
    survey.add("train/a.wav", "test/b.wav", texts={"train/a.txt": "1\t2\towl", "test/b.txt": ""})
    assert survey.rows(columns="label fold") == [("background", "test"), ("owl", "train")]
    survey.add(texts={"t.csv": "file,label,split\na.wav,owl,train\nb.wav,owl,test"})
    assert survey.read("t.csv")["fold"].tolist() == ["train", "test"]


def test_a_test_set_without_classes_is_left_out(survey):
    assert list(fill(survey, "{part}/{bird}", ["train"]).add("test/1.wav").read()) == ["file", "label", "start", "end"]
    assert survey.told("1 file(s) in no class folder")


def test_a_train_is_a_sound_too(survey):
    assert survey.add("dog/1.wav", "train/freight/1.wav").read().label.tolist() == ["dog", "train"]


@pytest.mark.parametrize("files", [["train/1.wav", "test/1.wav"], ["train/a/1.wav", "test/a/1.wav", "noise/1.wav"]])
def test_a_split_is_never_the_classes(survey, files):
    with pytest.raises(DataError, match="parts of a split"):
        survey.add(*files).read()


@pytest.mark.parametrize("pattern", ["{bird}/{part}", "{part}/{bird}"])
@pytest.mark.parametrize(
    "parts", [("Positive", "Negative"), ("correct", "incorrect"), ("TP", "FP"), ("TruePositives", "FalsePositives")]
)
def test_rejected_clips_are_not_their_species(survey, pattern, parts):
    rows = fill(survey, pattern, parts).rows(columns="file label absent")
    assert {(parts[1] in file, label, absent) for file, label, absent in rows} == {
        (rejected, bird, rejected) for bird in SPECIES for rejected in (False, True)
    }


def test_clips_that_await_review_are_left_out(survey):
    survey.add("owl/Positive/1.wav", "owl/2.wav", "wren/1.wav", "wren/unsure/2.wav", "wren/not wren/3.wav")
    assert survey.rows(columns="file absent") == [
        ("owl/Positive/1.wav", False),
        ("wren/1.wav", False),
        ("wren/not wren/3.wav", True),
    ]
    assert survey.told("2 clip(s) that a reviewer has neither")


def test_sites_are_not_classes_above_them_or_below(survey):
    fill(survey, "a/{part}/{bird}", ["site 1", "Site_2"])
    assert {*survey.rows("a", "label group")} == {(bird, site) for bird in SPECIES for site in ("site 1", "Site_2")}
    assert {*fill(survey, "b/{bird}/{part}", ["site1", "site2"]).read("b").label} == {*SPECIES}
    fill(survey, "c/{part}/{bird}", ["positive", "negative"])
    assert {*survey.read("c", declared=Declared("frog")).label} == {"frog", "background"}
    fill(survey, "d/{part}/{bird}", ["marsh", "wood"]).read("d")
    assert survey.told("not those within them, such as 'owl'")


def test_a_comma_and_a_space_belong_to_a_name_unless_all_parts_are_classes(survey):
    survey.add(*(f"{name}/1.wav" for name in ["Owl, Tawny", "Owl, Tawny,tit", "tit", "tit, wren", "wren"]))
    assert sorted(survey.read().label) == ["Owl, Tawny"] * 2 + ["tit"] * 3 + ["wren"] * 2
    assert survey.told("'Owl, Tawny' as one class") == survey.told("as several classes") == 1


def test_a_list_of_where_clips_came_from_is_no_annotation(survey):
    survey.add("owl/1.wav", "wren/2.wav", texts={"cuts.csv": "file,start,end\nowl/1.wav,60,63\nwren/2.wav,9,12"})
    assert survey.rows(columns="label start") == [("owl", None), ("wren", None)]
