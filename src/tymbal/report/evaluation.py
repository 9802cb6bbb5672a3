"""The report of one evaluation, on clips or on timed events."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tymbal._common.wording import count, some
from tymbal.evaluation.clips import Evaluation
from tymbal.evaluation.events import EventEvaluation
from tymbal.evaluation.wording import COUNTS_AND_BOUNDARIES, as_figure, in_words, title_of
from tymbal.report import figures
from tymbal.report.event_mistakes import event_mistakes
from tymbal.report.listening import Mistake, band_of_mistake, cards, varied
from tymbal.report.markup import (
    Html,
    bar,
    cautions,
    figure,
    methods,
    note,
    number,
    page,
    percent,
    section,
    table,
    tag,
    tiles,
)

Found = Evaluation | EventEvaluation
_CARDS = 12
_LISTED_FILES = 100
_CLASS_BINS, _BINS = 5, 10
_FORMATS: dict[str, Callable[[Any], Any]] = {
    "counted": lambda counted: "yes" if counted else "no",
    "threshold": number,
    **dict.fromkeys(["precision", "recall", "average_precision"], bar),
}


def clip_report(found: Evaluation) -> bytes:
    classes, targets, scores = found.per_class, found.targets, found.probabilities
    right = pd.DataFrame({"label": classes["label"], "predicted": classes["label"]})
    right["clips"] = (classes["recall"] * classes["clips"]).fillna(0).round().astype(int)
    pairs = pd.concat([right[classes["clips"] > 0], found.confusions[[*right]]])
    others = {"chance": found.chance}
    if found.random_folds and abs(found.random_folds.balanced_accuracy - found.chance) > 0.15:
        others["random folds"] = found.random_folds.balanced_accuracy
    top = figures.reliability(targets[np.arange(len(scores)), scores.argmax(axis=1)], scores.max(axis=1), _BINS)
    gap = f"The top score is on average {100 * found.calibration_error:.1f} points from the share that is right."
    return _page(
        found,
        _verdict(found, "balanced_accuracy", others),
        _overview(figures.confusion_matrix(pairs, "Label", "Predicted", "clips", False), top, "Top score", gap),
        _classes(found, targets, scores, "clips"),
        _members(found),
        _clip_mistakes(found),
    )


def event_report(found: EventEvaluation) -> bytes:
    right = found.detections[found.detections["right"] == 1].groupby("label", as_index=False).size()
    right = pd.DataFrame({"label": right["label"], "predicted": right["label"], "detections": right["size"]})
    pairs = pd.concat([right, found.confusions])
    matrix = figures.confusion_matrix(pairs, "Marked", "Detected", "detections", True) if len(pairs) else None
    points = figures.reliability(found.candidates["right"].to_numpy(), found.candidates["score"].to_numpy(), _BINS)
    ranked = found.per_class["average_precision"].notna()
    return _page(
        found,
        _verdict(found, found.headline, {}, [f"Counted in cmAP: {some(found.counted)}."] * bool(found.counted)),
        _overview(matrix, points, "Score of a detection", "Detections below the thresholds count here too."),
        _classes(found, np.where(ranked, found.truth, np.nan), found.peaks, "recordings"),
        _counts_and_boundaries(found),
        event_mistakes(found),
    )


def _page(found: Found, *body: Any) -> bytes:
    unread = None
    if reasons := [[reason] for reason in found.unreadable.values()]:
        listed = table(["File and reason"], reasons[:_LISTED_FILES], of=len(reasons), rest="results.json")
        unread = section("Files left out", listed)
    splits = found.per_split
    by_split = section(
        "Each split", _table(splits.dropna(axis=1, how="all")[:_LISTED_FILES], len(splits), "per_split.csv")
    )
    title = f"{found.name} on {found.data}"
    return page("evaluation", title, body, by_split if len(splits) > 1 else None, methods(found.methods), unread)


def _verdict(found: Found, metric: str, others: dict[str, float], more: Sequence[str] = ()) -> Iterator[Any]:
    headline, *rest = found.verdict.splitlines()
    yield tag("p", headline, class_="verdict")
    yield [tag("p", line) for line in [*rest, *more]]
    if found.shortcut and found.shortcut.metric == metric:
        others = others | {"file properties": found.shortcut.score}
    if metric in found.intervals:
        yield figures.interval_strip(found.scores[metric], *found.intervals[metric], others)
    ranked = sorted(found.scores.items(), key=lambda score: (score[0] != metric, score[0] == "cmap"))
    yield tiles((title_of(name), as_figure(name, value)) for name, value in ranked if not np.isnan(value))
    unread = f"Left out {count(len(found.unreadable), 'unreadable clip')}, listed at the end."
    yield cautions([*found.cautions, unread] if found.unreadable else found.cautions)
    points = [tag("li", tag("b", f"{each.title}. "), each.text, data_kind=each.kind) for each in found.advice]
    nothing = tag("p", "No class or label stands out. Test on recordings from a new place before relying on it there.")
    yield section("What would help most", tag("ol", points, class_="advice") if points else nothing)


def _overview(matrix: Html | None, points: NDArray[Any], score_is: str, remark: str) -> Html:
    caption = f"On the dashed line, a score is the chance of being right; larger dots rest on more cases. {remark}"
    both = tag("div", matrix, figure(figures.calibration_plot(points, score_is), caption), class_="beside")
    return section("Confusions and calibration", both)


def _classes(found: Found, truth: NDArray[Any], scores: NDArray[Any], items: str) -> Html:
    """`truth` and `scores` of the `items` have a column for each class."""
    classes = found.per_class.sort_values(found.ranked_by, kind="stable")
    classes = classes.drop(columns=[*COUNTS_AND_BOUNDARIES], errors="ignore")
    tested = [place for place in classes.index if (truth[:, place] == 1).any()]
    panels = []
    for place in tested[: figures.MOST_CLASSES]:
        own = truth[:, place], scores[:, place]
        recalls, precisions = curve = figures.precision_recall(*own)
        area = f"AP {np.diff(recalls) @ precisions[1:]:.0%}"
        panels.append(figures.class_panel(found.classes[place], area, curve, figures.reliability(*own, _CLASS_BINS)))
    cut = f" These are the weakest {len(panels)} of {len(tested):,} classes." * (len(panels) < len(tested))
    curves = [
        tag("h3", "Precision against recall, and calibration"),
        note(
            f"Left: precision against recall across {items}, as the threshold falls; AP, the average precision, is the "
            f"area beneath. Right: how often the class is really there, against its score. "
            f"All axes run from 0 to 1.{cut}"
        ),
        tag("div", panels, class_="panels"),
    ]
    order = note(f"The weakest come first, by {in_words(found.ranked_by)}.")
    return section("Each class", order, _table(classes), curves if panels else None)


def _members(found: Evaluation) -> Html | None:
    members = [each for each in found.members.to_dict("records") if each["member"] not in found.same_as_output]
    if not members:
        return None
    whole = found.balanced_accuracy
    scored: list[tuple[str, dict[Any, Any]]] = [(tag("b", f"{found.name}, the fusion"), found.scores)]
    scored += [(each["member"], each) for each in members]
    others = [name for name in found.scores if name != "balanced_accuracy"]
    rows = (
        [
            name,
            bar(own := scores["balanced_accuracy"]),
            f"{100 * (own - whole):+.1f}",
            *(percent(scores[other]) for other in others),
        ]
        for name, scores in sorted(scored, key=lambda each: -each[1]["balanced_accuracy"])
    )
    return section(
        "Members against the fusion",
        table(["Member", "Balanced accuracy", "Points above the fusion", *map(title_of, others)], rows),
        note("All are scored on the same clips. Picking the best member by this table would flatter it."),
    )


def _clip_mistakes(found: Evaluation) -> Html:
    measured, mistakes = found.tested[~found.tested.index.duplicated()], []
    for row in varied(found.mistakes, ["label", "predicted"], _CARDS):
        clip, length_s = found.clips[row["clip"]], measured["duration_s"][row["clip"]]
        words = [tag("b", row["label"]), " taken for ", tag("b", row["predicted"]), f" ({row['score']:.2f})"]
        band_hz = band_of_mistake(found.bands_hz, row["label"], row["predicted"], row["suspect"])
        mistakes.append(Mistake(clip, clip.start_s, clip.start_s + length_s, band_hz, words, row["suspect"]))
    told = f"The most confident of {count(len(found.mistakes), 'mistake')}, varied by kind; mistakes.csv has all."
    return section(
        "Confident mistakes", [note(told), cards(mistakes, "label?")] if mistakes else note("There are none.")
    )


def _counts_and_boundaries(found: EventEvaluation) -> Html:
    classes = found.per_class.sort_values(found.ranked_by, kind="stable").query("calls > 0")
    told = note(
        "A merged call shares its detection with another, and a split call has several. The count error sums how far "
        "each recording's count is off, either way, and the bias is how far the total is; both are shares of the "
        "calls. Errors in time and the overlap of boxes are medians over the calls that were found."
    )
    shown = classes[["label", "calls", *COUNTS_AND_BOUNDARIES]].dropna(axis=1, how="all")
    return section("Counts and boundaries", told, _table(shown))


def _table(frame: pd.DataFrame, of: int = 0, rest: str = "") -> Iterator[Html]:
    def cell(column: Any, value: Any) -> Any:
        if column in _FORMATS:
            return _FORMATS[column](value)
        if isinstance(value, float):
            return as_figure(column, value)
        return f"{value:,}" if isinstance(value, int) else value

    rows = ([cell(*each) for each in row.items()] for row in frame.to_dict("records"))
    return table([title_of(column) for column in frame.columns], rows, of=of, rest=rest)
