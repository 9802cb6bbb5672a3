"""The recipes by name."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from tymbal._common.errors import RecipeError, no_such
from tymbal._common.extras import PYTORCH, lacking
from tymbal._common.progress import log
from tymbal.models.recipes.best import best
from tymbal.models.recipes.events import events
from tymbal.models.recipes.fast import fast
from tymbal.models.recipes.nanni2020 import nanni2020
from tymbal.models.recipes.options import as_arguments, as_text, options_of
from tymbal.models.recipes.plan import Plan
from tymbal.models.recipes.xie2023 import xie2023
from tymbal.nets.encoders import Encoder, find_encoder

Encoders: TypeAlias = "Encoder | str | os.PathLike[str] | Sequence[Encoder | str | os.PathLike[str]]"


@dataclass(frozen=True)
class Row:
    """A recipe's function, and what it accepts."""

    build: Callable[..., Plan]
    timed_events: bool = False  # it learns from whole recordings with timed events
    cut_calls: bool = False  # it learns from those too, once their calls are cut out as clips
    several_labels: bool = False  # clips with several labels, or with only the classes that they lack
    encoders: bool = False
    quick: bool = False  # it trains no network, so one more fold costs little once the features are computed
    warning: str = ""  # said before a run, if the recipe is known to be very costly
    needs: tuple[str, ...] = ()  # packages that the plain install lacks


_PAPER_WARNING = "On a CPU this recipe can take hours, and gigabytes of cache."
_TRAINING = (*PYTORCH, "sklearn")
RECIPES = {
    "fast": Row(fast, cut_calls=True, several_labels=True, encoders=True, quick=True),
    "best": Row(best, cut_calls=True, several_labels=True, encoders=True, quick=True),
    "events": Row(events, timed_events=True, several_labels=True, encoders=True, needs=_TRAINING),
    "nanni2020": Row(nanni2020, warning=_PAPER_WARNING, needs=_TRAINING),
    "xie2023": Row(xie2023, warning=_PAPER_WARNING, needs=_TRAINING),
}


def default_recipe(timed: bool) -> str:
    return "events" if timed else "fast"


class Recipe:
    """A recipe with its options checked and its audio encoders found."""

    def __init__(self, name: str = "fast", options: Mapping[str, Any] | None = None, encoders: Encoders = ()) -> None:
        if name not in RECIPES:
            raise RecipeError(no_such("recipe", str(name), RECIPES))
        self.name, self.row = name, RECIPES[name]
        known = options_of(self.row.build)
        self.options = {}
        for key, value in (options or {}).items():
            if key not in known:
                raise RecipeError(f"Recipe {name}: {no_such('option', key, known)}")
            self.options[key] = known[key].parse(value)
        if encoders and not self.row.encoders:
            others = " or ".join(other for other, row in RECIPES.items() if row.encoders)
            raise RecipeError(f"The recipe {name} takes no encoder. Use {others}.")
        listed = [encoders] if isinstance(encoders, Encoder | str | os.PathLike) else encoders
        self.encoders = [find_encoder(encoder) for encoder in listed]

    @property
    def lacks(self) -> str:
        """What to install before this recipe can be fitted, as a sentence; empty if all is here."""
        return lacking(self.row.needs, f"The recipe {self.name}")

    def require_suits(self, timed: bool, marked: bool) -> None:
        """Refuse timed events, or clips with other than one label each, unless the recipe learns from them.

        Refuse too if this install cannot fit it.
        """
        if timed and not (self.row.timed_events or self.row.cut_calls):
            raise RecipeError(
                f"The recipe {self.name} classifies clips, but rows with times are events in continuous recordings. "
                f"Use the recipe {default_recipe(timed)}, or pass --clips (clips=True) for just those spans."
            )
        if marked and not self.row.several_labels:
            others = " or ".join(other for other, row in RECIPES.items() if row.several_labels)
            raise RecipeError(
                f"The recipe {self.name} needs one label for each clip, but some have several or say only what they "
                f"are not. Use {others}."
            )
        if advice := self.lacks:
            other = default_recipe(timed=False)
            offer = "learns from the marked calls too, but finds fewer of them" if timed else "is installed"
            raise RecipeError(f'{advice}\nOr pass --recipe {other} (recipe="{other}"), which {offer}.')

    def plan(self, clips: pd.DataFrame) -> Plan:
        """The graph for these training clips, which are rows of `Dataset.table`."""
        return self.row.build(clips, *self.encoders, **as_arguments(self.row.build, self.options))

    def announce(self, plan: Plan) -> None:
        """Say what the recipe chose and, beforehand, whether the run may be very long."""
        choices = " ".join(f"{name}={as_text(value)}" for name, value in plan.choices.items())
        log.info(f"Recipe {self.name} uses {choices} (change any with --set).")
        for note in plan.notes:
            log.warning(note)
        if self.row.warning:
            log.warning(f"{self.row.warning} If it is interrupted, the same command carries on from the cache.")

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
    rows = [Recipe(name).row for name in names]
    known = [options_of(row.build) for row in rows]
    # What no recipe takes is passed to all of them, so that the first one raises the error.
    unknown = {key for key in options if not any(key in own for own in known)}
    return [
        Recipe(
            name,
            {key: value for key, value in options.items() if key in own or key in unknown},
            encoders if row.encoders or not any(other.encoders for other in rows) else (),
        )
        for name, row, own in zip(names, rows, known, strict=True)
    ]


def list_recipes() -> pd.DataFrame:
    """Every recipe's options: a row for each, with `recipe`, `about`, `option`, `default` and `meaning`."""
    rows = [
        (name, (row.build.__doc__ or "").partition("\n")[0], option.name, as_text(option.default), option.meaning)
        for name, row in RECIPES.items()
        for option in options_of(row.build).values()
    ]
    return pd.DataFrame(rows, columns=["recipe", "about", "option", "default", "meaning"])
