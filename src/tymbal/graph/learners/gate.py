"""Learning what a clip classifier's calls look like, so that a scan skips what does not look like them."""

from collections.abc import Iterable
from itertools import compress
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from tymbal.data.folds import interleave_classes
from tymbal.data.marks import is_weather
from tymbal.dsp.levels import as_decibels, as_power
from tymbal.dsp.salience import background_db, excess, salience
from tymbal.dsp.similarity import rbf
from tymbal.dsp.weather import spectra, weather
from tymbal.dsp.window_features import window_features
from tymbal.graph.fitting import INNER_FOLDS, Fit, Learner, Training
from tymbal.graph.learners.kernels import solve_ridge
from tymbal.graph.learners.thresholds import clip_thresholds, warn_of_weather
from tymbal.graph.node import Node
from tymbal.graph.steps.levels import Levels, white_power
from tymbal.graph.steps.windows import Gate, place_windows

_Array = NDArray[np.float32]
# All are judgements, developed on the sets under "Weather" in docs/benchmarks.md.
_CLIPS_PER_CLASS, _CLIPS_RANGE = 10, (120, 2000)  # more examples cover more kinds of call, and take longer to fit
_MIN_CALL_WINDOWS, _MIN_WEATHER_WINDOWS = 500, 1500
_LANDMARKS = 384  # more follow the calls more closely, but every window of a scan is compared with each
_WIDTH = 1.5  # gamma times the mean squared distance between windows; higher passes fewer unfamiliar sounds
_RIDGE = 0.3  # higher smooths the similarity, at the cost of rare kinds of call
_REQUIRED_RANGE = 0.6, 0.72  # of the similarity that a class requires; lower passes weather, higher loses faint calls
_NOISE_FACTOR = 3  # on the highest salience in white noise; likewise
_SHORT_S = 0.5  # shorter windows are so many that by default they do not overlap
_SURELY_NONE = 0.4  # unlabelled windows less similar than this teach what is no call; higher would take faint calls too
_MAX_SAMPLE_WINDOWS = 2000  # from the background audio, and from the unlabelled; more would outweigh the calls
_MAX_EMPTY_CLIPS = 128  # whose levels are held at once
_BATCH = 125  # windows held in memory at once


class LearnGate(Learner):
    """Regresses 1 for windows of the training calls, clean and in noise, against 0 for other sounds.

    Those are synthetic weather, the background audio, and what is clearly no call in the unlabelled audio. The
    thresholds come from the classifier's held-out `scores`. It holds out the score that a scan would give each clip.
    """

    levels: Levels
    columns: int
    scores: Node
    revision = 5
    cached: ClassVar[bool] = True
    reads_every_clip: ClassVar[bool] = False

    def fit(self, training: Training) -> Fit:
        rng = np.random.default_rng(training.seed)
        order = interleave_classes(training.labels, training.seed)
        order = order[(training.targets[order] == 1).any(axis=1)]
        used = order[: np.clip(_CLIPS_PER_CLASS * len(training.classes), *_CLIPS_RANGE)]
        examples = _Examples(self, training.runner.each(self.levels, [training.clips[place] for place in used]), rng)
        sources = np.resize(np.arange(len(used)), max(_MIN_CALL_WINDOWS, 2 * len(used)))  # the clip of each window
        holds = training.holds_call[used[sources]]
        calls, noises = examples.calls(sources), examples.noises(max(_MIN_WEATHER_WINDOWS, 2 * len(sources)))

        folds = training.folds[used[sources]]
        landmarks, gamma, coefficients, similarity = _regress(calls, holds.any(axis=1), folds, noises, rng)
        background = examples.windows_of(background_levels(self.levels, training))
        unlabelled = examples.windows_of(training.runner.map(self.levels.compute, training.unlabelled))
        if len(background) or len(unlabelled):
            unlike = rbf(unlabelled, landmarks, gamma) @ coefficients < _SURELY_NONE
            others = np.concatenate([noises, background, unlabelled[unlike]])
            landmarks, gamma, coefficients, similarity = _regress(calls, holds.any(axis=1), folds, others, rng)
        of_calls, of_weather = similarity[: len(calls)], similarity[len(calls) :][: len(noises)]

        plain = np.array([own.max() <= examples.noise_salience for own in examples.saliences])
        steady = np.array([plain[own].sum() > own.sum() / 2 for own in holds[: len(used)].T])
        like_weather = steady | [*map(is_weather, training.classes)]
        thresholds = clip_thresholds(training.held_out[self.scores], training.targets)
        gate = Gate(
            levels=self.levels,
            columns=self.columns,
            grain_db=examples.grain_db,
            hiss=examples.hiss,
            chance=examples.noise_salience,
            steady=steady,
            landmarks=landmarks,
            gamma=gamma,
            coefficients=coefficients,
            least=_required_similarity([of_calls[own] for own in holds.T], of_weather, like_weather),
            thresholds=tuple(np.maximum(thresholds, 0.5).tolist()),
            overlap=0.0 if self.columns * self.levels.hop_s < _SHORT_S else 0.5,
            exclusive=() if training.multilabel else tuple(np.flatnonzero(holds.any(axis=0)).tolist()),
        )
        openness = np.full((len(training.clips), len(training.classes)), np.nan)
        openness[used] = gate.openness_at(of_calls[: len(used)]) * (~plain[:, None] | steady)
        return Fit(gate, openness * training.held_out[self.scores])

    def warn(self, fit: Fit, training: Training) -> None:
        assert isinstance(fit.step, Gate)
        warn_of_weather(compress(training.classes, fit.step.least < _REQUIRED_RANGE[0] - 0.1))


