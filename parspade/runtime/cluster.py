"""Workers on several machines, through Dask. They must see the store at the same path."""

import asyncio
import json
import logging
import pickle
import time
import weakref
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from parspade.errors import UsageError, WorkerError, import_extra
from parspade.runtime.pool import Pool
from parspade.runtime.tasks import Outcome, packed, run_apart
from parspade.version import VERSION

log = logging.getLogger(__name__)

_SCHEDULER_FILE_SECONDS = 60
_RECOUNT_SECONDS = 0.5
_STAND_IN = "parspade_work_to_come"
_STAND_IN_SECONDS = 0.5  # Dask's guess for a kind of task that has never run
_SECONDS_AHEAD = 30  # for each thread. Dask wants a thread for every five, so it grows by steps.
_LOST = "The Dask scheduler went away or cancelled a task. Run the same command again once it is back."


class DaskPool(Pool):
    def __init__(self, client: Any, address: str | None, scheduler_file: Path | None) -> None:
        self._distributed = import_extra("distributed", "cluster")
        self._owns_client = client is None
        self._client = self._connect(address, scheduler_file) if client is None else client
        if not isinstance(self._client, self._distributed.Client) or self._client.asynchronous:
            raise UsageError(f"client must be a synchronous distributed.Client, not {type(client).__name__}.")
        self._submitted: weakref.WeakSet[Any] = weakref.WeakSet()
        self._stand_ins: list[Any] = []
        self._threads: int | None = None
        self._next_count = 0.0

    def size(self) -> int:
        """Threads that take tasks. Queued workers join, and others are lost, as the run goes on."""
        if time.monotonic() >= self._next_count:
            self._require_scheduler()
            try:
                threads = sum(self._client.nthreads().values())
            except OSError as error:
                raise WorkerError(_LOST) from error
            if threads == 0 and self._threads != 0:
                log.warning("Waiting for Dask workers to join.")
            self._threads, self._next_count = threads, time.monotonic() + _RECOUNT_SECONDS
        return self._threads or 1

    def places(self, cores: int) -> int:
        """A cluster is slow to hand tasks over, so each worker has its next one waiting."""
        return 2 * self.size()

    def threads_beside(self, cores: int, portable: bool) -> int:
        return 0 if portable else cores

    def expect(self, seconds: float) -> None:
        """An adaptive cluster grows with the seconds of submitted work, but we submit as workers fall free.

        So tasks that no worker may take stand in for those to come.
        """
        wanted = int(min(seconds, _SECONDS_AHEAD * self.size()) / _STAND_IN_SECONDS)
        if wanted > 2 * len(self._stand_ins) + 4:
            self._require_scheduler()
            self._stand_ins += self._client.map(
                abs, range(wanted - len(self._stand_ins)), key=_STAND_IN, workers=_STAND_IN, pure=False
            )
        del self._stand_ins[wanted:]

    def submit(self, task: Callable[[], Any]) -> Future[Outcome]:
        # A nested function travels by value, so a worker without this parspade can still say so.
        def parspade_task(payload: bytes, version: str) -> Any:
            import socket

            try:
                from parspade.version import VERSION as found
            except ImportError:
                found = "none"
            if found != version:
                host = socket.gethostname()
                raise ImportError(f"The Dask worker on {host} has parspade version {found}, not {version}.")
            return pickle.loads(payload)()

        self._require_scheduler()
        payload = packed(partial(run_apart, task, remote=True))
        future = self._client.submit(parspade_task, payload, VERSION, pure=False)
        self._submitted.add(future)
        # Not `get_executor()`: its futures never end if fetching a finished result fails.
        fetch = self._client.gather(future, asynchronous=True)
        return asyncio.run_coroutine_threadsafe(fetch, self._client.loop.asyncio_loop)

    def should_retry(self, task: Future[Outcome]) -> bool:
        """Never: Dask has retried already."""
        error = CancelledError() if task.cancelled() else task.exception()
        if isinstance(error, self._distributed.KilledWorker):
            raise WorkerError("A task keeps killing Dask workers. They may lack memory: see their logs.")
        if isinstance(error, ImportError):
            raise WorkerError(f"{error} Install the same version everywhere.")
        closed = self._distributed.comm.CommClosedError
        if isinstance(error, CancelledError | asyncio.CancelledError | closed):
            raise WorkerError(_LOST)
        return False

    def release(self, failed: bool) -> None:
        self._stand_ins.clear()
        if self._owns_client:
            self._client.close()
        elif self._client.status == "running":
            self._client.cancel(list(self._submitted))

    def _require_scheduler(self) -> None:
        if self._client.status != "running":
            raise WorkerError(_LOST)

    def _connect(self, address: str | None, scheduler_file: Path | None) -> Any:
        # Given neither, Dask would start a cluster of its own, open to every user of this machine.
        if not (address or scheduler_file):
            raise UsageError("--scheduler or --scheduler-file is empty.")
        address = _address_in(scheduler_file) if scheduler_file else address
        # In two steps, since a client that failed to start must be closed, or it stalls Python's exit.
        client = object.__new__(self._distributed.Client)
        try:
            client.__init__(address, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            client.close()
            raise WorkerError(f"Can't reach the Dask scheduler {address}: {error}") from error
        return client


def _address_in(scheduler_file: Path) -> str:
    """Dask's own reader waits for ever for a missing file, and crashes on a half-written one."""
    if not scheduler_file.exists():
        log.warning("Waiting for the scheduler file %s.", scheduler_file)
    deadline = time.monotonic() + _SCHEDULER_FILE_SECONDS
    while time.monotonic() < deadline:
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            return str(json.loads(scheduler_file.read_bytes())["address"])
        time.sleep(0.1)
    raise WorkerError(f"No scheduler wrote its address to {scheduler_file} in {_SCHEDULER_FILE_SECONDS} s.")
