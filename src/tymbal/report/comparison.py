"""The report of a comparison, which links to each evaluation's own."""

import math
from collections.abc import Sequence
from typing import Any

from tymbal._common.wording import count
from tymbal.evaluation.comparison import Comparison
from tymbal.evaluation.events import ERRORS
from tymbal.evaluation.wording import as_figure, as_spread, title_of
from tymbal.report.markup import Html, bar, note, number, page, percent, section, table, tag


def comparison_report(found: Comparison, reports: Sequence[str]) -> bytes:
    """The page. `reports` are the paths from it to the report of each evaluation."""
    metric, runs = found.metric, []

    def shown(score: float) -> Any:
        return as_figure(metric, score) if metric in ERRORS else bar(score)

    for each, report, paired in zip(found.evaluations, reports, found.paired.to_dict("records"), strict=True):
        link = tag("a", f"{each.name} on {each.data}", href=report)
        interval = " to ".join(map(percent, each.intervals.get(metric, [math.nan])))
        spread = as_spread(metric, paired["mean"], paired["deviation"])
        runs.append([link, shown(each.scores[metric]), interval, spread, f"{paired['p']:.2g}".replace("nan", "")])
    approaches, sets = found.table, dict.fromkeys(each.data for each in found.evaluations)
    rows = (
        [name, *map(shown, scores[: len(sets)]), *map(number, scores[len(sets) :])]
        for name, *scores in approaches.itertuples(index=False)
    )
    friedman = f"Friedman's test that all do equally well: p = {found.friedman_p:.2g}."
    verdicts = [
        [tag("h3", run[0]), tag("p", each.verdict), [note(caution) for caution in each.cautions]]
        for run, each in zip(runs, found.evaluations, strict=True)
    ]
    recipes = {each.name for each in found.evaluations}
    headline, *rest = found.verdict.splitlines()
    return page(
        "comparison",
        f"{count(len(recipes), 'recipe')} on {count(len(sets), 'data set')}",
        tag("p", headline, class_="verdict"),
        [tag("p", line) for line in rest],
        table(["Report", title_of(metric), "95% interval", "Over splits", "p"], runs),
        note(
            "The recipes share each data set's splits. p is from a paired two-sided t-test over splits, in the table "
            "against the first recipe, with Nadeau and Bengio's correction for the training clips that splits share."
        ),
        section(
            "Recipes and their members",
            table(["Approach", *sets, *["Mean rank"] * (len(sets) > 1)], rows),
            None if math.isnan(found.friedman_p) else note(friedman),
        ),
        _all_scores(found),
        section("Verdicts", verdicts),
    )


def _all_scores(found: Comparison) -> Html:
    scores = found.scores.set_index(["recipe", "data"]).dropna(axis=1, how="all")
    rows = ([f"{name} on {data}", *map(as_figure, scores.columns, own)] for (name, data), *own in scores.itertuples())
    return section("All scores", table(["Recipe", *map(title_of, scores.columns)], rows))
