"""The layout for a class in which no history has a member twice, or two in one event, and all classes below.

Then `x -> y -> S` is in a history exactly if `y -> S` is, and x comes before y. So a table holds, for each
two members, a bitmap of the histories that have them in that order. An idlist is a bitmap too, and a
candidate's support is the number of bits that two of them share.
"""

import numpy as np

from parspade.kernels.common.pointers import int32s, int64s, record_reader, zero
from parspade.kernels.common.records import Record, member_at, must_stop, take
from parspade.kernels.common.vectors import bits_set
from parspade.kernels.declarations import inline, step
from parspade.kernels.walk.candidates import collect_siblings
from parspade.kernels.walk.layouts.projection import are_common
from parspade.model.layouts import ADDRESS, MINUS_SHIFT, PLUS_MASK, SLOT_SHIFT, STARTS_HISTORY

# A bitmap doesn't shrink with its pattern's support, as the other layouts' idlists do.
_HISTORIES_PER_HIT = 48
_MOST_TABLE_WORDS = 1 << 20

TABLE = np.dtype(
    [
        ("bitmaps", ADDRESS),  # by [later, word, earlier]; after the last `later`, the members' own
        ("stride", np.int64),  # bytes for each `later`
        ("symbols", np.int64),
        ("words", np.int64),
        ("plus_words", np.int64),  # the others subtract
        ("tallies", ADDRESS),
    ]
)
STATE = np.dtype(
    [
        ("table", ADDRESS),
        ("holders", ADDRESS),  # the bitmap of the class's pattern
        ("before", ADDRESS),  # the part of the table for its first item
    ]
)
_TABLE_BYTES, _STATE_BYTES = TABLE.itemsize, STATE.itemsize
_table_at, _state_at = record_reader(TABLE), record_reader(STATE)


@inline
def suits(walk: Record, child: Record, projection: Record) -> bool:
    histories = projection.histories
    return (
        projection.size == projection.tallies
        and not child.baskets
        and are_common(walk, child, projection.tallies, histories)
        and child.count * child.count * (histories // 64 + 1) <= _MOST_TABLE_WORDS
        and histories <= _HISTORIES_PER_HIT * walk.rules.min_count
    )


@step
def build(walk: Record, child: Record, projection: Record) -> None:
    count, words = child.count, (projection.histories + 63 >> 6) + walk.rules.gains
    child.state, stride = take(walk, _STATE_BYTES), 8 * words * count
    state = _state_at(child.state, 0)
    state.table = take(walk, _TABLE_BYTES)
    table = _table_at(state.table, 0)
    table.bitmaps, table.tallies = take(walk, stride * (count + 1)), take(walk, 8 * count)
    state.before, state.holders = table.bitmaps + stride * count, take(walk, 8 * words)
    if must_stop(walk):
        return
    zero(table.bitmaps, stride * (count + 1))
    entries, adding = int32s(projection.entries), int64s(table.tallies)
    for i in range(count):
        adding[i] = member_at(child.members, i).tally & PLUS_MASK
    history, first, plus_words = -1, 0, words
    for i in range(projection.size):
        slot = entries[i] >> SLOT_SHIFT
        if entries[i] & STARTS_HISTORY:
            history, first = history + 1, i
            if adding[slot] == 0 and plus_words == words:  # those that subtract get words of their own
                plus_words = history + 63 >> 6
                history = plus_words << 6
        adding[slot] -= 1
        bit, word = 1 << (history & 63), 8 * count * (history >> 6)
        int64s(state.before + word)[slot] |= bit
        earlier = int64s(table.bitmaps + stride * slot + word)
        for j in range(first, i):
            earlier[entries[j] >> SLOT_SHIFT] |= bit
    table.words, table.plus_words, table.symbols, table.stride = (history >> 6) + 1, plus_words, count, stride
    for word in range(words):
        int64s(state.holders)[word] = -1


@step
def count(walk: Record, frame: Record, member: Record, child: Record, floor: int) -> int:
    outer = _state_at(frame.state, 0)
    table, slot = _table_at(outer.table, 0), np.int64(member.slot)
    words, symbols = table.words, table.symbols
    child.state, child.baskets = take(walk, _STATE_BYTES), 0
    state = _state_at(child.state, 0)
    state.table, state.holders, state.before = (
        outer.table,
        take(walk, 8 * words),
        table.bitmaps + table.stride * slot,
    )
    if must_stop(walk):
        return 0
    members, sequels, tallies = frame.members, frame.sequels, int64s(table.tallies)
    for word in range(words):
        shared = int64s(outer.holders)[word] & int64s(outer.before)[word * symbols + slot]
        int64s(state.holders)[word] = shared
        earlier = int64s(state.before + 8 * symbols * word)
        shift, kept = 0 if word < table.plus_words else MINUS_SHIFT, -np.int64(word > 0)
        for i in range(sequels):
            symbol = member_at(members, i).slot
            tallies[symbol] = (tallies[symbol] & kept) + (bits_set(shared & earlier[symbol]) << shift)
    walk.task.work += words * (sequels + 2)
    return collect_siblings(walk, frame, child, table.tallies, 0, floor)
