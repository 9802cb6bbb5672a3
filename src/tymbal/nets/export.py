"""From PyTorch to ONNX, so that a model runs without PyTorch."""

import io
import warnings

import torch
from torch import nn


def to_onnx(module: nn.Module, shape: tuple[int, ...]) -> bytes:
    """The module in evaluation mode, traced at `shape` but taking pictures of any number and size."""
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
