"""The table of docs/updates.md cell by cell, and the cases that guessing from rows got wrong."""

import json
import os
import shutil
from pathlib import Path

import pyarrow as pa
import pytest
from checks import content
from logs import append, listed, log, mine, packed, patterns, refused, rows, text

import parspade
from parspade.errors import InputError, UsageError

pytestmark = pytest.mark.usefixtures("in_the_test_folder")
MODES = {"default": {}, "replace": {"replace": True}, "append": {"append": True}, "sync": {"sync": True}}
each_mode = pytest.mark.parametrize("mode", MODES)


def taken_for(report):
    return {each["name"]: each["taken_for"] for each in report.inputs}


@pytest.fixture
def inbox():
    log("in/a.csv", "a,1,x", "a,2,y")
    log("in/b.csv", "b,1,x")
    return mine("in")


@each_mode
def test_a_new_name_is_added(inbox, mode):
    log("in/c.csv", "c,1,x")
    assert inbox.update("in", **MODES[mode]).new_batches == [3]
    if mode == "replace":
        refused("no batch named d.csv to replace", log("d.csv", "d,1,x"), replace=True)
    else:
        assert inbox.update(log("d.csv", "d,1,x"), **MODES[mode]).new_batches == [4]
    assert rows(inbox) == ["a,1,x", "a,2,y", "b,1,x", "c,1,x", "d,1,x"][: 4 + (mode != "replace")]


@each_mode
def test_a_batchs_content_is_skipped(inbox, mode):
    before = content(Path("store"))
    packed(shutil.copy("in/a.csv", "in/copy.csv"))
    for source in ("in", "in/a.csv", "in/copy.csv.gz"):
        assert set(taken_for(inbox.update(source, **MODES[mode])).values()) == {"known"}
    assert content(Path("store")) == before


@each_mode
def test_only_replace_reads_a_batchs_content_another_way(inbox, mode):
    report = inbox.update("in", ignore_item="y", **MODES[mode])
    assert report.replaced_batches == [1, 2] * (mode == "replace")
    assert ("a,2,y" in rows(inbox)) == (mode != "replace")
    assert not inbox.update("in", ignore_item="y", **MODES[mode]).replaced_batches


@each_mode
def test_a_batchs_name_with_more_has_grown(inbox, mode):
    append("in/a.csv", "a,3,z\n")
    assert inbox.update("in", **MODES[mode]).grown_batches == [1]
    assert listed(inbox) == [(1, "in/a.csv", 3), (2, "in/b.csv", 1)]


@each_mode
@pytest.mark.parametrize("source", ["in", "in/a.csv"])
def test_a_batchs_name_with_other_content_needs_a_word(inbox, mode, source):
    log("in/a.csv", "a,1,z")
    if mode == "default":
        refused("--replace.*--append.*--sync", source)
        return
    report = inbox.update(source, **MODES[mode])
    assert (report.new_batches, report.replaced_batches) == (([3], []) if mode == "append" else ([], [1]))
    assert rows(inbox) == (["a,1,x", "a,1,z", "a,2,y", "b,1,x"] if mode == "append" else ["a,1,z", "b,1,x"])


@each_mode
@pytest.mark.parametrize("kind", ["plain", "partitioned", "marked"])
def test_a_file_that_has_gone(mode, kind):
    gone = log("in/day=2/a.csv" if kind == "partitioned" else "in/a.csv", "a,1,x")
    log("in/b.csv", "b,1,x")
    if kind == "marked":
        Path("in/_SUCCESS").touch()
    lattice = mine(["in", log("elsewhere.csv", "e,1,x")])
    for path in (gone, "elsewhere.csv"):
        os.unlink(path)
    if kind != "plain" and mode in ("default", "replace"):
        refused("is a table.*--sync", "in", **MODES[mode])
    else:
        assert len(lattice.update("in", **MODES[mode]).retracted_batches) == (mode == "sync")
        assert rows(lattice) == ["a,1,x", "b,1,x", "e,1,x"][mode == "sync" :]


@pytest.mark.parametrize("right", [["a,11,tea", "b,13,jam"], ["b,12,jam"]])
def test_corrected_times_and_a_deleted_first_row_are_not_added(right):
    lattice = mine(log("log.csv", "a,10,tea", "b,12,jam"))
    refused("has changed", log("log.csv", *right))
    lattice.update("log.csv", replace=True)
    assert rows(lattice) == right and "tea -> tea" not in patterns(lattice)