def background_levels(levels: Levels, training: Training) -> list[_Array]:
    """The levels of the background audio, and of long clips known to hold no call, which a scan would cut into many."""
    known, lengths_s = np.isfinite(training.targets).all(axis=1), training.table["duration_s"].to_numpy()
    calling = training.holds_call.any(axis=1)
    long = known & ~calling & (lengths_s > 2 * np.median(lengths_s[calling] if calling.any() else 0))
    clips = [*compress(training.clips, long)][:_MAX_EMPTY_CLIPS]
    return [*training.runner.map(levels.compute, training.background), *training.runner.each(levels, clips, False)]


def _regress(
    calls: _Array, real: NDArray[np.bool_], folds: NDArray[np.intp], others: _Array, rng: np.random.Generator
) -> tuple[_Array, float, _Array, _Array]:
    """The landmarks, gamma and coefficients; and the held-out similarity of the calls' windows, then the others'."""
    features = np.concatenate([calls, others])
    targets = np.r_[real, np.zeros(len(others))].astype(np.float32)[:, None]
    folds, shuffled = np.r_[folds, np.arange(len(others)) % INNER_FOLDS], rng.permutation(len(features))
    landmarks, gamma = features[shuffled[:_LANDMARKS]], _WIDTH / (2 * float(features.var(axis=0).sum()))
    kernel, penalties = rbf(features[shuffled], landmarks, gamma), np.full(len(features), _RIDGE, np.float32)
    coefficients, similarity = solve_ridge(kernel, targets[shuffled], penalties, folds[shuffled])
    return landmarks, gamma, coefficients[:, 0], similarity[np.argsort(shuffled), 0]


def _required_similarity(of_classes: list[_Array], of_weather: _Array, like_weather: NDArray[np.bool_]) -> _Array:
    """For each class, a similarity that most of its windows reach but weather does not, unless it is like weather."""
    lowest = np.where(like_weather, 0, np.clip(np.quantile(of_weather, 0.998) + 0.1, *_REQUIRED_RANGE))
    reached = np.array([np.quantile(own, 0.15) - 0.1 if len(own) else 1 for own in of_classes])
    return np.clip(reached, lowest, _REQUIRED_RANGE[1]).astype(np.float32)


