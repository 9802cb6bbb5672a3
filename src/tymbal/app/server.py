"""The app's addresses: the list of projects, and each project's screens, review pages and files."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import xxhash
from flask import Flask, Response, abort, g, redirect, render_template, request, send_from_directory

from tymbal._common.errors import TymbalError
from tymbal._common.files import as_unicode, portable_name
from tymbal.app import label_routes, routes
from tymbal.app.browsing import folder_contents
from tymbal.app.project import MODELS, SETTINGS_FILE, SURVEYS
from tymbal.app.session import OpenProject
from tymbal.report.markup import FILE_NAME as REPORT
from tymbal.report.markup import POLICY
from tymbal.report.publishing import republish
from tymbal.review.serving import Json, body, guarded_app, handed_to, value

_STATIC, _REVIEW_STATIC = Path(__file__).with_name("static"), Path(__file__).parents[1] / "review" / "static"
_PROJECT = "/projects/<key>"
_REPORT_POLICY = f"{POLICY}; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
_IN_REVIEW = """  <link rel="stylesheet" href="../../../../app/frame.css">
  <script type="module" src="../../../../app/reviewing.js"></script>
</head>"""
# The files that a kind of choice offers.
_ENDINGS = {
    "labels": (".csv", ".tsv", ".txt", ".xlsx", ".textgrid", ".json", ".data", ".not.mat"),
    "model": (".tymbal",),
}


class Projects:
    """Those that this server has opened, by a key that stands for their folder."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self._open: dict[str, OpenProject] = {}
        self._lock = threading.Lock()

    def open(self, folder: Path) -> str:
        """Returns the address of its first screen, from the server's."""
        key = xxhash.xxh32_hexdigest(bytes(folder.resolve()))
        with self._lock:
            if key not in self._open:
                self._open[key] = OpenProject(folder)
        return f"projects/{key}/start"

    def __getitem__(self, key: str) -> OpenProject:
        if key not in self._open:
            abort(404, "That project is not open. Go back to the address that tymbal printed.")
        return self._open[key]

    def known(self) -> list[Path]:
        """The open ones, then those in the home folder with the latest changed first."""
        at_home = []
        with suppress(OSError):
            at_home = [each.parent.resolve() for each in self.home.glob(f"*/{SETTINGS_FILE}")]
            at_home.sort(key=lambda folder: -folder.stat().st_mtime)
        return list(dict.fromkeys([*(each.project.folder for each in self._open.values()), *at_home]))


def make_app(home: Path, first: Path | None = None) -> Flask:
    """New projects go into `home`. With `first`, the app opens on that project."""
    app, projects = guarded_app(__name__, static=False), Projects(home)
    opening = first and projects.open(first)
    app.extensions["projects"] = projects

    @app.url_value_preprocessor
    def take_key(_: str | None, parts: dict[str, Any] | None) -> None:
        g.key = (parts or {}).pop("key", None)

    @app.before_request
    def find_project() -> None:
        g.open = g.key and projects[g.key]

    app.add_url_rule("/", "first", lambda: redirect(f"{request.script_root}/{opening or 'home'}"))
    app.add_url_rule("/home", "home", lambda: _page("home"))
    app.add_url_rule("/app/<name>", "own", lambda name: send_from_directory(_STATIC, name))
    app.add_url_rule("/review/<name>", "shared", lambda name: send_from_directory(_REVIEW_STATIC, name))
    app.add_url_rule("/api/projects", "projects", lambda: _listed(projects))
    app.add_url_rule("/api/projects", "open", lambda: _opened(projects), methods=["POST"])
    app.add_url_rule(f"{_PROJECT}/api/demo", "demo", lambda: _demo(projects, g.open.project.folder), methods=["POST"])
    app.add_url_rule("/api/demo", "home_demo", lambda: _demo(projects, home), methods=["POST"])
    for start in "", _PROJECT:
        app.add_url_rule(f"{start}/api/folders", view_func=_folders)
    app.add_url_rule(f"{_PROJECT}/<any(start, label, train, scan, review, results):page>", view_func=_page)
    app.add_url_rule(f"{_PROJECT}/{SURVEYS}/<name>/", view_func=_review_page)
    app.add_url_rule(f"{_PROJECT}/{SURVEYS}/<name>/<path:rest>", view_func=_review_part, methods=["GET", "POST"])
    app.add_url_rule(f"{_PROJECT}/files/<any({MODELS}, {SURVEYS}):folder>/<path:name>", view_func=_result_file)
    for blueprint in routes.api, label_routes.api:
        app.register_blueprint(blueprint, url_prefix=f"{_PROJECT}/api")
    return app


def _listed(projects: Projects) -> Json:
    known = [{"name": as_unicode(folder.name), "path": str(folder)} for folder in projects.known()]
    return {"home": str(projects.home), "projects": known}


def _opened(projects: Projects) -> Json:
    """Open the project at a `path`, or start one with a `name`, in the home folder or `within` another."""
    sent = body()
    if name := value(sent, "name", "").strip():
        folder = Path(value(sent, "within", "") or projects.home) / portable_name(name)
        if not folder.is_absolute() or folder.exists():
            raise TymbalError(f"{folder}: this exists already, or is not a whole path. Choose another name.")
    elif not ((folder := Path(value(sent, "path", ""))) / SETTINGS_FILE).is_file():
        raise TymbalError(f"{folder}: there is no project here. Choose the folder that holds its {SETTINGS_FILE}.")
    return {"address": projects.open(folder)}


def _demo(projects: Projects, within: Path) -> Json:
    """It is a project of its own, so that no synthetic call gets into a real model."""
    from tymbal.app.demo import write_demo

    body()
    write_demo(within / "demo")
    return {"address": projects.open(within / "demo")}


def _folders() -> Json:
    return folder_contents(request.args.get("path", ""), _ENDINGS.get(request.args.get("kind", ""), ()))


def _page(page: str) -> str:
    """Each has a template and a script of its name."""
    return render_template(f"{page}.html", page=page)


def _review_page(name: str) -> Any:
    try:
        g.open.review(name)
    except TymbalError:  # which that screen asks for again, and shows
        return redirect(f"../../review?survey={quote(name)}")
    page = (_REVIEW_STATIC / "index.html").read_text(encoding="utf-8")
    # Its modules get the addresses by which the app's own import them, so that each is loaded once.
    return page.replace('"static/', '"../../../../review/').replace("</head>", _IN_REVIEW)


def _review_part(name: str, rest: str) -> Any:
    return handed_to(g.open.review(name), rest)


def _result_file(folder: str, name: str) -> Response:
    """A report to read, or a table to download. No audio or model is served this way."""
    if not name.endswith((f"/{REPORT}", ".csv", ".selections.txt")):
        abort(404, "Only reports and tables can be fetched.")
    is_report = name.endswith(REPORT)
    if is_report and folder == SURVEYS:  # so that it counts the verdicts, as it does after `tymbal review`
        republish(g.open.project.survey(name.partition("/")[0]))
    answer = send_from_directory(g.open.project.folder / folder, name, as_attachment=not is_report)
    if is_report:
        answer.headers["Content-Security-Policy"] = _REPORT_POLICY
    return answer
