"""What batch records cost, what a correction does, and mining a store again."""

import argparse
import gzip
import os
import shutil
import statistics
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
from updates import mined, timed_update
from workbench import ms, quest, remine_seconds, run_sections, seconds, show

import parspade
from parspade.indexing.buckets import Buckets
from parspade.reading.arrivals import Examiner
from parspade.store.supplies import BATCH_SHIFT, Supplies
from parspade.store.writer import StoreWriter

SUPPLY_ARRAYS = {"set_start": 8, "suppliers": 8, "supplies": 1, "supply_checks": 8}  # with bytes each


def corrections(work: Path, options: argparse.Namespace) -> None:
    """Online Retail, a day at a time. Ten days come with wrong items, and are replaced twenty days later."""
    if options.data is None:
        print("Needs --data.")
        return
    days, inbox = sorted((options.data / "logs/online-retail").iterdir()), work / "inbox"
    inbox.mkdir(exist_ok=True)
    wrong, applying, replacing = range(30, 280, 25), {}, {}
    store = mined(days[0], 50, work)
    for today in range(1, len(days)):
        lines = gzip.decompress(days[today].read_bytes()).splitlines(keepends=True)
        if today in wrong:
            lines[1::3] = [line.replace(b",", b",WRONG", 1) for line in lines[1::3]]
            del lines[2::7]
        (inbox / days[today].name).write_bytes(gzip.compress(b"".join(lines), 1))
        applying[today] = timed_update(store, inbox / days[today].name)[0]
        if today - 20 in wrong:
            (inbox / days[today - 20].name).write_bytes(days[today - 20].read_bytes())
            took, report = timed_update(store, inbox / days[today - 20].name, replace=True)
            assert report.affected_customers
            replacing[today] = took
    table = parspade.open(store).query()
    assert (len(table), pc.sum(table["support"]).as_py()) == (96_718, 6_013_292)
    parspade.open(store).verify(recount=True)
    apply, replace = (statistics.median(times[day] for day in replacing) for times in (applying, replacing))
    sweep = seconds(lambda: parspade.open(store).update(inbox, n_jobs=1))
    show(
        ["patterns", "applying a day", "replacing one", "ratio", f"skipping {len(days) - 1} files"],
        [[f"{len(table):,}", ms(apply), ms(replace), f"{replace / apply:.2f}", ms(sweep)]],
    )


def overhead(work: Path, options: argparse.Namespace, thousands: int = 1000) -> None:
    """Against a mine that digests no bytes, traces no rows and writes no ledger."""
    whole = quest(work, thousands)
    table, parts = pq.read_table(whole), [work / f"part-{part}.parquet" for part in range(10)]
    for part, path in enumerate(parts):
        pq.write_table(table.filter(pc.equal(table["time"].to_numpy() % 10, part)), path)
    del table
    rows = []
    for name, source in (("one file", whole), ("10 files, which share their customers", parts)):
        pairs = [_bare_and_traced(source, work) for _ in range(options.repeats)]
        took = remine_seconds(source, "0.25%", work, 1)
        added = statistics.median(traced - bare for bare, traced in pairs) / took
        store, manifest = work / "remined", parspade.open(work / "remined").snapshot.manifest
        size = sum(file.stat().st_size for file in store.rglob("*.arrow"))
        records = sum(file.stat().st_size for file in store.rglob("ledger-*")) + sum(
            width * block.layout[array][1]
            for block in manifest.blocks
            for array, width in SUPPLY_ARRAYS.items()
        )
        rows.append(
            [
                name,
                f"{size / 1e6:,.0f} MB",
                f"{records / (size - records):.1%}",
                ms(took),
                f"{added:.1%}",
            ]
        )
    show([f"C{thousands}.T10", "store", "added by records", "mine", "added by records"], rows)


def remining(work: Path, options: argparse.Namespace, thousands: int = 1000) -> None:
    """A mine of a store, against the search, merge and write of the mine that made it."""
    source, first, second, rows = quest(work, thousands), work / "first", work / "second", []
    parspade.mine([[["a"], ["b"]]], 1, n_jobs=1)

    def phases(source: Path, store: Path, support: str, jobs: int) -> dict[str, float]:
        shutil.rmtree(store, ignore_errors=True)
        os.sync()
        report = parspade.mine(source, support, store=store, n_jobs=jobs).report
        assert report
        return report.seconds

    for support, jobs in (("0.25%", 1), ("0.25%", 2), ("0.1%", 2)):
        pairs = [
            (phases(source, first, support, jobs), phases(first, second, support, jobs))
            for _ in range(options.repeats)
        ]
        assert parspade.open(first).query() == parspade.open(second).query()
        before = statistics.median(
            sum(map(mine.__getitem__, ("search", "merge", "write"))) for mine, _ in pairs
        )
        after = statistics.median(again["total"] for _, again in pairs)
        rows.append([support, str(jobs), ms(before), ms(after), f"{after / before:.2f}"])
    show([f"C{thousands}.T10", "cores", "search, merge and write", "all of mining the store", "ratio"], rows)


def _bare_and_traced(source: object, work: Path) -> tuple[float, float]:
    """Without a search, which has no part in records, and whose noise would hide their cost."""
    with (
        mock.patch.object(Examiner, "measure"),
        mock.patch.object(StoreWriter, "add_ledger", return_value=None),
        mock.patch.object(Buckets, "_supplies", _one_batch),
    ):
        bare = remine_seconds(source, "100%", work, 1)
    return bare, remine_seconds(source, "100%", work, 1)


def _one_batch(*arguments: np.ndarray) -> Supplies:
    return Supplies.single(np.array([1 << BATCH_SHIFT]), np.zeros(len(arguments[-1]), np.int32))


if __name__ == "__main__":
    run_sections(__doc__, {"corrections": corrections, "overhead": overhead, "remining": remining})
