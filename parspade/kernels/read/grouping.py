"""The last passes over rows that were read."""

import numpy as np
from numba import int32, int64, uint64

from parspade.kernels.common.hashing import mix
from parspade.kernels.declarations import kernel, reads, writes


@kernel(reads(int32), reads(int64), reads(int32), reads(uint64), reads(uint64), writes(uint64))
def digest_rows(
    customers: np.ndarray,
    times: np.ndarray,
    items: np.ndarray,
    customer_hashes: np.ndarray,
    item_hashes: np.ndarray,
    sums: np.ndarray,
) -> np.uint64:
    """The sum of the rows' hashes, which no order of rows changes. Stores keep it.

    Unless `sums` is empty, each customer's part is added to it.
    """
    digest = uint64(0)
    for row in range(len(times)):
        event = mix(
            customer_hashes[np.uint32(customers[row])] + uint64(times[row]) * uint64(0xD1342543DE82EF95)
        )
        own = mix(event ^ item_hashes[np.uint32(items[row])])
        digest += own
        if len(sums):
            sums[customers[row]] += own
    return digest


@kernel(reads(int32), reads(int64), writes(int32), writes(int32), writes(int64))
def group_rows(
    customers: np.ndarray, order: np.ndarray, cursors: np.ndarray, start: np.ndarray, rows: np.ndarray
) -> None:
    """`rows[:] = argsort(argsort(order)[customers], kind="stable")`, and where each customer's start there.

    `cursors` is zeros.
    """
    # A customer's rows are often adjacent, so its count stays in a register until the next one's begin.
    customer, first = np.uint32(0), 0
    for row in range(len(customers)):
        if customers[row] != customer:
            cursors[customer] += row - first
            customer, first = np.uint32(customers[row]), row
    if len(customers):
        cursors[customer] += len(customers) - first
    total = 0
    for place in range(len(order)):
        customer = np.uint32(order[place])
        start[place], total = total, total + cursors[customer]
        cursors[customer] = start[place]
    start[len(order)] = total
    customer, cursor = np.uint32(0), np.int64(cursors[0] if len(cursors) else 0)
    for row in range(len(customers)):
        if customers[row] != customer:
            cursors[customer], customer = cursor, np.uint32(customers[row])
            cursor = np.int64(cursors[customer])
        rows[uint64(cursor)], cursor = row, cursor + 1
