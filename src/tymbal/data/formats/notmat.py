"""The `.not.mat` files of evsonganaly: onsets and offsets in milliseconds, and a character for each syllable."""

import io
import warnings

import numpy as np

from tymbal._common.errors import DataError
from tymbal.data.annotations import Annotations, Times
from tymbal.data.formats import documents

_FIELDS = ["onsets", "offsets", "labels"]
_UNLABELLED = "-"


def read(name: str, data: bytes, label_column: str | None) -> Annotations:
    from scipy.io import loadmat

    if data.startswith(b"MATLAB 7.3"):
        raise DataError(f"{name}: MATLAB's format 7.3 is not read. Save it again with the option -v7.")
    try:
        with warnings.catch_warnings(action="ignore"):
            content = loadmat(io.BytesIO(data), variable_names=_FIELDS)
    except Exception as error:  # SciPy has no one error class for a damaged file
        raise ValueError(error) from None
    onsets_ms, offsets_ms, letters = (np.ravel(content[field]).tolist() for field in _FIELDS)
    labels = "".join(letter if isinstance(letter, str) else chr(int(letter)) for letter in letters)
    if not len(onsets_ms) == len(offsets_ms) == len(labels):
        raise DataError(
            f"{name}: it has {len(onsets_ms)} onsets, {len(offsets_ms)} offsets and {len(labels)} labels. "
            "Correct it in evsonganaly."
        )
    events = [
        documents.event(name, "", label.strip(_UNLABELLED), onset / 1000, offset / 1000)
        for onset, offset, label in zip(onsets_ms, offsets_ms, labels, strict=True)
    ]
    return Annotations(name, events, eventless=[] if events else [""], times=Times.SHOWN)
