"""Which device the networks are to use. PyTorch is imported only to try one."""

import functools
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from tymbal._common.errors import DeviceError, no_such
from tymbal._common.progress import log

# In the environment, so that it reaches every thread and child process, and each Dask worker can have its own.
VARIABLE = "TYMBAL_DEVICE"
CUDA_PROVIDER = "CUDAExecutionProvider"


@contextmanager
def use_device(device: str | None) -> Iterator[None]:
    """Train and run networks on this device during the block, in the whole process.

    Parameters
    ----------
    device
        `cpu`, `cuda`, `cuda:N`, `mps`, or `auto` for a GPU if one works. None leaves the choice to the environment
        variable `TYMBAL_DEVICE`, which is `auto` by default. A GPU that cannot be used is refused at once.
    """
    before = os.environ.get(VARIABLE)
    os.environ[VARIABLE] = device or before or "auto"
    try:
        if (name := chosen_device()) not in ("auto", "cpu") and not (name != "mps" and runtime_has_cuda()):
            training_device()
        yield
    finally:
        if before is None:
            del os.environ[VARIABLE]
        else:
            os.environ[VARIABLE] = before


def chosen_device() -> str:
    name = os.environ.get(VARIABLE, "").strip().lower() or "auto"
    if not re.fullmatch(r"auto|cpu|mps|cuda(:[0-9]+)?", name):
        raise DeviceError(no_such("device", name, ["auto", "cpu", "cuda", "cuda:1", "mps"]))
    return name


def runtime_has_cuda() -> bool:
    """Whether this is ONNX Runtime's build for CUDA. Only opening a network shows whether it has a card."""
    import onnxruntime

    return CUDA_PROVIDER in onnxruntime.get_available_providers()


def training_device() -> str:
    """The chosen device, as PyTorch names it. For `auto`, that is a GPU only if it passes a trial."""
    if (name := chosen_device()) == "auto":
        return _best_device()
    if name != "cpu" and (fault := _fault(name)):
        raise DeviceError(f"The device {name} cannot be used ({fault}). Choose another with --device, such as cpu.")
    return name


@functools.cache
def _best_device() -> str:
    for name in filter(_is_present, ["cuda", "mps"]):
        if not (fault := _fault(name)):
            return name
        log.warning(f"The GPU cannot be used ({fault}), so networks are trained on the CPU.")
    return "cpu"


def _is_present(name: str) -> bool:
    import torch

    return torch.backends.mps.is_available() if name == "mps" else torch.cuda.is_available()


def _fault(name: str) -> str | None:
    """Why PyTorch cannot compute on this GPU. It lists cards that are too old for its build, so one has to try."""
    try:
        import torch
    except ImportError:
        return "neither PyTorch nor ONNX Runtime is installed for it"
    if not _is_present(name):
        return f"PyTorch {torch.__version__} finds none"
    try:
        with warnings.catch_warnings(action="ignore"):  # half a page on the same fault
            ones = torch.ones(1, 1, 3, 3, device=name)
            torch.nn.functional.conv2d(ones, ones).item()
    except RuntimeError as error:
        return str(error).partition("\n")[0]
    return None
