"""What the engine's tests share: a small database, and comparing a whole lattice with the oracles."""

import random
from math import inf

import oracle
import pairwise

# Tuning that hands any job to worker processes, and that picks each of the untimed kernels.
EAGER = {"worth_starting_seconds": 0, "worth_sharing_seconds": 0, "patience_seconds": 60}
DENSE_RATIOS = {"auto": 24, "sparse": 0, "dense": 10**6}
_COUNTING = ("min_gap", "max_gap", "max_window", "gap_unit", "occurrences")
DATABASE = oracle.random_database(random.Random(0), customers=10, items="abcd")
INCREMENT = {"c1": {20: {"a", "b"}}, "c2": {20: {"b"}, 21: {"c"}}, "new": {1: {"a"}, 2: {"b"}}}
UPDATED = {name: DATABASE.get(name, {}) | INCREMENT.get(name, {}) for name in DATABASE | INCREMENT}


def content(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def some_constraints(rng):
    choices = {
        "max_length": rng.randint(1, 4),
        "max_events": rng.randint(1, 3),
        "max_event_size": rng.randint(1, 2),
        "ends_with": rng.sample("abcz", rng.randint(1, 2)),
        "min_gap": rng.randint(0, 2),
        "max_gap": rng.randint(2, 5),
        "max_window": rng.randint(0, 7),
        "gap_unit": "events",
    }
    return {name: value for name, value in choices.items() if rng.random() < 0.3}


def columns(lattice):
    tree = lattice.snapshot.tree
    return [
        column.tolist() for column in (tree.parent, tree.item, tree.same_event, tree.support, tree.ceiling)
    ]


def nodes_of(tree):
    """{pattern: row} for every stored node."""
    labels, patterns = tree.labels.to_pylist(), []
    for parent, item, same_event in zip(tree.parent, tree.item, tree.same_event, strict=True):
        rest = patterns[parent] if parent >= 0 else ()
        first = tuple(sorted((labels[item], *rest[0]))) if same_event else (labels[item],)
        patterns.append((first, *rest[int(same_event) :]))
    assert len(set(patterns)) == len(patterns)
    return {pattern: row for row, pattern in enumerate(patterns)}


def assert_exact(lattice, database, min_count, **constraints):
    tree = lattice.snapshot.tree
    expected, nodes = oracle.mine(database, min_count, **constraints), nodes_of(tree)
    frequent = tree.frequent()
    assert {pattern: tree.support[row] for pattern, row in nodes.items() if frequent[row]} == expected
    assert (len(lattice), lattice.customers, lattice.min_count) == (len(expected), len(database), min_count)

    gaps = {name: value for name, value in constraints.items() if name in _COUNTING}
    for pattern, row in nodes.items():
        if not frequent[row]:
            assert tree.support[row] == oracle.support(database, pattern, **gaps), pattern
    assert (tree.ceiling[frequent] < min_count).all()
    for pattern, suffix, support in _candidates(database, min_count, tree, expected, gaps):
        sizes = [len(event) for event in pattern]
        allowed = (
            sum(sizes) <= constraints.get("max_length", inf)
            and len(sizes) <= constraints.get("max_events", inf)
            and max(sizes) <= constraints.get("max_event_size", inf)
        )
        if allowed and pattern not in nodes and suffix in expected:
            assert support <= tree.ceiling[nodes[suffix]], pattern


def _candidates(database, min_count, tree, frequent, gaps):
    """What the ceilings must cover: (candidate, its class, its support)."""
    labels = tree.labels.to_pylist()
    if gaps.keys() - {"gap_unit"}:
        for suffix in frequent:
            lowest = min(map(labels.index, suffix[0]))
            patterns = [((item,), *suffix) for item in labels]
            patterns += [(tuple(sorted((item, *suffix[0]))), *suffix[1:]) for item in labels[:lowest]]
            for pattern in patterns:
                sibling = [list(event) for event in pattern]
                sibling[len(pattern) - len(suffix)].remove(labels[lowest])
                if (
                    "max_gap" in gaps
                    or oracle.support(database, [*filter(None, sibling)], **gaps) >= min_count
                ):
                    yield pattern, suffix, oracle.support(database, pattern, **gaps)
        return
    numbered = {
        customer: {time: {labels.index(item) for item in event} for time, event in history.items()}
        for customer, history in database.items()
    }

    def spelled(pattern):
        return tuple(tuple(sorted(labels[item] for item in event)) for event in pattern if event)

    for pattern, support in pairwise.spade(numbered, min_count)[1].items():
        yield spelled(pattern), spelled((pattern[0][1:], *pattern[1:])), support
