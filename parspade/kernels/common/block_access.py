"""Reading a block of idlists, checking just the parts that are read."""

import numpy as np

from parspade.kernels.common.pointers import int32s, int64s, uint8s, uint32s
from parspade.kernels.common.records import Record
from parspade.kernels.common.sorting import first_from
from parspade.kernels.common.vectors import mixed_sum
from parspade.kernels.declarations import inline, step
from parspade.model.layouts import WORDS


@inline
def checksum(address: int, count: int, seed: int) -> np.uint32:
    """A sum over 32-bit words that any change of one word alters. Part of the stored format."""
    total = (seed + 1) * 0x85EBCA6B + count * 0xC2B2AE35
    for start in range(0, count, WORDS):
        total += mixed_sum(address, start, count)
    return np.uint32(total)


@inline
def exceeds(later: int, earlier: int, span: int) -> np.bool_:
    return np.uint64(later - earlier) > np.uint64(span)  # right even where the difference overflows int64


@inline
def history_span(block: Record, history: int) -> tuple[int, int]:
    """The address of a history's entries, and their number."""
    histories = int32s(block.histories)
    return block.entries + 4 * histories[2 * history], histories[2 * history + 2] - histories[2 * history]


@inline
def entries_intact(block: Record, history: int) -> bool:
    start, stop = int32s(block.histories)[2 * history], int32s(block.histories)[2 * history + 2]
    if not 0 <= start <= stop <= block.entry_count:
        return False
    return (
        checksum(block.entries + 4 * start, stop - start, history)
        == uint32s(block.histories)[2 * history + 1]
    )


@step
def times_intact(block: Record, history: int) -> bool:
    start, stop = int32s(block.event_start)[history], int32s(block.event_start)[history + 1]
    if not 0 <= start <= stop <= block.event_count:
        return False
    return (
        checksum(block.times + 8 * start, 2 * (stop - start), history) == uint32s(block.time_checks)[history]
    )


@step
def find_idlist(block: Record, item_id: int) -> tuple[int, int]:
    """The address of an item's idlist, and its length, which is -1 if it is damaged."""
    items = int32s(block.items)
    low = first_from(items, 0, block.item_count, item_id)
    if low == block.item_count or items[low] != item_id:
        return 0, 0
    start = int64s(block.idlist_start)[low]
    address, count = block.idlists + 4 * start, int64s(block.idlist_start)[low + 1] - start
    if not (block.trusted or uint8s(block.checked)[low]):
        if checksum(address, count, item_id) != uint32s(block.idlist_checks)[low]:
            return 0, -1
        uint8s(block.checked)[low] = 1
    return address, count
