"""The layout for counting occurrences. The walk calls its steps in the place of the timed layout's.

All classes read the same arrays (search/stream.py), so none copies a history. A member keeps every position
at which it can start, with its earliest end. Later starts never end earlier. So taking each start that lies
after the end of the last one taken gives the most occurrences that don't overlap.
"""

from numba import int64

from parspade.kernels.common.holders import SLOT_MASK
from parspade.kernels.common.pointers import int32s, int64s, prefetch, record_reader
from parspade.kernels.common.records import Record, frame_at, has_room, member_at, walk_at
from parspade.kernels.common.vectors import equal_words, lowest_bit
from parspade.kernels.declarations import inline, kernel, step
from parspade.kernels.walk.candidates import collect_cells
from parspade.kernels.walk.layouts.projection import cell_of
from parspade.model import layouts
from parspade.model.layouts import FRESH, MINUS_SHIFT, SLOT_SHIFT, STARTS_GROUP, WORDS

START_BYTES, _REACH_BYTES = layouts.STREAM_START.itemsize, layouts.STREAM_REACH.itemsize
start_at, reach_at = record_reader(layouts.STREAM_START), record_reader(layouts.STREAM_REACH)
_AHEAD = 16


@kernel(int64, int64, int64)
def open_stream(walk_address: int, frame_address: int, sources: int) -> bool:
    walk, frame = walk_at(walk_address, 0), frame_at(frame_address, 0)
    member, bounds = member_at(frame.members, 0), int64s(walk.stream.anchor_start)
    member.occurrences = walk.stream.anchors + START_BYTES * bounds[member.slot]
    member.size = bounds[member.slot + 1] - bounds[member.slot]
    return True


@inline
def _visit(
    walk: Record, start: Record, first: int, stop: int, added: int, few: int, deals: bool, distinct: int
) -> int:
    """Count the cells `first:stop` as starts that end as this one does, or else deal them to the members.

    If a `few` items are listed, only their cells are picked out.
    """
    cells, listed, slots = walk.stream.cells, int32s(walk.stream.listed), walk.scratch.new_slots
    tallies, stamps, cursors = walk.scratch.tallies, walk.scratch.stamps, walk.scratch.cursors
    low, after, items = start.low, start.after, int32s(walk.scratch.listed_keys)
    weight = 1 if after <= walk.stream.first_minus else 1 << MINUS_SHIFT
    for base in range(first, stop, WORDS):
        found = 0 if few else -1
        for i in range(few):
            found |= equal_words(cells + 4 * base, SLOT_MASK, items[i])
        found &= (1 << min(stop - base, WORDS)) - 1
        while found:
            at, found = base + lowest_bit(found), found & found - 1
            cell = (int32s(cells)[at] & SLOT_MASK) + added
            if deals:
                # The cells of no member all go to one spare start.
                slot = int32s(slots + (cell >> 1))[0] + 1
                address = int64s(cursors)[slot]
                int64s(cursors)[slot] = address + START_BYTES * (slot > 0)
                dealt = start_at(address, 0)
                dealt.position, dealt.low, dealt.after = at, low, after
            else:
                # A stamp has where the last occurrence taken ends, and the number of starts.
                stamp = int32s(stamps + cell)
                free, seen = stamp[0], stamp[1]
                stamp[0], stamp[1] = after if at >= free else free, seen + 1
                int64s(tallies + cell)[0] += weight * (at >= free)
                listed[distinct] = cell
                distinct += seen == 0
    return distinct


@inline
def _sweep(walk: Record, member: Record, child: Record, few: int, deals: bool) -> int:
    """Visit what can go before each of the member's starts, and what can join it, in the stream's order."""
    starts, count, cells, reaches = member.occurrences, member.size, walk.stream.cells, walk.stream.reaches
    precedes, joins = child.events < walk.rules.max_events, child.event_size < walk.rules.max_event_size
    added, near, distinct, visited = walk.scratch.width << SLOT_SHIFT, 0, 0, 0
    for i in range(count):
        ahead = start_at(starts, min(i + _AHEAD, count - 1)).position
        prefetch(cells + 4 * ahead)
        prefetch(cells + 4 * ahead - 40)
        if reaches:
            prefetch(reaches + _REACH_BYTES * ahead)
        start = start_at(starts, i)
        group = position = start.position
        while not int32s(cells)[group] & STARTS_GROUP:
            group -= 1
        if precedes:
            # What the previous start could reach is left to it, as it ends no later.
            first, near = max(near, start.low), group
            if reaches:
                first, near = max(first, reach_at(reaches, position).far), reach_at(reaches, position).near
            distinct = _visit(walk, start, first, near, 0, few, deals, distinct)
            visited += max(near - first, 0)
        if joins and group < position:
            distinct = _visit(walk, start, group, position, added, few, deals, distinct)
            visited += position - group
    walk.task.work += 8 * count + (visited >> 2 if few else 2 * visited)
    return distinct


