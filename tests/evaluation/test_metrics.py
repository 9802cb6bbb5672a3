import numpy as np
import pandas as pd
import pytest
import scipy.stats
import sklearn.metrics as peer
from hypothesis import given
from hypothesis import strategies as st

import tymbal
from tymbal.evaluation import metrics
from tymbal.evaluation.comparison import paired_p


@given(st.integers(2, 6), st.integers(0, 999))
def test_scores_equal_scikit_learns(classes, seed):
    rng = np.random.default_rng(seed)
    truth, scores = np.r_[:classes, rng.integers(classes, size=30)], rng.integers(4, size=(30 + classes, classes))
    predicted = scores.argmax(axis=1)
    assert metrics.summary_scores(metrics.class_counts(truth, predicted, classes)) == pytest.approx(
        {
            "accuracy": peer.accuracy_score(truth, predicted),
            "balanced_accuracy": peer.balanced_accuracy_score(truth, predicted),
            "macro_f1": peer.f1_score(truth, predicted, average="macro"),
        }
    )
    assert metrics.macro_auc(np.eye(classes)[truth], scores) == pytest.approx(
        peer.roc_auc_score(np.eye(classes)[truth], scores)
    )


def test_intervals_widen_when_errors_come_in_groups():
    truth, groups = np.arange(1000) % 2, np.arange(1000) // 100
    predicted = np.where(groups < 3, 1 - truth, truth)
    assert metrics.intervals(truth, predicted, np.arange(1000), 2, np.array([500, 500]))["accuracy"] == pytest.approx(
        (0.671, 0.728), abs=0.005
    )
    assert metrics.intervals(truth, predicted, groups, 2, np.array([500, 500]))["accuracy"] == pytest.approx(
        (0.4, 0.95), abs=0.06
    )


def test_a_perfect_score_has_an_interval():
    truth = np.arange(20) % 2
    wilson = scipy.stats.binomtest(20, 20).proportion_ci(method="wilson")
    assert metrics.intervals(truth, truth, np.arange(20), 2, np.array([10, 10]))["accuracy"] == pytest.approx(
        wilson, abs=1e-4
    )


def test_a_rare_class_keeps_the_interval_wide():
    truth = (np.arange(1004) < 4).astype(int)
    found = metrics.intervals(truth, truth, np.arange(1004), 2, np.array([1000, 4]))
    assert found["balanced_accuracy"][0] < 0.81 and found["accuracy"][0] > 0.99


def test_the_paired_test_allows_for_shared_training_clips():
    """In five folds a quarter is added to 1/5, which divides t by 1.5."""
    one, other = [0.9, 0.8, 0.85, 0.76, 0.8], [0.86, 0.79, 0.8, 0.72, 0.8]
    plain = scipy.stats.ttest_rel(one, other)
    assert plain.pvalue < 0.05 < paired_p(one, other, 1 / 4)
    assert paired_p(one, other, 1 / 4) == pytest.approx(2 * scipy.stats.t.sf(plain.statistic / 1.5, 4))


def test_the_paired_test_is_two_sided():
    one, other = [0.9, 0.8, 0.85, 0.7], [0.8, 0.79, 0.8, 0.72]
    assert paired_p(one, other) == paired_p(other, one) == pytest.approx(scipy.stats.ttest_rel(one, other).pvalue)


# Table 3 of Nanni et al. 2020: BIRD, BIRDZ, WHALE and BAT, then the mean rank.
TABLE_3 = """
Acoustic 80.2 82.1 85.8 nan nan; LBP 85.8 87.0 90.6 91.2 16.75; LBP-HF 85.0 86.2 89.9 92.6 17.875;
LBP-RI 86.1 87.5 91.0 93.0 13.875; MLPQ 87.5 88.8 92.1 93.5 11.5; HASC 87.9 89.1 92.0 92.9 11;
LHF 86.0 86.9 90.5 91.9 16.75; Gabor 87.3 87.2 90.3 90.9 16.375; BSIF 88.8 87.5 90.4 92.4 13.375;
AHP 84.4 77.5 89.9 92.1 19.375; LETRIST 67.7 75.6 90.3 89.5 22.125; BoF 89.9 60.4 87.2 94.2 15.25;
CNN 61.8 84.4 93.5 98.6 15.5; AlexNet 79.8 88.9 95.5 97.8 11.875; GoogLeNet 77.8 86.1 94.8 95.9 15.75;
VGG-16 83.6 90.4 96.6 90.1 12.5; VGG-19 86.3 89.6 96.6 88.6 11.5; ResNet50 81.9 88.9 96.1 93.7 12.5;
InceptionV3 82.3 88.5 96.5 85.9 15.625; Spec 87.9 91.0 96.6 97.3 5.75; HP 49.8 88.1 95.2 nan nan;
Scatter 46.6 91.3 96.7 nan nan; Spec+HP+Scatter 87.2 93.9 97.1 97.3 6; Spec+Scatter 87.9 94.8 97.2 97.3 4.5;
Spec+Scatter+CNN 84.0 95.1 96.1 98.7 7.875; Spec+Scatter+CNN+Hand 94.1 99.0 95.9 99.3 3.5;
Spec+Scatter+Hand 94.7 98.9 96.5 98.9 2.875
"""


def test_friedman_ranks_of_the_papers_table():
    table = pd.DataFrame(row.split() for row in TABLE_3.split(";")).set_index(0).astype(float)
    np.testing.assert_array_equal(tymbal.friedman_ranks(table.iloc[:, :4]), table[5])
