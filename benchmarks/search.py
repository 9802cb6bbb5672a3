"""Search by example: its accuracy on birds, an owl, bats and whales, and its time and space. Needs Linux.

python benchmarks/search.py DATA PART... [--encoder BIRDNET_FILE] [--swapped]
"""

import argparse
import logging
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from peer import birdnet_seconds
from sklearn.linear_model import Ridge
from sklearn.metrics import average_precision_score
from sklearn.preprocessing import StandardScaler

import tymbal
from tymbal.data.clips import Clip, clips_in
from tymbal.graph.route import Decode, run_clip
from tymbal.graph.steps.encoded import Embed
from tymbal.models.searching import rerank
from tymbal.nets.encoders import find_encoder
from tymbal.survey.index import Index, Made
from tymbal.survey.request import Request
from tymbal.survey.store import Findings, Survey
from tymbal.survey.verdicts import Verdicts

_EXAMPLES, _ROUNDS, _VERDICTS = 5, 3, 10


class _Scorer:
    """Each file's best score under a search's model, as `predict` gives it, with the sketches kept."""

    def __init__(self, files: Sequence[str]) -> None:
        self._clips, self._rows = [Clip(Path(file), file) for file in files], dict[Any, list[Any]]()

    def __call__(self, survey: Path) -> Any:
        matcher = tymbal.load(survey / "model.tymbal").root.scanner
        if matcher.sketch not in self._rows:
            rows = [run_clip((matcher.sketch,), clip)[0] for clip in self._clips]
            self._rows[matcher.sketch] = [matcher.sketch.points(own, np.arange(len(own))) for own in rows]
        points = self._rows[matcher.sketch]
        return np.maximum.reduceat(matcher.outputs(np.concatenate(points), 0), np.cumsum([0, *map(len, points[:-1])]))


def _table(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path)
    return table.assign(file=[str(path.parent.resolve() / file) for file in table["file"]])


def birds(data: Path, work: Path, encoders: list[str], swapped: bool) -> Iterator[str]:
    """Folds 1 and 2 of nips4b are the archive, and 3 and 4 the test. `swapped` is for development."""
    events = _table(data / "nips4b/events.csv").sort_values(["file", "start"])
    archive, test = (events[(events["fold"] <= 2) == first] for first in (not swapped, swapped))
    heard = [part.groupby("label")["file"].nunique() for part in (archive, test)]
    species = [name for name in heard[0].index if heard[0][name] >= 6 and heard[1].get(name, 0) >= 3]
    species = [name for name in species if name not in ("unknown", "background")][:: 1 + swapped]
    files, tested = archive["file"].unique(), test["file"].unique()
    score, results, top_ten = _Scorer(tested), [], []
    for name in species:
        own, survey = archive[archive["label"] == name], work / name
        examples = own.groupby("file").head(1).head(_EXAMPLES)
        tymbal.search(examples.drop(columns="fold"), files, survey, index=work / "index", encoders=encoders)
        truth, seen = np.isin(tested, test["file"][test["label"] == name]), set(examples["file"])
        before = average_precision_score(truth, score(survey))
        for _ in range(_ROUNDS):
            found, verdicts = tymbal.review.queue(survey), Verdicts(survey)
            for match in found[~found["file"].isin(seen)].drop_duplicates("file").head(_VERDICTS).itertuples():
                is_right = ((own["file"] == match.file) & (own["start"] < match.end) & (own["end"] > match.start)).any()
                verdicts.give(match.file, match.start, match.end, name, "right" if is_right else "wrong")
                seen.add(match.file)
                top_ten.append(is_right)
            rerank(survey)
        results.append([before, average_precision_score(truth, score(survey))])
    first, last = 100 * np.mean(results, axis=0)
    yield f"nips4b, {len(species)} species: {first:.1f} from five examples, {last:.1f} after {_ROUNDS} rounds"
    yield f"{np.mean(top_ten):.0%} of the verdicts were right; {len([*(work / 'index').glob('*/')])} indexes were made"


def owl(data: Path, work: Path, encoders: list[str], swapped: bool) -> Iterator[str]:
    """Five calls from each site that has so many, and a list of twice as many matches as the other sites have calls."""
    events = _table(data / "boobook/events.csv")
    calls = events[events["label"] == "boobook"]
    for site, own in calls.groupby("group"):
        if len(own) >= _EXAMPLES:
            wanted, files = calls[calls["group"] != site], events["file"][events["group"] != site].unique()
            found = tymbal.search(own.head(_EXAMPLES), files, work / str(site), top=2 * len(wanted), encoders=encoders)
            pairs = wanted.reset_index().merge(found, on="file", suffixes=("", "_found"))
            hits = pairs[(pairs["start"] < pairs["end_found"]) & (pairs["end"] > pairs["start_found"])]
            yield f"boobook, from {site}: {hits['index'].nunique()} of {len(wanted)} calls in {len(found)} matches"


