"""Keeping a few very long histories, such as crawlers', out of the timeline.

Each adds at most 1 to a support. So the other histories are counted first, and the long ones are asked,
through their indexes, only about the candidates that could then reach the floor. For the rest, that 1 goes
into the ceiling.
"""

import numpy as np

from parspade.kernels.common.block_access import exceeds, history_span, times_intact
from parspade.kernels.common.pointers import int32s, int64s, record_reader
from parspade.kernels.common.records import Record, block_at, guide_at, has_room, must_stop, take
from parspade.kernels.common.sorting import soon_from
from parspade.kernels.declarations import inline, step
from parspade.kernels.timed.timeline import events_of, time_of
from parspade.kernels.walk.candidates import cell_of_key
from parspade.kernels.walk.layouts.history_index import index_at, index_of, listing, take_for_good
from parspade.kernels.walk.layouts.projection import cell_of
from parspade.kernels.walk.needs import damaged, source_at
from parspade.model.layouts import ADDRESS, SLOT_SHIFT
from parspade.model.settings import NO_GAP_LIMIT

_MOST_PROBED = 32

# For each element of an index's listings, in event numbers. What can go before it is `far:near`, and `low` is
# the first in its window. Up to element `run`, the item's reaches touch, so that they can count as one.
REACH = np.dtype([("far", np.int32), ("near", np.int32), ("low", np.int32), ("run", np.int32)])
# A long history that has some pattern. The last four are int32 by start, with `far:near` cut to its window.
HOLDER = np.dtype(
    [
        ("index", ADDRESS),
        ("shift", np.int64),
        (
            "merges",
            np.int64,
        ),  # whether starts may count as one: without baskets and a window
        ("count", np.int64),
        ("events", ADDRESS),
        ("fars", ADDRESS),
        ("nears", ADDRESS),
        ("lows", ADDRESS),
    ]
)
PROBED = np.dtype([("holders", ADDRESS), ("count", np.int64), ("plus", np.int64)])
_REACH_BYTES, _HOLDER_BYTES, PROBED_BYTES = REACH.itemsize, HOLDER.itemsize, PROBED.itemsize
_reach_at, _holder_at, probed_at = record_reader(REACH), record_reader(HOLDER), record_reader(PROBED)


