"""Counting occurrences, against brute force."""

import itertools
import json
import os
import random

import oracle
import pyarrow as pa
import pyarrow.csv
import pytest
import query_oracle as slow
from checks import assert_exact, columns, some_constraints

import parspade
from parspade.errors import LimitError, UsageError
from parspade.model.tuning import Tuning
from parspade.runtime import run, workspace
from parspade.search import gains, stream, worker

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


@pytest.mark.parametrize("unit", ["time", "events"])
@pytest.mark.parametrize("limit", ["max_window", "max_gap"])
def test_a_limit_beyond_the_clock_still_counts_occurrences(tmp_path, limit, unit):
    limits = {limit: 10**20, "gap_unit": unit, "occurrences": True}
    assert_exact(lattice := mine(STREAM, 3, store=tmp_path, **limits), STREAM, 3, **limits)
    lattice.update(oracle.as_table({"unit": (later := {20: {"a"}, 21: {"b"}})}))
    assert_exact(lattice, {"unit": STREAM["unit"] | later}, 3, **limits)


@pytest.mark.parametrize("seed", range(SEEDS * 2))
def test_mines_and_updates_of_every_kind_equal_brute_force(tmp_path, seed):
    rng = random.Random(seed)
    limits, size, min_count = some_limits(rng), rng.randint(1, 2), rng.randint(3, 6)
    tuning = Tuning(
        block_entries=rng.choice([20, 1000]),
        remine_ratio=rng.choice([0, 1e9, 1e9, 1e9]),
        trifling_cost=0,
        least_sampled_count=1,
        few_members=rng.choice([0, 2, 12]),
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


@pytest.mark.parametrize("seed", range(SEEDS // 2))
def test_corrections_and_lists_of_changes_equal_brute_force(tmp_path, tuning, seed):
    rng, file = random.Random(seed), tmp_path / "changes.jsonl"
    tuning.trifling_cost, tuning.remine_ratio = 0, 1e9 * (seed % 4)
    limits = {"occurrences": True} | rng.choice([{"max_gap": 1}, {"max_gap": 2}, {"max_window": 4}])
    first, *versions = (some_stream(rng, begin, 15, 1) for begin in (0, 100, 100))

    def saved(name, history):
        (tmp_path / name).write_text(
            "customer,time,item\n" + "".join(f"u,{t},{i}\n" for t, (i,) in history.items())
        )
        return tmp_path / name

    lattice, before = parspade.mine(saved("a.csv", first), 3, store=tmp_path / "s", **limits), {"u": first}
    for version in (*versions, {}):
        change = (
            {"source": saved("b.csv", version), "replace": version is versions[1]}
            if version
            else {"retract": "b.csv"}
        )
        lattice.update(**change, changes=file, n_jobs=1)
        assert_exact(lattice, after := {"u": first | version}, 3, **limits)
        rows = [json.loads(line) for line in file.read_text().splitlines()]
        assert {slow.frozen(row["pattern"]): [row["old_support"], row["new_support"]] for row in rows} == {
            pattern: [oracle.support(each, pattern, **limits) for each in (before, after)]
            for pattern in oracle.mine(before, 3, **limits).keys() ^ oracle.mine(after, 3, **limits).keys()
        }
        before = after


@pytest.mark.parametrize("seed", range(SEEDS // 2))
def test_ordered_ties_and_a_finer_clock_equal_brute_force(tmp_path, tuning, seed):
    rng, tuning.remine_ratio = random.Random(seed), 1e9
    limits, database, lattice = some_limits(rng), {"u": {}, "v": {}}, None
    for name, times in (("u", range(12)), ("v", [0, 0.5, 1, 2.5, 3, 4]), ("u", range(12, 16))):
        steps = [(time, rng.sample("abc", rng.randint(1, 2))) for time in sorted(rng.choices(times, k=14))]
        database[name] |= {(time, step): set(items) for step, (time, items) in enumerate(steps)}
        rows = pa.Table.from_pylist([{"customer": name, "time": t, "item": "+".join(i)} for t, i in steps])
        if lattice is None:
            lattice = parspade.mine(rows, 3, store=tmp_path, ties="ordered", item_separator="+", **limits)
        else:
            lattice.update(rows, n_jobs=1)
        assert oracle.as_dict(lattice.query()) == oracle.mine(database, 3, **limits)


@pytest.mark.parametrize(
    "limits", [{"max_window": 3}, {"max_gap": 1}, {"max_window": 2, "gap_unit": "events"}]
)
def test_an_update_counts_only_the_end_again_unless_occurrences_span_all_of_it(tmp_path, monkeypatch, limits):
    read, stream_of = [], gains.stream_of
    monkeypatch.setattr(gains, "stream_of", lambda *given: read.append(given[1]) or stream_of(*given))
    for items, most in (("abcdefghijklmnopqrst", 60), ("a", 700)):
        history = {time: {items[time % len(items)]} for time in range(301)}
        lattice = mine({"u": history}, 10, store=tmp_path / items, max_length=3, **limits)
        for time in range(301, 304):  # whether `a -> a` gains depends on where the run began
            history[time] = {items[time % len(items)]}
            lattice.update(oracle.as_table({"u": {time: history[time]}}), n_jobs=1)
            expected = mine({"u": history}, 10, max_length=3, **limits)
            assert lattice.query() == expected.query()
            assert most / 10 < sum(block.entry.entries for block in read.pop().blocks) < most


@pytest.mark.parametrize("few_members", [0, 12])
def test_reaches_and_events_wider_than_a_vector_equal_brute_force(tuning, few_members):
    rng, tuning.few_members, rare = random.Random(few_members), few_members, itertools.count()
    sizes = rng.choices([0, 9, 70], [6, 3, 1], k=40)
    events = ({*rng.sample("abz", rng.randint(1, 2)), *(f"m{next(rare)}" for _ in range(n))} for n in sizes)
    database, limits = {"u": dict(enumerate(events))}, {"max_window": 7, "max_length": 4, "occurrences": True}
    common = {"u": {time: event & set("abz") for time, event in database["u"].items()}}
    assert oracle.as_dict(mine(database, 3, **limits).query()) == oracle.mine(common, 3, **limits)


def test_a_promoted_pattern_leads_on_through_the_stored_children_of_its_sibling(tmp_path):
    old = {10 * n + step: {item} for n, run in enumerate(["zys", "x"] * 3) for step, item in enumerate(run)}
    new = {10 * n + step: {item} for n in range(6, 9) for step, item in enumerate("xzys")}
    lattice = mine({"u": old}, 3, store=tmp_path, max_window=3)
    assert not lattice.update(oracle.as_table({"u": new})).remined
    assert_exact(lattice, {"u": old | new}, 3, max_window=3, occurrences=True)


def test_only_a_large_change_is_mined_afresh_however_many_buckets_there_are(tmp_path, tuning):
    tuning.block_entries, tuning.trifling_cost, rng = 200, 0, random.Random(0)
    lattice = mine({name: some_stream(rng, 0, 3000, 1) for name in "uvw"}, 100, store=tmp_path, max_window=3)
    assert not lattice.update(oracle.as_table({"u": some_stream(rng, 10**5, 10, 1)})).remined
    assert lattice.update(oracle.as_table({name: some_stream(rng, 10**6, 900, 1) for name in "uvw"})).remined


@pytest.mark.parametrize("seed", range(SEEDS))
def test_closed_and_maximal_patterns_the_border_groups_and_top_equal_brute_force(tmp_path, seed):
    rng = random.Random(seed)
    gaps = rng.choice([each for each in slow.GAPS if each.keys() & {"max_gap", "max_window"}])
    gaps, database = gaps | {"occurrences": True}, {name: some_stream(rng, 0, 12, 2) for name in "uv"}
    case = slow.Case(database, 4, gaps, {}, lattice := mine(database, 4, store=tmp_path, **gaps))
    for kind in ("closed", "maximal"):
        expected = slow.select(case.mine(), {kind: True}, case.contiguous)
        assert oracle.as_dict(lattice.query(**{kind: True})) == expected
    assert oracle.as_dict(lattice.query(border=True, n_jobs=1)) == slow.border(case, 4)
    grouped = case.mine(5, slow.relabel(database, groups := {"G": ["b", "c"]}))
    expected = {pattern: support for pattern, support in grouped.items() if "G" in slow.flat(pattern)}
    assert oracle.as_dict(lattice.query(group=groups, min_support=5, n_jobs=1)) == expected
    supports = sorted(case.mine().values(), reverse=True)
    top = rng.randint(1, len(supports))
    assert_exact(mine(database, top=top, **gaps), database, supports[top - 1], **gaps)


def test_a_store_is_mined_again_with_the_other_count(tmp_path):
    database = {name: some_stream(random.Random(name), 0, 12, 2) for name in "uvw"}
    parspade.mine(oracle.as_table(database), 3, store=tmp_path / "a", max_length=1).update(forget="w")
    del database["w"]
    limits = {"occurrences": True, "max_window": 3}
    assert_exact(parspade.mine(tmp_path / "a", 4, store=tmp_path / "b", **limits), database, 4, **limits)
    assert_exact(parspade.mine(tmp_path / "b", 2, max_window=3), database, 2, max_window=3)


def test_workers_scratch_files_and_resuming_give_the_same_lattice(tmp_path, tuning, monkeypatch):
    tuning.short_task = tuning.long_task = 50_000
    tuning.checkpoint_seconds = tuning.work_per_approach = 0
    path, options = tmp_path / "log.csv", {"occurrences": True, "max_window": 9, "max_gap": 4}
    pyarrow.csv.write_csv(oracle.as_table({"u": some_stream(random.Random(0), 0, 2000, 2)}), path)
    whole, calls = parspade.mine(path, 60, n_jobs=1, **options), itertools.count()

    def interrupt(phase, *_):
        if phase == "search" and next(calls) == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        parspade.mine(path, 60, store=tmp_path / "s", n_jobs=1, progress=interrupt, **options)
    tuning.use_workers()
    resumed = parspade.mine(path, 60, store=tmp_path / "s", n_jobs=2, **options)
    assert resumed.report.resumed and columns(resumed) == columns(whole)
    assert len({task.worker for task in resumed.report.tasks if task.phase == "search"}) > 1
    monkeypatch.setattr(worker, "_FIRST_ARENA_BYTES", 4000)
    monkeypatch.setattr(workspace, "_ALWAYS_PRIVATE_BYTES", 1)
    monkeypatch.setattr(workspace.Workspace, "require", lambda *_: None)
    monkeypatch.setattr(run.Run, "_share_memory", lambda *_: (1, 12_000))
    monkeypatch.setattr(run, "is_in_memory", lambda _: False)
    assert columns(parspade.mine(path, 60, n_jobs=1, **options)) == columns(whole)


def test_what_has_no_meaning_is_refused(tmp_path):
    for options in ({}, {"min_gap": 2}):
        with pytest.raises(UsageError, match="needs --max-window or --max-gap"):
            mine(STREAM, 2, **options)
    with pytest.raises(UsageError, match="--closed can't be combined with --max-window"):
        mine(STREAM, 2, closed=True, max_window=2)
    with pytest.raises(UsageError, match="50% is a share"):
        mine(STREAM, "50%", max_window=2)
    with pytest.raises(UsageError, match="100% is a share"):
        mine(STREAM, 2, max_window=2, store=tmp_path).update(min_support=1.0)


def test_more_rows_than_a_support_can_hold_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "MOST_STREAM_ENTRIES", 11)
    lattice = mine(STREAM, 2, max_window=2, store=tmp_path)
    with pytest.raises(LimitError, match="up to 11 rows"):
        lattice.update(oracle.as_table({"unit": {50: {"z"}}}))
    assert_exact(parspade.open(tmp_path), STREAM, 2, max_window=2, occurrences=True)
