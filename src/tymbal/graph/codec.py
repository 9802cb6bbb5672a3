"""A graph as one safetensors file: nodes in JSON, numbers and ONNX as tensors. Nothing is pickled."""

import json
import math
import os
import types
import typing
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors
from numpy.typing import NDArray

from tymbal._common.errors import ModelError
from tymbal.graph.migrations import Index, format_version, migrate
from tymbal.graph.node import KINDS, BatchStep, Bundle, Node, Step, digest, upstream
from tymbal.nets.vetting import check_network

_INDEX = "tymbal"
_INDEX_DIGEST = "tymbal.digest"
MODEL_MARK = rb'(?s)\A.{8}\{.*"tymbal\.digest":'  # a regular expression that finds it in a file's header
_FOREIGN = "it holds tensors, but no tymbal model"

MAX_MODEL_BYTES = 2**33
MAX_JSON_BYTES = 2**23
_MAX_NODES = 20_000  # also limits the paths from the clip to any one node, since each path can enlarge a value
_MAX_DEPTH = 100
_MAX_REUSE = 64  # references to each stored byte, on average, so that a small file cannot fill the memory
# What a numeric setting may be, by its name, or by its step's name and its own. Every recipe must stay within these.
_RANGES: dict[str, tuple[float, float]] = {
    "rate_hz": (1, 2**22),
    **dict.fromkeys(["window", "n_fft", "averaging"], (2, 2**18)),
    **dict.fromkeys(["hop", "count"], (1, 2**20)),
    **dict.fromkeys(["length", "Embed.window", "Rescore.window"], (1, 2**24)),
    **dict.fromkeys(["bands", "side_px", "zones"], (1, 2**11)),
    **dict.fromkeys(["rows", "columns"], (1, 2**14)),
    **dict.fromkeys(["fmin_hz", "fmax_hz", "knee_hz"], (0, math.inf)),
    **dict.fromkeys(["hop_s", "window_s"], (5e-7, 1000)),
    "overlap": (0, 1),
    "speed": (2**-10, 2**10),
    "semitones": (-48, 48),
}
_ANY_INTEGER = (-(2**24), 2**24)
_MAX_HOPS = 2**14  # in a step that has both a length and a hop


def read_tensors(path: str | os.PathLike[str]) -> dict[str, NDArray[Any]]:
    """A model file's tensors, for `decode`. One that is too large, or is not ours, is refused unread."""
    with Path(path).open("rb") as file:
        header_bytes, size = int.from_bytes(file.read(8), "little"), file.seek(0, os.SEEK_END)
    if size > MAX_MODEL_BYTES:
        raise ModelError(f"it is {size / 2**30:,.1f} GiB; the limit for a model is {MAX_MODEL_BYTES >> 30} GiB")
    try:
        if header_bytes > MAX_JSON_BYTES:
            raise ValueError("its header is too long")
        with safetensors.safe_open(path, "numpy") as tensors:
            if _INDEX not in (names := tensors.keys()):
                raise ModelError(_FOREIGN)
            return {name: tensors.get_tensor(name) for name in names}
    except (safetensors.SafetensorError, AttributeError, TypeError, ValueError) as error:  # the rest: odd tensors
        raise ModelError("it is not a tymbal model, or is only part of one") from error


def encode(root: Node, extras: Mapping[str, Any], given: Sequence[Node] = ()) -> dict[str, NDArray[Any]]:
    """The tensors that hold `root`, all that it depends on, and further plain data or arrays.

    The `given` nodes are only referred to, and must be given to `decode` as well.
    """
    own = [node for node in upstream([root], stop=given.__contains__) if node not in given]
    places = {node: place for place, node in enumerate([*given, *own])}
    tensors: dict[str, NDArray[Any]] = {}

    def reference(value: Node | bytes | NDArray[Any] | np.generic) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, Node):
            return {"$node": places[value]}
        tensor = np.frombuffer(value, np.uint8) if isinstance(value, bytes) else np.ascontiguousarray(value)
        tensors[name := digest(tensor)] = tensor
        return {"$bytes" if isinstance(value, bytes) else "$array": name}

    nodes = [{"kind": n.kind, "revision": n.revision, "settings": n.settings} for n in own]
    index = json.dumps({"format": format_version(), "nodes": nodes, "extras": extras}, default=reference)
    return tensors | {_INDEX: _as_tensor(index), _INDEX_DIGEST: _as_tensor(digest(index))}


def decode(tensors: Mapping[str, NDArray[Any]], given: Sequence[Node] = ()) -> tuple[Node, dict[str, Any]]:
    """The root and extras that `encode` was given.

    Only steps that tymbal defines can come out, with settings of the annotated types and of a sane size.
    A setting of type `bytes` must be a network. The extras are the caller's to check, with `conforms`.
    """
    nodes = list(given)
    budget_bytes = _MAX_REUSE * (2**20 + sum(tensor.nbytes for tensor in tensors.values()))

    @cache
    def checked(name: str, as_bytes: bool) -> bytes | NDArray[Any]:
        if digest(tensors[name]) != name:
            raise ModelError("its numbers are damaged")
        if not as_bytes:
            return tensors[name]
        check_network(network := tensors[name].tobytes())
        return network

    def restore(value: Any) -> Any:
        nonlocal budget_bytes
        match value:
            case {"$node": int(place)} if place >= 0:
                return nodes[place]
            case {"$array": str(name)} | {"$bytes": str(name)}:
                if (budget_bytes := budget_bytes - tensors[name].nbytes) < 0:
                    raise ModelError("its graph is too large")
                return checked(name, "$bytes" in value)
            case dict():
                return {name: restore(item) for name, item in value.items()}
            case list():
                return tuple(map(restore, value))
        return value

    with _reading_index():
        index = migrate(_stored_index(tensors))
        for entry in index["nodes"]:
            kind = KINDS.get(entry["kind"], Node)
            runs = issubclass(kind, Bundle) or (issubclass(kind, Step | BatchStep) and hasattr(kind, "compute"))
            if not runs or kind.revision != entry["revision"]:
                step = f"{entry['kind']} {entry['revision']}"
                older = runs and entry["revision"] < kind.revision
                maker = "an older tymbal, so the model must be trained again" if older else "a newer tymbal"
                raise ModelError(f"its step {step[:60]!r} comes from {maker}")
            nodes.append(kind(**restore(entry["settings"])))
            _check_settings(nodes[-1])
        _check_graph(nodes[len(given) :])
        return nodes[-1], dict(restore(index["extras"]))


