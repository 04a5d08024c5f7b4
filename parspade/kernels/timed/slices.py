"""Leaving the times behind, under a window or a minimum gap.

A pattern that grows at its front keeps its end. So what lies before one of its starts, and in the window of
that start's end, is a history with no window at all: a *slice*. A customer has a pattern if any of its slices
has. Where each customer has one, every layout can go on from there. The dense layout can also count a
customer once for several slices, and keep a minimum gap.
"""

from parspade.kernels.common.pointers import int32s, int64s
from parspade.kernels.common.records import Record, must_stop, take
from parspade.kernels.common.vectors import copy_words
from parspade.kernels.declarations import inline, step
from parspade.kernels.timed.timeline import (
    POSITION_MASK,
    bounds_of,
    group_start,
    reach_of,
)
from parspade.kernels.walk.layouts.dense import MAX_SYMBOLS
from parspade.kernels.walk.layouts.projection import (
    add_tallies,
    are_common,
    number_members,
    project,
    projection_at,
)
from parspade.model.layouts import FIRST, MOST_TIMED_ENTRIES, PADDING, SLOT_SHIFT, STARTS_HISTORY, WORDS

_COST = 36  # of a cell of a slice, against `dense_ratio` for one that the members would gather


@step
def _measure(timeline: Record, member: Record) -> tuple[int, int, int]:
    """The member's customers, its slices, and the entries in those."""
    customers = slices = size = last = 0
    last_owner = last_low = -1
    for i in range(member.size):
        start = int64s(member.occurrences)[i]
        position, (owner, low) = start & POSITION_MASK, bounds_of(timeline.anchors, start)
        customers, slices = customers + (owner != last_owner), slices + (low != last_low)
        size += position - (last if low == last_low else low)
        last_owner, last_low, last = owner, low, position
    return customers, slices, size


@inline
def _append(
    entries: int, start: int, stop: int, added: int, cells: int, sources: int, size: int, begun: int
) -> int:
    """Copy some entries to a slice that began at cell `begun`, and note their positions if that is wanted."""
    for copied in range(0, stop - start, WORDS):
        copy_words(entries + 4 * (start + copied), cells + 4 * (size + copied), 0, added, 0)
        for lane in range(WORDS if sources else 0):
            int32s(sources)[size + copied + lane] = start + copied + lane
    first = int32s(entries)[start] + added
    int32s(cells)[size] = first & ~STARTS_HISTORY | STARTS_HISTORY * (size == begun)
    return size + stop - start


@step
def _cut(walk: Record, timeline: Record, member: Record, cells: int, sources: int) -> int:
    """Write the slices' cells as the sparse layout gathers them, but for the FIRST flags, and count them."""
    entries, baskets = timeline.entries, timeline.stop - timeline.first > timeline.events
    size, begun, copied, low = 0, 0, 0, -1
    for i in range(member.size):
        start = int64s(member.occurrences)[i]
        position, own_low = start & POSITION_MASK, bounds_of(timeline.anchors, start)[1]
        is_new, low = own_low != low, own_low
        begun, copied = size if is_new else begun, low if is_new else copied
        group = group_start(entries, position) if baskets else position
        reach = reach_of(timeline.times, copied, group, walk.rules.min_gap)
        size, copied = _append(entries, copied, reach, 0, cells, sources, size, begun), reach
        if baskets:
            size = _append(
                entries, group, position, walk.scratch.width << SLOT_SHIFT, cells, sources, size, begun
            )
    return size


@step
def _keep_min_gap(walk: Record, timeline: Record, projection: Record, sources: int, sequels: int) -> None:
    entries, positions, reach, low = int32s(projection.entries), int32s(sources), 0, 0
    for i in range(projection.size):
        if entries[i] & STARTS_HISTORY:
            reach, low = i, -1
        # A group that joins the pattern was put at the end of its own reach.
        joins = entries[i] >> SLOT_SHIFT >= sequels
        if not joins:
            low = reach_of(timeline.times, positions[i] if low < 0 else low, positions[i], walk.rules.min_gap)
            while entries[reach] >> SLOT_SHIFT >= sequels or positions[reach] < low:
                reach += 1
        int32s(projection.reach)[i] = i if joins else reach


@step
def project_slices(walk: Record, timeline: Record, member: Record, child: Record, gathered: int) -> int:
    """The projection of the child, whose pattern gathered so many cells. 0 if it is to keep its times."""
    customers, slices, size = _measure(timeline, member)
    needs_dense, tallies = slices > customers or walk.rules.min_gap > 0, add_tallies(child)
    # Slices overlap, so they can be many times the cells.
    pays = _COST * float(size) * customers <= walk.rules.dense_ratio * float(gathered) * tallies
    fits = child.count <= MAX_SYMBOLS and size <= MOST_TIMED_ENTRIES
    if needs_dense and not (pays and fits and are_common(walk, child, tallies, customers)):
        return 0
    room = 4 * (size + min(size, gathered)) + PADDING  # an entry may also be there as a join
    cells, sources = take(walk, room), take(walk, room) if needs_dense else 0
    if must_stop(walk):
        return 0
    size, entries, positions, kept = (
        _cut(walk, timeline, member, cells, sources),
        int32s(cells),
        int32s(sources),
        0,
    )
    number_members(walk, child)
    for i in range(size if needs_dense else 0):
        positions[kept] = positions[i]
        kept += int32s(walk.scratch.new_slots)[entries[i] >> SLOT_SHIFT] >= 0
    address = project(walk, child, cells, size, slices)
    projection, stamps, stamp = projection_at(address, 0), int64s(walk.scratch.stamps), walk.scratch.stamp
    for i in range(projection.size):
        slot, stamp = entries[i] >> SLOT_SHIFT, stamp + (entries[i] & STARTS_HISTORY != 0)
        entries[i], stamps[slot] = entries[i] & ~FIRST | (stamps[slot] != stamp), stamp
    walk.scratch.stamp, projection.needs_dense, projection.owners = stamp, needs_dense, sources

    if walk.rules.min_gap:
        projection.reach = take(walk, 4 * kept)
        if not must_stop(walk):
            _keep_min_gap(walk, timeline, projection, sources, child.sequels)
    # An entry belongs to the customer of any start that follows it in its slice.
    starts, number = int64s(member.occurrences), 0
    for i in range(kept):
        while starts[number] & POSITION_MASK < positions[i]:
            number += 1
        positions[i] = bounds_of(timeline.anchors, starts[number])[0]
    walk.task.work += 4 * member.size + 2 * projection.size
    return address
