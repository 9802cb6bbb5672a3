"""Corrections to the recorders' clocks and zones."""

import shutil
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import pandas as pd
import pytest
from beeps import beep_model, write_beeps

from tymbal._common.errors import SurveyError
from tymbal.data.clips import clips_in
from tymbal.survey.request import Request
from tymbal.survey.store import Survey

MODEL = beep_model()
NORTH, SOUTH = "season/north/20240330_233000.wav", "season/south/20240331_233000Z.wav"


@pytest.fixture(autouse=True)
def season(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for start_s, name in enumerate([NORTH, SOUTH]):
        Path(name).parent.mkdir(parents=True)
        write_beeps(Path(name), 2, [(start_s, start_s + 0.5, "low")])


def starts(audio="season", **options):
    with MODEL.survey(clips_in(audio), "survey", Request(**options)):
        return pd.read_csv("survey/files.csv")["start_time"].tolist()


def test_shifts_last_add_up_by_site_and_can_be_undone():
    plain = starts()
    assert starts(clock_shift="north=+1h") == starts() == ["2024-03-31T00:30:00", plain[1]]
    assert set(pd.read_csv("survey/history.csv")["date"]) == {"2024-03-31"}
    assert pd.read_csv("survey/detections.csv")["time"][0].startswith("2024-03-31T00:30:00")
    assert pd.read_csv("survey/files.csv")["time_source"].tolist() == ["file name, plus 1:00:00", "file name"]
    assert starts(clock_shift=timedelta(seconds=-90)) == ["2024-03-31T00:30:00", "2024-03-31T23:28:30+00:00"]
    assert starts(clock_shift=["0", "north=0"]) == plain


def test_zones_are_stated_and_converted_across_summer_time(caplog):
    assert starts(time_zone="Europe/Berlin") == ["2024-03-30T23:30:00", "2024-04-01T01:30:00+02:00"]
    assert "--clock-zone" in caplog.text
    assert starts(clock_zone={"north": "UTC"}) == ["2024-03-31T00:30:00+01:00", "2024-04-01T01:30:00+02:00"]
    assert starts(clock_zone="UTC-3:30", time_zone="") == ["2024-03-30T23:30:00+00:00", "2024-03-31T23:30:00-03:30"]


def test_a_misspelt_site_is_named(caplog):
    starts(clock_shift="nort=1h")
    assert "Did you mean 'north'" in caplog.text


@pytest.mark.parametrize(
    "options",
    [
        *({"clock_shift": shift} for shift in ["1", "1:30", 3600, "999999d"]),
        *({"clock_zone": zone} for zone in ["Europe/Berlin", "UTC+15"]),
        *({"time_zone": zone} for zone in ["Europe", "../x", "Mars/Olympus"]),
    ],
    ids=str,
)
def test_what_is_no_correction_is_refused_before_the_scan(options):
    with pytest.raises(SurveyError, match=r"[Gg]ive"):
        starts(**options)
    assert not Path("survey").exists()


@pytest.mark.parametrize("audio", ["season", "copy"])
def test_a_start_that_was_misread_from_a_name_is_put_right_and_counted_once(audio):
    Path(NORTH).rename("season/north/20240330_233000_20240331_003000.wav")
    right = starts()
    with Survey(Path("survey")) as survey:
        survey.put(replace(survey.recordings()[0], start_time=datetime(2024, 3, 31, 0, 30)))
        survey.commit()
    if audio == "copy":
        shutil.copytree("season", "copy")
        shutil.rmtree("season")
    assert starts(audio, clock="name") == right


def test_only_tables_with_accents_get_a_byte_order_mark():
    starts()
    assert Path("survey/detections.csv").read_bytes().startswith(b"file,")
    Path("season/south").rename("season/sör")
    starts()
    for name, first in {"detections": "file", "files": "file", "history": "site"}.items():
        path = Path(f"survey/{name}.csv")
        assert path.read_bytes().startswith(f"\ufeff{first},".encode())
        assert pd.read_csv(path).columns[0] == first and set(pd.read_csv(path)["site"]) == {"north", "sör"}
