import os
import shutil
import signal
import subprocess
import sys

import oracle
import pyarrow as pa
import pytest
from checks import DATABASE, INCREMENT, UPDATED, assert_exact, content

import parspade
from parspade.errors import DamagedStoreError, InputError, NewerStoreError, StoreError
from parspade.model.reports import Report
from parspade.runtime.run import Run, RunOptions
from parspade.store import writer
from parspade.store.lattice_draft import write_lattice


def flipped(data, place):
    return data[:place] + bytes([data[place] ^ 1 << place % 8]) + data[place + 1 :]


def test_pyarrow_alone_opens_the_lattice(store):
    table = pa.ipc.open_file(store / "lattice.arrow").read_all()
    table.validate(full=True)
    items = {row["item"]: row["support"] for row in table.to_pylist() if row["parent"] == -1}
    assert items == {item: oracle.support(DATABASE, ((item,),)) for item in "abcd"}


def test_a_store_is_replaced_only_on_request_and_only_by_a_whole_one(store, tmp_path):
    before = content(store)
    with pytest.raises(StoreError, match="--overwrite"):
        parspade.mine([[["x"]]], 1, store=store)
    with pytest.raises(InputError):
        parspade.mine(tmp_path / "missing.csv", 1, store=store, overwrite=True)
    with pytest.raises(parspade.ParspadeError, match="--max-patterns"):
        parspade.mine([[["x", "y"]]], 1, store=store, overwrite=True, max_patterns=1)
    assert content(store) == before
    parspade.mine([[["x"]]], 1, store=store, overwrite=True)
    assert len(parspade.open(store)) == len(list((store / "idlists").glob("0*"))) == 1


