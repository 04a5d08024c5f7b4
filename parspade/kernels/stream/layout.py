"""The layout for counting occurrences. The walk calls its steps in the place of the timed layout's.

All classes read the same arrays (search/stream.py), so none copies a history. A member keeps every position
at which it can start, with its earliest end. Later starts never end earlier. So taking each start that lies
after the end of the last one taken gives the most occurrences that don't overlap.
"""

from numba import int64

from parspade.kernels.common.holders import SLOT_MASK
from parspade.kernels.common.pointers import int32s, int64s, prefetch, record_reader
from parspade.kernels.common.records import Record, frame_at, member_at, must_stop, take, walk_at
from parspade.kernels.declarations import inline, kernel, step
from parspade.kernels.walk.candidates import collect_cells
from parspade.kernels.walk.layouts.projection import cell_of
from parspade.model.layouts import (
    FRESH,
    MINUS_SHIFT,
    SLOT_SHIFT,
    STARTS_GROUP,
    STREAM_REACH,
    STREAM_START,
)

START_BYTES, _REACH_BYTES = STREAM_START.itemsize, STREAM_REACH.itemsize
start_at, reach_at = record_reader(STREAM_START), record_reader(STREAM_REACH)
_AHEAD = 16


@kernel(int64, int64, int64)
def open_stream(walk_address: int, frame_address: int, sources: int) -> bool:
    walk, frame = walk_at(walk_address, 0), frame_at(frame_address, 0)
    member, bounds = member_at(frame.members, 0), int64s(walk.stream.anchor_start)
    member.occurrences = walk.stream.anchors + START_BYTES * bounds[member.slot]
    member.size = bounds[member.slot + 1] - bounds[member.slot]
    return True


@inline
def _visit(walk: Record, start: Record, first: int, stop: int, added: int, deals: bool, distinct: int) -> int:
    """Count the cells `first:stop` as starts that end as this one does, or else deal them to the members."""
    cells, listed, slots = int32s(walk.stream.cells), int32s(walk.stream.listed), walk.scratch.new_slots
    tallies, stamps, cursors = walk.scratch.tallies, walk.scratch.stamps, walk.scratch.cursors
    low, after = start.low, start.after
    weight = 1 if after <= walk.stream.first_minus else 1 << MINUS_SHIFT
    for at in range(first, stop):
        cell = (cells[at] & SLOT_MASK) + added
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
def _sweep(walk: Record, member: Record, child: Record, deals: bool) -> int:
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
            distinct = _visit(walk, start, first, near, 0, deals, distinct)
            visited += max(near - first, 0)
        if joins and group < position:
            distinct = _visit(walk, start, group, position, added, deals, distinct)
            visited += position - group
    walk.task.work += 8 * count + 2 * visited
    return distinct


@step
def _count(walk: Record, member: Record, child: Record) -> int:
    return _sweep(walk, member, child, False)


@step
def _deal(walk: Record, member: Record, child: Record) -> int:
    return _sweep(walk, member, child, True)


@kernel(int64, int64, int64)
def count_stream(walk_address: int, child_address: int, floor: int) -> int:
    walk, child = walk_at(walk_address, 0), frame_at(child_address, 0)
    frame, child.baskets = frame_at(child.parent, 0), 1
    member = member_at(frame.members, frame.cursor - 1)
    distinct = _count(walk, member, child)
    for i in range(distinct):
        cell = int32s(walk.stream.listed)[i]
        int64s(walk.scratch.cursors + cell)[0] = int32s(walk.scratch.stamps + cell)[1]  # for `descend_stream`
        int64s(walk.scratch.stamps + cell)[0] = 0
    return collect_cells(walk, frame, member, child, walk.stream.listed, distinct, floor)


@kernel(int64, int64)
def descend_stream(walk_address: int, child_address: int) -> int:
    walk, child = walk_at(walk_address, 0), frame_at(child_address, 0)
    frame, cursors, slots = frame_at(child.parent, 0), int64s(walk.scratch.cursors), walk.scratch.new_slots
    for i in range(child.count):
        kept = member_at(child.members, i)
        kept.size = cursors[cell_of(walk, kept)] if kept.flags or child.flags & FRESH else 0
        kept.occurrences = take(walk, START_BYTES * kept.size)
    cursors[0] = take(walk, START_BYTES)
    if must_stop(walk):
        return 0
    for i in range(child.count):
        kept = member_at(child.members, i)
        int32s(slots)[cell_of(walk, kept)], cursors[i + 1] = i if kept.size else -1, kept.occurrences
    _deal(walk, member_at(frame.members, frame.cursor - 1), child)
    for i in range(child.count):
        int32s(slots)[cell_of(walk, member_at(child.members, i))] = -1
    return 0
