"""Correcting a store, case by case: grown, wrong and re-sent files."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest
from checks import content
from logs import append, everything, listed, log, mine, packed, refused, rows, text

import parspade
from parspade.errors import InputError, UsageError
from parspade.model import fingerprints
from parspade.reading import file_digests, files
from parspade.reading.columns.encoder import Encoder
from parspade.reading.files import File

pytestmark = pytest.mark.usefixtures("in_the_test_folder")


def test_a_grown_file_of_sequences_adds_only_its_new_lines(monkeypatch):
    monkeypatch.setattr(fingerprints, "STRETCH_BYTES", 7)
    lattice = mine(text("log.spmf", "a -1 -2", "a -1 -2"))
    report = lattice.update(append("log.spmf", "b -1 -2\n"))
    assert (report.customers, report.affected_customers, report.grown_batches) == (3, 1, [1])
    lattice.update([["c"]])
    lattice.update(append("log.spmf", "d -1 -2\n"), forget=2)
    lattice.update(append("log.spmf", "e -1 -2\n"))
    assert rows(lattice) == ["1,1,a", "3,1,b", "4,1,c", "5,1,d", "6,1,e"]
    refused("--reapply", text("older.spmf", "a -1 -2", "a -1 -2"))


def test_a_corrected_file_of_sequences_needs_replace():
    lines = [f"a -1 {item} -1 -2" for item in "pqrs"]
    lattice = mine(text("log.spmf", *lines))
    text("log.spmf", "a -1 z -1 -2", *lines[1:])
    with pytest.raises(InputError, match="--replace"):
        lattice.update("log.spmf")
    assert lattice.update("log.spmf", replace=True).affected_customers == 1
    assert lattice.update(text("log.spmf", "b -1 -2", "c -1 -2", lines[1]), append=True).customers == 7
    lattice.update(forget=5)
    with pytest.raises(InputError, match="--retract 2"):
        lattice.update(text("log.spmf", "c -1 -2"), replace=True)
    assert lattice.update("log.spmf", retract=2).customers == 5


@pytest.mark.parametrize("stretch", [7, 8, 1 << 20])
def test_a_file_may_grow_and_be_packed_again(stretch, monkeypatch):
    monkeypatch.setattr(fingerprints, "STRETCH_BYTES", stretch)
    lines = [f"{item} -1 -2" for item in range(9)]
    lattice = mine(packed(text("log", *lines[:2]), "log"))
    assert lattice.update(text("log", *lines[:2])).skipped_batches
    assert lattice.update(text("log", *lines[:5])).affected_customers == 3
    assert lattice.update(packed(text("log", *lines), "log")).affected_customers == 4


def test_a_name_goes_with_the_rows_that_gave_it():
    header = "customer,time,item,name"
    lattice = mine(log("log.csv", "ada,1,x,NOTE", "b,1,x,plain", header=header), item_name="name")
    assert lattice.query()["names"].to_pylist() == [[["NOTE"]]]
    lattice.update(forget="ada")
    lattice.update(append("log.csv", "c,1,x,\n"))
    assert lattice.query()["names"].to_pylist() == [[["plain"]]] and b"NOTE" not in everything()
    lattice.update(
        log("more.csv", "d,1,x,other", "e,1,x,other", "e,1,y,Why", header=header), changes="f.jsonl"
    )
    assert [json.loads(line)["names"] for line in Path("f.jsonl").read_text().splitlines()] == [
        [["Why"]],
        [["other", "Why"]],
    ]
    lattice.update(retract="more.csv")
    assert lattice.query()["names"].to_pylist() == [[["plain"]]]


def test_a_file_of_one_customer_loses_its_name():
    lattice = mine([log("all.csv", "a,1,tea"), log("Zebedee/Zebedee.csv", "Zebedee,1,tea")])
    assert b"all.csv" not in Path("store/lattice.arrow").read_bytes()
    lattice.update(forget="Zebedee")
    lattice.update(append("Zebedee/Zebedee.csv", "Zebedee,0,jam\n"))
    assert listed(lattice) == [(1, "all.csv", 1), (2, None, 0)] and b"Zebedee" not in everything()


def test_a_correction_is_refused_until_it_replaces(cli):
    lattice = mine(log("first.csv", "a,1,tea"))
    lattice.update(log("day.csv", "a,2,WRONG"))
    before = content(Path("store"))
    assert "--replace" in cli("update", "store", log("day.csv", "a,2,milk"), status=1).stderr
    assert content(Path("store")) == before
    cli("update", "store", "day.csv", "--replace")
    assert rows(parspade.open("store")) == ["a,1,tea", "a,2,milk"]
    lines = [line.split() for line in cli("info", "store", "--batches").stdout.splitlines()]
    assert [(line[0], line[1], line[-1]) for line in lines[1:]] == [
        ("1", "1", "first.csv"),
        ("2", "1", "day.csv"),
    ]
    cli("update", "store", "--retract", "day.csv")
    assert [
        each["name"] for each in json.loads(cli("info", "store", "--batches", "--json").stdout)["batches"]
    ] == ["first.csv"]


def test_an_unfinished_last_line_gives_way():
    lattice = mine(log("first.csv", "a,1,tea"))
    lattice.update(append(log("live.csv", "b,1,tea"), "b,2,coo"))
    lattice.update(append("live.csv", "kies\n"))
    assert rows(lattice) == ["a,1,tea", "b,1,tea", "b,2,cookies"] and len(lattice.snapshot.tree.labels) == 2


def test_a_row_goes_with_its_last_supplier():
    lattice = mine([log("1.csv", "a,1,x", "a,2,y"), log("2.csv", "a,2,y", "b,1,x")])
    assert lattice.update(log("3.csv", "b,1,x")).affected_customers == 0
    lattice.update(retract=[Path("2.csv").absolute()])
    assert rows(lattice) == ["a,1,x", "a,2,y", "b,1,x"]
    lattice.update(retract=[1, 3])
    assert rows(lattice) == [] == listed(lattice)
    lattice.update("2.csv")
    assert listed(lattice) == [(4, "2.csv", 2)]


def test_many_batches_in_one_block():
    lattice = mine([log(f"{n}.csv", f"{n % 7},{n},x", "all,1,x") for n in range(300)], max_length=1)
    assert lattice.snapshot.manifest.blocks[0].supplier_bytes == 2
    parspade.open("store").update(retract=range(2, 300))
    assert rows(parspade.open("store")) == ["0,0,x", "5,299,x", "all,1,x"]


def test_one_name_each_night_and_rolling_exports_are_appended():
    lattice = mine(log("today.csv", "a,0,x", "a,1,x", "a,1,y", "b,2,x"))
    for night in (["a,1,y", "b,2,x", "b,3,x"], ["b,3,x", "a,4,x"], ["a,5,x"], ["a,5,x"]):
        lattice.update(log("today.csv", *night), append=True)
    lattice.update(log("shop/today.csv", "a,5,y"))
    assert len(listed(lattice)) == 5 and len(rows(lattice)) == 8
    for _ in range(2):
        lattice.update(retract="today.csv")
        assert [number for number, _, _ in listed(lattice)] == [1, 2, 3, 5]


def test_a_file_may_be_read_again_with_other_filters():
    lattice = mine(log("all.csv", "a,1,x", "a,2,y"), where="time=1")
    lattice.update("all.csv", where="time=2", reapply=True)
    lattice.update(append("all.csv", "a,3,z\n"), where="time=3")
    assert rows(lattice) == ["a,1,x", "a,2,y", "a,3,z"]
    lattice.update(append("all.csv", "b,3,z\nb,4,z\n"))
    assert rows(lattice) == ["a,1,x", "a,2,y", "a,3,z", "b,3,z"]
    lattice.update(retract="all.csv")
    assert rows(lattice) == ["a,1,x"]


@pytest.mark.parametrize("ties", ["together", "ordered"])
@pytest.mark.parametrize("again", ["all.csv", "copy.csv"])
def test_a_file_read_with_fewer_conditions_is_still_one_batch(ties, again):
    lattice = mine(log("all.csv", "a,1,x", "a,1,y", "a,1,mlik"), where="item!=y", ties=ties)
    shutil.copy("all.csv", "copy.csv")
    lattice.update(again, where="", replace=True)
    assert lattice.query() == parspade.mine("all.csv", 1, ties=ties).query()
    lattice.update(log(again, "a,1,milk"), replace=True)
    assert rows(lattice) == ["a,1,milk"]


@pytest.mark.parametrize("options", [{"where": "item!=y"}, {"ignore_item": "y"}])
def test_a_new_filter_on_a_grown_file_drops_no_stored_row(options):
    lattice = mine(log("all.csv", "a,1,x", "a,1,y"))
    lattice.update(append("all.csv", "b,1,x\nb,1,y\n"), **options)
    assert rows(lattice) == ["a,1,x", "a,1,y", "b,1,x"]

    lattice = mine(log("steps.csv", "a,1,x", "a,1,y"), ties="ordered", overwrite=True)
    with pytest.raises(InputError, match="--replace to read all of it"):
        lattice.update(append("steps.csv", "b,1,x\n"), **options)


def test_another_separator_does_not_add_an_inbox_again():
    lattice = mine(os.path.dirname(log("inbox/1.csv", "a,1,x|y")))
    lattice.update(os.path.dirname(log("inbox/2.csv", "b,1,x|y")), item_separator="|")
    assert rows(lattice) == ["a,1,x|y", "b,1,x", "b,1,y"]


def test_customers_without_ids_are_not_doubled_or_revived_by_reading_again():
    lattice = mine(text("w.csv", "path,device", "x > y,m", "y > z,d"), sequence="path", where="device=m")
    lattice.update("w.csv", where="", replace=True)
    assert lattice.customers == 2
    lattice.update(forget="1")
    lattice.update("w.csv", ignore_item="z", replace=True)
    assert rows(lattice) == ["2,1,y"]
    lattice.update(retract="w.csv")
    lattice.update("w.csv", where="device=d", ignore_item="")
    assert rows(lattice) == ["2,1,y", "2,2,z"]


def test_weighted_lines_are_not_numbered_anew_once_one_is_forgotten():
    lattice = mine(text("w.csv", "path,n", "x > y,2", "y > z,1"), sequence="path", weight="n")
    lattice.update(forget=3)
    refused("could bring it back", append("w.csv", "z,1\n"), where="n<2")
    lattice.update(retract="w.csv")
    refused("would come back", "w.csv", where="n<2")


def test_what_names_no_batch_is_refused():
    lattice = mine([log("a/day.csv", "a,1,x"), log("b/day.csv", "b,1,x")])
    before = content(Path("store"))
    for source, options, words in [
        (None, {"retract": "night.csv"}, "no such batch"),
        (None, {"retract": [1, 3]}, "no such batch"),
        (None, {"retract": "day.csv"}, "several folders"),
        (log("c/day.csv", "c,1,x"), {"replace": True}, "no batch named"),
        (log("night.csv", "c,1,x"), {"replace": True}, "no batch named"),
        ([["x"]], {"replace": True}, "--retract NUMBER"),
        (None, {"replace": True}, "needs the corrected files"),
    ]:
        with pytest.raises((InputError, UsageError), match=words):
            lattice.update(source, **options)
    assert content(Path("store")) == before


def test_an_inbox_is_not_opened_again_and_its_wrong_files_stay_out(monkeypatch):
    monkeypatch.setattr(files, "_FINE_TICK_NS", -(10**9))
    monkeypatch.setattr(files, "_COARSE_TICK_NS", -(10**9))
    lattice = mine([log(f"inbox/{day}.csv", f"a,{day},x") for day in range(6)])
    opened, real_open = set(), File.open
    monkeypatch.setattr(File, "open", lambda file: opened.add(file.path.name) or real_open(file))
    log("inbox/6.csv", "a,6,x")
    assert len(lattice.update("inbox").skipped_batches) == 6 and opened == {"6.csv"}
    lattice.update(log("fixed/1.csv", "a,1,y"), replace=True, retract=["1.csv", "2.csv"])
    for inbox in ("inbox", sorted(Path("inbox").iterdir())):
        opened.clear()
        assert lattice.update(inbox).skipped_batches and not opened
        assert rows(lattice)[:3] == ["a,0,x", "a,1,y", "a,3,x"]


def test_the_same_bytes_in_another_partition_are_new():
    log("days/time=1/part.csv", "a,x", header="customer,item")
    lattice = mine("days")
    log("days/time=2/part.csv", "a,x", header="customer,item")
    lattice.update("days")
    assert rows(lattice) == ["a,1,x", "a,2,x"]


@pytest.mark.parametrize("ending", ["csv", "arrow"])
def test_a_file_that_shrinks_while_it_is_read_commits_nothing(ending, tuning, monkeypatch):
    lattice, name, tuning.piece_bytes = mine(log("first.csv", "a,1,tea")), f"big.{ending}", 20_000
    table = pa.table({"customer": range(30_000), "time": range(30_000), "item": ["x"] * 30_000})
    log(name, *(f"{n},{n},x" for n in range(30_000)))
    if ending == "arrow":
        with pa.ipc.new_file(name, table.schema) as file:
            file.write_table(table, 1000)
    before, encode = content(Path("store")), Encoder.encode
    monkeypatch.setattr(Encoder, "encode", lambda *given: os.truncate(name, 100_000) or encode(*given))
    with pytest.raises(InputError, match="changed while it was read"):
        lattice.update(name, n_jobs=1)
    assert content(Path("store")) == before


def test_a_filter_on_customers_is_remembered_outside_the_lattice_file():
    lattice = mine(log("1.csv", "a,1,x", "robot,1,x"), where=["customer!=robot", "item!=spam"])
    lattice.update(log("2.csv", "robot,2,x", "a,2,x"))
    lattice.update(min_support=1, forget="nobody")
    parspade.open("store").update(log("3.csv", "robot,3,x", "a,3,x"))
    lattice.update(log("4.csv", "robot,4,x", "a,4,spam"), where="customer!=robot")
    assert rows(lattice) == ["a,1,x", "a,2,x", "a,3,x"]
    assert b"robot" not in Path("store/lattice.arrow").read_bytes()


def test_sessions_do_not_become_customers():
    lattice = mine(log("1.csv", "a,1,x"))
    with pytest.raises(parspade.ParspadeError, match="--customer"):
        lattice.update(log("2.csv", "a,s1,2,x", header="cust_no,session_id,time,item"))


@pytest.mark.parametrize(
    "change",
    [
        {"forget": "b"},
        {"retract": "b.csv"},
        {"min_support": 2},
        {"expire_before": 2},
        {"source": "new/b.csv", "replace": True, "retract": 2},
    ],
)
def test_a_retry_keeps_the_list_of_changes(change):
    lattice = mine([log("a.csv", "a,2,tea"), log("b.csv", "b,1,jam")])
    log("new/b.csv", "b,1,rye")
    lattice.update(changes="f.csv", **change)
    changes = Path("f.csv").read_text()
    lattice.update(changes="f.csv", **change)
    assert "jam,left" in changes.replace('"', "") and Path("f.csv").read_text() == changes


def test_an_empty_folder_does_not_stop_an_expiry(cli):
    mine(log("1.csv", "a,1,x", "b,5,x"))
    os.mkdir("inbox")
    cli("update", "store", "inbox", "--expire-before", "3")
    assert rows(parspade.open("store")) == ["b,5,x"]


@pytest.mark.parametrize("store", [None, "store"])
def test_a_pickled_lattice_answers_elsewhere(store):
    lattice = parspade.mine([["a", "b"], ["a", "b"]], 2, store=store)
    assert lattice.match("a -> b", count=True) == len(lattice.rules()) + 1 == 2
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).match('a -> b', count=True))"
    again = pickle.dumps(pickle.loads(pickle.dumps(lattice)))
    assert subprocess.run([sys.executable, "-c", code], input=again, capture_output=True).stdout == b"2\n"


def test_an_id_is_not_taken_for_a_row_number(caplog):
    lattice = mine(text("paths.csv", "user_id,path", "2,a > SECRET", "1,b > c"), sequence="path")
    assert "'user_id', give it as --customer" in caplog.text
    with pytest.raises(InputError, match="wrong one"):
        lattice.update(forget=2)
    lattice.update(text("paths.csv", "user_id,path", "1,b > c"), replace=True)
    assert lattice.customers == 1 and b"SECRET" not in Path("store/lattice.arrow").read_bytes()


def test_a_grown_file_is_not_read_by_other_columns_unasked():
    lattice = mine(log("log.csv", "a,1,x,drinks", header="customer,time,item,aisle"))
    refused("other columns.*--replace", append("log.csv", "a,2,y,bread\n"), item="aisle")
    assert lattice.update("log.csv", item="aisle", replace=True).replaced_batches == [1]
    assert rows(lattice) == ["a,1,drinks", "a,2,bread"]


def test_a_mine_unpacks_a_file_only_to_read_it(monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(file_digests, "_blocks")
        lattice = mine([packed(log(f"{n}.csv", f"a,{n},x")) for n in range(2)])
    assert lattice.update(log("plain.csv", "a,1,x")).skipped_batches
