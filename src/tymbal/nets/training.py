"""The one loop that trains every network, on CUDA, Apple MPS or the CPU."""

import copy
import ctypes
import math
import platform
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from tymbal._common.errors import DeviceError, RecipeError
from tymbal._common.files import replacing
from tymbal._common.progress import progress
from tymbal.nets.calls import CallNetwork
from tymbal.nets.classifiers import Classifier
from tymbal.nets.devices import training_device
from tymbal.nets.schedule import Schedule

_WARM_UP = 0.1  # share of the steps over which an annealed learning rate rises; customary, and not tuned here
_Network = TypeVar("_Network", bound=Classifier)


class Examples(NamedTuple):
    """`batch(rows, rng)` makes the inputs and targets of some of the `size` examples, perhaps with augmentation."""

    size: int
    batch: Callable[[NDArray[np.intp], np.random.Generator], list[NDArray[np.float32]]]


def focal_loss(logits: Tensor, targets: Tensor, *, gamma: float, alpha: float) -> Tensor:
    """Lin et al.'s loss on soft targets. With gamma 0 and alpha 1 it is cross-entropy."""
    log_p = logits.float().log_softmax(dim=1)
    focus = (1 - log_p.exp()).clamp(min=1e-12) ** gamma if gamma else 1
    return -alpha * (targets * focus * log_p).sum(dim=1).mean()


def train_network(
    build: Callable[[], _Network],
    examples: Examples,
    schedule: Schedule,
    *,
    seed: int,
    validation: Examples | None = None,
    checkpoint: Path | None = None,
    keep_checkpoint: bool = False,
    bf16_on_cpu: bool = False,
) -> _Network:
    """Build a network under the seed and train it; it comes back on the CPU, in evaluation mode.

    With `validation`, training stops after `schedule.patience` epochs without a lower loss, and the best weights
    are restored. With `checkpoint`, the state is saved there after each epoch, and a later call carries on to the
    same result, or on another device to a similar one. CUDA always uses mixed precision, and a CPU that has bfloat16
    does with `bf16_on_cpu`.
    """
    device = torch.device(training_device())
    with (
        torch.random.fork_rng(devices=[]),
        _reusing_memory(),
        _explaining_full_gpu(device),
    ):
        torch.manual_seed(seed)
        network = build().to(device, memory_format=_layout(device))  # type: ignore[call-overload]
        trainer = _Trainer(network, schedule, device, bf16_on_cpu)
        state = trainer.resume(checkpoint)
        with progress("Training a network", schedule.epochs) as advance:
            advance(state["epoch"])
            while state["epoch"] < schedule.epochs and state["epoch"] - state["best_epoch"] < schedule.patience:
                trainer.train_epoch(examples, state["epoch"], seed, advance)
                state["epoch"] += 1
                loss = trainer.loss_on(validation) if validation else -state["epoch"]
                if loss < state["best_loss"]:
                    best = copy.deepcopy(network.state_dict()) if validation else None
                    state |= {"best_epoch": state["epoch"], "best_loss": loss, "best": best}
                if checkpoint:
                    trainer.save(checkpoint, state)
    if state["best"]:
        network.load_state_dict(state["best"])
    if checkpoint and not keep_checkpoint:
        checkpoint.unlink(missing_ok=True)
    return network.cpu().eval()


