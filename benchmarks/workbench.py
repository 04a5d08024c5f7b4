"""Generated data, kept between runs, and in-process timing."""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from measure import hardware_line, markdown_table, versions_line

import parspade


def run_sections(description: str, sections: dict[str, Callable[[Path, argparse.Namespace], None]]) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(sections)}; default all"
    )
    parser.add_argument(
        "--work", type=Path, help="a folder that keeps the generated data; default a temporary one"
    )
    parser.add_argument("--data", type=Path, help="the reference data, for the sections on real logs")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print(hardware_line(), versions_line(), f"Times are medians of {options.repeats} unless stated.")
    with tempfile.TemporaryDirectory() as temporary:
        work = (options.work or Path(temporary)).absolute()
        work.mkdir(parents=True, exist_ok=True)
        for name in options.sections or sections:
            print(f"\n## {name}\n", flush=True)
            sections[name](work, options)


def quest(work: Path, thousands: int, events: int = 10, ending: str = "parquet") -> Path:
    path = work / f"C{thousands}.T{events}.{ending}"
    if not path.exists():
        parspade.generate(path, 1000 * thousands, events=events)
    return path


def split_quest(work: Path, thousands: int, share: str, events: int = 10) -> tuple[Path, Path]:
    """The original and the increment, which has 20% of the events of a share of the customers."""
    original, increment = (work / f"C{thousands}.T{events}-{share}-{part}.parquet" for part in ("old", "new"))
    if not increment.exists():
        parspade.generate(
            original, 1000 * thousands, events=events, increment=increment, increment_customers=share
        )
    return original, increment


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def median_seconds(action: Callable[[], object], repeats: int) -> float:
    return statistics.median(seconds(action) for _ in range(repeats))


def remine_seconds(
    source: object, min_support: object, work: Path, repeats: int, **keywords: object
) -> float:
    """One worker, kernels loaded, from the file to the committed store."""
    parspade.mine([[["a"], ["b"]]], 1, n_jobs=1)
    os.sync()
    store = work / "remined"
    return median_seconds(
        lambda: parspade.mine(source, min_support, store=store, overwrite=True, n_jobs=1, **keywords), repeats
    )


def show(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(markdown_table(header, rows), flush=True)


def ms(value: float) -> str:
    return f"{1000 * value:,.{2 if value < 0.01 else 0}f} ms"
