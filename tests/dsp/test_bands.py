import numpy as np
import pytest
from numpy.testing import assert_allclose
from signals import chirp

from tymbal import dsp
from tymbal.dsp.levels import band_edges_hz, levels_on_grid
from tymbal.dsp.profiles import call_band_hz
from tymbal.dsp.spectrogram import delta, log_mel

TIME = np.arange(22050)


@pytest.mark.parametrize("fmin_hz", [0, 2000])
def test_log_mel_and_deltas_match_librosa(librosa_results, fmin_hz):
    magnitude = 64 * dsp.stft_magnitude(chirp(2), window=256, hop=223, n_fft=1024)
    (filters,) = librosa_results("filters.mel", [{"sr": 22050, "n_fft": 1024, "n_mels": 120, "fmin": fmin_hz}])
    ours = log_mel(magnitude, rate_hz=22050, bands=120, fmin_hz=fmin_hz)
    assert ours.shape == (120, 198)
    assert_allclose(ours, 10 * np.log10(filters @ magnitude**2), atol=1e-3)
    theirs = librosa_results("feature.delta", [{"data": ours, "order": order} for order in (1, 2)])
    assert_allclose([delta(ours, order=order) for order in (1, 2)], theirs, atol=1e-4)


@pytest.mark.parametrize(("rate_hz", "hz"), [(2000, 120), (48_000, 3000), (384_000, 45_000)])
def test_a_tone_lands_in_its_band(rate_hz, hz):
    wave = np.sin(2 * np.pi * hz * TIME / rate_hz).astype("f")
    band = {"bands": 64, "fmin_hz": 0, "fmax_hz": rate_hz / 2, "knee_hz": rate_hz / 64}
    levels = levels_on_grid(wave, rate_hz=rate_hz, window_s=1024 / rate_hz, hop_s=512 / rate_hz, **band)
    assert levels[:, 9].argmax() == np.abs(band_edges_hz(**band)[1:-1] - hz).argmin()
    assert call_band_hz(wave * np.hanning(len(wave)), rate_hz)[1] == pytest.approx(hz, rel=0.03)
