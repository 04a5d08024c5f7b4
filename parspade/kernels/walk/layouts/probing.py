"""Keeping a few very long histories, such as crawlers', out of the timeline.

Each adds at most 1 to a support. So the other histories are counted first, and the long ones are asked,
through their indexes, only about the candidates that could then reach the floor. For the rest, that 1 goes
into the ceiling.
"""

import numpy as np

from parspade.kernels.common.block_access import history_span, times_intact
from parspade.kernels.common.pointers import int32s, int64s, record_reader
from parspade.kernels.common.records import Record, block_at, guide_at, has_room, must_stop, take
from parspade.kernels.common.sorting import soon_from
from parspade.kernels.declarations import inline, step
from parspade.kernels.walk.candidates import cell_of_key
from parspade.kernels.walk.layouts.history_index import index_at, index_of, listing, take_for_good
from parspade.kernels.walk.layouts.projection import cell_of
from parspade.kernels.walk.layouts.timeline import events_of, exceeds, time_of
from parspade.kernels.walk.needs import damaged, source_at
from parspade.model.layouts import ADDRESS, SLOT_SHIFT

_MOST_PROBED = 32

# Event numbers, for each event of a long history. What can go before it is `far:near`, and `low` is the first
# in its window. From `apart` on, an event's reach no longer touches this one's.
REACH = np.dtype([("far", np.int32), ("near", np.int32), ("low", np.int32), ("apart", np.int32)])
# A long history that has some pattern. Each start is an int32 event, with the `low` of its earliest end.
HOLDER = np.dtype(
    [
        ("index", ADDRESS),
        ("shift", np.int64),
        ("baskets", np.int64),
        ("starts", ADDRESS),
        ("lows", ADDRESS),
        ("count", np.int64),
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
    first, events = events_of(block, history)
    index.reaches = take_for_good(walk, _REACH_BYTES * events)
    if must_stop(walk):
        return
    far = near = low = joined = 0
    for event in range(events):
        time, reach = time_of(walk, block, first, event), _reach_at(index.reaches, event)
        while exceeds(time, time_of(walk, block, first, far), walk.rules.max_gap):
            far += 1
        while exceeds(time, time_of(walk, block, first, low), walk.rules.max_window):
            low += 1
        while near < event and (
            walk.rules.min_gap == 0
            or exceeds(time, time_of(walk, block, first, near), walk.rules.min_gap - 1)
        ):
            near += 1
        reach.far, reach.near, reach.low, reach.apart = far, near, low, events
        while joined < event and _reach_at(index.reaches, joined).near < far:
            _reach_at(index.reaches, joined).apart, joined = event, joined + 1


@step
def set_long_histories_apart(walk: Record, probed: Record, member: Record, sources: int) -> None:
    """Move them from the sources to `probed`, with the starts of the class's item."""
    least, probed.count, probed.plus = _least_long(walk, sources), 0, 0
    probed.holders = take(walk, _HOLDER_BYTES * _MOST_PROBED if least else 0)
    for number in range(walk.data.block_count if least else 0):
        source, kept = source_at(sources, 2 * number), 0
        block, histories = block_at(source.block, 0), int32s(source.histories)
        for i in range(source.count):
            history, size = histories[i], history_span(block, histories[i])[1]
            if size < least:
                histories[kept], kept = history, kept + 1
                continue
            address = index_of(walk, block, histories[i])
            if address and index_at(address, 0).reaches == 0:
                _work_out_reaches(walk, index_at(address, 0), block, history)
            if must_stop(walk):
                return
            index, holder = index_at(address, 0), _holder_at(probed.holders, probed.count)
            start, stop = listing(index, member.slot)
            holder.index, holder.shift, holder.baskets = (
                address,
                block.shift,
                size > events_of(block, history)[1],
            )
            holder.starts, holder.count, holder.lows = (
                index.events + 4 * start,
                stop - start,
                take(walk, 4 * (stop - start)),
            )
            if must_stop(walk):
                return
            for j in range(holder.count):
                int32s(holder.lows)[j] = _reach_at(index.reaches, int32s(holder.starts)[j]).low
            probed.count, probed.plus = probed.count + 1, probed.plus + (block.shift == 0)
        source.count = kept


@step
def _follow(walk: Record, holder: Record, cell: int, starts: int, lows: int) -> int:
    """Write the starts of a candidate in a holder, and count them. Without `starts`, stop at the first."""
    index, joined = index_at(holder.index, 0), cell >= walk.scratch.width
    at, stop = listing(index, cell - walk.scratch.width * joined)
    events, outer, i, count = int32s(index.events), int32s(holder.starts), 0, 0
    while at < stop and i < holder.count:
        walk.task.work += 5
        event, reach, low = events[at], _reach_at(index.reaches, outer[i]), int32s(holder.lows)[i]
        first, last = max(low, reach.far), reach.near
        if joined:
            first, last = outer[i], outer[i] + 1
        if event < first:
            at = soon_from(events, at + 1, stop, first)
        elif event >= last:
            i = soon_from(outer, i + 1, holder.count, event + 1 - joined)
        elif starts == 0:
            return 1
        else:
            # Unless an item can join it, a start is of no use between two whose reaches touch.
            if not holder.baskets and count > 1 and int32s(lows)[count - 2] == low:
                count -= event < _reach_at(index.reaches, int32s(starts)[count - 2]).apart
            int32s(starts)[count], int32s(lows)[count], count, at = event, low, count + 1, at + 1
            if not holder.baskets:
                apart = min(last, _reach_at(index.reaches, event).apart)
                at = max(at, soon_from(events, at, stop, apart) - 1)
    return count


@step
def _narrow(walk: Record, outer: Record, probed: Record, cell: int) -> None:
    """Of the outer pattern's holders, keep those that have this member."""
    probed.holders = take(walk, _HOLDER_BYTES * outer.count)
    for i in range(outer.count):
        holder = _holder_at(outer.holders, i)
        start, stop = listing(index_at(holder.index, 0), cell % walk.scratch.width)
        lows = take(walk, 4 * (stop - start))
        if not has_room(walk, 4 * (stop - start)):
            return
        own = _holder_at(probed.holders, probed.count)
        own.index, own.shift, own.baskets, own.lows = holder.index, holder.shift, holder.baskets, lows
        own.count = _follow(walk, holder, cell, walk.arena.top, lows)
        own.starts = take(walk, 4 * own.count)
        probed.count, probed.plus = (
            probed.count + (own.count > 0),
            probed.plus + (own.count > 0 and own.shift == 0),
        )


@inline
def _tally(walk: Record, probed: Record, cell: int) -> int:
    tally = 0
    for i in range(probed.count):
        holder = _holder_at(probed.holders, i)
        tally += _follow(walk, holder, cell, 0, 0) << holder.shift
    return tally


@step
def probe(
    walk: Record, frame: Record, member: Record, outer_address: int, address: int, cells: int, count: int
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
    if frame.parent:
        _narrow(walk, outer, probed, cell_of(walk, member))
    else:
        probed.holders, probed.count, probed.plus = outer.holders, outer.count, outer.plus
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
