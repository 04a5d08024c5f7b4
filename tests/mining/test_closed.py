import itertools
import random

import oracle
import pyarrow.parquet as pq
import pytest
from checks import DENSE_RATIOS, columns
from closed_oracle import closed_patterns

import parspade
from parspade.errors import LimitError, UsageError
from parspade.search import completion, journal, links, worker


@pytest.fixture(autouse=True)
def testing_each_pattern(tuning):
    """Logs this small would all be mined whole, and filtered."""
    tuning.most_tied_share = 0


@pytest.fixture(params=[0, 0.25, 1], ids=["tested", "as it comes", "filtered"])
def either_way(request, tuning, testing_each_pattern):
    tuning.most_tied_share = request.param


def mine(database, min_count, **keywords):
    return parspade.mine(oracle.as_table(database), min_count, **{"closed": True, "n_jobs": 1} | keywords)


def some_database(rng):
    database = oracle.random_database(
        rng,
        customers=rng.randint(2, 7),
        items="abcdefg"[: rng.randint(2, 7)],
        events=rng.randint(2, 6),
        event_size=rng.choice([1, 1, 2, 3]),
    )
    if rng.random() < 0.3:  # no customer has an item twice
        for history in database.values():
            seen = set()
            for time in list(history):
                history[time] -= seen
                seen |= history[time] or history.pop(time)
    return database


@pytest.mark.parametrize("layout", ["sparse", "dense"])
def test_closed_patterns_equal_brute_force(tuning, layout):
    tuning.dense_ratio = DENSE_RATIOS[layout]
    for seed in range(120):
        rng = random.Random(f"{layout}{seed}")
        database, min_count = some_database(rng), rng.randint(2, 3)
        tuning.block_entries = rng.choice([7, 1000])
        lattice, expected = mine(database, min_count), closed_patterns(oracle.mine(database, min_count))
        assert oracle.as_dict(lattice.query()) == expected, seed
        assert len(lattice) == len(expected)


def test_filtering_all_patterns_gives_the_same_tree(tuning, monkeypatch):
    monkeypatch.setattr(links, "_NODES_A_TASK", 3)
    tuning.short_task, tuning.long_task, tuning.work_per_approach = 100, 100, 0
    filtered, only_closed = [], completion.only_closed
    monkeypatch.setattr(completion, "only_closed", lambda *given: filtered.append(1) or only_closed(*given))
    for seed in range(40):
        database, trees = some_database(random.Random(seed)), []
        database |= {"copy": max(database.values(), key=len)} if seed % 3 else {}
        for share in (0, 0.25, 1):
            tuning.most_tied_share = share
            trees.append(columns(mine(database, 2, n_jobs=1 + seed % 2)))
        assert trees[0] == trees[1] == trees[2], seed
    assert 45 < len(filtered) < 75, "at 0.25, some searches of all patterns end and some are given up"


@pytest.mark.parametrize("place", [0, 2, 4])
def test_steps_that_everyone_takes_end_the_search_of_all_patterns(tuning, monkeypatch, place):
    tuning.most_tied_share, tuning.short_task, tuning.long_task = 0.25, 100_000, 100_000
    rng, steps, found, run = random.Random(place), [[f"step {n}"] for n in range(20)], [], worker.Walker.run
    customers = [[[rng.choice("abcdefgh")] for _ in range(4)] for _ in range(60)]
    monkeypatch.setattr(worker.Walker, "run", lambda *given: found.append(run(*given)) or found[-1])
    lattice = parspade.mine(
        [each[:place] + steps + each[place:] for each in customers], 3, closed=True, n_jobs=1
    )
    assert lattice.query(top=1)["pattern"].to_pylist() == [steps]
    assert sum(part.patterns for part in found) < 20_000, "of over a million"


