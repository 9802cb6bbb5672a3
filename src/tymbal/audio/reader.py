"""The one route from a file to mono samples at their true rate."""

import math
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from tymbal._common.errors import AudioError
from tymbal._common.wording import Report
from tymbal.audio.channels import clearest_channel, deciding_frames
from tymbal.audio.fingerprint import Fingerprint
from tymbal.audio.opening import NO_SOUND, opened
from tymbal.audio.sound import MAX_SAMPLES, TO_THE_END, Block, Sound, Source
from tymbal.audio.spooling import spool_for

# Float files scaled like 32-bit integers stay below this; the power of much more would overflow.
_MAX_AMPLITUDE = 2.0**32
_ROUNDING_S = 0.01  # a span may pass the end by this much without a warning, since tables round their times


def read(
    path: str | Path,
    *,
    start_s: float = 0.0,
    end_s: float | None = None,
    channel: int | None = None,
    expansion: float | None = None,
    report: Report | None = None,
) -> Sound:
    """Read a recording, or a span of it, of up to `MAX_SAMPLES` samples.

    Parameters
    ----------
    start_s, end_s
        True seconds from the start of the recording. A span that runs past the end is cut there.
    channel
        Counted from 1. By default it is the first, until another is clearly louder; channels are never added.
    expansion
        The factor by which the recording was slowed. It replaces any that the file states.
    report
        Told once of each repair, in a sentence that names the file.

    Raises
    ------
    AudioError
        If there is nothing to read; the result is never empty.
    """
    held = bytearray()
    for block in stream(
        path, start_s=start_s, end_s=end_s, channel=channel, expansion=expansion, report=report, max_samples=MAX_SAMPLES
    ):
        held += block.samples.data
    return replace(block, samples=np.frombuffer(held, np.float32))


def stream(
    path: str | Path,
    *,
    start_s: float = 0.0,
    end_s: float | None = None,
    channel: int | None = None,
    expansion: float | None = None,
    report: Report | None = None,
    max_samples: int = TO_THE_END,
    fingerprint: Fingerprint | None = None,
    keep: bool = False,
) -> Iterator[Sound]:
    """Yield the samples that `read` returns as consecutive blocks of any size, in bounded memory.

    `keep` says that spans of it will be read later, so that within `spooling` it need not be decoded again.
    """
    told: set[str] = set()

    def tell(repair: str) -> None:
        if report and repair not in told:
            told.add(repair)
            report(f"{path}: {repair}")

    with opened(path, expansion, tell) as (source, _):
        source = fingerprint.following(path, source) if fingerprint else source
        rate_hz = source.rate_hz
        first, stop = _span(start_s, end_s, rate_hz)
        _check_length(min(stop, source.frames or 0) - first, max_samples, rate_hz)
        at = first
        if source.seeks or fingerprint:
            blocks = _mono(source, first, stop, channel, tell)
        else:
            blocks = _spooled(path, source, first, stop, channel, tell, keep)
        for samples in blocks:
            at += len(samples)
            _check_length(at - first, max_samples, rate_hz)
            yield Sound(samples, rate_hz, channels=source.channels, lossy=source.lossy)
        if at == first == 0:
            raise AudioError(NO_SOUND)
        if at == first:
            length = "" if source.frames is None else f" ({source.frames / rate_hz:g} s)"
            raise AudioError(f"the span starts at {start_s:g} s, past its end{length}. Check the times.")
        if stop < TO_THE_END and stop - at > _ROUNDING_S * rate_hz:
            tell(f"it ends at {at / rate_hz:g} s, before the span does ({end_s:g} s). Read up to there.")


def _span(start_s: float, end_s: float | None, rate_hz: int) -> tuple[int, int]:
    """The nearest frames to two times, at least one frame apart."""
    end_s = math.inf if end_s is None else end_s
    if not 0 <= start_s < end_s:
        raise AudioError(f"{start_s:g} to {end_s:g} s is no span. It must start at 0 or later and end after.")
    first = round(min(start_s * rate_hz, TO_THE_END))
    return first, max(round(min(end_s * rate_hz, TO_THE_END)), first + 1)


def _check_length(samples: int, limit: int, rate_hz: int) -> None:
    if samples > limit:
        raise AudioError(
            f"too long to hold in memory; the limit is {limit:,} samples ({limit / rate_hz:,.0f} s at "
            "this rate). Give start and end times, or cut it into shorter files."
        )


def _spooled(
    path: str | Path, source: Source, first: int, stop: int, channel: int | None, report: Report, keep: bool
) -> Iterator[Block]:
    """Like `_mono`, from the recording's spool as far as it has one."""

    def decode(report: Report) -> Generator[Block]:
        try:
            with opened(path, source.expansion, report) as (whole, _):
                yield from _mono(whole, 0, TO_THE_END, channel, report)
        except AudioError as error:
            raise AudioError(str(error).removeprefix(f"{path}: ")) from None

    with suppress(OSError):
        if spool := spool_for((Path(path).absolute(), channel), decode, first, keep):
            for block in spool.blocks(first, stop, report):
                first += len(block)
                yield block
            return
    if first < stop:
        yield from _mono(source, first, stop, channel, report)


def _mono(source: Source, first: int, stop: int, channel: int | None, report: Report) -> Iterator[Block]:
    if channel is not None and not 1 <= channel <= source.channels:
        raise AudioError(f"it has no channel {channel}. Choose from 1 to {source.channels}.")

    def cleaned(blocks: Iterator[Block]) -> Iterator[Block]:
        return blocks if source.integers else _finite(blocks, report)

    if channel or source.channels == 1:
        column = (channel or 1) - 1
        yield from cleaned(np.ascontiguousarray(block[:, column]) for block in source.blocks(first, stop))
        return
    at, end = deciding_frames(first, stop)
    for samples in clearest_channel(cleaned(source.blocks(at, end))):
        if at + len(samples) > first:
            yield samples[max(first - at, 0) : stop - at]
        at += len(samples)


def _finite(blocks: Iterable[Block], report: Report) -> Iterator[Block]:
    """Silence samples that are NaN, infinite or absurdly large, unless there are no others."""
    any_good = any_bad = False
    for block in blocks:
        if block.min() >= -_MAX_AMPLITUDE and block.max() <= _MAX_AMPLITUDE:
            any_good = True
            yield block
        else:
            good = np.abs(block) <= _MAX_AMPLITUDE
            any_good, any_bad = any_good or bool(good.any()), True
            yield np.where(good, block, np.float32(0))
    if any_bad and not any_good:
        raise AudioError("all its samples are NaN or infinite. Export it again from the original.")
    if any_bad:
        report("some samples are NaN or infinite. Read them as silence.")
