import json
import pickle

import numpy as np
import onnx
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from onnx import helper

import tymbal
from tymbal.errors import ModelError, TymbalError
from tymbal.graph import codec
from tymbal.graph.node import digest
from tymbal.nets import runtime


def rewritten(model_file, path, change):
    tensors = safetensors.numpy.load_file(model_file)
    change(index := json.loads(tensors["tymbal"].tobytes()))
    text = json.dumps(index)
    safetensors.numpy.save_file(
        tensors | {"tymbal": codec._as_tensor(text), "tymbal.digest": codec._as_tensor(digest(text))}, path
    )
    return path


@pytest.mark.parametrize(
    "change",
    [
        lambda index: index.update(format=codec.FORMAT_VERSION + 1),
        lambda index: index["nodes"][1].update(kind="Unheard"),
        lambda index: index["nodes"][1].update(kind="KernelRidge"),
        lambda index: index["nodes"][1].update(revision=99),
    ],
)
def test_a_newer_model_is_refused(model_file, tmp_path, change):
    with pytest.raises(ModelError, match="newer tymbal"):
        tymbal.load(rewritten(model_file, tmp_path / "m.tymbal", change))


@pytest.mark.parametrize("content", [b"", pickle.dumps({}), safetensors.numpy.save({"w": np.ones(1)})], ids=len)
def test_a_foreign_file_is_refused(tmp_path, content):
    (tmp_path / "m.tymbal").write_bytes(content)
    with pytest.raises(ModelError, match=r"m\.tymbal: .*tymbal model"):
        tymbal.load(tmp_path / "m.tymbal")


@given(share=st.floats(0, 1, exclude_max=True), cut=st.booleans())
def test_any_damage_is_noticed(model_file, share, cut):
    content = bytearray(model_file.read_bytes())
    place = int(share * len(content))
    content[place] ^= 0x15
    (path := model_file.with_name("damaged.tymbal")).write_bytes(content[:place] if cut else content)
    with pytest.raises(ModelError, match="damaged"):
        tymbal.load(path)


def test_a_failed_save_leaves_the_old_model(model_file, tmp_path, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "m.tymbal").write_bytes(b"old")
    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(TymbalError, match="No space left"):
        tymbal.load(model_file).save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_a_network_cannot_read_other_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.ones(1, "f").tofile("other.bin")
    outside = onnx.TensorProto(name="outside", data_type=1, dims=[1], data_location=onnx.TensorProto.EXTERNAL)
    outside.external_data.add(key="location", value="other.bin")
    ends = [[helper.make_tensor_value_info(name, 1, [1])] for name in ["pictures", "sum"]]
    graph = helper.make_graph([helper.make_node("Add", ["pictures", "outside"], ["sum"])], "g", *ends, [outside])
    network = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    with pytest.raises(ModelError):
        runtime.run(network.SerializeToString(), np.ones(1, "f"))
