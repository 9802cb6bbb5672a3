"""`features`: descriptors of labelled clips, as a table."""

import os
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tymbal._common.errors import DataError, RecipeError, no_such
from tymbal._common.files import check_writable
from tymbal._common.progress import log
from tymbal.data.spreadsheet import write_csv
from tymbal.datasets.dataset import measure
from tymbal.datasets.reading import Data, read_data
from tymbal.descriptors import ACOUSTIC, VISUAL
from tymbal.graph.fitting import fit_graph
from tymbal.graph.learners.descriptors import describe
from tymbal.graph.node import Node
from tymbal.graph.runner import Runner
from tymbal.graph.steps.pictures import ReadImage, Zone
from tymbal.models.recipes.images import Imaging

_NOT_BY_DEFAULT = ("lpq_ensemble", "clm")


def features(
    data: Data,
    descriptors: Sequence[str] | None = None,
    *,
    images: Sequence[str] | None = None,
    zones: int = 3,
    output: str | os.PathLike[str] | None = None,
    scheduler: str | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """A row for each readable clip: `file`, `start`, `end`, `label`, then the descriptors' values.

    Columns are named like `lbp.spectrogram-90.zone1.0` and `ssd.0`. BSIF's filters are learned from these
    clips, without their labels. Unreadable files are listed in `attrs["unreadable"]`.

    Parameters
    ----------
    data, **reading
        As for `read_data`, whose result is accepted too.
    descriptors
        By default all but `lpq_ensemble` and `clm`, which have tens of thousands of values.
    images
        Any of spectrogram-70, spectrogram-90 (the default), spectrogram-120, harmonic, percussive and scattergram.
    zones
        Equal parts along time that are described apart.
    output
        A CSV file to write the table to; it is checked before the work starts.
    scheduler
        The address of a Dask scheduler, whose workers then compute the descriptors.
    """
    known, descriptors = [*ACOUSTIC, *VISUAL], [descriptors] if isinstance(descriptors, str) else descriptors
    for name in descriptors or ():
        if name not in known:
            raise RecipeError(no_such("descriptor", name, known))
    if not 1 <= zones <= 100:
        raise RecipeError(f"{zones} zones were asked for. Give between 1 and 100.")
    names = list(dict.fromkeys(descriptors or (name for name in known if name not in _NOT_BY_DEFAULT)))
    labelled = read_data(data, **reading)
    if labelled.timed:
        raise DataError(f"{labelled.name} has timed events. Pass --clips (clips=True in read_data) to describe each.")
    if output is not None:
        check_writable(Path(output), ours=rb"\Afile,start,end,label,\w+\.")
    with Runner(scheduler=scheduler) as runner:
        dataset = measure(labelled, runner)
        table = dataset.table
        steps: dict[tuple[str, str], Node] = {}  # by descriptor and prefix of its columns
        if dataset.clips[0].is_image:
            pictures: dict[str, Node] = {"image": ReadImage()}
            if descriptors and set(names) & set(ACOUSTIC):
                raise RecipeError(f"{', '.join(ACOUSTIC)} need recordings, and {dataset.name} holds images.")
        else:
            imaging = Imaging.choose(table)
            for note in imaging.notes:
                log.warning(note)
            pictures = imaging.named(images or ["spectrogram-90"])
            steps = {(name, name): imaging.acoustic(name) for name in names if name in ACOUSTIC}
        for name, title, index in product(filter(VISUAL.__contains__, names), pictures, range(zones)):
            zone = Zone(image=pictures[title], index=index, zones=zones)
            steps[name, f"{name}.{title}.zone{index + 1}"] = describe(name, zone, len(table))
        training = dataset.training(np.arange(len(table)), table["group_id"].to_numpy(), 0, runner)
        fitted = fit_graph(list(steps.values()), training)
        runner.prepare(fitted, dataset.clips)
        values = runner.run(fitted, dataset.clips)
    parts = [table[["file", "start", "end", "label"]]]
    for (name, prefix), found in zip(steps, values, strict=True):
        flat = found.reshape(len(found), -1)
        if name in VISUAL and (widths := VISUAL[name].widths):  # drop the zeros that pad the shorter vectors
            flat = np.hstack([found[:, setting, :width] for setting, width in enumerate(widths)])
        parts.append(pd.DataFrame(flat).add_prefix(f"{prefix}."))
    frame = pd.concat(parts, axis=1)
    frame.attrs["unreadable"] = dataset.unreadable
    if output is not None:
        write_csv(frame, Path(output))
    return frame
