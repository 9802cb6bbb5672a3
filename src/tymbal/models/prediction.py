"""A label for each recording or segment: short ones are scored whole, and long ones scanned in bounded memory."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tymbal import audio
from tymbal._common.errors import AudioError, ModelError
from tymbal._common.progress import check_cancelled, log, portion, progress, report_failures
from tymbal._common.wording import count
from tymbal.audio import Sound
from tymbal.data.clips import Clip, clips_in
from tymbal.data.negatives import negative_classes
from tymbal.data.segments import is_table, read_segments
from tymbal.graph.detector import Detector
from tymbal.graph.node import Node, upstream
from tymbal.graph.route import Decode
from tymbal.graph.runner import Runner
from tymbal.graph.steps.measurements import Rate, report_repairs
from tymbal.graph.steps.scanner import Block
from tymbal.graph.workers import cores

# A recording is scanned if it is this many times as long as the longest training clip. A judgement: in a longer one
# taken whole, a call would be diluted, while a shorter one is still best compared with the training clips as it is.
_FAR_LONGER = 3


class _Scored(NamedTuple):
    scores: NDArray[Any]
    rate_hz: int | None  # of a recording


_Outcome = _Scored | AudioError


def clips_to_label(
    given: Any,
    rate_hz: int | None,
    images: bool,
    channel: int | None,
    usual_channel: int | None,
    expansion: float | None,
) -> tuple[list[Clip], bool]:
    """The clips of what `Model.predict` was given, and whether any of that is a table."""
    whole = partial(clips_in, rate_hz=rate_hz, images=images, channel=channel or usual_channel, expansion=expansion)
    items = [given] if is_table(given) else given
    if not (isinstance(items, list | tuple) and any(map(is_table, items))):
        return whole(given), False
    segments = partial(read_segments, channel=channel, usual_channel=usual_channel, expansion=expansion)
    return [clip for item in items for clip in (segments(item) if is_table(item) else whole([item]))], True


def predictions(
    root: Node, classes: Sequence[str], clips: Sequence[Clip], longest_s: float, all_scores: bool
) -> pd.DataFrame:
    """The table of `Model.predict`. `longest_s` is the length of the model's longest training clip."""
    with Runner(cached=False) as runner:
        try:
            outcomes = _score(root, clips, _FAR_LONGER * longest_s, runner)
            scored = {place: each for place, each in sorted(outcomes.items()) if isinstance(each, _Scored)}
            scores = np.reshape([each.scores for each in scored.values()], (len(scored), len(classes)))
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise ModelError(f"The model's steps do not fit together ({error!r}). Train it again.") from error
    if isinstance(root, Detector):
        _warn_of_low_rates(root, [(clips[place], each.rate_hz) for place, each in scored.items() if each.rate_hz])
    columns = {
        "file": [clips[place].name for place in scored],
        "label": np.array(classes)[scores.argmax(axis=1)],
        "score": scores.max(axis=1),
    }
    if all_scores:
        columns |= {f"score:{name}": column for name, column in zip(classes, scores.T, strict=True)}
    frame = pd.DataFrame(columns, index=list(scored))
    failures = {clips[place].title: each for place, each in sorted(outcomes.items()) if isinstance(each, AudioError)}
    frame.attrs["unreadable"] = report_failures(failures)
    return frame


def longest_clip_s(root: Node, seen: NDArray[np.float64], info: Mapping[str, Any]) -> float:
    """About how long a model's longest training clip was. Their fingerprints hold their lengths, but in samples."""
    if not isinstance(root, Detector) or not len(seen):
        return 0
    lengths = seen[:, 1]
    rate_hz = lengths.sum() / info["seconds"] if info.get("seconds") else root.rates_hz.max()
    return float(lengths.max() / rate_hz)


