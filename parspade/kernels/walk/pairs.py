"""The kernel for a class in which no history has a member twice, or two in one event, and all classes below.

Then `x -> y -> S` is in a history exactly if `y -> S` is, and x comes before y. So a table holds, for each
two members, a bitmap of the histories that have them in that order. An idlist is a bitmap too, and a
candidate's support is the number of bits that two of them share.
"""

import numpy as np

from parspade.kernels.common.pointers import int32s, int64s, zero
from parspade.kernels.common.records import Record, has_room, member_at, take
from parspade.kernels.common.vectors import bits_set
from parspade.kernels.declarations import inline, step
from parspade.model.layouts import MINUS_SHIFT, PLUS_MASK, SLOT_SHIFT, STARTS_HISTORY

# A bitmap doesn't shrink with its pattern's support, as the other kernels' idlists do.
_HISTORIES_PER_HIT = 48
_MOST_TABLE_WORDS = 1 << 20


@inline
def pairs_suit(walk: Record, child: Record, histories: int) -> bool:
    small = child.count * child.count * (histories // 64 + 1) <= _MOST_TABLE_WORDS
    return small and histories <= _HISTORIES_PER_HIT * walk.rules.min_count


@step
def index_pairs(walk: Record, child: Record, size: int, histories: int) -> None:
    """Build `table[later, word, earlier]`, and after it the members' own bitmaps, in the same way."""
    count, words = child.count, (histories + 63 >> 6) + walk.rules.gains
    stride = words * count
    if not has_room(walk, 8 * (stride + 1) * (count + 1) + 8 * words):
        return
    child.table, child.beside = take(walk, 8 * stride * (count + 1)), take(walk, 8 * count)
    child.before, child.positions = child.table + 8 * stride * count, take(walk, 8 * words)
    zero(child.table, 8 * stride * (count + 1))
    entries, adding = int32s(child.cells), int64s(child.beside)
    for i in range(count):
        adding[i] = member_at(child.members, i).tally & PLUS_MASK
    history, first, plus_words = -1, 0, words
    for i in range(size):
        slot = entries[i] >> SLOT_SHIFT
        if entries[i] & STARTS_HISTORY:
            history, first = history + 1, i
            if adding[slot] == 0 and plus_words == words:  # those that subtract get words of their own
                plus_words = history + 63 >> 6
                history = plus_words << 6
        adding[slot] -= 1
        bit, word = 1 << (history & 63), 8 * count * (history >> 6)
        int64s(child.before + word)[slot] |= bit
        earlier = int64s(child.table + 8 * stride * slot + word)
        for j in range(first, i):
            earlier[entries[j] >> SLOT_SHIFT] |= bit
    child.histories, child.plus_words, child.symbols = (history >> 6) + 1, plus_words, count
    child.stride = 8 * stride
    for word in range(words):
        int64s(child.positions)[word] = -1


@step
def count_pairs(walk: Record, frame: Record, member: Record, child: Record) -> None:
    """Tally the member's candidates. That also gives the child its bitmap."""
    words, symbols, slot = frame.histories, frame.symbols, np.int64(member.slot)
    if not has_room(walk, 8 * words):
        return
    child.table, child.stride, child.symbols, child.beside = frame.table, frame.stride, symbols, frame.beside
    child.histories, child.plus_words, child.baskets = words, frame.plus_words, 0
    child.positions, child.before = take(walk, 8 * words), frame.table + frame.stride * slot
    members, sequels, tallies = frame.members, frame.sequels, int64s(frame.beside)
    for word in range(words):
        shared = int64s(frame.positions)[word] & int64s(frame.before)[word * symbols + slot]
        int64s(child.positions)[word] = shared
        earlier = int64s(child.before + 8 * symbols * word)
        shift, kept = 0 if word < frame.plus_words else MINUS_SHIFT, -np.int64(word > 0)
        for i in range(sequels):
            tallies[i] = (tallies[i] & kept) + (
                bits_set(shared & earlier[member_at(members, i).slot]) << shift
            )
    walk.task.work += words * (sequels + 2)
