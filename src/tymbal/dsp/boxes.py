"""The bottom and top of each detected call, from a few spectra in it and on either side of it.

The constants were chosen on one fold of nbm, with true and with loose times, and on calls planted in bobwhite, nips4b
and tadarida. The other fold and boobook test them; only `_CLEAR_DB` was chosen with those in view.
"""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tymbal.dsp.levels import as_decibels

_Array = NDArray[Any]
# More bins or spectra give slightly better boxes, and take time in proportion.
_BINS = 48  # across a class's usual band
_SPECTRA, _SPECTRA_IF_LONG, _LONG_WINDOWS = 12, 48, 96  # spread through an event, which is long if over so many windows
_FLANK = np.arange(0.5, 4) / 4  # where the background is taken on either side, in lengths of the event
_SHORTEST_WINDOW = 32
_CHANCE_DB = 4.0  # a rise that counts. Lower boxes fainter calls, and more plain noise.
_CLEAR_DB = 8.0  # noise hides the ends of a fainter call, so its box nears the usual band. Higher suits roomy marks.
_EDGE = 0.25  # the share of a loud call's greatest rise at which it ends. Lower takes in more of its echo and leakage.
_RANGE_DB = 60  # what is further under an event's loudest sound is taken for background, even beside digital silence
_SURE_DB = 3.0  # a bin this far over the edge counts 1, and no more, so that a loud neighbour cannot outweigh the call
_GAP = 0.1  # the most that a bin under the edge costs. Higher would part a call from its harmonics.
_REACH = 0.5  # octaves beyond the usual band, over which a bin's count falls to nothing. More takes in other calls.
_STRAY, _STRAY_DB = 0.25, 2.0  # how many octaves a call may lie outside that band, if it rises so much more there
_MIN_COUNT = 2  # of a box. Lower would box chance peaks of noise.
_BATCH_SAMPLES = 2**18  # of events, transformed at once: more would take memory, and fewer would take time