def test_a_partition_that_is_overwritten_under_another_name():
    log("t/day=1/part-a.csv", "a,1,x")
    log("t/day=2/part-b.csv", "a,2,y", "b,2,deleted")
    lattice = mine("t")
    os.unlink("t/day=2/part-b.csv")
    log("t/day=2/part-c.csv", "a,2,y")
    for source in ("t", "t/day=2"):
        refused("part-b.csv .* has gone", source)
    assert lattice.update("t", keep_going=True).set_aside == ["t/day=2/part-c.csv", "t"]
    lattice.update("t", sync=True)
    assert rows(lattice) == ["a,1,x", "a,2,y"]


@each_mode
@pytest.mark.parametrize("trace", ["packed", "copy", "renamed"])
def test_retracted_content_stays_out_of_a_folder(inbox, mode, trace):
    if trace == "copy":
        inbox.update(shutil.copy("in/a.csv", "in/copy.csv"))
    inbox.update(retract="in/a.csv")
    left = (
        "in/copy.csv" if trace == "copy" else packed("in/a.csv", "in/z.csv" if trace == "renamed" else None)
    )
    assert taken_for(inbox.update("in", **MODES[mode]))[left] == "withdrawn"
    assert rows(inbox) == ["b,1,x"]
    inbox.update(left)
    assert rows(inbox) == ["a,1,x", "a,2,y", "b,1,x"]


def test_retracted_content_does_not_come_back_by_growing(inbox):
    inbox.update(retract="a.csv")
    append("in/a.csv", "a,3,z\n")
    refused("still begins with batch 1", "in")


def test_replaced_content_stays_out_unless_it_returns_under_its_name(inbox):
    shutil.copy("in/a.csv", "in/copy.csv")
    log("in/a.csv", "a,1,z")
    for _ in range(2):
        inbox.update("in", replace=True)
        assert rows(inbox) == ["a,1,z", "b,1,x"]
    shutil.copy("in/copy.csv", "in/a.csv")
    inbox.update("in", replace=True)
    assert rows(inbox) == ["a,1,x", "a,2,y", "b,1,x"]


def test_a_batch_follows_its_file_to_another_name(inbox):
    inbox.update(packed("in/a.csv"))
    assert listed(inbox)[0] == (1, "in/a.csv.gz", 2)
    refused("has changed", packed(log("in/a.csv", "a,1,z")))


def test_sync_follows_a_rotated_log_and_a_file_that_returns():
    lattice = mine(os.path.dirname(text("logs/e.log", "1 -1 2 -1 -2", "1 -1 -2")))
    lattice.update(forget=1)
    packed("logs/e.log", "logs/e.log.1.gz")
    text("logs/e.log", "4 -1 -2")
    lattice.update("logs", sync=True)
    assert rows(lattice) == ["2,1,1", "3,1,4"]
    os.rename("logs/e.log.1.gz", "away")
    assert lattice.update("logs", sync=True).customers == 1
    os.rename("away", "logs/e.log.2.gz")
    lattice.update("logs", sync=True)
    assert rows(lattice) == ["2,1,1", "3,1,4"]


def test_sync_refuses_an_empty_folder(inbox):
    for file in Path("in").iterdir():
        file.unlink()
    refused("no event logs in it", "in", sync=True)
    assert inbox.update("in", sync=True, keep_going=True, forget="b").set_aside == ["in"]
    assert rows(inbox) == ["a,1,x", "a,2,y"]


@pytest.mark.parametrize("length", [1, 100])
@pytest.mark.parametrize(("name", "more"), [("d2/p.spmf", ["b -1 -2"]), ("tue.spmf", [])])
def test_sequences_that_may_be_repeats_need_reapply(name, more, length):
    lines = ["a -1 -2"] * length
    lattice = mine(text("d1/p.spmf", *lines))
    refused("--reapply", packed(text(name, *lines, *more), name))
    for store in (None, "both"):
        with pytest.raises(InputError, match="--reapply"):
            parspade.mine(["d1/p.spmf", name], 1, store=store)
    assert lattice.update(name, reapply=True).customers == 2 * length + len(more)
    assert patterns(lattice) == patterns(parspade.mine(["d1/p.spmf", name], 1, reapply=True))


def test_reapply_does_not_double_a_folder():
    lattice = mine(os.path.dirname(text("in/mon.spmf", "a -1 -2")))
    text("in/tue.spmf", "a -1 -2")
    for reapply in (True, True, False):
        assert lattice.update("in", reapply=reapply).customers == 2


def test_sequences_that_only_begin_alike_are_other_customers():
    lattice = mine(text("d1/p.spmf", "a -1 -2", "b -1 -2"))
    assert lattice.update(text("d2/p.spmf", "a -1 -2", "c -1 -2")).customers == 4


