"""The process that runs one trial. Its arguments are the files for the request and the answer."""

import logging.handlers
import os
import pickle
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from parspade.errors import ParspadeError
from parspade.model.reports import Report, TaskRecord
from parspade.model.wording import NAMES_FLAGS
from parspade.runtime.processes import stop_idle_pool
from parspade.runtime.startup import keep_lean
from parspade.scaling.timing import Timing, Trial


def main(request: Path, answer: Path) -> None:
    trial = pickle.loads(request.read_bytes())
    # Before numpy and Arrow load, as their threads inherit it.
    os.sched_setaffinity(0, trial.cpus)
    NAMES_FLAGS.set(True)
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
    options: dict[str, Any] = trial.options | {"n_jobs": trial.plan_for or len(trial.cpus)}
    with ExitStack() as stack:
        start, tally = time.time(), None
        if trial.plan_for:
            from parspade.scaling.lock_sampler import LockSampler
            from parspade.scaling.rehearsal import rehearsing

            stack.callback((sampler := LockSampler()).stop)
            tally = stack.enter_context(rehearsing(trial.costs, sampler.held_seconds))
        preparing = time.time() - start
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
        notices=tuple(record.getMessage() for record in notices.buffer),
        began=report.began - preparing,
        disk_seconds=report.disk_seconds,
        skipped_seconds=report.skipped_seconds + preparing,
        waited=dict(tally.waited) if tally else {},
        held=dict(tally.held) if tally else {},
    )


def _with_short_names(report: Report) -> list[TaskRecord]:
    """The tasks, with a number for each worker in place of `host:process:thread`."""
    names: dict[str, str] = {}
    return [task._replace(worker=names.setdefault(task.worker, str(len(names) + 1))) for task in report.tasks]


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
