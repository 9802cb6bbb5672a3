"""MP3, M4A, Opus and the rest, through PyAV. Importing this module loads FFmpeg."""

import itertools
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import av
import av.container
import numpy as np

from tymbal._common.errors import AudioError
from tymbal._common.wording import Report
from tymbal.audio.sound import CUT_OFF, Block, Source

# Playlists are left out: they would have FFmpeg open other files.
_CONTAINERS = "aac,aiff,asf,au,caf,flac,matroska,mov,mp3,ogg,w64,wav,wv"
# Lossy decoders must decode some audio after a seek before their output is right. A second is ample.
_PRE_ROLL_S = 1
# Only these codecs give the same samples after a seek as without one. AAC and Opus carry state forward.
_SEEKS_EXACTLY = ("mp3", "alac")
_BLOCK_FRAMES = 2**16
_MAX_PADDING_FRAMES = 2**12
_MISSING_S = 0.25  # less than this may be a codec's delay, or rounding
# Before version 19, PyAV refuses a file with a badly encoded tag unless it is told otherwise.
_TAG_OPTIONS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.partition(".")[0]) < 19 else {}


def open_ffmpeg(path: Path, stack: ExitStack, report: Report) -> Source | None:
    """Open a file's first audio stream; None if it has none that can be decoded."""
    try:
        options = {"format_whitelist": _CONTAINERS}
        container = stack.enter_context(av.open(f"file:{path}", "r", options=options, **_TAG_OPTIONS))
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
    stated = _stated_frames(container, rate_hz)
    is_padded = "m4a" in container.format.name

    def blocks(first: int, stop: int) -> Iterator[Block]:
        at, rest = _seek(container, lead, first, report) or (0, itertools.chain([(0.0, lead)], frames))
        for block, is_last in _samples(rest, lead):
            if is_last and is_padded and 0 < at + len(block) - stated < min(len(block), _MAX_PADDING_FRAMES):
                block = block[: stated - at]
            if at + len(block) > first:
                yield block[max(first - at, 0) : stop - at]
            at += len(block)
            if at >= stop:
                return
        if at and stated - at > _MISSING_S * rate_hz:
            report(f"it should last {stated / rate_hz:g} s but holds {at / rate_hz:g} s. Read what it holds.")

    lossy = not container.streams.audio[0].codec_context.codec.lossless
    return Source(rate_hz, channels, blocks, lossy=lossy, seeks=False)  # even an MP3 is parsed from its start


def _stated_frames(container: av.container.InputContainer, rate_hz: int) -> int:
    """The length that the file states, or 0 if FFmpeg has only guessed it from the bit rate."""
    stream, kind = container.streams.audio[0], container.format.name
    if kind == "aac" or (kind == "mp3" and not stream.start_time):  # an MP3's header gives both delay and length
        return 0
    if stream.duration and stream.time_base:
        return round(stream.duration * stream.time_base * rate_hz)
    return (container.duration or 0) * rate_hz // av.time_base if len(container.streams) == 1 else 0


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
            report(CUT_OFF)


def _seek(
    container: av.container.InputContainer, lead: av.AudioFrame, first: int, report: Report
) -> tuple[int, Iterator[tuple[float, av.AudioFrame]]] | None:
    """Jump to shortly before sample `first`: the position reached, and the frames from there.

    None, with nothing moved, if the jump is short or would give other samples than decoding from the start.
    """
    stream, rate_hz = container.streams.audio[0], lead.sample_rate
    target, tick = first - max(_PRE_ROLL_S * rate_hz, 2 * lead.samples), stream.time_base
    if stream.codec_context.codec.canonical_name not in _SEEKS_EXACTLY:
        return None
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


def _samples(frames: Iterator[tuple[float, av.AudioFrame]], lead: av.AudioFrame) -> Iterator[tuple[Block, bool]]:
    """Large float blocks, each with whether it is the last, which holds any padding whole.

    Silence takes the place of what was lost, so that later times stay true.
    """
    queue, to_float = av.AudioFifo(), av.AudioResampler(format="flt")

    def take(count: int) -> Block:
        frame = to_float.resample(queue.read(count))[0]
        return np.asarray(frame.to_ndarray(), np.float32).reshape(count, -1)

    rate_hz, channels = lead.sample_rate, lead.layout.nb_channels
    try:
        for lost_s, frame in frames:
            if lost := round(lost_s * rate_hz):
                if queue.samples:
                    yield take(queue.samples), False
                yield np.zeros((lost, channels), np.float32), False
            if (frame.sample_rate, frame.layout.nb_channels) != (rate_hz, channels):
                raise ValueError
            frame.pts = None  # or the queue would insist that the timestamps add up
            queue.write(frame)
            while queue.samples > _BLOCK_FRAMES + _MAX_PADDING_FRAMES:
                yield take(_BLOCK_FRAMES), False
        if queue.samples:
            yield take(queue.samples), True
    except (av.FFmpegError, ValueError):
        raise AudioError("its rate or channels change part-way. Convert it to WAV or FLAC.") from None
