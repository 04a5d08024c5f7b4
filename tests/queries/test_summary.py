import itertools
import json
import logging
import random
from math import inf

import numpy as np
import oracle
import pyarrow as pa
import pytest

import parspade
from parspade.errors import DamagedStoreError, LimitError, StoreError, UsageError
from parspade.kernels.summarize.layout import EXPECTED, GAPS, OCCURRENCES
from parspade.model.settings import Gaps
from parspade.queries.summary import remainder
from parspade.runtime.allowance import Allowance

LIMITS = [
    {},
    {},
    {"max_gap": 3},
    {"min_gap": 2},
    {"max_window": 5},
    {"max_gap": 2, "max_window": 3, "gap_unit": "events"},
]


def occurrences(history, pattern, gap, min_gap=0, max_gap=inf, max_window=inf, gap_unit="time"):
    """The docs' definition. Events that were emptied count for the limits, but not for the gap."""
    times = sorted(history)
    place = {time: number if gap_unit == "events" else time for number, time in enumerate(times)}
    rank = {time: number for number, time in enumerate(filter(history.get, times))}
    chains = [[time] for time in times if history[time] >= set(pattern[0])]
    for step in pattern[1:]:
        chains = [
            [*chain, time]
            for chain in chains
            for time in times
            if history[time] >= set(step)
            and 0 < rank[time] - rank[chain[-1]] <= gap
            and min_gap <= place[time] - place[chain[-1]] <= max_gap
            and place[time] - place[chain[0]] <= max_window
        ]
    chosen = []
    for chain in sorted(chains, key=lambda chain: (chain[-1], chain)):
        if not chosen or chain[0] > chosen[-1][-1]:
            chosen.append(chain)
    return chosen


def noisy_database(rng, patterns, customers, share, items, events=8, event_size=1):
    """Each pattern is in a share of the histories, with up to two events of noise between its steps."""

    def noise(most):
        return [set(rng.sample(items, rng.randint(1, event_size))) for _ in range(rng.randint(0, most))]

    database = {}
    for customer in range(customers):
        history = [*noise(events), {rng.choice(items)}]
        for pattern in patterns:
            if rng.random() < share:
                history += [event for step in pattern for event in (set(step), *noise(2))]
        times = itertools.accumulate(rng.randint(1, 2) for _ in history)
        database[f"c{customer}"] = dict(zip(times, history, strict=True))
    return database


def random_patterns(rng, items, count, sets):
    patterns = []
    for _ in range(count):
        first, second, *rest = rng.sample(items, rng.randint(3, 7))
        patterns.append([[first], [second]])
        for item in rest:
            patterns[-1].append([item]) if not sets or rng.random() < 0.7 else patterns[-1][-1].append(item)
    return [[sorted(step) for step in pattern] for pattern in patterns]


def small_database(seed):
    rng = random.Random(seed)
    patterns = [[["a"], ["b", "c"], ["d"]], [["e"]] * 9, [["h"], ["i"], ["a"]], [["f"], ["a"], ["f"], ["g"]]]
    return noisy_database(rng, patterns, 300, 0.6, list("abcdefghijklmnopqrst"), event_size=2)


@pytest.mark.parametrize("seed", range(len(LIMITS)))
def test_every_count_is_exact_on_what_the_earlier_patterns_leave(seed, tuning):
    tuning.block_entries = 2000
    database, limits = small_database(seed), LIMITS[seed]
    lattice = parspade.mine(oracle.as_table(database), 301, **limits)
    rows, traced = (lattice.summary(all=True, every=every).to_pylist() for every in (False, True))
    assert len(rows) >= 3
    for row in rows:
        found = [
            {"pattern": row["pattern"], "customer": customer, "times": times}
            for customer, history in sorted(database.items())
            for times in occurrences(history, row["pattern"], row["gap"], **limits)
        ]
        assert traced[: len(found)] == found
        del traced[: len(found)]
        assert row["occurrences"] == len(found) > row["expected"]
        assert row["customers"] == len({each["customer"] for each in found})
        assert row["median"] == np.median([each["times"][-1] - each["times"][0] for each in found])
        assert row["score"] > 0
        for each in found:
            for time, step in zip(each["times"], row["pattern"], strict=True):
                database[each["customer"]][time] -= set(step)
    assert traced == []
    listed = sorted((row for row in rows if row.pop("listed")), key=lambda row: -row["score"])
    assert lattice.summary().to_pylist() == listed


