"""Histories without repeats or baskets, which have a kernel of their own."""

import random

import oracle
import pytest
from checks import DENSE_RATIOS, assert_exact, columns

import parspade
from parspade.model.tuning import Tuning


def visits(rng, customers, items, longest, first=0):
    def history():
        pages = rng.sample(range(items), rng.randint(1, longest))
        pages.sort(key=lambda page: page + rng.gauss(0, items / 4))
        return {time: {f"p{page}"} for time, page in enumerate(pages)}

    return {f"c{first + number}": history() for number in range(customers)}


@pytest.mark.parametrize("seed", range(12))
def test_a_mine_and_an_update_equal_brute_force(tmp_path, seed):
    rng, tuning = random.Random(seed), Tuning(dense_ratio=DENSE_RATIOS["dense"], trifling_cost=10**9)
    database = visits(rng, rng.choice([9, 70, 150]), 6, 6)
    count, limits = 2 + len(database) // 20, {"max_length": 4} if seed % 3 == 0 else {}
    lattice = parspade.mine(
        oracle.as_table(database), count, store=tmp_path, n_jobs=1, tuning=tuning, **limits
    )
    assert_exact(lattice, database, count, **limits)
    new, gone = visits(rng, len(database) // 2, 6, 6, 1000), rng.sample(sorted(database), len(database) // 2)
    assert not lattice.update(oracle.as_table(new), forget=gone, n_jobs=1, tuning=tuning).remined
    assert_exact(
        lattice,
        {name: history for name, history in (database | new).items() if name not in gone},
        count,
        **limits,
    )


def test_it_agrees_with_the_sparse_kernel_past_64_members_and_histories():
    table = oracle.as_table(visits(random.Random(0), 500, 120, 70))
    sparse, pairs = (
        parspade.mine(table, 30, n_jobs=1, tuning=Tuning(dense_ratio=DENSE_RATIOS[name]))
        for name in ("sparse", "dense")
    )
    assert len(pairs) > 5000 and columns(pairs) == columns(sparse)
