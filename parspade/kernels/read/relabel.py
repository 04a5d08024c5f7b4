"""The last pass over rows that were read."""

import numpy as np
from numba import int32, int64, uint64

from parspade.kernels.common.hashing import mix
from parspade.kernels.common.pointers import prefetch_item
from parspade.kernels.declarations import kernel, reads, writes

_LOOKAHEAD = 24


@kernel(writes(int32), reads(int64), writes(int32), reads(int32), reads(int32), reads(uint64), reads(uint64))
def relabel_rows(
    customers: np.ndarray,
    times: np.ndarray,
    items: np.ndarray,
    new_customers: np.ndarray,
    new_items: np.ndarray,
    customer_hashes: np.ndarray,
    item_hashes: np.ndarray,
) -> tuple[int, np.uint64]:
    """Replace the codes of raw labels by those of clean ones, which are negative for rows to leave out.

    Returns the number of rows to keep, and the sum of their hashes, which no order of rows changes.
    """
    kept = 0
    digest = uint64(0)
    for row in range(len(times)):
        if row + _LOOKAHEAD < len(times):
            upcoming = customers[np.uint64(row + _LOOKAHEAD)]
            prefetch_item(new_customers, upcoming)
            prefetch_item(customer_hashes, upcoming)  # cleaning seldom moves a code far
        customer, item = new_customers[np.uint32(customers[row])], new_items[np.uint32(items[row])]
        customers[row], items[row] = customer, item
        if customer >= 0 and item >= 0:
            kept += 1
            event = mix(
                customer_hashes[np.uint32(customer)] + uint64(times[row]) * uint64(0xD1342543DE82EF95)
            )
            digest += mix(event ^ item_hashes[np.uint32(item)])
    return kept, digest
