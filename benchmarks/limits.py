"""Mining under gaps and windows, and long histories of baskets. Times are of the call, on one core."""

import argparse
import logging
import statistics
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from peer_inputs import convert
from peers import PLAIN_CASES
from workbench import ms, quest, remine_seconds, run_sections, show

import parspade

RETAIL = {"customer": "CustomerID", "time": "InvoiceDate", "item": "StockCode"}


def wide(work: Path, options: argparse.Namespace) -> None:
    """A window that every history fits into, against none."""
    rows, ratios = [], []
    for case in PLAIN_CASES:
        source = convert(options.data / f"sequences/{case.name}.spmf.gz", work).paths["parspade"]
        plain, windowed = (
            remine_seconds(source, case.min_count, work, options.repeats, **limits)
            for limits in ({}, {"max_window": 10**6})
        )
        assert len(parspade.open(work / "remined")) == case.patterns
        ratios.append(windowed / plain)
        rows.append([str(case), ms(plain), ms(windowed), f"{ratios[-1]:.2f}"])
    rows.append(["geometric mean", "", "", f"{statistics.geometric_mean(ratios):.2f}"])
    show(["data, minimum count", "no window", "a wide window", "ratio"], rows)


def logs(work: Path, options: argparse.Namespace) -> None:
    groceries, sepsis = options.data / "logs/grocery.parquet", options.data / "logs/sepsis.csv.gz"
    cases = [
        ("groceries", groceries, {}, 1200, {}),
        ("groceries", groceries, {}, 900, {"max_window": "30d"}),
        ("groceries", groceries, {}, 900, {"max_gap": "14d"}),
        ("Online Retail", options.data / "logs/online-retail", RETAIL, 20, {"max_window": "60d"}),
        ("Online Retail", options.data / "logs/online-retail", RETAIL, 20, {"max_gap": "30d"}),
        ("sepsis", sepsis, {}, 20, {"max_window": "72h"}),
        ("sepsis", sepsis, {}, 40, {"max_gap": "48h"}),
        ("sepsis", sepsis, {}, 20, {"min_gap": "1h"}),
        ("C200.T10", quest(work, 200), {}, 100, {"max_window": 4}),
        ("C200.T10", quest(work, 200), {}, 100, {"max_gap": 2}),
    ]
    rows = []
    for name, source, columns, count, limits in cases:
        took = remine_seconds(source, count, work, options.repeats, **columns, **limits)
        spelled = (f"--{limit.replace('_', '-')} {value}" for limit, value in limits.items())
        rows.append(
            [" ".join([f"{name}, {count}", *spelled]), f"{len(parspade.open(work / 'remined')):,}", ms(took)]
        )
    show(["data, minimum count", "patterns", "time"], rows)


def visits(pages: int, crawled: str | None) -> pa.Table:
    """20,000 visits to pages of Zipf's popularity, and perhaps a crawler that asks for a page a second."""
    rng, popularity = np.random.default_rng(0), 1 / np.arange(1, pages + 1)
    popularity /= popularity.sum()
    customer = np.arange(20_000).repeat(rng.geometric(0.1, 20_000))
    time, item = rng.integers(5, 600, len(customer)).cumsum(), rng.choice(pages, len(customer), p=popularity)
    if crawled:
        hits = rng.choice(pages, 200_000, p=popularity if crawled == "by popularity" else None)
        customer, time = np.append(customer, np.full(len(hits), -1)), np.append(time, np.arange(len(hits)))
        item = np.append(item, hits)
    return pa.table({"customer": customer, "time": time, "item": item})


def crawler(work: Path, options: argparse.Namespace) -> None:
    """At count 5, under a gap of half an hour."""
    rows = []
    for pages in (2_000, 50_000):
        times = []
        for crawled in (None, "evenly", "by popularity"):
            pq.write_table(visits(pages, crawled), work / "visits.parquet")
            times.append(remine_seconds(work / "visits.parquet", 5, work, options.repeats, max_gap=1800))
        rows.append(
            [f"{pages:,}", ms(times[0]), *(f"{ms(each)}, {each / times[0]:.1f}x" for each in times[1:])]
        )
    show(["pages", "the visits alone", "crawled evenly", "crawled by popularity"], rows)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    run_sections(__doc__, {"wide": wide, "logs": logs, "crawler": crawler})
