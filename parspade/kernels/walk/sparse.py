"""The one-pass join: a class keeps its idlists grouped by customer, as histories of entries in time order.

For a member `a`, the histories that hold it give all of its candidates at once. Entries before the group of
a's latest occurrence give `x -> a...`, and those before `a` in any of its groups give `x, a...`.

Histories are short, and leaving a loop costs more than the work in it. So these entries are first gathered,
by vector copies, into one array of cells. Counting and filtering are then flat loops over that array.
A cell is an entry whose slot is `join * width + slot`.
"""

import numpy as np

from parspade.kernels.common.block_access import entries_intact, history_span
from parspade.kernels.common.pointers import int32s, int64s, prefetch, record_reader
from parspade.kernels.common.records import ARENA_MARGIN, Record, has_room, histories_in, member_at, take
from parspade.kernels.common.vectors import copy_words, equal_words, highest_bit, lowest_bit
from parspade.kernels.declarations import inline, step
from parspade.kernels.walk.needs import damaged, prefetch_histories
from parspade.model.layouts import (
    ADDRESS,
    ARENA_FULL,
    FIRST,
    JOIN_SHIFT,
    MINUS_SHIFT,
    PLUS_MASK,
    SLOT_SHIFT,
    STARTS_GROUP,
    STARTS_HISTORY,
    WORDS,
)

# A member's latest occurrence in a history: where its group starts, and where it is.
OCCURRENCE = np.dtype([("history", ADDRESS), ("group", np.int32), ("latest", np.int32)])
OCCURRENCE_BYTES = OCCURRENCE.itemsize
occurrence_at = record_reader(OCCURRENCE)
_SLOT_MASK = -1 << SLOT_SHIFT
_AHEAD = 16


@inline
def _find(history: int, start: int, stop: int, slot: int, latest: bool) -> tuple[int, int]:
    """The first, or latest, entry from `start` with this slot, and where its group starts.

    There must be one, and `start` must be in an earlier group or start one. The search goes forwards,
    as what lies before the history isn't in the cache.
    """
    index = group = open_group = 0
    while start < stop:
        inside = (1 << min(stop - start, WORDS)) - 1
        found = equal_words(history + 4 * start, _SLOT_MASK, slot << SLOT_SHIFT) & inside
        groups = equal_words(history + 4 * start, STARTS_GROUP, STARTS_GROUP)
        lane = highest_bit(found | 1) if latest else lowest_bit(found | 1 << WORDS)
        begun = groups & (2 << lane) - 1
        index = start + lane if found else index
        group = (start + highest_bit(begun) if begun else open_group) if found else group
        if found and not latest:
            break
        open_group = start + highest_bit(groups) if groups else open_group
        start += WORDS
    return index, group


@inline
def _copy(history: int, start: int, group: int, stop: int, width: int, target: int) -> int:
    """Append `history[start:stop]` as cells. From `group` on they join the member's event, and are FIRST."""
    end = target + 4 * (stop - start)
    while True:
        copy_words(history + 4 * start, target, group - start, width << SLOT_SHIFT, FIRST)
        start, target = start + WORDS, target + 4 * WORDS
        if start >= stop:
            return end


@step
def _gather_repeats(walk: Record, history: int, latest: int, slot: int, target: int) -> int:
    """Gather a history in which each of the member's several groups gives an `x, a...` group."""
    stamps, first_cell = int64s(walk.scratch.stamps), target
    stamp = walk.scratch.stamp = walk.scratch.stamp + 1
    copied, index = 0, -1
    while index < latest:
        index, group = _find(history, index + 1, latest + 1, slot, latest=False)
        begun, target = target, _copy(history, copied, group, index, walk.scratch.width, target)
        # The history's first group may have been copied once already.
        int32s(begun)[0] &= ~(STARTS_HISTORY * (begun > first_cell))
        beside = int32s(target - 4 * (index - group))
        for j in range(index - group):
            cell = beside[j] >> SLOT_SHIFT
            beside[j] ^= stamps[cell] == stamp  # clears FIRST
            stamps[cell] = stamp
        copied = group
    return target


@step
def gather_item(walk: Record, block: Record, histories_address: int, count: int, item_id: int) -> None:
    """Append the cells of an item's histories in a block to the arena."""
    histories, width, target, end = (
        int32s(histories_address),
        walk.scratch.width,
        walk.arena.top,
        walk.arena.end - ARENA_MARGIN,
    )
    for i in range(count):
        prefetch_histories(block, histories, i, count)
        if not (block.trusted or entries_intact(block, histories[i])):
            damaged(walk, block)
            return
        history, size = history_span(block, histories[i])
        latest, group = _find(history, 0, size, item_id, latest=True)
        if target + 8 * latest > end:
            walk.output.status = ARENA_FULL
            return
        if int32s(history)[latest] & FIRST:
            target = _copy(history, 0, group, latest, width, target)
        else:
            target = _gather_repeats(walk, history, latest, item_id, target)
    walk.arena.top = target


