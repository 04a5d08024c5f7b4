"""Making the remainder from blocks, and taking occurrences out of it."""

import numpy as np
from numba import int32, int64

from parspade.kernels.common.block_access import history_span
from parspade.kernels.common.pointers import int32s, int64s, record_reader
from parspade.kernels.common.records import Record, block_at
from parspade.kernels.declarations import inline, kernel, reads, step, writes
from parspade.kernels.summarize.layout import GAPS, REMAINDER
from parspade.model.layouts import SLOT_SHIFT, STARTS_GROUP

remainder_at = record_reader(REMAINDER)


@inline
def apart(log: Record, earlier: int, later: int) -> int:
    """The distance of two events, as the user's limits measure it."""
    return later - earlier if log.by_position else int64s(log.time)[later] - int64s(log.time)[earlier]


@step
def _count_close_pairs(log: Record, customer: int, first: int, stop: int) -> None:
    pairs, rank = int64s(log.close_pairs + 8 * len(GAPS) * customer), int32s(log.rank)
    for level in range(len(GAPS)):
        pairs[level] = 0
    for event in range(first, stop):
        later = event + 1 if rank[event] > (rank[event - 1] if event > first else 0) else stop
        while later < stop and rank[later] - rank[event] <= GAPS[-1]:
            if apart(log, event, later) > min(log.max_gap, log.max_window):
                break
            counts = rank[later] > rank[later - 1] and apart(log, event, later) >= log.min_gap
            for level in range(len(GAPS)):
                pairs[level] += counts & (rank[later] - rank[event] <= GAPS[level])
            later += 1


@kernel(int64, int64, reads(int32), int64, int64, int64)
def copy_histories(address: int, blocks: int, number: np.ndarray, first: int, stop: int, entry: int) -> None:
    """Fill in some customers from their origins, from `entry` on. `number` has the item of each id."""
    log = remainder_at(address, 0)
    items, opening = int32s(log.item), entry
    for customer in range(first, stop):
        origin = int64s(log.origin)[customer]
        block, place = block_at(blocks, origin >> 32), origin & 0xFFFFFFFF
        source, size = history_span(block, place)
        begin = event = int32s(log.first_event)[customer]
        for i in range(size):
            item, at = number[np.uint32(int32s(source)[i] >> SLOT_SHIFT)], entry + i
            if int32s(source)[i] & STARTS_GROUP:
                event, opening = event + 1, at
            int32s(log.first_entry)[event] = at + 1
            while at > opening and items[at - 1] > item:  # a store has the items of --ends-with last
                items[at], at = items[at - 1], at - 1
            items[at] = item
        entry += size
        times = int64s(block.times + 8 * int32s(block.event_start)[place])
        for i in range(event - begin):
            int32s(log.owner)[begin + i], int32s(log.rank)[begin + i] = customer, i + 1
            int64s(log.time)[begin + i] = times[i] * block.time_factor
        if log.timed:
            _count_close_pairs(log, customer, begin, event)


@kernel(int64, int64, int64, writes(int64), int64)
def list_events(address: int, first: int, stop: int, cursors: np.ndarray, write: int) -> None:
    """Move each item's cursor on for each of these events that has it. With `write`, list the event there."""
    log = remainder_at(address, 0)
    items, first_entry, lists = int32s(log.item), int32s(log.first_entry), int32s(log.lists)
    event = first
    for entry in range(first_entry[first], first_entry[stop]):
        item = np.uint32(items[entry])
        if write:
            lists[cursors[item]] = event
            event += entry + 1 == first_entry[event + 1]
        cursors[item] += 1


@kernel(int64, int64, reads(int32, 2), int64)
def take_item(address: int, item: int, found: np.ndarray, column: int) -> None:
    """Take an item out of the events of one step of some occurrences."""
    log = remainder_at(address, 0)
    events, items = int32s(log.lists + 4 * int64s(log.list_start)[item]), int32s(log.item)
    for row in range(len(found)):
        entry = int32s(log.first_entry)[found[row, column]]
        while items[entry] != item:
            entry += 1
        items[entry] = log.items
    kept = row = 0
    for place in range(int64s(log.list_size)[item]):
        taken = row < len(found) and events[place] == found[row, column]
        events[kept] = events[place]
        kept, row = kept + (not taken), row + taken
    int64s(log.list_size)[item] = kept


@kernel(int64, reads(int32, 2), writes(int64))
def close_up(address: int, found: np.ndarray, spans: np.ndarray) -> int:
    """Rank anew the events of the taken occurrences' customers, and count those. Time each occurrence."""
    log = remainder_at(address, 0)
    first_entry, customers, stop = int32s(log.first_entry), 0, 0
    for row in range(len(found)):
        spans[row] = int64s(log.time)[found[row, -1]] - int64s(log.time)[found[row, 0]]
        if found[row, 0] >= stop:
            customer, remaining = int32s(log.owner)[found[row, 0]], 0
            first, stop = int32s(log.first_event)[customer], int32s(log.first_event)[customer + 1]
            before = int32s(log.rank)[stop - 1]
            for event in range(first, stop):
                entry = first_entry[event]
                while entry + 1 < first_entry[event + 1] and int32s(log.item)[entry] == log.items:
                    entry += 1
                remaining += int32s(log.item)[entry] != log.items
                int32s(log.rank)[event] = remaining
            # Without a minimum gap, the pairs can't rise. So after a small change, the old count serves.
            if log.timed and (log.min_gap or 32 * (before - remaining) > before):
                _count_close_pairs(log, customer, first, stop)
            customers += 1
    return customers
