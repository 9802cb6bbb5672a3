import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
import typer
from PIL import Image
from searching import found_among
from signals import tone

import tymbal
from tymbal.cli.commands import app

HEAVY = ["numpy", "pandas", "numba", "torch", "onnxruntime"]


@pytest.fixture
def with_bad_files(calls, tmp_path):
    folder = shutil.copytree(calls.parent, tmp_path / "calls", ignore=shutil.ignore_patterns("*.csv"))
    (folder / "owl" / "site1_empty.WAV").touch()
    (folder / "owl" / "site1_junk.wav").write_text("junk" * 99)
    (folder / "owl" / "._twin.wav").write_text("junk")
    return folder


def test_help_needs_no_heavy_library(cli_without):
    done = cli_without(HEAVY, "--help")
    assert (done.status, "Examples:" in done.out) == (0, True)


@pytest.mark.parametrize("command", typer.main.get_command(app).commands)
def test_every_command_has_an_example(cli, command):
    assert f"    tymbal {command}" in cli(command, "--help").out


def test_demo(cli, real_weights, tmp_path):
    done = cli("demo", "-o", tmp_path)
    assert (done.status, "synthetic" in done.out) == (0, True)
    found = pd.read_csv(tmp_path / "predictions.csv")
    assert found["label"].tolist() == [Path(file).parent.name for file in found["file"]]
    scanned, matches = (pd.read_csv(tmp_path / name / "detections.csv") for name in ("survey", "search"))
    assert found_among(matches.nlargest(1, "score"), scanned.query("label == 'warbler'")).all()
    (tmp_path / "SYNTHETIC.txt").unlink()
    assert "would overwrite" in cli("demo", "-o", tmp_path).err


@pytest.mark.usefixtures("rough_scanner")
def test_train_says_what_it_chose_and_leaves_out_bad_files(cli, with_bad_files, tmp_path):
    done = cli(
        "train", with_bad_files, "-o", tmp_path / "new" / "m.tymbal", "--group-by", r"site\d", "--set", "bands=64"
    )
    assert done.status == 1
    for words in [
        "site1_empty.WAV: it is empty",
        "site1_junk.wav: it is damaged",
        "2 unreadable clips",
        "rate_hz=22050",
        "bands=64",
    ]:
        assert words in done.err
    assert "Held out: Balanced accuracy" in done.out and r"the pattern site\d" in done.out
    assert tymbal.load(tmp_path / "new" / "m.tymbal").info["clips"] == 40


def test_predict_keeps_the_order_and_survives_bad_files(cli, model_file, with_bad_files):
    files = [
        with_bad_files / name
        for name in ["wren/synthetic_site1_0.wav", "owl/site1_empty.WAV", "frog/synthetic_site2_0.wav"]
    ]
    done = cli("predict", model_file, *files)
    found = pd.read_csv(io.StringIO(done.out))
    assert (done.status, list(found)) == (1, ["file", "label", "score"])
    assert found[["file", "label"]].values.tolist() == [[str(files[0]), "wren"], [str(files[2]), "frog"]]
    from_python = tymbal.load(model_file).predict(files)
    np.testing.assert_allclose(found["score"], from_python["score"], atol=1e-6)
    assert (from_python.index.tolist(), list(from_python.attrs["unreadable"])) == ([0, 2], [str(files[1])])
    assert cli("predict", model_file, files[1]).status == 2


def test_predict_at_another_rate_and_at_too_low_a_one(cli, model_file, calls, tmp_path):
    sound = tymbal.audio.read(calls.parent / "frog" / "synthetic_site1_0.wav")
    for rate_hz, warned in [(48_000, False), (8000, True)]:
        soundfile.write(tmp_path / "a.flac", sound.resampled(rate_hz).samples, rate_hz)
        done = cli("predict", model_file, tmp_path, "-o", tmp_path / "out.csv")
        assert ("cannot hold the model's band" in done.err) == warned
        assert warned or pd.read_csv(tmp_path / "out.csv")["label"].item() == "frog"


def test_what_cannot_be_one_clip_is_refused(model_file):
    model = tymbal.load(model_file)
    with pytest.raises(tymbal.TymbalError, match="Pick one channel"):
        model.predict(np.zeros((22050, 2)), 22050)


@pytest.mark.usefixtures("rough_scanner")
def test_a_model_listens_to_the_channel_that_it_was_trained_on(cli, tmp_path):
    for n in range(8):
        (folder := tmp_path / "data" / str(n % 2)).mkdir(parents=True, exist_ok=True)
        channels = [10 * tone(900 * (2 - n % 2), seed=n) / 4, tone(900 * (1 + n % 2), seed=n) / 4]
        soundfile.write(folder / f"{n}.wav", np.column_stack(channels), 22050)
    for _ in range(2):  # a model may replace a model
        assert cli("train", tmp_path / "data", "-o", tmp_path / "m", "--channel", 2, "--no-check").status == 0
    assert tymbal.load(tmp_path / "m").predict(tmp_path / "data")["label"].tolist() == ["0"] * 4 + ["1"] * 4
    assert tymbal.evaluate(tmp_path / "data", model=tmp_path / "m").accuracy == 1


def test_repairs_are_reported_every_time(cli, model_file, with_bad_files):
    cut = with_bad_files / "wren" / "synthetic_site1_0.wav"
    cut.write_bytes(cut.read_bytes()[:20_044])
    for arguments in [("inspect", with_bad_files)] * 2 + [("predict", model_file, cut)]:
        assert cli(*arguments).err.count("but it holds 10,000") == 1


