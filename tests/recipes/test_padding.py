"""Padding with zeros must not tell one class from another, by itself or by the length that it hides."""

import numpy as np
import pandas as pd
import pytest
import scipy.signal

from tymbal.audio import Sound
from tymbal.dsp.provenance import padded_with_background
from tymbal.graph.node import upstream
from tymbal.graph.steps.sounds import FillPadding
from tymbal.models.recipes.front_end import BandOptions, FrameOptions, clip_levels


def test_the_filling_is_like_the_background_and_not_like_the_call():
    samples = scipy.signal.lfilter([1], [1, -0.7], np.random.default_rng(0).normal(0, 0.01, 32_000)).astype(np.float32)
    padded = np.pad(samples[:16_000], (4000, 16_000))
    padded[6000:8000] += np.sin(np.arange(2000))
    filled = FillPadding(sound=None).compute(Sound(padded, 16_000)).samples
    assert np.array_equal(filled[4000:20_000], padded[4000:20_000])
    made, real = (scipy.signal.welch(part, nperseg=64)[1][1:-1] for part in (filled[20_000:], samples[16_000:]))
    assert np.abs(10 * np.log10(made / real)).max() < 2
    assert filled[:4000].std() == pytest.approx(samples.std(), rel=0.15)


@pytest.mark.parametrize("samples", [np.zeros(500), np.ones(500), np.pad(np.ones(5), 500)])
def test_nothing_is_filled_without_padding_or_a_background_to_copy(samples):
    assert padded_with_background(samples) is samples


@pytest.mark.parametrize(
    ("durations_s", "unpadded_s", "filled"),
    [([3, 3], [3, 1.5], True), ([1, 3], [1, 1.1], False), ([3, 3], [1, 2], False), ([1, 3], [1, 3], False)],
)
def test_padding_is_filled_only_where_that_makes_the_classes_lengths_alike(durations_s, unpadded_s, filled):
    clips = pd.DataFrame({"label": ["owl", "wren"], "duration_s": durations_s, "unpadded_s": unpadded_s})
    clips = clips.assign(rate_hz=16_000, bandwidth_hz=8000, low_hz=500, middle_hz=1000, high_hz=6000)
    levels, _ = clip_levels(clips, BandOptions(), FrameOptions())
    assert any(isinstance(step, FillPadding) for step in upstream([levels])) == filled
