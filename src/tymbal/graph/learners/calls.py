"""From a tuned network to scored calls: how its runs are joined, how sure each is, and each class's threshold."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tymbal.data.marks import Marks, calls, is_weather
from tymbal.data.tally import COUNTS, Tally
from tymbal.graph.fitting import Fit, Learner, Training
from tymbal.graph.learners.boxing import with_boxes
from tymbal.graph.learners.calibration import fit_logistic
from tymbal.graph.learners.crops import COLUMNS, synthetic_noises
from tymbal.graph.learners.drones import drone_weights
from tymbal.graph.learners.frames import TunedNetworks
from tymbal.graph.learners.rescoring import rescorers
from tymbal.graph.learners.thresholds import CANDIDATES, best_thresholds, warn_of_weather
from tymbal.graph.node import Node
from tymbal.graph.route import run_clip
from tymbal.graph.steps.calls import CallScores, Candidates, FindCalls
from tymbal.graph.steps.encoded import Embed
from tymbal.graph.steps.likeness import Likeness

# The tuned values are judgements, developed on the sets under "Timed events" in docs/benchmarks.md.
# A weight and its deviation for each kind of evidence, from which calibration starts: near what nips4b and nbm give.
_NETWORK_PRIORS = (0.15, 0.1), (0.1, 0.1), (1.8, 0.4), (1.3, 0.7), (1.0, 0.7), (3.0, 0.7)
_ENCODER_PRIOR, _OFFSET_PRIOR = (0.8, 0.4), (-3.5, 1.0)
_CALIBRATED_FROM = 0.02  # the uncalibrated score from which candidates are used; lower adds mostly easy negatives
_BRIDGED_SHARE = 0.25  # of a class's short gaps and brief calls; more mends more split calls, and merges more repeats
_WEATHERS = 64  # samples of synthetic weather that thresholds must clear; more would raise them further


class _Checked(NamedTuple):
    candidates: Candidates
    marks: Marks


class ScoreCalls(Learner):
    """Scores and thresholds from the validation recordings, as a network that had not learned from them heard them.

    For each of those it holds out a row of each class's peak score, and then the rows of `Tally.counts`.
    """

    networks: Node
    encoders: tuple[Embed, ...] = ()
    reads_every_clip: ClassVar[bool] = False

    def fit(self, training: Training) -> Fit:
        assert isinstance(self.networks, TunedNetworks)
        held, classes = training.validation, training.classes
        trial, trial_noises = self._uncalibrated(self.networks.trial, training.subset(~held))
        found = training.runner.map(partial(run_clip, (trial.candidates,)), list(compress(training.clips, held)))
        validation = [_Checked(own, marks) for (own,), marks in zip(found, compress(training.marks, held), strict=True)]

        # Each half of the validation groups is tallied with the calibration and thresholds of the other half.
        held_out = np.full((len(training.clips), 1 + len(COUNTS), len(classes)), np.nan)
        even = np.unique(training.groups[held], return_inverse=True)[1] % 2 == 0
        for half in even, ~even:
            step = _calibrated(trial, list(compress(validation, ~half)), classes)
            thresholds = _raised(step.thresholds, _noise_peaks(step, trial_noises, classes))
            for place, checked in zip(np.flatnonzero(held)[half], compress(validation, half), strict=True):
                tally = _tally(step, checked, classes)
                held_out[place] = [tally.peaks, *tally.counts(thresholds)]

        final, noises = self._uncalibrated(self.networks.final, training)
        step = _calibrated(final, validation, classes)
        peaks = _noise_peaks(step, noises, classes)
        warn_of_weather(compress(classes, peaks > CANDIDATES[-1]))
        return Fit(replace(step, thresholds=tuple(_raised(step.thresholds, peaks).tolist())), held_out)

    def _uncalibrated(self, likeness: Likeness, training: Training) -> tuple[CallScores, list[Candidates]]:
        """A scanner with the prior weights, and its candidates in synthetic weather that training did not use."""
        finder, maps = _finder(likeness, training), likeness.maps
        noises = synthetic_noises(maps.levels, _WEATHERS, 3 * COLUMNS, np.random.default_rng(1), human=False)
        false = [finder.compute(heard, likeness.compute(heard)) for heard in map(maps.compute, noises)]
        candidates, context_s = with_boxes(finder, maps.levels, training), 0.0
        for rescorer in rescorers(candidates, self.encoders, training):
            candidates, context_s = rescorer, max(context_s, rescorer.window_s)
            false = [rescorer.unheard(own) for own in false]
        return CallScores(
            candidates=candidates,
            hop_s=maps.levels.hop_s,
            weights=tuple(mean for mean, _ in _NETWORK_PRIORS + (_ENCODER_PRIOR,) * len(self.encoders)),
            offset=_OFFSET_PRIOR[0],
            thresholds=(0.5,) * len(training.classes),
            context_s=context_s,
        ), false


def _finder(likeness: Likeness, training: Training) -> FindCalls:
    """Calls as the user marked them: runs are joined across gaps that are shorter than any between marks."""
    maps = likeness.maps
    rows = [
        (place, mark.label, mark.start_s, min(mark.end_s, duration_s))
        for place, (own, duration_s) in enumerate(zip(training.marks, training.table["duration_s"], strict=True))
        for mark in calls(own)
    ]
    table = pd.DataFrame(rows, columns=["chunk", "label", "start", "end"]).sort_values("start")
    table["gap"] = table.groupby(["chunk", "label"])["start"].shift(-1) - table["end"]
    by_class, classes = table.assign(length=table["end"] - table["start"]).groupby("label"), list(training.classes)
    brief_s, gaps_s = (by_class[name].quantile(0.1).reindex(classes).to_numpy(float) for name in ("length", "gap"))
    brief_s = np.fmax(brief_s, maps.levels.hop_s)
    return FindCalls(
        maps=maps,
        likeness=likeness,
        bridged_s=_BRIDGED_SHARE * np.maximum(np.fmin(gaps_s, brief_s), 0),
        brief_s=brief_s,
        drones=drone_weights(maps.levels, training),
    )


def _tally(step: CallScores, checked: _Checked, classes: Sequence[str]) -> Tally:
    return Tally(step.compute(checked.candidates), checked.marks, classes, step.tolerance_s)


def _calibrated(step: CallScores, validation: Sequence[_Checked], classes: Sequence[str]) -> CallScores:
    """With scores that are the chance that an event is right, and each class's best threshold on them."""
    rows: list[tuple[float, ...]] = []  # an event's evidence, whether it is right, and its weight
    for checked in validation:
        events, verdicts = _tally(step, checked, classes).detections(np.full(len(classes), _CALIBRATED_FROM))
        own, repeats = checked.candidates, np.bincount(events["label"])
        evidence = dict(zip(zip(own.starts.tolist(), own.labels.tolist(), strict=True), own.evidence, strict=True))
        for (start_s, label), right in zip(events[["start", "label"]].tolist(), verdicts, strict=True):
            rows.append((*evidence[start_s, label], right, repeats[label] ** -0.5))
    table = np.array(rows).reshape(-1, len(step.weights) + 2)
    priors = *_NETWORK_PRIORS, *[_ENCODER_PRIOR] * (len(step.weights) - len(_NETWORK_PRIORS)), _OFFSET_PRIOR
    *weights, offset = fit_logistic(table[:, :-2], table[:, -2], table[:, -1], *zip(*priors, strict=True))
    step = replace(step, weights=tuple(weights), offset=offset)
    counts = np.zeros((len(CANDIDATES), len(COUNTS), len(classes)))
    for checked in validation:
        tally = _tally(step, checked, classes)
        counts += [tally.counts(np.full(len(classes), threshold)) for threshold in CANDIDATES]
    right, wrong, found, marked = counts.swapaxes(0, 1)
    return replace(step, thresholds=tuple(best_thresholds(right, wrong, found, marked[0]).tolist()))


def _noise_peaks(step: CallScores, noises: Sequence[Candidates], classes: Sequence[str]) -> NDArray[np.float64]:
    peaks = np.max([step.compute(own).scores.max(axis=0, initial=0) for own in noises], axis=0)
    return np.where([*map(is_weather, classes)], 0, peaks.astype(float))


def _raised(thresholds: Sequence[float], peaks: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.maximum(thresholds, np.minimum(peaks + 0.05, CANDIDATES[-1])).round(2)
