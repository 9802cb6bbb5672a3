"""An event with some context, as a picture and as sound that people can hear."""

import io
import math
import wave
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tymbal._common.errors import AudioError, DataError
from tymbal.audio import Sound, probe, read
from tymbal.data.clips import Clip
from tymbal.dsp.levels import levels_on_grid
from tymbal.dsp.prominence import Band, event_band

_ROWS, _COLUMNS = 256, 768
_CONTEXT = 0.4  # of the event's length, on either side
_LEAST_CYCLES, _MOST_CYCLES = 6_000, 200_000  # of the call's middle frequency, in an excerpt
_LEAST_HEARD_S, _MOST_HEARD_S = 1.5, 30.0
_MOST_SAMPLES = 1 << 23
_MEASURED_SAMPLES = 1 << 10, 1 << 19  # of an event: enough for a spectrum, and few enough to be quick
# Room around the band: less fills the picture better, and cuts off more calls. Chosen on the boxed calls of nbm.
_MARGIN_OF_WIDTH, _MARGIN_OF_MIDDLE = 0.25, 0.4
_RUMBLE = 0.03  # what lies under this share of a band's top is mostly wind or traffic
_FLOOR_QUANTILE, _LEAST_RANGE_DB, _MOST_RANGE_DB = 0.45, 33, 65
_INK = [(255, 255, 255), (214, 226, 235), (122, 160, 190), (44, 84, 134), (18, 30, 68), (4, 6, 20)]
_GREYS = 64
_PIVOT = 0.2  # the darkness that contrast leaves as it is: just over that of steady noise, so faint calls survive
_PLAYED_RATES_HZ = (8_000, 16_000, 24_000, 32_000, 44_100)
_PEAK, _MOST_GAIN, _FADE_S = 0.7, 1_000, 0.005
# How far a view may depart from the automatic one. Further would show or play nothing more, and cost memory.
_CONTRASTS, _CONTEXTS, _SPEEDS = (0.25, 4.0), (0.1, 10.0), (0.01, 100.0)
_MOST_PLAYED_S = 120
_NARROWEST_OF_TOP, _NARROWEST_OF_RATE = 1 / 50, 1 / 4096


@dataclass(frozen=True)
class View:
    """How someone asks for an excerpt to be drawn and played. None is automatic.

    A number that is out of range gives way to the nearest that is not; the `Excerpt` says what was used.

    Attributes
    ----------
    fmin_hz, fmax_hz
        The picture's bottom and top edges.
    contrast
        Above 1, faint sound fades and loud sound darkens.
    context
        Multiplies the length of sound shown.
    speed
        How much faster than life to play.

    Raises
    ------
    DataError
        If a number is NaN or infinite, or the band is reversed.
    """

    fmin_hz: float | None = None
    fmax_hz: float | None = None
    contrast: float = 1.0
    context: float = 1.0
    speed: float | None = None

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if value is not None and not math.isfinite(value):
                raise DataError(f"The view's {name} is {value}. Give a finite number.")
        if self.fmax_hz is not None and self.fmax_hz <= (fmin_hz := max(self.fmin_hz or 0, 0)):
            raise DataError(f"{fmin_hz:g} to {self.fmax_hz:g} Hz is no band. Give a top that is above the bottom.")


_AUTOMATIC = View()


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Part of a recording. The picture and the sound are made when first asked for.

    Attributes
    ----------
    start_s, end_s
        Times in the recording, of the picture's left and right edges. A very long event runs past `end_s`.
    fmin_hz, fmax_hz
        The picture's bottom and top edges, on a linear axis.
    speed
        How much faster than life `wav` plays: 0.1 for most bats.
    contrast
        As in `View`.
    """

    sound: Sound
    start_s: float
    end_s: float
    fmin_hz: float
    fmax_hz: float
    speed: float
    contrast: float = 1.0

    @cached_property
    def png(self) -> bytes:
        """A spectrogram without axes, dark on white, to be stretched to any shape."""
        hop_s = self.sound.duration_s / _COLUMNS
        return as_png(picture_levels(self.sound, hop_s, _ROWS, self.fmin_hz, self.fmax_hz), self.contrast)

    @cached_property
    def wav(self) -> bytes:
        """16-bit sound at `speed` and a steady peak level, at the least usual rate that holds the picture's band."""
        rate_hz = next((rate for rate in _PLAYED_RATES_HZ if rate >= 2 * self.fmax_hz * self.speed), 48_000)
        played = Sound(self.sound.samples - self.sound.samples.mean(), max(round(self.sound.rate_hz * self.speed), 1))
        samples = played.resampled(rate_hz).samples
        ramp = np.minimum(np.arange(len(samples)) / (_FADE_S * rate_hz), 1)
        samples = samples * ramp * ramp[::-1]
        gain = _PEAK / max(np.abs(samples).max(), _PEAK / _MOST_GAIN)
        with wave.open(file := io.BytesIO(), "wb") as writer:
            writer.setparams((1, 2, rate_hz, 0, "NONE", ""))
            writer.writeframes(np.rint(samples * gain * 32767).astype(np.int16).tobytes())
        return file.getvalue()


