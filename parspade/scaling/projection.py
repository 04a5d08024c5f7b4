"""What a run would take on more cores, from its tasks as they were timed on one."""

import heapq
from dataclasses import replace
from itertools import pairwise

from parspade.model.reports import TaskRecord
from parspade.model.tuning import Tuning
from parspade.scaling.costs import Costs
from parspade.scaling.timing import Timing

ASSUMPTIONS = (
    "Every stage's tasks were planned for that many workers, timed on one core, and their schedule replayed.",
    "What the main process does around them keeps its one-core time, and so does starting and ending it.",
    "Starting workers, handing out a task and the disk's speed were measured here, and count.",
    "Memory suffices, and workers don't compete for it or for Python's lock. Real runs can be slower.",
)

_SEARCHES = ("search", "phase1", "phase2", "changes")


def project(planned: Timing, workers: int, costs: Costs) -> Timing:
    """`planned` is a one-core run of the tasks for `workers`."""
    seconds, saved, started = dict(planned.seconds), 0.0, False
    schedule: list[TaskRecord] = []
    for first, stop in pairwise([*planned.rounds, len(planned.tasks)]):
        if first == stop:
            continue
        tasks = planned.tasks[first:stop]
        phase, begin = tasks[0].phase, tasks[0].start - saved
        # A stage of one task runs where it is.
        replayed = replay(tasks, workers, begin, costs.to_thread * (len(tasks) > 1))
        if phase in _SEARCHES and (started or _end(replayed) - begin > Tuning.worth_starting_seconds):
            starting, started = 0 if started else costs.worker_start * (workers - 1) / workers, True
            replayed = replay(tasks, workers, begin + starting, costs.to_process)
        saving = tasks[-1].end - saved - _end(replayed)
        if phase in seconds:
            seconds[phase] -= saving
        schedule += replayed
        saved += saving
    # The one-core run's wait for the disk is taken out, and the disk's own time is the limit.
    if schedule and planned.written:
        committed = _end(schedule)
        began = {task.phase: task.start for task in reversed(schedule)}
        flushed = [
            began.get(phase, committed) + size / costs.disk_bytes_per_second
            for phase, size in planned.written.items()
        ]
        longer = max(committed, *flushed) - committed - planned.disk_seconds
        seconds["write"], saved = seconds["write"] + longer, saved - longer
    seconds["total"] -= saved
    return replace(planned, seconds=seconds, workers=workers, tasks=schedule, peak_bytes=None)


def replay(
    tasks: list[TaskRecord], workers: int, clock: float = 0.0, handing_out: float = 0.0
) -> list[TaskRecord]:
    """Hand the tasks out in their order, each once a worker is free and the task `after` it has ended.

    Before each, the main process does what it did between it and the one before, and hands it out.
    """
    free, schedule = [(clock, worker) for worker in range(1, workers + 1)[: len(tasks)]], []
    ends: dict[int | None, float] = {}
    for before, task in zip([tasks[0], *tasks], tasks, strict=False):
        since, worker = heapq.heappop(free)
        clock = max(clock, since, ends.get(task.after, 0.0)) + max(task.start - before.end, 0) + handing_out
        ends[task.number] = end = clock + task.end - task.start
        heapq.heappush(free, (end, worker))
        schedule.append(task._replace(worker=str(worker), start=clock, end=end))
    return schedule


def _end(tasks: list[TaskRecord]) -> float:
    return max(task.end for task in tasks)
