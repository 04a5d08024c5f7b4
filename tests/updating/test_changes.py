"""Updates, case by case: forgetting, retries, the list of changes, and what gets written."""

import json
import random
import shutil
from datetime import date

import oracle
import pytest
from checks import DATABASE, INCREMENT, UPDATED, assert_exact, content

import parspade
from parspade.errors import StoreError


def log(path, *rows):
    path.write_text("customer,time,item\n" + "".join(f"{row}\n" for row in rows))
    return path


def test_a_new_frequent_item_enters_every_class(tmp_path):
    rows = [f"{who},{time},{item}" for who in "pqr" for time, item in ((2, "a"), (3, "b"))]
    lattice = parspade.mine(log(tmp_path / "old.csv", *rows, "p,1,c", "q,1,c"), 3, store=tmp_path / "store")
    report = lattice.update(log(tmp_path / "new.csv", "r,1,c"))
    assert (report.affected_customers, report.promoted, report.added, report.dropped) == (1, 1, 3, 0)
    assert oracle.as_dict(lattice.query())[("c",), ("a",), ("b",)] == 3


def test_a_pattern_can_enter_without_its_gapped_subsequence(tmp_path):
    lattice = parspade.mine([list("ABC"), list("AB"), list("BC")], 2, max_gap=1, store=tmp_path)
    lattice.update([list("ABC")])
    patterns = oracle.as_dict(lattice.query())
    assert patterns[("A",), ("B",), ("C",)] == 2
    assert (("A",), ("C",)) not in patterns


@pytest.mark.parametrize("customer", ["Zebedee", "987654321"])
def test_no_file_holds_a_forgotten_customer(tmp_path, customer):
    others = [f"{who},1,tea" for who in range(40)]
    first = log(tmp_path / "first.csv", *others, f"{customer},1,tea", f"{customer},1234567890123,rarity")
    lattice = parspade.mine(first, 2, store=tmp_path / "store")
    assert customer.encode() not in (tmp_path / "store/lattice.arrow").read_bytes()
    lattice.update(log(tmp_path / "second.csv", f"{customer},3,tea"))
    (tmp_path / "ids.txt").write_text(f"\ufeff{customer} \r\n\r\n")
    assert lattice.update(forget_file=tmp_path / "ids.txt").affected_customers == 1
    for path in (first, tmp_path / "second.csv"):
        assert lattice.update(path).skipped_batches == [str(path)]
    everything = b"".join(content(tmp_path / "store").values())
    for trace in (customer.encode(), b"rarity", (1234567890123).to_bytes(8, "little")):
        assert trace not in everything
    assert lattice.customers == 40


def test_a_list_of_ids_is_one_column(store, tmp_path):
    (tmp_path / "ids.csv").write_text('c1,\n"c2";;\nc3,Carol\n')
    with pytest.raises(parspade.ParspadeError, match="line 3"):
        parspade.open(store).update(forget_file=tmp_path / "ids.csv")
    (tmp_path / "ids.csv").write_text('c1,\n"c2";;\n"c3,Carol"\n')
    assert parspade.open(store).update(forget_file=tmp_path / "ids.csv").customers == len(DATABASE) - 2


def test_an_abandoned_mine_beside_the_store_is_cleared(store, tmp_path):
    shutil.copytree(store, tmp_path / ".store.unfinished")
    parspade.open(store).update(forget="c1")
    assert [path.name for path in tmp_path.iterdir()] == ["store"]


def test_a_retry_changes_nothing_unless_insisted_on(tmp_path):
    lattice = parspade.mine([[["a"], ["b"]]] * 2, 3, store=tmp_path / "store")
    (tmp_path / "night.spmf").write_text("a -1 b -1 -2\n")
    lattice.update(tmp_path / "night.spmf", changes=tmp_path / "changes.csv")
    before = content(tmp_path)
    assert lattice.update(tmp_path / "night.spmf", changes=tmp_path / "changes.csv").affected_customers == 0
    assert content(tmp_path) == before
    assert len((tmp_path / "changes.csv").read_text().splitlines()) == 4
    assert lattice.update(tmp_path / "night.spmf", reapply=True).customers == 4


