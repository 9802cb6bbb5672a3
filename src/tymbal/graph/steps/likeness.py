"""A second opinion on a network's frames: how like the marked calls they are, with the calls around them."""

import numpy as np
from numpy.typing import NDArray

from tymbal.dsp.similarity import unit_length
from tymbal.graph.node import Step
from tymbal.graph.steps.frames import nearby_means, sigmoid
from tymbal.graph.steps.maps import CallMaps, Maps
from tymbal.nets import runtime

_Array = NDArray[np.float32]
_BATCH = 256  # frames that are compared at once, which bounds the memory used
HALF_LENGTH = 0.5**0.5  # of each half of a point
# Judgements, developed on the sets under "Timed events" in docs/benchmarks.md. Stored models depend on them.
NEARBY_FRAMES = 20  # on either side; more tells singers with many phrases apart better, and widens a scan's margins
_QUIET_WEIGHT = 0.02  # of a frame without a call in its neighbours' surroundings, so that a lone call still fills them
_COMPARED_FROM = -2.5  # the logit from which a frame is compared; lower ranks fainter calls, and slows a scan


class Likeness(Step, kind="Likeness"):
    """(classes, frames) scores from kernel ridge regression on the network's features. They are 0 where it hears none.

    The network's own last layer sees under half a second, and makes less of a class with few calls.
    """

    maps: CallMaps
    mean: _Array  # (features,)
    axes: _Array  # (features, components)
    onnx: bytes  # the regression, from (frames, 2 * components) points
    revision = 2

    def compute(self, maps: Maps) -> _Array:
        likeness, heard = np.zeros_like(maps.frames), np.flatnonzero(maps.frames.max(axis=0) > _COMPARED_FROM)
        if len(heard):
            components = maps.features.T @ self.axes - self.mean @ self.axes
            points = as_points(components, surroundings(components, maps.frames))
            for some in np.array_split(heard, -(-len(heard) // _BATCH)):
                likeness[:, some] = runtime.run(self.onnx, points[some])[0].T
        return likeness


def surroundings(features: _Array, logits: _Array) -> _Array:
    """The mean of the (frames, features) near each frame, weighted by the chance of any call in each."""
    return nearby_means(features, sigmoid(logits.max(axis=0)) + _QUIET_WEIGHT, NEARBY_FRAMES)


def as_points(own: _Array, around: _Array) -> _Array:
    """Rows of length 1, in which a frame and its surroundings count alike."""
    return np.hstack([unit_length(own), unit_length(around)]) * np.float32(HALF_LENGTH)
