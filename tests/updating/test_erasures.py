"""A forgotten customer stays forgotten, however its rows come again."""

import os
import shutil
from pathlib import Path

import pytest
from logs import append, everything, log, mine, packed, refused, rows, text

import parspade
from parspade.errors import InputError, StoreError

pytestmark = pytest.mark.usefixtures("in_the_test_folder")
OTHERS = ["ben,1,tea", "ben,5,tea"]


@pytest.fixture
def forgotten():
    lattice = mine(log("in/log.csv", "ada,1,SECRET", *OTHERS))
    lattice.update(forget="ada")
    return lattice


@pytest.mark.parametrize("options", [{}, {"ignore_item": "spam"}, {"reapply": True}])
@pytest.mark.parametrize("more", ["", "cy,1,tea\n"])
def test_old_rows_stay_out_up_to_the_stores_latest_time(forgotten, more, options):
    forgotten.update(append("in/log.csv", more), **options)
    assert rows(forgotten) == [*OTHERS, *more.split()]
    forgotten.update(log("other.csv", "ada,0.5,SECRET", "ada,5,SECRET", "ada,5.5,rye"))
    assert rows(forgotten)[0] == "ada,55,rye" and b"SECRET" not in everything()


@pytest.mark.parametrize("how", [{"replace": True}, {"sync": True}])
def test_a_replacement_with_later_times_does_not_bring_the_id_in(forgotten, how):
    forgotten.update(log("in/log.csv", "ada,9,SECRET", *OTHERS), **how)
    forgotten.update(append("in/log.csv", "cy,1,tea\n"))
    assert rows(forgotten) == rows(mine("in", overwrite=True)) == [*OTHERS, "cy,1,tea"]
    assert b"SECRET" not in everything()
    forgotten.update(append("in/log.csv", "ada,10,rye\n"))
    forgotten.update(log("in/log.csv", "ada,10,rye", "ada,11,SECRET"), **how)
    assert rows(forgotten) == ["ada,10,rye"]


@pytest.mark.parametrize("way", ["another name", "retracted first", "overwrite"])
def test_nor_does_a_correction_by_another_way(forgotten, way):
    right = log("fixed.csv" if way == "another name" else "in/log.csv", "ada,9,SECRET", *OTHERS)
    if way == "overwrite":
        forgotten = mine(right, overwrite=True)
    else:
        forgotten.update(right, retract=1, replace=way == "another name")
    assert rows(forgotten) == OTHERS


def test_nor_does_a_partition_that_is_written_again():
    lattice = mine(os.path.dirname(log("t/day=1/a.csv", "ada,1,x", *OTHERS)))
    lattice.update(forget="ada")
    os.unlink("t/day=1/a.csv")
    log("t/day=1/b.csv", "ada,9,x", *OTHERS)
    log("t/day=2/c.csv", "ada,10,y")
    lattice.update("t", sync=True)
    assert rows(lattice) == ["ada,10,y", *OTHERS]


def test_a_newer_batch_may_be_replaced_with_the_id_in_it(forgotten):
    forgotten.update(log("new.csv", "ada,7,x"))
    forgotten.update(log("new.csv", "ada,8,y"), replace=True)
    assert rows(forgotten) == ["ada,8,y", *OTHERS]


def test_an_id_is_kept_out_although_the_store_did_not_hold_it(caplog):
    lattice = mine([log("old.csv", *OTHERS), log("ada.csv", "ada,9,SECRET")])
    lattice.update(retract="ada.csv")
    lattice.update(forget=["ada", "cy"])
    assert "no such customer" in caplog.text
    lattice.update("ada.csv")
    lattice.update(log("late.csv", "cy,9,SECRET"))
    assert rows(lattice) == OTHERS and b"SECRET" not in everything() and b"ada.csv" not in everything()


def test_rows_that_a_filter_hid_stay_out():
    lattice = mine(log("log.csv", "ada,1,x", "ada,9,SECRET", *OTHERS), where="time<9")
    lattice.update(forget="ada")
    lattice.update(append("log.csv", "cy,1,x\n"), where="")
    assert rows(lattice) == [*OTHERS, "cy,1,x"]


def test_the_same_list_each_night_does_not_grow_the_ledger(forgotten):
    for night in range(6, 9):
        forgotten.update(log(f"{night}.csv", f"ada,{night},x", f"ben,{night},x"), forget="ada")
    assert len(forgotten.snapshot.ledger("A test").erasure_table) == 1 and forgotten.customers == 1


