"""What a command costs besides its kernels: starting, a worker's start, and the first compilation."""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil
from measure import megabytes, run_child
from workbench import ms, run_sections, show

from parspade.runtime.processes import LocalPool
from parspade.runtime.run import warm_up

SHOP = [
    sys.executable,
    "-m",
    "parspade",
    "mine",
    Path(__file__).parents[1] / "examples/shop.csv",
    "--min-support",
    4,
]
IMPORTS = [sys.executable, "-c", "import numpy, pyarrow.csv, pyarrow.compute, click"]


def new_worker() -> tuple[float, int]:
    """Seconds until it has done a task, and its private memory."""
    start = time.perf_counter()
    pool = LocalPool(1, warm_up)
    process = pool.submit(os.getpid).result().value
    seconds, memory = time.perf_counter() - start, psutil.Process(process).memory_info()
    pool.stop()
    return seconds, memory.rss - memory.shared


def start(work: Path, options: argparse.Namespace) -> None:
    run_child(SHOP)
    new_worker()
    rounds = []
    for _ in range(7 * options.repeats):
        children = run_child(IMPORTS), run_child(SHOP)
        rounds.append([*((child.seconds, child.peak_bytes) for child in children), new_worker()])
    medians = [
        [statistics.median(values) for values in zip(*runs, strict=True)]
        for runs in zip(*rounds, strict=True)
    ]
    names = (
        "import numpy, pyarrow.csv, pyarrow.compute, click",
        "mine examples/shop.csv",
        "a worker (private memory)",
    )
    show(
        [f"medians of {len(rounds)}", "time", "against the import", "resident memory"],
        [
            [name, ms(took), f"{took / medians[0][0]:.2f}", megabytes(size)]
            for name, (took, size) in zip(names, medians, strict=True)
        ],
    )


def first(work: Path, options: argparse.Namespace) -> None:
    rows = []
    for cores in (1, 2):
        with tempfile.TemporaryDirectory(dir=work) as cache:
            rows.append(
                [str(cores), f"{run_child(['env', f'PARSPADE_CACHE={cache}', *SHOP], cores).seconds:.1f} s"]
            )
    show(["cores", "first mine, from an empty cache; one run"], rows)


if __name__ == "__main__":
    run_sections(__doc__, {section.__name__: section for section in (start, first)})
