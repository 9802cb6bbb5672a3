"""Every command and its Python twin, on synthetic data at 32 kHz and on ten times as much.

python benchmarks/commands.py                   # all but the slow rows
python benchmarks/commands.py search export     # the rows whose names start so
python benchmarks/commands.py slow              # the other recipes, and 500 classes
"""

import os
import shlex
import shutil
import signal
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pandas as pd
import soundfile
import soxr
from timing import Usage, run_python

import tymbal
from tymbal.synthetic import CALLS, RATE_HZ, synthesise, write_soundscape

OTHER_RATE_HZ = 32_000
BOTH, ONE = (1, 10), (1,)
# Stands in for the browser of `app` and `review`: it fetches the page, and presses Ctrl-C.
BROWSER = "import os, sys, urllib.request as web; web.urlopen(sys.argv[1]).read(); os.kill(os.getppid(), 2)"


class Row(NamedTuple):
    """A command's arguments, and the same from Python. Names in braces are attributes of `Inputs`."""

    command: str
    twin: str = ""
    scales: Sequence[int] = BOTH


ROWS = {
    "help": Row("--help", scales=ONE),
    "cache": Row("cache", scales=ONE),
    "recipes": Row("recipes", "list_recipes()", ONE),
    "demo": Row("demo -o {out}", "demo({out!r})", ONE),
    "app": Row("app {out}", "app.serve({out!r})", ONE),
    "inspect": Row("inspect {clips}", "inspect({clips!r})"),
    "inspect, a model": Row("inspect {fast}", "inspect({fast!r})", ONE),
    "train": Row("train {clips} -o {out}/m", "train({clips!r}, {out!r} + '/m')"),
    "train, with other audio": Row(
        "train {few} -o {out}/m --background {noise} --unlabelled {field}",
        "train({few!r}, {out!r} + '/m', background={noise!r}, unlabelled={field!r})",
    ),
    "train, events": Row("train {marks} -o {out}/m --set steps=50 --no-check"),
    "evaluate": Row("evaluate {clips} -o {out}", "evaluate({clips!r}, random_folds=True).save({out!r})"),
    "predict": Row("predict {fast} {folder}", "load({fast!r}).predict({folder!r})"),
    "detect, fast": Row("detect {fast} {field} -o {out}", "load({fast!r}).detect({field!r}, {out!r})"),
    "detect, events": Row("detect {events} {field} -o {out}", "load({events!r}).detect({field!r}, {out!r})"),
    "search": Row("search {examples} {field} -o {out}", "search({examples!r}, {field!r}, {out!r})"),
    "search, after verdicts": Row(
        "search {examples} {field} -o {searched}", "search({examples!r}, {field!r}, {searched!r})"
    ),
    "review": Row("review {survey}", "review.serve({survey!r})"),
    "export": Row("export {survey} --precision 0.8 --clips {kept}", "export({survey!r}, 0.8, clips={kept})"),
    "features": Row("features {fewest} -o {out}/a.csv", "features({fewest!r}).to_csv({out!r} + '.csv')"),
    "images": Row("images {drawn} -o {out}", "images({drawn!r}, {out!r})"),
}
_TRAIN = "train {few} -o {out}/m --no-check --recipe"
SLOW_ROWS = {
    "slow: train, best": Row(f"{_TRAIN} best"),
    "slow: train, nanni2020": Row(
        f"{_TRAIN} nanni2020 --set ensemble=fus_spec+fus_hand --set nets=mobilenetv2 --set descriptors=lbp,ssd "
        "--set images=spectrogram --set floors=-90"
    ),
    "slow: train, xie2023": Row(f"{_TRAIN} xie2023 --set nets=mobilenetv2 --set epochs=1"),
    "slow: train, 500 classes": Row("train {many} -o {out}/m", scales=ONE),
    "slow: evaluate, 500 classes": Row("evaluate {many} -o {out}", scales=ONE),
}


