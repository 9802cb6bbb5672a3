"""What `tymbal review` and its page do, from Python."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from tymbal._common.progress import log
from tymbal._common.wording import count
from tymbal.report.publishing import Folders, republish
from tymbal.review.detections import Detections
from tymbal.review.estimates import Band, Point, curve
from tymbal.review.queues import Day, Filter, Hour, Order, Queues
from tymbal.survey.verdicts import as_table

if TYPE_CHECKING:
    import pandas as pd


def serve(folder: str | os.PathLike[str], *, port: int = 0, open_browser: bool = True, audio: Folders = ()) -> None:
    """Serve the review page to this computer until interrupted, and print its address. That holds a secret token.

    Parameters
    ----------
    folder
        One that `detect` wrote. The verdicts are kept there.
    port
        Any free one by default.
    audio
        Where the recordings lie now, if they have moved without the survey. It is remembered.
    """
    from tymbal.review.server import make_app
    from tymbal.review.serving import serve_until_interrupted

    republish(Path(folder), audio)
    found = Detections(folder)
    log.info(f"{count(len(found.events), 'detection')} to review. Each verdict is saved at once; Ctrl+C stops.")
    serve_until_interrupted(make_app(found), port, open_browser)
    republish(Path(folder))


def queue(
    folder: str | os.PathLike[str],
    label: str | None = None,
    order: Order = "score",
    *,
    site: str | None = None,
    dates: tuple[Day, Day] | None = None,
    hours: tuple[Hour, Hour] | None = None,
) -> "pd.DataFrame":
    """The detections of one class or of all, in the order in which the page shows them.

    Parameters
    ----------
    order
        "score" puts the highest first, and "uncertainty" the nearest to 0.5. "sample" draws at random from each band
        of scores in turn; without a `label`, it gives of each class only what its threshold needs. "best" gives the
        highest without a verdict for each class, site and date that has none confirmed.
    site, dates, hours
        Keep to one site, to the dates from a first to a last, as in `("2026-05-01", "2026-05-31")`, or to a time of
        day, as in `("22:00", "04:00")`. Either end may be None. What a filter leaves is no random sample of a class,
        so do not give its verdicts as `sampled`.

    Returns
    -------
    DataFrame
        `file` (absolute), `start`, `end`, `label`, `score`, `verdict`, which is "" where there is none, `site`, and
        `time` on the recorder's clock, which is NaT if unknown.
    """
    import pandas as pd

    found = Detections(folder)
    rows, settled = Queues(found).get(label, order, Filter(site, dates, hours))
    rows, judged = rows[~settled] if order == "best" else rows, found.judged()
    return as_table(map(found.detection, rows)).assign(
        score=found.events["score"][rows],
        verdict=[judged[row].verdict if row in judged else "" for row in rows],
        site=pd.Series([found.recording(row).site for row in rows], dtype=object),
        time=pd.to_datetime(found.wall_s[rows], unit="s").round("ms"),
    )


def precision(folder: str | os.PathLike[str]) -> "pd.DataFrame":
    """Precision against score for each class, from the verdicts that were given in the order "sample".

    Returns
    -------
    DataFrame
        A row for each band of scores: its `label`, lowest `score` and `detections`, and how many of its sample
        were `right`, `wrong`, `unsure` and `skipped`. Then, with that score as the threshold: the number `kept`,
        their `precision`, and its 95% interval from `low` to `high`. These are NaN while the sample is too small.
    """
    import pandas as pd

    found = Detections(folder)
    judged, rows = found.judged(), []
    for label in found.counts():
        bands = found.sample(label, judged)
        points = {point.threshold: point._asdict() for point in curve(bands)}
        rows += [{"label": label} | band._asdict() | points.get(band.score, {}) for band in bands]
    return pd.DataFrame(rows, columns=["label", *Band._fields, *Point._fields[1:]])


def export(
    folder: str | os.PathLike[str],
    precision: float | None = None,
    *,
    cautious: bool | None = None,
    thresholds: Mapping[str, float] | None = None,
    clips: int | None = None,
    audio: Folders = (),
) -> "pd.DataFrame":
    """Write the survey's tables again into its folder `reviewed`, with thresholds and verdicts applied.

    Right detections are kept and wrong ones dropped, whatever their scores. Those with another label take it, and
    a score of 1. The rest are kept if they reach their class's threshold.

    Parameters
    ----------
    precision
        Each class that has a sample gets the lowest threshold that is estimated to give this precision; the others
        keep the model's own. By default it is as set on the review page, or 0.9.
    cautious
        The whole 95% interval must reach that precision. By default, as set on the page.
    thresholds
        Scores for some classes, in place of those.
    clips
        Also write so many of each class's best detections as audio, in class folders that `train` reads.
        By default, as many as in the last export; 0 removes them.
    audio
        Where the recordings lie now, if they have moved without the survey. It is remembered.

    Returns
    -------
    DataFrame
        The table `thresholds.csv`, with a row for each class.
    """
    from tymbal.review.exporting import Choices, write_export

    if audio:
        republish(Path(folder), audio)
    found, given = Detections(folder), {"precision": precision, "cautious": cautious}
    choices = Choices.load(found.folder)._replace(**{name: value for name, value in given.items() if value is not None})  # type: ignore[arg-type]
    return write_export(found, choices, clips, thresholds)