@pytest.mark.parametrize("seed", range(12))
def test_expected_bounds_the_mean_over_all_orders(seed):
    rng = random.Random(seed)
    limits = LIMITS[seed % len(LIMITS)]
    events = [{"a"}, {"b"}, *(set(rng.sample("abc", rng.randint(1, 2))) for _ in range(4))]
    times = sorted(rng.sample(range(12), len(events)))
    lattice = parspade.mine(oracle.as_table({"c": dict(zip(times, events, strict=True))}), 2, **limits)
    manifest, allowance = lattice.snapshot.manifest, Allowance()
    with allowance.running() as (run, _):
        gaps = manifest.constraints.gaps(manifest.clock)
        log = remainder.Remainder(lattice.snapshot.idlists("A test"), np.arange(3), gaps, run)
    orders = [dict(zip(times, order, strict=True)) for order in itertools.permutations(events)]
    for pattern in (["a", "a"], ["a", "b"], ["ab", "a"], ["a", "b", "a"]):
        numbered = tuple(tuple(map("abc".index, step)) for step in pattern)
        figures, _ = log.count(numbered, list(map(log.events_with, numbered)), log.events)
        for gap, own in list(zip(GAPS, figures, strict=True))[:3]:
            counts = [len(occurrences(order, pattern, gap, **limits)) for order in orders]
            assert own[OCCURRENCES] == counts[0]
            assert own[EXPECTED] >= np.mean(counts) - 1e-9
            if gap == 1 and gaps == Gaps() and pattern == ["a", "a"]:
                assert own[EXPECTED] == pytest.approx(np.mean(counts))


def test_the_first_pattern_found_has_the_occurrences_of_match():
    lattice = parspade.mine(oracle.as_table(small_database(0)), 301)
    first = lattice.summary(all=True).to_pylist()[0]
    matched = lattice.match(first["pattern"], every=True, max_gap=first["gap"], gap_unit="events")
    traced = lattice.summary(all=True, every=True).slice(0, first["occurrences"])
    assert traced.drop_columns("pattern") == matched


@pytest.mark.parametrize("sets", [False, True])
def test_planted_patterns_are_the_rows_and_a_shuffle_has_none(sets, caplog):
    rng, items = random.Random(sets), [f"i{number}" for number in range(200)]
    patterns = random_patterns(rng, items, 10, sets)
    database = noisy_database(rng, patterns, 2000, 0.05, items, events=20, event_size=1 + sets)
    assert sorted(parspade.summary(oracle.as_table(database))["pattern"].to_pylist()) == sorted(patterns)
    for history in database.values():
        history.update(zip(history, rng.sample(list(history.values()), len(history)), strict=True))
    with caplog.at_level(logging.WARNING):
        nothing = parspade.summary(oracle.as_table(database))
    assert len(nothing) == 0 and "No pattern beats chance" in caplog.text
    assert nothing.column_names == [
        "pattern",
        "occurrences",
        "expected",
        "customers",
        "gap",
        "median",
        "score",
    ]


def test_patterns_are_found_among_few_items_whose_pairs_are_all_common():
    rng, items = random.Random(0), [f"i{number}" for number in range(40)]
    patterns = random_patterns(rng, items, 10, sets=False)
    database = noisy_database(rng, patterns, 2000, 0.04, items, events=50, event_size=3)
    found = parspade.summary(oracle.as_table(database))["pattern"].to_pylist()
    assert sum(pattern in found for pattern in patterns) >= 7


def test_patterns_that_share_a_pair_are_told_apart():
    patterns = [[[item] for item in text] for text in ("abcdef", "ghabij")]
    database = noisy_database(
        random.Random(0), patterns, 2000, 0.05, list("abcdefghijklmnopqrstuvwxyz0123456789")
    )
    assert sorted(parspade.summary(oracle.as_table(database))["pattern"].to_pylist()) == patterns


@pytest.mark.parametrize(("burst", "tags"), [(4, 10), (30, 10), (200, 50)])
def test_a_stream_gives_its_cascade_and_its_chatter_once(burst, tags):
    rng, stream = random.Random(burst), []
    for _ in range(20_000):
        stream.append(f"noise {rng.randrange(tags)}")
        if rng.random() < 0.05:
            stream += ["chatter"] * rng.randint(2, burst)
        if rng.random() < 0.01:
            stream += ["low", "hot", *[f"noise {rng.randrange(tags)}"] * rng.randrange(2), "trip"]
    table = pa.table({"time": range(len(stream)), "item": stream})
    found = parspade.summary(table, no_customer=True, as_text=True)["pattern"].to_pylist()
    assert sorted(found) == ["chatter -> chatter", "low -> hot -> trip"]


