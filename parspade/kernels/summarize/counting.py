"""Counting a pattern's occurrences that don't overlap, and bounding their number by chance."""

import math

import numpy as np
from numba import float64, int32, int64

from parspade.kernels.common.pointers import int32s, int64s, prefetch, record_reader
from parspade.kernels.common.records import Record
from parspade.kernels.common.sorting import soon_from
from parspade.kernels.declarations import inline, kernel, reads, step, writes
from parspade.kernels.summarize.layout import EVIDENCE, EXPECTED, GAPS, MOST, OCCURRENCES, STEP
from parspade.kernels.summarize.remainder import apart, remainder_at

_step_at = record_reader(STEP)


@step
def evidence(seen: float, expected: float, most: float) -> float:
    """Minus the logarithm of Chernoff's bound on the chance of so many successes in `most` trials."""
    if seen <= expected:
        return 0.0
    failures = (most - seen) * math.log((most - seen) / (most - expected)) if most > seen else 0.0
    return seen * math.log(seen / max(expected, 1e-300)) + failures


@inline
def _narrow(steps: int, size: int, first: int, stop: int) -> int:
    """Find each step's events in `first:stop`. Returns the most occurrences that they could make."""
    most = stop - first
    for number in range(size):
        own = _step_at(steps, number)
        own.low = soon_from(int32s(own.events), own.high, own.size, first)
        own.high = soon_from(int32s(own.events), own.low, own.size, stop)
        count = own.high - own.low
        most = min(most, count // (own.repeats + 1) if own.repeats else count)
        if most == 0:
            break
    return most


@inline
def _event(steps: int, number: int) -> int:
    return int32s(_step_at(steps, number).events)[_step_at(steps, number).at]


@inline
def _match(log: Record, steps: int, size: int, gap: int, found: np.ndarray, row: int) -> tuple[int, int]:
    """Count one customer's occurrences, and write them from `row` on while there is room.

    Also returns the widest gap that they use. Each is the first to end of those that begin after the one
    before. A broken limit moves one step on, and none moves back, so it is earliest at every step.
    """
    for number in range(size):
        _step_at(steps, number).at = _step_at(steps, number).low
    rank, count, widest, number, before = int32s(log.rank), 0, 0, 0, -1
    while True:
        own = _step_at(steps, number)
        events, at = int32s(own.events), own.at
        while at < own.high and events[at] <= before:
            at += 1
        if at == own.high:
            return count, widest
        own.at, event, behind = at, events[at], -1
        if number:
            behind = number - 1 if rank[event] - rank[before] > gap else -1
            if log.timed and behind < 0:
                if apart(log, before, event) > log.max_gap:
                    behind = number - 1
                elif apart(log, _event(steps, 0), event) > log.max_window:
                    behind = 0
                elif apart(log, before, event) < log.min_gap:
                    own.at += 1
                    continue
        if behind >= 0:
            number, before = behind, _event(steps, behind - 1) if behind else -1
            _step_at(steps, number).at += 1
        elif number + 1 < size:
            number, before = number + 1, event
        else:
            for number in range(size):
                event = _event(steps, number)
                widest = max(widest, rank[event] - rank[before] if number else 0)
                before = event
                if row + count < len(found):
                    found[row + count, number] = event
            count, number = count + 1, 0


@inline
def _adjacent_repeats(count: int, events: int) -> float:
    """The mean number of `x -> x` at gap 1, over all orders. A run of x has one for each two events."""
    total, chance = 0.0, 1.0  # that the run in a given space between the other events has this length
    for length in range(2, count + 1, 2):
        left, room = count - length + 2.0, events - length + 2.0
        chance *= left * (left - 1) / (room * (room - 1))
        total += chance
        if chance < 1e-12 * total:
            break
    return total * (events - count + 1)


@kernel(int64, int64, reads(float64, 2), int64, int64, writes(float64, 2), writes(int32, 2))
def count_pattern(
    address: int, steps: int, choices: np.ndarray, end: int, only: int, figures: np.ndarray, found: np.ndarray
) -> None:
    """Add up a pattern's figures before event `end`, at the gap of level `only`, or at all if that is -1.

    `choices[level, n]` counts the ways to pick an event for each step from `n`, within the gap. It rises
    evenly beyond the table. `found` has a column for each step. If it has rows, there is one gap, and the
    count stops with the customer that fills it.
    """
    log, size, last = remainder_at(address, 0), found.shape[1], choices.shape[1] - 1
    rarest = _step_at(steps, 0)
    for number in range(size):
        own = _step_at(steps, number)
        own.size = soon_from(int32s(own.events), 0, own.size, end)
        rarest = own if own.size < rarest.size else rarest
    place = row = 0
    while place < rarest.size and (row < len(found) or not len(found)):
        ahead = int32s(rarest.events)[min(place + 8, rarest.size - 1)]
        prefetch(log.owner + 4 * ahead)
        prefetch(log.rank + 4 * ahead)
        customer = int32s(log.owner)[int32s(rarest.events)[place]]
        first, stop = int32s(log.first_event)[customer], min(int32s(log.first_event)[customer + 1], end)
        place = soon_from(int32s(rarest.events), place + 1, rarest.size, stop)
        events = int32s(log.rank)[stop - 1]
        most = _narrow(steps, size, first, stop) if events >= size else 0
        if most == 0:
            continue
        chance = 1.0  # at least that of a match, for one choice of events
        for number in range(size):
            own = _step_at(steps, number)
            chance *= min(1.0, (own.high - own.low - own.repeats) / (events - number))
        count, widest = 0, GAPS[-1] + 1
        for level in range(len(GAPS) - 1 if only < 0 else only, max(only, 0) - 1, -1):
            if widest > GAPS[level]:
                count, widest = _match(log, steps, size, GAPS[level], found, row)
            rise = choices[level, last] - choices[level, last - 1]
            ways = choices[level, min(events, last)] + max(events - last, 0) * rise
            if log.timed:
                ways = min(ways, int64s(log.close_pairs)[len(GAPS) * customer + level] * rise / GAPS[level])
            expected = min(ways * chance, most)
            if level == 0 and size == 2 and own.repeats:
                expected = min(expected, _adjacent_repeats(own.high - own.low, events))
            figures[level, OCCURRENCES] += count
            figures[level, EXPECTED] += expected
            figures[level, MOST] += most
        row += count
    for totals in figures:
        totals[EVIDENCE] = evidence(totals[OCCURRENCES], totals[EXPECTED], totals[MOST])
