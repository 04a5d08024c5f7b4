"""A tiny case with a known answer for each unit of kernels. Newly compiled code is kept only if it passes.

kernels/building.py runs this in a process of its own, since wrong code may crash. Its arguments are a folder
with the code to run, and the units to check. The tests also run every case between guard pages.
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import parspade
from parspade.kernels import cache
from parspade.model.tuning import Tuning
from parspade.runtime.startup import keep_lean

_RUNNING: dict[str, Any] = {"n_jobs": 1, "memory_limit": "1G"}
ROWS = [(f"c{n % 23}", n * n % 19, f"i{n * n // 7 % 6}") for n in range(300)]
LOG = "customer,time,item\n" + "".join(f"{customer},{time},{item}\n" for customer, time, item in ROWS)


def _mine(folder: Path, **options: Any) -> Any:
    (folder / "log.csv").write_text(LOG)
    return parspade.mine(folder / "log.csv", 9, **_RUNNING, **options)


def _supports(folder: Path, **options: Any) -> tuple[int, int]:
    """The number of patterns, and the sum of their supports."""
    tree = _mine(folder, **options).snapshot.tree
    return int(tree.patterns().sum()), int(tree.support[tree.patterns()].sum())


def _printed(folder: Path) -> tuple[int, str]:
    """Only a long result is printed by kernels."""
    from parspade.cli.output import print_result

    lattice = parspade.mine([[[item] for item in "abcdefghijklmnopq"]], 1, **_RUNNING)
    print_result(lattice.select(), "spmf", folder / "patterns")
    lines = (folder / "patterns").read_text().splitlines()
    return len(lines), lines[18]


def _overlapping(folder: Path) -> int:
    """Two exports that share steps hold one history, a -> b -> c -> d."""
    files = [folder / "abc.csv", folder / "bcd.csv"]
    for file in files:
        file.write_text("customer,time,item\n" + "".join(f"u,1,{item}\n" for item in file.stem))
    return len(parspade.mine(files, 1, ties="ordered", overlap="repeat", **_RUNNING))


def _summary(_: Path) -> object:
    return parspade.summary([[["a"], ["b"], ["c"]]] * 60, **_RUNNING)["occurrences"].to_pylist()


def _generated(folder: Path) -> set[str]:
    """The rows themselves are numpy's to change."""
    parspade.generate(folder / "log.csv", 3, items=20)
    return {line.split(",")[0] for line in (folder / "log.csv").read_text().splitlines()[1:]}


def _spilled(folder: Path) -> int:
    import numpy as np

    from parspade.runtime.workspace import Workspace

    with Workspace(folder, 0).spilling():
        return int(np.ones(1 << 16, np.int64).cumsum()[-1])


CASES: dict[str, tuple[Callable[[Path], object], object]] = {
    **dict.fromkeys(("read", "index", "walk", "arrange"), (_supports, (155, 1983))),
    "timed": (lambda folder: _supports(folder, max_gap=4), (40, 532)),
    "stream": (lambda folder: _supports(folder, max_window=5, occurrences=True), (40, 810)),
    "closure": (lambda folder: _supports(folder, closed=True, tuning=Tuning(most_tied_share=0)), (151, 1912)),
    "answer": (lambda folder: _mine(folder).match("i0 -> i1, i2", count=True), 4),
    "cover": (lambda folder: _mine(folder, closed=True).query(maximal=True, count=True), 77),
    "spell": (_printed, (2**17 - 1, "a -1 c -1 #SUP: 1")),
    "summarize": (_summary, [60]),
    "align": (_overlapping, 15),
    "synthesize": (_generated, {"1", "2", "3"}),
    "allocate": (_spilled, 1 << 16),
}


def main(codes: str, *units: str) -> None:
    keep_lean()
    cache.try_out(Path(codes))
    for case, known in dict(CASES[unit] for unit in units if unit in CASES).items():
        with tempfile.TemporaryDirectory(dir=codes, ignore_cleanup_errors=True) as folder:
            if (found := case(Path(folder))) != known:
                sys.exit(f"A case gave {found!r}, and should give {known!r}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
