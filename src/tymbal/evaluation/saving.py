"""An evaluation's folder: what goes into it, and what there may be replaced."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from tymbal.data.outputs import OUR_RESULTS, RESULTS_FILE
from tymbal.data.tables import write_csv
from tymbal.errors import TymbalError
from tymbal.files import check_writable, replacing
from tymbal.report import markup
from tymbal.surveys import store

# How each table's header starts.
_HEADERS = {
    "per_class": "label,(clips|recordings),groups,",
    "confusions": "label,predicted,(clips,share|detections)",
    "per_split": "split,(clips|recordings),",
    "predictions": "file,start,end,label,(split,predicted,score|score,threshold,right)",
    "mistakes": "file,start,end,label,(split,predicted,score,own_score|score,threshold,right,marked)",
    "members": "member,accuracy,",
    "calls": "file,start,end,label,score,threshold,split",
    "comparison": "approach,",
    "paired": "data,recipe,mean,",
}
_SHARED = ("per_class", "confusions", "per_split", "predictions", "mistakes")
CLIP_TABLES, EVENT_TABLES, COMPARISON_TABLES = (*_SHARED, "members"), (*_SHARED, "calls"), ("comparison", "paired")


def check_output(folder: Path, timed: bool, evaluations: int | None = None) -> None:
    """Fail now if one evaluation, or a comparison of so many, could not be saved or would replace something else."""
    if evaluations is None:
        _check(folder, EVENT_TABLES if timed else CLIP_TABLES)
        return
    _check(folder, COMPARISON_TABLES)
    for part in filter(Path.exists, numbered(folder, evaluations)):
        check_output(part, timed)


def numbered(folder: Path, evaluations: int) -> list[Path]:
    """The folders of a comparison's evaluations."""
    return [folder / str(place) for place in range(1, evaluations + 1)]


def save_results(folder: Path, summary: dict[str, Any], tables: Mapping[str, pd.DataFrame]) -> None:
    _check(folder, tables)
    with replacing(folder / RESULTS_FILE) as temporary:
        temporary.write_text(json.dumps(summary, indent=2), encoding="utf-8")
    for name, table in tables.items():
        write_csv(table.drop(columns="clip", errors="ignore"), folder / f"{name}.csv")


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """The rows as plain data, with None for what is missing."""
    return json.loads(frame.to_json(orient="records"))


def _check(folder: Path, tables: Iterable[str]) -> None:
    if (folder / store.FILE_NAME).exists():
        raise TymbalError(f"{folder}: this is a survey's folder, with a report of its own. Choose another.")
    check_writable(folder / RESULTS_FILE, ours=OUR_RESULTS)
    check_writable(folder / markup.FILE_NAME, ours=re.escape(markup.signature("evaluation")).encode())
    for name in tables:
        check_writable(folder / f"{name}.csv", ours=rf"\A{_HEADERS[name]}".encode())
