"""Fitting a `Sketch` to a sample of the audio to be searched, and sketching examples with it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tymbal.audio import Sound
from tymbal.dsp.levels import as_decibels
from tymbal.dsp.salience import without_ridges
from tymbal.graph.steps.frames import FRAME_COLUMNS
from tymbal.graph.steps.levels import Levels, white_power
from tymbal.graph.steps.matching import CONTEXT_FRAMES, EmbedWindows, Sketch
from tymbal.graph.steps.spotter import above_background

_Array = NDArray[np.float32]
# Chosen under "Accuracy" in docs/search.md.
_WIDTHS = 168, 32, 24, 32, 32  # bytes for each of a sketch's own families; 400 for the first gains nothing
_WHITENING = 0.25  # 0 keeps the components' variances, and 0.5 would make them equal
_ENCODER_WIDTH, _ENCODER_WHITENING = 384, 0.125  # half the bytes lose a point, and twice the whitening half of one
_SAMPLE_FRAMES = 4000  # that the components are found from; more take longer, before anything is indexed
_VIEWS = (0, 0), (8, 0), (4, 0), (12, 0), (2, 1), (10, -1), (6, -2), (14, 2)  # an example moved by columns and bands
_FRAMES_EACH = 6  # of one view, at most; more would let a long example bring in whatever else is in it
_SALIENT = 0.2  # of an unmarked clip's highest salience: frames with less are taken to lie between its calls
_SKIPPED_NOISE = 0.9  # the share of white noise's frames that are skipped. More is faster, and misses faint calls.
_NOISE_FRAMES = 256


class Example(NamedTuple):
    """A sound that holds a call in a band, somewhere from `start_s` to `end_s`."""

    sound: Sound
    start_s: float
    end_s: float
    band_hz: Sequence[float]  # bottom, middle and top


class Sketched(NamedTuple):
    """An example as points to learn from."""

    points: _Array
    weights: NDArray[np.float64]
    middle_s: float  # of its clearest frame
    length_s: float  # for how long it stands out


class _View(NamedTuple):
    frames: NDArray[np.intp]  # those that are described
    chosen: NDArray[np.intp]  # the places among them of the call's, the clearest first
    saliences: _Array
    families: list[_Array]
    lag_s: float


def fit_sketch(
    levels: Levels,
    onnx: bytes,
    encoders: Sequence[EmbedWindows],
    excerpts: Iterable[Sound],
    examples: Sequence[Example],
) -> Sketch:
    """Find the components that describe the audio, from as many of the `excerpts` as are needed.

    The examples count too, since a sample of quiet nights may hold no call of any kind.
    """
    white = _white_db(levels)
    grain_db = np.quantile(white, 0.99, axis=1).astype(np.float32)
    blank = Sketch(
        levels=levels, encoders=tuple(encoders), onnx=onnx, grain_db=grain_db, quiet=-1, means=(), projections=()
    )
    if not encoders:  # an encoder hears what is too faint to stand out, and takes far longer than any frame
        blank = replace(blank, quiet=float(np.quantile(blank.saliences(white), _SKIPPED_NOISE)))
    sample, frames = [next(_views(blank, example, None)).families for example in examples], 0
    for sound in excerpts:
        rises, floors = above_background(levels.compute(sound))
        kept = blank.worth_keeping(blank.saliences(rises))
        sample.append(blank.families(rises, floors, kept, [each.compute(sound) for each in encoders]))
        if (frames := frames + len(kept)) >= _SAMPLE_FRAMES:
            break
    families = map(np.concatenate, zip(*sample, strict=True))
    widths = [*_WIDTHS, *[_ENCODER_WIDTH] * len(encoders)]
    whitenings = [_WHITENING] * len(_WIDTHS) + [_ENCODER_WHITENING] * len(encoders)
    means, projections = zip(*map(_components, families, widths, whitenings), strict=True)
    return replace(blank, means=means, projections=projections)


def sketch_examples(sketch: Sketch, examples: Iterable[Example], usual_s: float) -> Iterator[Sketched]:
    """Each example's clearest frames, as they would be wherever the edges of the frames fell.

    Half the views of a short clip set it in noise, as it would be in a recording. None does if the recordings to be
    searched, which usually last `usual_s`, are short clips too: noise would then make it unlike them all.
    """
    white = _white_db(sketch.levels) if usual_s >= CONTEXT_FRAMES * sketch.frame_s else None
    for example in examples:
        views = list(_views(sketch, example, white))
        points = [sketch.points(sketch.rows(each.frames, each.saliences, each.families), each.chosen) for each in views]
        sizes = [len(each.chosen) for each in views]
        frames = views[0].frames[views[0].chosen]
        length_s = min(example.end_s - example.start_s, len(frames) * sketch.frame_s)
        middle_s = float(np.clip((frames[0] + 0.5) * sketch.frame_s, example.start_s, example.end_s))
        yield Sketched(np.concatenate(points), np.repeat(sizes, sizes) ** -0.5 / len(views), middle_s, length_s)


def _views(sketch: Sketch, example: Example, white_db: _Array | None) -> Iterator[_View]:
    grid, sound = sketch.levels, example.sound
    levels, embedded = grid.compute(sound), [each.compute(sound) for each in sketch.encoders]
    bands = sketch.bands(example.band_hz)
    is_marked = example.end_s - example.start_s < sound.duration_s - grid.hop_s
    for turn, (columns, lift) in enumerate(_VIEWS):
        moved, lead = levels[(np.arange(grid.bands) - lift).clip(0, grid.bands - 1)], 0
        if turn % 2 and white_db is not None and moved.shape[1] < CONTEXT_FRAMES * FRAME_COLUMNS:
            moved, lead = _in_noise(moved, white_db)
        columns = min(columns, moved.shape[1] // 4)
        rises, floors = above_background(moved[:, columns:])
        lag_s, saliences = (columns - lead) * grid.hop_s, sketch.saliences(rises)
        starts_s = lag_s + np.arange(len(floors)) * sketch.frame_s
        overlaps_s = np.minimum(starts_s + sketch.frame_s, example.end_s) - np.maximum(starts_s, example.start_s)
        inside = np.flatnonzero(overlaps_s >= overlaps_s.max() / 2 if overlaps_s.max() > 0 else starts_s <= lag_s)
        own = sketch.saliences(rises, bands)[inside]
        clearest = np.argsort(-own, kind="stable")[:_FRAMES_EACH]
        chosen = inside[clearest if is_marked else clearest[own[clearest] >= _SALIENT * own.max()]]
        kept = sketch.worth_keeping(saliences)
        frames = np.union1d(chosen, kept[np.abs(kept[:, None] - chosen).min(axis=1) <= CONTEXT_FRAMES])
        families = sketch.families(rises, floors, frames, embedded, lag_s)
        yield _View(frames, np.searchsorted(frames, chosen), saliences, families, lag_s)


def _in_noise(levels: _Array, white_db: _Array) -> tuple[_Array, int]:
    """A tightly cut clip as it would be in a recording, with noise like its own around it; and where it starts."""
    floor = without_ridges(np.quantile(levels, 0.3, axis=1).astype(np.float32))[:, None] + 2
    side = 2 * CONTEXT_FRAMES * FRAME_COLUMNS
    return np.hstack([floor + white_db[:, :side], levels, floor + white_db[:, -side:]]), side


def _white_db(levels: Levels) -> _Array:
    """White noise as it rises above its own background."""
    white = as_decibels(white_power(levels, _NOISE_FRAMES * FRAME_COLUMNS)[:, : _NOISE_FRAMES * FRAME_COLUMNS])
    return white - np.median(white, axis=1, keepdims=True)


def _components(family: _Array, width: int, whitening: float) -> tuple[_Array, _Array]:
    """A family's mean, and the matrix that gives its partly whitened principal components."""
    mean, deviation = family.mean(axis=0), family.std(axis=0)
    # A spectrum's quiet bands would be mostly noise if they were fully standardised.
    scale = 1 / (deviation + (0.01 if len(mean) > 2 * _WIDTHS[0] else 3) * deviation.mean() + 1e-6)
    standard = (family - mean) * scale
    variances, axes = np.linalg.eigh(standard.T @ standard / len(family))
    variances = variances[-width:].clip(0.02 * variances[-width:].mean() + 1e-9)  # a small sample leaves some at 0
    whitening *= min(len(family) / (4 * width), 1)  # in a small sample, it would magnify chance
    return mean, (scale[:, None] * axes[:, -width:] * variances**-whitening).astype(np.float32)
