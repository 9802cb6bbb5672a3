"""A model is a fitted graph with its classes, in one file."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.numpy
from numpy.typing import NDArray

import tymbal.recipes.registry  # noqa: F401  (defines every step that a file may name)
from tymbal.data.clips import Audio, Clip, clips_in
from tymbal.errors import ModelError
from tymbal.files import replacing
from tymbal.graph.codec import decode, encode
from tymbal.graph.node import Node, upstream
from tymbal.graph.runner import Decode, Runner
from tymbal.progress import count, log, report_failures
from tymbal.steps.sounds import Rate, report_repairs


@dataclass(frozen=True, eq=False)
class Model:
    """A trained classifier, from `tymbal.train` or `tymbal.load`.

    Attributes
    ----------
    classes : tuple of str
    info : dict
        How it was made: `recipe`, `choices`, the weights' `licences`, `clips`, and the `held_out` score.
    """

    classes: tuple[str, ...]
    info: dict[str, Any]
    output: Node = field(repr=False)
    seen: NDArray[np.float64] = field(repr=False)  # `Dataset.fingerprints` of the training clips

    def predict(
        self,
        audio: Audio,
        rate_hz: int | None = None,
        *,
        all_scores: bool = False,
        channel: int | None = None,
        expansion: float | None = None,
    ) -> pd.DataFrame:
        """The top label of each recording, taken whole.

        Parameters
        ----------
        audio
            A file, a folder, an array of samples at `rate_hz`, or a list of these.
        all_scores
            Add a column `score:LABEL` for every class.
        channel, expansion
            As for `tymbal.read_data`. The channel is by default the one that the model was trained on.

        Returns
        -------
        DataFrame
            `file`, `label` and `score`, a calibrated probability, indexed by position in the input.
            Unreadable files get no row; they are logged, and listed in `attrs["unreadable"]`.
        """
        hears = Decode() in upstream([self.output])
        clips = clips_in(audio, rate_hz, images=not hears, channel=channel or self.info["channel"], expansion=expansion)
        with Runner(cached=False) as runner:
            steps = [self.output, Rate(sound=Decode())] if hears else [self.output]
            (scores, *rates), failures = runner.attempt(steps, clips, "Predicting")
        places = [place for place in range(len(clips)) if place not in failures]
        scores = scores.reshape(len(places), len(self.classes))
        for heard in rates:
            read, (rates_hz, repairs) = [clips[place] for place in places], heard.reshape(-1, 2).T
            report_repairs(read, repairs)
            self._warn_of_low_rates(read, rates_hz)
        columns = {
            "file": [clips[place].name for place in places],
            "label": np.array(self.classes)[scores.argmax(axis=1)],
            "score": scores.max(axis=1),
        }
        if all_scores:
            columns |= {f"score:{name}": column for name, column in zip(self.classes, scores.T, strict=True)}
        frame = pd.DataFrame(columns, index=places)
        frame.attrs["unreadable"] = report_failures({clips[place].name: error for place, error in failures.items()})
        return frame

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as one self-contained file, which is replaced whole or not at all."""
        tensors = encode(self.output, {"classes": self.classes, "info": self.info, "seen": self.seen})
        with replacing(Path(path)) as temporary:
            temporary.write_bytes(safetensors.numpy.save(tensors))

    def _warn_of_low_rates(self, clips: list[Clip], rates_hz: NDArray[Any]) -> None:
        low = np.flatnonzero(rates_hz < 0.9 * self.info["lowest_rate_hz"])
        if len(low):
            log.warning(
                f"{count(len(low), 'recording')}, starting with {clips[low[0]].name} ({rates_hz[low[0]]} Hz), "
                f"cannot hold the model's band, which it learned at {self.info['lowest_rate_hz']} Hz or more. "
                "The labels may be wrong. If the recordings are time-expanded, pass --expansion."
            )


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model file. It needs no network and no PyTorch, and cannot run code."""
    if not Path(path).is_file():
        raise ModelError(f"{path}: no such file. Give the .tymbal file that `tymbal train` wrote.")
    try:
        output, extras = decode(safetensors.numpy.load_file(path))
        return Model(extras["classes"], extras["info"], output, extras["seen"])
    except OSError as error:
        raise ModelError(f"{path}: cannot be opened ({error}). Check its permissions.") from error
    except (safetensors.SafetensorError, TypeError, KeyError) as error:
        raise ModelError(
            f"{path}: not a tymbal model, or only part of one. Give the file that `tymbal train` wrote."
        ) from error
    except ModelError as error:
        raise ModelError(f"{path}: {error}. Copy the file again, upgrade tymbal, or train anew.") from error
