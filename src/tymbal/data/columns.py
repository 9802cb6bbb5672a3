"""What the label formats share: finding a table's columns by name, parsing their cells, and making events."""

import itertools
import math
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from tymbal._common.errors import DataError, no_such
from tymbal.data.annotations import Event
from tymbal.data.tables import Table

# Headers are compared in lower case, without spaces or punctuation, and times without their unit.
_SYNONYMS = {
    "file": "filename fname filepath path audio audiofile audiofilename audiopath soundfile soundfiles "
    "wav wavfile recording clip files image",
    "label": "class classname species speciesname speciescode commonname scientificname category annotation "
    "tag tags calltype primarylabel manualid labels",
    "start": "starttime begin begintime onset tstart tmin",
    "end": "endtime stop stoptime offset tend tmax",
    "duration": "",
    "group": "groupid groupname groups",
    "fold": "foldid cvfold kfold folds",
    "channel": "",
}
# These count only in a table that has none of the names above.
_LESS_USUAL = {
    "file": "input source sourcefile filenames audiofilepath wavpath wavfilename recordingname recordingfile "
    "recordingpath recordingid clipname beginfile beginpath datei fichier archivo",
    "label": "name text type sound event syllable syll call song cluster target code sp spp ebirdcode "
    "eventtype soundtype songtype syllabletype callname vocalization vocalisation englishname "
    "comname sciname latinname prediction predicted predictedclass predictedcategory "
    "art espèce espece especie",
}
_ROLES = {name: role for role, synonyms in _SYNONYMS.items() for name in [role, *synonyms.split()]}
_LESS_USUAL_ROLES = {name: role for role, synonyms in _LESS_USUAL.items() for name in synonyms.split()}
_CORRECTION = re.compile(
    r"(?:correct(?:ed)?|true|actual|verified|validated|confirmed|reviewed|revised|manual|final|human|expert|user)"
    r"(?:label|species|class|annotation|commonname|speciescode|(?<!user)(?<!expert)(?<!human)(?:id|name))"
    r"|correction|corrected|groundtruth|truth"
)
_ABOUT_LABELS = re.compile(
    r"(?!.*(?:count|num|score|conf|prob|file|path|by$|er$|date|time)).*(?:species|label|taxon).*"
)
_REMARK = re.compile(r"(?:note|comment|remark)s?")
_SPLIT = re.compile(
    r"(?:train(?:ing)?|test(?:ing)?|val(?:id(?:ation)?)?|dev(?:elopment)?|eval(?:uation)?|holdout|heldout)"
    r"(?:set|data|audio|clips|split)?|(?:fold|split)[0-9]+"
)

