"""Finding customers in a block, whose histories are in the order of their ids' hashes."""

import numpy as np
from numba import int32, int64, uint8, uint64

from parspade.kernels.common.hashing import hash_span
from parspade.kernels.common.pointers import prefetch_item
from parspade.kernels.declarations import inline, kernel, reads, writes

_NEAR = 31
_IDS = (reads(uint8), reads(int64), reads(uint64))


@inline
def _intact(text: np.ndarray, start: np.ndarray, hashes: np.ndarray, history: int) -> bool:
    """An id and its stored hash check each other."""
    return (
        0 <= start[history] <= start[history + 1] <= len(text)
        and hash_span(text, start[history], start[history + 1]) == hashes[history]
    )


@inline
def _locate(hashes: np.ndarray, wanted: np.ndarray, places: np.ndarray) -> None:
    """`searchsorted`, for wanted hashes in order. Hashes are about evenly spaced, which gives a guess."""
    count, low, previous = len(hashes), 0, hashes[0]
    density = count / (float(hashes[count - 1] - hashes[0]) + count)
    for i in range(len(wanted)):
        guess = low + int(min(float(max(wanted[i], previous) - previous) * density, count))
        low, high = min(max(guess - _NEAR, 0), count), min(guess + _NEAR, count)
        if (low > 0 and hashes[low - 1] >= wanted[i]) or (high < count and hashes[high] < wanted[i]):
            low, high = 0, count
        while low < high:
            middle = (low + high) >> 1
            below = hashes[middle] < wanted[i]
            low, high = low + (middle + 1 - low) * below, middle + (high - middle) * below
        places[i], previous = low, wanted[i]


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
    _locate(hashes, wanted_hashes, histories)
    for wanted in range(len(histories)):
        prefetch_item(start, histories[min(wanted + 16, len(histories) - 1)])
        prefetch_item(text, start[histories[min(wanted + 8, len(histories) - 1)]])
        low = np.int64(histories[wanted])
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
