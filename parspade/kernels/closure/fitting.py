"""Whether one more item fits into a pattern in all of its customers: the test of BIDE (Wang and Han, 2004).

It is mirrored, as patterns grow at the front. An item fits behind an event of the pattern if it lies after
the *earliest* match of the events up to that one, and before the *latest* match of the rest. Then the
pattern isn't closed. If it fits even with the *tightest* match in the place of the earliest,
it also fits whatever is put in front, so the pattern's whole class can go.

The test reads whole histories in the blocks. A few customers usually refute an item, so a customer's
matches are worked out only when it is asked, and one that refutes is asked first from then on.
"""

import numpy as np
from numba import int64

from parspade.kernels.common.holders import (
    EARLIEST,
    FAVOURITES,
    LATEST,
    SLOT_MASK,
    TIGHTEST,
    holder_at,
    match_of,
    previous,
    suffix_at,
)
from parspade.kernels.common.pointers import int32s, int64s
from parspade.kernels.common.records import Record, walk_at
from parspade.kernels.common.vectors import equal_words, highest_bit, lowest_bit
from parspade.kernels.declarations import inline, kernel, step
from parspade.model.layouts import SLOT_SHIFT, STARTS_GROUP, WORDS

_COMPARED = 4  # of this many customers, the one with the least room names the items to try


@inline
def _next(entries: int, start: int, stop: int, item: int) -> int:
    """The item's first entry from `start`, or something from `stop` up."""
    while True:
        found = equal_words(entries + 4 * start, SLOT_MASK, item << SLOT_SHIFT)
        if found or start + WORDS >= stop:
            return start + lowest_bit(found | 1 << WORDS)
        start += WORDS


@inline
def _event_around(walk: Record, entries: int, entry: int, limit: int) -> tuple[int, int]:
    if not walk.closure.baskets:
        return entry, entry + 1
    start, stop = entry + 1 - WORDS, entry + 1
    while True:
        before = equal_words(entries + 4 * start, STARTS_GROUP, STARTS_GROUP)
        if before:
            break
        start -= WORDS
    while True:
        after = equal_words(entries + 4 * stop, STARTS_GROUP, STARTS_GROUP)
        if after or stop + WORDS >= limit:
            break
        stop += WORDS
    return start + highest_bit(before), min(stop + lowest_bit(after | 1 << WORDS), limit)


@inline
def _has_others(suffixes: int, length: int, entries: int, entry: int, stop: int) -> bool:
    """Whether the other items of a suffix's first event follow `entry`, which has its first item."""
    for other in range(length - 1, suffix_at(suffixes, length).rest, -1):
        entry = _next(entries, entry + 1, stop, suffix_at(suffixes, other).item)
        if entry >= stop:
            return False
    return True


@inline
def _next_event(walk: Record, length: int, entries: int, start: int, limit: int) -> tuple[int, int]:
    """The first event in `start:limit` that has a suffix's first event. If none has, it starts at `limit`."""
    while True:
        entry = _next(entries, start, limit, suffix_at(walk.closure.suffixes, length).item)
        if entry >= limit:
            return limit, limit
        first, start = _event_around(walk, entries, entry, limit)
        if _has_others(walk.closure.suffixes, length, entries, entry, start):
            return first, start


@inline
def _still_matched(walk: Record, holder: Record, kind: int) -> int:
    """The length of the longest suffix that the pattern shares with the last one matched."""
    length = walk.closure.length
    while suffix_at(walk.closure.suffixes, length).stamp > holder.matched[kind]:
        length -= 1
    holder.matched[kind] = walk.closure.pattern
    return length


@step
def _match_latest(walk: Record, holder: Record) -> None:
    suffixes, entries = walk.closure.suffixes, holder.entries
    for length in range(_still_matched(walk, holder, LATEST) + 1, walk.closure.length + 1):
        suffix, shorter = suffix_at(suffixes, length), match_of(holder, LATEST, length - 1)
        limit = np.int64(shorter.start if suffix.rest == length - 1 else shorter.stop)
        while True:
            entry = previous(entries, limit, suffix.item)
            limit, stop = _event_around(walk, entries, entry, limit)
            if limit == shorter.start or _has_others(suffixes, length, entries, entry, stop):
                break
        match = match_of(holder, LATEST, length)
        match.start, match.stop = limit, stop
    walk.task.work += 15


@step
def _match_early(walk: Record, holder: Record) -> None:
    """Bring the match of the test's kind up to the current pattern, after the latest."""
    kind, length = walk.closure.kind, walk.closure.length
    shared = _still_matched(walk, holder, kind)
    stop = np.int64(match_of(holder, LATEST, length).start if kind == TIGHTEST else 0)
    while length:
        start, stop = _next_event(walk, length, holder.entries, stop, match_of(holder, LATEST, length).stop)
        match = match_of(holder, kind, length)
        if length < shared and match.start == start:
            break  # the rest follows as it did
        match.start, match.stop, length = start, stop, suffix_at(walk.closure.suffixes, length).rest
    walk.task.work += 30


@inline
def _asked(walk: Record, number: int) -> Record:
    holder = holder_at(walk.closure.holders, number)
    if holder.matched[LATEST] != walk.closure.pattern:
        _match_latest(walk, holder)
    return holder


