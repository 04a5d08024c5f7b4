"""The summary: what it finds, what it finds in noise, and its speed against a mine and GoKrimp."""

import argparse
import gzip
import logging
import statistics
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from alarms import CASCADES, CHATTER, alarms
from measure import ChildTimedOut, run_child
from peer_miners import Peers
from workbench import median_seconds, quest, run_sections, seconds, show

import parspade

USUAL_COUNTS = {
    **{"quest_c100_t10": 250, "onlineretail": 50, "bmswebview2": 15, "kosarak70k": 105},
    **{"fifa": 2045, "sign": 37, "bible": 182, "msnbc": 318},
}
_ITEMS, _HISTORIES, _NOISE_EVENTS = 500, 5000, 20
_PATIENCE = 45.0  # seconds, with GoKrimp

Pattern = tuple[frozenset[str], ...]


def plant(path: Path, seed: int, sets: bool) -> set[Pattern]:
    """Write a log with 20 patterns of 3 to 7 items, each in 4% of the histories. Noise has the same items."""
    rng = np.random.default_rng([seed, sets])
    shares = 1 / (np.arange(_ITEMS) + 5)
    drawn = iter((1 + rng.choice(_ITEMS, 600_000, p=shares / shares.sum())).tolist())
    sizes = iter(rng.integers(1, 4 if sets else 2, 200_000).tolist())

    def noise(events: int) -> list[set[int]]:
        return [{next(drawn) for _ in range(next(sizes))} for _ in range(events)]

    histories, planted = [noise(events) for events in 1 + rng.poisson(_NOISE_EVENTS, _HISTORIES)], set()
    for _ in range(20):
        items = 1 + rng.choice(_ITEMS, rng.integers(3, 8), replace=False)
        cuts = 1 + np.flatnonzero(rng.random(len(items) - 1) < (0.6 if sets else 1))
        steps = [set(step.tolist()) for step in np.split(items, cuts if len(cuts) else [1])]
        planted.add(tuple(frozenset(map(str, step)) for step in steps))
        for owner in rng.choice(_HISTORIES, _HISTORIES // 25, replace=False):
            at = rng.integers(len(histories[owner]) + 1)
            histories[owner][at:at] = [event for step in steps for event in (step, *noise(rng.integers(3)))]
    lines = ("".join(f"{' '.join(map(str, sorted(event)))} -1 " for event in each) for each in histories)
    path.write_text("".join(f"{line}-2\n" for line in lines))
    return planted


def summarised(source: object, **keywords: object) -> list[Pattern]:
    return [
        tuple(map(frozenset, steps)) for steps in parspade.summary(source, **keywords)["pattern"].to_pylist()
    ]


def gokrimp(path: Path, timeout: float) -> tuple[list[Pattern], float]:
    """Its patterns in the order found, and the seconds of the whole process. It has no item sets."""
    output = path.with_suffix(".out")
    child = run_child([*Peers.installed().spmf, "GoKrimp", path, output, ""], timeout=timeout)
    lines = output.read_text().splitlines()
    return [tuple(frozenset([item]) for item in line.split("#")[0].split()) for line in lines], child.seconds


def command_seconds(repeats: int, *arguments: object, jobs: int = 1) -> float:
    command = [sys.executable, "-m", "parspade", *arguments, "-j", jobs]
    return statistics.median(run_child(command, cores=jobs).seconds for _ in range(repeats))


def planted(work: Path, options: argparse.Namespace) -> None:
    """How many of the 20 are among the first 20 rows, exactly."""
    rows = []
    for sets in (False, True):
        paths = [work / f"planted-{seed}-{sets:d}.spmf" for seed in range(10)]
        found = [len(plant(path, seed, sets) & set(summarised(path))) for seed, path in enumerate(paths)]
        rows.append(["with item sets" if sets else "without", " ".join(map(str, found))])
    show(["log", "found, for each seed"], rows)


def peer(work: Path, options: argparse.Namespace) -> None:
    """GoKrimp, once on the first file of each kind in `planted`."""
    rows = []
    for sets in (False, True):
        truth = plant(path := work / f"planted-0-{sets:d}.spmf", 0, sets)
        command = command_seconds(options.repeats, "summary", path)
        call = median_seconds(partial(parspade.summary, path, n_jobs=1), options.repeats)
        ours = [str(len(truth & set(summarised(path)))), f"{command:.2f} s", f"{call:.2f} s"]
        try:
            found, taken = gokrimp(path, _PATIENCE)
            count, over = str(len(truth & set(found[:20]))), ""
        except ChildTimedOut:
            count, over, taken = "", "over ", _PATIENCE
        theirs = [count, f"{over}{taken:.1f} s", *(f"{over}{taken / each:.0f}x" for each in (command, call))]
        rows.append(["with item sets" if sets else "without", *ours, *theirs])
    show(["log", "found", "command", "call", "GoKrimp found", "GoKrimp", "to command", "to call"], rows)


def _shuffled(lattice: parspade.Lattice, seed: int) -> pa.Table:
    """Each customer's events in a random order."""
    rng, parts = np.random.default_rng(seed), []
    for histories in lattice.snapshot.idlists("A shuffle").histories():
        event, owner = histories.opens_event().cumsum() - 1, histories.owners()
        times = rng.permutation(event[-1] + 1)[event]
        parts.append(
            pa.table({"customer": histories.customers.take(owner), "time": times, "item": histories.item})
        )
    return pa.concat_tables(parts)


def chance(work: Path, options: argparse.Namespace) -> None:
    """Real logs and their shuffles; then the alarm streams."""
    rows = []
    for name in (
        "logs/sepsis.csv.gz",
        "sequences/msnbc.spmf.gz",
        "logs/online-retail",
        "logs/grocery.parquet",
    ):
        columns = {"item": "StockCode"} if "retail" in name else {}
        lattice = parspade.mine(options.data / name, 2**31 - 1, **columns)  # type: ignore[arg-type]
        listing = sum(bool(summarised(_shuffled(lattice, seed))) for seed in range(10))
        real = lattice.summary(as_text=True)["pattern"].to_pylist()
        rows.append([Path(name).name, f"{listing} of 10", str(len(real)), real[0] if real else ""])
    show(["log", "shuffles that list anything", "rows", "first row"], rows)
    truth = {tuple(frozenset([tag]) for tag in tags) for tags in (*CASCADES, (CHATTER, CHATTER))}
    rows = []
    for limits in ({}, {"max_window": "5m"}):
        runs = [
            set(summarised(alarms(seed=seed).table, customer="unit", item="tag", **limits))
            for seed in range(5)
        ]
        counts = [
            " ".join(str(len(pick(found))) for found in runs)
            for pick in (truth.intersection, lambda found: found - truth)
        ]
        rows.append([limits.get("max_window", "none"), *counts])
    show(["alarm streams, window", "of 3 cascades and the chatter", "other rows"], rows)


def speed(work: Path, options: argparse.Namespace) -> None:
    """One core, from the uncompressed file. The mine stores its lattice."""
    rows, store, repeats = [], work / "mined", options.repeats
    for name, count in USUAL_COUNTS.items():
        path = work / f"{name}.spmf"
        path.write_bytes(gzip.decompress((options.data / "sequences" / f"{name}.spmf.gz").read_bytes()))
        mine = command_seconds(repeats, "mine", path, "--min-support", count, "-o", store, "--overwrite")
        summary = command_seconds(repeats, "summary", path)
        calls = [
            seconds(partial(parspade.summary, path, n_jobs=1))
            / seconds(partial(parspade.mine, path, count, store=store, overwrite=True, n_jobs=1))
            for _ in range(repeats)
        ]
        rows.append(
            [
                name,
                f"{mine:.2f} s",
                f"{summary:.2f} s",
                f"{summary / mine:.1f}",
                f"{statistics.median(calls):.1f}",
            ]
        )
    show(["data", "mine", "summary", "ratio of commands", "ratio of calls"], rows)


def scale(work: Path, options: argparse.Namespace) -> None:
    """The calls are single runs."""
    parspade.summary(quest(work, 100))
    rows, cases = [], [(100, 1), (1000, 1), (1000, 2)]
    for kind in ("command", "call"):
        small, large, shared = (
            command_seconds(options.repeats, "summary", quest(work, thousands), jobs=jobs)
            if kind == "command"
            else seconds(partial(parspade.summary, quest(work, thousands), n_jobs=jobs))
            for thousands, jobs in cases
        )
        times = (f"{each:.2f} s" for each in (small, large, shared))
        rows.append([kind, *times, f"{large / small:.1f}", f"{large / shared:.2f}x"])
    show(["", "C100.T10", "C1000.T10", "on two cores", "large to small", "gain from two"], rows)


if __name__ == "__main__":
    logging.getLogger("parspade").setLevel(logging.ERROR)
    run_sections(__doc__, {section.__name__: section for section in (planted, peer, chance, speed, scale)})
