import os
import shutil
from dataclasses import replace

import numpy as np
import onnx
import pandas as pd
import pytest
from beeps import beeps, write_beeps
from onnx import helper, numpy_helper
from searching import found_among, write_field
from signals import tone

import tymbal
from tymbal._common.errors import RecipeError, WeightsError
from tymbal.audio import Sound
from tymbal.graph.steps import encoded
from tymbal.graph.steps.calls import Candidates
from tymbal.nets.encoders import KNOWN, find_encoder, known_by_settings


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    """Takes 0.25 s at 16 kHz, and gives the log power at 32 frequencies from 200 Hz to 3.3 kHz."""
    phases = 2 * np.pi * np.outer(np.arange(200, 3400, 100), np.arange(160)) / 16_000
    kernels = np.concatenate([np.sin(phases), np.cos(phases)])[:, None].astype("f") * np.hanning(160).astype("f")
    constants = {"kernels": kernels, "as_row": np.array([1, 1, -1]), "small": np.float32(1), "last": np.array([2])}
    graph = helper.make_graph(
        [
            helper.make_node("Reshape", ["audio", "as_row"], ["row"]),
            helper.make_node("Conv", ["row", "kernels"], ["bands"], strides=[80]),
            helper.make_node("ReduceSumSquare", ["bands", "last"], ["power"], keepdims=0),
            helper.make_node("Add", ["power", "small"], ["floored"]),
            helper.make_node("Log", ["floored"], ["embedding"]),
        ],
        "encoder",
        [helper.make_tensor_value_info("audio", onnx.TensorProto.FLOAT, [1, 4000])],
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 64]) for name in ["power", "embedding"]],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    path = tmp_path_factory.mktemp("encoder") / "small+1,2.onnx"
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9), path)
    return path


@pytest.mark.parametrize(
    ("rate_hz", "pitches_hz", "seconds", "slowed"), [(384_000, [40e3, 50e3], 0.01, True), (1000, [20, 25], 8, False)]
)
@pytest.mark.usefixtures("rough_scanner")
def test_bats_are_slowed_and_whales_sped_up(encoder, tmp_path, rate_hz, pitches_hz, seconds, slowed):
    sounds = [tone(pitches_hz[n % 2], seconds, rate_hz, seed=n) for n in range(20)]
    given = f"{encoder},rate_hz=16000,window_s=0.25,output=embedding,licence=MIT"
    model = tymbal.train(
        sounds, tmp_path / "m.tymbal", labels=[0, 1] * 10, rate_hz=rate_hz, encoders=[given], check=False
    )
    loaded = tymbal.load(tmp_path / "m.tymbal")
    speed = loaded.info["playback"][0]["speed"]
    assert speed <= 1 / 16 if slowed else speed >= 16
    assert loaded.info["licences"][encoder.name] == "MIT"
    assert f"embeddings from the pretrained audio encoder {encoder.name}." in loaded.methods
    assert loaded.info["family_weights"][encoder.name] > 0.1
    assert loaded.predict(sounds[:2], rate_hz).equals(model.predict(sounds[:2], rate_hz))


@pytest.mark.parametrize(
    ("settings", "error", "cause"),
    [
        ("", RecipeError, "say what this encoder takes"),
        (",rate_hz=16k,window_s=1", RecipeError, "rate_hz is '16k'"),
        (",rate=16000", RecipeError, "Did you mean 'rate_hz'"),
        (",rate_hz=16000,window_s=1", WeightsError, "does not run on 16,000 samples"),
        (",rate_hz=16000,window_s=0.25,output=embeding", WeightsError, "Did you mean 'embedding'"),
        (".absent", WeightsError, "no such file"),
    ],
)
def test_a_wrong_description_stops_the_run(encoder, calls, settings, error, cause):
    with pytest.raises(error, match=cause):
        tymbal.train(calls, encoders=f"{encoder}{settings}")


def test_known_encoders(encoder, tmp_path, monkeypatch):
    (file := tmp_path / "BirdNET+_V3.0.1_Global_FP32.onnx").touch()
    assert find_encoder(file) == tymbal.Encoder(file, 32_000, 3, "embeddings", licence="Apache-2.0")
    assert find_encoder(f"{encoder},like=birdnet2.4").licence == "CC-BY-NC-SA-4.0"
    asked = []
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *names, revision: asked.append(names) or encoder)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    assert find_encoder("perch2") == tymbal.Encoder(encoder, 32_000, 5, "embedding", 0.25, "Apache-2.0")
    assert asked == [("justinchuby/Perch-onnx", "perch_v2_no_dft.onnx")]


@pytest.mark.parametrize(
    ("path", "output", "licence"),
    [
        ("BirdNET+_V3.0-preview3.1_Global_11K_FP32.onnx", "embeddings", "CC-BY-SA-4.0"),
        ("birdnet/acoustic-models/v3.0/onnx/model-fp32-999bb627e895.onnx", "embeddings", "CC-BY-SA-4.0"),
        ("previews/BirdNET+_V3.0_Global_12K_FP16_pruned.onnx", "embeddings_out", "Apache-2.0"),
        ("birdnet/acoustic-models/v2.4/tf/model-fp32.tflite", "model/GLOBAL_AVG_POOL/Mean", "CC-BY-NC-SA-4.0"),
        ("BirdNET_v2.4_tflite/audio-model.tflite", "model/GLOBAL_AVG_POOL/Mean", "CC-BY-NC-SA-4.0"),
    ],
)
def test_each_release_of_birdnet_gets_its_own_licence_and_output(encoder, tmp_path, path, output, licence):
    network = onnx.load(encoder)
    network.graph.output[1].name = output
    (file := tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(network.SerializeToString())
    found = find_encoder(file)
    assert (found.output, found.licence) == (output, licence)
    stored = {"rate_hz": found.rate_hz, "window": 3 * found.rate_hz, "output": output}
    assert "BirdNET" in known_by_settings(stored, licence).title


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("BirdNET+_Geomodel_V3.0.4_Global_14K_FP32.onnx", "model of locations"),
        ("BirdNET_GLOBAL_6K_V2.4_MData_Model_V2_FP16.tflite", "model of locations"),
        ("birdnet/geo-models/v2.4/tf/model-fp32.tflite", "model of locations"),
        ("birdnet v3.0/model-fp32.onnx", "say what this encoder takes"),
        ("mine/model-fp32.tflite", "say what this encoder takes"),
    ],
)
def test_files_with_similar_names_are_not_taken_for_birdnet(tmp_path, path, cause):
    (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / path).touch()
    with pytest.raises(tymbal.TymbalError, match=cause):
        find_encoder(tmp_path / path)


