"""From an unlabelled folder to a site-by-date table, with the mouse and the keyboard, through a kill in mid-job."""

import csv
import re
import subprocess
import sys
from contextlib import ExitStack

import psutil
import pytest
from reviewing import CURRENT, choose, expect, judge, press

from tymbal.review import Verdicts, queue
from tymbal.synthetic import RATE_HZ, write_soundscape

NAME = "<i>wren"  # which stays text
# A site's first call is a wren, an owl or a cricket. The next comes 4 s later, and the shortest recordings have one.
RECORDINGS = {
    ("heath", 1): (4, 12),
    ("heath", 2): (2, 8),
    ("marsh", 1): (9, 12),
    ("marsh", 2): (14, 8),
    ("wood", 2): (19, 8),
}
LONG_MS = 120_000


@pytest.fixture
def start_app(tmp_path, real_weights):
    """Starts the command, and gives its address and a function that kills it with its jobs."""
    with ExitStack() as stack:

        def start():
            command = [sys.executable, "-m", "tymbal", "app", tmp_path / "project", "--no-open"]
            server = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))

            def kill():
                if server.poll() is None:
                    processes = [*(own := psutil.Process(server.pid)).children(recursive=True), own]
                    for process in processes:
                        process.kill()
                    server.wait()

            stack.callback(kill)
            return server.stdout.readline().strip(), kill

        yield start


def follow(page, text):
    """Do what the screen says comes next."""
    page.locator("#next-step").get_by_text(text, exact=True).click(timeout=LONG_MS)


def go_to(page, screen):
    page.locator("#frame li").get_by_text(screen).click()


def drag(page, seconds, *points):
    """Between two (time, frequency) points of a recording that is wholly in view."""
    page.wait_for_selector("#canvas img")
    area = page.locator("#canvas").bounding_box()
    for turn, (time, hz) in enumerate(points):
        page.mouse.move(area["x"] + area["width"] * time / seconds, area["y"] + area["height"] * (1 - 2 * hz / RATE_HZ))
        (page.mouse.up if turn else page.mouse.down)()


def saved(page, *keys):
    for key in keys:
        with page.expect_response("**/recording/boxes?*") as answer:
            press(page, key)
        expect(page.locator("#message")).not_to_be_empty()
    return answer.value.json()["boxes"]


def open_recording(page, site):
    press(page, "o")
    page.keyboard.type(f"{site} 2026\n")
    expect(page.locator("#finder")).to_be_hidden()
    expect(page.locator("#facts")).to_contain_text(site)


def true_verdicts(survey, calls):
    """The key that a good listener would press for each detection, the highest score first."""
    keys = []
    for found in queue(survey).itertuples():
        wrens = calls[found.site, found.time.day].query("label == 'wren'")
        keys.append("r" if ((wrens["start"] < found.end) & (wrens["end"] > found.start)).any() else "w")
    return keys


def label(page, calls):
    """Box the wren in two recordings, the first by mouse and the second by keys."""
    start, end = calls["heath", 1].loc[0, ["start", "end"]]
    drag(page, 12, (start - 0.5, 6000), (end, 2500))
    expect(page.locator("#typed")).to_be_focused()
    page.keyboard.type(NAME)
    saved(page, "Enter")
    expect(page.locator(".mark.selected")).to_have_text(NAME)
    with page.expect_response("**/recording/boxes?*"):
        drag(page, 12, (start - 0.5, 6000), (start, 5500))  # by its corner
    assert saved(page, "Delete") == []
    page.reload()
    page.wait_for_selector("#canvas img")
    assert saved(page, "z", "z")[0]["start"] == pytest.approx(start - 0.5, abs=0.05)
    checked, box = saved(page, "y", "c")
    assert (box["start"], box["end"], box["high_hz"] / 1000) == pytest.approx((start, end, 5.5), abs=0.05)
    assert (checked["label"], checked["start"], checked["end"]) == ("background", 0, 12)

    open_recording(page, "marsh")
    start, end = calls["marsh", 1].loc[0, ["start", "end"]]
    (box,) = saved(page, "b")
    expect(page.locator(".mark.adjusting")).to_be_visible()
    for _ in range(round((box["start"] - start) / 0.12)):
        page.keyboard.down("ArrowLeft")
    with page.expect_response("**/recording/boxes?*"):
        page.keyboard.up("ArrowLeft")
    (box,) = saved(page, *["Shift+ArrowLeft"] * round((1.2 - end + start) / 0.12))
    assert (box["start"], box["end"]) == pytest.approx((start, end), abs=0.15) and box["label"] == NAME
    page.wait_for_selector("#canvas img")
    saved(page, "c")
    press(page, "Enter", "Space")
    expect(page.locator("audio")).not_to_have_js_property("currentTime", 0)


