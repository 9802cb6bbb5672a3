"""The choice of a device. Every GPU here is an imitation, so that these tests run anywhere."""

import os
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from beeps import beep_model, write_beeps
from numpy.testing import assert_allclose
from torch import nn

from tymbal._common.errors import DeviceError
from tymbal.nets import devices, runtime, training
from tymbal.nets.devices import CUDA_PROVIDER, training_device, use_device
from tymbal.nets.schedule import Schedule

LOGITS = beep_model().root.scanner.logits
PICTURE = np.zeros((1, 1, 64, 16), np.float32)


@pytest.fixture(autouse=True)
def no_gpu(monkeypatch):
    monkeypatch.delenv("TYMBAL_DEVICE", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    remembering = devices._best_device, runtime._session, runtime._warn_of_cpu
    for function in remembering:
        function.cache_clear()
    yield
    for function in remembering:
        function.cache_clear()


@pytest.fixture
def torch_card(monkeypatch):
    """Has PyTorch list a card, which fails with the given message or else works."""

    def install(fault=None):
        def ones(*shape, device):
            if fault:
                raise RuntimeError(fault)
            return torch.zeros(shape)

        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch, "ones", ones)

    return install


@pytest.fixture
def runtime_card(monkeypatch):
    """Makes ONNX Runtime a build for CUDA, and gives the list of the cards on which it opens networks."""

    def install(state="working"):
        cards = []

        class Session(onnxruntime.InferenceSession):
            def __init__(self, network, options, providers, **more):
                super().__init__(network, options, providers[-1:], **more)
                self.on_card = len(providers) > 1 and state != "without libraries"
                if self.on_card and state == "absent":
                    raise RuntimeError("CUDA failure 100: no CUDA-capable device is detected")
                cards.extend(own["device_id"] for _, own in providers[: self.on_card])

            def get_providers(self):
                return [CUDA_PROVIDER] * self.on_card + super().get_providers()

            def run(self, *arguments):
                if self.on_card and state == "full":
                    raise RuntimeError("Failed to allocate memory for requested buffer")
                return super().run(*arguments)

        monkeypatch.setattr(runtime, "runtime_has_cuda", lambda: True)
        monkeypatch.setattr(devices, "runtime_has_cuda", lambda: True)
        monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
        return cards

    return install


@pytest.mark.parametrize(
    ("command", "device", "cause"),
    [
        ("train calls -o m.tymbal", "cuda", "cuda cannot be used (PyTorch"),
        ("evaluate calls", "mps", "mps cannot be used (PyTorch"),
        ("predict m.tymbal a.wav", "cdua", "Did you mean 'cuda'"),
        ("detect m.tymbal a.wav -o out", "cuda:one", "No device called"),
        ("search a.wav field -o out", "gpu", "Known: auto, cpu"),
    ],
)
def test_a_device_that_is_not_there_is_refused_before_any_work(cli, command, device, cause):
    done = cli(*command.split(), "--device", device)
    assert (done.status, cause in done.err, "TYMBAL_DEVICE" in os.environ) == (2, True, False)


def test_the_option_outranks_the_environment_which_outranks_a_working_card(torch_card, monkeypatch):
    torch_card()
    assert training_device() == "cuda"
    monkeypatch.setenv("TYMBAL_DEVICE", "cpu")
    with use_device("CUDA:1"):
        assert training_device() == "cuda:1"
    with use_device(None):
        assert training_device() == "cpu"


def test_a_card_too_old_for_pytorch_is_passed_over_unless_it_was_asked_for(torch_card, caplog):
    torch_card("CUDA error: no kernel image is available for execution on the device\nFor debugging, ...")
    assert training_device() == training_device() == "cpu"
    assert caplog.text.count("no kernel image") == 1 and "debugging" not in caplog.text
    with pytest.raises(DeviceError, match="no kernel image"), use_device("cuda"):
        pass


