"""Slow, obvious twins of the fast paths.

A database is {customer: {time: set of labels}}. A pattern is a tuple of sorted tuples of labels.
"""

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


def support(database, pattern, **gaps):
    return sum(contains(history, pattern, **gaps) for history in database.values())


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
        holders = [history for history in histories if contains(history, pattern, **gaps)]
        if len(holders) >= min_count:
            found[pattern] = len(holders)
            longer = [(*pattern, (item,)) for item in items]
            longer += [(*pattern[:-1], (*pattern[-1], item)) for item in items if item > pattern[-1][-1]]
            pending += [(each, holders) for each in longer]
    return {p: count for p, count in found.items() if not ends_with or set(ends_with) & set(p[-1])}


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
