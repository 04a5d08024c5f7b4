"""Turning the tallies of a member into the list of its candidates, and clearing them.

Both functions write the candidates with a tally of at least `floor` to the child's members, in key
order, and return the largest tally among the others.
"""

import numpy as np

from parspade.kernels.common.pointers import int32s, int64s, uint8s, zero
from parspade.kernels.common.records import MEMBER_BYTES, Record, guide_at, has_room, member_at
from parspade.kernels.common.sorting import sort_pairs
from parspade.kernels.declarations import inline, step
from parspade.kernels.walk.dense import TALLY_BYTES, table_at, tally_place
from parspade.model.layouts import (
    DENSE,
    FRESH,
    ITEM_MASK,
    JOIN_SHIFT,
    MEETS_FRESH_ITEMS,
    MINUS_SHIFT,
    PAIRS,
    PLUS_MASK,
    SLOT_SHIFT,
    SPARSE,
    UNCOUNTED,
)

# Tallies by item id are scanned only in the chunks that were touched.
CHUNK_SHIFT = 4
_NEVER = 2**63 - 1  # a floor that no tally reaches


@inline
def _append(child: Record, key: int, slot: int, flags: int, tally: int) -> None:
    candidate = member_at(child.members, child.count)
    candidate.key, candidate.slot, candidate.flags, candidate.tally = key, slot, flags, tally
    child.count += 1


@inline
def _collect(frame: Record, child: Record, start: int, stop: int, join: int, tallies: int, floor: int) -> int:
    members, listed, count, dense, rest = frame.members, child.members, child.count, frame.layout == DENSE, 0
    subtracts = member_at(members, frame.cursor - 1).tally >> MINUS_SHIFT != 0
    for i in range(start, stop):
        sibling, candidate = member_at(members, i), member_at(listed, count)
        slot = sibling.slot
        if dense:
            minus = np.int64(int32s(tallies)[64 + tally_place(slot)]) if subtracts else 0
            tally = int32s(tallies)[tally_place(slot)] - minus | minus << MINUS_SHIFT
        else:
            tally = int64s(tallies)[i]
        # Without a branch: list it if its tally reaches the floor, or else fold that into rest.
        candidate.key, candidate.slot = sibling.key & ITEM_MASK | join << JOIN_SHIFT, slot
        candidate.flags, candidate.tally = sibling.flags & FRESH, tally
        count, rest = count + (tally >= floor), max(rest, tally * (tally < floor))
    child.count = count
    return rest


@step
def collect_siblings(walk: Record, frame: Record, child: Record, floor: int) -> int:
    """SPADE's candidates: any `x -> suffix` goes before the member, a lower one of its type beside it."""
    if not has_room(walk, MEMBER_BYTES * (2 * frame.count + 1)):
        return 0
    child.members, index, rest = walk.arena.top, frame.cursor - 1, 0
    before, beside = walk.scratch.tallies, walk.scratch.tallies + 8 * walk.scratch.width
    if frame.layout == DENSE:
        before = table_at(frame.table, 0).tallies
        beside = before + TALLY_BYTES
    elif frame.layout == PAIRS:
        before = frame.beside
    if child.events < walk.rules.max_events:
        rest = _collect(frame, child, 0, frame.sequels, 0, before, floor)
    if frame.baskets and child.event_size < walk.rules.max_event_size:
        start = 0 if index < frame.sequels else frame.sequels
        rest = max(rest, _collect(frame, child, start, index, 1, beside, floor))
    if frame.layout == SPARSE:
        zero(before, 8 * frame.count)
        zero(beside, 8 * frame.count)
    walk.task.work += frame.count
    return rest


@step
def touch_cells(walk: Record, child: Record) -> None:
    cells, touched, size = (
        int32s(child.cells),
        uint8s(walk.scratch.touched),
        (child.cells_end - child.cells) >> 2,
    )
    if size > 2 * walk.scratch.width:
        for chunk in range(2 * walk.scratch.width >> CHUNK_SHIFT):
            touched[chunk] = 1
    else:
        for i in range(size):
            touched[cells[i] >> SLOT_SHIFT + CHUNK_SHIFT] = 1


