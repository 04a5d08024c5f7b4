"""Every layout against brute force: in a mine and in both phases of updates, with and without time limits."""

import os
import random
import shutil
from collections import defaultdict
from pathlib import Path

import oracle
import pytest
from checks import DATABASE, INCREMENT, UPDATED, assert_exact, columns

import parspade
from parspade.errors import LimitError
from parspade.model import layouts
from parspade.model.tuning import Tuning
from parspade.search import worker
from parspade.search.explosion import TooManyPatterns
from parspade.search.merge import Growth

LAYOUTS = ["sparse", "dense", "pairs", "bitmaps", "timed"]  # as kernels/walk/layouts/choice.py numbers them
SEEDS = int(os.environ.get("PARSPADE_TEST_SEEDS", 20))
LIMITS = {
    "none": lambda rng: {},
    "window": lambda rng: {"max_window": rng.choice([0, 2, 4, 7, 50])},
    "min gap": lambda rng: {"min_gap": rng.randint(2, 3), "max_window": rng.choice([6, 50])},
    "max gap": lambda rng: {"min_gap": rng.choice([0, 0, 2]), "max_gap": rng.randint(2, 5)},
    "all": lambda rng: {
        "min_gap": rng.randint(0, 2),
        "max_gap": rng.randint(2, 4),
        "max_window": rng.randint(3, 7),
    },
}
REACHED = {
    "none": {"sparse", "dense", "pairs", "bitmaps"},
    "window": set(LAYOUTS),
    "min gap": {"dense", "timed"},
    "max gap": {"timed"},
    "all": {"timed"},
}


@pytest.fixture
def used(monkeypatch):
    """By the kind of walk: the layouts that have counted something, and whether a history was indexed."""
    found, run = defaultdict(set), worker.Walker.run

    def recording(self, task):
        part = run(self, task)
        bits, updating = (
            int(self._walk["output"]["layouts"][0]),
            self._shared["flags"][len(self._idlists.item_ids) :],
        )
        kind = "phase 1" if self.job.rules["gains"] else "phase 2" if len(updating) else "mine"
        found[kind] |= {name for number, name in enumerate(LAYOUTS) if bits >> number & 1}
        found[kind] |= {"index"} if self._arrays["indexes"].any() else set()
        return part

    monkeypatch.setattr(worker.Walker, "run", recording)
    return found


def mine_and_update(rng, store, database, limits, make_history, **tuned):
    """A mine and three updates, each of which adds, extends and forgets customers."""
    tuning = Tuning(
        block_entries=rng.choice([20, 1000]),
        remine_ratio=1e9,
        least_sampled_count=rng.choice([1, 1000]),
        few_members=rng.choice([1, 12]),
        sample_share=0.6,
        least_hopeful_share=0,
        long_task=rng.choice([300, 10**9]),
        work_per_approach=0,
        **tuned,
    )
    min_count = rng.randint(3, 4)
    lattice = parspade.mine(
        oracle.as_table(database), min_count, store=store, n_jobs=1, tuning=tuning, **limits
    )
    assert_exact(lattice, database, min_count, **limits)
    for step in range(3):
        gone, *extended = rng.sample(sorted(database), 3)
        increment = {name: make_history() for name in [*extended, f"new{step}"]}
        lattice.update(oracle.as_table(increment), forget=gone, n_jobs=1, tuning=tuning)
        del database[gone]
        for name, history in increment.items():
            for time, event in history.items():
                database.setdefault(name, {}).setdefault(time, set()).update(event)
        assert_exact(lattice, database, min_count, **limits)


@pytest.mark.parametrize("kind", LIMITS)
def test_mines_and_updates_equal_brute_force(tmp_path, used, kind):
    for seed in range(SEEDS):
        rng = random.Random(f"{kind}{seed}")
        limits = LIMITS[kind](rng) | rng.choice(
            [{}, {}, {"gap_unit": "events"}, {"max_event_size": 1}, {"max_events": 2}]
        )
        items, event_size = "abcdef"[: rng.randint(3, 6)], 1 + seed % 2

        def history():
            events = oracle.random_database(rng, 1, items, 5, event_size)["c0"]  # noqa: B023
            return dict(enumerate(events.values())) if seed % 6 == 0 else events  # noqa: B023

        database = {f"c{number}": history() for number in range(9)}
        ratio = [0, 3, 24, 10**6, 10**6][seed % 5]
        mine_and_update(rng, tmp_path / str(seed), database, limits, history, dense_ratio=ratio)
    assert used == dict.fromkeys(("mine", "phase 1", "phase 2"), REACHED[kind])


