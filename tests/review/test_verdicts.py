import json
import os
import shutil
from dataclasses import replace

import pytest

import tymbal
from tymbal._common.errors import SurveyError
from tymbal.review import Verdicts, queue
from tymbal.survey.store import Survey
from tymbal.survey.verdicts import read_verdicts

FIRST, SECOND, THIRD = ("dawn.wav", 0.5, 1.0, "wren"), ("dawn.wav", 1.5, 2.0, "owl"), ("dawn.wav", 2.5, 3.0, "wren")


def standing(folder):
    return [(detection.start, verdict.verdict) for detection, verdict in Verdicts(folder).given.items()]


def test_verdicts_become_labels_for_their_class_only(survey):
    verdicts = Verdicts(survey)
    verdicts.give(*FIRST, "right")
    verdicts.give(*SECOND, "wrong")
    verdicts.give(*THIRD, "other", "owl")
    verdicts.give("dawn.wav", 3.5, 4.0, "wren", "unsure")
    labels = read_verdicts(survey)
    assert [*labels] == ["file", "label", "start", "end", "absent", "scope"]
    assert labels[["label", "start", "absent"]].to_numpy().tolist() == [
        ["wren", 0.5, False],
        ["owl", 1.5, True],
        ["wren", 2.5, True],
        ["owl", 2.5, False],
    ]
    assert set(labels["file"]) == {str(survey.parent / "dawn.wav")} and set(labels["scope"]) == {"class"}


def test_verdicts_join_the_training_data(survey, calls):
    Verdicts(survey).give(*FIRST, "wrong")
    labelled = tymbal.read_data(calls, reviews=[survey])
    assert len(labelled.clips) == len(tymbal.read_data(calls).clips) + 1
    assert [(mark.label, mark[3]) for mark in labelled.table["marks"].iloc[-1]] == [("wren", 0)]


def test_a_grouping_pattern_need_not_fit_the_reviewed_recordings(survey, calls, caplog):
    Verdicts(survey).give(*FIRST, "wrong")
    *own, added = tymbal.read_data(calls, reviews=[survey], group_by=r"_(site\d)_").table["matched"]
    assert all(own) and added == "" and "nothing in 1 reviewed recording" in caplog.text
    with pytest.raises(tymbal.TymbalError, match="finds nothing in this path"):
        tymbal.read_data(calls, reviews=[survey], group_by="dawn")


def test_a_folder_of_one_class_keeps_its_name_beside_verdicts(survey, calls, tmp_path):
    Verdicts(survey).give(*FIRST, "wrong")
    folder = shutil.copytree(calls.parent / "owl", tmp_path / "owl")
    (folder / "__MACOSX").mkdir()
    (folder / "__MACOSX" / "twin.wav").touch()
    labelled = tymbal.read_data(folder, reviews=[survey])
    assert labelled.name == str(folder) and len(labelled.clips) == len([*folder.glob("*.wav")]) + 1


def test_labels_say_how_the_recordings_were_read(make_survey):
    survey = make_survey(channel=2, expansion=10.0)
    Verdicts(survey).give(*FIRST, "right")
    assert read_verdicts(survey)[["channel", "expansion"]].to_numpy().tolist() == [[2, 10]]


@pytest.mark.parametrize(
    ("typed", "stored"),
    [(" O wl", ("other", "owl")), ("BACKGROUND", ("other", "background")), ("WREN", ("right", ""))],
)
def test_a_new_label_takes_a_known_spelling(survey, typed, stored):
    Verdicts(survey).give(*FIRST, "other", typed)
    assert [verdict[:2] for verdict in Verdicts(survey).given.values()] == [stored]


def test_an_added_label_keeps_its_first_spelling(survey):
    Verdicts(survey).give(*FIRST, "other", "Tawny  pipit")
    Verdicts(survey).give(*SECOND, "other", "tawnypipit")
    assert Verdicts(survey).labels() == ["owl", "wren", "Tawny pipit"]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (("dusk.wav", 0.5, 1.0, "wren", "right"), "was not detected"),
        (("dawn.wav", 0.5, 1.0, "owl", "right"), "was not detected"),
        (("dawn.wav", 0.5, 1.1, "wren", "right"), "was not detected"),
        ((*FIRST, "rihgt"), "Did you mean 'right'"),
        ((*FIRST, "other", "  "), "needs a new label"),
        ((*FIRST, "other", "a\0b"), "needs a new label"),
        ((*FIRST, "wrong", "owl"), "goes with the verdict 'other'"),
    ],
)
def test_a_mistaken_verdict_is_refused(survey, arguments, complaint):
    with pytest.raises(SurveyError, match=complaint):
        Verdicts(survey).give(*arguments)
    assert not standing(survey)