@inline
def _early(walk: Record, holder: Record, length: int) -> Record:
    if holder.matched[np.uint64(walk.closure.kind)] != walk.closure.pattern:
        _match_early(walk, holder)
    return match_of(holder, walk.closure.kind, length)


@inline
def _ask_first(numbers: Record, place: int) -> None:
    moved = numbers[place]
    for ahead in range(min(place + 1, FAVOURITES)):
        numbers[ahead], moved = moved, numbers[ahead]
    numbers[place] = moved if place >= FAVOURITES else numbers[place]


@inline
def _is_new(walk: Record, item: int, count: int, stamp: int) -> bool:
    """Whether an item is worth trying, and hasn't been tried under this stamp."""
    stamps = int64s(walk.closure.tried)
    tried, stamps[item] = stamps[item] == stamp, stamp
    return not tried and int32s(walk.data.item_support)[int32s(walk.data.item_of_id)[item]] >= count


@inline
def _fits_behind(walk: Record, numbers: Record, count: int, length: int) -> bool:
    """Whether an item fits as an event of its own, behind the first event of the suffix of this length."""
    rest = suffix_at(walk.closure.suffixes, length).rest
    entries, first, end = 0, 0, 1 << 32
    for place in range(min(count, _COMPARED)):
        holder = _asked(walk, numbers[place])
        start, stop = _early(walk, holder, length).stop, match_of(holder, LATEST, rest).start
        if start == stop:
            return False
        if stop - start < end - first:
            entries, first, end = holder.entries, start, stop
    stamp = walk.closure.stamp = walk.closure.stamp + 1
    for entry in range(first, end):
        item = int32s(entries)[entry] >> SLOT_SHIFT
        if not _is_new(walk, item, count, stamp):
            continue
        for place in range(count):
            holder = _asked(walk, numbers[place])
            # The latest match alone often leaves room enough.
            late, stop = match_of(holder, LATEST, length).stop, match_of(holder, LATEST, rest).start
            if holder.entries != entries and _next(holder.entries, late, stop, item) >= stop:
                start = _early(walk, holder, length).stop
                if start == late or _next(holder.entries, start, late, item) >= late:
                    break
        else:
            return True
        _ask_first(numbers, place)
        walk.task.work += 15 + 4 * place
        if start == stop:
            break
    return False


@inline
def _joins(walk: Record, holder: Record, length: int, item: int, everywhere: bool) -> bool:
    """Whether some event that can match a suffix's first event has the item too, or every such event."""
    limit, stop = match_of(holder, LATEST, length).start, np.int64(match_of(holder, LATEST, length).stop)
    if (_next(holder.entries, limit, stop, item) < stop) != everywhere:
        return not everywhere
    stop = np.int64(0 if everywhere else _early(walk, holder, length).start)
    while stop < limit:
        start, stop = _next_event(walk, length, holder.entries, stop, limit)
        if start < stop and (_next(holder.entries, start, stop, item) < stop) != everywhere:
            return not everywhere
    return everywhere


@inline
def _fits_within(walk: Record, numbers: Record, count: int, length: int) -> bool:
    """Whether an item fits into the first event of the suffix of this length."""
    suffix, kind = suffix_at(walk.closure.suffixes, length), walk.closure.kind
    size, first, span = length - suffix.rest, _asked(walk, numbers[0]), 1 << 32
    for place in range(min(count, _COMPARED)):
        holder = _asked(walk, numbers[place])
        room = match_of(holder, LATEST, length).stop - _early(walk, holder, length).start
        if room == size:
            return False
        if room < span:
            first, span = holder, room
    # Further down, lower items join the pattern's first event, which may move it to any of its matches.
    growing = kind != EARLIEST and length == walk.closure.length
    item_of_id = int32s(walk.data.item_of_id)
    lowest = item_of_id[suffix.item] if growing else 0
    stamp = walk.closure.stamp = walk.closure.stamp + 1
    for own in range(suffix.rest + 1, length + 1):
        int64s(walk.closure.tried)[suffix_at(walk.closure.suffixes, own).item] = stamp
    start, stop = np.int64(match_of(first, kind, length).start), np.int64(match_of(first, kind, length).stop)
    while True:
        for entry in range(start, stop):
            item = int32s(first.entries)[entry] >> SLOT_SHIFT
            if item_of_id[item] < lowest or not _is_new(walk, item, count, stamp):
                continue
            for place in range(count):
                if not _joins(walk, _asked(walk, numbers[place]), length, item, growing):
                    break
            else:
                return True
            _ask_first(numbers, place)
            walk.task.work += 20 + 8 * place
        if stop == match_of(first, LATEST, length).stop:
            return False
        start, stop = _next_event(walk, length, first.entries, stop, match_of(first, LATEST, length).stop)


@kernel(int64)
def item_fits(walk_address: int) -> bool:
    """Whether an item fits into or behind an event of the current pattern, in all of its customers."""
    walk = walk_at(walk_address, 0)
    length = walk.closure.length
    pattern = suffix_at(walk.closure.suffixes, length)
    numbers, count = int32s(pattern.customers), pattern.count
    while length:
        if _fits_behind(walk, numbers, count, length) or (
            walk.closure.baskets and _fits_within(walk, numbers, count, length)
        ):
            return True
        length = suffix_at(walk.closure.suffixes, length).rest
        walk.task.work += 10
    return False
