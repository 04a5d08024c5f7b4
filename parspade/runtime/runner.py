"""The one place where tasks are handed out: to this thread, more threads, worker processes or Dask.

A task is a call without arguments. Tasks spend their time in kernels, numpy and Arrow, which free the GIL.
"""

import logging
import queue
import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Protocol

from parspade.errors import WorkerError
from parspade.model.reports import Report, TaskRecord
from parspade.runtime.pool import Pool
from parspade.runtime.tasks import Outcome, OutOfReach, run_here, run_remotely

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
    def __init__(self, report: Report, rehearse_for: int | None, rounds: list[int] | None) -> None:
        self._rounds = [] if rounds is None else rounds
        self._report, self._rehearse_for = report, rehearse_for
        self._threads = ThreadPoolExecutor(report.jobs, "parspade")

    def close(self) -> None:
        self._threads.shutdown()

    def run(self, stage: str, source: Source, cores: int) -> Generator[Ticket, None, None]:
        """Yield tasks as they end, until none is running and the source has no more."""
        self._rounds.append(len(self._report.tasks))
        if self._rehearse_for:
            return self._rehearse(stage, source, self._rehearse_for)
        return self._share(stage, source, cores)

    def _share(self, stage: str, source: Source, cores: int) -> Generator[Ticket, None, None]:
        # A queue, as waiting on many futures costs time for each of them, every time.
        ended: queue.SimpleQueue[Future[Outcome]] = queue.SimpleQueue()
        here: dict[Future[Outcome], Ticket] = {}
        away: dict[Future[Outcome], Ticket] = {}
        waiting: list[Ticket] = []
        cancelled = threading.Event()
        try:
            while True:
                pool = source.pool()
                others = pool.size() if pool else 0
                threads = cores if pool and pool.remote else cores - others
                workers = others if pool and pool.remote else cores
                # A cluster is slow to hand tasks over, so each worker has its next one waiting.
                places = others * (2 if pool and pool.remote else 1)
                while len(away) < places or (not (pool and pool.remote) and len(here) < threads):
                    ticket = waiting.pop() if waiting else source.take(workers)
                    if ticket is None:
                        break
                    if pool and ticket.portable and len(away) < places:
                        future = pool.submit(run_remotely if pool.remote else run_here, ticket.task)
                        away[future] = ticket
                    elif cores == 1 and not pool:
                        yield self._run_now(stage, ticket)
                        continue
                    elif len(here) < threads:
                        future = self._threads.submit(run_here, ticket.task, cancelled)
                        here[future] = ticket
                    else:
                        waiting.append(ticket)
                        break
                    future.add_done_callback(ended.put)
                if not (here or away):
                    return
                self._report.workers = max(self._report.workers, min(workers, len(here) + len(away)))
                try:
                    future = ended.get(timeout=0.2)
                except queue.Empty:
                    continue
                if future in here:
                    yield self._finish(stage, here.pop(future), future.result)
                elif self._must_repeat(ticket := away.pop(future), future, pool):
                    waiting.append(ticket)
                else:
                    yield self._finish(stage, ticket, future.result)
        finally:
            cancelled.set()
            for future in here:
                future.exception()

    def _must_repeat(self, ticket: Ticket, future: Future[Outcome], pool: Pool | None) -> bool:
        if pool and pool.should_retry(future):
            ticket.deaths += 1
            if ticket.deaths == _MOST_DEATHS:
                raise WorkerError(
                    f"A worker was killed {ticket.deaths} times on the same task. The system may be "
                    "out of memory: lower -j, or give --memory-limit."
                )
            return True
        ticket.portable = not isinstance(future.exception(), OutOfReach)
        return not ticket.portable

    def _rehearse(self, stage: str, source: Source, workers: int) -> Generator[Ticket, None, None]:
        """Run the tasks one by one, but hand them out and take them back when that many workers would."""
        running: list[tuple[float, Ticket]] = []
        clock = 0.0
        while True:
            while len(running) < workers and (ticket := source.take(workers)):
                running.append((clock + self._run_now(stage, ticket).seconds, ticket))
            if not running:
                return
            running.sort(key=lambda pair: -pair[0])
            clock, ticket = running.pop()
            yield ticket

    def _run_now(self, stage: str, ticket: Ticket) -> Ticket:
        return self._finish(stage, ticket, lambda: run_here(ticket.task))

    def _finish(self, stage: str, ticket: Ticket, result: Callable[[], Outcome]) -> Ticket:
        try:
            ticket.value, worker, start, end, notices = result()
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


class Listed:
    """A source of tasks that don't depend on each other."""

    def __init__(self, tasks: Iterator[Any], pool: Pool | None) -> None:
        self._tasks, self._pool = tasks, pool
        self.count = 0
        self.errors: dict[int, BaseException] = {}

    def pool(self) -> Pool | None:
        return self._pool

    def take(self, workers: int) -> Ticket | None:
        try:
            task = None if self.errors else next(self._tasks, None)
        except Exception as error:  # an earlier task, which is still running, may fail too
            self.errors[self.count], task = error, None
        if task is None:
            return None
        ticket = task if isinstance(task, Ticket) else Ticket(task)
        ticket.key, self.count = self.count, self.count + 1
        return ticket
