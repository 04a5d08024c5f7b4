"""The one-pass join: a class keeps its idlists grouped by customer, as histories of entries in time order.

For a member `a`, the histories that hold it give all of its candidates at once. Entries before the group of
a's latest occurrence give `x -> a...`, and those before `a` in any of its groups give `x, a...`.

Histories are short, and leaving a loop costs more than the work in it. So these entries are first gathered,
by vector copies, into one array of cells. Counting and filtering are then flat loops over that array.
A cell is an entry whose slot is `join * width + slot`.
"""

import numpy as np

from parspade.kernels.common.block_access import entries_intact, history_span
from parspade.kernels.common.pointers import int32s, int64s, prefetch, record_reader, zero
from parspade.kernels.common.records import (
    ARENA_MARGIN,
    Record,
    block_at,
    guide_at,
    histories_in,
    member_at,
    must_stop,
    take,
)
from parspade.kernels.common.vectors import copy_words, equal_words, highest_bit, lowest_bit
from parspade.kernels.declarations import inline, step
from parspade.kernels.walk.candidates import collect_root, collect_siblings
from parspade.kernels.walk.layouts.dismissal import bound_fresh_joins, dismiss_candidates
from parspade.kernels.walk.layouts.projection import (
    OCCURRENCE_BYTES,
    number_members,
    occurrence_at,
    project,
    projection_at,
)
from parspade.kernels.walk.layouts.thinning import thin_long_histories
from parspade.kernels.walk.needs import damaged, prefetch_first_histories, prefetch_histories, source_at
from parspade.model.layouts import (
    ADDRESS,
    ARENA_FULL,
    FIRST,
    FRESH,
    MEETS_FRESH_ITEMS,
    MINUS_SHIFT,
    PLUS_MASK,
    SLOT_SHIFT,
    STARTS_GROUP,
    STARTS_HISTORY,
    UNCOUNTED,
    WORDS,
)

# A class begins as its pattern's cells: those that add to a support, then those that subtract. If it has
# members, they become its entries.
STATE = np.dtype(
    [
        ("cells", ADDRESS),
        ("plus", np.int64),
        ("size", np.int64),
        ("owners", ADDRESS),  # as in a projection
        ("thinned", np.int64),  # of a parent class: how many histories lack some items, of those that add
    ]
)
_STATE_BYTES = STATE.itemsize
_state_at = record_reader(STATE)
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
def _gather_item(walk: Record, block: Record, histories_address: int, count: int, item_id: int) -> None:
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


@inline
def _begin_cells(walk: Record, frame: Record) -> Record:
    frame.state = take(walk, _STATE_BYTES)
    state = _state_at(frame.state, 0)
    state.cells, state.plus, state.owners = walk.arena.top, 0, 0
    return state


@inline
def _end_cells(walk: Record, state: Record) -> None:
    state.size, walk.arena.top = (walk.arena.top - state.cells) >> 2, walk.arena.top + 7 & -8


@step
def open_class(walk: Record, frame: Record, member: Record, sources: int) -> None:
    thinned = thin_long_histories(walk, guide_at(walk.task.guide, member.guide), sources)
    if must_stop(walk):
        return
    state = _begin_cells(walk, frame)
    for number in range(2 * walk.data.block_count):
        source = source_at(sources, number)
        block = block_at(source.block, 0)
        prefetch_first_histories(source)
        _gather_item(walk, block, source.histories, source.count, member.slot)
        state.plus = state.plus if block.shift else (walk.arena.top - state.cells) >> 2
    state.thinned = thinned
    _end_cells(walk, state)


