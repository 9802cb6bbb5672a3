"""Reproduce the figures in docs/benchmarks.md. Needs Linux or macOS."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import accuracy
import speed


def functions() -> Iterator[str]:
    import audio_images
    import pitch_shift
    import visual_descriptors

    for module in audio_images, visual_descriptors, pitch_shift:
        for name, peer, ours_s, peer_s in module.rows():
            yield f"{name:19}{1e3 * ours_s:7.2f} ms   {peer:16}{1e3 * peer_s:8.2f} ms {peer_s / ours_s:6.1f} times"


def main() -> None:
    def given(name: str) -> Path:
        return getattr(arguments, name) or parser.error(f"this part needs --{name}")

    def tables() -> list[Path]:
        return sorted(given("data").resolve().glob("*/labels.csv")) or parser.error("--data holds no */labels.csv")

    parts = {
        "speed": lambda scratch: speed.training(tables(), given("birdnet"), scratch),
        "functions": lambda _: functions(),
        "fast": lambda _: accuracy.scores(tables(), "fast", []),
        "shuffled": lambda _: accuracy.shuffled(tables()),
        "scaling": speed.scaling,
        "best": lambda _: accuracy.scores(tables(), "best", []),
        "encoder": lambda _: accuracy.scores(tables(), "best", [given("birdnet")]),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--data", type=Path, help="a folder of sets, each a folder with a labels.csv")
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
