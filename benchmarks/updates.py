"""Updates against our own re-mine: the paper's three experiments, long runs, and small data."""

import argparse
import os
import shutil
import statistics
import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from measure import run_child
from peers import PLAIN_CASES
from workbench import ms, quest, remine_seconds, run_sections, seconds, show, split_quest

import parspade
from parspade.model.reports import UpdateReport

PHASES = {
    "read": ("read",),
    "idlists": ("index", "compact"),
    "Phase 1": ("phase1",),
    "Phase 2": ("phase2", "search"),
    "write": ("merge", "write"),
}
Timed = tuple[float, UpdateReport]


def timed_update(store: Path, source: object = None, **keywords: object) -> Timed:
    """From opening the store and the increment's file to the committed store."""
    reports = []
    took = seconds(lambda: reports.append(parspade.open(store).update(source, **{"n_jobs": 1} | keywords)))
    return took, reports[0]


def repeated_updates(store: Path, increment: Path, repeats: int, **keywords: object) -> list[Timed]:
    """The same update on copies of a store, after one to load the kernels. Files never change, so link."""
    runs, copy = [], store.with_name("copy")
    for _ in range(repeats + 1):
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(store, copy, copy_function=os.link)
        os.sync()
        runs.append(timed_update(copy, increment, **keywords))
    return sorted(runs[1:], key=lambda run: run[0])


def mined(source: object, min_support: object, work: Path, **limits: object) -> Path:
    parspade.mine(source, min_support, store=work / "store", overwrite=True, **limits)
    return work / "store"


def experiment(work: Path, options: argparse.Namespace, cases: Iterable[tuple[int, int, str, str]]) -> None:
    rows, remines = [], {}
    for thousands, events, support, share in cases:
        original, increment = split_quest(work, thousands, share, events)
        if (case := (thousands, events, support)) not in remines:
            remines[case] = (
                remine_seconds(quest(work, thousands, events), support, work, options.repeats),
                len(parspade.open(work / "remined")),
            )
        remine, patterns = remines[case]
        took, report = repeated_updates(mined(original, support, work), increment, options.repeats)[
            options.repeats // 2
        ]
        assert report.patterns == patterns
        phases = [ms(sum(report.seconds.get(name, 0) for name in names)) for names in PHASES.values()]
        promoted = "mined afresh" if report.remined else f"{report.promoted:,}"
        rows.append(
            [
                f"C{thousands}.T{events}",
                support,
                share,
                promoted,
                *phases,
                ms(took),
                ms(remine),
                f"{remine / took:.1f}x",
            ]
        )
    show(["data", "support", "customers", "promoted", *PHASES, "update", "re-mine", "ratio"], rows)


def in_turn(work: Path, thousands: int, events: int, share: float) -> tuple[Path, list[Path]]:
    """An original, and ten increments that each have that share of the customers."""
    original, increment = split_quest(work, thousands, f"{1000 * share:g}%", events)
    table, files = pq.read_table(increment), [work / f"turn-{turn}.parquet" for turn in range(10)]
    for turn, file in enumerate(files):
        pq.write_table(table.filter(table["customer"].to_numpy() % 10 == turn), file)
    return original, files


def tens(work: Path, options: argparse.Namespace) -> None:
    """Means of ten successive updates, so that no cost hides in a later one."""
    cases = [(1000, 10, "0.25%", share, {}) for share in (0.001, 0.01, 0.05)]
    in_tens(work, options, cases + [(100, events, "0.24%", 0.01, {}) for events in (10, 12, 15)])


def limits(work: Path, options: argparse.Namespace) -> None:
    in_tens(work, options, [(1000, 10, "0.25%", 0.01, each) for each in ({"max_gap": 3}, {"max_window": 5})])


def in_tens(work: Path, options: argparse.Namespace, cases: list[tuple[int, int, str, float, dict]]) -> None:
    rows, command = [], [sys.executable, "-m", "parspade"]
    for thousands, events, support, share, limits in cases:
        whole, (original, files) = quest(work, thousands, events), in_turn(work, thousands, events, share)
        remine = remine_seconds(whole, support, work, options.repeats, **limits)
        store = mined(original, support, work, **limits)
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in limits.items()]
        repeated_updates(store, files[0], 0)
        shutil.copytree(store, other := work / "by-command", copy_function=os.link)
        os.sync()
        runs = [timed_update(store, file) for file in files]
        assert runs[-1][1].patterns == len(parspade.open(work / "remined"))
        update = statistics.mean(run_child([*command, "update", other, file]).seconds for file in files)
        again = run_child(
            [*command, "mine", whole, "--min-support", support, "-o", other, "--overwrite", *flags]
        ).seconds
        shutil.rmtree(other)
        took = statistics.mean(took for took, _ in runs)
        phases = [
            ms(sum(report.seconds.get(name, 0) for _, report in runs for name in names) / 10)
            for names in PHASES.values()
        ]
        rows.append(
            [
                " ".join([f"C{thousands}.T{events}", *flags]),
                f"{100 * share:g}%",
                *phases,
                ms(took),
                ms(remine),
                f"{remine / took:.1f}x",
                ms(update),
                f"{again / update:.1f}x",
            ]
        )
    show(["data", "customers", *PHASES, "update", "re-mine", "ratio", "as a command", "ratio"], rows)


