"""`demo`: the whole job on synthetic calls."""

import os
import shutil
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from tymbal._common.errors import TymbalError
from tymbal._common.files import check_writable
from tymbal._common.progress import log
from tymbal.data.spreadsheet import write_csv
from tymbal.evaluation.api import evaluate
from tymbal.evaluation.clips import Evaluation
from tymbal.models.model import Model, load
from tymbal.synthetic import write_annotated, write_examples, write_soundscape
from tymbal.training.search import search
from tymbal.training.train import train

_OUTPUTS = ("calls", "new", "annotated", "field", "evaluation", "survey", "search", "predictions.csv")
_NOTICE = "The calls in this folder are synthetic: `tymbal demo` made them, and no real animal did.\n"


class Demo(NamedTuple):
    """What the demo made."""

    model: Model
    evaluation: Evaluation
    predictions: pd.DataFrame
    planted: pd.DataFrame  # the calls in the soundscape
    detections: pd.DataFrame
    matches: pd.DataFrame  # of a search for one warbler's call


def demo(folder: str | os.PathLike[str] = "tymbal-demo") -> Demo:
    """Synthesise calls into a folder, then train, evaluate, predict, scan a new site's soundscape, and search it."""
    folder = Path(folder)
    notice, model = folder / "SYNTHETIC.txt", folder / "demo.tymbal"
    outputs = [model, *(folder / name for name in _OUTPUTS)]
    for taken in [] if notice.exists() else filter(Path.exists, outputs):
        raise TymbalError(f"{taken}: this exists, and the demo would overwrite it. Choose another folder with -o.")
    check_writable(notice)
    notice.write_text(_NOTICE, encoding="utf-8")
    log.info(f"Writing synthetic calls to {folder}. No real animal made them, and real ones are harder.")
    write_examples(folder / "calls", sites=range(1, 7), takes=5)
    write_examples(folder / "new", sites=range(7, 8), takes=1)
    write_annotated(folder / "annotated", sites=range(1, 7))
    planted = write_soundscape(folder / "field" / "SYNTHETIC_20260501_050000.wav", site=7)
    train(folder / "calls" / "labels.csv", model, check=False)
    evaluation = evaluate(folder / "calls" / "labels.csv", random_folds=True)
    assert isinstance(evaluation, Evaluation)
    evaluation.save(folder / "evaluation")
    saved = load(model)
    predictions = saved.predict(folder / "new")
    write_csv(predictions, folder / "predictions.csv")
    for name in "survey", "search":  # an earlier demo's, perhaps by another model
        shutil.rmtree(folder / name, ignore_errors=True)
    detections = saved.detect(folder / "field", folder / "survey")
    matches = search(folder / "new" / "warbler", folder / "field", folder / "search", top=5)
    return Demo(saved, evaluation, predictions, planted, detections, matches)