def format_and_id(tensors: Mapping[str, NDArray[Any]]) -> tuple[int, str]:
    """The format in which a model was stored, and its id.

    A file that states no id has the key that its root had in format 1. Surveys hold that key, so it is worked out
    from the index as it was stored, and must not follow any change to `Node.key`.
    """
    keys: list[str] = []
    network_digest = cache(lambda name: digest(tensors[name].tobytes()))

    def keyed(value: Any) -> Any:
        match value:
            case {"$node": place}:
                return keys[place]
            case {"$array": name}:
                return name
            case {"$bytes": name}:
                return network_digest(name)
            case list():
                return [*map(keyed, value)]
        return value

    with _reading_index():
        index = _stored_index(tensors)
        if "id" in index["extras"]:
            return index["format"], index["extras"]["id"]
        for entry in index["nodes"]:
            settings = {name: keyed(value) for name, value in entry["settings"].items()}
            keys.append(digest(json.dumps([entry["kind"], entry["revision"], settings]).encode()))
        return index["format"], keys[-1]


def conforms(value: Any, annotation: Any) -> bool:
    """Whether a decoded value has this type. An array need only hold the right kind of number.

    >>> conforms(("owl", "wren"), tuple[str, ...]), conforms(3, float | None), conforms(True, int)
    (True, True, False)
    """
    origin, parts = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if hasattr(origin, "__value__"):  # an alias made by `type`, as `NDArray` is from NumPy 2.5
        return conforms(value, origin.__value__[parts] if parts else origin.__value__)
    if origin in (types.UnionType, typing.Union):
        return any(conforms(value, part) for part in parts)
    if origin is Literal:
        return any(type(value) is type(part) and value == part for part in parts)
    if origin is tuple and parts and type(value) is tuple:
        parts = parts[:1] * len(value) if parts[-1] is ... else parts
        return len(value) == len(parts) and all(map(conforms, value, parts))
    if origin is np.ndarray and isinstance(value, np.ndarray):
        scalar = typing.get_args(parts[1])[0] if parts else Any
        kinds = np.dtype(scalar).kind if scalar in np.sctypeDict.values() else "biuf"
        return value.dtype.kind in kinds
    if origin is float:
        return type(value) in (int, float) and not math.isnan(value)
    if origin is int:
        return type(value) is int
    return origin is Any or isinstance(value, origin)


def _stored_index(tensors: Mapping[str, NDArray[Any]]) -> Index:
    if _INDEX not in tensors:
        raise ModelError(_FOREIGN)
    if tensors[_INDEX].nbytes > MAX_JSON_BYTES:
        raise ModelError("its index is too large")
    text = tensors[_INDEX].tobytes().decode()
    if digest(text).encode() != tensors[_INDEX_DIGEST].tobytes():
        raise ModelError("its index is damaged")
    index: Index = json.loads(text)
    if len(index["nodes"]) > _MAX_NODES:
        raise ModelError("its graph is too large")
    return index


@contextmanager
def _reading_index() -> Iterator[None]:
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError, ArithmeticError, RecursionError) as error:
        raise ModelError("its index is damaged") from error


def _check_settings(node: Node) -> None:
    """Refuse settings of another type than the step annotates, or outside `_RANGES`."""
    kind, settings = node.kind, node.settings
    for field in fields(node):
        value = settings[field.name]
        if not conforms(value, field.type):
            raise ModelError(f"its step {kind} has the wrong kind of value for {field.name}")
        bounds = _RANGES.get(f"{kind}.{field.name}") or _RANGES.get(field.name)
        for number in value if type(value) is tuple else (value,):
            least, most = bounds or (_ANY_INTEGER if type(number) is int else (-math.inf, math.inf))
            if type(number) in (int, float) and not least <= number <= most:
                raise ModelError(f"its step {kind} has {field.name}={number:g}, outside {least:g} to {most:g}")
    if "hop" in settings and settings.get("length", 0) > _MAX_HOPS * settings["hop"]:
        raise ModelError(f"its step {kind} has a length of more than {_MAX_HOPS} hops")


def _check_graph(nodes: Sequence[Node]) -> None:
    """Limit the graph's depth and its number of paths. It can have no cycle, as nodes come after their inputs."""
    sizes: dict[int, tuple[int, int]] = {}  # by identity, since a key takes a pass over the node's arrays
    for node in nodes:
        depths, routes = zip(*[sizes.get(id(source), (0, 1)) for source in node.inputs] or [(0, 1)], strict=True)
        sizes[id(node)] = max(depths) + 1, sum(routes)
        if max(depths) >= _MAX_DEPTH or sum(routes) > _MAX_NODES:
            raise ModelError("its graph is too large")
        unusable = BatchStep | Bundle if isinstance(node, Step) else Bundle
        if any(isinstance(source, unusable) for source in node.inputs):
            raise ModelError(f"its step {node.kind} has an input that it cannot take")


def _as_tensor(text: str) -> NDArray[np.uint8]:
    return np.frombuffer(text.encode(), np.uint8)
