"""Training examples for the network that finds calls: random crops of annotated recordings, altered and mixed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tymbal.data.marks import ALL_CHECKED, Mark, is_weather
from tymbal.dsp.floors import FLOOR_COLUMNS, against_floors, floors_db
from tymbal.dsp.levels import as_decibels, as_power, band_edges_hz
from tymbal.dsp.salience import GRAIN_DB, background_db, excess, salience
from tymbal.dsp.weather import engines_and_voices, weather
from tymbal.graph.learners.targets import Recording, Targets, in_frames
from tymbal.graph.steps.frames import FRAME_COLUMNS
from tymbal.graph.steps.levels import Levels, white_power

_Array = NDArray[np.float32]
# Judgements, developed on nips4b. Each share makes the network more robust, and leaves fewer plain calls to learn from.
COLUMNS = 64  # in a crop; wider gives more context, and fewer calls for the same work
_NOISES = 512  # synthetic sounds to draw from
_NOISE_SHARE = 0.05  # of crops that hold nothing else
_ABSENT_SHARE = 0.2  # at most, of crops around a span that is known not to hold some class
_MIXED, _NOISY, _CUT_OFF, _EMPTY_CUT_OFF = 0.15, 0.12, 0.05, 0.15  # the chance of each augmentation
_SHIFT, _STRETCH = 0.9, 0.1  # the deviation of pitch, in bands, and the most that speed changes


class Crops:
    """Draws crops around calls, the rarer classes' more often, and around what stands out in the background.

    An anchor is a span that a crop can be drawn around.
    """

    def __init__(
        self, levels: Levels, recordings: Sequence[Recording], classes: Sequence[str], seed: Sequence[int]
    ) -> None:
        doubts = [Mark(0, np.inf, name, np.nan) for name in classes if is_weather(name)]
        noises = synthetic_noises(levels, _NOISES, 2 * COLUMNS, np.random.default_rng(seed))
        self._real = len(recordings)
        self.recordings = [*recordings, *(Recording(own.astype(np.float16), (ALL_CHECKED, *doubts)) for own in noises)]
        self._floors = [floors_db(own.levels) for own in self.recordings]
        self._targets = [Targets(own.marks, classes, levels.hop_s, own.levels.shape[1]) for own in self.recordings]
        self._usual_floor = np.median([own.mean(axis=1) for own in self._floors[: self._real]], axis=0)
        self._hop_s, self._classes = levels.hop_s, classes
        calls, absences, checked = self._around(1), self._around(0), self._checked()
        rest = min(0.05 + 0.9 / len(classes) ** 0.5, 0.6)  # with few classes, most other calls are background
        kinds = [
            (calls, 1 - rest),
            (absences, min(len(absences) / max(len(calls), 1), _ABSENT_SHARE)),
            (checked[checked["recording"] < self._real], rest),
            (checked[checked["recording"] >= self._real], _NOISE_SHARE),
        ]
        self._anchors = pd.concat(
            (kind.assign(kind=number, share=share) for number, (kind, share) in enumerate(kinds) if len(kind)),
            ignore_index=True,
        )
        self._spans = self._anchors[["recording", "start", "end"]].to_numpy(float)
        self.emphasise(np.ones(self._real))

    def emphasise(self, factors: NDArray[Any], alarms: Sequence[_Array] | None = None) -> None:
        """From now on, draw from each real recording this many times as often as its anchors alone would have it.

        `alarms` are a network's highest probabilities in each frame of all the `recordings`. Half of the crops of
        background then go to where it is wrong.
        """
        anchors, owners = self._anchors, self._spans[:, 0].astype(int)
        weights = anchors["weight"] * np.r_[factors, np.ones(_NOISES)][owners]

        def shares(values: pd.Series) -> pd.Series:
            return values / (values.groupby(anchors["kind"]).transform("sum") + 1e-12)

        weights = shares(weights)
        if alarms is not None:
            firsts = np.cumsum([0, *map(len, alarms)])[owners]
            hardness = np.concatenate(alarms)[firsts + self._spans[:, 1].astype(int) // FRAME_COLUMNS]
            weights = shares(weights + (anchors["kind"] >= 2) * shares((weights > 0) * hardness))
        self._chances = np.cumsum((weights * anchors["share"]).to_numpy(float))

    def draw(self, count: int, rng: np.random.Generator) -> list[_Array]:
        """Pictures for a `CallNetwork`, and the targets of its frames and its columns."""
        pictures, covers = map(np.stack, zip(*(self._example(rng) for _ in range(count)), strict=True))
        frames = in_frames(covers)
        covers[~(frames > 0).any(axis=2)] = np.nan
        return [pictures, frames, covers]

    def _example(self, rng: np.random.Generator) -> tuple[_Array, _Array]:
        power, cover = self._crop(self._anchor(rng), rng)
        if rng.random() < _MIXED:
            other, others = self._crop(self._anchor(rng), rng)
            power += other * (_background(power) / _background(other) * 10 ** (rng.normal(-3, 4) / 10))
            cover = np.where((cover > 0) | (others > 0), np.fmax(cover, others), cover + others)
        if rng.random() < _NOISY:
            noise = self._crop((self._real + int(rng.integers(_NOISES)), 0, 2 * COLUMNS), rng)[0]
            power += noise * (_background(power) / _background(noise) * 10 ** (rng.uniform(-12, 3) / 10))
        levels, height = as_decibels(power), np.linspace(0, 1, power.shape[1], dtype=np.float32)[:, None]
        calling = (cover > 0).any(axis=0)
        if rng.random() < (_CUT_OFF if calling.any() else _EMPTY_CUT_OFF):
            # Never below the calls' strongest band, or the network would learn to hear them in the cut itself.
            strongest = (levels[0][:, calling].mean(axis=1) - self._usual_floor).argmax() if calling.any() else 0
            _cut_off(levels, strongest + len(height) // 8, rng)
        levels += height * rng.normal(0, 6) + np.cos(rng.uniform(4, 12) * height + rng.uniform(0, 7)) * rng.normal(0, 1)
        return against_floors(*levels), cover

    def _anchor(self, rng: np.random.Generator) -> Any:
        return self._spans[np.searchsorted(self._chances, rng.random() * self._chances[-1])].tolist()

    def _crop(self, anchor: Sequence[float], rng: np.random.Generator) -> tuple[_Array, _Array]:
        """The power of the sound and of its floor, and `Targets.at`, a little faster or slower and higher or lower."""
        place = int(anchor[0])
        levels = self.recordings[place].levels
        bands, length = levels.shape
        width = COLUMNS * np.exp(rng.uniform(-_STRETCH, _STRETCH))
        first = rng.uniform(anchor[1], anchor[2]) - width * rng.uniform(0.1, 0.9)
        first = min(max(first, 0), length - width) if length > width else rng.uniform(0, length)
        columns = (first + np.arange(COLUMNS) * width / COLUMNS).astype(np.intp) % length  # a short clip repeats
        rows = np.clip(np.arange(bands) + round(rng.normal(0, _SHIFT)), 0, bands - 1)
        both = np.stack([levels[:, columns], self._floors[place][:, columns // FLOOR_COLUMNS]], dtype=np.float32)
        return as_power(both[:, rows]), self._targets[place].at(columns)

    def _around(self, value: float) -> pd.DataFrame:
        """An anchor for each mark of one class with this value.

        Weights grow only about as the square root of a mark's length, of a class's marks in one recording, and of its
        marks in all, so that neither long calls, busy recordings nor common classes take over.
        """
        rows = [
            (place, mark.start_s / self._hop_s, min(mark.end_s / self._hop_s, levels.shape[1]), mark.label)
            for place, (levels, marks) in enumerate(self.recordings)
            for mark in marks
            if mark.value == value and mark.label in self._classes and mark.start_s < levels.shape[1] * self._hop_s
        ]
        anchors = pd.DataFrame(rows, columns=["recording", "start", "end", "label"])
        anchors = anchors.astype({"start": float, "end": float})
        anchors["weight"] = np.sqrt(np.maximum(anchors["end"] - anchors["start"], FRAME_COLUMNS))
        anchors["weight"] /= anchors.groupby(["recording", "label"])["weight"].transform("sum") ** 0.6
        anchors["weight"] /= anchors.groupby("label")["weight"].transform("sum") ** 0.5
        return anchors

    def _checked(self) -> pd.DataFrame:
        """An anchor for each frame that is known to hold no call."""
        parts = []
        for place, (recording, targets) in enumerate(zip(self.recordings, self._targets, strict=True)):
            saliences = _frame_saliences(recording.levels)
            firsts = np.arange(len(saliences)) * FRAME_COLUMNS
            anchors = np.column_stack([np.full(len(firsts), place), firsts, firsts, (saliences + 1) ** 0.5])
            parts.append(anchors[targets.empty_frames()[: len(firsts)]])
        return pd.DataFrame(np.concatenate(parts), columns=["recording", "start", "end", "weight"])


def synthetic_noises(levels: Levels, count: int, columns: int, rng: np.random.Generator, human: bool = True) -> _Array:
    """The (count, bands, columns) levels of hiss, wind and rain, with engines, voices or knocks in every other one."""
    white = white_power(levels, 4 * columns)
    power = weather(white, count, columns, levels.hop_s, rng)
    edges_hz = band_edges_hz(levels.bands, levels.fmin_hz, levels.fmax_hz, levels.knee_hz)
    sounds = engines_and_voices(white, len(power[::2]), columns, levels.hop_s, levels.window_s, edges_hz, rng)
    power[::2] += human * sounds * np.median(power[::2, :, ::8], axis=2).mean(axis=1)[:, None, None]
    return as_decibels(power.astype(np.float32) * np.float32(1e-5))


def with_quiet_as_background(recording: Recording, hop_s: float) -> Recording:
    """With the quietest third of the frames taken to hold nothing unless they are marked."""
    saliences = _frame_saliences(recording.levels)
    return with_background(recording, saliences <= np.quantile(saliences, 1 / 3), hop_s)


def with_background(recording: Recording, frames: NDArray[np.bool_], hop_s: float) -> Recording:
    """With these frames taken to hold nothing unless they are marked."""
    runs_s = np.flatnonzero(np.diff(frames, prepend=False, append=False)).reshape(-1, 2) * FRAME_COLUMNS * hop_s
    return recording._replace(marks=(*recording.marks, *(Mark(start, end, None, 0) for start, end in runs_s.tolist())))


def _cut_off(levels: _Array, lowest: int, rng: np.random.Generator) -> None:
    """Empty the top bands of (2, bands, columns) levels and floors in place, as a lower rate or a lossy codec does.

    A codec lets the bands below its limit come and go, which looks much like a high insect.
    """
    _, bands, columns = levels.shape
    top = bands - int(0.6 * bands * rng.random() ** 3)
    bottom = top - rng.integers(bands // 7)
    if bottom >= lowest:
        depth_db, kept_share = rng.uniform(15, 70), rng.random() ** 2
        kept_shares = kept_share ** np.linspace(rng.random(), 1, top - bottom)[:, None]
        tall, wide = rng.integers(1, 8), rng.integers(1, 4)
        lots = rng.random((bands, columns))[np.arange(top - bottom) // tall][:, np.arange(columns) // wide]
        clicks = rng.random(columns) < 0.01
        levels[0, bottom:top] -= depth_db * (lots > kept_shares)
        levels[1, bottom:top] -= depth_db * (kept_shares < 0.7)
        levels[0, top:] -= (depth_db + rng.uniform(0, 30) * (top < 0.95 * bands)) * ~clicks
        levels[1, top:] = np.minimum(levels[1, top:] - depth_db, levels[0, top:].mean(axis=1, keepdims=True))


def _background(power: _Array) -> float:
    """The floor in a crop's louder bands."""
    floors = np.sort(power[1, :, COLUMNS // 2])
    return float(floors[2 * len(floors) // 3])


def _frame_saliences(levels: NDArray[Any]) -> NDArray[Any]:
    """How much stands out in each frame."""
    levels = levels.astype(np.float32)
    excesses = excess(levels, background_db(levels) + GRAIN_DB)
    return salience(excesses, min(FRAME_COLUMNS, levels.shape[1]))[::FRAME_COLUMNS]
