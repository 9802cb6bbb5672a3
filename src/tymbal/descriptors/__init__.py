"""Handcrafted descriptors: plain functions from an array to a vector. Each is imported on first use."""

import importlib
from typing import Any

_NAMES = {
    "acoustic": ("ssd", "rh", "mvd", "tssd", "trh"),
    "codebookless": ("clm",),
    "cooccurrence": ("ric_lbp",),
    "extrema": ("letrist",),
    "feature_relations": ("hasc",),
    "learned_filters": ("bsif", "bsif_patches", "learn_bsif_filters"),
    "log_gabor": ("gabor",),
    "pattern_spectra": ("lbp_hf", "lbp_hf_from", "elhf", "elhf_from"),
    "patterns": ("lbp", "ahp"),
    "phase": ("mlpq", "lpq_ensemble"),
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
