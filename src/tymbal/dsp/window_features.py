"""A rough description of a window of band levels, which tells a call from weather."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tymbal.dsp.levels import as_decibels, as_power
from tymbal.dsp.salience import GRAIN_DB, upper_median, without_ridges

_Array = NDArray[np.float32]
# Judgements, developed on the sets under "Weather" in docs/benchmarks.md. Stored gates depend on all of them.
_GROUPS = 8  # of bands, described apart; more would tell calls from weather better, but also from shifted calls
_RANGE_DB, _DEPTH_DB = 80, 20  # levels this far below a window's peak, or its background, are ignored
_CLEANEST_DB = 30  # the highest signal-to-noise ratio that is described; lower hides more of a call's detail
_FLANK = 3  # bands from a spectral ridge to the levels that it is compared with


def _with_more_background(windows: _Array, hiss: _Array) -> _Array:
    """The windows with more of their own background under whatever stands out by over `_CLEANEST_DB`.

    A call from close by shows faint parts that other recordings of it lack, and would seem unlike them.
    """
    floors = without_ridges(upper_median(windows)[..., 0])[..., None]
    lifts_db = (windows - floors).max(axis=(1, 2), keepdims=True) - _CLEANEST_DB
    close, windows = lifts_db[:, 0, 0] > 0, windows.copy()
    windows[close] = as_decibels(as_power(windows[close]) + as_power((floors + lifts_db)[close]) * hiss)
    return windows


def window_features(windows: _Array, grain_db: _Array, hiss: _Array) -> _Array:
    """Describe (windows, bands, columns) levels whatever their gain: what is steady, what stands out, and how narrow.

    Wind and rain rise and fall in many bands at once, where most calls make a ridge that lasts. Changes count in
    units of `grain_db`, which is how far plain noise strays in each band. `hiss` is a window of its power.
    """
    windows = _with_more_background(windows, hiss)
    steady = upper_median(windows)
    # Far below the rest there is only a filter's stop band, or the flicker of a lossy codec.
    lowest = np.maximum(
        windows.max(axis=(1, 2), keepdims=True) - _RANGE_DB, upper_median(steady[..., 0])[..., None] - _DEPTH_DB
    )
    levels, steady = np.maximum(windows, lowest), np.maximum(steady, lowest)
    changes = (levels - steady) * (GRAIN_DB / grain_db)[:, None]
    smooth = _moving_mean(changes, 3)
    envelope = changes.mean(axis=1)
    ridges = _ridges(changes)
    short, long = _moving_mean(ridges, 3), _moving_mean(ridges, 9)
    rise = smooth.max(axis=1)
    detail = changes - envelope[:, None]
    steps = [np.abs(envelope[:, lag:] - envelope[:, :-lag]).mean(axis=1) for lag in (1, 3, 9)]
    sizes = [
        _by_group(smooth) - GRAIN_DB,
        _by_group(short),
        _by_group(_ridges(steady)),
        np.column_stack([part.max(axis=(1, 2)) for part in (ridges, short, long, _ridges(steady))]),
        2 * np.column_stack([envelope.max(axis=1), envelope.std(axis=1), detail.std(axis=(1, 2)), *steps]),
    ]
    spectrum = steady.reshape(len(levels), _GROUPS, -1).mean(axis=2)
    shares = [
        (rise > rise.max(axis=1, keepdims=True) / 2).mean(axis=1),
        *(_autocorrelation(detail, lag) for lag in (1, 2, 4)),
        *(_autocorrelation(detail.swapaxes(1, 2), lag) for lag in (1, 3)),
    ]
    return np.hstack(
        [
            *(np.log1p(np.maximum(size, 0) / 3) for size in sizes),
            (spectrum - spectrum.mean(axis=1, keepdims=True)) / 80,
            2 * np.column_stack(shares),
        ],
        dtype=np.float32,
    )


def _moving_mean(values: _Array, length: int) -> _Array:
    return sum(np.moveaxis(sliding_window_view(values, length, axis=-1), -1, 0), np.float32(0)) / length  # type: ignore[return-value]


def _ridges(levels: _Array) -> _Array:
    """How far each band stands above the louder of its flanks; the outermost bands never do."""
    padded = levels[:, np.arange(-_FLANK, levels.shape[1] + _FLANK).clip(0, levels.shape[1] - 1)]
    return levels - np.maximum(padded[:, : -2 * _FLANK], padded[:, 2 * _FLANK :])


def _by_group(values: _Array) -> _Array:
    return values.reshape(len(values), _GROUPS, -1).max(axis=2)


def _autocorrelation(values: _Array, lag: int) -> _Array:
    """The autocorrelation along the last axis."""
    products = np.einsum("nbt,nbt->n", values[..., lag:], values[..., :-lag])
    return products / (np.einsum("nbt,nbt->n", values, values) + 1)
