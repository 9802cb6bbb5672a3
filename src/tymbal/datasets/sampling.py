"""A bounded sample of audio that has no labels, however much of it there is."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from tymbal import audio
from tymbal._common.errors import AudioError, DataError
from tymbal._common.progress import check_cancelled, log, report_failures
from tymbal._common.wording import count
from tymbal.audio import Sound
from tymbal.audio.sound import recut
from tymbal.data.clips import Clip
from tymbal.graph.route import Decode

# Counted in samples, so that bats and whales get equally many frames. More would vary more, and all of it is held in
# memory: this is 512 MiB, or 47 minutes at 48 kHz in excerpts of 22 s.
_MAX_SAMPLES, _EXCERPT_SAMPLES = 2**27, 2**20
# A recording that cannot be entered part-way is decoded from its start, and all such share this many samples: six hours
# at 48 kHz. More would reach further into each of a season's files, at a few seconds for an hour.
_MAX_DECODED = 2**30
Sample = tuple[tuple[str, Sound], ...]  # excerpts, each with its recording's digest if that is among the labelled ones


def sample_audio(recordings: Sequence[Clip], kind: str, labelled: Sequence[Clip]) -> Sample:
    """Excerpts spread through recordings that are taken in a fixed random order."""
    if not recordings:
        return ()
    sizes = {clip.source.stat().st_size for clip in labelled if isinstance(clip.source, Path)}
    per_recording = -(-_MAX_SAMPLES // _EXCERPT_SAMPLES // len(recordings))
    excerpts, failures, room = [], {}, _MAX_SAMPLES
    for place in np.random.default_rng(0).permutation(len(recordings)):
        check_cancelled()
        try:
            sounds = _excerpts(recordings[place], per_recording)
            excerpts += [(_digest(recordings[place], sizes), sound) for sound in sounds]
        except AudioError as error:
            failures[recordings[place].name] = error
        else:
            if (room := room - sum(len(sound.samples) for sound in sounds)) <= 0:
                break
    report_failures(failures)
    if not excerpts:
        raise DataError(f"None of the {kind} audio can be read. Check the paths and the files.")
    minutes = sum(sound.duration_s for _, sound in excerpts) / 60
    log.info(f"Using {minutes:,.1f} minutes of {kind} audio, from {count(len(recordings), 'recording')}.")
    return tuple(excerpts)


def without_recordings(sample: Sample, digests: Collection[str]) -> list[Sound]:
    return [sound for digest, sound in sample if digest not in digests]


def _excerpts(recording: Clip, most: int) -> list[Sound]:
    source = recording.source
    if isinstance(source, Sound):
        return list(_spread(recording, most, len(source.samples), source.rate_hz))
    header = audio.probe(source, expansion=recording.expansion)
    if frames := header.expected_frames:
        with suppress(AudioError):  # it may have been cut off; any other error will be met again
            return list(_spread(recording, most, frames, header.rate_hz))
    end_s = most * _EXCERPT_SAMPLES * (_MAX_DECODED // _MAX_SAMPLES) / header.rate_hz
    blocks = audio.stream(source, end_s=end_s, channel=recording.channel, expansion=recording.expansion)
    return _drawn(recut(blocks, _EXCERPT_SAMPLES), most)


def _drawn(pieces: Iterable[Sound], most: int) -> list[Sound]:
    """Some of the pieces in order, each as likely as any other, without ever holding more: a reservoir sample."""
    held, rng = list[Sound](), np.random.default_rng(0)
    for number, piece in enumerate(pieces):
        check_cancelled()
        if number < most:
            held.append(piece)
        elif len(piece.samples) == _EXCERPT_SAMPLES and (place := rng.integers(number + 1)) < most:
            del held[place]
            held.append(piece)
    return held


def _spread(recording: Clip, most: int, frames: int, rate_hz: int) -> Iterator[Sound]:
    source = recording.source
    edges = np.linspace(0, frames, 1 + min(most, -(-frames // _EXCERPT_SAMPLES))).astype(int)
    lengths = np.minimum(np.diff(edges), _EXCERPT_SAMPLES)
    firsts = edges[:-1] + (np.diff(edges) - lengths) // 2
    for first, stop in zip(firsts.tolist(), (firsts + lengths).tolist(), strict=True):
        if isinstance(source, Sound):
            yield Sound(source.samples[first:stop], rate_hz)
        else:
            yield Decode().compute(replace(recording, start_s=first / rate_hz, end_s=stop / rate_hz))


def _digest(recording: Clip, labelled_sizes: Collection[int]) -> str:
    """Hashing a season would take hours, so only a file that is as large as a labelled one is hashed."""
    source = recording.source
    return recording.recording if isinstance(source, Sound) or source.stat().st_size in labelled_sizes else ""
