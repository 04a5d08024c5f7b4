"""The kernel for gaps and windows.

With a maximum gap, `x -> a -> S` can be frequent while `x -> S` is not, so every item is a candidate
in every class, and histories can't shrink. A member keeps all events at which it can start, latest first,
each with the earliest time at which the pattern can then end.
"""

import numpy as np

from parspade.kernels.common.block_access import entries_intact, history_span, times_intact
from parspade.kernels.common.pointers import copy, int32s, int64s, prefetch, record_reader, uint8s
from parspade.kernels.common.records import Record, has_room, member_at, take
from parspade.kernels.declarations import inline, step
from parspade.kernels.walk.candidates import CHUNK_SHIFT
from parspade.kernels.walk.needs import damaged, prefetch_histories
from parspade.model.layouts import ADDRESS, JOIN_SHIFT, MINUS_SHIFT, SLOT_SHIFT, STARTS_GROUP

# `reach` is the latest event of the customer that lies at least the minimum gap before this one.
EVENT = np.dtype([("time", np.int64), ("entries", ADDRESS), ("size", np.int32), ("reach", np.int32)])
# `first` is the customer's first event.
START = np.dtype([("event", np.int32), ("first", np.int32), ("end_time", np.int64)])
EVENT_BYTES, START_BYTES = EVENT.itemsize, START.itemsize
event_at, start_at = record_reader(EVENT), record_reader(START)


@inline
def _span(later: int, earlier: int) -> np.uint64:
    return np.uint64(later - earlier)  # right even where the difference overflows int64


@step
def count_entries(walk: Record, block: Record, histories: int, count: int) -> int:
    """Check some histories before `list_events` reads them, and add up their sizes."""
    chosen, total = int32s(histories), 0
    for i in range(count):
        prefetch_histories(block, chosen, i, count)
        if not (block.trusted or (entries_intact(block, chosen[i]) and times_intact(block, chosen[i]))):
            return damaged(walk, block)
        total += history_span(block, chosen[i])[1]
    return total


@step
def list_events(walk: Record, block: Record, histories: int, count: int, member: Record, total: int) -> int:
    """Add some histories' events to the `total` listed so far, and the member's item's starts among them."""
    chosen, events = int32s(histories), walk.arena.events
    for i in range(count):
        prefetch_histories(block, chosen, i, count)
        address, size = history_span(block, chosen[i])
        entries = int32s(address)
        times = int64s(block.times + 8 * int32s(block.event_start)[chosen[i]])
        first, first_start, reach = total, member.size, total - 1
        for j in range(size):
            if entries[j] & STARTS_GROUP:
                time = total - first if walk.rules.by_position else times[total - first] * block.time_factor
                while (
                    reach + 1 < total and _span(time, event_at(events, reach + 1).time) >= walk.rules.min_gap
                ):
                    reach += 1
                event = event_at(events, total)
                event.time, event.entries, event.size, event.reach = time, address + 4 * j, 0, reach
                total += 1
            event_at(events, total - 1).size += 1
            if entries[j] >> SLOT_SHIFT == member.slot:
                start_at(member.occurrences, member.size).event = total - 1
                member.size += 1
        # Reverse the history's starts, and drop the events after the latest.
        low, high = first_start, member.size - 1
        total = start_at(member.occurrences, high).event + 1
        while low <= high:
            one, other = start_at(member.occurrences, low), start_at(member.occurrences, high)
            one.event, other.event = other.event, one.event
            one.first, one.end_time = first, event_at(events, one.event).time
            other.first, other.end_time = first, event_at(events, other.event).time
            low, high = low + 1, high - 1
        walk.task.work += 4 * size
    return total


@inline
def _meet(walk: Record, cell: int, event: int, start: Record, stamp: int, shift: int, deliver: bool) -> None:
    """A candidate can start at `event`: count that, or write it down if the child keeps the candidate."""
    cursors = int64s(walk.scratch.cursors)
    if not deliver:
        int64s(walk.scratch.tallies)[cell] += (int64s(walk.scratch.stamps)[cell] != stamp) << shift
        int64s(walk.scratch.stamps)[cell] = stamp
        uint8s(walk.scratch.touched)[cell >> CHUNK_SHIFT] = 1
        cursors[cell] += 1
    elif cursors[cell]:
        new = start_at(cursors[cell], 0)
        new.event, new.first, new.end_time = event, start.first, start.end_time
        cursors[cell] += START_BYTES


@step
def sweep(walk: Record, member: Record, deliver: bool) -> None:
    """Meet every candidate at every event where it can start."""
    events, starts, size, slot = walk.arena.events, member.occurrences, member.size, member.slot
    max_gap, max_window, base = walk.rules.max_gap, walk.rules.max_window, walk.scratch.stamp + 1
    steps = last_stamp = 0
    for i in range(size):
        prefetch(events + EVENT_BYTES * start_at(starts, min(i + 16, size - 1)).event - EVENT_BYTES)
        prefetch(event_at(events, start_at(starts, min(i + 8, size - 1)).event).entries)
        start = start_at(starts, i)
        here, stamp = event_at(events, start.event), base + start.first
        shift = MINUS_SHIFT if start.first >= walk.arena.first_minus_event else 0
        entries, j = int32s(here.entries), 0
        while entries[j] >> SLOT_SHIFT != slot:
            _meet(
                walk,
                walk.scratch.width + (entries[j] >> SLOT_SHIFT),
                start.event,
                start,
                stamp,
                shift,
                deliver,
            )
            j += 1
        # Events within reach of the next, earlier start are left to it: its gap and window are smaller.
        stop = start.first - 1
        if i + 1 < size and start_at(starts, i + 1).first == start.first:
            stop = event_at(events, start_at(starts, i + 1).event).reach
        for number in range(here.reach, stop, -1):
            event = event_at(events, number)
            if _span(here.time, event.time) > max_gap or _span(start.end_time, event.time) > max_window:
                break
            for k in range(event.size):
                _meet(walk, int32s(event.entries)[k] >> SLOT_SHIFT, number, start, stamp, shift, deliver)
            steps += event.size
        last_stamp = stamp
    walk.scratch.stamp = max(base, last_stamp)
    walk.task.work += 8 * size + 3 * steps


@step
def project_timed(walk: Record, frame: Record, member: Record, child: Record) -> None:
    """List the starts of the child's members in the place of the member's own, which are done with.

    They are a stack at the arena's end, with the next member's on top. So a deep chain takes no more room.
    """
    cursors, total = int64s(walk.scratch.cursors), 0
    for i in range(child.count):
        total += member_at(child.members, i).size
    if not has_room(walk, 2 * START_BYTES * total):
        return
    written = walk.arena.top
    for i in range(child.count):
        kept = member_at(child.members, i)
        kept.occurrences = take(walk, START_BYTES * kept.size)
        cursors[(kept.key >> JOIN_SHIFT) * walk.scratch.width + kept.slot] = kept.occurrences
    sweep(walk, member, child.count > 0)
    end = member.occurrences + START_BYTES * member.size if frame.parent else walk.arena.end
    walk.arena.top, walk.arena.end = written, end - START_BYTES * total
    copy(walk.arena.end, written, START_BYTES * total)
    for i in range(child.count):
        kept = member_at(child.members, i)
        kept.occurrences += walk.arena.end - written
        cursors[(kept.key >> JOIN_SHIFT) * walk.scratch.width + kept.slot] = 0
