"""A recording is known by its sound, so a survey's counts and verdicts outlast whatever happens to its files."""

import os
import random
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from beeps import add_guano, beep_model, beeps, tables_in, to_flac, write_beeps
from links import link_folder

import tymbal
from tymbal.review import Verdicts, queue
from tymbal.review.detections import Detections
from tymbal.survey.verdicts import read_verdicts

MODEL = beep_model()
NAMES = [f"{site}/2026050{day}_050000.wav" for site in ("north", "south") for day in (1, 2)]


def detect(audio="season", **options):
    return MODEL.detect(audio, "survey", **options)


def outcome():
    """Each detection with its verdict, known by its start, which no two share."""
    return sorted(queue("survey")[["start", "label", "score", "verdict"]].itertuples(index=False, name=None))


def statuses():
    return pd.read_csv("survey/files.csv").set_index("file")["status"].to_dict()


def wavs():
    return sorted(Path("season").rglob("*.wav"))


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The working folder: a season of four recordings and its survey, in which two detections are judged."""
    for number, name in enumerate(NAMES):
        write_beeps(tmp_path / "project" / "season" / name, calls=[(0.3 + number / 2, 0.6 + number / 2, "low")])
    monkeypatch.chdir(tmp_path / "project")
    rows = detect(formats=["raven"])[["file", "start", "end", "label"]].to_numpy()
    Verdicts("survey").give(*rows[0], "right", sampled=True)
    Verdicts("survey").give(*rows[3], "wrong")
    return tmp_path / "project"


def copied(project):
    os.chdir(shutil.copytree(project, project.with_name("copy"), copy_function=shutil.copy))


def tarred(project):
    with tarfile.open(project.with_suffix(".tar"), "w", format=tarfile.GNU_FORMAT) as archive:
        archive.add(project, "unpacked")
    shutil.unpack_archive(project.with_suffix(".tar"), project.parent, filter="data")
    os.chdir(project.with_name("unpacked"))


def moved(project):
    os.chdir(project.parent)  # Windows cannot move the working folder
    os.chdir(project.rename(project.with_name("moved")))


def renamed(project):
    for number, file in enumerate(wavs()):
        file.rename(file.with_stem(f"dawn {number}"))


def renamed_to_the_right_time(project):
    for file in wavs():
        file.rename(file.with_name(file.name.replace("_05", "_06")))


def converted(project):
    for file in wavs():
        to_flac(file)


def an_hour_older(project):
    for file in wavs():
        os.utime(file, (file.stat().st_mtime - 3600,) * 2)


def tagged(project):
    for file in wavs():
        add_guano(file, Note="checked")


def linked(project):
    link_folder(project / "link", project / "season")
    return "link"


def in_another_case(project):
    (project / "season").rename(project / "SEASON")
    return "SEASON"


def from_windows(project):
    """Only the paths that are relative to the survey still lead anywhere."""
    with closing(sqlite3.connect("survey/survey.sqlite")) as store, store:
        store.execute("UPDATE recordings SET absolute = CAST('D:/field work/' || CAST(name AS TEXT) AS BLOB)")
    an_hour_older(project)


JOURNEYS = [copied, tarred, moved, renamed, renamed_to_the_right_time, converted, an_hour_older, tagged, linked]


@pytest.mark.parametrize("journey", [*JOURNEYS, in_another_case, from_windows])
def test_results_and_verdicts_are_the_same_after_a_journey(project, journey, scanned):
    before, order = outcome(), queue("survey", order="sample")["start"].tolist()
    found = detect(journey(project) or "season")
    assert (outcome(), len(found), scanned, set(statuses().values())) == (before, 4, [], {"ok"})
    assert queue("survey", order="sample")["start"].tolist() == order
    assert found["time"].notna().all() and found["site"].tolist() == ["north", "north", "south", "south"]
    assert tymbal.export("survey")[["confirmed", "kept"]].to_numpy().tolist() == [[1, 3]]
    learned = read_verdicts(Path("survey"))
    assert learned["absent"].tolist() == [False, True]
    assert all(Path(file).is_file() and Path(file).is_relative_to(Path.cwd()) for file in learned["file"])
    assert len(list(Path("survey/raven").rglob("*.txt"))) == 4 and not Path("survey/replaced").exists()


@pytest.mark.parametrize("journey", [moved, copied, from_windows])
def test_everything_opens_after_a_journey_without_a_scan(project, journey):
    before = outcome()
    journey(project)
    assert outcome() == before and not Detections("survey").stale
    tymbal.export("survey", clips=9)
    assert len(list(Path("survey/reviewed/clips").rglob("*.wav"))) == 3
    for folder in "survey", "survey/reviewed":
        table = pd.read_csv(f"{folder}/raven/north/20260501_050000.Table.1.selections.txt", sep="\t")
        assert table["Begin Path"].tolist() == [str(Path.cwd() / "season" / NAMES[0])]


def test_a_survey_that_moves_alone_still_finds_its_audio(project, monkeypatch):
    (project / "deep" / "down").mkdir(parents=True)
    (project / "survey").rename(project / "deep" / "down" / "survey")
    monkeypatch.chdir(project / "deep" / "down")
    assert read_verdicts(Path("survey"))["file"].tolist() == [str(project / "season" / NAMES[at]) for at in (0, 3)]


@pytest.mark.parametrize("change", [an_hour_older, converted, renamed])
def test_one_option_says_where_the_audio_lies(project, cli, change):
    before = outcome()
    change(project)
    write_beeps(project / "season" / "north" / "not in the survey.wav")
    drive = (project / "season").rename(project.with_name("drive"))
    assert "--audio" in cli("export", "survey", "--clips", 1).err
    with pytest.raises(tymbal.TymbalError, match="changed or gone"):
        read_verdicts(Path("survey"))
    done = cli("export", "survey", "--audio", drive)
    assert (done.status, "Found 4 recordings in a new place" in done.err, outcome()) == (0, True, before)
    assert [Path(file).is_relative_to(drive) for file in read_verdicts(Path("survey"))["file"]] == [True, True]
    assert cli("export", "survey", "--audio", "misspelt").status == 2


@pytest.mark.parametrize("named", ["season", "season/north"])
@pytest.mark.parametrize("move", [shutil.move, lambda old, new: shutil.copytree(old, new, copy_function=shutil.copy)])
def test_verdicts_follow_the_audio_when_its_folder_is_refilled(project, named, move):
    before = outcome()
    move("season/north", "season/site1")
    for name in NAMES[:2]:
        write_beeps(project / "new" / "card" / Path(name).name, calls=[(2.5, 2.8, "high")])
    shutil.copytree("new/card", "season/north", dirs_exist_ok=True)
    found = detect(named)
    if named != "season" and move is not shutil.move:  # a copy is known only once it is named
        assert len(found) == 4 and len(pd.read_csv("survey/replaced/1/detections.csv")) == 2
        found = detect()
    assert outcome()[:4] == before and [row[-1] for row in outcome()[4:]] == ["", ""]
    assert found.groupby("site")["label"].agg(set).to_dict() == {"north": {"high"}, "site1": {"low"}, "south": {"low"}}


def test_a_second_copy_of_a_card_is_listed_and_counted_once(project, cli, model, scanned):
    before = outcome()
    shutil.copytree("season/north", "season/backup")
    done = cli("detect", model, "season", "-o", "survey")
    assert (done.status, outcome(), scanned) == (0, before, [])
    assert "2 files repeated another" in done.out and f"it repeats {Path('season', NAMES[0])}" in done.err
    assert [status for name, status in statuses().items() if "backup" in name] == ["duplicate"] * 2
    assert pd.read_csv("survey/history.csv").query("label == 'low'")["listened_s"].sum() == 12
    shutil.rmtree("season/north")
    assert set(detect()["site"]) == {"backup", "south"} and outcome() == before


def test_of_two_new_copies_the_first_named_counts(tmp_path):
    for number in range(6):
        write_beeps(tmp_path / "a" / f"{number}.wav")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    for first, second in "ab", "ba":
        assert MODEL.detect([tmp_path / first, tmp_path / second], workers=12)["site"].tolist() == [first] * 6


@pytest.mark.parametrize("one_by_one", [False, True])
def test_identical_sound_with_another_start_is_another_recording(tmp_path, one_by_one):
    first = write_beeps(tmp_path / "field" / "20260501_050000.wav")
    if one_by_one:
        MODEL.detect(first, tmp_path / "out")
    shutil.copy2(first, first.with_stem("20260502_050000"))
    assert MODEL.detect(first.parent, tmp_path / "out")["time"].str[:10].tolist() == ["2026-05-01", "2026-05-02"]


def test_a_dead_microphones_silences_are_each_effort(tmp_path):
    (tmp_path / "inbox").mkdir()
    for day in 1, 2, 3:
        soundfile.write(file := tmp_path / "inbox" / f"2026050{day}_050000.wav", np.zeros(8000), 8000)
        files = MODEL.detect(tmp_path / "inbox", tmp_path / "out").attrs["files"]
        file.unlink()
    assert [file["status"] for file in files] == ["ok"] * 3


def test_conversion_keeps_what_the_metadata_said(tmp_path):
    soundfile.write(file := tmp_path / "bat.wav", beeps(3, 16_000, [(2, 2.2, "high")]), 1600)
    add_guano(file, TE=10, Timestamp="2026-05-01T22:00:00+01:00")
    before = MODEL.detect(tmp_path, tmp_path / "out")
    Verdicts(tmp_path / "out").give(*before.iloc[0, :4], "right")
    to_flac(file)
    pd.testing.assert_frame_equal(MODEL.detect(tmp_path, tmp_path / "out").iloc[:, 1:], before.iloc[:, 1:])
    assert read_verdicts(tmp_path / "out")["expansion"].tolist() == [10]


def test_a_lossy_version_takes_the_place_of_its_original_and_travels_too(project, scanned):
    file = Path("season", NAMES[1])
    soundfile.write(file.with_suffix(".ogg"), *soundfile.read(file))
    file.unlink()
    assert len(detect()) == 4
    copied(project)
    assert (len(detect()), scanned) == (4, ["20260502_050000.ogg"])


def test_files_that_differ_in_a_moment_are_told_apart(tmp_path):
    for site, start_s in ("a", 20), ("b", 40):
        (tmp_path / site).mkdir()
        soundfile.write(tmp_path / site / "0.wav", beeps(60, 8000, [(start_s, start_s + 0.3, "low")]), 8000)
        os.utime(tmp_path / site / "0.wav", (1e9, 1e9))
        found = MODEL.detect(tmp_path / site, tmp_path / "out")
    assert found["start"].round().tolist() == [20, 40]


def test_a_replaced_recording_is_left_out_until_its_sound_returns(project, caplog):
    before, tables, file = outcome(), tables_in(Path("survey")), Path("season", NAMES[0])
    kept = file.read_bytes()
    write_beeps(file, calls=[(2.5, 2.8, "high")])
    assert Detections("survey").stale == {0} and "another sound has replaced" in caplog.text
    assert tymbal.export("survey")[["confirmed", "kept"]].to_numpy().tolist() == [[0, 2]]
    assert len(pd.read_csv("survey/reviewed/history.csv")) == 3 * 2
    assert detect()["label"].tolist() == ["high", "low", "low", "low"]
    file.write_bytes(kept)
    detect()
    assert (outcome(), tables_in(Path("survey"))) == (before, tables)


def test_a_file_that_grew_keeps_the_verdicts_on_its_start(tmp_path):
    whole = beeps(20, 8000, [(1, 1.3, "low"), (15, 15.3, "low")])
    soundfile.write(tmp_path / "a.wav", whole[:80_000], 8000)
    row = MODEL.detect(tmp_path, tmp_path / "out").iloc[0, :4]
    Verdicts(tmp_path / "out").give(*row, "right")
    soundfile.write(tmp_path / "a.wav", whole, 8000)
    MODEL.detect(tmp_path, tmp_path / "out")
    assert queue(tmp_path / "out").sort_values("start")["verdict"].tolist() == ["right", ""]


@pytest.mark.parametrize("seed", range(int(os.environ.get("TYMBAL_TEST_SEEDS", 6))))
def test_counts_and_verdicts_never_change(project, seed):
    rng, expected = random.Random(seed), {row[0]: row for row in outcome()}

    def files():
        return sorted(path for path in Path("season").rglob("*") if path.is_file())

    def free_path(file, turn):
        folder = rng.choice([file.parent, Path("season", f"site {rng.randrange(3)}")])
        folder.mkdir(exist_ok=True)
        path = folder / rng.choice([file.name, f"take {turn}{file.suffix}"])
        return path if not list(folder.glob(f"{path.stem}.*")) else folder / f"take {turn}{file.suffix}"

    for turn in range(30):
        file, here = rng.choice(files()), Path.cwd()
        match rng.choice(["move", "copy", "swap", "flac", "touch", "thin", "travel", "scan", "scan", "judge", "judge"]):
            case "move":
                file.rename(free_path(file, turn))
            case "copy":
                rng.choice([shutil.copy, shutil.copy2])(file, free_path(file, turn))
            case "swap":  # only untimed names: another time would make another recording
                others = [each for each in files() if each.name.startswith("take") and each.suffix == file.suffix]
                if file.name.startswith("take") and (other := rng.choice(others)) != file:
                    spare = file.rename("spare")
                    other.rename(file)
                    spare.rename(other)
            case "flac" if file.suffix == ".wav":
                to_flac(file)
            case "touch":
                os.utime(file, (turn, turn))
            case "thin" if sum(each.read_bytes() == file.read_bytes() for each in files()) > 1:
                file.unlink()
            case "travel":
                os.chdir(here.parent)
                os.chdir(rng.choice([shutil.move, shutil.copytree])(here, here.with_name(f"place {turn}")))
            case "scan":
                assert len(detect(workers=rng.choice([1, 4]))) == 4
                assert outcome() == sorted(expected.values())
                assert len(statuses()) == len(files())
            case "judge" if len(rows := queue("survey")):
                row, verdict = rows.iloc[rng.randrange(len(rows))], rng.choice(["right", "wrong", "unsure"])
                Verdicts("survey").give(row["file"], row["start"], row["end"], row["label"], verdict)
                expected[row["start"]] = (*expected[row["start"]][:3], verdict)
    detect()
    history = pd.read_csv("survey/history.csv").query("label == 'low'")
    confirmed = sum(row[-1] == "right" for row in expected.values())
    assert outcome() == sorted(expected.values())
    assert history[["detections", "confirmed", "listened_s"]].sum().tolist() == [4, confirmed, 12]
    assert history["date"].notna().all()
