"""What shows labels to be a machine's: a column of scores, or a score within each label."""

import re

from tymbal.data import columns, parsing
from tymbal.data.annotations import Annotations
from tymbal.data.tables import Table

# The columns in which BirdNET, Nighthawk and HawkEars name what they heard, from the best to use.
_NAMES = ("predictedcategory", "commonname", "speciesname", "scientificname", "speciescode", "ebirdcode")
_SCORES = ("score", "confidence", "conf", "confidencescore", "prob", "probability", "classprob", "detprob")
_SCORE = r"(?:[01][.,][0-9]+|[0-9]{1,3}(?:[.,][0-9]+)? ?%)"
_FINE_SCORE = r"(?:0[.,][0-9]{2,}|1[.,]00+|[0-9]{1,3}(?:[.,][0-9]+)?%)"  # `tone 0.5` is a name
_ENDS_IN_SCORE = re.compile(
    rf"(?:[(\[](?:(?:score|conf(?:idence)?|p)[ :=]{{0,2}})?{_SCORE}[)\]]|[;|] ?{_SCORE}|(?:[:,] ?|[ _]){_FINE_SCORE})$"
)
_BINOMIAL = re.compile(r"[A-Z][a-z]+(?:\s[a-z-]+){1,2}")


def score_column(table: Table) -> int | None:
    """The column of a machine's scores. A person's confidence is a word, a grade or a round number."""
    keys = columns.keys(table)
    for index in (index for index, key in enumerate(keys) if key in _SCORES):
        cells = [cell.rstrip("% ") for cell in set(table.column(index))]
        values = [float(cell.replace(",", ".")) for cell in cells if parsing.is_number(cell)]
        named = len({*_NAMES} & {*keys})
        if keys[index] != "confidence" or named > 1:
            if values or not any(cells):
                return index
        elif any(value % 1 > 0 if named else 1e-6 < value * 20 % 1 < 1 - 1e-6 for value in values):
            return index
    return None


def name_columns(table: Table) -> list[int]:
    """The columns that a known program fills with names, from the best to use."""
    return [index for name in _NAMES if (index := columns.find(table, name)) is not None]


def common_name(label: str, mark: str) -> str:
    """The common name in one of BirdNET's labels, or else the label.

    >>> [common_name(label, "_") for label in ("Strix aluco_Tawny Owl", "Dog_Dog", "owl_song")]
    ['Tawny Owl', 'Dog', 'owl_song']
    """
    scientific, _, common = label.partition(mark)
    return common if common and (scientific == common or _BINOMIAL.fullmatch(scientific)) else label


def strip_scores(found: Annotations) -> None:
    """Take off the scores that end labels, as in `swathr (0.912)` and `OVEN;0.912`."""
    matches = {label: _ENDS_IN_SCORE.search(label) for label in {event.label for event in found.events}}
    names = {label: _without(label, match) for label, match in matches.items() if match and match.start()}
    if names:
        note_guesses(found, sum(event.label in names for event in found.events))
        found.events = [event._replace(label=names.get(event.label, event.label)) for event in found.events]
        found.notes.append("its labels end in scores. Read them without those.")
        found.scope = "span" if found.scope == "recording" else found.scope


def _without(label: str, score: re.Match[str]) -> str:
    name = label[: score.start()].strip()
    common = common_name(common_name(name, "_"), ", ")
    return common if common[:1].isupper() else name  # `Barn owl, young` is one name


def note_guesses(found: Annotations, guesses: int) -> None:
    """Say how many events are a machine's. If a person has been at the others, the source counts as a person's."""
    found.guessed = guesses == len(found.events)
    if 0 < guesses < len(found.events):
        found.notes.append("the rows that nobody checked are a machine's guesses. Check or delete them.")
