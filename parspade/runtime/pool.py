"""Worker processes on this machine, through loky."""

import importlib
import logging
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, Protocol

from parspade.runtime.startup import keep_lean

log = logging.getLogger(__name__)

# Workers take a second to start, so they wait this long for the program's next job.
_IDLE_SECONDS = 120
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Pool(Protocol):
    remote: bool

    def size(self) -> int: ...

    def ready(self, seconds: float = 0) -> bool:
        """Whether a task would start soon, after waiting for up to `seconds`."""

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]: ...

    def should_retry(self, task: Future[Any]) -> bool:
        """Whether a failed task fell victim to a worker's death, and may be submitted again."""

    def release(self, failed: bool) -> None: ...


class LocalPool:
    remote = False

    def __init__(self, workers: int, warm_up: str) -> None:
        """`warm_up` names a module whose `warm_up()` each worker calls, while this process goes on."""
        self._workers, self._warm_up = workers, warm_up
        self._executor: Any = None
        self._warming: list[Future[Any]] = []
        self._idle_timer: threading.Timer | None = None
        self._start()

    def size(self) -> int:
        return self._workers

    def ready(self, seconds: float = 0) -> bool:
        return bool(wait(self._warming, seconds).done)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        from loky import BrokenProcessPool

        try:
            return self._executor.submit(function, *arguments)
        except BrokenProcessPool:
            log.warning("A worker was killed. Starting the workers again, to retry their tasks.")
            self.stop()
            self._start()
            return self._executor.submit(function, *arguments)

    def should_retry(self, task: Future[Any]) -> bool:
        from loky.process_executor import TerminatedWorkerError

        return isinstance(task.exception(), TerminatedWorkerError)

    def release(self, failed: bool) -> None:
        if failed or not self.ready():
            self.stop()
            return
        stop_idle_pool()
        self._idle_timer = threading.Timer(_IDLE_SECONDS, stop_idle_pool)
        self._idle_timer.daemon = True
        self._idle_timer.start()
        _idle.append(self)

    def stop(self) -> None:
        feeder = getattr(self._executor._call_queue, "_thread", None)
        self._executor.shutdown(kill_workers=True)
        # That thread frees the queue's semaphores. If Python exits first, loky reports them as leaked.
        if feeder:
            feeder.join(timeout=1)

    def _start(self) -> None:
        from multiprocessing import resource_tracker

        from loky import ProcessPoolExecutor

        self._executor = ProcessPoolExecutor(
            self._workers, initializer=_start_worker, initargs=(os.getpid(), self._warm_up), env=_ONE_THREAD
        )
        # Workers inherit the mask. Ctrl-C reaches them too, and is for this process to handle.
        resource_tracker.ensure_running()  # loky would start it with the first worker, which lifts the mask
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            self._warming = [self._executor.submit(os.getpid)]
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)


_idle: list[LocalPool] = []
os.register_at_fork(after_in_child=_idle.clear)


def take_idle_pool(workers: int | None = None) -> LocalPool | None:
    """The pool that an earlier job left, if it has that many workers."""
    try:
        pool = _idle.pop()
    except IndexError:
        return None
    assert pool._idle_timer is not None
    pool._idle_timer.cancel()
    if pool.size() == workers:
        return pool
    pool.stop()
    return None


def stop_idle_pool() -> None:
    take_idle_pool()


def _start_worker(parent: int, warm_up: str) -> None:
    from loky import process_executor

    # loky takes growth of the resident set for a leak, and the mapped idlists count towards it.
    process_executor._MAX_MEMORY_LEAK_SIZE = 1 << 62
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    keep_lean()
    importlib.import_module(warm_up).warm_up()


def _exit_with(parent: int) -> None:
    """loky's workers would outlive a parent that is killed."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