@pytest.mark.usefixtures("rough_scanner")
def test_labels_stay_text(cli, tmp_path):
    labels = ["=1+1", "[/red]"] * 3
    tymbal.train(
        [tone(900 * (1 + n % 2), seed=n) for n in range(6)], tmp_path / "m.tymbal", labels=labels, rate_hz=22050
    )
    for n in range(6):
        soundfile.write(tmp_path / f"{n}.wav", tone(900 * (1 + n % 2), seed=9 + n), 22050)
    cli("predict", tmp_path / "m.tymbal", tmp_path, "-o", tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["label"].tolist() == ["'=1+1", "[/red]"] * 3
    assert "[/red]" in cli("evaluate", tmp_path / "out.csv", "--model", tmp_path / "m.tymbal").out


def test_evaluate_prints_one_json_object_and_writes_tables(cli, calls, tmp_path):
    done = cli("evaluate", calls, "--json", "-o", tmp_path)
    found = json.loads(done.out)
    predictions = pd.read_csv(tmp_path / "predictions.csv")
    assert found["accuracy"] == (predictions["label"] == predictions["predicted"]).mean() > 0.6
    assert all(0 <= found[name] <= 1 for name in ["balanced_accuracy", "macro_f1", "auc"])
    assert found == json.loads((tmp_path / "results.json").read_text())


def test_variants_over_several_sets_are_ranked_and_paired(cli, calls):
    arguments = [
        "evaluate",
        calls,
        calls.parent,
        "--variant",
        "bands=64",
        "--variant",
        "bands=64 fmax_hz=300",
        "--folds",
        3,
    ]
    found = json.loads(cli(*arguments, "--json").out)
    assert [(row["approach"], row["rank"]) for row in found["table"]] == [
        ("fast bands=64", 1),
        ("fast bands=64 fmax_hz=300", 2),
    ]
    assert found["paired"][0]["p"] is None
    assert "paired two-sided" in cli(*arguments).out


def test_inspect_and_recipes(cli, with_bad_files):
    done = cli("inspect", with_bad_files)
    assert done.status == 1
    assert all(words in done.out for words in ["40 clips", "22050", "site1_junk.wav", "inferred by file name"])
    assert all(f"{name}: " in cli("recipes").out for name in ["fast", "best", "nanni2020", "xie2023"])


def test_images(cli, calls, tmp_path):
    files = [calls.parent / name / "synthetic_site1_0.wav" for name in ["owl", "wren", "absent"]]
    done = cli("images", *files, "-o", tmp_path, "--image", "harmonic", "--image", "scattergram")
    owl, wren = (np.asarray(Image.open(line)) for line in done.out.splitlines())
    assert done.status == 1
    assert owl.shape[1] > 2 * owl.shape[0] and (owl != wren).any()


def test_features_are_the_public_functions(cli, calls, tmp_path):
    arguments = ["--descriptor", "elhf", "--descriptor", "rh", "--descriptor", "bsif", "--zones", 1]
    assert cli("features", calls, "-o", tmp_path / "f.csv", *arguments).status == 0
    table = pd.read_csv(tmp_path / "f.csv")
    assert table.shape == (40, 4 + 1040 + 60 + 256)
    samples = tymbal.audio.read(table["file"][0]).samples
    samples = samples - samples.mean()
    image = tymbal.dsp.grey_levels(tymbal.dsp.stft_magnitude(samples, window=1024, hop=256), floor_db=-90)
    np.testing.assert_allclose(table.filter(like="elhf.").iloc[0], np.hstack(tymbal.descriptors.elhf(image)), atol=1e-6)
    np.testing.assert_allclose(table.filter(like="rh.").iloc[0], tymbal.descriptors.rh(samples, 22050), rtol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train {tmp}/absent -o {tmp}/m.tymbal", "no such file or folder"),
        ("train {calls} -o {tmp}", "is a folder"),
        ("train {calls} -o {calls}", "would be lost"),
        ("train {calls} -o {calls}/m.tymbal", "cannot be written"),
        ("train {calls} -o {tmp}/m.tymbal --recipe fsat", "Did you mean 'fast'"),
        ("train {calls} -o {tmp}/m.tymbal --set hop", "KEY=VALUE"),
        ("train {calls} -o {tmp}/m.tymbal --set weights={tmp}", "no weights for mobilenetv2"),
        ("train {tmp}/one -o {tmp}/m.tymbal", "'background'"),
        ("evaluate {calls} --folds 1", "between 2"),
        ("evaluate {calls} --model {model} --recipe best", "tested as it is"),
        ("predict {model} {tmp}/one -o {calls}", "would be lost"),
        ("features {calls} -o {calls}", "would be lost"),
        ("predict {calls} {calls}", "not a tymbal model"),
        ("predict {model} {tmp}/one -o {model}", "would be lost"),
        ("features {calls} -o {tmp}/f.csv --descriptor lpb", "Known: ssd"),
        ("images {tmp}/one -o {tmp} --image harmonics", "Did you mean 'harmonic'"),
    ],
)
def test_bad_input_gets_a_message_before_any_training(cli, calls, model_file, tmp_path, monkeypatch, arguments, cause):
    shutil.copytree(calls.parent / "owl", tmp_path / "one" / "owl")
    monkeypatch.delattr("tymbal.graph.runner.Runner.prepare")
    done = cli(*(word.format(tmp=tmp_path, calls=calls, model=model_file) for word in arguments.split()))
    assert (done.status, done.out) == (2, "")
    assert cause in done.err


def test_training_without_its_extra_names_it(cli_without, calls, tmp_path):
    done = cli_without(["torch"], "train", calls, "--recipe", "xie2023", "-o", tmp_path / "m.tymbal")
    assert (done.status, '"tymbal[train]"' in done.err, "Traceback" in done.err) == (2, True, False)
