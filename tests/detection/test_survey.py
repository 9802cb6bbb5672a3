"""A survey accounts for every file, and survives whatever interrupts it."""

import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pandas as pd
import pytest
import soundfile
from beeps import beep_model, beeps, tables_in, write_beeps, write_season
from links import link_folder

import tymbal
from tymbal._common.errors import SurveyError
from tymbal.data.labels import read_labels
from tymbal.graph import processes
from tymbal.survey import adding
from tymbal.survey.scanning import Scan
from tymbal.survey.verdicts import Verdicts, read_verdicts

MODEL = beep_model()


def test_bad_files_cost_only_themselves(cli, model, tmp_path):
    field = write_season(tmp_path / "field", 20)
    (field / "2.wav").write_text("junk" * 99)
    (field / "5 empty.WAV").touch()
    (field / "._1.wav").write_text("junk")
    done = cli("detect", model, field, tmp_path / "gone.wav", "-o", tmp_path / "out", "--workers", 2)
    files = pd.read_csv(tmp_path / "out" / "files.csv")
    failed = files[files["status"] == "failed"]
    assert (done.status, len(files), files["seconds"].sum()) == (1, 22, 19 * 3)
    assert [
        words in reason for words, reason in zip(["damaged", "empty", "no such"], failed["reason"], strict=True)
    ] == [True] * 3
    detections = pd.read_csv(tmp_path / "out" / "detections.csv")
    assert list(detections)[:5] == ["file", "start", "end", "label", "score"]
    assert detections["file"].tolist() == [str(field / f"{number}.wav") for number in range(20) if number != 2]
    assert "Scanned 19 recordings (57 s). Found 19 detections" in done.out and "2.wav: it is damaged" in done.err


def test_a_recording_with_nothing_in_it_is_recorded_as_analysed(cli, model, tmp_path):
    done = cli("detect", model, write_beeps(tmp_path / "a.wav", calls=()), "-o", tmp_path / "out", "--format", "raven")
    assert (done.status, len(pd.read_csv(tmp_path / "out" / "detections.csv"))) == (0, 0)
    assert pd.read_csv(tmp_path / "out" / "files.csv")[["status", "seconds"]].values.tolist() == [["ok", 3]]


def test_the_number_of_workers_changes_nothing(tmp_path):
    field = write_season(tmp_path / "field", 7)
    write_beeps(field / "0.wav", 60, [(50, 51, "high")])
    for workers in 1, 2, 16:
        MODEL.detect(field, tmp_path / str(workers), workers=workers)
    assert tables_in(tmp_path / "1") == tables_in(tmp_path / "2") == tables_in(tmp_path / "16")


def test_only_new_changed_and_failed_files_are_scanned_again(tmp_path, scanned):
    field = write_season(tmp_path / "field", 6)
    (field / "4.wav").write_text("still being copied")
    MODEL.detect(field, tmp_path / "out")
    for name in "1.wav", "1b.wav", "4.wav":
        write_beeps(field / name, 4, [(3, 3.5, "high")])
    scanned.clear()
    MODEL.detect(field, tmp_path / "out")
    assert sorted(scanned) == ["1.wav", "1b.wav", "4.wav"]
    MODEL.detect(field, tmp_path / "fresh")
    assert tables_in(tmp_path / "out") == tables_in(tmp_path / "fresh")


def test_results_outlast_a_disconnected_drive(tmp_path):
    file = write_beeps(tmp_path / "card" / "a.wav")
    before = MODEL.detect(file, tmp_path / "out")
    file.unlink()
    pd.testing.assert_frame_equal(MODEL.detect(file, tmp_path / "out"), before)
    assert len(MODEL.detect(write_beeps(tmp_path / "other" / "a.wav"), tmp_path / "out")) == 2


def test_a_moved_folder_keeps_its_results_and_verdicts_and_is_not_counted_twice(tmp_path, scanned):
    row = MODEL.detect(write_season(tmp_path / "here" / "field", 3), tmp_path / "out").iloc[1]
    Verdicts(tmp_path / "out").give(row["file"], row["start"], row["end"], row["label"], "right")
    (tmp_path / "here").rename(tmp_path / "there")
    for name in "there", "link":
        if name == "link":
            link_folder(tmp_path / "link", tmp_path / "there")
        files = [str(tmp_path / name / "field" / f"{number}.wav") for number in range(3)]
        assert MODEL.detect(tmp_path / name, tmp_path / "out")["file"].tolist() == files
        assert read_verdicts(tmp_path / "out")["file"].tolist() == files[1:2]
    assert len(scanned) == 3