class Inputs:
    """The paths that the rows name, each made when first asked for. The comments give the sizes at a scale of 1."""

    def __init__(self, scratch: Path, scale: int, small: "Inputs | None" = None) -> None:
        self._root, self._scale, self._small = scratch / str(scale), scale, small or self
        self.out, self.kept = self._root / "out", 2 * scale

    def __getitem__(self, name: str) -> str:
        return str(getattr(self, name))

    @cached_property
    def clips(self) -> Path:  # 100 in 10 classes
        return write_clips(self._root / "clips", 100 * self._scale, 10)

    @cached_property
    def folder(self) -> Path:  # the same, without their labels
        return self.clips.with_suffix("")

    @cached_property
    def few(self) -> Path:
        return write_clips(self._root / "few", 30 * self._scale, 3)

    @cached_property
    def fewest(self) -> Path:
        return write_clips(self._root / "fewest", 6 * self._scale, 2)

    @cached_property
    def drawn(self) -> Path:
        return write_clips(self._root / "drawn", self._scale, 1).with_suffix("")

    @cached_property
    def many(self) -> Path:
        return write_clips(self._root / "many", 5000, 500)

    @cached_property
    def marks(self) -> Path:  # of the calls in 3 minutes of FLAC
        files = [self._root / "field" / f"site{site}" / "20260501_050000.flac" for site in range(3 * self._scale)]
        table = pd.concat([write_soundscape(file, site).assign(file=file) for site, file in enumerate(files)])
        table.to_csv(path := self._root / "field.csv", index=False)
        return path

    @cached_property
    def field(self) -> Path:  # those recordings
        return self.marks.with_suffix("")

    @cached_property
    def noise(self) -> Path:  # a minute
        samples = np.random.default_rng(0).normal(0, 0.01, 60 * self._scale * OTHER_RATE_HZ)
        soundfile.write(path := self._root / "noise.wav", samples, OTHER_RATE_HZ)
        return path

    @cached_property
    def examples(self) -> Path:  # 5 of one call, at any scale
        return write_clips(self._root / "examples", 5, 1)

    @cached_property
    def fast(self) -> Path:  # a model of the small clips, at any scale
        return self._model("fast", self._small.clips)

    @cached_property
    def events(self) -> Path:
        return self._model("events", self._small.marks, steps=50)

    @property
    def survey(self) -> Path:  # with 20 verdicts
        if not (first := self._root / "survey").exists():
            tymbal.load(self.events).detect(self.field, first, min_score=0.01)
            self._judge(first)
        return self._copy(first)

    @property
    def searched(self) -> Path:  # likewise
        if not (first := self._root / "searched").exists():
            tymbal.search(self.examples, self.field, first)
            self._judge(first)
        return self._copy(first)

    def _model(self, recipe: str, data: Path, **options: int) -> Path:
        if not (path := self._root.with_name(f"{recipe}.tymbal")).exists():
            tymbal.train(data, path, recipe=recipe, options=options, check=False)
        return path

    def _judge(self, survey: Path) -> None:
        verdicts = tymbal.review.Verdicts(survey)
        for row in tymbal.review.queue(survey, order="sample").head(20 * self._scale).itertuples():
            verdict = "right" if row.score > 0.3 else "wrong"
            verdicts.give(row.file, row.start, row.end, row.label, verdict, sampled=True)

    def _copy(self, survey: Path) -> Path:
        """So that each run finds the survey as the first did."""
        return shutil.copytree(survey, self.out)


def write_clips(folder: Path, clips: int, classes: int) -> Path:
    """The demo's calls, with each class at a speed of its own. Returns their table, which lies beside the folder."""
    folder.mkdir(parents=True)
    rows, kinds = [], list(CALLS)
    for number in range(clips):
        turn, label = divmod(number, classes)
        speed = 0.7 * 2 ** (label // len(kinds) / np.ceil(classes / len(kinds))) if classes > 1 else 1
        samples = soxr.resample(
            synthesise(kinds[label % len(kinds)], turn % 20, number), speed * RATE_HZ, OTHER_RATE_HZ
        )
        soundfile.write(folder / f"{number}.wav", samples, OTHER_RATE_HZ)
        rows.append({"file": folder / f"{number}.wav", "label": f"class {label}", "group": turn % 20})
    pd.DataFrame(rows).to_csv(table := folder.with_suffix(".csv"), index=False)
    return table


def measure(scratch: Path, names: Sequence[str] = ()) -> Iterator[str]:
    """Time the rows whose names start with one of `names`, each from an empty cache; by default all of `ROWS`."""
    small = Inputs(scratch, 1)
    inputs = {1: small, 10: Inputs(scratch, 10, small)}

    def run(words: list[str], paths: Inputs) -> Usage:
        shutil.rmtree(paths.out, ignore_errors=True)
        arguments = [word.format_map(paths) for word in words]
        with tempfile.TemporaryDirectory(dir=scratch) as cache:
            return run_python(Path(cache), *arguments)

    def line(title: str, words: list[str], scales: Sequence[int]) -> str:
        usages = [run(words, inputs[scale]) for scale in scales]
        growth = f"; {usages[1].cpu_s / usages[0].cpu_s:4.1f} times the CPU" if len(usages) > 1 else ""
        return f"{title:28}{' | '.join(map(str, usages))}{growth}"

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job would pass on ignoring it
    browser = shlex.join([sys.executable, "-S", "-c", BROWSER, "%s"])
    with mock.patch.dict(os.environ, BROWSER=browser, TYMBAL_CACHE=str(scratch / "cache")):
        for name, (command, twin, scales) in (ROWS | SLOW_ROWS).items():
            if name.startswith(tuple(names)) if names else name in ROWS:
                yield line(name, ["-m", "tymbal", *command.split()], scales)
                if twin:
                    yield line("  from Python", ["-c", f"import tymbal; tymbal.{twin}"], scales)


if __name__ == "__main__":
    if unknown := [name for name in sys.argv[1:] if not any(row.startswith(name) for row in ROWS | SLOW_ROWS)]:
        sys.exit(f"No row's name starts with {unknown[0]}. They are: {'; '.join(ROWS | SLOW_ROWS)}.")
    with tempfile.TemporaryDirectory() as folder:
        for text in measure(Path(folder), sys.argv[1:]):
            print(text, flush=True)