_TIME_NAMES = "|".join(name for name, role in _ROLES.items() if role in ("start", "end", "duration"))
_IN_SECONDS = re.compile(rf"({_TIME_NAMES})(?:in)?(?:s|secs?|seconds?)")
_OF = (
    "(?:call|event|seg(?:ment)?|clip|syll(?:able)?|det(?:ection)?|song|annotation|label|window|selection|signal|sound"
    "|vocali[sz]ation|chunk|roi|box|bout|note|tag|rel(?:ative)?)?"
)
_AS = "(?:time(?:stamp)?|offset|pos(?:ition)?|infile){0,3}"
_UNITS = (
    "(?:in)?(?:(?P<s>s|secs?|seconds?)|(?P<ms>ms|msecs?|millis(?:econds?)?)|(?P<min>mins?|minutes?)"
    "|(?P<samples>samp(?:les?)?(?:samples|index)?)|(?P<frames>frames?|index|idx|ind)|(?P<clock>hms|h{0,2}mmss))?"
)
_EDGE = "(?:freq(?:uency)?|f)?"
_PATTERNS = {
    "start": rf"(?:{_OF}(?:t|time|offset)?(?:start|begin|onset){_AS}|(?:t|time|x)min|mint(?:ime)?|t0"
    rf"|(?:time)?from(?:time)?|anfang|beginn|d[eé]but|in[ií]cio){_UNITS}",
    "end": rf"(?:{_OF}(?:t|time|offset)?(?:end|stop|finish|offset){_AS}|(?:t|time|x)max|maxt(?:ime)?|t2"
    rf"|(?:time)?to(?:time)?|ende|fi[nm]){_UNITS}",
    "duration": rf"{_OF}(?:dur(?:ation)?|len(?:gth)?|deltatime){_UNITS}",
    "low_hz": rf"low(?:freq(?:uency)?)|{_EDGE}(?:low(?:er)?|min(?:imum)?|bottom){_EDGE}(?:in)?k?hz",
    "high_hz": rf"high(?:freq(?:uency)?)|{_EDGE}(?:high(?:er)?|upper|max(?:imum)?|top){_EDGE}(?:in)?k?hz",
}
_NUMBER = re.compile(r"[+-]?(?:[0-9]++[.,]?[0-9]*+|[.,][0-9]++)(?:[eE][+-]?[0-9]++)?")
_MAYBE_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}([.,'\u2019\s])[0-9]{3}(?:\1[0-9]{3})*(?:(?!\1)[.,][0-9]+)?")
_POINT_ZERO = re.compile(r"^([0-9]+)[.,]0$")
_NO_NUMBER = {"", "na", "n/a", "nan"}
_BOOLEANS = {
    **dict.fromkeys(["1", "1.0", "1,0", "1.00", "1,00", "true"], True),
    **dict.fromkeys(["0", "0.0", "0,0", "0.00", "0,00", "false"], False),
}


@lru_cache(maxsize=1024)
def key(name: str) -> str:
    """A column's name in the form in which names are compared.

    >>> key("Begin Time (s)"), key("AUTO ID*")
    ('begintime', 'autoid')
    """
    bare = re.sub(r"[\W_]", "", name.casefold())
    return match[1] if (match := _IN_SECONDS.fullmatch(bare)) else bare


def keys(table: Table) -> list[str]:
    return [key(name) for name in table.header]


@lru_cache(maxsize=1024)
def role(name: str) -> str | None:
    """What a column of this name holds; None if the name is no usual one.

    >>> role("Audio Path"), role("start_offset_seconds"), role("Call end (ms)"), role("Start Freq (Hz)")
    ('file', 'start', 'end', None)
    """
    fitting = (role for role, pattern in _PATTERNS.items() if re.fullmatch(pattern, key(name)))
    return _ROLES.get(key(name)) or next(fitting, None)


def less_usual_role(name: str) -> str | None:
    return "label" if is_correction(name) or _ABOUT_LABELS.fullmatch(key(name)) else _LESS_USUAL_ROLES.get(key(name))


def is_usual(name: str) -> bool:
    """Whether a column of this name can hardly hold anything but what its `role` says."""
    return key(name) in _ROLES


def is_correction(name: str) -> bool:
    """Whether a column of this name holds labels that overrule those in another."""
    return bool(_CORRECTION.fullmatch(key(name)))


def is_remark(name: str) -> bool:
    return bool(_REMARK.fullmatch(key(name)))


def is_split(name: str) -> bool:
    """Whether this names a part of a data set, such as `train` or `fold 3`."""
    return bool(_SPLIT.fullmatch(key(name)))


def has_times(names: Sequence[str]) -> bool:
    """Whether these columns give a span."""
    return len({"start", "end", "duration"} & {*map(role, names)}) + ("t1" in names) > 1


def time_unit(name: str) -> str:
    """The unit in the name of a column of times: "s", "ms", "min", "samples", "frames", "clock", or none."""
    match = re.fullmatch(_PATTERNS.get(role(name) or "", ""), key(name))
    return (match and match.lastgroup) or ""


def find(table: Table, *wanted: str) -> int | None:
    """The first column with one of these keys."""
    return next((index for index, found in enumerate(keys(table)) if found in wanted), None)


def named(table: Table, name: str) -> int:
    """The column with a name that the user gave, which must exist."""
    index = table.header.index(name) if name in table.header else find(table, key(name))
    if index is None:
        raise DataError(f"{table.name}: {no_such('column', name, filter(None, table.header))}")
    return index


def with_role(table: Table, wanted: str) -> int | None:
    return choose(table, wanted, candidates(table, wanted) or less_usual(table, wanted))


def candidates(table: Table, wanted: str) -> list[int]:
    return [index for index, name in enumerate(table.header) if role(name) == wanted]


def less_usual(table: Table, wanted: str) -> list[int]:
    return [index for index, name in enumerate(table.header) if less_usual_role(name) == wanted]


def grouping(table: Table) -> tuple[int | None, int | None]:
    """The columns of groups and of folds. A column that says `train` or `test` in every row is one of folds."""
    is_taxon = find(table, "predictedcategory") is not None or {"order", "family"} <= {*keys(table)}  # Nighthawk's
    group, fold = None if is_taxon else with_role(table, "group"), with_role(table, "fold")
    if fold is None and (split := find(table, "split", "set", "subset", "partition")) is not None:
        parts = {*table.column(split)}
        fold = split if len(parts) > 1 and all(map(is_split, parts)) else None
    return group, fold


def choose(table: Table, wanted: str, candidates: list[int]) -> int | None:
    """The one candidate for a role, if any. A column with the role's own name wins over synonyms."""
    found = [index for index in candidates if key(table.header[index]) == key(wanted)] or candidates
    if len(found) > 1 and wanted != "duration":
        names = " and ".join(repr(table.header[index]) for index in found[:20])
        advice = "Choose one with --label-column." if wanted == "label" else f"Name just one column {wanted!r}."
        raise DataError(f"{table.name}: {names} could each be the {wanted}. {advice}")
    return found[0] if found else None


def required(table: Table, index: int | None, what: str) -> list[str]:
    """A column's cells, none of which may be blank. A column that the table lacks gives blanks."""
    cells = table.column(index)
    if index is not None and "" in cells:
        raise table.error(cells.index(""), f"the {what} is blank. Fill it in or delete the row.")
    return cells


def events(table: Table, files: list[str], labels: Sequence[Sequence[str]], **fields: list[Any]) -> list[Event]:
    """An event for each label of each row, with the table's groups and folds. Folds are in every row or in none.

    `fields` has a list, with a value for each row, for any other fields of `Event` that the format gives.
    """
    group, fold = grouping(table)
    groups, folds = table.column(group), table.column(fold)
    if any(folds):
        required(table, fold, "fold")
    tidy = {cell: _POINT_ZERO.sub(r"\1", cell) for cell in {*groups, *folds}}
    fields |= {"group": [tidy[cell] for cell in groups], "fold": [tidy[cell] for cell in folds]}
    others = (fields.get(name) or itertools.repeat(default) for name, default in Event._field_defaults.items())
    rows = zip(files, labels, zip(*others, strict=False), strict=False)
    return [Event(file, label, *values) for file, own, values in rows for label in own]


def band(table: Table, *, no_thousands: bool = False) -> list[list[float]]:
    """Low and high frequencies. A negative one becomes NaN, and so do both if the high one is 0."""
    edges = [with_role(table, "low_hz"), with_role(table, "high_hz")]
    lows, highs = (
        [1000 * value for value in values] if at is not None and key(table.header[at]).endswith("khz") else values
        for at, values in zip(edges, numbers(table, edges, no_thousands=no_thousands), strict=True)
    )
    for index, (bottom, top) in enumerate(zip(lows, highs, strict=True)):
        if bottom > top > 0:
            raise table.error(index, f"the low frequency {bottom} is above the high frequency {top}. Correct one.")
    return [
        [bottom if bottom >= 0 and top != 0 else math.nan for bottom, top in zip(lows, highs, strict=True)],
        [top if top > 0 else math.nan for top in highs],
    ]


def channels(table: Table, *, first: int = 1) -> list[float]:
    """Channels counted from 1, from a column that counts them from `first`."""
    (values,) = numbers(table, [find(table, "channel")])
    for row, value in enumerate(values):
        if value < first or value % 1 > 0:
            raise table.error(row, f"the channel is {value:g}. Write a whole number, counted from {first}.")
    return values if first == 1 else [value + 1 - first for value in values]


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def parse_bool(cell: str) -> bool | None:
    """What a cell of 0, 1, True or False says; None for any other cell."""
    return _BOOLEANS.get(cell.lower())


def numbers(table: Table, indices: Sequence[int | None], *, no_thousands: bool = False) -> list[list[float]]:
    """Columns of finite numbers that share a decimal mark, with NaN for blanks.

    `no_thousands` is for programs that never write thousands separators.
    """
    cells = [table.column(index) for index in indices]
    marks = _thousands_marks([cell for column in cells for cell in column], no_thousands or table.delimiter == ";")
    return [
        [math.nan] * len(column) if index is None else _numbers(table, column, table.header[index], marks)
        for index, column in zip(indices, cells, strict=True)
    ]


def _thousands_marks(cells: list[str], commas_are_decimal: bool) -> dict[str, bool]:
    """The marks that in 1,234 or 1.234 part thousands (True) or may do so (False). Any other is a decimal mark."""
    if not any("," in cell or cell.count(".") > 1 for cell in cells):
        return {}
    clear = [cell for cell in cells if not _MAYBE_THOUSANDS.fullmatch(cell)]
    decimals = {mark for cell in clear if _NUMBER.fullmatch(cell) for mark in ".," if mark in cell}
    thousands = {match[1] for cell in clear if (match := _THOUSANDS.fullmatch(cell))} & {".", ","}
    if len(thousands) == 1 and not thousands & decimals:
        return {thousands.pop(): True}
    if not any("." in cell for cell in cells) and (decimals or commas_are_decimal):
        return {}
    return {mark: False for mark in ".," if decimals != {mark} or thousands}


def _numbers(table: Table, cells: list[str], name: str, marks: dict[str, bool]) -> list[float]:
    values = []
    for index, cell in enumerate(cells):
        grouping = marks.get(cell[-4]) if marks and _MAYBE_THOUSANDS.fullmatch(cell) else None
        if grouping is False:
            raise table.error(
                index,
                f"the {name} {cell!r} could be a decimal or thousands. "
                "Write all numbers with a decimal point and no thousands separator.",
            )
        if not grouping and _NUMBER.fullmatch(cell):
            value = float(cell.replace(",", "."))
        elif grouped := _THOUSANDS.fullmatch(cell):
            value = float(cell.replace(grouped[1], "").replace(",", "."))
        else:
            value = math.nan if cell.lower() in _NO_NUMBER else math.inf
        if math.isinf(value):
            raise table.error(index, f"the {name} {cell[:40]!r} is not a number. Write it like 62.5.")
        values.append(value)
    return values
