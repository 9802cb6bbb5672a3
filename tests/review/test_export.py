import math

import pandas as pd
import pytest
import soundfile
from beeps import beep_model, write_beeps

import tymbal
from tymbal._common.errors import SurveyError
from tymbal.data.labels import read_labels
from tymbal.review import Verdicts, export, queue
from tymbal.review.exporting import Choices


def exported(survey):
    return pd.read_csv(survey / "reviewed/detections.csv")


def contents(folder):
    follow_verdicts = {"reviewed", "history.csv", "report.html", "outputs.sqlite"}
    return {
        path: path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and follow_verdicts.isdisjoint(path.parts)
    }


def test_without_verdicts_the_tables_come_back_unchanged(survey, make_survey):
    make_survey([], name="a quiet night.wav")
    make_survey(name="dusk.wav")
    export(survey, 0.9)
    pd.testing.assert_frame_equal(exported(survey), pd.read_csv(survey / "detections.csv").assign(confirmed=False))
    for name in "history.csv", "files.csv":
        assert (survey / "reviewed" / name).read_bytes() == (survey / name).read_bytes()


def test_verdicts_outrank_thresholds_in_every_format(make_survey):
    survey = make_survey(formats=["raven"])
    verdicts = Verdicts(survey)
    verdicts.give("dawn.wav", 0.5, 1.0, "wren", "wrong")
    verdicts.give("dawn.wav", 1.5, 2.0, "owl", "other", "background")
    verdicts.give("dawn.wav", 2.5, 3.0, "wren", "unsure")
    verdicts.give("dawn.wav", 3.5, 4.0, "wren", "right")
    verdicts.give("dawn.wav", 4.5, 5.0, "owl", "other", "=1+1")
    before = contents(survey)

    table = export(survey, thresholds={"wren": 0.75})
    rows = [[2.5, "wren", 0.75], [3.5, "wren", 0.55], [4.5, "'=1+1", 1.0]]
    assert exported(survey)[["start", "label", "score"]].to_numpy().tolist() == rows
    assert table[["label", "basis", "detections", "kept"]].to_numpy().tolist() == [
        ["owl", "unreached", 2, 0],
        ["wren", "given", 3, 2],
        ["=1+1", "none", 0, 1],
    ]
    assert pd.read_csv(survey / "reviewed/verdicts.csv")["new_label"].dropna().tolist() == ["background", "'=1+1"]

    export(survey, thresholds={"wren": 0.76})
    assert exported(survey)["start"].tolist() == [3.5, 4.5]
    raven = read_labels(survey / "reviewed/raven/dawn.Table.1.selections.txt")
    assert raven[["start", "label"]].to_numpy().tolist() == [[3.5, "wren"], [4.5, "=1+1"]]
    assert contents(survey) == before


def test_relabelling_does_not_double_a_detection(make_survey):
    survey = make_survey([(1, 2, "owl", 0.6), (1, 2, "wren", 0.7)])
    Verdicts(survey).give("dawn.wav", 1, 2, "owl", "other", "wren")
    export(survey)
    assert exported(survey)[["label", "score"]].to_numpy().tolist() == [["wren", 0.7]]


def test_a_threshold_from_few_verdicts_comes_with_a_warning(make_survey, caplog):
    survey = make_survey([(turn / 10, (turn + 0.5) / 10, "wren", 0.8) for turn in range(50)])
    verdicts, sample = Verdicts(survey), queue(survey, "wren", "sample").iloc[:, :4].to_numpy()
    for rows, warned in (sample[:3], True), (sample[3:30], False):
        caplog.clear()
        for row in rows:
            verdicts.give(*row, "right", sampled=True)
        assert export(survey)["precision"].tolist() == [1]
        assert ("precision may be as low as" in caplog.text) == warned


def test_the_sample_sets_the_threshold(graded):
    verdicts = Verdicts(graded)
    for *row, score in queue(graded, "wren", "sample").iloc[:15, :5].to_numpy():
        verdicts.give(*row, "right" if score > 0.5 else "wrong", sampled=True)
    for target, cautious, threshold, kept in [
        (0.9, False, 0.5, 80),
        (0.6, False, 0.15, 115),
        (0.9, True, math.inf, 10),
    ]:
        assert export(graded, target, cautious=cautious)["threshold"].tolist() == [threshold]
        assert len(exported(graded)) == kept


