"""Fine-tuning a pretrained network on pictures of the training clips."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tymbal._common.files import digest_file
from tymbal.graph.fitting import Fit, Learner, Training
from tymbal.graph.node import Node
from tymbal.graph.steps.networks import Network
from tymbal.nets.backbones import backbone
from tymbal.nets.runtime import as_input
from tymbal.nets.schedule import Schedule
from tymbal.nets.weights import find_weights

if TYPE_CHECKING:
    from tymbal.nets.classifiers import Classifier
    from tymbal.nets.training import Examples

_STANDARDISING_CLIPS = 512  # the most clips whose pictures give each channel's mean and deviation


class Pretrained(NamedTuple):
    """A backbone's weights, with the taps to use and the layers to put on them."""

    net: str
    path: str
    digest: str
    taps: tuple[str, ...]
    hidden: tuple[int, ...] = ()
    frozen: tuple[str, ...] = ()  # modules that are not trained; "" is the whole trunk
    standardise: bool = False  # give each channel the training pictures' statistics, where they are not in 0..1

    @classmethod
    def find(cls, net: str, taps: tuple[str, ...], place: Path | None) -> "Pretrained":
        path = find_weights(backbone(net), place)
        found = cls(net, str(path), digest_file(path), taps)
        _check_weights(found)
        return found


@cache
def _check_weights(pretrained: Pretrained) -> None:
    """Load the weights once now, so that wrong ones stop a run before any work is done."""
    from tymbal.nets.trunk import Trunk

    Trunk(backbone(pretrained.net), pretrained.taps, Path(pretrained.path))


class Tune(Learner):
    """A network tuned on all but the validation clips, giving its pooled taps and its softmax.

    Each of `copies` is another picture of every training clip, such as one at a shifted pitch. Training
    stops early on the validation loss.
    """

    pictures: Node
    copies: tuple[Node, ...] = ()
    pretrained: Pretrained
    schedule: Schedule
    fixed_statistics: bool = False  # batch normalisation keeps its pretrained means and variances
    costly: ClassVar[bool] = True

    def fit(self, training: Training) -> Fit:
        return Fit(self.train(training.subset(~training.validation), training.subset(training.validation)))

    def train(self, training: Training, validation: Training | None = None) -> Node:
        from tymbal.nets.classifiers import CascadeClassifier
        from tymbal.nets.training import train_network
        from tymbal.nets.trunk import Trunk

        pretrained, examples = self.pretrained, examples_of(training, (self.pictures, *self.copies))
        some = np.arange(0, len(training.clips), 1 + len(training.clips) // _STANDARDISING_CLIPS)
        sample = examples.batch(some, np.random.default_rng(0))[0]

        def build() -> CascadeClassifier:
            trunk = Trunk(backbone(pretrained.net), pretrained.taps, Path(pretrained.path), pretrained.frozen)
            if pretrained.standardise:
                trunk.standardise_like(sample)
            return CascadeClassifier(trunk, sample[:1], pretrained.hidden, len(training.classes), self.fixed_statistics)

        network = train_network(
            build,
            examples,
            self.schedule,
            seed=training.seed,
            validation=examples_of(validation, [self.pictures]) if validation and validation.clips else None,
            checkpoint=training.checkpoint(self),
            bf16_on_cpu=True,
        )
        return as_step(network, self.pictures, sample.shape[1:])


class ValidationScores(Learner):
    """Gives held-out scores for a scorer that never trained on the validation clips, for fusion and calibration."""

    scores: Node

    def fit(self, training: Training) -> Fit:
        return Fit(self.scores, training.validation_scores(self.scores))


def examples_of(training: Training, sources: Sequence[Node]) -> "Examples":
    """An example for each source and clip. Where a clip has several pictures, one is drawn each time."""
    from tymbal.nets.training import Examples

    stacks: list[NDArray[Any]] = [
        found.reshape(-1, *found.shape[-3:])
        for source in sources
        for found in training.runner.each(source, training.clips)
    ]

    def draw(rows: NDArray[np.intp], rng: np.random.Generator) -> list[NDArray[np.float32]]:
        pictures = np.stack([stacks[row][rng.integers(len(stacks[row]))] for row in rows])
        return [as_input(pictures), training.targets[rows % len(training.clips)]]

    return Examples(len(stacks), draw)


def as_step(network: "Classifier", pictures: Node, shape: Sequence[int]) -> Node:
    """The step that gives a trained network's features and softmax, from one run of its ONNX."""
    from tymbal.nets.classifiers import WithSoftmax
    from tymbal.nets.export import to_onnx

    return Network(pictures=pictures, onnx=to_onnx(WithSoftmax(network), (1, *shape)))
