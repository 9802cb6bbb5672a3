"""MobileNetV2 and EfficientNet as ONNX, straight from their weights, so that they can be used without PyTorch."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy
from numpy.typing import ArrayLike, NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from tymbal.nets.backbones import Backbone, unreadable_weights, wrong_weights


class _Design(NamedTuple):
    """Stages of inverted residual blocks, up to a sixteenth of the input's size."""

    blocks: tuple[int, ...]  # in each stage
    widths: tuple[int, ...]
    efficient: bool  # with SiLU in place of ReLU6, and squeeze-and-excitation


_DESIGNS = {
    "timm/mobilenetv2_100": _Design((1, 2, 3, 4, 3), (16, 24, 32, 64, 96), efficient=False),
    "timm/efficientnet_b0": _Design((1, 2, 2, 3, 3), (16, 24, 40, 80, 112), efficient=True),
}
_STRIDES = 1, 2, 2, 2, 1  # of each stage's first block
_EPSILON = 1e-5  # of the batch normalisation


def can_build(net: Backbone, taps: tuple[str, ...]) -> bool:
    return net.architecture in _DESIGNS and set(taps) <= set(net.middle)


def mobilenet_onnx(net: Backbone, taps: tuple[str, ...], weights: Path) -> bytes:
    """What `to_onnx` makes of a `Trunk`, from a safetensors file with timm's names."""
    graph, outputs = _Graph(net, weights), []
    for name, output in graph.blocks():
        if name in taps:
            outputs.append(helper.make_tensor_value_info(output, TensorProto.FLOAT, [None] * 4))
        if name == taps[-1]:
            break
    pictures = helper.make_tensor_value_info("pictures", TensorProto.FLOAT, ["count", 1, "height", "width"])
    whole = helper.make_graph(graph.nodes, net.name, [pictures], outputs, graph.constants)
    return helper.make_model(whole, opset_imports=[helper.make_opsetid("", 18)], ir_version=8).SerializeToString()


class _Graph:
    """Each method adds nodes, and returns the name of their output."""

    def __init__(self, net: Backbone, weights: Path) -> None:
        self.nodes, self.constants = list[NodeProto](), list[TensorProto]()
        self._net, self._path, self._design = net, weights, _DESIGNS[net.architecture]
        try:
            self._state = safetensors.numpy.load(weights.read_bytes())
        except (safetensors.SafetensorError, KeyError) as error:  # the second for a type that NumPy lacks
            raise unreadable_weights(weights) from error

    def blocks(self) -> Iterator[tuple[str, str]]:
        """Each block's name in timm, and its output."""
        # In 8 bits, the first layer runs three times as fast with a fourth colour, to which it gives no weight.
        mean, deviation = np.array(self._net.normalisation)[:, [0, 1, 2, 2], None, None]
        self._state["conv_stem.weight"] = np.insert(self._weight("conv_stem.weight"), 3, 0, axis=1)
        last = self._node("Div", self._node("Sub", "pictures", mean), deviation)
        last = self._activated(self._normalised(last, "conv_stem", "bn1", stride=2))
        for stage, (size, width) in enumerate(zip(self._design.blocks, self._design.widths, strict=True)):
            for place in range(size):
                name, stride = f"blocks.{stage}.{place}", 1 if place else _STRIDES[stage]
                result = self._block(last, name, width, stride, expands=stage > 0)
                last = self._node("Add", result, last) if place else result
                yield name, last

    def _block(self, source: str, name: str, width: int, stride: int, expands: bool) -> str:
        norms = (f"{name}.bn{number}" for number in (1, 2, 3))
        if expands:
            source = self._activated(self._normalised(source, f"{name}.conv_pw", next(norms)))
        source = self._activated(self._normalised(source, f"{name}.conv_dw", next(norms), stride))
        if self._design.efficient:
            squeezed = self._activated(self._biased(self._node("GlobalAveragePool", source), f"{name}.se.conv_reduce"))
            source = self._node("Mul", source, self._node("Sigmoid", self._biased(squeezed, f"{name}.se.conv_expand")))
        projection = f"{name}.conv_pwl" if expands else f"{name}.conv_pw"
        if len(self._weight(f"{projection}.weight")) != width:
            raise wrong_weights(self._path, self._net, f"{projection}.weight")
        return self._normalised(source, projection, next(norms))

    def _normalised(self, source: str, conv: str, norm: str, stride: int = 1) -> str:
        """A convolution with its batch normalisation folded in."""
        kernel = self._weight(f"{conv}.weight")
        scale = self._weight(f"{norm}.weight") / np.sqrt(self._weight(f"{norm}.running_var") + _EPSILON)
        bias = self._weight(f"{norm}.bias") - scale * self._weight(f"{norm}.running_mean")
        shape = {"group": len(kernel) if kernel.shape[1] == 1 else 1, "pads": [kernel.shape[2] // 2] * 4}
        return self._node("Conv", source, kernel * scale[:, None, None, None], bias, strides=[stride] * 2, **shape)

    def _biased(self, source: str, conv: str) -> str:
        return self._node("Conv", source, self._weight(f"{conv}.weight"), self._weight(f"{conv}.bias"))

    def _activated(self, source: str) -> str:
        if self._design.efficient:
            return self._node("Mul", source, self._node("Sigmoid", source))
        return self._node("Clip", source, 0, 6)

    def _weight(self, name: str) -> NDArray[np.float32]:
        if name not in self._state:
            raise wrong_weights(self._path, self._net, name)
        return self._state[name].astype(np.float32)

    def _node(self, operator: str, *inputs: str | ArrayLike, **attributes: object) -> str:
        name = f"{operator}{len(self.nodes)}"
        names = [each if isinstance(each, str) else f"{name}.{at}" for at, each in enumerate(inputs)]
        given = ((each, own) for each, own in zip(inputs, names, strict=True) if not isinstance(each, str))
        self.constants.extend(numpy_helper.from_array(np.asarray(each, np.float32), own) for each, own in given)
        self.nodes.append(helper.make_node(operator, names, [name], name, **attributes))  # type: ignore[arg-type]
        return name
