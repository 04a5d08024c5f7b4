"""From a checked block to its part of the stream's arrays. See search/stream.py."""

import numpy as np
from numba import int32, int64

from parspade.kernels.common.block_access import exceeds, history_span
from parspade.kernels.common.holders import SLOT_MASK
from parspade.kernels.common.pointers import int32s, int64s, prefetch
from parspade.kernels.common.records import Record, block_at
from parspade.kernels.declarations import inline, kernel, reads, writes
from parspade.kernels.stream.layout import START_BYTES, reach_at, start_at
from parspade.model.layouts import FIRST, SLOT_SHIFT, STARTS_GROUP


@kernel(int64, reads(int32), int64, writes(int64))
def count_entries(block_address: int, histories: np.ndarray, repeats: int, counts: np.ndarray) -> None:
    """Add up each item id's entries. Without `repeats`, only the first of each history counts."""
    for history in histories:
        address, size = history_span(block_at(block_address, 0), history)
        for i in range(size):
            counts[np.uint32(int32s(address)[i]) >> SLOT_SHIFT] += int32s(address)[i] & FIRST | repeats


@inline
def _within(entries: Record, times: int, at: int, event: int, now: int, span: int) -> tuple[int, int]:
    """Move an entry and its event on to the first that is at most `span` before the event `now`."""
    while exceeds(int64s(times)[now], int64s(times)[event], span) if times else now - event > span:
        at += 1
        event += entries[at] & STARTS_GROUP != 0
    return at, event


@kernel(int64, reads(int32), reads(int64), writes(int64), *[int64] * 4)
def fill_stream(
    block_address: int,
    histories: np.ndarray,
    gaps: np.ndarray,
    cursors: np.ndarray,
    base: int,
    cells: int,
    reaches: int,
    anchors: int,
) -> None:
    """Write histories from position `base` on. `cursors` has the place of each item id's next anchor."""
    block, by_position = block_at(block_address, 0), gaps[3]
    factor = 1 if by_position else block.time_factor
    too_near, max_gap, max_window = (gaps[0] - 1) // factor, gaps[1] // factor, gaps[2] // factor
    for history in histories:
        address, size = history_span(block, history)
        entries, times = int32s(address), 0
        if not by_position:
            times = block.times + 8 * int32s(block.event_start)[history]
        group = event = low = low_event = far = far_event = near = near_event = 0
        while group < size:
            stop = group + 1
            while stop < size and not entries[stop] & STARTS_GROUP:
                stop += 1
            low, low_event = _within(entries, times, low, low_event, event, max_window)
            if reaches:
                far, far_event = _within(entries, times, far, far_event, event, max_gap)
                if too_near >= 0:
                    near, near_event = _within(entries, times, near, near_event, event, too_near)
            for at in range(group, stop):
                item_id = np.uint32(entries[at]) >> SLOT_SHIFT
                int32s(cells)[base + at] = entries[at] & (SLOT_MASK | STARTS_GROUP)
                anchor = start_at(anchors, cursors[item_id])
                anchor.position, anchor.low, anchor.after = base + at, base + low, base + stop
                prefetch(anchors + START_BYTES * cursors[item_id] + 64)
                cursors[item_id] += 1
                if reaches:
                    reach = reach_at(reaches, base + at)
                    reach.far, reach.near = base + far, base + (near if too_near >= 0 else group)
            group, event = stop, event + 1
        base += size
