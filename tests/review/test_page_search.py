"""The page's two keys for a search."""

from reviewing import CURRENT, choose, expect, judge, press, visit
from searching import write_field

import tymbal
from tymbal.review import Verdicts


def test_one_key_ranks_again_and_another_finds_more_like_this(page, serve, tmp_path):
    write_field(tmp_path)
    tymbal.search(tmp_path / "wren.wav", tmp_path / "field", tmp_path / "survey", top=3)
    visit(page, serve(tmp_path / "survey"))
    expect(page.locator(f"{CURRENT} .score.similarity")).to_be_visible()
    judge(page, "r", "r")
    press(page, "n")
    expect(page.locator("#message")).to_have_text("Ranked again, having learned from 2 verdicts.")
    expect(page.locator("#progress")).to_contain_text("of 5 · 2 judged")
    expect(page.locator(f"{CURRENT} .badge")).to_be_empty()
    press(page, "m")
    expect(page.locator("#order")).to_have_text("Most like one detection")
    expect(page.locator("#progress")).to_contain_text("1 of 18 ·")
    choose(page, "#order", "Highest score first")
    listed = len(tymbal.review.queue(tmp_path / "survey"))
    assert listed > 18
    expect(page.locator("#progress")).to_contain_text(f"of {listed} · 2 judged")
    assert not page.errors


def test_more_like_a_scan_s_detection_opens_a_survey_of_its_own(page, serve, survey):
    visit(page, serve(survey))
    expect(page.locator("#rerank")).to_be_hidden()
    press(page, "m")
    page.wait_for_url("**/like/*/**", timeout=120_000)
    expect(page.locator(f"{CURRENT} .score.similarity")).to_be_visible()
    judge(page, "r")
    (matches,) = survey.glob("like/*")
    assert len(Verdicts(matches).given) == 1 and not Verdicts(survey).given
    assert len(tymbal.review.queue(survey)) == 5 and not page.errors
