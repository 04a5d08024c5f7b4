"""What reading costs beside the least that it could: pairs of timings in one process, taken in turns.

Usage: python benchmarks/reading_overheads.py FOLDER_OF_GZIPPED_CSVS SEQUENCES.spmf.gz [--min-support 105]

For one large CSV or Parquet file, run readers.py on two commits.
"""

import argparse
import gzip
import logging
import os
import time
from collections.abc import Callable
from pathlib import Path

import pyarrow.csv
from measure import hardware_line, markdown_table, versions_line

import parspade


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def compared(name: str, ours: Callable[[], float], other: Callable[[], float], repeats: int) -> list[str]:
    first, second = map(min, zip(*((ours(), other()) for _ in range(repeats)), strict=True))
    return [name, f"{first:.3f}", f"{second:.3f}", f"{first / second:.2f}"]


def sequences_of(path: Path) -> list[list[list[int]]]:
    lines = gzip.decompress(path.read_bytes()).decode().splitlines()
    return [[list(map(int, event.split())) for event in line.split("-1")[:-1]] for line in lines]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sequences", type=Path)
    parser.add_argument("--min-support", default="105", help="for the sequences")
    parser.add_argument("--repeats", type=int, default=7)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-1:])
    logging.disable()
    files, one_thread = sorted(arguments.folder.iterdir()), pyarrow.csv.ReadOptions(use_threads=False)

    def mining(source: object) -> Callable[[], float]:
        return lambda: timed(lambda: parspade.mine(source, arguments.min_support, n_jobs=1))

    lines = [
        compared(
            f"read {len(files)} files, against pyarrow's parsing",
            lambda: parspade.mine(arguments.folder, "100%", n_jobs=1).report.seconds["read"],
            lambda: timed(lambda: [pyarrow.csv.read_csv(file, one_thread).num_rows for file in files]),
            arguments.repeats,
        )
    ]
    numbers = sequences_of(arguments.sequences)
    shapes = {
        "lists of numbers": numbers,
        "lists of text": [[list(map(str, event)) for event in events] for events in numbers],
        "bare numbers": [[item for event in events for item in event] for events in numbers],
    }
    for name, sequences in shapes.items():
        if name != "bare numbers" or all(len(event) == 1 for events in numbers for event in events):
            title = f"mine {len(sequences):,} sequences as {name}, against their file"
            lines.append(compared(title, mining(sequences), mining(arguments.sequences), arguments.repeats))
    print(markdown_table(["one core, the best of each", "parspade, s", "other, s", "ratio"], lines))
    print(hardware_line(), versions_line())


if __name__ == "__main__":
    main()