def test_an_id_does_not_join_a_numbered_customer():
    lattice = mine(text("lines.spmf", "a -1 -2"))
    refused("has the customer 1, but", log("table.csv", "2,5,b", "1,5,b"))
    assert lattice.update(log("table.csv", "2,5,b", "01,5,b")).customers == 3
    assert lattice.update(text("more.spmf", "c -1 -2", "d -1 -2")).customers == 5


@pytest.mark.parametrize("ties", ["together", "ordered"])
def test_a_sequence_that_goes_on_in_another_file(ties):
    options = {"sequence": "path", "customer": "user", "ties": ties}
    lattice = mine(text("1.csv", "user,path", "u,a > b"), **options)
    refused("shares a customer with batch 1.*--overlap", text("2.csv", "user,path", "u,c > d", "v,e"))
    lattice.update("2.csv", overlap="follow")
    assert rows(lattice) == ["u,1,a", "u,2,b", "u,3,c", "u,4,d", "v,1,e"]
    assert patterns(lattice) == patterns(parspade.mine(["1.csv", "2.csv"], 1, overlap="follow", **options))
    lattice.update(append("1.csv", "u,x\n"))
    assert rows(lattice) == ["u,1,a", "u,2,b", "u,3,x", "u,4,c", "u,5,d", "v,1,e"]
    lattice.update(text("3.csv", "user,path", "v,e > f"), overlap="repeat", retract=1)
    assert rows(lattice) == ["u,1,c", "u,2,d", "v,1,e", "v,2,f"]


def test_no_condition_is_in_the_lattice_file():
    header = "customer,time,item,email"
    log("1.csv", "a,1,x,ada@x.org", "b,1,x,ben@x.org", header=header)
    mine("1.csv", where="email!=ada@x.org")
    parspade.open("store").update(log("2.csv", "a,2,x,ada@x.org", header=header))
    assert (
        rows(parspade.open("store")) == ["b,1,x"] and b"ada@" not in Path("store/lattice.arrow").read_bytes()
    )
    assert parspade.open("store").info()["input_options"]["where"] == ["email!=ada@x.org"]
    assert parspade.open("store").features(["x"], data="1.csv")[0].shape == (1, 1)
    with pytest.raises(parspade.ParspadeError, match="whole store"):
        parspade.open(shutil.copy("store/lattice.arrow", "alone.arrow")).features(["x"], data="1.csv")


def test_keep_going_applies_all_else_and_exits_with_3(inbox, cli):
    log("in/a.csv", "a,1,changed")
    log("in/c.csv", "c,1,x", "c,5,x")
    log("in/dates.csv", "d,2026-01-01,x")
    log("in/e.csv", "e,noon,x")
    Path("in/f.csv.gz").write_bytes(Path(packed(log("f.csv", "f,5,x"))).read_bytes()[:-9])
    command = "update", "store", "in", "typo.csv", "--forget", "b", "--expire-before", "2"
    assert "Nothing was changed." in cli(*command, status=1).stderr
    before = content(Path("store"))
    lines = cli(*command, "--dry-run").stdout.splitlines()
    assert [line.split()[0] for line in lines[1:] if line[0] != " "] == [
        "refused",
        "known",
        "new",
        *["refused"] * 4,
    ]
    assert content(Path("store")) == before
    done = cli(*command, "--keep-going", "--json", status=3)
    bad = ["in/a.csv", "in/dates.csv", "in/e.csv", "in/f.csv.gz", "typo.csv"]
    assert json.loads(done.stdout)["set_aside"] == bad and all(
        f"{each} is set aside" in done.stderr for each in bad
    )
    assert rows(parspade.open("store")) == ["a,2,y", "c,5,x"]


def test_a_broken_correction_leaves_its_batch(inbox):
    log("in/a.csv", "a,noon,x")
    assert inbox.update("in", sync=True, keep_going=True).set_aside == ["in/a.csv"]
    assert inbox.update(pa.table({"a": [1]}), keep_going=True, forget="b").set_aside
    assert rows(inbox) == ["a,1,x", "a,2,y"]


def test_a_dry_run_says_what_the_update_then_does(inbox):
    inbox.update([log(f"in/{name}.csv", f"{name},1,x") for name in "cde"], retract="b.csv")
    append("in/a.csv", "a,3,z\n")
    log("in/c.csv", "c,1,y")
    os.unlink("in/d.csv")
    log("in/f.csv", "f,1,x")
    log("in/g.csv")
    before, planned = content(Path("store")), inbox.update("in", sync=True, dry_run=True, changes="c.csv")
    assert content(Path("store")) == before and not Path("c.csv").exists()
    assert list(taken_for(planned).values()) == [
        "grown",
        "withdrawn",
        "replacement",
        "known",
        "new",
        "empty",
        "gone",
    ]
    assert inbox.update("in", sync=True).inputs == planned.inputs


