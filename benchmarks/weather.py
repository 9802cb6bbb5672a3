"""What models with no background class report in recordings that hold none of their animals."""

import sys
from collections.abc import Iterator
from pathlib import Path

import tymbal
from tymbal.data.labels import read_labels

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from noises import weathers

REAL = ("rain", "sea_waves")


def measure(everyday: Path, tables: list[Path], events: Path) -> Iterator[str]:
    """`everyday` is esc10, whose real rain and waves are scanned, and whose animals make one more model."""
    sounds = read_labels(everyday)
    sets = {table.parent.name: read_labels(table).query("label != 'noise'") for table in tables if table != everyday}
    sets["esc10's dog, rooster and baby"] = sounds[sounds["label"].isin(["dog_bark", "rooster", "baby_cry"])]
    for name, rows in (sets | {"events": events}).items():
        model = tymbal.train(rows, check=False)
        rate_hz = max(int(model.scanning().rates_hz.max()), 48_000)
        noises = list(weathers(seconds := 60 * 48_000 // rate_hz, rate_hz).values())
        cells = [f"{len(model.detect(noises, rate_hz=rate_hz))} in {len(noises) * seconds} s of synthetic weather"]
        for label in REAL if rate_hz < 100_000 else ():
            files = sounds.loc[sounds["label"] == label, "file"].tolist()
            cells.append(f"{model.detect(files)['file'].nunique()} of {len(files)} clips of {label}")
        yield f"{name:30}{'; '.join(cells)}"
