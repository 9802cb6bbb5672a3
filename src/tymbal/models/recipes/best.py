"""The recipe that looks at each clip in more ways."""

from pathlib import Path

import pandas as pd

from tymbal.models.recipes.fast import embeddings_of, pooled_taps, stacked
from tymbal.models.recipes.front_end import BandOptions, FrameOptions, clip_levels
from tymbal.models.recipes.plan import Plan, gate_for, licences, spotter_for
from tymbal.nets.backbones import backbone
from tymbal.nets.encoders import Encoder
from tymbal.nets.weights import find_all, frozen_trunk


def best(
    clips: pd.DataFrame,
    *encoders: Encoder,
    band: BandOptions,
    frames: FrameOptions,
    loudness: bool = False,
    weights: Path | None = None,
) -> Plan:
    """All of fast, with a second network and a view with twice the bands. Takes several times as long.

    Parameters
    ----------
    loudness
        As for fast.
    weights
        A folder of weights, in place of the downloads.
    """
    main, choices = clip_levels(clips, band, frames)
    networks = backbone("mobilenetv2"), backbone("efficientnet_b0")
    find_all(networks, weights)
    trunks = [frozen_trunk(network, network.middle, weights, quick=True) for network in networks]
    views = [pooled_taps(levels, onnx) for levels in (main, main.scaled(window=2, bands=2)) for onnx in trunks]
    output = stacked(main, views, loudness, embeddings_of(encoders, clips), texture=True)
    return Plan(
        output=output,
        gate=gate_for(output, clips, choices),
        scanner=spotter_for(output, clips, main, trunks[0], rescore=True),
        choices=choices,
        licences=licences(networks, encoders),
    )
