"""Mines, updates and each unit's known case, with the kernels' arrays next to pages that can't be touched.

Usage: python guarded.py SIDE FOLDER. A stray access on that side, "start" or "end", kills the process.
"""

import ctypes
import dataclasses
import functools
import mmap
import random
import sys
from pathlib import Path

import numpy as np
import oracle

import parspade
from parspade import known_cases
from parspade.kernels.cache import all_units
from parspade.kernels.native import Kernel
from parspade.model.tuning import Tuning
from parspade.search import worker
from parspade.store.block import Block

LOADED = set()
PAGE, PROT_NONE = mmap.PAGESIZE, 0
mprotect = ctypes.CDLL(None).mprotect
mprotect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def guarded(array, side):
    """A copy between two closed pages, touching the one on this side."""
    room = -(-array.nbytes // PAGE) * PAGE
    pages = np.frombuffer(mmap.mmap(-1, room + 2 * PAGE), np.uint8)
    for offset in (0, PAGE + room):
        assert mprotect(pages.ctypes.data + offset, PAGE, PROT_NONE) == 0
    start = PAGE if side == "start" else PAGE + room - array.nbytes
    copy = np.ndarray(array.shape, array.dtype, pages, start)
    copy[...] = array
    return copy


def guard_everything(side):
    guard = functools.partial(guarded, side=side)
    buffers, narrowed, call = worker.Walker._buffers, worker.narrowed, Kernel.__call__

    def guarded_address(self, name):
        copies = vars(self).setdefault("copies", {})
        if name not in copies:
            copies[name] = guard(self[name])
        return copies[name].ctypes.data

    def guarded_call(self, *values):
        self.load()
        # An array that is given twice stays one array.
        distinct = {id(value): guard(value) for value in values if isinstance(value, np.ndarray)}
        copies = [distinct.get(id(value), value) for value in values]
        result = call(self, *copies)
        for value, copy, kind in zip(values, copies, self._arrays, strict=True):
            if kind and kind[2]:
                value[...] = copy
        return result

    def noted_load(self):
        LOADED.add(self._unit)
        return load(self)

    def guarded_start(self, job, idlists, shared, workspace):
        start(self, job, idlists, {name: guard(array) for name, array in shared.items()}, workspace)

    start, worker.Walker.__init__ = worker.Walker.__init__, guarded_start
    load, Kernel.load = Kernel.load, noted_load
    worker.Walker._buffers = lambda *given: {name: guard(array) for name, array in buffers(*given).items()}
    worker.narrowed = lambda *given: guard(narrowed(*given))
    Block.address, Kernel.__call__ = guarded_address, guarded_call


def guard_new_arrays(side):
    """Those that the package makes, as it may hand any of them to a kernel by its address."""

    def guarding(make):
        def made(*arguments, **keywords):
            array, caller = make(*arguments, **keywords), sys._getframe(1).f_globals["__name__"]
            return guarded(array, side) if caller.startswith("parspade") and array.nbytes < 1 << 22 else array

        return made

    np.empty, np.zeros, np.full = map(guarding, (np.empty, np.zeros, np.full))


def answers(folder):
    """Of every layout and kind of walk, with buffers so small that they fill up again and again."""
    items = [f"i{number}" for number in range(70)]
    kinds = [{}, {"closed": True}, {"max_gap": 4}, {"max_window": 9}, {"min_gap": 2, "gap_unit": "events"}]
    for seed in range(30):
        rng = random.Random(seed)
        options = kinds[seed % 5]
        if seed < 20:
            database, min_count = oracle.random_database(rng, 8, "abcde", 6, 1 + 2 * (seed % 2)), 3
        else:  # past the widths of the vectors
            database, min_count = oracle.random_database(rng, 270, items, 40, 1 + seed % 2, times=50), 60
        database["long"] = {time: {rng.choice([*"abc", *items])} for time in range(100)}
        worker._FIRST_ARENA_BYTES, worker._FIRST_CAPACITY = 8 * rng.randint(300, 900), rng.randint(2, 6)
        worker._LONG_HISTORY = (50, 500)[seed % 3 == 0]
        tuning = Tuning(dense_ratio=(0, 10**6)[seed // 10 % 2 or seed // 25], remine_ratio=1e9)
        tuning = dataclasses.replace(
            tuning,
            block_entries=30 * len(database) // 4,
            long_task=5_000 * min_count**2,
            most_tied_share=seed == 11,
        )
        running = {"n_jobs": 1, "tuning": tuning}
        store = folder / str(seed)
        lattice = parspade.mine(oracle.as_table(database), min_count, store=store, **options, **running)
        yield lattice.query()
        lattice.update(oracle.as_table(oracle.random_database(rng, 3)), forget="long", **running)
        yield lattice.query(maximal=True)
        yield lattice.match("a")


if __name__ == "__main__":
    side, folder = sys.argv[1], Path(sys.argv[2])
    if sys.argv[3:] == ["overrun"]:
        array = guarded(np.zeros(3, np.int32), side)
        ctypes.string_at(array.ctypes.data + (-1 if side == "start" else array.nbytes), 1)
        sys.exit()
    if sys.argv[3:]:
        guard_everything(side)
        guard_new_arrays(side)
        for unit in all_units():
            LOADED.intersection_update({"allocate"})  # which numpy holds on to
            case, known = known_cases.CASES[unit]
            (folder / unit).mkdir()
            assert case(folder / unit) == known and unit in LOADED, unit
        sys.exit()
    for name in ("plain", "guarded"):
        (folder / name).mkdir()
    expected = list(answers(folder / "plain"))
    guard_everything(side)
    assert list(answers(folder / "guarded")) == expected
    print(sum(map(len, expected)))