@pytest.mark.parametrize("kind", [kind for kind in LIMITS if kind != "none"])
def test_probed_histories_give_exact_mines_and_updates(tmp_path, monkeypatch, used, kind):
    monkeypatch.setattr(worker, "_LONG_HISTORY", 8)
    for seed in range(SEEDS // 2):
        rng = random.Random(f"probed {kind}{seed}")

        def history():
            return oracle.random_database(rng, 1, "abcd", 3, 2)["c0"]  # noqa: B023

        database = {f"c{number}": history() for number in range(8)}
        for name in ("c0", "c1")[: rng.randint(1, 2)]:
            times = rng.sample(range(22), 16)
            database[name] = {time: set(rng.sample("aabcde", rng.randint(1, 1 + seed % 2))) for time in times}
        limits = LIMITS[kind](rng) | rng.choice(
            [{}, {}, {"gap_unit": "events"}, {"max_event_size": 1}, {"max_events": 2}]
        )
        mine_and_update(rng, tmp_path / str(seed), database, limits, history)
    assert all("index" in used[walk] for walk in ("mine", "phase 1", "phase 2"))


@pytest.mark.parametrize("event_size", [1, 40])
@pytest.mark.parametrize(
    "limits",
    [
        {},
        {"max_window": 90},
        {"min_gap": 60},
        {"min_gap": 50, "max_window": 150},
        {"max_gap": 70, "max_window": 99},
    ],
)
def test_layouts_agree_past_their_vector_widths(event_size, limits):
    """Reaches, events and histories of over 32 entries, and histories of over 64 events."""
    rng, items = random.Random(event_size), [f"i{number}" for number in range(45 if event_size > 1 else 25)]
    database = oracle.random_database(rng, 40, items, 150, 1, times=300)
    for history in database.values():
        history[rng.randrange(300)] = set(rng.sample(items, event_size))
    first, *others = (
        parspade.mine(
            oracle.as_table(database), 22, max_length=3, n_jobs=1, tuning=Tuning(dense_ratio=ratio), **limits
        )
        for ratio in (0, 2, 24, 10**6)
    )
    assert all(columns(other) == columns(first) for other in others)
    patterns = oracle.as_dict(first.query())
    for pattern in rng.sample(sorted(patterns), 25):
        assert patterns[pattern] == oracle.support(database, pattern, **limits)


def test_a_mistyped_field_of_the_walk_is_an_error(monkeypatch):
    buffers = worker.Walker._buffers

    def mistyped(*given):
        return {name.replace("stamps", "stumps"): array for name, array in buffers(*given).items()}

    monkeypatch.setattr(worker.Walker, "_buffers", mistyped)
    with pytest.raises(KeyError, match="stamps"):
        parspade.mine([[["a"]]], 1, n_jobs=1)


def test_a_store_of_format_2_under_a_window_gets_the_border_by_siblings(tmp_path):
    lattice = parspade.open(
        shutil.copytree(Path(__file__).parents[1] / "stores/v2-window", tmp_path / "store")
    )
    assert oracle.as_dict(lattice.query()) == oracle.mine(DATABASE, 4, max_window=3)
    tuning = Tuning(remine_ratio=1e9)
    assert lattice.update(oracle.as_table(INCREMENT), n_jobs=1, tuning=tuning).remined
    assert_exact(lattice, UPDATED, 4, max_window=3)
    assert not lattice.update(forget="c1", n_jobs=1, tuning=tuning).remined
    assert_exact(lattice, {name: UPDATED[name] for name in UPDATED.keys() - {"c1"}}, 4, max_window=3)


@pytest.mark.parametrize(
    "limits", [{}, {"max_window": 6}, {"max_length": 4}, {"max_events": 3}, {"max_event_size": 2}], ids=str
)
def test_patterns_with_the_same_starts_share_their_descendants(tmp_path, monkeypatch, limits):
    parts, add = [], Growth.add
    monkeypatch.setattr(Growth, "add", lambda growth, part: (parts.append(part), add(growth, part)))
    for seed in range(SEEDS // 5):
        rng = random.Random(seed)
        path = [set(rng.sample("abcdefghij", rng.choice([1, 1, 1, 3]))) for _ in range(7)]
        database = {
            f"c{n}": {time: set(event) for time, event in enumerate(path) if rng.random() < 0.9}
            for n in range(4)
        }
        # Tasks end in the middle of classes, and go through the journal.
        tuning = Tuning(long_task=rng.choice([3_000, 10**9]), work_per_approach=0, checkpoint_seconds=0)
        store = tmp_path / str(seed)
        lattice = parspade.mine(
            oracle.as_table(database), 3, store=store, max_gap=3, n_jobs=1, tuning=tuning, **limits
        )
        assert_exact(lattice, database, 3, max_gap=3, **limits)
    assert sum(part.repeated for part in parts) > 20


def test_shared_descendants_still_meet_the_limit_on_patterns():
    path = [[f"p{number}"] for number in range(90)]
    with pytest.raises(TooManyPatterns):
        parspade.mine([path] * 2, 2, max_gap=3, n_jobs=1)
    assert len(parspade.mine([path] * 2 + [[["a"], ["b"]]] * 3, top=3, max_gap=3, n_jobs=1)) == 3


@pytest.mark.parametrize("guest_events", [0, 5000])
def test_baskets_get_bitmaps_unless_one_history_is_outsized(used, guest_events):
    rng = random.Random(0)
    histories = [[rng.sample("abcdefgh", 3) for _ in range(events)] for events in [30] * 200 + [guest_events]]
    parspade.mine([history for history in histories if history], 190, max_length=3, n_jobs=1)
    assert ("bitmaps" in used["mine"]) == (guest_events == 0)


@pytest.mark.parametrize("limits", [{"max_gap": 2}, {"max_window": 2}])
def test_a_class_with_more_entries_than_the_timed_layout_can_number_is_refused(tmp_path, monkeypatch, limits):
    database = {name: dict(enumerate([{"a"}, {"b"}, {"a"}, {"c"}])) for name in "uvw"}
    monkeypatch.setattr(layouts, "MOST_TIMED_ENTRIES", 12)
    lattice = parspade.mine(oracle.as_table(database), 2, store=tmp_path, n_jobs=1, **limits)
    with pytest.raises(LimitError, match="up to 12 rows"):
        lattice.update(oracle.as_table({name: {9: {"a"}} for name in "uvw"}), n_jobs=1)
    assert_exact(parspade.open(tmp_path), database, 2, **limits)
    with pytest.raises(LimitError, match="up to 12 rows"):
        parspade.mine(oracle.as_table(database | {"x": {0: {"a"}}}), 2, n_jobs=1, **limits)
