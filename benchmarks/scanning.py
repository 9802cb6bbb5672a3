"""`detect` as a whole process, against BirdNET 2.4 and against itself."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from peer import birdnet_seconds
from timing import Usage, best_seconds, median_usage, run_python

import tymbal

RATE_HZ = 48_000
MANY = 100_000
PAIRS, PEER_SHARE = 5, 10


def joined(table: Path, rate_hz: int) -> np.ndarray:
    """Every recording of a set, end to end."""
    return end_to_end(table, pd.read_csv(table)["file"].unique(), rate_hz)


def end_to_end(table: Path, files: Iterable[str], rate_hz: int) -> np.ndarray:
    return np.concatenate([tymbal.audio.read(table.parent / file).resampled(rate_hz).samples for file in files])


def write(path: Path, samples: np.ndarray, seconds: int, rate_hz: int = RATE_HZ) -> Path:
    """The samples, repeated or cut to a length."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with soundfile.SoundFile(path, "w", rate_hz, 1) as file:
        for start in range(0, seconds * rate_hz, rate_hz):
            file.write(samples.take(np.arange(start, start + rate_hz), mode="wrap"))
    return path


def quiet_night(table: Path) -> np.ndarray:
    """The recordings without calls end to end, and one with calls after each twelve, which is about every minute."""
    rows = pd.read_csv(table)
    is_empty = rows["label"] == "background"
    empty, others = rows["file"][is_empty].tolist(), rows["file"][~is_empty].unique()
    files = [file for at in range(0, len(empty), 12) for file in [*empty[at : at + 12], others[at]]]
    return end_to_end(table, files, RATE_HZ)


def detect(scratch: Path, model: str, audio: Path, *options: object, again: bool = False) -> Usage:
    if not again:
        shutil.rmtree(scratch / "survey", ignore_errors=True)
    arguments = [scratch / model, audio, "-o", scratch / "survey", *options]
    return run_python(scratch / "cache", "-m", "tymbal", "detect", *arguments)


def decoding_seconds(file: Path) -> float:
    """Processor time for soundfile alone to read it."""
    return best_seconds(lambda: sum(map(len, soundfile.blocks(file, 2**18, dtype="float32"))), repeats=1)


def measure(events: Path, short_calls: Path, bats: Path, birdnet: Path, scratch: Path) -> Iterator[str]:
    for name, table in {"events": events, "short calls": short_calls, "bats": bats}.items():
        usage = run_python(scratch / "cache", "-m", "tymbal", "train", table, "-o", scratch / name)
        yield f"{'train ' + name:42}{usage}"
    yield from against_birdnet(events, birdnet, scratch)
    yield from at_scale(events, bats, scratch)


def against_birdnet(events: Path, birdnet: Path, scratch: Path) -> Iterator[str]:
    """Medians of runs by turns, since a machine's speed drifts. BirdNET is timed on the first tenth of the file."""

    def row(name: str, run: Callable[[], Usage], file: Path) -> str:
        frames = soundfile.info(file).frames // PEER_SHARE
        pairs = [(PEER_SHARE * birdnet_seconds(birdnet, [file], frames), *run()) for _ in range(PAIRS)]
        ratios = [peer_s / Usage(*usage).cpu_s for peer_s, *usage in pairs]
        peer_s, *usage = np.median(pairs, axis=0)
        speed = f"{np.median(ratios):4.1f} times its speed ({min(ratios):.1f} to {max(ratios):.1f})"
        return f"{name:42}{Usage(*usage)}; BirdNET {peer_s:5.2f} s CPU: {speed}"

    dawn = joined(events, RATE_HZ)
    hour = write(scratch / "hour.wav", dawn, 3600)
    yield row("an hour of dense WAV", partial(detect, scratch, "events", hour), hour)
    script = f"import tymbal; tymbal.load({str(scratch / 'events')!r}).detect({str(hour)!r})"
    yield row("  from Python", partial(run_python, scratch / "cache", "-c", script), hour)
    yield row("  on one worker", partial(detect, scratch, "events", hour, "--workers", 1), hour)
    yield row("  with the model of short calls", partial(detect, scratch, "short calls", hour), hour)
    write(hour, quiet_night(events), 3600)
    yield row("an hour of a quiet night", partial(detect, scratch, "events", hour), hour)
    yield row("  with the model of short calls", partial(detect, scratch, "short calls", hour), hour)
    for name, rate_hz, minutes in [("a.flac", 48_000, 60), ("a.mp3", 44_100, 60), ("a.wav", 250_000, 20)]:
        samples = tymbal.Sound(dawn[: 300 * RATE_HZ], RATE_HZ).resampled(rate_hz).samples
        file = write(scratch / name, samples, 60 * minutes, rate_hz)
        title = f"{minutes} minutes of {file.suffix[1:].upper()} at {rate_hz:,} Hz"
        yield row(title, partial(detect, scratch, "events", file), file)
        yield f"  decoding alone takes {decoding_seconds(file):.2f} s CPU"
        file.unlink()


def at_scale(events: Path, bats: Path, scratch: Path) -> Iterator[str]:
    dawn = joined(events, RATE_HZ)
    for number in range(12):
        write(scratch / "twelve" / f"{number}.wav", np.roll(dawn, number * 187 * RATE_HZ), 600)
    one, two = (median_usage(partial(detect, scratch, "events", scratch / "twelve", "--workers", n)) for n in (1, 2))
    yield f"{'twelve files of 10 minutes, one worker':42}{one}"
    yield f"{'  on two workers':42}{two}; {one.wall_s / two.wall_s:.2f} times as fast"
    long = write(scratch / "long.wav", dawn, 36_000)
    yield f"{'10 hours':42}{median_usage(partial(detect, scratch, 'events', long))}"
    long.unlink()

    usage = median_usage(partial(detect, scratch, "bats", write(scratch / "b.wav", joined(bats, 384_000), 60, 384_000)))
    yield f"{'a minute of bat calls end to end, 384 kHz':42}{usage}; {60 / usage.cpu_s:.1f} s of audio per CPU s"

    second = (dawn[:RATE_HZ] * 32767).astype(np.int16)
    for number in range(MANY):
        second[:2] = divmod(number, 1000)  # or they would be duplicates
        (folder := scratch / "many" / str(number // 1000)).mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / f"{number}.wav", second, RATE_HZ)
    usage = detect(scratch, "events", scratch / "many", "--workers", 2)
    yield f"{f'{MANY:,} files of 1 s, on two workers':42}{usage}; {usage.cpu_s / usage.wall_s:.2f} cores used"
    yield f"{'  resumed':42}{detect(scratch, 'events', scratch / 'many', again=True)}"
