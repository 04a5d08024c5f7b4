"""Slow, obvious twins of the fast paths.

A database is {customer: {time: set of labels}}. A pattern is a tuple of sorted tuples of labels.
"""

from functools import cache
from itertools import compress
from math import inf


def contains(history, pattern, min_gap=0, max_gap=inf, max_window=inf, gap_unit="time"):
    times = sorted(history)
    events = [(n if gap_unit == "events" else time, history[time]) for n, time in enumerate(times)]

    def embeds(rest, first, previous):
        return not rest or any(
            embeds(rest[1:], time if first is None else first, time)
            for time, items in events
            if items.issuperset(rest[0])
            and (
                first is None
                or (time > previous and min_gap <= time - previous <= max_gap and time - first <= max_window)
            )
        )

    return embeds(pattern, None, None)


def spans(history, pattern, min_gap=0, max_gap=inf, max_window=inf, gap_unit="time"):
    """The (first, last) event numbers of all occurrences. Under --ties ordered, a time is (time, step)."""
    keys = sorted(history)
    times = (
        range(len(keys)) if gap_unit == "events" else [key[0] if type(key) is tuple else key for key in keys]
    )
    holders = [[n for n, key in enumerate(keys) if history[key].issuperset(event)] for event in pattern]
    found = {(n, n) for n in holders[0]}
    for events in holders[1:]:
        found = {
            (first, n)
            for first, last in found
            for n in events
            if n > last
            and min_gap <= times[n] - times[last] <= max_gap
            and times[n] - times[first] <= max_window
        }
    return found


def most_apart(spans):
    """The size of the largest set of spans of which no two overlap. Each is tried after each."""

    @cache
    def most_after(end):
        return max((1 + most_after(last) for first, last in spans if first > end), default=0)

    return most_after(-1)


def count(history, pattern, occurrences=False, **gaps):
    return most_apart(spans(history, pattern, **gaps)) if occurrences else contains(history, pattern, **gaps)


def support(database, pattern, **gaps):
    return sum(count(history, pattern, **gaps) for history in database.values())


def mine(database, min_count, max_length=inf, max_events=inf, max_event_size=inf, ends_with=(), **gaps):
    """{pattern: support}, grown at the end (the product grows patterns at the front)."""
    items = sorted({item for history in database.values() for event in history.values() for item in event})
    found = {}
    pending = [(((item,),), database.values()) for item in items]
    while pending:
        pattern, histories = pending.pop()
        sizes = [len(event) for event in pattern]
        if sum(sizes) > max_length or len(sizes) > max_events or max(sizes) > max_event_size:
            continue
        counts = [count(history, pattern, **gaps) for history in histories]
        if sum(counts) >= min_count:
            found[pattern], holders = sum(counts), list(compress(histories, counts))
            longer = [(*pattern, (item,)) for item in items]
            longer += [(*pattern[:-1], (*pattern[-1], item)) for item in items if item > pattern[-1][-1]]
            pending += [(each, holders) for each in longer]
    return {p: total for p, total in found.items() if not ends_with or set(ends_with) & set(p[-1])}


def random_database(rng, customers=8, items="abcde", events=5, event_size=3, times=12):
    return {
        f"c{number}": {
            time: set(rng.sample(list(items), rng.randint(1, min(event_size, len(items)))))
            for time in rng.sample(range(times), rng.randint(1, events))
        }
        for number in range(customers)
    }


def as_table(database):
    """The database as a source for parspade.mine."""
    import pyarrow as pa

    schema = pa.schema({"customer": pa.string(), "time": pa.int64(), "item": pa.string()})
    rows = [
        {"customer": customer, "time": time, "item": item}
        for customer, history in database.items()
        for time, event in history.items()
        for item in sorted(event)
    ]
    return pa.Table.from_pylist(rows, schema)


def as_dict(table):
    """{pattern: support} of a query's result."""
    patterns = [tuple(map(tuple, pattern)) for pattern in table["pattern"].to_pylist()]
    assert len(set(patterns)) == len(patterns)
    return dict(zip(patterns, table["support"].to_pylist(), strict=True))
