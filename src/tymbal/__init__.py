"""Train a classifier for any animal's sounds from your own labels. Each name is imported on first use."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tymbal import descriptors as descriptors
    from tymbal import dsp as dsp
    from tymbal.audio import Sound as Sound
    from tymbal.classifier import Classifier as Classifier
    from tymbal.dataset import read_data as read_data
    from tymbal.demonstration import demo as demo
    from tymbal.drawing import images as images
    from tymbal.errors import TymbalError as TymbalError
    from tymbal.evaluation.api import compare as compare
    from tymbal.evaluation.api import evaluate as evaluate
    from tymbal.evaluation.ranks import friedman_ranks as friedman_ranks
    from tymbal.evaluation.result import Evaluation as Evaluation
    from tymbal.evaluation.splits import Protocol as Protocol
    from tymbal.exporting import features as features
    from tymbal.inspection import inspect as inspect
    from tymbal.model import Model as Model
    from tymbal.model import load as load
    from tymbal.nets.encoders import Encoder as Encoder
    from tymbal.recipes.registry import Recipe as Recipe
    from tymbal.recipes.registry import list_recipes as list_recipes
    from tymbal.training import train as train

_PACKAGES = ("audio", "descriptors", "dsp")
_HOMES = {
    "Classifier": "classifier",
    "Encoder": "nets.encoders",
    "Evaluation": "evaluation.result",
    "Model": "model",
    "Protocol": "evaluation.splits",
    "Recipe": "recipes.registry",
    "Sound": "audio",
    "TymbalError": "errors",
    "compare": "evaluation.api",
    "demo": "demonstration",
    "evaluate": "evaluation.api",
    "features": "exporting",
    "friedman_ranks": "evaluation.ranks",
    "images": "drawing",
    "inspect": "inspection",
    "list_recipes": "recipes.registry",
    "load": "model",
    "read_data": "dataset",
    "train": "training",
}
__all__ = [*_HOMES, *_PACKAGES]


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return importlib.import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
