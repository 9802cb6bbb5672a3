"""An audio encoder's opinion of a network's candidate calls."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tymbal.audio import Sound
from tymbal.graph.node import Node
from tymbal.graph.steps.calls import Candidates, as_evidence
from tymbal.graph.steps.encoded import Embed

_Array = NDArray[np.float32]
# A judgement: the frame logit from which a candidate is worth a window. Lower hears fainter calls, and more noise.
_HEARD_FROM = -2.5


class Rescore(Embed, kind="Rescore"):
    """The candidates with one more kind of evidence: a linear probe's score for the window that each lies in.

    Only windows with a promising candidate are played to the encoder, so its cost grows with the calls.
    """

    candidates: Node
    matrix: _Array  # (features, classes)
    offsets: _Array

    @property
    def window_s(self) -> float:
        return window_s(self)

    def compute(self, sound: Sound, candidates: Candidates) -> Candidates:  # type: ignore[override]
        starts_s = window_starts_s(sound.duration_s, self.window_s)
        middles_s = starts_s + self.window_s / 2
        nearest = np.searchsorted((middles_s[1:] + middles_s[:-1]) / 2, (candidates.starts + candidates.ends) / 2)
        scores = np.zeros((len(starts_s), len(self.offsets)), np.float32)
        for place in np.unique(nearest[candidates.evidence[:, 0] > _HEARD_FROM]):
            first, stop = np.rint((starts_s[place] + np.array([0, self.window_s])) * sound.rate_hz).astype(int)
            embedding = super().compute(Sound(sound.samples[first:stop], sound.rate_hz))
            scores[place] = embedding @ self.matrix + self.offsets
        return _with_evidence(candidates, as_evidence(scores[nearest, candidates.labels]))

    def unheard(self, candidates: Candidates) -> Candidates:
        """With the evidence that candidates get whose windows are not played."""
        return _with_evidence(candidates, np.zeros(len(candidates.labels), np.float32))


def window_s(encoder: Embed) -> float:
    """How much of a recording the encoder hears at once."""
    return encoder.window / encoder.rate_hz * encoder.speed


def window_starts_s(duration_s: float, length_s: float) -> NDArray[np.float64]:
    """Windows that cover a recording, and overlap by half or a little more.

    >>> window_starts_s(5, 3).tolist(), window_starts_s(2, 3).tolist()
    ([0.0, 1.0, 2.0], [0.0])
    """
    spare_s = max(duration_s - length_s, 0)
    return np.linspace(0, spare_s, 1 + int(np.ceil(2 * spare_s / length_s)))


def _with_evidence(candidates: Candidates, more: NDArray[Any]) -> Candidates:
    return candidates._replace(evidence=np.column_stack([candidates.evidence, more]))
