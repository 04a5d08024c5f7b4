"""Finding the occurrences of many patterns, which share the work on their common beginnings.

Events are numbered through all histories. A pattern's *ends* are the events at which it can end, each with
the latest event at which it can then start. Both ascend. One more item makes new ends of the old ones.
"""

import numpy as np
from numba import boolean, int32, int64

from parspade.kernels.common.pointers import address_of, prefetch
from parspade.kernels.declarations import inline, kernel, reads, spliced, writes

# The columns of `reach`. For an event: the first and the last that may be the step before it, the first at
# which an occurrence may start that ends there, and its customer.
_EARLIEST, _LATEST, _OPENING, _CUSTOMER = range(4)
_LEAP_COST = 16  # a leap takes as long as sifting this many events
_AHEAD = 8  # events
_STAMP = 1 << 32  # a customer's mark is the stamp less its first end, so a new stamp outdates all marks


@kernel(
    *(reads(int64), reads(int64), reads(int32), reads(int32), reads(boolean)),
    *(writes(int64), writes(int64), writes(int64), writes(int32), writes(int32)),
)
def list_events(
    start: np.ndarray,
    time: np.ndarray,
    step: np.ndarray,
    item: np.ndarray,
    wanted: np.ndarray,
    first_event: np.ndarray,
    times: np.ndarray,
    positions: np.ndarray,
    items: np.ndarray,
    item_event: np.ndarray,
) -> tuple[int, int]:
    """Number the events that have a wanted item, and list those rows. Returns how many there are of each.

    Every row is written and few are kept, so that there is no branch to guess wrong. `step` may be empty.
    """
    events = rows = np.uint64(0)
    for customer in range(len(start) - 1):
        first_event[customer], position, last, before = events, 0, -1, np.uint64(start[customer])
        for row in range(before, np.uint64(start[customer + 1])):
            position += (time[row] != time[before]) | (len(step) > 0 and step[row] != step[before])
            is_wanted, before = wanted[item[row]], np.uint64(row)
            times[events], positions[events] = time[row], position
            events += np.uint64(is_wanted & (position != last))
            last = position if is_wanted else last
            items[rows], item_event[rows] = item[row], np.int64(events) - 1
            rows += np.uint64(is_wanted)
    first_event[len(start) - 1] = events
    return int(np.int64(events)), int(np.int64(rows))


@kernel(reads(int64), reads(int64), reads(int64), int64, int64, int64, writes(int64, 2))
def measure_reach(
    first_event: np.ndarray,
    times: np.ndarray,
    barrier: np.ndarray,
    min_gap: int,
    max_gap: int,
    max_window: int,
    reach: np.ndarray,
) -> None:
    """Turn the limits on time into event numbers. No step before event `e` is earlier than `barrier[e]`."""
    for customer in range(len(first_event) - 1):
        earliest = too_late = opening = first_event[customer]
        for event in range(first_event[customer], first_event[customer + 1]):
            while times[event] - times[earliest] > max_gap:
                earliest += 1
            while too_late < event and times[event] - times[too_late] >= min_gap:
                too_late += 1
            while times[event] - times[opening] > max_window:
                opening += 1
            reach[event, _EARLIEST], reach[event, _LATEST] = max(earliest, barrier[event]), too_late - 1
            reach[event, _OPENING], reach[event, _CUSTOMER] = opening, customer


@inline
def _gallop(values: np.ndarray, place: int, stop: int, least: int) -> int:
    """The place of the first of the ascending `values[place:stop]` that is at least `least`, or `stop`."""
    leap = 1
    while place + leap <= stop and values[place + leap - 1] < least:
        place, leap = place + leap, 2 * leap
    while leap > 1:
        leap //= 2
        place += leap * (values[min(place + leap, stop) - 1] < least)
    return min(place, stop)


@inline
def _sift(events: np.ndarray, owners: np.ndarray, marks: np.ndarray, stamp: int, kept: np.ndarray) -> int:
    """Keep the events that come after their customer's marked end, without a branch to guess wrong."""
    count = np.uint64(0)
    for place in range(len(events)):
        kept[count] = event = events[place]
        count += np.uint64(marks[np.uint32(owners[place])] > stamp - event)
    return int(np.int64(count))


@spliced
def _extend(
    ends: np.ndarray,
    starts: np.ndarray,
    old: int,
    stop: int,
    events: np.ndarray,
    same_event: bool,
    reach: np.ndarray,
    firsts: np.ndarray,
) -> int:
    """After `ends[old:stop]`, write those with one more item, which is in `events`. Returns their stop.

    Whichever list is behind leaps ahead, so the shorter one sets the pace. If the events were sifted,
    `firsts` has the place of each customer's first end, which saves leaps. Otherwise it is empty.
    """
    new, place = stop, 0
    while old < stop:
        place = _gallop(events, place, len(events), ends[old] + (not same_event))
        if place == len(events):
            break
        event = events[place]
        # In a long history, each look into `reach` would wait for memory.
        prefetch(address_of(reach) + reach.strides[0] * events[min(place + _AHEAD, len(events) - 1)])
        earliest, latest = (event, event) if same_event else (reach[event, _EARLIEST], reach[event, _LATEST])
        if len(firsts):
            old = max(old, firsts[reach[event, _CUSTOMER]])
        # Of the old ends that this event may follow, the last has the latest start.
        old = _gallop(ends, old + 1, stop, latest + 1) - 1
        if ends[old] < earliest or starts[old] < reach[event, _OPENING]:
            old += ends[old] <= latest  # no later event can use it either
        elif ends[old] <= latest:
            ends[new], starts[new] = event, starts[old]
            new += 1
        place += 1
    return new


