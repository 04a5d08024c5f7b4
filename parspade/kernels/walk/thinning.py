"""Keeping a crawler from being read whole in the parent class of every page that it visited.

An item that only a few long histories have can't reach the floor. So where the class's other histories are
short, the long ones are cut down to the items of those, through an index that is built once for each.
"""

import numpy as np

from parspade.kernels.common.block_access import entries_intact, history_span
from parspade.kernels.common.pointers import int32s, int64s, record_reader, zero
from parspade.kernels.common.records import BLOCK_BYTES, Record, block_at, guide_at, has_room, take
from parspade.kernels.common.sorting import sort_pairs
from parspade.kernels.common.vectors import highest_bit
from parspade.kernels.declarations import inline, step
from parspade.kernels.walk.needs import damaged, source_at
from parspade.model.layouts import (
    ADDRESS,
    FIRST,
    INDEX_CHAINS,
    ITEM_MASK,
    SLOT_SHIFT,
    STARTS_GROUP,
    STARTS_HISTORY,
)

# Of one long history. Its arrays of int32 follow it, and places count from 1.
INDEX = np.dtype(
    [
        ("entries", ADDRESS),
        ("other", ADDRESS),  # the next index of its chain
        ("mask", np.int64),
        ("table", ADDRESS),  # each item's first place, by its hash
        ("next", ADDRESS),  # by place: the item's next place, or 0
        ("event", ADDRESS),  # by place: a number for its event
    ]
)
index_at = record_reader(INDEX)
_INDEX_BYTES = INDEX.itemsize


@inline
def _bucket(index: Record, item: int) -> int:
    table, bucket = int32s(index.table), item * 0x9E3779B1 >> 8 & index.mask
    while table[bucket] and int32s(index.entries)[table[bucket] - 1] >> SLOT_SHIFT != item:
        bucket = bucket + 1 & index.mask
    return bucket


@step
def _index_of(walk: Record, block: Record, history: int) -> int:
    """The address of a history's index, or 0 if the walk must stop. It stays at the arena's end for good."""
    entries, size = history_span(block, history)
    chains, chain = int64s(walk.scratch.indexes), history % INDEX_CHAINS
    address = chains[chain]
    while address and index_at(address, 0).entries != entries:
        address = index_at(address, 0).other
    if address:
        return address
    if not (block.trusted or entries_intact(block, history)):
        return damaged(walk, block)
    buckets = 4 << highest_bit(size)
    if not has_room(walk, _INDEX_BYTES + 4 * buckets + 8 * size + 8):
        return 0
    address = walk.arena.end = walk.arena.end - (_INDEX_BYTES + 4 * buckets + 8 * size + 8)
    index = index_at(address, 0)
    index.entries, index.other, index.mask, chains[chain] = entries, chains[chain], buckets - 1, address
    index.table = address + _INDEX_BYTES
    index.next = index.table + 4 * buckets
    index.event = index.next + 4 * size + 4
    zero(index.table, 4 * buckets)
    event = 0
    for place in range(size, 0, -1):
        entry = int32s(entries)[place - 1]
        bucket = _bucket(index, entry >> SLOT_SHIFT)
        int32s(index.next)[place], int32s(index.table)[bucket] = int32s(index.table)[bucket], place
        int32s(index.event)[place] = event
        event -= entry & STARTS_GROUP != 0
    return address


@step
def _append_thinned(walk: Record, index: Record, size: int, items: int, count: int, target: int) -> int:
    """Write a history's entries that have one of the items. Returns their number."""
    if not has_room(walk, 8 * size):
        return 0
    places, thinned, kept = int64s(walk.arena.top), int32s(target), 0
    for i in range(count):
        place = int32s(index.table)[_bucket(index, int32s(items)[i])]
        while place:
            places[kept], thinned[kept] = place, int32s(index.entries)[place - 1] & (-1 << SLOT_SHIFT | FIRST)
            kept, place = kept + 1, int32s(index.next)[place]
    sort_pairs(places, thinned, kept)
    thinned[0] |= STARTS_HISTORY | STARTS_GROUP
    for i in range(1, kept):
        if int32s(index.event)[places[i]] != int32s(index.event)[places[i - 1]]:
            thinned[i] |= STARTS_GROUP
    walk.task.work += 20 * (count + kept)
    return kept


