"""The process that runs one trial. Its arguments are the files for the request and the answer."""

import logging.handlers
import os
import pickle
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import xxhash

from parspade.errors import ParspadeError
from parspade.model.reports import Report, TaskRecord
from parspade.runtime.pool import LocalPool, stop_idle_pool
from parspade.runtime.startup import keep_lean
from parspade.scaling.trial import MAIN_PROCESS, Timing, Trial

if TYPE_CHECKING:
    from parspade.model.tree import Tree


def main(request: Path, answer: Path) -> None:
    trial = pickle.loads(request.read_bytes())
    # Before numpy and Arrow load, as their threads inherit it.
    os.sched_setaffinity(0, trial.cpus)
    keep_lean()  # as on the command line, whose times these should be
    try:
        answer.write_bytes(pickle.dumps(_run(trial)))
    except (ParspadeError, OSError) as error:
        answer.write_bytes(pickle.dumps(error))
    finally:
        stop_idle_pool()


def _run(trial: Trial) -> Timing:
    from parspade import api

    notices = logging.handlers.BufferingHandler(sys.maxsize)
    logging.getLogger("parspade").addHandler(notices)
    options: dict[str, Any] = trial.options | {"n_jobs": len(trial.cpus), "rehearse_for": trial.plan_for}
    if trial.operation == "mine":
        lattice = api.mine(trial.inputs, store=trial.store, **options)
        report = lattice.report
    else:
        lattice = api.open(trial.store)
        report = lattice.update(trial.inputs, **options)
    assert report is not None
    return Timing(
        seconds=report.seconds,
        workers=report.workers,
        tasks=_with_short_names(report),
        patterns=len(lattice),
        checksum=_checksum(lattice.snapshot.tree),
        notices=tuple(record.getMessage() for record in notices.buffer),
        worker_start=_time_a_worker_start() if trial.plan_for else 0.0,
    )


def _with_short_names(report: Report) -> list[TaskRecord]:
    """The tasks, with a number for each worker in place of `host:process:thread`."""
    names = {str(os.getpid()): MAIN_PROCESS}
    return [
        task._replace(worker=names.setdefault(task.worker.split(":")[-2], str(len(names))))
        for task in report.tasks
    ]


def _checksum(tree: "Tree") -> str:
    state = xxhash.xxh3_128(repr((tree.min_count, tree.labels.to_pylist())).encode())
    for column in (column for name, column in tree.columns.items() if name != "ceiling"):
        state.update(column.data)
    return state.hexdigest()


def _time_a_worker_start() -> float:
    start = time.perf_counter()
    pool = LocalPool(1, "parspade.search.worker")
    pool.submit(os.getpid).result()
    seconds = time.perf_counter() - start
    pool.stop()
    return seconds


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