@step
def count(walk: Record, frame: Record, member: Record, child: Record, floor: int) -> int:
    if member.flags == 0 and member.size < walk.rules.floor:
        return member.size  # see bound_fresh_joins
    child.state = frame.state
    if frame.parent:
        state, plus = _begin_cells(walk, child), member.tally & PLUS_MASK
        _gather_occurrences(walk, frame, member, 0, plus)
        state.plus = (walk.arena.top - state.cells) >> 2
        _gather_occurrences(walk, frame, member, plus, histories_in(member.tally))
        _end_cells(walk, state)
    state = _state_at(child.state, 0)
    tallies, cells, plus, size = int64s(walk.scratch.tallies), int32s(state.cells), state.plus, state.size
    for i in range(plus):
        tallies[cells[i] >> SLOT_SHIFT] += cells[i] & FIRST
    for i in range(plus, size):
        tallies[cells[i] >> SLOT_SHIFT] += (cells[i] & FIRST) << MINUS_SHIFT
    walk.task.work += size + 4 * histories_in(member.tally)

    if frame.parent == 0:
        rest = collect_root(walk, member, child, state.cells, size, floor)
        is_counted = walk.rules.gains or member.flags & (UNCOUNTED | MEETS_FRESH_ITEMS)
        return max(rest, state.thinned if is_counted else 0)
    rest = (
        dismiss_candidates(walk, frame, member, child, state.cells, size, floor) if member.guide >= 0 else -1
    )
    if rest < 0:
        before, beside = walk.scratch.tallies, walk.scratch.tallies + 8 * walk.scratch.width
        rest = collect_siblings(walk, frame, child, before, beside, floor)
        zero(before, 8 * frame.count)
        zero(beside, 8 * frame.count)
    return rest


@inline
def _owner(state: Record, occurrence: Record) -> int:
    return int32s(state.owners)[(occurrence.history - state.cells) >> 2]


@step
def list_customers(frame: Record, member: Record, target: int) -> None:
    for i in range(member.tally):
        int32s(target)[i] = _owner(_state_at(frame.state, 0), occurrence_at(member.occurrences, i))


@step
def _list_owners(walk: Record, frame: Record, member: Record, state: Record) -> int:
    """The customer of each of the member's cells that will be kept."""
    owners, customers = take(walk, 4 * state.size + 4), take(walk, 4 * member.tally + 4)
    if must_stop(walk):
        return 0
    # Only a customer that gave some cell starts a history.
    givers, listed = int32s(customers if frame.parent else walk.closure.givers), 0
    for i in range(member.tally if frame.parent else 0):
        occurrence = occurrence_at(member.occurrences, i)
        givers[listed] = _owner(_state_at(frame.state, 0), occurrence)
        listed += occurrence.latest > 0
    cells, new_slots, size, history = int32s(state.cells), int32s(walk.scratch.new_slots), 0, -1
    for i in range(state.size):
        history += cells[i] & STARTS_HISTORY != 0
        int32s(owners)[size] = givers[history]
        size += new_slots[cells[i] >> SLOT_SHIFT] >= 0
    walk.arena.top = customers
    return owners


@step
def descend(walk: Record, frame: Record, member: Record, child: Record) -> int:
    state = _state_at(child.state, 0)
    number_members(walk, child)
    owners = _list_owners(walk, frame, member, state) if walk.rules.closed else 0
    if must_stop(walk):
        return 0
    address = project(walk, child, state.cells, state.size, histories_in(member.tally))
    projection_at(address, 0).owners = owners
    return address


@step
def build(walk: Record, child: Record, projection: Record, is_guided: bool) -> None:
    """Give each member the list of its occurrences."""
    state, cursors = _begin_cells(walk, child), int64s(walk.scratch.cursors)
    state.cells, state.size, state.owners = projection.entries, projection.size, projection.owners
    for i in range(child.count):
        member = member_at(child.members, i)
        member.occurrences = take(walk, OCCURRENCE_BYTES * histories_in(member.tally))
        cursors[i] = member.occurrences - OCCURRENCE_BYTES
    if must_stop(walk):
        return
    address, entries, history, group = state.cells, int32s(state.cells), 0, 0
    for i in range(state.size):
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
    if child.flags & FRESH and is_guided:
        bound_fresh_joins(walk, child, projection)
