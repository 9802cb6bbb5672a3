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
from tymbal.models.recipes.front_end import BandOptions, FrameOptions, are_short_calls, clip_levels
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
    # Unlike `best`, this leaves out the network's second tap, LBP and, for single short calls, its view of the
    # foreground. On the sets in docs/benchmarks.md they take up to a third of the time, and gain nothing on average.
    onnx = frozen_trunk(network, network.middle[::2], weights, quick=True)
    taps = pooled_taps(main, onnx, with_foreground=not are_short_calls(clips))
    output = stacked(main, [taps], loudness, embeddings_of(encoders, clips))
    return Plan(
        output=output,
        gate=gate_for(output, clips, choices),
        scanner=spotter_for(output, clips, main, onnx, rescore),
        choices=choices,
        licences=licences([network], encoders),
    )


def pooled_taps(levels: Levels, onnx: bytes, with_foreground: bool = True) -> PooledTaps:
    """A network on the spectrogram, and perhaps on its foreground too."""
    plain, foreground = ContrastStretch(levels=levels), Foreground(levels=levels)
    return PooledTaps(foreground=foreground, pictures=(plain, foreground) if with_foreground else (plain,), onnx=onnx)


def stacked(
    main: Levels, views: Sequence[PooledTaps], loudness: bool, embeddings: dict[str, Node], texture: bool = False
) -> Node:
    """Calibrated probabilities from members that each suit another kind of clip.

    The whole clip serves where the call fills it, the spectrum for narrow-band calls, the foreground where the
    background differs from clip to clip, and the clearest sound where the call is a small part of a long clip.
    Descriptors see the `main` levels. The weights within a member were chosen on the sets in docs/benchmarks.md.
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
    whole = spectrum | {CepstralStatistics(levels=main): 1, rhythm: 1}
    if texture:
        whole[Texture(picture=picture)] = 1
    subtracted: Member = {rhythm: 1, Modulation(picture=foreground): 1}
    clearest: Member = {}
    share = 1 / len(views)
    for plain, *fronts in map(_poolings, views):
        whole |= {plain["mean"]: 3 * share, plain["max"]: share, plain["by row"]: share}
        clearest |= dict.fromkeys([plain["by row"], plain["by frame"]], share)
        for front in fronts:
            whole |= dict.fromkeys([front["mean"], front["by row"]], share)
            subtracted |= dict.fromkeys([front["mean"], front["max"]], share)
            clearest |= dict.fromkeys([front["by row"], front["by frame"]], share)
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


def _poolings(taps: PooledTaps) -> list[dict[str, Node]]:
    """Each picture's, by name."""
    return [
        {name: Pooling(taps=taps, picture=picture, index=index) for index, name in enumerate(POOLINGS)}
        for picture in range(len(taps.pictures))
    ]
