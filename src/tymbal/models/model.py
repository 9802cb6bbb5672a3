"""A model is a fitted graph with its classes, in one file."""

import os
import re
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

import tymbal.graph.steps.boxing  # noqa: F401  # defines the kinds of step that `load` needs for an `events` model
from tymbal._common.errors import ModelError
from tymbal._common.files import as_unicode, check_writable, replacing
from tymbal.data.clips import Audio, Clip, clips_in
from tymbal.graph.codec import MAX_JSON_BYTES, MODEL_MARK, conforms, decode, encode, format_and_id, read_tensors
from tymbal.graph.detector import Detector
from tymbal.graph.migrations import format_version
from tymbal.graph.node import Node
from tymbal.models.methods.paragraph import methods_of_model
from tymbal.survey.api import Credit, Surveyed, surveyed
from tymbal.survey.clocks import BySite
from tymbal.survey.recording import Clock
from tymbal.survey.request import Request
from tymbal.survey.tables import as_frame

if TYPE_CHECKING:
    import pandas as pd

_EXTRAS = {"classes": tuple[str, ...], "info": dict, "seen": NDArray[np.float64]}
_INFO = {"recipe": str, "channel": int | None}
_MORE_INFO = {  # which a model need not have
    **dict.fromkeys(["choices", "licences", "learned_from"], dict),
    **dict.fromkeys(["clips", "calls", "groups"], int | None),
    "seconds": float | None,
    "held_out": dict | None,
    "similarities": tuple[str, ...],
}


