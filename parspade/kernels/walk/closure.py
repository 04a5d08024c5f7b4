"""Whether one more item fits into a pattern in all of its customers: the test of BIDE (Wang and Han, 2004).

It is mirrored, as patterns grow at the front. An item fits behind an event of the pattern if it lies after
the *earliest* match of the events up to that one, and before the *latest* match of the rest. Then the
pattern isn't closed. If it fits even where the earliest match must start no sooner than the latest does,
it also fits whatever is put in front, so the pattern's whole class can go.

The test reads whole histories in the blocks. A few customers usually refute an item, so a customer's
matches are worked out only when it is asked, and one that refutes is asked first from then on.
"""

import numpy as np

from parspade.kernels.common.pointers import int32s, int64s, record_reader
from parspade.kernels.common.records import Record
from parspade.kernels.common.vectors import equal_words, highest_bit, lowest_bit
from parspade.kernels.declarations import inline, step
from parspade.model.layouts import ADDRESS, SLOT_SHIFT, STARTS_GROUP, WORDS

# The current pattern is a list of its suffixes, by length. `rest` is the length without the first event.
SUFFIX = np.dtype([("item", np.int32), ("rest", np.int32), ("stamp", np.int64)])
# The entries of the event at which a suffix's latest match starts.
MATCH = np.dtype([("start", np.int32), ("stop", np.int32)])
# A customer of the parent class.
HOLDER = np.dtype(
    [
        ("entries", ADDRESS),
        ("matches", ADDRESS),  # by the suffix's length; that of length 0 starts at the history's end
        ("matched", np.int64),  # they hold for the suffixes with stamps up to this
        ("asked", np.int64),  # the stamp of the event that the rest is about
        ("left", np.int32),  # the length of the suffix that the earliest match has yet to cover
        ("opens", np.int32),  # the event can lie from here to `stop`
        ("start", np.int32),  # an item behind it can lie from here to `stop`
        ("stop", np.int32),
    ]
)
SUFFIX_BYTES, MATCH_BYTES, HOLDER_BYTES = SUFFIX.itemsize, MATCH.itemsize, HOLDER.itemsize
suffix_at, match_at, holder_at = record_reader(SUFFIX), record_reader(MATCH), record_reader(HOLDER)

_SLOT_MASK = -1 << SLOT_SHIFT
_COMPARED = 4  # of this many customers, the one with the least room names the items to try


@inline
def _next(entries: int, start: int, stop: int, item: int) -> int:
    """The item's first entry from `start`, or something from `stop` up."""
    while True:
        found = equal_words(entries + 4 * start, _SLOT_MASK, item << SLOT_SHIFT)
        if found or start + WORDS >= stop:
            return start + lowest_bit(found | 1 << WORDS)
        start += WORDS


@inline
def previous(entries: int, stop: int, item: int) -> int:
    """The item's last entry before `stop`. There must be one."""
    while True:
        stop -= WORDS
        found = equal_words(entries + 4 * stop, _SLOT_MASK, item << SLOT_SHIFT)
        if found:
            return stop + highest_bit(found)


@inline
def _event_around(walk: Record, entries: int, entry: int, limit: int) -> tuple[int, int]:
    start, stop = entry, entry + 1
    if walk.closure.baskets:
        while not int32s(entries)[start] & STARTS_GROUP:
            start -= 1
        while stop < limit and not int32s(entries)[stop] & STARTS_GROUP:
            stop += 1
    return start, stop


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
def _match_latest(walk: Record, holder: Record) -> None:
    """Bring the customer's latest matches up to the current pattern."""
    suffixes, entries, known = walk.closure.suffixes, holder.entries, walk.closure.length - 1
    while suffix_at(suffixes, known).stamp > holder.matched:
        known -= 1
    for length in range(known + 1, walk.closure.length + 1):
        suffix, shorter = suffix_at(suffixes, length), match_at(holder.matches, length - 1)
        limit = np.int64(shorter.start if suffix.rest == length - 1 else shorter.stop)
        while True:
            entry = previous(entries, limit, suffix.item)
            limit, stop = _event_around(walk, entries, entry, limit)
            if limit == shorter.start or _has_others(suffixes, length, entries, entry, stop):
                break
        match = match_at(holder.matches, length)
        match.start, match.stop = limit, stop
    holder.matched = suffix_at(suffixes, walk.closure.length).stamp


