import json
import lzma
import pickle
from pathlib import Path

import numpy as np
import onnx
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from onnx import helper

import tymbal
from tymbal._common.errors import ModelError, TymbalError
from tymbal.graph import codec, migrations
from tymbal.graph.node import KINDS, Step, digest
from tymbal.graph.route import Decode
from tymbal.graph.steps.encoded import Embed
from tymbal.graph.steps.levels import Levels
from tymbal.graph.steps.mels import MelViews
from tymbal.graph.steps.networks import Dense, Join, Network
from tymbal.graph.steps.sounds import Pick, Stft
from tymbal.nets import runtime
from tymbal.nets.runtime import embed


@pytest.fixture(scope="module")
def released_file(tmp_path_factory):
    """A `fast` model of the first release, which holds `Stft` and `BandLevels` as well as the gate's `Levels`."""
    packed = Path(__file__).parents[1] / "released/models/fast.tymbal.xz"
    (path := tmp_path_factory.mktemp("released") / "fast.tymbal").write_bytes(lzma.decompress(packed.read_bytes()))
    return path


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
        lambda index: index.update(format=index["format"] + 1),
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
    (path := model_file.with_name("m.bad")).write_bytes(content[:place] if cut else content)
    with pytest.raises(ModelError, match=r"m\.bad: .*(damaged|tymbal model)"):
        tymbal.load(path)


def test_a_failed_save_leaves_the_old_model(model_file, tmp_path, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "m.tymbal").write_bytes(b"old")
    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(TymbalError, match="No space left"):
        tymbal.load(model_file).save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_a_file_too_large_for_a_model_is_refused_unread(model_file, monkeypatch):
    assert tymbal.load(model_file).classes
    monkeypatch.setattr(codec, "MAX_MODEL_BYTES", model_file.stat().st_size - 1)
    monkeypatch.setattr("safetensors.safe_open", None)
    with pytest.raises(ModelError, match="the limit for a model"):
        tymbal.load(model_file)


@pytest.mark.parametrize(("dtype", "shape"), [("F8_E4M3", [0]), ("U8", [0, 2**63]), ("U8", [0] * 99)])
def test_tensors_that_numpy_cannot_hold_are_refused(tmp_path, dtype, shape):
    header = json.dumps({"tymbal": {"dtype": dtype, "shape": shape, "data_offsets": [0, 0]}}).encode()
    (tmp_path / "m").write_bytes(len(header).to_bytes(8, "little") + header)
    with pytest.raises(ModelError, match="not a tymbal model"):
        codec.read_tensors(tmp_path / "m")


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        *(("Stft", {"window": value}) for value in [2**30, 0, "512", 512.0, True, None, [512], 10**400]),
        *(("Stft", {"hop": value}) for value in [0, -1, 2**40]),
        *(("Stft", {"sound": value}) for value in [1, {"$node": -1}, {"$node": 10**6}]),
        *(("BandLevels", {"bands": 10**6}), ("BandLevels", {"fmax_hz": float("nan")})),
        *(("Levels", {"hop_s": 1e-7}), ("Levels", {"window_s": 1e4})),
        *(("Resample", {"rate_hz": 10**9}), ("Resample", {"path": "other.wav"})),
        *(("Similarity", {"weights": ["1"]}), ("Similarity", {"families": [[]]}), ("RidgeScores", {"matrix": [1.0]})),
    ],
)
def test_crafted_settings_are_refused(released_file, tmp_path, kind, settings):
    def change(index):
        next(node for node in index["nodes"] if node["kind"] == kind)["settings"].update(settings)

    with pytest.raises(ModelError, match=rf"its step {kind} has|index is damaged"):
        tymbal.load(rewritten(released_file, tmp_path / "m.tymbal", change))


class Opens(Step, kind="Opens"):
    path: Path
    compute = Path.read_bytes


def nested(make, depth):
    node = Decode()
    for _ in range(depth):
        hash(node := make(node))
    return node


def reusing(array, count):
    return Join(sources=tuple(Dense(source=Decode(), weights=array, bias=np.full(1, n, "f")) for n in range(count)))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: nested(lambda node: Pick(source=node, index=0), 150), "too large"),
        (lambda: nested(lambda node: Join(sources=(node, node)), 40), "too large"),
        (lambda: reusing(np.zeros(2**20, "u1"), 200), "too large"),
        (lambda: Pick(source=Decode(), index=2**40), "outside"),
        (lambda: Stft(sound=Join(sources=(Decode(),)), window=8, hop=4), "an input"),
        (lambda: MelViews(sound=Decode(), view="repeat", length=2**24, hop=1, fmin_hz=0), "hops"),
        (lambda: MelViews(sound=Decode(), view="other", length=64, hop=1, fmin_hz=0), "for view"),
        (lambda: Dense(source=Decode(), weights=np.ones(1), bias=np.ones(1, bool)), "for bias"),
        (lambda: Opens(path="other.wav"), "for path"),
        (Step, "newer"),
    ],
)
def test_crafted_graphs_are_refused(make, cause):
    tensors = codec.encode(make(), {})
    with pytest.raises(ModelError, match=cause):
        codec.decode(tensors)


def test_an_encoders_long_window_and_numpy_scalars_survive_saving():
    step = Embed(sound=Decode(), network=network(), output=None, rate_hz=8000, window=10**7, peak=None)
    assert codec.decode(codec.encode(step, {"n": np.int64(3), "x": np.float32(0.5)})) == (step, {"n": 3, "x": 0.5})


