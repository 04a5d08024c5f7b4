"""An index of one long history: where each item is. It is built once, and stays at the arena's end."""

import numpy as np

from parspade.kernels.common.block_access import entries_intact, history_span
from parspade.kernels.common.pointers import int32s, int64s, record_reader, zero
from parspade.kernels.common.records import Record, must_stop
from parspade.kernels.common.vectors import highest_bit
from parspade.kernels.declarations import inline, step
from parspade.kernels.walk.needs import damaged
from parspade.model.layouts import ADDRESS, INDEX_CHAINS, SLOT_SHIFT, STARTS_GROUP

# Its arrays are of int32.
INDEX = np.dtype(
    [
        ("entries", ADDRESS),
        ("other", ADDRESS),  # the next index of its chain
        ("mask", np.int64),
        ("items", ADDRESS),  # a hash table of item ids, plus 1
        ("bounds", ADDRESS),  # by bucket: where its item's listing starts. It ends where the next one starts.
        ("places", ADDRESS),  # the listings: the numbers of the item's entries, in order
        ("events", ADDRESS),  # and those of their events
        ("reaches", ADDRESS),  # for probing.py to fill in
    ]
)
index_at = record_reader(INDEX)
_INDEX_BYTES = INDEX.itemsize


@inline
def take_for_good(walk: Record, size: int) -> int:
    walk.arena.end -= size + 7 & -8
    return walk.arena.end


@inline
def _bucket(index: Record, item: int) -> int:
    items, bucket = int32s(index.items), item * 0x9E3779B1 >> 8 & index.mask
    while items[bucket] and items[bucket] != item + 1:
        bucket = bucket + 1 & index.mask
    return bucket


@inline
def listing(index: Record, item: int) -> tuple[int, int]:
    bucket = _bucket(index, item)
    return int32s(index.bounds)[bucket], int32s(index.bounds)[bucket + 1]


@step
def index_of(walk: Record, block: Record, history: int) -> int:
    """The address of a history's index, or 0 if the walk must stop."""
    entries, size = history_span(block, history)
    chains, chain = int64s(walk.scratch.indexes), history % INDEX_CHAINS
    address = chains[chain]
    while address and index_at(address, 0).entries != entries:
        address = index_at(address, 0).other
    if address:
        return address
    if not (block.trusted or entries_intact(block, history)):
        return damaged(walk, block)
    buckets = 4 << highest_bit(min(size, walk.scratch.width >> 1))
    address, items = take_for_good(walk, _INDEX_BYTES), take_for_good(walk, 8 * buckets + 4)
    places, events = take_for_good(walk, 4 * size), take_for_good(walk, 4 * size)
    if must_stop(walk):
        return 0
    index = index_at(address, 0)
    index.entries, index.other, index.mask, chains[chain] = entries, chains[chain], buckets - 1, address
    index.items, index.bounds, index.places, index.events = items, items + 4 * buckets, places, events
    index.reaches, bounds, event = 0, int32s(index.bounds), 0
    zero(items, 8 * buckets + 4)
    for place in range(size):
        entry = int32s(entries)[place]
        bucket = _bucket(index, entry >> SLOT_SHIFT)
        int32s(items)[bucket] = (entry >> SLOT_SHIFT) + 1
        bounds[bucket] += 1
        event += entry & STARTS_GROUP != 0
    for bucket in range(buckets):
        bounds[bucket + 1] += bounds[bucket]
    for place in range(size - 1, -1, -1):
        entry = int32s(entries)[place]
        bucket = _bucket(index, entry >> SLOT_SHIFT)
        bounds[bucket] -= 1
        int32s(places)[bounds[bucket]], int32s(events)[bounds[bucket]] = place, event - 1
        event -= entry & STARTS_GROUP != 0
    return address
