import shutil

import numpy as np
import onnx
import pytest
import safetensors.torch
import torch
from conftest import DOWNLOAD
from numpy.testing import assert_allclose

import tymbal
from tymbal._common.errors import WeightsError
from tymbal.nets import runtime, weights
from tymbal.nets.backbones import BACKBONES, names_with
from tymbal.nets.export import calibration_images, quantised
from tymbal.nets.trunk import Trunk, build

TRUNK_WIDTHS = {
    "alexnet": 9216,
    "googlenet": 1024,
    "vgg16": 25088,
    "vgg19": 25088,
    "resnet50": 2048,
    "inception_v3": 2048,
}
CASCADE_WIDTHS = {"vgg16": 1408, "resnet50": 3840, "mobilenetv2": 1760, "efficientnet_b0": 1664, "xception": 2992}
MOBILE = BACKBONES["mobilenetv2"]


@pytest.mark.parametrize("name", TRUNK_WIDTHS)
def test_frozen_trunks_run_in_onnx(name):
    net = BACKBONES[name]
    picture = np.random.default_rng(0).random((1, 1, net.side_px, net.side_px), "f")
    (found,) = runtime.run(weights.frozen_trunk(net, (net.trunk_end,)), picture)
    assert found.size == TRUNK_WIDTHS[name]
    assert np.isfinite(found).all() and found.std() > 0


@pytest.mark.parametrize("name", CASCADE_WIDTHS)
def test_cascades_have_the_papers_widths(name, random_weights):
    net = BACKBONES[name]
    with torch.no_grad():
        taps = Trunk(net, net.cascade, random_weights(net), net.first_block + net.second_block)(
            torch.rand(2, 1, 120, 198)
        )
    assert sum(tap.shape[1] for tap in taps) == CASCADE_WIDTHS[name]


@pytest.mark.parametrize("name", BACKBONES)
def test_every_named_module_exists(name):
    net = BACKBONES[name]
    with torch.device("meta"):
        modules = dict(build(net).named_modules())
    assert {net.trunk_end, net.features, *net.middle, *net.cascade} <= set(modules)


def test_vgg16s_frozen_layers_end_with_its_blocks():
    net = BACKBONES["vgg16"]
    with torch.device("meta"):
        network = build(net)
    sizes = [
        sum(p.numel() for name in block for p in network.get_submodule(name).parameters())
        for block in (net.first_block, net.second_block)
    ]
    assert (sizes[0], sum(sizes)) == (38_720, 260_160)


@pytest.mark.parametrize(
    ("name", "file"), [*((name, "w.safetensors") for name in names_with("middle")), ("mobilenetv2", "w.pth")]
)
def test_onnx_agrees_with_timm_at_another_size(name, file, random_weights, tmp_path, monkeypatch):
    """From a safetensors file the graph is written directly, and from any other it is traced."""
    net, rng = BACKBONES[name], torch.Generator().manual_seed(0)
    state = safetensors.torch.load_file(random_weights(net))
    state |= {
        key: value + 0.2 * torch.rand(value.shape, generator=rng) for key, value in state.items() if value.ndim == 1
    }
    if file.endswith(".pth"):
        torch.save(state, tmp_path / file)
    else:
        safetensors.torch.save_file(state, tmp_path / file)
        monkeypatch.delattr("torch.onnx.export")
    picture = torch.rand(1, 1, 128, 77, generator=rng)
    with torch.no_grad():
        theirs = torch.cat(Trunk(net, net.middle, tmp_path / file).eval()(picture), dim=1)[0]
    (ours,) = runtime.taps_by_tile(weights.frozen_trunk(net, net.middle, tmp_path / file), picture[0, 0].numpy())
    assert_allclose(ours, theirs, atol=1e-4 * float(theirs.abs().max()))


