"""A run as it would go on many cores. Its tasks run one by one, while the run's clock stands still.

The clock then moves as if each had run on a worker of its own. So the run makes the same tasks, and the
same choices between threads and processes, as it would with those cores.
"""

import bisect
import heapq
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from parspade.model.reports import Report
from parspade.runtime.pool import Pool, run_now
from parspade.runtime.processes import outcome_in, reply_to
from parspade.runtime.runner import NEW_RUNNER, Runner
from parspade.runtime.tasks import Outcome, packed
from parspade.scaling.timing import Costs

Task = Callable[[], Any]


@dataclass
class Tally:
    """Seconds, by stage."""

    waited: dict[str, float] = field(
        default_factory=lambda: defaultdict(float)
    )  # by the main thread, for tasks
    held: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # Python's lock, by tasks


@contextmanager
def rehearsing(costs: Costs, held_seconds: Callable[[], float] = float) -> Iterator[Tally]:
    """`held_seconds` tells how long this thread has held Python's lock so far."""
    tally = Tally()
    before = NEW_RUNNER.set(partial(_Rehearsal, costs=costs, held_seconds=held_seconds, tally=tally))
    try:
        yield tally
    finally:
        NEW_RUNNER.reset(before)


class _Rehearsal(Runner):
    def __init__(self, report: Report, costs: Costs, held_seconds: Callable[[], float], tally: Tally) -> None:
        super().__init__(report)
        self.costs, self._held_seconds, self._tally = costs, held_seconds, tally
        # Each running task's end, its worker, and the call that ends it.
        self._running: list[tuple[float, int, Callable[[], None]]] = []
        self._free = list(range(1, report.jobs + 1))
        self._lock_free = self._main_since = 0.0

    def now(self) -> float:
        return time.time() - self._report.skipped_seconds

    def idle_workers(self, count: int) -> Pool | None:
        return None

    def start_workers(self, count: int, warm_up: Callable[[], object]) -> Pool:
        """Where they and the threads are more than the cores, both are slowed."""
        delay = self.costs.worker_start * (self._thread_count - 1) / (count + 1)
        self._running = [(when + delay, worker, end) for when, worker, end in self._running]
        first = self.now() + self.costs.worker_start + delay
        return _Processes(self, [first + number * self.costs.next_worker for number in range(count)])

    def perform(self, task: Task, handing_out: float, apart: bool = False) -> Future[Outcome]:
        self._report.skipped_seconds -= handing_out
        task = partial(reply_to, packed(task)) if apart else task
        now, held, ended = self.now(), self._held_seconds(), run_now(task)
        seconds = self.now() - now
        held = min(self._held_seconds() - held, seconds)
        self._report.skipped_seconds += seconds
        self._tally.held[self._stage] += held
        # The main thread and the others take the lock in turn. A task holds it first, and then works.
        self._lock_free, self._main_since = max(now, self._lock_free + now - self._main_since), now
        start = now if apart else self._lock_free
        self._lock_free += 0 if apart else held
        future, worker = Future[Outcome](), heapq.heappop(self._free)

        def end() -> None:
            try:
                outcome = outcome_in(ended.result().value) if apart else ended.result()
                future.set_result(outcome._replace(worker=str(worker), start=start, end=start + seconds))
            except Exception as error:
                future.set_exception(error)

        heapq.heappush(self._running, (start + seconds, worker, end))
        return future

    def _threads(self, stage: str, cores: int) -> Pool:
        self._stage, self._thread_count = stage, cores
        while self._running:  # of a stage that failed
            heapq.heappush(self._free, self._running.pop()[1])
        return _Threads(self, cores)

    def _wait(self, ended: Any) -> Future[Outcome] | None:
        when, worker, end = heapq.heappop(self._running)
        waited = max(0.0, when - self.now())
        self._report.skipped_seconds -= waited
        self._main_since += waited
        self._tally.waited[self._stage] += waited
        heapq.heappush(self._free, worker)
        end()
        return super()._wait(ended)


class _Threads(Pool):
    def __init__(self, rehearsal: _Rehearsal, count: int) -> None:
        self._rehearsal, self._count = rehearsal, count

    def size(self) -> int:
        return self._count

    def submit(self, task: Task) -> Future[Outcome]:
        return self._rehearsal.perform(task, self._rehearsal.costs.to_thread)

    def run_alone(self, task: Task) -> Future[Outcome]:
        return self._rehearsal.perform(task, 0)


class _Processes(Pool):
    def __init__(self, rehearsal: _Rehearsal, started: list[float]) -> None:
        self._rehearsal, self._started = rehearsal, started

    def size(self) -> int:
        return bisect.bisect(self._started, self._rehearsal.now())

    def ready(self, seconds: float = 0) -> bool:
        return self.size() > 0

    def submit(self, task: Task) -> Future[Outcome]:
        return self._rehearsal.perform(task, self._rehearsal.costs.to_process, apart=True)
