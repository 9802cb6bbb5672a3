"""What holds for every step. A new kind of step must appear in one of `EXAMPLES`, or these tests fail."""

import functools
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from signals import chirp

import tymbal
from tymbal.data.clips import as_clips
from tymbal.graph.node import KINDS, BatchStep, Bundle, Step, upstream
from tymbal.graph.route import Decode
from tymbal.graph.runner import Runner
from tymbal.graph.steps import matching, retired  # noqa: F401  # a search's steps, which no recipe imports
from tymbal.graph.steps.measurements import Contrast, Profile, StandingOut
from tymbal.graph.steps.mels import MelViews, PitchShift
from tymbal.synthetic import RATE_HZ, synthesise

pytestmark = pytest.mark.usefixtures("rough_scanner")

SMALL = {"floors": -90, "epochs": 1, "nets": "mobilenetv2"}
EXAMPLES = {
    "fast": ("fast", {}),
    "short calls": ("fast", {"bands": 64}),
    "events": ("events", {"steps": 2, "bands": 64}),
    "best": ("best", {"bands": 64}),
    "handcrafted": (
        "nanni2020",
        {"ensemble": "fus_hand", "images": "percussive,scattergram", "rate_hz": 24000, "window": 256},
    ),
    "networks": (
        "nanni2020",
        SMALL | {"ensemble": "cnn+fus_spec", "head": "both", "nets": "alexnet", "fusion": "probability"},
    ),
    "whole": ("nanni2020", SMALL | {"ensemble": "fus_spec", "tuning": "whole"}),
    "cascades": ("xie2023", {"nets": "mobilenetv2,efficientnet_b0", "epochs": 1, "view": "hpss", "length": 8000}),
}
TESTED_ELSEWHERE = {
    "BoxCalls",
    "BestMatch",
    "EmbedWindows",
    "Matcher",
    "Sketch",
    "Contrast",
    "Sigmoid",
    "Embed",
    "FillPadding",
    "FrameLogits",
    "FrameScores",
    "Peak",
    "Rescore",
    "TunedNetworks",
    "PitchShift",
    "Profile",
    "Rate",
    "ReadImage",
    "SamplePatches",
    "StandingOut",
}
REFERENCES = Path(__file__).with_name("step_references.json")
every_example = pytest.mark.parametrize("name", EXAMPLES)


@functools.cache
def trained(name):
    labels = ["owl", "wren", "frog"] * 4
    sounds = [
        synthesise(label, site, 0)[slice(6000, 15000) if name == "short calls" else ...]
        for site, label in enumerate(labels)
    ]
    recipe, options = EXAMPLES[name]
    return tymbal.train(sounds, labels=labels, rate_hz=RATE_HZ, recipe=recipe, options=options, check=False)


def scores(model, sounds):
    return model.predict(sounds, RATE_HZ, all_scores=True).iloc[:, 3:].to_numpy()


def test_every_kind_of_step_is_enrolled():
    used = {node.kind for name in EXAMPLES for node in upstream([trained(name).root])}
    ours = {name for name, kind in KINDS.items() if kind.__module__.startswith("tymbal")}
    stored_only = {name for name, kind in KINDS.items() if kind.__module__ == retired.__name__}
    assert ours - used - stored_only == TESTED_ELSEWHERE


def test_every_step_states_its_kind():
    def descendants(base):
        return [each for child in base.__subclasses__() for each in [child, *descendants(child)]]

    steps = [step for base in (Step, BatchStep, Bundle) for step in descendants(base)]
    assert [step for step in steps if step.__module__.startswith("tymbal") and KINDS.get(step.kind) is not step] == []


@every_example
def test_any_sound_gets_probabilities_whatever_its_neighbours(name):
    odd = [np.zeros(5000), np.ones(1), np.ones(255), 1e6 * chirp(0.1), chirp(3)]
    found = scores(trained(name), [*odd, chirp()])
    assert np.isfinite(found).all() and found.min() >= 0
    assert (found.max() if name == "events" else found.sum(axis=1).max()) <= 1 + 1e-6
    assert_allclose(found[-1], scores(trained(name), chirp())[0], atol=1e-4)


@every_example
def test_a_saved_model_and_a_warm_cache_give_the_same_scores(name, tmp_path):
    model = trained(name)
    model.save(tmp_path / "m.tymbal")
    loaded, expected = tymbal.load(tmp_path / "m.tymbal"), scores(model, chirp())
    assert loaded.root == model.root
    assert_allclose(scores(loaded, chirp()), expected, atol=1e-6)
    for _ in range(2):
        with Runner() as runner:
            assert (runner.run([model.output], as_clips([chirp()], RATE_HZ))[0] == expected).all()


def test_models_of_every_recipe_predict_and_detect_without_the_training_libraries(cli_without, calls, tmp_path):
    absent = ["torch", "timm", "torchvision", "sklearn", "onnx", "matplotlib", "huggingface_hub"]
    names, clip = ["events", "best", "handcrafted", "networks", "cascades"], calls.parent / "owl/synthetic_site1_0.wav"
    for name in names:
        trained(name).save(tmp_path / name)
    first, *others = [["predict", tmp_path / name, clip, "-o", tmp_path / f"{name}.csv"] for name in names]
    for name in "handcrafted", "cascades":
        others.append(["detect", tmp_path / name, clip, "-o", tmp_path / f"{name} survey", "--min-score", 0])
    done = cli_without(absent, *first, then=others)
    assert "Error" not in done.err and done.out.count("Found 3 detections") == 2, done.err
    for name in names:
        assert pd.read_csv(tmp_path / f"{name}.csv")["label"].item() == trained(name).predict(clip)["label"].item()


def test_a_steps_output_changes_only_with_its_revision():
    """Cached results and saved models depend on this. RENEW_REFERENCES=1 stores the present values."""
    found = {}
    shifted = MelViews(sound=PitchShift(sound=Decode(), semitones=2), view="delta", length=8000, hop=223, fmin_hz=0)
    for root in [
        Profile(source=Decode()),
        shifted,
        Contrast(sound=Decode()),
        StandingOut(sound=Decode()),
        *(trained(name).root for name in EXAMPLES),
    ]:
        values = {}
        for node in upstream([root]):
            learned = any(isinstance(value, bytes | np.ndarray) for value in node.settings.values())
            if isinstance(node, Step) and not learned and all(source in values for source in node.inputs):
                values[node] = value = node.compute(*([*map(values.get, node.inputs)] or as_clips([chirp()], RATE_HZ)))
                if isinstance(value, np.ndarray):
                    flat = value.ravel().astype(float)
                    moments = [
                        flat.size,
                        flat.mean(),
                        flat.std(),
                        np.abs(flat) @ np.linspace(0, 1, flat.size) / flat.size,
                    ]
                    found[f"{node.kind} {node.key[:8]}"] = [float(f"{moment:.5g}") for moment in moments]
    if os.environ.get("RENEW_REFERENCES"):
        lines = [f"{json.dumps(key)}: {found[key]}" for key in sorted(found)]
        REFERENCES.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    stored = json.loads(REFERENCES.read_text())
    assert set(found) == set(stored), "If steps were added or changed on purpose, run with RENEW_REFERENCES=1."
    for key, moments in stored.items():
        assert_allclose(found[key], moments, rtol=2e-2, atol=1e-4, err_msg=key)
