"""Shapes of data that invite quadratic costs: a heartbeat, a crawler or huge basket, a repeated item."""

import argparse
import shutil
import statistics
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from measure import megabytes, run_child
from workbench import median_seconds, ms, run_sections, show

import parspade

PARSPADE = [sys.executable, "-m", "parspade"]


def pings(events: int) -> pa.Table:
    customer, time = np.divmod(np.arange(2 * events), events)
    return pa.table({"customer": customer, "time": time, "item": ["ping"] * (2 * events)})


def crawl(pages: int, basket: bool) -> pa.Table:
    """Customer 0 visits every page, and each page has one other visitor."""
    numbers, zeros = np.arange(pages), np.zeros(pages, int)
    return pa.table(
        {
            "customer": np.append(zeros, numbers + 1),
            "time": np.append(zeros if basket else numbers, zeros),
            "item": np.append(np.random.default_rng(0).permutation(pages), numbers),
        }
    )


def heartbeat(work: Path, options: argparse.Namespace) -> None:
    rows = []
    for events in (10_000, 20_000):
        pq.write_table(pings(events), work / "pings.parquet")
        limits = ["--min-support", 2, "--max-gap", 3, "--memory-limit", "500M"]
        child = run_child(
            [*PARSPADE, "mine", work / "pings.parquet", *limits, "-o", work / "pings", "--overwrite"]
        )
        rows.append([f"{events:,}", f"{child.seconds:.1f} s", megabytes(child.peak_bytes)])
    show(["events", "whole command", "resident"], rows)


def crawler(work: Path, options: argparse.Namespace) -> None:
    rows, store = [], work / "crawled"
    for basket in (False, True):
        for pages in (10_000, 100_000, 1_000_000):
            searches, forgettings = [], []
            for _ in range(options.repeats):
                shutil.rmtree(store, ignore_errors=True)
                lattice = parspade.mine(crawl(pages, basket), 2, store=store, n_jobs=1)
                searches.append(lattice.report.seconds["search"])
                seconds = lattice.update(forget=0, n_jobs=1).seconds
                forgettings.append(sum(seconds.get(phase, 0) for phase in ("phase1", "phase2", "search")))
            times = [ms(statistics.median(each)) for each in (searches, forgettings)]
            rows.append([f"{'basket' if basket else 'crawler'} of {pages:,}", *times])
    show(["shape", "the mine's search", "the search when it is forgotten"], rows)


def rules(work: Path, options: argparse.Namespace) -> None:
    rows, store = [], work / "repeated"
    for events in (1_000, 3_000):
        mine = lambda: parspade.mine(pings(events), 2, store=store, overwrite=True, n_jobs=1)  # noqa: B023,E731
        mining = median_seconds(mine, options.repeats)
        asking = median_seconds(lambda: parspade.open(store).rules(kind="any", top=5), options.repeats)
        rows.append([f"{events:,}", ms(mining), ms(asking)])
    show(["repeats of the item", "mine", "rules --kind any --top 5"], rows)


if __name__ == "__main__":
    run_sections(__doc__, {"heartbeat": heartbeat, "crawler": crawler, "rules": rules})
