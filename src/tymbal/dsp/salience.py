"""Where something stands out in band levels, and a rough description that tells a call from weather."""

from functools import reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tymbal.dsp.levels import as_decibels, as_power

_Array = NDArray[np.float32]
# Judgements, developed on the sets under "Weather" in docs/benchmarks.md. Stored gates depend on all of them.
GRAIN_DB = 4  # about how far white noise strays above its median
_GROUPS = 8  # of bands, described apart; more would tell calls from weather better, but also from shifted calls
_RANGE_DB, _DEPTH_DB = 80, 20  # levels this far below a window's peak, or its background, are ignored
_CLEANEST_DB = 30  # the highest signal-to-noise ratio that is described; lower hides more of a call's detail
_NARROW = 9  # bands; a steady sound narrower than this may be a call, and a wider one is background
# Chosen on finch, nbm and nips4b. A higher share or a shorter gap splits calls, and the opposite merges them.
_FAINTEST_SHARE, _GAP_COLUMNS = 0.1, 6
_FLANK = 3  # bands from a spectral ridge to the levels that it is compared with


def background_db(levels: _Array) -> _Array:
    """Each band's median level. Narrow peaks of that spectrum are removed, since a steady tone may be a call."""
    return without_ridges(_median(levels[:, :: 1 + levels.shape[1] // 512])[:, 0])


def without_ridges(spectra: _Array) -> _Array:
    """Morphological opening along frequency, which removes peaks narrower than `_NARROW` bands."""
    spectra = spectra[..., np.arange(1 - _NARROW, spectra.shape[-1] + _NARROW - 1).clip(0, spectra.shape[-1] - 1)]
    for extreme in np.minimum, np.maximum:
        spectra = reduce(extreme, np.moveaxis(sliding_window_view(spectra, _NARROW, axis=-1), -1, 0))
    return spectra


def excess(levels: _Array, thresholds_db: _Array) -> _Array:
    """For each column, the sum over the bands of the squared decibels by which they exceed their thresholds."""
    above = levels - thresholds_db[:, None]
    np.maximum(above, 0, out=above)
    return np.einsum("bt,bt->t", above, above)


def salience(excesses: _Array, columns: int) -> NDArray[np.floating]:
    """How much stands out in the window of `columns` that starts at each column: its `excess`, weighted to the middle.

    >>> int(salience(np.eye(20)[12], 5).argmax())
    10
    """
    return np.convolve(excesses, 0.2 + np.hanning(columns + 2)[1:-1], "valid")


def spaced_peaks(values: NDArray[np.floating], apart: int) -> NDArray[np.intp]:
    """Non-maximum suppression: the sorted places of the highest values that lie at least `apart` from each other.

    >>> spaced_peaks(np.array([0, 5, 4, 1, 2, 0, 0]), 2).tolist()
    [1, 4, 6]
    """
    blocked, taken = bytearray(len(values) + 2 * apart), []
    shadow = b"\1" * (2 * apart - 1)
    for place in np.argsort(-values, kind="stable").tolist():
        if not blocked[place + apart]:
            taken.append(place)
            blocked[place + 1 : place + 2 * apart] = shadow
    return np.sort(np.array(taken, np.intp))


def segments(excesses: _Array, least: float, reach: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first and stop columns of the runs in which something stands out. There is always one.

    A column must exceed `least`, and not be much fainter than the loudest within `reach` columns, so that an echo
    does not join two calls. Runs longer than twice that are cut at the multiples of `reach`, into pieces that touch.

    >>> [part.tolist() for part in segments(np.float32([0, 9, 9] + [0] * 8 + [9] * 5), 1, 2)]
    [[1, 11, 12, 14], [3, 12, 14, 16]]
    """
    loudest = sliding_window_view(np.pad(excesses, reach), 2 * reach + 1).max(axis=1)
    loud = excesses >= np.maximum(min(least, excesses.max()), _FAINTEST_SHARE * loudest)
    firsts, stops = np.flatnonzero(np.diff(loud, prepend=False, append=False)).reshape(-1, 2).T
    apart = firsts[1:] - stops[:-1] > _GAP_COLUMNS
    firsts, stops = firsts[np.r_[True, apart]], stops[np.r_[apart, True]]
    pieces = np.where(stops - firsts > 2 * reach, (stops - 1) // reach - firsts // reach + 1, 1)
    runs = np.repeat(np.arange(len(firsts)), pieces)
    turns = np.arange(len(runs)) - np.repeat(np.cumsum(pieces) - pieces, pieces)
    cuts = reach * (firsts[runs] // reach + turns)
    return np.maximum(cuts, firsts[runs]), np.where(turns == pieces[runs] - 1, stops[runs], cuts + reach)


def _with_more_background(windows: _Array, hiss: _Array) -> _Array:
    """The windows with more of their own background under whatever stands out by over `_CLEANEST_DB`.

    A call from close by shows faint parts that other recordings of it lack, and would seem unlike them.
    """
    floors = without_ridges(_median(windows)[..., 0])[..., None]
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
    steady = _median(windows)
    # Far below the rest there is only a filter's stop band, or the flicker of a lossy codec.
    lowest = np.maximum(
        windows.max(axis=(1, 2), keepdims=True) - _RANGE_DB, _median(steady[..., 0])[..., None] - _DEPTH_DB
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


def _median(levels: _Array) -> _Array:
    return np.sort(levels, axis=-1)[..., levels.shape[-1] // 2, None]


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