@step
def _gather_occurrences(walk: Record, frame: Record, member: Record, start: int, stop: int) -> None:
    occurrences, width, baskets = member.occurrences, walk.scratch.width, frame.baskets
    target, end = walk.arena.top, walk.arena.end - ARENA_MARGIN
    for i in range(start, stop):
        ahead = occurrence_at(occurrences, min(i + _AHEAD, stop - 1)).history
        prefetch(ahead)
        prefetch(ahead + 64)
        prefetch(ahead + 127)
        occurrence = occurrence_at(occurrences, i)
        history, latest = occurrence.history, occurrence.latest
        if target + 8 * latest > end:
            walk.output.status = ARENA_FULL
            return
        if not baskets or int32s(history)[latest] & FIRST:
            target = _copy(history, 0, occurrence.group, latest, width, target)
        else:
            target = _gather_repeats(walk, history, latest, member.slot, target)
    walk.arena.top = target


@step
def gather_member(walk: Record, frame: Record, member: Record, child: Record) -> None:
    plus = member.tally & PLUS_MASK
    child.cells = walk.arena.top
    _gather_occurrences(walk, frame, member, 0, plus)
    child.minus_cells = walk.arena.top
    _gather_occurrences(walk, frame, member, plus, histories_in(member.tally))
    child.cells_end = walk.arena.top


@step
def count_cells(walk: Record, child: Record) -> None:
    """Tally the gathered candidates."""
    tallies, cells = int64s(walk.scratch.tallies), int32s(child.cells)
    plus, size = (child.minus_cells - child.cells) >> 2, (child.cells_end - child.cells) >> 2
    for i in range(plus):
        tallies[cells[i] >> SLOT_SHIFT] += cells[i] & FIRST
    for i in range(plus, size):
        tallies[cells[i] >> SLOT_SHIFT] += (cells[i] & FIRST) << MINUS_SHIFT
    walk.arena.top = walk.arena.top + 7 & -8
    walk.task.work += size


@step
def project(walk: Record, child: Record, customers: int) -> int:
    """Turn the cells into the child's histories, in place: keep its members, and renumber their slots.

    Returns the number of entries. For closed patterns, `customers` lists the owners of the cells' histories.
    """
    new_slots, cells = int32s(walk.scratch.new_slots), int32s(child.cells)
    for i in range(child.count):
        kept = member_at(child.members, i)
        new_slots[(kept.key >> JOIN_SHIFT) * walk.scratch.width + kept.slot] = i << SLOT_SHIFT
    size, history = 0, -1
    for i in range((child.cells_end - child.cells) >> 2 if walk.rules.closed else 0):
        history += cells[i] & STARTS_HISTORY != 0
        int32s(child.owners)[size] = int32s(customers)[history]
        size += new_slots[cells[i] >> SLOT_SHIFT] >= 0
    size = pending = 0
    for i in range((child.cells_end - child.cells) >> 2):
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
        new_slots[(kept.key >> JOIN_SHIFT) * walk.scratch.width + kept.slot] = -1
        kept.slot = i
    common = np.int32(STARTS_GROUP)
    for i in range(size):
        common = np.int32(common & cells[i])
    child.baskets = common == 0
    walk.task.work += ((child.cells_end - child.cells) >> 2) + 2 * size
    return size


@step
def index_sparse(walk: Record, child: Record, size: int, history_total: int) -> None:
    """Give each member of the child the list of its occurrences."""
    if not has_room(walk, OCCURRENCE_BYTES * history_total):
        return
    address, entries, cursors = child.cells, int32s(child.cells), int64s(walk.scratch.cursors)
    for i in range(child.count):
        member = member_at(child.members, i)
        member.occurrences = take(walk, OCCURRENCE_BYTES * histories_in(member.tally))
        cursors[i] = member.occurrences - OCCURRENCE_BYTES
    history = group = 0
    for i in range(size):
        entry = entries[i]
        # Without a branch: if the flag is set, the history or group starts at i.
        history = max(history, i * (entry & STARTS_HISTORY != 0))
        group = max(group, i * (entry & STARTS_GROUP != 0))
        # A later occurrence in the history overwrites the earlier one.
        cursor = cursors[entry >> SLOT_SHIFT] + OCCURRENCE_BYTES * (entry & FIRST)
        cursors[entry >> SLOT_SHIFT] = cursor
        occurrence = occurrence_at(cursor, 0)
        occurrence.history, occurrence.group, occurrence.latest = (
            address + 4 * history,
            group - history,
            i - history,
        )