class _Trainer:
    def __init__(self, network: nn.Module, schedule: Schedule, device: torch.device, bf16_on_cpu: bool) -> None:
        self.network, self.schedule, self.device = network, schedule, device
        named = [(name, value) for name, value in network.named_parameters() if value.requires_grad]
        groups = [
            {"params": [value for name, value in named if name.startswith("output.") == last], "boost": boost}
            for last, boost in [(False, 1), (True, schedule.output_boost)]
        ]
        common: dict[str, Any] = {"lr": schedule.rate, "weight_decay": schedule.weight_decay, "fused": True}
        self.optimiser = (
            torch.optim.SGD(groups, momentum=0.9, **common)
            if schedule.optimiser == "sgd"
            else torch.optim.AdamW(groups, **common)
        )
        self.precision = _reduced_precision(device, bf16_on_cpu)
        self.scaler = torch.GradScaler(device.type, enabled=self.precision is torch.float16)
        self.parts: dict[str, Any] = {"network": network, "optimiser": self.optimiser, "scaler": self.scaler}

    def resume(self, checkpoint: Path | None) -> dict[str, Any]:
        fresh = {"epoch": 0, "best_epoch": 0, "best_loss": math.inf, "best": None}
        if not (checkpoint and checkpoint.exists()):
            return fresh
        try:
            saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
        except Exception:  # a damaged file can fail in any way, and only costs the epochs that it held
            return fresh
        for name, part in self.parts.items():
            if own := saved.pop(name):  # a scaler has no state unless it was used, with float16
                part.load_state_dict(own)
        # Fused optimisers pair each weight with its moments by place in memory, and the layout differs by device.
        for weights, moments in self.optimiser.state.items():
            moments |= {key: torch.empty_like(weights).copy_(own) for key, own in moments.items() if key != "step"}
        return saved

    def save(self, checkpoint: Path, state: dict[str, Any]) -> None:
        with replacing(checkpoint) as temporary, temporary.open("wb") as file:
            torch.save(state | {name: part.state_dict() for name, part in self.parts.items()}, file)

    def train_epoch(self, examples: Examples, epoch: int, seed: int, advance: Callable[[float], None]) -> None:
        schedule, rng = self.schedule, np.random.default_rng([seed, epoch])
        torch.manual_seed(int(rng.integers(2**31)))
        order = rng.permutation(examples.size)
        batches = np.array_split(order, -(-len(order) // schedule.batch))
        self.network.train()
        total = torch.zeros((), device=self.device)
        for step, batch in enumerate(self._device_batches(examples, batches, rng, augment=True)):
            done = (epoch + (step + 0.5) / len(batches)) / schedule.epochs
            share = min(done / _WARM_UP, (1 + math.cos(math.pi * done)) / 2) if schedule.anneal else 1
            for group in self.optimiser.param_groups:
                group["lr"] = schedule.rate * share * group["boost"]
            self.optimiser.zero_grad()
            loss = self._loss(*batch)
            self.scaler.scale(loss).backward()
            self.scaler.step(self.optimiser)
            self.scaler.update()
            total += loss.detach()
            advance(1 / len(batches))
        if not total.isfinite():
            raise RecipeError(f"A network's loss was not finite in epoch {epoch + 1}. Try another network or seed.")

    @torch.no_grad()
    def loss_on(self, examples: Examples) -> float:
        size = examples.size
        batches = np.array_split(np.arange(size), -(-size // self.schedule.batch))
        self.network.eval()
        loaded = self._device_batches(examples, batches, np.random.default_rng(0), augment=False)
        return float(sum(self._loss(inputs, targets) * len(targets) for inputs, targets in loaded)) / size

    def _loss(self, inputs: Tensor, *targets: Tensor) -> Tensor:
        reduced = self.precision is not None
        with (
            torch.autocast(self.device.type, self.precision, enabled=reduced),
            _SlowConvolutionsInFloat32() if reduced and self.device.type == "cpu" else nullcontext(),
        ):
            outputs = self.network(inputs)
        if isinstance(self.network, CallNetwork):
            return self.network.loss(outputs, targets)
        gamma, alpha = (2, 0.25) if self.schedule.loss == "focal" else (0, 1)
        return focal_loss(outputs[1], *targets, gamma=gamma, alpha=alpha)

    def _device_batches(
        self, examples: Examples, batches: Sequence[NDArray[np.intp]], rng: np.random.Generator, augment: bool
    ) -> Iterator[list[Tensor]]:
        """Batches on the device. For an accelerator, the next is made on another thread meanwhile."""

        def make(rows: NDArray[np.intp]) -> list[Tensor]:
            arrays = examples.batch(rows, rng)
            if augment and (mixup := self.schedule.mixup):
                share, partners = np.float32(rng.beta(mixup, mixup)), rng.permutation(len(rows))
                arrays = [share * array + (1 - share) * array[partners] for array in arrays]
            tensors = [torch.from_numpy(array) for array in arrays]
            return [tensor.pin_memory() for tensor in tensors] if self.device.type == "cuda" else tensors

        if self.device.type == "cpu":
            yield from map(make, batches)
            return
        with ThreadPoolExecutor(1) as worker:
            coming = worker.submit(make, batches[0])
            for rows in [*batches[1:], None]:
                ready = coming.result()
                if rows is not None:
                    coming = worker.submit(make, rows)
                yield [tensor.to(self.device, non_blocking=self.device.type == "cuda") for tensor in ready]


class _SlowConvolutionsInFloat32(TorchFunctionMode):
    """Exempts from bfloat16 the depthwise convolutions that have a stride, or a kernel wider than 3.

    A CPU takes 4 to 20 times as long over their gradients in bfloat16 as in float32 (PyTorch 2.14, AMD EPYC).
    """

    def __torch_function__(self, function: Any, _types: Any, arguments: Any = (), named: Any = None) -> Any:
        if function is torch.conv2d:
            inputs, kernel, _bias, stride, _padding, _dilation, groups = arguments
            if groups > 1 and (max(stride) > 1 or kernel.shape[-1] > 3):
                with torch.autocast("cpu", enabled=False):
                    return function(inputs.float(), *arguments[1:]).bfloat16()
        return function(*arguments, **(named or {}))


def _layout(device: torch.device) -> torch.memory_format:
    """Channels-last is quicker, but on MPS it gives batch norm a wrong gradient in PyTorch up to 2.13."""
    return torch.contiguous_format if device.type == "mps" else torch.channels_last


@contextmanager
def _explaining_full_gpu(device: torch.device) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:  # MPS and cuBLAS have no class of their own for it
        if not re.search("out of memory|ALLOC_FAILED", str(error)):
            raise
        raise DeviceError(
            f"The device {device} ran out of memory while training a network. Close other programs that use it, or "
            "add --device cpu, and run the same command again."
        ) from error


@contextmanager
def _reusing_memory() -> Iterator[None]:
    """Have glibc reuse freed memory. Mapping the activations afresh at every step took a quarter of the time."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc, trim_threshold, most_mappings = ctypes.CDLL(None), -1, -4
    libc.mallopt(most_mappings, 0)
    libc.mallopt(trim_threshold, 2**31 - 1)
    try:
        yield
    finally:
        libc.mallopt(most_mappings, 65_536)
        libc.mallopt(trim_threshold, 64 << 20)
        libc.malloc_trim(0)


def _reduced_precision(device: torch.device, on_cpu: bool) -> torch.dtype | None:
    """The 16-bit type to compute in, if the device has a fast one."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device) >= (8, 0) else torch.float16
    gains = device.type == "cpu" and on_cpu and torch.cpu.get_capabilities().get("avx512_bf16")
    return torch.bfloat16 if gains else None