def test_quantising_gives_onnx_no_path_which_on_windows_would_have_to_be_ascii(random_weights, monkeypatch):
    monkeypatch.delattr("onnx.onnx_cpp2py_export.shape_inference.infer_shapes_path")
    before, network = onnx.shape_inference.infer_shapes_path, weights.frozen_trunk(MOBILE, MOBILE.middle)
    assert len(quantised(network, calibration_images()[:2])) < len(network) / 2
    assert onnx.shape_inference.infer_shapes_path is before


def test_weights_from_a_file_or_folder_equal_the_download(tmp_path, random_weights):
    state = safetensors.torch.load_file(random_weights(MOBILE))
    torch.save(state, tmp_path / "mobilenetv2.pth")
    (tmp_path / "clone").mkdir()
    shutil.copy(random_weights(MOBILE), tmp_path / "clone" / "model.safetensors")
    assert weights.find_weights(MOBILE, tmp_path) == tmp_path / "mobilenetv2.pth"
    assert weights.frozen_trunk(MOBILE, MOBILE.middle, tmp_path / "clone") == weights.frozen_trunk(
        MOBILE, MOBILE.middle
    )
    loaded = Trunk(MOBILE, MOBILE.middle, tmp_path / "mobilenetv2.pth")
    assert torch.equal(loaded.network.conv_stem.weight, state["conv_stem.weight"])


def test_wrong_weights_are_never_replaced_by_random_ones(tmp_path, random_weights):
    (tmp_path / "junk").write_text("junk")
    (tmp_path / "cut off").write_bytes(random_weights(MOBILE).read_bytes()[:-100])
    state = safetensors.torch.load_file(random_weights(MOBILE))
    safetensors.torch.save_file(state | {"blocks.2.0.conv_pwl.weight": torch.zeros(48, 144, 1, 1)}, tmp_path / "wider")
    for place, cause in [
        (random_weights(BACKBONES["efficientnet_b0"]), "not the weights of mobilenetv2"),
        (tmp_path / "junk", "not a safetensors"),
        (tmp_path / "cut off", "not a safetensors"),
        (tmp_path / "wider", "blocks.2.0.conv_pwl.weight is missing or has another shape"),
        (tmp_path / "absent", "no such file"),
        (tmp_path, "no weights for mobilenetv2"),
    ]:
        with pytest.raises(WeightsError, match=cause):
            weights.frozen_trunk(MOBILE, MOBILE.middle, place)


def test_wrong_weights_stop_tuning_before_any_features(calls, random_weights, monkeypatch):
    monkeypatch.delattr("tymbal.graph.runner.Runner.prepare")
    with pytest.raises(WeightsError, match="not the weights of resnet50"):
        tymbal.train(calls, recipe="xie2023", options={"nets": "resnet50", "weights": random_weights(MOBILE)})


def test_failed_downloads_stop_a_run_at_its_start_with_the_cure(calls, monkeypatch):
    def refuse(*_, **__):
        raise OSError("no route")

    monkeypatch.setattr(weights, "_download", DOWNLOAD)
    monkeypatch.setattr("torch.hub.download_url_to_file", refuse)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr("tymbal.graph.runner.Runner.prepare", refuse)
    with pytest.raises(WeightsError, match=r"(?s)alexnet did not download \(no route\).*weights=FOLDER.*vgg19 did not"):
        tymbal.train(calls, recipe="nanni2020", options={"nets": "alexnet,vgg19"})


def test_weights_at_a_url_are_fetched_once_with_their_checksum(monkeypatch, random_weights):
    net, asked = BACKBONES["googlenet"], []

    def fetch(url, target, hash_prefix):
        asked.append((url, hash_prefix))
        torch.save(safetensors.torch.load_file(random_weights(net)), target)

    monkeypatch.setattr("torch.hub.download_url_to_file", fetch)
    assert DOWNLOAD(net) == DOWNLOAD(net)
    assert asked == [(net.weights, "1378be20")]
    assert Trunk(net, (net.features,), DOWNLOAD(net)).eval()(torch.rand(1, 1, 64, 64))[0].numel() == 1024
    DOWNLOAD(net).unlink()
