"""The recipes by name."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from tymbal.errors import RecipeError, no_such
from tymbal.nets.encoders import Encoder, find_encoder
from tymbal.recipes.best import best
from tymbal.recipes.events import events
from tymbal.recipes.fast import fast
from tymbal.recipes.nanni2020 import nanni2020
from tymbal.recipes.options import as_text, options_of
from tymbal.recipes.plan import Plan
from tymbal.recipes.xie2023 import xie2023

Encoders: TypeAlias = "Encoder | str | os.PathLike[str] | Sequence[Encoder | str | os.PathLike[str]]"
_FUNCTIONS: list[Callable[..., Plan]] = [fast, best, events, nanni2020, xie2023]
RECIPES = {function.__name__: function for function in _FUNCTIONS}
_FOR_EVENTS = ("events",)
_FOR_SEVERAL_LABELS = ("fast", "best", "events")


def default_recipe(timed: bool) -> str:
    return "events" if timed else "fast"


class Recipe:
    """A recipe with its options checked and its audio encoders found."""

    def __init__(self, name: str = "fast", options: Mapping[str, Any] | None = None, encoders: Encoders = ()) -> None:
        if name not in RECIPES:
            raise RecipeError(no_such("recipe", str(name), RECIPES))
        known = options_of(RECIPES[name])
        self.name = name
        self.options = {}
        for key, value in (options or {}).items():
            if key not in known:
                raise RecipeError(f"Recipe {name}: {no_such('option', key, known)}")
            self.options[key] = known[key].parse(value)
        if encoders and not _takes_encoders(name):
            raise RecipeError(
                f"The recipe {name} takes no encoder. Use {' or '.join(filter(_takes_encoders, RECIPES))}."
            )
        listed = [encoders] if isinstance(encoders, Encoder | str | os.PathLike) else encoders
        self.encoders = [find_encoder(encoder) for encoder in listed]

    def require_suits(self, timed: bool, marked: bool) -> None:
        """Refuse timed events, or clips with other than one label each, unless the recipe learns from them."""
        if timed and self.name not in _FOR_EVENTS:
            raise RecipeError(
                f"The recipe {self.name} classifies clips, but rows with times are events in continuous recordings. "
                f"Use the recipe {default_recipe(timed)}, or pass --clips (clips=True) for just those spans."
            )
        if marked and self.name not in _FOR_SEVERAL_LABELS:
            raise RecipeError(
                f"The recipe {self.name} needs one label for each clip, but some have several or say only what they "
                f"are not. Use {' or '.join(_FOR_SEVERAL_LABELS)}."
            )

    def plan(self, clips: pd.DataFrame) -> Plan:
        """The graph for these training clips, which are rows of `Dataset.table`."""
        return RECIPES[self.name](clips, *self.encoders, **self.options)

    def __str__(self) -> str:
        options = [
            f"{key}={as_text(value.name if isinstance(value, Path) else value)}" for key, value in self.options.items()
        ]
        return " ".join([self.name, *options, *(f"with {Path(encoder.file).name}" for encoder in self.encoders)])


def as_recipe(
    recipe: Recipe | str | None, options: Mapping[str, Any] | None, encoders: Encoders, timed: bool
) -> Recipe:
    """The recipe that a call's arguments describe; by default the one for its kind of data."""
    if not isinstance(recipe, Recipe):
        return Recipe(recipe or default_recipe(timed), options, encoders)
    if options or encoders:
        raise RecipeError("A Recipe brings its own options and encoders. Give them to it, or give the recipe's name.")
    return recipe


def recipes_sharing(names: Sequence[str], options: Mapping[str, Any], encoders: Encoders) -> list[Recipe]:
    """The named recipes, each with the options and encoders that it takes. One that none takes is an error."""
    known = [options_of(RECIPES[Recipe(name).name]) for name in names]
    strays = {key for key in options if not any(key in own for own in known)}
    return [
        Recipe(
            name,
            {key: value for key, value in options.items() if key in own or key in strays},
            encoders if _takes_encoders(name) or not any(map(_takes_encoders, names)) else (),
        )
        for name, own in zip(names, known, strict=True)
    ]


def list_recipes() -> pd.DataFrame:
    """Every recipe's options: a row for each, with `recipe`, `about`, `option`, `default` and `meaning`."""
    rows = [
        (
            name,
            (inspect.getdoc(function) or "").partition("\n")[0],
            option.name,
            as_text(option.default),
            option.meaning,
        )
        for name, function in RECIPES.items()
        for option in options_of(function).values()
    ]
    return pd.DataFrame(rows, columns=["recipe", "about", "option", "default", "meaning"])


def _takes_encoders(name: str) -> bool:
    return "encoders" in inspect.signature(RECIPES[name]).parameters
