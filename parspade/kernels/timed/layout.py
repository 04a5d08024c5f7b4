"""The layout for gaps and windows.

A member keeps every position of the timeline at which it can start, each with its earliest end. What one
start can reach is a stretch of the timeline. As in the sparse layout, these stretches are first gathered into
one array of cells, by vector copies. Flat loops then count the cells, and deal them out as new starts.

With a maximum gap, `x -> a -> S` can be frequent while `x -> S` is not, so every item is a candidate in every
class. Without one, siblings give the candidates, and a class goes on in another layout once that pays.
"""

import numpy as np

from parspade.kernels.common.holders import SLOT_MASK
from parspade.kernels.common.pointers import int32s, int64s, prefetch, record_reader
from parspade.kernels.common.records import Record, has_room, member_at, must_stop, take
from parspade.kernels.common.vectors import TAGGED, bits_set, copy_tagged, equal_words, lowest_bit
from parspade.kernels.declarations import inline, spliced, step
from parspade.kernels.timed.probing import PROBED_BYTES, probe, probed_at, set_long_histories_apart
from parspade.kernels.timed.slices import project_slices
from parspade.kernels.timed.timeline import (
    POSITION_MASK,
    TIMELINE_BYTES,
    bounds_of,
    fill_timeline,
    first_within,
    group_start,
    reach_of,
    timeline_at,
)
from parspade.kernels.walk.candidates import collect_cells, collect_items
from parspade.kernels.walk.layouts.projection import cell_of, number_members
from parspade.kernels.walk.precedents import follow_precedent
from parspade.model.layouts import (
    ADDRESS,
    FRESH,
    MINUS_SHIFT,
    PADDING,
    PLUS_MASK,
    PRECEDED,
    SLOT_SHIFT,
    WORDS,
)
from parspade.model.settings import NO_GAP_LIMIT

# The cells of the latest member. All classes of a parent class use the same room for them.
GATHERED = np.dtype(
    [
        ("cells", ADDRESS),  # int32, without flags, which makes each the offset of its tally
        ("tags", ADDRESS),  # int32 by cell: its stretch
        ("stretches", ADDRESS),
        ("listed", ADDRESS),  # int32: the distinct cells, and later the numbers of the members' cells
        ("plus", np.int64),  # the other cells subtract
        ("size", np.int64),
    ]
)
# Adding a cell's number to `start` gives its start. `stamp` is a number for the customer, from 2 up.
STRETCH = np.dtype([("start", np.int64), ("stamp", np.int32)], align=True)
STATE = np.dtype([("timeline", ADDRESS), ("gathered", ADDRESS), ("probed", ADDRESS)])
_GATHERED_BYTES, _STRETCH_BYTES, _STATE_BYTES = GATHERED.itemsize, STRETCH.itemsize, STATE.itemsize
_gathered_at, _stretch_at, _state_at = record_reader(GATHERED), record_reader(STRETCH), record_reader(STATE)
_NO_CUSTOMER = 1 << MINUS_SHIFT  # a word with the stamp 1
_AHEAD = 12


@spliced
def open_class(walk: Record, frame: Record, member: Record, sources: int) -> None:
    frame.state = take(walk, _STATE_BYTES)
    state = _state_at(frame.state, 0)
    state.timeline, state.gathered = take(walk, TIMELINE_BYTES), take(walk, _GATHERED_BYTES)
    state.probed = take(walk, PROBED_BYTES)
    timeline, gathered = timeline_at(state.timeline, 0), _gathered_at(state.gathered, 0)
    set_long_histories_apart(walk, probed_at(state.probed, 0), sources)
    if not must_stop(walk):
        fill_timeline(walk, timeline, member, sources)
    if must_stop(walk):
        return
    # An entry is in at most one stretch that goes before a start, and in one that joins a start.
    size = timeline.stop - timeline.first
    most, stretches = 2 * size - timeline.events, timeline.events * (1 + (size > timeline.events))
    gathered.cells, gathered.tags = take(walk, 4 * most + 2 * PADDING), take(walk, 4 * most + PADDING)
    gathered.listed = take(walk, 4 * max(most, 2 * walk.scratch.width) + 4)
    gathered.stretches = take(walk, _STRETCH_BYTES * stretches)


@inline
def _append(source: int, count: int, added: int, cells: int, tags: int, tag: int) -> None:
    copied = 0
    while True:
        copy_tagged(source + copied, cells + copied, SLOT_MASK, added, tags + copied, tag)
        copied += 4 * TAGGED
        if copied >= 4 * count:
            return


