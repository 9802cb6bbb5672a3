"""What the plain install leaves out, and how to get it."""

from collections.abc import Iterable
from importlib.util import find_spec

PYTORCH = ("torch", "torchvision", "timm")
_EXTRAS = {
    "ai_edge_litert": "tflite",
    "dask": "cluster",
    "distributed": "cluster",
    "pyarrow": "parquet",
} | dict.fromkeys(["matplotlib", "sklearn", *PYTORCH], "train")
_TITLES = {"sklearn": "scikit-learn", "torch": "PyTorch"}


def how_to_install(module: str | None, subject: str = "This") -> str:
    """What to tell a user who lacks this module; nothing if no extra has it.

    >>> print(how_to_install("torch.nn"))
    This needs PyTorch, from the extra `train`. In tymbal's folder, run: pip install ".[train]"
    """
    package = (module or "").partition(".")[0]
    if not (extra := _EXTRAS.get(package)):
        return ""
    title, command = _TITLES.get(package, package), f'pip install ".[{extra}]"'
    return f"{subject} needs {title}, from the extra `{extra}`. In tymbal's folder, run: {command}"


def lacking(packages: Iterable[str], subject: str) -> str:
    """How to install the first of these packages that is missing, if any is. None is imported."""
    return next((how_to_install(package, subject) for package in packages if find_spec(package) is None), "")
