"""The page, in a real browser."""

import functools
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest

from tymbal.review import Verdicts, queue
from tymbal.review.detections import Detections

expect = pytest.importorskip("playwright.sync_api").expect
CURRENT = ".card[aria-current=true]"


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def at(page, progress):
    expect(page.locator("#progress")).to_have_text(progress)


def visit(page, address):
    page.goto(address)
    page.wait_for_selector(f"{CURRENT} .plot > *")


def test_each_verdict_is_one_key_and_is_there_after_a_reload(page, serve, survey):
    visit(page, serve(survey))
    press(page, "r", "w", "u", "o")
    expect(page.locator("#typed")).to_be_focused()
    page.keyboard.type("OW")
    press(page, "Enter")
    at(page, "5 of 5 · 4 judged")
    assert queue(survey)["verdict"].tolist() == ["right", "wrong", "unsure", "other", ""]
    assert [*Verdicts(survey).given.values()][-1].new_label == "owl"

    page.reload()
    at(page, "5 of 5 · 4 judged")
    press(page, "o")
    expect(page.locator("#typed")).to_be_focused()
    press(page, "Escape", "z")
    at(page, "4 of 5 · 3 judged")
    press(page, "ArrowLeft", "ArrowLeft")
    expect(page.locator(".badge")).to_contain_text("Wrong")
    assert queue(survey)["verdict"].tolist() == ["right", "wrong", "unsure", "", ""]
    assert not page.errors and all("//127.0.0.1:" in address for address in page.requested)


def test_filter_order_and_grid(page, serve, survey):
    visit(page, serve(survey))
    page.select_option("#label", "wren")
    page.select_option("#order", "uncertainty")
    press(page, "g")
    expect(page.locator(".score")).to_have_text(["0.55", "0.75", "0.95"])
    expect(page.locator(".card img")).to_have_count(3)
    page.locator(".card").nth(1).click()
    page.click("#wrong")
    expect(page.locator(".badge")).to_have_text(["", "✕ Wrong", ""])
    page.select_option("#label", "owl")
    press(page, "z")
    expect(page.locator(f"{CURRENT} .score")).to_have_text("0.75")
    assert not Verdicts(survey).given and not page.errors


def test_a_bat_is_marked_slowed_and_loaded_ahead(page, serve, make_survey):
    survey = make_survey([(0.2, 0.3, "owl", 0.9), (0.6, 0.7, "wren", 0.8)], tone_hz=40_000)
    ahead = f"{Detections(survey).ids[1]:016x}/sound"
    with page.expect_request_finished(lambda request: request.url.endswith(ahead)):
        visit(page, serve(survey))
    mark, tick = page.locator(".event").bounding_box(), page.locator(".time .tick", has_text="0.20").bounding_box()
    assert mark["x"] == pytest.approx(tick["x"] + tick["width"] / 2, abs=1)
    assert mark["width"] / page.locator(".plot").bounding_box()["width"] == pytest.approx(0.1 / 0.18, abs=0.01)

    page.requested.clear()
    press(page, "ArrowRight")
    expect(page.locator(".card h2")).to_have_text("wren")
    expect(page.locator(".speed")).to_have_text("Slowed 10×")  # noqa: RUF001
    expect(page.locator("audio")).to_have_js_property("duration", 1.8)
    assert not any("/detections/" in address for address in page.requested) and not page.errors


def test_space_plays_and_stops(page, serve, make_survey):
    visit(page, serve(make_survey([(1, 20, "owl", 0.9)], tone_hz=500)))
    page.uncheck("#autoplay")
    press(page, "g")
    page.wait_for_selector(".grid img")
    for paused in False, True:
        press(page, " ")
        expect(page.locator("audio")).to_have_js_property("paused", paused)


def test_a_sample_gives_a_threshold_and_an_export(page, serve, graded):
    visit(page, f"{serve(graded)}#label=wren&order=sample")
    expect(page.locator("#outcome")).to_contain_text("needs 9 more verdicts")
    press(page, *("r" if score > 0.5 else "w" for score in queue(graded, "wren", "sample")["score"][:9]))
    expect(page.locator("#threshold")).to_have_text("Score ≥ 0.50")
    expect(page.locator("#chart .band")).to_have_count(3)
    page.fill("#target", "60")
    expect(page.locator("#outcome")).to_contain_text("Precision 67%")
    page.click("#export")
    expect(page.locator("#message")).to_contain_text("Wrote 117 of 120")
    assert pd.read_csv(graded / "reviewed/thresholds.csv")["threshold"].tolist() == [0.15] and not page.errors


def test_labels_and_file_names_stay_text(page, serve, make_survey):
    label, name, typed = "<script>alert(1)</script>\"'&", "'=1+1 &lt;b&gt;.wav", "<img src=x onerror=alert(2)>"
    survey = make_survey([(1, 2, label, 0.9)], name=name, classes=(label,))
    visit(page, serve(survey))
    page.select_option("#label", label)
    press(page, "o")
    page.fill("#typed", typed)
    press(page, "Enter")
    for selector, text in [(".badge", f"→ {typed}"), (".card h2", label), ("#species", label), (".file", name)]:
        expect(page.locator(selector)).to_have_text(text)
    assert Verdicts(survey).labels() == [label, typed] and not page.errors


def test_a_missing_recording_a_long_event_and_a_failed_save_are_explained(page, serve, make_survey):
    survey = make_survey([(1, 2, "owl", 0.9)], name="moved.wav", tone_hz=250)
    make_survey([(0, 600, "wren", 0.1)], tone_hz=250)
    (survey.parent / "moved.wav").unlink()
    visit(page, serve(survey))
    expect(page.locator(".trouble")).to_contain_text("moved.wav: no such file")
    press(page, " ", "ArrowRight")
    expect(page.locator(".speed")).to_contain_text("First 30 s shown")
    page.route("**/verdict", lambda route: route.abort())
    press(page, "r")
    expect(page.locator("#message")).to_contain_text("nothing more is saved")
    at(page, "2 of 2 · 0 judged")


def test_an_empty_survey_says_so(page, serve, make_survey):
    page.goto(serve(make_survey([])))
    expect(page.locator("#cards")).to_have_text("This survey has no detections.")
    assert not page.errors


def test_another_page_gets_nothing(page, serve, survey, tmp_path):
    address = serve(survey)
    detection = f"{address}api/detections/{Detections(survey).ids[0]:016x}"
    (tmp_path / "index.html").write_text(
        f'<meta name=referrer content=no-referrer><img src="{detection}/picture"><iframe src="{address}"></iframe>'
    )
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as other:
        threading.Thread(target=other.serve_forever, args=[0.01], daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        other.shutdown()
    sent = """url => fetch(url, {method: "POST", mode: "no-cors", body: '{"verdict": "wrong"}'}).catch(() => {})"""
    page.evaluate(sent, f"{detection}/verdict")
    assert page.evaluate("document.images[0].naturalWidth") == 0
    assert page.frames[1].url != address and not Verdicts(survey).given


def test_a_label_is_offered_without_its_accents(page, serve, make_survey):
    page.goto(serve(make_survey(classes=("owl", "wren", "Fauvette mélanocéphale"))))
    page.wait_for_load_state("networkidle")
    page.keyboard.press("o")
    page.locator("#typed").fill("melano")
    assert page.locator("#choices li").all_inner_texts() == ["Fauvette mélanocéphale", "melano"]
