"""Mistakes as spectrograms that play."""

import base64
import io
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import soundfile
from PIL import Image

from tymbal._common.errors import TymbalError
from tymbal._common.files import digest_file
from tymbal._common.wording import short_path
from tymbal.data.clips import Clip
from tymbal.data.marks import is_background
from tymbal.dsp.prominence import Band
from tymbal.report.charts import Box, round_ticks, svg, text
from tymbal.report.excerpts import Excerpt, excerpt
from tymbal.report.markup import Html, note, number, tag

_ALIKE = 2  # of one kind of mistake, before every other kind has had its turn
_BYTES_EACH = 220_000  # on average
_PICTURE = Box(44, 8, 270, 124)


class Outline(NamedTuple):
    """A call or a detection to draw on a card. Without a band it is a bar, below for a call and above otherwise."""

    kind: str  # marked or found
    label: str
    start_s: float
    end_s: float
    low_hz: float
    high_hz: float


class Mistake(NamedTuple):
    clip: Clip
    start_s: float
    end_s: float
    band_hz: Sequence[float] | None
    words: Any
    suspect: bool = False
    outlines: Sequence[Outline] = ()  # those of its recording; the ones in view are drawn


def band_of_mistake(bands_hz: Mapping[str, list[float]], label: str, predicted: str, suspect: bool) -> Band | None:
    """The labelled class's band, with that of the class it was taken for if that is near or may be the right one.

    Background has no band worth showing.
    """
    bands = [Band(*bands_hz[name]) for name in (label, predicted) if name in bands_hz and not is_background(name)]
    if not bands:
        return None
    both = bands[0].widened_to(bands[-1])
    return both if suspect or both.is_narrow else bands[0]


def varied(mistakes: pd.DataFrame, kind: list[str], most: int) -> list[dict[Any, Any]]:
    """The first rows, passing over those of a kind that has been seen while there are others."""
    turns = mistakes.groupby(kind).cumcount() // _ALIKE
    return mistakes[mistakes.index.isin(turns.sort_values(kind="stable").index[:most])].to_dict("records")


def cards(mistakes: Sequence[Mistake], doubt: str = "") -> Html:
    """A card for each, as far as the page's size allows. `doubt` flags the suspects."""
    made: list[Html] = []
    for mistake in mistakes:
        if sum(map(len, made)) > _BYTES_EACH * max(len(mistakes), 6):
            break
        clip, flag = mistake.clip, tag("mark", doubt) if mistake.suspect else None
        when = None if clip.is_image else [tag("time", f"{mistake.start_s:.2f} to {mistake.end_s:.2f} s"), " of "]
        caption = tag("figcaption", flag, mistake.words, tag("small", when, short_path(clip.name), title=clip.name))
        try:
            made.append(tag("figure", caption, _image(clip) if clip.is_image else _sound(mistake)))
        except (TymbalError, OSError):
            made.append(tag("figure", caption, note("This file has gone or changed since it was tested.")))
    return tag("div", made, class_="cards")


def _sound(mistake: Mistake) -> list[Any]:
    clip, box = mistake.clip, _PICTURE
    if isinstance(clip.source, PurePath) and digest_file(clip.source) != clip.recording:
        raise OSError
    part = excerpt(clip, mistake.start_s, mistake.end_s, mistake.band_hz)
    length_s, band_hz = part.end_s - part.start_s, part.fmax_hz - part.fmin_hz
    hz, unit = (1000, "kHz") if part.fmax_hz >= 1000 else (1, "Hz")
    seconds, time_unit = (1, "s") if length_s >= 0.5 else (1e-3, "ms")
    lead_s = mistake.start_s - part.start_s
    edges = [lead_s / length_s, min((mistake.end_s - part.start_s) / length_s, 1)]
    drawing = svg(
        318,
        166,
        "Spectrogram",
        _placed(box, Image.open(io.BytesIO(part.png))),
        box.rect("axis"),
        box.line(edges, [1, 1], "span") if edges[1] - edges[0] < 0.99 else None,
        [_outline(each, part) for each in mistake.outlines if each.start_s < part.end_s and each.end_s > part.start_s],
        box.y_ticks(
            ((at - part.fmin_hz) / band_hz, number(at / hz)) for at in round_ticks(part.fmin_hz, part.fmax_hz, 5)
        ),
        box.x_ticks(
            ((at + lead_s) / length_s, number(at / seconds)) for at in round_ticks(-lead_s, 0.97 * length_s - lead_s, 7)
        ),
        box.titles(f"Time ({time_unit})", f"Frequency ({unit})", 38),
        text(
            box.x(1),
            box.y(0) + 28,
            f"played at {part.speed:g}\N{MULTIPLICATION SIGN}" * (part.speed != 1),
            "end",
            "soft",
        ),
    )
    return [drawing, tag("audio", controls="", preload="metadata", src=_compressed(part))]


def _outline(outline: Outline, part: Excerpt) -> Html:
    left, right = _PICTURE.x(np.interp([outline.start_s, outline.end_s], [part.start_s, part.end_s], [0, 1]))
    if has_band := outline.low_hz < outline.high_hz:
        heights = np.interp([outline.low_hz, outline.high_hz], [part.fmin_hz, part.fmax_hz], [0, 1])
    else:
        heights = np.array([0.02, 0.06] if outline.kind == "marked" else [0.92, 0.96])
    style = outline.kind if has_band else f"{outline.kind} filled"
    bottom, top = _PICTURE.y(heights)
    hint = tag("title", f"{outline.label}, {outline.kind}")
    return tag("rect", hint, x=left, y=top, width=max(right - left, 1), height=max(bottom - top, 1), class_=style)


def _image(clip: Clip) -> Html:
    with Image.open(str(clip.source)) as picture:
        return svg(318, 166, "The image", _placed(Box(0, 0, 318, 166), picture))


def _placed(box: Box, picture: Image.Image) -> Html:
    size = round(2 * box.width), round(2 * box.height)
    picture.convert("RGB").resize(size, Image.Resampling.BICUBIC).save(file := io.BytesIO(), "jpeg", quality=80)
    place = {"x": box.left, "y": box.top, "width": box.width, "height": box.height}
    return tag("image", href=_address("image/jpeg", file.getvalue()), **place)


def _compressed(part: Excerpt) -> str:
    if "MP3" not in soundfile.available_formats():
        return _address("audio/wav", part.wav)
    soundfile.write(file := io.BytesIO(), *soundfile.read(io.BytesIO(part.wav)), format="MP3", compression_level=0.2)
    return _address("audio/mpeg", file.getvalue())


def _address(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
