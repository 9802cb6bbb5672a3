"""What the screen for listening and labelling may ask for. Audio is reached only by the name of a listed recording."""

from typing import TYPE_CHECKING, Any

from flask import Blueprint, abort, g, request

from tymbal._common.errors import TymbalError
from tymbal.app import planning
from tymbal.app.listing import Entry
from tymbal.app.project import BOXES
from tymbal.app.sounds import Opened, Span
from tymbal.review.serving import Json, body, is_wanted, value

if TYPE_CHECKING:
    from tymbal.app.boxes import Box
    from tymbal.app.labelling import Labels

_MOST_LISTED = 200
api = Blueprint("labels", __name__)


@api.get("/recordings")
def _recordings() -> Json:
    """Those that have the `words` in their name or site; with `labelled`, only those that have labels."""
    labelled = _labels().edited() if "labelled" in request.args else None
    total, found = g.open.listing.matching(request.args.get("words", ""), _MOST_LISTED, labelled)
    return {"total": total, "recordings": [{"name": each.name, "site": each.site} | each.facts for each in found]}


@api.get("/recording")
def _recording() -> Json:
    """The one with a `name` or a `path`, or else the first: its boxes and its limits, or the `problem` with it."""
    if "name" not in request.args:
        path = request.args.get("path")
        found = [*g.open.listing.at_paths([path]).values()] if path else g.open.listing.matching("", 1)[1]
        entry = _entry(found[0].name if found else path or "")
    else:
        entry = _entry()
    before, after = g.open.listing.beside(entry)
    about = {"name": entry.name, "site": entry.site, "place": entry.place, "before": before, "after": after}
    about["total"] = g.open.listing.size()
    try:
        sound = _opened(entry)
        start = sound.header.start and sound.header.start.replace(tzinfo=None).isoformat()
        facts = {"seconds": sound.seconds, "rate_hz": sound.header.rate_hz, "start": start} | sound.limits()
        return about | facts | {"boxes": _listed(_labels().boxes(entry))}
    except TymbalError as error:
        return about | {"problem": str(error)}


@api.get("/recording/picture")
def _picture() -> Any:
    contrast, in_full = request.args.get("contrast", 1.0, float), "in_full" in request.args
    return _opened(_entry()).picture(_span(), contrast, in_full, is_wanted()), {"Content-Type": "image/png"}


@api.get("/recording/sound")
def _sound() -> Any:
    cut = _opened(_entry()).heard(_span(), request.args.get("speed", type=float))
    return cut.wav, {"Content-Type": "audio/wav", "X-End": str(cut.end_s), "X-Speed": str(cut.speed)}


@api.post("/recording/boxes")
def _change_boxes() -> Json:
    sent = body()
    removed, added = ([_box(each) for each in value(sent, name, [])] for name in ("remove", "add"))
    before, after = (labels := _labels()).change(_entry(), removed, added)
    return {"before": _listed(before), "boxes": _listed(after), "notice": " ".join(labels.notices)}


@api.get("/recording/detections")
def _detections() -> Json:
    """What a `survey` found in it, with any verdicts."""
    with g.open.survey(request.args.get("survey", "")) as survey:
        return {"detections": survey.in_recording(_entry().path)}


@api.post("/place")
def _keep_place() -> Json:
    """A browser would keep nothing from one port to the next."""
    g.open.listing.put_findings("place", value(body(), "place", ""))
    return {}


@api.get("/names")
def _names() -> Json:
    line = planning.command("inspect", BOXES, partial=True, **g.open.project.settings().given("expansion"))
    return {"names": _labels().counts(), "command": line}


@api.post("/jobs/search")
def _find_more() -> Json:
    """From a `box` in a `recording`, from a `detection` in a `survey`, or else from all the boxes with a `label`."""
    sent, examples = body(), None
    if "box" in sent:
        examples = [{"file": _entry(value(sent, "recording", "")).path} | _box(sent["box"])._asdict()]
    elif "detection" in sent:
        with g.open.survey(value(sent, "survey", "")) as survey:
            examples = [survey.as_example(value(sent, "detection", ""))]
    with g.open.lock:
        plan = planning.searching(g.open.jobs, examples[0]["label"] if examples else value(sent, "label", ""), examples)
        return {"id": g.open.jobs.start(plan)}


def _labels() -> "Labels":
    from tymbal.app.labelling import Labels  # which needs pandas, as opening a project does not

    return Labels(g.open.project)


def _entry(name: str | None = None) -> Entry:
    """A folder that has been removed stays in the list until the next look has begun."""
    entry = g.open.listing.entry(request.args.get("name", "") if name is None else name)
    g.open.project.settings().require_chosen([entry.path], "The list of recordings")
    return entry


def _opened(entry: Entry) -> Opened:
    return Opened(entry.path, g.open.project.settings().options.get("expansion"))


def _span() -> Span:
    return Span(*(request.args.get(name, -1.0, float) for name in ("start_s", "end_s", "fmin_hz", "fmax_hz")))


def _box(sent: Any) -> "Box":
    from tymbal.app.boxes import Box

    if not isinstance(sent, dict):
        abort(400, "Send each box as a JSON object.")
    return Box._make([*(value(sent, name, 0.0) for name in Box._fields[:4]), value(sent, "label", "")])


def _listed(boxes: "list[Box]") -> list[Json]:
    return [box._asdict() for box in boxes]
