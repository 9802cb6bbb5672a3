"""Counting once an event that several rows give."""

import numpy as np
import pandas as pd

from tymbal._common.wording import Report

# Tables round times differently: to two decimals at worst, and then only those of calls that are much longer.
_ROUNDING_S, _ROUNDING_SHARE = 0.0051, 0.1
_SAME = ["file", "label", "absent", "fold"]
_OPTIONAL = ["channel", "low_hz", "high_hz"]


def without_repeats(labels: pd.DataFrame, name: str, report: Report) -> pd.DataFrame:
    """Drop each row that repeats an earlier one, which takes over whatever only the later says.

    Rows on different channels are different events, and so are those of one file with different bands or groups.
    Whole clips that one table lists twice stay, and are reported as duplicates once they are read.
    """
    labels = labels.reset_index(drop=True)
    rows = labels.assign(kind=labels.groupby(_SAME, sort=False).ngroup()).sort_values(["kind", "start", "end"])
    times = rows[["start", "end"]].fillna(-1).to_numpy()
    slack = np.clip(_ROUNDING_SHARE * np.diff(times), 1e-6, _ROUNDING_S)[1:]
    follows = (np.diff(rows["kind"]) == 0) & (np.abs(np.diff(times, axis=0)) <= slack).all(axis=1)
    if not follows.any():
        return labels
    alike = np.r_[False, follows] | np.r_[follows, False]
    runs = rows.assign(run=np.cumsum(np.r_[True, ~follows]))[alike].sort_index()
    cells = {column: labels[column].to_numpy(copy=True) for column in [*_OPTIONAL, "group", "scope", "source", "start"]}
    firsts: dict[int, list[int]] = {}
    repeats = []
    for row, run in zip(runs.index.tolist(), runs["run"].tolist(), strict=True):
        first = next((first for first in firsts.setdefault(run, []) if _repeats(cells, row, first)), None)
        if first is None:
            firsts[run].append(row)
            continue
        repeats.append(row)
        for column in _OPTIONAL:
            cells[column][first] = cells[column][row if np.isnan(cells[column][first]) else first]
        cells["group"][first] = cells["group"][first] or cells["group"][row]
        cells["scope"][first] = cells["scope"][row if cells["scope"][row] == "recording" else first]
    if repeats:
        report(f"{name}: {len(repeats)} row(s) repeat others, and count once, as in {labels['file'][repeats[0]]}.")
    return labels.assign(**cells).drop(index=repeats)


def _repeats(cells: dict[str, np.ndarray], row: int, first: int) -> bool:
    def differ(column: str) -> bool:
        return bool(abs(cells[column][row] - cells[column][first]) > 0)  # NaN agrees with anything

    if cells["source"][row] != cells["source"][first]:
        return not differ("channel")
    same_group = cells["group"][row] == cells["group"][first]
    return same_group and not np.isnan(cells["start"][row]) and not any(map(differ, _OPTIONAL))
