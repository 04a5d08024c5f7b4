"""From loose rows to histories. A row's key is `item << 32 | code`, where the code says who supplied it."""

import numpy as np
from numba import int32, int64

from parspade.kernels.common.pointers import address_of, int32s, int64s, prefetch_item
from parspade.kernels.common.sorting import sort_pairs
from parspade.kernels.declarations import kernel, reads, writes


@kernel(reads(int32), reads(int32), reads(int64), *[reads(int32)] * 3, int64, *[writes(int64)] * 3)
def scatter_runs(
    customer: np.ndarray,
    start: np.ndarray,
    time: np.ndarray,
    item: np.ndarray,
    renumbered: np.ndarray,
    codes: np.ndarray,
    added: int,
    cursors: np.ndarray,
    new_time: np.ndarray,
    keys: np.ndarray,
) -> None:
    """Move the rows `start[run]:start[run + 1]` to the cursor of `customer[run]`. No codes means zeros."""
    for run in range(len(customer)):
        ahead = cursors[np.uint32(customer[min(run + 16, len(customer) - 1)])]
        for line in (0, 8, 16):
            prefetch_item(new_time, ahead + line)
            prefetch_item(keys, ahead + line)
        target = np.uint64(cursors[np.uint32(customer[run])])
        for row in range(np.uint64(start[run]), np.uint64(start[run + 1])):
            code = added + (codes[row] if len(codes) else 0)
            new_time[target], keys[target] = (
                time[row],
                np.int64(renumbered[np.uint32(item[row])]) << 32 | code,
            )
            target += np.uint64(1)
        cursors[np.uint32(customer[run])] = target


@kernel(*[writes(int64)] * 3, *[writes(int32)] * 2)
def sort_histories(
    start: np.ndarray, time: np.ndarray, key: np.ndarray, item: np.ndarray, code: np.ndarray
) -> int:
    """Sort each customer's rows and drop repeats: the times in place, and the keys into items and codes.

    Repeats with further codes are counted, and listed as `row << 32 | code` in the place of the keys.
    """
    times, keys = int64s(address_of(time)), int64s(address_of(key))
    items, codes, kept, further = int32s(address_of(item)), int32s(address_of(code)), 0, 0
    for customer in range(len(start) - 1):
        first, stop = start[customer], start[customer + 1]
        sort_pairs(int64s(address_of(time) + 8 * first), int64s(address_of(key) + 8 * first), stop - first)
        start[customer] = kept
        last_time, last_key = 0, -1
        for row in range(first, stop):
            this_time, this_key = times[row], keys[row]
            times[kept], items[kept], codes[kept] = this_time, this_key >> 32, this_key
            keys[further] = kept - 1 << 32 | this_key & 0xFFFFFFFF
            is_new = (this_time != last_time) | (this_key >> 32 != last_key >> 32)
            kept, further = kept + is_new, further + ((not is_new) & (this_key != last_key))
            last_time, last_key = this_time, this_key
    start[len(start) - 1] = kept
    return further
