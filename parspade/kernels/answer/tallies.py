"""Counting and sorting what was found."""

import numpy as np
from numba import int32, int64

from parspade.kernels.common.vectors import lowest_bit
from parspade.kernels.declarations import kernel, reads, writes


@kernel(reads(int64, 2), reads(int32), writes(int64))
def tally_bits(words: np.ndarray, rows: np.ndarray, counts: np.ndarray) -> None:
    """Add to `counts[n]` how many of the rows have bit `n`."""
    for row in rows:
        for column in range(words.shape[1]):
            word = words[row, column]
            while word:
                counts[np.uint64(64 * column + lowest_bit(word))] += 1
                word &= word - 1


@kernel(reads(int32), reads(int32), writes(int64), writes(int32))
def deal(keys: np.ndarray, values: np.ndarray, cursors: np.ndarray, dealt: np.ndarray) -> None:
    """Write each value at its key's cursor, and move that on. If `dealt` is empty, this only counts."""
    for place in range(len(keys)):
        key = np.uint32(keys[place])
        if len(dealt):
            dealt[np.uint64(cursors[key])] = values[place]
        cursors[key] += 1
