"""Short cuts for an update in a large sparse class, most of whose members gain no candidate."""

import numpy as np

from parspade.kernels.common.pointers import int32s, int64s
from parspade.kernels.common.records import Record, guide_at, member_at
from parspade.kernels.declarations import step
from parspade.kernels.walk.candidates import joining_siblings, sequel_siblings
from parspade.kernels.walk.layouts.projection import occurrence_at
from parspade.model.layouts import FRESH, MINUS_SHIFT, OPEN, PLUS_MASK, SLOT_SHIFT, STARTS_HISTORY


@step
def bound_fresh_joins(walk: Record, frame: Record, projection: Record) -> None:
    """Set each member's `size` to the most histories in which some fresh sibling comes before it.

    That bounds its fresh candidates, and costs one pass over the fresh members' histories, instead of one
    for each other member that they hold.
    """
    fresh = idle = 0
    for i in range(frame.count):
        member = member_at(frame.members, i)
        fresh += (member.tally + frame.count // 16) * (member.flags & FRESH != 0)
        idle += member.tally * (member.flags == 0)
    pays = 4 * fresh < idle
    for i in range(frame.count):
        member_at(frame.members, i).size = 0 if pays else OPEN
    tallies, stamps = int64s(walk.scratch.tallies), int64s(walk.scratch.stamps)
    for slot in range(frame.count if pays else 0):
        member = member_at(frame.members, slot)
        if not member.flags & FRESH:
            continue
        for number in range(member.tally):
            history = occurrence_at(member.occurrences, number).history
            entries, stop, i = int32s(history), projection.size - ((history - projection.entries) >> 2), 1
            while entries[i - 1] >> SLOT_SHIFT != slot:
                i += 1
            stamp = walk.scratch.stamp = walk.scratch.stamp + 1
            while i < stop and not entries[i] & STARTS_HISTORY:
                later, i = entries[i] >> SLOT_SHIFT, i + 1
                tallies[later] += stamps[later] != stamp
                stamps[later] = stamp
        for i in range(frame.count):
            sibling = member_at(frame.members, i)
            sibling.size, tallies[i] = max(np.int64(sibling.size), tallies[i]), 0
    walk.task.work += 8 * fresh * pays


@step
def dismiss_candidates(
    walk: Record, frame: Record, member: Record, child: Record, address: int, size: int, floor: int
) -> int:
    """If no candidate need be listed, clear the tallies of its cells and return the largest count. Else -1.

    The member is a known one of a sparse class, and its candidates are those of `collect_siblings`.
    """
    cells, childless = int32s(address), guide_at(walk.task.guide, member.guide).children == 0
    if size > 2 * frame.count or not (childless if walk.rules.gains else floor > 1):
        return -1
    tallies, sequels, largest = int64s(walk.scratch.tallies), sequel_siblings(walk, frame, child), 0
    start, stop = joining_siblings(walk, frame, child)
    start, stop = start + walk.scratch.width, stop + walk.scratch.width
    for i in range(size):
        cell = np.int64(cells[i]) >> SLOT_SHIFT
        count = (tallies[cell] & PLUS_MASK) - (tallies[cell] >> MINUS_SHIFT)
        largest = max(largest, count * ((cell < sequels) | (start <= cell) & (cell < stop)))
    if largest >= floor and not walk.rules.gains:
        return -1
    for i in range(size):
        tallies[cells[i] >> SLOT_SHIFT] = 0
    return largest
