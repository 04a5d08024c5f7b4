"""Calls that follow a mine, each against what it should cost no more than, on one core."""

import argparse
import gzip
import logging
import os
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from workbench import ms, quest, run_sections, show

import parspade
from parspade.queries.formats import write

SUPPORT = "0.1%"
mine = partial(parspade.mine, n_jobs=1, overwrite=True)


class Pair(NamedTuple):
    name: str
    call: Callable[[], object]
    against: str
    yardstick: Callable[[], object]
    target: float


def on_quest(work: Path) -> Iterator[Pair]:
    source, store = quest(work, 200), work / "calls"
    lattice = mine(source, SUPPORT, store=store)

    def ask(method: str, *arguments: object, **keywords: object) -> object:
        return getattr(parspade.open(store, n_jobs=1), method)(*arguments, **keywords)

    remine = partial(mine, source, SUPPORT, store=work / "remined")
    patterns = lattice.query(top=20_000)
    items = [pattern[0][0] for pattern in lattice.query(max_length=1)["pattern"].to_pylist()]
    yield Pair("features of 20,000 patterns", partial(ask, "features", patterns), "the mine", remine, 1)
    yield Pair("query --border --top 10", partial(ask, "query", border=True, top=10), "the mine", remine, 1)

    groups = {f"group {number}": items[number::50] for number in range(50)}
    short = partial(mine, source, SUPPORT, store=work / "remined", max_length=2)
    grouped = partial(ask, "query", group=groups, max_length=2)
    yield Pair("query --taxonomy --max-length 2", grouped, "that mine", short, 1)
    # The commoner the outcome, the more findings have to be judged against each other.
    for name, item in {"median": items[len(items) // 2], "commonest": items[0]}.items():
        title, contrast = f"contrast --outcome, the {name} item", partial(ask, "contrast", outcome=item)
        yield Pair(title, contrast, "the mine", remine, 1.3)
        yield Pair(f"{title}, --max-length 2", partial(contrast, max_length=2), "that mine", short, 1)


def on_reference_data(work: Path, data: Path) -> Iterator[Pair]:
    def unpacked(name: str) -> Path:
        (work / f"{name}.spmf").write_bytes(
            gzip.decompress((data / f"sequences/{name}.spmf.gz").read_bytes())
        )
        return work / f"{name}.spmf"

    def to_parquet(lattice: parspade.Lattice) -> None:
        with open(os.devnull, "wb") as nowhere:
            write(lattice.select(), nowhere, "parquet")

    def maximal(source: Path, support: object, closed: bool) -> None:
        mine(source, support, store=work / "maximal", closed=closed).query(maximal=True)

    remine = partial(mine, unpacked("bmswebview2"), 15)
    yield Pair("Parquet output, bmswebview2 at 15", partial(to_parquet, remine()), "the mine", remine, 1)
    for name, support in {"sign": 37, "msnbc": 318}.items():
        way = partial(maximal, unpacked(name), support)
        title = f"mine --closed, then --maximal, {name} at {support}"
        yield Pair(title, partial(way, True), "a full store", partial(way, False), 1.2)


def cpu_seconds(action: Callable[[], object]) -> float:
    start = time.process_time()
    action()
    return time.process_time() - start


def compared(pair: Pair, repeats: int) -> list[str]:
    pair.call()  # loads the kernels
    turns = [(cpu_seconds(pair.call), cpu_seconds(pair.yardstick)) for _ in range(repeats)]
    call, yardstick = map(statistics.median, zip(*turns, strict=True))
    against = f"{pair.against}, {ms(yardstick)}"
    return [pair.name, ms(call), against, f"{call / yardstick:.2f}", f"{pair.target:g}"]


def one_row(data: Path) -> list[str]:
    from parspade.sklearn import PatternFeatures

    with gzip.open(data / "sequences/bmswebview2.spmf.gz", "rt") as lines:
        sequences = [[event.split() for event in line.split("-1")[:-1]] for line in lines]
    model = PatternFeatures(top=500, n_jobs=1).fit(sequences)
    took = statistics.median(cpu_seconds(partial(model.transform, [row])) for row in sequences[:200])
    return ["PatternFeatures.transform of one row, 500 patterns", ms(took), "1 ms", f"{1000 * took:.2f}", "1"]


def ratios(work: Path, options: argparse.Namespace) -> None:
    logging.getLogger("parspade").setLevel(logging.ERROR)
    rows = [compared(pair, options.repeats) for pair in on_quest(work)]
    if options.data is None:
        print("The other rows need --data.")
    else:
        rows += [compared(pair, options.repeats) for pair in on_reference_data(work, options.data)]
        rows.append(one_row(options.data))
    show([f"call; C200.T10 at {SUPPORT} unless stated", "CPU time", "against", "ratio", "target"], rows)


if __name__ == "__main__":
    run_sections(__doc__, {"ratios": ratios})
