"""Phase 2 reads only some customers, and the ceilings that it proves from them hold."""

import random

import oracle
import pytest
from checks import DENSE_RATIOS, assert_exact, some_constraints

import parspade
from parspade.updating import ism


@pytest.fixture
def settled(monkeypatch):
    """For each promoted pattern, whether a sample settled it."""
    outcomes, bounded_by_sample = [], ism.bounded_by_sample

    def spy(context, idlists, tree, promoted, phase):
        tree = bounded_by_sample(context, idlists, tree, promoted, phase)
        outcomes.extend(tree.ceiling[promoted] < tree.min_count)
        return tree

    monkeypatch.setattr(ism, "bounded_by_sample", spy)
    return outcomes


def test_ceilings_from_samples_bound_every_candidate(tmp_path, tuning, settled):
    tuning.least_sampled_count, tuning.least_hopeful_share, tuning.trifling_cost = 0, 0, 10**9
    for seed in range(8):
        rng, store = random.Random(seed), tmp_path / str(seed)
        tuning.sample_share, tuning.block_entries = rng.choice([0.25, 0.5]), rng.choice([200, 10**6])
        tuning.dense_ratio, tuning.spill_nodes = rng.choice(list(DENSE_RATIOS.values())), rng.choice([1, 999])
        constraints = some_constraints(rng) if seed % 2 else {}
        everyone = list(oracle.random_database(rng, customers=120, items="abcdefg").items())
        parspade.mine(oracle.as_table(dict(everyone[:90])), 20, store=store, n_jobs=1, **constraints)
        for stop in (105, 120):
            parspade.open(store).update(oracle.as_table(dict(everyone[stop - 15 : stop])), n_jobs=1)
            assert_exact(parspade.open(store), dict(everyone[:stop]), 20, **constraints)
    assert settled.count(True) > 20
    assert settled.count(False) > 0


@pytest.mark.parametrize("before", [0, 60, 61, 62, 63, 64, 80])
def test_idlists_are_joined_past_the_last_position_that_they_can_name(tmp_path, before):
    def history(name, *events):
        return dict(enumerate([{f"{name}{step}"} for step in range(before)] + [set(each) for each in events]))

    database = {name: history(name, "a", "b", "cd", "e") for name in "xy"}
    database |= {name: history(name, "b", "cd", "e", "a", "b") for name in "uvw"}
    database["t"] = history("t", "a", "e")
    lattice = parspade.mine(oracle.as_table(database), 3, store=tmp_path / "store", n_jobs=1)
    increment = {"z": history("z", "a", "b", "cd", "e")}
    report = lattice.update(oracle.as_table(increment), n_jobs=1)
    assert report.promoted and not report.remined
    fresh = parspade.mine(oracle.as_table(database | increment), 3, n_jobs=1)
    assert oracle.as_dict(lattice.query()) == oracle.as_dict(fresh.query())


@pytest.mark.parametrize("seed", range(3))
def test_large_sparse_classes_keep_true_ceilings(tmp_path, tuning, seed):
    """Here few of a class's members are promoted, so that the others are passed over."""
    tuning.dense_ratio, tuning.least_sampled_count, tuning.trifling_cost = 0, 10**6 * (seed % 2), 10**9
    tuning.least_hopeful_share, rng = 0, random.Random(seed)
    everyone = list(oracle.random_database(rng, customers=150, items="abcdefghijklmn").items())
    lattice = parspade.mine(oracle.as_table(dict(everyone[:144])), 9, store=tmp_path / "store", n_jobs=1)
    promoted = sum(
        lattice.update(oracle.as_table(dict(everyone[first : first + 2])), n_jobs=1).promoted
        for first in (144, 146, 148)
    )
    assert promoted
    assert_exact(lattice, dict(everyone), 9)
