"""Where and when: sites, dates, effort and true zeros."""

import math
import shutil
import subprocess
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from beeps import add_guano, beep_model, beeps, write_beeps, write_triggered

import tymbal
from tymbal.data.events import EVENT
from tymbal.survey import results
from tymbal.survey.history import count_history
from tymbal.survey.recording import Recording, SurveyInfo
from tymbal.survey.store import Findings, Survey

MODEL = beep_model()


def history(folder):
    return pd.read_csv(folder / "history.csv", keep_default_na=False).to_numpy().tolist()


@pytest.fixture
def season(tmp_path):
    write_beeps(tmp_path / "season/north/Data/20260501_235958.wav", 6, [(1, 1.3, "low"), (4, 4.3, "low")])
    write_beeps(tmp_path / "season/north/Data/20260504_050000.wav", calls=())
    write_beeps(tmp_path / "season/south/20260502/050000.WAV", rate_hz=4000)
    return tmp_path / "season"


def test_history_has_true_zeros_and_no_row_without_effort(season, tmp_path):
    write_beeps(season / "south" / "undated.wav", calls=[(1, 2, "high")])
    (season / "south" / "20260503_050000.wav").write_text("junk")
    found = MODEL.detect(season, out := tmp_path / "out")
    tymbal.review.Verdicts(out).give(*found.iloc[1, :4], "right")
    MODEL.detect(season, out)
    assert (out / "history.csv").read_text().startswith("site,date,label,detections,confirmed,listened_s\n")
    assert history(out) == [
        ["north", "2026-05-01", "low", 1, 0, 2],
        ["north", "2026-05-01", "high", 0, 0, 2],
        ["north", "2026-05-02", "low", 1, 1, 4],
        ["north", "2026-05-02", "high", 0, 0, 4],
        ["north", "2026-05-04", "low", 0, 0, 3],
        ["north", "2026-05-04", "high", 0, 0, 3],
        ["south", "2026-05-02", "low", 1, 0, 3],
        ["south", "", "low", 0, 0, 3],
        ["south", "", "high", 1, 0, 3],
    ]
    assert [*found] == ["file", "start", "end", "label", "score", "time", "site", "low_hz", "high_hz"]


def test_dates_become_nights_and_stay_so(season, tmp_path, cli, model, scanned):
    for options in [[], ["--day-starts", "12:00", "--site-by", "season/(.)"], []]:
        cli("detect", model, season, "-o", tmp_path / "out", *options)
    assert [row for row in history(tmp_path / "out") if row[2] == "low"] == [
        ["n", "2026-05-01", "low", 2, 0, 6],
        ["n", "2026-05-03", "low", 0, 0, 3],
        ["s", "2026-05-01", "low", 1, 0, 3],
    ]
    cli("detect", model, season, "-o", tmp_path / "out", "--day-starts", "00:00", "--site-by", "")
    assert (len(history(tmp_path / "out")), history(tmp_path / "out")[0][0], len(scanned)) == (7, "north", 3)


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--day-starts", "noon", "such as 12:00"),
        ("--day-starts", "24:00", "such as 12:00"),
        ("--site-by", "(plot", "not a regular expression"),
        ("--site-by", r"plot\d", "finds nothing"),
    ],
)
def test_a_mistaken_option_is_refused_before_any_work(season, tmp_path, cli, model, option, value, cause):
    done = cli("detect", model, season, "-o", tmp_path / "out", option, value)
    assert (done.status, cause in done.err, (tmp_path / "out" / "survey.sqlite").exists()) == (2, True, False)


@pytest.mark.parametrize(
    "sites",
    [
        {"pond/a.wav": "pond", "007/a.wav": "007", "Mayfield/a.wav": "Mayfield", "ridge/12/a.wav": "12"},
        {f"pond/{part}/a.wav": "pond" for part in ["Data", "data2", "20260501", "2026-05", "2026/05/01", "May 2026"]},
        {f"pond/{part}/a.wav": "pond" for part in ["01.05.2026", "20260501-20260514", "20260501_STUDY [-27.4 153.0]"]},
        {"2026-05-01/pond/Data/a.wav": "pond", "2026-06-01/pond/b.wav": "pond"},
        {"visit 1/pond/20260501_050000.wav": "pond", "visit 2/pond/20260601_050000.wav": "pond"},
        {"east/1/20260501_050000.wav": "east/1", "west/1/20260501_050000.wav": "west/1", "west/2/a.wav": "2"},
    ],
)
def test_the_site_is_the_folder_less_dates_and_card_folders(tmp_path, sites):
    for seed, name in enumerate(sites):
        write_beeps(tmp_path / "season" / name, 2 + seed)
    found = MODEL.detect(tmp_path / "season", tmp_path / "out")
    assert dict(zip(found["file"], found["site"], strict=True)) == {
        str(tmp_path / "season" / n): s for n, s in sites.items()
    }


