"""The kinds of node that recipes are built from."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Self, dataclass_transform

import numpy as np
import xxhash
from numpy.typing import NDArray

KINDS: dict[str, type["Node"]] = {}  # all that a model file may hold, of the modules imported so far


@dataclass_transform(frozen_default=True, kw_only_default=True, eq_default=False)
class _Frozen:
    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, kw_only=True, eq=False, repr=False)(cls)


class Node(_Frozen):
    """A frozen value that is its own configuration. Fields that hold nodes are its inputs.

    Every subclass is a keyword-only dataclass. Its fields hold numbers, text, bytes, arrays, nodes, or
    tuples of these. Two nodes are equal when all that they depend on is equal.

    A node that models hold states its kind, as in `class Stft(Step, kind="Stft")`. That is its name in model files
    and in keys, and stays when the class is renamed or moved. Other nodes, such as learners, go by their class's name.
    """

    kind: ClassVar[str]
    revision: ClassVar[int] = 1  # raise it whenever the output changes

    def __init_subclass__(cls, kind: str | None = None) -> None:
        super().__init_subclass__()
        cls.kind = kind or cls.__name__
        if kind and KINDS.setdefault(kind, cls) is not cls:
            raise TypeError(f"The kind {kind!r} already belongs to {KINDS[kind]}.")

    @property
    def settings(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def inputs(self) -> tuple["Node", ...]:
        values = (item for value in self.settings.values() for item in _items(value))
        return tuple(value for value in values if isinstance(value, Node))

    @cached_property
    def key(self) -> str:
        """A digest of the node's kind, revision, parameters and inputs."""
        return digest([self.kind, self.revision, self.settings])

    def with_inputs(self, swap: Callable[["Node"], "Node"]) -> Self:
        """A copy in which each input is replaced by `swap(input)`."""

        def swapped(value: Any) -> Any:
            if type(value) is tuple:  # a named tuple is plain data
                return tuple(map(swapped, value))
            return swap(value) if isinstance(value, Node) else value

        if all(swap(node) is node for node in self.inputs):
            return self
        return replace(self, **{name: swapped(value) for name, value in self.settings.items()})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        plain = {name: value for name, value in self.settings.items() if isinstance(value, int | float | str)}
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in plain.items())})"


class Step(Node):
    """A pure function of one clip: `compute` takes its inputs' values, or the clip if it has no inputs."""

    compute: ClassVar[Callable[..., Any]]


class BatchStep(Node):
    """A pure function of its inputs' values for many clips, each stacked with one row for a clip."""

    compute: ClassVar[Callable[..., NDArray[Any]]]


class Bundle(Node):
    """Steps and settings that are saved as one. It computes nothing, and is the input of nothing."""


def digest(value: Any) -> str:
    """A hash of plain data, arrays, bytes and nodes."""
    if isinstance(value, bytes):
        return xxhash.xxh3_128_hexdigest(value)
    if isinstance(value, np.ndarray | np.generic):
        return digest([value.dtype.str, value.shape, value.tobytes()])
    if isinstance(value, Node):
        return value.key
    if not isinstance(value, str | int | float | list | tuple | dict | None):
        raise TypeError(f"A {type(value).__name__} cannot be part of a node.")
    return digest(json.dumps(value, default=digest).encode())


def upstream(roots: Iterable[Node], stop: Callable[[Node], bool] = lambda node: False) -> list[Node]:
    """The roots and all that they depend on, once each, inputs first; `stop` nodes are not looked behind."""
    return list(_visited(roots, stop, {}))


def _visited(nodes: Iterable[Node], stop: Callable[[Node], bool], seen: dict[Node, None]) -> dict[Node, None]:
    for node in nodes:
        if node not in seen:
            _visited(() if stop(node) else node.inputs, stop, seen)[node] = None
    return seen


def _items(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)