@inline
def _collect_stored(walk: Record, member: Record, child: Record) -> None:
    known, tallies = guide_at(walk.task.guide, member.guide), int64s(walk.scratch.tallies)
    for index in range(known.first_child, known.first_child + known.children):
        key = guide_at(walk.task.guide, index).key
        slot = int32s(walk.data.id_of_item)[key & ITEM_MASK]
        cell = (key >> JOIN_SHIFT) * walk.scratch.width + slot
        if tallies[cell] & int64s(walk.data.candidate_ids)[slot]:
            member_at(child.members, child.count).size = int64s(walk.scratch.cursors)[cell]
            _append(child, key, slot, 0, tallies[cell])
            tallies[cell] = 0


@step
def collect_items(walk: Record, member: Record, child: Record, floor: int) -> int:
    """Candidates tallied by item id: all items under time constraints, else the frequent ones."""
    width = walk.scratch.width
    if not has_room(walk, 2 * width * (MEMBER_BYTES + 16)):
        return 0
    tallies, sizes, touched = (
        int64s(walk.scratch.tallies),
        int64s(walk.scratch.cursors),
        uint8s(walk.scratch.touched),
    )
    end = walk.arena.end
    keys, cells, chunks = int64s(end - 16 * width), int32s(end - 24 * width), int32s(end - 32 * width)
    chunk_count = count = rest = 0
    child.members = walk.arena.top
    # A class that can gain no member needs only its stored ones listed, which are far fewer.
    is_settled = member.guide >= 0 and not member.flags & (UNCOUNTED | MEETS_FRESH_ITEMS)
    if is_settled:
        _collect_stored(walk, member, child)
        floor = _NEVER
    # With many items and few cells, the cells lead to the touched chunks sooner than a scan does.
    eights = 2 * width >> CHUNK_SHIFT + 3
    if child.layout == SPARSE and child.cells_end - child.cells < eights:
        eights = 0
        for i in range((child.cells_end - child.cells) >> 2):
            chunks[chunk_count] = chunk = int32s(child.cells)[i] >> SLOT_SHIFT + CHUNK_SHIFT
            chunk_count, touched[chunk] = chunk_count + touched[chunk], 0
    for eight in range(eights):
        if int64s(walk.scratch.touched)[eight]:
            for chunk in range(8 * eight, 8 * eight + 8):
                chunks[chunk_count] = chunk
                chunk_count += touched[chunk]
            int64s(walk.scratch.touched)[eight] = 0
    for i in range(chunk_count):
        first = chunks[i] << CHUNK_SHIFT
        if (
            child.events < walk.rules.max_events
            if first < width
            else child.event_size < walk.rules.max_event_size
        ):
            candidates = int64s(walk.data.candidate_ids + 8 * (first if first < width else first - width))
            for j in range(1 << CHUNK_SHIFT):
                # Without a branch: list the cell if its tally reaches the floor, or else fold it into rest.
                tally = tallies[first + j] & candidates[j]
                cells[count] = first + j
                count += tally >= floor
                rest = max(rest, ((tally & PLUS_MASK) - (tally >> MINUS_SHIFT)) * (tally < floor))

    for i in range(count):
        join = int(cells[i] >= width)
        keys[i] = join << JOIN_SHIFT | int32s(walk.data.item_of_id)[cells[i] - join * width]
    # Ids follow the items' order until updates bring new ones.
    sort_pairs(keys, cells, count)
    fresh = FRESH if member.flags & MEETS_FRESH_ITEMS else 0
    for i in range(count):
        key, cell, flags = keys[i], cells[i], uint8s(walk.data.item_flags)[keys[i] & ITEM_MASK]
        member_at(child.members, i).size = sizes[cell]
        _append(child, key, cell - (key >> JOIN_SHIFT) * width, flags & fresh, tallies[cell])
    for i in range(chunk_count):
        zero(walk.scratch.tallies + (8 * chunks[i] << CHUNK_SHIFT), 8 << CHUNK_SHIFT)
        zero(walk.scratch.cursors + (8 * chunks[i] << CHUNK_SHIFT), 8 << CHUNK_SHIFT)
    walk.task.work += 10 * child.count + 16 * chunk_count + eights
    return 0 if is_settled and not walk.rules.gains else rest