@pytest.mark.parametrize(("device", "expected"), [("auto", [0]), ("cuda:1", [1]), ("cpu", [])])
def test_the_option_reaches_the_threads_that_scan(cli, runtime_card, tmp_path, device, expected):
    cards = runtime_card()
    beep_model().save(tmp_path / "m.tymbal")
    done = cli("detect", tmp_path / "m.tymbal", write_beeps(tmp_path / "a.wav"), "-o", tmp_path, "--device", device)
    assert ("Found 1 detection" in done.out, cards) == (True, expected)


@pytest.mark.parametrize("state", ["absent", "without libraries"])
def test_a_build_for_cuda_without_a_card_uses_the_cpu_and_says_so(runtime_card, caplog, state):
    cards = runtime_card(state)
    assert_allclose(runtime.run(LOGITS.onnx, PICTURE)[0], 7)
    assert not cards and "run on the CPU" in caplog.text


def test_a_failure_on_the_card_says_what_to_do(runtime_card):
    runtime_card("full")
    with pytest.raises(DeviceError, match=r"allocate memory.*--device cpu"):
        runtime.run(LOGITS.onnx, PICTURE)


def test_a_card_changes_neither_which_network_is_run_nor_where_one_in_8_bits_is(runtime_card):
    network = onnx.load_from_string(LOGITS.onnx)
    network.graph.node[-1].input[0] = "rounded"
    network.graph.node.insert(3, onnx.helper.make_node("QuantizeLinear", ["scaled", "bar"], ["bytes"]))
    network.graph.node.insert(4, onnx.helper.make_node("DequantizeLinear", ["bytes", "bar"], ["rounded"]))
    cards = runtime_card()
    assert_allclose(replace(LOGITS, integer_onnx=network.SerializeToString()).compute(PICTURE[0, 0]), 0)
    assert not cards
    assert_allclose(LOGITS.compute(PICTURE[0, 0]), 7)


class Small(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Flatten(), nn.Linear(16, 2))

    def forward(self, pictures):
        return None, self.layers(pictures)


def trained(checkpoint=None, fail_at=None, error=KeyboardInterrupt):
    """The weights after four steps, an epoch each, and how many of them this call took."""
    pictures, steps = np.random.default_rng(0).random((8, 3, 4, 4), np.float32), []

    def batch(rows, _):
        if len(steps) == fail_at:
            raise error
        steps.append(rows)
        return [pictures[rows], np.eye(2, dtype="f")[rows % 2]]

    examples, schedule = training.Examples(8, batch), Schedule(4, 8, "adam", 1e-2)
    network = training.train_network(Small, examples, schedule, seed=0, checkpoint=checkpoint)
    return network.layers[0].weight.detach().numpy(), len(steps)


def test_a_checkpoint_carries_on_under_another_precision(tmp_path, monkeypatch):
    with pytest.raises(KeyboardInterrupt):
        trained(tmp_path / "state", fail_at=2)
    monkeypatch.setattr(training, "_reduced_precision", lambda *_: torch.float16)
    monkeypatch.setattr(training._Trainer, "_loss", lambda self, inputs, _: self.network(inputs)[1].square().mean())
    assert trained(tmp_path / "state")[1] == 2


def test_a_checkpoint_carries_on_in_the_layout_of_apples_gpu(tmp_path, monkeypatch):
    unbroken, _ = trained()
    with pytest.raises(KeyboardInterrupt):
        trained(tmp_path / "state", fail_at=2)
    layout = training._layout(torch.device("mps"))
    monkeypatch.setattr(training, "_layout", lambda _: layout)
    weights, steps = trained(tmp_path / "state")
    assert steps == 2 and weights.flags.c_contiguous and not unbroken.flags.c_contiguous
    assert_allclose(weights, unbroken, atol=1e-5)


@pytest.mark.parametrize(
    ("error", "raised"),
    [
        (torch.cuda.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB"), DeviceError),
        (RuntimeError("MPS backend out of memory (MPS allocated: 8.9 GB)"), DeviceError),
        (RuntimeError("a fault of ours"), RuntimeError),
    ],
)
def test_running_out_of_a_gpus_memory_gets_a_message(error, raised):
    with pytest.raises(raised):
        trained(fail_at=1, error=error)