@step
def _least_long(walk: Record, sources: int) -> int:
    """The size from which histories are probed, or 0. They must be few, and each must outweigh all the short
    ones of a pattern that is just frequent."""
    least, too_many = walk.rules.long_history, walk.rules.min_count if walk.rules.gains else walk.rules.floor
    while True:
        short = long = plus = total = squares = 0
        for number in range(walk.data.block_count):
            source = source_at(sources, 2 * number)
            block = block_at(source.block, 0)
            for i in range(source.count):
                size = history_span(block, int32s(source.histories)[i])[1]
                if size < least:
                    short, total, squares = short + 1, total + size, squares + size * size
                else:
                    long, plus = long + 1, plus + (block.shift == 0)
        # A pattern's customers are the longer ones. Tests lower `long_history`, and this with it.
        heavy = min(walk.rules.min_count, short) * (squares // max(total, 1)) * walk.rules.long_history >> 9
        if long == 0 or (least >= heavy and long <= _MOST_PROBED and plus < too_many):
            return least if long else 0
        least = max(2 * least, heavy)


@step
def _work_out_reaches(walk: Record, index: Record, block: Record, history: int) -> None:
    if not (block.trusted or times_intact(block, history)):
        damaged(walk, block)
        return
    (first, events), size = events_of(block, history), history_span(block, history)[1]
    index.reaches = take_for_good(walk, _REACH_BYTES * size)
    if not has_room(walk, _REACH_BYTES * events):
        return
    far = near = low = 0
    for event in range(events):
        time, reach = time_of(walk, block, first, event), _reach_at(walk.arena.top, event)
        while exceeds(time, time_of(walk, block, first, far), walk.rules.max_gap):
            far += 1
        while exceeds(time, time_of(walk, block, first, low), walk.rules.max_window):
            low += 1
        while near < event and time - time_of(walk, block, first, near) >= walk.rules.min_gap:
            near += 1
        reach.far, reach.near, reach.low = far, near, low
    for i in range(size - 1, -1, -1):
        reach, known = _reach_at(index.reaches, i), _reach_at(walk.arena.top, int32s(index.events)[i])
        later = _reach_at(index.reaches, min(i + 1, size - 1))
        reach.far, reach.near, reach.low, reach.run = known.far, known.near, known.low, i
        reach.run = later.run if later.far <= reach.near else i  # readers stop at the listing's end


@step
def set_long_histories_apart(walk: Record, probed: Record, sources: int) -> None:
    """Move them from the sources to `probed`, as holders of the empty pattern, which reaches everything."""
    least, probed.count, probed.plus = _least_long(walk, sources), 0, 0
    probed.holders, bounds = take(walk, _HOLDER_BYTES * _MOST_PROBED if least else 0), take(walk, 8)
    if must_stop(walk):
        return
    int32s(bounds)[0], int32s(bounds)[1] = -1, 2**31 - 1
    for number in range(walk.data.block_count if least else 0):
        source, kept = source_at(sources, 2 * number), 0
        block, histories = block_at(source.block, 0), int32s(source.histories)
        for i in range(source.count):
            history, size = histories[i], history_span(block, histories[i])[1]
            if size < least:
                histories[kept], kept = history, kept + 1
                continue
            holder = _holder_at(probed.holders, probed.count)
            holder.index, holder.shift, holder.count = index_of(walk, block, history), block.shift, 1
            if holder.index and index_at(holder.index, 0).reaches == 0:
                _work_out_reaches(walk, index_at(holder.index, 0), block, history)
            if must_stop(walk):
                return
            holder.merges = size == events_of(block, history)[1] and walk.rules.max_window == NO_GAP_LIMIT
            holder.fars, holder.nears, holder.lows = bounds, bounds + 4, bounds
            probed.count, probed.plus = probed.count + 1, probed.plus + (block.shift == 0)
        source.count = kept


@step
def _follow(walk: Record, holder: Record, cell: int, target: int) -> int:
    """Write a candidate's starts to the holder at `target`, and count them. Without one, stop at 1."""
    index, joined = index_at(holder.index, 0), cell >= walk.scratch.width
    at, stop = listing(index, cell - walk.scratch.width * joined)
    # An item that joins a start must be in that very event.
    firsts, lasts = (
        int32s(holder.events if joined else holder.fars),
        int32s(holder.events if joined else holder.nears),
    )
    events, own, i, count, steps = int32s(index.events), _holder_at(target, 0), 0, 0, 0
    while at < stop and i < holder.count:
        event, steps = events[at], steps + 1
        if event < firsts[i]:
            at = soon_from(events, at + 1, stop, firsts[i])
        elif event >= lasts[i] + joined:
            i = soon_from(lasts, i + 1, holder.count, event + 1 - joined)
        elif target == 0:
            count = 1
            break
        else:
            reach, last, low = _reach_at(index.reaches, at), at, int32s(holder.lows)[i]
            if holder.merges:
                last = min(reach.run, stop - 1)
                last = last if events[last] < lasts[i] else soon_from(events, at + 1, last, lasts[i]) - 1
            low = reach.low if low < 0 else low
            if not (holder.merges and count and reach.far <= int32s(own.nears)[count - 1]):
                int32s(own.events)[count], int32s(own.fars)[count] = event, max(reach.far, low)
                int32s(own.lows)[count], count = low, count + 1
            int32s(own.nears)[count - 1], at = _reach_at(index.reaches, last).near, last + 1
    walk.task.work += 5 * steps
    return count


@step
def _narrow(walk: Record, outer: Record, probed: Record, cell: int) -> None:
    """Of the outer pattern's holders, keep those that have this member."""
    probed.holders = take(walk, _HOLDER_BYTES * outer.count)
    for i in range(outer.count):
        holder, address = _holder_at(outer.holders, i), probed.holders + _HOLDER_BYTES * probed.count
        start, stop = listing(index_at(holder.index, 0), cell % walk.scratch.width)
        room = 4 * (stop - start)
        lists = take(walk, 4 * room)
        if must_stop(walk):
            return
        own = _holder_at(address, 0)
        own.index, own.shift, own.merges = holder.index, holder.shift, holder.merges
        own.events, own.fars, own.nears, own.lows = lists, lists + room, lists + 2 * room, lists + 3 * room
        own.count = _follow(walk, holder, cell, address)
        probed.count += own.count > 0
        probed.plus += own.count > 0 and own.shift == 0


@inline
def _tally(walk: Record, probed: Record, cell: int) -> int:
    tally = 0
    for i in range(probed.count):
        holder = _holder_at(probed.holders, i)
        tally += _follow(walk, holder, cell, 0) << holder.shift
    return tally


@step
def probe(
    walk: Record, member: Record, outer_address: int, address: int, cells: int, count: int
) -> tuple[int, int]:
    """Add the long histories to the tallies of the member's distinct cells, and note which of them have it.

    Returns the new number of cells, and a bound on the tally of any other.
    """
    outer, probed = probed_at(outer_address, 0), probed_at(address, 0)
    tallies, listed, highest = int64s(walk.scratch.tallies), int32s(cells), 0
    probed.count = probed.plus = 0
    for i in range(count):
        highest = max(highest, tallies[listed[i] >> SLOT_SHIFT])
    if member.guide < 0 and highest + outer.plus < walk.rules.floor:
        return count, highest + outer.plus
    _narrow(walk, outer, probed, cell_of(walk, member))
    if must_stop(walk):
        return count, 0

    # A stored candidate needs its exact tally, however low.
    stamps, first, stop = int64s(walk.scratch.stamps), 0, 0
    stamp = walk.scratch.stamp = walk.scratch.stamp + 1
    if member.guide >= 0 and probed.count:
        first = guide_at(walk.task.guide, member.guide).first_child
        stop = first + guide_at(walk.task.guide, member.guide).children
    for index in range(first, stop):
        cell = cell_of_key(walk, guide_at(walk.task.guide, index).key)
        listed[count], count = cell << SLOT_SHIFT, count + (tallies[cell] == 0)
        tallies[cell] += _tally(walk, probed, cell)
        stamps[cell] = stamp
    for i in range(count if probed.count else 0):
        cell = listed[i] >> SLOT_SHIFT
        if stamps[cell] != stamp:
            matters = not walk.rules.gains and tallies[cell] + probed.plus >= walk.rules.floor
            tallies[cell] += _tally(walk, probed, cell) if matters else probed.plus
    return count, probed.plus