def test_without_such_a_folder_the_site_is_the_recorder(tmp_path):
    add_guano(write_beeps(tmp_path / "2026-05-01" / "Data" / "a.wav"), Serial="SMU0042")
    add_guano(write_beeps(tmp_path / "pond" / "Data" / "b.wav"), Serial="SMU0043")
    assert MODEL.detect(tmp_path, tmp_path / "out")["site"].tolist() == ["SMU0042", "pond"]


def test_a_triggered_recorders_effort_falls_on_the_date_that_it_recorded(tmp_path):
    write_triggered(tmp_path / "pond" / "20260501_235950T.wav", beeps(1, 8000), 625, beeps(2, 8000, seed=1))
    MODEL.detect(tmp_path / "pond", tmp_path / "out")
    assert [row[-1] for row in history(tmp_path / "out") if row[2] == "low"] == pytest.approx([1, 2], abs=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_history_matches_a_count_minute_by_minute(seed, monkeypatch):
    monkeypatch.setattr(results, "_EVENTS_AT_ONCE", 7)
    rng, effort, heard = np.random.default_rng(seed), Counter(), Counter()
    late = timedelta(minutes=int(rng.integers(1440)))
    info = SurveyInfo(
        settings={}, recipe="", classes=["a", "b"], thresholds=[0, 0], bands_hz=[], day_starts_s=late.seconds
    )
    with Survey(None, info) as survey:
        for number in range(30):
            site, unheard = f"site{rng.integers(3)}", (1,) * int(rng.random() < 0.3)
            start, minutes = (
                datetime(2026, 5, 1) + timedelta(minutes=int(rng.integers(9 * 1440))),
                rng.choice([1, 700, 3000]),
            )
            times = np.sort(rng.uniform(0, 60 * minutes, rng.integers(6)))
            events = np.array([(at, at + 1, rng.integers(2), 1, np.nan, np.nan) for at in times], EVENT)
            facts = {"seconds": 60.0 * minutes, "listened_s": 60.0 * minutes, "start_time": start, "unheard": unheard}
            survey.put(
                Recording(str(Path(f"/{site}/{number}")), str(number), id=str(number), status="ok", **facts),
                Findings(events),
            )
            for minute in range(minutes):
                date = str((start - late + timedelta(minutes=minute)).date())
                effort.update({(site, date, label): 60 for label in "ab"[: 2 - len(unheard)]})
            for at, _, label, *_ in events.tolist():
                heard[site, str((start - late + timedelta(seconds=at)).date()), "ab"[label]] += label not in unheard
        _, *rows = count_history(results.Results.of(survey)).rows(info.classes)
    assert sorted(rows) == sorted((*key, heard[key], 0, seconds) for key, seconds in effort.items())


def test_the_export_has_a_site_by_date_matrix_for_each_species(season, tmp_path):
    found = MODEL.detect(season, out := tmp_path / "out")
    tymbal.review.Verdicts(out).give(*found.iloc[0, :4], "wrong")
    tymbal.export(out)
    header = "site,2026-05-01,2026-05-02,2026-05-04\n"
    assert (out / "reviewed/occupancy/low.csv").read_text() == header + "north,0,1,0\nsouth,NA,1,NA\n"
    assert (out / "reviewed/occupancy/high.csv").read_text() == header + "north,0,0,0\nsouth,NA,NA,NA\n"
    hours = pd.read_csv(out / "reviewed/effort/low.csv", index_col="site").to_numpy() * 3600
    assert hours == pytest.approx(np.array([[2, 4, 3], [math.nan, 3, math.nan]]), abs=0.01, nan_ok=True)


def test_unmarked_takes_the_matrix_as_it_is(season, tmp_path):
    def in_r(code):
        return subprocess.run(["Rscript", "-e", code], cwd=tmp_path, capture_output=True, text=True)

    if not shutil.which("Rscript") or in_r("library(unmarked)").returncode:
        pytest.skip("R with the package unmarked is not installed")
    MODEL.detect(season, tmp_path / "out")
    tymbal.export(tmp_path / "out")
    y, hours = (f"read.csv('out/reviewed/{kind}/low.csv', row.names = 1)" for kind in ("occupancy", "effort"))
    fit = f"library(unmarked); fit <- occu(~1 ~1, unmarkedFrameOccu({y}, obsCovs = list(hours = {hours})))"
    assert in_r(f"{fit}; cat(t(getY(fit@data)), sampleSize(fit))").stdout == "1 1 0 NA 1 NA 2"
