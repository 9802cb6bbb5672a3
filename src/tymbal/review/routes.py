"""What the page may ask for, and the answers. Audio is reached only by the id of one of the survey's detections."""

import json
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

import numpy as np
from flask import Blueprint, abort, current_app, request

from tymbal._common.files import replacing
from tymbal.report.excerpts import View
from tymbal.review.detections import Detections
from tymbal.review.estimates import curve
from tymbal.review.exporting import FOLDER_NAME, Choices, plan_export, write_export
from tymbal.review.likeness import Likeness
from tymbal.review.open_survey import OpenSurvey, as_json, id_number
from tymbal.review.queues import Filter, Queue
from tymbal.review.serving import Json, OutOfDate, body, value
from tymbal.survey.history import date_text
from tymbal.survey.verdicts import Kind, Verdict

# The page's place, and how it shows each species. A browser would keep nothing from one port to the next.
_PREFERENCES = ".review-page.json"
_LARGEST_PAGE = 120
_LEAST_AHEAD = 4  # detections whose excerpts the page loads before they are asked for
api = Blueprint("api", __name__, url_prefix="/api")


def _route(method: str, rule: str) -> Callable[[Callable[..., Json]], Callable[..., Json]]:
    """Like Flask's `route`, but the function is given the `OpenSurvey`, and runs while holding its lock."""

    def register(answer: Callable[..., Json]) -> Callable[..., Json]:
        def locked(**parts: str) -> Json:
            request.get_data()  # first, so that a slow sender holds up no other tab
            with (survey := current_app.extensions["survey"]).lock:
                return answer(survey, **parts)

        api.add_url_rule(rule, answer.__name__, locked, methods=[method])
        return answer

    return register


@_route("GET", "/survey")
def _overview(survey: OpenSurvey) -> Json:
    found = survey.reopened()
    days = found.day_numbers[np.isfinite(found.day_numbers)]
    return {
        "name": found.folder.resolve().name,
        "folder": str(found.folder.resolve()),
        "counts": sorted(found.counts().items(), key=lambda pair: pair[0].casefold()),
        "labels": found.verdicts.labels(),
        "sites": found.sites,
        "dates": [date_text(int(day)) for day in (days.min(), days.max())] if len(days) else None,
        "day_starts": found.info.day_starts,
        "search": bool(found.info.round),
        "choices": Choices.load(found.folder)._asdict(),
        "preferences": _preferences(found.folder),
    }


@_route("GET", "/queue")
def _page_of_queue(survey: OpenSurvey) -> Json:
    """The page of `size` detections that holds a position, or none at the end, and those likely to be shown next."""
    found, size = survey.found, min(max(request.args.get("size", 1, int), 1), _LARGEST_PAGE)
    while True:  # until the page holds no detection of a recording that has been replaced
        if "like" in request.args:
            queue = survey.queues.listing(survey.like(request.args["like"]), _filter())
        else:
            queue = survey.queues.get(request.args.get("label"), request.args.get("order", "score"), _filter())
        position, total = _position(found, queue, size), len(queue.rows)
        first = position - position % size if position < total else total
        stop = min(first + size, total)
        if not found.notice_replaced(queue.rows[first:stop].tolist()):
            break
    waiting = stop + np.flatnonzero(~queue.settled[stop:])[:_LEAST_AHEAD]
    ahead = list(dict.fromkeys([*range(stop, min(stop + size, total)), *waiting.tolist()]))
    judged, example = found.judged(), found.recordings[min(found.stale)].name if found.stale else None

    def item(place: int) -> Json:
        row = int(queue.rows[place])
        return as_json(found, row, judged.get(row)) | {"settled": bool(queue.settled[place])}

    return {
        "total": total,
        "settled": int(queue.settled.sum()),
        "position": position,
        "first": first,
        "items": [item(place) for place in range(first, stop)],
        "ahead": [item(place) for place in ahead[: max(size, _LEAST_AHEAD)]],
        "stale": example and {"count": len(found.stale), "example": example},
        "outdated": found.outdated(),
        "revision": f"{hash((len(found.events), len(found.stale), *judged.items())):x}",  # of what estimates rest on
    }


