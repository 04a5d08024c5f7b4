"""Keeping a crawler from being read whole in the parent class of every page that it visited.

An item that only a few long histories have can't reach the floor. So where the class's other histories are
short, the long ones are cut down to the items of those, through their indexes.
"""

from parspade.kernels.common.block_access import entries_intact, history_span
from parspade.kernels.common.pointers import int32s, int64s
from parspade.kernels.common.records import BLOCK_BYTES, Record, block_at, guide_at, has_room, must_stop, take
from parspade.kernels.common.sorting import sort_pairs
from parspade.kernels.declarations import inline, step
from parspade.kernels.walk.layouts.history_index import index_at, index_of, listing
from parspade.kernels.walk.needs import damaged, source_at
from parspade.model.layouts import FIRST, ITEM_MASK, SLOT_SHIFT, STARTS_GROUP, STARTS_HISTORY


@step
def _append_thinned(walk: Record, index: Record, size: int, items: int, count: int, target: int) -> int:
    """Write a history's entries that have one of the items. Returns their number."""
    if not has_room(walk, 8 * size):
        return 0
    order, thinned, kept = int64s(walk.arena.top), int32s(target), 0
    for i in range(count):
        start, stop = listing(index, int32s(items)[i])
        for j in range(start, stop):
            place = int32s(index.places)[j]
            order[kept] = int32s(index.events)[j] << 32 | place
            thinned[kept], kept = int32s(index.entries)[place] & (-1 << SLOT_SHIFT | FIRST), kept + 1
    sort_pairs(order, thinned, kept)
    thinned[0] |= STARTS_HISTORY | STARTS_GROUP
    for i in range(1, kept):
        if order[i] >> 32 != order[i - 1] >> 32:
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
    ):
        return 0

    items, ids = take(walk, 4 * short_entries + 4), int32s(walk.data.id_of_item)
    if must_stop(walk):
        return 0
    walk.scratch.stamp += 1
    count = _want(walk, ids[known.key], items, 0)
    for child in range(known.first_child, known.first_child + known.children):
        count = _want(walk, ids[guide_at(walk.task.guide, child).key & ITEM_MASK], items, count)
    for number in range(walk.data.block_count):
        source, thin = source_at(sources, 2 * number), source_at(sources, 2 * number + 1)
        block, histories, kept = block_at(source.block, 0), int32s(source.histories), 0
        thin.histories = take(walk, 4 * source.count)
        if must_stop(walk):
            return 0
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
        if thin.count == 0:
            continue
        thin.block, bounds = take(walk, BLOCK_BYTES), take(walk, 8 * thin.count + 8)
        if must_stop(walk):
            return 0
        own, histories, total = block_at(thin.block, 0), int32s(thin.histories), 0
        own.trusted, own.shift, own.histories = 1, block.shift, bounds
        own.entries, int32s(bounds)[0] = walk.arena.top, 0
        for i in range(thin.count):
            index, size = index_of(walk, block, histories[i]), history_span(block, histories[i])[1]
            target = own.entries + 4 * total
            take(walk, 4 * size)
            if must_stop(walk):
                return 0
            total += _append_thinned(walk, index_at(index, 0), size, items, count, target)
            histories[i], int32s(own.histories)[2 * i + 2], walk.arena.top = i, total, own.entries
            take(walk, 4 * total)
    return long_count
