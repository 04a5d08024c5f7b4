import os
import random

import oracle
import pytest
from checks import assert_exact

import parspade
from parspade.store import lattice_draft, lattice_file

DATABASE = oracle.random_database(random.Random(1), customers=12, events=7)


@pytest.fixture
def writes(monkeypatch):
    """The offsets written to lattice files, when even a small one has many stretches."""
    offsets, write = [], lattice_draft.write_parts
    monkeypatch.setattr(lattice_draft, "_LEAST_NODES_AHEAD", 100)
    monkeypatch.setattr(lattice_file, "_CHECKED_BYTES", 128)

    def noted(descriptor, parts, offset):
        if os.readlink(f"/proc/self/fd/{descriptor}").endswith("lattice.arrow"):
            offsets.append(offset)
        write(descriptor, parts, offset)

    monkeypatch.setattr(lattice_draft, "write_parts", noted)
    return offsets


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_stretches_go_ahead_and_are_written_once(tmp_path, writes, n_jobs):
    parspade.mine(oracle.as_table(DATABASE), 3, store=tmp_path / "store", n_jobs=n_jobs)
    assert writes.index(0) > 20
    assert sorted(writes) == list(range(0, (tmp_path / "store/lattice.arrow").stat().st_size, 128))
    assert_exact(parspade.open(tmp_path / "store"), DATABASE, 3)


def test_a_tree_that_changes_after_the_merge_is_written_again(tmp_path, writes):
    """Its only customer takes a long label along, so the file also gets shorter."""
    database = DATABASE | {"gone": {1: {"gone" * 2000}}}
    lattice = parspade.mine(oracle.as_table(database), 4, store=tmp_path / "store", n_jobs=1)
    writes.clear()
    lattice.update(forget="gone", min_support=3, n_jobs=1)
    assert len(writes) > len(set(writes))
    assert b"gone" not in (tmp_path / "store/lattice.arrow").read_bytes()
    assert_exact(parspade.open(tmp_path / "store"), DATABASE, 3)


def test_short_writes_are_continued(tmp_path, monkeypatch):
    monkeypatch.setattr(
        os, "pwritev", lambda file, parts, offset: os.pwrite(file, b"".join(parts)[:100], offset)
    )
    parspade.mine(oracle.as_table(DATABASE), 3, store=tmp_path / "store", n_jobs=1)
    lattice = parspade.open(tmp_path / "store")
    lattice.verify()
    assert_exact(lattice, DATABASE, 3)
