"""The review page of one survey, as a web application."""

from functools import cache

from flask import Flask

from tymbal.review.detections import Detections
from tymbal.review.likeness import FOLDER_NAME as LIKE
from tymbal.review.open_survey import OpenSurvey, id_number
from tymbal.review.routes import api
from tymbal.review.serving import guarded_app, handed_to


def make_app(found: Detections) -> Flask:
    @cache
    def matches(id: str) -> Flask:
        id_number(id)  # refuses anything else, such as the name of another folder
        return make_app(Detections(found.folder / LIKE / id))

    app = guarded_app(__name__)
    app.add_url_rule("/", "page", lambda: app.send_static_file("index.html"))
    for rule in f"/{LIKE}/<id>/", f"/{LIKE}/<id>/<path:rest>":
        app.add_url_rule(rule, rule, lambda id, rest="": handed_to(matches(id), rest), methods=["GET", "POST"])
    app.extensions["survey"] = OpenSurvey(found)
    app.register_blueprint(api)
    return app