def test_cores_blocks_memory_and_updates_change_nothing(tmp_path, tuning):
    database = small_database(1)
    expected = parspade.summary(oracle.as_table(database), n_jobs=1)
    assert parspade.summary(oracle.as_table(database), top=2) == expected.slice(0, 2)
    tuning.block_entries = 700
    assert parspade.summary(oracle.as_table(database), n_jobs=3, memory_limit="500M") == expected
    early = {customer: dict(list(history.items())[:5]) for customer, history in database.items()}
    lattice = parspade.mine(
        oracle.as_table(early | {"gone": {1: {"z"}}}), 200, store=tmp_path / "store", ends_with="d"
    )
    for part in (0, 1):
        late = {name: dict(list(history.items())[5:]) for name, history in list(database.items())[part::2]}
        lattice.update(oracle.as_table(late), forget=["gone"] if part else None)
    assert lattice.summary() == expected
    parspade.mine(tmp_path / "store", 200, store=tmp_path / "again")
    assert parspade.summary(tmp_path / "again") == expected


def test_the_items_of_ends_with_change_nothing():
    rng, items = random.Random(0), [f"i{number}" for number in range(100)]
    patterns = random_patterns(rng, items, 10, sets=True)
    table = oracle.as_table(noisy_database(rng, patterns, 1000, 0.1, items, events=60, event_size=3))
    expected = parspade.summary(table, all=True)
    assert len(expected) >= 10
    assert parspade.mine(table, 1001, ends_with=items[::7]).summary(all=True) == expected


def test_own_limits_take_the_place_of_the_stores():
    table = oracle.as_table(small_database(2))
    limited = parspade.mine(table, 301, max_gap=2)
    assert limited.summary() == parspade.summary(table, max_gap=2) != parspade.summary(table)
    assert limited.summary(max_gap=4) == parspade.summary(table, max_gap=4)
    assert max(parspade.summary(table, max_window=3)["median"].to_pylist()) <= 3


@pytest.mark.parametrize("source", [[[["a"]]], [[["a"], ["a"]]] * 50, [[["a", "b"]]] * 50])
def test_logs_with_no_order_to_speak_of(source):
    assert len(parspade.summary(source)) == len(parspade.summary(source, every=True, max_gap=1)) == 0


def test_refusals(store, tmp_path, monkeypatch):
    for options in ({"top": 0}, {"max_gap": "1h"}, {"min_support": 3}, {"item": "x"}, {"gap_unit": "days"}):
        with pytest.raises(UsageError):
            parspade.summary(store, **options)
    (alone := tmp_path / "alone.arrow").write_bytes((store / "lattice.arrow").read_bytes())
    with pytest.raises(StoreError, match="summary"):
        parspade.summary(alone)
    with monkeypatch.context() as patch, pytest.raises(LimitError, match="takes up to 3 rows"):
        patch.setattr(remainder, "MOST_ENTRIES", 3)
        parspade.summary(store)
    block = parspade.open(store).snapshot.idlists("A test").blocks[0]
    content = bytearray(block.path.read_bytes())
    content[block.entry.layout["rows"][0] + 9] ^= 64
    block.path.unlink()
    block.path.write_bytes(content)
    with pytest.raises(DamagedStoreError):
        parspade.summary(store)


def test_the_command(cli, tmp_path):
    steps = ["$x$ <b>", "pay", "ship"]
    lines = [f"c{n},2025-01-01 0{at}:00,{step}\n" for n in range(60) for at, step in enumerate(steps)]
    (tmp_path / "log.csv").write_text("customer,time,item\n" + "".join(lines))
    printed = cli("summary", "log.csv", "--plot", "slide.svg")
    assert printed.stdout.splitlines()[1].split()[:5] == ["60", "10.0", "60", "1", "2h"]
    assert "No further pattern beats chance" in printed.stderr
    assert "$x$ &lt;b&gt;" in (tmp_path / "slide.svg").read_text()
    row = json.loads(cli("summary", "log.csv", "--format", "jsonl").stdout)
    assert row["pattern"] == [[step] for step in steps] and row["median"] == 7200
    nothing = cli("summary", "log.csv", "--max-gap", "30m", "--plot", "slide.png")
    assert nothing.stdout == "" and "No pattern beats chance" in nothing.stderr
    cli("summary", "log.csv", "--every", "--plot", "slide.png", status=2)
    cli("summary", "log.csv", "-o", "log.csv", status=2)


def test_a_store_that_has_lost_its_customers(tmp_path):
    lattice = parspade.mine(oracle.as_table({"c": {1: {"a"}, 2: {"b"}}}), 1, store=tmp_path / "store")
    lattice.update(forget="c")
    assert len(lattice.summary()) == 0


def test_ordered_ties_are_steps_and_items_have_their_names():
    rows = [(f"c{n}", 1, item, item.upper()) for n in range(60) for item in "cab"]
    table = pa.table(list(zip(*rows, strict=True)), names=["customer", "time", "item", "name"])
    (row,) = parspade.summary(table, ties="ordered", item_name="name", max_gap=0, as_text=True).to_pylist()
    assert (row["pattern"], row["names"], row["occurrences"]) == ("c -> a -> b", "C -> A -> B", 60)
