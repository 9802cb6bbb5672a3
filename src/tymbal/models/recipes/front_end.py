"""Choosing the front end from the training data: the band, window and hop of the spectrogram that a model sees.

Every choice is rounded to a coarse step, so that the folds of one data set mostly agree and share cached features.
The rules are judgements, checked on the sets in docs/benchmarks.md; no search over their constants is recorded.
"""

from collections.abc import Callable
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tymbal._common.errors import RecipeError
from tymbal.data.marks import is_background
from tymbal.dsp.profiles import nearest_power_of_two
from tymbal.graph.node import Node
from tymbal.graph.route import Decode
from tymbal.graph.steps.levels import Levels
from tymbal.graph.steps.sounds import FillPadding, Resample, Unpad

_LONGEST_TYPICAL_CLIP = 1 << 18  # samples; longer clips get more frames, so that brief calls in them are not blurred
_FEWEST_CALLS = 3  # that a class needs to affect the band of `events`; with fewer, one stray box could widen it
_NARROW_SHARE = 0.2  # of a class's clips must be narrow to narrow the band; with less, odd files would decide it
_PADDED_SHARE = 0.5  # more of one class than of another must be padded for it to be filled; less is a weak cue
_FLAT_SHARE = 0.9  # of a bandwidth lies below the slope of a resampler's or a codec's filter
_LONGEST_SPOTTED_S = 0.5  # a longer clip is seldom one call, and windows of its length are few enough to classify
_GATE_BANDS = 48  # the gate hears all of a survey, so it gives up frequency resolution for speed
# Limits that keep memory bounded, and every view within what a model file may hold.
_SHORTEST_HOP_S, _LONGEST_WINDOW_S = 2e-5, 100.0
_LONGEST_GATE_SAMPLES = 1 << 22


@dataclass(frozen=True, kw_only=True)
class BandOptions:
    """The options for the frequency axis. Those left as None are chosen from the training data.

    Parameters
    ----------
    fmin_hz
        Lowest frequency analysed.
    fmax_hz
        Highest frequency analysed.
    knee_hz
        Bands are spaced linearly below this frequency and logarithmically above it; 700 gives the mel scale.
    bands
        Number of frequency bands.
    """

    fmin_hz: float | None = None
    fmax_hz: float | None = None
    knee_hz: float | None = None
    bands: int = 128


@dataclass(frozen=True, kw_only=True)
class FrameOptions:
    """The options for the time axis of a clip classifier. Those left as None are chosen from the training clips.

    Parameters
    ----------
    rate_hz
        Sample rate at which every clip is analysed.
    window
        Window length of the main view, in samples; the sharp view's is a quarter of it.
    hop
        Samples from one frame to the next.
    """

    rate_hz: int | None = None
    window: int | None = None
    hop: int | None = None


