"""The recipes by name."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd

from tymbal.errors import RecipeError, no_such
from tymbal.recipes.fast import fast
from tymbal.recipes.nanni2020 import nanni2020
from tymbal.recipes.options import as_text, options_of
from tymbal.recipes.plan import Plan

RECIPES: dict[str, Callable[..., Plan]] = {"fast": fast, "nanni2020": nanni2020}


class Recipe:
    """A recipe with its options checked."""

    def __init__(self, name: str = "fast", options: Mapping[str, Any] | None = None) -> None:
        if name not in RECIPES:
            raise RecipeError(no_such("recipe", name, RECIPES))
        known = options_of(RECIPES[name])
        self.name = name
        self.options = {}
        for key, value in (options or {}).items():
            if key not in known:
                raise RecipeError(f"Recipe {name}: {no_such('option', key, known)}")
            self.options[key] = known[key].parse(value)

    def plan(self, clips: pd.DataFrame) -> Plan:
        """The graph for these training clips, which are rows of `Dataset.table`."""
        return RECIPES[self.name](clips, **self.options)

    def __str__(self) -> str:
        return " ".join([self.name, *(f"{key}={as_text(value)}" for key, value in self.options.items())])


def recipes_sharing(names: Sequence[str], options: Mapping[str, Any]) -> list[Recipe]:
    """The named recipes, each with those of the options that it has. An option that none has is an error."""
    known = [options_of(RECIPES[Recipe(name).name]) for name in names]
    strays = {key for key in options if not any(key in own for own in known)}
    return [
        Recipe(name, {key: value for key, value in options.items() if key in own or key in strays})
        for name, own in zip(names, known, strict=True)
    ]


def list_recipes() -> pd.DataFrame:
    """Every recipe's options: a row for each, with `recipe`, `about`, `option`, `default` and `meaning`."""
    rows = [
        (name, (inspect.getdoc(function) or "").partition("\n")[0], option.name, as_text(option.default), option.meaning)
        for name, function in RECIPES.items()
        for option in options_of(function).values()
    ]
    return pd.DataFrame(rows, columns=["recipe", "about", "option", "default", "meaning"])
