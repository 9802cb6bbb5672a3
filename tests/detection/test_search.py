"""Search by example, on synthetic calls and random weights."""

import os
import shutil
import threading
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import soundfile
from searching import PLANTED, found_among, judge, write_field

import tymbal
from tymbal._common.errors import DataError, SurveyError
from tymbal.data.clips import Clip
from tymbal.graph import detector
from tymbal.graph.learners.sketching import Example, fit_sketch, sketch_examples
from tymbal.graph.route import Decode, run_clip
from tymbal.graph.steps.levels import Levels
from tymbal.graph.steps.matching import Sketch
from tymbal.models.searching import more_like, rerank
from tymbal.nets.backbones import backbone
from tymbal.nets.mobilenet import mobilenet_onnx
from tymbal.review import Verdicts, precision, queue
from tymbal.survey import copies, ranking, rounds
from tymbal.survey import index as indexing
from tymbal.survey.refining import Refiner
from tymbal.survey.verdicts import Detection
from tymbal.synthetic import RATE_HZ, synthesise, write_soundscape
from tymbal.training.examples import Examples, Marked

SPAN = ["file", "start", "end"]


class Searched(NamedTuple):
    planted: pd.DataFrame
    found: pd.DataFrame


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    planted = write_field(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return folder, Searched(planted, tymbal.search("wren", "field", "survey", top=12))


@pytest.fixture
def first(template, tmp_path, monkeypatch):
    """A copy of a finished search for wrens, as the working folder. Its audio came along with it."""
    shutil.copytree(template[0], tmp_path / "moved")
    monkeypatch.chdir(tmp_path / "moved")
    return template[1]


def test_examples_find_the_calls_timed_and_boxed(first):
    planted, found = first
    best, wrens = found.nlargest(PLANTED, "score"), planted.query("label == 'wren'")
    assert len(found) == 12 and found_among(wrens, found).all() and found.attrs["similarities"] == ["wren"]
    assert found_among(wrens, best).sum() >= PLANTED - 1
    pairs = best.merge(wrens, on="file", suffixes=("", "_true")).query("start < end_true and end > start_true")
    assert (pairs["start"] - pairs["start_true"]).abs().median() < 0.06
    assert pairs["low_hz"].between(2300, 4400).all() and pairs["high_hz"].between(3800, 6000).all()
    assert "similarities" in (tymbal.load("survey/model.tymbal").methods)


def test_the_model_scans_and_predicts_with_the_search_s_scores(first):
    model, best = tymbal.load("survey/model.tymbal"), first.found.loc[first.found["score"].idxmax()]
    assert model.predict(best.file)["score"][0] == pytest.approx(best.score, abs=1e-4)
    planted = write_soundscape(new := Path("new.wav"), site=7, seconds=44)
    events = model.detect(new, min_score=0.2).nlargest(2, "score")
    assert found_among(planted.assign(file="new.wav").query("label == 'wren'"), events).all()
    odd = model.predict([np.zeros(5000), np.ones(1), 1e6 * synthesise("owl", 1, 0)], RATE_HZ)
    assert odd["score"].between(0, 0.5).all() and tymbal.inspect(model).classes["calls"].tolist() == [12]


def test_the_model_times_and_boxes_its_events_as_the_matches_are(first):
    best = first.found.nlargest(PLANTED - 1, "score")
    events = tymbal.load("survey/model.tymbal").detect("field", min_score=best["score"].min() - 1e-3)
    pairs = best.merge(events, on="file", suffixes=("", "_event")).query("start < end_event and end > start_event")
    assert len(pairs) == len(best)
    for column, slack in {"start": 0.012, "end": 0.012, "low_hz": 150, "high_hz": 150}.items():
        assert (pairs[column] - pairs[f"{column}_event"]).abs().max() <= slack


def test_a_sound_outside_a_class_s_band_changes_its_points_less(first):
    matcher, call = tymbal.load("survey/model.tymbal").root.scanner, synthesise("wren", 8, 20)
    sketch, times_s = matcher.sketch, np.arange(len(call)) / RATE_HZ
    other = 0.3 * np.abs(call).max() * np.sin(2 * np.pi * 700 * times_s) * (times_s % 0.1 < 0.03)
    alone, mixed = (
        run_clip((sketch,), Clip(tymbal.Sound(x.astype("f"), RATE_HZ), ""))[0] for x in (call, call + other)
    )
    frame = alone["frame"][alone["salience"].argmax()]
    points = np.vstack([sketch.points(rows, np.flatnonzero(rows["frame"] == frame)) for rows in (alone, mixed)])
    edges, focused = np.cumsum([0, *sketch.widths]), sketch.focus(matcher.bands_hz[0])(points)
    for family in 0, 3, 4:
        before, after = (np.linalg.norm(np.diff(x[:, edges[family] : edges[family + 1]].T)) for x in (points, focused))
        assert after < 0.8 * before, family


@pytest.mark.parametrize(
    ("band_hz", "rate_hz", "expected_hz"),
    [
        ([350, 600, 840], 24_000, (1000 / 16, 1000)),
        ([130, 800, 2600], 48_000, (16_000 / 512, 16_000)),
        ([2000, 3000, 3500], 8_000, (4000 / 64, 4000)),
        ([38e3, 49e3, 64e3], 384_000, (3000, 192_000)),
    ],
)
def test_the_band_holds_the_calls_with_room_to_spare(band_hz, rate_hz, expected_hz):
    grid = Examples([Marked(None, "a", 0, 1, 1)], ["a"], {"a": band_hz}, rate_hz, 0).grid(rate_hz)
    assert (grid.fmin_hz, grid.fmax_hz) == expected_hz


def test_a_short_clip_is_set_in_noise_unless_the_audio_is_short_clips_too(first):
    sketch = tymbal.load("survey/model.tymbal").root.scanner.sketch
    whole = synthesise("wren", 7, 0)
    clip = tymbal.Sound(whole[np.abs(whole).argmax() - 2000 :][:4000], RATE_HZ)
    (rows,) = run_clip((sketch,), Clip(clip, ""))
    as_indexed, example = sketch.points(rows, np.arange(len(rows))), Example(clip, 0, clip.duration_s, [3e3, 4e3, 5e3])
    likeness = {
        usual_s: (next(sketch_examples(sketch, [example], usual_s)).points @ as_indexed.T).max(axis=1).mean()
        for usual_s in (0.2, 60)
    }
    assert likeness[0.2] > 1.1 * likeness[60]


def test_frames_are_described_as_in_stored_indexes_of_this_revision(random_weights):
    """After a change on purpose, raise `Sketch.revision`. RENEW_REFERENCES=1 then stores a reference for it."""
    net, rng = backbone("mobilenetv2"), np.random.default_rng(0)
    sound = tymbal.Sound(np.concatenate([synthesise(label, 7, 0) for label in ("wren", "owl", "frog")]), RATE_HZ)
    grid = Levels(sound=Decode(), hop_s=0.011, window_s=0.0165, bands=96, fmin_hz=100, fmax_hz=8000, knee_hz=800)
    onnx = mobilenet_onnx(net, net.middle, random_weights(net))
    fitted = fit_sketch(grid, onnx, [], [sound], [Example(sound, 0, 1, [2000, 3000, 4000])])
    # The signs of principal components differ from one machine to the next.
    axes = tuple(rng.normal(size=(len(each), 4)).astype("f") for each in fitted.projections)
    sketch = replace(fitted, means=tuple(map(np.zeros_like, fitted.means)), projections=axes)
    (rows,) = run_clip((sketch,), Clip(sound, ""))
    found = np.c_[rows["frame"], np.log1p(rows["salience"]), sketch.points(rows, np.arange(len(rows)))]
    reference = Path(__file__).with_name(f"sketch_revision_{Sketch.revision}.csv")
    if os.environ.get("RENEW_REFERENCES") and not reference.exists():
        np.savetxt(reference, found, "%.2f", ",")
    np.testing.assert_allclose(found, np.loadtxt(reference, delimiter=","), atol=0.03)


def test_only_new_files_are_indexed_and_all_are_accounted_for(first, monkeypatch, cli):
    shutil.copy(first.found["file"][0], f"field/copy {Path(first.found['file'][0]).name}")
    write_soundscape(Path("field/late.wav"), 3, 9)
    soundfile.write("field/low.wav", np.random.default_rng(0).normal(0, 0.01, 8000), 4000)
    Path("field/junk.wav").write_text("no audio")
    heard, hear = [], indexing._Indexing.hear
    monkeypatch.setattr(indexing._Indexing, "hear", lambda *given: heard.append(1) or hear(*given))
    done = cli("search", "wren", "field", "-o", "survey", "--top", 12)
    statuses = pd.read_csv("survey/files.csv")["status"].value_counts().to_dict()
    assert (done.status, len(heard), statuses) == (1, 2, {"ok": 4, "duplicate": 1, "failed": 1, "narrow": 1})
    assert "similarities, and not yet probabilities" in done.out


def test_a_shared_index_serves_what_it_suits_and_another_is_made_for_the_rest(first, monkeypatch, caplog):
    for label in "warbler", "owl":
        soundfile.write(f"{label}.wav", synthesise(label, 7, 0), RATE_HZ)
    with monkeypatch.context() as patch:
        patch.setattr(indexing._Indexing, "hear", None)
        found = tymbal.search("warbler.wav", "field/site7", "warblers", index="survey/index", top=3)
    assert {file["status"] for file in found.attrs["files"]} == {"ok"} and set(found["site"]) == {"site7"}
    tymbal.search("owl.wav", "field", "owls", index="survey/index", top=3)
    assert "does not suit this search: it " in caplog.text
    assert len(indexing.indexes_in(Path("survey/index"))) == 2


@pytest.mark.parametrize(("owner", "name"), [(indexing, "INDEX_FORMAT"), (Sketch, "revision")])
def test_an_index_of_another_format_or_revision_is_not_used(first, monkeypatch, caplog, owner, name):
    monkeypatch.setattr(owner, name, getattr(owner, name) + 1)
    with pytest.raises(SurveyError, match="this index cannot be used"):
        rerank(Path("survey"))
    again = tymbal.search("wren", "field", "survey", top=12)
    assert "Making another" in caplog.text
    pd.testing.assert_frame_equal(again[SPAN], first.found[SPAN])


def test_blocks_give_every_frame_once(first, monkeypatch):
    sketch = tymbal.load("survey/model.tymbal").root.scanner.sketch
    monkeypatch.setattr(detector, "BLOCK_SAMPLES", 2**17)
    monkeypatch.setattr(Sketch, "worth_keeping", lambda _, saliences: np.arange(len(saliences)))
    sound = tymbal.audio.read(first.found["file"][0])
    rows, (whole,) = (
        indexing._Indexing(sketch, None, None).hear([sound], RATE_HZ, 2),
        run_clip((sketch,), Clip(sound, "")),
    )
    assert rows["frame"].tolist() == whole["frame"].tolist()
    assert np.corrcoef(rows["salience"], whole["salience"])[0, 1] > 0.98


def test_sifting_in_batches_loses_no_good_match(first, monkeypatch):
    monkeypatch.setattr(ranking, "_SIFTED_AT_ONCE", 10)
    monkeypatch.setattr(ranking, "_SHORTEST_LIST", 40)
    monkeypatch.setattr(ranking, "_SHORTLIST", 1)
    found = tymbal.search("wren", "field", "survey", top=12)
    pd.testing.assert_frame_equal(
        *(each.nlargest(PLANTED, "score", keep="all")[SPAN].reset_index(drop=True) for each in (found, first.found))
    )


@pytest.mark.parametrize("as_clip", [False, True])
def test_the_examples_themselves_are_not_listed(first, as_clip):
    wrens = first.planted.query("label == 'wren'")
    examples = wrens[:1]
    if as_clip:
        file, start, end = examples[SPAN].iloc[0]
        soundfile.write(
            examples := "cut.wav", tymbal.audio.read(file, start_s=start - 0.1, end_s=end).samples / 2, RATE_HZ
        )
    found = tymbal.search(examples, "field", "other", index="survey/index", class_name="wren", top=12)
    assert found_among(wrens, found).tolist()[:2] == [False, True]


def test_no_part_of_a_long_clip_is_listed(first):
    file = first.planted["file"].iloc[0]
    soundfile.write("cut.wav", tymbal.audio.read(file, end_s=30).samples, RATE_HZ)
    found = tymbal.search("cut.wav", "field", "other", index="survey/index", top=30)
    assert found.query("file == @file")["start"].min() >= 30


def test_a_clip_is_left_out_though_other_sounds_are_more_like_it(first, monkeypatch):
    monkeypatch.setattr(copies, "_SUSPECTS", 0)
    test_the_examples_themselves_are_not_listed(first, as_clip=True)


def test_a_round_keeps_to_the_workers_asked_for(first, monkeypatch):
    threads, box = set(), Refiner.box
    monkeypatch.setattr(rounds, "cores", lambda: 8)
    monkeypatch.setattr(Refiner, "box", lambda *given: threads.add(threading.get_ident()) or box(*given))
    tymbal.search("wren", "field", "survey", top=12, workers=1)
    assert len(threads) == 1


def test_the_gaps_beside_an_example_are_not_listed(first):
    example = first.planted.query("label == 'wren'")[:1]
    found = tymbal.search(example, "field", "other", index="survey/index", top=12)
    beside = found[found_among(found, example.assign(start=example["start"] - 3, end=example["end"] + 3))]
    assert len(found) == 12 and found_among(beside, first.planted).all()


def test_one_loud_night_does_not_fill_the_list(first):
    takes = [synthesise("wren", 7, take) for take in range(10, 40)]
    soundfile.write("field/loud.wav", np.concatenate(takes), RATE_HZ)
    found = tymbal.search("wren", "field", "survey", top=12)
    assert 2 <= (found["file"] == str(Path("field/loud.wav"))).sum() <= 9 and found["file"].nunique() == 4


def test_verdicts_last_calibrate_and_stay_out_of_the_sample(first, cli):
    judged = judge("survey", queue("survey", "wren", "sample"), first.planted, sampled=True)
    assert precision("survey")[["right", "wrong"]].sum().tolist() == [PLANTED, 12 - PLANTED]
    again = tymbal.search("wren", "field", "survey", top=12)
    after = queue("survey")
    assert len(again) > 12 and again.attrs["similarities"] == []
    pd.testing.assert_frame_equal(
        *(each.query("verdict != ''").sort_values(SPAN, ignore_index=True) for each in (after, judged))
    )
    fresh = after.query("verdict == ''")
    assert not found_among(judged, fresh).any() and fresh["score"].median() < 0.5
    sample = precision("survey")
    assert sample["detections"].sum() == len(fresh) and not sample[["right", "wrong"]].to_numpy().any()
    tymbal.export("survey")
    assert len(pd.read_csv("survey/reviewed/detections.csv")) == PLANTED + (fresh["score"] >= 0.5).sum()
    done = cli("train", "wren.wav", "survey", "-o", "better.tymbal", "--no-check")
    assert done.status == 0 and tymbal.load("better.tymbal").classes == ("background", "wren")


@pytest.mark.parametrize("verdict", ["right", "wrong"])
def test_a_verdict_moves_the_score_of_its_sound(first, verdict):
    match = first.found.sort_values("score").iloc[0 if verdict == "right" else -1]
    Verdicts("survey").give(*match[[*SPAN, "label"]], verdict)
    rerank(Path("survey"))
    least = match.score + (0.05 if verdict == "right" else -0.02)
    events = tymbal.load("survey/model.tymbal").detect(match.file, min_score=least)
    assert found_among(match.to_frame().T, events).item() == (verdict == "right")


def test_more_like_this_searches_from_any_detection(first):
    warblers = first.planted.query("label == 'warbler'")
    listed = queue("survey")
    start = listed[found_among(listed, warblers)].iloc[0]
    like = pd.DataFrame(more_like(Path("survey"), Detection(*start[[*SPAN, "label"]])))
    assert found_among(like[:4], warblers).any() and not found_among(like, start.to_frame().T).any()
    assert len(queue("survey").merge(like)) == len(like) > 12


def test_any_survey_can_be_searched_from_a_detection_or_a_box(first, model_file, monkeypatch):
    scanned = tymbal.load(model_file).detect("field", "scan", min_score=0.3, site_by=r"site(\d+)", clock_shift="7=+1h")
    wrens, before = first.planted.query("label == 'wren'"), Path("scan/detections.csv").read_bytes()
    detection = scanned[found_among(scanned, wrens)].query("label == 'wren'")[:1]
    like = tymbal.search(detection, "scan", "like", top=12)
    assert found_among(wrens, like).any() and not found_among(detection, like).any()
    assert set(like["site"]) == {"7", "8", "12"} and Verdicts("like").info.clock_shifts_s == {"7": 3600}
    assert Path("scan/detections.csv").read_bytes() == before
    monkeypatch.setattr(indexing._Indexing, "hear", None)
    for survey in "scan", "like":
        box = wrens[:1].assign(low_hz=2500, high_hz=5500)
        assert found_among(wrens[1:], tymbal.search(box, survey, f"box in {survey}", top=12)).any()


def test_a_model_that_the_user_put_there_is_left_alone(first, caplog):
    Path("survey/model.tymbal").write_text("mine")
    tymbal.search("wren.wav", "field", "survey", top=2)
    assert Path("survey/model.tymbal").read_text() == "mine" and tymbal.load("survey/model.new.tymbal")


def test_searching_needs_no_pytorch(first, cli_without, random_weights, monkeypatch, tmp_path):
    """The hub's cache is made to hold the weights, and nothing that was converted from them."""
    repository = tmp_path / "hub/models--timm--mobilenetv2_100.ra_in1k"
    (repository / "snapshots/0").mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("0")
    shutil.copy(random_weights(backbone("mobilenetv2")), repository / "snapshots/0/model.safetensors")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_ASSETS_CACHE", str(tmp_path / "assets"))
    done = cli_without(["torch", "timm", "sklearn", "matplotlib"], "search", "wren", "field", "-o", "new", "--top", 12)
    assert done.status == 0 and "Converting" in done.err
    assert found_among(first.found.nlargest(4, "score"), pd.read_csv("new/detections.csv").nlargest(6, "score")).all()


def test_what_cannot_work_is_explained(first, caplog, model_file):
    soundfile.write("hiss.wav", np.random.default_rng(0).normal(0, 0.01, 9 * RATE_HZ), RATE_HZ)
    tymbal.search("wren.wav", "hiss.wav", "none", index="survey/index")
    assert "No match of wren is close to the examples" in caplog.text
    soundfile.write("low.wav", np.random.default_rng(0).normal(0, 0.01, 8000), 4000)
    with pytest.raises(DataError, match="sampled at 4,000 Hz and holds nothing above 2,000 Hz"):
        tymbal.search("wren.wav", "low.wav", "low")
    Path("junk.wav").write_text("no audio")
    with pytest.raises(DataError, match=r"junk.wav: there is no readable clip"):
        tymbal.search("junk.wav", "field", "survey")
    with pytest.raises(DataError, match=r"None of the audio .* junk.wav"):
        tymbal.search("wren.wav", "junk.wav", "junk")
    with pytest.raises(SurveyError, match="0 matches were asked for"):
        tymbal.search("wren.wav", "field", "survey", top=0)
    with pytest.raises(SurveyError, match="another model"):
        tymbal.load(model_file).detect("field", "survey")
    judge("survey", queue("survey")[:1], first.planted)
    with pytest.raises(SurveyError, match="verdicts on wren, of which there is now no example"):
        tymbal.search("wren.wav", "field", "survey", class_name="owl")
