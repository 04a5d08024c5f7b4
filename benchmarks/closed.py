"""Closed patterns: beside SPMF's BIDE+, on two cores, and beside filtering the full set. It needs --data."""

import argparse
import json
import statistics
import sys
from pathlib import Path

from measure import Finished, megabytes, run_child
from peer_inputs import convert
from peer_miners import Case, Peers
from workbench import run_sections, show

PARSPADE = [sys.executable, "-m", "parspade"]
HARD_CASES = [Case("bmswebview2", 4), Case("kosarak70k", 45)]
SMALL_CASES = {
    "sequences/bmswebview2.spmf.gz": 15,
    "sequences/kosarak70k.spmf.gz": 105,
    "sequences/quest_c100_t10.spmf.gz": 250,
    "sequences/bible.spmf.gz": 182,
    "sequences/sign.spmf.gz": 37,
    "logs/sepsis.csv.gz": 50,
}
_PEER_TIMEOUT = 3600


def median_run(repeats: int, *arguments: object, cores: int = 1) -> Finished:
    runs = [run_child([*PARSPADE, *arguments], cores) for _ in range(repeats)]
    return sorted(runs, key=lambda run: run.seconds)[repeats // 2]


def mine(source: Path, min_count: int, work: Path, repeats: int, *flags: str, cores: int = 1) -> Finished:
    arguments = "--min-support", min_count, "-o", work / "store", "--overwrite", "--json", *flags
    return median_run(repeats, "mine", source, *arguments, cores=cores)


def source_of(case: Case, options: argparse.Namespace) -> Path:
    return options.data / "sequences" / f"{case.name}.spmf.gz"


def bide(work: Path, options: argparse.Namespace) -> None:
    """parspade's whole command against the time that SPMF reports for one run, both on one core."""
    peers, rows, ratios = Peers.installed(), [], []
    for case in HARD_CASES:
        inputs = convert(source_of(case, options), work)
        ours = mine(inputs.paths["parspade"], case.min_count, work, options.repeats, "--closed")
        theirs = peers.run("SPMF", "BIDE+", case, inputs, _PEER_TIMEOUT)
        counts = " / ".join(f"{n:,}" for n in {json.loads(ours.stdout)["patterns"], theirs.patterns})
        ratios.append(theirs.seconds / ours.seconds)
        times = f"{ours.seconds:.1f} s", f"{theirs.seconds:.0f} s", f"{ratios[-1]:.0f}x"
        rows.append([str(case), counts, *times, megabytes(ours.peak_bytes)])
    rows.append(["geometric mean", "", "", "", f"{statistics.geometric_mean(ratios):.0f}x", ""])
    show(["data, minimum count", "closed patterns", "parspade", "BIDE+", "ratio", "parspade's memory"], rows)


def cores(work: Path, options: argparse.Namespace) -> None:
    rows = []
    for case in HARD_CASES:
        one, two = (
            mine(
                source_of(case, options), case.min_count, work, options.repeats, "--closed", cores=count
            ).seconds
            for count in (1, 2)
        )
        rows.append([str(case), f"{one:.2f} s", f"{two:.2f} s", f"{one / two:.2f}x"])
    show(["data, minimum count", "one core", "two cores", "ratio"], rows)


def small(work: Path, options: argparse.Namespace) -> None:
    rows = []
    for name, min_count in SMALL_CASES.items():
        direct = mine(options.data / name, min_count, work, options.repeats, "--closed").seconds
        filtered = mine(options.data / name, min_count, work, options.repeats).seconds
        filtered += median_run(options.repeats, "query", work / "store", "--closed", "--count").seconds
        times = f"{direct:.2f} s", f"{filtered:.2f} s", f"{direct / filtered:.2f}"
        rows.append([f"{Path(name).name.partition('.')[0]}, {min_count}", *times])
    show(["data, minimum count", "mine --closed", "mine, then query --closed", "ratio"], rows)


if __name__ == "__main__":
    run_sections(__doc__, {"bide": bide, "cores": cores, "small": small})
