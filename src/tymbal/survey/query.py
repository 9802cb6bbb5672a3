"""What a search looks for, kept in its survey so that a later round needs neither the examples' files nor options."""

import json
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tymbal._common.errors import SurveyError
from tymbal._common.files import replacing
from tymbal.audio import Sound
from tymbal.graph.learners.matching import Lesson
from tymbal.survey.copies import Snippet

FILE_NAME = "search.npz"
_FORMAT = 2


class Query(NamedTuple):
    """The examples as the index describes them."""

    index_folder: str  # from the survey's
    top: int
    classes: list[str]
    bands_hz: list[list[float]]  # the bottom, middle and top of each class's calls
    lengths_s: list[float]  # how long each one's usually are
    clear: list[bool]  # whether most of its examples rise above the sound on either side
    examples: list[tuple[str, float, float]]  # the sound, start and end of those that are in the survey's own files
    lessons: list[Lesson]
    snippets: list[Snippet]  # one for each lesson

    def save(self, folder: Path) -> None:
        plain = {name: value for name, value in self._asdict().items() if name not in ("lessons", "snippets")}
        plain["snippets"] = [(sound.rate_hz, *span_s) for sound, *span_s in self.snippets]
        arrays = {"about": np.array(json.dumps(plain | {"format": _FORMAT}))}
        for number, (lesson, snippet) in enumerate(zip(self.lessons, self.snippets, strict=True)):
            arrays |= {f"{number} {part}": array for part, array in enumerate([*lesson[:3], snippet.sound.samples])}
        with replacing(folder / FILE_NAME) as draft, draft.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, folder: Path) -> "Query":
        if not (path := folder / FILE_NAME).is_file():
            raise SurveyError(f"{folder}: this survey has no index of its audio. `tymbal search` makes one that has.")
        try:
            with np.load(path) as arrays:
                about = json.loads(arrays["about"].item())
                if about.pop("format") != _FORMAT:
                    raise ValueError("another version of tymbal wrote it")
                lessons, snippets = [], []
                for number, (rate_hz, *span_s) in enumerate(about.pop("snippets")):
                    points, weights, targets, samples = (arrays[f"{number} {part}"] for part in range(4))
                    lessons.append(Lesson(points, weights, targets))
                    snippets.append(Snippet(Sound(samples, rate_hz), *span_s))
                return cls(**about, lessons=lessons, snippets=snippets)
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise SurveyError(f"{path}: cannot be read ({error}). Run `tymbal search` again.") from error
