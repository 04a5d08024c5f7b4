"""A class's histories, shrunk to its members. Every layout without times is built from this."""

import numpy as np

from parspade.kernels.common.pointers import int32s, record_reader
from parspade.kernels.common.records import Record, histories_in, member_at, take
from parspade.kernels.declarations import inline, step
from parspade.model.layouts import ADDRESS, FIRST, JOIN_SHIFT, SLOT_SHIFT, STARTS_GROUP, STARTS_HISTORY

PROJECTION = np.dtype(
    [
        (
            "entries",
            ADDRESS,
        ),  # their slots are the members' numbers; histories that add to a support go first
        ("size", np.int64),
        ("histories", np.int64),  # at most
        ("tallies", np.int64),  # the members' histories, added up
        ("owners", ADDRESS),  # a number for each entry's customer, for closed patterns and for slices
        ("reach", ADDRESS),  # under a minimum gap: for each entry, the first that is too near to go before it
        ("needs_dense", np.int64),  # only that layout knows slices and a minimum gap
    ]
)
# A member's latest occurrence in a history: where its group starts, and where it is.
OCCURRENCE = np.dtype([("history", ADDRESS), ("group", np.int32), ("latest", np.int32)])
_PROJECTION_BYTES, OCCURRENCE_BYTES = PROJECTION.itemsize, OCCURRENCE.itemsize
projection_at, occurrence_at = record_reader(PROJECTION), record_reader(OCCURRENCE)


@inline
def cell_of(walk: Record, member: Record) -> int:
    return (member.key >> JOIN_SHIFT) * walk.scratch.width + member.slot


@inline
def number_members(walk: Record, child: Record) -> None:
    """Map each member's cell to its number, as an entry's slot. The other cells map to -1."""
    for i in range(child.count):
        int32s(walk.scratch.new_slots)[cell_of(walk, member_at(child.members, i))] = i << SLOT_SHIFT


@inline
def add_tallies(child: Record) -> int:
    total = 0
    for i in range(child.count):
        total += histories_in(member_at(child.members, i).tally)
    return total


@inline
def are_common(walk: Record, child: Record, tallies: int, histories: int) -> bool:
    """Whether the members are in enough of the histories to pass over all of those for each."""
    return tallies * walk.rules.dense_ratio >= child.count * histories


@step
def project(walk: Record, child: Record, address: int, count: int, histories: int) -> int:
    """After `number_members`, turn cells into the child's histories, in place. Returns the projection."""
    new_slots, cells, size, pending = int32s(walk.scratch.new_slots), int32s(address), 0, 0
    for i in range(count):
        cell = cells[i]
        slot = new_slots[cell >> SLOT_SHIFT]
        # Without a branch: if slot >= 0, append it. Otherwise its flags pass on to the next one kept.
        pending |= cell & (STARTS_HISTORY | STARTS_GROUP)
        cells[size] = slot | pending | (cell & FIRST)
        dropped = slot >> 31
        size += 1 + dropped
        pending &= dropped
    for i in range(child.count):
        kept = member_at(child.members, i)
        new_slots[cell_of(walk, kept)] = -1
        kept.slot = i
    common = np.int32(STARTS_GROUP)
    for i in range(size):
        common = np.int32(common & cells[i])
    child.baskets = common == 0
    walk.task.work += count + 2 * size

    record = take(walk, _PROJECTION_BYTES)
    projection = projection_at(record, 0)
    projection.entries, projection.size, projection.histories = address, size, histories
    projection.tallies = add_tallies(child)
    projection.owners = projection.reach = projection.needs_dense = 0
    return record
