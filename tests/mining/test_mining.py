import random
from math import comb

import numpy as np
import oracle
import pairwise
import pytest
from checks import DENSE_RATIOS, assert_exact, columns, nodes_of, some_constraints

import parspade
from parspade.errors import LimitError, UsageError
from parspade.search import worker

LAYOUTS = ["auto", "sparse", "dense", "timed"]


def kernel(tuning, layout):
    """The keywords that pick a kernel. A gap of 0 limits nothing."""
    tuning.dense_ratio = DENSE_RATIOS.get(layout, 0)
    return {"min_gap": 0} if layout == "timed" else {}


def mine(database, min_count, **keywords):
    return parspade.mine(oracle.as_table(database), min_count, **{"n_jobs": 1} | keywords)


def some_database(rng):
    return oracle.random_database(
        rng,
        customers=rng.randint(3, 9),
        items="abcdefg"[: rng.randint(2, 7)],
        events=rng.randint(2, 6),
        event_size=rng.choice([1, 2, 3]),
    )


def test_the_two_oracles_agree():
    for seed in range(20):
        database = some_database(random.Random(seed))
        assert pairwise.spade(database, 2)[0] == oracle.mine(database, 2)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_kernel_equals_brute_force(tuning, layout):
    gap = kernel(tuning, layout)
    for seed in range(60):
        rng = random.Random(seed)
        database, min_count = some_database(rng), rng.randint(2, 4)
        tuning.block_entries = rng.choice([7, 1000])
        assert_exact(mine(database, min_count, **gap), database, min_count, **gap)


@pytest.mark.parametrize("layout", ["sparse", "dense"])
def test_constraints_equal_brute_force(tuning, layout):
    kernel(tuning, layout)
    for seed in range(150):
        rng = random.Random(f"{layout}{seed}")
        database, min_count, constraints = some_database(rng), rng.randint(2, 3), some_constraints(rng)
        assert_exact(mine(database, min_count, **constraints), database, min_count, **constraints)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_split_classes_give_the_same_lattice(tuning, layout):
    for seed in range(6):
        database = oracle.random_database(random.Random(seed), customers=9, items="abcd", events=6)
        gap, tuning.short_task, tuning.long_task = kernel(tuning, layout), 10**9, 10**9
        whole = mine(database, 3, **gap)
        tuning.short_task, tuning.long_task, tuning.work_per_approach = 1, 1, seed % 2
        with tuning.many_workers():
            split = mine(database, 3, n_jobs=8, **gap)
        assert any(task.after is not None for task in split.report.tasks)
        assert columns(split) == columns(whole)
        assert oracle.as_dict(split.query()) == oracle.mine(database, 3)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_looking_for_an_explosion_changes_nothing(tuning, monkeypatch, layout):
    run, depths = worker.Walker.run, set()

    def checked(walker, task):
        if task.guide is not None:
            guide = worker.narrowed(task.guide, task.nodes)
            counts = np.bincount(guide["parent"] + 1, minlength=len(guide) + 1)
            assert counts.tolist() == [1, *guide["children"]]
        depths.add(task.deepest)
        return run(walker, task)

    monkeypatch.setattr(worker.Walker, "run", checked)
    gap = kernel(tuning, layout)
    tuning.short_task = tuning.long_task = tuning.patterns_before_diving = 1
    tuning.work_per_approach = 0
    database = oracle.random_database(random.Random(0), customers=9, items="abcd", events=6)
    assert_exact(mine(database, 3, **gap), database, 3, **gap)
    assert gap or {1, 2} < depths


@pytest.mark.parametrize("event_size", [1, 3])
def test_kernels_agree_past_their_vector_widths(tuning, event_size):
    """Over 255 rows, over 64 members, and rows of over 64 entries."""
    rng, items = random.Random(event_size), [f"i{number}" for number in range(90)]
    database = oracle.random_database(
        rng, 600, items + items[:6] * 15, 100 // event_size, event_size, times=200
    )
    found = {}
    for layout in LAYOUTS:
        found[layout] = mine(database, 25, max_length=3, **kernel(tuning, layout))
    assert columns(found["sparse"]) == columns(found["dense"]) == columns(found["auto"])
    patterns = oracle.as_dict(found["auto"].query())
    assert oracle.as_dict(found["timed"].query()) == patterns
    for pattern in rng.sample(sorted(patterns), 10):
        assert patterns[pattern] == oracle.support(database, pattern)


def test_buffers_grow_on_demand(monkeypatch):
    database = oracle.random_database(random.Random(0), customers=12, events=8)
    expected = columns(mine(database, 2))
    monkeypatch.setattr(worker, "_FIRST_ARENA_BYTES", 64)
    monkeypatch.setattr(worker, "_FIRST_CAPACITY", 2)
    assert columns(mine(database, 2)) == expected


