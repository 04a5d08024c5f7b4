"""The dense kernel, for a class of at most 64 members and every class below it.

Each member becomes a symbol, and the class's histories become one table that all of those classes share.
For each entry it holds the set of symbols that come before it, as a 64-bit word. A pattern's idlist
is then one position per history, and adding up those words' bits counts all of its candidates.
"""

import numpy as np

from parspade.kernels.common.pointers import int32s, int64s, prefetch, record_reader, uint8s, zero
from parspade.kernels.common.records import Record, has_room, histories_in, take
from parspade.kernels.common.vectors import equal_bytes, highest_bit
from parspade.kernels.declarations import inline, step
from parspade.kernels.walk.bitsets import MOST_COUNTED, count_bits, keep_where_bit
from parspade.model.layouts import (
    ADDRESS,
    FIRST,
    JOIN_SHIFT,
    PADDING,
    PLUS_MASK,
    SLOT_SHIFT,
    STARTS_GROUP,
    STARTS_HISTORY,
)

MAX_SYMBOLS = 64

TALLY_BYTES = 576
_AHEAD, _CACHED_ENTRIES = 12, 200_000

# After the tallies, arrays with an element per entry. The last four exist only if a group has several.
TABLE = np.dtype(
    [
        ("tallies", ADDRESS),  # of the latest member: two times TALLY_BYTES, for the two joins
        ("is_large", np.int64),  # so that its entries must be asked for ahead
        ("symbols", ADDRESS),  # uint8
        ("before", ADDRESS),  # int64: the `x -> suffix` symbols in earlier groups of the history
        ("beside", ADDRESS),  # int64: the symbols of its group
        ("ever_beside", ADDRESS),  # int64: those of all groups so far in the history that have its symbol
        ("group", ADDRESS),  # int32: where its group starts
        ("earlier", ADDRESS),  # int32: the previous entry of the history with its symbol, or -1
    ]
)
TABLE_BYTES = TABLE.itemsize
table_at = record_reader(TABLE)


@inline
def _take_histories(walk: Record, frame: Record, histories: int) -> None:
    """Room for each history's position and bitsets. Zeros follow the bitsets, to fill the last vector."""
    frame.histories = histories
    frame.positions = take(walk, 4 * histories + PADDING)
    frame.before = take(walk, 8 * histories + PADDING)
    zero(frame.before + 8 * histories, PADDING)
    if frame.baskets:
        frame.beside = take(walk, 8 * histories + PADDING)
        zero(frame.beside + 8 * histories, PADDING)


@step
def _index_groups(walk: Record, table: Record, address: int, size: int) -> None:
    table.beside, table.group = take(walk, 8 * size), take(walk, 4 * size + 4)
    table.earlier, table.ever_beside = take(walk, 4 * size), take(walk, 8 * size + 8) + 8
    entries, latest = int32s(address), int64s(walk.scratch.cursors)
    beside, group, earlier = int64s(table.beside), int32s(table.group), int32s(table.earlier)
    start = 0
    for i in range(size):
        entry = entries[i]
        start = max(start, i * (entry & STARTS_GROUP != 0))
        group[i] = start
        earlier[i] = latest[entry >> SLOT_SHIFT] | -(entry & FIRST)
        latest[entry >> SLOT_SHIFT] = i
        beside[i] = 0
        beside[start] |= 1 << (entry >> SLOT_SHIFT)
    group[size] = size
    ever_beside = int64s(table.ever_beside)
    ever_beside[-1] = 0
    for i in range(size):
        beside[i] = beside[group[i]]
        ever_beside[i] = beside[i] | ever_beside[earlier[i]]


@step
def index_dense(walk: Record, child: Record, size: int, most_histories: int) -> None:
    """Build the table from the child's histories. Each history's first position is its end."""
    if not has_room(walk, 33 * size + 20 * most_histories + 2 * TALLY_BYTES):
        return
    child.table, child.event_bits = take(walk, TABLE_BYTES), 0
    table = table_at(child.table, 0)
    table.tallies, table.is_large = take(walk, 2 * TALLY_BYTES), size > _CACHED_ENTRIES
    table.symbols, table.before = take(walk, size), take(walk, 8 * size)
    _take_histories(walk, child, most_histories)
    entries, symbols, before = int32s(child.cells), uint8s(table.symbols), int64s(table.before)
    ends, history_symbols = int32s(child.positions), int64s(child.before)
    sequels = -1 if child.sequels == MAX_SYMBOLS else (1 << child.sequels) - 1
    history, seen, earlier = -1, 0, 0
    for i in range(size):
        entry = entries[i]
        new_history, new_group = entry & STARTS_HISTORY != 0, entry & STARTS_GROUP != 0
        history += new_history
        # Without branches: a new history clears `seen`, and a new group copies it to `earlier`.
        seen &= new_history - 1
        earlier ^= (earlier ^ seen) & -np.int64(new_group)
        symbols[i], before[i] = entry >> SLOT_SHIFT, earlier & sequels
        seen |= 1 << (entry >> SLOT_SHIFT)
        ends[history], history_symbols[history] = i + 1, seen
    child.histories = history + 1
    zero(child.before + 8 * child.histories, PADDING)
    if child.baskets:
        _index_groups(walk, table, child.cells, size)


