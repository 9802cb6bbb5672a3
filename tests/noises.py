"""Weather as waveforms, made in other ways than the pictures of it that models learn from."""

import numpy as np
from scipy import signal


def coloured(seconds, rate_hz, slope, rng):
    spectrum = np.fft.rfft(rng.normal(size=round(seconds * rate_hz)))
    noise = np.fft.irfft(spectrum / (1 + np.arange(len(spectrum)) / (5 * seconds)) ** slope)
    return noise / noise.std()


def wind(seconds, rate_hz, rng):
    noise = signal.lfilter(*signal.butter(2, 400 / rate_hz), coloured(seconds, rate_hz, 0, rng))
    gusts = np.exp(
        np.interp(np.linspace(0, 1, len(noise)), np.linspace(0, 1, 2 * seconds), rng.normal(size=2 * seconds))
    )
    return noise * gusts / noise.std() / 2 + 0.01 * rng.normal(size=len(noise))


def rain(seconds, rate_hz, rng, per_second=40):
    hits = (rng.random(seconds * rate_hz) < per_second / rate_hz) * rng.exponential(size=seconds * rate_hz)
    envelope = signal.lfilter([1], [1, -np.exp(-1 / (0.002 * rate_hz))], hits)
    return 2 * envelope * rng.normal(size=len(hits)) + 0.3 * coloured(seconds, rate_hz, 0.3, rng)


def drips(seconds, rate_hz, rng):
    clicks = (rng.random(seconds * rate_hz) < 5 / rate_hz) * rng.normal(0, 20, seconds * rate_hz)
    return clicks + 0.1 * coloured(seconds, rate_hz, 0.5, rng)


def weathers(seconds, rate_hz, seed=0):
    """Named recordings with no animal in them, loud and faint."""
    rng = np.random.default_rng(seed)
    kinds = {
        "white": coloured(seconds, rate_hz, 0, rng),
        "pink": coloured(seconds, rate_hz, 0.5, rng),
        "brown": coloured(seconds, rate_hz, 1, rng),
        "wind": wind(seconds, rate_hz, rng),
        "rain": rain(seconds, rate_hz, rng),
        "downpour": rain(seconds, rate_hz, rng, 600),
        "drips": drips(seconds, rate_hz, rng),
    }
    scaled = {f"{name} at {gain}": gain * noise for name, noise in kinds.items() for gain in (0.002, 0.1)}
    dither = rng.integers(-1, 2, seconds * rate_hz) / 2**15
    return scaled | {"silence": np.zeros(seconds * rate_hz), "dither": dither}