def test_erasures_outlast_an_overwrite(forgotten, caplog):
    for _ in range(2):
        assert rows(mine("in", overwrite=True)) == OTHERS and b"SECRET" not in everything()
    assert rows(mine(log("later.csv", "ada,5,x", "ada,6,y"), overwrite=True)) == ["ada,6,y"]
    assert rows(mine(log("dated.csv", "ada,2026-01-01,x"), overwrite=True)) == []
    assert "for good" in caplog.text


def test_a_store_whose_erasures_cannot_be_read_is_not_overwritten(forgotten):
    os.truncate(next(Path("store/idlists").glob("ledger-*")), 100)
    with pytest.raises(StoreError, match="Delete store"):
        mine("in", overwrite=True)


def test_a_forgotten_line_stays_out_wherever_its_file_goes():
    lattice = mine([text("1.spmf", "a -1 -2"), text("2.spmf", "SECRET -1 -2", "b -1 -2")])
    lattice.update(retract="2.spmf")
    lattice.update(forget=2)
    lattice.update(packed("2.spmf"))
    assert rows(lattice) == ["1,1,a", "3,1,b"]
    refused("would come back", shutil.copy("2.spmf.gz", "3.spmf.gz"), reapply=True)
    assert rows(mine(["2.spmf.gz", "1.spmf"], overwrite=True)) == ["3,1,b", "4,1,a"]
    packed(text("2.spmf", "b -1 -2", "SECRET -1 -2"))
    with pytest.raises(InputError, match="Take that line out"):
        mine("2.spmf.gz", overwrite=True)
    assert b"SECRET" not in everything()


def test_a_forgotten_id_is_not_given_to_a_later_line():
    lattice = mine(text("1.spmf", "a -1 -2"))
    lattice.update(forget=2)
    assert lattice.update(text("2.spmf", "b -1 -2")).customers == 2


def test_a_customer_whose_steps_have_no_times_stays_out_for_good():
    lattice = mine(text("1.csv", "user,path", "ada,a > b", "ben,a"), sequence="path", customer="user")
    lattice.update(forget="ada")
    lattice.update(text("2.csv", "user,path", "ada,a > b > c"))
    assert rows(parspade.open("store")) == ["ben,1,a"]


def test_a_damaged_store_without_erasures_may_be_overwritten():
    mine(log("log.csv", *OTHERS))
    os.truncate("store/lattice.arrow", 100)
    assert rows(mine("log.csv", overwrite=True)) == OTHERS


@pytest.mark.parametrize("lines", [["SECRET -1 -2"], ["SECRET -1 -2 ", "b -1 -2"]])
def test_a_forgotten_line_stays_out_of_an_older_or_resaved_file(lines):
    lattice = mine(text("1.spmf", "SECRET -1 -2"))
    lattice.update(append("1.spmf", "b -1 -2\n"), forget=1)
    assert mine(text("2.spmf", *lines), overwrite=True).customers == len(lines) - 1


@pytest.mark.parametrize("fault", ["a bad row", "a cut archive"])
def test_a_partition_that_is_written_again_waits_whole_for_a_file_that_is_set_aside(fault):
    log("t/day=1/a.csv", "ada,1,SECRET", *OTHERS)
    lattice = mine("t")
    os.unlink("t/day=1/a.csv")
    log("t/day=1/b.csv", "ben,1,tea")
    log("t/day=2/d.csv", "cy,2,tea")
    broken = packed(log("t/day=1/c.csv", "ada,9,SECRET", "ben,soon,jam"))
    if fault == "a cut archive":
        os.truncate(broken, 30)
    report = lattice.update("t", sync=True, keep_going=True, forget="ada")
    assert (report.set_aside, report.retracted_batches) == (["t/day=1/b.csv", broken], [])
    assert rows(lattice) == [*OTHERS, "cy,2,tea"]
    packed(log("t/day=1/c.csv", "ada,9,SECRET", "ben,9,jam"))
    assert lattice.update("t", sync=True, keep_going=True).retracted_batches == [1]
    assert rows(lattice) == ["ben,1,tea", "ben,9,jam", "cy,2,tea"]


@pytest.mark.parametrize("folder", ["in", "in/day=1"])
def test_sync_does_not_bring_a_forgotten_line_back_in_an_edited_and_renamed_file(folder):
    lattice = mine(text(f"{folder}/1.spmf", "SECRET -1 -2", "b -1 -2"))
    lattice.update(forget=1)
    os.unlink(f"{folder}/1.spmf")
    text(f"{folder}/2.spmf", "SECRET -1 -2", "c -1 -2")
    refused("forgotten customer.*--reapply", "in", sync=True)
    for _ in range(2):
        assert lattice.update("in", sync=True, keep_going=True).set_aside
    text(f"{folder}/2.spmf", "c -1 -2")
    lattice.update("in", sync=True, reapply=True)
    assert rows(lattice) == ["3,1,c"] and b"SECRET" not in everything()
