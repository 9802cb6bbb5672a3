"""The default recipe."""

from dataclasses import asdict
from pathlib import Path
from typing import Literal

import pandas as pd

from tymbal.graph.node import Node
from tymbal.learners.calibration import Calibrate
from tymbal.learners.ridge import KernelRidge
from tymbal.nets.backbones import backbone
from tymbal.nets.encoders import Encoder
from tymbal.nets.weights import frozen_trunk
from tymbal.recipes.encoding import encoded
from tymbal.recipes.front_end import choose_front_end
from tymbal.recipes.plan import Plan
from tymbal.steps import views


def fast(
    clips: pd.DataFrame,
    *encoders: Encoder,
    rate_hz: int | None = None,
    fmin_hz: float | None = None,
    fmax_hz: float | None = None,
    knee_hz: float | None = None,
    window: int | None = None,
    hop: int | None = None,
    bands: int = 128,
    loudness: bool = True,
    net: Literal["mobilenetv2", "efficientnet_b0"] = "mobilenetv2",
    weights: Path | None = None,
) -> Plan:
    """Deep cascade and handcrafted features of two views, fused. Takes seconds.

    Parameters
    ----------
    rate_hz
        Sample rate at which every clip is analysed.
    fmin_hz
        Bottom of the band.
    fmax_hz
        Top of the band.
    knee_hz
        Bands are spaced evenly below this frequency and by ratios above it.
    window
        Window of the main view, in samples; the sharp view's is a quarter of it.
    hop
        Samples from one frame to the next.
    bands
        Rows in each view.
    loudness
        Use absolute level too. Turn it off if gain will differ from that of the training clips.
    net
        The pretrained network.
    weights
        A file or folder of weights, in place of the download.
    """
    network = backbone(net)
    onnx = frozen_trunk(network, network.middle, weights)
    front_end = choose_front_end(
        clips, rate_hz=rate_hz, fmin_hz=fmin_hz, fmax_hz=fmax_hz, knee_hz=knee_hz, window=window, hop=hop, bands=bands
    )
    levels = front_end.levels()
    picture = views.Stretch(levels=levels)
    deep: dict[str, Node] = {
        "main view": views.Cascade(picture=picture, onnx=onnx),
        "sharp view": views.Cascade(picture=views.Stretch(levels=front_end.levels(shorter=4)), onnx=onnx),
    }
    handcrafted: dict[str, Node] = {
        "band levels": views.BandStatistics(levels=levels, relative=True),
        "spectrum": views.SpectralShares(levels=levels),
        "cepstrum": views.CepstralStatistics(levels=levels),
        "rhythm": views.Modulation(picture=picture),
        "texture": views.Texture(picture=picture),
    }
    if loudness:
        handcrafted["loudness"] = views.BandStatistics(levels=levels, relative=False)
    heard = {Path(encoder.file).name: encoded(encoder, clips) for encoder in encoders}
    families = deep | handcrafted | heard
    scores = KernelRidge(
        families=tuple(families.values()),
        names=tuple(families),
        prior=tuple(4 if name in heard else 2 if name in deep else 1 for name in families),
    )
    return Plan(output=Calibrate(scores=scores), choices=asdict(front_end), licences={network.weights: network.licence} | {Path(each.file).name: each.licence for each in encoders})
