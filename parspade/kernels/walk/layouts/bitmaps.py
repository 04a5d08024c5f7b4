"""The layout for long histories of baskets in which the members are common, and for all classes below.

Each member becomes a symbol, with a bit for every event of every history. A pattern's idlist is the bitmap of
the events at which it can start, and no step has to look at a basket's items one by one:

- `x -> S` is in a history if x's first event lies before the latest start of S. That compares two vectors.
- `x, S` is in it if x's bitmap shares a bit with that of S.

So that loops can run across the histories, these are sorted longest first, and a bitmap is cut into *rows*.
Row k holds word k of every history that has so many.
"""

import numpy as np

from parspade.kernels.common.pointers import int32s, int64s, record_reader, zero
from parspade.kernels.common.records import Record, member_at, must_stop, take
from parspade.kernels.common.vectors import highest_bit
from parspade.kernels.declarations import inline, step
from parspade.kernels.walk.candidates import collect_siblings, joining_siblings, sequel_siblings
from parspade.model.layouts import (
    ADDRESS,
    JOIN_SHIFT,
    MINUS_SHIFT,
    PLUS_MASK,
    SLOT_SHIFT,
    STARTS_GROUP,
    STARTS_HISTORY,
)

_NEVER = 2**31 - 1  # the first event of a symbol that a history lacks
_LANES = 8  # a row is padded to whole vectors
_COST = 8  # of a word for each candidate, against `dense_ratio` for an entry in the other layouts
_ROW_COST = 200  # likewise, of an entry of the longest history

TABLE = np.dtype(
    [
        ("rows", np.int64),
        ("widths", ADDRESS),  # int32 for each row; the first is the number of histories
        ("words", np.int64),  # of a bitmap
        ("bitmaps", ADDRESS),  # by symbol
        ("firsts", ADDRESS),  # int32 by [symbol, history]
        ("subtracts", ADDRESS),  # int32 by history: 1 or 0
        ("shared", ADDRESS),  # a row to work in
        ("before", ADDRESS),  # the tallies of the latest member, by symbol
        ("beside", ADDRESS),
    ]
)
STATE = np.dtype(
    [
        ("table", ADDRESS),
        ("starts", ADDRESS),  # the bitmap of the class's pattern; 0 where the table was built
        ("latest", ADDRESS),  # int32 by history: its latest start, or 0
    ]
)
_TABLE_BYTES, _STATE_BYTES = TABLE.itemsize, STATE.itemsize
_table_at, _state_at = record_reader(TABLE), record_reader(STATE)


@step
def _longest_history(projection: Record) -> int:
    entries, start, longest = int32s(projection.entries), 0, 0
    for i in range(projection.size):
        start = max(start, i * (entries[i] & STARTS_HISTORY != 0))
        longest = max(longest, i - start)
    return longest


@inline
def suits(walk: Record, child: Record, projection: Record) -> bool:
    """A bitmap costs the same however few histories have the pattern. Other layouts read only those."""
    words = projection.histories + projection.size / 256
    share = min(projection.tallies / child.count, walk.rules.min_count) / projection.histories
    budget = walk.rules.dense_ratio * share * projection.size
    # The rows of one outsized history would be nearly empty.
    return (
        child.baskets != 0
        and _COST * child.count * words < budget
        and _ROW_COST * _longest_history(projection) < budget
    )


@inline
def _opens_event(entries: int, i: int, sequels: int) -> bool:
    """A group that joins the suffix shares its bit with the next group, if that goes before the suffix."""
    entry, previous = int32s(entries)[i], int32s(entries)[i - 1]
    shares = (previous >> SLOT_SHIFT >= sequels) & (entry >> SLOT_SHIFT < sequels)
    return (entry & STARTS_GROUP != 0) & ~shares