def test_another_card_with_the_same_names_loses_nothing(tmp_path):
    MODEL.detect(card := write_season(tmp_path / "card", 2), tmp_path / "out", formats=["raven"])
    first = tables_in(tmp_path / "out")
    (tmp_path / "out" / "raven" / "0.Table.1.selections.txt").write_text("mine")
    MODEL.detect(write_season(card, 2, seconds=4), tmp_path / "out")
    aside = tmp_path / "out" / "replaced" / "1"
    assert tables_in(aside) == first != tables_in(tmp_path / "out")
    assert (aside / "raven" / "0.Table.1.selections.txt").read_text() == "mine"


@pytest.mark.parametrize("second_mount", ["card", "other card"])
def test_a_twin_recorders_files_with_equal_names_sizes_and_times_are_scanned(tmp_path, second_mount):
    for mount, label in ("card", "low"), (second_mount, "high"):
        for number in range(3):
            file = write_beeps(tmp_path / mount / f"{number}.wav", calls=[(1, 2, label)])
            os.utime(file, (1e9, 1e9))
        found = MODEL.detect(tmp_path / mount, tmp_path / "out")
        shutil.rmtree(tmp_path / mount)
    assert found["label"].tolist() == ["low"] * 3 * (second_mount != "card") + ["high"] * 3


def test_files_of_earlier_runs_stay_accounted_for_and_apart(cli, model, tmp_path, monkeypatch):
    for site in "ab":
        monkeypatch.chdir(write_season(tmp_path / site, 1))
        (tmp_path / "a" / "bad.wav").touch()
        assert cli("detect", model, ".", "-o", "../out").status == 1
    files = pd.read_csv(tmp_path / "out" / "files.csv")["file"].tolist()
    assert sorted(files) == [str(tmp_path / "a" / "0.wav"), str(tmp_path / "b" / "0.wav"), "bad.wav"]
    assert cli("detect", model, "misspelt", "-o", "other").status == 2


def test_several_channels_are_remarked_on(tmp_path, caplog):
    samples, rate_hz = soundfile.read(mono := write_beeps(tmp_path / "mono.wav"))
    soundfile.write(stereo := tmp_path / "stereo.wav", samples[:, None] * [1, 0.5], rate_hz)
    MODEL.detect(mono)
    MODEL.detect(stereo, channel=2)
    assert "channels" not in caplog.text
    MODEL.detect(stereo)
    assert "stereo.wav have 2 channels" in caplog.text


def test_ctrl_c_keeps_what_was_done(tmp_path, monkeypatch, scanned):
    field = write_season(tmp_path / "field", 10)
    MODEL.detect(field, tmp_path / "unbroken")
    here = adding._on_threads

    def interrupted(*arguments):
        for number, result in enumerate(here(*arguments)):
            if number == 5:
                raise KeyboardInterrupt
            yield result

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(adding, "_on_threads", interrupted)
        MODEL.detect(field, tmp_path / "out", workers=1)
    scanned.clear()
    MODEL.detect(field, tmp_path / "out")
    assert (len(scanned), tables_in(tmp_path / "out")) == (5, tables_in(tmp_path / "unbroken"))


def test_worker_processes_give_the_same_tables_as_threads(tmp_path, monkeypatch):
    field = write_season(tmp_path / "field", 10)
    (field / "8.wav").write_text("junk" * 99)
    shutil.copy(field / "1.wav", field / "9.wav")
    MODEL.detect(field, tmp_path / "threads")
    monkeypatch.setenv("TYMBAL_DEVICE", "cpu")
    monkeypatch.setattr(processes, "_TRIAL_CALLS", 0)
    monkeypatch.setattr(processes, "_FEWEST_LEFT", 0)
    monkeypatch.setattr(Scan, "hear", None)  # so that this process can scan nothing
    MODEL.detect(field, tmp_path / "processes", workers=2)
    assert tables_in(tmp_path / "processes") == tables_in(tmp_path / "threads")