def test_workers_give_the_same_lattice(tuning):
    database = oracle.random_database(random.Random(1), customers=30, events=8)
    expected = columns(mine(database, 4))
    tuning.use_workers()
    tuning.short_task, tuning.long_task = 2000, 2000
    pooled = mine(database, 4, n_jobs=2)
    assert pooled.report.workers == 2
    assert columns(pooled) == expected


def test_a_deep_pattern():
    lattice = parspade.mine([[["a"]] * 3000] * 2, 2, n_jobs=1)
    assert len(lattice) == 3000
    assert lattice.query(min_length=3000)["pattern"].to_pylist() == [[["a"]] * 3000]


def test_a_long_customer_and_many_items():
    import pyarrow as pa

    events = 300_000
    crawler = {
        "customer": np.zeros(events, int),
        "time": np.arange(events),
        "item": np.arange(events) % 100_000,
    }
    visitor = {"customer": [1, 1, 1], "time": [1, 2, 3], "item": [99_999, 70_000, 5]}
    lattice = parspade.mine(pa.concat_tables([pa.table(crawler), pa.table(visitor)]), 2, n_jobs=1)
    assert len(lattice) == 7
    assert (("99999",), ("70000",), ("5",)) in nodes_of(lattice.snapshot.tree)


@pytest.mark.parametrize(
    ("sequence", "constraints", "pattern", "contained"),
    [
        ("aaab", {"max_gap": 1}, "ab", True),
        ("axb", {"max_gap": 1}, "ab", False),
        ("ABCDAE", {"max_window": 4}, "AE", True),
        ("ABCDAE", {"max_window": 3}, "BE", False),
    ],
)
def test_gap_cases_that_need_every_occurrence(sequence, constraints, pattern, contained):
    lattice = parspade.mine([[[item] for item in sequence]], 1, gap_unit="events", **constraints)
    assert (tuple((item,) for item in pattern) in oracle.as_dict(lattice.query())) == contained


@pytest.mark.parametrize("count", [1, 3, 10, 40, 10_000])
def test_top_finds_the_highest_threshold_with_enough_patterns(count):
    for seed in range(8):
        rng = random.Random(seed)
        database = oracle.random_database(rng, customers=12, events=3, event_size=2)
        constraints = some_constraints(rng)
        supports = sorted(oracle.mine(database, 1, **constraints).values(), reverse=True)
        min_count = supports[count - 1] if count <= len(supports) else 1
        assert_exact(mine(database, None, top=count, **constraints), database, min_count, **constraints)


def test_top_steps_around_an_explosion_below_its_threshold():
    basket = [[f"i{number}" for number in range(40)]]
    lattice = parspade.mine([basket] * 5 + [[["a"], ["b"]]] * 6 + [[["c"]]] * 12, top=4)
    assert (len(lattice), lattice.min_count) == (4, 6)


@pytest.mark.parametrize("shape", ["basket", "sequence"])
def test_a_certain_explosion_is_refused(tmp_path, shape):
    items = [f"i{number}" for number in range(40)]
    random.Random(0).shuffle(items)
    customer = [items] if shape == "basket" else [[item] for item in items]
    with pytest.raises(LimitError, match="26 distinct items"):
        parspade.mine([customer] * 2, 2, store=tmp_path / "store", n_jobs=1)
    assert list(tmp_path.iterdir()) == []


def test_the_pattern_limit_is_exact_and_respects_constraints():
    baskets, count = [[[f"i{number}" for number in range(40)]]] * 2, 40 + comb(40, 2)
    assert len(parspade.mine(baskets, 2, max_length=2, max_patterns=count)) == count
    with pytest.raises(LimitError, match="--max-patterns"):
        parspade.mine(baskets, 2, max_length=2, max_patterns=count - 1)


@pytest.mark.parametrize(
    ("threshold", "min_count"),
    [("7%", 7), (0.07, 7), ("0.07", 7), (1, 1), (1.0, 100), ("7.01%", 8), (250, 250)],
)
def test_a_share_becomes_a_count_by_exact_ceiling(threshold, min_count):
    assert parspade.mine([[["a"]]] * 100, threshold).min_count == min_count


@pytest.mark.parametrize("threshold", [0, -1, "0%", "101%", 1.5, "2.0", "many", "nan", True, ""])
def test_a_senseless_threshold_is_refused(threshold):
    with pytest.raises(UsageError, match="not a minimum support"):
        parspade.mine([[["a"]]], threshold)