@inline
def _gather_as(
    walk: Record, timeline: Record, gathered: Record, member: Record, child: Record, times: int, baskets: bool
) -> None:
    starts, count, entries, anchors = (
        int64s(member.occurrences),
        member.size,
        timeline.entries,
        timeline.anchors,
    )
    cells, tags, stretches = gathered.cells, gathered.tags, gathered.stretches
    min_gap, max_gap, added = walk.rules.min_gap, walk.rules.max_gap, walk.scratch.width << SLOT_SHIFT
    precedes, joins = child.events < walk.rules.max_events, child.event_size < walk.rules.max_event_size
    size = tag = reach = 0
    for i in range(count):
        ahead = starts[i + _AHEAD] & POSITION_MASK  # past the last start, any number will do
        prefetch(entries + 4 * ahead - 32)
        prefetch(entries + 4 * ahead + 16)
        if times:
            prefetch(times + 8 * ahead)
            prefetch(times + 8 * ahead - 64)
            prefetch(times + 8 * ahead - 128)
        position, (owner, low) = starts[i] & POSITION_MASK, bounds_of(anchors, starts[i])
        end, stamp = starts[i] - position, owner + 2
        group = group_start(entries, position) if baskets else position
        if precedes:
            # What the previous start could reach is left to it: its gap and its window are smaller.
            low = max(reach, low)
            reach = reach_of(times, low, group, min_gap)
            if times == 0 or max_gap < NO_GAP_LIMIT:
                low = first_within(times, low, reach, position, max_gap)
            stretch = _stretch_at(stretches, tag)
            stretch.start, stretch.stamp = end + low - size, stamp
            _append(entries + 4 * low, reach - low, 0, cells + 4 * size, tags + 4 * size, tag)
            size, tag = size + reach - low, tag + 1
        if baskets and joins:
            stretch = _stretch_at(stretches, tag)
            stretch.start, stretch.stamp = end + group - size, stamp
            _append(entries + 4 * group, position - group, added, cells + 4 * size, tags + 4 * size, tag)
            size, tag = size + position - group, tag + 1
    gathered.size = size
    walk.task.work += 3 * count + size


@step
def _gather(walk: Record, timeline: Record, gathered: Record, member: Record, child: Record) -> None:
    # Called twice, so that plain sequences get a loop of their own, without the tests.
    if timeline.times == 0:
        _gather_as(walk, timeline, gathered, member, child, 0, False)
    else:
        baskets = timeline.stop - timeline.first > timeline.events
        _gather_as(walk, timeline, gathered, member, child, timeline.times, baskets)
    plus, tags, minus = gathered.size, int32s(gathered.tags), timeline.first_minus + 2
    while (
        member.tally >> MINUS_SHIFT
        and plus
        and _stretch_at(gathered.stretches, tags[plus - 1]).stamp >= minus
    ):
        plus -= 1
    gathered.plus = plus


@step
def _count_cells(walk: Record, gathered: Record, start: int, stop: int, distinct: int) -> int:
    """Count each cell's customers in the low half of its word. The high half has the last one's stamp."""
    cells, tags, listed = int32s(gathered.cells), int32s(gathered.tags), int32s(gathered.listed)
    words, stretches = walk.scratch.tallies, gathered.stretches
    for i in range(start, stop):
        cell, stamp = cells[i], _stretch_at(stretches, tags[i]).stamp
        halves = int32s(words + cell)
        last, halves[1] = halves[1], stamp
        halves[0] += last != stamp
        listed[distinct] = cell
        distinct += last == 0
    return distinct


@step
def _make_tallies(walk: Record, gathered: Record, distinct: int) -> int:
    """Count the cells that subtract too, and turn the words into tallies."""
    words, plus, listed = walk.scratch.tallies, int64s(walk.scratch.listed_keys), int32s(gathered.listed)
    for i in range(distinct):
        plus[i] = int64s(words + listed[i])[0] & PLUS_MASK
        int64s(words + listed[i])[0] = _NO_CUSTOMER
    total = _count_cells(walk, gathered, gathered.plus, gathered.size, distinct)
    for i in range(total):
        minus = int64s(words + listed[i])[0] << MINUS_SHIFT
        int64s(words + listed[i])[0] = minus + (plus[i] if i < distinct else 0)
    return total