def test_nothing_to_learn_from_is_an_error(survey):
    with pytest.raises(SurveyError, match="no survey here"):
        read_verdicts(survey.parent)
    with pytest.raises(SurveyError, match="no verdicts"):
        read_verdicts(survey)
    Verdicts(survey).give(*FIRST, "unsure")
    with pytest.raises(SurveyError, match="every verdict here is 'unsure'"):
        read_verdicts(survey)


def test_undo_goes_back_step_by_step_across_restarts(survey):
    for detection, verdict in [(FIRST, "right"), (SECOND, "unsure"), (FIRST, "wrong")]:
        Verdicts(survey).give(*detection, verdict)
    for left in [{0.5: "right", 1.5: "unsure"}, {0.5: "right"}, {}]:
        assert Verdicts(survey).undo()
        assert dict(standing(survey)) == left
    assert Verdicts(survey).undo() is None


def test_a_write_torn_at_any_byte_costs_only_itself(survey):
    Verdicts(survey).give(*FIRST, "right")
    Verdicts(survey).give(*SECOND, "wrong")
    path = survey / "verdicts.jsonl"
    first, second = path.read_bytes().splitlines(keepends=True)
    for torn in [*(second[:length] for length in range(0, len(second) - 1, 11)), bytes(40), b"\xff[]"]:
        path.write_bytes(first + torn)
        Verdicts(survey).give(*THIRD, "unsure")
        assert standing(survey) == [(0.5, "right"), (2.5, "unsure")]


def test_two_writers_see_each_other(survey):
    one, other = Verdicts(survey), Verdicts(survey)
    one.give(*FIRST, "right")
    other.give(*SECOND, "wrong")
    assert one.undo().label == "owl"
    assert standing(survey) == [(0.5, "right")]


def test_a_newer_format_is_refused(survey):
    (survey / "verdicts.jsonl").write_text(json.dumps({"format": 3}) + "\n")
    with pytest.raises(SurveyError, match="newer tymbal"):
        Verdicts(survey)


def test_verdicts_stay_with_their_detections_when_the_survey_grows(survey, make_survey):
    Verdicts(survey).give(*SECOND, "wrong")
    make_survey(name="an earlier name.wav")
    judged = queue(survey).query("verdict != ''")
    assert judged[["file", "start"]].to_numpy().tolist() == [[str(survey.parent / "dawn.wav"), 1.5]]


@pytest.mark.parametrize(("events", "kept"), [([(0.5, 1.0, "wren", 0.95)], 1), ([(0.5, 1.0, "wren", 0.6)], 0), ([], 0)])
def test_a_verdict_outlives_a_new_version_only_with_its_detection(survey, make_survey, caplog, events, kept):
    Verdicts(survey).give(*FIRST, "right")
    make_survey(events)
    assert len(standing(survey)) == (queue(survey)["verdict"] != "").sum() == kept
    assert ("left out 1 verdict on audio" in caplog.text) != kept


def test_a_recording_that_changed_since_the_scan_is_not_learned_from(survey, make_survey, caplog):
    make_survey(name="dusk.wav")
    for name in "dawn.wav", "dusk.wav":
        Verdicts(survey).give(name, *FIRST[1:], "right")
    os.utime(survey.parent / "dusk.wav", (1, 1))
    with (survey.parent / "dawn.wav").open("r+b") as file:  # too small a change for a sample of the bytes to show
        file.seek(-2, os.SEEK_END)
        file.write(b"ab")
    assert read_verdicts(survey)["file"].tolist() == [str(survey.parent / "dusk.wav")]
    assert "left out 1 verdict on recordings that have changed" in caplog.text


def test_a_survey_that_found_nothing_usable_takes_other_settings(make_survey):
    with Survey(folder := make_survey([])) as store:
        other, (recording,) = replace(store.info, settings={"expansion": 10}), store.recordings()
        with pytest.raises(SurveyError, match="must not be mixed"):
            Survey(folder, other)
        store.put(replace(recording, status="narrow"))
        store.commit()
    with Survey(folder, other) as store:
        assert store.recordings() == []
