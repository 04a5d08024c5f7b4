"""Running the trials of a report: a warm-up, then rounds over the core counts."""

import logging
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

from parspade.errors import InputError, ParspadeError
from parspade.model.intent import Intent
from parspade.reading.finding import regular_files
from parspade.reading.input_options import InputOptions
from parspade.reading.urls import without_secrets
from parspade.runtime.run import RunOptions
from parspade.scaling.costs import measure_costs
from parspade.scaling.machine import usable_cpus
from parspade.scaling.timing import Costs, Timing, Trial
from parspade.scaling.trial import run_trial

log = logging.getLogger(__name__)

# The threshold and the constraints are the store's, so an update isn't given them.
_UPDATE_OPTIONS = {field.name for group in (RunOptions, InputOptions, Intent) for field in fields(group)}


@dataclass(frozen=True)
class Workload:
    inputs: list[str]
    increments: list[str]
    options: dict[str, Any]  # keywords of `parspade.mine`

    def files(self) -> list[Path]:
        found = []
        for path in self.inputs + self.increments:
            files = regular_files(path)
            if files is None:
                name = without_secrets(str(path))
                raise InputError(
                    f"{name} is not a file or folder. A report reads it many times: no pipes or URLs."
                )
            found += files
        return found


class Point(NamedTuple):
    cores: int
    projected: bool


# For "mine" and "update", the repeats at each point.
Timings = dict[str, dict[Point, list[Timing]]]


def points_for(counts: list[int] | None, available: int, project: bool) -> list[Point]:
    """One core is always measured, as the base. More than are `available` are only ever projected."""
    wanted = {1, *(counts or [available, *(2**power for power in range(available.bit_length()))])}
    measured = [Point(cores, False) for cores in wanted if cores <= available]
    projected = [Point(cores, True) for cores in wanted if cores > (1 if project else available)]
    return sorted(measured + projected)


def sweep(
    workload: Workload, points: list[Point], repeats: int, folder: Path | None
) -> tuple[Timings, Costs]:
    """Time the workload at each point. Its stores come and go in a hidden folder inside `folder`."""
    timings: Timings = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory(prefix=".parspade-", dir=folder) as temporary:
        store = Path(temporary, "store")
        log.info("Warming up: compiling kernels if need be, and bringing the input into memory.")
        expected = dict(
            _run_at(max(point for point in points if not point.projected), workload, store, Costs())
        )
        for notice in dict.fromkeys(notice for timing in expected.values() for notice in timing.notices):
            log.warning("%s", notice)
        costs = measure_costs(Path(temporary), expected["mine"].written["index"])
        # In rounds, so that a passing load on the machine doesn't fall on one count alone.
        for repeat in range(1, repeats + 1):
            for point in points:
                doing = "timing the tasks for" if point.projected else "measuring"
                log.info("Round %d of %d: %s -j %d.", repeat, repeats, doing, point.cores)
                for operation, timing in _run_at(point, workload, store, costs):
                    if timing.checksum != expected[operation].checksum:
                        raise ParspadeError(
                            f"The {operation} for -j {point.cores} gave another result than the warm-up "
                            f"({timing.patterns:,} and {expected[operation].patterns:,} patterns). "
                            "Unless the input changed meanwhile, this is a bug in parspade."
                        )
                    timings[operation][point].append(timing)
    return timings, costs


def _run_at(point: Point, workload: Workload, store: Path, costs: Costs) -> Iterator[tuple[str, Timing]]:
    cpus = usable_cpus()[: 1 if point.projected else point.cores]
    plan_for = point.cores if point.projected else None
    yield "mine", run_trial(Trial("mine", workload.inputs, store, workload.options, cpus, plan_for, costs))
    if workload.increments:
        options = {name: value for name, value in workload.options.items() if name in _UPDATE_OPTIONS}
        yield "update", run_trial(Trial("update", workload.increments, store, options, cpus, plan_for, costs))
    shutil.rmtree(store)