def sizes(work: Path, options: argparse.Namespace) -> None:
    experiment(work, options, [(1000, 10, "0.25%", share) for share in ("20%", "50%", "100%")])


def supports(work: Path, options: argparse.Namespace) -> None:
    experiment(work, options, [(200, 10, support, "1%") for support in ("0.1%", "0.25%", "0.5%", "1%")])


def show_run(name: str, runs: list[Timed], remine: float) -> None:
    times = [took for took, _ in runs]
    mean, recounts = statistics.mean(times), sum(report.recounts for _, report in runs)
    row = [
        name,
        str(len(runs)),
        ms(mean),
        ms(max(times)),
        f"{recounts:,}",
        str(sum(report.remined for _, report in runs)),
    ]
    show(
        ["run", "updates", "mean", "slowest", "recounts", "mined afresh", "re-mine", "ratio to mean"],
        [[*row, ms(remine), f"{remine / mean:.1f}x"]],
    )


def window(work: Path, options: argparse.Namespace) -> None:
    """Each day 5,000 customers arrive, and have an event every ten days. The window is 200 days."""
    table, width, days = pq.read_table(quest(work, 2000)), 200, 150
    customer = table["customer"].to_numpy()
    day = customer // 5000 + 10 * table["time"].to_numpy().astype(np.int64)
    table = table.set_column(1, "time", pa.array(day))
    first, last, increment = 50, 50 + width + days, work / "day.parquet"
    store, runs = mined(table.filter((day >= first) & (day < first + width)), "0.25%", work), []
    for today in range(first + width, last):
        pq.write_table(table.filter(day == today), increment)
        runs.append(timed_update(store, increment, append=True, expire_before=today + 1 - width))
    pq.write_table(table.filter((day >= last - width) & (day < last)), work / "window.parquet")
    remine = remine_seconds(work / "window.parquet", "0.25%", work, options.repeats)
    assert parspade.open(store).query() == parspade.open(work / "remined").query()
    report = runs[-1][1]
    show_run(
        f"{report.customers:,} customers, {report.affected_customers / report.customers:.0%} affected a day",
        runs,
        remine,
    )


def retail(work: Path, options: argparse.Namespace) -> None:
    if options.data is None:
        print("Needs --data.")
        return
    days = sorted((options.data / "logs/online-retail").iterdir())
    store = mined(days[:200], 50, work)
    runs = [timed_update(store, day) for day in days[200:]]
    show_run("Online Retail, a day each", runs, remine_seconds(days, 50, work, options.repeats))
    patterns, sizes = (
        parspade.open(store).query(),
        [
            sum(file.stat().st_size for file in folder.rglob("*.arrow"))
            for folder in (store, work / "remined")
        ],
    )
    assert patterns == parspade.open(work / "remined").query()
    print(
        f"\n{len(patterns):,} patterns, support sum {patterns['support'].to_numpy().sum():,}; "
        f"the store is {sizes[0] / sizes[1]:.2f} times a fresh one."
    )
    for name, some in (("first", runs[1:21]), ("last", runs[-20:])):
        mean = {
            key: statistics.mean(getattr(report, key) for _, report in some)
            for key in ("affected_customers", "patterns")
        }
        print(
            f"The {name} 20 days: {ms(statistics.mean(took for took, _ in some))}, "
            f"{mean['affected_customers']:.0f} customers and {mean['patterns']:,.0f} patterns on average."
        )


def table_of(path: Path) -> tuple[pa.Table, np.ndarray]:
    """A file's rows with numbers for labels, and which are in the last 20% of their customer's time."""
    parts, customers = [], 0
    for histories in parspade.mine(path, "100%").snapshot.idlists("").histories():
        owners, last = histories.owners(), histories.time[histories.start[1:] - 1]
        parts.append(
            (owners + customers, histories.time, histories.item, histories.time > 0.8 * last[owners])
        )
        customers += len(last)
    *columns, late = map(np.concatenate, zip(*parts, strict=True))
    return pa.table(columns, names=["customer", "time", "item"]), late


def real(work: Path, options: argparse.Namespace) -> None:
    """Small and dense data, where an update has least to save. A cell is its time over a re-mine's."""
    if options.data is None:
        print("Needs --data.")
        return
    shares, rows = (0.002, 0.02, 0.1, 0.5), []
    for case in PLAIN_CASES:
        table, late = table_of(options.data / f"sequences/{case.name}.spmf.gz")
        customer, increment = table["customer"].to_numpy(), work / "increment.parquet"
        draw = np.random.default_rng(0).random(customer.max() + 1)[customer]
        pq.write_table(table, work / "whole.parquet")
        remine, cells = remine_seconds(work / "whole.parquet", case.min_count, work, options.repeats), []
        for share in shares:
            moved = late & (draw < share)
            pq.write_table(table.filter(moved), increment)
            store = mined(table.filter(~moved), case.min_count, work)
            took, report = repeated_updates(store, increment, options.repeats)[options.repeats // 2]
            assert report.patterns == len(parspade.open(work / "remined"))
            cells.append(f"{took / remine:.2f}{' (afresh)' if report.remined else ''}")
        rows.append([str(case), ms(remine), *cells])
    show(["data, minimum count", "re-mine", *(f"{100 * share:g}% of customers" for share in shares)], rows)


if __name__ == "__main__":
    run_sections(
        __doc__,
        {section.__name__: section for section in (tens, limits, sizes, supports, window, retail, real)},
    )
