"""A round of a search: learn from the examples and the verdicts, and make the best matches the survey's detections."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tymbal._common.progress import log
from tymbal._common.wording import count, some
from tymbal.data.events import EVENT
from tymbal.data.marks import is_background
from tymbal.graph.detector import Detector
from tymbal.graph.learners.matching import Learned, Lesson, fit_matcher
from tymbal.graph.steps.matching import CONTEXT_FRAMES, SLACK, BestMatch
from tymbal.graph.workers import cores, ready_for_threads
from tymbal.survey.copies import find_copies
from tymbal.survey.index import Index
from tymbal.survey.query import Query
from tymbal.survey.ranking import Archive, Frames, peaks
from tymbal.survey.recording import DECIMALS, Recording
from tymbal.survey.refining import Box, Refiner
from tymbal.survey.store import Findings, Survey
from tymbal.survey.verdicts import Detection, Verdict, Verdicts

_FRAMES_EACH = 3  # of a judged detection, that are learned from
_MOST_VERDICTS = 400  # the latest of each class, that are learned from; with more, `train` does better anyway
_WRONG_WEIGHT = 0.5  # against 1 for a right one: a wrong sound says less, since there are so many kinds
_LIKE = 18  # matches that "more like this" finds, which is two grids of the review page
# Noise beside a call shares its context and its background, and can score nearly as high. So where the examples are
# clear, a match in which nothing stands out counts for this share. Less would lose faint calls.
_UNCLEAR = 0.5
# Such a match is dropped if it is within so many frames of a known call. Their contexts are then partly the very same
# sound, and the gaps between the examples would head the list.
_SHARED_FRAMES = 2 * CONTEXT_FRAMES
_TRIED = 2  # times as many matches as are wanted are looked at in the audio; more take time in proportion
_Spans = defaultdict[int, list[Sequence[float]]]  # starts and ends, by the place of their recording


class _Match(NamedTuple):
    owner: int
    box: Box
    point: NDArray[np.float32]
    output: float


class Round:
    """One visit to a search's survey. The caller holds the folder's `Outputs`."""

    def __init__(self, survey: Survey, index: Index, query: Query, workers: int | None = None) -> None:
        self._survey, self._query, self._sketch = survey, query, index.sketch
        self._verdicts, self._workers = Verdicts(survey), workers or cores()
        self._archive = Archive(index, survey.recordings(), survey.info)
        self._places = {each.path: place for place, each in enumerate(self._archive.recordings)}
        self._usual = self._archive.usual()

    def rerank(self) -> Detector:
        """Replace the detections that have no verdict. Returns the model that found the new ones."""
        query, given = self._query, self._verdicts.given
        learned = self._learn(given)
        detector = self._detector(learned)
        events = self._judged_events()
        lacks = {rate: detector.out_of_band(rate or 0) for rate in {each.rate_hz for each in self._survey.recordings()}}
        unheard = [np.isin(query.classes, lacks[each.rate_hz][0]) for each in self._archive.recordings]
        shortlists = self._archive.shortlists(learned, query.top, np.reshape(unheard, (-1, len(query.classes))))
        unmatched = []
        for label, (name, found) in enumerate(zip(query.classes, shortlists, strict=True)):
            judged = [each for each, verdict in given.items() if name in (each.label, verdict.new_label)]
            outputs = learned.matcher.outputs(found.points, label)
            calls = [each for each in judged if given[each].verdict == "right" or given[each].new_label == name]
            matches = self._matches(found, outputs, label, query.top, calls, judged)
            scores = learned.matcher.scores(np.array([each.output for each in matches], np.float32), label)
            for match, score in zip(matches, scores.tolist(), strict=True):
                events[self._archive.recordings[match.owner].id].append(_event(match.box, label, score))
            if not judged and scores.max(initial=0) < learned.matcher.thresholds[label]:
                unmatched.append(name)
        for each in [each for each in self._survey.stored().values() if each.status in ("ok", "narrow")]:
            lost, lack = lacks.get(each.rate_hz, ([], ""))
            self._put(_with_band_noted(each, [*map(query.classes.index, lost)], lack), events[each.id])
        self._restate(
            classes=query.classes,
            bands_hz=query.bands_hz,
            thresholds=[0.0] * len(query.classes),
            model_thresholds=list(learned.matcher.thresholds),
            learned_bytes=self._verdicts.bytes_read,
            similarities=[name for name, done in zip(query.classes, learned.calibrated, strict=True) if not done],
        )
        if given:
            log.info(f"Learned from {count(len(given), 'verdict')}.")
        if unmatched:
            log.warning(
                f"No match of {some(unmatched)} is close to the examples. That is usual with few examples, or with "
                "ones from another site. Judge the first few matches, and add examples if none is right."
            )
        return detector

    def more_like(self, detection: Detection) -> list[Detection]:
        """The sounds most like this one, the nearest first. Those that the survey lacks join it, in the same class."""
        label, recordings = self._query.classes.index(detection.label), self._archive.recordings
        if not (lessons := list(self._lessons({detection: np.ones(1)}))):
            return []
        kind = [self._query.bands_hz[label]], [self._query.lengths_s[label]]
        alone = fit_matcher(self._sketch, lessons, self._unknown([detection]), *kind)
        (found,) = self._archive.shortlists(alone, _LIKE, np.array([[label in each.unheard] for each in recordings]))
        matches = self._matches(found, alone.matcher.outputs(found.points, 0), label, _LIKE, [detection])
        matcher, like = self._learn(self._verdicts.learned).matcher, []  # as it was when the others were scored
        for owner, box, point, _ in matches:
            recording = self._survey.stored()[recordings[owner].id]
            events = self._survey.events(recording).tolist()
            event = next((each for each in events if each[2] == label and _overlaps(box, [each])), None)
            if event is None:
                event = _event(box, label, matcher.scores(matcher.outputs(point[None], label), label).item())
                self._put(recording, [*events, event])
            like.append(Detection(recording.path, event[0], event[1], detection.label))
        self._restate()
        return list(dict.fromkeys(like))

    def _learn(self, given: Mapping[Detection, Verdict]) -> Learned:
        classes, targets, room = np.array(self._query.classes), {}, defaultdict[str, int](lambda: _MOST_VERDICTS)
        for detection, (kind, new_label, _) in reversed([*given.items()]):
            if kind != "unsure" and room[detection.label]:
                room[detection.label] -= 1
                said = np.where(classes == detection.label, kind == "right", 0 if is_background(new_label) else np.nan)
                targets[detection] = np.where(classes == new_label, 1, said)
        unknown = self._unknown([each for each, own in targets.items() if (own == 1).any()])
        lessons = [*self._query.lessons, *self._lessons(targets)]
        return fit_matcher(self._sketch, lessons, unknown, self._query.bands_hz, self._query.lengths_s)

    def _lessons(self, targets: Mapping[Detection, NDArray[Any]]) -> Iterator[Lesson]:
        """A lesson from the clearest frames of each of these detections."""
        owner, frame_s = None, self._sketch.frame_s
        for detection in sorted(each for each in targets if each.file in self._places):
            if self._places[detection.file] != owner:
                rows = self._archive.rows(owner := self._places[detection.file])
            reach = np.array([detection.start / frame_s - 1 - SLACK, detection.end / frame_s + SLACK])
            places = np.arange(*np.searchsorted(rows["frame"], reach))
            if len(places := places[np.argsort(-rows["salience"][places], kind="stable")[:_FRAMES_EACH]]):
                weight = (1 if (targets[detection] == 1).any() else _WRONG_WEIGHT) * len(places) ** -0.5
                points = self._sketch.points(rows, places)
                yield Lesson(points, np.full(len(places), weight), targets[detection], detection.file)

    def _unknown(self, calls: Sequence[Detection]) -> NDArray[np.float32]:
        """The usual sounds, less these calls and the examples."""
        return self._usual.points[self._is_free(self._usual, self._spans(calls))]

    def _spans(self, detections: Sequence[Detection]) -> _Spans:
        """Those of these detections, and of the examples."""
        spans, by_sound = _Spans(list), defaultdict(list)
        for sound, *span in self._query.examples:
            by_sound[sound].append(span)
        for place, each in enumerate(self._archive.recordings):
            if each.sound in by_sound:
                spans[place] += by_sound[each.sound]
        for file, start, end, _ in detections:
            spans[self._places.get(file, -1)].append([start, end])
        return spans

    def _is_free(self, found: Frames, taken: _Spans, margin: int = 0) -> NDArray[np.bool_]:
        """Whether each frame lies more than `margin` frames from every span."""
        frame_s = self._sketch.frame_s
        spots = zip(found.owners.tolist(), (found.frames * frame_s).tolist(), strict=True)
        before_s, after_s = margin * frame_s, (margin + 1) * frame_s
        return np.array([not _overlaps((at - before_s, at + after_s), taken.get(own, ())) for own, at in spots], bool)

    def _matches(
        self,
        found: Frames,
        outputs: NDArray[Any],
        label: int,
        top: int,
        calls: Sequence[Detection],
        others: Sequence[Detection] = (),
    ) -> list[_Match]:
        """The best `top` matches, spread over the recordings, that are not examples, known `calls` or `others`."""
        query, channel = self._query, self._survey.info.settings["channel"]
        refiner = Refiner(self._sketch, channel, query.bands_hz[label], query.lengths_s[label])
        best = peaks(found, outputs, self._sketch.frames_apart(refiner.length_s))
        known, taken = self._spans(calls), self._spans([*calls, *others])
        examples = [each for each in zip(query.lessons, query.snippets, strict=True) if each[0].targets[label] == 1]
        listed = np.argsort(-self._archive.spread(found.owners[best], outputs[best], top))[: _TRIED * top]
        for owner, span in find_copies(examples, found.take(best), listed, self._archive.recordings, refiner):
            known[owner].append(span)
            taken[owner].append(span)
        best = best[self._is_free(found.take(best), taken)]
        priorities = self._archive.spread(found.owners[best], outputs[best], top)
        order = np.argsort(-priorities, kind="stable")
        apart = self._is_free(found.take(best[order]), known, _SHARED_FRAMES)
        tried = np.cumsum(apart) <= _TRIED * top
        best, priorities, apart = best[order[tried]], priorities[order[tried]], apart[tried]

        def refine(place: int) -> Box:
            return refiner.box(self._archive.recordings[found.owners[place]], int(found.frames[place]))

        with ready_for_threads(), ThreadPoolExecutor(self._workers) as pool:
            boxes = list(pool.map(refine, best.tolist()))
        plausible = np.array([box.clear or not query.clear[label] for box in boxes], bool)
        priorities = np.where(plausible, priorities, np.minimum(priorities, _UNCLEAR * priorities))
        order, matches = np.argsort(-priorities, kind="stable"), list[_Match]()
        for turn in order[(plausible | apart)[order]].tolist():
            place, box = best[turn], boxes[turn]
            if len(matches) < top and not _overlaps(box, taken[owner := int(found.owners[place])]):
                taken[owner].append(box)
                matches.append(_Match(owner, box, found.points[place], float(outputs[place])))
        return matches

    def _judged_events(self) -> defaultdict[str, list[tuple[Any, ...]]]:
        """By the id of their recording, the detections that have a verdict, exactly as they were judged."""
        events, before = defaultdict(list), self._survey.info.classes
        for file, start, end, name in self._verdicts.given:
            stored = self._survey.events(recording := self._verdicts.by_path[file]).tolist()
            same = (each[3:] for each in stored if (*each[:2], before[each[2]]) == (start, end, name))
            # It is missing if it was judged while another process re-ranked.
            events[recording.id].append((start, end, self._query.classes.index(name), *next(same, (0, np.nan, np.nan))))
        for each in self._survey.stored().values():
            if each.replaced:  # its verdicts count again if its sound turns up
                old = self._survey.events(each).tolist()
                kept = (event for event in old if before[event[2]] in self._query.classes)
                events[each.id] = [(*e[:2], self._query.classes.index(before[e[2]]), *e[3:]) for e in kept]
        return events

    def _detector(self, learned: Learned) -> Detector:
        bands_hz = np.array(self._query.bands_hz, float)
        return Detector(
            classes=tuple(self._query.classes),
            output=BestMatch(matcher=learned.matcher),
            scanner=learned.matcher,
            bands_hz=bands_hz,
            rates_hz=2 * np.minimum(bands_hz[:, 2], self._sketch.levels.fmax_hz),
        )

    def _put(self, recording: Recording, events: Sequence[tuple[Any, ...]]) -> None:
        if events or recording.detections or recording != self._survey.stored()[recording.id]:
            self._survey.put(
                recording, Findings(np.array(sorted(events), EVENT), self._survey.timeline(recording).gaps)
            )

    def _restate(self, **changes: Any) -> None:
        self._survey.restate(replace(self._survey.info, round=self._survey.info.round + 1, **changes))


def _event(box: Box, label: int, score: float) -> tuple[Any, ...]:
    return box.start_s, box.end_s, label, round(score, DECIMALS), box.low_hz, box.high_hz


def _overlaps(span: Sequence[float], others: Sequence[Sequence[float]]) -> bool:
    return any(span[0] < other[1] and other[0] < span[1] for other in others)


def _with_band_noted(recording: Recording, unheard: Sequence[int], lack: str) -> Recording:
    """The recording, saying which of this round's classes its sample rate cannot hold."""
    remarks = recording.reason.partition(f"at {recording.rate_hz:,} Hz it cannot hold")[0].strip()
    reason = f"{remarks} {lack if unheard else ''}".strip()
    return replace(recording, status="narrow" if unheard else "ok", unheard=tuple(unheard), reason=reason)