@pytest.mark.parametrize("name", ["thesis.txt", "lattice.arrow", "unfinished/thesis.txt", "idlists/mine.txt"])
def test_a_folder_that_is_no_store_is_left_alone(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("precious")
    before = content(tmp_path)
    with pytest.raises(StoreError, match="not a store"):
        parspade.mine([[["x"]]], 1, store=tmp_path, overwrite=True)
    assert content(tmp_path) == before


def test_users_files_in_a_store_survive(store):
    for name in ("notes.txt", "idlists/notes.arrow"):
        (store / name).write_text("precious")
    parspade.mine([[["x"]]], 1, store=store, overwrite=True).update([[["y"]]])
    assert (store / "notes.txt").read_text() == (store / "idlists/notes.arrow").read_text() == "precious"


def test_any_damage_to_the_lattice_is_named(store):
    file = store / "lattice.arrow"
    whole = file.read_bytes()
    damaged = [flipped(whole, place) for place in range(0, len(whole), 7)]
    for data in [*damaged, b"", whole[:100], whole[:-1], whole + b"\0"]:
        file.write_bytes(data)
        with pytest.raises((DamagedStoreError, NewerStoreError), match=r"lattice\.arrow"):
            parspade.open(store)


def test_a_newer_format_is_named(store):
    table = pa.ipc.open_file((store / "lattice.arrow").read_bytes()).read_all()
    table = table.replace_schema_metadata(table.schema.metadata | {b"parspade.format": b"4"})
    with pa.ipc.new_file(store / "lattice.arrow", table.schema) as file:
        file.write_table(table)
    with pytest.raises(NewerStoreError, match="format version 4"):
        parspade.open(store)


def test_a_damaged_block_is_named_or_not_read(store, tmp_path):
    (block,) = parspade.open(store).snapshot.manifest.blocks
    whole, matches = (store / "idlists" / block.name).read_bytes(), parspade.open(store).match("a -> b")
    expected, caught = oracle.mine(UPDATED, 2), 0
    for place in range(block.layout["rows"][0], block.layout["id_bytes"][0] + 20, 13):
        copy = shutil.copytree(store, tmp_path / str(place))
        (copy / "idlists" / block.name).write_bytes(flipped(whole, place))
        with pytest.raises(DamagedStoreError, match=block.name):
            parspade.open(copy).verify()
        try:
            lattice = parspade.open(copy)
            assert lattice.match("a -> b") == matches
            lattice.update(oracle.as_table(INCREMENT), min_support=2, expire_before=0, n_jobs=1)
            assert oracle.as_dict(lattice.query()) == expected
        except DamagedStoreError as error:
            assert block.name in str(error)
            caught += 1
    assert caught > 50


@pytest.mark.parametrize("harm", [os.unlink, lambda path: os.truncate(path, 100)])
@pytest.mark.parametrize("name", ["0*", "ledger*"])
def test_a_missing_or_short_file_is_named(store, harm, name):
    (block,) = (store / "idlists").glob(name)
    harm(block)
    with pytest.raises(DamagedStoreError, match=block.name):
        parspade.open(store).update(oracle.as_table(INCREMENT))


def test_recounting_finds_a_wrong_support(store):
    snapshot = parspade.open(store).snapshot
    tree = snapshot.tree
    leaves = set(range(4, len(tree))) - set(tree.parent)
    node = next(row for row in leaves if 3 <= tree.support[row] < tree.support[tree.parent[row]])
    vars(tree)["support"] = tree.support.copy()
    tree.support[node] += 1
    with Run(RunOptions(), Report()) as run:
        write_lattice(store / "lattice.arrow", tree, snapshot.catalog, snapshot.manifest, run)
    parspade.open(store).verify()
    with pytest.raises(DamagedStoreError, match="supports are exact"):
        parspade.open(store).verify(recount=True)


def test_one_writer_at_a_time_while_readers_go_on(store):
    reader, seen = parspade.open(store), []

    def meanwhile(phase, *_):
        with pytest.raises(StoreError, match="Another parspade is writing"):
            parspade.open(store).update(min_support=4)
        seen.append(oracle.as_dict(parspade.open(store).query()))

    parspade.open(store).update(oracle.as_table(INCREMENT), forget="c3", progress=meanwhile)
    assert seen and all(patterns == oracle.mine(DATABASE, 3) for patterns in seen)
    # The old handle's block is gone, so it follows the store.
    assert reader.match("a", count=True) == oracle.support(UPDATED | {"c3": {}}, (("a",),))


def test_a_writer_that_got_past_the_lock_is_noticed(store):
    def other_machine(phase, *_):
        if phase == "write":
            (store / writer.LOCK_NAME).unlink()
            parspade.open(store).update(min_support=4)

    with pytest.raises(StoreError, match="changed"):
        parspade.open(store).update(oracle.as_table(INCREMENT), progress=other_machine)
    assert_exact(parspade.open(store), DATABASE, 4)
    parspade.open(store).verify(recount=True)


KILLED_AT_EACH_STEP = """
import os, shutil, signal, sys
import parspade
store, increment = sys.argv[1:]
parspade.open(shutil.copytree(store, store + "-warm")).update(increment, forget="c3", n_jobs=1)
for step in range(1000):
    copy = shutil.copytree(store, f"{store}-{step}")
    if os.fork() == 0:
        steps = iter(range(1000))
        def hook(event, _):
            if event in ("open", "os.rename", "os.remove", "os.mkdir", "os.rmdir") and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)
        lattice = parspade.open(copy)
        sys.addaudithook(hook)
        lattice.update(increment, forget="c3", n_jobs=1)
        os._exit(0)
    if os.wait()[1] == 0:
        break
"""


def test_a_kill_at_any_step_leaves_the_old_store_or_the_new(store, tmp_path):
    increment = tmp_path / "increment.arrow"
    with pa.ipc.new_file(increment, oracle.as_table(INCREMENT).schema) as file:
        file.write_table(oracle.as_table(INCREMENT))
    subprocess.run([sys.executable, "-c", KILLED_AT_EACH_STEP, store, increment], check=True)
    updated = {name: history for name, history in UPDATED.items() if name != "c3"}
    states, found = [oracle.mine(DATABASE, 3), oracle.mine(updated, 3)], []
    for copy in tmp_path.glob("store-[0-9]*"):
        lattice = parspade.open(copy)
        lattice.verify(recount=True)
        found.append(states.index(oracle.as_dict(lattice.query())))
        lattice.update(increment, forget="c3")
        assert oracle.as_dict(lattice.query()) == states[1]
        names = lattice.snapshot.manifest.files
        assert {path.name for path in content(copy)} == {"lattice.arrow", writer.LOCK_NAME, *names}
    assert found.count(0) > 3 and found.count(1) > 3


def test_a_failed_write_leaves_the_old_store(store, tmp_path, cli):
    import resource

    def small_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))

    before = content(store)
    (tmp_path / "more.csv").write_text("customer,time,item\nc1,30,a\n")
    cli("update", shutil.copytree(store, tmp_path / "compiled"), "more.csv")
    assert "can't be written" in cli("update", "store", "more.csv", status=1, preexec_fn=small_files).stderr
    assert content(store) == before


