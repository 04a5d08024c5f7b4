"""Finding the occurrence of a pattern that ends first in a customer's history."""

import numpy as np
from numba import int32, int64

from parspade.kernels.declarations import inline, kernel, reads, writes


@inline
def _find_items(
    items: np.ndarray, row: int, stop: int, item_event: np.ndarray, wanted: np.ndarray, first: int, last: int
) -> int:
    """The first event in rows `row:stop` that has `wanted[first:last]`, or -1. Both are sorted."""
    while row < stop:
        if items[row] == wanted[first]:
            event, missing, place = item_event[row], first + 1, row
            while missing < last and place < stop and item_event[place] == event:
                if items[place] == wanted[missing]:
                    missing += 1
                else:
                    place += 1
            if missing == last:
                return event
        row += 1
    return -1


@kernel(
    *(int64, reads(int64), reads(int64), reads(int64), reads(int64), reads(int64)),
    *(reads(int64), reads(int64), reads(int32)),
    *(reads(int64), reads(int64), reads(int32), reads(int64), reads(int64), reads(int64)),
    *(int64, int64, int64),
    *(writes(int64), writes(int64), writes(int64)),
)
def first_occurrences(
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
    min_gap: int,
    max_gap: int,
    max_window: int,
    patterns: np.ndarray,
    customers: np.ndarray,
    events: np.ndarray,
) -> tuple[int, int]:
    """Try each pattern from `first_pattern` on its span of `holders`. A step is one of a pattern's item sets.

    A customer is passed over if it lacks one of the pattern's bits. The pairs that match are appended to
    `patterns` and `customers`, and their events to `events`, which needs room for every step of every try.
    Returns the numbers of both. The step before one at event `e` may be no earlier than `barrier[e]`.

    Each step has a pointer to the earliest event that it may still take. A broken limit moves one
    pointer on, and none ever moves back, so the first occurrence found is earliest at every step.
    """
    pairs = written = 0
    for number in range(len(holder_start)):
        pattern = first_pattern + number
        first = first_step[pattern]
        steps = first_step[pattern + 1] - first
        for place in range(holder_start[number], holder_start[number] + holder_count[number]):
            customer = holders[place]
            if pattern_bits[pattern] & ~customer_bits[customer]:
                continue
            end = first_event[customer + 1]
            for step in range(steps):
                events[written + step] = first_event[customer]
            step = 0
            while step < steps:
                here = written + step
                event = events[here]
                if step > 0:
                    event = max(event, events[here - 1] + 1)
                    while event < end and event_time[event] - event_time[events[here - 1]] < min_gap:
                        event += 1
                event = _find_items(
                    event_item,
                    event_start[event],
                    event_start[end],
                    item_event,
                    step_item,
                    step_start[first + step],
                    step_start[first + step + 1],
                )
                if event < 0:
                    break
                events[here] = event
                if step > 0 and events[here - 1] < barrier[event]:
                    step -= 1
                    events[here - 1] = barrier[event]
                elif step > 0 and event_time[event] - event_time[events[here - 1]] > max_gap:
                    step -= 1
                    events[here - 1] += 1
                elif event_time[event] - event_time[events[written]] > max_window:
                    step = 0
                    events[written] += 1
                else:
                    step += 1
            if step == steps:
                patterns[pairs], customers[pairs] = pattern, customer
                pairs, written = pairs + 1, written + steps
    return pairs, written
