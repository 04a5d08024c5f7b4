"""`mine STORE`: another threshold or other constraints, from the store's own data."""

import os
import random
import shutil
from pathlib import Path

import oracle
import pytest
from checks import assert_exact, content, some_constraints
from logs import listed, log, mine, patterns, rows, text

import parspade
from parspade.errors import DamagedStoreError, StoreError, UsageError

pytestmark = pytest.mark.usefixtures("in_the_test_folder")


@pytest.mark.parametrize("seed", range(8))
def test_any_constraints_give_a_fresh_mine_that_takes_updates(seed, tuning):
    rng, tuning.block_entries = random.Random(seed), 40
    database = oracle.random_database(rng, customers=12, items="abcd")
    first, second = ({who: database[who] for who in sorted(database)[at::2]} for at in (0, 1))
    old = parspade.mine(oracle.as_table(first), 4, store="old", **some_constraints(rng))
    old.update(oracle.as_table(second), forget="c1")
    del database["c1"]
    constraints = some_constraints(rng) | {"max_length": 3} | ({"ends_with": ["a", "z"]} if seed % 2 else {})
    new = parspade.mine("old", 2, store="old" if seed % 3 == 0 else "new", overwrite=True, **constraints)
    assert_exact(new, database, 2, **constraints)
    new.update(oracle.as_table({"c2": {30: {"a", "c"}}}))
    database["c2"][30] = {"a", "c"}
    assert_exact(new, database, 2, **constraints)
    new.verify(recount=True)


def test_the_new_store_has_the_old_ones_memory_and_needs_no_raw_file(cli):
    header = "who,at,what,shop"
    log("in/1.csv", "ada,3,x,a", "ben,1,x,a", "ben,3,x,a", "ben,4,y,a", "cy,3,x,test", header=header)
    log("in/2.csv", "dan,3,wrong,a", header=header)
    old = mine("in", customer="who", time="at", item="what", where="shop!=test")
    old.update(forget="ada", expire_before=2, retract="2.csv")
    os.rename("in", "away")
    before = content(Path("store"))
    cli("mine", "store", "--min-support", "1", "--closed", "-o", "new")
    assert "x -> y" in cli("mine", "store", "--top", "3").stdout
    new = parspade.open("new")
    assert (patterns(new), listed(new)) == ({"x -> y": 1}, listed(old))
    os.rename("away", "in")
    log("in/3.csv", "ada,4,x,a", "eve,1,x,a", "eve,5,x,test", "eve,6,x,a", header=header)
    new.update("in", forget="ben")
    assert rows(new) == ["eve,6,x"] and content(Path("store")) == before


@pytest.mark.parametrize("ties", ["together", "ordered"])
def test_steps_keep_their_order_under_ends_with(ties):
    sources = [text("1.csv", "user,path", "u,b > a+c"), text("2.csv", "user,path", "u,a > b")]
    options = {
        "sequence": "path",
        "customer": "user",
        "item_separator": "+",
        "overlap": "follow",
        "ties": ties,
    }
    mine(sources, **options)
    fresh = parspade.mine(sources, 1, ends_with="a", **options)
    assert patterns(parspade.mine("store", 1, ends_with="a")) == patterns(fresh)


def test_blocks_are_copied_where_they_cannot_be_linked(monkeypatch):
    def no_links(*_):
        raise OSError

    old = mine(log("1.csv", "a,1,x"))
    monkeypatch.setattr(os, "link", no_links)
    new = parspade.mine("store", 1, store="new")
    assert rows(new) == rows(old)
    shutil.rmtree("store")
    new.verify()


def test_what_cannot_be_mined_again_is_refused():
    old = mine(log("1.csv", "a,1,x", "b,1,x"))
    with pytest.raises(UsageError, match="only input"):
        parspade.mine(["store", "1.csv"], 1)
    with pytest.raises(UsageError, match="input options"):
        parspade.mine("store", 1, where="item=x")
    with pytest.raises(StoreError, match="whole store"):
        parspade.mine(shutil.copy("store/lattice.arrow", "alone.arrow"), 1)
    parspade.mine("store", 1, store="new").update(forget="a")
    with pytest.raises(StoreError, match="would be back"):
        parspade.mine("store", 1, store="new", overwrite=True)
    old.update(forget=["a", "b"])
    assert parspade.mine("store", 1, store="new", overwrite=True).customers == 0
    block = mine(log("2.csv", "c,2,x"), overwrite=True).snapshot.manifest.blocks[0]
    with open(Path("store/idlists", block.name), "r+b") as file:
        file.seek(block.layout["times"][0])
        file.write(b"\xff")
    with pytest.raises(DamagedStoreError, match=block.name):
        parspade.mine("store", 1)
