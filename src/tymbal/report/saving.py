"""An evaluation's folder, which holds one evaluation or one comparison and nothing that tymbal wrote before it."""

import json
from functools import partial
from pathlib import Path

from tymbal._common.outputs import RESULTS_FILE, Outputs, marks_output
from tymbal._common.progress import log
from tymbal.data.spreadsheet import write_csv
from tymbal.evaluation.clips import Evaluation
from tymbal.evaluation.comparison import Comparison
from tymbal.evaluation.events import EventEvaluation
from tymbal.evaluation.result import Result, check_output
from tymbal.report.comparison import comparison_report
from tymbal.report.evaluation import clip_report, event_report
from tymbal.report.markup import FILE_NAME

_SHARED = {name: name for name in ["per_class", "confusions", "per_split", "predictions", "mistakes"]}
# For each kind of result, known by the first key of its JSON: the attribute that each CSV file holds.
_TABLES = {
    "accuracy": _SHARED | {"members": "members"},
    "cmap": _SHARED | {"predictions": "detections", "mistakes": "false_alarms", "calls": "calls"},
    "metric": {"comparison": "table", "paired": "paired", "scores": "scores"},
}


def save_result(result: Result, folder: Path) -> None:
    """Write the result's files, and then remove those that are left of an earlier result."""
    check_output(folder)
    with Outputs(folder) as outputs:
        if not outputs.names() and (old := _unrecorded_results(folder)):
            log.info(f"Moved the results that were in {folder} to {outputs.archive(old)}.")
        _write(result, outputs)
        outputs.remove_others()


def _write(result: Result, outputs: Outputs, within: str = "") -> str:
    """Write the files, each name after the prefix `within`. Returns the report's path in the folder."""
    if isinstance(result, Comparison):
        links = [_write(each, outputs, f"{place}/") for place, each in enumerate(result.evaluations, 1)]
        tables, page = _TABLES["metric"], comparison_report(result, links)
    elif isinstance(result, EventEvaluation):
        tables, page = _TABLES["cmap"], event_report(result)
    else:
        assert isinstance(result, Evaluation)
        tables, page = _TABLES["accuracy"], clip_report(result)
    summary = json.dumps(result.to_dict(), indent=2).encode()
    outputs.write(within + RESULTS_FILE, lambda path: path.write_bytes(summary))
    for name, attribute in tables.items():
        table = getattr(result, attribute).drop(columns="clip", errors="ignore")
        outputs.write(f"{within}{name}.csv", partial(write_csv, table))
    return outputs.write(within + FILE_NAME, lambda path: path.write_bytes(page)).relative_to(outputs.folder).as_posix()


def _unrecorded_results(folder: Path) -> list[str]:
    """The files of earlier results in a folder that has lost its record, so that edits to them cannot be detected."""
    if not marks_output(folder / RESULTS_FILE):
        return []
    parts = [f"{part.name}/" for part in folder.iterdir() if part.name.isdigit() and marks_output(part / RESULTS_FILE)]
    names = [f"{table}.csv" for table in _TABLES["metric"]] if parts else []
    for within in ["", *parts]:
        first_key = (folder / within / RESULTS_FILE).read_bytes().split(b'"', 2)[1].decode()
        tables = (f"{table}.csv" for table in _TABLES[first_key])
        names += [within + name for name in [RESULTS_FILE, FILE_NAME, *tables]]
    return names
