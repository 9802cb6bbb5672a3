"""A second set of a survey's tables, with thresholds and verdicts applied; occupancy matrices; and the best clips."""

import json
import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import soundfile
from numpy.typing import NDArray

from tymbal import audio
from tymbal._common.errors import AudioError, SurveyError, no_such
from tymbal._common.files import as_unicode, portable_name, replacing
from tymbal._common.outputs import RECORD_FILE, SURVEY_FILE, Outputs
from tymbal._common.progress import log, progress
from tymbal._common.wording import count, named_apart, some
from tymbal.data.marks import is_background
from tymbal.data.spreadsheet import write_csv
from tymbal.graph.cache import cache_folder
from tymbal.report.publishing import republish
from tymbal.review.detections import Detections
from tymbal.review.estimates import Point, Rows, check_target, choose_threshold
from tymbal.survey.history import count_history
from tymbal.survey.results import Results
from tymbal.survey.store import Survey
from tymbal.survey.tables import archive_unrecorded, formats_in, write_rows, write_tables
from tymbal.survey.verdicts import Detection, Verdict

FOLDER_NAME = "reviewed"
_THRESHOLDS, _CHOICES = "thresholds.csv", "review.json"
_FORMAT_1_FILES = _THRESHOLDS, "verdicts.csv", "detections.csv", "detections.parquet", "files.csv", "raven", "audacity"
_DOUBTFUL = 0.15  # an interval that reaches so far below the target gets a warning; a judgement
_LONGEST_CLIP_S = 60  # of an insect's endless song, the beginning will do


class Choices(NamedTuple):
    """How thresholds are chosen, and how many clips are written. A survey keeps them, so that its exports agree."""

    precision: float = 0.9
    cautious: bool = False
    clips: int = 0

    @classmethod
    def load(cls, folder: Path) -> "Choices":
        try:
            stored = json.loads((folder / _CHOICES).read_bytes())
            return cls(float(stored["precision"]), bool(stored["cautious"]), int(stored.get("clips", 0)))
        except FileNotFoundError:
            return cls()
        except (ValueError, KeyError, TypeError, OverflowError) as error:
            raise SurveyError(
                f"{folder / _CHOICES}: damaged. Delete it; it holds only the options of the export."
            ) from error

    def save(self, folder: Path) -> None:
        check_target(self.precision)
        with replacing(folder / _CHOICES) as draft:
            draft.write_text(json.dumps(self._asdict()), encoding="utf-8")


class _Kept(NamedTuple):
    """The detections that an export keeps."""

    table: pd.DataFrame  # `thresholds.csv`, with a row for every label
    events: NDArray[Any]  # by recording and time; each `label` is a row of the table
    rows: Rows  # theirs in `Detections`
    confirmed: NDArray[np.bool_]


def plan_export(found: Detections, choices: Choices) -> pd.DataFrame:
    """The table `thresholds.csv` that `write_export` would write."""
    return _labels_in_use(_keep(found, choices, {}).table)


def write_export(
    found: Detections, choices: Choices, clips: int | None = None, thresholds: Mapping[str, float] | None = None
) -> pd.DataFrame:
    """See `tymbal.export`."""
    clips = choices.clips if clips is None else clips
    if not isinstance(clips, int | np.integer) or clips < 0:
        raise SurveyError(f"{clips} clips of each species were asked for. Give a whole number from 0.")
    folder, kept = found.folder / FOLDER_NAME, _keep(found, choices, thresholds or {})
    is_ours = any((folder / name).exists() for name in (RECORD_FILE, _THRESHOLDS))
    if (folder / SURVEY_FILE).exists() or (any(folder.glob("[!.]*")) and not is_ours):
        raise SurveyError(f"{folder}: this is not from a review and would be lost. Move it, then export again.")
    table, judged = _labels_in_use(kept.table), found.judged()
    _warn_of_thresholds(found.folder, table, choices.precision)
    rows = [(as_unicode(found.recording(row).name), *found.detection(row)[1:], *judged[row]) for row in sorted(judged)]
    verdicts = pd.DataFrame(rows, columns=[*Detection._fields, *Verdict._fields])
    with Outputs(folder) as outputs, Survey(found.folder) as survey:
        archive_unrecorded(outputs, _FORMAT_1_FILES)
        results = _as_results(found, kept, survey)
        outputs.write(_THRESHOLDS, partial(write_csv, table.round(6)))
        outputs.write("verdicts.csv", partial(write_csv, verdicts))
        write_tables(results, outputs, formats_in(found.folder), "")
        _write_matrices(results, outputs)
        if clips:
            _write_clips(found, kept, outputs, clips)
        outputs.remove_others()
    if clips != choices.clips:
        Choices.load(found.folder)._replace(clips=int(clips)).save(found.folder)
    republish(found.folder)
    table.attrs["folder"] = str(folder)
    return table