def test_words_that_contradict_each_other_are_refused(inbox):
    for options in ({"replace": True, "append": True}, {"sync": True, "append": True}, {"overlap": "both"}):
        with pytest.raises(UsageError):
            inbox.update("in", **options)


def test_a_file_that_an_option_does_not_suit_is_set_aside(inbox):
    text("in/lines.spmf", "x -1 -2")
    log("in/c.csv", "c,1,x")
    files = Path("in").iterdir()
    assert inbox.update(files, where="item=x", keep_going=True).set_aside == ["in/lines.spmf"]
    with pytest.raises(UsageError, match="not one test"):
        inbox.update("in", where="item", keep_going=True)
    assert inbox.customers == 3


def test_sequences_that_equal_a_replaced_file_are_not_left_out_unasked():
    lattice = mine(os.path.dirname(text("in/mon.spmf", "a -1 -2")))
    lattice.update(text("in/mon.spmf", "b -1 -2"), replace=True)
    text("in/tue.spmf", "a -1 -2")
    refused("before it was replaced.*--reapply", "in")
    assert lattice.update("in", reapply=True).customers == 2


@pytest.mark.parametrize("wildcards", ["t/*/*.csv", "t/day=*", "*/day=?/*", "{here}/t/day=[12]*/*.csv"])
def test_wildcards_are_a_folder_of_the_files_that_match(wildcards):
    wildcards = wildcards.format(here=Path.cwd())
    others = [log("t/unmatched.csv", "u,1,x"), log("t2/deep/er/o.csv", "o,1,x")]
    lattice = mine([log("t/day=1/a.csv", "a,1,x"), log("t/day=2/b.csv", "b,1,x"), *others])
    shutil.rmtree("t/day=2")
    for path in others:
        os.unlink(path)
    refused("is a table.*--sync", wildcards)
    assert lattice.update(wildcards, sync=True).retracted_batches == [2]
    assert rows(lattice) == ["a,1,x", "o,1,x", "u,1,x"]


def test_sync_follows_each_of_several_equal_files():
    names = [text(f"in/{day}.spmf", "a -1 -2") for day in ("mon", "tue", "wed")]
    lattice = mine("in", reapply=True)
    names[:2] = map(packed, names[:2])
    assert set(taken_for(lattice.update("in", sync=True)).values()) == {"known"}
    assert listed(lattice) == [(number, name, 1) for number, name in enumerate(names, 1)]


@pytest.mark.parametrize("word", [{"overlap": "follow"}, {"reapply": True}])
def test_other_data_that_needs_a_word_is_given_as_a_store(word):
    lattice = mine(log("log.csv", "a,1,x", "a,1,y"), ties="ordered")
    files = [log("1.csv", "u,1,x", "v,1,y"), log("2.csv", "u,1,y")]
    for ask in (lambda: lattice.features(["x"], data=files), lambda: lattice.contrast(against=files)):
        with pytest.raises(InputError, match="mine these inputs into a store"):
            ask()
    parspade.mine(files, 1, store="other", ties="ordered", n_jobs=1, **word)
    matrix, ids, _ = lattice.features(["x -> y", "y"], data="other")
    assert (matrix.toarray().tolist(), ids.to_pylist()) == ([[1, 1], [0, 1]], ["u", "v"])


def test_scaling_gives_the_word_to_its_mine_and_its_update(cli):
    files = [log(f"{item}.csv", f"u,1,{item}") for item in "xyz"]
    options = ["--min-support", "1", "--ties", "ordered", "--overlap", "follow", "-j", "1", "--repeats", "1"]
    printed = cli("scaling", *files[:2], "--increment", files[2], *options).stdout
    assert "mine: 3 patterns" in printed and "update: 7 patterns" in printed


@pytest.mark.parametrize("wildcards", ["out/t/*.csv", "out/*"])
def test_wildcards_see_the_mark_of_a_table(wildcards):
    lattice = mine([log("out/t/a.csv", "a,1,x"), log("out/t/b.csv", "b,1,x")])
    Path("out/t/_SUCCESS").touch()
    os.unlink("out/t/a.csv")
    refused("is a table.*--sync", wildcards)
    assert lattice.update(wildcards, sync=True).retracted_batches == [1]