def test_recipes_that_take_none_say_so(calls):
    with pytest.raises(RecipeError, match="Use fast or best"):
        tymbal.train(calls, recipe="xie2023", encoders=["perch2"])


def test_birdnet(calls, cli, tmp_path):
    if not (birdnet := os.environ.get("BIRDNET_TFLITE")):
        pytest.skip("BIRDNET_TFLITE does not name the model of BirdNET 2.4")
    interpreter = pytest.importorskip("ai_edge_litert.interpreter")
    done = cli("train", calls, "-o", tmp_path / "m.tymbal", "--encoder", birdnet, "--no-check")
    assert "CC-BY-NC-SA-4.0" in done.out
    model = tymbal.load(tmp_path / "m.tymbal")
    assert model.predict(calls.parent / "owl")["label"].tolist() == ["owl"] * 8

    step, window = model.output.scores.source.families[-1], tone(3000, 3, 48_000)
    with pytest.warns(UserWarning, match="preserve_all_tensors"):
        peer = interpreter.Interpreter(birdnet, experimental_preserve_all_tensors=True)
    peer.allocate_tensors()
    peer.set_tensor(peer.get_input_details()[0]["index"], window[None])
    peer.invoke()
    ours = step.compute(tymbal.Sound(window, round(48_000 / step.speed)))[:1024]
    np.testing.assert_allclose(ours, peer.get_tensor(peer.get_output_details()[0]["index"] - 1)[0], atol=1e-3)


@pytest.mark.parametrize("given", ["perch_v2.onnx", "renamed.onnx,like=perch2"])
@pytest.mark.usefixtures("rough_scanner")
def test_a_known_encoder_is_cited(encoder, calls, tmp_path, monkeypatch, given):
    small = replace(KNOWN["perch2"].encoder, rate_hz=16_000, window_s=0.25)
    monkeypatch.setitem(KNOWN, "perch2", replace(KNOWN["perch2"], encoder=small))
    shutil.copy(encoder, tmp_path / given.partition(",")[0])
    model = tymbal.train(calls, encoders=tmp_path / given, check=False)
    for methods in model.methods, tymbal.evaluate(calls, encoders=tmp_path / given).methods:
        assert "embeddings from Perch 2.0 (van Merriënboer et al. 2025)." in methods and "Kahl" not in methods


def test_timed_events_play_only_the_windows_that_hold_candidates(encoder, tmp_path, monkeypatch):
    calls = [(start_s, start_s + 0.2, "low") for start_s in (0.5, 1.5, 2.5)]
    files = [write_beeps(tmp_path / f"{number}.wav", 4, calls) for number in range(3)]
    rows = pd.DataFrame([(file, *call) for file in files for call in calls], columns=["file", "start", "end", "label"])
    given = f"{encoder},rate_hz=16000,window_s=0.25,output=embedding,licence=MIT"
    tymbal.train(rows, tmp_path / "m.tymbal", options={"steps": 2, "bands": 64}, encoders=[given])
    model = tymbal.load(tmp_path / "m.tymbal")
    assert f"embeddings from the pretrained audio encoder {encoder.name}." in model.methods

    played, embed = [], encoded.embed
    monkeypatch.setattr(encoded, "embed", lambda *arguments: played.append(1) or embed(*arguments))
    starts_s, logits = np.array([10.0, 20, 30]), np.array([[2.0], [2], [-5]], np.float32)
    candidates = Candidates(starts_s, starts_s + 0.2, np.zeros(3, int), np.zeros((3, 2)), logits)
    sound = Sound(beeps(60, 8000, [(10, 10.2, "low"), (30, 30.2, "low")]), 8000)
    call, noise, unheard = model.root.scanner.candidates.compute(sound, candidates).evidence[:, -1]
    assert (len(played), unheard) == (2, 0) and call > noise + 1


def test_a_search_joins_an_encoder_to_its_own_features(encoder, tmp_path, caplog):
    planted = write_field(tmp_path).query("label == 'wren'")
    given, search = f"{encoder},rate_hz=16000,window_s=0.25,output=embedding,licence=MIT", tymbal.search
    found = search(tmp_path / "wren.wav", tmp_path / "field/site7", tmp_path / "survey", encoders=given, top=2)
    assert found_among(found, planted.assign(file=[str(tmp_path / file) for file in planted["file"]])).all()
    model = tymbal.load(tmp_path / "survey/model.tymbal")
    assert model.info["licences"][encoder.name] == "MIT" and f"encoder {encoder.name}" in model.methods
    assert model.predict(found["file"][0])["score"][0] == pytest.approx(found["score"].max(), abs=1e-4)
    search(tmp_path / "wren.wav", tmp_path / "field/site7", tmp_path / "survey", top=2)
    assert "made with another --encoder" in caplog.text
