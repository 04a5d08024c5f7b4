"""Guessing which items would add most to a pattern, from those that lie around its occurrences.

Slot `2 * i` of a pattern is before step `i`, or after the last. Slot `2 * i + 1` is inside step `i`.
"""

import numpy as np
from numba import float64, int32, int64

from parspade.kernels.common.pointers import int32s, int64s, prefetch, record_reader
from parspade.kernels.common.records import Record
from parspade.kernels.declarations import inline, kernel, reads, step, writes
from parspade.kernels.summarize.counting import evidence
from parspade.kernels.summarize.layout import EXPECTED, GAPS, MOST, NOTE, OCCURRENCES
from parspade.kernels.summarize.remainder import apart, remainder_at

Guess = tuple[float, float, float, int]  # a pattern's occurrences, expected and most; a slot's events
_note_at = record_reader(NOTE)
_FAR_ROWS = 96  # looking far costs most, so it is done from these few occurrences and a share of the rest
_SAMPLED_EVENTS = 12  # of a history, for each of its occurrences


@inline
def _look_ahead(log: Record, found: np.ndarray, row: int) -> None:
    """In a large log, every occurrence is in other cache lines. Without this, time grows faster than data."""
    far, near = found[min(row + 12, len(found) - 1), 0], found[min(row + 6, len(found) - 1), 0]
    prefetch(log.owner + 4 * far)
    prefetch(log.first_event + 4 * int32s(log.owner)[near])
    for side in (-32, 32):
        prefetch(log.rank + 4 * far + side)
        prefetch(log.first_entry + 4 * far + side)
    for side in (-64, 0, 64):
        prefetch(log.item + 4 * int32s(log.first_entry)[near] + side)


@step
def _note_rates(log: Record, found: np.ndarray, notes: int, survey: int) -> float:
    """Average, over the occurrences, the share of the customer's events that have each item.

    Long histories are sampled. Returns what the occurrences' own entries add to a rate.
    """
    first_entry, row, own = int32s(log.first_entry), 0, 0.0
    while row < len(found):
        _look_ahead(log, found, row)
        customer, begun = int32s(log.owner)[found[row, 0]], row
        first, stop = int32s(log.first_event)[customer], int32s(log.first_event)[customer + 1]
        while row < len(found) and found[row, 0] < stop:
            row += 1
        events, stride, offset = int32s(log.rank)[stop - 1], 1, 0
        if events > 2 * _SAMPLED_EVENTS * (row - begun):
            stride = events // (_SAMPLED_EVENTS * (row - begun))
            offset = (customer + survey) % stride
        weight = (row - begun) / len(found) / events
        if log.timed:  # only so many of the events nearby are within the limits
            pairs = int64s(log.close_pairs + 8 * len(GAPS) * customer)
            weight *= min(1.0, max(pairs[0], pairs[2] / GAPS[2]) / max(events - 1, 1))
        own, added, entry = own + weight, np.float32(weight * stride), first_entry[first] + offset
        while entry < first_entry[stop]:
            note = _note_at(notes, int32s(log.item)[entry])
            note.rate = note.rate * np.float32(note.survey == survey) + added
            note.survey, entry = survey, entry + stride
    return own


@inline
def _edge(log: Record, event: int, reach: int, direction: int) -> int:
    """The farthest event on one side that is within the reach and the limits."""
    customer, rank, edge = int32s(log.owner)[event], int32s(log.rank), event
    end = int32s(log.first_event)[customer + (direction > 0)] - (direction > 0)
    while edge != end and abs(rank[edge + direction] - rank[event]) <= reach:
        if log.timed and abs(apart(log, event, edge + direction)) > min(log.max_gap, log.max_window):
            break
        edge += direction
    return edge


