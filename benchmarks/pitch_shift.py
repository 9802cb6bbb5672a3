"""Pitch shifting against librosa, averaged over two semitones up and down, at 22,050 Hz, on one thread."""

from collections.abc import Iterator
from functools import partial

import librosa
from audio_images import RATE_HZ, best_seconds, calls

from tymbal.dsp.pitch import pitch_shift


def rows() -> Iterator[tuple[str, str, float, float]]:
    """Yield the name, the peer's name, our seconds and the peer's seconds."""
    for seconds in 0.1, 0.5, 5:
        samples = calls(seconds)
        ours = partial(pitch_shift, samples, RATE_HZ)
        peer = partial(librosa.effects.pitch_shift, samples, sr=RATE_HZ)
        ours_s = sum(best_seconds(partial(ours, semitones=step), 20) for step in (-2, 2)) / 2
        peer_s = sum(best_seconds(partial(peer, n_steps=step), 20) for step in (-2, 2)) / 2
        yield f"Pitch shift, {seconds} s", "librosa", ours_s, peer_s


if __name__ == "__main__":
    for name, peer_name, ours_s, peer_s in rows():
        ratio = peer_s / ours_s
        print(f"{name:<19}{1e3 * ours_s:7.2f} ms   {peer_name:<8}{1e3 * peer_s:8.2f} ms {ratio:6.1f} times")
