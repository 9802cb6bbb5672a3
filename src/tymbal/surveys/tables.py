"""A survey as tables: CSV and Parquet for the whole, and Raven or Audacity files for each recording."""

import csv
import itertools
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tymbal.data.spreadsheet import guard
from tymbal.errors import SurveyError, no_such
from tymbal.files import as_unicode, check_writable, replacing
from tymbal.progress import count, progress
from tymbal.surveys.store import FILE_NAME, Recording, Survey

if TYPE_CHECKING:
    import pandas as pd

DETECTIONS = {"file": str, "start": float, "end": float, "label": str, "score": float, "time": str}
FILES = ["file", "status", "seconds", "reason", "detections", "listened_s", "rate_hz", "start_time", "time_source"]
_EACH_RECORDING = {"raven": ".Table.1.selections.txt", "audacity": ".txt"}
FORMATS = ("csv", "parquet", *_EACH_RECORDING)
_ROWS_AT_ONCE = 100_000


def check_folder(folder: Path, formats: Collection[str]) -> None:
    """Fail before any work is done if the tables could not be written, or would replace something else."""
    for name in formats:
        if name not in FORMATS:
            raise SurveyError(no_such("format", name, FORMATS))
    if "parquet" in formats:
        import_module("pyarrow")
    check_writable(folder / "detections.csv")
    if not (folder / FILE_NAME).exists():
        for name in ["detections.csv", "detections.parquet", "files.csv", "report.html", *_EACH_RECORDING]:
            if (folder / name).exists():
                raise SurveyError(f"{folder / name}: this is not from a survey and would be lost. Choose another -o.")


def write_tables(survey: Survey, recordings: Sequence[Recording], folder: Path, formats: Collection[str]) -> None:
    """Write `detections.csv`, `files.csv`, the formats asked for, and those that the folder has already."""
    _write_rows(folder / "detections.csv", DETECTIONS, _detections(survey, recordings, guard))
    _write_rows(folder / "files.csv", FILES, (map(guard, row) for row in _files(survey, recordings)))
    if "parquet" in formats or (folder / "detections.parquet").exists():
        _write_parquet(folder / "detections.parquet", _detections(survey, recordings, as_unicode))
    if wanted := [name for name in _EACH_RECORDING if name in formats or (folder / name).is_dir()]:
        with progress("Writing tables", len(recordings)) as advance:
            for recording in recordings:
                _write_own_tables(survey, recording, folder, wanted)
                advance(1)


def set_aside(survey: Survey, recordings: Sequence[Recording], folder: Path) -> Path:
    """Keep these recordings' results, and their own tables as they now are, in a new folder; returns it."""
    aside = next(path for turn in itertools.count(1) if not (path := folder / "replaced" / str(turn)).exists())
    write_tables(survey, recordings, aside, ())
    for (name, ending), recording in itertools.product(_EACH_RECORDING.items(), recordings):
        if (table := folder / name / f"{recording.stem}{ending}").exists():
            (target := aside / table.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
            table.rename(target)
    return aside


def summary(recordings: Sequence[Recording]) -> str:
    statuses = Counter[str](recording.status for recording in recordings)
    seconds = sum(recording.seconds for recording in recordings)
    length = f"{seconds / 3600:,.1f} h" if seconds >= 3600 else f"{seconds:,.0f} s"
    troubles = [("failed", "could not be scanned"), ("narrow", "cannot hold some classes' calls")]
    return " ".join(
        [
            f"{count(sum(recording.detections for recording in recordings), 'detection')} in "
            f"{count(len(recordings) - statuses['failed'], 'recording')} ({length}).",
            *(f"{count(statuses[status], 'file')} {words}." for status, words in troubles if statuses[status]),
        ]
    )


def as_frame(survey: Survey, recordings: Sequence[Recording]) -> "pd.DataFrame":
    """The detections, with the table of files in `attrs["files"]` as a list of records."""
    import pandas as pd

    frame = pd.DataFrame(_detections(survey, recordings, as_unicode), columns=[*DETECTIONS])
    frame = frame.astype({name: kind for name, kind in DETECTIONS.items() if kind is float})
    frame.attrs["files"] = [dict(zip(FILES, row, strict=True)) for row in _files(survey, recordings)]
    return frame


def _detections(survey: Survey, recordings: Sequence[Recording], text: Callable[[str], Any]) -> Iterator[Sequence[Any]]:
    labels = [text(label) for label in survey.about.classes]
    for recording in recordings:
        if recording.detections:
            name, origin = text(recording.name), recording.timed_by(survey.about.clock).start_time
            for start, end, label, score in survey.events(recording).tolist():
                time = origin and (origin + timedelta(seconds=start)).isoformat(timespec="milliseconds")
                yield name, start, end, labels[label], score, time


def _files(survey: Survey, recordings: Sequence[Recording]) -> Iterator[Sequence[Any]]:
    for each in (recording.timed_by(survey.about.clock) for recording in recordings):
        start_time = each.start_time and each.start_time.isoformat()
        measures = each.detections, round(each.listened_s, 6), each.rate_hz
        yield each.name, each.status, round(each.seconds, 6), each.reason, *measures, start_time, each.time_source


def _write_rows(path: Path, header: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(itertools.chain([header], rows))


def _write_parquet(path: Path, rows: Iterator[Sequence[Any]]) -> None:
    import pyarrow
    import pyarrow.parquet

    schema = pyarrow.schema({name: "double" if kind is float else "string" for name, kind in DETECTIONS.items()})
    with replacing(path) as draft, pyarrow.parquet.ParquetWriter(draft, schema) as writer:
        while some := list(itertools.islice(rows, _ROWS_AT_ONCE)):
            writer.write_table(pyarrow.table(list(zip(*some, strict=True)), schema=schema))


def _write_own_tables(survey: Survey, recording: Recording, folder: Path, formats: Sequence[str]) -> None:
    """Write those that are missing or out of date. The others are left alone, as the user may have edited them."""
    paths = {name: folder / name / f"{recording.stem}{_EACH_RECORDING[name]}" for name in formats}
    due = [name for name, path in paths.items() if name not in recording.tables.split() or not path.exists()]
    if not due or recording.status == "failed":
        return
    import pandas as pd

    from tymbal.data.audacity import write_audacity
    from tymbal.data.raven import write_raven

    events = survey.events(recording)
    low_hz, _, high_hz = np.array(survey.about.bands_hz, float)[events["label"]].T
    frame = pd.DataFrame(events).assign(
        file=recording.path,
        label=np.array(survey.about.classes)[events["label"]],
        low_hz=low_hz,
        high_hz=np.minimum(high_hz, (recording.rate_hz or 0) / 2),
        channel=survey.about.settings["channel"] or 1,
    )
    for name in due:
        write_raven(frame, paths[name]) if name == "raven" else write_audacity(frame, paths[name])
    survey.save([(replace(recording, tables=" ".join({*recording.tables.split(), *due})), None)])
