"""Telling which labels, groups or folds are one name, spelt in several ways."""

import unicodedata
from collections import Counter

from tymbal._common.wording import Report

_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))


def merge_spellings(
    names: list[str], what: str, report: Report, keep_case: bool = False, *, are_labels: bool = True
) -> list[str]:
    """Give names that differ only in case, spacing or Unicode form their commonest spelling.

    Labels with a single letter keep their case, as it tells syllables apart.

    >>> merge_spellings(["Owl", "Owl", "owl", "a", "A", "b2", "B2"], "", lambda message: None)
    ['Owl', 'Owl', 'Owl', 'a', 'A', 'b2', 'B2']
    """
    spellings: dict[str, list[str]] = {}
    for name, _ in Counter(names).most_common():
        cased = keep_case or (are_labels and sum(map(str.isalpha, _tidy(name))) == 1)
        key = "".join(unicodedata.normalize("NFKC", _tidy(name) if cased else _tidy(name).casefold()).split())
        spellings.setdefault(key, []).append(name)
    chosen = {}
    for alike in spellings.values():
        spelling = _tidy(alike[0])
        chosen.update(dict.fromkeys(alike, spelling))
        if len(alike) > 1:
            cure = "" if keep_case else " If case tells them apart, give --keep-case."
            report(
                f"{what} {' and '.join(map(repr, alike))} differ only in case, spacing or Unicode form. "
                f"Read them all as {spelling!r}.{cure}"
            )
    return [chosen[name] for name in names]


def _tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name.translate(_INVISIBLE)).split())
