"""The options of a scan or a search, and checking them before any work is done."""

import math
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, get_args

from tymbal._common.errors import SurveyError, no_such
from tymbal.data.clips import Clip
from tymbal.survey.clocks import BySite, corrections
from tymbal.survey.recording import Clock, seconds_of_day
from tymbal.survey.sites import check_pattern
from tymbal.survey.tables import check_folder

_MOST_WORKERS = 1024


class Request(NamedTuple):
    """The options of `Model.detect`."""

    min_score: float | None = None
    overlap: float | None = None
    formats: Collection[str] = ()
    workers: int | None = None
    scheduler: str | None = None
    channel: int | None = None
    expansion: float | None = None
    clock: Clock | None = None
    site_by: str | None = None
    day_starts: str | None = None
    clock_shift: BySite | None = None
    clock_zone: BySite | None = None
    time_zone: str | None = None

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> "Request":
        """The request that a function's arguments make. It ignores the others, and those that are None."""
        return cls(**{name: value for name, value in arguments.items() if name in cls._fields and value is not None})

    def where_and_when(self) -> dict[str, Any]:
        """The fields of `SurveyInfo` that decide sites and times."""
        return {
            "clock": self.clock or "auto",
            "site_by": self.site_by or "",
            "day_starts_s": 0 if self.day_starts is None else seconds_of_day(self.day_starts),
            **corrections(self.clock_shift, self.clock_zone, self.time_zone),
        }

    def check(self) -> None:
        if self.min_score is not None and not 0 <= self.min_score <= 1:
            raise SurveyError(f"The least score is {self.min_score}. Give a number from 0 to 1.")
        if self.overlap is not None and not 0 <= self.overlap < 1:
            raise SurveyError(f"The overlap is {self.overlap}. Give a share of the window, from 0 to under 1.")
        if self.workers is not None and not 1 <= self.workers <= _MOST_WORKERS:
            raise SurveyError(f"{self.workers} workers were asked for. Give from 1 to {_MOST_WORKERS:,}.")
        if self.expansion is not None and not 0 < self.expansion < math.inf:
            raise SurveyError(f"A time expansion of {self.expansion} is impossible. Give a factor such as 10.")
        if self.clock is not None and self.clock not in get_args(Clock):
            raise SurveyError(no_such("clock", self.clock, get_args(Clock)))
        self.where_and_when()


def checked_formats(request: Request, clips: Sequence[Clip], folder: Path | None) -> list[str]:
    """Fail before any work is done if the request cannot be met. Returns its formats."""
    request.check()
    formats = [name.lower() for name in ([request.formats] if isinstance(request.formats, str) else request.formats)]
    if folder:
        check_folder(folder, formats)
    elif set(formats) - {"csv"}:
        raise SurveyError("Formats are written into a folder. Give one as the output.")
    if request.site_by:
        check_pattern(request.site_by, [clip.name for clip in clips])
    return formats


def kept_settings(request: Request) -> list[str]:
    """The fields of `SurveyInfo` that the request leaves as an earlier run set them."""
    lasting = {"clock": request.clock, "site_by": request.site_by, "day_starts_s": request.day_starts}
    lasting["time_zone"] = request.time_zone
    return [name for name, value in lasting.items() if value is None]
