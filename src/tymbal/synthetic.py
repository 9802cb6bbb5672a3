"""Synthetic animal-like calls, for the demo. No real animal made them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import soundfile
from numpy.typing import NDArray

from tymbal.data.spreadsheet import write_csv

RATE_HZ = 22_050
_Wave = NDArray[Any]


def _voice(pitch_hz: _Wave, loudness: _Wave, harmonics: int = 1) -> _Wave:
    phase = 2 * np.pi * np.cumsum(pitch_hz) / RATE_HZ
    return loudness * sum(np.sin(k * phase) / k for k in range(1, harmonics + 1))


def _pulses(time_s: _Wave, rate_hz: float) -> _Wave:
    return np.maximum(np.sin(2 * np.pi * rate_hz * time_s), 0) ** 2


CALLS: dict[str, Callable[[_Wave, float], _Wave]] = {
    "cricket": lambda t, size: _voice(4300 * size + 0 * t, _pulses(t, 28) * _pulses(t, 3.5) ** 0.2),
    "frog": lambda t, size: _voice(420 * size * (1 - 0.2 * t), _pulses(t, 16), harmonics=7),
    "owl": lambda t, size: _voice(520 * size * (1 + 0.06 * np.sin(9 * t)), _pulses(t, 2.2), harmonics=2),
    "warbler": lambda t, size: _voice(size * (3200 + 1500 * (t * 9 % 1)), _pulses(t, 9)),
    "wren": lambda t, size: _voice(size * (4700 - 1500 * (t * 11 % 1)), _pulses(t, 11)),
}


def _site_traits(site: int) -> tuple[float, int, float]:
    """A site's size of animal, delay of echo in samples, and slope of noise."""
    rng = np.random.default_rng(site)
    return rng.uniform(0.85, 1.15), int(rng.integers(200, 1200)), rng.uniform(0.1, 0.7)


def _call(label: str, site: int, rng: np.random.Generator) -> _Wave:
    time_s = np.arange(int(RATE_HZ * rng.uniform(0.4, 0.8))) / RATE_HZ
    size = _site_traits(site)[0] * rng.uniform(0.92, 1.08)
    return CALLS[label](time_s * rng.uniform(0.8, 1.25), size) * np.hanning(len(time_s)) ** 0.3


def _noise(site: int, rng: np.random.Generator) -> _Wave:
    slope = _site_traits(site)[2]
    noise = np.fft.irfft(np.fft.rfft(rng.normal(size=RATE_HZ)) / (20 + np.arange(RATE_HZ // 2 + 1)) ** slope)
    return 0.02 * noise / noise.std()


def synthesise(label: str, site: int, take: int) -> _Wave:
    """One second of a call in noise. Each site has its own noise, echo and size of animal."""
    rng = np.random.default_rng([site, take, *label.encode()])
    call = _call(label, site, rng)
    samples = np.roll(np.pad(call, (0, RATE_HZ - len(call))), rng.integers(RATE_HZ - len(call)))
    samples += 0.4 * np.roll(samples, _site_traits(site)[1])
    noise = _noise(site, rng)
    return samples * 10 ** rng.uniform(-1.6, -0.6) + noise


def write_examples(folder: Path, sites: range, takes: int) -> pd.DataFrame:
    """Write calls of every class from each site, with a `labels.csv` that lists them; returns that table."""
    rows = []
    for label in CALLS:
        (folder / label).mkdir(parents=True, exist_ok=True)
        for site in sites:
            for take in range(takes):
                name = f"{label}/synthetic_site{site}_{take}.wav"
                soundfile.write(folder / name, synthesise(label, site, take), RATE_HZ)
                rows.append({"file": name, "label": label, "group": f"site{site}"})
    table = pd.DataFrame(rows)
    write_csv(table, folder / "labels.csv")
    return table


def write_soundscape(path: Path, site: int, seconds: int = 60) -> pd.DataFrame:
    """Write a recording with a call every few seconds over the site's noise; returns `start`, `end` and `label`."""
    rng, rows = np.random.default_rng([site, seconds]), []
    samples = np.concatenate([_noise(site, rng) for _ in range(seconds)])
    for turn, start_s in enumerate(np.arange(1, seconds - 3, 4) + rng.uniform(0, 1.5)):
        call = _call(label := list(CALLS)[(turn + site) % len(CALLS)], site, rng)
        first = round(start_s * RATE_HZ)
        samples[first : first + len(call)] += call * 10 ** rng.uniform(-1.1, -0.6)
        rows.append({"start": first / RATE_HZ, "end": (first + len(call)) / RATE_HZ, "label": label})
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, RATE_HZ)
    return pd.DataFrame(rows).round(3)


def write_annotated(folder: Path, sites: range) -> None:
    """Write a soundscape for each site, with a Raven selection table of its calls."""
    names = {"start": "Begin Time (s)", "end": "End Time (s)", "label": "Species"}
    for site in sites:
        table = write_soundscape(path := folder / f"synthetic_site{site}.wav", site).rename(columns=names)
        table.index += 1
        table.to_csv(path.with_suffix(".Table.1.selections.txt"), sep="\t", index_label="Selection")