def clips(data: Path, work: Path, encoders: list[str], swapped: bool) -> Iterator[str]:
    """Five clips of a class from folds 1 and 2, which are the archive too, rank those of the other folds.

    Given BirdNET, this measures it as the peer, and not as an encoder: by ridge regression on standardised embeddings
    against the archive, with the bats slowed ten times, and the best of its settings on the test.
    """
    for name, speed in ("tadarida", 0.1), ("watkins", 1):
        table = _table(data / name / "labels.csv")
        is_archive = (table["fold"] <= 2).to_numpy() != swapped
        archive, test = table[is_archive], table[~is_archive]
        labels = sorted(set(archive["label"]) & set(test["label"]) - {"noise", "background"})
        turns = archive.assign(turn=archive.groupby(["label", "group"]).cumcount()).sort_values("turn", kind="stable")
        examples = {label: turns[turns["label"] == label].head(_EXAMPLES) for label in labels}
        if encoders:
            encoder = find_encoder(encoders[0])
            settings = {"rate_hz": encoder.rate_hz, "window": round(encoder.rate_hz * encoder.window_s), "peak": None}
            network = Path(encoder.file).read_bytes()
            step = Embed(sound=Decode(), network=network, output=encoder.output, speed=speed, fill="repeat", **settings)
            features = np.array([run_clip((step,), Clip(Path(file), file))[0] for file in table["file"]])
            features = StandardScaler().fit(features[is_archive]).transform(features)
            targets = np.column_stack([archive.index.isin(own.index) for own in examples.values()])
            tried = [Ridge(alpha).fit(features[is_archive], targets) for alpha in (1e2, 1e3, 1e4, 1e5)]
            candidates = [each.predict(features[~is_archive]).T for each in tried]
        else:
            score, scores = _Scorer(test["file"].tolist()), []
            for label, own in examples.items():
                tymbal.search(own[["file", "label"]], archive["file"], work / label, index=work / name, top=10)
                scores.append(score(work / label))
            candidates = [np.array(scores)]
        truth = np.column_stack([test["label"] == label for label in labels])
        best = max(average_precision_score(truth, each.T) for each in candidates)
        yield f"{name}, {len(labels)} classes, {'BirdNET' if encoders else 'tymbal'}: mean AP {100 * best:.1f}"


def cost(data: Path, work: Path, encoders: list[str], swapped: bool, hours: int = 100) -> Iterator[str]:
    """Indexing nips4b's recordings, joined into WAV files of five minutes, and then searching many hours.

    Those hours are the same rows over again under other names, since making them would take the time of indexing.
    """
    import soundfile

    events = _table(data / "nips4b/events.csv")
    samples = np.concatenate([tymbal.audio.read(file).samples for file in events["file"].unique()])
    (work / "audio").mkdir()
    for number, part in enumerate(np.array_split(samples, 8)):
        soundfile.write(work / f"audio/{number}.wav", part, 44_100)
    files, seconds = sorted((work / "audio").iterdir()), len(samples) / 44_100
    del samples
    examples = events[events["label"] == "Erithacus rubecula"].groupby("file").head(1).head(_EXAMPLES)
    tymbal.search(examples, files[:1], work / "survey", index=work / "index")
    made = Made.read(work / "index/1")
    (work / "timed").mkdir()
    with Index(made._replace(folder=work / "timed")) as index:
        start = time.process_time()
        index.extend(clips_in(files), Request(workers=1))
        spent = time.process_time() - start
    size = (work / "timed" / Index.file_name).stat().st_size
    yield f"Indexing: {1000 * spent / seconds:.2f} ms for each second, {size / 1e6 / seconds * 3600:.1f} MB an hour"
    if encoders:
        peer = birdnet_seconds(Path(encoders[0]), files[:2]) / (seconds / 4)
        yield f"BirdNET: {1000 * peer:.2f} ms, which is {peer * seconds / spent:.1f} times as long"
    shutil.rmtree(work / "timed")

    tymbal.search(examples, files, work / "survey")
    with Index(made) as index, Survey(work / "survey") as survey:
        originals = [(each, index.events(each)) for each in index.recordings()]
        for number in range(round(hours * 3600 / seconds * len(files))):
            recording, rows = originals[number % len(originals)]
            (link := work / f"audio/copy{number}.wav").symlink_to(recording.path)
            names = {
                "id": f"{number:016x}",
                "sound": f"{recording.sound}{number}",
                "path": str(link),
                "name": str(link),
            }
            index.put(replace(recording, **names), Findings(rows))
            survey.put(replace(recording, **names, detections=0, stem=link.stem))
        index.commit()
        survey.commit()
    again = {"A new search": lambda: tymbal.search(examples, work / "audio", work / "survey")}
    for title, run in (again | {"Re-ranking": lambda: rerank(work / "survey")}).items():
        start, clock = time.process_time(), time.perf_counter()
        run()
        yield f"{title}, {hours} h: {time.process_time() - start:.2f} processor s, {time.perf_counter() - clock:.2f} s"
    code = "import sys, pathlib, tymbal.models.searching as s; s.rerank(pathlib.Path(sys.argv[1])); "
    code += "print(pathlib.Path('/proc/self/status').read_text())"
    status = subprocess.run([sys.executable, "-c", code, work / "survey"], capture_output=True, text=True, check=True)
    yield f"Re-ranking in its own process: {int(status.stdout.split('VmHWM:')[1].split()[0]) / 1024:.0f} MB at most"


def season(data: Path, work: Path, encoders: list[str], swapped: bool) -> Iterator[str]:
    """The same over 1,000 hours, which takes 5 GB of disk."""
    return cost(data, work, encoders, swapped, hours=1000)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (birds, owl, clips, cost, season)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--encoder", action="append", default=[])
    parser.add_argument("--swapped", action="store_true", help="Swap the folds' roles, and take half the birds.")
    arguments = parser.parse_args()
    logging.getLogger("tymbal").setLevel(logging.ERROR)
    for name in arguments.parts:
        with tempfile.TemporaryDirectory() as folder:
            for line in parts[name](arguments.data, Path(folder), arguments.encoder, arguments.swapped):
                print(line, flush=True)
