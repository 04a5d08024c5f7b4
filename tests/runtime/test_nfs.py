"""Where a mapped file that is deleted lingers in its folder: on NFS, and on bindfs in its place."""

import errno
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import oracle
import pytest
from checks import DATABASE

import parspade
from parspade.runtime import scratch
from parspade.runtime.workspace import Workspace

LINGERING = (".nfs", ".fuse_hidden")
LOG, MORE = oracle.as_table(DATABASE), {"new": {1: {"a"}, 2: {"b"}}}


def imitate_nfs(mount, monkeypatch):
    """For this process. Unlike the real thing, it never clears a lingering file away."""
    unlink, rename = os.unlink, os.rename

    def refuse_lingering(path):
        if Path(path).name.startswith(".nfs"):
            raise OSError(errno.EBUSY, "Device or resource busy", path)

    def lingering_unlink(name, *, dir_fd=None):
        path = Path("." if dir_fd is None else f"/proc/self/fd/{dir_fd}", name).resolve()
        refuse_lingering(path)
        if path.is_relative_to(mount) and f"{path}\n" in Path("/proc/self/maps").read_text():
            return rename(path, path.with_name(f".nfs{os.urandom(8).hex()}"))
        return unlink(name, dir_fd=dir_fd)

    monkeypatch.setattr(os, "unlink", lingering_unlink)
    monkeypatch.setattr(os, "rename", lambda old, new: refuse_lingering(old) or rename(old, new))


@pytest.fixture(params=["bindfs", "imitation"])
def mount(request, tmp_path, monkeypatch):
    real, mount = tmp_path / "real", tmp_path / "mount"
    real.mkdir(), mount.mkdir()
    if request.param == "bindfs":
        if not shutil.which("bindfs") or subprocess.run(["bindfs", real, mount]).returncode:
            pytest.skip("bindfs is not installed, or may not mount here")
        request.addfinalizer(lambda: subprocess.run(["fusermount", "-uz", mount], check=True))
    elif Path("/proc/self/maps").exists():
        imitate_nfs(mount, monkeypatch)
    else:
        pytest.skip("the imitation needs /proc")
    monkeypatch.setenv("TMPDIR", str(mount))
    monkeypatch.setattr(tempfile, "tempdir", str(mount))
    return mount


def left_in(mount):
    return [path.name for path in mount.iterdir() if not path.name.startswith(LINGERING)]


def test_the_mount_keeps_the_folder_of_a_mapped_file(mount):
    (mount / "folder").mkdir()
    mapped = np.memmap(mount / "folder/file", np.uint8, "w+", shape=1)
    with pytest.raises(OSError, match=r"not empty|busy"):
        shutil.rmtree(mount / "folder")
    assert mapped[0] == 0


@pytest.mark.parametrize("option", [False, True])
def test_a_mine_without_a_store_and_its_contrast_leave_nothing(mount, option):
    lattice = parspade.mine(LOG, 2, n_jobs=1, **({"scratch": mount} if option else {}))
    assert len(lattice.contrast(outcome="c", all=True)) > 0
    assert lattice.features(["a"], data=LOG).matrix.sum() == oracle.support(DATABASE, [["a"]])
    assert left_in(mount) == []
    assert oracle.as_dict(lattice.query()) == oracle.mine(DATABASE, 2)


def test_worker_processes_and_a_summary_leave_nothing(mount, tuning):
    tuning.use_workers()
    lattice = parspade.mine(LOG, 2, n_jobs=2, scratch=mount)
    assert lattice.report.workers == 2 and oracle.as_dict(lattice.query()) == oracle.mine(DATABASE, 2)
    assert len(parspade.summary([[["a"], ["b"], ["c"]]] * 60, n_jobs=1)) == 1
    assert left_in(mount) == []


def test_features_are_fitted(mount):
    from parspade.sklearn import PatternFeatures

    sequences = [["a", "b"], ["b", "a"]] * 10
    fitted = PatternFeatures(2, most_contrasting=1).fit(sequences, [0, 1] * 10)
    assert fitted.transform(sequences).sum() == 10
    assert left_in(mount) == []


def test_updates_follow_a_mine_at_once(mount):
    lattice = parspade.mine(LOG, 2, store=mount / "store", n_jobs=1)
    lattice.update(oracle.as_table(MORE), n_jobs=1)
    assert oracle.as_dict(lattice.query()) == oracle.mine(DATABASE | MORE, 2)
    lattice.update(forget="new", n_jobs=1)
    lattice.update(min_support=1, n_jobs=1)
    assert oracle.as_dict(lattice.query()) == oracle.mine(DATABASE, 1)
    assert left_in(mount) == ["store"]


def test_a_piped_log_leaves_nothing(mount, cli):
    done = cli("mine", "-", "--min-support", "1", "--format", "spmf", input="customer,time,item\nada,1,tea\n")
    assert done.stdout == "tea -1 #SUP: 1\n"
    assert left_in(mount) == []


def test_what_has_spilled_outlives_its_folder(mount):
    with scratch.temporary_folder(mount) as folder:
        workspace = Workspace(folder, 0)
        array, parcel = workspace.array(1 << 20, np.int32), workspace.parcel("name", {"a": np.arange(9)})
        with workspace.spilling():
            ones = np.ones(1 << 20)
    array[:] = 1
    assert (array.sum(), parcel["a"].sum(), ones.sum(), left_in(mount)) == (1 << 20, 36, 1 << 20, [])


def test_space_is_claimed_without_fallocate(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.EOPNOTSUPP, "Operation not supported")

    monkeypatch.setattr(os, "posix_fallocate", unsupported, raising=False)
    array = scratch.scratch_bytes(tmp_path, (2 << 20) + 3)
    array[-1] = 7
    assert (len(array), array.sum()) == ((2 << 20) + 3, 7)
