"""Finding a table's columns by their names, in whichever words they are written."""

import re
from collections.abc import Sequence
from functools import lru_cache

from tymbal._common.errors import DataError, no_such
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