@pytest.mark.parametrize("event_size", [1, 3])
def test_long_histories_give_what_the_full_lattice_does(event_size):
    rng, items = random.Random(event_size), [f"i{number}" for number in range(300)]
    database = oracle.random_database(
        rng, 40, items + items[:3] * 4, 120 // event_size, event_size, times=200
    )
    database |= {f"copy of {name}": history for name, history in list(database.items())[::2]}
    expected = mine(database, 7, closed=False).query(closed=True)
    assert len(expected) > 100
    assert mine(database, 7).query() == expected


@pytest.mark.parametrize("layout", ["sparse", "dense"])
def test_split_classes_and_small_buffers_give_the_same_tree(tuning, monkeypatch, layout):
    tuning.dense_ratio = DENSE_RATIOS[layout]
    databases = [oracle.random_database(random.Random(seed), 9, "abcd", events=6) for seed in range(4)]
    wholes = [columns(mine(database, 3)) for database in databases]
    tuning.short_task, tuning.long_task, tuning.work_per_approach = 1, 1, 0
    monkeypatch.setattr(worker, "_FIRST_ARENA_BYTES", 64)
    monkeypatch.setattr(worker, "_FIRST_CAPACITY", 2)
    for database, whole in zip(databases, wholes, strict=True):
        with tuning.many_workers():
            split = mine(database, 3, n_jobs=8)
        assert any(task.after is not None for task in split.report.tasks)
        assert columns(split) == whole


@pytest.mark.parametrize("events", [1, 6, 60])
@pytest.mark.usefixtures("either_way")
def test_two_identical_customers_give_one_pattern(events):
    items = [f"i{number:02}" for number in range(60)]
    random.Random(0).shuffle(items)
    customer = [sorted(items[event::events]) for event in range(events)]
    lattice = parspade.mine([customer] * 2, 2, closed=True, n_jobs=1)
    assert lattice.query()["pattern"].to_pylist() == [customer]


@pytest.mark.parametrize("count", [1, 3, 10, 10_000])
@pytest.mark.usefixtures("either_way")
def test_top_finds_the_closed_patterns_of_highest_support(count):
    for seed in range(6):
        database = oracle.random_database(random.Random(seed), customers=12, events=3, event_size=2)
        closed = closed_patterns(oracle.mine(database, 1))
        least = sorted(closed.values(), reverse=True)[count - 1] if count <= len(closed) else 1
        lattice = mine(database, None, top=count)
        assert oracle.as_dict(lattice.query()) == {
            p: support for p, support in closed.items() if support >= least
        }
        assert columns(lattice) == columns(mine(database, least))


@pytest.mark.usefixtures("either_way")
def test_the_pattern_limit_counts_closed_patterns_and_names_the_option():
    database = oracle.random_database(random.Random(0), customers=9, items="abcd", events=6)
    count = len(mine(database, 3))
    assert len(mine(database, 3, max_patterns=count)) == count
    with pytest.raises(LimitError, match="closed patterns are frequent"):
        mine(database, 3, max_patterns=count - 1)
    with pytest.raises(LimitError, match="with --closed"):
        mine(database, 3, closed=False, max_patterns=count)


@pytest.mark.parametrize("constraint", [{"max_length": 2}, {"ends_with": "a"}, {"min_gap": 0}])
def test_a_constraint_is_refused_with_advice(constraint):
    with pytest.raises(UsageError, match="query --closed"):
        parspade.mine([[["a"]]], 1, closed=True, **constraint)


@pytest.mark.usefixtures("either_way")
def test_workers_give_the_same_tree(tuning):
    database = oracle.random_database(random.Random(1), customers=30, events=8)
    expected = columns(mine(database, 4))
    tuning.use_workers()
    tuning.short_task, tuning.long_task = 20_000, 20_000
    pooled = mine(database, 4, n_jobs=2)
    assert pooled.report.workers == 2
    assert columns(pooled) == expected


