"""Each store in tests/stores was written in its own format, and must never be written again."""

import gzip
import shutil
from dataclasses import replace
from pathlib import Path

import oracle
import pytest
from checks import DATABASE, INCREMENT, UPDATED, assert_exact, content
from logs import append, listed, log, mine, packed, patterns, refused, rows, text

import parspade
from parspade.errors import InputError
from parspade.model.batch_record import salted
from parspade.model.reports import Report
from parspade.runtime.run import Run, RunOptions
from parspade.store import ledger, migration
from parspade.store.lattice_draft import write_lattice
from parspade.store.manifest import FORMAT_VERSION

pytestmark = pytest.mark.usefixtures("in_the_test_folder")
STORES = Path(__file__).parents[1] / "stores"
CORRECTED_ROWS = ["2,1,3", "ben,1,tea", "ben,3,jam", "ben,6,milk", "cy,4,tea", "cy,5,jam"]


@pytest.fixture
def corrected(monkeypatch):
    """Format 2, from the files in `in`: c.csv was replaced, d.csv retracted, and `ada` and line 1 forgotten.

    It knows its files by the paths that they had, so those are changed to this test's as it is read.
    """

    def moved(notes, *others):
        for record in notes["batches"]:
            record["keys"][0] = salted(notes["salt"], folder / names[record["number"] - 1])
            record["path"] = record.get("path", "") and str(folder / names[record["number"] - 1])
        return migration.ledger_of_format_2(notes, *others)

    shutil.copytree(STORES / "v2-corrected", "store")
    folder = Path("store/inputs").rename("in").absolute()
    names = sorted(file.name for file in folder.iterdir())
    monkeypatch.setattr(ledger, "ledger_of_format_2", moved)
    return parspade.open("store")


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_store_of_each_format_opens_whole_and_takes_updates(tmp_path, version):
    """Each was made by mining DATABASE at 3, then applying INCREMENT."""
    lattice = parspade.open(shutil.copytree(STORES / f"v{version}", tmp_path / "store"))
    lattice.verify(recount=True)
    assert_exact(lattice, UPDATED, 3)
    assert lattice.update(oracle.as_table(INCREMENT)).skipped_batches
    lattice.update(oracle.as_table({"new": {3: {"d"}}}), forget="c2", min_support=2)
    later = {name: history for name, history in UPDATED.items() if name != "c2"}
    assert_exact(lattice, later | {"new": UPDATED["new"] | {3: {"d"}}}, 2)


def test_the_ledger_of_format_2_keeps_its_meaning(tmp_path):
    """That store also had a customer `gone` at time 5, and names in capitals for DATABASE's items."""
    lattice = parspade.open(shutil.copytree(STORES / "v2", tmp_path / "store"))
    assert lattice.info()["format_version"] == 2 and lattice.snapshot.item_names.to_pylist() == list("ABCD")
    lattice.update(oracle.as_table({"gone": {5: {"a"}, 6: {"b"}}}), retract=2)
    assert_exact(lattice, DATABASE | {"gone": {6: {"b"}}}, 3)
    lattice.verify()


def test_a_store_of_format_1_migrates_in_its_first_commit():
    shutil.copytree(STORES / "v1", "store")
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
    for change in ({"retract": old}, {"source": old, "replace": True, "ignore_item": "a"}):
        with pytest.raises(InputError, match="format 1"):
            lattice.update(**change)
    lattice.update(retract="wrong.csv")
    assert_exact(lattice, UPDATED, 3)
    lattice.update(append(old, "late,2,b\n"), forget="new")
    lattice.update(append(old, "late,3,b\n"))
    later = {name: history for name, history in UPDATED.items() if name != "new"}
    assert_exact(lattice, later | {"late": {2: {"b"}, 3: {"b"}}}, 3)
    assert rows(lattice)


@pytest.mark.parametrize("met_again", [True, False])
def test_sequences_from_format_1_may_grow(met_again, tuning):
    tuning.piece_bytes = 8
    digest = mine(text("log.spmf", "a -1 -2", "b -1 -2")).snapshot.ledger("A test").batches[0].digest
    shutil.rmtree("store")
    snapshot = parspade.open(shutil.copytree(STORES / "v1", "store")).snapshot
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


