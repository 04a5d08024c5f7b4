"""The dense layout, for a class of at most 64 members and every class below it.

Each member becomes a symbol, and the class's histories become one table that all of those classes share.
For each entry it holds the set of symbols that come before it, as a 64-bit word. A pattern's idlist
is then one position per history, and adding up those words' bits counts all of its candidates.
"""

import numpy as np

from parspade.kernels.common.pointers import int32s, int64s, prefetch, record_reader, uint8s, zero
from parspade.kernels.common.records import Record, has_room, histories_in, member_at, must_stop, take
from parspade.kernels.common.vectors import equal_bytes, highest_bit
from parspade.kernels.declarations import inline, step
from parspade.kernels.walk.candidates import collect_siblings
from parspade.kernels.walk.layouts.bitsets import MOST_COUNTED, count_bits, keep_where_bit
from parspade.kernels.walk.layouts.projection import are_common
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

_TALLY_BYTES = 9 * MAX_SYMBOLS  # an int64 for each, then a byte to count in
_AHEAD, _CACHED_ENTRIES = 12, 200_000

# After the first two, arrays with an element per entry. The last four exist only if a group has several.
TABLE = np.dtype(
    [
        ("tallies", ADDRESS),  # of the latest member: _TALLY_BYTES for each of the two joins
        ("is_large", np.int64),  # so that its entries must be asked for ahead
        ("owners", ADDRESS),  # as in the projection
        ("symbols", ADDRESS),  # uint8
        ("before", ADDRESS),  # int64: the `x -> suffix` symbols that can go before it in its history
        ("beside", ADDRESS),  # int64: the symbols of its group
        ("ever_beside", ADDRESS),  # int64: those of all groups so far in the history that have its symbol
        ("reach", ADDRESS),  # int32: the first entry that can't go before it, usually its group's first
        ("earlier", ADDRESS),  # int32: the previous entry of the history with its symbol, or -1
    ]
)
# The histories that have the class's pattern: where it starts in each, and the symbols that extend it there.
STATE = np.dtype(
    [
        ("table", ADDRESS),
        ("histories", np.int64),
        ("positions", ADDRESS),
        ("before", ADDRESS),
        ("beside", ADDRESS),
        ("event_bits", np.int64),  # the symbols of its first event; 0 where the table was built
    ]
)
_TABLE_BYTES, _STATE_BYTES = TABLE.itemsize, STATE.itemsize
_table_at, _state_at = record_reader(TABLE), record_reader(STATE)


@inline
def suits(walk: Record, child: Record, projection: Record) -> bool:
    return (
        child.count <= MAX_SYMBOLS
        and projection.size < 2**31  # positions are int32
        and are_common(walk, child, projection.tallies, projection.histories)
    )


@inline
def _transposed(number: int) -> int:
    """A member's slot from its symbol, and back. The counts of bits come in the order of the slots."""
    return (number & 7) << 3 | number >> 3


@inline
def _take_bitsets(walk: Record, histories: int) -> int:
    """Zeros follow them, to fill the last vector."""
    address = take(walk, 8 * histories + PADDING)
    if not must_stop(walk):
        zero(address + 8 * histories, PADDING)
    return address


@step
def _index_groups(walk: Record, table: Record, projection: Record) -> None:
    size = projection.size
    table.beside, table.reach = take(walk, 8 * size), take(walk, 4 * size + 4)
    table.earlier, table.ever_beside = take(walk, 4 * size), take(walk, 8 * size + 8) + 8
    if must_stop(walk):
        return
    entries, latest = int32s(projection.entries), int64s(walk.scratch.cursors)
    beside, group, earlier = int64s(table.beside), int32s(table.reach), int32s(table.earlier)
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
    ever_beside, before = int64s(table.ever_beside), int64s(table.before)
    ever_beside[-1] = 0
    for i in range(size):
        beside[i] = beside[group[i]]
        ever_beside[i] = beside[i] | ever_beside[earlier[i]]
    for i in range(size - 1 if projection.reach else -1, -1, -1):
        group[i] = min(group[i], int32s(projection.reach)[i])
        before[i] = before[group[i]]


@step
def build(walk: Record, child: Record, projection: Record) -> None:
    """Each history's first position is its end."""
    child.state, size = take(walk, _STATE_BYTES), projection.size
    state = _state_at(child.state, 0)
    state.table, state.event_bits = take(walk, _TABLE_BYTES), 0
    table = _table_at(state.table, 0)
    table.tallies, table.is_large = take(walk, 2 * _TALLY_BYTES), size > _CACHED_ENTRIES
    table.symbols, table.before, table.owners = take(walk, size), take(walk, 8 * size), projection.owners
    state.positions = take(walk, 4 * projection.histories + PADDING)
    state.before = _take_bitsets(walk, projection.histories)
    if must_stop(walk):
        return
    entries, symbols, before = int32s(projection.entries), uint8s(table.symbols), int64s(table.before)
    ends, history_symbols = int32s(state.positions), int64s(state.before)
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
    state.histories = history + 1
    zero(state.before + 8 * state.histories, PADDING)
    for i in range(child.count):
        member_at(child.members, i).slot = _transposed(i)
    child.baskets |= projection.reach != 0
    if child.baskets:
        _index_groups(walk, table, projection)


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
def _advance_in_baskets(state: Record, symbol: int, joined: bool) -> None:
    """Move each position to the latest group that holds the whole first event, and see what joins it."""
    table, wanted = _table_at(state.table, 0), state.event_bits
    symbols, before, beside = table.symbols, int64s(table.before), int64s(table.beside)
    reach, earlier, ever_beside = int32s(table.reach), int32s(table.earlier), int64s(table.ever_beside)
    positions, history_before, history_beside = (
        int32s(state.positions),
        int64s(state.before),
        int64s(state.beside),
    )
    asked_until = state.histories - _AHEAD if table.is_large else 0
    for history in range(0 if joined else state.histories):
        if history < asked_until:
            _prefetch_before(table, positions[history + _AHEAD], table.reach, table.ever_beside)
        position = _latest_before(symbols, reach[positions[history]], symbol)
        positions[history], history_before[history], history_beside[history] = (
            position,
            before[position],
            ever_beside[position],
        )
    for history in range(state.histories if joined else 0):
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


