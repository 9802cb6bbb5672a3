"""Reproduce the figures in docs/benchmarks.md. Needs Linux or macOS."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import accuracy
import bands
import boxes
import clip_scanning
import commands
import formats
import review
import scanning
import sharing
import speed
import surveys
import timed_events
import weather


def functions() -> Iterator[str]:
    import audio_images
    import pitch_shift
    import visual_descriptors

    for module in audio_images, visual_descriptors, pitch_shift:
        for rows in zip(module.rows(1), module.rows(10), strict=True):
            cells = [
                f"{1e3 * ours_s:7.2f} ms, peer {1e3 * peer_s:8.2f}: {peer_s / ours_s:5.1f} times"
                for *_, ours_s, peer_s in rows
            ]
            yield f"{rows[0][0]:19}{rows[0][1]:16}{' | '.join(cells)}"


def main() -> None:
    def given(name: str) -> Path:
        return (getattr(arguments, name) or parser.error(f"this part needs --{name}")).resolve()

    def tables(pattern: str = "*/labels.csv") -> list[Path]:
        return sorted(given("data").glob(pattern)) or parser.error(f"--data holds no {pattern}")

    def clip_sets() -> list[Path]:
        return [*tables(), *given("data").glob("*/clips.csv")]

    def scanned() -> list[Path]:
        return [
            tables(pattern)[0] for pattern in ["nips4b/events.csv", "nips4b-calls/labels.csv", "tadarida/labels.csv"]
        ]

    parts = {
        "speed": lambda scratch: speed.training(tables(), given("birdnet"), scratch),
        "scanning": lambda scratch: scanning.measure(*scanned(), given("birdnet"), scratch),
        "sharing": lambda scratch: sharing.measure(
            [*tables("esc10/labels.csv"), *tables("boobook/events.csv")], scratch
        ),
        "survey": lambda scratch: surveys.measure(scanned()[1], scratch),
        "commands": commands.measure,
        "formats": formats.measure,
        "functions": lambda _: functions(),
        "scaling": speed.scaling,
        "page": review.measure,
        "fast": lambda _: accuracy.scores(clip_sets(), "fast", []),
        "shuffled": lambda _: accuracy.shuffled(tables()),
        "best": lambda _: accuracy.scores(clip_sets(), "best", []),
        "gain": lambda _: accuracy.at_other_gains(tables()),
        "encoder": lambda _: accuracy.scores(clip_sets(), "fast", [given("birdnet")]),
        "few": lambda _: accuracy.with_few_recordings([*tables("nips4b/clips.csv"), scanned()[1]], given("birdnet")),
        "events": lambda _: timed_events.scores(tables("*/events.csv")[0], given("birdnet")),
        "cutouts": lambda _: timed_events.without_pytorch(tables("*/events.csv")),
        "spotting": lambda _: clip_scanning.measure(given("data")),
        "weather": lambda _: weather.measure(tables("esc10/labels.csv")[0], tables(), scanned()[0]),
        "boxes": lambda _: boxes.measure(given("data")),
        "bands": lambda scratch: bands.measure(given("data"), scratch),
        "verdicts": lambda scratch: timed_events.review_round(scanned()[0], scratch),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--data", type=Path, help="a folder of sets, each a folder with a labels.csv or an events.csv")
    parser.add_argument("--birdnet", type=Path, help="BirdNET_GLOBAL_6K_V2.4_Model_FP32.tflite")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    for name in arguments.parts or parts:
        print(f"\n{name}")
        with tempfile.TemporaryDirectory() as scratch:
            for line in parts[name](Path(scratch)):
                print(line, flush=True)


if __name__ == "__main__":
    main()
