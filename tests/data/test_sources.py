"""With no groups given, they are inferred from names and metadata."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from signals import tone

import tymbal
from tymbal.audio import Header
from tymbal.data.sources import infer_groups

NIGHT = datetime(2024, 9, 3, 22)


def inferred(stems, labels, headers=None):
    return infer_groups(stems, labels, headers or [None] * len(stems), np.arange(len(stems)), pd.Series(labels))


def numbered(groups):
    return pd.factorize(pd.Series(groups).replace("", None))[0].tolist()


@pytest.mark.parametrize(
    "name",
    [
        "rec0{source}_00{take}",
        "rec0{source}-part{take}",
        "Rec {source} ({take})",
        "rec{source}_{take}.0_{take}.5",
        "rec{source}_{take}000_{take}500",
        "rec{source}_{take}_{label}",
        "{label}_site{source}_{take}",
        "site{source}_{code}_{take}",
        "0.9{take}1_{take}_dawn_{source}_{take}.0s_9.0s",
        "0.9{take}1_{take}_dawn{source}",
        "{take} XC12345{source} - {label}",
        "{source}-10003{source}-{letter}-0",
    ],
)
def test_names_that_show_their_recording(name):
    clips = [(source, take, ["owl", "jay"][take % 2]) for source in range(3) for take in range(4)]
    stems = [name.format(source=s, take=t, label=c, code=c[::-1], letter="ABCD"[t]) for s, t, c in clips]
    found = inferred(stems, [label for *_, label in clips])
    assert (numbered(found.groups), found.kinds, found.divided) == ([s for s, *_ in clips], ["file name"], [])


@pytest.mark.parametrize(
    "name", ["{label}_{n:03}", "{code}-{n}", "clip_{n}", "{label} ({n})", "{n:04}", "2024_{label}_{n}"]
)
def test_names_that_only_count_make_no_groups(name):
    labels = ["tawny owl", "barn owl"] * 10
    found = inferred([name.format(label=c, code=c[:2] + "ow", n=n // 2) for n, c in enumerate(labels)], labels)
    assert not any(found.groups) and not found.kinds


def test_a_class_from_one_source_stays_testable_and_is_named():
    found = inferred([f"rec{n // 3}_{n}" for n in range(9)], ["jay"] * 6 + ["owl"] * 3)
    assert (numbered(found.groups), found.divided) == ([0, 0, 0, 1, 1, 1, -1, -1, -1], ["owl"])


@pytest.mark.parametrize(
    ("kind", "recorders", "apart"),
    [("recorder", 3, timedelta(0)), ("day", 1, timedelta(days=1)), ("hour", 1, timedelta(hours=1))],
)
def test_the_coarsest_source_that_can_be_split_is_taken(kind, recorders, apart):
    starts = [NIGHT + n // 4 * apart + timedelta(minutes=n % 4 * (1 if kind == "hour" else 60)) for n in range(12)]
    headers = [Header(8000, 1, 1, start, "GUANO", serial=f"S{n // 4 % recorders}") for n, start in enumerate(starts)]
    found = inferred([*map(str, range(12))], ["owl", "jay"] * 6, headers)
    assert (numbered(found.groups), found.kinds) == ([n // 4 for n in range(12)], [kind])


def test_a_recording_stays_whole_when_its_classes_need_different_kinds_of_group():
    days = [0, 0, 0, 0, 0, 0, 1, 2, 3, 4]
    headers = [Header(8000, 1, 1, NIGHT + timedelta(days=day), "GUANO") for day in days]
    stems = [f"rec{source}_{n}" for n, source in enumerate([0, 0, 1, 1, 0, 0, 2, 3, 4, 5])]
    found = inferred(stems, ["owl"] * 4 + ["jay"] * 6, headers)
    assert numbered(found.groups)[:6] == [0, 0, 1, 1, 0, 0]


def written(folder, names):
    for n, name in enumerate(names):
        (own := folder / ["owl", "jay"][n % 2]).mkdir(exist_ok=True)
        soundfile.write(own / f"{name}.wav", tone(900, 0.1, 8000, seed=n), 8000)
    return folder


def test_time_stamps_count_and_catalogue_numbers_do_not(tmp_path_factory):
    def groups(names):
        return tymbal.inspect(written(tmp_path_factory.mktemp("data"), names)).clips["group_id"].nunique()

    assert groups([f"2024090{1 + n // 4}_2{n % 4}0000" for n in range(12)]) == 3
    assert groups([f"5E8{2 * (n // 4)}000{'ABCD'[n % 4]}" for n in range(12)]) == 3
    assert groups([f"6{n // 8}01800{'12345GAB'[n % 8]}" for n in range(24)]) == 24


def test_inferred_groups_are_announced_kept_whole_and_yield_to_the_users(tmp_path, cli):
    folder = written(tmp_path, [f"rec{n // 4}_{n}" for n in range(12)])
    done = cli("evaluate", folder)
    pair = f"{Path('jay/rec0_1.wav')} goes with {Path('jay/rec0_3.wav')}"
    assert f"inferred by file name: {pair}" in done.err and "--group-by .+" in done.err
    assert "12 clips in 3 groups, by 3-fold" in done.out and "groups inferred by file name" in done.out
    assert "2 classes in 3 groups" in done.err
    table = tymbal.inspect(folder).clips[["file", "label"]]
    given = [table.assign(group=["x", "x", *[""] * 10]), table.assign(fold=table.index % 2)]
    assert [tymbal.inspect(rows).clips["group_id"].nunique() for rows in given] == [11, 12]
    assert tymbal.inspect(folder, group_by=".+").clips["group_id"].nunique() == 12
