"""MP3, M4A, Opus and the rest, through PyAV. Importing this module loads FFmpeg."""

import itertools
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import av
import av.container
import numpy as np

from tymbal.audio.source import Block, Report, Source
from tymbal.errors import AudioError

# Playlists are left out: they would have FFmpeg open other files.
_CONTAINERS = "aac,aiff,asf,au,caf,flac,matroska,mov,mp3,ogg,w64,wav,wv"
# Lossy decoders need a run-up after a seek before their output is right.
_RUN_UP_S = 1


def open_ffmpeg(path: Path, stack: ExitStack, report: Report) -> Source | None:
    """Open a file's first audio stream; None if it has none that can be decoded."""
    try:
        options = {"format_whitelist": _CONTAINERS}
        container = stack.enter_context(av.open(f"file:{path}", "r", options=options, metadata_errors="ignore"))
    except (av.FFmpegError, OSError, ValueError):
        return None
    if not container.streams.audio or container.streams.audio[0].codec_context is None:
        return None
    frames = _frames(container, report)
    opening = next(frames, None)
    if opening is None:
        return None
    lead = opening[1]
    rate_hz, channels = lead.sample_rate, lead.layout.nb_channels

    def blocks(first: int, stop: int) -> Iterator[Block]:
        at, rest = _seek(container, lead, first, report) or (0, itertools.chain([(0.0, lead)], frames))
        for block in _samples(rest, rate_hz, channels):
            if at + len(block) > first:
                yield block[max(first - at, 0) : stop - at]
            at += len(block)
            if at >= stop:
                return

    return Source(rate_hz, channels, blocks)


def _frames(container: av.container.InputContainer, report: Report) -> Iterator[tuple[float, av.AudioFrame]]:
    """Decode from the present position: each frame, with the seconds lost to damage just before it."""
    stream, lost_s, started = container.streams.audio[0], 0.0, False
    try:
        for packet in container.demux(stream):
            try:
                decoded = stream.decode(packet)
            except av.FFmpegError:
                if started:
                    report("part of it is damaged. Read the rest.")
                    lost_s += min(float((packet.duration or 0) * (stream.time_base or 0)), 1)
                continue
            for frame in decoded:
                yield lost_s, frame
                lost_s, started = 0.0, True
    except (av.FFmpegError, IndexError):
        if started:
            report("it is cut off or damaged. Read up to there.")


def _seek(
    container: av.container.InputContainer, lead: av.AudioFrame, first: int, report: Report
) -> tuple[int, Iterator[tuple[float, av.AudioFrame]]] | None:
    """Jump to shortly before sample `first`: the position reached, and the frames from there.

    None, with nothing moved, if the jump is short or the timestamps are too coarse to count samples.
    """
    stream, rate_hz = container.streams.audio[0], lead.sample_rate
    target, tick = first - _RUN_UP_S * rate_hz, stream.time_base
    if target < rate_hz or lead.pts is None or not tick or tick * rate_hz > 1:
        return None
    try:
        container.seek(lead.pts + int(target / (tick * rate_hz)), stream=stream)
    except (av.FFmpegError, OverflowError):
        return 0, iter(())
    frames = _frames(container, report)
    # The first frame after a seek may be trimmed as if it began the file, so count from the second.
    landed = next(itertools.islice(frames, 1, None), None)
    if landed is None or landed[1].pts is None:
        return 0, iter(())
    at = round((landed[1].pts - lead.pts) * tick * rate_hz)
    if at > first:
        raise AudioError("its timestamps are damaged, so a span cannot be found. Convert it to WAV or FLAC.")
    return at, itertools.chain([(0.0, landed[1])], frames)


def _samples(frames: Iterator[tuple[float, av.AudioFrame]], rate_hz: int, channels: int) -> Iterator[Block]:
    """Convert to float, with silence in place of what was lost so that later times stay true."""
    to_float = av.AudioResampler(format="flt")
    for lost_s, frame in frames:
        if lost := round(lost_s * rate_hz):
            yield np.zeros((lost, channels), np.float32)
        try:
            converted = to_float.resample(frame)
        except (av.FFmpegError, ValueError):
            converted = None
        if converted is None or (frame.sample_rate, frame.layout.nb_channels) != (rate_hz, channels):
            raise AudioError("its rate or channels change part-way. Convert it to WAV or FLAC.")
        for part in converted:
            if part.samples:
                yield np.asarray(part.to_ndarray(), np.float32).reshape(-1, channels)
