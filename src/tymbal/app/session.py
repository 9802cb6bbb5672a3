"""A project while the server has it open."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from flask import Flask

from tymbal.app import planning
from tymbal.app.jobs import UNDER_WAY, Jobs
from tymbal.app.listing import Listing
from tymbal.app.project import Project

if TYPE_CHECKING:
    from tymbal.review.open_survey import OpenSurvey


class OpenProject:
    """Opening it carries on the jobs that were cut short. Hold `lock` while changing its settings or its jobs."""

    def __init__(self, folder: Path) -> None:
        self.project = Project(folder)
        self.listing, self.jobs, self.lock = Listing(self.project), Jobs(self.project), threading.RLock()
        self._reviews: dict[str, Flask] = {}
        self._allowed: dict[str, object] = {}  # for each survey, what it and the settings were when last checked
        self._opening = threading.Lock()
        self.jobs.carry_on_interrupted()
        is_looking = any(job.kind == "look" and job.status in UNDER_WAY for job in self.jobs.all())
        if not is_looking and self.project.settings().folders() and not self.is_listed():
            self.look()

    def is_listed(self) -> bool:
        """Whether a look has been completed since the folders and options were last changed."""
        return self.listing.findings().get("settings") == repr(self.project.settings())

    def look(self) -> None:
        """Look through the folders afresh, in place of any earlier look."""
        with self.lock:
            for job in self.jobs.all():
                if job.kind == "look":
                    self.jobs.cancel(job.id)
                    self.jobs.forget(job.id)
            self.jobs.start(planning.looking(self.project))

    def review(self, name: str) -> Flask:
        """The review page of one of the project's surveys, all of whose audio is under the chosen folders."""
        from tymbal.review.detections import Detections
        from tymbal.review.server import make_app

        folder, settings = self.project.survey(name), self.project.settings()
        with self._opening:
            if name not in self._reviews:
                self._reviews[name] = make_app(Detections(folder))
            found = self._reviews[name].extensions["survey"].found
            if self._allowed.get(name) != (found, settings):
                settings.require_chosen((each.path for each in found.recordings), f"The survey {name}")
                self._allowed[name] = found, settings
            return self._reviews[name]

    @contextmanager
    def survey(self, name: str) -> Iterator["OpenSurvey"]:
        """A survey as its review page has it, locked against that page's requests."""
        survey = self.review(name).extensions["survey"]
        with survey.lock:
            yield survey
