"""What a run would take on more cores, from its tasks as they were timed on one."""

import heapq
from collections import defaultdict
from dataclasses import replace
from itertools import groupby

from parspade.model.reports import TaskRecord
from parspade.model.tuning import Tuning
from parspade.scaling.trial import Timing

ASSUMPTIONS = (
    "The tasks were planned for that many workers, timed on one core, and their schedule replayed.",
    "All else keeps its one-core time: reading and indexing too, which a real run does on threads.",
    "The main process searches alone while workers start. All wait while it plans and takes in results.",
    "Sending tasks is free, memory suffices, and workers don't slow each other. Real runs can be slower.",
)

_STARTING = -1  # in the place of a task's number


def project(planned: Timing, one_core: Timing, workers: int) -> Timing:
    """`planned` is a one-core run of the tasks for `workers`, and `one_core` an ordinary one."""
    # A real run starts its workers in the first search that is long enough.
    long_phases = {
        phase for phase, tasks in _by_phase(one_core) if _seconds(tasks) > Tuning.worth_starting_seconds
    }
    if not long_phases:
        return replace(one_core, peak_bytes=None)
    seconds, schedule = dict(planned.seconds), []
    started, saved = False, 0.0
    for phase, tasks in _by_phase(planned):
        if not (started or phase in long_phases):
            schedule += tasks
            continue
        waiting, started = 0.0 if started else planned.worker_start, True
        begin = min(task.start for task in tasks) - saved
        replayed = replay(tasks, workers, begin, waiting)
        saving = _seconds(tasks) - (max(task.end for task in replayed) - begin)
        seconds[phase] -= saving
        saved += saving
        schedule += replayed
    seconds["total"] -= saved
    return replace(planned, seconds=seconds, workers=workers, tasks=schedule, peak_bytes=None)


def replay(
    tasks: list[TaskRecord], workers: int, clock: float = 0.0, waiting: float = 0.0
) -> list[TaskRecord]:
    """Give each free worker the first task whose `after` has finished.

    The first worker is the main process. The others join after `waiting` seconds.
    """
    followers = defaultdict(list)
    for task in tasks:
        followers[task.after].append(task)
    # Heaps. A task sorts by its number.
    ready, idle = sorted(followers[None]), [1]
    running = [(clock + waiting, worker, _STARTING) for worker in range(2, min(workers, len(tasks)) + 1)]
    schedule: list[TaskRecord] = []
    while len(schedule) < len(tasks):
        while ready and idle:
            task, worker = heapq.heappop(ready), heapq.heappop(idle)
            end = clock + task.end - task.start
            schedule.append(task._replace(worker=str(worker), start=clock, end=end))
            heapq.heappush(running, (end, worker, task.number))
        clock, worker, number = heapq.heappop(running)
        heapq.heappush(idle, worker)
        for task in followers[number]:
            heapq.heappush(ready, task)
    return schedule


def _by_phase(timing: Timing) -> list[tuple[str, list[TaskRecord]]]:
    return [(phase, list(tasks)) for phase, tasks in groupby(timing.tasks, lambda task: task.phase)]


def _seconds(tasks: list[TaskRecord]) -> float:
    return sum(task.end - task.start for task in tasks)
