import numpy as np
import pytest
from noises import coloured
from signals import tone

import tymbal
from tymbal._common.errors import RecipeError
from tymbal.synthetic import RATE_HZ, synthesise


def two_pitches(pitches_hz, seconds, rates_hz, first=0, count=16):
    return [
        tymbal.Sound(tone(pitches_hz[n % 2], seconds, rate := rates_hz[n // 2 % len(rates_hz)], seed=n), rate)
        for n in range(first, first + count)
    ]


@pytest.mark.parametrize(
    ("pitches_hz", "seconds", "rates_hz"),
    [
        ([18, 24], 8, [2000]),
        ([45_000, 55_000], 0.01, [384_000]),
        ([2500, 3000], 0.3, [8000, 22_050, 44_100, 96_000]),
        ([40, 50], 3, [48_000]),
    ],
    ids=["whales", "bats", "mixed rates", "rumbles at a high rate"],
)
@pytest.mark.usefixtures("rough_scanner")
def test_nothing_needs_setting(pitches_hz, seconds, rates_hz):
    model = tymbal.train(two_pitches(pitches_hz, seconds, rates_hz), labels=["low", "high"] * 8, check=False)
    chosen = model.info["choices"]
    assert chosen["fmin_hz"] < pitches_hz[0] < pitches_hz[1] < chosen["fmax_hz"]
    assert chosen["window"] / chosen["rate_hz"] < seconds / 4
    assert model.predict(two_pitches(pitches_hz, seconds, rates_hz, 100, 8))["label"].tolist() == ["low", "high"] * 4


@pytest.mark.usefixtures("rough_scanner")
def test_a_rare_high_class_stays_in_the_band():
    sounds = [tone(15_000 if n < 2 else 300, 0.2, 48_000, seed=n, noise=1e-4) for n in range(60)]
    labels = ["cricket"] * 2 + ["frog"] * 58
    assert tymbal.train(sounds, labels=labels, rate_hz=48_000, check=False).info["choices"]["fmax_hz"] > 15_000


@pytest.mark.usefixtures("rough_scanner")
def test_a_call_at_the_very_end_of_a_long_clip_counts():
    def late(n):
        return np.r_[tone(0, 25, 8000, seed=n), tone([900, 2000][n % 2], 0.5, 8000, seed=n)]

    model = tymbal.train([*map(late, range(12))], labels=[0, 1] * 6, rate_hz=8000, options={"hop": 128}, check=False)
    assert model.predict([*map(late, range(50, 56))], 8000)["label"].tolist() == ["0", "1"] * 3


@pytest.mark.usefixtures("rough_scanner")
def test_choices_can_be_overridden(calls):
    options = {
        "rate_hz": 16000,
        "fmin_hz": 100,
        "fmax_hz": 6000,
        "knee_hz": 700,
        "window": 400,
        "hop": 160,
        "bands": 64,
    }
    assert tymbal.train(calls, options=options, check=False).info["choices"] == options


@pytest.mark.parametrize("gain", [0.1, 10])
def test_gain_changes_nothing(model_file, gain):
    model, owl = tymbal.load(model_file), synthesise("owl", 20, 0)
    usual, other = (model.predict(each * owl, RATE_HZ, all_scores=True).iloc[0, 2:].astype(float) for each in (1, gain))
    np.testing.assert_allclose(usual, other, atol=0.01)  # the network rounds to 8 bits
    assert usual["score:owl"] > 0.8


@pytest.mark.usefixtures("rough_scanner")
def test_loudness_is_used_if_asked_for():
    sounds, labels = [[0.02, 1][n % 2] * tone(900, 0.3, 8000, seed=n) for n in range(40)], ["far", "near"] * 15
    model = tymbal.train(sounds[:30], labels=labels, rate_hz=8000, options={"loudness": True}, check=False)
    assert model.predict(sounds[30:], 8000)["label"].tolist() == labels[:10]


def test_silence_and_noise_score_near_zero(model_file):
    rng = np.random.default_rng(0)
    sounds = [np.zeros(RATE_HZ), np.ones(1) / 2, *(0.1 * coloured(1, RATE_HZ, slope, rng) for slope in (0, 0.5, 1))]
    assert tymbal.load(model_file).predict(sounds, RATE_HZ)["score"].max() < 0.05


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"fmax": 1}, "Did you mean 'fmax_hz'"),
        ({"hop": "1.5"}, "whole number"),
        ({"fmax_hz": "8,000"}, "a number"),
        ({"fmax_hz": "nan"}, "a number"),
        ({"fmax_hz": 0}, "must rise"),
        ({"fmax_hz": -5}, "must rise"),
        ({"fmin_hz": 900, "fmax_hz": 800}, "must rise"),
        ({"rate_hz": 0}, "between"),
        ({"window": 10**9}, "between"),
        ({"bands": 100}, "multiple of 16"),
        ({"net": "vgg"}, "Known: mobilenetv2"),
    ],
)
def test_bad_options(calls, options, cause):
    with pytest.raises(RecipeError, match=cause):
        tymbal.train(calls, options=options)


@pytest.mark.parametrize("labels", ["ab", "aab", "aabb"])
@pytest.mark.usefixtures("rough_scanner")
def test_the_smallest_sets_train_without_false_certainty(labels):
    sounds = [tone(900 if label == "a" else 3000, seed=n) for n, label in enumerate(labels)]
    found = tymbal.train(sounds, labels=labels, rate_hz=22050).predict(tone(3000, seed=9), 22050)
    assert found["label"].item() == "b"
    assert found["score"].item() < 0.99


@pytest.mark.parametrize(("name", "measured"), [("nips4b-calls", 0.558), ("watkins", 0.762), ("ovenbird", 0.777)])
def test_real_sounds_score_as_in_the_benchmarks(shared, real_weights, name, measured):
    """Processors round differently in 8 bits, which can change a few clips."""
    assert tymbal.evaluate(shared / "data" / name / "labels.csv").balanced_accuracy >= measured - 0.025
