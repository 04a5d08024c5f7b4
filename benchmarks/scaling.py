"""Python's lock by stage, two cores against one, and how near the projections come. By `parspade scaling`."""

import argparse
import gzip
import json
import math
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import mean, median
from typing import Any

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from workbench import quest, run_sections, show, split_quest

from parspade.scaling.costs import measure_costs
from parspade.scaling.machine import usable_cpus
from parspade.scaling.projection import project
from parspade.scaling.timing import Costs, Timing, Trial
from parspade.scaling.trial import run_trial

STAGES = ("read", "index", "search", "phase1", "phase2", "merge", "write")


def small_files(work: Path, count: int = 3000) -> Path:
    folder = work / f"C1000.T10-{count}"
    if not folder.exists():
        table = pq.read_table(quest(work, 1000))
        folder.mkdir()
        for number, first in enumerate(range(0, len(table), size := -(-len(table) // count))):
            pyarrow.csv.write_csv(table.slice(first, size), text := pa.BufferOutputStream())
            (folder / f"{number:04}.csv.gz").write_bytes(gzip.compress(text.getvalue(), 1))
    return folder


def rows_of(work: Path, jobs: str, repeats: int, source: Path, support: object, *more: object) -> list[Any]:
    """The report's rows for its last operation."""
    options = ["--jobs", jobs, "--project", "--repeats", repeats, "--max-patterns", 10**9, *more]
    command = ["scaling", source, "--min-support", support, *options, "-o", work / "report", "--overwrite"]
    subprocess.run([sys.executable, "-m", "parspade", *map(str, command)], check=True, stdout=sys.stderr)
    rows = json.loads((work / "report/scaling.json").read_text())["rows"]
    return [row for row in rows if row["operation"] == rows[-1]["operation"]]


def cores(work: Path, options: argparse.Namespace) -> None:
    original, increment = split_quest(work, 1000, "5%")
    jobs = {
        "C4200.T10 as CSV at 2%": (quest(work, 4200, ending="csv"), "2%"),
        "C4200.T10 as Parquet at 2%": (quest(work, 4200), "2%"),
        "C1000.T10 as 3,000 gzip files at 2%": (small_files(work), "2%"),
        "C1000.T10 at 0.1%": (quest(work, 1000), "0.1%"),
        "an update of 5% of its customers": (original, "0.1%", "--increment", increment),
    }
    if options.data:
        jobs["fifa at 700"] = options.data / "sequences/fifa.spmf.gz", 700
        jobs["msnbc at 52"] = options.data / "sequences/msnbc.spmf.gz", 52
        jobs["Online Retail's 305 files at 2%"] = options.data / "logs/online-retail", "2%"
    times, shares = [], []
    for name, job in jobs.items():
        one, two, planned = rows_of(work, "2", options.repeats, *job)
        error = planned["seconds"] / two["seconds"] - 1
        times.append([name, f"{one['seconds']:.2f} s", f"{two['speed_up']:.2f}x", f"{error:+.0%}"])
        held = planned["lock_shares"]
        shares.append([name, *(f"{held[stage]:.1%}" if stage in held else "" for stage in STAGES)])
    show(["whole command", "one core", "two cores", "projected time against measured"], times)
    print()
    show(["share of the tasks' time with the lock", *STAGES], shares)


def side_by_side(
    work: Path, source: Path, support: str, plans: list[int | None], costs: Costs
) -> list[Timing]:
    """One-core runs at the same time, on a core each. A number in `plans` rehearses for so many cores."""
    options, trials = {"min_support": support, "max_patterns": 10**9}, []
    for cpu, plan in zip(usable_cpus(), plans, strict=False):
        shutil.rmtree(store := work / f"store-{cpu}", ignore_errors=True)
        trials.append(Trial("mine", [str(source)], store, options, [cpu], plan, costs))
    with ThreadPoolExecutor(len(trials)) as threads:
        return list(threads.map(run_trial, trials))


def machine(work: Path, options: argparse.Namespace) -> None:
    """Two separate jobs share nothing but the hardware, so no job gains more from two cores than they do."""
    run = partial(side_by_side, work, quest(work, 1000), "0.1%", costs=Costs())
    gains = [
        2 * run([None])[0].total / mean(each.total for each in run([None, None]))
        for _ in range(options.repeats)
    ]
    show(
        ["two one-core mines at once", "work done, against one"],
        [["C1000.T10 at 0.1%", f"{median(gains):.2f}x"]],
    )


def many(work: Path, options: argparse.Namespace) -> None:
    """About ten minutes. The base and the rehearsal run at once, so that drift falls on both."""
    rows, costs = [], measure_costs(work, 1 << 30)
    for name, source, support in (
        ("C4200.T10 as CSV at 2%", quest(work, 4200, ending="csv"), "2%"),
        ("C4200.T10 at 0.0035%", quest(work, 4200), "0.0035%"),
    ):
        one, rehearsed = side_by_side(work, source, support, [None, 64], costs)
        disks = costs, costs._replace(disk_bytes_per_second=math.inf)
        totals = [project(rehearsed, each).total for each in disks]
        rows.append(
            [name, f"{one.total:.1f} s", *(f"{each:.1f} s, {one.total / each:.1f}x" for each in totals)]
        )
        print(name, rehearsed.seconds, rehearsed.waited, rehearsed.held, costs, file=sys.stderr)
    show(
        ["whole command, one run", "one core", "64 cores, projected", "the same without the disk's limit"],
        rows,
    )


if __name__ == "__main__":
    run_sections(__doc__, {section.__name__: section for section in (cores, machine, many)})
