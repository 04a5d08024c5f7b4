"""Choosing the customers that a task must read for one parent class.

A class that is counted from scratch needs all of its item's customers. Work further down needs only
those that contain the uncounted patterns, and any superset will do: here, those that pass a join of
the items' idlists, which know where in a history an item first and last occurs.
"""

import numpy as np

from parspade.kernels.common.block_access import find_idlist, history_span
from parspade.kernels.common.pointers import int32s, int64s, prefetch, record_reader, uint8s, uint32s
from parspade.kernels.common.records import Record, guide_at, has_room, take
from parspade.kernels.declarations import inline, step
from parspade.model.layouts import (
    ADDRESS,
    DAMAGED,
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
_STEPS_PER_HISTORY = 48
_END = -1

# Some histories of one block, as int32 places. A parent class has two for each block; see thinning.py.
SOURCE = np.dtype([("block", ADDRESS), ("histories", ADDRESS), ("count", np.int64)])
SOURCE_BYTES = SOURCE.itemsize
source_at = record_reader(SOURCE)


@step
def list_needs(walk: Record, root: int) -> int:
    """Write the keys of each uncounted pattern, less the root's, and an _END, at the arena's top.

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
        needs[count], needs[count + 1] = 1 << JOIN_SHIFT | item, _END  # the more lenient join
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
            needs[count] = _END
            count += 1
        elif node.flags & ON_PATH:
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


@step
def _mark_needed(walk: Record, block: Record, needs_address: int, need_count: int) -> int:
    """Mark the histories that may hold some need, up to the root's item. Returns the stamp, or -1 on damage.

    A mark is `stamp << POSITION_BITS | slack`, and says that the next item must occur at position
    `LAST_POSITION - slack` or later. So the larger of two marks is the newer or the more lenient.
    """
    needs, hits, wanted = (
        int32s(needs_address),
        int64s(walk.scratch.history_hits),
        int64s(walk.scratch.history_wanted),
    )
    mark = stamp = walk.scratch.stamp + 1
    for i in range(need_count):
        if needs[i] == _END:
            continue
        address, count = _idlist_to_read(
            walk, block, np.int64(int32s(walk.data.id_of_item)[needs[i] & ITEM_MASK])
        )
        if count < 0:
            return -1
        idlist, gap = uint32s(address), 1 - (needs[i] >> JOIN_SHIFT)
        first, last = i == 0 or needs[i - 1] == _END, needs[i + 1] == _END
        target, new_stamp = (wanted, mark) if last else (hits, stamp + 1)
        for j in range(count):
            element = np.int64(idlist[j])
            history = element >> HISTORY_SHIFT
            slack = LAST_POSITION if first else hits[history] - (stamp << POSITION_BITS)
            occurs = slack + (element & LAST_POSITION) >= LAST_POSITION
            slack = max(min(slack, LAST_POSITION - (element >> POSITION_BITS & LAST_POSITION)) - gap, 0)
            target[history] = max(target[history], (new_stamp << POSITION_BITS | slack) * occurs)
        stamp += 1
        walk.task.work += count
    walk.scratch.stamp = stamp
    return mark


@step
def choose_histories(walk: Record, block: Record, item_id: int, needs: int, need_count: int) -> int:
    """Append the block's needed and current histories to the arena, and count them."""
    address, count = _idlist_to_read(walk, block, np.int64(item_id))
    mark = _mark_needed(walk, block, needs, need_count) if need_count >= 0 and count > 0 else 0
    if count < 0 or mark < 0:
        return damaged(walk, block)
    if not has_room(walk, 4 * count):
        return 0
    idlist, chosen = uint32s(address), int32s(walk.arena.top)
    wanted, replaced = int64s(walk.scratch.history_wanted), uint8s(block.replaced)
    least = mark << POSITION_BITS | LAST_POSITION
    kept = 0
    for i in range(count):
        element = np.int64(idlist[i])
        chosen[kept] = history = element >> HISTORY_SHIFT
        kept += (mark == 0 or wanted[history] + (element & LAST_POSITION) >= least) & (replaced[history] == 0)
    take(walk, 4 * kept)
    return kept


@inline
def prefetch_histories(block: Record, histories: Record, i: int, count: int) -> None:
    """Ask for histories ahead of number `i`: first for where they start, later for their entries."""
    prefetch(block.histories + 8 * histories[min(i + 32, count - 1)])
    entries, size = history_span(block, histories[min(i + 16, count - 1)])
    prefetch(entries)
    prefetch(entries + 64)
    prefetch(entries + 127)
    # A second vector is read only in longer histories.
    prefetch(entries + 191 * (size > WORDS))
    prefetch(entries + 255 * (size > WORDS))
