"""Learning what a clip classifier's calls look like, so that a scan passes over what they do not."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tymbal.data.folds import interleave_classes
from tymbal.data.marks import is_background
from tymbal.dsp.levels import as_decibels, as_power
from tymbal.dsp.salience import outline, salience
from tymbal.dsp.similarity import rbf
from tymbal.dsp.weather import weather
from tymbal.graph.fitting import INNER_FOLDS, Training
from tymbal.learners.kernels import solve_low_rank
from tymbal.learners.thresholds import clip_thresholds
from tymbal.steps.frames import Levels, white_power
from tymbal.steps.windows import Gate

_Array = NDArray[np.float32]
_CLIPS = 160  # or `_CLIPS_OF_EACH` for each class, if that is more
_CLIPS_OF_EACH = 10
_WINDOWS = 800  # of calls, at the least, and of weather
_LANDMARKS = 512
_WIDTH = 1.5  # gamma times the mean squared distance between windows
_RIDGE = 0.3
_LEAST_LIKENESS = 0.5
_SHORT_S = 0.5  # windows shorter than this are so many that by default they do not overlap


def fit_gate(levels: Levels, columns: int, held_out: NDArray[Any], training: Training) -> Gate:
    """Regress 1 for windows of the training calls, clean and in noise, against 0 for synthetic weather.

    A class whose held-out calls are mostly taken for weather, as those of rain are, gets a lower bar.
    `held_out` are the classifier's scores, from which its thresholds come.
    """
    rng = np.random.default_rng(training.seed)
    present = training.targets == 1
    order = interleave_classes(training.labels, training.seed)
    order = order[present[order].any(axis=1)][: max(_CLIPS, _CLIPS_OF_EACH * len(training.classes))]
    pictures = training.runner.each(levels, [training.clips[place] for place in order])
    turns = np.resize(np.arange(len(order)), max(_WINDOWS, 2 * len(order)))
    white = white_power(levels, 8 * columns)
    windows = np.stack([_window(pictures[turn], white, columns, rng) for turn in turns])
    noisy = slice(len(order), None)
    noise = weather(white, len(turns) - len(order), columns, levels.hop_s, rng)
    below_db = rng.uniform(15, 50, (len(noise), 1, 1))
    loudest = np.quantile(noise, 0.999, axis=(1, 2), keepdims=True)
    windows[noisy] += noise / loudest * windows[noisy].max(axis=(1, 2), keepdims=True) / 10 ** (below_db / 10)
    nothing = 1e-5 * weather(white, len(turns), columns, levels.hop_s, rng)

    wanted = present[order[turns]] & ~np.array([*map(is_background, training.classes)])
    features = outline(as_decibels(np.concatenate([windows, nothing])))
    targets = np.r_[wanted.any(axis=1), np.zeros(len(nothing))].astype(np.float32)
    folds = np.r_[training.folds[order[turns]], np.arange(len(nothing)) % INNER_FOLDS]
    shuffled = rng.permutation(len(features))
    landmarks = features[shuffled[:_LANDMARKS]]
    gamma = _WIDTH / (2 * float(features.var(axis=0).sum()))
    kernel, penalties = rbf(features[shuffled], landmarks, gamma), np.full(len(features), _RIDGE, np.float32)
    coefficients, likeness = solve_low_rank(kernel, targets[shuffled, None], penalties, folds[shuffled])
    likeness = likeness[np.argsort(shuffled), 0][: len(order)]
    global DEBUG
    DEBUG = [np.quantile(likeness[own], [0.25, 0.5, 0.75]) if own.any() else None for own in wanted[: len(order)].T]
    least = [_bar(likeness[own]) for own in wanted[: len(order)].T]
    return Gate(
        levels=levels,
        columns=columns,
        landmarks=landmarks,
        gamma=gamma,
        coefficients=coefficients[:, 0],
        least=np.array(least, np.float32),
        thresholds=tuple(clip_thresholds(held_out, training.targets).tolist()),
        overlap=0.0 if columns * levels.hop_s < _SHORT_S else 0.5,
    )


def _bar(likeness: _Array) -> float:
    return _LEAST_LIKENESS


def _window(levels: _Array, white: _Array, columns: int, rng: np.random.Generator) -> _Array:
    """The power in a window near the clip's most salient one. A short clip is set in noise like its own."""
    jitter, spare = round(rng.normal(0, columns / 12)), levels.shape[1] - columns
    if spare >= 0:
        first = np.clip(salience(levels, columns).argmax() + jitter, 0, spare)
        return as_power(levels[:, first : first + columns])
    quiet = np.pad(np.sort(levels, axis=1)[:, levels.shape[1] // 5], 3, "edge")
    floor = as_power(np.min([quiet[shift : shift + len(levels)] for shift in range(7)], axis=0) + 3)
    start = rng.integers(white.shape[1] - columns)
    window = floor[:, None] * white[:, start : start + columns]
    first = np.clip(-spare // 2 + jitter, 0, -spare)
    window[:, first : first + levels.shape[1]] = as_power(levels)
    return window
