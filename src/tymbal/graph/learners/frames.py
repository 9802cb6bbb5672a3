"""Tuning the network that finds calls."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import NDArray

from tymbal._common.progress import log, portion, progress
from tymbal._common.wording import count
from tymbal.data.folds import interleave_classes
from tymbal.data.marks import ALL_CHECKED, Marks, calls, is_weather
from tymbal.graph.fitting import Fit, Learner, Training
from tymbal.graph.learners.crops import COLUMNS, Crops, with_background, with_quiet_as_background
from tymbal.graph.learners.likeness import fit_likeness
from tymbal.graph.learners.targets import Recording
from tymbal.graph.learners.tuning import Pretrained
from tymbal.graph.node import Bundle
from tymbal.graph.steps.frames import sigmoid
from tymbal.graph.steps.levels import Levels
from tymbal.graph.steps.likeness import Likeness
from tymbal.graph.steps.maps import CallMaps
from tymbal.nets import runtime
from tymbal.nets.backbones import backbone
from tymbal.nets.schedule import Schedule

if TYPE_CHECKING:
    from tymbal.nets.calls import CallNetwork

_Array = NDArray[np.float32]
# The tuned values are judgements, developed on nips4b ("Timed events" in docs/benchmarks.md).
_BATCH = 12  # crops in a step; more give a steadier gradient, but fewer steps in the same time
_STEPS_PER_EPOCH = 100
_FIRST_SHARE = 0.45  # of the steps, taken without the validation recordings; more calibrates better, but learns less
_VALIDATION_EMPHASIS = 2  # how much more often those recordings are drawn afterwards, to make up for it
_IMITATING_STEPS, _IMITATING_BATCH = 800, 3  # at most; each takes about a sixth of the time of a step of training
_MAX_BYTES = 1 << 30  # of levels held in memory for training
_EMPTY_BELOW = 0.2  # the probability under which unlabelled frames are taken as background; higher would take calls too
_QUANTISING_CROPS = 128  # from which the ranges of the 8-bit activations are measured
_MAX_QUANTISED_LOSS = 1.1  # times the float network's loss: the most accuracy that is given up for speed


class TunedNetworks(Bundle, kind="TunedNetworks"):
    """A network before and after it learned from the validation recordings. The cache holds it, and no model does."""

    trial: Likeness
    final: Likeness


class TuneFrames(Learner):
    """A network is tuned without the validation recordings, and then on all of them for the rest of the `steps`.

    In between it scans its training audio. Background where it is wrong is then drawn more often, and unlabelled audio
    where it hears nothing becomes background.
    """

    levels: Levels
    pretrained: Pretrained
    steps: int
    costly: ClassVar[bool] = True
    revision = 5

    @portion(0.9)  # quantising and the regressions take the rest
    def fit(self, training: Training) -> Fit:
        places, recordings = self._recordings(training)
        held = np.zeros(len(recordings), bool)
        held[: len(places)] = training.validation[places]
        first_steps = round(self.steps * _FIRST_SHARE)
        checkpoints = [training.checkpoint(replace(self, steps=steps)) for steps in (first_steps, self.steps)]

        crops = Crops(self.levels, recordings, training.classes, [training.seed, 0])
        crops.emphasise(~held)
        with portion((self._start_steps + first_steps) / (self._start_steps + self.steps)):
            network = self._train(None, crops, first_steps, training, checkpoints[0])
        unheld = [own for own, is_held in zip_longest(crops.recordings, held) if not is_held]
        trial = fit_likeness(self._as_step(network), unheld, training.classes, training.runner, training.seed)

        def alarms(recording: Recording) -> _Array:
            frames = trial.maps.compute(recording.levels).frames
            return sigmoid(frames[[not is_weather(name) for name in training.classes]].max(axis=0, initial=-30))

        for place in range(len(recordings) - len(training.unlabelled), len(recordings)):
            # A call's fainter ends may lie in the frames beside it.
            empty = np.convolve(alarms(recordings[place]) >= _EMPTY_BELOW, np.ones(3))[1:-1] == 0
            recordings[place] = with_background(recordings[place], empty, self.levels.hop_s)
        crops = Crops(self.levels, recordings, training.classes, [training.seed, 1])
        crops.emphasise(np.where(held, _VALIDATION_EMPHASIS, 1), list(training.runner.map(alarms, crops.recordings)))
        network = self._train(network, crops, self.steps - first_steps, training, checkpoints[1])
        maps = _quantised(self._as_step(network), network, crops)
        final = fit_likeness(maps, crops.recordings, training.classes, training.runner, training.seed)
        for checkpoint in checkpoints:
            checkpoint.unlink(missing_ok=True)
        return Fit(TunedNetworks(trial=trial, final=final))

    @property
    def _start_steps(self) -> float:
        """How many steps take as long as imitating and the imports do, for the progress bar."""
        return min(self.steps, _IMITATING_STEPS) / 6 + 100

    def _recordings(self, training: Training) -> tuple[NDArray[np.intp], list[Recording]]:
        """The places of as many chunks as fit in memory; and those, the background audio and the unlabelled audio."""
        order, recordings, room = interleave_classes(training.labels, training.seed), [], _MAX_BYTES
        for place in order:
            levels = training.runner.run([self.levels], [training.clips[place]])[0][0].astype(np.float16)
            recordings.append(Recording(levels, training.marks[place]))
            if (room := room - levels.nbytes) < 0:
                log.info(f"Training on {len(recordings):,} of {count(len(order), 'chunk')}, spread over the classes.")
                break
        places = order[: len(recordings)]
        if not _has_background([own.marks for own in recordings]):
            recordings = [with_quiet_as_background(own, self.levels.hop_s) for own in recordings]
        for sounds, marks in (training.background, (ALL_CHECKED,)), (training.unlabelled, ()):
            recordings += [Recording(self.levels.compute(sound).astype(np.float16), marks) for sound in sounds]
        return places, recordings

    def _train(
        self, network: "CallNetwork | None", crops: Crops, steps: int, training: Training, checkpoint: Path
    ) -> "CallNetwork":
        from tymbal.nets.calls import CallNetwork, QuickTrunk
        from tymbal.nets.training import Examples, train_network

        def build() -> CallNetwork:
            rng, batches = np.random.default_rng(training.seed), min(self.steps, _IMITATING_STEPS)

            def examples() -> Iterator[_Array]:
                for _ in range(batches):
                    yield crops.draw(_IMITATING_BATCH, rng)[0]
                    advance(1)

            with (
                portion(self._start_steps / (self._start_steps + steps)),
                progress("Training a network", batches) as advance,
            ):
                trunk = QuickTrunk(backbone(self.pretrained.net), Path(self.pretrained.path), examples())
            return CallNetwork(trunk, self.levels.bands, len(training.classes))

        def batch(rows: NDArray[np.intp], rng: np.random.Generator) -> list[_Array]:
            """Crops side by side in pairs, so that fewer frames lie at an edge, as in a scan."""
            return [np.concatenate([part[::2], part[1::2]], axis=-1) for part in crops.draw(len(rows), rng)]

        epochs = -(-steps // _STEPS_PER_EPOCH)
        rate = 3e-3 if network is None else 2e-3
        return train_network(
            build if network is None else lambda: network,
            Examples(_BATCH * (steps // epochs), batch),
            Schedule(epochs, _BATCH, "adam", rate, weight_decay=0.02, output_boost=2, anneal=True),
            seed=training.seed + (network is not None),
            checkpoint=checkpoint,
            keep_checkpoint=True,
        )

    def _as_step(self, network: "CallNetwork") -> CallMaps:
        from tymbal.nets.export import to_onnx

        return CallMaps(levels=self.levels, onnx=to_onnx(network, (1, 2, self.levels.bands, COLUMNS)))


def _quantised(step: CallMaps, network: "CallNetwork", crops: Crops) -> CallMaps:
    """With most of the network in 8 bits, unless that fits fresh training crops clearly worse."""
    from tymbal.nets.export import quantised

    rng = np.random.default_rng(0)
    integer_onnx = quantised(step.onnx, crops.draw(_QUANTISING_CROPS, rng)[0], only=network.COSTLY)
    batches = [crops.draw(_BATCH, rng) for _ in range(2 * _QUANTISING_CROPS // _BATCH)]

    def loss(onnx: bytes) -> float:
        return sum(float(network.loss(runtime.run(onnx, pictures), targets)) for pictures, *targets in batches)

    holds = loss(integer_onnx) <= _MAX_QUANTISED_LOSS * loss(step.onnx)
    return replace(step, onnx=integer_onnx) if holds else step


def _has_background(marks: Sequence[Marks]) -> bool:
    """Whether much more time was checked than the calls take up."""
    checked = sum(mark.end_s - mark.start_s for own in marks for mark in own if mark.label is None and mark.value == 0)
    return checked >= 1.1 * sum(mark.end_s - mark.start_s for own in marks for mark in calls(own))