@kernel(
    *(int64, reads(int64), reads(int32), reads(boolean)),
    *(reads(int64), reads(int64), reads(int32), reads(int64, 2), int64),
    *(writes(int64), writes(int64), writes(int64), writes(int64), writes(int64), writes(int64)),
    *(writes(int64), writes(int64), writes(int64)),
)
def find_occurrences(
    first_pattern: int,
    pattern_start: np.ndarray,
    items: np.ndarray,
    joined: np.ndarray,
    item_start: np.ndarray,
    item_events: np.ndarray,
    item_customers: np.ndarray,
    reach: np.ndarray,
    every: int,
    ends: np.ndarray,
    starts: np.ndarray,
    levels: np.ndarray,
    cursors: np.ndarray,
    marks: np.ndarray,
    firsts: np.ndarray,
    patterns: np.ndarray,
    customers: np.ndarray,
    events: np.ndarray,
) -> tuple[int, int, int]:
    """List each customer's occurrence that ends first, or `every` one that begins after the one before it.

    `ends[levels[k]:levels[k + 1]]` are those of a pattern's items up to `k`, and stay for the next pattern,
    also between calls. Occurrences go to `patterns` and `customers`, and their events to `events`, unless
    that is empty. Returns the first pattern for which there was no room, and the numbers written.
    """
    found = written = stamp = marked = 0  # the marks are of the ends that level `marked` extends
    marks[:] = 0
    for pattern in range(first_pattern, len(pattern_start) - 1):
        first, length = pattern_start[pattern], pattern_start[pattern + 1] - pattern_start[pattern]
        before, shared = pattern_start[max(pattern - 1, 0)], 0
        while (
            shared < min(length, first - before)
            and items[first + shared] == items[before + shared]
            and (shared == 0 or joined[first + shared - 1] == joined[before + shared - 1])
        ):
            shared += 1
        for level in range(shared, length):
            item = items[first + level]
            holding = item_events[item_start[item] : item_start[item + 1]]
            if level < marked:
                marked = 0
            if level == 0:
                for place in range(len(holding)):
                    ends[place] = starts[place] = holding[place]
                levels[0], levels[1] = 0, len(holding)
                continue
            old, stop, same_event = levels[level - 1], levels[level], joined[first + level - 1]
            # Sifting pays unless the item is far commoner than the ends, or most customers have several.
            sifted = len(holding) < _LEAP_COST * (stop - old) and stop - old < 2 * len(marks)
            if sifted:
                if marked != level:
                    marked, stamp = level, stamp + _STAMP
                    for place in range(stop - 1, old - 1, -1):
                        customer = reach[ends[place], _CUSTOMER]
                        marks[customer], firsts[customer] = stamp - ends[place], place
                owners = item_customers[item_start[item] :]
                holding = ends[stop : stop + _sift(holding, owners, marks, stamp - same_event, ends[stop:])]
            levels[level + 1] = _extend(
                ends, starts, old, stop, holding, same_event, reach, firsts[: sifted * len(firsts)]
            )
        most, steps = levels[length] - levels[length - 1], 0
        for level in range(length if len(events) else 0):
            cursors[level], steps = levels[level], steps + (not joined[first + level])
        if found + most > len(patterns) or written + most * steps > len(events):
            return pattern, found, written

        free, last_customer = 0, -1  # the first event after the last occurrence
        for place in range(levels[length - 1], levels[length]):
            event = ends[place]
            customer = reach[event, _CUSTOMER]
            if starts[place] < free or (customer == last_customer and not every):
                continue
            patterns[found], customers[found] = pattern, customer
            opening, free, last_customer = max(free, reach[event, _OPENING]), event + 1, customer
            found, written = found + 1, written + steps
            if steps:
                # From the end backwards, each step takes the earliest event that leaves room for the rest.
                step = written - 1
                events[step] = event
                for level in range(length - 2, -1, -1):
                    if not joined[first + level]:
                        cursor = _gallop(starts, cursors[level], levels[level + 1], opening)
                        cursor = _gallop(ends, cursor, levels[level + 1], reach[events[step], _EARLIEST])
                        cursors[level], step = cursor, step - 1
                        events[step] = ends[cursor]
    return len(pattern_start) - 1, found, written