def network(*nodes, initializers=(), functions=(), sparse=()):
    ends = [[helper.make_tensor_value_info(name, 1, [1])] for name in ["pictures", "sum"]]
    nodes = [*nodes, helper.make_node("Add", ["pictures", "outside"], ["sum"])]
    graph = helper.make_graph(nodes, "g", *ends, initializers, sparse_initializer=sparse)
    opsets = [helper.make_opsetid("", 18)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=9, functions=functions).SerializeToString()


OUTSIDE = onnx.TensorProto(name="outside", data_type=1, dims=[1], data_location=onnx.TensorProto.EXTERNAL)
OUTSIDE.external_data.add(key="location", value="other.bin")
CONSTANT = helper.make_node("Constant", [], ["outside"], value=OUTSIDE)


def test_the_runtime_reads_no_other_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.ones(1, "f").tofile("other.bin")
    with pytest.raises(ModelError):
        runtime.run(network(initializers=[OUTSIDE]), np.ones(1, "f"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (network(initializers=[OUTSIDE]), "other files"),
        (network(CONSTANT), "other files"),
        (
            network(helper.make_node("If", [], [], then_branch=helper.make_graph([CONSTANT], "b", [], []))),
            "other files",
        ),
        (network(functions=[helper.make_function("mine", "f", [], [], [CONSTANT], [])]), "other files"),
        (network(sparse=[helper.make_sparse_tensor(OUTSIDE, onnx.TensorProto(), [1])]), "other files"),
        (b"\x12\x06..TFL3" + network(CONSTANT), "other files"),
        (network(helper.make_node("EPContext", [], [], domain="com.microsoft", ep_cache_context="a")), "compiled code"),
        (b"\x12\x06..ORTM" + network(), "own format"),
        (b"\x1b\x1c" + network(), "damaged"),
        (network()[:-1], "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_network_that_reaches_outside_itself_is_refused(content, cause):
    with pytest.raises(ModelError, match=cause):
        codec.decode(codec.encode(Network(pictures=Decode(), onnx=content), {}))
    with pytest.raises(ModelError, match=cause):
        embed(content, None, np.ones(1, "f"))


@pytest.mark.parametrize("cause", ["FlexWriteFile", "other files"])
def test_a_tflite_network_that_reaches_outside_itself_is_refused(cause):
    schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
    model, builder = schema.ModelT(), pytest.importorskip("flatbuffers").Builder()
    if cause == "other files":
        if not hasattr(schema, "ExternalBufferGroupT"):
            pytest.skip("this LiteRT is too old to read other files")
        model.externalBufferGroups = [schema.ExternalBufferGroupT()]
    else:
        model.operatorCodes = [schema.OperatorCodeT()]
        model.operatorCodes[0].customCode = cause
    builder.Finish(model.Pack(builder), b"TFL3")
    with pytest.raises(ModelError, match=cause):
        embed(bytes(builder.Output()), None, np.ones(1, "f"))


def test_an_older_step_is_called_older(model_file, tmp_path):
    with pytest.raises(ModelError, match="older tymbal"):
        tymbal.load(rewritten(model_file, tmp_path / "m.tymbal", lambda index: index["nodes"][1].update(revision=0)))


@pytest.mark.parametrize("version", [0, "1", 1.5, None])
def test_a_format_that_never_was_is_damage(model_file, tmp_path, version):
    with pytest.raises(ModelError, match="damaged"):
        tymbal.load(rewritten(model_file, tmp_path / "m.tymbal", lambda index: index.update(format=version)))


def test_a_class_keeps_its_key_when_it_is_renamed_but_may_not_take_anothers_kind(monkeypatch):
    with pytest.raises(TypeError, match="already belongs"):

        class Usurper(Step, kind="Decode"): ...

    monkeypatch.delitem(KINDS, "Decode")

    class ReadSound(Step, kind="Decode"):
        compute = Decode.compute

    assert ReadSound().key == Decode().key
    assert type(codec.decode(codec.encode(Decode(), {}))[0]) is ReadSound


@pytest.mark.parametrize("states_id", [False, True])
def test_a_model_keeps_its_scores_and_its_id_through_migrations(model_file, calls, tmp_path, monkeypatch, states_id):
    def renaming(old, new):
        def migration(index):
            for node in index["nodes"]:
                if node["kind"] == old:
                    node.update(kind=new, revision=Levels.revision)
            return index

        return migration

    before, clip = tymbal.load(model_file), calls.parent / "owl/synthetic_site1_0.wav"
    expected = before.predict(clip, all_scores=True)
    path = rewritten(model_file, tmp_path / "m.tymbal", lambda index: states_id or index["extras"].pop("id"))
    monkeypatch.setattr(migrations, "MIGRATIONS", [*migrations.MIGRATIONS, renaming("Levels", "A"), renaming("A", "B")])
    monkeypatch.setattr(Levels, "kind", "B")
    monkeypatch.setitem(KINDS, "B", Levels)
    monkeypatch.delitem(KINDS, "Levels")
    for version in before.format, before.format + 2:
        after = tymbal.load(path)
        assert (after.id, after.format) == (before.id, version) and after.root.key != before.id
        assert after.predict(clip, all_scores=True).equals(expected)
        after.save(path)
