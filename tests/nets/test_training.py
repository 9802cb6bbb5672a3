import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from signals import blobs
from torch.utils._python_dispatch import TorchDispatchMode

from tymbal.graph.learners.kernels import principal_axes
from tymbal.nets import training
from tymbal.nets.backbones import BACKBONES
from tymbal.nets.classifiers import CascadeClassifier, DenseLayers
from tymbal.nets.schedule import Schedule
from tymbal.nets.training import Examples, focal_loss, train_network
from tymbal.nets.trunk import Trunk

FEATURES, LABELS = blobs(60, width=100)
TARGETS = np.eye(3, dtype="f")[LABELS]
SCHEDULE = Schedule(6, 16, "adam", 1e-2, mixup=0.2)
ONE_EPOCH = SCHEDULE._replace(epochs=1)


def examples(features=FEATURES, targets=TARGETS):
    return Examples(len(targets), lambda rows, _: [features[rows], targets[rows]])


def trained(given=None, schedule=SCHEDULE, seed=0, **more):
    return train_network(lambda: DenseLayers(100, [16], 3), given or examples(), schedule, seed=seed, **more)


def logits(network, features=FEATURES):
    return network(torch.from_numpy(features))[1].detach().numpy()


def test_it_learns_and_the_seed_decides():
    first = logits(trained())
    assert (first.argmax(axis=1) == LABELS).all()
    assert (logits(trained()) == first).all()
    assert (logits(trained(seed=1)) != first).any()


def test_an_interrupted_training_carries_on_to_the_same_network(tmp_path):
    batches = []

    def inputs(rows, _):
        batches.append(rows)
        if len(batches) == 14:
            raise KeyboardInterrupt
        return FEATURES[rows]

    with pytest.raises(KeyboardInterrupt):
        trained(
            Examples(len(TARGETS), lambda rows, rng: [inputs(rows, rng), TARGETS[rows]]), checkpoint=tmp_path / "state"
        )
    resumed = trained(
        Examples(len(TARGETS), lambda rows, rng: [inputs(rows, rng), TARGETS[rows]]), checkpoint=tmp_path / "state"
    )
    assert len(batches) == 14 + 3 * 4
    assert (logits(resumed) == logits(trained())).all()
    assert not list(tmp_path.iterdir())


def test_early_stopping_restores_the_best_epoch():
    contrary = examples(targets=np.roll(TARGETS, 1, axis=1))
    stopped = trained(schedule=SCHEDULE._replace(epochs=10**6, patience=2), validation=contrary)
    assert (logits(stopped) == logits(trained(schedule=ONE_EPOCH))).all()


def test_focal_loss():
    scores, soft = torch.randn(8, 3), torch.rand(8, 3).softmax(1)
    assert_allclose(focal_loss(scores, soft, gamma=0, alpha=1), torch.nn.functional.cross_entropy(scores, soft), 1e-6)
    assert_allclose(focal_loss(torch.zeros(1, 2), torch.eye(2)[:1], gamma=2, alpha=0.25), np.log(2) / 16, 1e-6)


def test_sgd_in_the_span_of_the_inputs_is_sgd_on_the_inputs():
    basis, schedule = principal_axes(FEATURES), Schedule(5, 10, "sgd", 1e-2, weight_decay=1e-4)

    def narrow():
        network = DenseLayers(100, [16], 3)
        network.hidden[0].weight = torch.nn.Parameter(network.hidden[0].weight.detach() @ torch.from_numpy(basis))
        return network

    in_span = train_network(narrow, examples(FEATURES @ basis), schedule, seed=0)
    assert_allclose(logits(in_span, FEATURES @ basis), logits(trained(schedule=schedule)), atol=1e-4)


def test_frozen_layers_keep_their_weights_and_statistics(random_weights):
    net, pictures = BACKBONES["mobilenetv2"], torch.rand(6, 1, 32, 32)

    def build():
        return CascadeClassifier(Trunk(net, net.middle, random_weights(net), net.first_block), pictures.numpy(), (), 3)

    before = build().trunk.network.state_dict()
    after = train_network(build, examples(pictures.numpy(), TARGETS[:6]), ONE_EPOCH, seed=0)
    changed = {name for name, value in after.trunk.network.state_dict().items() if not torch.equal(value, before[name])}
    assert "blocks.1.0.conv_pw.weight" in changed
    assert not any(name.startswith(net.first_block) for name in changed)


def test_only_the_convolutions_that_are_slow_in_bfloat16_stay_in_float32(monkeypatch):
    shapes = [(3, 1, 4), (3, 2, 1), (3, 2, 4), (5, 1, 4)]  # kernel, stride, groups

    class Convolutions(DenseLayers):
        def __init__(self):
            super().__init__(4, (), 3)
            self.convolutions = torch.nn.Sequential(
                *(torch.nn.Conv2d(4, 4, k, s, k // 2, groups=g) for k, s, g in shapes)
            )

        def forward(self, pictures):
            return super().forward(self.convolutions(pictures).mean((2, 3)))

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, _, arguments=(), named=None):
            if function is torch.ops.aten.convolution.default:
                types.append(arguments[1].dtype)
            return function(*arguments, **(named or {}))

    types = []
    monkeypatch.setattr(training, "_reduced_precision", lambda *_: torch.bfloat16)
    with Watch():
        train_network(Convolutions, examples(FEATURES[:4].reshape(4, 4, 5, 5), TARGETS[:4]), ONE_EPOCH, seed=0)
    assert types == [torch.bfloat16, torch.bfloat16, torch.float32, torch.float32]


@pytest.mark.parametrize(("given", "spins"), [({}, "1000"), ({"GOMP_SPINCOUNT": "7"}, "7")])
def test_waiting_threads_soon_give_up_their_core_unless_the_user_says_otherwise(given, spins):
    others = {name: value for name, value in os.environ.items() if name not in ("GOMP_SPINCOUNT", "OMP_WAIT_POLICY")}
    code = "import os, sys, tymbal.nets; print('torch' in sys.modules, os.environ['GOMP_SPINCOUNT'])"
    done = subprocess.run([sys.executable, "-c", code], env=others | given, capture_output=True, text=True)
    assert done.stdout.split() == ["False", spins]
