"""Pitch shifting against librosa, averaged over two semitones up and down, at 22,050 Hz, on one thread."""

from collections.abc import Iterator
from functools import partial

import librosa
from audio_images import RATE_HZ, calls
from timing import best_seconds

from tymbal.dsp.pitch import pitch_shift


def rows(scale: int) -> Iterator[tuple[str, str, float, float]]:
    """Yield the name, the peer's name, our seconds and the peer's seconds."""
    for seconds in 0.1 * scale, 5 * scale:
        samples = calls(seconds)
        ours = partial(pitch_shift, samples, RATE_HZ)
        peer = partial(librosa.effects.pitch_shift, samples, sr=RATE_HZ)
        ours_s = sum(best_seconds(partial(ours, semitones=step), 5) for step in (-2, 2)) / 2
        peer_s = sum(best_seconds(partial(peer, n_steps=step), 5) for step in (-2, 2)) / 2
        yield f"Pitch shift, {seconds:g} s", "librosa", ours_s, peer_s