@step
def _by_customer(walk: Record, state: Record, bitsets: int) -> int:
    """Unite the bitsets of each customer's slices, at the arena's top."""
    owners, positions = int32s(_table_at(state.table, 0).owners), int32s(state.positions)
    united, customer, last, seen = int64s(walk.arena.top), -1, -1, 0
    for history in range(state.histories):
        owner = owners[positions[history]]
        # Without a branch: a new customer clears `seen`.
        seen = seen & -np.int64(owner == last) | int64s(bitsets)[history]
        customer, last = customer + (owner != last), owner
        united[customer] = seen
    zero(walk.arena.top + 8 * customer + 8, PADDING)
    return walk.arena.top


@step
def _add_counts(bitsets: int, start: int, stop: int, weight: int, tallies: int) -> None:
    counts = tallies + 8 * MAX_SYMBOLS
    for first in range(start, stop, MOST_COUNTED):
        count_bits(bitsets + 8 * first, min(stop - first, MOST_COUNTED), counts)
        for i in range(MAX_SYMBOLS):
            int64s(tallies)[i] += uint8s(counts)[i] * (weight & PLUS_MASK)


@inline
def _tally(walk: Record, state: Record, member: Record, bitsets: int, tallies: int) -> None:
    customers, plus, counts = histories_in(member.tally), member.tally & PLUS_MASK, tallies + 8 * MAX_SYMBOLS
    if state.histories > customers:
        bitsets = _by_customer(walk, state, bitsets)
    count_bits(bitsets, min(customers, MOST_COUNTED), counts)
    for i in range(MAX_SYMBOLS):
        int64s(tallies)[i] = uint8s(counts)[i]
    if customers > MOST_COUNTED:
        _add_counts(bitsets, MOST_COUNTED, customers, 1, tallies)
    if plus < customers:  # this weight moves a count from the tally's low half to its high half
        _add_counts(bitsets, plus, customers, PLUS_MASK, tallies)


@inline
def _is_joined(outer: Record, member: Record) -> bool:
    """Where the table was built, both join types are symbols to find from the history's end."""
    return member.key >> JOIN_SHIFT != 0 and outer.event_bits != 0


@inline
def _select(outer: Record, member: Record, target: int) -> int:
    """Write the positions of the histories that have the member, and count them."""
    source, bitsets = outer.positions, outer.beside if _is_joined(outer, member) else outer.before
    symbol, kept = _transposed(member.slot), 0
    for history in range(0, outer.histories, 16):
        kept += keep_where_bit(source + 4 * history, bitsets + 8 * history, symbol, target + 4 * kept)
    return kept


@step
def list_customers(frame: Record, member: Record, target: int) -> None:
    outer = _state_at(frame.state, 0)
    owners, listed = int32s(_table_at(outer.table, 0).owners), int32s(target)
    for i in range(_select(outer, member, target)):
        listed[i] = owners[listed[i] - 1]


@step
def count(walk: Record, frame: Record, member: Record, child: Record, floor: int) -> int:
    outer, symbol = _state_at(frame.state, 0), _transposed(member.slot)
    child.state, child.baskets = take(walk, _STATE_BYTES), frame.baskets
    state, table, joined = _state_at(child.state, 0), _table_at(outer.table, 0), _is_joined(outer, member)
    state.table, state.event_bits = outer.table, (outer.event_bits if joined else 0) | 1 << symbol
    if not has_room(walk, 4 * outer.histories):
        return 0
    histories = state.histories = _select(outer, member, walk.arena.top)
    state.positions, state.before = take(walk, 4 * histories + PADDING), _take_bitsets(walk, histories)
    state.beside = _take_bitsets(walk, histories) if child.baskets else 0
    if not has_room(walk, 8 * histories):  # for _by_customer
        return 0

    if child.baskets:
        _advance_in_baskets(state, symbol, joined)
        _tally(walk, state, member, state.beside, table.tallies + _TALLY_BYTES)
    else:
        symbols, before = table.symbols, int64s(table.before)
        positions, history_before = int32s(state.positions), int64s(state.before)
        # In two loops, so that many loads from the table are under way at once.
        for history in range(histories):
            positions[history] = _latest_before(symbols, positions[history], symbol)
        for history in range(histories):
            history_before[history] = before[positions[history]]
    _tally(walk, state, member, state.before, table.tallies)
    walk.task.work += outer.histories // 4 + histories * (5 if child.baskets else 3)
    return collect_siblings(walk, frame, child, table.tallies, table.tallies + _TALLY_BYTES, floor)