def test_any_damage_to_the_ledger_is_named(store):
    (file,) = (store / "idlists").glob("ledger-*")
    whole = file.read_bytes()
    for place in range(0, len(whole), 97):
        file.write_bytes(flipped(whole, place))
        with pytest.raises(DamagedStoreError, match=file.name):
            parspade.open(store).update(min_support=2)


def test_damage_to_a_rows_suppliers_is_named(store):
    lattice = parspade.open(store)
    lattice.update(oracle.as_table(INCREMENT))
    (block,) = [each for each in lattice.snapshot.manifest.blocks if each.supplier_bytes]
    file = store / "idlists" / block.name
    file.write_bytes(flipped(file.read_bytes(), block.layout["supplies"][0]))
    for change in ({"source": oracle.as_table({"c1": {30: {"a"}}})}, {"retract": 2}):
        with pytest.raises(DamagedStoreError, match=block.name):
            parspade.open(store).update(**change)


@pytest.mark.parametrize("name", [b"caf\xe9", b"[a]*?#%20 '\n"])
def test_a_store_may_have_any_name(tmp_path, name):
    store = tmp_path / os.fsdecode(name)
    parspade.mine(oracle.as_table(DATABASE), 3, store=store).update(oracle.as_table(INCREMENT))
    assert_exact(parspade.open(store), UPDATED, 3)


@pytest.mark.parametrize("folder_exists", [False, True])
def test_of_two_mines_racing_to_one_place_the_second_is_refused(tmp_path, folder_exists):
    store = tmp_path / "store"
    if folder_exists:
        store.mkdir()
    late = writer.StoreWriter.for_mining(store, overwrite=False)
    parspade.mine([[["x"]]], 1, store=store)
    before = content(tmp_path)
    with pytest.raises(StoreError, match="is a store already"), late:
        pass
    assert content(tmp_path) == before


def test_a_mine_whose_place_is_taken_meanwhile_says_where_its_result_is(tmp_path):
    def take_the_place(*_):
        (tmp_path / "store/notes").mkdir(parents=True, exist_ok=True)

    with pytest.raises(StoreError, match=r"complete, in .*\.store\.unfinished"):
        parspade.mine([[["x"]]], 1, store=tmp_path / "store", progress=take_the_place)
    assert len(parspade.open(tmp_path / ".store.unfinished")) == 1


def test_threads_that_make_the_records_at_once_get_the_same(store):
    """From Python 3.12 a cached property has no lock, and kernels hold the addresses of its arrays."""
    idlists = parspade.open(store).snapshot.idlists("A test")
    for name in ("replaced", "records"):
        make = getattr(type(idlists), name).func
        assert make(idlists) is make(idlists) is getattr(idlists, name)
