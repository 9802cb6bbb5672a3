"""The label files that are not tables: those that are read, and those that are only named."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tymbal._common.errors import DataError
from tymbal.data.annotations import Annotations
from tymbal.data.formats import avianz, batdetect2, guesses, notmat, praat, soundevent
from tymbal.data.formats.documents import NotRead
from tymbal.data.tables import TABLE_SUFFIXES, decode, read_bytes

_IN_JSON = {"AviaNZ": avianz, "batdetect2": batdetect2, "soundevent": soundevent}
_AS_TABLE = "Export a CSV with the columns file, start, end and label."
# Each is known by its suffix and by something in its first bytes.
_NOT_READ = [
    (".svl", rb"", "a Sonic Visualiser layer", "Export it as CSV, and name its columns start, end and label."),
    (".sv", rb"^BZh|<sv>", "a Sonic Visualiser session", "Export the layer as CSV, with columns start, end and label."),
    (".eaf", rb"", "an ELAN file", "Export it as a Praat TextGrid."),
    (".aup", rb"", "an Audacity project", "Export its labels."),
    (".aup3", rb"", "an Audacity project", "Export its labels."),
    (".textgrid", rb"^ooBinaryFile|chronological", "a binary or chronological TextGrid", "Save it as a text file."),
    (".jams", rb"", "a JAMS file", _AS_TABLE),
    (".pgdf", rb"", "one of PAMGuard's binary files", _AS_TABLE),
    (".xml", rb"<Sequences>", "a BirdsongRecognition file", "Convert it to crowsetta's generic table."),
    (".json", rb'"from_name"|"file_upload"', "a Label Studio export", _AS_TABLE),
    (".json", rb'"project":.*"pid"', "a VIA project", _AS_TABLE),
    (".mat", rb"^MATLAB", "a MATLAB file, as from DeepSqueak", _AS_TABLE),
    (".xls", rb"^\xd0\xcf", "an old Excel workbook", "Save it as xlsx or CSV."),
    (".ods", rb"", "an OpenDocument spreadsheet", "Save it as xlsx or CSV."),
    (".numbers", rb"", "a Numbers spreadsheet", "Export it as xlsx or CSV."),
    (".parquet", rb"", "a Parquet table", "Save it as CSV, or give it as a data frame in Python."),
]
_HEAD_BYTES = 2**14
# Files of these kinds lie beside recordings for many reasons, so they are no sign of labels.
GENERAL_SUFFIXES = (".json", ".data", ".xml", ".mat", ".xls", ".ods", ".numbers", ".parquet", ".aup", ".aup3")
LABEL_SUFFIXES = tuple(dict.fromkeys([*TABLE_SUFFIXES, *GENERAL_SUFFIXES, *(row[0] for row in _NOT_READ)]))


def read_document(path: Path, encoding: str | None, label_column: str | None) -> Annotations | None:
    """The events of a label file that is not a table, with the recordings as it names them. None for a table."""
    name, lower, head = str(path), path.name.lower(), read_bytes(path, _HEAD_BYTES).replace(b"\0", b"")  # as in UTF-16
    if lower.endswith(".not.mat"):
        return _guarded("evsonganaly", notmat.read, name, read_bytes(path), label_column)
    for suffix, sign, what, cure in _NOT_READ:
        if lower.endswith(suffix) and re.search(sign, head, re.DOTALL):
            raise NotRead(f"{path}: this is {what}, which tymbal does not read. {cure}")
    if lower.endswith(".textgrid") or b'"ooTextFile' in head[:50]:
        if not praat.fits(text := decode(path, read_bytes(path), encoding)):
            raise DataError(f"{path}: this is no Praat TextGrid. Save it from Praat as a text file.")
        return _guarded("Praat", praat.read, name, text, label_column)
    if lower.endswith((".json", ".data", ".xml")):
        try:
            content = None if lower.endswith(".xml") else json.loads(decode(path, read_bytes(path), encoding))
        except (ValueError, RecursionError) as error:
            kind = DataError if re.search(rb'"(Operator|annotation|collection_type)"', head) else NotRead
            raise kind(f"{path}: it is damaged, or is not JSON ({str(error)[:80]}). Save it again.") from None
        for program, reader in _IN_JSON.items():
            if reader.fits(content):
                return _guarded(program, reader.read, name, content, label_column)
        raise NotRead(f"{path}: this is not from AviaNZ, batdetect2, Whombat or soundevent. {_AS_TABLE}")
    return None


def holds_labels(path: Path) -> bool:
    """Whether a file is a table, or is in another format that is meant for labels."""
    if not path.name.lower().endswith(GENERAL_SUFFIXES):
        return path.name.lower().endswith(LABEL_SUFFIXES)
    try:
        return read_document(path, None, None) is not None
    except DataError as error:
        return not isinstance(error, NotRead)


def _guarded(
    program: str, read: Callable[[str, Any, str | None], Annotations], name: str, content: Any, label_column: str | None
) -> Annotations:
    """The readers take a file's structure on trust, and any fault in it is explained here."""
    try:
        found = read(name, content, label_column)
    except DataError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        raise DataError(f"{name}: this {program} file is damaged ({repr(error)[:80]}). Save it again.") from None
    guesses.strip_scores(found)
    return found
