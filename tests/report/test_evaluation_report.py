"""An evaluation's report and advice."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import soundfile
from PIL import Image
from signals import tone

import tymbal
from tymbal.audio import Sound
from tymbal.data.clips import Clip
from tymbal.data.marks import ALL_CHECKED, Mark, whole_clip
from tymbal.errors import TymbalError
from tymbal.evaluation import api
from tymbal.evaluation.comparison import Comparison
from tymbal.evaluation.ranking import average_precision
from tymbal.report.figures import MOST_CLASSES, precision_recall
from tymbal.synthetic import write_soundscape

SOUND = Sound(tone(1000, 0.5, 8000).astype(np.float32), 8000)
PLAY_ALL = """async () => {
    const lengths = [];
    for (const audio of document.querySelectorAll("audio")) {
        const context = new OfflineAudioContext(1, 1, 44100);
        const bytes = Uint8Array.from(atob(audio.src.split(",")[1]), (letter) => letter.charCodeAt(0));
        const sound = await context.decodeAudioData(bytes.buffer);
        await audio.play();
        audio.pause();
        lengths.push(sound.getChannelData(0).some((sample) => sample > 0.1) ? sound.duration : 0);
    }
    return lengths;
}"""


def evaluation(classes, truth, predicted, units=None, sources=None, **more):
    """Each clip scores 0.9 for its predicted class, and a little more if that is wrong."""
    classes = list(classes)
    scores = np.full((len(truth), len(classes)), 0.1 / (len(classes) - 1))
    scores[np.arange(len(truth)), predicted] = 0.9 + 0.01 * (np.array(truth) != predicted)
    clips = [Clip(source, f"{at}.wav") for at, source in enumerate(sources or [SOUND] * len(truth))]
    tested = pd.DataFrame({"file": [clip.name for clip in clips], "label": np.array(classes)[truth]})
    tested = tested.assign(start=0.0, end=np.nan, duration_s=0.5, low_hz=900.0, middle_hz=1000.0, high_hz=1100.0)
    tested = tested.assign(unit=tested.index if units is None else units, split=(tested.index % 2).astype(str))
    more = {"member_scores": {}, "unreadable": {}} | more
    return tymbal.Evaluation("fast", "calls", "2 folds", "sites", tuple(classes), tested, clips, scores, **more)


def advised(found):
    return {each.kind: each for each in found.advice}


def heard(page):
    page.click("h1")  # a browser plays nothing until it is touched
    return page.evaluate(PLAY_ALL)


def test_the_page_shows_the_numbers_and_plays_the_mistakes(visit, hostile, tmp_path):
    truth, predicted = [0, 0, 0, 0, 1, 1, 1, 2, 2], [0, 0, 0, 1, 1, 1, 2, 2, 2]
    members = {hostile[1]: np.eye(3)[truth], "guess": np.eye(3)[[0] * 9]}
    found = evaluation(hostile, truth, predicted, member_scores=members, unreadable={"x": hostile[0]})
    replace(found, name=hostile[0], data=hostile[1]).save(tmp_path)
    page = visit(tmp_path)
    assert page.title() == page.inner_text("h1") == f"{hostile[0]} on {hostile[1]}"
    assert page.inner_text(".verdict").startswith("Balanced accuracy 80.6% (95% interval")
    assert set(page.locator("svg[aria-label='Confusion matrix'] title").all_text_contents()) == {
        f"{hostile[row]} as {hostile[column]}: {clips}"
        for row, column, clips in [(0, 0, 3), (0, 1, 1), (1, 1, 2), (1, 2, 1), (2, 2, 2)]
    }
    assert page.locator(".panels b").all_inner_texts() == [hostile[1], hostile[0], hostile[2]]
    members = page.locator("#members-against-the-fusion td:nth-child(3)").all_inner_texts()
    assert members == ["+19.4", "+0.0", "-47.2"]
    assert page.locator(".cards b").all_inner_texts() == [hostile[0], hostile[1], hostile[1], hostile[2]]
    assert heard(page) == pytest.approx([0.5, 0.5], abs=0.25)
    page.click("nav a >> text=Files left out")
    assert page.inner_text(":target td") == hostile[0]
    saved = json.loads((tmp_path / "results.json").read_text())["advice"]
    assert page.locator(".advice li").all_inner_texts() == [f"{each['title']}. {each['text']}" for each in saved] != []


def test_images_and_files_that_have_gone_or_changed(visit, tmp_path):
    paths = [tmp_path / name for name in ["picture.png", "gone.png", "gone.wav", "changed.wav", "kept.wav"]]
    Image.new("L", (9, 9)).save(paths[0])
    for path in paths[2:]:
        soundfile.write(path, SOUND.samples, 8000)
    found = evaluation(["a", "b"], [0] * 5, [1] * 5, sources=paths)
    assert all(clip.recording for clip in found.clips[2:])
    paths[2].unlink()
    soundfile.write(paths[3], SOUND.samples[::2], 8000)
    found.save(tmp_path)
    page = visit(tmp_path)
    assert [page.locator(f".cards {part}").count() for part in ["image", "audio", ".note"]] == [2, 1, 3]


def test_clips_with_several_labels(visit, tmp_path):
    found = evaluation(["a", "b", "c"], [0, 0, 1, 2, 2], [1, 2, 1, 0, 0])
    both, not_c = (*whole_clip("a"), Mark(0, np.inf, "b", 1)), (Mark(0, np.inf, "c", 0),)
    found.tested["marks"] = [both, both, whole_clip("b"), not_c, (ALL_CHECKED,)]
    found.tested["label"] = ["a", "a", "b", "not c", "background"]
    assert found.mistakes[["clip", "label", "predicted"]].to_numpy().tolist() == [[1, "a", "c"], [4, "background", "a"]]
    found.save(tmp_path)
    assert "cmAP" in visit(tmp_path).inner_text(".tiles")


def test_five_hundred_classes_make_a_bounded_page(visit, tmp_path):
    truth = np.arange(1500) % 500
    predicted = np.where(np.arange(1500) < 500, (truth + 7) % 500, truth)
    predicted[999] = 498
    evaluation([f"class {at}" for at in range(500)], truth, predicted).save(tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 1e6
    page = visit(tmp_path)
    names = page.locator("svg[aria-label='Confusion matrix'] text[text-anchor=end]").all_text_contents()
    assert "class 499" in names and sum(name.startswith("class") for name in names) == MOST_CLASSES


def test_a_comparison_links_its_evaluations(visit, hostile, tmp_path):
    runs = [("a", [0, 1, 0, 1]), (hostile[0], [0, 1, 1, 1])]
    found = [replace(evaluation("xy", [0, 1, 0, 1], predicted), name=name) for name, predicted in runs]
    Comparison([*found, *(replace(each, data="more") for each in found)]).save(tmp_path)
    page = visit(tmp_path)
    assert page.locator("#recipes-and-their-members td").all_inner_texts()[4:] == [hostile[0], "75.0%", "75.0%", "2"]
    page.locator("table a").nth(1).click()
    assert page.inner_text("h1") == f"{hostile[0]} on calls" and "75.0%" in page.inner_text(".verdict")


def test_timed_events(visit, model_file, tmp_path):
    planted = write_soundscape(tmp_path / "field.wav", site=2, seconds=44).assign(file=str(tmp_path / "field.wav"))
    imagined = planted[:1].assign(start=0.1, end=0.3)
    found = tymbal.evaluate(pd.concat([imagined, planted[:-3]]), model=model_file, min_recordings=1)
    assert (found.false_alarms["start"] > planted["end"].iloc[-4]).any() and 0.1 in found.misses["start"].tolist()
    for _ in range(2):
        found.save(tmp_path / "out")
    page = visit(tmp_path / "out")
    assert "False alarms per hour" in page.inner_text(".tiles") and "Counted in cmAP: cricket" in page.inner_text(
        "main"
    )
    assert page.locator("#confident-false-alarms audio").count() and page.locator("#clear-misses audio").count()
    assert min(heard(page)) > 1
    nothing = replace(found, detections=found.detections[:0], candidates=found.candidates[:0], counted=())
    nothing.save(tmp_path / "out")
    assert "There are none" in visit(tmp_path / "out").inner_text("#confident-false-alarms")
    few = replace(found, counted=())
    few.save(tmp_path / "out")
    assert few.verdict.startswith(f"Precision {few.scores['precision']:.1%} (95% interval")
    assert few.per_class["average_precision"].isna().all() and found.per_class["average_precision"].isna().all()
    assert not visit(tmp_path / "out").locator(".panels").count() and "first, by F1" in page.inner_text("main")
    perfect, size = replace(few, calls=few.calls.assign(score=1.0)), len(few.calls)
    assert perfect.intervals["recall"] == pytest.approx((size / (size + 1.96**2), 1))
    unheard = replace(
        found, calls=found.calls.assign(score=found.calls["score"].where(found.calls["label"] != "owl", 0))
    )
    assert unheard.cmap == 1 and advised(unheard)["weak"].classes[0] == "owl"
    assert "owl (F1 0%)" in advised(replace(unheard, counted=()))["weak"].text
    scores = found.detections[:1].iloc[[0] * 5].assign(start=range(5), right=[1, 1, 0, 0, 0], marked="background")
    unmarked = replace(found, detections=scores.assign(score=[0.7, 0.9, 0.85, 0.75, 0.6]))
    assert unmarked.false_alarms["suspect"].tolist() == [True, False, False]
    assert {"labels", "background"} <= set(advised(unmarked))


def test_the_curve_encloses_the_average_precision():
    rng = np.random.default_rng(0)
    truth, scores = rng.choice([0, 1, np.nan], 200), rng.integers(20, size=200) / 20
    recalls, precisions = precision_recall(truth, scores)
    assert np.diff(recalls) @ precisions[1:] == pytest.approx(average_precision(truth, scores))


def test_weak_classes_are_told_apart_by_what_they_lack():
    classes, truth = ["good", "fine", "local", "rare", "hard"], np.arange(50) // 10
    predicted = np.where(np.arange(50) % 10 < np.array([0, 0, 8, 5, 6])[truth], 0, truth)
    learned = pd.DataFrame({"examples": [9, 90, 90, 9, 90], "groups": [2, 9, 2, 9, 9]}, classes)
    found = evaluation(classes, truth, predicted, learned_from=learned)
    assert [(each.kind, each.classes) for each in found.advice[:3]] == [
        ("recordings", ("local",)),
        ("weak", ("hard",)),
        ("examples", ("rare",)),
    ]
    assert found.advice[0].text.startswith("42% of the shortfall in recall comes from local (recall 20%, 2 groups)")
    assert "local for good (80%" in advised(found)["confusion"].text
    by_group = replace(found, random_folds=evaluation(classes, truth, np.where(truth == 4, 4, predicted)))
    assert advised(by_group)["recordings"].classes == ("local", "hard")
    assert evaluation(classes, truth, truth).advice == []


def test_a_group_that_fails_as_a_whole_is_not_a_list_of_suspects():
    truth, predicted = [0] * 16 + [1] * 4, [1] * 5 + [0] * 11 + [1] * 4
    found = evaluation("ab", truth, predicted, units=np.arange(20) // 4)
    assert found.mistakes.query("suspect")["clip"].tolist() == [4]
    assert found.mistakes.query("with_group")["clip"].tolist() == [0, 1, 2, 3]
    assert advised(found)["groups"].classes == ("a",)


def test_planted_wrong_labels_are_named():
    pitches, labels = np.arange(90) % 3, np.arange(90) % 3
    labels[[4, 50]] = 0
    sounds = [tone(600 * 2.0**pitch, 0.2, 8000, seed=seed) for seed, pitch in enumerate(pitches)]
    found = tymbal.evaluate(sounds, labels=labels, rate_hz=8000, random_folds=True)
    assert sorted(found.mistakes.query("suspect")["clip"]) == [4, 50]
    assert any(f"array {clip}, labelled 0" in advised(found)["labels"].text for clip in [4, 50])
    assert found.random_folds is None and found.learned_from["examples"].tolist() == [32, 29, 29]


def test_random_folds_overstate_labels_that_only_follow_the_group(monkeypatch):
    groups = np.arange(120) // 6
    pitches_hz = np.random.default_rng(0).uniform(300, 3500, (20, 3))[groups]
    sounds = [sum(tone(hz, 0.2, 8000, seed=seed) for hz in own) for seed, own in enumerate(pitches_hz)]
    data = tymbal.read_data(sounds, groups % 2, rate_hz=8000, groups=groups)
    found = tymbal.evaluate(data, random_folds=True)
    random = found.to_dict()["random_folds"]
    assert random == tymbal.evaluate(data, protocol="stratified").balanced_accuracy > found.balanced_accuracy + 0.25
    assert f"by {100 * (random - found.balanced_accuracy):.1f} points" in advised(found)["random_folds"].text
    assert tymbal.evaluate(data).random_folds is None
    assert tymbal.evaluate(data, protocol="stratified", random_folds=True).random_folds is None
    monkeypatch.setattr(api, "_CHEAP_S", 0)
    assert tymbal.evaluate(data, random_folds=True).random_folds is None


@pytest.mark.parametrize("name", ["report.html", "results.json", "predictions.csv", "mistakes.csv", "survey.sqlite"])
def test_other_files_are_refused_before_the_work(name, cli, calls, tmp_path, monkeypatch):
    monkeypatch.setattr(api, "measure", None)
    (tmp_path / name).write_text("file,start,end,label\n")
    done = cli("evaluate", calls, "-o", tmp_path)
    assert done.status == 2 and "Choose another" in done.err
    with pytest.raises(TymbalError):
        evaluation("ab", [0, 1], [0, 1]).save(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["file,start,end,label\n"]
    shutil.copytree(tmp_path, tmp_path.with_name(f"{tmp_path.name}-pair") / "2")
    assert "Choose another" in cli("evaluate", calls, calls, "-o", f"{tmp_path}-pair").err


def test_the_command_writes_over_its_own_report(cli, calls, tmp_path):
    Comparison([evaluation("ab", [0, 1, 1, 0], [0, 1, 0, 0])] * 2).save(tmp_path)
    for _ in range(2):
        assert cli("evaluate", calls, "-o", tmp_path).status == 0
    assert "Folds that ignore the groups" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_predictions_read_back_as_whole_clips(model_file, tmp_path):
    for name, hz in ("owl", 500), ("wren", 4000):
        soundfile.write(tmp_path / f"{name}.wav", np.sin(np.arange(22050) * 2 * np.pi * hz / 22050) / 2, 22050)
    files = [str(tmp_path / "owl.wav"), str(tmp_path / "wren.wav")]
    tymbal.evaluate(pd.DataFrame({"file": files, "label": ["owl", "wren"]}), model=model_file).save(tmp_path / "out")
    again = tymbal.read_data(tmp_path / "out" / "predictions.csv")
    assert not again.timed and [clip.name for clip in again.clips] == files