def test_a_kill_and_a_full_disk_lose_nothing(model, tmp_path, scanned):
    field, out = write_season(tmp_path / "field", 300, seconds=8), tmp_path / "out"
    command = [sys.executable, "-m", "tymbal", "detect", model, field, "-o", out, "--workers", "1"]

    def saved():
        try:
            with closing(sqlite3.connect(f"{(out / 'survey.sqlite').as_uri()}?mode=ro", uri=True)) as store:
                return store.execute("SELECT count(*) FROM recordings").fetchone()[0]
        except sqlite3.OperationalError:
            return 0

    with subprocess.Popen(command) as process:
        while not saved() and process.poll() is None:
            time.sleep(0.002)
        process.kill()
    assert process.returncode != 0 and not (out / "detections.csv").exists()
    if sys.platform != "win32":  # which has no limit on the size of a file to stand in for a full disk
        import resource

        room = (out / "survey.sqlite").stat().st_size + 8192
        full = subprocess.run(
            command,
            capture_output=True,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        )
        assert (full.returncode, "free space" in full.stderr, "Traceback" in full.stderr) == (2, True, False)
    MODEL.detect(field, out)
    assert 0 < len(scanned) < 300
    MODEL.detect(field, tmp_path / "unbroken")
    assert tables_in(out) == tables_in(tmp_path / "unbroken")


@pytest.mark.parametrize("change", [{"min_score": 0.9}, {"channel": 1}, {"expansion": 2}, {}])
def test_another_model_or_setting_is_never_mixed_in(tmp_path, change):
    field = write_season(tmp_path / "field", 2)
    MODEL.detect(field, tmp_path / "out")
    before = tables_in(tmp_path / "out")
    with pytest.raises(SurveyError, match=next(iter(change), "another model")):
        (MODEL if change else beep_model(threshold=0.6)).detect(field, tmp_path / "out", **change)
    assert tables_in(tmp_path / "out") == before


def test_a_rate_too_low_for_the_band_is_reported(cli, model, tmp_path):
    for rate_hz in 1200, 4000, 8000:
        write_beeps(tmp_path / "field" / f"{rate_hz}.wav", rate_hz=rate_hz)
    done = cli("detect", model, tmp_path / "field", "-o", tmp_path / "out")
    files = pd.read_csv(tmp_path / "out" / "files.csv")
    assert (done.status, files["status"].tolist(), files["detections"].tolist()) == (
        1,
        ["failed", "narrow", "ok"],
        [0, 1, 1],
    )
    assert "The calls of high lie above" in files["reason"][1] and "cannot hold the model's band" in done.err


def test_slowed_recordings_get_true_times(tmp_path):
    soundfile.write(tmp_path / "slow.wav", beeps(3, 16_000, [(2, 2.2, "high")]), 1600)
    found = MODEL.detect(tmp_path / "slow.wav", expansion=10)
    assert (found["label"].item(), round(found["start"].item()), found.attrs["files"][0]["seconds"]) == ("high", 2, 3)


def test_clock_times_show_their_source_and_can_be_overridden_without_scanning_again(tmp_path, scanned):
    with soundfile.SoundFile(tmp_path / "SITE_20260501_235959.wav", "w", 8000, 1) as file:
        file.comment = "Recorded at 05:00:00 02/05/2026 (UTC+5:30) by AudioMoth"
        file.write(beeps(3, 8000, [(1.77, 2, "low")]))
    write_beeps(tmp_path / "undated.wav")
    for clock, expected, source in [
        ("auto", "2026-05-02T05:00:01.760+05:30", "AudioMoth comment"),
        ("name", "2026-05-02T00:00:00.760", "file name"),
        ("end", "2026-05-02T04:59:58.760+05:30", "AudioMoth comment, taken as the end"),
    ]:
        found = MODEL.detect(tmp_path, tmp_path / "out", clock=clock)
        assert (found["time"][0], found.attrs["files"][0]["time_source"]) == (expected, source)
        assert pd.isna(found["time"][1])
    assert len(scanned) == 2


