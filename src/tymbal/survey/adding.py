"""Reading the recordings that a survey lacks, on this machine or a cluster, and saving them as they finish."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from tymbal import audio
from tymbal._common.progress import log, progress
from tymbal._common.wording import count
from tymbal.audio import Sound
from tymbal.data.clips import Clip
from tymbal.graph.processes import Delegated
from tymbal.graph.workers import Cluster, as_finished, cores, ready_for_threads
from tymbal.nets.devices import chosen_device, runtime_has_cuda
from tymbal.survey.catalogue import Catalogue, named_file
from tymbal.survey.identity import KnownSounds
from tymbal.survey.recording import Recording
from tymbal.survey.request import Request
from tymbal.survey.scanning import Job, Outcome, Pass, scan_recording
from tymbal.survey.store import Survey

_SAVE_EVERY_S = 1
_AHEAD = 64  # recordings queued for each worker, so that even the shortest last while results are saved


def add_recordings(
    survey: Survey,
    catalogue: Catalogue,
    make_pass: Callable[[KnownSounds], Pass],
    clips: Sequence[Clip],
    request: Request,
    words: tuple[str, str] = ("Scanning", "scanned"),
) -> None:
    """Read and save those clips that the survey lacks."""
    jobs = _jobs(catalogue, clips)
    if len(jobs) < len(clips):
        log.info(f"{count(len(clips) - len(jobs), 'recording')} already {words[1]}; {len(jobs):,} to go.")
    if jobs:
        _warn_of_channels(jobs[0], request)
        scan, where = make_pass(KnownSounds(survey)), request.scheduler
        outcomes = _on_cluster(scan, jobs, where) if where else _on_threads(scan, jobs, request.workers or cores())
        _save_outcomes(survey, catalogue, outcomes, len(jobs), words[0])


def _jobs(catalogue: Catalogue, clips: Sequence[Clip]) -> list[Job]:
    """The clips that have to be read. An array has no path, so it is known by its samples and its place in the list."""
    here, sounds = str(Path.cwd()), {clip.name: clip.source for clip in clips if isinstance(clip.source, Sound)}
    files = [
        Recording(clip.name, clip.name, sound=f"{clip.recording} {clip.name}")
        if clip.name in sounds
        else named_file(clip.name, here)
        for clip in clips
    ]
    return [Job(file, sounds.get(file.path)) for file in catalogue.unknown(files)]


def _warn_of_channels(first: Job, request: Request) -> None:
    if first.sound or request.channel:
        return
    if (header := audio.probe_if_readable(first.recording.path, request.expansion)) and header.channels > 1:
        log.warning(
            f"Recordings such as {first.recording.name} have {header.channels} channels, and only the loudest is "
            "heard at each moment. If the microphones are far apart, take each with --channel into its own folder."
        )


def _on_threads(scan: Pass, jobs: Sequence[Job], workers: int) -> Iterator[Outcome]:
    """One recording to each thread, or to its process if there are many short ones.

    With fewer recordings than workers, several threads share each one's blocks.
    """
    stop, threads = threading.Event(), -(-workers // len(jobs))
    work = Delegated(lambda job: scan_recording(scan, job, threads, stop), partial(scan_recording, scan), len(jobs))
    with ready_for_threads(), closing(work), ThreadPoolExecutor(workers) as pool:
        on_card = chosen_device() != "cpu" and runtime_has_cuda()  # where each process would take much of its memory
        if workers == 1 or on_card:
            work.stop()
        try:
            for _, future in as_finished(lambda job: pool.submit(work, job), jobs, _AHEAD * workers):
                yield future.result()
        finally:
            stop.set()
            work.stop()
            pool.shutdown(cancel_futures=True)


def _on_cluster(scan: Pass, jobs: Sequence[Job], scheduler: str) -> Iterator[Outcome]:
    with Cluster(scheduler) as cluster:
        for job, result in cluster.map(scan_recording, scan, jobs):
            yield result or (replace(job.recording, reason="several workers died on it."), None)


def _save_outcomes(survey: Survey, catalogue: Catalogue, outcomes: Iterator[Outcome], total: int, title: str) -> None:
    """Save results about once a second, and whatever is in hand if the scan is cut short."""
    fresh: list[Outcome] = []
    saved = -math.inf

    def save() -> None:
        results, fresh[:] = fresh[:], []
        for result in results:
            catalogue.add(*result)
        survey.commit()

    with closing(outcomes), progress(title, total) as advance:  # type: ignore[type-var]
        try:
            for result in outcomes:
                fresh.append(result)
                advance(1)
                if time.monotonic() - saved > _SAVE_EVERY_S:
                    save()
                    saved = time.monotonic()
        finally:
            if fresh:
                save()
