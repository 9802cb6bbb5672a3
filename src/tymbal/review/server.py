"""The review page of one survey, as a web application."""

from flask import Flask

from tymbal.review.detections import Detections
from tymbal.review.routes import OpenSurvey, api
from tymbal.review.serving import guarded_app


def make_app(found: Detections) -> Flask:
    app = guarded_app(__name__)
    app.add_url_rule("/", "page", lambda: app.send_static_file("index.html"))
    app.extensions["survey"] = OpenSurvey(found)
    app.register_blueprint(api)
    return app
