"""From histories to a block's arrays, and back."""

import numpy as np
from numba import int32, int64, uint8, uint32

from parspade.kernels.common.block_access import (
    checksum,
    entries_intact,
    find_idlist,
    history_span,
    times_intact,
)
from parspade.kernels.common.pointers import address_of, int32s, int64s, prefetch, uint32s
from parspade.kernels.common.records import Record, block_at
from parspade.kernels.declarations import inline, kernel, reads, writes
from parspade.model.layouts import (
    ENTRY_PADDING,
    FIRST,
    HISTORY_SHIFT,
    LAST_POSITION,
    POSITION_BITS,
    SLOT_SHIFT,
    STARTS_GROUP,
    STARTS_HISTORY,
)


@kernel(
    reads(int64),
    reads(int64),
    reads(int32),
    reads(uint8),
    reads(int32),
    writes(int32),
    *[writes(uint32)] * 2,
    writes(int32),
    writes(int64),
    writes(int32),
)
def encode_histories(
    start: np.ndarray,
    time: np.ndarray,
    item: np.ndarray,
    opens_event: np.ndarray,
    id_of_item: np.ndarray,
    last_history: np.ndarray,
    histories: np.ndarray,
    time_checks: np.ndarray,
    entries: np.ndarray,
    times: np.ndarray,
    event_start: np.ndarray,
) -> None:
    """Write a block's by-customer arrays. `last_history` is -1 for each item id; `times` has one to spare.

    `opens_event` is empty unless events may share a time.
    """
    events, stepped = 0, len(opens_event) > 0
    for history in range(len(start) - 1):
        first, stop, first_event = start[history], start[history + 1], events
        encoded, previous = int32s(address_of(entries) + 4 * ENTRY_PADDING), 0
        for i in range(first, stop):
            item_id, now = np.uint32(id_of_item[np.uint32(item[np.uint64(i)])]), time[np.uint64(i)]
            new_event = (i == first) | (now != previous) | (stepped and opens_event[i] != 0)
            times[np.uint64(events)] = previous = now
            events += new_event
            flags = STARTS_GROUP * new_event | STARTS_HISTORY * (i == first)
            encoded[i] = np.int64(item_id) << SLOT_SHIFT | flags | (last_history[item_id] != history)
            last_history[item_id] = history
        histories[2 * history], event_start[history] = ENTRY_PADDING + first, first_event
        histories[2 * history + 1] = checksum(
            address_of(entries) + 4 * (ENTRY_PADDING + first), stop - first, history
        )
        time_checks[history] = checksum(
            address_of(times) + 8 * first_event, 2 * (events - first_event), history
        )
    last = len(start) - 1
    histories[2 * last], histories[2 * last + 1], event_start[last] = ENTRY_PADDING + start[last], 0, events


@kernel(reads(int64), reads(int32), reads(uint8), writes(int64), writes(uint32), writes(uint32))
def index_histories(
    start: np.ndarray,
    entries: np.ndarray,
    indexed: np.ndarray,
    ends: np.ndarray,
    idlists: np.ndarray,
    checks: np.ndarray,
) -> None:
    """Write each item id's idlist. `ends` is zeros, and becomes where each list ends.

    If `indexed` isn't empty, only the entries that it flags are listed.
    """
    encoded, listed = int32s(address_of(entries)), int32s(address_of(idlists))
    cursors = int64s(address_of(ends))
    everything = len(indexed) == 0
    for i in range(len(entries)):
        cursors[encoded[i] >> SLOT_SHIFT] += encoded[i] & FIRST & (everything or indexed[i])
    total = 0
    for item_id in range(len(ends)):
        total, cursors[item_id] = total + cursors[item_id], total
    for history in range(len(start) - 1):
        event = -1
        for i in range(start[history], start[history + 1]):
            entry = encoded[i]
            event = min(event + (entry & STARTS_GROUP != 0), LAST_POSITION)
            if everything or indexed[i]:
                # The first occurrence makes the element, and each later one moves its last position.
                cursor = cursors[entry >> SLOT_SHIFT] + (entry & FIRST)
                cursors[entry >> SLOT_SHIFT] = cursor
                if entry & FIRST:
                    listed[cursor - 1] = history << HISTORY_SHIFT | event << POSITION_BITS | event
                else:
                    listed[cursor - 1] = listed[cursor - 1] & ~LAST_POSITION | event
    for item_id in range(len(ends)):
        first = ends[item_id - 1] if item_id else 0
        checks[item_id] = checksum(address_of(idlists) + 4 * first, ends[item_id] - first, item_id)


@inline
def _prefetch_ahead(block: Record, histories: np.ndarray, i: int) -> None:
    far, near = histories[min(i + 16, len(histories) - 1)], histories[min(i + 8, len(histories) - 1)]
    prefetch(block.histories + 8 * far)
    prefetch(block.event_start + 4 * far)
    prefetch(block.time_checks + 4 * far)
    entries, times = history_span(block, near)[0], block.times + 8 * int32s(block.event_start)[near]
    for offset in (0, 64, 127):
        prefetch(entries + offset)
        prefetch(times + offset)


@kernel(int64, reads(int32), writes(int64))
def measure_histories(block_address: int, histories: np.ndarray, sizes: np.ndarray) -> bool:
    """Find the number of entries of some histories. False if one is damaged."""
    block = block_at(block_address, 0)
    for i in range(len(histories)):
        _prefetch_ahead(block, histories, i)
        if not (block.trusted or (entries_intact(block, histories[i]) and times_intact(block, histories[i]))):
            return False
        sizes[i] = history_span(block, histories[i])[1]
    return True


@kernel(int64, reads(int32), reads(int64), reads(int32), writes(int64), writes(int32))
def decode_histories(
    block_address: int,
    histories: np.ndarray,
    targets: np.ndarray,
    item_of_id: np.ndarray,
    time: np.ndarray,
    item: np.ndarray,
) -> None:
    """Write the histories of measured histories, each from its target on."""
    block = block_at(block_address, 0)
    for i in range(len(histories)):
        _prefetch_ahead(block, histories, i)
        address, size = history_span(block, histories[i])
        entries, event = int32s(address), int32s(block.event_start)[histories[i]] - 1
        for j in range(size):
            event += entries[j] & STARTS_GROUP != 0
            time[targets[i] + j] = int64s(block.times)[event] * block.time_factor
            item[targets[i] + j] = item_of_id[entries[j] >> SLOT_SHIFT]


@kernel(int64, reads(int32), writes(int32))
def count_items_in_histories(block_address: int, item_ids: np.ndarray, counts: np.ndarray) -> bool:
    """Add to each history's count the number of these items that it has. False on damage."""
    for item_id in item_ids:
        address, size = find_idlist(block_at(block_address, 0), item_id)
        if size < 0:
            return False
        for i in range(size):
            counts[uint32s(address)[i] >> HISTORY_SHIFT] += 1
    return True
