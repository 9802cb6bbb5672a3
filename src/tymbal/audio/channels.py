"""Mixing channels to one without letting opposed ones cancel."""

from collections.abc import Iterable, Iterator

import numpy as np

from tymbal.audio.source import Block

CELL_FRAMES = 2**14
_FADE_FRAMES = 2**8


def mix(blocks: Iterable[Block]) -> Iterator[Block]:
    """Average (frames, channels) blocks to mono, turning over channels that oppose those before them.

    Polarity is settled for each cell of `CELL_FRAMES` frames, and fades in from that of the cell
    before. A sample therefore depends on those two cells only, however the blocks were cut.
    """
    before = None
    for cell in _cells(blocks):
        weights = _polarity(cell) / np.float32(len(cell))
        mono = np.matmul(weights, cell, dtype=np.float32)
        if before is not None and not np.array_equal(before, weights):
            head = cell[:, :_FADE_FRAMES]
            fading = 1 - np.arange(head.shape[1], dtype=np.float32) / _FADE_FRAMES
            mono[:_FADE_FRAMES] += fading * ((before - weights) @ head)
        before = weights
        yield mono


def _cells(blocks: Iterable[Block]) -> Iterator[Block]:
    """Cut blocks afresh into (channels, CELL_FRAMES) cells; the last may be shorter."""
    held: list[Block] = []
    count = 0
    for block in blocks:
        held.append(block)
        count += len(block)
        if count >= CELL_FRAMES:
            joined = np.concatenate(held) if len(held) > 1 else block
            count %= CELL_FRAMES
            for at in range(0, len(joined) - count, CELL_FRAMES):
                yield joined[at : at + CELL_FRAMES].T.copy()
            held = [joined[len(joined) - count :]] if count else []
    if count:
        yield np.concatenate(held).T.copy()


def _polarity(cell: Block) -> Block:
    centred = cell - (np.einsum("cf->c", cell) / cell.shape[1])[:, None]
    signs, so_far = np.ones(len(cell), np.float32), centred[0]
    for channel, samples in enumerate(centred[1:], 1):
        if so_far @ samples < -(samples @ samples) / 4:
            signs[channel] = -1
        if channel + 1 < len(cell):
            so_far += signs[channel] * samples
    return signs
