"""Balanced accuracy on each set's own folds, with true labels and with shuffled ones."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np

import tymbal
from tymbal.data.labels import read_labels


def scores(tables: list[Path], recipe: str, encoders: list[Path]) -> Iterator[str]:
    found = []
    for table in tables:
        result = tymbal.evaluate(table, recipe=recipe, encoders=encoders)
        if (cmap := result.to_dict().get("cmap")) is not None:
            found.append(cmap)
            yield f"{table.parent.name:13} cmAP {100 * cmap:.1f}"
            continue
        found.append(result.balanced_accuracy)
        calibration = result.to_dict()["calibration_error"]
        yield f"{table.parent.name:13} {_with_interval(result)}, calibration error {100 * calibration:.1f}"
    yield f"{'mean':13} {100 * np.mean(found):.1f}"


def at_other_gains(tables: list[Path]) -> Iterator[str]:
    """The share of the first fold's clips that `predict` gets right, as they are and 20 dB quieter and louder."""
    for table in tables:
        clips = read_labels(table)
        held = clips["fold"] == clips["fold"].min()
        model = tymbal.train(clips[~held].drop(columns="fold"), check=False)
        sounds = [*map(tymbal.audio.read, clips["file"][held])]
        found = [
            model.predict([tymbal.Sound(gain * sound.samples, sound.rate_hz) for sound in sounds])["label"].to_numpy()
            for gain in (1, 0.1, 10)
        ]
        yield f"{table.parent.name:13} " + ", ".join(f"{np.mean(own == clips['label'][held]):.1%}" for own in found)


def with_few_recordings(tables: list[Path], encoder: Path, each: int = 3) -> Iterator[str]:
    """Trained on so many groups of each class and tested on its others, without the encoder and with it.

    Only clips that hold one species are used.
    """
    for table, seed in product(tables, range(3)):
        clips = read_labels(table).drop(columns="fold").drop_duplicates("file", keep=False)
        clips = clips.assign(group=clips.get("group", clips["file"])).query("label not in ['background', 'unknown']")
        pairs = clips[["label", "group"]].drop_duplicates().sample(frac=1, random_state=seed)
        pairs = pairs[pairs.groupby("label")["group"].transform("size") > each]
        chosen = pairs.groupby("label").head(each)
        training = clips.merge(chosen)
        test = clips[clips["label"].isin(chosen["label"]) & ~clips["group"].isin(chosen["group"])]
        models = (tymbal.train(training, encoders=encoders, check=False) for encoders in ([], [encoder]))
        alone, both = (100 * tymbal.evaluate(test, model=model).balanced_accuracy for model in models)
        yield f"{table.parent.name:13} {test['label'].nunique()} classes: {alone:.1f}; with the encoder {both:.1f}"


def shuffled(tables: list[Path], repeats: int = 3) -> Iterator[str]:
    """Each run of one label within a group takes the label of another, so only a leak could beat chance."""
    for table in tables:
        for seed in range(repeats):
            clips = read_labels(table)
            runs = clips.groupby(["group", "label"])
            labels = np.random.default_rng(seed).permutation(runs["label"].first().to_numpy())
            result = tymbal.evaluate(clips.assign(label=labels[runs.ngroup()]))
            yield f"{table.parent.name:13} {_with_interval(result)}; chance is {100 / len(result.classes):.1f}"


def _with_interval(result: tymbal.Evaluation) -> str:
    low, high = result.intervals["balanced_accuracy"]
    return f"{100 * result.balanced_accuracy:.1f} ({100 * low:.1f} to {100 * high:.1f})"
