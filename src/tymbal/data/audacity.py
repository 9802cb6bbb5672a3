"""Audacity's label files."""

from pathlib import Path

import pandas as pd

from tymbal.data.tables import write_tabbed

_UNDEFINED_HZ = -1.0


def write_audacity(events: pd.DataFrame, path: str | Path) -> None:
    """Write one recording's `start`, `end`, `label`, `score`, `low_hz` and `high_hz`, in order of time.

    Audacity drops a fourth column, so the text is `label [score 0.93]`.
    """
    events = events.sort_values("start", kind="stable")
    spans = events[["start", "end"]].to_numpy(float).tolist()
    bands = events[["low_hz", "high_hz"]].astype(float).round(1).fillna(_UNDEFINED_HZ).to_numpy().tolist()
    rows = []
    for span, band, label, score in zip(spans, bands, events["label"], events["score"], strict=True):
        rows.append([*span, f"{label} [score {score:.2f}]"])
        if max(band) > _UNDEFINED_HZ:
            rows.append(["\\", *band])
    write_tabbed(rows, path)