@inline
def _latest_before(symbols: int, stop: int, symbol: int) -> int:
    while True:
        stop -= 64
        found = equal_bytes(symbols + stop, symbol)
        if found:
            return stop + highest_bit(found)


@inline
def _prefetch_before(table: Record, position: int, links: int, bitsets: int) -> None:
    prefetch(table.symbols + position - 64)
    prefetch(table.symbols + position)
    prefetch(links + 4 * position)
    prefetch(table.before + 8 * position - 16)
    prefetch(bitsets + 8 * position - 16)


@step
def _advance_in_baskets(child: Record, symbol: int, joined: bool) -> None:
    """Move each position to the latest group that holds the whole first event, and see what joins it."""
    table, wanted = table_at(child.table, 0), child.event_bits
    symbols, before, beside = table.symbols, int64s(table.before), int64s(table.beside)
    group, earlier, ever_beside = int32s(table.group), int32s(table.earlier), int64s(table.ever_beside)
    positions, history_before, history_beside = (
        int32s(child.positions),
        int64s(child.before),
        int64s(child.beside),
    )
    asked_until = child.histories - _AHEAD if table.is_large else 0
    for history in range(0 if joined else child.histories):
        if history < asked_until:
            _prefetch_before(table, positions[history + _AHEAD], table.group, table.ever_beside)
        position = _latest_before(symbols, group[positions[history]], symbol)
        positions[history], history_before[history], history_beside[history] = (
            position,
            before[position],
            ever_beside[position],
        )
    for history in range(child.histories if joined else 0):
        if history < asked_until:
            _prefetch_before(table, positions[history + _AHEAD], table.earlier, table.beside)
        position = _latest_before(symbols, positions[history], symbol)
        while beside[position] & wanted != wanted:
            position = earlier[position]
        positions[history], history_before[history] = position, before[position]
        together = 0
        while position >= 0:
            together |= beside[position] if beside[position] & wanted == wanted else 0
            position = earlier[position]
        history_beside[history] = together


@inline
def tally_place(symbol: int) -> int:
    """Where a symbol's tally is: the counts of bits come transposed."""
    return (symbol & 7) << 3 | symbol >> 3


@inline
def _tally(bitsets: int, plus: int, histories: int, tallies: int) -> None:
    """Count into 64 int32, and those that subtract into the next 64. Each count overwrites the last."""
    counts, totals = tallies + 512, int32s(tallies)
    count_bits(bitsets, min(histories, MOST_COUNTED), counts)
    for i in range(64):
        totals[i] = uint8s(counts)[i]
    for start in range(MOST_COUNTED, histories, MOST_COUNTED):
        _add_counts(bitsets + 8 * start, min(histories - start, MOST_COUNTED), counts, tallies)
    if plus < histories:
        zero(tallies + 256, 256)
        for start in range(plus, histories, MOST_COUNTED):
            _add_counts(bitsets + 8 * start, min(histories - start, MOST_COUNTED), counts, tallies + 256)


@step
def _add_counts(bitsets: int, count: int, counts: int, totals: int) -> None:
    count_bits(bitsets, count, counts)
    for i in range(64):
        int32s(totals)[i] += uint8s(counts)[i]


@step
def select_dense(walk: Record, frame: Record, member: Record, child: Record) -> None:
    """Give the child the histories that have the member."""
    histories, symbol = histories_in(member.tally), np.int64(member.slot)
    if not has_room(walk, 20 * histories):
        return
    # Where the table was built, both join types are symbols to find from the history's end.
    joined = member.key >> JOIN_SHIFT != 0 and frame.event_bits != 0
    child.table, child.baskets = frame.table, frame.baskets
    child.event_bits = (frame.event_bits if joined else 0) | 1 << symbol
    _take_histories(walk, child, histories)

    source, bitsets, target = frame.positions, frame.beside if joined else frame.before, child.positions
    for history in range(0, frame.histories, 16):
        target += 4 * keep_where_bit(source + 4 * history, bitsets + 8 * history, symbol, target)
    walk.task.work += frame.histories // 4


@step
def count_dense(walk: Record, member: Record, child: Record) -> None:
    """Move the child's positions to the member, and tally its candidates."""
    histories, symbol, table = child.histories, np.int64(member.slot), table_at(child.table, 0)
    if child.baskets:
        _advance_in_baskets(child, symbol, child.event_bits != 1 << symbol)
        _tally(child.beside, member.tally & PLUS_MASK, histories, table.tallies + TALLY_BYTES)
    else:
        symbols, before = table.symbols, int64s(table.before)
        positions, history_before = int32s(child.positions), int64s(child.before)
        # In two loops, so that many loads from the table are under way at once.
        for history in range(histories):
            positions[history] = _latest_before(symbols, positions[history], symbol)
        for history in range(histories):
            history_before[history] = before[positions[history]]
    _tally(child.before, member.tally & PLUS_MASK, histories, table.tallies)
    walk.task.work += histories * (5 if child.baskets else 3)
