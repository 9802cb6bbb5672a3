"""A comparison says which recipe is ahead, and whether that matters."""

from dataclasses import replace

import numpy as np
import pytest
from evaluations import evaluation

from tymbal.cli import show
from tymbal.evaluation.comparison import Comparison


def tried(name, wrong, data="calls"):
    """An evaluation with so many mistakes among the 100 clips of each split."""
    places = np.arange(100 * len(wrong))
    found = evaluation("ab", places % 2, places % 2 ^ (places % 100 < np.repeat(wrong, 100)))
    found.tested["split"] = (places // 100).astype(str)
    return replace(found, name=name, data=data)


@pytest.mark.parametrize(
    ("fast", "best", "told"),
    [
        (
            [20, 22, 24],
            [10, 11, 15],
            "best is 10.0 points ahead of fast (balanced accuracy 88.0% against 78.0%), which is unlikely to be chance "
            "(p = 0.0033 over 3 splits).",
        ),
        (
            [10, 30, 5],
            [20, 10, 24],
            "fast is 3.0 points ahead of best (balanced accuracy 85.0% against 82.0%), which could",
        ),
        ([10, 10, 11], [10, 10, 10], "which is too little to matter."),
        ([10, 20], [20, 10], "fast and best are level (balanced accuracy 85.0%)."),
        ([40], [5], "is unlikely to be chance (their 95% intervals do not overlap)."),
        ([12], [8], "could be chance (their 95% intervals overlap)."),
    ],
)
def test_two_recipes(fast, best, told):
    verdict = Comparison([tried("fast", fast), tried("best", best)]).verdict
    assert verdict.startswith("On calls, ") and told in verdict


def test_a_lead_is_judged_by_how_much_training_the_splits_share():
    apart = [tried("fast", [20, 22, 24]), tried("best", [16, 17, 17])]
    sharing = Comparison([replace(each, test_to_train=1 / 2) for each in apart])
    assert "unlikely to be chance" in Comparison(apart).verdict
    assert f"could be chance (p = {sharing.paired['p'][1]:.2g} " in sharing.verdict


def test_several_data_sets(capsys):
    wrong = {"bats": (5, 9), "frogs": (9, 5), "owls": (9, 5), "whales": (5, 5)}
    found = Comparison([tried(name, [wrong[data][at]], data) for data in wrong for at, name in enumerate("xy")])
    headline, *each = found.verdict.splitlines()
    assert headline == "Of 4 data sets, y is ahead on 2, x is ahead on 1." and len(each) == 4
    show.comparison(found)
    assert capsys.readouterr().out.endswith(f"{found.to_dict()['verdict']}\n")
    assert Comparison(found.evaluations[:4:2]).verdict == (
        "Only x was tested, so no recipe is ahead. Its balanced accuracy is 95.0% on bats, 91.0% on frogs."
    )


def test_a_score_that_no_recipe_has_ranks_none():
    alone = evaluation("ab", [0, 0], [0, 1])  # with one class tested there is no AUC
    assert "no AUC to rank" in Comparison([alone, replace(alone, name="best")], "auc").verdict
