"""Correcting a store, case by case: grown, wrong and re-sent files, and erasures that hold."""

import gzip
import json
import os
import pickle
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import oracle
import pyarrow as pa
import pytest
from checks import INCREMENT, UPDATED, assert_exact, content

import parspade
from parspade.errors import InputError, UsageError
from parspade.model.reports import Report
from parspade.reading import file_digests, recognising
from parspade.reading.columns.encoder import Encoder
from parspade.reading.files import File
from parspade.runtime.run import Run, RunOptions
from parspade.store.lattice_draft import write_lattice
from parspade.store.provenance import ledger_invariants


@pytest.fixture(autouse=True)
def _in_the_test_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def log(name, *rows, header="customer,time,item"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("".join(f"{row}\n" for row in (header, *rows)))
    return name


def text(name, *lines):
    return log(name, *lines[1:], header=lines[0])


def append(name, more):
    with open(name, "a") as file:
        file.write(more)
    return name


def mine(source, **options):
    return parspade.mine(source, 1, store="store", n_jobs=1, **options)


def rows(lattice):
    """All that the store holds, as sorted lines."""
    snapshot = lattice.snapshot
    assert [rule for holds, rule in ledger_invariants(snapshot) if not holds] == []
    return sorted(
        f"{histories.customers[customer]},{time},{snapshot.tree.labels[item]}"
        for histories in snapshot.idlists("A test").histories()
        for customer, time, item in zip(histories.owners(), histories.time, histories.item, strict=True)
    )


def everything():
    return b"".join(content(Path("store")).values())


def listed(lattice):
    return [(batch["number"], batch["name"], batch["rows"]) for batch in lattice.snapshot.batches()]


def test_a_grown_file_of_sequences_adds_only_its_new_lines(monkeypatch):
    monkeypatch.setattr(file_digests, "_STRETCH_BYTES", 7)
    lattice = mine(text("log.spmf", "a -1 -2", "a -1 -2"))
    report = lattice.update(append("log.spmf", "b -1 -2\n"))
    assert (report.customers, report.affected_customers, report.grown_batches) == (3, 1, [1])
    lattice.update([["c"]])
    lattice.update(append("log.spmf", "d -1 -2\n"), forget=2)
    lattice.update(append("log.spmf", "e -1 -2\n"))
    assert rows(lattice) == ["1,1,a", "3,1,b", "4,1,c", "5,1,d", "6,1,e"]
    assert lattice.update(text("rotated.spmf", "a -1 -2", "a -1 -2")).skipped_batches


def test_a_corrected_file_of_sequences_needs_replace():
    lines = [f"a -1 {item} -1 -2" for item in "pqrs"]
    lattice = mine(text("log.spmf", *lines))
    text("log.spmf", "a -1 z -1 -2", *lines[1:])
    with pytest.raises(InputError, match=r"most of their lines.*--replace"):
        lattice.update("log.spmf")
    assert lattice.update("log.spmf", replace=True).affected_customers == 1
    assert lattice.update(text("log.spmf", "b -1 -2", "c -1 -2", lines[1])).customers == 7
    lattice.update(forget=5)
    with pytest.raises(InputError, match="--retract 2"):
        lattice.update(text("log.spmf", "c -1 -2"), replace=True)
    assert lattice.update("log.spmf", retract=2).customers == 5


def test_sequences_that_grew_and_were_packed_again_are_not_doubled():
    lines = [b"%d -1 -2\n" % item for item in range(9)]
    Path("log.spmf.gz").write_bytes(gzip.compress(b"".join(lines[:2])))
    lattice = mine("log.spmf.gz")
    Path("log.spmf.gz").write_bytes(gzip.compress(b"".join(lines)))
    with pytest.raises(InputError, match="--replace"):
        lattice.update("log.spmf.gz")
    assert lattice.update("log.spmf.gz", replace=True).affected_customers == 7


@pytest.mark.parametrize("met_again", [True, False])
def test_sequences_from_format_1_may_grow(met_again, tuning):
    tuning.piece_bytes = 8
    lattice = mine(text("log.spmf", "a -1 -2", "b -1 -2"))
    _, digest = lattice.snapshot.ledger("A test").batches[0].marks
    shutil.rmtree("store")
    shutil.copytree(Path(__file__).parents[1] / "stores/v1", "store")
    snapshot = parspade.open("store").snapshot
    with Run(RunOptions(), Report()) as run:
        manifest = replace(snapshot.manifest, batches=[digest])
        write_lattice(Path("store/lattice.arrow"), snapshot.tree, snapshot.catalog, manifest, run)
    lattice = parspade.open("store")
    assert not met_again or lattice.update("log.spmf").skipped_batches
    lattice.update(append("log.spmf", "z -1 -2\n"))
    assert [row for row in rows(lattice) if row[0].isdigit()] == ["1,1,z"]
    lattice.update(append("log.spmf", "y -1 -2\n"))
    assert [row for row in rows(lattice) if row[0].isdigit()] == ["1,1,z", "2,1,y"]
    assert lattice.update(text("other.spmf", "b -1 -2", "a -1 -2", "x -1 -2")).affected_customers == 3


def test_short_sequences_may_recur_each_night():
    common = ["a -1 -2"] * 9
    lattice = mine(text("today.spmf", *common, "a -1 b -1 c -1 d -1 -2"))
    assert lattice.update(text("today.spmf", "d -1 c -1 b -1 a -1 -2", *common)).customers == 20


@pytest.mark.parametrize("options", [{}, {"ignore_item": "spam"}, {"reapply": True}])
@pytest.mark.parametrize("more", ["", "c,1,tea\n"])
def test_an_erasure_holds_when_old_rows_arrive_again(more, options):
    lattice = mine(log("log.csv", "a,1,tea", "a,2,spam", "b,1,jam"))
    lattice.update(forget="b")
    lattice.update(append("log.csv", more), **options)
    assert rows(lattice) == ["a,1,tea", "a,2,spam", *more.split()]
    lattice.update(log("other.csv", "b,1,jam", "b,0.5,jam", "b,1.5,rye"))
    assert [row for row in rows(lattice) if row[0] == "b"] == ["b,15,rye"]
    assert b"jam" not in everything()


@pytest.mark.parametrize(("item", "options"), [("NA", {}), ("7", {"ignore_item": "7"})])
def test_rows_that_an_erasure_never_saw_stay_out(item, options):
    lattice = mine(log("log.csv", "a,1,5", "b,1,6", f"b,2,{item}"), **options)
    lattice.update(forget="b")
    lattice.update(append("log.csv", f"c,1,tea\nc,2,{item}\n"), ignore_item="", na_items="label")
    assert rows(lattice) == ["a,1,5", "c,1,tea", f"c,2,{item}"]
    lattice.update(append("log.csv", f"b,5,tea\nb,6,{item}\n"))
    assert [row for row in rows(lattice) if row[0] == "b"] == ["b,5,tea", f"b,6,{item}"]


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


def test_one_name_each_night_and_rolling_exports_need_no_option():
    lattice = mine(log("today.csv", "a,0,x", "a,1,x", "a,1,y", "b,2,x"))
    lattice.update(log("today.csv", "a,1,y", "b,2,x", "b,3,x"))  # the last three rows
    lattice.update(log("today.csv", "b,3,x", "a,4,x"))
    lattice.update(log("today.csv", "a,5,x"))
    lattice.update(log("shop/today.csv", "a,5,y"))
    assert len(listed(lattice)) == 5 and len(rows(lattice)) == 8
    for _ in range(2):
        lattice.update(retract="today.csv")
        assert [number for number, _, _ in listed(lattice)] == [1, 2, 3, 5]


def test_a_file_may_be_read_again_with_other_filters():
    lattice = mine(log("all.csv", "a,1,x", "a,2,y"), where="time=1")
    lattice.update("all.csv", where="time=2")
    lattice.update(append("all.csv", "a,3,z\n"), where="time=3")
    assert rows(lattice) == ["a,1,x", "a,2,y", "a,3,z"]
    lattice.update(append("all.csv", "b,3,z\nb,4,z\n"))
    assert rows(lattice) == ["a,1,x", "a,2,y", "a,3,z", "b,3,z"]
    lattice.update(retract="all.csv")
    assert rows(lattice) == []


@pytest.mark.parametrize("ties", ["together", "ordered"])
@pytest.mark.parametrize("again", ["all.csv", "copy.csv"])
def test_a_file_read_with_fewer_conditions_is_still_one_batch(ties, again):
    lattice = mine(log("all.csv", "a,1,x", "a,1,y", "a,1,mlik"), where="item!=y", ties=ties)
    shutil.copy("all.csv", "copy.csv")
    lattice.update(again, where="")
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
    lattice.update("w.csv", where="")
    assert lattice.customers == 2
    lattice.update(forget="1")
    lattice.update(retract="w.csv")
    with pytest.raises(InputError, match="would come back"):
        lattice.update("w.csv")


def test_what_names_no_batch_is_refused():
    lattice = mine([log("a/day.csv", "a,1,x"), log("b/day.csv", "b,1,x")])
    before = content(Path("store"))
    for source, options, words in [
        (None, {"retract": "night.csv"}, "no such batch"),
        (None, {"retract": [1, 3]}, "no such batch"),
        (None, {"retract": "day.csv"}, "several folders"),
        (log("c/day.csv", "c,1,x"), {"replace": True}, "several folders"),
        (log("night.csv", "c,1,x"), {"replace": True}, "no batch named"),
        ([["x"]], {"replace": True}, "--retract NUMBER"),
        (None, {"replace": True}, "needs the corrected files"),
    ]:
        with pytest.raises((InputError, UsageError), match=words):
            lattice.update(source, **options)
    assert content(Path("store")) == before


def test_an_inbox_is_not_opened_again_and_its_wrong_files_stay_out(monkeypatch):
    monkeypatch.setattr(recognising, "_FINE_TICK_NS", -(10**9))
    monkeypatch.setattr(recognising, "_COARSE_TICK_NS", -(10**9))
    lattice = mine([log(f"inbox/{day}.csv", f"a,{day},x") for day in range(6)])
    opened, real_open = set(), File.open
    monkeypatch.setattr(File, "open", lambda file: opened.add(file.path.name) or real_open(file))
    log("inbox/6.csv", "a,6,x")
    assert len(lattice.update("inbox").skipped_batches) == 6 and opened == {"6.csv"}
    lattice.update(log("fixed/1.csv", "a,1,y"), replace=True, retract="2.csv")
    for inbox in ("inbox", sorted(Path("inbox").iterdir())):
        lattice.update(inbox)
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
        {"source": "new/b.csv", "replace": True},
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


def test_a_store_of_format_1_migrates_in_its_first_commit():
    shutil.copytree(Path(__file__).parents[1] / "stores/v1", "store")
    before, lattice = content(Path("store")), parspade.open("store")
    assert lattice.info()["format_version"] == 1 and listed(lattice) == [] and lattice.match("a", count=True)
    with pytest.raises(InputError, match="can't be retracted by file"):
        lattice.update(retract="old.csv")
    assert {path: data for path, data in content(Path("store")).items() if path.suffix == ".arrow"} == before

    old = log(
        "old.csv", *(",".join(map(str, row.values())) for row in oracle.as_table(INCREMENT).to_pylist())
    )
    report = lattice.update([old, log("wrong.csv", "c1,20,a", "c1,30,d", "late,1,a")])
    assert report.skipped_batches == [old] and parspade.open("store").info()["format_version"] == 3
    assert listed(lattice) == [(1, "old.csv", None), (2, "wrong.csv", 3)]
    for change in ({"retract": old}, {"source": old, "replace": True}):
        with pytest.raises(InputError, match="format 1"):
            lattice.update(**change)
    lattice.update(retract="wrong.csv")
    assert_exact(lattice, UPDATED, 3)
    lattice.update(append(old, "late,2,b\n"), forget="new")
    lattice.update(append(old, "late,3,b\n"))
    later = {name: history for name, history in UPDATED.items() if name != "new"}
    assert_exact(lattice, later | {"late": {2: {"b"}, 3: {"b"}}}, 3)
    assert rows(lattice)


@pytest.mark.parametrize(("wrong", "right"), [("a,99,z", ["a,6,z"]), ("a,-99,z", ["a,6,z"]), ("a,99,z", [])])
def test_a_corrected_time_at_either_end_is_refused(wrong, right):
    lattice = mine(log("day.csv", "a,5,x", "b,7,y", wrong))
    with pytest.raises(InputError, match="--replace"):
        lattice.update(log("day.csv", "a,5,x", "b,7,y", *right))


@pytest.mark.parametrize(
    ("options", "first", "second"),
    [
        ({}, ["a,1,x", "b,1,x", "c,2,x"], ["b,1,x", "c,2,x", "d,3,x"]),
        ({}, ["a,1,x", "b,2,x", "c,4,x"], ["b,2,x", "late,3,x", "c,4,x"]),
    ],
)
def test_a_later_export_is_no_correction(options, first, second):
    lattice = mine(log("today.csv", *first), **options)
    with pytest.raises(InputError, match="--replace"):
        lattice.update(log("today.csv", first[0] + "z", *first[1:]))
    lattice.update(log("today.csv", *second))
    assert lattice.query() == parspade.mine(log("all.csv", *first, *second), 1, **options).query()


def test_the_same_paths_may_come_each_night_with_other_weights():
    lattice = mine(text("ga.csv", "path,n", "a > b,30", "b > c,20", "c,9"), sequence="path", weight="n")
    with pytest.raises(InputError, match="--replace"):
        lattice.update(text("ga.csv", "path,n", "a > b,30", "b > c,20", "d,9"))
    assert lattice.update(text("ga.csv", "path,n", "a > b,31", "b > c,18", "c,9")).customers == 117


def test_rows_that_a_filter_hid_from_an_erasure_stay_out():
    header = "customer,time,item,q"
    lattice = mine(
        log("log.csv", "y,1,x,1", "y,4,x,0", "z,1,x,1", "z,2,SECRET,0", header=header), where="q>0"
    )
    lattice.update(forget=["y", "z"])
    lattice.update(log("back.csv", "y,3,x,1", header=header))
    lattice.update("log.csv", where="")
    lattice.update(append("log.csv", "z,5,x,0\n"))
    assert rows(lattice) == ["y,3,x", "y,4,x", "z,5,x"] and b"SECRET" not in everything()


def test_an_id_is_not_taken_for_a_row_number(caplog):
    lattice = mine(text("paths.csv", "user_id,path", "2,a > SECRET", "1,b > c"), sequence="path")
    assert "'user_id', give it as --customer" in caplog.text
    with pytest.raises(InputError, match="wrong one"):
        lattice.update(forget=2)
    lattice.update(text("paths.csv", "user_id,path", "1,b > c"), replace=True)
    assert lattice.customers == 1 and b"SECRET" not in Path("store/lattice.arrow").read_bytes()
