"""From PyTorch to ONNX, so that a model runs without PyTorch, and on to 8 bits, which run about twice as fast."""

import io
import logging
import tempfile
import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import onnx
from numpy.typing import NDArray
from onnxruntime import quantization

from tymbal.dsp.levels import stretched

if TYPE_CHECKING:
    from torch import nn

_BATCH = 8  # calibration images at a time, which bounds the memory used


def to_onnx(module: "nn.Module", shape: tuple[int, ...]) -> bytes:
    """The module in evaluation mode, traced at `shape` but taking pictures of any number and size.

    This uses PyTorch's deprecated exporter. Its successor takes 10 s for the network that finds calls, against 0.2 s,
    and does not name nodes after their modules, which is how `quantised` is told which to change.
    """
    import torch

    stream = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module.cpu().eval(),
            (torch.zeros(shape),),
            stream,  # type: ignore[arg-type]
            input_names=["pictures"],
            dynamic_axes={"pictures": {0: "count", 2: "height", 3: "width"}},
            opset_version=18,
            dynamo=False,
        )
    return stream.getvalue()


class _CalibrationData(quantization.CalibrationDataReader):
    def __init__(self, examples: NDArray[np.float32]) -> None:
        self._batches = iter(np.split(examples, range(_BATCH, len(examples), _BATCH)))

    def get_next(self) -> dict[str, NDArray[np.float32]] | None:
        return next(({"pictures": batch} for batch in self._batches), None)


def _infer_shapes(source: str, target: str) -> None:
    """Stands in for onnx's own, which on Windows cannot write in a folder such as C:/Users/José/AppData/Local/Temp."""
    onnx.save(onnx.shape_inference.infer_shapes(onnx.load(source)), target)


def quantised(network: bytes, examples: NDArray[np.float32], only: tuple[str, ...] = ("",)) -> bytes:
    """The network after static quantisation to 8 bits, with the activations' ranges calibrated on the examples.

    The last convolution stays as it is, so that scores do not come in steps. So do nodes whose names start with none
    of `only`.
    """
    logging.root.addHandler(quiet := logging.NullHandler())  # or the quantiser sets up logging for the whole program
    with ExitStack() as stack:
        stack.callback(logging.root.removeHandler, quiet)
        stack.callback(setattr, onnx.shape_inference, "infer_shapes_path", onnx.shape_inference.infer_shapes_path)
        onnx.shape_inference.infer_shapes_path = _infer_shapes  # type: ignore[assignment]
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        source, target = Path(folder, "float.onnx"), Path(folder, "integer.onnx")
        source.write_bytes(network)
        quantization.quant_pre_process(source, source, skip_symbolic_shape=True)
        nodes = onnx.load(source).graph.node
        kept = [node.name for node in nodes if node.op_type == "Conv"][-1:]
        quantization.quantize_static(
            source,
            target,
            _CalibrationData(examples),
            per_channel=True,
            reduce_range=True,  # with the full range, processors without VNNI would saturate and give other results
            activation_type=quantization.QuantType.QUInt8,
            nodes_to_exclude=kept + [node.name for node in nodes if not node.name.startswith(only)],
        )
        return target.read_bytes()


def calibration_images() -> NDArray[np.float32]:
    """Synthetic spectrograms in 0..1, of whistles, clicks and blurs, so that quantising depends on no user's data."""
    rng, pictures = np.random.default_rng(0), []
    rows, columns = np.mgrid[:128, :96]
    for _ in range(64):
        power = rng.gamma(rng.uniform(0.7, 4), size=rows.shape) * 10 ** (rng.normal() * rows / 128)
        for _ in range(rng.integers(6)):
            peak = 10 ** rng.uniform(0, 5)
            across = (rows - rng.uniform(0, 128) - rng.normal(0, 0.5) * (columns - 48)) / 10 ** rng.uniform(-0.2, 1.7)
            along = (columns - rng.uniform(0, 96)) / 10 ** rng.uniform(0, 1.7)
            power += peak * np.exp(-(across**2) - along**2)
        pictures.append(stretched(10 * np.log10(power, dtype=np.float32), range_db=80))
    return np.array(pictures, np.float32)[:, None]
