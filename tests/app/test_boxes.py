"""Boxes are kept as Raven tables that `train` reads, and the user's own files stay as they are."""

import math
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import tymbal
from tymbal.app.boxes import Box
from tymbal.app.labelling import Labels
from tymbal.app.listing import Listing
from tymbal.app.looking import look, own_labels
from tymbal.data.marks import event_roll
from tymbal.review.serving import OutOfDate

NORTH, SOUTH = "season/north/20260501_050000.wav", "season/south/20260501_050000.wav"
WREN, CHECKED = Box(1.25, 2.0, 3000.0, 5000.5, "wren"), Box(0.0, 4.0, 0.0, 11025.0, "background")


def change(project, name, removed=(), added=()):
    return Labels(project).change(Listing(project).entry(name), removed, added)[1]


def boxes(project, name):
    return Labels(project).boxes(Listing(project).entry(name))


def said_of(data, moments, **reading):
    """What training is told of the wren at these moments of the first recording."""
    moments = np.array(moments)
    return event_roll(tymbal.read_data(data, **reading).table["marks"][0], ["wren"], moments, moments + 0.1)[:, 0]


def test_train_reads_the_tables_and_unchecked_time_says_nothing(project):
    assert change(project, NORTH, added=[WREN, CHECKED]) == [CHECKED, WREN] and not boxes(project, SOUTH)
    (table,) = (project.folder / "boxes").iterdir()
    header, *rows = (line.split("\t") for line in table.read_text(encoding="utf-8").splitlines())
    cells = dict(zip(header, rows[1], strict=True))
    assert [cells[name] for name in ("Begin Time (s)", "High Freq (Hz)", "Annotation")] == ["1.25", "5000.5", "wren"]
    for said in said_of(table.parent, [1.5, 3, 8], partial=True), said_of(Labels(project).rows(), [1.5, 3, 8]):
        np.testing.assert_array_equal(said, [1, 0, math.nan])
    assert change(project, NORTH, [WREN, CHECKED]) == [] and not table.exists()


def test_a_slowed_recording_s_table_is_as_raven_shows_it(project):
    project.set_options({"expansion": 10})
    bat = Box(0.125, 0.2, 30_000.0, 50_000.0, "bat")
    assert change(project, NORTH, added=[bat]) == [bat]
    (table,) = (project.folder / "boxes").iterdir()
    assert "\t1.25\t2\t3000\t5000\t" in table.read_text(encoding="utf-8")
    assert Labels(project).rows()[["start", "high_hz"]].to_numpy().tolist() == [[0.125, 50_000]]


@pytest.mark.parametrize("label", ["=SUM(A1)", '"Willow" warbler', "007", "<b>鶯</b>, 'x'", "['a', 'b']"])
def test_any_name_comes_back_as_it_was(project, label):
    assert change(project, NORTH, added=[WREN._replace(label=label)])[0].label == label


@pytest.mark.parametrize(
    "box",
    [WREN._replace(start=3), WREN._replace(start=99, end=100), WREN._replace(label="a\0"), WREN._replace(low_hz=6e3)],
)
def test_an_impossible_box_is_refused(project, box):
    with pytest.raises(tymbal.TymbalError):
        change(project, NORTH, added=[WREN, box])
    assert not boxes(project, NORTH)


def test_two_tabs_add_up_and_neither_overwrites_the_other(project):
    moved = WREN._replace(start=1.0)
    change(project, NORTH, added=[WREN])
    change(project, NORTH, [WREN], [moved])
    with pytest.raises(OutOfDate):
        change(project, NORTH, [WREN], [WREN._replace(label="owl")])
    assert change(project, NORTH, added=[CHECKED]) == [CHECKED, moved]


def test_own_labels_are_edited_in_a_copy(project, season):
    own = season / "calls.csv"
    own.write_text("file,label,start,end\n" + "".join(f"{n[7:]},wren,1,2\n" for n in (NORTH, SOUTH)), encoding="utf-8")
    before = {path: path.read_bytes() for path in season.rglob("*.*")}
    project.add("labels", own)
    look(project)
    whole, call = boxes(project, NORTH)
    assert (whole[:2], whole.label, call) == ((0, 12), "background", (1, 2, 0, 11025, "wren"))
    change(project, NORTH, [call], [call._replace(label="owl")])
    assert {each["label"]: each["calls"] for each in Labels(project).counts()} == {"background": 1, "owl": 1, "wren": 1}
    assert change(project, SOUTH, boxes(project, SOUTH)) == []
    assert Labels(project).rows(own_labels(project.settings())[0])["label"].tolist() == ["background", "owl"]
    assert before == {path: path.read_bytes() for path in season.rglob("*.*")}


def test_boxes_follow_their_sound_and_not_its_name(project, season):
    change(project, NORTH, added=[WREN])
    moved = season.rename(season.with_name("disk"))
    (moved / "north").rename(moved / "east")
    (moved / "south").rename(moved / "north")
    project.remove("recordings", season)
    project.add("recordings", moved)
    look(project)
    assert boxes(project, "disk/east/20260501_050000.wav") == [WREN]
    assert not boxes(project, "disk/north/20260501_050000.wav")
    assert [clip.source for clip in tymbal.read_data(project.folder / "boxes").clips] == [*moved.glob("east/*")]

    soundfile.write(next(moved.glob("east/*")), np.linspace(0, 0.1, 99_000), 22_050)
    look(project)
    assert "the boxes in 1 table" in Listing(project).findings()["recordings"]["problems"][0]
    with pytest.raises(tymbal.TymbalError, match="no labels yet"):
        Labels(project).rows()


def test_boxes_follow_a_renamed_file_unless_two_hold_its_sound(project, season):
    change(project, NORTH, added=[WREN])
    renamed = (season.parent / NORTH).rename(season / "north" / "dawn.wav")
    copy = Path(shutil.copy(renamed, season / "south" / "dusk.wav"))
    look(project)
    assert "the boxes in 1 table" in Listing(project).findings()["recordings"]["problems"][-1]
    copy.unlink()
    look(project)
    assert boxes(project, "season/north/dawn.wav") == [WREN] and not boxes(project, SOUTH)
    assert [clip.source for clip in tymbal.read_data(project.folder / "boxes").clips] == [renamed]


def test_a_table_that_was_added_to_in_raven_is_kept(project):
    change(project, NORTH, added=[WREN])
    change(project, NORTH, added=[CHECKED])
    assert not (project.folder / "replaced").exists()
    (table,) = (project.folder / "boxes").iterdir()
    lines = zip(table.read_text(encoding="utf-8").splitlines(), ["Notes", "windy", "far off"], strict=True)
    table.write_text(edited := "".join(f"{line}\t{note}\n" for line, note in lines), encoding="utf-8")
    labels = Labels(project)
    assert labels.change(Listing(project).entry(NORTH), [CHECKED], [])[1] == [WREN]
    assert (project.folder / "replaced" / table.name).read_text(encoding="utf-8") == edited
    assert f"replaced/{table.name}" in labels.notices[0]
