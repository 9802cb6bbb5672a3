"""The default recipe."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from tymbal.dsp.foreground import POOLINGS
from tymbal.graph.learners.calibration import Calibrate
from tymbal.graph.learners.ridge import StackedRidge
from tymbal.graph.node import Node
from tymbal.graph.steps.levels import Levels
from tymbal.graph.steps.views import (
    BandStatistics,
    CepstralStatistics,
    ContrastStretch,
    Foreground,
    Modulation,
    PooledTaps,
    Pooling,
    SpectralShares,
    Texture,
)
from tymbal.models.recipes.encoding import encoded
from tymbal.models.recipes.front_end import BandOptions, FrameOptions, clip_levels
from tymbal.models.recipes.plan import Plan, gate_for, licences, spotter_for
from tymbal.nets.backbones import backbone, names_with
from tymbal.nets.encoders import Encoder, by_name
from tymbal.nets.weights import frozen_trunk

Net: Any = Literal[*names_with("middle")]
Member = dict[Node, float]  # families of features, and the weight of each one's kernel


def fast(
    clips: pd.DataFrame,
    *encoders: Encoder,
    band: BandOptions,
    frames: FrameOptions,
    loudness: bool = False,
    rescore: bool = True,
    net: Net = "mobilenetv2",
    weights: Path | None = None,
) -> Plan:
    """Deep and handcrafted features of the clip and of what stands out in it, stacked. Takes seconds.

    Parameters
    ----------
    loudness
        Use absolute level too. It may help if gain and distance will be as in the training clips.
    rescore
        In a scan for calls of up to 0.5 s, ask the classifier about each bout. Without, it is twice as fast.
    net
        The pretrained network.
    weights
        A file or folder of weights, in place of the download.
    """
    main, choices = clip_levels(clips, band, frames)
    network = backbone(net)
    onnx = frozen_trunk(network, network.middle, weights, quick=True)
    output = stacked(main, [(main, onnx)], loudness, embeddings_of(encoders, clips))
    return Plan(
        output=output,
        gate=gate_for(output, clips, choices),
        scanner=spotter_for(output, clips, main, onnx, rescore),
        choices=choices,
        licences=licences([network], encoders),
    )


def stacked(main: Levels, views: Sequence[tuple[Levels, bytes]], loudness: bool, embeddings: dict[str, Node]) -> Node:
    """Calibrated probabilities from members that each suit another kind of clip.

    The whole clip serves where the call fills it, the spectrum for narrow-band calls, the foreground where the
    background differs from clip to clip, and the clearest sound where the call is a small part of a long clip.
    Descriptors see the `main` levels, and each of the `views` pairs levels with a network. The weights within a
    member were chosen on the sets in docs/benchmarks.md.
    """
    picture, foreground = ContrastStretch(levels=main), Foreground(levels=main)
    spectrum: Member = {
        BandStatistics(levels=main, relative=True): 2,
        BandStatistics(levels=main.scaled(window=1 / 4), relative=True): 2,
        SpectralShares(levels=main): 2,
    }
    if loudness:
        spectrum[BandStatistics(levels=main, relative=False)] = 2
    rhythm = Modulation(picture=picture)
    whole = spectrum | {CepstralStatistics(levels=main): 1, rhythm: 1, Texture(picture=picture): 1}
    subtracted: Member = {rhythm: 1, Modulation(picture=foreground): 1}
    clearest: Member = {}
    for levels, onnx in views:
        plain, front = (_poolings(levels, onnx, of_foreground) for of_foreground in (False, True))
        share = 1 / len(views)
        whole |= {plain["mean"]: 3 * share}
        whole |= dict.fromkeys([plain["max"], plain["by row"], front["mean"], front["by row"]], share)
        subtracted |= dict.fromkeys([front["mean"], front["max"]], share)
        clearest |= dict.fromkeys([plain["by row"], plain["by frame"], front["by row"], front["by frame"]], share)
    families = (*whole | subtracted | clearest, *embeddings.values())
    whole |= dict.fromkeys(embeddings.values(), 3)
    members = {"whole clip": whole, "spectrum": spectrum, "foreground": subtracted, "clearest sound": clearest}
    members |= {name: {node: 1} for name, node in embeddings.items()}
    ridge = StackedRidge(
        families=families,
        members=tuple(tuple(member.get(node, 0) for node in families) for member in members.values()),
        names=tuple(members),
        prior=(5, 1, 1, 1, *[4] * len(embeddings)),
    )
    return Calibrate(scores=ridge)


def embeddings_of(encoders: Sequence[Encoder], clips: pd.DataFrame) -> dict[str, Node]:
    return {name: encoded(encoder, clips) for name, encoder in by_name(encoders).items()}


def _poolings(levels: Levels, onnx: bytes, of_foreground: bool) -> dict[str, Node]:
    taps = PooledTaps(picture=ContrastStretch(levels=levels), foreground=Foreground(levels=levels), onnx=onnx)
    return {name: Pooling(taps=taps, of_foreground=of_foreground, index=at) for at, name in enumerate(POOLINGS)}
