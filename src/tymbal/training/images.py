"""`images`: the audio images of recordings, drawn with labelled axes."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tymbal import dsp
from tymbal._common.errors import AudioError
from tymbal._common.files import check_writable, replacing
from tymbal._common.progress import progress, report_failures
from tymbal._common.wording import named_apart
from tymbal.data.clips import Audio, Clip, clips_in
from tymbal.graph.node import Node
from tymbal.graph.route import Decode
from tymbal.graph.runner import Runner
from tymbal.graph.steps.measurements import PROFILE_COLUMNS, Profile
from tymbal.graph.steps.pictures import Grey, Scattergram, Spectrogram
from tymbal.models.recipes.images import IMAGE_NAMES, Imaging

_MAX_COLUMNS = 2000


def images(
    audio: Audio,
    folder: str | os.PathLike[str],
    *,
    kinds: Sequence[str] | None = None,
    rate_hz: int | None = None,
    channel: int | None = None,
    expansion: float | None = None,
) -> pd.DataFrame:
    """Write a PNG for each recording, with a panel for each image that the recipe `nanni2020` makes of it.

    Parameters
    ----------
    audio, rate_hz, channel, expansion
        As for `Model.predict`.
    kinds
        Any of spectrogram-70, spectrogram-90, spectrogram-120, harmonic, percussive and scattergram; all by default.

    Returns
    -------
    DataFrame
        Each `file` and its `image`. Unreadable files are listed in `attrs["unreadable"]`.
    """
    kinds = list(Imaging().named(kinds or IMAGE_NAMES))
    clips = clips_in(audio, rate_hz, channel=channel, expansion=expansion)
    targets = [Path(folder) / f"{name}.png" for name in named_apart(Path(clip.name).name for clip in clips)]
    check_writable(Path(folder) / "image.png")
    rows, failures = [], {}
    with Runner(cached=False) as runner, progress("Drawing", len(clips)) as advance:
        for clip, target in zip(clips, targets, strict=True):
            try:
                figure = _figure(clip, kinds, runner)
            except AudioError as error:
                failures[clip.name] = error
            else:
                with replacing(target) as temporary:
                    figure.savefig(temporary, pil_kwargs={"compress_level": 2})
                rows.append((clip.name, str(target)))
            advance(1)
    frame = pd.DataFrame(rows, columns=["file", "image"])
    frame.attrs["unreadable"] = report_failures(failures)
    return frame


def _figure(clip: Clip, kinds: Sequence[str], runner: Runner) -> Figure:
    decoded = [Clip(Decode().compute(clip), clip.name)]
    (profile,) = runner.run([Profile(source=Decode())], decoded)
    table = pd.DataFrame(profile[:, : len(PROFILE_COLUMNS)], columns=PROFILE_COLUMNS).assign(label="")
    imaging = Imaging.choose(table)
    steps = imaging.named(kinds)
    columns = min(len(steps), 3)
    rows = -(-len(steps) // columns)
    figure = Figure((5.2 * columns, 3.6 * rows + 0.4), dpi=110)
    grid = figure.add_gridspec(
        rows,
        columns,
        left=0.17 / columns,
        right=1 - 0.18 / columns,
        bottom=0.14 / rows,
        top=1 - 0.18 / rows,
        hspace=0.34,
        wspace=0.5,
    )
    title = f"{Path(clip.name).name}: {imaging.rate_hz:,} Hz, window of {imaging.window} samples"
    figure.suptitle(title.encode(errors="replace").decode(), parse_math=False)
    greys = runner.run([*steps.values()], decoded)
    for place, ((name, step), (grey,)) in enumerate(zip(steps.items(), greys, strict=True)):
        _panel(figure.add_subplot(grid[place]), name, step, grey, imaging, table["duration_s"].item())
    return figure


def _panel(axes: Axes, name: str, step: Node, grey: Grey, imaging: Imaging, duration_s: float) -> None:
    """Draw one image, without the repeats that fill a short clip."""
    hop_s = imaging.hop / imaging.rate_hz
    grey = grey[:, : 1 + int(duration_s / hop_s)]
    times = (-hop_s / 2, (grey.shape[1] - 0.5) * hop_s)
    shown = np.maximum.reduceat(grey, np.arange(0, grey.shape[1], 1 + grey.shape[1] // _MAX_COLUMNS), axis=1)
    axes.set_xlabel("Time (s)")
    if isinstance(step, Spectrogram):
        levels = step.floor_db * (1 - shown / np.float32(255))
        extent = (*times, 0, imaging.rate_hz / 2000)
        drawn = axes.imshow(levels, "magma", aspect="auto", extent=extent, vmin=step.floor_db, vmax=0)
        axes.figure.colorbar(drawn, cax=axes.inset_axes((1.02, 0, 0.03, 1)), label="dBFS")
        axes.set(title=f"{name.partition('-')[0].capitalize()}, floor {step.floor_db:g} dBFS", ylabel="Frequency (kHz)")
        return
    assert isinstance(step, Scattergram)
    band_hz, modulation_hz = dsp.scattergram_rows(averaging=step.averaging).T * imaging.rate_hz
    first = int(np.isnan(modulation_hz).sum())
    axes.imshow(shown, "magma", aspect="auto", extent=(*times, len(grey), 0), vmin=0, vmax=255)
    axes.axhline(first, color="white", linewidth=1)
    ticks = np.r_[np.linspace(0, first, 3, endpoint=False), np.linspace(first + 2, len(grey) - 1, 5)].astype(int)
    axes.set_yticks(ticks + 0.5, [f"{hz / 1000:.3g}" for hz in band_hz[ticks]])
    axes.set(title="Scattergram: first order above, second below", ylabel="Band (kHz)")