@pytest.mark.parametrize("mode", [{}, {"replace": True}, {"append": True}, {"sync": True}])
def test_format_2_keeps_its_batches_retractions_and_conditions(corrected, mode):
    batches = listed(corrected)
    assert batches == [(1, "in/a.csv", 2), (2, "in/b.csv.gz", 2), (3, "in/c.csv", 1), (5, "in/e.spmf", 1)]
    assert corrected.info()["input_options"]["where"] == ["item!=spam", "customer!=robot"]
    for _ in range(2):
        report = corrected.update("in", **mode)
        assert [each["taken_for"] for each in report.inputs] == [
            "known",
            "known",
            "known",
            "withdrawn",
            "known",
        ]
        assert (listed(corrected), rows(corrected)) == (batches, CORRECTED_ROWS)
        packed("in/d.csv", "in/d.csv")
    assert corrected.info()["format_version"] == 3 and b"spam" not in Path("store/lattice.arrow").read_bytes()
    corrected.update(log("in/f.csv", "robot,9,tea", "cy,9,spam"), retract="b.csv.gz")
    assert rows(corrected) == CORRECTED_ROWS[:4]
    corrected.verify(recount=True)


@pytest.mark.parametrize("mode", [{}, {"replace": True}, {"append": True}, {"sync": True}])
def test_a_retracted_file_that_format_2_knew_compressed_does_not_return_unpacked(corrected, mode):
    corrected.update(retract="b.csv.gz")
    Path("in/b.csv").write_bytes(gzip.decompress(Path("in/b.csv.gz").read_bytes()))
    Path("in/b.csv.gz").unlink()
    refused("may be batch 2.*give it alone", "in", **mode)
    corrected.update("in/b.csv")
    assert not corrected.update("in", **mode).new_batches and rows(corrected) == CORRECTED_ROWS


def test_format_2_keeps_its_erasures(corrected):
    corrected.update([append("in/a.csv", "cy,8,tea\n"), append("in/e.spmf", "4 -1 -2\n")])
    assert rows(corrected) == sorted([*CORRECTED_ROWS, "cy,8,tea", "3,1,4"])
    corrected.update(log("in/a.csv", "ada,21,tea", "ben,1,tea", "ben,3,jam", "cy,8,tea"), replace=True)
    refused("forgotten", text("copy.spmf", *Path("in/e.spmf").read_text().splitlines()), reapply=True)
    Path("in/d.csv").unlink()
    assert rows(mine("in", overwrite=True)) == sorted([*CORRECTED_ROWS, "cy,8,tea", "3,1,4"])


@pytest.mark.parametrize("name", ["v1", "v2", "v2-corrected"])
def test_an_older_store_is_mined_again_as_it_is(name):
    before, old = content(STORES / name), parspade.open(shutil.copytree(STORES / name, "old"))
    new = parspade.mine("old", old.min_count, store="store")
    assert (patterns(new), listed(new)) == (patterns(old), listed(old)) and content(Path("old")) == before
    assert new.info()["format_version"] == FORMAT_VERSION
    new.verify(recount=True)


def test_the_ledger_of_format_3_keeps_its_meaning():
    """That store had --where 'item!=spam', and forgot a customer `gone` when its latest time was 21."""
    lattice = parspade.open(shutil.copytree(STORES / "v3", "store"))
    lattice.update(oracle.as_table({"gone": {21: {"a"}, 22: {"b", "spam"}}}), retract=2)
    assert_exact(lattice, DATABASE | {"gone": {22: {"b"}}}, 3)


def test_a_stream_of_format_3_keeps_its_meaning():
    """That store has a, b and c at the times 0 to 29 in turn, from two frames without a customer."""
    lattice = parspade.open(shutil.copytree(STORES / "v3-stream", "store"))
    settings = {"max_window": 4, "occurrences": True}
    assert_exact(lattice, {"all": {time: {"abc"[time % 3]} for time in range(30)}}, 3, **settings)
    Path("more.csv").write_text("time,item\n30,a\n31,b\n")
    lattice.update("more.csv")
    assert_exact(lattice, {"all": {time: {"abc"[time % 3]} for time in range(32)}}, 3, **settings)
