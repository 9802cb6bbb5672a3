"""Searching a scan's audio from one of its detections, while the page waits. The matches are a survey of their own."""

import threading
from pathlib import Path
from typing import Any

import pandas as pd

from tymbal._common.errors import Cancelled, explanation
from tymbal._common.progress import Progress, watch_progress

FOLDER_NAME = "like"


class Likeness(threading.Thread):
    """One such search. The first in a survey has to index its audio, and carries on from one that was cancelled."""

    def __init__(self, example: dict[str, Any], survey: Path, name: str) -> None:
        super().__init__(name=name, daemon=True)
        self.now, self.problem, self.cancelled = Progress("Starting", 0, None), "It was cancelled.", False
        self._example, self._survey = example, survey

    def run(self) -> None:
        from tymbal.training.search import search

        try:
            with watch_progress(self._hear):
                search(pd.DataFrame([self._example]), self._survey, self._survey / FOLDER_NAME / self.name)
            self.problem = ""
        except Cancelled:
            pass
        except Exception as error:
            self.problem = explanation(error) or f"tymbal has a fault ({error!r}). Please report it."

    def _hear(self, now: Progress) -> None:
        self.now = now
        if self.cancelled:
            raise Cancelled
