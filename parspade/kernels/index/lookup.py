"""Finding customers in a block, whose histories are in the order of their ids' hashes."""

import numpy as np
from numba import int32, int64, uint8, uint64

from parspade.kernels.common.hashing import hash_span
from parspade.kernels.declarations import inline, kernel, reads, writes

_IDS = (reads(uint8), reads(int64), reads(uint64))


@inline
def _intact(text: np.ndarray, start: np.ndarray, hashes: np.ndarray, history: int) -> bool:
    """An id and its stored hash check each other."""
    return (
        0 <= start[history] <= start[history + 1] <= len(text)
        and hash_span(text, start[history], start[history + 1]) == hashes[history]
    )


@kernel(*_IDS, *_IDS, writes(int32))
def find_histories(
    text: np.ndarray,
    start: np.ndarray,
    hashes: np.ndarray,
    wanted_text: np.ndarray,
    wanted_start: np.ndarray,
    wanted_hashes: np.ndarray,
    histories: np.ndarray,
) -> bool:
    """Write each wanted customer's history, or -1. False on damage.

    Only the histories around a hash are checked: if intact ones enclose it, damage elsewhere can't matter.
    """
    for wanted in range(len(histories)):
        low, high = 0, len(hashes)
        while low < high:
            middle = (low + high) >> 1
            if hashes[middle] < wanted_hashes[wanted]:
                low = middle + 1
            else:
                high = middle
        histories[wanted], first = -1, wanted_start[wanted]
        for history in range(low, len(hashes)):
            if not _intact(text, start, hashes, history):
                return False
            if hashes[history] != wanted_hashes[wanted]:
                break
            size = start[history + 1] - start[history]
            same = size == wanted_start[wanted + 1] - first
            for i in range(size if same else 0):
                same &= text[start[history] + i] == wanted_text[first + i]
            if same:
                histories[wanted] = history
                break
        if histories[wanted] < 0 and low > 0 and not _intact(text, start, hashes, low - 1):
            return False
    return True
