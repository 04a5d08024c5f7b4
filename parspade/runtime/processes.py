"""Worker processes on this machine, which joblib starts.

Each has a pipe of its own. joblib's executors would take the mapped idlists for a leak and restart their
workers, lose all tasks when one worker dies, and delay the exit of a caller that is a worker itself.
"""

import logging
import os
import pickle
import queue
import signal
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any

from parspade.errors import ParspadeError
from parspade.runtime.pool import Pool
from parspade.runtime.startup import keep_lean
from parspade.runtime.tasks import Outcome, packed, run_apart

log = logging.getLogger(__name__)

# Workers are slow to start, so they wait this long for the program's next job.
_IDLE_SECONDS = 120
# The last keeps a file in the user's folder from standing in for a module.
_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "PYTHONSAFEPATH"), "1"
)
# multiprocessing's list of children is not safe on two threads at once.
_starting = threading.Lock()


class _Died(Exception):
    pass


class LocalPool(Pool):
    idle_timer: threading.Timer  # once it is released

    def __init__(self, workers: int, warm_up: Callable[[], object]) -> None:
        """A worker takes tasks once it has called `warm_up`. This process goes on meanwhile."""
        self.workers = [_Worker() for _ in range(workers)]
        self._free: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        self._couriers = ThreadPoolExecutor(workers, "parspade-courier")
        self._warm: list[_Worker] = []
        self._warming = [self._couriers.submit(self._warm_up, each, warm_up) for each in self.workers]

    def size(self) -> int:
        return len(self._warm)

    def ready(self, seconds: float = 0) -> bool:
        if seconds:
            wait(self._warming, seconds, FIRST_COMPLETED)
        return bool(self._warm)

    def submit(self, task: Callable[[], Any]) -> Future[Outcome]:
        return self._couriers.submit(self._carry, task)

    def should_retry(self, task: Future[Outcome]) -> bool:
        if died := isinstance(task.exception(), _Died):
            log.warning("A worker was killed. Starting another, to retry its task.")
        return died

    def release(self, failed: bool) -> None:
        if failed or self.size() < len(self.workers):
            self.stop()
            return
        stop_idle_pool()
        self.idle_timer = threading.Timer(_IDLE_SECONDS, stop_idle_pool)
        self.idle_timer.daemon = True
        self.idle_timer.start()
        _idle.append(self)

    def stop(self) -> None:
        for worker in self.workers:
            worker.kill()
        self._couriers.shutdown(cancel_futures=True)
        for worker in self.workers:
            worker.bury()

    def _warm_up(self, worker: "_Worker", warm_up: Callable[[], object]) -> None:
        """If the system allows no further process, the others do its work."""
        worker.run(warm_up)
        self._warm.append(worker)
        self._free.put(worker)

    def _carry(self, task: Callable[[], Any]) -> Outcome:
        worker = self._free.get()
        try:
            return worker.run(task)
        finally:
            self._free.put(worker)


class _Worker:
    """A process that starts with its first task, and again after a death."""

    def __init__(self) -> None:
        self.process: Any = None
        self._killed = False

    def run(self, task: Callable[[], Any]) -> Outcome:
        message = packed(task)
        try:
            if self.process is None:
                self._start()
            self._pipe.send_bytes(message)
            reply = self._pipe.recv_bytes()
        except (EOFError, OSError) as error:
            self.bury()
            raise _Died from error
        return outcome_in(reply)

    def kill(self) -> None:
        with _starting:
            self._killed = True
            if self.process and self.process.is_alive():
                os.kill(self.process.pid, signal.SIGKILL)

    def bury(self) -> None:
        with _starting:
            if self.process:
                self._pipe.close()
                self.process.join()
            self.process = None

    def _start(self) -> None:
        from multiprocessing import resource_tracker

        from joblib.externals.loky.backend import get_context

        with _starting:
            if self._killed:
                raise EOFError
            # Workers inherit this thread's mask. Ctrl-C reaches them too, and is for this process to handle.
            resource_tracker.ensure_running()  # or it starts with the first worker, and lifts the mask
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            context = get_context("loky")
            self._pipe, theirs = context.Pipe()
            with theirs:
                process = context.Process(
                    target=_serve, args=(theirs, os.getpid()), daemon=True, env=_ENVIRONMENT
                )
                process.start()
            self.process = process


def reply_to(message: bytes) -> bytes:
    try:
        return packed(run_apart(lambda: pickle.loads(message)()))
    except Exception as error:
        if not isinstance(error, ParspadeError):
            error.add_note(f"In a worker process:\n{traceback.format_exc()}")
        return packed(error)


def outcome_in(reply: bytes) -> Outcome:
    if isinstance(outcome := pickle.loads(reply), Exception):
        raise outcome
    return outcome


_idle: list[LocalPool] = []


def take_idle_pool(workers: int | None = None) -> LocalPool | None:
    """The pool that an earlier job left, if it has that many workers."""
    try:
        pool = _idle.pop()
    except IndexError:
        return None
    pool.idle_timer.cancel()
    if pool.size() == workers:
        return pool
    pool.stop()
    return None


def stop_idle_pool() -> None:
    take_idle_pool()


def _forget_workers() -> None:
    global _starting
    _starting = threading.Lock()
    _idle.clear()


# At its exit, a forked child would have multiprocessing end the workers that it takes for its own.
os.register_at_fork(before=stop_idle_pool, after_in_child=_forget_workers)


def _serve(pipe: Any, parent: int) -> None:
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    keep_lean()
    try:
        while True:
            pipe.send_bytes(reply_to(pipe.recv_bytes()))
    except (EOFError, OSError):
        os._exit(0)


def _exit_with(parent: int) -> None:
    """A task must not go on writing once the run has been killed."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