@inline
def _note_slot(log: Record, found: np.ndarray, slot: int, reach: int, notes: int, adjacent: bool) -> int:
    """Count who has each item in the slot, and with `adjacent` in the next event. Returns the items met."""
    met, column = 0, min(slot >> 1, found.shape[1] - 1)
    for row in range(len(found)):
        _look_ahead(log, found, row)
        event = found[row, column]
        if slot & 1:
            first, stop = event, event + 1
        elif slot >> 1 > column:
            first, stop = event + 1, _edge(log, event, reach, 1) + 1
        else:
            first, stop = found[row, column - 1] + 1 if slot else _edge(log, event, reach, -1), event
        beyond = int32s(log.first_entry)[_edge(log, event, 1, 1) + 1] if adjacent else 0
        for entry in range(int32s(log.first_entry)[first], int32s(log.first_entry)[stop]):
            _note_at(notes, met).met = item = int32s(log.item)[entry]
            note = _note_at(notes, item)
            met += note.count == 0
            note.count += note.last_seen != row + 1
            note.adjacent, note.last_seen = note.adjacent + (entry < beyond), row + 1
    return met


@step
def _keep_best(
    log: Record, notes: int, survey: int, met: int, rows: int, guess: Guess, slot: int, best: np.ndarray
) -> None:
    """Put the met items with most evidence into `best`, as (evidence, `slot << 32 | item`)."""
    occurrences, by_chance, most, width = guess
    for place in range(met):
        item = _note_at(notes, place).met
        note = _note_at(notes, item)
        if note.count >= 3 and item < log.items:
            least = 1 if log.timed else int64s(log.list_size)[item]  # as a sample may miss the item
            rate = min(1.0, max(note.rate * (note.survey == survey), least / log.events))
            seen, expected = occurrences * note.count / rows, by_chance * (1 - (1 - rate) ** width)
            if seen > expected + np.sqrt(expected * (1 - expected / most)):  # saves most logarithms
                worst, gain = 0, evidence(seen, expected, most)
                for other in range(len(best)):
                    worst = other if best[other, 0] < best[worst, 0] else worst
                if gain > best[worst, 0]:
                    best[worst, 0], best[worst, 1] = gain, slot << 32 | item
        note.count, note.adjacent, note.last_seen = note.adjacent, 0, 0  # ready for the next call


@kernel(int64, reads(int32, 2), int64, int64, writes(float64, 3))
def survey_pairs(address: int, lists: np.ndarray, first: int, notes: int, best: np.ndarray) -> None:
    """Keep the best followers of each item from `first` on. `lists` is the remainder's, as a column."""
    log = remainder_at(address, 0)
    for item in range(first, first + len(best)):
        start, rows = int64s(log.list_start)[item], int64s(log.list_size)[item]
        if rows >= 3:
            found = lists[start : start + rows]
            own = _note_rates(log, found, notes, item + 1)
            _note_at(notes, item).rate -= own
            met, far = _note_slot(log, found, 2, 4, notes, True), min(rows, _FAR_ROWS + rows // 32)
            for reach, seen in ((4, rows), (1, rows), (GAPS[-1], far)):
                met = _note_slot(log, found[:far], 2, reach, notes, False) if reach > 4 else met
                guess = float(seen), float(seen), float(seen), reach
                _keep_best(log, notes, item + 1, met, seen, guess, 0, best[item - first])


@kernel(int64, reads(int32, 2), int64, reads(float64), int64, int64, writes(float64, 3))
def survey_pattern(
    address: int, found: np.ndarray, gap: int, figures: np.ndarray, survey: int, notes: int, best: np.ndarray
) -> None:
    """Keep the best new steps in `best[0]`, and the best items inside a step in `best[1]`."""
    log = remainder_at(address, 0)
    _note_rates(log, found, notes, survey)
    for slot in range(2 * found.shape[1] + 1):
        met = _note_slot(log, found, slot, min(max(4, 2 * gap), GAPS[-1]), notes, False)
        guess = figures[OCCURRENCES], figures[EXPECTED], figures[MOST], 1 if slot & 1 else gap
        _keep_best(log, notes, survey, met, len(found), guess, slot, best[slot & 1])
