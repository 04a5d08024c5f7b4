"""The histories of a parent class under time limits, as one array of entries and one of their times.

Every pattern of the class ends at an entry of its item, an *anchor*. So the timeline holds only what a
window, or a chain of gaps, can reach from an anchor. Where every entry is one step after the last, as in
plain sequences, positions serve as times.
"""

import numpy as np

from parspade.kernels.common.block_access import entries_intact, exceeds, history_span, times_intact
from parspade.kernels.common.holders import SLOT_MASK, previous
from parspade.kernels.common.pointers import int32s, int64s, prefetch, record_reader
from parspade.kernels.common.records import Record, block_at, has_room, must_stop, take
from parspade.kernels.common.vectors import (
    HALF,
    bits_set,
    copy_words,
    equal_words,
    highest_bit,
    longer_ago,
    lowest_bit,
)
from parspade.kernels.declarations import inline, step
from parspade.kernels.walk.needs import damaged, prefetch_histories, source_at
from parspade.model.layouts import (
    ADDRESS,
    CLASS_TOO_LARGE,
    PADDING,
    SLOT_SHIFT,
    STARTS_GROUP,
    STARTS_HISTORY,
    WORDS,
)
from parspade.model.settings import NO_GAP_LIMIT

# It is filled from its end, so a *position* in it runs from `first` to `stop`.
TIMELINE = np.dtype(
    [
        ("entries", ADDRESS),  # their slots are item ids
        ("times", ADDRESS),  # or 0
        ("first", np.int64),
        ("first_minus", np.int64),  # the histories from here on subtract
        ("stop", np.int64),
        ("events", np.int64),
        ("anchors", ADDRESS),  # 0 without a window
    ]
)
# `owner` is its history's first position, and `low` the first that lies in its window.
ANCHOR = np.dtype([("owner", np.int32), ("low", np.int32)])
TIMELINE_BYTES, _ANCHOR_BYTES = TIMELINE.itemsize, ANCHOR.itemsize
timeline_at, _anchor_at = record_reader(TIMELINE), record_reader(ANCHOR)
# A *start* of a pattern is `anchor << ANCHOR_SHIFT | position`, with the earliest anchor that it can end at.
# Without a window the end doesn't matter, and the owner stands in for the anchor.
ANCHOR_SHIFT = 32
POSITION_MASK = (1 << ANCHOR_SHIFT) - 1
_AHEAD = 12


@inline
def bounds_of(anchors: int, start: int) -> tuple[int, int]:
    """The `owner` and the `low` of a start's anchor."""
    if anchors == 0:
        return start >> ANCHOR_SHIFT, start >> ANCHOR_SHIFT
    return _anchor_at(anchors, start >> ANCHOR_SHIFT).owner, _anchor_at(anchors, start >> ANCHOR_SHIFT).low


@inline
def time_of(walk: Record, block: Record, first_event: int, event: int) -> int:
    return event if walk.rules.by_position else int64s(block.times)[first_event + event] * block.time_factor


@inline
def events_of(block: Record, history: int) -> tuple[int, int]:
    """The block's number for a history's first event, and how many it has."""
    bounds = int32s(block.event_start)
    return bounds[history], bounds[history + 1] - bounds[history]


@inline
def first_within(times: int, low: int, high: int, position: int, span: int) -> int:
    """The first position of `low:high` that is at most `span` before the given one, or else `high`."""
    if times == 0:
        return max(low, min(high, position - span))
    while True:
        high -= HALF
        older = longer_ago(times + 8 * high, int64s(times)[position], span)
        if (older != 0) | (high <= low):
            return max(low, high + highest_bit(older << 1 | 1))


@inline
def group_start(entries: int, position: int) -> int:
    while True:
        groups = equal_words(entries + 4 * (position + 1 - WORDS), STARTS_GROUP, STARTS_GROUP)
        position -= WORDS
        if groups:
            return position + 1 + highest_bit(groups)


@inline
def reach_of(times: int, low: int, group: int, min_gap: int) -> int:
    """The first position from `low` that is too late to go before the event that starts at `group`."""
    return first_within(times, low, group, group, min_gap - 1) if min_gap else group


