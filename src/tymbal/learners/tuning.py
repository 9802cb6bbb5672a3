"""Fine-tuning a pretrained network on pictures of the training clips."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tymbal.files import digest_file
from tymbal.graph.fitting import Training
from tymbal.graph.node import Node
from tymbal.nets.backbones import backbone
from tymbal.nets.runtime import as_input
from tymbal.nets.schedule import Schedule
from tymbal.nets.weights import find_weights
from tymbal.steps.networks import Network
from tymbal.steps.sounds import Pick

if TYPE_CHECKING:
    from torch import nn


class Pretrained(NamedTuple):
    """A backbone's weights, found and checked, with the taps to use and the layers to put on them."""

    net: str
    path: str
    digest: str
    taps: tuple[str, ...]
    hidden: tuple[int, ...] = ()
    frozen: tuple[str, ...] = ()  # modules that are not trained; "" is the whole trunk
    keep_rows: bool = False

    @classmethod
    def find(cls, net: str, taps: tuple[str, ...], place: Path | None) -> "Pretrained":
        path = find_weights(backbone(net), place)
        return cls(net, str(path), digest_file(path), taps)


def one_hot(training: Training) -> NDArray[np.float32]:
    return np.eye(len(training.classes), dtype=np.float32)[training.labels]


def export(network: "nn.Module", pictures: Node, shape: Sequence[int]) -> tuple[Node, Node]:
    """The steps for a trained network's features and softmax, both from one run of its ONNX."""
    from tymbal.nets.classifiers import WithSoftmax
    from tymbal.nets.export import to_onnx

    step = Network(pictures=pictures, onnx=to_onnx(WithSoftmax(network), (1, *shape)))
    return Pick(source=step, index=0), Pick(source=step, index=1)


def tune(
    learner: Node,
    training: Training,
    pretrained: Pretrained,
    pictures: Node,
    schedule: Schedule,
) -> tuple[Node, Node]:
    """Train on one picture of each clip; gives the steps for the pooled taps and for the softmax."""
    import torch

    from tymbal.nets.classifiers import CascadeClassifier
    from tymbal.nets.training import Examples, train_network
    from tymbal.nets.trunk import Trunk

    seen = training.features(pictures)

    def build() -> CascadeClassifier:
        trunk = Trunk(backbone(pretrained.net), pretrained.taps, Path(pretrained.path), pretrained.frozen)
        example = torch.from_numpy(as_input(seen[:1]))
        return CascadeClassifier(trunk, example, pretrained.hidden, len(training.classes), pretrained.keep_rows)

    examples = Examples(lambda rows, _: as_input(seen[rows]), one_hot(training))
    network = train_network(build, examples, schedule, seed=training.seed, checkpoint=training.checkpoint(learner))
    return export(network, pictures, seen.shape[1:])
