"""numpy's own arrays under `Workspace.spilling`."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from parspade.errors import LimitError
from parspade.runtime import allocator
from parspade.runtime.workspace import Workspace

MB = 1 << 20


@pytest.fixture(autouse=True)
def new_allocators(monkeypatch):
    """Arrays that earlier tests have kept would count."""
    monkeypatch.setattr(allocator, "_idle", [])


def scratch_files(folder):
    return Path("/proc/self/maps").read_text().count(str(folder))


def test_arrays_past_the_budget_are_files_without_names(tmp_path):
    with Workspace(tmp_path, 9 * MB).spilling():
        private = np.ones(2 * MB, np.uint8)
        assert scratch_files(tmp_path) == 0
        spilled, zeros = private + 1, np.zeros(MB, np.int32)
        assert (scratch_files(tmp_path), os.listdir(tmp_path)) == (2, [])
        del private
        assert (spilled * 2).sum() == 8 * MB
        fits_again = spilled.copy()
    outside = np.ones(20 * MB, np.uint8)
    assert scratch_files(tmp_path) == 2
    assert (fits_again.min(), zeros.any(), outside.all()) == (2, False, True)
    del spilled, zeros
    assert scratch_files(tmp_path) == 0


def test_a_step_that_fits_is_left_alone(tmp_path):
    with Workspace(tmp_path, 9 * MB).spilling(3 * MB):
        assert np._core.multiarray.get_handler_name(np.ones(3)) == "default_allocator"


def test_an_array_keeps_its_content_as_it_grows_into_a_file_and_shrinks(tmp_path):
    with Workspace(tmp_path, 3 * MB).spilling():
        values = np.fromiter(iter(range(300_000)), np.int64)
        assert scratch_files(tmp_path) == 1
        assert np.array_equal(values, np.arange(300_000))
        values.resize(5, refcheck=False)
        assert (values.tolist(), scratch_files(tmp_path)) == ([0, 1, 2, 3, 4], 0)


def test_threads_share_one_budget_and_give_all_of_it_back(tmp_path):
    workspace = Workspace(tmp_path, 6 * MB)

    def work(seed):
        sizes = np.random.default_rng(seed).integers(0, 100_000, 30).tolist()
        with workspace.spilling():
            return all(np.sort(np.arange(size)[::-1]).sum() == size * (size - 1) // 2 for size in sizes)

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(work, range(8)))
    assert (workspace._allocator.state["held"], scratch_files(tmp_path)) == (0, 0)


@pytest.mark.parametrize(("in_memory", "advice"), [(True, "is in memory too"), (False, "further 9 MB")])
def test_with_nowhere_to_spill_it_says_what_it_needs(tmp_path, in_memory, advice):
    workspace = Workspace(tmp_path / "missing", 3 * MB, scratch_in_memory=in_memory)
    with pytest.raises(LimitError, match=advice), workspace.spilling():
        np.ones(MB)
    assert np.ones(MB).sum() == MB


def test_arrays_may_outlive_the_package(tmp_path):
    program = """if True:
        import builtins, pathlib, sys, numpy
        from parspade.runtime.workspace import Workspace
        with Workspace(pathlib.Path(sys.argv[1]), 1 << 20).spilling():
            builtins.kept = sys.kept = numpy.ones(1 << 20), numpy.ones(3)
    """
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)
