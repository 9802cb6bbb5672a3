"""A graph as one safetensors file: nodes in JSON, numbers and ONNX as tensors. Nothing is pickled."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tymbal.errors import ModelError
from tymbal.graph.node import KINDS, BatchStep, Node, Step, digest, upstream

FORMAT_VERSION = 1
_INDEX = "tymbal"
_INDEX_DIGEST = "tymbal.digest"
MODEL_MARK = rb'(?s)\A.{8}\{.*"tymbal\.digest":'  # a regular expression that finds it in a file's header


def encode(root: Node, extras: Mapping[str, Any], given: Sequence[Node] = ()) -> dict[str, NDArray[Any]]:
    """The tensors that hold `root`, all that it depends on, and further plain data or arrays.

    The `given` nodes are only referred to, and must be given to `decode` as well.
    """
    own = [node for node in upstream([root], stop=given.__contains__) if node not in given]
    places = {node: place for place, node in enumerate([*given, *own])}
    tensors: dict[str, NDArray[Any]] = {}

    def reference(value: Node | bytes | NDArray[Any]) -> dict[str, Any]:
        if isinstance(value, Node):
            return {"$node": places[value]}
        tensor = np.frombuffer(value, np.uint8) if isinstance(value, bytes) else np.ascontiguousarray(value)
        tensors[name := digest(tensor)] = tensor
        return {"$bytes" if isinstance(value, bytes) else "$array": name}

    nodes = [{"kind": type(n).__name__, "revision": n.revision, "settings": n.settings} for n in own]
    index = json.dumps({"format": FORMAT_VERSION, "nodes": nodes, "extras": extras}, default=reference)
    return tensors | {_INDEX: _as_tensor(index), _INDEX_DIGEST: _as_tensor(digest(index))}


def decode(tensors: Mapping[str, NDArray[Any]], given: Sequence[Node] = ()) -> tuple[Node, dict[str, Any]]:
    """The root and extras that `encode` was given. Only steps that tymbal defines can come out."""
    if _INDEX not in tensors:
        raise ModelError("it holds tensors, but no tymbal model")
    nodes = list(given)

    @cache
    def checked(name: str, as_bytes: bool) -> bytes | NDArray[Any]:
        if digest(tensors[name]) != name:
            raise ModelError("its numbers are damaged")
        return tensors[name].tobytes() if as_bytes else tensors[name]

    def restore(value: Any) -> Any:
        match value:
            case {"$node": int(place)}:
                return nodes[place]
            case {"$array": str(name)} | {"$bytes": str(name)}:
                return checked(name, "$bytes" in value)
            case dict():
                return {name: restore(item) for name, item in value.items()}
            case list():
                return tuple(map(restore, value))
        return value

    try:
        text = tensors[_INDEX].tobytes().decode()
        if digest(text).encode() != tensors[_INDEX_DIGEST].tobytes():
            raise ModelError("its index is damaged")
        index = json.loads(text)
        if index["format"] > FORMAT_VERSION:
            raise ModelError(f"its format, {index['format']}, comes from a newer tymbal")
        for entry in index["nodes"]:
            kind = KINDS.get(entry["kind"], Node)
            if not issubclass(kind, Step | BatchStep) or kind.revision != entry["revision"]:
                raise ModelError(f"its step {entry['kind']} {entry['revision']} comes from a newer tymbal")
            nodes.append(kind(**restore(entry["settings"])))
        return nodes[-1], restore(index["extras"])
    except (LookupError, TypeError, ValueError, RecursionError) as error:
        raise ModelError("its index is damaged") from error


def _as_tensor(text: str) -> NDArray[np.uint8]:
    return np.frombuffer(text.encode(), np.uint8)
