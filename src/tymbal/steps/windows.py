"""Placing a clip classifier's windows on a recording, and telling its calls from what it never heard."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tymbal.dsp.salience import outline, salience, spaced_peaks
from tymbal.dsp.similarity import rbf
from tymbal.graph.node import Step
from tymbal.steps.frames import SOUNDLESS_DB, Levels, sigmoid

_Array = NDArray[np.float32]
PLACES_PER_WINDOW = 8
_DOUBT = 0.05  # the change in likeness over which a gate goes from half open to three quarters
_AT_ONCE = 256


class Gate(Step):
    """A row for each window, placed on what stands out: its start in seconds, then how far each class's gate is open.

    A window's likeness to the training calls is near 1 for those, and near 0 for weather and for anything far from
    both. A class's gate is half open where the likeness is at its `least`.
    """

    levels: Levels
    columns: int
    landmarks: _Array
    gamma: float
    coefficients: _Array
    least: _Array
    thresholds: tuple[float, ...]
    overlap: float  # the most by which neighbouring windows do

    @property
    def window_s(self) -> float:
        return self.columns * self.levels.hop_s

    def compute(self, levels: _Array) -> NDArray[np.float64]:
        if (lack := self.columns - levels.shape[1]) > 0:
            levels = np.pad(levels, ((0, 0), (0, lack)), "symmetric")
        firsts = place_windows(levels, self.columns, self.overlap)
        view = sliding_window_view(levels, self.columns, axis=1).swapaxes(0, 1)
        parts = np.split(firsts, range(_AT_ONCE, len(firsts), _AT_ONCE))
        openness = np.concatenate([self._openness(view[part]) for part in parts])
        return np.column_stack([firsts * self.levels.hop_s, openness])

    def _openness(self, windows: _Array) -> _Array:
        likeness = rbf(outline(windows), self.landmarks, self.gamma) @ self.coefficients
        heard = windows.max(axis=(1, 2)) > SOUNDLESS_DB
        return heard[:, None] * sigmoid((likeness[:, None] - self.least) / _DOUBT)


def place_windows(levels: _Array, columns: int, overlap: float) -> NDArray[np.intp]:
    """The first columns of windows, the most salient placed first, until no more fit. Both ends get one."""
    standing = salience(levels, columns)
    step = max(columns // PLACES_PER_WINDOW, 1)
    apart = max(round((1 - overlap) * columns / step), 1)
    return np.union1d(step * spaced_peaks(standing[::step], apart), [0, len(standing) - 1])
