"""Comparing approaches over data sets and over splits."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


def friedman_ranks(scores: pd.DataFrame) -> pd.Series:
    """Each row's mean rank over the columns, 1 for the highest score, with ties averaged.

    Rows that lack a score are not ranked, and get NaN.

    >>> friedman_ranks(pd.DataFrame({"bats": [0.9, 0.8, 0.7], "whales": [0.5, 0.6, 0.6]})).tolist()
    [2.0, 1.75, 2.25]
    """
    return scores.dropna().rank(ascending=False).mean(axis=1).reindex(scores.index).rename("rank")


def friedman_p(scores: pd.DataFrame) -> float:
    """The p-value of Friedman's test that the complete rows do equally well; NaN for fewer than three."""
    from scipy.stats import friedmanchisquare

    complete = scores.dropna().to_numpy()
    if len(complete) < 3 or complete.shape[1] < 2 or not np.ptp(complete, axis=0).any():
        return np.nan
    return float(friedmanchisquare(*complete).pvalue)


def paired_p(scores: ArrayLike, others: ArrayLike) -> float:
    """The two-sided p-value of a paired t-test over splits; NaN where the differences do not vary."""
    from scipy.stats import ttest_1samp

    differences = np.subtract(scores, others)
    return float(ttest_1samp(differences, 0).pvalue) if np.ptp(differences) > 1e-12 else np.nan
