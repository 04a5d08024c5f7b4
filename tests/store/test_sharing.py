"""Stores on file systems that lack locks, or that other machines delete from."""

import errno
import fcntl

import oracle
import pytest
from checks import DATABASE, INCREMENT, UPDATED, assert_exact

import parspade
from parspade.errors import StoreError
from parspade.store import block, lock, snapshot, writer


@pytest.fixture(params=[errno.ENOSYS, errno.ENOLCK])
def no_locks(monkeypatch, request):
    def refuse(*_):
        raise OSError(request.param, "no locks")

    monkeypatch.setattr(fcntl, "flock", refuse)
    monkeypatch.setattr(lock, "_BEAT_SECONDS", 0.01)


def test_without_locks_one_writes_at_a_time_and_leaves_no_lease(no_locks, store):
    refused = []

    def meanwhile(phase, *_):
        if phase == "write" and not refused:
            with pytest.raises(StoreError, match="Another parspade is writing") as error:
                parspade.open(store).update(min_support=4)
            refused.append(error)

    assert not (store / lock.LEASE_NAME).exists()
    parspade.open(store).update(oracle.as_table(INCREMENT), progress=meanwhile)
    assert refused and not (store / lock.LEASE_NAME).exists()
    assert_exact(parspade.open(store), UPDATED, 3)


def test_a_killed_writers_lease_lapses(no_locks, store, monkeypatch):
    monkeypatch.setattr(lock, "_DEAD_AFTER_SECONDS", 0.05)
    (store / lock.LEASE_NAME).write_text("0123456789abcdef")
    assert parspade.open(store).update(min_support=4).min_count == 4
    assert not (store / lock.LEASE_NAME).exists()


def test_a_writer_that_lost_its_lease_commits_nothing_and_clears_nothing(no_locks, store):
    def taken_over(phase, *_):
        if phase == "write":
            (store / lock.LEASE_NAME).write_text("0123456789abcdef")
            (store / "unfinished/theirs").touch()

    with pytest.raises(StoreError, match="changed"):
        parspade.open(store).update(oracle.as_table(INCREMENT), progress=taken_over)
    assert (store / lock.LEASE_NAME).exists() and (store / "unfinished/theirs").exists()
    assert_exact(parspade.open(store), DATABASE, 3)


def test_a_stale_handle_makes_a_reader_reopen(store, monkeypatch):
    reader, map_file = parspade.open(store), block.map_file
    parspade.open(store).update(forget="c3")

    def as_nfs(path):
        if not path.exists():
            raise OSError(errno.ESTALE, "Stale file handle")
        return map_file(path)

    monkeypatch.setattr(block, "map_file", as_nfs)
    assert reader.match("a", count=True) == oracle.support(DATABASE | {"c3": {}}, (("a",),))


def test_on_a_shared_file_system_blocks_outlast_their_readers(store, monkeypatch):
    for module in (snapshot, writer):
        monkeypatch.setattr(module, "is_shared", lambda _: True)
    reader = parspade.open(store)
    reader.match("a")
    first = reader.snapshot.manifest.files
    later = {name: {30: {"z"}} for name in DATABASE}
    lattice = parspade.open(store)
    lattice.update(oracle.as_table(later))
    assert not first & lattice.snapshot.manifest.files
    assert {file.name for file in (store / "idlists").iterdir()} == first | lattice.snapshot.manifest.files
    assert reader.match("z", count=True) == len(DATABASE)
    lattice.update(forget="c3")
    assert {file.name for file in (store / "idlists").iterdir()} == lattice.snapshot.manifest.files
