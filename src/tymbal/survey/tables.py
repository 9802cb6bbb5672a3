"""A survey's tables: which ones its folder gets, and their columns as CSV, Parquet or a data frame."""

import itertools
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xxhash

from tymbal._common.errors import SurveyError, no_such
from tymbal._common.files import as_unicode
from tymbal._common.outputs import SURVEY_FILE, Outputs
from tymbal._common.progress import log, progress
from tymbal._common.wording import count
from tymbal.data.spreadsheet import csv_cell, write_text
from tymbal.survey.decimals import as_decimals
from tymbal.survey.history import count_history
from tymbal.survey.recording import DECIMALS, Recording
from tymbal.survey.results import Results
from tymbal.survey.selections import write_audacity, write_raven
from tymbal.survey.store import Survey

if TYPE_CHECKING:
    import pandas as pd

_OWN_ENDINGS = {"raven": ".Table.1.selections.txt", "audacity": ".txt"}  # of the files that each recording gets
_FORMATS = ("csv", "parquet", *_OWN_ENDINGS)
_SURVEY_WIDE = ("detections.csv", "detections.parquet", "files.csv", "history.csv", "report.html")
_REVISION = 3  # raise it whenever the same results would be written differently
_DETECTIONS: dict[str, type] = {
    **{"file": str, "start": float, "end": float, "label": str, "score": float, "time": str},
    **{"site": str, "low_hz": float, "high_hz": float},
}
_FILES = [
    "file",
    "status",
    "seconds",
    "reason",
    "detections",
    "listened_s",
    "rate_hz",
    "start_time",
    "time_source",
    "site",
]
_TROUBLES = {
    "failed": "could not be scanned",
    "narrow": "cannot hold some classes' calls",
    "duplicate": "repeated another and went uncounted",
}


def check_folder(folder: Path, formats: Collection[str]) -> None:
    """Fail before any work is done if a format cannot be written, or the folder holds results of another kind."""
    for name in formats:
        if name not in _FORMATS:
            raise SurveyError(no_such("format", name, _FORMATS))
    if "parquet" in formats:
        import_module("pyarrow")
    for name in () if (folder / SURVEY_FILE).exists() else _SURVEY_WIDE:
        if (folder / name).exists():
            raise SurveyError(f"{folder / name}: this is not from a survey and would be lost. Choose another -o.")


def formats_in(folder: Path) -> list[str]:
    """The formats that the folder has already, which are kept up to date."""
    return [name for name in _FORMATS if (folder / name).is_dir() or (folder / f"detections.{name}").exists()]


def results_digest(results: Results) -> str:
    """A digest of all that a table of these results depends on. A recording's id stands for its events."""
    counted = [(each.id, each.path, float(each.expansion)) for each in results.recordings if each.counted]
    return _digest(results.info, counted, list(_file_rows(results.recordings)))


def confirmed_digest(source: str, results: Results) -> str:
    """`results_digest` extended, for a table that also depends on what was confirmed. An empty one stays empty."""
    return source and _digest(source, sorted(results.confirmed.items()))


def write_tables(results: Results, outputs: Outputs, formats: Collection[str], source: str) -> Path:
    """Write the tables that are out of date by `source`, a `results_digest`, or all if it is "".

    Returns the path of the table of detections.
    """
    path = outputs.write("detections.csv", partial(_write_detections, results), source)
    outputs.write("files.csv", partial(_write_files, results), source)
    outputs.write("history.csv", partial(write_history, results), confirmed_digest(source, results))
    if "parquet" in formats:
        outputs.write("detections.parquet", partial(_write_parquet, results), source)
    if "raven" in formats or results.reviewed:
        heard = [each for each in results.recordings if each.detections]
        outputs.write("detections.selections.txt", partial(write_raven, results, heard), source)
    if programs := [name for name in _OWN_ENDINGS if name in formats]:
        counted = [each for each in results.recordings if each.counted]
        shared = _digest(results.info.settings, results.info.classes, results.info.bands_hz)
        with progress("Writing tables", len(counted)) as advance:
            for each in counted:
                events = results.events(each).tobytes() if results.reviewed else each.id
                writers = {
                    "raven": partial(write_raven, results, [each]),
                    "audacity": partial(write_audacity, results, each),
                }
                for program in programs:
                    own = _digest(shared, events, float(each.expansion), each.path if program == "raven" else "")
                    outputs.write(_own_table(each, program), writers[program], own)
                advance(1)
    return path


def archive_replaced(survey: Survey, outputs: Outputs, replaced: list[Recording]) -> None:
    """Write the results of replaced recordings into `replaced/N`, and move their Raven and Audacity files there."""
    own = {_own_table(each, program) for each in replaced for program in _OWN_ENDINGS}
    archive = outputs.archive(own.intersection(outputs.names()))
    archive.mkdir(parents=True, exist_ok=True)
    listed = survey.for_display(replace(each, replaced=False) for each in replaced)
    results = Results(survey.info, listed, survey.events, survey.timeline)
    _write_detections(results, archive / "detections.csv")
    _write_files(results, archive / "files.csv")
    log.warning(
        f"Another sound has replaced {count(len(replaced), 'recording')}, such as {listed[0].name}. The earlier "
        f"results are in {archive}. They count again, with their verdicts, if you scan that audio where it now is."
    )


def archive_unrecorded(outputs: Outputs, names: Iterable[str] = _SURVEY_WIDE) -> None:
    """Format 1 kept no record of its tables, so there is no telling whether they were edited. Archive them."""
    if not outputs.names() and (earlier := [name for name in names if (outputs.folder / name).exists()]):
        log.info(f"The tables that an earlier tymbal wrote are now in {outputs.archive(earlier)}.")