def picture_levels(
    sound: Sound, hop_s: float, rows: int, fmin_hz: float, fmax_hz: float, window_s: float | None = None
) -> NDArray[np.float32]:
    """Levels in evenly spaced rows, lowest first. The default window blurs about as many rows as columns."""
    row_hz = (fmax_hz - fmin_hz) / rows
    return levels_on_grid(
        sound.samples,
        rate_hz=sound.rate_hz,
        hop_s=hop_s,
        window_s=window_s or max(1.5 * math.sqrt(hop_s / row_hz), 2 * hop_s),
        bands=rows,
        fmin_hz=fmin_hz - row_hz / 2,
        fmax_hz=fmax_hz + row_hz / 2,
        knee_hz=1e6 * fmax_hz,  # so far above the band that the spacing is even
    )


def as_png(levels: NDArray[np.float32], contrast: float = 1.0) -> bytes:
    """The levels dark on white, from their noise floor to their peak."""
    floor, peak = np.quantile(levels[round(_RUMBLE * len(levels)) :: 2, ::2], [_FLOOR_QUANTILE, 0.9999])
    floor = max(floor, peak - _MOST_RANGE_DB)
    darkness = (levels[::-1] - floor) / max(peak - floor, _LEAST_RANGE_DB)
    darkness = np.clip(_PIVOT + contrast * (darkness - _PIVOT), 0, 1)
    picture = Image.fromarray(np.rint(darkness * (_GREYS - 1)).astype(np.uint8))
    inks = [np.interp(np.linspace(0, 1, _GREYS), np.linspace(0, 1, len(_INK)), ink) for ink in np.transpose(_INK)]
    picture.putpalette(np.column_stack(inks).astype(np.uint8).tobytes())
    picture.save(file := io.BytesIO(), "png", compress_level=3)
    return file.getvalue()


def excerpt(
    clip: Clip,
    start_s: float,
    end_s: float,
    band_hz: Sequence[float] | None = None,
    view: View = _AUTOMATIC,
    box_hz: Sequence[float] | None = None,
) -> Excerpt:
    """Cut out an event with some context, within the clip's recording but not only within the clip.

    Parameters
    ----------
    start_s, end_s
        The event's times in the recording. Of one that would play for over 30 s, the beginning is taken.
    band_hz
        The bottom, middle and top of the class's calls, if known. What stands out in the event corrects them.
    view
        What to draw and play otherwise than is chosen for this event.
    box_hz
        The event's own bottom and top, if known. The picture holds them.

    Raises
    ------
    AudioError
        If the recording cannot be read there.
    """
    source = clip.source
    rate_hz = source.rate_hz if isinstance(source, Sound) else probe(source, expansion=clip.expansion).rate_hz
    low_hz, middle_hz, high_hz = _band_around(clip, start_s, end_s, rate_hz, band_hz, box_hz)
    speed = playback_speed(middle_hz)
    most_s = min(_MOST_HEARD_S * speed, _MOST_CYCLES / middle_hz, _MOST_SAMPLES / rate_hz)
    least_s = max(_LEAST_HEARD_S * speed, min(_LEAST_CYCLES / middle_hz, 3 * speed))
    event_s = end_s - start_s
    length_s = min(max(event_s * (1 + 2 * _CONTEXT), least_s), most_s)
    length_s = min(length_s * _clamped(view.context, _CONTEXTS), _MOST_PLAYED_S * speed, _MOST_SAMPLES / rate_hz)
    first_s = max(start_s - max(length_s - event_s, length_s / 25) / 2, 0.0)
    sound = _read(clip, first_s, first_s + length_s)

    margin_hz = max(_MARGIN_OF_WIDTH * (high_hz - low_hz), _MARGIN_OF_MIDDLE * middle_hz)
    fmax_hz = min(high_hz + margin_hz, rate_hz / 2)
    fmin_hz = low_hz - margin_hz if low_hz - margin_hz > 0.1 * fmax_hz else 0
    if view.speed is not None:
        speed = max(_clamped(view.speed, _SPEEDS), sound.duration_s / _MOST_PLAYED_S)
    edges_hz = _edges_hz(view, fmin_hz, fmax_hz, rate_hz)
    return Excerpt(sound, first_s, first_s + sound.duration_s, *edges_hz, speed, _clamped(view.contrast, _CONTRASTS))


