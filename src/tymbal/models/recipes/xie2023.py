"""Xie and Zhu (2023): deep cascade features of tuned networks, fused early, under a linear SVM."""

from pathlib import Path
from typing import Any, Literal

import pandas as pd

from tymbal._common.errors import RecipeError
from tymbal.graph.learners.calibration import Calibrate
from tymbal.graph.learners.fusion import SumRule
from tymbal.graph.learners.svm import LinearSvm
from tymbal.graph.learners.tuning import Pretrained, Tune, ValidationScores
from tymbal.graph.node import Node
from tymbal.graph.route import Decode
from tymbal.graph.steps.mels import MelViews, PitchShift, View
from tymbal.graph.steps.networks import Join, features_of, softmax_of
from tymbal.graph.steps.sounds import Resample
from tymbal.models.recipes.images import PAPER_RATE_HZ, Imaging
from tymbal.models.recipes.plan import Plan, gate_for, licences
from tymbal.nets.backbones import backbone, names_with
from tymbal.nets.schedule import Schedule
from tymbal.nets.weights import find_all

Net: Any = Literal[*names_with("cascade")]


def xie2023(
    clips: pd.DataFrame,
    *,
    nets: tuple[Net, ...] = ("vgg16", "mobilenetv2"),
    view: View = "repeat",
    augment: tuple[Literal["pitch", "mixup"], ...] = ("mixup",),
    frozen: Literal["0", "4", "7", "all"] | None = None,
    batch_norm: Literal["fixed", "updated"] = "fixed",
    loss: Literal["cross_entropy", "focal"] = "cross_entropy",
    classifier: Literal["svm", "softmax"] = "svm",
    epochs: int = 500,
    patience: int = 20,
    rate_hz: int | None = None,
    fmin_hz: float = 0,
    length: int = 44_100,
    hop: int = 223,
    weights: Path | None = None,
) -> Plan:
    """Xie and Zhu 2023: tuned networks' cascade features under a linear SVM. Takes hours without a GPU.

    Parameters
    ----------
    nets
        The networks to fuse: vgg16, resnet50, mobilenetv2, efficientnet_b0, xception.
    view
        The three channels: repeat, hpss or delta.
    augment
        pitch, mixup, pitch+mixup or none.
    frozen
        Layers left untrained: 0, 4, 7 or all. By default 4 for vgg16 and 0 for the others.
    batch_norm
        Keep ImageNet's statistics fixed, or have them updated on the clips, which was worse on three sets of four.
    loss
        cross_entropy or focal.
    classifier
        svm on the joined cascades, or the mean of the networks' softmax.
    epochs
        The most epochs.
    patience
        Epochs without a lower validation loss after which training stops.
    rate_hz
        Sample rate; 22050 for ordinary audio.
    fmin_hz
        The lowest mel band; 2000 suits flight calls.
    length
        Samples in an image; the default is 2 s at the paper's rate.
    hop
        Samples between frames; length=6304 with hop=32 keeps fine timing in an image of the same size.
    weights
        A folder of weights, or one network's file, in place of the downloads.
    """
    rate_hz = Imaging.choose(clips, rate_hz).rate_hz
    if not nets or min(epochs, patience, hop) < 1 or not 32 <= length / hop <= 4096 or not 0 <= fmin_hz < rate_hz / 2:
        raise RecipeError(
            "Give at least one network, positive epochs and patience, a length of 32 to 4,096 hops, "
            f"and an fmin_hz below {rate_hz / 2:g}."
        )
    networks = tuple(map(backbone, nets))
    find_all(networks, weights)

    def image(sound: Node) -> Node:
        return MelViews(sound=sound, view=view, length=length, hop=hop, fmin_hz=fmin_hz)

    sound = Resample(sound=Decode(), rate_hz=rate_hz)
    shifted = tuple(image(PitchShift(sound=sound, semitones=step)) for step in (-2, 2) if "pitch" in augment)
    schedule = Schedule(epochs, 32, "adam", 1e-4, loss=loss, mixup=0.2 * ("mixup" in augment), patience=patience)
    tuned = {}
    for net in networks:
        layers = {"0": (), "4": net.first_block, "7": net.first_block + net.second_block, "all": ("",)}
        pretrained = Pretrained.find(net.name, net.cascade, weights)._replace(
            hidden=(512,), frozen=layers[frozen or net.frozen], standardise=True
        )
        tuned[net.name] = Tune(
            pictures=image(sound),
            copies=shifted,
            pretrained=pretrained,
            schedule=schedule,
            fixed_statistics=batch_norm == "fixed",
        )

    def svm(*networks: Node) -> Node:
        return SumRule(members=(LinearSvm(source=Join(sources=tuple(map(features_of, networks)))),))

    def softmax(*networks: Node) -> Node:
        return SumRule(members=tuple(ValidationScores(scores=softmax_of(net)) for net in networks), rule="probability")

    classifiers = {"svm": svm, "softmax": softmax}
    members = {f"{name}, {kind}": score(net) for name, net in tuned.items() for kind, score in classifiers.items()}
    output = Calibrate(scores=classifiers[classifier](*tuned.values()))
    note = f"The images use {rate_hz:,} Hz, not the paper's {PAPER_RATE_HZ:,}, and so span {length / rate_hz:.3g} s."
    choices = {"nets": nets, "rate_hz": rate_hz}
    return Plan(
        output=output,
        gate=gate_for(output, clips, choices),
        members=members,
        choices=choices,
        notes=(note,) * (rate_hz != PAPER_RATE_HZ),
        licences=licences(networks),
    )