def _own_table(recording: Recording, program: str) -> str:
    return f"{program}/{recording.stem}{_OWN_ENDINGS[program]}"


def _digest(*parts: Any) -> str:
    return xxhash.xxh3_128_hexdigest(ascii([_REVISION, *parts]).encode())


def _write_detections(results: Results, path: Path) -> None:
    write_text(_detection_lines(results), path)


def _detection_lines(results: Results) -> Iterator[str]:
    kinds = _column_types(results)
    yield ",".join(kinds) + "\n"
    for columns in _detections(results, csv_cell):
        cells = [_as_text(columns[name], kind) for name, kind in kinds.items()]
        yield "\n".join(map(",".join, zip(*cells, strict=True))) + "\n"


def _write_files(results: Results, path: Path) -> None:
    write_rows(itertools.chain([_FILES], _file_rows(results.recordings)), path)


def write_history(results: Results, path: Path) -> None:
    write_rows(count_history(results).rows(results.info.classes), path)


def _write_parquet(results: Results, path: Path) -> None:
    import pyarrow
    import pyarrow.parquet

    types = {float: "double", str: "string", bool: "bool"}
    schema = pyarrow.schema({name: types[kind] for name, kind in _column_types(results).items()})
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        for columns in _detections(results, as_unicode):
            writer.write_table(pyarrow.table({name: columns[name] for name in schema.names}, schema=schema))


def write_rows(rows: Iterable[Iterable[Any]], path: Path) -> None:
    cell = lru_cache(4096, typed=True)(csv_cell)
    write_text((",".join(map(cell, row)) + "\n" for row in rows), path)


def as_frame(results: Results) -> "pd.DataFrame":
    """The detections, with the table of files in `attrs["files"]` as a list of records."""
    import pandas as pd

    kinds, parts = _column_types(results), list(_detections(results, as_unicode))
    columns = {
        name: np.concatenate([np.empty(0, object if kind is str else kind), *(part[name] for part in parts)])
        for name, kind in kinds.items()
    }
    frame = pd.DataFrame(columns)
    frame.attrs["files"] = [dict(zip(_FILES, row, strict=True)) for row in _file_rows(results.recordings)]
    return frame


def summary(recordings: Sequence[Recording]) -> str:
    """
    >>> summary([Recording("a", "a", status="ok", seconds=9, detections=2), Recording("b", "b", status="ok")])
    'Scanned 2 recordings (9 s). Found 2 detections, in 1 of them.'
    """
    statuses = Counter[str](recording.status for recording in recordings)
    counted = [recording for recording in recordings if recording.counted]
    seconds, found = sum(each.seconds for each in counted), [each.detections for each in counted if each.detections]
    length = f"{seconds / 3600:,.1f} h" if seconds >= 3600 else f"{seconds:,.0f} s"
    where = f", in {len(found):,} of them" if found and len(counted) > 1 else ""
    return " ".join(
        [
            f"Scanned {count(len(counted), 'recording')} ({length}). Found {count(sum(found), 'detection')}{where}.",
            *(f"{count(statuses[status], 'file')} {words}." for status, words in _TROUBLES.items() if statuses[status]),
        ]
    )


def _column_types(results: Results) -> dict[str, type]:
    return _DETECTIONS | ({"confirmed": bool} if results.reviewed else {})


def _detections(results: Results, text: Callable[[str], str]) -> Iterator[dict[str, Any]]:
    """The columns of the table of detections, a batch at a time. `text` escapes names, labels and sites."""
    labels = np.array([text(label) for label in results.info.classes], object)
    for owners, events, confirmed in results.batches():
        places, owners = np.unique(owners, return_inverse=True)
        recordings = [results.recordings[place] for place in places.tolist()]
        low_hz, high_hz = results.info.edges_hz(events, np.array([each.rate_hz for each in recordings], float)[owners])
        yield {
            "file": np.array([text(each.name) for each in recordings], object)[owners],
            **{name: np.ascontiguousarray(events[name]) for name in ("start", "end", "score")},
            "label": labels[events["label"]],
            "time": _clock_times(recordings, owners, events["start"]),
            "site": np.array([text(each.site) for each in recordings], object)[owners],
            "low_hz": low_hz,
            "high_hz": high_hz,
            "confirmed": confirmed,
        }


def _clock_times(recordings: Sequence[Recording], owners: Any, starts_s: Any) -> Any:
    """ISO 8601 to the millisecond, with the zone where it is known; None where the recording has no start time."""
    texts = [each.start_time.isoformat(timespec="microseconds") if each.start_time else "" for each in recordings]
    length = len("2000-01-01T00:00:00.000000")
    origins = np.array([text[:length] for text in texts], "datetime64[us]")[owners]
    times = np.datetime_as_string(origins + np.rint(starts_s * 1e6).astype("timedelta64[us]"), "ms").astype(object)
    times += np.array([text[length:] for text in texts], object)[owners]
    times[np.isnat(origins)] = None
    return times


def _as_text(column: Any, kind: type) -> list[str]:
    if kind is float:
        return as_decimals(column, DECIMALS, fewest=1)
    return [cell or "" for cell in column.tolist()] if kind is str else list(map(str, column.tolist()))


def _file_rows(recordings: Sequence[Recording]) -> Iterator[Sequence[Any]]:
    for each in recordings:
        measures = each.detections, round(each.listened_s, DECIMALS), each.rate_hz
        when = each.start_time and each.start_time.isoformat(), each.time_source
        yield each.name, each.status, round(each.seconds, DECIMALS), each.reason, *measures, *when, each.site