@inline
def _want(walk: Record, item: int, items: int, count: int) -> int:
    stamps = int64s(walk.scratch.stamps)
    int32s(items)[count], new = item, stamps[item] != walk.scratch.stamp
    stamps[item] = walk.scratch.stamp
    return count + new


@step
def thin_long_histories(walk: Record, known: Record, sources: int) -> int:
    """Where it pays, move each block's long histories, thinned, to a block of their own in the next source.

    Returns how many of those add to a support, which bounds the tally of any item that was left out.
    """
    least, short_entries, long_count, shortest_long = walk.rules.long_history, known.children + 1, 0, 1 << 62
    # It pays where a long history has many times the distinct items that could be wanted.
    if walk.scratch.width < 2 * least:
        return 0
    for number in range(walk.data.block_count):
        source = source_at(sources, 2 * number)
        block, histories = block_at(source.block, 0), int32s(source.histories)
        for i in range(source.count):
            size = history_span(block, histories[i])[1]
            if size < least:
                short_entries += max(size, 0)
                if short_entries * (least >> 6) > walk.scratch.width >> 1:
                    return 0
            else:
                long_count, shortest_long = long_count + (block.shift == 0), min(shortest_long, size)
    if (
        shortest_long == 1 << 62
        or long_count >= (walk.rules.min_count if walk.rules.gains else walk.rules.floor)
        or min(shortest_long, walk.scratch.width >> 1) < short_entries * (least >> 6)
        or not has_room(walk, 4 * short_entries + 4)
    ):
        return 0

    items, ids = take(walk, 4 * short_entries + 4), int32s(walk.data.id_of_item)
    walk.scratch.stamp += 1
    count = _want(walk, ids[known.key], items, 0)
    for child in range(known.first_child, known.first_child + known.children):
        count = _want(walk, ids[guide_at(walk.task.guide, child).key & ITEM_MASK], items, count)
    for number in range(walk.data.block_count):
        source, thin = source_at(sources, 2 * number), source_at(sources, 2 * number + 1)
        block, histories, kept = block_at(source.block, 0), int32s(source.histories), 0
        if not has_room(walk, 4 * source.count):
            return 0
        thin.histories = take(walk, 4 * source.count)
        for i in range(source.count):
            entries, size = history_span(block, histories[i])
            if size >= least:
                int32s(thin.histories)[thin.count], thin.count = histories[i], thin.count + 1
                continue
            if not (block.trusted or entries_intact(block, histories[i])):
                return damaged(walk, block)
            histories[kept], kept = histories[i], kept + 1
            for j in range(size):
                count = _want(walk, int32s(entries)[j] >> SLOT_SHIFT, items, count)
        source.count = kept

    for number in range(walk.data.block_count):
        block, thin = block_at(source_at(sources, 2 * number).block, 0), source_at(sources, 2 * number + 1)
        if thin.count == 0 or not has_room(walk, BLOCK_BYTES + 8 * thin.count + 8):
            continue
        thin.block = take(walk, BLOCK_BYTES)
        own, histories, total = block_at(thin.block, 0), int32s(thin.histories), 0
        own.trusted, own.shift, own.histories = 1, block.shift, take(walk, 8 * thin.count + 8)
        own.entries, int32s(own.histories)[0] = walk.arena.top, 0
        for i in range(thin.count):
            index, size = _index_of(walk, block, histories[i]), history_span(block, histories[i])[1]
            if not has_room(walk, 4 * size):
                return 0
            target = own.entries + 4 * total
            take(walk, 4 * size)
            total += _append_thinned(walk, index_at(index, 0), size, items, count, target)
            histories[i], int32s(own.histories)[2 * i + 2], walk.arena.top = i, total, own.entries
            take(walk, 4 * total)
    return long_count