def clip_levels(clips: pd.DataFrame, band: BandOptions, frames: FrameOptions) -> tuple[Levels, dict[str, Any]]:
    """The main view of a clip classifier, which holds every class's calls, and the value of each option."""
    (fmin_hz, fmax_hz, knee_hz, bands), (rate_hz, window, hop) = astuple(band), astuple(frames)
    native_hz, by_class = native_rate_hz(clips), clips.groupby("label")
    if rate_hz is None:  # halved for as long as the highest class still fits, with half as much again to spare
        top_hz = fmax_hz or max(1.5 * by_class["high_hz"].quantile(0.75).max(), 2 * (fmin_hz or 0))
        rate_hz = native_hz
        while rate_hz / 4 >= max(top_hz, 50):
            rate_hz = -(-rate_hz // 2)
    if fmax_hz is None:
        fmax_hz = min(rate_hz / 2, _shared_top_hz(clips, 2 * (fmin_hz or 0)))
    if fmin_hz is None:  # an octave or more below the lowest class, or 0 if that would save few bands
        lowest = min(by_class["low_hz"].quantile(0.1).min(), fmax_hz) / 2
        fmin_hz = 2 ** np.floor(np.log2(lowest)) if lowest > abs(fmax_hz) / 32 else 0
    if knee_hz is None:  # a lower knee gives more of the bands to low calls
        calls_are_low = by_class["middle_hz"].median().median() < fmax_hz / 100
        knee_hz = fmax_hz / (256 if calls_are_low else 32)
    # Longer clips trade time resolution for frequency resolution, and for fewer frames to compute.
    length = np.clip(clips["unpadded_s"].median() * rate_hz, 64, _LONGEST_TYPICAL_CLIP)
    if window is None:
        window = max(nearest_power_of_two(4 * length**0.5), 2 * (hop or 0))
    if hop is None:
        hop = min(nearest_power_of_two(length**0.75 / 11), window // 2)
    _check_frames(rate_hz, window, hop)
    _check_band(fmin_hz, fmax_hz, knee_hz, bands, rate_hz)
    # `Levels` takes any rate, but at a very low one a short window holds too few samples: without this, watkins (from
    # 600 Hz up) scored 1.5 points lower. It also saves long FFTs where the calls lie far below the clips' own rate.
    sound = Resample(sound=_without_padding(clips), rate_hz=rate_hz)
    levels = _levels(sound, hop / rate_hz, window / rate_hz, bands, fmin_hz, fmax_hz, knee_hz)
    chosen = {name: levels.settings[name] for name in ("fmin_hz", "fmax_hz", "knee_hz")}
    return levels, {"rate_hz": rate_hz, **chosen, "window": window, "hop": hop, "bands": bands}


def _without_padding(clips: pd.DataFrame) -> Node:
    """Padding is trimmed, unless that would leave the padded clips shorter than the others, and so tell them apart."""
    is_padded = clips["unpadded_s"] < 0.9 * clips["duration_s"]
    padded, usual_s = clips[is_padded], clips.loc[~is_padded, "duration_s"].median()
    filled, trimmed = (abs(np.log(padded[name].median() / usual_s)) for name in ("duration_s", "unpadded_s"))
    fills = np.ptp(is_padded.groupby(clips["label"]).mean()) >= _PADDED_SHARE and filled < trimmed
    return (FillPadding if fills else Unpad)(sound=Decode())


def event_levels(
    clips: pd.DataFrame, calls: pd.DataFrame, band: BandOptions, hop_s: float | None, window_s: float | None
) -> Levels:
    """The input of `events`: it holds every class's band, and gives the median call about eight frames or more."""
    fmin_hz, fmax_hz, knee_hz, bands = astuple(band)
    measurable = calls[calls.groupby("label")["label"].transform("size") >= _FEWEST_CALLS]
    rate_hz, by_class = native_rate_hz(clips), (measurable if len(measurable) else calls).groupby("label")
    if fmax_hz is None:
        top_hz = max(1.3 * by_class["high_hz"].median().max(), 2 * (fmin_hz or 0))
        fmax_hz = min(_to_step(top_hz, np.ceil), rate_hz / 2)
    _check_band(fmin_hz or 0, fmax_hz, 1 if knee_hz is None else knee_hz, bands, rate_hz)
    middle_hz = max(by_class["middle_hz"].median().median(), fmax_hz / 64)
    # A mark as long as a whole clip says nothing of how long the call is.
    durations_s = calls["duration_s"][~calls["duration_s"].round(3).isin(clips["duration_s"].round(3))]
    duration_s = max((durations_s if len(durations_s) else calls["duration_s"]).median(), 32 / fmax_hz)
    if knee_hz is None:
        knee_hz = _to_step(middle_hz / 2)
    if hop_s is None:  # long calls need more than eight frames to show their detail, and high calls change faster
        finest_s = min(duration_s / 8, duration_s**0.5 / 27, 26 * (duration_s * middle_hz) ** 0.125 / middle_hz)
        hop_s = _to_step(finest_s)
    if window_s is None:  # frames overlap, and give 64 frequency bins unless that takes over half a call
        window_s = _to_step(max(1.5 * hop_s, min(64 / fmax_hz, duration_s / 2)))
    if not _SHORTEST_HOP_S <= hop_s <= window_s <= _LONGEST_WINDOW_S:
        raise RecipeError(
            f"hop_s is {hop_s:g} and window_s {window_s:g}. Both must lie between {_SHORTEST_HOP_S:g} and "
            f"{_LONGEST_WINDOW_S:g} s, and the window be no shorter than the hop."
        )
    if fmin_hz is None:  # the window cannot resolve a frequency of which it holds under three periods
        lowest_hz = max(by_class["low_hz"].median().min() / 1.2, 3 / window_s)
        fmin_hz = _to_step(min(lowest_hz, fmax_hz / 4), np.floor)
    return _levels(Decode(), hop_s, window_s, bands, fmin_hz, fmax_hz, knee_hz)


def gate_grid(clips: pd.DataFrame, choices: dict[str, Any]) -> tuple[Levels, int]:
    """The gate's coarse view of a clip classifier's band, and the number of its frames in a typical clip."""
    usual, _ = clip_levels(clips, BandOptions(), FrameOptions())
    fmax_hz = min(choices.get("fmax_hz") or usual.fmax_hz, usual.fmax_hz)
    fmin_hz = max(choices.get("fmin_hz") or 0, usual.fmin_hz if usual.fmin_hz < fmax_hz / 2 else 0)
    longest_s = min(_LONGEST_GATE_SAMPLES / native_rate_hz(clips), 10 * _LONGEST_WINDOW_S)
    duration_s = float(np.clip(_typical_s(clips), 64 / fmax_hz, longest_s))
    columns = 64 if duration_s * fmax_hz > 2**14 else 32
    hop_s = max(duration_s / columns, _SHORTEST_HOP_S)
    fmin_hz = min(max(fmin_hz, 0.75 / hop_s), fmax_hz / 2)  # rumble below that would flicker from frame to frame
    knee_hz = np.clip(2 * clips.groupby("label")["middle_hz"].median().quantile(0.1), fmax_hz / 512, fmax_hz / 16)
    return _levels(Decode(), hop_s, 2 * hop_s, _GATE_BANDS, fmin_hz, fmax_hz, knee_hz), columns


def spotter_grid(clips: pd.DataFrame, main: Levels) -> tuple[Levels, float] | None:
    """The spotter's view, coarser in time than the `main` one, and a typical clip's length. None if clips are long."""
    if not are_short_calls(clips):
        return None
    coarser = replace(main, sound=Decode(), hop_s=main.window_s, window_s=2 * main.window_s)
    return coarser, max(_typical_s(clips), 4 * main.window_s)


def are_short_calls(clips: pd.DataFrame) -> bool:
    """Whether the typical clip is so short that it holds one call and little else."""
    return _typical_s(clips) <= _LONGEST_SPOTTED_S


def _typical_s(clips: pd.DataFrame) -> float:
    return float(_of_calls(clips)["unpadded_s"].median())


def native_rate_hz(clips: pd.DataFrame) -> int:
    """The clips' commonest sample rate, if four in five have it and no class is usually recorded at a higher one.

    Otherwise it is the lowest of ..., 24, 48, 96, ... kHz that is at least every class's median rate.
    """
    if clips["rate_hz"].isna().any():
        raise RecipeError("This recipe needs recordings. For ready-made images, use the recipe nanni2020.")
    shares = clips["rate_hz"].value_counts(normalize=True)
    highest = clips.groupby("label")["rate_hz"].median().max()
    if shares.iloc[0] >= 0.8 and shares.index[0] >= highest:
        return int(shares.index[0])
    return round(48_000 * 2.0 ** np.ceil(np.log2(highest / 48_000)))


def _shared_top_hz(clips: pd.DataFrame, least_hz: float) -> float:
    """The top of the band that the narrowest sample rate or codec leaves, or infinity if calls lie above it.

    Above it some clips are empty and others are not, which tells a model where each came from.
    """
    edge_hz = clips.groupby("label")["bandwidth_hz"].quantile(_NARROW_SHARE, interpolation="higher").min()
    top_hz = _to_step(_FLAT_SHARE * edge_hz, np.floor, per_octave=8)
    needed_hz = max(_of_calls(clips).groupby("label")["high_hz"].median().max(), least_hz)
    return top_hz if needed_hz <= top_hz and edge_hz < native_rate_hz(clips) / 2 else np.inf


def _of_calls(clips: pd.DataFrame) -> pd.DataFrame:
    """The clips that are not background, if there are any."""
    wanted = clips[~clips["label"].map(is_background)]
    return wanted if len(wanted) else clips


def _levels(
    sound: Node, hop_s: float, window_s: float, bands: int, fmin_hz: float, fmax_hz: float, knee_hz: float
) -> Levels:
    """Frequencies become plain floats, so that 0 and 0.0 give the same cache key."""
    band = {"fmin_hz": float(fmin_hz), "fmax_hz": float(fmax_hz), "knee_hz": float(knee_hz)}
    return Levels(sound=sound, hop_s=hop_s, window_s=window_s, bands=bands, **band)


def _check_frames(rate_hz: int, window: int, hop: int) -> None:
    longest = min(1 << 16, round(2 * _LONGEST_WINDOW_S * rate_hz))
    for name, value, least, most in [
        ("rate_hz", rate_hz, 16, 2_000_000),
        ("window", window, 16, longest),
        ("hop", hop, 1, longest),
    ]:
        if not least <= value <= most:
            raise RecipeError(f"{name} is {value}. It must lie between {least} and {most}.")
    if hop > window:
        raise RecipeError(f"hop is {hop}, which would skip samples. Set a window at least as long.")


def _check_band(fmin_hz: float, fmax_hz: float, knee_hz: float, bands: int, rate_hz: int) -> None:
    if bands % 16 or not 64 <= bands <= 512:
        raise RecipeError(f"bands is {bands}. It must be a multiple of 16, and lie between 64 and 512.")
    if not 0 <= fmin_hz < fmax_hz <= rate_hz / 2 or knee_hz <= 0:
        raise RecipeError(
            f"The band is {fmin_hz:g} to {fmax_hz:g} Hz, with its knee at {knee_hz:g} Hz. "
            f"It must rise, within 0 to {rate_hz / 2:g} Hz (half the sample rate), and the knee be positive."
        )


def _to_step(value: float, rounding: Callable[[float], Any] = np.round, per_octave: int = 2) -> float:
    """The value rounded to a half octave, or another part of one, and then to two significant figures.

    >>> _to_step(15_000, np.ceil), _to_step(0.0076)
    (16000.0, 0.0078)
    """
    return float(f"{2 ** (rounding(per_octave * np.log2(value)) / per_octave):.2g}")