@inline
def _prefetch_times(block: Record, histories: Record, i: int, count: int) -> None:
    prefetch(block.event_start + 4 * histories[min(i + 2 * _AHEAD, count - 1)])
    first_event, events = events_of(block, histories[min(i + _AHEAD, count - 1)])
    prefetch(block.times + 8 * first_event)
    prefetch(block.times + 8 * (first_event + events // 2))
    prefetch(block.times + 8 * (first_event + events - 1))


@inline
def _duration(walk: Record, block: Record, history: int) -> np.uint64:
    first_event, events = events_of(block, history)
    return np.uint64(time_of(walk, block, first_event, events - 1) - time_of(walk, block, first_event, 0))


@step
def times_matter(walk: Record, sources: int) -> bool:
    """They don't if the only limit is a window, and each of the class's histories fits into it."""
    if walk.rules.min_gap or not walk.rules.by_siblings:
        return True
    for number in range(walk.data.block_count if walk.rules.max_window < NO_GAP_LIMIT else 0):
        source = source_at(sources, 2 * number)
        block, histories = block_at(source.block, 0), int32s(source.histories)
        for i in range(source.count):
            _prefetch_times(block, histories, i, source.count)
            if not (block.trusted or times_intact(block, histories[i])):
                damaged(walk, block)
                return False
            if _duration(walk, block, histories[i]) > np.uint64(walk.rules.max_window):
                return True
    return False


@step
def _measure(walk: Record, sources: int) -> tuple[int, bool]:
    """Check the histories. Returns their entries, and whether each of those is one step after the last."""
    size, is_even = 0, walk.rules.by_position or not walk.data.has_ordered_ties
    for number in range(walk.data.block_count):
        source = source_at(sources, 2 * number)
        block, histories = block_at(source.block, 0), int32s(source.histories)
        for i in range(source.count):
            if is_even or not block.trusted:
                prefetch_histories(block, histories, i, source.count)
                _prefetch_times(block, histories, i, source.count)
            if not (
                block.trusted or (entries_intact(block, histories[i]) and times_intact(block, histories[i]))
            ):
                return damaged(walk, block), False
            entries = history_span(block, histories[i])[1]
            size, is_even = size + entries, is_even and events_of(block, histories[i])[1] == entries
            is_even = is_even and _duration(walk, block, histories[i]) == entries - 1
    return size, is_even


@inline
def _prepend_even(timeline: Record, block: Record, history: int, item: int) -> None:
    """Copy all up to the item's last entry, which is quicker than finding out what can be reached."""
    address, size = history_span(block, history)
    size = previous(address, size, item) + 1
    timeline.first, timeline.events = timeline.first - size, timeline.events + size
    for stop in range(size, 0, -WORDS):
        copy_words(
            address + 4 * (stop - WORDS), timeline.entries + 4 * (timeline.first + stop - WORDS), 0, 0, 0
        )


@step
def _prepend_reachable(walk: Record, timeline: Record, block: Record, history: int, item: int) -> None:
    """Copy what the item's entries can reach, from the latest back."""
    address, i = history_span(block, history)
    first_event, event = events_of(block, history)  # `event` counts those that begin before entry i
    entries, times, at = int32s(timeline.entries), int64s(timeline.times), timeline.first
    max_gap, max_window, groups = walk.rules.max_gap, walk.rules.max_window, event
    while i > 0:
        lanes = min(i, WORDS)
        i, inside = i - lanes, (1 << lanes) - 1
        found = equal_words(address + 4 * i, SLOT_MASK, item << SLOT_SHIFT) & inside
        kept = highest_bit(found << 1 | 1)
        passed = bits_set((equal_words(address + 4 * i, STARTS_GROUP, STARTS_GROUP) & inside) >> kept)
        i, event, groups = i + kept, event - passed, groups - passed
        if not found:
            continue
        end = later = time_of(walk, block, first_event, event - 1)
        while i > 0:
            entry, time = int32s(address)[i - 1], time_of(walk, block, first_event, event - 1)
            if exceeds(later, time, max_gap) | exceeds(end, time, max_window):
                break
            i, at, later = i - 1, at - 1, time
            entries[at], times[at] = entry, time
            end = time if entry >> SLOT_SHIFT == item else end
            event -= entry & STARTS_GROUP != 0
    entries[at] |= STARTS_HISTORY
    timeline.first, timeline.events = at, timeline.events + groups


@step
def _list_anchors(walk: Record, timeline: Record, member: Record) -> None:
    """They are also the starts of the item itself."""
    if not has_room(walk, 8 * timeline.events):
        return
    starts, owner, low, count = int64s(walk.arena.top), 0, 0, 0
    for at in range(timeline.first, timeline.stop, WORDS):
        found = equal_words(timeline.entries + 4 * at, SLOT_MASK, member.slot << SLOT_SHIFT)
        found &= (1 << min(timeline.stop - at, WORDS)) - 1
        histories = equal_words(timeline.entries + 4 * at, STARTS_HISTORY, STARTS_HISTORY)
        while found:
            begun = histories & (found ^ found - 1)
            owner = at + highest_bit(begun) if begun else owner
            starts[count] = owner << ANCHOR_SHIFT | at + lowest_bit(found)
            count, found = count + 1, found & found - 1
        owner = at + highest_bit(histories) if histories else owner
    member.size, member.occurrences = count, take(walk, 8 * count)
    timeline.anchors = take(walk, _ANCHOR_BYTES * count) if walk.rules.max_window < NO_GAP_LIMIT else 0
    for i in range(0 if must_stop(walk) or timeline.anchors == 0 else count):
        anchor, position = _anchor_at(timeline.anchors, i), starts[i] & POSITION_MASK
        anchor.owner, starts[i] = starts[i] >> ANCHOR_SHIFT, i << ANCHOR_SHIFT | position
        low = first_within(timeline.times, max(low, anchor.owner), position, position, walk.rules.max_window)
        anchor.low = low


@step
def fill_timeline(walk: Record, timeline: Record, member: Record, sources: int) -> None:
    """From the first source of each block. The member, which is the class's item, gets its starts."""
    size, is_even = _measure(walk, sources)
    if size > walk.rules.most_timed_entries:
        walk.output.status = CLASS_TOO_LARGE
        return
    timeline.entries = take(walk, 4 * size + 2 * PADDING) + PADDING
    timeline.times = 0 if is_even else take(walk, 8 * size)
    if must_stop(walk):
        return
    timeline.first, timeline.first_minus, timeline.stop, timeline.events = size, size, size, 0
    for number in range(walk.data.block_count - 1, -1, -1):
        source = source_at(sources, 2 * number)
        block, histories = block_at(source.block, 0), int32s(source.histories)
        for i in range(source.count):
            prefetch_histories(block, histories, i, source.count)
            if is_even:
                _prepend_even(timeline, block, histories[i], member.slot)
            else:
                _prefetch_times(block, histories, i, source.count)
                _prepend_reachable(walk, timeline, block, histories[i], member.slot)
        timeline.first_minus = timeline.first if block.shift else timeline.first_minus
    _list_anchors(walk, timeline, member)
    walk.task.work += (size - timeline.first >> 3 * is_even) + 10 * member.size
