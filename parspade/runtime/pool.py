"""What the runner needs of any workers, and the simplest ones: threads of this process."""

import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from parspade.runtime.tasks import Outcome, run_here


class Pool:
    """Threads, local processes or a Dask cluster."""

    def size(self) -> int:
        """The workers that take tasks now."""
        raise NotImplementedError

    def places(self, cores: int) -> int:
        """How many tasks it should hold, in a stage that may use so many cores of this machine."""
        return min(self.size(), cores - 1)

    def threads_beside(self, cores: int, portable: bool) -> int:
        """How many threads of this process may run tasks meanwhile: portable ones, or the others."""
        return cores - self.places(cores)

    def ready(self, seconds: float = 0) -> bool:
        """Whether it takes tasks, after waiting for up to `seconds`."""
        return True

    def expect(self, seconds: float) -> None:
        """So much work of one core is still to be handed out."""

    def submit(self, task: Callable[[], Any]) -> Future[Outcome]:
        raise NotImplementedError

    def run_alone(self, task: Callable[[], Any]) -> Future[Outcome]:
        """For the only task that can run now, which the caller may as well wait for."""
        return self.submit(task)

    def should_retry(self, task: Future[Outcome]) -> bool:
        """Whether a failed task fell victim to a worker's death, and may be submitted again."""
        return False

    def release(self, failed: bool) -> None:
        """Its tasks are no longer wanted."""


class Threads(Pool):
    """For one stage."""

    def __init__(self, executor: ThreadPoolExecutor, count: int) -> None:
        self._executor, self._count = executor, count
        self._cancelled = threading.Event()
        self._running: set[Future[Outcome]] = set()

    def size(self) -> int:
        return self._count

    def submit(self, task: Callable[[], Any]) -> Future[Outcome]:
        # The context has numpy's allocator.
        future = self._executor.submit(contextvars.copy_context().run, run_here, task, self._cancelled)
        self._running.add(future)
        future.add_done_callback(self._running.discard)
        return future

    def run_alone(self, task: Callable[[], Any]) -> Future[Outcome]:
        return run_now(task)

    def release(self, failed: bool) -> None:
        self._cancelled.set()
        for future in self._running.copy():
            future.exception()


def run_now(task: Callable[[], Any]) -> Future[Outcome]:
    future: Future[Outcome] = Future()
    try:
        future.set_result(run_here(task))
    except Exception as error:
        future.set_exception(error)
    return future
