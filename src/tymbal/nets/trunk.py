"""A pretrained network that stops at its taps: the inner modules whose outputs are used as features."""

import contextlib
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.torch
import timm
import torch
import torchvision
from numpy.typing import NDArray
from torch import Tensor, nn

from tymbal.nets.backbones import Backbone, is_safetensors, unreadable_weights, wrong_weights


class _LastTap(Exception):
    """Ends a forward pass once nothing more is needed from it."""


def build(net: Backbone) -> nn.Module:
    """The whole architecture, with random weights."""
    library, _, name = net.architecture.partition("/")
    create = timm.create_model if library == "timm" else torchvision.models.get_model
    return create(name, **dict(net.arguments))


class Trunk(nn.Module):
    """Maps (n, 1 or 3, height, width) pictures in 0..1 to the outputs of the tapped modules."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, net: Backbone, taps: tuple[str, ...], weights: Path, frozen: tuple[str, ...] = ()) -> None:
        super().__init__()
        self.network = build(net)
        _load(self.network, net, taps[-1], weights)
        self._frozen = [self.network.get_submodule(name).requires_grad_(False) for name in frozen]
        for name, values in zip(("mean", "deviation"), net.normalisation, strict=True):
            self.register_buffer(name, torch.tensor(values)[:, None, None])
        self._taps = len(taps)
        self._tapped: list[Tensor] = []
        for tap in taps:
            self.network.get_submodule(tap).register_forward_hook(self._collect)

    def standardise_like(self, pictures: NDArray[np.float32]) -> None:
        """Standardise inputs by each channel's mean and deviation in these pictures, in place of ImageNet's."""
        self.mean.copy_(torch.from_numpy(pictures).mean((0, 2, 3))[:, None, None])
        self.deviation.copy_(torch.from_numpy(pictures).std((0, 2, 3))[:, None, None] + 1e-3)

    def train(self, mode: bool = True) -> Self:
        """Frozen modules keep their batch statistics too."""
        super().train(mode)
        for module in self._frozen:
            module.eval()
        return self

    def forward(self, pictures: Tensor) -> tuple[Tensor, ...]:
        self._tapped = []
        with contextlib.suppress(_LastTap):
            self.network((pictures - self.mean) / self.deviation)
        return tuple(self._tapped)

    def _collect(self, _module: nn.Module, _inputs: object, output: Tensor) -> None:
        self._tapped.append(output)
        if len(self._tapped) == self._taps:
            raise _LastTap


def _load(network: nn.Module, net: Backbone, last_tap: str, path: Path) -> None:
    """Fill every layer up to the last tap from the file, or fail."""
    try:
        state = (
            safetensors.torch.load_file(path)
            if is_safetensors(path)
            else torch.load(path, map_location="cpu", weights_only=True)
        )
        own = network.state_dict()
        fitting = {name: value for name, value in state.items() if name in own and value.shape == own[name].shape}
    except Exception as error:  # a foreign file can fail in any way
        raise unreadable_weights(path) from error
    modules = [name for name, _ in network.named_modules()]
    end = max(place for place, name in enumerate(modules) if f"{name}.".startswith(f"{last_tap}."))
    needed = [name for name in own if name.rpartition(".")[0] in modules[: end + 1] and "num_batches" not in name]
    missing = [name for name in needed if name not in fitting]
    if missing:
        raise wrong_weights(path, net, missing[0])
    network.load_state_dict(fitting, strict=False)
