"""Any run of changes leaves the store as brute force has it.

For a long run, set PARSPADE_TEST_STEPS. Syncing is most of a step, so point TMPDIR to a tmpfs.
"""

import math
import os
import random
import shutil
from collections import Counter
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

import oracle
import pyarrow as pa
import pytest
from checks import DENSE_RATIOS, EAGER, assert_exact, some_constraints

import parspade
from parspade.model.tuning import Tuning
from parspade.store.provenance import ledger_invariants

LONG_RUN = int(os.environ.get("PARSPADE_TEST_STEPS", 0))
STEPS_EACH = 16
RULES = []
COLUMNS = ("customer", "time", "item", "name")


@dataclass(eq=False)
class Batch:
    number: int
    path: Path | None
    lines: list  # as last sent: (customer, time, item, name)
    rows: set = field(default_factory=set)  # those that count
    replaced_until: int = -1  # the last time of its last replacement
    is_finished: bool = True  # its last line is


def rule(needs="store"):
    """A kind of step, which may be taken while an attribute isn't empty."""
    return lambda method: RULES.append((method, needs))


class Updates:
    n_jobs, customers, rows_each, thresholds, block_entries = (
        1,
        12,
        12,
        (2, 3, 4, 5, "30%", "45%"),
        (12, 1000),
    )

    def __init__(self, folder):
        self.folder, self.owners = folder, {}
        self.store, self.cutoff, self.files = self.folder / "store", -1, 0
        self.batches, self.numbers, self.erased, self.known = [], 0, {}, None
        self.latest, self.erased_after = (
            -1,
            {},
        )  # the latest time so far; for each id, the last batch before it went

    def some_constraints(self, rng):
        """Brute force is quick on short patterns."""
        return ({"max_length": 3} if rng.random() < 0.7 else {}) | (
            some_constraints(rng) if rng.random() < 0.5 else {}
        )

    def mine(self, rng):
        budget = rng.choice([1, 10**9])
        self.tuning = Tuning(
            dense_ratio=rng.choice(list(DENSE_RATIOS.values())),
            floor_share=rng.choice([0.5, 0.8, 1]),
            sample_share=rng.choice([0.3, 0.6, 0.9]),
            least_sampled_count=rng.choice([0, 0, 100]),
            least_hopeful_share=0,
            block_entries=rng.choice(self.block_entries),
            piece_bytes=rng.choice([self.rows_each * 8, 1 << 20]),
            short_task=budget,
            long_task=budget,
            work_per_approach=0,
            patterns_before_diving=20,
            spill_nodes=rng.choice([3, 1000]),
            trifling_cost=rng.choice([0, 10**9, 10**9, 10**9]),
            **EAGER if self.n_jobs > 1 else {},
        )
        self.threshold, self.constraints = rng.choice(self.thresholds), self.some_constraints(rng)
        self.has_names = rng.random() < 0.4
        first = [self.new_batch(self.lines(rng, 2 * self.customers), self.new_path()) for _ in range(2)]
        options = {"item_name": "name"} if self.has_names else {}
        options |= {"store": self.store, "n_jobs": 1, "tuning": self.tuning, **self.constraints}
        parspade.mine([batch.path for batch in first], self.threshold, **options)

    @rule()
    def add_a_frame(self, rng):
        self.add(self.lines(rng), None)

    @rule()
    def append(self, rng):
        last = {who: max(history) for who, history in self.database().items()}
        lines = [(who, last.get(who, 0) + 1 + time % 2, *rest) for who, time, *rest in self.lines(rng)]
        self.add(lines, self.new_path())

    @rule(needs="batches")
    def send_an_overlapping_file(self, rng):
        old = rng.choice(self.batches).lines
        self.add(rng.sample(old, rng.randint(0, len(old))) + self.lines(rng), self.new_path())

    @rule(needs="last_of_their_names")
    def send_again(self, rng):
        path = rng.choice(self.last_of_their_names).path
        source = rng.choice([path, shutil.copy(path, self.new_path())])
        assert self.apply(source, lambda: None).skipped_batches == [str(source)]

    @rule(needs="last_of_their_names")
    def grow(self, rng):
        batch = rng.choice(self.last_of_their_names)
        lines = [*batch.lines, *self.lines(rng)]
        if not batch.is_finished:
            at = len(batch.lines) - 1
            lines[at] = (*lines[at][:2], lines[at][2] + "z", lines[at][3])
        batch.is_finished = rng.random() < 0.5 or len(lines[-1][2]) > 1
        self.write(lines, batch.path, batch.is_finished)
        assert self.apply(batch.path, lambda: self.supply(batch, lines)).grown_batches == [batch.number]

    @rule(needs="last_of_their_names")
    def replace(self, rng):
        batch = rng.choice(self.last_of_their_names)
        lines = [line for line in batch.lines if rng.random() < 0.7] + self.lines(rng)
        lines.insert(0, self.unique_line())
        batch.is_finished, batch.replaced_until = True, max(line[1] for line in lines)
        self.apply(self.write(lines, batch.path), lambda: self.supply(batch, lines), replace=True)

    @rule(needs="last_of_their_names")
    def use_a_name_again(self, rng):
        batch = rng.choice(self.last_of_their_names)
        lines = [self.unique_line(), *rng.sample(batch.lines, len(batch.lines) // 2), *self.lines(rng)]
        self.apply(self.write(lines, batch.path), lambda: self.new_batch(lines, batch.path), append=True)

    @rule(needs="batches")
    def retract(self, rng):
        batch = rng.choice(self.batches)
        by_name = batch in self.last_of_their_names and rng.random() < 0.5
        self.apply(
            None, lambda: self.batches.remove(batch), retract=batch.path.name if by_name else batch.number
        )

    @rule()
    def forget(self, rng):
        self.apply(None, lambda: None, forget=[line[0] for line in self.lines(rng, 1 + self.customers // 20)])

    @rule()
    def expire(self, rng):
        self.apply(None, lambda: None, expire_before=min(self.cutoff + rng.randint(0, 2), 8))

    @rule()
    def change_threshold(self, rng):
        self.apply(None, lambda: None, min_support=rng.choice(self.thresholds))

    @rule(needs="batches")
    def all_at_once(self, rng):
        batch, lines, path = rng.choice(self.batches), self.lines(rng), self.new_path()
        changes = {
            "forget": [self.lines(rng)[0][0]],
            "min_support": rng.choice(self.thresholds),
            "reapply": True,
        }
        changes |= {"expire_before": min(self.cutoff + 1, 8), "retract": batch.number}
        self.apply(
            self.write(lines, path),
            lambda: (self.batches.remove(batch), self.new_batch(lines, path)),
            **changes,
        )

    def lines(self, rng, count=None, times=(0, 14)):
        return [
            (
                f"c{rng.randrange(self.customers)}",
                rng.randint(*times),
                rng.choice("aabbccdeA_"),
                rng.choice("AAB "),
            )
            for _ in range(count or rng.randint(1, self.rows_each))
        ]

    def new_path(self):
        self.files += 1
        return self.folder / f"{self.files}.csv"

    def write(self, lines, path, finished=True):
        if path is None:
            return pa.table(dict(zip(COLUMNS, zip(*lines, strict=True), strict=True)))
        text = "".join(f"{name},{who},{time},{item}\n" for who, time, item, name in lines)
        path.write_text("name,customer,time,item\n" + (text if finished else text[:-1]))
        return path

    @property
    def last_of_their_names(self):
        return [batch for batch in self.batches if batch.path and self.owners[batch.path] is batch]

    def unique_line(self):
        """It makes a file differ from all others."""
        self.files += 1
        return f"new{self.files % 3}", 8 + self.files // 3 % 7, "abcde"[self.files // 21], "A"

    def new_batch(self, lines, path):
        if path and not path.exists():
            self.write(lines, path)
        self.numbers += 1
        self.batches.append(batch := Batch(self.numbers, path, lines))
        self.owners[path] = batch
        self.supply(batch, lines)
        return batch

    def supply(self, batch, lines):
        held = {row[:3] for each in self.batches for row in each.rows}

        def is_erased(who, time, item, _):
            is_older = batch.number <= self.erased_after.get(who, 0)
            is_retimed = is_older and time <= batch.replaced_until and (who, time, item) not in held
            return is_retimed or time <= self.erased.get(who, -1)

        batch.lines, batch.rows = lines, {row for row in lines if not is_erased(*row)}

    def add(self, lines, path):
        lines = [self.unique_line(), *lines]
        self.apply(self.write(lines, path), lambda: self.new_batch(lines, path))

    def apply(self, source, change_model, **changes):
        before, old_database = self.patterns(), self.database()
        self.threshold = changes.get("min_support", self.threshold)
        self.cutoff = changes.get("expire_before", self.cutoff)
        change_model()
        forgotten = set(changes.get("forget", ()))
        self.latest = max([self.latest, *(time for history in old_database.values() for time in history)])
        for who in forgotten:
            given = [line[1] for line in self.batches[-1].lines] if source else []
            self.erased[who] = max(self.erased.get(who, -1), self.latest, *given)
            self.erased_after[who] = self.numbers
        for batch in self.batches:
            batch.rows = {row for row in batch.rows if row[1] >= self.cutoff and row[0] not in forgotten}
        report = parspade.open(self.store).update(source, n_jobs=self.n_jobs, tuning=self.tuning, **changes)

        self.known = None
        after, database = self.patterns(), self.database()
        assert report.dropped == len(before.keys() - after.keys())
        assert report.promoted + report.added == len(after.keys() - before.keys())
        everyone = old_database.keys() | database.keys()
        assert report.affected_customers == sum(old_database.get(c) != database.get(c) for c in everyone)
        return report

    def database(self):
        database = {}
        for who, time, item, _ in (row for batch in self.batches for row in batch.rows):
            database.setdefault(who, {}).setdefault(time, set()).add(item)
        return database

    def names(self):
        named = Counter(row[2:] for batch in self.batches for row in batch.rows if row[3].strip())
        return dict(sorted(named, key=lambda pair: (-named[pair], pair))[::-1]) if self.has_names else {}

    def min_count(self):
        if isinstance(self.threshold, int):
            return self.threshold
        return max(1, math.ceil(Fraction(int(self.threshold[:-1]), 100) * len(self.database())))

    def patterns(self):
        if self.known is None:
            self.known = oracle.mine(self.database(), self.min_count(), **self.constraints)
        return self.known

    def equals_brute_force(self, with_border=True):
        lattice = parspade.open(self.store)
        snapshot = lattice.snapshot
        assert oracle.as_dict(lattice.query()) == self.patterns()
        if with_border:
            assert_exact(lattice, self.database(), self.min_count(), **self.constraints)
        assert {file.name for file in (self.store / "idlists").iterdir()} == snapshot.manifest.files
        assert [rule for holds, rule in ledger_invariants(snapshot) if not holds] == []
        listed = {batch["number"]: batch["rows"] for batch in snapshot.batches()}
        assert listed == {batch.number: len({row[:3] for row in batch.rows}) for batch in self.batches}
        names = snapshot.item_names.to_pylist() if snapshot.item_names else []
        named = zip(snapshot.tree.labels.to_pylist(), names, strict=False)
        assert {item: name for item, name in named if name} == self.names()


class PooledUpdates(Updates):
    n_jobs = 2


class LargeUpdates(Updates):
    customers, rows_each, thresholds, block_entries = 300, 150, (40, 60, "10%", "20%"), (150, 400)

    def some_constraints(self, rng):
        return super().some_constraints(rng) | {"max_length": 3}


@pytest.mark.parametrize(
    ("kind", "runs", "share_of_long_run"),
    [(Updates, 16, 0.93), (PooledUpdates, 3, 0.05), (LargeUpdates, 1, 0.02)],
)
@pytest.mark.timeout(0 if LONG_RUN else 300)
def test_any_run_of_changes(kind, runs, share_of_long_run, tmp_path):
    for run in range(math.ceil(share_of_long_run * LONG_RUN / STEPS_EACH) or runs):
        (folder := tmp_path / str(run)).mkdir()
        rng, machine = random.Random(f"{kind.__name__} {run}"), kind(folder)
        machine.mine(rng)
        machine.equals_brute_force()
        for step in range(STEPS_EACH):
            rng.choice([method for method, needs in RULES if getattr(machine, needs)])(machine, rng)
            machine.equals_brute_force(with_border=step % 4 == 3)
        shutil.rmtree(folder)
