import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

from tymbal._common.errors import DataError
from tymbal.dsp import hpss, stft_magnitude


def plain_hpss(magnitude, kernel):
    def medians(values):
        padded = np.pad(values, [(0, 0), (kernel // 2, (kernel - 1) // 2)], mode="symmetric")
        return np.sort(sliding_window_view(padded, kernel, axis=1))[..., kernel // 2].astype(float)

    h, p = medians(magnitude) ** 2, medians(magnitude.T).T ** 2
    mask = np.divide(h, h + p, out=np.full(h.shape, 0.5), where=h + p > 0)
    return magnitude * mask, magnitude * (1 - mask)


def test_matches_librosa(librosa_results):
    samples = np.random.default_rng(0).normal(size=9000) * (np.arange(9000) < 5000)
    magnitude = stft_magnitude(samples, window=256, hop=64)
    settings = [(np.float32, 31), (np.float64, 31), (np.float32, 8)]
    calls = [{"S": magnitude.astype(dtype), "kernel_size": kernel} for dtype, kernel in settings]
    for call, expected in zip(calls, librosa_results("decompose.hpss", calls), strict=True):
        rounding = np.finfo(call["S"].dtype).eps * magnitude.max()  # librosa takes one mask as 1 less the other
        assert_allclose(hpss(call["S"], kernel=call["kernel_size"]), expected, rtol=1e-6, atol=rounding)


@given(
    shape=st.tuples(st.integers(1, 140), st.integers(1, 140)),
    kernel=st.integers(1, 40),
    levels=st.sampled_from([2, 5, 10**6]),
    dtype=st.sampled_from([np.float32, np.float64]),
    arrange=st.sampled_from([np.ascontiguousarray, np.asfortranarray, np.flipud]),
)
def test_any_shape_layout_and_ties(shape, kernel, levels, dtype, arrange):
    magnitude = arrange((np.random.default_rng(0).integers(levels, size=shape) / levels).astype(dtype))
    before = magnitude.copy()
    harmonic, percussive = hpss(magnitude, kernel=kernel)
    assert harmonic.dtype == percussive.dtype == dtype
    assert_allclose((harmonic, percussive), plain_hpss(magnitude, kernel), atol=1e-6)
    assert_allclose(harmonic + percussive, magnitude, rtol=1e-6)
    assert_array_equal(magnitude, before)


@pytest.mark.parametrize("value", [0, 1e-30, 2, 1e30])
def test_a_single_value_is_halved(value):
    assert_allclose(hpss(np.full((1, 1), value, np.float32)), value / 2, rtol=1e-6)


def test_a_tone_is_harmonic_and_a_click_percussive():
    samples = 0.1 * np.sin(2 * np.pi * np.arange(8192) / 8)
    samples[4096] += 1
    harmonic, percussive = hpss(stft_magnitude(samples, window=256, hop=64))
    assert harmonic[32, 20] > 100 * percussive[32, 20]
    assert percussive[90, 64] > 100 * harmonic[90, 64]


@pytest.mark.parametrize("kernel", [0, -3, 2.5, (3, 5)])
def test_the_kernel_is_a_count(kernel):
    with pytest.raises(DataError, match="whole number"):
        hpss(np.ones((2, 2)), kernel=kernel)
