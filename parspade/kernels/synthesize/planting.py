"""Planting patterns in synthetic customers: the last step of the Quest procedure."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import float64, int32, int64
from numba.core import cgutils

from parspade.kernels.common.pointers import I64, intrinsic
from parspade.kernels.declarations import inline, kernel, reads, writes

_END = -1
# With few items or patterns a customer may never fill, so each gets this many tries per item.
_TRIES_PER_ITEM = 20


_POOL = (reads(int64), reads(int64), reads(float64), reads(float64))


@intrinsic
def _uniform(_: Any, random: Any) -> Any:
    """`Generator.random()`, given the addresses of its bit generator's `next_double` and state."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function, state = cgutils.unpack_tuple(builder, values[0])
        pointer = ir.FunctionType(ir.DoubleType(), [I64]).as_pointer()
        return builder.call(builder.inttoptr(function, pointer), [state])

    return float64(random), emit


@inline
def _survivors(random: tuple[int, int], size: int, corruption: float) -> int:
    while size > 0 and _uniform(random) < corruption:
        size -= 1
    return size


@inline
def _choose(random: tuple[int, int], count: int, among: int, chosen: np.ndarray) -> None:
    """Set chosen[:count] to distinct numbers under `among`, ascending."""
    for taken in range(count):
        # The rank among the numbers still free, which a taken number lies below by its own index.
        rank = int(_uniform(random) * (among - taken)) if count < among else 0
        place = taken
        while place > 0 and chosen[place - 1] - (place - 1) > rank:
            chosen[place] = chosen[place - 1]
            place -= 1
        chosen[place] = rank + place


@inline
def _draw(random: tuple[int, int], cumulative_weights: np.ndarray) -> int:
    """np.searchsorted(cumulative_weights, _uniform(random), "right"), without its compile time."""
    point = _uniform(random)
    first, span = 0, len(cumulative_weights)
    while span > 1:
        half = span >> 1
        first += half * (cumulative_weights[first + half - 1] <= point)
        span -= half
    return first


@kernel(int64, int64, *_POOL, *_POOL, reads(int64), reads(int64), writes(int64, 2), writes(int32, 2))
def plant(
    next_double: int,
    state: int,
    item_starts: np.ndarray,
    items: np.ndarray,
    _: np.ndarray,
    itemset_corruption: np.ndarray,
    itemset_starts: np.ndarray,
    pattern_itemsets: np.ndarray,
    cumulative_weights: np.ndarray,
    pattern_corruption: np.ndarray,
    event_counts: np.ndarray,
    event_sizes: np.ndarray,
    scratch: np.ndarray,
    rows: np.ndarray,
) -> int:
    """Fill the columns of `rows` (customer from 0, time, item) in order, and return the row count.

    A customer gets at least one row, and at most events * size plus the items of one pattern.
    The seven lines of `scratch` are at least twice as long as that.
    """
    # An event is a sorted linked list of cells, headed by the cell that has the event's number.
    cell_item, next_cell, filled, kept_itemsets = scratch[0], scratch[1], scratch[2], scratch[3]
    kept_items, places, chosen_itemsets = scratch[4], scratch[5], scratch[6]
    random, row = (next_double, state), 0
    held_over = _END
    for customer in range(len(event_counts)):
        events, event_size = event_counts[customer], event_sizes[customer]
        for event in range(events):
            next_cell[event] = _END
            filled[event] = 0
        room = events * event_size
        size = tries = 0
        while size == 0 or (size < room and tries < _TRIES_PER_ITEM * room):
            tries += 1
            pattern = _draw(random, cumulative_weights) if held_over == _END else held_over
            held_over = _END
            first = itemset_starts[pattern]
            length = itemset_starts[pattern + 1] - first
            corrupt = _uniform(random) < pattern_corruption[pattern]
            kept = _survivors(random, length, pattern_corruption[pattern]) if corrupt else length
            too_long = kept > events
            if too_long:
                kept = events
            _choose(random, kept, length, kept_itemsets)
            needed = 0
            for index in range(kept):
                itemset = chosen_itemsets[index] = pattern_itemsets[first + kept_itemsets[index]]
                needed += item_starts[itemset + 1] - item_starts[itemset]

            # A pattern that doesn't fit goes in anyway half the time, and else to the next customer.
            if size > 0 and (too_long or size + needed > room) and _uniform(random) < 0.5:
                held_over = pattern
                break

            _choose(random, kept, events, places)
            for index in range(kept):
                event, itemset = places[index], chosen_itemsets[index]
                whole = item_starts[itemset + 1] - item_starts[itemset]
                count = _survivors(random, whole, itemset_corruption[itemset]) if corrupt else whole
                if filled[event] + count > event_size and _uniform(random) < 0.5:
                    continue
                _choose(random, count, whole, kept_items)
                for member in range(count):
                    item = items[item_starts[itemset] + kept_items[member]]
                    cell = event
                    while next_cell[cell] != _END and cell_item[next_cell[cell]] <= item:
                        cell = next_cell[cell]
                    if cell == event or cell_item[cell] != item:
                        added = events + size
                        cell_item[added], next_cell[added] = item, next_cell[cell]
                        next_cell[cell] = added
                        filled[event] += 1
                        size += 1

        time = 0
        for event in range(events):
            time += filled[event] > 0
            cell = next_cell[event]
            while cell != _END:
                rows[0, row], rows[1, row], rows[2, row] = customer, time, cell_item[cell]
                row += 1
                cell = next_cell[cell]
    return row