@pytest.mark.parametrize("remined", [True, False])
def test_changes_list_old_and_new_supports(store, tmp_path, tuning, remined):
    tuning.trifling_cost, tuning.remine_ratio = 0, 0 if remined else 100
    file, updated = tmp_path / "changes.jsonl", UPDATED | {"c3": {}}
    report = parspade.open(store).update(oracle.as_table(INCREMENT), forget="c3", changes=file)
    assert report.remined == remined
    old, new = oracle.mine(DATABASE, 3), oracle.mine(updated, 3)
    rows = [json.loads(line) for line in file.read_text().splitlines()]
    listed = {
        tuple(map(tuple, row["pattern"])): (row["change"], row["old_support"], row["new_support"])
        for row in rows
    }
    assert {change for change, _, _ in listed.values()} == {"entered", "left"}
    assert listed == {
        pattern: (
            "entered" if pattern in new else "left",
            oracle.support(DATABASE, pattern),
            oracle.support(updated, pattern),
        )
        for pattern in old.keys() ^ new.keys()
    }


def test_an_unwritable_changes_file_stops_the_update(store, tmp_path):
    before = content(store)
    for target in (tmp_path / "nowhere/changes.csv", store / "lattice.arrow"):
        with pytest.raises(parspade.ParspadeError, match=target.name):
            parspade.open(store).update(oracle.as_table(INCREMENT), changes=target)
    assert content(store) == before


def test_the_cutoff_is_remembered_and_finer_times_fit_in(tmp_path):
    rows = "p,2025-01-01,a", "p,2025-02-01,a", "q,2025-01-02,a"
    lattice = parspade.mine(log(tmp_path / "old.csv", *rows), 1, max_gap="1s", store=tmp_path / "store")
    assert lattice.update(expire_before=date(2025, 1, 15)).customers == 1
    lattice.update(log(tmp_path / "new.csv", "q,2025-01-03 10:00:00,b", "p,2025-02-01 00:00:00.25,c"))
    assert oracle.as_dict(lattice.query()) == {(("a",),): 1, (("c",),): 1, (("a",), ("c",)): 1}


def test_a_store_can_empty_and_fill_again(store):
    lattice = parspade.open(store)
    lattice.update(expire_before=15)
    assert (len(lattice), lattice.customers, lattice.query().num_rows) == (0, 0, 0)
    lattice.update(oracle.as_table(INCREMENT), min_support=2)
    assert_exact(lattice, {"c1": INCREMENT["c1"], "c2": INCREMENT["c2"]}, 2)


def test_small_updates_write_little_and_blocks_do_not_pile_up(tmp_path, tuning):
    rng, tuning.block_entries = random.Random(0), 4000
    database = oracle.random_database(rng, customers=2000, items="abc", events=4)
    lattice = parspade.mine(oracle.as_table(database), 1200, store=tmp_path)
    original = lattice.snapshot.manifest.blocks
    for time in range(20, 60):
        customer = rng.choice(sorted(database))
        database[customer][time] = {"a"}
        assert not lattice.update(oracle.as_table({customer: {time: {"a"}}})).remined
        blocks = lattice.snapshot.manifest.blocks
        assert [block.name for block in blocks[: len(original)]] == [block.name for block in original]
        assert len(blocks) <= len(original) + 7
    assert oracle.as_dict(lattice.query()) == oracle.mine(database, 1200)


def test_only_a_whole_store_can_be_updated(store, tmp_path):
    (tmp_path / "lattice.arrow").write_bytes((store / "lattice.arrow").read_bytes())
    with pytest.raises(StoreError, match="idlists"):
        parspade.open(tmp_path / "lattice.arrow").update(min_support=2)
    with pytest.raises(StoreError, match="kept nowhere"):
        parspade.mine([[["a"]]], 1).update(min_support=2)


def test_old_supports_are_exact_when_most_customers_go(tmp_path):
    rows = [f"{who},{time},{item}" for who in range(5) for time, item in enumerate("ab")]
    lattice = parspade.mine(log(tmp_path / "old.csv", *rows), 6, store=tmp_path / "store")
    lattice.update(forget=[0, 1, 2], min_support=2, changes=tmp_path / "changes.jsonl")
    changes = map(json.loads, (tmp_path / "changes.jsonl").read_text().splitlines())
    assert [(change["old_support"], change["new_support"]) for change in changes] == [(5, 2)] * 3