def _score(root: Node, clips: Sequence[Clip], most_whole_s: float, runner: Runner) -> dict[int, _Outcome]:
    if not isinstance(root, Detector):
        return _score_whole([root], dict(enumerate(clips)), runner)
    long_rates_hz = list(runner.map(partial(_rate_if_longer, most_whole_s), clips))
    long = {place: rate_hz for place, rate_hz in enumerate(long_rates_hz) if rate_hz}
    short = {place: clip for place, clip in enumerate(clips) if place not in long}
    placed = _score_in_place(root, short, runner)
    short = {place: clip for place, clip in short.items() if place not in placed}
    whole = [root.output, Rate(sound=Decode())]
    if not long:
        return placed | _score_whole(whole, short, runner)
    log.info(
        f"Scanning {count(len(long), 'recording')} of over {most_whole_s:.3g} s for each class's best score anywhere. "
        "`detect` says when each is heard."
    )
    threads = -(-cores() // len(long))
    with progress("Predicting", len(long)) as advance:
        with portion(0):  # the long recordings take nearly all of the time
            outcomes = placed | _score_whole(whole, short, runner)
        scanned = runner.map(lambda place: _scan(root, clips[place], long[place], threads), list(long))
        for place, outcome in zip(long, scanned, strict=True):
            outcomes[place] = outcome
            advance(1)
    return outcomes


def _score_in_place(detector: Detector, clips: Mapping[int, Clip], runner: Runner) -> dict[int, _Outcome]:
    """A model that scores a clip by scanning it has learned calls among their surroundings, so segments keep theirs."""
    places = [place for place, clip in clips.items() if clip.end_s is not None]
    if not places or detector.scanner not in upstream([detector.output]):
        return {}
    outcomes: dict[int, _Outcome] = {}
    with progress("Predicting", len(places)) as advance:
        scored = runner.map(lambda place: _in_surroundings(detector, clips[place]), places)
        for place, outcome in zip(places, scored, strict=True):
            outcomes |= {place: outcome} if outcome else {}
            advance(1)
    return outcomes


def _in_surroundings(detector: Detector, clip: Clip) -> _Scored | None:
    """The best scores of the spans that lie mostly in a segment, or it mostly in them. None if there are none."""
    assert clip.end_s is not None
    step_s, margin = detector.scanner.grid
    first_s = max(clip.start_s // step_s - margin, 0) * step_s  # on the grid of a scan of the whole
    try:
        sound = Decode().compute(replace(clip, start_s=first_s, end_s=clip.end_s + margin * step_s))
    except AudioError:  # it is reported when the segment is taken alone
        return None
    starts, ends, scores, _ = detector.scanner.score(Block(sound), detector.output, 0)
    shared_s = np.minimum(first_s + ends, clip.end_s) - np.maximum(first_s + starts, clip.start_s)
    own = 2 * shared_s >= np.minimum(ends - starts, clip.end_s - clip.start_s)
    return _Scored(_with_background(detector, scores[own].max(axis=0)), sound.rate_hz) if own.any() else None


def _score_whole(steps: Sequence[Node], clips: Mapping[int, Clip], runner: Runner) -> dict[int, _Outcome]:
    """`steps` are the one that scores and, for sound, its `Rate`."""
    (scores, *heard), failures = runner.attempt(steps, list(clips.values()), "Predicting")
    places = list(clips)
    read = [place for at, place in enumerate(places) if at not in failures]
    rates_hz, repairs = heard[0].reshape(-1, 2).T.tolist() if heard else ([None] * len(read), [0] * len(read))
    report_repairs([clips[place] for place in read], repairs)
    outcomes: dict[int, _Outcome] = {places[at]: error for at, error in failures.items()}
    return outcomes | dict(zip(read, map(_Scored, scores, rates_hz), strict=True))


def _rate_if_longer(length_s: float, clip: Clip) -> int | None:
    """The clip's sample rate if it is longer than this. What cannot be read is left to be reported with the rest."""
    if isinstance(clip.source, Sound):
        return clip.source.rate_hz if clip.source.duration_s > length_s else None
    if clip.end_s is not None and clip.end_s - clip.start_s <= length_s:
        return None
    try:
        header = audio.probe(clip.source, expansion=clip.expansion)
        frames = header.frames and header.frames - round(clip.start_s * header.rate_hz)
        if frames is None:  # only decoding can tell, but the beginning is enough
            end_s = clip.start_s + 2 * length_s + 1
            start = audio.stream(clip.source, start_s=clip.start_s, end_s=end_s, expansion=clip.expansion)
            frames = sum(len(block.samples) for block in start)
    except AudioError:
        return None
    return header.rate_hz if frames > length_s * header.rate_hz else None


def _scan(detector: Detector, clip: Clip, rate_hz: int, threads: int) -> _Outcome:
    """Each class's best score anywhere."""
    best, unboxed = np.zeros(len(detector.classes)), np.full(len(detector.classes), np.inf)
    try:
        for spans in detector.scan(_stream(clip), rate_hz, threads=threads, thresholds=unboxed):
            best = np.maximum(best, spans.scores.max(axis=0, initial=0))
            check_cancelled()
    except AudioError as error:
        return error
    return _Scored(_with_background(detector, best), rate_hz)


def _with_background(detector: Detector, best: NDArray[Any]) -> NDArray[np.float64]:
    """Nearly any recording has some background, so that class, by any name, scores what the others leave."""
    background = np.array(negative_classes(detector.classes))
    return np.where(background, 1 - best.max(initial=0, where=~background), best).astype(float)


def _stream(clip: Clip) -> Iterable[Sound]:
    if isinstance(clip.source, Sound):
        return [clip.source]
    return audio.stream(
        clip.source,
        start_s=clip.start_s,
        end_s=clip.end_s,
        channel=clip.channel,
        expansion=clip.expansion,
        report=log.warning,
    )


def _warn_of_low_rates(detector: Detector, heard: Sequence[tuple[Clip, int]]) -> None:
    lacks = {rate_hz: detector.out_of_band(rate_hz)[1] for rate_hz in {rate_hz for _, rate_hz in heard}}
    if low := [f"{clip.name}: {lacks[rate_hz]}" for clip, rate_hz in heard if lacks[rate_hz]]:
        log.warning(f"The labels of {count(len(low), 'recording')} may be wrong. {low[0]}")
