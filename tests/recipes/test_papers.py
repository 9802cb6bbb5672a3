import logging
import runpy

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from signals import chirp, tone

import tymbal
from tymbal._common.errors import RecipeError
from tymbal.data.clips import as_clips
from tymbal.descriptors import VISUAL
from tymbal.graph.learners.fusion import SumRule
from tymbal.graph.learners.heads import RetrainDense
from tymbal.graph.learners.svm import RbfSvm
from tymbal.graph.learners.tuning import Tune
from tymbal.graph.node import upstream
from tymbal.graph.route import Decode
from tymbal.graph.runner import Runner
from tymbal.graph.steps.mels import MelViews
from tymbal.graph.steps.pictures import Zone
from tymbal.models.recipes import nanni2020
from tymbal.models.recipes.images import Imaging
from tymbal.nets import training

pytestmark = pytest.mark.usefixtures("rough_scanner")

ONE_SPLIT = tymbal.Protocol("holdout", 1, 0.25)


def clips_like(rate_hz=44100, duration_s=5.0, middle_hz=2000, count=400):
    band = {"low_hz": middle_hz / 2, "middle_hz": middle_hz, "high_hz": 2 * middle_hz, "bandwidth_hz": rate_hz / 2}
    lengths = {"duration_s": duration_s, "unpadded_s": duration_s}
    return pd.DataFrame({"label": "a", "rate_hz": rate_hz, **lengths, **band}, range(count))


def nodes_of(kind, recipe, **options):
    return [node for node in upstream([tymbal.Recipe(recipe, options).plan(clips_like()).output]) if type(node) is kind]


def test_fus_hand_has_an_svm_for_each_image_zone_and_descriptor():
    machines = nodes_of(RbfSvm, "nanni2020", ensemble="fus_hand")
    assert len(machines) == 5 + 6 * 3 * 11  # the codebookless model has a classifier of its own
    assert {(machine.c, machine.gamma) for machine in machines} == {(1000, 0.1)}
    assert len(nodes_of(SumRule, "nanni2020", ensemble="fus_hand")[-1].members) == 13


def test_a_new_descriptor_is_offered_but_does_not_join_the_papers(monkeypatch):
    monkeypatch.setitem(VISUAL, "new", VISUAL["lbp"]._replace(name="new", title="New"))
    recipe = runpy.run_path(nanni2020.__file__)["nanni2020"]
    assert "New" in recipe(clips_like(), ensemble=("fus_hand",), descriptors=("new",)).members
    assert "New" not in recipe(clips_like(), ensemble=("fus_hand",)).members


def test_the_default_ensemble_and_its_warning(caplog):
    recipe = tymbal.Recipe("nanni2020", {"nets": "mobilenetv2"})
    plan = recipe.plan(clips_like())
    assert plan.choices["ensemble"] == ("fus_hand", "fus_spec", "fus_scatter")
    assert [node.epochs for node in nodes_of(RetrainDense, "nanni2020", nets="mobilenetv2")] == [40] * 4
    with caplog.at_level(logging.INFO, "tymbal"):
        recipe.announce(plan)
    assert "can take hours, and gigabytes of cache" in caplog.text


@pytest.mark.parametrize(
    ("clips", "expected"),
    [
        (clips_like(), (22050, 1024)),
        (clips_like(96_000), (22050, 1024)),
        (clips_like(2000, 2, 150), (2000, 128)),
        (clips_like(384_000, 0.014, 45_000), (384_000, 256)),
    ],
)
def test_the_papers_settings_hold_for_ordinary_audio_only(clips, expected):
    imaging = Imaging.choose(clips)
    assert (imaging.rate_hz, imaging.window) == expected
    assert bool(imaging.notes) == (expected != (22050, 1024))


def test_zones_tile_the_image():
    image = np.arange(30 * 80).reshape(30, 80).astype(np.uint8)
    assert (np.hstack([Zone(image=Decode(), index=index).compute(image) for index in range(3)]) == image).all()


def test_one_run_scores_every_member_and_fusion(calls):
    options = {
        "ensemble": "fus_spec+fus_scatter+fus_hp+fus_hand+cnn",
        "nets": "mobilenetv2",
        "descriptors": "ssd,lbp,gabor",
        "floors": -90,
        "head": "svm",
        "gamma": "auto",
        "epochs": 1,
    }
    found = tymbal.evaluate(calls, recipe="nanni2020", options=options, protocol=ONE_SPLIT)
    members = found.members.set_index("member")["auc"]
    assert {"Acoustic", "LBP", "Gabor", "cnn", "mobilenetv2 in fus_hp", "fus_spec+fus_scatter+fus_hand"} < set(
        members.index
    )
    assert len(members) == 3 + 3 + 5 + 5
    assert members["fus_hand"] > 0.85