def test_a_survey_without_detections_exports(make_survey):
    survey = make_survey([])
    assert export(survey, 0.9).empty and exported(survey).empty


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"precision": 90}, "such as 0.9"),
        ({"thresholds": {"wern": 0.5}}, "Did you mean 'wren'"),
        ({"thresholds": {"wren": 50}}, "from 0 to 1"),
    ],
)
def test_mistaken_options_write_nothing(survey, options, complaint):
    with pytest.raises(SurveyError, match=complaint):
        export(survey, **options)
    assert not (survey / "reviewed").exists()


def test_someone_elses_folder_is_not_overwritten(survey):
    (survey / "reviewed").mkdir()
    (survey / "reviewed/detections.csv").write_text("mine")
    with pytest.raises(SurveyError, match="would be lost"):
        export(survey)
    assert (survey / "reviewed/detections.csv").read_text() == "mine"


def test_a_species_without_a_sample_falls_back_to_the_models_threshold(tmp_path, cli):
    for number, pitch in enumerate(["low", "high"] * 4):
        file = write_beeps(tmp_path / "field" / f"{number}.wav", calls=[(1, 1.3, pitch)])
        soundfile.write(file, soundfile.read(file)[0] * (0.03 if number < 4 else 1), 8000)
    found = beep_model(threshold=0.8).detect(tmp_path / "field", survey := tmp_path / "survey", min_score=0.1)
    assert (found["score"] < 0.8).tolist() == [True] * 4 + [False] * 4
    for *row, _, _ in queue(survey, "low", "sample")[["file", "start", "end", "label", "score", "verdict"]].to_numpy():
        Verdicts(survey).give(*row, "right", sampled=True)
    assert "Kept 6 of 8 detections, 4 confirmed" in cli("export", survey).out
    assert pd.read_csv(survey / "reviewed/thresholds.csv")["basis"].tolist() == ["sample", "model"]
    assert (
        sorted(exported(survey)[["label", "confirmed"]].to_numpy().tolist())
        == [["high", False]] * 2 + [["low", True]] * 4
    )


def test_the_command_exports_with_the_pages_choices(graded, cli):
    for row in queue(graded, "wren", "sample").head(15).itertuples():
        Verdicts(graded).give(
            row.file, row.start, row.end, row.label, "right" if row.score > 0.5 else "wrong", sampled=True
        )
    assert "Kept 80 of" in cli("export", graded).out
    Choices(0.6).save(graded)
    assert "Kept 115 of" in cli("export", graded).out
    assert "Kept 80 of" in cli("export", graded, "--precision", 0.9).out


def test_an_edited_export_is_not_replaced(survey):
    export(survey)
    (survey / "reviewed/detections.csv").write_text("mine")
    export(survey)
    assert (survey / "reviewed/detections.csv").read_text() == "mine"
    assert len(pd.read_csv(survey / "reviewed/detections.new.csv")) == 5


def test_the_best_clips_are_read_back_by_train(make_survey):
    survey = make_survey()
    verdicts = Verdicts(survey)
    verdicts.give("dawn.wav", 3.5, 4.0, "wren", "right")
    verdicts.give("dawn.wav", 0.5, 1.0, "wren", "wrong")
    verdicts.give("dawn.wav", 4.5, 5.0, "owl", "other", "-jay, ../juvenile")
    export(survey, clips=1)
    clips = survey / "reviewed" / "clips"
    labels = read_labels(clips / "labels.csv")
    assert labels["label"].tolist() == ["owl", "wren", "-jay, ../juvenile"]
    for file, start_s in zip(labels["file"], [1.5, 3.5, 4.5], strict=True):
        cut = tymbal.audio.read(survey.parent / "dawn.wav", start_s=start_s, end_s=start_s + 0.5)
        assert (tymbal.audio.read(file).samples == cut.samples).all()
    assert sorted(read_labels(clips)["label"]) == ["jay_ .._juvenile", "owl", "wren"]
    export(survey, 0.5, clips=0)
    assert not clips.exists()
    export(survey, 0.5, clips=2)
    export(survey)
    assert Choices.load(survey) == Choices(precision=0.9, clips=2)
    assert tymbal.train(clips, check=False).info["clips"] == 4
