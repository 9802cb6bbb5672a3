"""Nanni et al. (2020): an ensemble of networks and texture descriptors."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal, get_args

import pandas as pd

from tymbal._common.errors import RecipeError
from tymbal.descriptors import ACOUSTIC, VISUAL
from tymbal.graph.learners.calibration import Calibrate
from tymbal.graph.learners.descriptors import describe
from tymbal.graph.learners.fusion import Rule, SumRule
from tymbal.graph.learners.heads import Head, RetrainDense, TrainSmallCnn, TuneWhole
from tymbal.graph.learners.svm import CodebooklessSvm, RbfSvm
from tymbal.graph.learners.tuning import Pretrained
from tymbal.graph.node import Node
from tymbal.graph.steps.networks import Network, features_of
from tymbal.graph.steps.pictures import Patches, ReadImage, Square, Zone
from tymbal.models.recipes.images import FLOORS_DB, ImageKind, Imaging
from tymbal.models.recipes.plan import Plan, gate_for, licences
from tymbal.nets.backbones import Backbone, backbone, names_with
from tymbal.nets.weights import find_all, frozen_trunk

Ensemble = Literal["fus_spec", "fus_hp", "fus_scatter", "cnn", "fus_hand"]
Net: Any = Literal[*names_with()]
DescriptorName = Literal[*ACOUSTIC, *VISUAL]  # type: ignore[valid-type]

_TABLE_1 = (  # the paper's descriptors, which stay the default when others are added
    *("ssd", "rh", "mvd", "tssd", "trh"),
    *("lbp", "lbp_hf", "ric_lbp", "mlpq", "lpq_ensemble", "hasc", "elhf", "gabor", "bsif", "ahp", "letrist", "clm"),
)
_IMAGES_OF: dict[Ensemble, tuple[ImageKind, ...]] = {
    "fus_spec": ("spectrogram",),
    "fus_hp": ("harmonic", "percussive"),
    "fus_scatter": ("scattergram",),
}
_TABLE_3: list[tuple[Ensemble, ...]] = [
    ("fus_spec", "fus_hp", "fus_scatter"),
    ("fus_spec", "fus_scatter"),
    ("fus_spec", "fus_scatter", "cnn"),
    ("fus_spec", "fus_scatter", "cnn", "fus_hand"),
    ("fus_spec", "fus_scatter", "fus_hand"),
]


def nanni2020(
    clips: pd.DataFrame,
    *,
    ensemble: tuple[Ensemble, ...] = ("fus_spec", "fus_scatter", "fus_hand"),
    nets: tuple[Net, ...] = ("alexnet", "googlenet", "vgg16", "vgg19", "resnet50", "inception_v3"),
    descriptors: tuple[DescriptorName, ...] = _TABLE_1,
    images: tuple[ImageKind, ...] = get_args(ImageKind),
    floors: tuple[int, ...] = FLOORS_DB,
    head: Head = "softmax",
    tuning: Literal["dense", "whole"] = "dense",
    epochs: int | None = None,
    c: float = 1000,
    gamma: float | None = 0.1,
    fusion: Rule = "standardised",
    rate_hz: int | None = None,
    window: int | None = None,
    weights: Path | None = None,
) -> Plan:
    """Nanni et al. 2020: networks and texture descriptors on audio images, summed. Takes hours.

    Parameters
    ----------
    ensemble
        Any of fus_spec, fus_hp, fus_scatter, fus_hand and cnn, joined by +.
    nets
        The pretrained networks; mobilenetv2, which the paper lacks, is a quick one to try.
    descriptors
        The members of fus_hand.
    images
        The kinds of image to use.
    floors
        The spectrograms' floors, in dBFS.
    head
        Read each network through its softmax, an svm on its features, or both.
    tuning
        Retrain the dense layers, as the paper says, or tune the whole network.
    epochs
        For every network, in place of the paper's 40, and 50 from scratch.
    c
        The SVMs' penalty.
    gamma
        The SVMs' kernel width; auto scales it to each descriptor, which the paper does not.
    fusion
        Sum standardised scores, or probability.
    rate_hz
        Sample rate; 22050 for ordinary audio.
    window
        In samples; 1024 for ordinary audio.
    weights
        A folder of weights, or one network's file, in place of the downloads.
    """
    if c <= 0 or (gamma is not None and gamma <= 0) or (epochs is not None and epochs < 1):
        raise RecipeError("c, gamma and epochs must be positive.")
    imaging = None if clips["rate_hz"].isna().all() else Imaging.choose(clips, rate_hz, window)
    pictures: dict[ImageKind, list[Node]] = (
        {kind: imaging.images(kind, floors) for kind in images} if imaging else {"spectrogram": [ReadImage()]}
    )
    svm: dict[str, Any] = {"c": c, "gamma": gamma}
    members: dict[str, Node] = {}
    fused: dict[Ensemble, Node] = {}

    def fuse(parts: Iterable[Node]) -> Node:
        """The sum rule. Each level is fused on its own, so that 105 LPQ settings count as one descriptor."""
        if not (scorers := tuple(parts)):
            raise RecipeError("Nothing is left to fuse: the ensemble needs other images, nets or descriptors.")
        return SumRule(members=scorers, rule=fusion)

    def over_images(kinds: Iterable[ImageKind], score: Any) -> Node:
        return fuse(fuse(map(score, pictures[kind])) for kind in kinds if kind in pictures)

    def visual(name: str, image: Node) -> Node:
        machine = CodebooklessSvm if name == "clm" else RbfSvm
        zones = [describe(name, Zone(image=image, index=index), len(clips)) for index in range(3)]
        return fuse(fuse([machine(source=zone, **svm)]) for zone in zones)

    def network(net: Backbone, image: Node) -> Node:
        square = Square(image=image, side_px=net.side_px)
        if tuning == "whole":
            pretrained = Pretrained.find(net.name, (net.features,), weights)
            return fuse([TuneWhole(pictures=square, pretrained=pretrained, head=head, epochs=epochs or 40, **svm)])
        trunk = features_of(Network(pictures=square, onnx=frozen_trunk(net, (net.trunk_end,), weights)))
        return fuse([RetrainDense(trunk=trunk, hidden=net.dense, head=head, epochs=epochs or 40, **svm)])

    if "fus_hand" in ensemble:
        if imaging and (acoustic := [name for name in ACOUSTIC if name in descriptors]):
            members["Acoustic"] = fuse(RbfSvm(source=imaging.acoustic(name), **svm) for name in acoustic)
        for name in filter(descriptors.__contains__, VISUAL):
            members[VISUAL[name].title] = over_images(pictures, lambda image, name=name: visual(name, image))
        fused["fus_hand"] = fuse(members.values())
    if "cnn" in ensemble and (spectrograms := pictures.get("spectrogram")):
        patches = Patches(image=spectrograms[len(spectrograms) // 2], rows=imaging.window // 4 if imaging else 64)
        fused["cnn"] = fuse([TrainSmallCnn(patches=patches, head=head, epochs=epochs or 50, **svm)])
    tuned = {name: kinds for name, kinds in _IMAGES_OF.items() if name in ensemble and set(kinds) & set(pictures)}
    networks = tuple(map(backbone, nets)) if tuned else ()
    find_all(networks, weights)
    for name, kinds in tuned.items():
        each = {net.name: over_images(kinds, lambda image, net=net: network(net, image)) for net in networks}
        members |= {f"{net} in {name}": scorer for net, scorer in each.items()}
        fused[name] = fuse(each.values())

    members.update(fused.items())
    members |= {"+".join(row): fuse(fused[name] for name in row) for row in _TABLE_3 if set(row) <= set(fused)}
    parts = [fused[name] for name in get_args(Ensemble) if name in fused]
    output = Calibrate(scores=parts[0] if len(parts) == 1 else fuse(parts))
    absent = [name for name in ensemble if name not in fused]
    notes = [f"Left out {', '.join(absent)}, for want of its images."] if absent else []
    choices = {"ensemble": tuple(fused)} | (asdict(imaging) if imaging else {})
    return Plan(
        output=output,
        gate=gate_for(output, clips, choices) if imaging else None,
        members=members,
        choices=choices,
        notes=(*(imaging.notes if imaging else ()), *notes),
        licences=licences(networks),
    )