@spliced
def count(walk: Record, frame: Record, member: Record, child: Record, floor: int) -> int:
    outer = _state_at(frame.state, 0)
    probes = probed_at(outer.probed, 0).count > 0
    if (
        member.guide < 0
        and not (walk.rules.by_siblings or probes)
        and follow_precedent(walk, frame, member, child)
    ):
        return PRECEDED
    gathered, child.state, child.baskets = _gathered_at(outer.gathered, 0), frame.state, 1
    _gather(walk, timeline_at(outer.timeline, 0), gathered, member, child)
    distinct, unprobed = _count_cells(walk, gathered, 0, gathered.plus, 0), 0
    if not (probes or walk.rules.by_siblings or gathered.plus < gathered.size):
        return collect_items(walk, member, child, gathered.listed, distinct, PLUS_MASK, floor)

    distinct = _make_tallies(walk, gathered, distinct)
    if probes:
        child.state = take(walk, _STATE_BYTES)
        state = _state_at(child.state, 0)
        state.timeline, state.gathered, state.probed = (
            outer.timeline,
            outer.gathered,
            take(walk, PROBED_BYTES),
        )
        distinct, unprobed = probe(walk, member, outer.probed, state.probed, gathered.listed, distinct)
    return max(collect_cells(walk, frame, member, child, gathered.listed, distinct, floor), unprobed)


@inline
def _has_work(child: Record, member: Record) -> bool:
    return member.flags != 0 or child.flags & FRESH != 0


@step
def _pick_starts(walk: Record, child: Record, gathered: Record) -> None:
    """For a few members: look for each one's cells, 64 at a time."""
    cells, tags, stretches, size = gathered.cells, int32s(gathered.tags), gathered.stretches, gathered.size
    address, last = walk.arena.end, size - 1 & -64
    for number in range(child.count - 1, -1, -1):
        kept, end, inside = member_at(child.members, number), address, (2 << (size - 1 & 63)) - 1
        wanted = cell_of(walk, kept) << SLOT_SHIFT
        for first in range(last if _has_work(child, kept) else -1, -1, -64):
            at = cells + 4 * first
            found = (equal_words(at, -1, wanted) | equal_words(at + 4 * WORDS, -1, wanted) << WORDS) & inside
            address, inside = address - 8 * bits_set(found), -1
            starts, count = int64s(address), 0
            while found:
                i = first + lowest_bit(found)
                starts[count] = _stretch_at(stretches, tags[i]).start + i
                count, found = count + 1, found & found - 1
        kept.occurrences, kept.size = address, (end - address) >> 3
    walk.arena.end = address


@step
def _deal_starts(walk: Record, child: Record, gathered: Record) -> None:
    """For many members: choose their cells, count each one's, and deal them out."""
    new_slots, cursors, total = int32s(walk.scratch.new_slots), walk.scratch.cursors, 0
    cells, tags, chosen = int32s(gathered.cells), int32s(gathered.tags), int32s(gathered.listed)
    number_members(walk, child)
    for i in range(child.count):
        kept, int64s(cursors)[i] = member_at(child.members, i), 0
        if not _has_work(child, kept):
            new_slots[cell_of(walk, kept)] = -1
    for i in range(gathered.size):
        chosen[total] = i
        total += new_slots[cells[i] >> SLOT_SHIFT] >= 0
    for j in range(total):
        cells[chosen[j]] = slot = new_slots[cells[chosen[j]] >> SLOT_SHIFT]
        int64s(cursors + slot)[0] += 1
    walk.arena.end = address = walk.arena.end - 8 * total
    for i in range(child.count):
        kept = member_at(child.members, i)
        kept.occurrences, kept.size, new_slots[cell_of(walk, kept)] = address, int64s(cursors)[i], -1
        int64s(cursors)[i], address = address, address + 8 * kept.size
    stretches = gathered.stretches
    for j in range(total):
        i = chosen[j]
        cursor = int64s(cursors + cells[i])
        address, cursor[0] = cursor[0], cursor[0] + 8
        int64s(address)[0] = _stretch_at(stretches, tags[i]).start + i


@spliced
def descend(walk: Record, frame: Record, member: Record, child: Record) -> int:
    state = _state_at(child.state, 0)
    gathered = _gathered_at(state.gathered, 0)
    if walk.rules.by_siblings and probed_at(state.probed, 0).count == 0:
        projection = project_slices(walk, timeline_at(state.timeline, 0), member, child, gathered.size)
        if projection or must_stop(walk):
            return projection
    # The members' starts take the place of their pattern's, which are done with. They are a stack at the
    # arena's end, with the next member's on top, so a deep chain takes no more room.
    walk.arena.end = member.occurrences + 8 * member.size if frame.parent else walk.arena.end - 8 * _AHEAD
    if not has_room(walk, 8 * gathered.size):
        return 0
    if child.count <= walk.rules.few_members:
        _pick_starts(walk, child, gathered)
    else:
        _deal_starts(walk, child, gathered)
    walk.task.work += gathered.size // 2
    return 0
