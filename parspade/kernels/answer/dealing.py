"""Sorting what was found."""

import numpy as np
from numba import int32, int64

from parspade.kernels.declarations import kernel, reads, writes


@kernel(reads(int32), reads(int32), writes(int64), writes(int32))
def deal(keys: np.ndarray, values: np.ndarray, cursors: np.ndarray, dealt: np.ndarray) -> None:
    """Write each value at its key's cursor, and move that on. If `dealt` is empty, this only counts."""
    for place in range(len(keys)):
        key = np.uint32(keys[place])
        if len(dealt):
            dealt[np.uint64(cursors[key])] = values[place]
        cursors[key] += 1
