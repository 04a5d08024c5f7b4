import math
import random
import shutil
import tempfile
from fractions import Fraction
from pathlib import Path

import oracle
from checks import DENSE_RATIOS, EAGER, assert_exact, some_constraints
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

import parspade
from parspade.model.tuning import Tuning

CUSTOMERS = st.sampled_from([f"c{number}" for number in range(12)])
ROWS = st.lists(st.tuples(CUSTOMERS, st.integers(0, 14), st.sampled_from("aabbccdeA_z")), max_size=12)
THRESHOLDS = st.sampled_from([2, 3, 4, 5, "30%", "45%"])


class Updates(RuleBasedStateMachine):
    """Any run of changes leaves the store as brute force has it."""

    n_jobs = 1

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.store, self.cutoff = self.folder / "store", -1

    def teardown(self):
        shutil.rmtree(self.folder)

    @initialize(seed=st.integers(0, 10**6), threshold=THRESHOLDS)
    def mine(self, seed, threshold):
        rng = random.Random(seed)
        budget = rng.choice([1, 10**9])
        self.tuning = Tuning(
            dense_ratio=rng.choice(list(DENSE_RATIOS.values())),
            floor_share=rng.choice([0.5, 0.8, 1]),
            block_entries=rng.choice([12, 1000]),
            short_task=budget,
            long_task=budget,
            work_per_approach=0,
            spill_nodes=rng.choice([3, 1000]),
            trifling_cost=rng.choice([0, 10**9, 10**9, 10**9]),
            **EAGER if self.n_jobs > 1 else {},
        )
        self.database = oracle.random_database(rng, items="abcd", events=4, event_size=2)
        self.threshold, self.constraints = threshold, some_constraints(rng) if seed % 2 else {}
        parspade.mine(
            oracle.as_table(self.database),
            threshold,
            store=self.store,
            n_jobs=1,
            tuning=self.tuning,
            **self.constraints,
        )

    @rule(rows=ROWS)
    def add_anywhere(self, rows):
        self.apply(rows)

    @rule(rows=ROWS)
    def append(self, rows):
        self.apply([(who, max(self.database.get(who, [0])) + 1 + time % 2, item) for who, time, item in rows])

    @rule(customer=CUSTOMERS)
    def forget(self, customer):
        self.apply(forget=[customer])

    @rule(step=st.integers(0, 3))
    def expire(self, step):
        self.apply(expire_before=self.cutoff + step)

    @rule(threshold=THRESHOLDS)
    def change_threshold(self, threshold):
        self.apply(min_support=threshold)

    @rule(rows=ROWS, customer=CUSTOMERS, threshold=THRESHOLDS)
    def all_at_once(self, rows, customer, threshold):
        self.apply(rows, forget=[customer], expire_before=self.cutoff + 1, min_support=threshold)

    def apply(self, rows=None, **changes):
        before, old_database = self.patterns(), self.database
        self.threshold = changes.get("min_support", self.threshold)
        self.cutoff = changes.get("expire_before", self.cutoff)
        increment, self.database = {}, {}
        for customer, time, item in rows or []:
            increment.setdefault(customer, {}).setdefault(time, set()).add(item)
        for part in (old_database, increment):
            for customer, history in part.items():
                for time, event in history.items():
                    if time >= self.cutoff and customer not in changes.get("forget", []):
                        self.database.setdefault(customer, {}).setdefault(time, set()).update(event)
        source = None if rows is None else oracle.as_table(increment)
        report = parspade.open(self.store).update(
            source, reapply=True, n_jobs=self.n_jobs, tuning=self.tuning, **changes
        )

        after = self.patterns()
        assert report.dropped == len(before.keys() - after.keys())
        assert report.promoted + report.added == len(after.keys() - before.keys())
        everyone = old_database.keys() | self.database.keys()
        assert report.affected_customers == sum(old_database.get(c) != self.database.get(c) for c in everyone)

    def min_count(self):
        if isinstance(self.threshold, int):
            return self.threshold
        return max(1, math.ceil(Fraction(int(self.threshold[:-1]), 100) * len(self.database)))

    def patterns(self):
        return oracle.mine(self.database, self.min_count(), **self.constraints)

    @invariant()
    def equals_brute_force(self):
        lattice = parspade.open(self.store)
        assert_exact(lattice, self.database, self.min_count(), **self.constraints)
        named = {block.name for block in lattice.snapshot.manifest.blocks}
        assert {file.name for file in (self.store / "idlists").iterdir()} == named


class PooledUpdates(Updates):
    n_jobs = 2


def quick(machine, examples):
    machine.TestCase.settings = settings(
        max_examples=examples,
        stateful_step_count=12,
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.generate],  # shrinking takes minutes
        suppress_health_check=list(HealthCheck),
    )
    return machine.TestCase


TestUpdates = quick(Updates, 60)
TestPooledUpdates = quick(PooledUpdates, 12)
