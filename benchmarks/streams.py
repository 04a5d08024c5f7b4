"""`mine --occurrences` on made-up alarms: length, two cores, SPMF's EMMA, adding a day, and memory.

STREAM_DAYS and STREAM_MILLIONS change the sizes.
"""

import argparse
import itertools
import os
import re
import shutil
import statistics
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from alarms import DAY, START, alarms
from measure import ChildFailed, megabytes, run_child
from peer_miners import Peers
from servers import sampled
from workbench import median_seconds, ms, remine_seconds, run_sections, seconds, show

import parspade

DAYS = int(os.environ.get("STREAM_DAYS", 180))
MILLIONS = int(os.environ.get("STREAM_MILLIONS", 50))
COLUMNS = {"customer": "unit", "item": "tag"}
WINDOW = {"max_window": "5m"}


def saved(table: pa.Table, path: Path) -> Path:
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))
    return path


def mine(path: Path, count: int | None, **keywords: object) -> parspade.Lattice:
    defaults = {"store": path.with_name("store"), "overwrite": True, "n_jobs": 1, "occurrences": True}
    return parspade.mine(path, count, **defaults | COLUMNS | keywords)


def length(work: Path, options: argparse.Namespace) -> None:
    """Ten times the stream, at ten times the count."""
    rows, paths = [], [saved(alarms(days).table, work / f"{days}.csv") for days in (DAYS, 10 * DAYS)]
    for count, limits in ((20, WINDOW), (200, {"max_window": "20m"}), (50, {"max_gap": "2m"})):
        cells, times = [], []
        for path, factor in zip(paths, (1, 10), strict=True):
            cells.append(f"{len(mine(path, factor * count, **limits)):,}")
            times.append(median_seconds(partial(mine, path, factor * count, **limits), options.repeats))
            cells.append(ms(times[-1]))
        rows.append([described(count, limits), *cells, f"{times[1] / times[0]:.1f}"])
    show(["count and limit", "patterns", f"{DAYS} days", "patterns", f"{10 * DAYS:,} days", "ratio"], rows)


def cores(work: Path, options: argparse.Namespace) -> None:
    """One stream, so that no customer can be given to a core of its own. Single runs."""
    path = saved(alarms(30 * DAYS, units=1).table, work / "one.csv")
    mine(path, 10**9, **WINDOW)
    reports = [mine(path, 5 * DAYS, max_window="30m", n_jobs=n_jobs).report for n_jobs in (1, 2)]
    one, two = (report.seconds["total"] for report in reports)
    cells = [f"{reports[0].rows:,}", f"{reports[0].patterns:,}", ms(one), ms(two), f"{one / two:.2f}"]
    show(["rows", "patterns", "1 core", "2 cores", "speed-up"], [cells])


def emma(work: Path, options: argparse.Namespace) -> None:
    """EMMA takes one stream, and counts the starts of occurrences, which may overlap. So parspade gets the
    count that gives as many patterns. EMMA's time is its own figure, of one run, without starting Java."""
    table, rows = alarms(DAYS, units=1).table, []
    path, text = saved(table, work / "one.csv"), work / "emma.txt"
    times, tags = table["time"].cast("int64").to_numpy() - START, pc.dictionary_encode(table["tag"])
    pairs = np.unique(np.column_stack([times, tags.combine_chunks().indices]) + 1, axis=0).tolist()
    events = itertools.groupby(pairs, lambda pair: pair[0])
    text.write_text("".join(f"{' '.join(str(tag) for _, tag in event)}|{time}\n" for time, event in events))
    for count in (DAYS, DAYS // 4):
        # Its window counts both ends.
        child = run_child(
            [*Peers.installed().spmf, "EMMA", text, os.devnull, count, 301, "false"], timeout=200
        )
        found = re.search(r"episodes count : (\d+).*Total time ~ : (\d+) ms", child.stdout, re.DOTALL)
        if not found:
            raise ChildFailed(child.stdout)
        own = mine(path, None, top=int(found[1]), **WINDOW)
        ours = median_seconds(partial(mine, path, own.min_count, **WINDOW), options.repeats)
        theirs = int(found[2]) / 1000
        cells = [f"{int(found[1]):,}", ms(theirs), str(own.min_count), f"{len(own):,}", ms(ours)]
        rows.append([str(count), *cells, f"{theirs / ours:.0f}"])
    show(["EMMA's count", "patterns", "time", "parspade's count", "patterns", "time", "ratio"], rows)


def update(work: Path, options: argparse.Namespace) -> None:
    """Each of several days is added in turn. The worst of them is the one that recounts most."""
    added, rows = 8, []
    table = alarms(DAYS + added).table
    day = (table["time"].cast("int64").to_numpy() - START) // DAY
    old = saved(table.filter(day < DAYS), work / "old.csv")
    days = [saved(table.filter(day == DAYS + n), work / f"day{n}.csv") for n in range(added)]
    cases = (
        (100, WINDOW),
        (5, WINDOW),
        (20, {"max_gap": "2m"}),
        (100, {"max_window": "30m"}),
    )
    for count, limits in cases:
        runs = []
        for _ in range(options.repeats):
            shutil.rmtree(work / "store", ignore_errors=True)
            lattice = mine(old, count, **limits)
            runs.append([seconds(partial(lattice.update, path, n_jobs=1)) for path in days])
        times = np.median(runs, axis=0)
        again = remine_seconds(
            [old, *days], count, work, options.repeats, occurrences=True, **COLUMNS, **limits
        )
        shares = [f"{time / again:.2f}" for time in (statistics.median(times), max(times))]
        rows.append(
            [described(count, limits), f"{len(lattice):,}", ms(again), ms(statistics.median(times)), *shares]
        )
    show(["count and limit", "patterns", "mine again", "add a day", "share", "worst day"], rows)


def huge(work: Path, options: argparse.Namespace) -> None:
    """One stream of STREAM_MILLIONS rows, within 500M. Single runs of the whole command."""
    folder, days, rows = work / "huge", 1000, []  # a million rows to a file
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for number in range(MILLIONS + 1):
        table = alarms(days if number < MILLIONS else 1, units=1, seed=number).table
        table = table.set_column(1, "time", [table["time"].to_numpy() + number * days * DAY])
        pq.write_table(table, folder / f"{number:04}.parquet" if number < MILLIONS else work / "day.parquet")
    store, limits = work / "huge-store", ["--max-window", "5m", "--min-support", 5 * MILLIONS]
    columns = ["--customer", "unit", "--item", "tag"]
    for command in (
        ["mine", folder, "--occurrences", *columns, *limits, "-o", store, "--overwrite"],
        ["update", store, work / "day.parquet"],
    ):
        run = sampled(*command, "--memory-limit", "500M")
        phases = ", ".join(f"{name} {value:.1f}" for name, value in run.report["seconds"].items())
        counts = (f"{run.report[name]:,}" for name in ("rows", "patterns", "workers"))
        rows.append([str(command[0]), *counts, megabytes(run.private), phases])
    show(["command", "rows", "patterns", "workers", "private memory", "seconds"], rows)


def described(count: int, limits: dict[str, str]) -> str:
    return ", ".join(
        [str(count), *(f"{name.removeprefix('max_')} {value}" for name, value in limits.items())]
    )


if __name__ == "__main__":
    run_sections(__doc__, {"length": length, "cores": cores, "emma": emma, "update": update, "huge": huge})