@pytest.mark.parametrize("tasks", [2, 9, 30])
@pytest.mark.usefixtures("either_way")
def test_an_interrupted_mine_resumes(tmp_path, tuning, monkeypatch, tasks):
    database = oracle.random_database(random.Random(2), customers=12, items="abcd", events=7)
    expected, source, run = mine(database, 3), tmp_path / "log.parquet", worker.Walker.run
    pq.write_table(oracle.as_table(database), source)
    tuning.short_task, tuning.long_task, tuning.work_per_approach, tuning.checkpoint_seconds = (
        1500,
        1500,
        0,
        0,
    )
    options = {"closed": True, "store": tmp_path / "store", "n_jobs": 1, "max_patterns": len(expected)}
    begun = itertools.count()

    def interrupted(self, task):
        if next(begun) == tasks:
            raise KeyboardInterrupt
        return run(self, task)

    monkeypatch.setattr(worker.Walker, "run", interrupted)
    with pytest.raises(KeyboardInterrupt):
        parspade.mine(source, 3, **options)
    resumed = parspade.mine(source, 3, **options)
    assert resumed.report.resumed
    assert columns(resumed) == columns(expected)


def _with_common_steps():
    rng, steps = random.Random(0), [[f"step {n}"] for n in range(12)]
    return [[[rng.choice("abcdef")] for _ in range(3)] + steps for _ in range(20)]


@pytest.mark.parametrize("reason", ["ties", "limit", "dive"])
def test_a_search_that_is_given_up_waits_for_its_tasks(tuning, monkeypatch, reason):
    """Or workers would go on in a folder that is gone."""
    expected, begun, run = parspade.mine(_with_common_steps(), 3, closed=True), [], worker.Walker.run
    tuning.most_tied_share, tuning.short_task, tuning.long_task = 0.25 if reason == "ties" else 1, 3000, 3000
    tuning.patterns_before_diving = 0 if reason == "dive" else 10**6
    monkeypatch.setattr(worker.Walker, "run", lambda *given: begun.append(1) or run(*given))

    def explode(*_, **__):
        begun.append(0)
        raise LimitError

    monkeypatch.setattr(completion, "dive", explode)
    with tuning.many_workers():
        lattice = parspade.mine(_with_common_steps(), 3, closed=True, n_jobs=4, max_patterns=2000)
    assert columns(lattice) == columns(expected)
    assert (0 in begun) == (reason == "dive")
    assert sum(task.phase == "search" for task in lattice.report.tasks) == sum(begun)


def test_the_report_counts_the_time_of_a_search_that_is_given_up(tuning):
    tuning.most_tied_share, tuning.short_task, tuning.long_task = 1, 3000, 3000
    report = parspade.mine(_with_common_steps(), 3, closed=True, n_jobs=1, max_patterns=20_000).report
    assert report.seconds["search"] >= sum(t.end - t.start for t in report.tasks if t.phase == "search")


@pytest.mark.parametrize(("share", "stop"), [(0.25, "search"), (1, "write")])
def test_a_resumed_mine_does_not_find_all_patterns_again(tmp_path, tuning, monkeypatch, share, stop):
    database = {str(n): dict(enumerate(map(set, each))) for n, each in enumerate(_with_common_steps())}
    expected, source, tested, run = mine(database, 3), tmp_path / "log.parquet", [], worker.Walker.run
    pq.write_table(oracle.as_table(database), source)
    tuning.most_tied_share, tuning.checkpoint_seconds = share, 0
    tuning.short_task, tuning.long_task = 30_000, 30_000

    def noted(self, task):
        tested.append(self.job.rules["closed"])
        return run(self, task)

    def interrupt(phase, *_):
        if phase == stop and (stop == "write" or any(tested)):
            raise KeyboardInterrupt

    monkeypatch.setattr(worker.Walker, "run", noted)
    monkeypatch.setattr(journal, "_SHARE_AT_RISK", 0)
    options = {"closed": True, "store": tmp_path / "store", "n_jobs": 1}
    with pytest.raises(KeyboardInterrupt):
        parspade.mine(source, 3, progress=interrupt, **options)
    assert not all(tested)
    tested.clear()
    assert columns(parspade.mine(source, 3, **options)) == columns(expected)
    assert all(tested)
