"""Whether each command keeps to its memory limit, and what that costs where there is memory to spare.

For the section `spare`, PARSPADE_BEFORE is the folder of another checkout to compare with.
"""

import argparse
import os
import shutil
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from measure import megabytes
from servers import Sampled, watched
from workbench import ms, quest, run_sections, show

import parspade

HISTORY_ROWS = 20_000_000
BEFORE = os.environ.get("PARSPADE_BEFORE", "")


class Job(NamedTuple):
    name: str
    limit: int  # in megabytes
    command: str  # run in the work folder, where `copy` is a new copy of `store`
    store: str | None = None


def _tree_jobs(work: Path, thousands: int, limit: int) -> Iterator[Job]:
    source, store = quest(work, thousands).name, _store(work, quest(work, thousands), 3)
    patterns = f"{len(parspade.open(work / store)) / 1e6:.1f} million patterns"
    yield Job(f"mine, {patterns}", limit, f"mine {source} --min-support 3 -o copy")
    yield Job("update --forget", limit, "update copy --forget 1", store)
    yield Job("update, to a higher threshold", limit, "update copy --min-support 4", store)
    yield Job("update --changes", limit, "update copy --forget 1 --changes changes.csv", store)


def _query_jobs(work: Path) -> Iterator[Job]:
    store = _store(work, quest(work, 12), 3)
    (work / "cohorts.csv").write_text(
        "".join(f"{number},{'ab'[number % 2]}\n" for number in range(1, 12_001))
    )
    yield Job("rules --top 10", 400, f"rules {store} --top 10")
    yield Job("rules --kind any --top 5", 400, f"rules {store} --kind any --top 5")
    yield Job("contrast --top 5", 400, f"contrast {store} --cohorts cohorts.csv --top 5")


def _input_jobs(work: Path) -> Iterator[Job]:
    rng, rows = np.random.default_rng(0), 1_000_000
    for size, format in ((1000, "csv"), (9000, "parquet")):
        steps = np.tile(np.arange(16), 2)
        log = _log(work / f"few-{size}.parquet", np.repeat([0, 1], 16), steps, steps, size)
        yield Job(
            f"32 rows, labels of {size // 1000} KB, as {format}",
            300,
            f"mine {log} --min-support 2 --format {format}",
        )
    log = _log(work / "long-labels.parquet", *rng.integers(0, [[100_000], [1000], [500]], (3, rows)), 1000)
    yield Job("Parquet of a million rows, labels of 1 KB", 300, f"mine {log} --min-support 5% -o copy")
    columns = (
        np.zeros(HISTORY_ROWS, np.int8),
        np.arange(HISTORY_ROWS) // 2,
        rng.integers(0, 200, HISTORY_ROWS),
    )
    log = _log(work / "one-customer.parquet", *columns, 4)
    yield Job("one customer of 20 million rows", 300, f"mine {log} --min-support 2 -o copy")
    more = _log(
        work / "more.parquet", columns[0][:1000], np.arange(1000) + HISTORY_ROWS, columns[2][:1000], 4
    )
    yield Job(
        "a thousand more rows of that customer", 300, f"update copy {more}", _store(work, work / log, 2)
    )


def _log(path: Path, customer: np.ndarray, time: np.ndarray, item: np.ndarray, label_bytes: int) -> str:
    if not path.exists():
        labels = [f"{number:x>{label_bytes}}" for number in range(item.max() + 1)]
        items = pa.DictionaryArray.from_arrays(item.astype(np.int32), labels)
        # Without its schema, the labels are read back as plain text.
        pq.write_table(
            pa.table({"customer": customer, "time": time, "item": items}), path, store_schema=False
        )
    return path.name


def _store(work: Path, source: Path, min_count: int) -> str:
    """Mined by the other checkout if there is one, as that may not read this one's stores."""
    name = f"{source.stem}-{min_count}" + "-before" * bool(BEFORE)
    if not (work / name).exists():
        environment = os.environ | ({"PYTHONPATH": BEFORE} if BEFORE else {})
        watched(["mine", source, "--min-support", min_count, "-o", name], cwd=work, env=environment)
    return name


def _run(work: Path, job: Job, **environment: str) -> Sampled:
    shutil.rmtree(work / "copy", ignore_errors=True)
    if job.store:  # a store's files never change, so links will do
        shutil.copytree(work / job.store, work / "copy", copy_function=os.link)
    settings = {"cwd": work, "env": os.environ | environment, "stdout": subprocess.DEVNULL}
    return watched(job.command.split(), every=0.01, **settings)


def _within_limits(work: Path, jobs: list[Job]) -> None:
    """The limit comes as a cluster job's would."""
    watched(["compile"])
    runs = [(job, _run(work, job, SLURM_MEM_PER_NODE=str(job.limit))) for job in jobs]
    rows = [[job.name, f"{job.limit} MB", megabytes(run.private), ms(run.seconds)] for job, run in runs]
    show(["one run", "allowed", "private memory", "time"], rows)
    assert all(run.private <= job.limit << 20 for job, run in runs)


def _all_jobs(work: Path) -> list[Job]:
    return [*_tree_jobs(work, 12, 250), *_query_jobs(work), *_input_jobs(work)]


def limits(work: Path, _: argparse.Namespace) -> None:
    _within_limits(work, _all_jobs(work))


def large(work: Path, _: argparse.Namespace) -> None:
    _within_limits(work, list(_tree_jobs(work, 36, 300)))


def spare(work: Path, options: argparse.Namespace) -> None:
    """With no limit but the machine's."""
    if not BEFORE:
        return print("Skipped, as PARSPADE_BEFORE is not set.")
    rows = []
    for job in _all_jobs(work):
        if "9 KB" not in job.name:  # which once failed
            pairs = [(_run(work, job, PYTHONPATH=BEFORE), _run(work, job)) for _ in range(options.repeats)]
            old, new = (statistics.median(run.seconds for run in runs) for runs in zip(*pairs, strict=True))
            rows.append([job.name, ms(old), ms(new), f"{new / old:.2f}"])
    show(["without a limit", "before", "now", "ratio"], rows)


if __name__ == "__main__":
    run_sections(__doc__, {"limits": limits, "large": large, "spare": spare})
