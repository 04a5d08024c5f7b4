"""How much of a changed history an update must count again."""

import numpy as np
from numba import int32, int64, uint8

from parspade.kernels.common.block_access import exceeds
from parspade.kernels.declarations import kernel, reads, writes


@kernel(reads(int64), reads(int64), reads(int32), reads(uint8), int64, int64, writes(int64), writes(int64))
def find_tails(
    start: np.ndarray,
    time: np.ndarray,
    item: np.ndarray,
    marks: np.ndarray,
    span: int,
    max_gap: int,
    met: np.ndarray,
    skipped: np.ndarray,
) -> None:
    """Lower each customer's unchanged rows to those that can be `skipped`, if no occurrence outlasts `span`.

    `met` is -1 for each item, and gets the earliest of its rows that must be counted again.
    """
    for customer in range(len(skipped)):
        first, row = start[customer], start[customer] + skipped[customer]
        last = earliest = row - 1  # any item may come at the time of the last common row
        while row > first and not (
            exceeds(time[earliest], time[row - 1], span)
            or exceeds(time[min(row, last)], time[row - 1], max_gap)
        ):
            row -= 1
            later = met[item[row]] if met[item[row]] >= first else last
            if marks[row] and not exceeds(time[later], time[row], span):
                met[item[row]] = earliest = row
        skipped[customer] = row - first
