"""The networks that are trained."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tymbal.nets.trunk import Trunk


class Classifier(nn.Module):
    """Maps a batch to (features, logits)."""

    output: nn.Module


class DenseLayers(Classifier):
    """Hidden layers with ReLU and dropout, then the output. The features are the last hidden layer's."""

    def __init__(self, inputs: int, hidden: Sequence[int], classes: int, deviation: float | None = None) -> None:
        super().__init__()
        widths = [inputs, *hidden]
        self.hidden = nn.ModuleList(map(nn.Linear, widths, hidden))
        self.dropout = nn.Dropout(0.5)
        self.output: nn.Linear = nn.Linear(widths[-1], classes)
        if deviation:
            for layer in self.layers:
                nn.init.normal_(layer.weight, std=deviation)
                nn.init.zeros_(layer.bias)

    @property
    def layers(self) -> list[nn.Linear]:
        return [module for module in self.modules() if isinstance(module, nn.Linear)]

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        dropped = features
        for layer in self.hidden:
            features = layer(dropped).relu()
            dropped = self.dropout(features)
        return features, self.output(dropped)


class CascadeClassifier(DenseLayers):
    """Dense layers on a trunk's taps. The features are the taps averaged over space.

    With `fixed_statistics`, batch normalisation keeps its pretrained means and variances while the weights are tuned.
    """

    def __init__(
        self,
        trunk: Trunk,
        example: NDArray[np.float32],
        hidden: Sequence[int],
        classes: int,
        fixed_statistics: bool = False,
    ) -> None:
        with torch.no_grad():
            width = _pool(trunk.eval()(torch.from_numpy(example))).shape[1]
        super().__init__(width, hidden, classes)
        self.trunk, self.fixed_statistics = trunk, fixed_statistics

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.trunk.train(mode and not self.fixed_statistics)
        return self

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        features = _pool(self.trunk(pictures))
        return features, super().forward(features)[1]


class SmallCnn(Classifier):
    """Nanni et al.'s network from scratch: twice 64 filters and pooling, then 500 units that are the features."""

    def __init__(self, rows: int, columns: int, classes: int) -> None:
        super().__init__()
        height, width = (((side - 4) // 2 - 4) // 2 for side in (rows, columns))
        self.body = nn.Sequential(
            *(nn.Conv2d(1, 64, 5), nn.MaxPool2d(2), nn.ReLU()),
            *(nn.Conv2d(64, 64, 5), nn.MaxPool2d(2), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(64 * height * width, 500), nn.ReLU()),
        )
        self.output = nn.Linear(500, classes)
        for layer in self.body:
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.kaiming_normal_(layer.weight)

    def forward(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        features = self.body(patches)
        return features, self.output(features)


class WithSoftmax(nn.Module):
    """A classifier that gives (features, probabilities), for export."""

    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        self.classifier = classifier

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        features, logits = self.classifier(pictures)
        return features, logits.softmax(dim=1)


def _pool(taps: Sequence[Tensor]) -> Tensor:
    return torch.cat([(tap.mean((2, 3)) if tap.ndim == 4 else tap).flatten(1) for tap in taps], dim=1)
