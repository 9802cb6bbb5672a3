"""The report of a survey."""

from collections.abc import Sequence
from pathlib import Path

from tymbal.surveys.store import Recording, Survey


def write_report(survey: Survey, recordings: Sequence[Recording], folder: Path) -> None:
    """Write `report.html` into the folder."""
