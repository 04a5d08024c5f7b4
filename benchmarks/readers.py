"""Time and memory of reading each shape of log, as the log grows.

Each run is a whole `mine` at a support that nothing reaches. Linear growth shows as a steady cost per event.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from measure import markdown_table, megabytes, run_child

STEPS = 10


def make_rows(events: int) -> pl.DataFrame:
    numbers, items = np.arange(events), np.random.default_rng(0).integers(0, 1000, events)
    rows = pl.DataFrame({"customer": numbers // STEPS, "time": numbers % STEPS + 1, "item": items})
    return rows.with_columns(item=pl.format("page{}", "item"))


def grouped(rows: pl.DataFrame, column: pl.Expr) -> pl.DataFrame:
    return rows.group_by("customer", maintain_order=True).agg(column.alias("steps"))


def joined(rows: pl.DataFrame, step: str, separator: str, whole: str = "{}") -> pl.DataFrame:
    texts = grouped(rows, pl.format(step, "item").str.join(separator))
    return texts.select(steps=pl.format(whole, "steps"))


def write_xes(rows: pl.DataFrame, path: Path) -> None:
    event = (
        '<event><string key="concept:name" value="{}"/>'
        '<date key="time:timestamp" value="2026-01-01T09:00:{}+01:00"/></event>'
    )
    traces = grouped(rows, pl.format(event, "item", pl.col("time") + 10).str.join("\n"))
    trace = '<trace><string key="concept:name" value="{}"/>{}</trace>'
    with path.open("wb", buffering=0) as file:
        file.write(b"<log>\n")
        traces.select(pl.format(trace, "customer", "steps")).write_csv(
            file, include_header=False, quote_style="never"
        )
        file.write(b"</log>\n")


def write_wide(rows: pl.DataFrame, path: Path) -> None:
    columns = {f"t{at}": pl.col("steps").list.get(at, null_on_oob=True) for at in range(STEPS)}
    grouped(rows, pl.col("item")).select(**columns).write_csv(path)


EVENTS = pl.struct("time", "item")
SHAPES: dict[str, tuple[Callable[[pl.DataFrame, Path], object], str]] = {
    "csv": (pl.DataFrame.write_csv, ""),
    "parquet": (pl.DataFrame.write_parquet, ""),
    "no-header": (lambda rows, path: rows.write_csv(path, include_header=False), "--no-header"),
    "baskets": (pl.DataFrame.write_csv, "--item-separator ,"),
    "paths": (lambda rows, path: joined(rows, "{}", " > ").write_csv(path), "--sequence steps"),
    "list-text": (lambda rows, path: joined(rows, "'{}'", ", ", "[{}]").write_csv(path), ""),
    "lines": (
        lambda rows, path: joined(rows, "{}", " ").write_csv(path, include_header=False),
        "--input-format lines",
    ),
    "wide": (write_wide, f"--sequence t0..t{STEPS - 1}"),
    "parquet-lists": (lambda rows, path: grouped(rows, pl.col("item")).write_parquet(path), ""),
    "json-events": (
        lambda rows, path: grouped(rows, EVENTS).write_ndjson(path),
        "--time steps.time --item steps.item",
    ),
    "xes": (write_xes, ""),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, nargs="+", default=[1_000_000, 3_000_000, 10_000_000])
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--cores", type=int, default=1)
    arguments, lines = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log")
        for shape in arguments.shapes:
            write, options = SHAPES[shape]
            for events in arguments.events:
                write(make_rows(events), path)
                command = [sys.executable, "-m", "parspade", "mine", path, *options.split(), "--json"]
                command += ["--min-support", "100%", "-j", arguments.cores, "-o", Path(folder, "store")]
                done = run_child([*command, "--overwrite"], arguments.cores)
                report = json.loads(done.stdout)
                assert report["rows"] == events, report
                seconds = report["seconds"]["read"]
                figures = f"{seconds:.2f}", f"{seconds / events * 1e9:,.0f}", f"{done.cpu_seconds:.2f}"
                lines.append([shape, f"{events:,}", *figures, megabytes(done.peak_bytes)])
    print(markdown_table(["shape", "events", "read, s", "ns per event", "CPU, s", "peak memory"], lines))


if __name__ == "__main__":
    main()
