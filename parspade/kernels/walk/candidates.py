"""Turning the tallies of a member into the list of its candidates.

Each function writes the candidates with a tally of at least `floor` to the child's members, in key
order, and returns the largest tally among the others.
"""

import numpy as np

from parspade.kernels.common.pointers import int32s, int64s, uint8s, uint32s, zero
from parspade.kernels.common.records import MEMBER_BYTES, Record, guide_at, has_room, member_at
from parspade.kernels.common.sorting import sort_pairs
from parspade.kernels.declarations import inline, spliced, step
from parspade.model.layouts import (
    FRESH,
    ITEM_MASK,
    JOIN_SHIFT,
    MEETS_FRESH_ITEMS,
    MINUS_SHIFT,
    PLUS_MASK,
    SLOT_SHIFT,
    UNCOUNTED,
)


@inline
def sequel_siblings(walk: Record, frame: Record, child: Record) -> int:
    """How many of the first siblings can go before the current member: any `x -> suffix`."""
    return frame.sequels * (child.events < walk.rules.max_events)


@inline
def joining_siblings(walk: Record, frame: Record, child: Record) -> tuple[int, int]:
    """The range of those that can join its first event: the lower ones of its own type."""
    index = frame.cursor - 1
    start = 0 if index < frame.sequels else frame.sequels
    return start, index if frame.baskets and child.event_size < walk.rules.max_event_size else start


@inline
def _collect(frame: Record, child: Record, start: int, stop: int, join: int, tallies: int, floor: int) -> int:
    members, listed, count, rest = frame.members, child.members, child.count, 0
    for i in range(start, stop):
        sibling, candidate = member_at(members, i), member_at(listed, count)
        tally = int64s(tallies)[sibling.slot]
        # Without a branch: list it if its tally reaches the floor, or else fold that into rest.
        candidate.key, candidate.slot = sibling.key & ITEM_MASK | join << JOIN_SHIFT, sibling.slot
        candidate.flags, candidate.tally = sibling.flags & FRESH, tally
        count, rest = count + (tally >= floor), max(rest, tally * (tally < floor))
    child.count = count
    return rest


@step
def collect_siblings(walk: Record, frame: Record, child: Record, before: int, beside: int, floor: int) -> int:
    """SPADE's candidates. The tallies of the two joins are by the siblings' slots, and aren't cleared."""
    if not has_room(walk, MEMBER_BYTES * (2 * frame.count + 1)):
        return 0
    child.members = walk.arena.top
    rest = _collect(frame, child, 0, sequel_siblings(walk, frame, child), 0, before, floor)
    start, stop = joining_siblings(walk, frame, child)
    walk.task.work += frame.count
    return max(rest, _collect(frame, child, start, stop, 1, beside, floor))


@inline
def cell_of_key(walk: Record, key: int) -> int:
    return (key >> JOIN_SHIFT) * walk.scratch.width + int32s(walk.data.id_of_item)[key & ITEM_MASK]


@inline
def _append(walk: Record, child: Record, key: int, flags: int, tally: int) -> None:
    candidate = member_at(child.members, child.count)
    candidate.key, candidate.slot = key, int32s(walk.data.id_of_item)[key & ITEM_MASK]
    candidate.flags, candidate.tally = flags, tally
    child.count += 1


@step
def _collect_stored(walk: Record, member: Record, child: Record, cells: int, size: int, bits: int) -> int:
    """A class that can gain no member needs only its stored ones listed, which are far fewer."""
    known, tallies, rest = guide_at(walk.task.guide, member.guide), int64s(walk.scratch.tallies), 0
    if not has_room(walk, MEMBER_BYTES * known.children):
        return 0
    for index in range(known.first_child, known.first_child + known.children):
        key = guide_at(walk.task.guide, index).key
        cell = cell_of_key(walk, key)
        if tallies[cell] & bits:
            _append(walk, child, key, 0, tallies[cell] & bits)
            tallies[cell] = 0
    for i in range(size):
        cell = int32s(cells)[i] >> SLOT_SHIFT
        tally, tallies[cell] = tallies[cell] & bits, 0
        rest = max(rest, (tally & PLUS_MASK) - (tally >> MINUS_SHIFT))
    walk.task.work += 4 * known.children + size
    return rest if walk.rules.gains else 0


@step
def collect_items(
    walk: Record, member: Record, child: Record, cells: int, size: int, bits: int, floor: int
) -> int:
    """The candidates among some cells of item ids, which may repeat. Their tallies are cleared.

    A tally is the `bits` of its word.
    """
    child.members = walk.arena.top
    if member.guide >= 0 and not member.flags & (UNCOUNTED | MEETS_FRESH_ITEMS):
        return _collect_stored(walk, member, child, cells, size, bits)
    tallies, width, count, rest = int64s(walk.scratch.tallies), walk.scratch.width, 0, 0
    keys, listed = int64s(walk.scratch.listed_keys), int32s(walk.scratch.listed_tallies)
    for i in range(size):
        cell = np.int64(uint32s(cells)[i]) >> SLOT_SHIFT
        tally, tallies[cell] = tallies[cell] & PLUS_MASK, 0  # only a class with stored members subtracts
        # Without a branch: list the cell if its tally reaches the floor, or else fold that into rest.
        keys[count] = tally << 32 | cell
        count, rest = count + (tally >= floor), max(rest, tally * (tally < floor))
    if not has_room(walk, MEMBER_BYTES * count):
        return 0
    for i in range(count):
        cell, listed[i] = keys[i] & PLUS_MASK, keys[i] >> 32
        join = np.int64(cell >= width)
        keys[i] = join << JOIN_SHIFT | int32s(walk.data.item_of_id)[cell - join * width]
    sort_pairs(keys, listed, count)
    fresh = FRESH if member.flags & MEETS_FRESH_ITEMS else 0
    for i in range(count):
        flags = uint8s(walk.data.item_flags)[keys[i] & ITEM_MASK] & fresh if fresh else 0
        _append(walk, child, keys[i], flags, listed[i])
    walk.task.work += 10 * count + size
    return rest


@step
def collect_root(walk: Record, member: Record, child: Record, cells: int, size: int, floor: int) -> int:
    """Those of a parent class, whose siblings are the frequent items. The cells' tallies are cleared."""
    tallies, listed, count = (
        int64s(walk.scratch.tallies),
        walk.data.root_candidates,
        walk.data.root_candidate_count,
    )
    if size <= count:
        listed, count = cells, size
        for i in range(size):
            cell = int32s(cells)[i] >> SLOT_SHIFT
            tallies[cell] *= uint8s(walk.data.is_root_candidate)[cell]
    rest = collect_items(walk, member, child, listed, count, -1, floor)
    if 2 * size > walk.scratch.width:
        zero(walk.scratch.tallies, 16 * walk.scratch.width)
    else:
        for i in range(size):
            tallies[int32s(cells)[i] >> SLOT_SHIFT] = 0
    return rest


@spliced
def collect_cells(
    walk: Record, frame: Record, member: Record, child: Record, cells: int, size: int, floor: int
) -> int:
    """Those of any class whose slots are item ids, given its distinct cells. Their tallies are cleared."""
    if not walk.rules.by_siblings:
        return collect_items(walk, member, child, cells, size, -1, floor)
    if frame.parent == 0:
        return collect_root(walk, member, child, cells, size, floor)
    before = walk.scratch.tallies
    rest = collect_siblings(walk, frame, child, before, before + 8 * walk.scratch.width, floor)
    for i in range(size):
        int64s(before + int32s(cells)[i])[0] = 0
    return rest
