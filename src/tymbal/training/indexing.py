"""Choosing an index that suits a search's examples, or starting one."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from tymbal import audio
from tymbal._common.errors import AudioError, DataError, SurveyError
from tymbal._common.progress import check_cancelled, log
from tymbal._common.wording import some
from tymbal.audio import Sound
from tymbal.data.clips import Clip
from tymbal.graph.learners.sketching import Example, fit_sketch
from tymbal.graph.route import Decode
from tymbal.graph.steps.frames import FRAME_COLUMNS
from tymbal.graph.steps.levels import Levels
from tymbal.graph.steps.matching import EmbedWindows
from tymbal.models.recipes.encoding import window_encoder
from tymbal.models.recipes.plan import licences
from tymbal.models.recipes.registry import Encoders
from tymbal.nets.backbones import backbone
from tymbal.nets.encoders import Encoder, find_encoder
from tymbal.nets.weights import frozen_trunk
from tymbal.survey.index import Made, free_place, indexes_in
from tymbal.survey.request import Request
from tymbal.training.examples import Examples, Marked

_NET = "mobilenetv2"
_PROBED = 32  # files whose sample rate is looked up
_EXCERPT_FRAMES, _FEWEST_EXCERPTS, _MOST_FILES = 32, 300, 2000  # of the sample that a new index is fitted to


def suitable_index(
    folder: Path, examples: Examples, clips: Sequence[Clip], given: Encoders, request: Request
) -> tuple[Made, dict[Marked, Example]]:
    """The first index in the folder that suits, or else a new and empty one; and the examples, read for it."""
    single = isinstance(given, str | os.PathLike | Encoder)
    encoders = [find_encoder(each) for each in ([given] if single else given)]  # type: ignore[arg-type,union-attr]
    steps = [_step(encoder, examples) for encoder in encoders]
    shuffled = [clips[place] for place in np.random.default_rng(0).permutation(len(clips))]
    rate_hz, misfits = _usual_rate_hz(shuffled, request), []
    wanted = examples.grid(rate_hz or examples.rate_hz)
    for place in indexes_in(folder):
        try:
            made = Made.read(place)
        except SurveyError as error:
            misfits.append(str(error).partition(" Run ")[0])
            continue
        if not (misfit := _misfit(made, steps, request) or examples.misfit(made.sketch.levels, wanted)):
            return made, examples.read(made.sketch.levels)
        misfits.append(f"The index {place} does not suit this search: {misfit}.")
    if not rate_hz:
        names = some([clip.name for clip in clips])
        raise DataError(f"None of the audio to be searched can be read: {names}. Check the paths and the files.")
    if misfits:
        log.warning(" ".join([*misfits, "Making another."]))
    network, read = backbone(_NET), examples.read(wanted)
    onnx = frozen_trunk(network, network.middle, quick=True)
    sketch = fit_sketch(wanted, onnx, steps, _excerpts(shuffled, wanted, request), [*read.values()])
    made = Made(free_place(folder), sketch, request.channel, request.expansion, licences([network], encoders))
    made.save()
    return made, read


def _misfit(made: Made, encoders: Sequence[EmbedWindows], request: Request) -> str:
    if (made.channel, made.expansion) != (request.channel, request.expansion):
        return "it was made with another --channel or --expansion"
    return "" if made.sketch.encoders == tuple(encoders) else "it was made with another --encoder, or for other calls"


def _step(encoder: Encoder, examples: Examples) -> EmbedWindows:
    calls = pd.DataFrame({"label": examples.classes, "middle_hz": [examples.bands_hz[n][1] for n in examples.classes]})
    settings = window_encoder(encoder, calls).settings
    del settings["fill"]
    return EmbedWindows(length=settings.pop("window"), **settings)


def _usual_rate_hz(clips: Sequence[Clip], request: Request) -> float:
    """The rate that a quarter of the files reach, or 0 if none can be opened."""
    rates_hz: list[int] = []
    for clip in clips:
        if header := audio.probe_if_readable(clip.name, request.expansion):
            rates_hz.append(header.rate_hz)
        if len(rates_hz) == _PROBED:
            break
    return float(np.quantile(rates_hz, 0.75, method="higher")) if rates_hz else 0


def _excerpts(clips: Sequence[Clip], grid: Levels, request: Request) -> Iterator[Sound]:
    """One from each file, then another from each, and so on. A file that fails is reported when it is indexed."""
    length_s, rng = _EXCERPT_FRAMES * FRAME_COLUMNS * grid.hop_s, np.random.default_rng(0)
    orders: dict[str, list[int]] = {}
    for turn in range(-(-_FEWEST_EXCERPTS // len(clips))):
        for clip in clips[:_MOST_FILES]:
            check_cancelled()
            with suppress(AudioError):
                if not turn:
                    header = audio.probe(clip.name, expansion=request.expansion)
                    places = math.ceil((header.expected_frames or 0) / header.rate_hz / length_s)
                    # Without a length, a file cannot be entered part-way.
                    orders[clip.name] = rng.permutation(places).tolist() or [*range(_FEWEST_EXCERPTS)]
                for place in orders.get(clip.name, [])[turn : turn + 1]:
                    reading = {"channel": request.channel, "expansion": request.expansion}
                    span = Clip(clip.source, clip.name, place * length_s, (place + 1) * length_s, **reading)  # type: ignore[arg-type]
                    yield Decode().compute(span)