@api.get("/detections/<id>/<any(excerpt, picture, sound):part>")
def _part_of_excerpt(id: str, part: str) -> Any:
    with (survey := current_app.extensions["survey"]).lock:
        found, row = survey.found, survey.row(id)
    return survey.render(found, row, _view())[part]  # without the lock, since reading and drawing take a while


@_route("POST", "/detections/<id>/verdict")
def _give_verdict(survey: OpenSurvey, id: str) -> Json:
    """The query is that of the queue in which it is given. Under a filter, no order is a random sample."""
    sent, sampled = body(), request.args.get("order") == "sample" and not _filter() and "like" not in request.args
    verdict = Verdict(value(sent, "verdict", ""), value(sent, "new_label", ""), sampled)
    found, row = survey.found, survey.row(id)
    _check_shown(found, row, "Nothing was saved", "Judge it again to overrule that.")
    found.verdicts.record(found.detection(row), verdict)
    return as_json(found, row, found.judged().get(row))


@_route("POST", "/detections/<id>/undo")
def _undo(survey: OpenSurvey, id: str) -> Json:
    before, found, row = _verdict(body(), "before"), survey.found, survey.row(id)
    _check_shown(found, row, "Nothing was taken back", "Undo again for this tab's earlier verdicts.")
    found.verdicts.restore(found.detection(row), before)
    return {}


@_route("POST", "/rerank")
def _rerank(survey: OpenSurvey) -> Json:
    from tymbal.models.searching import rerank  # only a search needs it, and it takes half a second to import

    body()
    rerank(survey.found.folder)
    survey.alike.clear()
    return {"learned": len(survey.reopened().verdicts.learned)}


@_route("POST", "/detections/<id>/like")
def _more_like(survey: OpenSurvey, id: str) -> Json:
    """Search from this detection. The queue with `like` set to its id then lists what was found."""
    from tymbal.models.searching import more_like

    body()
    survey.alike[id] = more_like(survey.found.folder, survey.found.detection(survey.row(id)))
    survey.reopened()
    return {}


@_route("POST", "/detections/<id>/search")
def _search_from(survey: OpenSurvey, id: str) -> Json:
    """The same for a scan, whose counts must not take in matches. They will be at the page's `like/<id>/`."""
    body()
    if survey.likeness and survey.likeness.is_alive():
        raise OutOfDate("Another search is under way, or is just stopping. Try again in a moment.")
    survey.likeness = Likeness(survey.as_example(id), survey.found.folder, id)
    survey.likeness.start()
    return {}


@_route("POST", "/search")
def _follow_search(survey: OpenSurvey) -> Json:
    """How far that has come. It can be told to `cancel`."""
    search = survey.likeness or abort(404, "No search has been started.")
    search.cancelled |= value(body(), "cancel", False)
    return search.now._asdict() | {"ended": not search.is_alive(), "problem": search.problem}


@_route("GET", "/precision")
def _precision(survey: OpenSurvey) -> Json:
    """A class's sample, its curve, and its row in the plan of the export."""
    found, label = survey.found, request.args["label"]
    choices, bands = Choices.load(found.folder), found.sample(label, found.judged())
    state = next((state for state in _plan(found, choices) if state["label"] == label), None)
    return {
        "bands": [band._asdict() for band in bands],
        "points": [point._asdict() for point in curve(bands)],
        "state": state and state | {"lacking": sum(band.lacking for band in bands)},
        "choices": choices._asdict(),
    }


