"""How much of a changed history an update must count again."""

import numpy as np
from numba import int32, int64, uint8

from parspade.kernels.common.block_access import exceeds
from parspade.kernels.declarations import kernel, reads, writes

_SIDE = (reads(int64), reads(int64), reads(int32))


@kernel(*_SIDE, *_SIDE, reads(int64), reads(uint8), int64, int64, *[writes(int64)] * 2)
def find_tails(
    old_start: np.ndarray,
    old_key: np.ndarray,
    old_item: np.ndarray,
    new_start: np.ndarray,
    new_key: np.ndarray,
    new_item: np.ndarray,
    time: np.ndarray,
    marks: np.ndarray,
    span: int,
    max_gap: int,
    met: np.ndarray,
    skipped: np.ndarray,
) -> None:
    """Count each customer's first rows that make no difference, if no occurrence lasts longer than `span`.

    `time` and `marks` are of the old rows. `met` is -1 for each item, and gets the earliest row that matters.
    """
    for customer in range(len(skipped)):
        first, row = old_start[customer], old_start[customer]
        shift = new_start[customer] - first
        stop = min(old_start[customer + 1], new_start[customer + 1] - shift)
        while row < stop and old_key[row] == new_key[row + shift] and old_item[row] == new_item[row + shift]:
            row += 1
        last = earliest = row - 1  # any item may come at the time of the last common row
        while row > first and not (
            exceeds(time[earliest], time[row - 1], span)
            or exceeds(time[min(row, last)], time[row - 1], max_gap)
        ):
            row -= 1
            later = met[old_item[row]] if met[old_item[row]] >= first else last
            if marks[row] and not exceeds(time[later], time[row], span):
                met[old_item[row]] = earliest = row
        skipped[customer] = row - first