@step
def _plan_rows(walk: Record, child: Record, projection: Record, table: Record) -> int:
    """Set the table's rows. Returns the address of each history's place in them."""
    places, table.widths = take(walk, 4 * projection.histories), take(walk, 4 * (projection.size // 64 + 2))
    free = take(walk, 4 * (projection.size // 64 + 2))
    if must_stop(walk):
        return 0
    last_rows, widths, history, event, rows = int32s(places), int32s(table.widths), -1, 0, 1
    for i in range(projection.size):
        is_new = int32s(projection.entries)[i] & STARTS_HISTORY != 0
        history += is_new
        event = 0 if is_new else event + _opens_event(projection.entries, i, child.sequels)
        last_rows[history], rows = event >> 6, max(rows, (event >> 6) + 1)
    zero(table.widths, 4 * rows + 4)
    for i in range(history + 1):
        widths[last_rows[i]] += 1
    table.rows, table.words, longer = rows, 0, 0
    for row in range(rows - 1, -1, -1):
        int32s(free)[row], longer = longer, longer + widths[row]
        widths[row] = longer + _LANES - 1 & -_LANES
        table.words += widths[row]
    for i in range(history + 1):
        row = last_rows[i]
        int32s(places)[i] = int32s(free)[row]
        int32s(free)[row] += 1
    return places


@step
def build(walk: Record, child: Record, projection: Record) -> None:
    child.state, count = take(walk, _STATE_BYTES), child.count
    state = _state_at(child.state, 0)
    state.table, state.starts = take(walk, _TABLE_BYTES), 0
    table = _table_at(state.table, 0)
    places = _plan_rows(walk, child, projection, table)
    if must_stop(walk):
        return
    widths, words = int32s(table.widths), table.words
    histories, table.before, table.beside = widths[0], take(walk, 8 * count), take(walk, 8 * count)
    table.bitmaps, table.shared = take(walk, 8 * words * count), take(walk, 8 * histories)
    table.subtracts, table.firsts = take(walk, 4 * histories), take(walk, 4 * histories * count)
    state.latest = take(walk, 4 * histories)
    if must_stop(walk):
        return
    zero(table.bitmaps, table.firsts - table.bitmaps)
    firsts, adding = int32s(table.firsts), int64s(table.before)
    for i in range(histories * (count + 1)):  # `latest` too
        firsts[i] = _NEVER
    for i in range(count):
        adding[i] = member_at(child.members, i).tally & PLUS_MASK
    history, place, event, word = -1, 0, 0, 0
    for i in range(projection.size):
        entry = int32s(projection.entries)[i]
        symbol = entry >> SLOT_SHIFT
        if entry & STARTS_HISTORY:
            history, event = history + 1, 0
            word = place = int32s(places)[history]
            int32s(table.subtracts)[place] = adding[symbol] <= 0
        else:
            opens = _opens_event(projection.entries, i, child.sequels)
            word += widths[event >> 6] * (opens & (event & 63 == 63))
            event += opens
        int64s(table.bitmaps)[symbol * words + word] |= 1 << (event & 63)
        adding[symbol] -= firsts[symbol * histories + place] == _NEVER
        firsts[symbol * histories + place] = min(firsts[symbol * histories + place], event)
    walk.task.work += 4 * projection.size


@step
def _advance(table: Record, outer: Record, state: Record, symbol: int, joined: bool) -> None:
    """Find the member's starts: its symbol's events among the outer starts, or before the latest of them."""
    bitmap, limits, latest, at = (
        table.bitmaps + 8 * table.words * symbol,
        int32s(outer.latest),
        int32s(state.latest),
        0,
    )
    zero(state.latest, 4 * int32s(table.widths)[0])
    for row in range(table.rows):
        width = int32s(table.widths)[row]
        events, starts, among = int64s(bitmap + at), int64s(state.starts + at), int64s(outer.starts + at)
        for i in range(width if joined else 0):
            starts[i] = events[i] & among[i]
        for i in range(0 if joined else width):
            room = limits[i] - 64 * row
            starts[i] = events[i] & (-1 if room >= 64 else (1 << max(room, 0)) - 1)
        for i in range(width):
            latest[i] = max(latest[i], np.int32((64 * row + highest_bit(starts[i] | 1)) * (starts[i] != 0)))
        at += 8 * width


@inline
def _tally_before(table: Record, state: Record, symbol: int, subtracts: bool) -> int:
    histories, latest = int32s(table.widths)[0], int32s(state.latest)
    firsts, count, minus = int32s(table.firsts + 4 * histories * symbol), np.int32(0), np.int32(0)
    for i in range(histories):
        count = np.int32(count + (firsts[i] < latest[i]))
    for i in range(histories if subtracts else 0):
        minus = np.int32(minus + ((firsts[i] < latest[i]) & int32s(table.subtracts)[i]))
    return int(count) + int(minus) * PLUS_MASK


@inline
def _tally_beside(table: Record, state: Record, symbol: int, subtracts: bool) -> int:
    bitmap, shared, widths = (
        table.bitmaps + 8 * table.words * symbol,
        int64s(table.shared),
        int32s(table.widths),
    )
    histories, count, minus = widths[0], 0, 0
    at = 8 * histories
    for row in range(1, table.rows):
        events, starts, kept = int64s(bitmap + at), int64s(state.starts + at), -np.int64(row > 1)
        for i in range(widths[row]):
            shared[i] = shared[i] & kept | events[i] & starts[i]
        at += 8 * widths[row]
    events, starts = int64s(bitmap), int64s(state.starts)
    for i in range(histories):
        count += shared[i] | events[i] & starts[i] != 0
    for i in range(histories if subtracts else 0):
        minus += (shared[i] | events[i] & starts[i] != 0) & int32s(table.subtracts)[i]
    return count + minus * PLUS_MASK


@step
def count(walk: Record, frame: Record, member: Record, child: Record, floor: int) -> int:
    outer = _state_at(frame.state, 0)
    child.state, child.baskets = take(walk, _STATE_BYTES), 1
    state, table = _state_at(child.state, 0), _table_at(outer.table, 0)
    histories, state.table = int32s(table.widths)[0], outer.table
    state.starts, state.latest = take(walk, 8 * table.words), take(walk, 4 * histories)
    if must_stop(walk):
        return 0
    _advance(table, outer, state, member.slot, member.key >> JOIN_SHIFT != 0 and outer.starts != 0)
    subtracts, sequels = member.tally >> MINUS_SHIFT != 0, sequel_siblings(walk, frame, child)
    for i in range(sequels):
        symbol = member_at(frame.members, i).slot
        int64s(table.before)[symbol] = _tally_before(table, state, symbol, subtracts)
    start, stop = joining_siblings(walk, frame, child)
    for i in range(start, stop):
        symbol = member_at(frame.members, i).slot
        int64s(table.beside)[symbol] = _tally_beside(table, state, symbol, subtracts)
    walk.task.work += (histories * sequels + table.words * (3 * (stop - start) + 16)) >> 5
    return collect_siblings(walk, frame, child, table.before, table.beside, floor)