def test_from_an_unlabelled_folder_to_a_site_by_date_table(page, start_app, tmp_path):
    season, project = tmp_path / "season", tmp_path / "project"
    calls = {
        (site, day): write_soundscape(season / site / f"2026050{day}_050000.wav", *made)
        for (site, day), made in RECORDINGS.items()
    }
    before = {path: path.read_bytes() for path in season.rglob("*.*")}
    address, kill = start_app()
    page.goto(address)
    follow(page, "Choose a folder…")
    expect(page.get_by_label("Path")).not_to_be_empty()
    press(page, "ControlOrMeta+a")
    page.keyboard.type(f"{tmp_path}\n")
    page.get_by_role("button", name="season").click()
    expect(page.get_by_role("button", name="heath")).to_be_focused()
    page.get_by_role("button", name="Use this folder").click()
    expect(page.locator("#sites")).to_contain_text("heath, marsh, wood", timeout=LONG_MS)
    follow(page, "Listen and label")
    label(page, calls)

    press(page, "m")
    page.wait_for_selector(f"{CURRENT} img", timeout=LONG_MS)
    (search,) = project.glob("surveys/like*")
    judge(page, *true_verdicts(search, calls)[:5])
    follow(page, "Train")
    expect(page.locator("#command")).to_contain_text("tymbal train models/model-1.csv")
    page.get_by_role("button", name="Train a model").click()
    page.wait_for_selector(".job.running")
    boxes = {path: path.read_bytes() for path in project.glob("boxes/*")}
    page.goto("about:blank")
    kill()
    assert len(boxes) == 2 and len(Verdicts(search).given) == 5 and not any(project.glob("models/*.tymbal"))

    page.goto(start_app()[0])
    go_to(page, "Train")
    follow(page, "Scan")
    page.get_by_label("Also list doubtful").check()
    page.get_by_role("button", name="Scan").click()
    follow(page, "Review")
    page.wait_for_selector(f"{CURRENT} img")
    choose(page, "#order", "Highest score first")
    judge(page, *true_verdicts(project / "surveys" / "scan-1", calls))
    press(page, "ArrowLeft")
    site = page.inner_text(f"{CURRENT} .site")
    page.get_by_role("link", name="Open in its recording").click()
    expect(page.locator("#facts")).to_contain_text(site)
    open_recording(page, "heath")
    open_recording(page, "wood")
    expect(page.locator(".mark.found")).to_have_text(re.compile(f"✓ {NAME} [01]"))
    press(page, "n")
    (accepted,) = saved(page, "a")
    assert accepted["start"] == pytest.approx(calls["wood", 2].loc[0, "start"], abs=0.5)

    go_to(page, "Results")
    expect(page.locator("#models")).to_contain_text("model-1")
    page.get_by_role("button", name="Export").click()
    expect(page.locator("#matrix tbody tr")).to_have_text(["heath10", "marsh11", "woodNA1"])
    with page.expect_download() as download:
        page.get_by_text("Download this table").click()
    rows = list(csv.reader(download.value.path().read_text(encoding="utf-8").splitlines()))
    assert [row[1:] for row in rows] == [["2026-05-01", "2026-05-02"], ["1", "0"], ["1", "1"], ["NA", "1"]]
    assert boxes.items() <= {path: path.read_bytes() for path in project.glob("boxes/*")}.items()
    assert len(Verdicts(search).given) == 5 and before == {path: path.read_bytes() for path in season.rglob("*.*")}
    assert not page.errors and all(re.match(r"(blob:)?http://127\.0\.0\.1:", each) for each in page.requested)
