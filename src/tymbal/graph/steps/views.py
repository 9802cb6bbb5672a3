"""Band-limited views of a clip, and the features of the `fast` recipe."""

import numpy as np
from numpy.typing import NDArray

from tymbal import descriptors
from tymbal.descriptors import summary
from tymbal.dsp.foreground import pool_over_time, without_background
from tymbal.dsp.levels import stretched
from tymbal.graph.node import BatchStep, Node, Step
from tymbal.nets.runtime import taps_by_tile

_Array = NDArray[np.float32]
_MIN_COLUMNS = 64


class ContrastStretch(Step, kind="Stretch"):
    """Levels as a picture in 0..1, from the clip's noise floor to its peak."""

    levels: Node
    range_db: float = 80

    def compute(self, levels: _Array) -> _Array:
        return stretched(levels, range_db=self.range_db)


class Foreground(Step, kind="Foreground"):
    """Levels as a picture in 0..1 of how far each band rises above its background."""

    levels: Node
    revision = 2

    def compute(self, levels: _Array) -> _Array:
        return without_background(levels)


class PooledTaps(Step, kind="PooledTaps"):
    """A network's taps on some pictures of one size, pooled over time: a (pictures, poolings, features) array."""

    foreground: Node
    pictures: tuple[Node, ...]
    onnx: bytes
    revision = 2

    def compute(self, foreground: _Array, *pictures: _Array) -> NDArray[np.float16]:
        taps = np.vstack([np.dstack(taps_by_tile(self.onnx, widened(picture))) for picture in pictures])
        pooled = pool_over_time(np.ascontiguousarray(taps.transpose(1, 2, 0)), widened(foreground))
        return np.array(np.split(pooled, len(pictures), axis=2), np.float16).reshape(len(pictures), len(pooled), -1)


class Pooling(BatchStep, kind="Pooling"):
    """One pooling of one picture, from `PooledTaps`."""

    taps: Node
    picture: int
    index: int

    def compute(self, taps: NDArray[np.float16]) -> NDArray[np.float16]:
        return taps[:, self.picture, self.index]


class BandStatistics(Step, kind="BandStatistics"):
    """Mean, median and peak level in each band."""

    levels: Node
    relative: bool

    def compute(self, levels: _Array) -> _Array:
        return summary.band_statistics(levels, relative=self.relative)


class SpectralShares(Step, kind="SpectralShares"):
    """How the power is shared among the bands."""

    levels: Node

    def compute(self, levels: _Array) -> _Array:
        return summary.spectral_shares(levels)


class CepstralStatistics(Step, kind="CepstralStatistics"):
    """The shape of the spectrum and how it changes."""

    levels: Node

    def compute(self, levels: _Array) -> _Array:
        return summary.cepstral_statistics(levels)


class Modulation(Step, kind="Modulation"):
    """The rhythm of a picture."""

    picture: Node

    def compute(self, picture: _Array) -> _Array:
        return summary.modulation_spectrum(picture)


class Texture(Step, kind="Texture"):
    """The square root of a picture's LBP histograms."""

    picture: Node

    def compute(self, picture: _Array) -> _Array:
        grey = (picture * 255).astype(np.uint8)
        return np.sqrt(descriptors.lbp(np.tile(grey, -(-_MIN_COLUMNS // grey.shape[1]))), dtype=np.float32)


def widened(picture: _Array) -> _Array:
    """A narrow picture, repeated until a network can take it."""
    return picture[:, np.arange(_MIN_COLUMNS) % picture.shape[1]] if picture.shape[1] < _MIN_COLUMNS else picture
