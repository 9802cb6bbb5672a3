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
            joined = np.concatenate(held)
            count %= CELL_FRAMES
            for at in range(0, len(joined) - count, CELL_FRAMES):
                yield joined[at : at + CELL_FRAMES].T.copy()
            held = [joined[len(joined) - count :]]
    if count:
        yield np.concatenate(held).T.copy()


def _polarity(cell: Block) -> Block:
    centred = cell - cell.mean(axis=1, keepdims=True)
    products = centred @ centred.T
    signs = np.ones(len(cell), np.float32)
    for channel in range(1, len(cell)):
        if signs[:channel] @ products[:channel, channel] < -products[channel, channel] / 4:
            signs[channel] = -1
    return signs
