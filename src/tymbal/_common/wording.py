"""The wording that messages share."""

from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import PurePath

Report = Callable[[str], None]  # is told of what was repaired, assumed or left out
_NAMED = 8


def ignore(message: str) -> None:
    """The `Report` of a caller that wants none."""


def count(number: int, noun: str) -> str:
    """A number with its noun.

    >>> count(1, "clip"), count(1200, "class")
    ('1 clip', '1,200 classes')
    """
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith(("s", "x", "ch")) else "s")


def some(names: Iterable[object]) -> str:
    """The first few names.

    >>> some("abcdefghij")
    'a, b, c, d, e, f, g, h and 2 more'
    """
    listed = list(map(str, names))
    return ", ".join(listed[:_NAMED]) + (f" and {len(listed) - _NAMED:,} more" if len(listed) > _NAMED else "")


def named_apart(names: Iterable[str]) -> list[str]:
    """The names, with a number after each that repeats one, in any case.

    >>> named_apart(["a", "b", "A"])
    ['a', 'b', 'A (2)']
    """
    turns: Counter[str] = Counter()
    apart = []
    for name in names:
        turns[name.casefold()] += 1
        apart.append(name if turns[name.casefold()] == 1 else f"{name} ({turns[name.casefold()]})")
    return apart


def short_path(name: str) -> str:
    """A file's name with its folder's."""
    return str(PurePath(*PurePath(name).parts[-2:]))
