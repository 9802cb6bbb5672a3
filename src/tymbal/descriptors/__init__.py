"""Handcrafted descriptors: plain functions from an array to a vector. Each is imported on first use."""

import importlib
from typing import Any

_NAMES = {
    "acoustic": ("ssd", "rh", "mvd", "tssd", "trh"),
    "patterns": ("lbp",),
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
