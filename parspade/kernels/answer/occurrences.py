"""Finding the occurrence of a pattern that ends first in a customer's history."""

import numpy as np
from numba import boolean, int32, int64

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
    *(reads(int64), reads(int64)),
    *(reads(int64), reads(int64), reads(int32)),
    *(reads(int64), reads(int64), reads(int32), reads(int64), reads(int64), reads(int64)),
    *(int64, int64, int64),
    *(writes(boolean), writes(int64)),
)
def first_occurrences(
    patterns: np.ndarray,
    customers: np.ndarray,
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
    found: np.ndarray,
    events: np.ndarray,
) -> int:
    """Test each (pattern, customer) pair. A step is one of a pattern's item sets.

    The events of the occurrences are appended to `events`, and their number is returned.
    `events` needs room for every step of every pair. The step before one at event `e` may be no
    earlier than `barrier[e]`.

    Each step has a pointer to the earliest event that it may still take. A broken limit moves one
    pointer on, and none ever moves back, so the first occurrence found is earliest at every step.
    """
    written = 0
    for pair in range(len(patterns)):
        first = first_step[patterns[pair]]
        steps = first_step[patterns[pair] + 1] - first
        end = first_event[customers[pair] + 1]
        for step in range(steps):
            events[written + step] = first_event[customers[pair]]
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
        found[pair] = step == steps
        if step == steps:
            written += steps
    return written