def test_gaps_in_a_triggered_recording_are_not_listening_time(shared):
    (file,) = MODEL.detect(shared / "samples/audiomoth/AudiomothNoBatCalls.WAV").attrs["files"]
    assert (file["seconds"], round(file["listened_s"], 2), "triggered" in file["reason"]) == (10, 0.1, True)


@pytest.mark.parametrize("labels", [("=1+1", 'Сойка, "juv"'), ("NA", "007")])
def test_every_format_reads_back_as_the_same_events(tmp_path, labels):
    calls = [(0.5, 1, "low"), (0.8, 2, "high")]
    for name in "site 1/a.wav", "site 2/a.wav", "site 2/b [1].flac":
        write_beeps(tmp_path / "field" / name, calls=calls)
    out = tmp_path / "out"
    found = beep_model(labels).detect(tmp_path / "field", out, formats=["parquet", "raven", "audacity"])
    columns = ["file", "start", "end", "label"]
    expected = found[columns].values.tolist()
    assert found["label"].tolist() == [*labels] * 3
    assert pd.read_parquet(out / "detections.parquet")[columns].values.tolist() == expected
    assert read_labels(out / "detections.csv")[columns].values.tolist() == expected
    assert read_labels(out / "raven" / "site 2" / "a.Table.1.selections.txt")[columns].values.tolist() == expected[2:4]
    (out / "audacity" / "site 1" / "a.txt").rename(tmp_path / "field" / "site 1" / "a.txt")
    assert read_labels(tmp_path / "field" / "site 1")[columns].values.tolist() == expected[:2]
    assert "\n=" not in (out / "detections.csv").read_text(encoding="utf-8").replace(",", "\n")


def test_a_table_that_the_user_edited_is_left_alone_and_new_files_get_theirs(tmp_path):
    field = write_season(tmp_path / "field", 2)
    MODEL.detect(field, tmp_path / "out", formats="audacity")
    (tmp_path / "out" / "audacity" / "0.txt").write_text("mine")
    write_beeps(field / "0.flac")
    MODEL.detect(field, tmp_path / "out")
    assert sorted(path.name for path in (tmp_path / "out" / "audacity").iterdir()) == ["0.flac.txt", "0.txt", "1.txt"]
    assert (tmp_path / "out" / "audacity" / "0.txt").read_text() == "mine"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows such names")
def test_a_name_that_is_not_unicode_is_scanned_once(tmp_path, scanned):
    write_beeps(tmp_path / "a.wav").rename(tmp_path / os.fsdecode(b"for\xeat.wav"))
    for _ in range(2):
        assert len(MODEL.detect(tmp_path, tmp_path / "out")) == 1
    assert len(scanned) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--min-score 50", "from 0 to 1"),
        ("--min-score nan", "from 0 to 1"),
        ("--overlap 1.5", "share of the window"),
        ("--workers 0", "Give from 1"),
        ("--format ravn", "Did you mean 'raven'"),
        ("-o {tmp}/taken", "would be lost"),
        ("-o {tmp}/damaged", "damaged"),
        ("-o {tmp}/a.wav", "cannot be written"),
    ],
)
def test_bad_options_get_a_message(cli, model, tmp_path, arguments, cause):
    for name in "taken/files.csv", "damaged/survey.sqlite":
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text("my own notes " * 99)
    words = [word.format(tmp=tmp_path) for word in arguments.split()]
    done = cli("detect", model, write_beeps(tmp_path / "a.wav"), "-o", tmp_path / "out", *words)
    assert (done.status, done.out, cause in done.err) == (2, "", True)


def test_an_events_model_scans_without_the_heavy_libraries(cli_without, model, tmp_path):
    absent = ["torch", "pandas", "scipy", "numba", "sklearn", "matplotlib", "av", "distributed", "pyarrow"]
    arguments = ["detect", model, write_beeps(tmp_path / "a.wav"), "-o", tmp_path / "out"]
    assert "Found 1 detection." in cli_without(absent, *arguments).out
    assert '"tymbal[parquet]"' in cli_without(absent, *arguments, "--format", "parquet").err
    assert tymbal.load(model).predict(tmp_path / "a.wav")["label"].item() == "low"
