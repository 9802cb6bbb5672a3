"""Streaming each audio format, against the bare library that decodes it."""

import tracemalloc
from collections import deque
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import av
import numpy as np
import soundfile
from timing import best_seconds

from tymbal import audio
from tymbal.synthetic import synthesise

RATE_HZ = 48_000
WRITTEN_BY_SOUNDFILE = {
    "16-bit WAV": ("WAV", "PCM_16", 1),
    "stereo WAV": ("WAV", "PCM_16", 2),
    "24-bit WAV": ("WAV", "PCM_24", 1),
    "float WAV": ("WAV", "FLOAT", 1),
    "ADPCM WAV": ("WAV", "IMA_ADPCM", 1),
    **{name: (name, "PCM_16", 1) for name in ["RF64", "W64", "AIFF", "FLAC"]},
    "Vorbis": ("OGG", "VORBIS", 1),
}
WRITTEN_BY_AV = {"Opus": ("ogg", "libopus"), "MP3": ("mp3", "libmp3lame"), "M4A": ("mp4", "aac")}


def write(path: Path, name: str, seconds: int) -> None:
    second = np.resize(synthesise("wren", 0, 0), RATE_HZ).astype(np.float32)
    if name in WRITTEN_BY_SOUNDFILE:
        form, subtype, channels = WRITTEN_BY_SOUNDFILE[name]
        with soundfile.SoundFile(path, "w", RATE_HZ, channels, subtype, format=form) as file:
            for _ in range(seconds):
                file.write(np.tile(second[:, None], channels))
        return
    with av.open(path, "w", WRITTEN_BY_AV[name][0]) as container:
        stream = container.add_stream(WRITTEN_BY_AV[name][1], RATE_HZ, layout="mono")
        for _ in range(seconds):
            frame = av.AudioFrame.from_ndarray(second[None], "fltp", "mono")
            frame.sample_rate = RATE_HZ
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


def ours(path: Path) -> None:
    deque(audio.stream(path), 0)


def bare(path: Path, name: str) -> None:
    if name in WRITTEN_BY_SOUNDFILE:
        deque(soundfile.blocks(path, 2**18, dtype="float32"), 0)
    else:
        with av.open(path) as container:
            deque((frame.to_ndarray() for frame in container.decode(audio=0)), 0)


def measure(scratch: Path) -> Iterator[str]:
    for name in [*WRITTEN_BY_SOUNDFILE, *WRITTEN_BY_AV]:
        cells = []
        for seconds in 60, 600:
            write(path := scratch / "sound", name, seconds)
            ours_s, bare_s = best_seconds(partial(ours, path), 2), best_seconds(partial(bare, path, name), 2)
            tracemalloc.start()
            ours(path)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            times = f"{1e3 * ours_s:6.1f} ms CPU, bare {1e3 * bare_s:6.1f}: {bare_s / ours_s:4.2f} times"
            cells.append(f"{seconds:3} s: {times}, {peak / 1e6:3.0f} MB")
        yield f"{name:12}{' | '.join(cells)}"
