"""Labels from a folder for each class."""

import math
import os
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from tymbal.audio.files import AUDIO_SUFFIXES, IMAGE_SUFFIXES, walk
from tymbal.data.tables import TABLE_SUFFIXES
from tymbal.errors import DataError


def read_folders(folder: Path, report: Callable[[str], None]) -> pd.DataFrame:
    """Label every recording with the top folder that it lies under; images stand in if there is no audio."""
    if not os.access(folder, os.R_OK | os.X_OK):
        raise DataError(f"{folder}: cannot be read. Check its permissions.")
    root = folder.resolve()
    inside = len(str(root / "_")) - 1
    found = list(walk(root, AUDIO_SUFFIXES + IMAGE_SUFFIXES + TABLE_SUFFIXES))
    tables = [file for file in found if file.lower().endswith(TABLE_SUFFIXES) and os.sep not in file[inside:]]
    found = [file for file in found if not file.lower().endswith(TABLE_SUFFIXES)]
    found = [file for file in found if not file.lower().endswith(IMAGE_SUFFIXES)] or found
    files, labels, loose = [], [], []
    for file in found:
        label, nested, _ = file[inside:].partition(os.sep)
        if nested or Path(file).is_dir():
            files.append(file)
            labels.append(label)
        else:
            loose.append(label)

    classes = dict.fromkeys(labels)
    if tables and len(classes) < 2:
        names = " or ".join(str(folder / Path(table).name) for table in tables[:3])
        raise DataError(f"{folder}: it has no folder for each class, but it holds a table. Give {names} instead.")
    if not classes:
        cause = "its recordings are not in class folders" if loose else "no recordings found"
        raise DataError(
            f"{folder}: {cause}. Put each class's recordings in a folder of its own inside this one, "
            "or give a table with the columns file and label."
        )
    for label in classes:
        _check_class_name(folder / label)
    if loose:
        report(f"{folder}: left out {len(loose)} file(s) in no class folder, such as {loose[0]}.")
    if tables:
        report(f"{folder}: took the labels from the folders' names, not from {Path(tables[0]).name}.")
    return pd.DataFrame({"file": files, "label": labels, "start": math.nan, "end": math.nan})


def _check_class_name(folder: Path) -> None:
    name = folder.name.strip()
    if "," in name:
        raise DataError(
            f"{folder}: a comma gives these clips several labels, and a clip can have only one for now. "
            "Move the folder away, or take the comma out of its name if it is one class."
        )
    if name.startswith("-"):
        raise DataError(
            f"{folder}: a leading '-' marks clips that are not {name[1:]!r}, which cannot be trained on yet. "
            "Move them to a folder such as 'background', or take the '-' out of its name if it is a class."
        )
    if not name:
        raise DataError(f"{folder}: the folder's name is blank. Name it after its class.")
