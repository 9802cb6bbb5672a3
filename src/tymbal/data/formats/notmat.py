"""The `.not.mat` files of evsonganaly: onsets and offsets in milliseconds, and a character for each syllable.

MATLAB's format is read here, since a damaged file can crash the interpreter in SciPy's `loadmat`.
"""

import struct
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from tymbal._common.errors import DataError
from tymbal.data.annotations import Annotations, Times
from tymbal.data.formats import documents

_FIELDS = (b"onsets", b"offsets", b"labels")
_UNLABELLED = "-"
_HEADER_BYTES, _MOST_BYTES = 128, 2**24
_ORDERS = {b"\0\1IM": "<", b"\1\0MI": ">"}  # by the header's end, in formats 5 to 7
_MATRIX, _COMPRESSED, _UTF8 = 14, 15, 16
_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
_TYPES |= {17: "u2", 18: "u4"}  # the codes of UTF-16 and UTF-32


def read(name: str, data: bytes, label_column: str | None) -> Annotations:
    if not (order := _ORDERS.get(data[_HEADER_BYTES - 4 : _HEADER_BYTES])):
        raise DataError(f"{name}: it is damaged, or in MATLAB's format 4 or 7.3. Save it again with the option -v7.")
    try:
        variables = dict(_variables(data[_HEADER_BYTES:], order))
    except (struct.error, zlib.error) as error:
        raise ValueError(error) from None
    onsets_ms, offsets_ms, codes = (variables[field] for field in _FIELDS)
    if not len(onsets_ms) == len(offsets_ms) == len(codes):
        raise DataError(
            f"{name}: it has {len(onsets_ms)} onsets, {len(offsets_ms)} offsets and {len(codes)} labels. "
            "Correct it in evsonganaly."
        )
    events = [
        documents.event(name, "", chr(int(code)).strip(_UNLABELLED), onset / 1000, offset / 1000)
        for onset, offset, code in zip(onsets_ms, offsets_ms, codes, strict=True)
    ]
    return Annotations(name, events, eventless=[] if events else [""], times=Times.SHOWN)


def _variables(data: bytes, order: str) -> Iterator[tuple[bytes, list[Any]]]:
    """The values of each of the `_FIELDS`, with characters as their codes."""
    for kind, body in _elements(data, order):
        if kind == _COMPRESSED:
            kind, body = next(_elements(zlib.decompressobj().decompress(body, _MOST_BYTES), order), (0, b""))
        parts = _elements(body if kind == _MATRIX else b"", order)
        _flags, _shape, (_, name), (kind, values) = (next(parts, (_UTF8, b"")) for _ in range(4))
        if name in _FIELDS and kind == _UTF8:
            yield name, [*map(ord, values.decode())]
        elif name in _FIELDS:
            yield name, np.frombuffer(values, order + _TYPES[kind]).tolist()


def _elements(data: bytes, order: str) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at < len(data):
        kind, size = struct.unpack_from(f"{order}II", data, at)
        if kind >> 16:  # a small element has its size and its data within the tag
            yield kind & 0xFFFF, data[at + 4 : at + 4 + (kind >> 16)]
            at += 8
        else:
            yield kind, data[at + 8 : at + 8 + size]
            at += 8 + size + (0 if kind == _COMPRESSED else -size % 8)
