"""Choosing the customers that a task must read for one parent class.

A class that is counted from scratch needs all of its item's customers. Work further down needs only
those that contain the uncounted patterns, and any superset will do: here, those that pass a join of
the items' idlists, which know where in a history an item first and last occurs.
"""

import numpy as np

from parspade.kernels.common.block_access import find_idlist, history_span
from parspade.kernels.common.pointers import int32s, prefetch, record_reader, uint8s, uint32s
from parspade.kernels.common.records import Record, block_at, guide_at, has_room, take
from parspade.kernels.declarations import inline, step
from parspade.kernels.walk.stored import list_children
from parspade.model.layouts import (
    ADDRESS,
    DAMAGED,
    FINE,
    HISTORY_SHIFT,
    ITEM_MASK,
    JOIN_SHIFT,
    LAST_POSITION,
    MEETS_FRESH_ITEMS,
    ON_PATH,
    POSITION_BITS,
    UNCOUNTED,
    WORDS,
)

# Reading a customer costs about as much as this many steps of an intersection.
_STEPS_PER_HISTORY = 64
_AHEAD = 16

# Some histories of one block, as int32 places. A parent class has two for each block; see thinning.py.
SOURCE = np.dtype([("block", ADDRESS), ("histories", ADDRESS), ("count", np.int64)])
SOURCE_BYTES = SOURCE.itemsize
source_at = record_reader(SOURCE)


