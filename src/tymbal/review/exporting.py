"""A second set of a survey's tables, with thresholds and verdicts applied."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tymbal.data.marks import is_background
from tymbal.data.tables import write_csv
from tymbal.errors import SurveyError, no_such
from tymbal.files import as_unicode
from tymbal.review.detections import Detections, Rows
from tymbal.review.estimates import Point, check_target, choose
from tymbal.surveys.store import FILE_NAME, Survey
from tymbal.surveys.tables import FORMATS, write_tables
from tymbal.surveys.verdicts import Detection, Verdict

FOLDER_NAME = "reviewed"
_THRESHOLDS = "thresholds.csv"


def write_reviewed(found: Detections, target: float | None, cautious: bool, given: Mapping[str, float]) -> pd.DataFrame:
    """See `tymbal.review.export`."""
    folder = found.folder / FOLDER_NAME
    if (folder / FILE_NAME).exists() or (any(folder.glob("[!.]*")) and not (folder / _THRESHOLDS).exists()):
        raise SurveyError(f"{folder}: this is not from a review and would be lost. Move it, then export again.")
    judged = found.judged()
    table = _thresholds(found, judged, target, cautious, given)
    classes = table["label"].tolist()
    events, owners, bands_hz = _applied(found, judged, classes, table["threshold"].fillna(0).to_numpy())

    table["detections"] = np.bincount(found.events["label"], minlength=len(classes))
    table["kept"] = np.bincount(events["label"], minlength=len(classes))
    table = table.query("detections > 0 or kept > 0").reset_index(drop=True)
    write_csv(table.round(6), folder / _THRESHOLDS)
    verdicts = [
        (as_unicode(found.recording(row).name), *found.detection(row)[1:], *judged[row]) for row in sorted(judged)
    ]
    write_csv(pd.DataFrame(verdicts, columns=[*Detection._fields, *Verdict._fields]), folder / "verdicts.csv")

    formats = [name for name in FORMATS if (found.folder / name).is_dir() or any(found.folder.glob(f"*.{name}"))]
    parts = np.split(events, np.searchsorted(owners, np.arange(1, len(found.recordings))))
    with Survey(None, replace(found.about, classes=classes, bands_hz=bands_hz)) as survey:
        survey.save(zip((replace(each, tables="") for each in found.recordings), parts, strict=False))
        write_tables(survey, survey.recordings(), folder, formats)
    return table


def _thresholds(
    found: Detections, judged: dict[int, Verdict], target: float | None, cautious: bool, given: Mapping[str, float]
) -> pd.DataFrame:
    """For each label, its threshold, where that came from, and the precision expected of it."""
    if target is not None:
        check_target(target)
    for label, threshold in given.items():
        if label not in found.about.classes:
            raise SurveyError(f"{found.folder}: {no_such('class', label, found.about.classes)}")
        if not 0 <= threshold <= 1:
            raise SurveyError(f"The threshold for {label!r} is {threshold}. Give a score from 0 to 1.")
    rows, detected = [], found.counts()
    for label in found.verdicts.labels():
        point, basis = Point(given.get(label, math.nan), 0, math.nan, math.nan, math.nan), "none"
        if label in given:
            basis = "given"
        elif target and label in detected and (chosen := choose(found.sample(label, judged), target, cautious)):
            point, basis = chosen, "sample" if chosen.kept else "unreached"
        rows.append((label, float(point.threshold), basis, point.precision, point.low, point.high))
    return pd.DataFrame(rows, columns=["label", "threshold", "basis", "precision", "low", "high"])


def _applied(
    found: Detections, judged: dict[int, Verdict], classes: list[str], cuts: NDArray[np.float64]
) -> tuple[NDArray[Any], Rows, list[list[float]]]:
    """The events that remain, in order, their recordings, and a band for each class.

    A new class takes the band of the class that it was mistaken for.
    """
    events = found.events.copy()
    keep = events["score"] >= cuts[events["label"]]
    relabelled = np.zeros(len(events), bool)
    bands_hz = found.about.bands_hz + [[0.0] * 3] * (len(classes) - len(found.about.classes))
    for row, (kind, new_label, _) in judged.items():
        if kind == "other" and not is_background(new_label):
            label = classes.index(new_label)
            if label >= len(found.about.classes):
                bands_hz[label] = bands_hz[events["label"][row]]
            events["label"][row], events["score"][row] = label, 1.0
            keep[row] = relabelled[row] = True
        elif kind != "unsure":
            keep[row] = kind == "right"
    places = pd.DataFrame({"owner": found.owners, **{name: events[name] for name in ("start", "label", "end")}})
    places = places.assign(relabelled=relabelled)[keep]
    rows = places.sort_values([*places]).drop_duplicates(["owner", "start", "label", "end"]).index.to_numpy()
    return events[rows], found.owners[rows], bands_hz