class _Examples:
    """Draws the features of windows: of calls, from the levels of some training clips, and of weather."""

    def __init__(self, learner: LearnGate, clips: list[_Array], rng: np.random.Generator) -> None:
        self._columns, self._hop_s, self._rng = learner.columns, learner.levels.hop_s, rng
        self._white = white = white_power(learner.levels, 16 * self._columns)
        self.grain_db = 10 * np.log10(np.quantile(white, 0.99, axis=1) / np.median(white, axis=1)).astype(np.float32)
        self.hiss = white[:, self._columns : 2 * self._columns].copy()
        self._floors_db = np.stack([*map(background_db, clips)])
        self._clips = list(map(self._padded, clips, self._floors_db))
        self.saliences = list(map(self._salience, self._clips, self._floors_db))
        noise = as_decibels(white.copy())
        self.noise_salience = _NOISE_FACTOR * float(self._salience(noise, background_db(noise)).max())

    def calls(self, sources: NDArray[np.intp]) -> _Array:
        """A window of each of these clips. They come once in order, and every window after that is augmented."""
        windows, again = np.stack([*map(self._near_peak, sources)]), slice(len(self._clips), None)
        windows[again] = self._augmented(windows[again], self._floors_db[sources[again]])
        return self._features(windows)

    def noises(self, count: int) -> _Array:
        batches = (as_decibels(1e-7 * self._weather(_BATCH)) for _ in range(count // _BATCH))
        return np.concatenate([*map(self._features, batches)])

    def windows_of(self, recordings: Iterable[_Array]) -> _Array:
        """Some of the windows that a scan would place on these levels, where more than plain noise is heard."""
        windows = [self._clips[0][:, : self._columns]]  # so that the features have their width even if there are none
        for levels in recordings:
            levels = self._padded(levels, floor_db := background_db(levels))
            saliences = self._salience(levels, floor_db)
            firsts = place_windows(saliences, self._columns, 0.5)
            firsts = firsts[saliences[firsts] > self.noise_salience]
            windows += [levels[:, first : first + self._columns] for first in firsts]
        chosen = [0, *1 + self._rng.permutation(len(windows) - 1)[:_MAX_SAMPLE_WINDOWS]]
        return self._features(np.stack([windows[place] for place in chosen]))[1:]

    def _features(self, windows: _Array) -> _Array:
        batches = np.split(windows, range(_BATCH, len(windows), _BATCH))
        return np.concatenate([window_features(batch, self.grain_db, self.hiss) for batch in batches])

    def _salience(self, levels: _Array, floor_db: _Array) -> NDArray[Any]:
        return salience(excess(levels, floor_db + self.grain_db), self._columns)

    def _weather(self, count: int) -> _Array:
        return weather(self._white, count, self._columns, self._hop_s, self._rng, as_power(self._floors_db))

    def _padded(self, levels: _Array, floor_db: _Array) -> _Array:
        """A clip's levels; if shorter than a window, in the middle of noise like its own background."""
        if (lack := self._columns - levels.shape[1]) <= 0:
            return levels
        start = self._rng.integers(self._white.shape[1] - 2 * self._columns)
        padded = as_decibels(as_power(floor_db)[:, None] * self._white[:, start : start + self._columns + lack])
        padded[:, lack : self._columns] = levels
        return padded

    def _near_peak(self, clip: int) -> _Array:
        """The clip's most salient window, shifted a little at random."""
        saliences, shift = self.saliences[clip], round(self._rng.normal(0, self._columns / 12))
        first = np.clip(saliences.argmax() + shift, 0, len(saliences) - 1)
        return self._clips[clip][:, first : first + self._columns]

    def _augmented(self, windows: _Array, floors_db: _Array) -> _Array:
        """The windows as another recorder might have them: coloured, perhaps cut off above the call, and in noise.

        The noise peaks 6 to 35 dB below the call, in the band where the call stands out most.
        """
        rng, (count, bands, _) = self._rng, windows.shape
        noises, peaks_db = self._weather(count), windows.max(axis=2)
        call = np.arange(count), (peaks_db - (floors_db + self.grain_db)).argmax(axis=1)
        gains = as_power(peaks_db[call] - rng.uniform(6, 35, count)) / (noises[call].max(axis=1) + 0.01)
        cut_offs = np.maximum(rng.uniform(0.6, 1.6, count) * bands, call[1] + 3)
        response = spectra(count, bands, rng) ** 0.5 * (np.arange(bands) < cut_offs[:, None])[..., None]
        return as_decibels(((as_power(windows) + noises * gains[:, None, None]) * response).astype(np.float32))
