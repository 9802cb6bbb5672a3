"""The descriptors of Nanni et al. as steps. Each gives a (settings, values) array: a row for each SVM."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tymbal import descriptors
from tymbal.audio import Sound
from tymbal.graph.node import Node, Step, digest
from tymbal.steps.pictures import Grey


class Visual(NamedTuple):
    """A visual descriptor, with its name in the paper's Table 3 and figures for forecasting a run."""

    title: str
    compute: Callable[..., Any]
    widths: tuple[int, ...]  # values for each setting
    ns_per_pixel: float
    after: str | None = None  # the descriptor whose result it starts from, in place of the image


VISUAL = {
    "lbp": Visual("LBP", lambda zone: descriptors.lbp(zone), (302,), 6),
    "lbp_hf": Visual("LBP-HF", lambda lbp: descriptors.lbp_hf_from(lbp[0]), (176,), 1, after="lbp"),
    "ric_lbp": Visual("LBP-RI", lambda zone: descriptors.ric_lbp(zone), (408,), 7),
    "mlpq": Visual("MLPQ", lambda zone: descriptors.mlpq(zone), (512,), 17),
    "lpq_ensemble": Visual("LPQ ensemble", lambda zone: descriptors.lpq_ensemble(zone), (512,) * 105, 330),
    "hasc": Visual("HASC", lambda zone: descriptors.hasc(zone), (42,), 18),
    "elhf": Visual("ELHF", lambda lbp: descriptors.elhf_from(lbp[0]), (176, 176, 124, 124, 220, 220), 3, after="lbp"),
    "gabor": Visual("Gabor", lambda zone: descriptors.gabor(zone, coarse=True), (140,), 170),
    "bsif": Visual("BSIF", lambda zone, filters: descriptors.bsif(zone, filters), (256,), 20),
    "ahp": Visual("AHP", lambda zone: descriptors.ahp(zone), (336,), 29),
    "letrist": Visual("LETRIST", lambda zone: descriptors.letrist(zone), (413,), 28),
    "clm": Visual("CLM", lambda zone: descriptors.clm(zone), (10440,), 100),
}
ACOUSTIC = ("ssd", "rh", "mvd", "tssd", "trh")


class Describe(Step):
    """A visual descriptor. Where its settings give vectors of several lengths, zeros fill the shorter."""

    source: tuple[Node, ...]
    name: str

    def compute(self, *source: Any) -> NDArray[np.float32]:
        found = VISUAL[self.name].compute(*source)
        if isinstance(found, tuple):
            found = [np.pad(vector, (0, max(map(len, found)) - len(vector))) for vector in found]
        return np.atleast_2d(np.asarray(found, np.float32))


class Rhythm(Step):
    """The `ACOUSTIC` descriptors, from one sonogram."""

    sound: Node

    def compute(self, sound: Sound) -> list[NDArray[np.float32]]:
        from tymbal.descriptors.acoustic import rhythm_descriptors

        return [vector[None].astype(np.float32) for vector in rhythm_descriptors(sound.samples, sound.rate_hz)]


class SamplePatches(Step):
    """Small patches from which BSIF filters are learned, drawn with the image itself as the seed."""

    image: Node
    count: int

    def compute(self, image: Grey) -> NDArray[np.float32]:
        return descriptors.bsif_patches(image, self.count, seed=int(digest(image)[:8], 16))


class Constant(Step):
    """The same array for every clip."""

    value: NDArray[Any]

    def compute(self, _clip: object) -> NDArray[Any]:
        return self.value
