"""What would raise a score most, by rules of thumb that docs/reports.md sets out."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tymbal._common.wording import count, short_path, some
from tymbal.data.annotations import BACKGROUND
from tymbal.evaluation.wording import in_words

# These thresholds are judgements. Laxer ones give more advice, and more of it is a waste of the user's time.
NOTABLE_GAP = 0.01  # a smaller difference between two scores is not worth acting on
_GOOD = 0.9  # a class that scores this is never called weak
_FEW_GROUPS, _FEW_EXAMPLES = 5, 50  # with fewer, their number may explain a weak class
_ABOUT_AS_MANY = 0.75  # but not if the class has this share of the median class's examples
_GROUP_BOUND = 0.15  # a class that gains this much from random folds is being recognised by its groups
_SUSPECT_SCORE, _SUSPECT_RATIO = 0.5, 4  # to doubt a label, another class needs this score, and this times the label's
_OFTEN, _OFTEN_SHARE = 3, 0.2  # a kind of mistake needs this many cases; a confusion also this share of its class
_MISCOUNTED = 0.1  # the share of a class's calls that must be merged, or split, for its counts to mislead
_NAMED = 3  # the most cases that one piece of advice names


class Advice(NamedTuple):
    """One finding and its cure. `text` names the first few of the `classes`."""

    kind: str  # recordings, examples, weak, labels, groups, confusion, background, merged, split or random_folds
    title: str
    text: str
    classes: tuple[str, ...] = ()


def fails_with_group(predictions: pd.DataFrame) -> pd.Series:
    """For each clip, whether several, and most, of its class's clips in its group get the same prediction."""
    alike, mates = (
        predictions.groupby(["group_id", "label", *more])["file"].transform("size") for more in (["predicted"], [])
    )
    return (alike >= _OFTEN) & (2 * alike > mates)


def may_be_mislabelled(scores: NDArray[Any], usual: NDArray[Any], own: NDArray[Any] | float = 0) -> NDArray[np.bool_]:
    """Whether the predicted class `scores` its `usual` score when right, and far above the label's `own` score."""
    return (scores >= np.maximum(usual, _SUSPECT_SCORE)) & (scores >= _SUSPECT_RATIO * own)


def on_mistakes(mistakes: pd.DataFrame, confusions: pd.DataFrame) -> Iterator[Advice]:
    if len(suspects := mistakes.query("suspect")):
        first = suspects.iloc[0]
        text = (
            f"On {count(len(suspects), 'clip')} the model is as sure of another class as it usually is when right. "
            f"The clearest is {_place(first)}, labelled {first['label']} but scoring {first['score']:.2f} for "
            f"{first['predicted']}. Listen before changing a label; mistakes.csv marks the suspects."
        )
        yield Advice("labels", "Check some labels", text, _commonest(suspects["label"]))
    if len(failed := mistakes.query("with_group").drop_duplicates(["group_id", "label"])):
        named = some(f"{row['label']} in the group of {_place(row)}" for _, row in failed[:_NAMED].iterrows())
        text = (
            f"In {count(len(failed), 'case')}, most of a group's clips of one class are taken for one other class; see "
            f"{named}. Such a group is either labelled wrongly or unlike all that the model learned from."
        )
        yield Advice("groups", "Check groups that fail as a whole", text, _commonest(failed["label"]))
    if len(pairs := confusions[(confusions["clips"] >= _OFTEN) & (confusions["share"] >= _OFTEN_SHARE)][:_NAMED]):
        told = "; ".join(
            f"{pair.label} for {pair.predicted} ({pair.share:.0%} of its clips)" for pair in pairs.itertuples()
        )
        text = f"The model often takes {told}. Add both from the same places, or merge those that sound the same."
        yield Advice("confusion", "Tell look-alikes apart", text, _commonest(pairs["label"]))


def on_false_alarms(alarms: pd.DataFrame, partial: bool) -> Iterator[Advice]:
    if len(suspects := alarms.query("suspect")):
        first = suspects.iloc[0]
        text = (
            f"{len(suspects):,} of the false alarms scored as high as right detections usually do, and may be calls "
            f"that were not marked. The clearest is {first['label']} in {_place(first)}. "
            "Listen before adding a mark; mistakes.csv marks the suspects."
        )
        text += "" if partial else " If only some calls were marked, add --partial."
        yield Advice("labels", "Check for unmarked calls", text, _commonest(suspects["label"]))
    unmarked = alarms["label"][alarms["marked"] == BACKGROUND]
    if len(unmarked) >= max(_OFTEN, len(alarms) / 2):
        names = _commonest(unmarked)
        text = (
            f"{len(unmarked) / len(alarms):.0%} of false alarms fall where no call is marked, most often as "
            f"{some(names)}. Add recordings without calls from the same places, or review a survey and train with "
            "its verdicts."
        )
        yield Advice("background", "Add background", text, names)


