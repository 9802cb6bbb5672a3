"""How soon the app draws any view of a 10-hour recording, and opens a project of 100,000, in Chromium.

It writes 6 GB into a temporary folder. Wall times are the page's own; processor times are the server's.
"""

import io
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import numpy as np
import psutil
import soundfile
from playwright.sync_api import sync_playwright

from tymbal.app.looking import look
from tymbal.app.project import Project

RATE_HZ, HOURS = 48_000, 10
RECORDINGS, SITES = 100_000, 50
VIEWS_S = (0.05, 1, 10, 65, 600, 3600, 3600 * HOURS)  # 65 s is the longest that is drawn whole at once
BANDS_HZ = ((0, 24_000), (0, 2_000), (20_000, 24_000))
MOVES = 3  # for each view and band
# From a key going down until the next picture has been painted.
WATCH = """() => {
  const current = () => document.querySelector('#canvas img');
  const before = current();
  window.drawn = new Promise((resolve) => addEventListener('keydown', (event) => {
    const painted = () => setTimeout(() => resolve(performance.now() - event.timeStamp));
    const look = () => (current() !== before ? painted() : requestAnimationFrame(look));
    requestAnimationFrame(look);
  }, { once: true, capture: true }));
}"""


def write_long(path: Path) -> None:
    """Noise whose level wanders from minute to minute, so that FLAC's places cannot be guessed from its size."""
    rng = np.random.default_rng(0)
    minute = rng.normal(size=60 * RATE_HZ).astype(np.float32)
    with soundfile.SoundFile(path, "w", RATE_HZ, 1, "PCM_16") as file:
        for turn in range(60 * HOURS):
            file.write((minute * 10 ** (1.8 + np.sin(turn / 40) + rng.uniform(-0.5, 0.5))).astype(np.int16))


def write_many(folder: Path) -> None:
    soundfile.write(sound := io.BytesIO(), np.random.default_rng(0).normal(0, 0.01, 2000), RATE_HZ, format="WAV")
    for number in range(RECORDINGS):
        start = datetime(2026, 3, 1) + timedelta(hours=number // SITES)
        path = folder / f"site{number % SITES}" / f"{start:%Y%m%d_%H%M%S}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(sound.getvalue())


def project_of(audio: Path) -> Path:
    project = Project(audio.with_name(f"{audio.name}-project"))
    project.add("recordings", audio)
    look(project)
    return project.folder


@contextmanager
def serving(project: Path) -> Iterator[tuple[str, Any]]:
    """The address, and a function that gives the server's processor time so far."""
    command = [sys.executable, "-m", "tymbal", "app", str(project), "--no-open"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            yield server.stdout.readline().strip(), lambda: sum(psutil.Process(server.pid).cpu_times()[:2])
        finally:
            server.terminate()


def drawing(page: Any, scratch: Path, suffix: str) -> Iterator[str]:
    (audio := scratch / suffix).mkdir()
    write_long(audio / f"20260501_200000.{suffix}")
    rng = np.random.default_rng(0)
    with serving(project_of(audio)) as (address, processor_s):
        page.goto(address)
        label = page.url.removesuffix("start") + "label"
        for seconds in VIEWS_S:
            walls_ms, processors_ms = [], []
            for fmin, fmax in BANDS_HZ:
                place = {
                    "start": rng.uniform(1, HOURS - 1) * 3600,
                    "seconds": seconds,
                    "fmin": fmin,
                    "fmax": fmax,
                }
                page.goto("about:blank")
                page.goto(f"{label}#{urlencode(place)}")
                page.wait_for_selector("#canvas img")
                page.wait_for_selector("text=Filling in", state="hidden")
                for _ in range(MOVES):
                    page.evaluate(WATCH)
                    before = processor_s()
                    page.keyboard.press("ArrowLeft" if seconds < 3600 * HOURS else "ArrowDown")
                    walls_ms.append(page.evaluate("drawn"))
                    processors_ms.append(1000 * (processor_s() - before))
            figures = (f"{np.median(each):4.0f} ms, slowest {max(each):4.0f}" for each in (walls_ms, processors_ms))
            yield "{:5}{:>8g} s in view: wall {}; processor {}".format(suffix, seconds, *figures)
    shutil.rmtree(audio)


def opening(page: Any, scratch: Path) -> Iterator[str]:
    write_many(scratch / "many")
    start = time.process_time()
    project = project_of(scratch / "many")
    yield f"first look through {RECORDINGS:,} recordings: processor {time.process_time() - start:.0f} s"
    for _ in range(3):
        start = time.perf_counter()
        with serving(project) as (address, processor_s):
            page.goto(address)
            page.wait_for_selector(f"#found >> text={RECORDINGS:,}")
            yield f"command to Start:     wall {time.perf_counter() - start:.2f} s; processor {processor_s():.2f} s"
            page.click("#frame >> text=Label")
            page.wait_for_selector("#canvas img")
            yield f"and on to a picture:  wall {time.perf_counter() - start:.2f} s; processor {processor_s():.2f} s"


def measure(scratch: Path) -> Iterator[str]:
    if not (chromium := shutil.which("chromium")):
        raise RuntimeError("This needs chromium on PATH.")
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-background-networking"]
        page = playwright.chromium.launch(executable_path=chromium, args=flags).new_page()
        for suffix in "wav", "flac":
            yield from drawing(page, scratch, suffix)
        yield from opening(page, scratch)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for line in measure(Path(folder)):
            print(line, flush=True)
