"""Sparing a member the pass over all of its siblings, where an update reads few of its customers."""

import numpy as np

from parspade.kernels.common.pointers import int32s, int64s
from parspade.kernels.common.records import Record, guide_at
from parspade.kernels.declarations import step
from parspade.model.layouts import MINUS_SHIFT, PLUS_MASK, SLOT_SHIFT


@step
def dismiss_candidates(walk: Record, frame: Record, member: Record, child: Record, floor: int) -> int:
    """If no candidate need be listed, clear the cells' tallies and return the largest count. Else -1.

    The member is a known one of a sparse class, and its candidates are those of `collect_siblings`.
    """
    cells, size = int32s(child.cells), (child.cells_end - child.cells) >> 2
    childless = guide_at(walk.task.guide, member.guide).children == 0
    if size > 2 * frame.count or not (childless if walk.rules.gains else floor > 1):
        return -1
    tallies, index, largest = int64s(walk.scratch.tallies), frame.cursor - 1, 0
    sequels = frame.sequels * (child.events < walk.rules.max_events)
    start = walk.scratch.width + (0 if index < frame.sequels else frame.sequels)
    stop = (walk.scratch.width + index) * (frame.baskets and child.event_size < walk.rules.max_event_size)
    for i in range(size):
        cell = np.int64(cells[i]) >> SLOT_SHIFT
        count = (tallies[cell] & PLUS_MASK) - (tallies[cell] >> MINUS_SHIFT)
        largest = max(largest, count * ((cell < sequels) | (start <= cell) & (cell < stop)))
    if largest >= floor and not walk.rules.gains:
        return -1
    for i in range(size):
        tallies[cells[i] >> SLOT_SHIFT] = 0
    child.members = walk.arena.top
    return largest
