"""The recipe for annotated recordings."""

from pathlib import Path

import numpy as np
import pandas as pd

from tymbal._common.errors import RecipeError
from tymbal.graph.learners.calls import ScoreCalls
from tymbal.graph.learners.frames import TuneFrames
from tymbal.graph.learners.tuning import Pretrained
from tymbal.graph.steps.calls import BestCall
from tymbal.models.recipes.call_bands import calls_in
from tymbal.models.recipes.encoding import window_encoder
from tymbal.models.recipes.fast import Net
from tymbal.models.recipes.front_end import BandOptions, event_levels
from tymbal.models.recipes.plan import Plan, licences
from tymbal.nets.backbones import backbone
from tymbal.nets.encoders import Encoder


def events(
    clips: pd.DataFrame,
    *encoders: Encoder,
    band: BandOptions,
    hop_s: float | None = None,
    window_s: float | None = None,
    steps: int | None = None,
    net: Net = "mobilenetv2",
    weights: Path | None = None,
) -> Plan:
    """A tuned light network that finds each call. The default for timed events. Takes minutes.

    Parameters
    ----------
    net, weights
        As for fast.
    hop_s
        Seconds from one column of the picture to the next. Calls are timed to within one.
    window_s
        Seconds that each column hears.
    steps
        Batches to train on; by default 800 for 100 calls and 2,700 for 5,000, or fewer if they lie close together.
    """
    calls = calls_in(clips)
    levels = event_levels(clips, calls, band, hop_s, window_s)
    if steps is None:
        columns = clips["duration_s"].sum() / levels.hop_s
        steps = int(np.clip(round(min(210 * len(calls) ** 0.3, 10.5 * columns**0.5), -2), 500, 8000))
    if steps < 2:
        raise RecipeError(f"steps is {steps}. It must be 2 or more.")
    network = backbone(net)
    tuned = TuneFrames(levels=levels, pretrained=Pretrained.find(net, network.middle[-1:], weights), steps=steps)
    scores = ScoreCalls(networks=tuned, encoders=tuple(window_encoder(encoder, calls) for encoder in encoders))
    return Plan(
        output=BestCall(calls=scores),
        scanner=scores,
        choices=levels.grid | {"steps": steps},
        licences=licences([network], encoders),
    )
