"""A report's figures, from the repeats at each core count."""

from dataclasses import dataclass
from statistics import median
from typing import Any

from parspade.model.reports import TaskRecord
from parspade.scaling.projection import project
from parspade.scaling.sweep import Point, Timings
from parspade.scaling.timing import Costs, Timing

OTHER = "other"  # time outside the phases, mostly for loading libraries and for ending the process
LEAST_EFFICIENCY = 0.6  # of a recommended core count
MOST_LOAD = 0.15  # the system's own work for a run, such as writing to disk, stays below this


@dataclass(frozen=True)
class Row:
    """Workers, seconds, phases and timeline are those of the median repeat."""

    operation: str
    cores: int
    kind: str  # "measured" or "projected"
    workers: int
    patterns: int
    seconds: float
    fastest_seconds: float
    slowest_seconds: float
    speed_up: float
    efficiency: float
    peak_bytes: int | None  # the highest of all repeats; never projected
    load: float  # the share of its cores' time that other programs took
    tasks: int
    largest_task_share: float  # of all tasks' time
    added_work_share: float  # all tasks' time, over that on one core, less 1
    serial_share: float  # of the one-core time, that which is spent outside tasks
    phases: dict[str, float]
    serial_phases: dict[str, float]  # the seconds of each that lie outside its tasks, on one core
    lock_shares: dict[str, float]  # of each stage's tasks' time, on one core; only where projected
    timeline: list[TaskRecord]

    @property
    def projected(self) -> bool:
        return self.kind == "projected"


@dataclass(frozen=True)
class Summary:
    hardware: dict[str, Any]
    versions: dict[str, str]
    repeats: int
    rows: list[Row]
    costs: Costs

    def by_operation(self) -> dict[str, list[Row]]:
        return {
            operation: [row for row in self.rows if row.operation == operation]
            for operation in dict.fromkeys(row.operation for row in self.rows)
        }

    def describe_machine(self) -> str:
        return (
            "{processor}; usable cores: {cores} ({physical_cores} physical); ".format(**self.hardware)
            + f"{self.hardware['memory_bytes'] / 2**30:.1f} GB"
        )


def phase_names(rows: list[Row]) -> list[str]:
    return [*dict.fromkeys(name for row in rows for name in row.phases if name != OTHER), OTHER]


def recommended(rows: list[Row]) -> Row | None:
    """None if the runs had to share their cores. A projection counts only beyond the measurements."""
    if any(row.load > MOST_LOAD for row in rows):
        return None

    def best(some: list[Row]) -> Row:
        return max((row for row in some if row.efficiency >= LEAST_EFFICIENCY), key=lambda row: row.speed_up)

    measured = [row for row in rows if not row.projected]
    found, most = best(measured), max(row.cores for row in measured)
    # If more cores have been seen not to pay, no projection can say that still more will.
    return best([found, *(row for row in rows if row.cores > most)]) if found.cores == most else found


def rows_of(timings: Timings, costs: Costs) -> list[Row]:
    return [
        _row(operation, point, repeats, points[Point(1, False)], costs)
        for operation, points in timings.items()
        for point, repeats in points.items()
    ]


def _row(
    operation: str, point: Point, repeats: list[Timing], one_core_repeats: list[Timing], costs: Costs
) -> Row:
    one_core = _median_run(one_core_repeats)
    runs = [project(run, costs) for run in repeats] if point.projected else repeats
    typical, totals = _median_run(runs), [run.total for run in runs]
    phases = {name: seconds for name, seconds in typical.seconds.items() if name != "total"}
    work, least_work = (median(run.task_seconds for run in group) for group in (repeats, one_core_repeats))
    return Row(
        operation=operation,
        cores=point.cores,
        kind="projected" if point.projected else "measured",
        workers=typical.workers,
        patterns=typical.patterns,
        seconds=typical.total,
        fastest_seconds=min(totals),
        slowest_seconds=max(totals),
        speed_up=one_core.total / typical.total,
        efficiency=one_core.total / typical.total / point.cores,
        peak_bytes=None if point.projected else max(run.peak_bytes or 0 for run in runs),
        load=typical.load,
        tasks=len(_median_run(repeats).tasks),
        largest_task_share=median(map(_largest_task_share, repeats)),
        added_work_share=work / least_work - 1 if least_work else 0.0,
        serial_share=1 - one_core.task_seconds / one_core.total,
        phases=phases | {OTHER: typical.total - sum(phases.values())},
        serial_phases=_serial_phases(_median_run(repeats) if point.projected else one_core),
        lock_shares={
            stage: held / max(_task_seconds(typical, stage), 1e-9) for stage, held in typical.held.items()
        },
        timeline=typical.tasks,
    )


def _serial_phases(run: Timing) -> dict[str, float]:
    serial = {name: seconds for name, seconds in run.seconds.items() if name != "total"}
    serial[OTHER] = run.total - sum(serial.values())
    for stage in {task.phase for task in run.tasks}:
        serial[stage if stage in serial else OTHER] -= run.waited.get(stage, _task_seconds(run, stage))
    return {name: max(seconds, 0) for name, seconds in serial.items()}


def _task_seconds(run: Timing, stage: str) -> float:
    return sum(task.end - task.start for task in run.tasks if task.phase == stage)


def _median_run(runs: list[Timing]) -> Timing:
    """Of an even number, the slower of the middle two."""
    return sorted(runs, key=lambda run: run.total)[len(runs) // 2]


def _largest_task_share(run: Timing) -> float:
    return max(task.end - task.start for task in run.tasks) / run.task_seconds if run.task_seconds else 0.0