@_route("GET", "/species")
def _species(survey: OpenSurvey) -> Json:
    """The plan of the export, with what is left to do for each label, and what the last export holds."""
    found = survey.reopened()
    choices, judged, best = Choices.load(found.folder), found.judged(), survey.queues.get(None, "best")
    unsettled = np.bincount(found.events["label"][best.rows[~best.settled]], minlength=len(found.info.classes))
    states = sorted(_plan(found, choices), key=lambda state: state["label"].casefold())
    for state in states:
        if state["detections"]:
            state["lacking"] = sum(band.lacking for band in found.sample(state["label"], judged))
            state["unsettled"] = int(unsettled[found.info.classes.index(state["label"])])
    folder, files = found.folder.resolve() / FOLDER_NAME, []
    with suppress(OSError):
        files = sorted(path.name + "/" * path.is_dir() for path in folder.glob("[!.]*"))
    return {"states": states, "choices": choices._asdict(), "folder": str(folder), "files": files}


@_route("POST", "/choices")
def _save_choices(survey: OpenSurvey) -> Json:
    sent = body()
    choices = Choices.load(folder := survey.found.folder)
    choices._replace(precision=value(sent, "precision", 0.0), cautious=value(sent, "cautious", False)).save(folder)
    return {}


@_route("POST", "/export")
def _export(survey: OpenSurvey) -> Json:
    choices = Choices.load(survey.found.folder)
    write_export(survey.reopened(), choices, value(body(), "clips", choices.clips))
    return _species(survey)


@_route("POST", "/preferences")
def _save_preferences(survey: OpenSurvey) -> Json:
    preferences = _preferences(survey.found.folder) | body()
    with replacing(survey.found.folder / _PREFERENCES) as draft:
        draft.write_text(json.dumps(preferences))
    return {}


def _preferences(folder: Path) -> Json:
    """They affect no result, so a file that is missing or damaged counts as empty."""
    with suppress(OSError, ValueError):
        if isinstance(stored := json.loads((folder / _PREFERENCES).read_bytes()), dict):
            return stored
    return {}


def _plan(found: Detections, choices: Choices) -> list[Json]:
    """The rows of `plan_export`. JSON has neither NaN nor infinity, so they become null."""
    return [
        {str(name): None if isinstance(cell, float) and not math.isfinite(cell) else cell for name, cell in row.items()}
        for row in plan_export(found, choices).to_dict("records")
    ]


def _check_shown(found: Detections, row: int, refusal: str, advice: str) -> None:
    """Refuse the request unless the verdict that the tab says it has shown is the one that stands."""
    standing = _in_words(found.judged().get(row))
    if standing != _in_words(_verdict(body(), "shown")):
        raise OutOfDate(f"{refusal}: another tab or program has {standing}. {advice}")


def _in_words(verdict: Verdict | None) -> str:
    if verdict is None:
        return "taken back the verdict on this detection"
    if verdict.new_label:
        return f"labelled this detection {verdict.new_label!r}"
    return f"judged this detection {verdict.verdict}"


def _position(found: Detections, queue: Queue, size: int) -> int:
    """The position asked for, the next from `onward` that needs a verdict, that of `id`, or the first to need one."""
    position, onward = request.args.get("position", type=int), request.args.get("onward", type=int)
    if position is not None:
        return min(max(position, 0), len(queue.rows))
    if onward is not None:
        return queue.onward(max(onward, 0), size)
    if "id" in request.args and len(places := np.flatnonzero(found.ids[queue.rows] == id_number(request.args["id"]))):
        return int(places[0])
    return queue.onward(0)


def _filter() -> Filter:
    given = request.args.get
    return Filter(given("site"), (given("first_date"), given("last_date")), (given("from_time"), given("to_time")))


def _view() -> View:
    given = {field.name: request.args.get(field.name, type=float) for field in fields(View)}
    return View(**{name: number for name, number in given.items() if number is not None})


def _verdict(sent: Json, name: str) -> Verdict | None:
    if sent.get(name) is None:
        return None
    given = value(sent, name, {})
    verdict = Verdict(value(given, "verdict", ""), value(given, "new_label", ""), value(given, "sampled", False))
    if verdict.verdict not in get_args(Kind) or (verdict.verdict == "other") != bool(verdict.new_label):
        abort(400, f"Send a JSON object whose {name} is a verdict, or null.")
    return verdict