def on_counts(per_class: pd.DataFrame) -> Iterator[Advice]:
    wording = {
        "merged": ("share a detection with a neighbour", "low", "calls in quick succession"),
        "split": ("are found in several pieces", "high", "long or faint calls"),
    }
    for kind, (fate, counts, examples) in wording.items():
        often = per_class[(per_class[kind] >= _OFTEN) & (per_class[kind] >= _MISCOUNTED * per_class["calls"])]
        if rows := often.sort_values(kind, ascending=False, kind="stable").to_dict("records"):
            named = some(f"{row['label']} ({row[kind]:,} of {row['calls']:,})" for row in rows)
            text = (
                f"Calls of {named} {fate}, which makes their counts too {counts}. Check that they are marked one way "
                f"throughout, as single calls or as whole bouts, and train on more timed {examples}. "
                f"calls.csv says which were {kind}."
            )
            yield Advice(kind, f"Look into {kind} calls", text, tuple(row["label"] for row in rows))


def on_weak_classes(
    scores: pd.Series, learned: pd.DataFrame | None, gains: pd.Series | None = None
) -> Iterator[Advice]:
    """Sort the weak classes by what they lack, and advise first on the lack that costs the mean score most.

    `learned` is `Dataset.support`, and `gains` is what each class's score gains from random folds.
    """
    metric = in_words(str(scores.name))
    weak = scores[(scores < _GOOD) & (scores <= scores.mean() + 1e-9)].sort_values(kind="stable")
    table = pd.DataFrame({"score": weak, "kind": "weak"})
    if learned is not None:
        table = table.join(learned.reindex(weak.index, fill_value=0))
        usual = learned["examples"].median()
        few = min(_ABOUT_AS_MANY * usual, max(_FEW_EXAMPLES, usual / 2))
        table.loc[table["examples"] < few, "kind"] = "examples"
        table.loc[table["groups"] < _FEW_GROUPS, "kind"] = "recordings"
    if gains is not None:
        table.loc[gains[weak.index] >= _GROUP_BOUND, "kind"] = "recordings"
    wording = {
        "recordings": ("Add other recordings", "Other sites, days or animals will help, not more of the same", "group"),
        "examples": ("Label more examples", "They have fewer to learn from than most classes", "example"),
        "weak": ("Look into the weak classes", "Listen to the mistakes, and train on more like those", None),
    }
    costs = (1 - table["score"]).groupby(table["kind"]).sum() / (1 - scores).sum()
    for kind, cost in costs.sort_values(ascending=False, kind="stable").items():
        own, (title, cure, noun) = table[table["kind"] == kind], wording[str(kind)]
        sizes = [f", {count(size, noun)}" for size in own[f"{noun}s"]] if noun else [""] * len(own)
        named = some(
            f"{name} ({metric} {score:.0%}{size})"
            for name, score, size in zip(own.index, own["score"], sizes, strict=True)
        )
        text = f"{cost:.0%} of the shortfall in {metric} comes from {named}. {cure}."
        yield Advice(str(kind), title, text, tuple(own.index))


def on_random_folds(score: float, random: float) -> Advice:
    seen = f"Folds that ignore the groups score {random:.1%}"
    if random - score < NOTABLE_GAP:
        return Advice("random_folds", "Groups cost nothing here", f"{seen}, so they would not have overstated it.")
    text = (
        f"{seen}, and would have overstated the score by {100 * (random - score):.1f} points. "
        f"Expect {score:.1%} from new groups."
    )
    return Advice("random_folds", "Keep testing by group", text)


def _place(row: pd.Series) -> str:
    return short_path(row["file"]) + (f" at {row['start']:.1f} s" if row["start"] > 0 else "")


def _commonest(labels: pd.Series) -> tuple[str, ...]:
    return tuple(label for label, _ in Counter(labels).most_common())
