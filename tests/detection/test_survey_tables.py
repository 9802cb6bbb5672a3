"""A survey's files: who may write them, what they may replace, and how other programs show them."""

import csv
import sys
import threading

import numpy as np
import pandas as pd
import pytest
import soundfile
from beeps import add_guano, beep_model, beeps, write_beeps, write_season, write_triggered

import tymbal
from tymbal._common.errors import SurveyError
from tymbal.data.labels import read_labels
from tymbal.survey import adding
from tymbal.survey.decimals import as_decimals

MODEL = beep_model()
RAVEN, AUDACITY = "raven/dawn.Table.1.selections.txt", "audacity/dawn.txt"


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", [RAVEN, AUDACITY])
def test_a_users_own_annotations_are_never_replaced(tmp_path, name, caplog):
    MODEL.detect(write_beeps(tmp_path / "field" / "dusk.wav").parent, out := tmp_path / "out")
    write_beeps(tmp_path / "field" / "dawn.wav")
    (out / name).parent.mkdir()
    (out / name).write_text("mine")
    for _ in range(2):
        MODEL.detect(tmp_path / "field", out)
    assert (out / name).read_text() == "mine" and ".new.txt" in caplog.text
    assert "low" in (out / name).with_suffix(".new.txt").read_text()


@pytest.mark.parametrize("name", ["detections.csv", "history.csv", "report.html"])
def test_an_edited_table_stays_and_the_new_one_goes_beside_it(tmp_path, cli, model, name):
    cli("detect", model, write_season(tmp_path / "field", 1), "-o", out := tmp_path / "out")
    (out / name).write_text(edited := (out / name).read_text() + "my note")
    done = cli("detect", model, write_season(tmp_path / "field", 2), "-o", out)
    assert (done.status, (out / name).read_text(), name.replace(".", ".new.") in done.err) == (0, edited, True)
    assert len(pd.read_csv(done.out.split("See ")[1].split(" and ")[0])) == 2


def test_a_second_writer_is_refused_while_the_first_is_on_its_first_file(tmp_path, monkeypatch):
    field, scan, started, go_on = (
        write_season(tmp_path / "field", 2),
        adding.scan_recording,
        *[threading.Event() for _ in "ab"],
    )
    monkeypatch.setattr(adding, "scan_recording", lambda *given: (started.set(), go_on.wait(60), scan(*given))[2])
    first = threading.Thread(target=MODEL.detect, args=[field, tmp_path / "out"])
    first.start()
    try:
        assert started.wait(60)
        with pytest.raises(SurveyError, match="another tymbal is writing"):
            beep_model(("owl", "wren")).detect(field, tmp_path / "out")
        assert tymbal.export(tmp_path / "out").empty  # reading goes on
    finally:
        go_on.set()
        first.join()
    assert pd.read_csv(tmp_path / "out" / "detections.csv")["label"].tolist() == ["low", "high"]


def test_with_nothing_new_nothing_is_written(tmp_path):
    field = write_season(tmp_path / "field", 3)
    (field / "junk.wav").write_text("junk")
    MODEL.detect(field, out := tmp_path / "out", formats=["raven", "audacity", "parquet"])
    before = stamps(out)
    MODEL.detect(field, out)
    assert [path.name for path, stamp in stamps(out).items() if before[path] != stamp] == ["survey.sqlite"]
    write_beeps(field / "new.wav")
    MODEL.detect(field, out)
    assert stamps(out / "raven").items() > {path: before[path] for path in before if "raven" in path.parts}.items()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows allows no such names")
