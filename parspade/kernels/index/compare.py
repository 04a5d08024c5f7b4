"""Finding the parent classes that a change to a customer can affect."""

import numpy as np
from numba import int32, int64, uint8

from parspade.kernels.declarations import kernel, reads, writes

_SIDE = (reads(int64), reads(int64), reads(int32), writes(uint8))


@kernel(*_SIDE, *_SIDE, writes(int32), writes(int64))
def mark_changes(
    old_start: np.ndarray,
    old_time: np.ndarray,
    old_item: np.ndarray,
    old_marks: np.ndarray,
    new_start: np.ndarray,
    new_time: np.ndarray,
    new_item: np.ndarray,
    new_marks: np.ndarray,
    stamps: np.ndarray,
    common: np.ndarray,
) -> None:
    """Mark the rows of each item that a customer has at or after the first difference, in either version.

    Class [x] sees a history only up to its last x, so no other class can change. For appended
    events this is the paper's Proposition 1, customer by customer. `stamps` is -1 for each item.
    `common` gets the number of rows before the first difference.
    """
    for customer in range(len(common)):
        old, old_stop = old_start[customer], old_start[customer + 1]
        new, new_stop = new_start[customer], new_start[customer + 1]
        while (
            old < old_stop
            and new < new_stop
            and old_time[old] == new_time[new]
            and old_item[old] == new_item[new]
        ):
            old, new = old + 1, new + 1
        common[customer] = old - old_start[customer]
        for row in range(old, old_stop):
            stamps[old_item[row]] = customer
        for row in range(new, new_stop):
            stamps[new_item[row]] = customer
        for row in range(old_start[customer], old_stop):
            old_marks[row] = stamps[old_item[row]] == customer
        for row in range(new_start[customer], new_stop):
            new_marks[row] = stamps[new_item[row]] == customer


@kernel(reads(int64), reads(int32), reads(uint8), int64, writes(int32), writes(int64))
def count_supports(
    start: np.ndarray,
    item: np.ndarray,
    marks: np.ndarray,
    sign: int,
    stamps: np.ndarray,
    supports: np.ndarray,
) -> int:
    """Add `sign` to an item's support for each customer with a marked row of it, and count these.

    `stamps` is -1 for each item.
    """
    total = 0
    for customer in range(len(start) - 1):
        for row in range(start[customer], start[customer + 1]):
            counts = marks[row] & (stamps[item[row]] != customer)
            stamps[item[row]] = customer
            supports[item[row]] += sign * counts
            total += counts
    return total
