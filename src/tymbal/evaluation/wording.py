"""Words that an evaluation's advice, verdicts and reports share."""

import math

PAST_ITS_CALL = "(past its own call)"  # what is marked where a detection touches its class's call but is mostly outside
PIECE_OF_A_CALL = "(piece of a split call)"  # and where its call is matched with another detection
# The columns of an evaluation's `per_class` that say how well timed calls are counted and bounded.
COUNTS_AND_BOUNDARIES = (
    *("merged", "split", "count_error", "count_bias"),
    *("onset_error_s", "offset_error_s", "box_overlap", "syllable_error_rate"),
)
_NAMES = {"macro_f1": "macro F1", "f1": "F1", "auc": "AUC", "cmap": "cmAP", "counted": "in cmAP", "label": "class"}


def in_words(name: str) -> str:
    """A score's or a column's name, as it stands within a sentence."""
    return _NAMES.get(name, name.removesuffix("_s").replace("_", " "))


def as_figure(name: str, value: float) -> str:
    """A score in its unit, which for most is per cent.

    >>> as_figure("f1", 0.5), as_figure("count_bias", 0.1), as_figure("onset_error_s", 0.00214)
    ('50.0%', '+10.0%', '2.1 ms')
    """
    if math.isnan(value):
        return "\N{EN DASH}"
    if name.endswith("_s"):
        return f"{value:,.2f} s" if abs(value) >= 1 else f"{1000 * value:.{1 if abs(value) >= 1e-3 else 2}f} ms"
    return {"false_alarms_per_hour": "{:,.1f}", "count_bias": "{:+.1%}"}.get(name, "{:.1%}").format(value)


def as_spread(name: str, mean: float, deviation: float) -> str:
    return f"{as_figure(name, mean)} ± {as_figure(name, deviation).lstrip('+')}"


def title_of(name: str) -> str:
    """A score's or a column's name, as a heading.

    >>> title_of("macro_f1"), title_of("cmap")
    ('Macro F1', 'cmAP')
    """
    words = in_words(name)
    return words if name == "cmap" else words[0].upper() + words[1:]
