import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tymbal.dsp import stft_magnitude


def test_matches_librosa(librosa_results):
    samples = np.random.default_rng(0).uniform(-1, 1, 30_001).astype(np.float32)
    settings = [(1024, 256, None), (256, 100, 512), (400, 160, 512), (255, 64, None)]
    calls = [
        {"y": samples, "win_length": window, "hop_length": hop, "n_fft": n_fft or window}
        for window, hop, n_fft in settings
    ]
    for (window, hop, n_fft), expected in zip(settings, librosa_results("stft", calls), strict=True):
        magnitude = stft_magnitude(samples, window=window, hop=hop, n_fft=n_fft)
        assert magnitude.dtype == np.float32
        assert_allclose(magnitude, abs(expected) * 4 / window, atol=1e-6)


@given(length=st.integers(1, 3000), window=st.integers(4, 300), hop=st.integers(1, 400))
def test_every_length_gives_a_frame_per_hop(length, window, hop):
    magnitude = stft_magnitude(np.ones(length), window=window, hop=hop)
    assert magnitude.shape == (window // 2 + 1, 1 + length // hop)
    assert np.isfinite(magnitude).all()


def test_a_click_is_loudest_in_the_frame_centred_on_it():
    assert stft_magnitude(np.eye(1, 4000, 640)[0], window=256, hop=64).sum(axis=0).argmax() == 10