@dataclass(frozen=True, eq=False)
class Model:
    """A trained classifier, from `tymbal.train` or `tymbal.load`.

    Attributes
    ----------
    classes : tuple of str
    info : dict
        How it was made: `recipe`, `choices`, the weights' `licences`, `clips`, and the `held_out` score.
    id : str
        What surveys know the model by. It stays the same whatever the file is called and whichever tymbal opens it.
    name : str
        The name of the file that it was loaded from or that `train` wrote, without the folder; otherwise empty.
    format : int
        The format version of that file.
    """

    classes: tuple[str, ...]
    info: dict[str, Any]
    root: Node = field(repr=False)  # a `Detector`, unless the model was trained on images
    seen: NDArray[np.float64] = field(repr=False)  # `Dataset.fingerprints` of the training clips
    id: str = ""
    name: str = ""
    format: int = field(default_factory=format_version, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "id", self.id or self.root.key)

    @property
    def methods(self) -> str:
        """A paragraph on how the model was made, for a paper; then a blank line, and a line for each reference."""
        return methods_of_model(self.root, self.classes, self.info)

    @property
    def output(self) -> Node:
        """The step that scores a clip as a whole."""
        return self.root.output if isinstance(self.root, Detector) else self.root

    @property
    def thresholds(self) -> dict[str, float]:
        """The score from which `detect` reports each class, as set on held-out groups."""
        own = zip(self.classes, self.scanning().thresholds().tolist(), strict=True)
        return {name: threshold for name, threshold in own if np.isfinite(threshold)}

    def predict(
        self,
        audio: "Audio | pd.DataFrame",
        rate_hz: int | None = None,
        *,
        output: str | os.PathLike[str] | None = None,
        all_scores: bool = False,
        channel: int | None = None,
        expansion: float | None = None,
    ) -> "pd.DataFrame":
        """The top label of each recording, or of each segment that a table lists.

        One that is over three times as long as the longest training clip is scanned as by `detect`, in bounded memory.
        Each class then has its best score anywhere in it, and a background class 1 less the best of the others.

        Parameters
        ----------
        audio
            A file, a folder, an array of samples at `rate_hz`, a table of segments, or a list of these. The table is a
            file or a data frame in any form that `tymbal.read_data` reads; its labels are not needed, and not used.
        output
            A CSV file to write the table to; it is checked before the work starts.
        all_scores
            Add a column `score:LABEL` for every class.
        channel, expansion
            As for `tymbal.read_data`. The channel is by default the one that the model was trained on.

        Returns
        -------
        DataFrame
            `file`, `label` and `score`, a calibrated probability, indexed by position in the input. With a table,
            `start` and `end` follow `file`, in true seconds.
            Unreadable files get no row; they are logged, and listed in `attrs["unreadable"]`.
        """
        from tymbal.data.spreadsheet import write_csv
        from tymbal.models.prediction import clips_to_label, longest_clip_s, predictions

        if output is not None:
            check_writable(Path(output), ours=rb"\Afile,(label,score\b|start,end,label,score(,score:|\r?\n))")
        hears = isinstance(self.root, Detector)
        clips, has_table = clips_to_label(audio, rate_hz, not hears, channel, self.info["channel"], expansion)
        frame = predictions(self.root, self.classes, clips, longest_clip_s(self.root, self.seen, self.info), all_scores)
        if has_table:
            frame.insert(1, "start", [np.nan if clips[at].end_s is None else clips[at].start_s for at in frame.index])
            frame.insert(2, "end", np.array([clips[at].end_s for at in frame.index], float))
        if output is not None and len(frame):
            write_csv(frame.round(6), Path(output))
        return frame

    def detect(
        self,
        audio: Audio,
        output: str | os.PathLike[str] | None = None,
        *,
        rate_hz: int | None = None,
        min_score: float | None = None,
        overlap: float | None = None,
        formats: Collection[str] = (),
        workers: int | None = None,
        scheduler: str | None = None,
        channel: int | None = None,
        expansion: float | None = None,
        clock: Clock | None = None,
        site_by: str | None = None,
        day_starts: str | None = None,
        clock_shift: BySite | None = None,
        clock_zone: BySite | None = None,
        time_zone: str | None = None,
    ) -> "pd.DataFrame":
        """Find when each class is heard in recordings of any length.

        Parameters
        ----------
        audio, rate_hz, channel, expansion
            As for `predict`, but without tables.
        output
            A folder for the tables and the report. Results are saved there as they come, and a later call carries on.
        min_score
            One threshold for every class, in place of `thresholds`.
        overlap
            The share by which a clip classifier's windows may overlap. An `events` model has no windows.
        formats
            Beside CSV: `parquet`, `raven` or `audacity`.
        workers
            How many cores to use; by default all.
        scheduler
            The address of a Dask scheduler, whose workers then do the scanning.
        clock
            Where a recording's start time comes from. `auto`: its metadata, or else its name. `name`: its name.
            `end`: as `auto`, for a recorder that stamps the end. `none`: nowhere.
        site_by
            A regular expression that finds the site in each path. By default the site is the recording's folder.
        day_starts
            The time at which a date begins in `history.csv`. With "12:00", a night has the date of its evening.
            Like `clock` and `site_by`, it stays as an earlier call into the same folder set it.
        clock_shift
            What to add to a wrong clock's times, such as "+1h", or that by site, as in {"north": "-2m30s"}.
        clock_zone
            The zone that the clocks were set to, such as "UTC+2", or that by site. It replaces any that is stated.
        time_zone
            The zone in which to give times and dates, such as "Europe/Berlin". These three also stay as they were set.

        Returns
        -------
        DataFrame
            Each event's `file`, `start` and `end` in seconds, `label`, peak `score`, clock `time`, `site`,
            and band from `low_hz` to `high_hz`.
            `attrs["files"]` has a record for every file, with its `status` and `reason`.
        """
        request = Request.among(locals())
        with self.survey(clips_in(audio, rate_hz), output, request) as (results, _):
            return as_frame(results)

    def survey(
        self, clips: list[Clip], output: str | os.PathLike[str] | None, request: Request
    ) -> AbstractContextManager[Surveyed]:
        """`detect` without the data frame, which for a season can be larger than memory."""
        from tymbal.report.publishing import publish  # the one import that reaches up from here

        request = request._replace(channel=request.channel or self.info["channel"])
        detector, credit = self.scanning(), Credit(self.id, self.name, self.info["recipe"], self.methods)
        return surveyed(detector, credit, clips, None if output is None else Path(output), request, publish)

    def scanning(self) -> Detector:
        if not isinstance(self.root, Detector):
            raise ModelError("This model was trained on images, so it cannot scan recordings. Train it on sound.")
        return self.root

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as one self-contained file, which is replaced whole or not at all."""
        tensors = encode(self.root, {"id": self.id, "classes": self.classes, "info": self.info, "seen": self.seen})
        with replacing(Path(path)) as temporary:
            temporary.write_bytes(safetensors.numpy.save(tensors))


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model file. It needs no network and no PyTorch, and cannot run code."""
    if not Path(path).is_file():
        raise ModelError(f"{path}: no such file. Give the .tymbal file that `tymbal train` wrote.")
    try:
        tensors = read_tensors(path)
        try:
            root, extras = decode(tensors)
        except ModelError:  # an `events` model needs none of the other steps, which take a second to import
            import_module("tymbal.models.recipes.registry")
            import_module("tymbal.graph.steps.matching")
            import_module("tymbal.graph.steps.retired")
            root, extras = decode(tensors)
        version, identity = format_and_id(tensors)
        fits = isinstance(identity, str) and _fits(extras, _EXTRAS) and extras["seen"].ndim == 2
        fits = fits and _fits(extras["info"], _INFO) and _fits(extras["info"], _MORE_INFO, required=False)
        if not fits or (isinstance(root, Detector) and root.classes != extras["classes"]):
            raise ModelError("its index is damaged")
        return Model(
            extras["classes"], extras["info"], root, extras["seen"], identity, as_unicode(Path(path).name), version
        )
    except OSError as error:
        raise ModelError(f"{path}: cannot be opened ({error}). Check its permissions.") from error
    except ModelError as error:
        raise ModelError(f"{path}: {error}. Give the file that `tymbal train` wrote, or upgrade tymbal.") from error


def is_model_file(path: str | os.PathLike[str]) -> bool:
    """Whether a file starts as a model does or, since a damaged one may not, is named as one."""
    try:
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                if re.match(MODEL_MARK, file.read(MAX_JSON_BYTES)):
                    return True
        return Path(path).suffix == ".tymbal" and not Path(path).is_dir()
    except OSError:
        return False


def _fits(values: dict[str, Any], kinds: Mapping[str, Any], required: bool = True) -> bool:
    return all(conforms(values[name], kind) if name in values else not required for name, kind in kinds.items())
