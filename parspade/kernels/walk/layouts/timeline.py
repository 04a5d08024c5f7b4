"""The histories of a parent class under time limits, as one array of entries and one of their times.

Every pattern of the class ends at an entry of its item, an *anchor*. So the timeline holds only what a
window, or a chain of gaps, can reach from an anchor.
"""

import numpy as np

from parspade.kernels.common.block_access import entries_intact, history_span, times_intact
from parspade.kernels.common.pointers import int32s, int64s, prefetch, record_reader
from parspade.kernels.common.records import Record, block_at, must_stop, take
from parspade.kernels.common.vectors import HALF, bits_set, equal_words, highest_bit, longer_ago, lowest_bit
from parspade.kernels.declarations import inline, step
from parspade.kernels.walk.needs import damaged, prefetch_histories, source_at
from parspade.model.layouts import (
    ADDRESS,
    CLASS_TOO_LARGE,
    MOST_TIMED_ENTRIES,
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
        ("times", ADDRESS),
        ("first", np.int64),
        ("first_minus", np.int64),  # the histories from here on subtract
        ("stop", np.int64),
        ("events", np.int64),
        ("anchors", ADDRESS),
    ]
)
# `owner` is its history's first position, and `low` the first that lies in its window.
ANCHOR = np.dtype([("owner", np.int32), ("low", np.int32)])
TIMELINE_BYTES, _ANCHOR_BYTES = TIMELINE.itemsize, ANCHOR.itemsize
timeline_at, anchor_at = record_reader(TIMELINE), record_reader(ANCHOR)
# A *start* of a pattern is `anchor << ANCHOR_SHIFT | position`, with the earliest anchor that it can end at.
ANCHOR_SHIFT = 32
POSITION_MASK = (1 << ANCHOR_SHIFT) - 1
SLOT_MASK = -1 << SLOT_SHIFT
_AHEAD = 12


@inline
def exceeds(later: int, earlier: int, span: int) -> np.bool_:
    return np.uint64(later - earlier) > np.uint64(span)  # right even where the difference overflows int64


@inline
def time_of(walk: Record, block: Record, first_event: int, event: int) -> int:
    return event if walk.rules.by_position else int64s(block.times)[first_event + event] * block.time_factor


@inline
def events_of(block: Record, history: int) -> tuple[int, int]:
    """The block's number for a history's first event, and how many it has."""
    bounds = int32s(block.event_start)
    return bounds[history], bounds[history + 1] - bounds[history]


@inline
def first_within(times: int, low: int, high: int, time: int, span: int) -> int:
    """The first position of `low:high` that is at most `span` before `time`, or else `high`."""
    while True:
        high -= HALF
        older = longer_ago(times + 8 * high, time, span)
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
def reach_of(walk: Record, timeline: Record, position: int, low: int, group: int) -> int:
    """The first position from `low` that is too late to go before this one."""
    if walk.rules.min_gap == 0:
        return group
    return first_within(timeline.times, low, group, int64s(timeline.times)[position], walk.rules.min_gap - 1)


@inline
def _prefetch_times(block: Record, histories: Record, i: int, count: int) -> None:
    prefetch(block.event_start + 4 * histories[min(i + 2 * _AHEAD, count - 1)])
    first_event, events = events_of(block, histories[min(i + _AHEAD, count - 1)])
    prefetch(block.times + 8 * first_event)
    prefetch(block.times + 8 * (first_event + events // 2))
    prefetch(block.times + 8 * (first_event + events - 1))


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
            first_event, events = events_of(block, histories[i])
            last, first = time_of(walk, block, first_event, events - 1), time_of(walk, block, first_event, 0)
            if exceeds(last, first, walk.rules.max_window):
                return True
    return False


@step
def _prepend_history(walk: Record, timeline: Record, block: Record, history: int, item: int) -> int:
    """Copy what the item's entries can reach, from the latest back. Returns how many of those there are."""
    address, i = history_span(block, history)
    first_event, event = events_of(block, history)  # `event` counts those that begin before entry i
    entries, times, at = int32s(timeline.entries), int64s(timeline.times), timeline.first
    max_gap, max_window, anchors, groups = walk.rules.max_gap, walk.rules.max_window, 0, event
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
            i, at, later, is_anchor = i - 1, at - 1, time, entry >> SLOT_SHIFT == item
            entries[at], times[at] = entry, time
            end, anchors = time if is_anchor else end, anchors + is_anchor
            event -= entry & STARTS_GROUP != 0
    entries[at] |= STARTS_HISTORY
    timeline.first, timeline.events = at, timeline.events + groups
    return anchors


@step
def _list_anchors(walk: Record, timeline: Record, member: Record) -> None:
    """They are also the starts of the item itself."""
    owner = low = count = 0
    for at in range(timeline.first, timeline.stop, WORDS):
        found = equal_words(timeline.entries + 4 * at, SLOT_MASK, member.slot << SLOT_SHIFT)
        found &= (1 << min(timeline.stop - at, WORDS)) - 1
        histories = equal_words(timeline.entries + 4 * at, STARTS_HISTORY, STARTS_HISTORY)
        while found:
            position, begun = at + lowest_bit(found), histories & (found ^ found - 1)
            owner = at + highest_bit(begun) if begun else owner
            low, time = max(low, owner), int64s(timeline.times)[position]
            if walk.rules.max_window < NO_GAP_LIMIT:
                low = first_within(timeline.times, low, position, time, walk.rules.max_window)
            anchor = anchor_at(timeline.anchors, count)
            anchor.owner, anchor.low = owner, low
            int64s(member.occurrences)[count] = count << ANCHOR_SHIFT | position
            count, found = count + 1, found & found - 1
        owner = at + highest_bit(histories) if histories else owner


@step
def fill_timeline(walk: Record, timeline: Record, member: Record, sources: int) -> None:
    """From the first source of each block. The member, which is the class's item, gets its starts."""
    size = 0
    for number in range(walk.data.block_count):
        source = source_at(sources, 2 * number)
        block, histories = block_at(source.block, 0), int32s(source.histories)
        for i in range(source.count):
            if not block.trusted:
                prefetch_histories(block, histories, i, source.count)
                _prefetch_times(block, histories, i, source.count)
                if not (entries_intact(block, histories[i]) and times_intact(block, histories[i])):
                    damaged(walk, block)
                    return
            size += history_span(block, histories[i])[1]
    if size > MOST_TIMED_ENTRIES:
        walk.output.status = CLASS_TOO_LARGE
        return
    timeline.entries, timeline.times = take(walk, 4 * size), take(walk, 8 * size)
    if must_stop(walk):
        return
    timeline.first = timeline.first_minus = timeline.stop = size
    timeline.events = member.size = 0
    for number in range(walk.data.block_count - 1, -1, -1):
        source = source_at(sources, 2 * number)
        block, histories = block_at(source.block, 0), int32s(source.histories)
        for i in range(source.count):
            prefetch_histories(block, histories, i, source.count)
            _prefetch_times(block, histories, i, source.count)
            member.size += _prepend_history(walk, timeline, block, histories[i], member.slot)
        timeline.first_minus = timeline.first if block.shift else timeline.first_minus
    timeline.anchors, member.occurrences = (
        take(walk, _ANCHOR_BYTES * member.size),
        take(walk, 8 * member.size),
    )
    if not must_stop(walk):
        _list_anchors(walk, timeline, member)
    walk.task.work += size - timeline.first + 10 * member.size
