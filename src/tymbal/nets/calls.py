"""The network that finds calls: which classes are in each frame, and in which of its columns."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tymbal.nets.backbones import Backbone
from tymbal.nets.classifiers import Classifier
from tymbal.nets.trunk import Trunk

# Judgements, developed on the sets under "Timed events" in docs/benchmarks.md.
_HIDDEN, _FINE = 320, 48  # features of a frame and of a column; more would slow a scan
_POSITIVE_WEIGHT = 2  # of a frame with a call in the loss; more finds rare classes sooner, and raises false alarms
_COLUMN_WEIGHT = 0.075  # in the loss, against a frame; more would take from telling classes apart
_PICKING_WEIGHT = 2  # likewise; it tells classes apart sooner, and says nothing of whether there is a call
_IMITATING_RATE = 1e-2


def _layer(inputs: int, outputs: int, size: tuple[int, int] = (3, 3), stride: int = 1) -> nn.Module:
    padding = (size[0] // 2, size[1] // 2) if size[1] > 1 else 0
    convolution = nn.Conv2d(inputs, outputs, size, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class _Residual(nn.Sequential):
    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


class QuickTrunk(nn.Module):
    """A pretrained network whose first blocks are replaced by plain convolutions, which start by imitating them.

    Those blocks hold few of the weights, but take half of the time on a CPU. It maps (n, 2, bands, columns) pictures to
    features at a quarter and at a sixteenth of their size.
    """

    def __init__(self, net: Backbone, weights: Path, examples: Iterable[NDArray[np.float32]]) -> None:
        super().__init__()
        teacher = Trunk(net, net.second_block[-1:], weights).eval().to(memory_format=torch.channels_last)
        self.late = Trunk(net, net.middle[-1:], weights)
        for trunk in teacher, self.late:
            trunk.mean, trunk.deviation = torch.zeros(()), torch.ones(())
        for name in (*net.first_block, *net.second_block):
            self.late.network.set_submodule(name, nn.Identity())
        for module in self.late.modules():
            if isinstance(getattr(module, "act", None), nn.ReLU6):  # whose gradient is several times as slow
                module.act = nn.ReLU(inplace=True)
        width = teacher(torch.zeros(1, 3, 16, 16))[0].shape[1]
        last = nn.BatchNorm2d(width)
        layers = (
            _layer(2, 16, stride=2),
            _layer(16, 32, stride=2),
            _Residual(_layer(32, 32)),
            nn.Conv2d(32, width, 3, 1, 1),
        )
        self.early = nn.Sequential(*layers, last).to(memory_format=torch.channels_last)
        optimiser = torch.optim.Adam(self.early.parameters(), _IMITATING_RATE, fused=True)
        for step, batch in enumerate(examples):
            pictures = torch.from_numpy(batch).contiguous(memory_format=torch.channels_last)
            rises, floors = pictures[:, :1] - 0.5, pictures[:, 1:]
            with torch.no_grad():
                (wanted,) = teacher(torch.cat([rises, rises + floors, rises + 2 * floors], 1))
                if not step:
                    last.weight.copy_(wanted.std((0, 2, 3)))
                    last.bias.copy_(wanted.mean((0, 2, 3)))
            optimiser.zero_grad()
            nn.functional.mse_loss(self.early(pictures), wanted).backward()
            optimiser.step()

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        early = self.early(pictures)
        return early, self.late(early)[-1]


class CallNetwork(Classifier):
    """Maps (n, 2, bands, columns) pictures to logits for each class in each frame and column, and frames' features.

    A column's logit says whether a call of the class is under way there, given that there is one nearby.
    """

    # How the names of the nodes that gain from 8 bits start, once exported. The first layer has too few channels to.
    COSTLY = (
        *(f"/trunk/early/early.{layer}" for layer in (1, 2, 3)),
        *("/trunk/late", "/frames", "/from_early/from_early.0", "/columns/columns"),
    )

    def __init__(self, trunk: QuickTrunk, bands: int, classes: int) -> None:
        super().__init__()
        self.trunk = trunk
        with torch.no_grad():
            early, late = (tap.shape[1:3] for tap in trunk.eval()(torch.zeros(1, 2, bands, 32)))
        self.frames = nn.Sequential(_layer(late[0], _HIDDEN, (late[1], 1)), _Residual(_layer(_HIDDEN, _HIDDEN, (1, 3))))
        self.dropout = nn.Dropout(0.25)
        self.from_columns = _layer(bands, _FINE, (1, 1))
        self.from_early = nn.Sequential(_layer(early[0], _FINE, (early[1], 1)), nn.Upsample(scale_factor=(1, 4)))
        self.from_frames = nn.Sequential(_layer(_HIDDEN, _FINE, (1, 1)), nn.Upsample(scale_factor=(1, 16)))
        self.columns = nn.Sequential(*(_Residual(_layer(_FINE, _FINE, (1, 5))) for _ in range(2)))
        by_frame = nn.Conv2d(_HIDDEN, classes, 1)
        nn.init.constant_(by_frame.bias, -4)  # type: ignore[arg-type]
        self.output: nn.ModuleDict = nn.ModuleDict({"frames": by_frame, "columns": _ForEachClass(_FINE, classes)})

    def train(self, mode: bool = True) -> Self:
        """On one thread PyTorch takes a slow route through 1 x 1 convolutions, unless they are nominally dilated."""
        for module in self.modules():
            if isinstance(module, nn.Conv2d) and module.kernel_size == (1, 1):
                module.dilation = (1 + mode, 1 + mode)
        return super().train(mode)

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        early, late = self.trunk(pictures)
        frames = self.frames(late)
        columns = self.from_columns(pictures[:, :1].transpose(1, 2)) + self.from_early(early) + self.from_frames(frames)
        return (
            self.output["frames"](self.dropout(frames)).flatten(2),
            self.output["columns"](self.columns(columns)).flatten(2),
            torch.cat([frames.flatten(1, 2), late.flatten(1, 2)], 1),
        )

    @staticmethod
    def loss(outputs: Sequence[Any], targets: Sequence[Any]) -> Tensor:
        """The targets are shaped as the logits are, and NaN where they are not known.

        Besides saying whether each class is there, the network must pick the caller among those that could be.
        """
        frames, columns, in_frames, in_columns = (torch.as_tensor(own).float() for own in (*outputs[:2], *targets))
        entropy = nn.functional.binary_cross_entropy_with_logits
        present = in_frames.nan_to_num()
        weights = (1 + (_POSITIVE_WEIGHT - 1) * present) * ~in_frames.isnan()
        callers = present / present.sum(dim=1, keepdim=True).clamp(min=1)
        picked = frames.masked_fill(in_frames.isnan(), -1e4).log_softmax(dim=1)
        timed = ~in_columns.isnan()
        return (
            entropy(frames, present, weights, reduction="sum")
            - _PICKING_WEIGHT * (callers * picked).sum()
            + _COLUMN_WEIGHT * entropy(columns[timed], in_columns[timed], reduction="sum")
        ) / in_frames[:, 0].numel()


class _ForEachClass(nn.Module):
    """An output for each class, with weights that all of them share besides its own, which helps the rare ones."""

    def __init__(self, inputs: int, classes: int) -> None:
        super().__init__()
        self.shared = nn.Parameter(torch.zeros(1, inputs, 1, 1))
        self.own = nn.Parameter(torch.zeros(classes, inputs, 1, 1))
        self.bias = nn.Parameter(torch.zeros(classes))

    def forward(self, features: Tensor) -> Tensor:
        return nn.functional.conv2d(features, self.shared + self.own, self.bias)