def call_edges_hz(
    samples: NDArray[np.float32], rate_hz: int, starts_s: _Array, ends_s: _Array, usual_hz: _Array
) -> NDArray[np.float64]:
    """The band in which each event rises above the sound just before and after it.

    Parameters
    ----------
    usual_hz : (events, 3) array
        The bottom, middle and top of each event's class. A box starts in or just beside that band.

    Returns
    -------
    (events, 2) array. Where nothing stands out it has the usual band, as far as the rate holds that.

    Examples
    --------
    >>> times = np.arange(16_000) / 16_000
    >>> sweep = np.sin(2 * np.pi * (1000 * times + 2500 * times**2)) * (abs(times - 0.5) < 0.1)  # from 3 to 4 kHz
    >>> sound = (sweep + np.random.default_rng(0).normal(0, 0.2, 16_000)).astype(np.float32)
    >>> usual_hz = np.array([[2000, 3500, 6000]] * 2)
    >>> call_edges_hz(sound, 16_000, np.array([0.4, 0.8]), np.array([0.6, 0.9]), usual_hz).round(-3).tolist()
    [[3000.0, 4000.0], [2000.0, 6000.0]]
    """
    low_hz, middle_hz, high_hz = np.minimum(usual_hz, rate_hz / 2).T
    edges_hz = np.column_stack([low_hz, high_hz]).astype(float)
    firsts, lengths = starts_s * rate_hz, np.maximum((ends_s - starts_s) * rate_hz, 1)
    width_hz = np.maximum(np.minimum(high_hz - low_hz, 2 * middle_hz), 1e-3)  # a very wide band still needs fine bins
    ideal = np.maximum(np.minimum(_BINS * rate_hz / width_hz, lengths / 2), _SHORTEST_WINDOW)
    windows = 2 ** np.rint(np.log2(ideal)).astype(np.intp)
    counts = np.where(lengths > _LONG_WINDOWS * windows, _SPECTRA_IF_LONG, _SPECTRA)
    measurable = (low_hz < high_hz) & (windows <= len(samples))
    for window, count in set(zip(windows[measurable].tolist(), counts[measurable].tolist(), strict=True)):
        alike = np.flatnonzero(measurable & (windows == window) & (counts == count))
        hz = np.fft.rfftfreq(window, 1 / rate_hz)
        hz = hz[: np.searchsorted(hz, high_hz[alike].max() * 2**_REACH) + 1]
        batch = max(_BATCH_SAMPLES // (window * count), 1)
        for rows in (alike[at : at + batch] for at in range(0, len(alike), batch)):
            levels_db = _levels_db(samples, firsts[rows, None], lengths[rows, None], window, count, len(hz))
            edges_hz[rows] = _edges_hz(*levels_db, hz, edges_hz[rows])
    return np.where(edges_hz < 100, edges_hz.round(1), edges_hz.round()).clip(0, rate_hz / 2)


def _levels_db(
    samples: NDArray[np.float32], firsts: _Array, lengths: _Array, window: int, count: int, bins: int
) -> tuple[_Array, _Array]:
    """Each event's mean spectrum, and its background's. That is a mean of decibels, which other calls raise little."""
    away = window + lengths * _FLANK
    centres = np.hstack([firsts + lengths * np.arange(0.5, count) / count, firsts - away, firsts + lengths + away])
    centres = len(samples) - abs(len(samples) - abs(centres))  # mirrored at the ends of the sound
    frames = sliding_window_view(samples, window)[(centres - window / 2).clip(0, len(samples) - window).astype(np.intp)]
    frames *= np.hanning(window).astype(np.float32)
    # NumPy stays in single precision only when it scales the result.
    power = np.square(np.abs(np.fft.rfft(frames, norm="ortho")[..., :bins]))
    event_db = as_decibels(_with_neighbours(power[:, :count].mean(axis=1)))
    return event_db, as_decibels(_with_neighbours(power[:, count:])).mean(axis=1)


def _with_neighbours(power: _Array) -> _Array:
    total = power.copy()
    total[..., 1:] += power[..., :-1]
    total[..., :-1] += power[..., 1:]
    return total


def _edges_hz(event_db: _Array, background_db: _Array, hz: _Array, usual_hz: _Array) -> _Array:
    """Grow each box from the bin that rises most in the usual band, as far as gives the greatest count.

    If a bin just beside that band rises clearly more, the animal calls higher or lower than most, and the band moves.
    """
    rows, octaves_out = np.arange(len(event_db)), _octaves_out(hz, usual_hz)
    loudest_db = event_db.max(axis=1, where=octaves_out <= _STRAY, initial=-np.inf, keepdims=True)
    rise_db = event_db - np.maximum(background_db, loudest_db - _RANGE_DB)
    within, near = (np.where(octaves_out <= reach, rise_db, -np.inf).argmax(axis=1) for reach in (0, _STRAY))
    strays = rise_db[rows, near] > np.maximum(rise_db[rows, within] + _STRAY_DB, _CHANCE_DB)
    seeds = np.where(strays, near, within)
    usual_hz = usual_hz * np.where(strays, hz[seeds] / usual_hz.mean(axis=1), 1)[:, None]
    octaves_out = _octaves_out(hz, usual_hz)
    edge_db = np.maximum(_EDGE * rise_db[rows, seeds], _CHANCE_DB)[:, None]
    counts = ((rise_db - edge_db) / _SURE_DB).clip(-1, 1)
    counts = np.maximum(counts, _GAP * counts) - (octaves_out > 0) * (1 + octaves_out / _REACH) / 2
    totals, above = np.cumsum(counts, axis=1), np.arange(len(hz)) - seeds[:, None]
    bottoms = np.where(above <= 0, totals - counts, np.inf).argmin(axis=1)
    tops = np.where(above >= 0, totals, -np.inf).argmax(axis=1)
    stands_out = totals[rows, tops] - (totals - counts)[rows, bottoms] >= _MIN_COUNT
    trust = stands_out * np.interp(rise_db[rows, seeds], [_CHANCE_DB, _CLEAR_DB], [0, 1])
    measured_hz = np.column_stack([hz[bottoms] - hz[1] / 2, hz[tops] + hz[1] / 2])
    return usual_hz + trust[:, None] * (measured_hz - usual_hz)


def _octaves_out(hz: _Array, bands_hz: _Array) -> _Array:
    """How far each bin lies outside each band."""
    half_hz, low_hz, high_hz = hz[1] / 2, bands_hz[:, :1], bands_hz[:, 1:]
    return np.log2(np.maximum(np.maximum((hz - half_hz) / high_hz, low_hz / (hz + half_hz)), 1))
