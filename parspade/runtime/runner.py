"""The one place where tasks are handed out: to this thread, more threads, worker processes or Dask.

A task is a call without arguments.
"""

import logging
import queue
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol

from parspade.errors import WorkerError
from parspade.model.reports import Report, TaskRecord
from parspade.runtime.pool import Pool, Threads
from parspade.runtime.processes import LocalPool, take_idle_pool
from parspade.runtime.tasks import Outcome, OutOfReach

log = logging.getLogger(__name__)

_MOST_DEATHS = 3


@dataclass(eq=False, repr=False)
class Ticket:
    """A task, and what the runner and its source know of it."""

    task: Callable[[], Any]
    key: Any = None  # the source's own
    after: int | None = None  # the number of the task whose result made it
    portable: bool = True  # another process can run it
    deaths: int = 0
    value: Any = None
    error: BaseException | None = None
    number: int = 0
    seconds: float = 0.0


class Source(Protocol):
    def pool(self) -> Pool | None:
        """The workers that tasks may go to from now on."""

    def take(self, workers: int) -> Ticket | None:
        """The next task, if there is one now. `workers` take tasks at present."""


class Runner:
    def __init__(self, report: Report) -> None:
        self._report, self._executor = report, ThreadPoolExecutor(report.jobs, "parspade")

    def close(self) -> None:
        self._executor.shutdown()

    def idle_workers(self, count: int) -> Pool | None:
        return take_idle_pool(count)

    def start_workers(self, count: int, warm_up: Callable[[], object]) -> Pool:
        return LocalPool(count, warm_up)

    def run(
        self, stage: str, source: Source, cores: int, most_threads: int | None = None
    ) -> Generator[Ticket, None, None]:
        """Yield tasks as they end, until none is running and the source has no more."""
        # A queue, as waiting on many futures costs time for each of them, every time.
        ended: queue.SimpleQueue[Future[Outcome]] = queue.SimpleQueue()
        running: dict[Future[Outcome], tuple[Ticket, Pool]] = {}
        held, waiting = Counter[Pool](), list[Ticket]()
        threads = self._threads(stage, min(cores, most_threads or cores))

        def beside(pool: Pool | None, portable: bool) -> int:
            return min(threads.size(), pool.threads_beside(cores, portable) if pool else cores)

        def home(pool: Pool | None, portable: bool) -> Pool | None:
            # While tasks move between threads and processes, the old ones keep their cores until they end.
            if pool and portable and held[pool] < pool.places(cores - max(held[threads] - 1, 0)):
                return pool
            return threads if (held[threads] if pool else len(running)) < beside(pool, portable) else None

        try:
            while True:
                pool = source.pool()
                workers = beside(pool, True) + (min(pool.size(), pool.places(cores)) if pool else 0)
                while home(pool, True) and (ticket := waiting.pop() if waiting else source.take(workers)):
                    if not (chosen := home(pool, ticket.portable)):
                        waiting.append(ticket)
                        break
                    submit = chosen.run_alone if workers == 1 and not pool else chosen.submit
                    running[future := submit(ticket.task)] = ticket, chosen
                    held[chosen] += 1
                    future.add_done_callback(ended.put)
                if not running:
                    return
                self._report.workers = max(self._report.workers, min(workers, len(running)))
                if over := self._wait(ended):
                    ticket, chosen = running.pop(over)
                    held[chosen] -= 1
                    if _must_repeat(ticket, over, chosen):
                        waiting.append(ticket)
                    else:
                        yield self._finish(stage, ticket, over)
        finally:
            threads.release(failed=True)

    def _threads(self, stage: str, cores: int) -> Pool:
        return Threads(self._executor, cores)

    def _wait(self, ended: "queue.SimpleQueue[Future[Outcome]]") -> Future[Outcome] | None:
        """Not for long, as workers may join meanwhile."""
        with suppress(queue.Empty):
            return ended.get(timeout=0.2)
        return None

    def _finish(self, stage: str, ticket: Ticket, future: Future[Outcome]) -> Ticket:
        try:
            ticket.value, worker, start, end, notices = future.result()
        except Exception as error:
            ticket.error = error
            return ticket
        report = self._report
        ticket.number, ticket.seconds = len(report.tasks), end - start
        report.tasks.append(
            TaskRecord(ticket.number, stage, ticket.after, worker, start - report.began, end - report.began)
        )
        for level, text in notices:
            log.log(level, "%s", text)
        return ticket


# A scaling report puts its rehearsal here.
NEW_RUNNER: ContextVar[Callable[[Report], Runner]] = ContextVar("new_runner", default=Runner)


def _must_repeat(ticket: Ticket, future: Future[Outcome], pool: Pool) -> bool:
    if pool.should_retry(future):
        ticket.deaths += 1
        if ticket.deaths == _MOST_DEATHS:
            raise WorkerError(
                f"A worker was killed {ticket.deaths} times on the same task. The system may be "
                "out of memory: lower -j, or give --memory-limit."
            )
        return True
    ticket.portable = not isinstance(future.exception(), OutOfReach)
    return not ticket.portable


class Listed:
    """A source of tasks that don't depend on each other."""

    def __init__(self, tasks: Iterator[Any]) -> None:
        self._tasks = tasks
        self.workers: Pool | None = None
        self.count, self.is_portable = 0, True  # its latest task
        self.errors: dict[int, BaseException] = {}

    def pool(self) -> Pool | None:
        return self.workers

    def take(self, workers: int) -> Ticket | None:
        try:
            task = None if self.errors else next(self._tasks, None)
        except Exception as error:  # an earlier task, which is still running, may fail too
            self.errors[self.count], task = error, None
        if task is None:
            return None
        ticket = task if isinstance(task, Ticket) else Ticket(task)
        ticket.key, self.count, self.is_portable = self.count, self.count + 1, ticket.portable
        return ticket
