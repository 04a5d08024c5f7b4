"""Contrasts and funnels against a re-mine, and printing a large result against finding it."""

import argparse
import gzip
import logging
import os
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from measure import run_child
from workbench import median_seconds, ms, quest, run_sections, show

import parspade
from parspade.model.notation import format_pattern
from parspade.queries.formats import write

PARSPADE = [sys.executable, "-m", "parspade"]
SUPPORT = "0.25%"


def cohorts(work: Path, options: argparse.Namespace) -> None:
    logging.getLogger("parspade").setLevel(logging.ERROR)
    source, store = quest(work, 1000), work / "answers"
    lattice = parspade.mine(source, SUPPORT, store=store, overwrite=True)
    steps = lattice.query(top=1, min_events=3)["pattern"][0].as_py()
    pattern = format_pattern(steps)

    # Random halves, and halves in which the funnel's customers all fall on one side.
    ids = lattice.features([steps])
    sides = np.random.default_rng(0).random(lattice.customers) < 0.5
    files = {"random": sides, "planted": sides | ids.matrix.toarray().ravel().astype(bool)}
    for name, side in files.items():
        table = pa.table({"customer": ids.customers, "cohort": np.where(side, "a", "b")})
        pyarrow.csv.write_csv(
            table, work / f"{name}.csv", pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none")
        )

    jobs = {
        "re-mine": (
            partial(parspade.mine, source, SUPPORT, store=work / "remined", overwrite=True),
            ["mine", source, "--min-support", SUPPORT, "-o", work / "remined", "--overwrite"],
        ),
        **{
            f"contrast, {name} cohorts": (
                lambda name=name: parspade.open(store).contrast(cohorts=work / f"{name}.csv"),
                ["contrast", store, "--cohorts", work / f"{name}.csv"],
            )
            for name in files
        },
        "three-step funnel": (lambda: parspade.open(store).funnel(steps), ["funnel", store, pattern]),
    }
    cores, times = len(os.sched_getaffinity(0)), {}
    for name, (action, arguments) in jobs.items():
        action()
        whole = [run_child([*PARSPADE, *arguments], cores).seconds for _ in range(options.repeats)]
        times[name] = median_seconds(action, options.repeats), float(np.median(whole))
    inside, outside = times["re-mine"]
    show(
        [f"C1000.T10 at {SUPPORT}, {cores} cores", "in process", "of a re-mine", "command", "of a re-mine"],
        ([name, ms(a), f"{a / inside:.2f}", ms(b), f"{b / outside:.2f}"] for name, (a, b) in times.items()),
    )


def printing(work: Path, options: argparse.Namespace) -> None:
    if options.data is None:
        print("Needs --data.")
        return
    source = work / "bmswebview2.spmf"
    source.write_bytes(gzip.decompress((options.data / "sequences/bmswebview2.spmf.gz").read_bytes()))
    lattice = parspade.mine(source, 15, n_jobs=1)
    mine = median_seconds(lambda: parspade.mine(source, 15, n_jobs=1), options.repeats)
    with open(os.devnull, "wb") as nowhere:
        times = {
            format: median_seconds(
                lambda format=format: write(lattice.select(), nowhere, format), options.repeats
            )
            for format in ("spmf", "csv", "jsonl", "table", "parquet")
        }
    show(
        [f"bmswebview2 at 15; mine {ms(mine)} on one core", "ordering and writing", "of the mine"],
        ([format, ms(took), f"{took / mine:.2f}"] for format, took in times.items()),
    )


if __name__ == "__main__":
    run_sections(__doc__, {"cohorts": cohorts, "printing": printing})
