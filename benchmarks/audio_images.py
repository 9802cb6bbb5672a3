"""Audio images and acoustic descriptors against their peers, on 5 s or more at 22,050 Hz, on one thread."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import librosa
import numpy as np
from kymatio.scattering1d.frontend.numpy_frontend import ScatteringNumPy1D
from numpy.typing import NDArray
from timing import best_seconds

from tymbal.descriptors import acoustic
from tymbal.dsp import hpss, scattering, stft_magnitude

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "descriptors"))
import acoustic_reference

RATE_HZ = 22050


def calls(seconds: float) -> NDArray[np.float32]:
    """Pulsed, warbling calls over noise."""
    t = np.arange(round(seconds * RATE_HZ)) / RATE_HZ
    warble = np.sin(2 * np.pi * 3000 * t + 80 * np.sin(2 * np.pi * 7 * t)) * (t % 0.4 < 0.15)
    return (0.3 * warble + np.random.default_rng(0).normal(0, 0.02, len(t))).astype(np.float32)


def rows(scale: int) -> Iterator[tuple[str, str, float, float]]:
    """Yield the name, the peer's name, our seconds and the peer's seconds."""
    samples = calls(5 * scale)

    magnitude = stft_magnitude(samples, window=1024, hop=256)
    ours, peer = partial(hpss, magnitude), partial(librosa.decompose.hpss, magnitude)
    np.testing.assert_allclose(ours(), peer(), rtol=1e-6, atol=1e-12)
    yield "HPSS", "librosa", best_seconds(ours, 5), best_seconds(peer, 5)

    # Both average over 512 samples, and neither is timed building its filters.
    peer = partial(ScatteringNumPy1D(J=9, shape=len(samples), Q=(8, 1)), samples)
    yield "Scattering", "kymatio", best_seconds(partial(scattering, samples), 5), best_seconds(peer, 5)

    for name in acoustic.RhythmDescriptors._fields:
        ours, peer = (partial(getattr(module, name), samples, RATE_HZ) for module in (acoustic, acoustic_reference))
        yield name.upper(), "NumPy and SciPy", best_seconds(ours, 5), best_seconds(peer, 5)
