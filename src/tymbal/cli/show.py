"""Results as text on standard output."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from rich.console import Console
from rich.table import Table

from tymbal._common.wording import count, some
from tymbal.evaluation.wording import COUNTS_AND_BOUNDARIES, as_figure, as_spread
from tymbal.models.recipes.options import as_text

if TYPE_CHECKING:
    from tymbal.evaluation.clips import Evaluation
    from tymbal.evaluation.comparison import Comparison
    from tymbal.evaluation.events import EventEvaluation
    from tymbal.models.description import Description
    from tymbal.models.model import Model
    from tymbal.survey.results import Results
    from tymbal.training.demo import Demo
    from tymbal.training.inspection import Inspection

_SHOWN_ROWS = 10


def inspection(found: "Inspection") -> None:
    timed = "calls" in found.classes
    size = count(found.clips["file"].nunique(), "recording") if timed else count(len(found.clips), "clip")
    print(f"{size} in {count(found.clips['group_id'].nunique(), 'group')}.")
    print(f"Grouped by {found.grouping}.")
    _table("Classes", found.classes.dropna(axis=1), number="{:,.3f}")
    _table("Sample rates", found.rates)
    _table("Duplicates", found.duplicates.dropna(axis=1), most=2 * _SHOWN_ROWS, number="{:g}")
    _table("Conflicting labels", found.conflicts.dropna(axis=1), most=2 * _SHOWN_ROWS, number="{:g}")
    _table("Unreadable files", pd.DataFrame({"reason": found.unreadable.values()}), most=_SHOWN_ROWS)
    print("\nWhat will hurt training" if found.problems else "\nFound nothing that will hurt training.")
    for problem in found.problems:
        print(f"- {problem}")


def description(found: "Description") -> None:
    print(f"{found.name}: {count(len(found.classes), 'class')}, learned from {found.data}.")
    print(f"Model {found.id}, trained by tymbal {found.version}, in file format {found.format}.")
    print(f"Recipe: {found.recipe}")
    print("Settings:", *(f"{name}={as_text(value)}" for name, value in found.choices.items()))
    _licences(found.licences)
    _table("Classes", found.classes)
    print()
    _held_out(found.held_out)
    if not found.held_out:
        print("It has no held-out score. `tymbal evaluate DATA --model MODEL` tests it on new recordings.")
    print(f"\nMethods\n{found.methods}")


def model(trained: "Model", path: Path) -> None:
    info = trained.info
    examples = count(info["calls"], "call") if info["calls"] else count(info["clips"], "clip")
    print(f"Saved {path}: {count(len(trained.classes), 'class')}, learned from {examples}.")
    if shares := ", ".join(f"{name} {share:.0%}" for name, share in info["family_weights"].items()):
        print(f"What the model relies on: {shares}.")
    for playback in info["playback"]:
        print(f"An encoder hears clips at {playback['speed']:g} times their speed; short ones {playback['fill']}.")
    _licences(info["licences"])
    _held_out(info["held_out"])
    if info["calls"] and info["held_out"]:
        expected = pd.DataFrame(list(info["held_out"]["per_class"])).dropna(axis=1, how="all")
        _table("What a scan is expected to find, going by those calls (percentages need five cases)", expected)
    if recalls := sorted(info["scan_recall"].items(), key=lambda each: -each[1]):
        listed = ", ".join(f"{name} {recall:.0%}" for name, recall in recalls)
        print(f"Of calls as clear as these clips, from other groups, a scan is expected to find: {listed}.")


def evaluation(found: "Evaluation | EventEvaluation") -> None:
    print(f"{found.name} on {found.data}", found.verdict, *found.cautions, sep="\n")
    spans = {name: f"{low:.1%} to {high:.1%}" for name, (low, high) in found.intervals.items()}
    splits = found.per_split
    names = [name for name, value in found.scores.items() if pd.notna(value)]
    overall = pd.DataFrame({"score": names, "pooled": [as_figure(name, found.scores[name]) for name in names]})
    overall["95% interval"] = overall["score"].map(spans)
    if len(splits) > 1:
        spreads = {name: (splits[name].mean(), splits[name].std()) for name in names}
        overall["over splits"] = [as_spread(name, *spread) for name, spread in spreads.items()]
    _table("Overall", overall)
    classes = found.per_class
    _table("Classes", classes.drop(columns=[*COUNTS_AND_BOUNDARIES], errors="ignore"))
    if "calls" in classes:
        counted = classes.query("calls > 0")[["label", *COUNTS_AND_BOUNDARIES]]
        _table("Counts and boundaries", counted.dropna(axis=1, how="all"))
    _table("Commonest confusions", found.confusions, most=_SHOWN_ROWS)
    _table("Members and fusions", found.members)


def comparison(found: "Comparison") -> None:
    if len(found.evaluations) == 1:
        evaluation(found.evaluations[0])
        return
    for each in found.evaluations:
        print(f"{each.name} on {each.data}", each.verdict, *each.cautions, "", sep="\n")
    _table(f"Pooled {found.metric}", found.table, score=found.metric)
    if pd.notna(found.friedman_p):
        print(f"Friedman's test that all do equally well: p = {found.friedman_p:.3g}")
    _table(
        "Over splits, with a corrected paired two-sided t-test against the first recipe",
        found.paired,
        score=found.metric,
    )
    _table("All scores", found.scores.dropna(axis=1, how="all"))
    print(f"\n{found.verdict}")


def demo(done: "Demo", folder: Path) -> None:
    evaluation(done.evaluation)
    _table("Predictions for a new site", done.predictions)
    _table("Calls planted in its soundscape", done.planted, number="{:.1f}")
    _table("Detections there", done.detections.drop(columns="file"), number="{:.2f}")
    matches = done.matches.sort_values("score", ascending=False)[["start", "end", "score"]]
    _table("A search there from one warbler's call", matches.rename(columns={"score": "similarity"}), number="{:.2f}")
    print(f"\nThese calls are synthetic, so the scores say nothing about real animals. All of it is in {folder}.")
    print(f"Open {folder / 'evaluation' / 'report.html'}, or listen with: tymbal review {folder / 'survey'}")


def search(results: "Results", written: list[Path], examples: Path, folder: Path) -> None:
    from tymbal.survey.tables import summary

    print(summary(results.recordings).replace("Scanned", "Searched", 1), "See {} and {}.".format(*written))
    if results.info.similarities:
        print(f"The scores of {some(results.info.similarities)} are similarities, and not yet probabilities.")
    print(f"Judge the best with `tymbal review {folder}`, where N learns from your verdicts and ranks again.")
    print(f"To count calls, train a model on your verdicts: tymbal train {examples} {folder} -o MODEL")


def export(thresholds: pd.DataFrame) -> None:
    kept, found = thresholds["kept"].sum(), count(thresholds["detections"].sum(), "detection")
    print(f"Kept {kept:,} of {found}, {thresholds['confirmed'].sum():,} confirmed. See {thresholds.attrs['folder']}.")
    _table("Thresholds", thresholds)


def recipes(options: pd.DataFrame) -> None:
    for (name, about), own in options.groupby(["recipe", "about"], sort=False):
        _table(f"{name}: {about}", own[["option", "default", "meaning"]])


def _licences(licences: dict[str, str]) -> None:
    for weights, licence in licences.items():
        print(f"It includes the pretrained network {weights}, under the licence {licence}.")


def _held_out(scores: dict[str, Any] | None) -> None:
    if scores:
        print(f"Held out: {scores['verdict']}", *scores["cautions"], sep="\n")


def _table(title: str, frame: pd.DataFrame, *, most: int | None = None, number: str = "", score: str = "") -> None:
    """Fractions are in the format `number`, or else in the unit of the `score` that they or their column hold."""
    if frame.empty:
        return
    formats = {
        "rank": "{:.3f}",
        "p": "{:.3g}",
        **dict.fromkeys(["low_hz", "middle_hz", "high_hz"], "{:,.0f}"),
        "threshold": "{:.2f}",
    }

    def cell(column: Any, value: Any) -> str:
        if pd.isna(value) or not isinstance(value, float):
            return "-" if pd.isna(value) else str(value)
        form = formats.get(column, number)
        return form.format(value) if form else as_figure(score or str(column), value)

    table = Table(box=None, pad_edge=False)
    for column in frame:
        numeric = pd.api.types.is_numeric_dtype(frame[column])
        table.add_column(str(column), justify="right" if numeric else "left", overflow="fold")
    for row in frame[:most].itertuples(index=False):
        table.add_row(*map(cell, frame.columns, row))
    print(f"\n{title}" + (f" (first {most} of {len(frame)})" if most and len(frame) > most else ""))
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 1000
    console.print(table)