@step
def _list_few(walk: Record, frame: Record, flags: int) -> int:
    """List the items of the members that have one of these flags, or of all. 0 if they aren't few."""
    few = 0
    for i in range(frame.count):
        member = member_at(frame.members, i)
        int32s(walk.scratch.listed_keys)[few] = member.slot << SLOT_SHIFT
        few += flags == 0 or member.flags & flags != 0
        if few > walk.rules.few_members:
            return 0
    return few


@kernel(int64, int64, int64)
def count_stream(walk_address: int, child_address: int, floor: int) -> int:
    walk, child = walk_at(walk_address, 0), frame_at(child_address, 0)
    frame, child.baskets = frame_at(child.parent, 0), 1
    member = member_at(frame.members, frame.cursor - 1)
    has_siblings = walk.rules.by_siblings != 0 and frame.parent != 0
    # A member with no work of its own needs joining with its fresh siblings only. If that gives a frequent
    # pattern, it is counted again in full, as that pattern must be joined with the others in turn.
    only_fresh = has_siblings and member.flags == 0
    while True:
        few = _list_few(walk, frame, FRESH * only_fresh) if has_siblings else 0
        distinct, highest = _sweep(walk, member, child, few, False), 0
        for i in range(distinct):
            cell = int32s(walk.stream.listed)[i]
            starts = int32s(walk.scratch.stamps + cell)[1]  # which `descend_stream` makes room for
            int64s(walk.scratch.cursors + cell)[0], int64s(walk.scratch.stamps + cell)[0] = starts, 0
        rest = collect_cells(walk, frame, member, child, walk.stream.listed, distinct, floor)
        for i in range(child.count if only_fresh and few else 0):
            candidate = member_at(child.members, i)
            highest = max(highest, candidate.tally if candidate.flags & FRESH else 0)
        if highest < walk.rules.min_count:
            return rest
        child.count, only_fresh = 0, False


@kernel(int64, int64)
def descend_stream(walk_address: int, child_address: int) -> int:
    walk, child = walk_at(walk_address, 0), frame_at(child_address, 0)
    frame, cursors, slots = frame_at(child.parent, 0), int64s(walk.scratch.cursors), walk.scratch.new_slots
    member = member_at(frame.members, frame.cursor - 1)
    # The starts are a stack at the arena's end, with the next member's on top. Once dealt, they move into
    # the place of their pattern's, so a deep chain takes no more room.
    end, freed = (member.occurrences, START_BYTES * member.size) if frame.parent else (walk.arena.end, 0)
    walk.arena.end = end
    for i in range(child.count - 1, -1, -1):
        kept = member_at(child.members, i)
        kept.size = cursors[cell_of(walk, kept)] if kept.flags or child.flags & FRESH else 0
        kept.occurrences = walk.arena.end = walk.arena.end - START_BYTES * kept.size
    if not has_room(walk, START_BYTES):
        return 0
    cursors[0] = walk.arena.top
    for i in range(child.count):
        kept = member_at(child.members, i)
        int32s(slots)[cell_of(walk, kept)], cursors[i + 1] = i if kept.size else -1, kept.occurrences
    _sweep(walk, member, child, _list_few(walk, child, 0 if child.flags & FRESH else -1), True)
    for i in range(child.count):
        kept = member_at(child.members, i)
        int32s(slots)[cell_of(walk, kept)], kept.occurrences = -1, kept.occurrences + freed
    for address in range(end - 4, walk.arena.end - 4 if freed else end, -4):
        int32s(address + freed)[0] = int32s(address)[0]
    walk.arena.end += freed
    return 0
