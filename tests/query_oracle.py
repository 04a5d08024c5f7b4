"""Slow, obvious twins of the queries, and random lattices to try them on."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import combinations, pairwise
from math import inf

import oracle

import parspade

ITEMS = "abcde"
GAPS = [
    {},
    {},
    {},
    {"max_gap": 3},
    {"max_gap": 1, "gap_unit": "events"},
    {"min_gap": 2},
    {"max_window": 5},
    {"min_gap": 2, "max_gap": 5, "max_window": 7},
]
SIZES = [{}, {}, {}, {"max_length": 3}, {"max_events": 2}, {"max_event_size": 1}, {"max_event_size": 2}]


@dataclass
class Case:
    database: dict
    min_count: int
    gaps: dict
    limits: dict
    lattice: object

    @property
    def contiguous(self):
        return "max_gap" in self.gaps

    def mine(self, min_count=None, database=None):
        return oracle.mine(database or self.database, min_count or self.min_count, **self.gaps, **self.limits)


def random_case(rng, store, ends_with=True):
    """A lattice under random constraints. Half of them have been through an update."""
    database = oracle.random_database(rng, customers=rng.randint(5, 8), items=ITEMS)
    gaps, limits, min_count = rng.choice(GAPS), dict(rng.choice(SIZES)), rng.randint(2, 3)
    if ends_with and rng.random() < 0.3:
        limits["ends_with"] = rng.sample(flat(event for h in database.values() for event in h.values()), 1)
        limits["ends_with"] = sorted({*limits["ends_with"], *rng.sample("ab", rng.randint(0, 1))})
    lattice = parspade.mine(oracle.as_table(database), min_support=min_count, store=store, **gaps, **limits)
    if rng.random() < 0.5:
        increment = oracle.random_database(rng, customers=3, items=ITEMS, events=2, event_size=2)
        lattice.update(oracle.as_table(increment))
        for customer, history in increment.items():
            for time, event in history.items():
                database[customer].setdefault(time, set()).update(event)
    return Case(database, min_count, gaps, limits, lattice)


def flat(pattern):
    return [item for event in pattern for item in sorted(event)]


def frozen(pattern):
    return tuple(map(tuple, pattern))


def rows(table):
    return [(frozen(row["pattern"]), row["support"]) for row in table.to_pylist()]


def sort_key(pattern, support):
    steps = [(item, place == 0) for event in pattern for place, item in enumerate(event)]
    return -support, len(steps), steps


def in_order(supports):
    return sorted(supports.items(), key=lambda pair: sort_key(*pair))


@cache
def drops(pattern, contiguous=False):
    """The patterns with one item fewer."""
    found = set()
    for place, event in enumerate(pattern):
        if contiguous and len(event) == 1 and 0 < place < len(pattern) - 1:
            continue
        for rest in combinations(event, len(event) - 1):
            found.add(tuple(filter(None, (*pattern[:place], rest, *pattern[place + 1 :]))))
    return found - {()}


@cache
def subsequences(pattern, contiguous=False):
    shorter = drops(pattern, contiguous)
    return shorter.union(*(subsequences(other, contiguous) for other in shorter))


def random_filters(rng, items=ITEMS):
    choices = {
        "include": rng.sample(items, rng.randint(1, 2)),
        "include_any": rng.sample([*items, "absent"], 2),
        "exclude": rng.sample([*items, "absent"], 1),
        "exclude_together": rng.sample([*items, "absent"], 2),
        "starts_with": rng.sample(items, rng.randint(1, 2)),
        "ends_with": rng.sample(items, rng.randint(1, 2)),
        "min_length": rng.randint(1, 3),
        "max_length": rng.randint(3, 4),
        "min_events": rng.randint(1, 3),
        "no_repeats": True,
    }
    return {name: choices[name] for name in rng.sample(list(choices), rng.randint(0, 3))}


def passes(pattern, filters):
    items = flat(pattern)
    tests = {
        "include": lambda wanted: set(wanted) <= set(items),
        "include_any": lambda wanted: set(wanted) & set(items),
        "exclude": lambda wanted: not set(wanted) & set(items),
        "exclude_together": lambda wanted: not set(wanted) <= set(items),
        "starts_with": lambda wanted: set(wanted) & set(pattern[0]),
        "ends_with": lambda wanted: set(wanted) & set(pattern[-1]),
        "min_length": lambda size: len(items) >= size,
        "max_length": lambda size: len(items) <= size,
        "min_events": lambda size: len(pattern) >= size,
        "no_repeats": lambda _: len(set(items)) == len(items),
    }
    return all(tests[name](value) for name, value in filters.items() if name in tests)


def select(frequent, filters, contiguous):
    frequent = {p: support for p, support in frequent.items() if support >= filters.get("min_support", 0)}
    beaten = {
        shorter
        for pattern, support in frequent.items()
        if filters.get("closed") or filters.get("maximal")
        for shorter in subsequences(pattern, contiguous)
        if filters.get("maximal") or frequent.get(shorter) == support
    }
    return {p: support for p, support in frequent.items() if p not in beaten and passes(p, filters)}


def border(case, min_count):
    frequent = case.mine(min_count)
    items = sorted({item for history in case.database.values() for item in flat(history.values())})
    candidates = [((item,),) for item in items]
    for pattern in frequent:
        for item in items:
            grown = [((item,), *pattern)]
            if item < pattern[0][0]:
                grown.append(((item, *pattern[0]), *pattern[1:]))
            for candidate in grown:
                if (((item,),) if case.contiguous else without_second(candidate)) in frequent:
                    candidates.append(candidate)
    return {
        pattern: oracle.support(case.database, pattern, **case.gaps)
        for pattern in candidates
        if pattern not in frequent
        and len(flat(pattern)) <= case.limits.get("max_length", inf)
        and len(pattern) <= case.limits.get("max_events", inf)
        and max(map(len, pattern)) <= case.limits.get("max_event_size", inf)
    }


def without_second(pattern):
    if len(pattern[0]) > 1:
        return (pattern[0][:1] + pattern[0][2:], *pattern[1:])
    return tuple(filter(None, (pattern[0], pattern[1][1:], *pattern[2:])))


def relabel(database, groups):
    def stand_ins(item):
        return [name for name, members in groups.items() if item in members] or [item]

    return {
        customer: {
            time: {new for item in event for new in stand_ins(item)} for time, event in history.items()
        }
        for customer, history in database.items()
    }


def first_occurrence(history, pattern, min_gap=0, max_gap=inf, max_window=inf, gap_unit="time"):
    """The times of the occurrence that ends first, and is the earliest of those. None if there is none."""
    times = sorted(history)
    valid = []
    for chosen in combinations(times, len(pattern)):
        places = [times.index(time) for time in chosen] if gap_unit == "events" else chosen
        if (
            all(history[time].issuperset(event) for time, event in zip(chosen, pattern, strict=True))
            and all(min_gap <= later - earlier <= max_gap for earlier, later in pairwise(places))
            and places[-1] - places[0] <= max_window
        ):
            valid.append(list(chosen))
    return min(valid, key=lambda chosen: (chosen[-1], chosen), default=None)


def rules(case, database, patterns, kind):
    """{(antecedent, consequent): exact measures}"""
    support = cache(lambda pattern: oracle.support(database, pattern, **case.gaps))
    found = {}
    for pattern in patterns:
        simpler = subsequences(pattern, case.contiguous)
        for left in simpler if kind == "any" else [pattern[:-1]] * (len(pattern) > 1):
            confidence = Fraction(support(pattern), support(left))
            if kind == "any":
                right, lift = pattern, None
                rivals = [Fraction(support(pattern), support(p)) for p in subsequences(left, case.contiguous)]
            else:
                right, lift = pattern[-1:], confidence * len(database) / support(pattern[-1:])
                lefts = [p for p in subsequences(left) if keeps_last_event(pattern, p, case.contiguous)]
                rivals = [Fraction(support(p + right), support(p)) for p in lefts]
            found[left, right] = {
                "pattern": pattern,
                "support": support(pattern),
                "confidence": confidence,
                "lift": lift,
                "improvement": confidence - max(rivals, default=-inf),
            }
    return found


def keeps_last_event(pattern, left, contiguous):
    """Whether `left` and the pattern's last event are reached by dropping items before that event."""
    tail = pattern[-(len(left) + 1) : -1]
    return not contiguous or all(set(kept) <= set(event) for kept, event in zip(left, tail, strict=True))


def all_occurrences(history, pattern, min_gap=0, max_gap=inf, max_window=inf, gap_unit="time", without=()):
    """The times of every way to find the pattern, in order of their ends."""
    times = sorted(history)
    place = {time: number if gap_unit == "events" else time for number, time in enumerate(times)}
    holders = [[time for time in times if history[time].issuperset(event)] for event in pattern]
    barring = [time for time in times if history[time] & set(without)]
    found = [[time] for time in holders[0]]
    for later in holders[1:]:
        found = [
            [*chosen, time]
            for chosen in found
            for time in later
            if time > chosen[-1]
            and min_gap <= place[time] - place[chosen[-1]] <= max_gap
            and place[time] - place[chosen[0]] <= max_window
            and not any(chosen[-1] < between < time for between in barring)
        ]
    return sorted(found, key=lambda chosen: (chosen[-1], chosen))


def best_set(occurrences):
    """Of all sets in which none overlap, the largest. Of those, the one whose occurrences come first."""

    @cache
    def best_after(end):
        sets = ([each, *best_after(each[-1])] for each in occurrences if each[0] > end)
        return max(sets, key=len, default=[])

    return best_after(-inf)
