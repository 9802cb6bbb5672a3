"""One pass of the network that finds calls over a recording."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tymbal.dsp.floors import FLOOR_COLUMNS, against_floors, floors_db
from tymbal.graph.node import Step
from tymbal.graph.steps.frames import FRAME_COLUMNS
from tymbal.graph.steps.levels import SOUNDLESS_DB, Levels
from tymbal.nets import runtime

_Array = NDArray[np.float32]
_TILE = 45  # stretches of `FLOOR_COLUMNS` that are run at once; more take memory, and fewer spend more on overlap
_SILENT_LOGIT = -30


class Maps(NamedTuple):
    """What a `CallNetwork` gives for one picture, and that picture's floors."""

    frames: _Array  # (classes, frames) logits
    columns: _Array  # (classes, columns) logits
    features: _Array  # (features, frames)
    floors: _Array  # (bands, stretches) levels


class CallMaps(Step, kind="CallMaps"):
    """A network's `Maps` of the levels against their floors. Digital silence holds no call."""

    levels: Levels
    onnx: bytes

    def compute(self, levels: NDArray[Any]) -> Maps:
        (bands, columns), floors = levels.shape, floors_db(levels)[..., None]
        stretches, tiles = floors.shape[1], []
        for first, stop in pairwise(np.linspace(0, stretches, 1 + -(-stretches // _TILE)).astype(int).tolist()):
            lead = min(first, 1)
            tile = levels[:, (first - lead) * FLOOR_COLUMNS : (stop + 1) * FLOOR_COLUMNS]
            if spare := -tile.shape[1] % FLOOR_COLUMNS:
                tile = np.pad(tile, ((0, 0), (0, spare)), "symmetric")
            pictures = against_floors(tile.reshape(bands, -1, FLOOR_COLUMNS), floors[:, first - lead : stop + 1])
            outputs = runtime.run(self.onnx, pictures.reshape(1, 2, bands, -1))
            by_stretch = [own.reshape(own.shape[1], pictures.shape[2], -1) for own in outputs]
            tiles.append([own[:, lead : lead + stop - first].reshape(len(own), -1) for own in by_stretch])
        frames, by_column, features = map(np.hstack, zip(*tiles, strict=True))
        silent = levels.max(axis=0) <= SOUNDLESS_DB
        silent_frames = np.logical_and.reduceat(silent, np.arange(0, columns, FRAME_COLUMNS))
        frames = frames[:, : len(silent_frames)]
        frames[:, silent_frames] = _SILENT_LOGIT
        return Maps(frames, by_column[:, :columns], features[:, : len(silent_frames)], floors[..., 0])