def _warn_of_thresholds(survey: Path, table: pd.DataFrame, target: float) -> None:
    if (table["basis"] == "scan").any():
        log.warning(
            f"{survey}: an earlier tymbal did not keep the model's thresholds, so species without a sample go "
            "out as scanned. Run the same `detect` command once to add them; nothing is scanned again."
        )
    doubtful = table[table["low"] < target - _DOUBTFUL]
    if lows := some(f"{low:.0%} for {label}" for label, low in zip(doubtful["label"], doubtful["low"], strict=True)):
        log.warning(f"The precision may be as low as {lows}. Judge more of the sample, or give --cautious.")


def _keep(found: Detections, choices: Choices, given: Mapping[str, float]) -> _Kept:
    judged = found.judged()
    table = _thresholds(found, judged, choices, given)
    labels = {label: place for place, label in enumerate(table["label"])}
    events, intact = found.events.copy(), found.intact
    keep = events["score"] >= table["threshold"].fillna(0).to_numpy()[events["label"]]
    events["low_hz"], events["high_hz"] = found.edges_hz(slice(None))  # a detection keeps its box under a new label
    confirmed, relabelled = np.zeros((2, len(events)), bool)
    for row, (kind, new_label, _) in judged.items():
        if kind == "other" and not is_background(new_label):
            events["label"][row], events["score"][row] = labels[new_label], 1.0
            keep[row] = confirmed[row] = relabelled[row] = True
        elif kind != "unsure":
            keep[row] = confirmed[row] = kind == "right"
    rows = np.flatnonzero(keep & intact)
    if relabelled.any():  # a detection may now be out of order, or the same as another, which it then confirms
        keys = [events["end"][rows], events["label"][rows], events["start"][rows], found.owners[rows]]
        order = np.lexsort([relabelled[rows], *keys])
        firsts = np.flatnonzero(np.any([np.diff(key[order], prepend=-1) for key in keys], axis=0))
        rows, either = rows[order][firsts], np.logical_or.reduceat(confirmed[rows[order]], firsts)
        confirmed[rows] = either
    counted = {"detections": found.events[intact], "confirmed": events[rows[confirmed[rows]]], "kept": events[rows]}
    table = table.assign(**{name: np.bincount(own["label"], minlength=len(table)) for name, own in counted.items()})
    return _Kept(table, events[rows], rows, confirmed[rows])


def _thresholds(
    found: Detections, judged: dict[int, Verdict], choices: Choices, given: Mapping[str, float]
) -> pd.DataFrame:
    """For each label, its threshold, where that came from, and the precision expected of it."""
    info = found.info
    check_target(choices.precision)
    for label, threshold in given.items():
        if label not in info.classes:
            raise SurveyError(f"{found.folder}: {no_such('class', label, info.classes)}")
        if not 0 <= threshold <= 1:
            raise SurveyError(f"The threshold for {label!r} is {threshold}. Give a score from 0 to 1.")
    own = zip(info.classes, info.model_thresholds or info.thresholds, strict=True)
    source = "model" if info.model_thresholds else "scan"
    fallbacks = {label: (threshold, source) for label, threshold in own if threshold is not None}
    rows, detected = [], found.counts()
    for label in found.verdicts.labels():
        threshold, basis = (given[label], "given") if label in given else fallbacks.get(label, (math.nan, "none"))
        point = Point(threshold, 0, math.nan, math.nan, math.nan)
        if (
            label not in given
            and label in detected
            and (chosen := choose_threshold(found.sample(label, judged), choices.precision, choices.cautious))
        ):
            point, basis = chosen, "sample" if chosen.kept else "unreached"
        rows.append((label, float(point.threshold), basis, point.precision, point.low, point.high))
    return pd.DataFrame(rows, columns=["label", "threshold", "basis", "precision", "low", "high"])


def _labels_in_use(table: pd.DataFrame) -> pd.DataFrame:
    return table[(table["detections"] > 0) | (table["kept"] > 0)].reset_index(drop=True)