def _edges_hz(view: View, fmin_hz: float, fmax_hz: float, rate_hz: int) -> tuple[float, float]:
    """The view's edges in place of the automatic ones. An automatic edge that the view's other one passes gives way."""
    if view.fmax_hz is not None:
        fmin_hz, fmax_hz = fmin_hz if fmin_hz < view.fmax_hz else 0, view.fmax_hz
    elif view.fmin_hz is not None and view.fmin_hz >= fmax_hz:
        fmax_hz = math.inf
    fmin_hz = fmin_hz if view.fmin_hz is None else view.fmin_hz
    fmax_hz = _clamped(fmax_hz, (_NARROWEST_OF_RATE * rate_hz, rate_hz / 2))
    narrowest_hz = max(_NARROWEST_OF_TOP * fmax_hz, _NARROWEST_OF_RATE * rate_hz)
    return _clamped(fmin_hz, (0, fmax_hz - narrowest_hz)), fmax_hz


def _clamped(value: float, limits: tuple[float, float]) -> float:
    return float(min(max(value, limits[0]), limits[1]))


def playback_speed(middle_hz: float) -> float:
    """A round factor that brings calls at this frequency to where they are easily heard.

    >>> [playback_speed(hz) for hz in (20, 120, 500, 8_000, 13_000, 45_000, 110_000)]
    [20.0, 4.0, 1.0, 1.0, 0.25, 0.1, 0.05]
    """
    limits = [(35, 20.0), (80, 10.0), (200, 4.0), (10_000, 1.0), (17_000, 0.25), (80_000, 0.1)]
    return next((speed for below_hz, speed in limits if middle_hz < below_hz), 0.05)


def _band_around(
    clip: Clip,
    start_s: float,
    end_s: float,
    rate_hz: int,
    usual_hz: Sequence[float] | None,
    box_hz: Sequence[float] | None,
) -> Band:
    """A narrow usual band stays in view beside the box, so that a class's pictures compare. A wide one gives way."""
    usual = Band.everything(rate_hz / 2) if usual_hz is None else Band(*usual_hz)
    held_hz = np.minimum(usual[::2], rate_hz / 2)
    if box_hz is None or not box_hz[0] < box_hz[1] or np.allclose(box_hz, held_hz, atol=0.5):  # nothing of its own
        return _band_of(clip, start_s, end_s, rate_hz, usual_hz)
    box = Band(box_hz[0], (box_hz[0] + box_hz[1]) / 2, box_hz[1])
    return _band_of(clip, start_s, end_s, rate_hz, usual if usual.is_narrow else box).widened_to(box)


def _band_of(clip: Clip, start_s: float, end_s: float, rate_hz: int, usual_hz: Sequence[float] | None) -> Band:
    """Measure the event, or the beginning of a long one, against as much sound again on either side."""
    event_s = _clamped(end_s - start_s, (_MEASURED_SAMPLES[0] / rate_hz, _MEASURED_SAMPLES[1] / rate_hz))
    lead_s = min(event_s, start_s)
    sound = _read(clip, start_s - lead_s, start_s + 2 * event_s)
    return event_band(sound.samples, rate_hz, lead_s, lead_s + min(event_s, sound.duration_s), usual_hz)


def _read(clip: Clip, start_s: float, end_s: float) -> Sound:
    if not isinstance(clip.source, Sound):
        return read(clip.source, start_s=start_s, end_s=end_s, channel=clip.channel, expansion=clip.expansion)
    rate_hz = clip.source.rate_hz
    samples = clip.source.samples[round(start_s * rate_hz) : math.ceil(end_s * rate_hz)]
    if not len(samples):
        raise AudioError(f"{clip.name}: the span starts at {start_s:g} s, past its end. Check the times.")
    return Sound(samples, rate_hz)
