"""The pieces of a page. Only what `tag` made counts as markup; every other string stays text."""

import html
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from tymbal._common.wording import count

FILE_NAME = "report.html"
PAPER_WIDTH = 700  # pixels between the margins of an A4 page
_COLUMNS_ON_PAPER, _COLUMNS_ON_A_PHONE = 11, 3
_LONG_WORD, _NUMBER, _ACROSS_PAPER = 12, 6, 72  # in letters of a heading
_VOID = {"img", "meta"}
POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; media-src data:"


class Html(str):
    """Markup that is not escaped again."""

    __slots__ = ()


def tag(element: str, /, *children: Any, **attributes: Any) -> Html:
    """An HTML or SVG element. Children may be nested in iterables; None is left out, as are such attributes.

    >>> print(tag("p", "a < b", [tag("b", 2), None], class_="note", data_name='"x"', id=None))
    <p class="note" data-name="&quot;x&quot;">a &lt; b<b>2</b></p>
    """
    given = "".join(
        f' {name.rstrip("_").replace("_", "-")}="{_escaped(value)}"'
        for name, value in attributes.items()
        if value is not None
    )
    return Html(f"<{element}{given}>" + ("" if element in _VOID else f"{_joined(children)}</{element}>"))


def section(title: str, *children: Any) -> Html:
    return tag("section", tag("h2", title), children, id=title.lower().replace(" ", "-"))


def note(*children: Any) -> Html:
    return tag("p", children, class_="note")


def figure(drawing: Any, *caption: Any) -> Html:
    return tag("figure", drawing, tag("figcaption", caption))


def cautions(texts: Sequence[Any]) -> Html | None:
    return tag("ul", (tag("li", text) for text in texts), class_="cautions") if texts else None


def tiles(figures: Iterable[tuple[str, str]]) -> Html:
    """A row of headline figures, each a name and a value."""
    return tag("dl", (tag("div", tag("dt", name), tag("dd", value)) for name, value in figures), class_="tiles")


def table(
    header: Sequence[str], rows: Iterable[Iterable[Any]], *, words: int = 1, of: int = 0, rest: str = ""
) -> Iterator[Html]:
    """A table whose first `words` columns are text and the others numbers.

    It fits any page. Columns that paper has no room for go into further tables, and on a phone each row of a wide
    table folds into a block. If there are fewer rows than `of`, a note says that the file called `rest` has the others.
    """
    body = [list(cells) for cells in rows]
    for numbers in evenly(range(words, len(header)), _COLUMNS_ON_PAPER - words):
        columns = [*range(words), *numbers]
        folds = len(columns) > _COLUMNS_ON_A_PHONE
        headings = (tag("th", header[at], class_="n" if at >= words else None) for at in columns)
        head = tag("thead", tag("tr", headings), class_="crowded" if _crowded([header[at] for at in numbers]) else None)
        marks = {at: {"class_": "n", "data_name": header[at] if folds else None} for at in numbers}
        lines = (tag("tr", (tag("td", cells[at], **marks.get(at, {})) for at in columns)) for cells in body)
        yield tag("table", head, tag("tbody", lines), class_="folds" if folds else None)
    if of > len(body):
        yield note(f"See {rest} for {count(of - len(body), 'more row')}.")


def evenly(columns: range, most: int) -> list[range]:
    """The columns in as few blocks as hold at most so many each, of about one size.

    >>> [len(block) for block in evenly(range(21), 10)], evenly(range(0), 10)
    ([7, 7, 7], [range(0, 0)])
    """
    blocks = max(math.ceil(len(columns) / most), 1)
    return [columns[at * len(columns) // blocks : (at + 1) * len(columns) // blocks] for at in range(blocks)]


def scrolling(width: float, content: Html) -> Html:
    """Content that needs this many pixels, at most `PAPER_WIDTH`. On a narrower screen it scrolls, and says so."""
    cue = tag("p", "Scroll sideways for the rest \N{RIGHTWARDS ARROW}", class_="cue")
    return tag("div", cue, tag("div", content), class_="scrolls", style=f"--width:{width:.0f}px")


def methods(paragraph: str) -> Html | None:
    return section("Methods", tag("p", paragraph)) if paragraph else None


def bar(share: float, text: str | None = None) -> Html:
    """A table cell's number, by default the share itself, with a bar of that length."""
    fill = tag("i", style=f"width:{0 if math.isnan(share) else share:.1%}")
    return tag("span", text or percent(share), tag("span", fill), class_="bar")


def percent(share: float) -> str:
    return "\N{EN DASH}" if math.isnan(share) else f"{share:.1%}"


def number(value: float) -> str:
    """To about three figures, never with an exponent.

    >>> number(12345.6), number(12.34), number(0.001234), number(2.0), number(0)
    ('12,346', '12.3', '0.00123', '2', '0')
    """
    if not math.isfinite(value):
        return "\N{EN DASH}"
    decimals = max(2 - math.floor(math.log10(abs(value))), 0) if value else 0
    return f"{value:,.{decimals}f}".rstrip("0").rstrip(".") if decimals else f"{value:,.0f}"


def page(kind: Literal["evaluation", "comparison", "survey"], title: str, *body: Any) -> bytes:
    """A whole report, which runs no script and can fetch nothing."""
    head = [
        tag("meta", charset="utf-8"),
        tag("meta", name="generator", content=f"tymbal {kind}"),
        tag("meta", http_equiv="Content-Security-Policy", content=POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", Html(Path(__file__).with_name("style.css").read_text(encoding="utf-8"))),
    ]
    content = Html(_joined(body))
    links = [tag("a", Html(name), href=f"#{at}") for at, name in re.findall('<section id="(.*?)"><h2>(.*?)<', content)]
    heading = tag("header", tag("p", f"tymbal {kind}"), tag("h1", title), tag("nav", links))
    whole = tag("html", tag("head", head), tag("body", tag("main", heading, content)), lang="en")
    return f"<!doctype html>\n{whole}\n".encode("utf-8", "backslashreplace")


def _crowded(headings: Sequence[str]) -> bool:
    """Whether columns of numbers with these headings fit the page only if words are broken."""
    widths = [max([_NUMBER, *map(len, heading.split())]) for heading in headings]
    return max(widths, default=0) > _LONG_WORD or sum(widths) > _ACROSS_PAPER


def _joined(child: Any) -> str:
    if isinstance(child, Html):
        return child
    if isinstance(child, str) or not isinstance(child, Iterable):
        return "" if child is None else _escaped(child)
    return "".join(map(_joined, child))


def _escaped(value: Any) -> str:
    return f"{round(value, 2):g}" if isinstance(value, float) else html.escape(str(value))
