"""Training frames for a spotter: the calls of clips pasted into noise, and sounds that are no calls."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tymbal.dsp.levels import as_decibels, as_power, band_edges_hz
from tymbal.dsp.salience import excess, without_ridges
from tymbal.dsp.weather import engines_and_voices, spectra, weather
from tymbal.graph.steps.frames import FRAME_COLUMNS
from tymbal.graph.steps.levels import Levels, white_power
from tymbal.graph.steps.spotter import DEPTH_DB, above_background, describe_frames, floor_db

_Array = NDArray[np.float32]
# Chosen under "Scanning with a model of clips" in docs/benchmarks.md, where none mattered by more than a point or two.
# Twice the typical clip's columns are taken of a clip, within this range. With more, a few long clips would supply most
# of the frames and take most of the time.
_COLUMNS_RANGE = 48, 96
_GAP_COLUMNS = 24, 40  # between calls; fewer saves time, but the network would hear the neighbours
_FAINTEST_DB = 18  # above the noise, down to which an altered copy is faded
# The chance of each alteration. Each makes a model more robust elsewhere, and a little worse where its clips were made.
_ECHOING, _IN_SEASON, _ELSEWHERE, _IN_BACKGROUND, _CUT_OFF = 0.6, 0.5, 0.5, 0.5, 0.25
_NOISE_COLUMNS = 128  # in one picture of synthetic noise, of whose frames the middle half is used
_CALLS_AT_ONCE, _NOISES_AT_ONCE = 64, 32  # more would not stay in the processor's cache


class Pasted(NamedTuple):
    """The frames of some pasted calls."""

    families: list[_Array]  # as from `describe_frames`
    sources: NDArray[np.intp]  # each frame's clip
    saliences: _Array  # each call's highest


class Pasting:
    """Draws the features of frames. `clips`, `backgrounds` and `unlabelled` are (bands, columns) levels."""

    def __init__(
        self,
        levels: Levels,
        onnx: bytes,
        clips: Sequence[_Array],
        backgrounds: Sequence[_Array],
        unlabelled: Sequence[_Array],
        seed: int,
    ) -> None:
        self._levels, self._onnx, self._rng = levels, onnx, np.random.default_rng(seed)
        self._grain = white_power(levels, 32 * _NOISE_COLUMNS)[:, : 32 * _NOISE_COLUMNS]
        self._white = self._grain / np.median(self._grain, axis=1, keepdims=True)
        self.grain_db = as_decibels(np.quantile(self._white, 0.99, axis=1).astype(np.float32))
        self.noise_salience = float(self._saliences(as_decibels(self._white.copy())).max())
        # A call may fill most of a tightly cut clip, so its background is read from lower down than the median.
        lows = [np.sort(clip, axis=1)[:, int(0.3 * clip.shape[1])] + 2 for clip in clips]
        self._floors = np.maximum(without_ridges(np.stack(lows)), [[clip.max() - DEPTH_DB] for clip in clips])
        self._columns = int(np.clip(2 * np.median([clip.shape[1] for clip in clips]), *_COLUMNS_RANGE))
        self._calls = [self._clearest(clip - floor[:, None]) for clip, floor in zip(clips, self._floors, strict=True)]
        self._season = list(map(floor_db, unlabelled))
        self._real_floors = as_power(np.stack([*self._floors[: len(self._season) or None], *self._season]))
        self._backgrounds = [above_background(each) for each in backgrounds if each.shape[1] > 2 * _NOISE_COLUMNS]

    def calls(self, clips: NDArray[np.intp], altered: bool) -> list[Pasted]:
        """The calls of these clips, in batches."""
        batches = np.split(clips, range(_CALLS_AT_ONCE, len(clips), _CALLS_AT_ONCE))
        return [self._one_after_another(batch, altered) for batch in batches]

    def noises(self, pictures: int) -> list[list[_Array]]:
        """The families of features of about this many pictures of weather, engines and voices, in batches."""
        return [self._noises(_NOISES_AT_ONCE) for _ in range(-(-pictures // _NOISES_AT_ONCE))]

    def _one_after_another(self, clips: NDArray[np.intp], altered: bool) -> Pasted:
        powers, floors = zip(*(self._pasted(clip, altered) for clip in clips), strict=True)
        ends = np.cumsum([power.shape[1] for power in powers])
        starts = ends - [self._calls[clip].shape[1] for clip in clips]
        rises = as_decibels(np.hstack([*powers, self._white[:, : 2 * FRAME_COLUMNS + -ends[-1] % FRAME_COLUMNS]]))
        saliences = self._saliences(rises)
        frames = []
        for start, end in zip(starts, ends, strict=True):
            first = min((start + 5) // FRAME_COLUMNS, (start + end) // 2 // FRAME_COLUMNS)
            frames.append(np.arange(first, max((end - 2) // FRAME_COLUMNS, first) + 1))
        places = np.repeat(np.arange(len(clips)), list(map(len, frames)))
        kept, by_frame = np.concatenate(frames), np.zeros((len(saliences), len(rises)), np.float32)
        by_frame[kept] = np.stack(floors)[places]
        return Pasted(
            describe_frames(rises, by_frame, kept, self._onnx),
            clips[places],
            np.array([saliences[own].max() for own in frames]),
        )

    def _noises(self, pictures: int) -> list[_Array]:
        grid, rng = self._levels, self._rng
        power = weather(self._grain, pictures, _NOISE_COLUMNS, grid.hop_s, rng, self._real_floors)
        edges_hz = band_edges_hz(grid.bands, grid.fmin_hz, grid.fmax_hz, grid.knee_hz)
        human = power[: pictures // 2]
        sounds = engines_and_voices(self._grain, len(human), _NOISE_COLUMNS, grid.hop_s, grid.window_s, edges_hz, rng)
        human += sounds * np.median(human[:, :, ::8], axis=2).mean(axis=1)[:, None, None]
        power[np.arange(grid.bands) > self._last_bands(pictures)[:, None]] = 0
        rises, floors = zip(*map(above_background, as_decibels(power)), strict=True)
        size = _NOISE_COLUMNS // FRAME_COLUMNS
        frames = (size * np.arange(pictures)[:, None] + np.arange(size // 4, 3 * size // 4)).ravel()
        return describe_frames(np.hstack(rises), np.vstack(floors), frames, self._onnx)

    def _saliences(self, rises: _Array) -> _Array:
        return excess(rises, self.grain_db).reshape(-1, FRAME_COLUMNS).sum(axis=1)

    def _clearest(self, rises: _Array) -> _Array:
        """The power, over the background's, of the columns in which most stands out."""
        if rises.shape[1] <= self._columns:
            return as_power(rises)
        first = np.convolve(excess(rises, self.grain_db), np.ones(self._columns), "valid").argmax()
        return as_power(rises[:, first : first + self._columns])

    def _pasted(self, clip: int, altered: bool) -> tuple[_Array, _Array]:
        """A gap and then the call, as power over the background's; and that background's levels.

        An altered copy is as it might be heard further off, with an echo, and by another recorder.
        """
        rng, call, floor = self._rng, self._calls[clip], self._floors[clip]
        gap, (bands, length) = rng.integers(*_GAP_COLUMNS), call.shape
        first = rng.integers(self._white.shape[1] - gap - length)
        power = self._white[:, first : first + gap + length].copy()
        gain = (10 ** (_FAINTEST_DB / 10) / max(call.max(), 10 ** (_FAINTEST_DB / 10))) ** (altered * rng.random())
        power[:, gap:] += gain * (call - power[:, gap:])
        if not altered:
            return power, floor
        if rng.random() < _ECHOING:
            lags = np.arange(length) - np.arange(length)[:, None]
            decay = (lags > 0) * np.exp(-np.abs(lags) / 4, dtype=np.float32)
            power[:, gap:] += gain * 10 ** rng.uniform(-2, -0.7) * np.maximum(call - 3, 0) @ decay
        if self._season and rng.random() < _IN_SEASON:
            floor = self._season[rng.integers(len(self._season))]
        elif rng.random() < _ELSEWHERE:
            other = as_decibels(spectra(1, bands, rng))[0, :, 0]
            floor = np.maximum(floor, other + np.quantile(floor - other, rng.uniform(0.3, 0.9)))
        floor = floor + np.interp(np.arange(bands), np.linspace(0, bands, 5), rng.normal(0, 2, 5))
        if self._backgrounds and rng.random() < _IN_BACKGROUND:
            rises, floors = self._backgrounds[rng.integers(len(self._backgrounds))]
            first = rng.integers(rises.shape[1] - power.shape[1])
            other = np.maximum(as_power(rises[:, first : first + power.shape[1]]) - 2, 0)
            power += other * min(1, power.max() / (4 * other.max() + 1))
            floor = floors[first // FRAME_COLUMNS]
        lost = np.arange(bands) > max(self._last_bands(1)[0], call.max(axis=1).argmax() + 8)
        power[lost], floor = 1e-6, np.where(lost, (floor + as_decibels(power.max(axis=1))).max() - DEPTH_DB, floor)
        return power, floor.astype(np.float32)

    def _last_bands(self, count: int) -> NDArray[np.float64]:
        """Where a lower sample rate or a codec cuts off. Calls and noises must be cut alike, or that would be a cue."""
        cut = self._rng.random(count) < _CUT_OFF
        return self._levels.bands * np.where(cut, self._rng.uniform(0.75, 1, count), 1)
