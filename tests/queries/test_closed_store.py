"""A store of closed patterns must answer as the full store does when it is asked for them."""

import csv
import logging
import random
import shutil

import oracle
import pytest
from checks import DATABASE
from closed_oracle import closed_patterns

import parspade
from parspade.errors import LimitError, ParspadeError
from parspade.model.notation import format_pattern


def some_database(seed, customers=8):
    return oracle.random_database(random.Random(seed), customers, "abcde"[: 3 + seed % 3], 5, 1 + seed % 3)


def both(database, min_count, folder=None):
    return [
        parspade.mine(
            oracle.as_table(database), min_count, closed=closed, store=folder and folder / name, n_jobs=1
        )
        for name, closed in (("closed", True), ("full", False))
    ]


@pytest.mark.parametrize("seed", range(12))
def test_queries_and_rules(seed):
    closed, full = both(some_database(seed), 2)
    group = {"g": ["a", "c"]}
    for filters in ({}, {"min_support": 4}, {"top": 3}, {"include": "a", "min_length": 2}, {"group": group}):
        assert closed.query(**filters) == full.query(closed=True, **filters)
        assert closed.query(maximal=True, **filters) == full.query(maximal=True, **filters)
        for options in ({}, {"min_confidence": 0.6, "sort": "lift"}, {"min_improvement": 0}, {"kind": "any"}):
            assert closed.rules(**filters, **options) == full.rules(closed=True, **filters, **options)


@pytest.mark.parametrize("event_size", [1, 2, 4])
def test_maximal_patterns_where_many_links_are_missing(event_size):
    for seed in range(60):
        rng = random.Random(seed)
        database = oracle.random_database(
            rng, 4, "abcdefgh"[: rng.randint(3, 8)], 12 // event_size, event_size
        )
        database |= {f"copy of {name}": database[name] for name in rng.sample(sorted(database), 2)}
        closed, full = both(database, 2)
        for support in (2, 3, 4):
            assert closed.query(maximal=True, min_support=support) == full.query(
                maximal=True, min_support=support
            )


@pytest.mark.parametrize("seed", range(6))
def test_links_of_any_pattern(seed):
    database = some_database(seed)
    closed, full = both(database, 3)
    patterns = sorted(oracle.mine(database, 2))
    for pattern in [*random.Random(seed).sample(patterns, min(12, len(patterns))), (("a",), ("z",))]:
        assert closed.links(format_pattern(pattern)) == full.links(format_pattern(pattern))


@pytest.mark.parametrize("seed", range(6))
def test_since_an_older_closed_store(tmp_path, seed):
    both(some_database(seed + 1), 3, tmp_path)
    closed, full = both(some_database(seed, customers=10), 2)
    assert full.query(since=tmp_path / "closed") == full.query(since=tmp_path / "full")
    assert closed.query(since=tmp_path / "closed") == full.query(closed=True, since=tmp_path / "full")


def test_the_lattice_file_alone_answers_and_says_that_it_is_closed(tmp_path, caplog):
    _, full = both(DATABASE, 3, tmp_path)
    alone = parspade.open(shutil.copy(tmp_path / "closed" / "lattice.arrow", tmp_path))
    with caplog.at_level(logging.INFO):
        assert alone.rules() == full.rules(closed=True)
    assert "closed patterns only" in caplog.text
    assert alone.query(maximal=True) == full.query(maximal=True)
    with pytest.raises(ParspadeError, match="--closed lacks"):
        alone.query(border=True)
    with pytest.raises(ParspadeError, match="--kind any, on a store mined with --closed, needs"):
        alone.rules(kind="any")


def test_rules_that_need_too_many_sub_patterns_are_refused():
    lattice = parspade.mine([[[f"i{number}"] for number in range(60)]] * 2, 2, closed=True, n_jobs=1)
    assert lattice.rules()["confidence"].to_pylist() == [1]
    with pytest.raises(LimitError, match="all sub-patterns"):
        lattice.rules(kind="any")


@pytest.mark.parametrize("seed", range(8))
def test_updates_of_every_kind(tmp_path, seed):
    database, min_count = some_database(seed), 3
    lattice = parspade.mine(oracle.as_table(database), 3, closed=True, store=tmp_path / "store", n_jobs=1)
    for kind in ("events", "forget", "expire", "threshold"):
        before, options = {name: dict(history) for name, history in database.items()}, {}
        old = closed_patterns(oracle.mine(before, min_count))
        if kind == "events":
            increment = some_database(seed + 1, customers=3) | {"new": {5: {"0", "a"}, 6: {"b"}}}
            options["source"] = oracle.as_table(increment)
            for name, history in increment.items():
                for time, items in history.items():
                    database[name] = database.get(name, {}) | {
                        time: items | before.get(name, {}).get(time, set())
                    }
        elif kind == "forget":
            options["forget"] = "c1"
            del database["c1"]
        elif kind == "expire":
            options["expire_before"] = 2
            database = {
                name: {t: e for t, e in history.items() if t >= 2} for name, history in database.items()
            }
        else:
            options["min_support"] = min_count = 2 + 2 * (seed % 2)
        report = lattice.update(changes=tmp_path / "changes.csv", n_jobs=1, **options)
        new = closed_patterns(oracle.mine(database, min_count))
        assert oracle.as_dict(lattice.query()) == new
        assert (report.remined, report.added, report.dropped) == (
            True,
            len(new.keys() - old),
            len(old.keys() - new),
        )
        with (tmp_path / "changes.csv").open() as file:
            assert sorted(list(csv.reader(file))[1:]) == sorted(
                [
                    format_pattern(pattern),
                    "entered" if pattern in new else "left",
                    *(str(oracle.support(each, pattern)) for each in (before, database)),
                ]
                for pattern in old.keys() ^ new.keys()
            )
        lattice.verify(recount=True, n_jobs=1)
