"""Large runs: many workers, reading, a memory limit, resuming, and Dask."""

import argparse
import contextlib
import itertools
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from measure import megabytes
from workbench import median_seconds, ms, quest, run_sections, show, split_quest

import parspade

LONG_SUPPORT = "0.009%"  # for C1000.T10


class Sampled(NamedTuple):
    seconds: float
    private: int  # the peak of all processes' RssAnon together
    worker_private: int  # the peak of any one worker
    worker_mapped: int  # the peak of any one worker's resident file pages
    output: bytes

    @property
    def report(self) -> dict[str, Any]:
        return json.loads(self.output or "{}")


def sampled(*arguments: object, kill_after: float = np.inf) -> Sampled:
    return watched([*arguments, "--json"], kill_after)


def watched(
    arguments: Sequence[object], kill_after: float = np.inf, every: float = 0.05, **settings: Any
) -> Sampled:
    """Run a whole command, reading its processes' memory `every` so many seconds. `settings` are Popen's."""
    os.sync()
    start, private, worker_private, worker_mapped = time.perf_counter(), 0, 0, 0
    command = [sys.executable, "-m", "parspade", *map(str, arguments)]
    process = psutil.Popen(command, **{"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL} | settings)
    for turn in itertools.count():
        with contextlib.suppress(subprocess.TimeoutExpired):
            output = process.communicate(timeout=every)[0]
            break
        with contextlib.suppress(psutil.Error):
            # Listing children reads all of /proc, which would take a share of a busy machine.
            if turn % 10 == 0:
                children = process.children()
            own, *others = (each.memory_info() for each in (process, *children))
            private = max(private, sum(memory.rss - memory.shared for memory in (own, *others)))
            worker_private = max([worker_private, *(memory.rss - memory.shared for memory in others)])
            worker_mapped = max([worker_mapped, *(memory.shared for memory in others)])
        if time.perf_counter() - start > kill_after:
            process.kill()
    assert process.returncode == 0 or kill_after < np.inf, command
    return Sampled(time.perf_counter() - start, private, worker_private, worker_mapped, output)


def mine(source: Path, support: str, store: Path, *options: object, **keywords: float) -> Sampled:
    shutil.rmtree(store, ignore_errors=True)
    return sampled("mine", source, "--min-support", support, "-o", store, *options, **keywords)


def _same_nodes(*stores: Path) -> bool:
    one, other = (parspade.open(store).snapshot.tree.columns for store in stores)
    return all(np.array_equal(one[name], other[name]) for name in one)


def many(work: Path, options: argparse.Namespace) -> None:
    """More workers than cores: it shows that they run, not how fast."""
    runs = {
        jobs: mine(quest(work, 1000), LONG_SUPPORT, work / f"store-{jobs}", "-j", jobs) for jobs in (2, 64)
    }
    assert _same_nodes(*(work / f"store-{jobs}" for jobs in runs))
    rows = [
        [
            f"-j {jobs}",
            str(run.report["workers"]),
            ms(run.seconds),
            megabytes(run.private),
            megabytes(run.worker_private),
        ]
        for jobs, run in runs.items()
    ]
    show(
        [f"C1000.T10 at {LONG_SUPPORT}, one run", "workers", "time", "private memory", "largest worker"], rows
    )


def billion(work: Path, options: argparse.Namespace) -> None:
    """Needs about 35 GB of disk."""
    limit, rows = ("--memory-limit", "4G"), []
    for thousands in (4200, 42000):
        original, increment = split_quest(work, thousands, "0.1%")
        runs = {"mine": mine(original, "0.25%", work / "store", *limit)}
        runs["update of 0.1%"] = sampled("update", work / "store", increment, *limit)
        for name, run in runs.items():
            print(run.report["seconds"], file=sys.stderr)
            rows.append(
                [
                    f"C{thousands}.T10, {name}",
                    f"{run.report['rows']:,}",
                    f"{run.seconds:.1f} s",
                    megabytes(run.private),
                ]
            )
        shutil.rmtree(work / "store")
    show(["at 0.25% within 4G, one run", "rows", "time", "private memory"], rows)


def shuffled_csv(work: Path, thousands: int) -> Path:
    path = work / f"C{thousands}.T10-shuffled.csv"
    if not path.exists():
        table = pq.read_table(quest(work, thousands)).combine_chunks()
        pyarrow.csv.write_csv(table.take(np.random.default_rng(0).permutation(len(table))), path)
    return path


def reading(work: Path, options: argparse.Namespace) -> None:
    as_strings = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(("customer", "time", "item"), pa.string())
    )
    rows = []
    for name, path in (
        ("by customer", quest(work, 1050, ending="csv")),
        ("shuffled", shuffled_csv(work, 1050)),
    ):
        for jobs in (1, 2):
            pa.set_cpu_count(jobs)
            read = partial(
                pyarrow.csv.read_csv,
                path,
                pyarrow.csv.ReadOptions(use_threads=jobs > 1),
                convert_options=as_strings,
            )
            arrow = median_seconds(read, options.repeats)
            reports = [
                parspade.mine(path, "100%", store=work / "store", overwrite=True, n_jobs=jobs).report
                for _ in range(options.repeats)
            ]
            ours = statistics.median(report.seconds["total"] for report in reports)
            rows.append(
                [f"{reports[0].rows:,} rows, {name}", str(jobs), ms(ours), ms(arrow), f"{ours / arrow:.2f}"]
            )
    show(["CSV", "cores", "to stored idlists", "pyarrow, as strings", "ratio"], rows)


def memory(work: Path, options: argparse.Namespace) -> None:
    source, increment = shuffled_csv(work, 4000), work / "later.csv"
    later = pq.read_table(split_quest(work, 1000, "5%")[1])
    pyarrow.csv.write_csv(later.set_column(1, "time", pa.array(later["time"].to_numpy() + 100)), increment)
    runs = {"mine, no limit": mine(source, "0.25%", work / "remined", "-j", 2)}
    runs["mine, 1G"] = mine(source, "0.25%", work / "store", "-j", 2, "--memory-limit", "1G")
    assert parspade.open(work / "store").query() == parspade.open(work / "remined").query()
    runs["update of 50,000 customers, 1G"] = sampled(
        "update", work / "store", increment, "-j", 2, "--memory-limit", "1G"
    )
    runs["expiry of everyone's first event, 1G"] = sampled(
        "update", work / "store", "--expire-before", 2, "-j", 2, "--memory-limit", "1G"
    )
    rows = [
        [name, ms(run.seconds), megabytes(run.private), f"{run.report['patterns']:,}"]
        for name, run in runs.items()
    ]
    show(
        [
            f"C4000.T10, {megabytes(source.stat().st_size)} shuffled CSV, -j 2, one run",
            "time",
            "private memory",
            "patterns",
        ],
        rows,
    )


def resume(work: Path, options: argparse.Namespace) -> None:
    whole = mine(quest(work, 1000), LONG_SUPPORT, work / "remined", "-j", 1)
    mine(quest(work, 1000), LONG_SUPPORT, work / "store", "-j", 1, kill_after=0.8 * whole.seconds)
    rest = mine(quest(work, 1000), LONG_SUPPORT, work / "store", "-j", 1)
    assert (
        rest.report["resumed"]
        and parspade.open(work / "store").query() == parspade.open(work / "remined").query()
    )
    row = ["killed at 80%", ms(whole.seconds), ms(rest.seconds), f"{rest.seconds / whole.seconds:.0%}"]
    show([f"C1000.T10 at {LONG_SUPPORT}, -j 1, one run", "whole", "started again", "share"], [row])


def dask(work: Path, options: argparse.Namespace) -> None:
    """With the settings of scripts/slurm/mine-dask.sbatch."""
    from dask import config
    from distributed import LocalCluster

    job = quest(work, 1000), "0.004%"
    local = mine(*job, work / "remined", "-j", 2)
    with (
        config.set({"distributed.worker.profile.enabled": False, "distributed.admin.tick.interval": "1s"}),
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
    ):
        remote = mine(*job, work / "store", "-j", 2, "--scheduler", cluster.scheduler_address)
    assert _same_nodes(work / "store", work / "remined")
    row = ["whole command", ms(local.seconds), ms(remote.seconds), f"{remote.seconds / local.seconds:.2f}"]
    show([f"C1000.T10 at {job[1]}, one run", "-j 2", "two Dask workers", "ratio"], [row])


if __name__ == "__main__":
    run_sections(
        __doc__,
        {section.__name__: section for section in (many, reading, memory, billion, resume, dask)},
    )
