"""Python's lock by stage, two cores against one, and how near the projections come. By `parspade scaling`."""

import argparse
import gzip
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from workbench import quest, run_sections, show, split_quest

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


def rows_of(
    work: Path, jobs: str, repeats: int, source: Path, support: object, *more: object
) -> dict[str, Any]:
    """The report's rows for the last operation, by names such as "2 measured"."""
    options = ["--jobs", jobs, "--project", "--repeats", repeats, "--max-patterns", 10**9, *more]
    command = ["scaling", source, "--min-support", support, *options, "-o", work / "report", "--overwrite"]
    subprocess.run([sys.executable, "-m", "parspade", *map(str, command)], check=True, stdout=sys.stderr)
    rows = json.loads((work / "report/scaling.json").read_text())["rows"]
    return {f"{row['cores']} {row['kind']}": row for row in rows}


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
        rows = rows_of(work, "1,2,64", options.repeats, *job)
        one, two, planned, many = (
            rows[key] for key in ("1 measured", "2 measured", "2 projected", "64 projected")
        )
        error = planned["seconds"] / two["seconds"] - 1
        times.append(
            [
                name,
                f"{one['seconds']:.2f} s",
                f"{two['speed_up']:.2f}x",
                f"{error:+.0%}",
                f"{many['speed_up']:.1f}x",
            ]
        )
        held = planned["lock_shares"]
        shares.append([name, *(f"{held[stage]:.1%}" if stage in held else "" for stage in STAGES)])
    show(
        ["whole command", "one core", "two cores", "their projected time is off by", "64 cores, projected"],
        times,
    )
    print()
    show(["share of the tasks' time with the lock", *STAGES], shares)


def long(work: Path, options: argparse.Namespace) -> None:
    """About a quarter of an hour."""
    rows = rows_of(work, "64", 1, quest(work, 4200), "0.004%")
    one, many = rows.values()
    show(
        ["whole command, one run", "one core", "64 cores, projected"],
        [
            [
                "C4200.T10 at 0.004%",
                f"{one['seconds']:.0f} s",
                f"{many['seconds']:.1f} s, {many['speed_up']:.1f}x",
            ]
        ],
    )


if __name__ == "__main__":
    run_sections(__doc__, {section.__name__: section for section in (cores, long)})