@step
def list_needs(walk: Record, root: int) -> int:
    """For each uncounted pattern, write its keys less the root's, and ~support, at the arena's top.

    Returns the number of words, or -1 if it is cheaper to read all of the root's customers.
    """
    top = guide_at(walk.task.guide, root)
    if walk.rules.gains or top.flags & UNCOUNTED:
        return -1
    needs, support = int32s(walk.arena.top), int32s(walk.data.item_support)
    allowance = _STEPS_PER_HISTORY * top.support
    room = min((walk.arena.end - walk.arena.top) // 8, 1 << 16)
    count = 0
    for i in range(walk.data.fresh_count if top.flags & MEETS_FRESH_ITEMS else 0):
        item = int32s(walk.data.fresh_items)[i]
        allowance -= support[item]
        if allowance < 0 or count + 2 > room:
            return -1
        needs[count], needs[count + 1] = 1 << JOIN_SHIFT | item, ~0  # the more lenient join
        count += 2
    index = top.first_child if top.children else root
    while index != root:
        node = guide_at(walk.task.guide, index)
        if node.flags & UNCOUNTED:
            above = index
            while above != root:
                key = guide_at(walk.task.guide, above).key
                allowance -= support[key & ITEM_MASK]
                if allowance < 0 or count + 2 > room:
                    return -1
                needs[count] = key
                count += 1
                above = guide_at(walk.task.guide, above).parent
            needs[count] = ~node.support
            count += 1
        elif node.flags & ON_PATH:
            list_children(walk, index, 0)
            if walk.output.status != FINE:
                return -1
            index = node.first_child
            continue
        # On to the next sibling, of this node or of an ancestor.
        while index != root:
            parent = guide_at(walk.task.guide, guide_at(walk.task.guide, index).parent)
            if index + 1 < parent.first_child + parent.children:
                index += 1
                break
            index = guide_at(walk.task.guide, index).parent
    return count


@inline
def damaged(walk: Record, block: Record) -> int:
    walk.output.status, walk.output.damaged_block = DAMAGED, block.number
    return 0


@step
def _idlist_to_read(walk: Record, block: Record, item_id: int) -> tuple[int, int]:
    """Like `find_idlist`, but only as far as a sample goes."""
    if walk.rules.sampling and block.sampled == 0:
        return 0, 0
    address, count = find_idlist(block, item_id)
    low = 0 if walk.rules.sampling else count
    while low < count:
        middle = (low + count) >> 1
        if np.int64(uint32s(address)[middle]) >> HISTORY_SHIFT < block.sampled:
            low = middle + 1
        else:
            count = middle
    return address, count


@inline
def _reach(element: int) -> int:
    """One past an item's last position. If that is too late to be written, any item may precede it."""
    return (element & LAST_POSITION) + 1 + (element & LAST_POSITION == LAST_POSITION)


@step
def _choose_holders(walk: Record, block: Record, needs: int, end: int, count: int, share: float) -> int:
    """Join the need that ends at word `end` with the root's `count` histories, and zero its holders' reach.

    `share` of all customers are among those. Returns where the need before it ends, or -2 on damage.
    """
    keys, found, support = int32s(needs), uint32s(walk.arena.top), int32s(walk.data.item_support)
    roots, own = uint8s(walk.scratch.root_reach), uint8s(walk.scratch.need_reach)
    reach, joined, i, least = roots, False, end - 1, share * ~keys[end]
    while i >= 0 and keys[i] >= 0:
        item, gap, i = keys[i] & ITEM_MASK, 1 - (keys[i] >> JOIN_SHIFT), i - 1
        if joined and (count - least) * _STEPS_PER_HISTORY <= share * support[item]:
            continue  # it could rule out too few
        address, size = _idlist_to_read(walk, block, int32s(walk.data.id_of_item)[item])
        if size < 0:
            return -2
        idlist, kept = uint32s(address), count * joined
        passed = uint32s(walk.arena.top + 4 * kept)
        count = 0
        for j in range(size):
            passed[count] = element = idlist[j]
            count += (
                np.int64(element >> POSITION_BITS & LAST_POSITION) + gap < reach[element >> HISTORY_SHIFT]
            )
        # Each one's new reach takes the place of its positions.
        for j in range(count):
            history = np.int64(passed[j]) >> HISTORY_SHIFT
            before = reach[history] - gap * (reach[history] <= LAST_POSITION)
            passed[j] = history << HISTORY_SHIFT | min(before, _reach(np.int64(passed[j])))
        for j in range(kept):
            own[found[j] >> HISTORY_SHIFT] = 0
        for j in range(count):
            found[j] = passed[j]
            own[found[j] >> HISTORY_SHIFT] = found[j] & 0xFF
        reach, joined = own, True
        walk.task.work += size
    for j in range(count):
        history = np.int64(found[j]) >> HISTORY_SHIFT
        own[history] = 0
        roots[history] *= uint8s(block.replaced)[history]
    return i


@step
def choose_histories(walk: Record, block: Record, item: int, needs: int, need_count: int) -> int:
    """Append the block's needed and current histories of an item to the arena, and count them."""
    address, count = _idlist_to_read(walk, block, int32s(walk.data.id_of_item)[item])
    if count < 0:
        return damaged(walk, block)
    if count == 0 or not has_room(walk, 8 * count):
        return 0
    idlist, chosen, kept = uint32s(address), int32s(walk.arena.top), 0
    if need_count < 0:
        replaced = uint8s(block.replaced)
        for i in range(count):
            chosen[kept] = history = idlist[i] >> HISTORY_SHIFT
            kept += replaced[history] == 0
    else:
        reach, end = uint8s(walk.scratch.root_reach), need_count - 1
        for i in range(count):
            reach[idlist[i] >> HISTORY_SHIFT] = _reach(np.int64(idlist[i]))
        while end >= 0:
            end = _choose_holders(
                walk, block, needs, end, count, count / int32s(walk.data.item_support)[item]
            )
        if end < -1:
            return damaged(walk, block)
        for i in range(count):
            chosen[kept] = history = idlist[i] >> HISTORY_SHIFT
            kept += reach[history] == 0
            reach[history] = 0
    for i in range(min(kept, 2 * _AHEAD)):
        prefetch(block.histories + 8 * chosen[i])
    take(walk, 4 * kept)
    return kept


@inline
def prefetch_histories(block: Record, histories: Record, i: int, count: int) -> None:
    """Ask for histories ahead of number `i`: first for where they start, later for their entries."""
    prefetch(block.histories + 8 * histories[min(i + 2 * _AHEAD, count - 1)])
    _prefetch_entries(block, histories[min(i + _AHEAD, count - 1)])


@step
def prefetch_first_histories(source: Record) -> None:
    """Those that `prefetch_histories` is too late for. In an update, a block may have few others."""
    for i in range(min(source.count, _AHEAD)):
        _prefetch_entries(block_at(source.block, 0), int32s(source.histories)[i])


@inline
def _prefetch_entries(block: Record, history: int) -> None:
    entries, size = history_span(block, history)
    prefetch(entries)
    prefetch(entries + 64)
    prefetch(entries + 127)
    # A second vector is read only in longer histories.
    prefetch(entries + 191 * (size > WORDS))
    prefetch(entries + 255 * (size > WORDS))
