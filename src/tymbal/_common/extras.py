"""What the plain install leaves out, and how to get it."""

import sys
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

    The command names this Python, whose pip has tymbal already, however that was installed, and adds only the extra.

    >>> print(how_to_install("torch.nn"))  # doctest: +ELLIPSIS
    This needs PyTorch, from the extra `train`. Run: ... -m pip install "tymbal[train]"
    """
    package = (module or "").partition(".")[0]
    if not (extra := _EXTRAS.get(package)):
        return ""
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    command = f'{python} -m pip install "tymbal[{extra}]"'
    return f"{subject} needs {_TITLES.get(package, package)}, from the extra `{extra}`. Run: {command}"


def lacking(packages: Iterable[str], subject: str) -> str:
    """How to install the first of these packages that is missing, if any is. None is imported."""
    return next((how_to_install(package, subject) for package in packages if find_spec(package) is None), "")
