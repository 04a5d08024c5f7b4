"""Finding a pattern's occurrences in a customer's history, each time the one that ends first."""

import numpy as np
from numba import int32, int64

from parspade.kernels.declarations import inline, kernel, reads, writes

_SHORT_ROWS = 128  # reading this many is quicker than looking an item up


@inline
def _gallop(values: np.ndarray, place: int, stop: int, origin: int, least: int) -> int:
    """The first of the ascending `values[place:stop]` that is at least `least` past `origin`, or `stop`."""
    leap = 1
    while place + leap <= stop and values[place + leap - 1] - origin < least:
        place, leap = place + leap, 2 * leap
    while leap > 1:
        leap //= 2
        place += leap * (place + leap <= stop and values[place + leap - 1] - origin < least)
    return place


@inline
def _has_rest(
    items: np.ndarray, row: int, stop: int, item_event: np.ndarray, wanted: np.ndarray, first: int, last: int
) -> bool:
    """Whether the event of `row` goes on with `wanted[first:last]`. Both are sorted."""
    event = item_event[row]
    while first < last and row < stop and item_event[row] == event:
        if items[row] == wanted[first]:
            first += 1
        else:
            row += 1
    return first == last


@kernel(
    *(int64, reads(int64), reads(int64), reads(int64), reads(int64), reads(int64)),
    *(reads(int64), reads(int64), reads(int32)),
    *(reads(int64), reads(int64), reads(int32), reads(int64), reads(int64), reads(int64)),
    *(reads(int64), reads(int64), writes(int64)),
    *(int64, int64, int64, int64),
    *(writes(int64), writes(int64), writes(int64)),
)
def find_occurrences(
    first_pattern: int,
    holder_start: np.ndarray,
    holder_count: np.ndarray,
    holders: np.ndarray,
    pattern_bits: np.ndarray,
    customer_bits: np.ndarray,
    first_step: np.ndarray,
    step_start: np.ndarray,
    step_item: np.ndarray,
    first_event: np.ndarray,
    event_start: np.ndarray,
    event_item: np.ndarray,
    item_event: np.ndarray,
    event_time: np.ndarray,
    barrier: np.ndarray,
    item_start: np.ndarray,
    item_rows: np.ndarray,
    cursors: np.ndarray,
    every: int,
    min_gap: int,
    max_gap: int,
    max_window: int,
    patterns: np.ndarray,
    customers: np.ndarray,
    events: np.ndarray,
) -> tuple[int, int]:
    """Try each pattern from `first_pattern` on its span of `holders`. A step is one of a pattern's item sets.

    A customer is passed over if it lacks one of the pattern's bits. The first occurrence, or `every` one that
    begins after the one before it, is appended to `patterns` and `customers`, and its events to `events`,
    which needs room for one more. Returns the numbers of both. The step before one at event `e` may be no
    earlier than `barrier[e]`.

    Each step has a pointer to the earliest event that it may still take. A broken limit moves one pointer
    on, and none ever moves back, so the occurrence found is earliest at every step. In a long history a step
    leaps along the rows of its first item, `item_rows[item_start[item]:]`, so rare steps set the pace.
    """
    found = written = 0
    for number in range(len(holder_start)):
        pattern = first_pattern + number
        first = first_step[pattern]
        steps = first_step[pattern + 1] - first
        for step in range(steps):
            cursors[step] = 0
        for place in range(holder_start[number], holder_start[number] + holder_count[number]):
            customer = holders[place]
            if pattern_bits[pattern] & ~customer_bits[customer]:
                continue
            end = first_event[customer + 1]
            stop = event_start[end]
            for step in range(steps):
                events[written + step] = first_event[customer]
            step = 0
            while True:
                here = written + step
                event = events[here]
                if step > 0:
                    event = max(event, events[here - 1] + 1)
                    if min_gap:
                        event = _gallop(event_time, event, end, event_time[events[here - 1]], min_gap)
                row, wanted, last = event_start[event], step_start[first + step], step_start[first + step + 1]
                item = step_item[wanted]
                while row < stop:
                    if stop - row > _SHORT_ROWS:
                        cursor = max(cursors[step], item_start[item])
                        cursor = cursors[step] = _gallop(item_rows, cursor, item_start[item + 1], 0, row)
                        row = item_rows[cursor] if cursor < item_start[item + 1] else stop
                    else:
                        while row < stop and event_item[row] != item:
                            row += 1
                    if row < stop and _has_rest(
                        event_item, row, stop, item_event, step_item, wanted + 1, last
                    ):
                        break
                    row += 1
                if row >= stop:
                    break
                event = events[here] = item_event[row]
                now = event_time[event]
                if step > 0 and events[here - 1] < barrier[event]:
                    step -= 1
                    events[here - 1] = barrier[event]
                elif step > 0 and now - event_time[events[here - 1]] > max_gap:
                    step -= 1
                    events[here - 1] = _gallop(event_time, events[here - 1] + 1, event, now, -max_gap)
                elif now - event_time[events[written]] > max_window:
                    step = 0
                    events[written] = _gallop(event_time, events[written] + 1, event, now, -max_window)
                elif step + 1 < steps:
                    step += 1
                else:
                    patterns[found], customers[found] = pattern, customer
                    found, written = found + 1, written + steps
                    if not every:
                        break
                    for step in range(steps):
                        events[written + step] = event + 1
                    step = 0
    return found, written
