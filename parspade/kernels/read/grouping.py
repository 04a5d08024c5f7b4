"""The last passes over rows that were read."""

import numpy as np
from numba import int32, int64, uint64

from parspade.kernels.common.hashing import mix
from parspade.kernels.declarations import kernel, reads, writes


@kernel(reads(int32), reads(int64), reads(int32), reads(uint64), reads(uint64))
def digest_rows(
    customers: np.ndarray,
    times: np.ndarray,
    items: np.ndarray,
    customer_hashes: np.ndarray,
    item_hashes: np.ndarray,
) -> np.uint64:
    """The sum of the rows' hashes, which no order of rows changes. Stores keep it."""
    digest = uint64(0)
    for row in range(len(times)):
        event = mix(
            customer_hashes[np.uint32(customers[row])] + uint64(times[row]) * uint64(0xD1342543DE82EF95)
        )
        digest += mix(event ^ item_hashes[np.uint32(items[row])])
    return digest


@kernel(reads(int32), reads(int64), writes(int32), writes(int32), writes(int64))
def group_rows(
    customers: np.ndarray, order: np.ndarray, cursors: np.ndarray, start: np.ndarray, rows: np.ndarray
) -> None:
    """`rows[:] = argsort(argsort(order)[customers], kind="stable")`, and where each customer's start there.

    `cursors` is zeros.
    """
    for row in range(len(customers)):
        cursors[np.uint32(customers[row])] += 1
    total = 0
    for place in range(len(order)):
        customer = uint64(order[place])
        start[place], total = total, total + cursors[customer]
        cursors[customer] = start[place]
    start[len(order)] = total
    for row in range(len(customers)):
        customer = np.uint32(customers[row])
        rows[np.uint32(cursors[customer])] = row
        cursors[customer] += 1
