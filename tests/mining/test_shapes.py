"""Shapes of data whose cost could grow with the square of their size."""

import random

import numpy as np
import oracle
import pyarrow as pa
import pytest
from checks import assert_exact
from closed_oracle import closed_patterns

import parspade
from parspade.search import worker


@pytest.fixture
def walkers(monkeypatch):
    """After each task, its units of work and the size of its arena."""
    records, run = [], worker.Walker.run

    def recording(self, task):
        part = run(self, task)
        records.append((int(self._walk["task"]["work"][0]), self._arena_bytes))
        return part

    monkeypatch.setattr(worker.Walker, "run", recording)
    return records


@pytest.mark.parametrize("seed", range(25))
def test_thinned_histories_give_exact_mines_and_updates(tmp_path, monkeypatch, tuning, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(worker, "_LONG_HISTORY", 5)
    tuning.block_entries, tuning.remine_ratio = rng.choice([7, 1000]), 1e9
    min_count, database = rng.randint(2, 4), oracle.random_database(rng, 9, "abcdefg", 2, 2)
    for name in ("crawler", "c0")[: rng.randint(1, 2)]:
        database[name] = {time: set(rng.sample("abcdefgh", rng.randint(1, 2))) for time in range(5)}
    tuning.most_tied_share = 0
    closed = parspade.mine(oracle.as_table(database), min_count, closed=True, n_jobs=1)
    assert oracle.as_dict(closed.query()) == closed_patterns(oracle.mine(database, min_count))
    lattice = parspade.mine(oracle.as_table(database), min_count, store=tmp_path / "store", n_jobs=1)
    assert_exact(lattice, database, min_count)
    increment = {"crawler": {20: {"a", "h"}}, "new": {1: {"h"}, 2: {"a", "b"}}}
    lattice.update(oracle.as_table(increment), n_jobs=1)
    database |= {name: database.get(name, {}) | history for name, history in increment.items()}
    assert_exact(lattice, database, min_count)
    lattice.update(forget="crawler", n_jobs=1)
    del database["crawler"]
    assert_exact(lattice, database, min_count)


@pytest.mark.parametrize("basket", [False, True])
def test_the_work_for_a_crawler_follows_its_length(tmp_path, walkers, basket):
    work = []
    for pages in (2_000, 20_000):
        numbers, zeros = np.arange(pages), np.zeros(pages, int)
        columns = (
            np.append(zeros, numbers + 1),
            np.append(zeros if basket else numbers, zeros),
            np.tile(numbers, 2),
        )
        walkers.clear()
        table = pa.table(columns, ["customer", "time", "item"])
        lattice = parspade.mine(table, 2, store=tmp_path / str(pages), n_jobs=1)
        assert len(lattice) == pages
        assert lattice.update(forget=0, n_jobs=1).dropped == pages
        work.append(sum(units for units, _ in walkers))
    assert 0 < work[1] <= 12 * work[0]


def test_a_heartbeat_needs_room_for_one_level_at_a_time(monkeypatch, walkers):
    monkeypatch.setattr(worker, "_FIRST_ARENA_BYTES", 2 << 20)
    lattice = parspade.mine([[["login"], *[["ping"]] * 2000]] * 2, 2, max_gap=3, n_jobs=1)
    assert len(lattice) == 4001
    assert {size for _, size in walkers} == {2 << 20}


def test_rules_of_any_kind_on_a_repeated_item():
    lattice = parspade.mine([[["a"]] * 1000] * 2, 2, n_jobs=1)
    assert lattice.rules(kind="any", count=True) == 1000 * 999 // 2
    top = lattice.rules(kind="any", top=4).to_pylist()
    assert [(len(rule["antecedent"]), len(rule["consequent"])) for rule in top] == [
        (1, 2),
        (1, 3),
        (2, 3),
        (1, 4),
    ]


@pytest.mark.parametrize(("crawlers", "warned"), [(3, True), (2, False)])
def test_a_long_search_names_the_histories_that_feed_it(tuning, caplog, crawlers, warned):
    tuning.long_search_seconds = 0
    visits = [[["home"], ["cart"]]] * 20
    parspade.mine(visits + [[["home"]] * 50] * crawlers, 3, closed=True, n_jobs=1)
    assert ("3 customers have at least 50 rows each, where 2 is usual" in caplog.text) == warned


def test_progress_keeps_up_where_a_few_classes_are_nearly_all_of_the_work(tuning):
    rng, shown = random.Random(0), []
    shares = {f"i{number}": 0.6 * 0.93**number for number in range(40)}
    baskets = [
        [[item for item, share in shares.items() if rng.random() < share] or ["i0"] for _ in range(trips)]
        for trips in range(1, 41)
        for _ in range(5)
    ]
    tuning.long_task = 300_000
    lattice = parspade.mine(baskets, 152, n_jobs=1, progress=lambda *state: shown.append(state))
    steps = [(done, patterns / len(lattice)) for phase, done, patterns in shown if phase == "search" and done]
    assert len(steps) > 8 and steps == sorted(steps) and steps[-1][0] == pytest.approx(1)
    assert max(abs(done - found) for done, found in steps) < 0.35