def _as_results(found: Detections, kept: _Kept, survey: Survey) -> Results:
    """What is kept, in the form that tables are written from.

    A label that only a verdict added has no usual band and no threshold.
    """
    info, classes = found.info, kept.table["label"].tolist()
    bands_hz = info.bands_hz + [[0.0] * 3] * (len(classes) - len(info.classes))
    thresholds = info.thresholds + [None] * (len(classes) - len(info.classes))

    edges = np.searchsorted(found.owners[kept.rows], np.arange(len(found.recordings) + 1)).tolist()
    parts = {each.id: slice(*edges[place : place + 2]) for place, each in enumerate(found.recordings)}
    stale = {found.recordings[place].id for place in found.stale}
    changed = {"status": "failed", "reason": "another sound has replaced it since it was scanned."}
    recordings = [
        replace(each, detections=parts[each.id].stop - parts[each.id].start, **changed if each.id in stale else {})  # type: ignore[arg-type]
        if each.counted
        else each
        for each in found.verdicts.files
    ]
    confirmed: dict[str, list[int]] = {}
    for place in np.flatnonzero(kept.confirmed).tolist():
        owner = found.recording(kept.rows[place]).id
        confirmed.setdefault(owner, []).append(place - parts[owner].start)
    info = replace(info, classes=classes, bands_hz=bands_hz, thresholds=thresholds)
    return Results(info, recordings, lambda each: kept.events[parts[each.id]], survey.timeline, confirmed, True)


def _write_matrices(results: Results, outputs: Outputs) -> None:
    """For each class, by site and date: whether it was detected, and the hours in which it could have been."""
    history = count_history(results).dated()
    if undated := sum(each.counted and not each.start_time for each in results.recordings):
        log.warning(f"The site-by-date matrices leave out {count(undated, 'recording')} without a start time.")
    sought = np.flatnonzero(history.sought).tolist() if len(history.day_of) else []
    names = named_apart(portable_name(results.info.classes[label]) for label in sought)
    all_hours = history.tally.hours
    for label, name in zip(sought, names, strict=True):
        hours, detected = all_hours[:, label], history.tally.detections[:, label] > 0
        for folder, cells in [("occupancy", detected.astype(int)), ("effort", hours.round(6))]:
            outputs.write(f"{folder}/{name}.csv", partial(write_rows, history.matrix(cells, hours > 0)))


def _write_clips(found: Detections, kept: _Kept, outputs: Outputs, most: int) -> None:
    """Write `most` of each class as audio, the confirmed first and then by score, in folders that `train` reads."""
    ranked = np.lexsort([-kept.events["score"], ~kept.confirmed, kept.events["label"]])
    labels = kept.events["label"][ranked]
    best = ranked[np.arange(len(ranked)) - np.searchsorted(labels, labels) < most]
    events, recordings = kept.events[best].tolist(), [found.recording(row) for row in kept.rows[best]]
    classes, channel = kept.table["label"].tolist(), found.info.settings.get("channel")
    # In the name of a class folder, a comma means two classes and a leading hyphen means none.
    folders = named_apart(portable_name(label).replace(",", "_").lstrip("-") or "_" for label in classes)
    names = named_apart(
        f"{folders[label]}/{PurePosixPath(each.stem).name}_{start:.3f}s"
        for each, (start, _, label, *_) in zip(recordings, events, strict=True)
    )
    rows: list[list[Any]] = [["file", "label", "group", "confirmed", "score", "cut_from", "low_hz", "high_hz"]]
    failures = []
    with progress("Writing clips", len(best)) as advance, audio.spooling(cache_folder()):
        for name, each, event, confirmed in zip(names, recordings, events, kept.confirmed[best].tolist(), strict=True):
            start, end, label, score, *edges_hz = event
            try:
                end = min(end, start + _LONGEST_CLIP_S)
                sound = audio.read(each.path, start_s=start, end_s=end, channel=channel, expansion=each.expansion)
            except AudioError as error:
                failures.append(error)
            else:
                path = outputs.write(f"clips/{name}.wav", partial(_write_wav, sound))
                file, cut_from = f"{path.parent.name}/{path.name}", f"{each.name} at {start:g} s"
                rows.append(
                    [file, classes[label], each.name, confirmed, score, cut_from, *(round(hz, 1) for hz in edges_hz)]
                )
            advance(1)
    outputs.write("clips/labels.csv", partial(write_rows, rows))
    if failures:
        log.warning(f"Left out {count(len(failures), 'clip')}. If the audio has moved, give --audio. {failures[0]}")


def _write_wav(sound: audio.Sound, path: Path) -> None:
    subtype = "PCM_24" if np.abs(sound.samples).max() <= 1 else "FLOAT"
    with path.open("wb") as file:
        soundfile.write(file, sound.samples, sound.rate_hz, subtype, format="WAV")