@step
def _make_room(walk: Record, holder: Record, length: int) -> None:
    """Find where the first event of the suffix of this length can lie in the customer's history."""
    test, suffixes = walk.closure, walk.closure.suffixes
    if holder.matched < suffix_at(suffixes, test.length).stamp:
        _match_latest(walk, holder)
    holder.stop = match_at(holder.matches, suffix_at(suffixes, length).rest).start
    if not test.repeats:
        holder.opens, holder.start = (
            match_at(holder.matches, length).start,
            match_at(holder.matches, length).stop,
        )
    else:
        if holder.asked < test.began:
            holder.left, holder.opens, holder.start = test.length, 0, 0
            if test.pruning:
                holder.left = suffix_at(suffixes, test.length).rest
                holder.start = match_at(holder.matches, test.length).stop
        left, opens, start = np.int64(holder.left), np.int64(holder.opens), np.int64(holder.start)
        while left >= length:
            opens, start = _next_event(walk, left, holder.entries, start, holder.stop)
            left = suffix_at(suffixes, left).rest
            walk.task.work += 4
        holder.left, holder.opens, holder.start = left, opens, start
    holder.asked = walk.closure.stamp
    walk.task.work += 10


@inline
def _asked(walk: Record, number: int, length: int) -> Record:
    holder = holder_at(walk.closure.holders, number)
    if holder.asked != walk.closure.stamp:
        _make_room(walk, holder, length)
    return holder


@inline
def _ask_first(numbers: Record, place: int) -> None:
    """Move a customer to the front, and keep the one that was there near it."""
    near = min(place, _COMPARED - 1)
    numbers[near], numbers[place] = numbers[place], numbers[near]
    numbers[0], numbers[near] = numbers[near], numbers[0]


@inline
def _is_new(walk: Record, item: int, count: int, stamp: int) -> bool:
    """Whether an item is worth trying, and hasn't been tried under this stamp."""
    stamps = int64s(walk.closure.tried)
    tried, stamps[item] = stamps[item] == stamp, stamp
    return not tried and int32s(walk.data.item_support)[int32s(walk.data.item_of_id)[item]] >= count


@inline
def _fits_behind(walk: Record, numbers: Record, count: int, length: int) -> bool:
    """Whether an item fits as an event of its own, behind the first event of the suffix of this length."""
    entries, start, stop = 0, 0, 1 << 32
    for place in range(min(count, _COMPARED)):
        holder = _asked(walk, numbers[place], length)
        if holder.stop == holder.start:
            _ask_first(numbers, place)
            return False
        if holder.stop - holder.start < stop - start:
            entries, start, stop = holder.entries, holder.start, holder.stop
    for entry in range(start, stop):
        item = int32s(entries)[entry] >> SLOT_SHIFT
        if not _is_new(walk, item, count, 2 * walk.closure.stamp):
            continue
        for place in range(count):
            holder = _asked(walk, numbers[place], length)
            if _next(holder.entries, holder.start, holder.stop, item) >= holder.stop:
                break
        else:
            return True
        _ask_first(numbers, place)
        walk.task.work += 10 + 3 * place
        if holder.stop == holder.start:
            break
    return False


@inline
def _joins(walk: Record, holder: Record, length: int, item: int, everywhere: bool) -> bool:
    """Whether some event that can match a suffix's first event has the item too, or every such event."""
    stop = np.int64(holder.opens)
    while True:
        start, stop = _next_event(walk, length, holder.entries, stop, holder.stop)
        walk.task.work += 8
        if start == stop:
            return everywhere
        if (_next(holder.entries, start, stop, item) < stop) != everywhere:
            return not everywhere


@step
def _fits_within(walk: Record, numbers: Record, count: int, length: int) -> bool:
    """Whether an item fits into the first event of the suffix of this length."""
    suffix, stamp = suffix_at(walk.closure.suffixes, length), 2 * walk.closure.stamp + 1
    # Further down, lower items join the pattern's first event, which may move it to any of its matches.
    growing = walk.closure.pruning != 0 and length == walk.closure.length
    item_of_id, first = int32s(walk.data.item_of_id), _asked(walk, numbers[0], length)
    lowest = item_of_id[suffix.item] if growing else 0
    for own in range(suffix.rest + 1, length + 1):
        int64s(walk.closure.tried)[suffix_at(walk.closure.suffixes, own).item] = stamp
    stop = np.int64(first.opens)
    while True:
        start, stop = _next_event(walk, length, first.entries, stop, first.stop)
        for entry in range(start, stop):
            item = int32s(first.entries)[entry] >> SLOT_SHIFT
            if item_of_id[item] < lowest or not _is_new(walk, item, count, stamp):
                continue
            for place in range(count):
                if not _joins(walk, _asked(walk, numbers[place], length), length, item, growing):
                    break
            else:
                return True
            _ask_first(numbers, place)
        if start == stop or growing:
            return False


@step
def item_fits(walk: Record, count: int) -> bool:
    """Whether an item fits into or behind an event of the current pattern, in all of its customers.

    While the walk is `pruning`, it must also fit the patterns below.
    """
    numbers, length = int32s(walk.closure.customers), walk.closure.length
    walk.closure.began = walk.closure.stamp + 1
    while length:
        walk.closure.stamp += 1
        if _fits_behind(walk, numbers, count, length) or (
            walk.closure.baskets and _fits_within(walk, numbers, count, length)
        ):
            return True
        length = suffix_at(walk.closure.suffixes, length).rest
    return False