def test_an_odd_name_costs_nothing(tmp_path, cli, model):
    names = [
        "x" * 245 + ".wav",
        "x" * 244 + "y.wav",
        "é" * 120 + ".wav",
        "a\rb.wav",
        "a\nb.wav",
        'a,"b".wav',
        "con.wav",
    ]
    for name in names:
        write_beeps(tmp_path / "field" / name)
    for _ in range(2):
        assert cli("detect", model, tmp_path / "field", "-o", tmp_path / "out", "--format", "raven").status == 0
    assert len(list((tmp_path / "out" / "raven").iterdir())) == len(names)
    tymbal.review.Verdicts(tmp_path / "out").give(*MODEL.detect(tmp_path / "field" / "a\rb.wav").iloc[0, :4], "right")
    assert cli("export", tmp_path / "out", "--clips", 9).status == 0
    for table, rows in {"detections": names, "files": names, "reviewed/verdicts": ["a\rb.wav"]}.items():
        with (tmp_path / "out" / f"{table}.csv").open(newline="", encoding="utf-8-sig") as file:
            assert sorted(row["file"] for row in csv.DictReader(file)) == sorted(
                str(tmp_path / "field" / n) for n in rows
            )


def slowed(path):
    soundfile.write(path, beeps(3, 16_000, [(2, 2.2, "high")]), 1600)
    return add_guano(path, TE=10)


def triggered(path):
    return write_triggered(path, beeps(1, 8000), 625, beeps(2, 8000, [(1, 1.2, "high")], seed=1))


@pytest.mark.parametrize(("write", "true_s"), [(slowed, 2), (triggered, 22)])
@pytest.mark.parametrize("folder", [".", "reviewed"])
def test_boxes_lie_on_the_calls_as_raven_and_audacity_show_them(tmp_path, write, true_s, folder):
    file = write(tmp_path / "dawn.wav")
    found = MODEL.detect(file, tmp_path / "out", formats=["raven", "audacity"])
    tymbal.export(tmp_path / "out")
    assert found["start"].item() == pytest.approx(true_s, abs=0.15)
    samples, stored_hz = soundfile.read(file)  # as those programs read it
    loud_s = (abs(samples) > 0.1).nonzero()[0][[0, -1]] / stored_hz
    pitch_hz = abs(np.fft.rfft(samples)).argmax() * stored_hz / len(samples)
    out = tmp_path / "out" / folder
    boxes = [pd.read_csv(out / name, sep="\t").iloc[0, 3:7].tolist() for name in (RAVEN, "detections.selections.txt")]
    times, band = (line.split("\t") for line in (out / AUDACITY).read_text().splitlines())
    for start_s, end_s, low_hz, high_hz in [*boxes, map(float, [*times[:2], *band[1:]])]:
        assert start_s <= loud_s[0] < loud_s[1] <= end_s < start_s + 2 * (loud_s[1] - loud_s[0])
        assert low_hz < pitch_hz < high_hz <= stored_hz / 2
    read = read_labels(out / RAVEN)[["start", "end", "low_hz", "high_hz"]]
    assert read.to_numpy() == pytest.approx(found[[*read]].to_numpy(), abs=1e-3)


def test_one_raven_table_covers_all_the_recordings(tmp_path):
    field = write_season(tmp_path / "field", 2)
    write_beeps(field / "0 quiet.wav", calls=())
    slowed(field / "0 slowed.wav")
    found = MODEL.detect(field, tmp_path / "out")
    tymbal.export(tmp_path / "out")
    table = pd.read_csv(path := tmp_path / "out" / "reviewed" / "detections.selections.txt", sep="\t")
    assert (table["Begin Time (s)"] - table["File Offset (s)"]).round(6).tolist() == [0, 30, 33]
    assert read_labels(path)[["file", "start"]].round(4).equals(found[["file", "start"]].round(4))


@pytest.mark.parametrize("most", [1, 4, 6, 9])
def test_numbers_are_written_as_python_would(most):
    rng = np.random.default_rng(0)
    values = (rng.normal(size=3000) * 10.0 ** rng.integers(-7, 9, 3000)).tolist()
    assert as_decimals(values, most) == [f"{value:z.{most}f}".rstrip("0").removesuffix(".") for value in values]
    assert as_decimals([], most) == []
