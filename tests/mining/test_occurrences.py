"""Counting occurrences, against brute force."""

import itertools
import os
import random

import oracle
import pytest
from checks import assert_exact, some_constraints

import parspade
from parspade.model.tuning import Tuning

SEEDS = int(os.environ.get("PARSPADE_TEST_SEEDS", 20))
STREAM = {"unit": {time: {item} for time, item in enumerate("abababxaabb")}}


def some_limits(rng):
    limits = some_constraints(rng) | {"occurrences": True}
    if not limits.keys() & {"max_gap", "max_window"}:
        limits |= rng.choice([{"max_window": rng.randint(1, 5)}, {"max_gap": rng.randint(2, 3)}])
    return {"max_length": 4} | limits


def some_stream(rng, begin, events, event_size):
    times = itertools.accumulate(rng.choice([1, 1, 1, 2, 3, 6]) for _ in range(events))
    return {begin + time: set(rng.sample("aaabbcde", rng.randint(1, event_size))) for time in times}


def mine(database, *arguments, **options):
    return parspade.mine(
        oracle.as_table(database), *arguments, **{"n_jobs": 1, "occurrences": True} | options
    )


def test_the_oracle_finds_what_trying_every_set_of_occurrences_does():
    for seed in range(40):
        rng = random.Random(seed)
        history, pattern = some_stream(rng, 0, 8, 2), [rng.choice(["a", "b", "ab"]) for _ in range(2)]
        spans = sorted(oracle.spans(history, pattern, max_window=4))
        sets = (each for size in range(5) for each in itertools.combinations(spans, size))
        best = max(len(each) for each in sets if all(a[1] < b[0] for a, b in itertools.pairwise(each)))
        assert oracle.count(history, pattern, occurrences=True, max_window=4) == best
        assert bool(best) == oracle.contains(history, pattern, max_window=4)


def test_a_count_by_hand():
    found = oracle.as_dict(mine(STREAM, 2, max_window=2).query())
    assert [found[tuple(map(tuple, text))] for text in ("a", "ab", "ba", "aa")] == [5, 4, 3, 2]


@pytest.mark.parametrize("seed", range(SEEDS * 2))
def test_mines_and_updates_of_every_kind_equal_brute_force(tmp_path, seed):
    rng = random.Random(seed)
    limits, size, min_count = some_limits(rng), rng.randint(1, 2), rng.randint(3, 6)
    tuning = Tuning(
        block_entries=rng.choice([20, 1000]),
        remine_ratio=rng.choice([0, 1e9, 1e9, 1e9]),
        trifling_cost=0,
        least_sampled_count=1,
        long_task=rng.choice([300, 10**9]),
        work_per_approach=0,
    )
    database = {f"u{number}": some_stream(rng, 0, 20, size) for number in range(rng.randint(1, 3))}
    lattice, cutoff = mine(database, min_count, store=tmp_path / "s", tuning=tuning, **limits), 0
    assert_exact(lattice, database, min_count, **limits)
    for step in range(4):
        name, options = rng.choice([*database, f"new{step}"]), {}
        end = max(database.get(name, [cutoff]))
        increment = {name: some_stream(rng, max(cutoff, end - rng.choice([0, 0, 1, 8])), 6, size)}
        for time, event in increment[name].items():
            database.setdefault(name, {}).setdefault(time, set()).update(event)
        if (kind := rng.randrange(6)) == 0 and len(database) > 1:
            del database[gone := rng.choice(sorted(database.keys() - {name}))]
            options = {"forget": gone}
        elif kind == 1:
            options = {"expire_before": (cutoff := cutoff + 5)}
            kept = ({t: event for t, event in each.items() if t >= cutoff} for each in database.values())
            database = {name: history for name, history in zip(database, kept, strict=True) if history}
        elif kind == 2:
            options = {"min_support": (min_count := rng.randint(3, 7))}
        lattice.update(oracle.as_table(increment), n_jobs=1, tuning=tuning, **options)
        assert_exact(lattice, database, min_count, **limits)
    lattice.verify(recount=True)
