"""Finding patterns' occurrences in histories that are in memory."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.kernels.answer import deal, find_occurrences, list_events, measure_reach
from parspade.model.arrays import chunks, offsets_of, text_array, to_numpy
from parspade.model.histories import Histories
from parspade.model.settings import Gaps
from parspade.queries.patterns.spelling import Patterns

ROWS_AT_ONCE = 1 << 16  # every pattern visits them, so they should stay in the cache
STEPS_AT_ONCE = 1 << 20


class Occurrences(NamedTuple):
    """Some occurrences. Those of one pattern are together, by customer and time."""

    ids: pa.LargeStringArray  # of one block's customers
    pattern: np.ndarray
    customer: np.ndarray  # index into ids
    times: np.ndarray  # ticks, one for each event of each occurrence


class Finder:
    """Some patterns, made ready for any number of searches. `barred` items may not lie between two steps."""

    def __init__(self, patterns: Patterns, gaps: Gaps, barred: list[int], every: bool, timed: bool) -> None:
        self._gaps, self._barred, self._every, self._timed = gaps, barred, every, timed
        # In this order, patterns that begin alike are neighbours.
        tokens = (2 * patterns.item + np.roll(patterns.joined, 1)).astype(np.int32)
        spelled = text_array(tokens.view(np.uint8), 4 * patterns.start).view(pa.large_binary())
        self._order = to_numpy(pc.sort_indices(spelled), np.int64)
        self._patterns = patterns.take(self._order)
        items = len(patterns.vocabulary) + 1  # the last stands for UNKNOWN, and has no rows
        self._sought, self._wanted = self._patterns.item % np.int32(items), np.zeros(items, bool)
        self._wanted[self._sought] = self._wanted[self._barred] = True

    def search(self, histories: Histories) -> Iterator[Occurrences]:
        for some in chunks(np.diff(histories.start), ROWS_AT_ONCE) if len(self._order) else ():
            for pattern, customer, times in self._search_part(histories.part(some)):
                yield Occurrences(histories.customers, self._order[pattern], customer + some.start, times)

    def _search_part(self, histories: Histories) -> Iterator[tuple[np.ndarray, ...]]:
        """Patterns are given by their places in the order. The next step overwrites the arrays."""
        patterns = self._patterns
        first_event, size = np.empty_like(histories.start), len(histories.item)
        (times, position), (item, item_event) = np.empty((2, size), np.int64), np.empty((2, size), np.int32)
        step = np.empty(0, np.int32) if histories.step is None else histories.step
        given = histories.start, histories.time, step, histories.item, self._wanted
        count, size = list_events(*given, first_event, times, position, item, item_event)
        times, item, item_event = times[:count], item[:size], item_event[:size]

        barrier = np.zeros(len(times) + 1, np.int64)  # the last event before each that has a barred item
        if self._barred:
            barring = item_event[np.isin(item, self._barred)]
            barrier[barring + 1] = barring
            np.maximum.accumulate(barrier, out=barrier)
        places = position if self._gaps.by_position else times
        reach = np.empty((len(times), 4), np.int64)
        measure_reach(first_event, places, barrier, *self._gaps[:3], reach)

        start, item_event = grouped([(item, item_event)], len(self._wanted))
        index = start, item_event.astype(np.int64), reach[:, -1].astype(np.int32).take(item_event), reach
        del item, item_event, barrier
        # A pattern has no more ends than its last item has events.
        sizes, lengths = np.diff(start).take(self._sought), patterns.lengths
        ends = np.empty((2, np.add.reduceat(sizes, patterns.start[:-1]).max()), np.int64)
        levels, most = np.empty((2, lengths.max() + 1), np.int64), sizes[patterns.start[1:] - 1]
        found = np.empty((2, max(STEPS_AT_ONCE, most.max())), np.int64)
        events, done = np.empty(self._timed * max(STEPS_AT_ONCE, (most * lengths).max()), np.int64), 0
        marks = np.empty((2, len(histories.start) - 1), np.int64)
        while done < len(patterns):
            done, count, written = find_occurrences(
                *(done, patterns.start, self._sought, patterns.joined, *index, self._every),
                *(*ends, *levels, *marks, *found, events),
            )
            yield *found[:, :count], times[events[:written]]


def grouped(pairs: Sequence[tuple[np.ndarray, np.ndarray]], count: int) -> tuple[np.ndarray, np.ndarray]:
    """Sort int32 values by their keys, which are under `count`. Returns each key's start, and the values."""
    sizes = np.zeros(count, np.int64)
    for keys, values in pairs:
        deal(keys, values, sizes, np.empty(0, np.int32))
    start = offsets_of(sizes)
    cursors, dealt = start.copy(), np.empty(start[-1], np.int32)
    for keys, values in pairs:
        deal(keys, values, cursors, dealt)
    return start, dealt
