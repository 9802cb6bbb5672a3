"""The recipe `events` on annotated recordings: its scores, and what a round of review adds."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

import tymbal
from tymbal.data.labels import read_labels
from tymbal.survey.verdicts import Verdicts

VERDICTS = 300
COMMONEST = 4


def scores(table: Path, encoder: Path) -> Iterator[str]:
    """Every set that lies beside this one. Without folds of its own, each group is left out in turn."""
    data = table.parents[1]
    for own in sorted(data.glob("*/events.csv")):
        yield f"{own.parent.name}: {summary(cross_validated(read_labels(own)))}"
    if (birds := data / "nips4b/events.csv").exists():
        yield f"nips4b with the encoder: {summary(cross_validated(read_labels(birds), [encoder]))}"
        yield from few_among_many(birds)
        yield false_alarms(birds, data / "other-sounds/audio")


def without_pytorch(tables: Sequence[Path]) -> Iterator[str]:
    for table in tables:
        yield f"{table.parent.name}: {summary(tymbal.evaluate(table, recipe='fast'))}"


def cross_validated(rows: pd.DataFrame, encoders: Sequence[Path] = ()) -> tymbal.EventEvaluation:
    return tymbal.evaluate(rows if "fold" in rows else rows.assign(fold=rows["group"]), encoders=encoders)


def summary(result: tymbal.EventEvaluation) -> str:
    judged = result.candidates.dropna(subset="right")
    bins = judged.groupby(pd.cut(judged["score"], [0.1, 0.3, 0.5, 0.7, 0.9, 1]), observed=True)
    in_empty = ~result.detections["file"].isin(result.calls["file"])
    lines = [
        result.verdict,
        ", ".join(f"{name} {value:.4g}" for name, value in result.scores.items()),
        f"{in_empty.sum()} detections in recordings without calls",
        "Mean score, and share right: "
        + ", ".join(f"{b['score'].mean():.2f} {b['right'].mean():.2f}" for _, b in bins),
    ]
    return "\n".join(lines)


def few_among_many(table: Path) -> Iterator[str]:
    """F1 for the commonest species: when all are marked, and when the others' calls count as background."""
    rows = read_labels(table)
    kept = rows.query("label not in ['unknown', 'background']")["label"].value_counts().index[:COMMONEST]
    checked = rows.drop_duplicates("file").assign(label="background", start=np.nan, end=np.nan)
    few = rows[rows["label"].isin([*kept, "unknown"])]
    for name, own in {"all": rows, "only those": pd.concat([few, checked[~checked["file"].isin(few["file"])]])}.items():
        result = cross_validated(own)
        right = result.detections.query("label in @kept")["right"].dropna()
        f1 = 2 * right.sum() / (len(right) + result.calls["label"].isin(kept).sum())
        yield f"The {COMMONEST} commonest species, with {name} marked: F1 {f1:.1%}, precision {right.mean():.1%}"


def false_alarms(table: Path, unrelated: Path) -> str:
    found = tymbal.train(table, check=False).detect(unrelated)
    hours = sum(tymbal.audio.read(file).duration_s for file in unrelated.rglob("*.ogg")) / 3600
    return f"{len(found) / hours:.0f} false alarms an hour in {unrelated}: {found['label'].value_counts().to_dict()}"


def review_round(table: Path, scratch: Path) -> Iterator[str]:
    """Train on one fold, scan two more, judge some detections by their annotations, retrain, and test on the last."""
    rows = read_labels(table)
    folds = sorted(rows["fold"].unique())
    training, field, test = (rows[rows["fold"].isin(own)] for own in (folds[:1], folds[1:3], folds[3:]))
    heard = rows.groupby("label")["file"].nunique()

    def cmap(model: tymbal.Model) -> float:
        classes = tymbal.evaluate(test, model=model, min_recordings=1).per_class.set_index("label")
        return 100 * classes["average_precision"][heard >= 10].mean()

    first = tymbal.train(training)
    found = first.detect(field["file"].unique().tolist(), scratch / "survey", min_score=0.1)
    # A reviewer goes through the species in turn, best scores first, and hears each recording once for each.
    found = found.sort_values("score", ascending=False).drop_duplicates(["file", "label"])
    queue = found.iloc[np.argsort(found.groupby("label").cumcount().to_numpy(), kind="stable")[:VERDICTS]]
    verdicts, kinds = Verdicts(scratch / "survey"), []
    for file, start, end, label in queue[["file", "start", "end", "label"]].itertuples(index=False):
        there = set(field.query("file == @file and start < @end and end > @start")["label"]) - {"background"}
        kinds.append("right" if label in there else "unsure" if "unknown" in there else "other" if there else "wrong")
        verdicts.give(file, start, end, label, kinds[-1], min(there) if kinds[-1] == "other" else "")
    second = tymbal.train(training, reviews=[scratch / "survey"])
    control = tymbal.train(training, options={"steps": second.info["choices"]["steps"]}, seed=1)
    yield f"{len(kinds)} verdicts: {pd.Series(kinds).value_counts().to_dict()}"
    yield f"cmAP before {cmap(first):.1f}, after {cmap(second):.1f}"
    yield f"Without the verdicts, but with as many steps and another seed: {cmap(control):.1f}"