def test_the_whole_ensemble_is_ranked_once(calls):
    recipe = tymbal.Recipe("nanni2020", {"ensemble": "fus_hand", "descriptors": "ssd,hasc", "images": "scattergram"})
    table = tymbal.compare([calls, calls.parent], [recipe], protocol=ONE_SPLIT).table
    assert table["approach"].tolist() == ["Acoustic", "HASC", str(recipe)]
    assert table["rank"].sum() == 6


def test_ready_made_images(tmp_path):
    rng = np.random.default_rng(0)
    for n in range(12):
        stripes = np.indices((85, 160))[n % 2] // 4 % 2 * 150 + rng.integers(100, size=(85, 160))
        (folder := tmp_path / "data" / ["across", "along"][n % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(stripes.astype(np.uint8)).convert(["L", "RGB"][n // 6]).save(folder / f"{n}.png")
    options = {"descriptors": "ssd,lbp,bsif", "nets": "mobilenetv2", "epochs": 1}
    model = tymbal.train(tmp_path / "data", tmp_path / "m.tymbal", recipe="nanni2020", options=options, check=False)
    assert model.info["choices"] == {"ensemble": ("fus_hand", "fus_spec")}
    assert (
        tymbal.load(tmp_path / "m.tymbal").predict(tmp_path / "data")["label"].tolist()
        == ["across"] * 6 + ["along"] * 6
    )
    with pytest.raises(RecipeError, match="needs recordings"):
        tymbal.train(tmp_path / "data")


def test_trained_networks_come_back_from_the_cache(calls, monkeypatch):
    options = {"ensemble": "fus_spec", "nets": "mobilenetv2", "floors": -90, "epochs": 2}
    first = tymbal.train(calls, recipe="nanni2020", options=options, check=False)
    monkeypatch.delattr(training, "train_network")
    assert tymbal.train(calls, recipe="nanni2020", options=options, check=False).output == first.output


@pytest.mark.parametrize(("view", "channels"), [("repeat", 1), ("hpss", 3), ("delta", 3)])
def test_xies_images(view, channels):
    step = MelViews(sound=Decode(), view=view, length=44100, hop=223, fmin_hz=0)
    with Runner(cached=False) as runner:
        short, tiled, long = runner.each(step, as_clips([chirp(0.5), np.tile(chirp(0.5), 4), tone(900, 5)], 22050))
    assert short.shape == (1, channels, 120, 198)
    assert (short == tiled).all()
    assert len(long) == 3


def test_xies_defaults():
    vgg, mobile = nodes_of(Tune, "xie2023")
    assert (vgg.pretrained.net, len(vgg.pretrained.frozen), mobile.pretrained.net, mobile.pretrained.frozen) == (
        "vgg16",
        2,
        "mobilenetv2",
        (),
    )
    assert vgg.schedule[:4] == (500, 32, "adam", 1e-4)
    assert (vgg.schedule.mixup, vgg.copies, vgg.pretrained.hidden) == (0.2, (), (512,))


def test_pitch_copies_and_validation_clips_are_kept_apart(calls, monkeypatch):
    seen, train = [], training.train_network

    def watched(build, examples, schedule, **more):
        seen.append((examples.size, more["validation"].size))
        return train(build, examples, schedule, **more)

    monkeypatch.setattr(training, "train_network", watched)
    options = {"nets": "mobilenetv2", "augment": "pitch", "epochs": 1, "length": 6304, "hop": 128, "frozen": "all"}
    found = tymbal.evaluate(calls, recipe="xie2023", options=options, protocol=ONE_SPLIT)
    assert seen == [(3 * 20, 10)]  # two sites train, one validates, one tests
    assert found.members["member"].tolist() == ["mobilenetv2, svm", "mobilenetv2, softmax"]


@pytest.mark.parametrize(("options", "statistics_move"), [({}, False), ({"batch_norm": "updated"}, True)])
def test_tuning_moves_the_weights_but_keeps_the_pretrained_statistics(calls, monkeypatch, options, statistics_move):
    train = training.train_network

    def watched(build, *arguments, **more):
        before, after = (net.trunk.network.state_dict() for net in (build(), train(build, *arguments, **more)))
        moved.update(name.rpartition(".")[2] for name in before if not before[name].equal(after[name]))
        raise KeyboardInterrupt

    moved = set()
    monkeypatch.setattr(training, "train_network", watched)
    small = {"nets": "mobilenetv2", "epochs": 1, "length": 6304, "hop": 192}
    with pytest.raises(KeyboardInterrupt):
        tymbal.train(calls, recipe="xie2023", options=small | options, check=False)
    assert {"weight", "bias"} <= moved
    assert ("running_mean" in moved) == ("running_var" in moved) == statistics_move
