"""What a projection can't see in a run on one core, measured by itself."""

import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from parspade.runtime.bundle import start_flushing
from parspade.runtime.pool import Pool, Threads
from parspade.runtime.processes import LocalPool
from parspade.runtime.run import warm_up
from parspade.scaling.timing import Costs

_TASKS = 300
_PATIENCE_SECONDS = 60
_LEAST_DISK_BYTES, _MOST_DISK_BYTES, _WRITTEN_BYTES = 128 << 20, 1 << 30, 4 << 20


def measure_costs(folder: Path, store_bytes: int) -> Costs:
    """`folder` is on the disk that the stores go to."""
    with ExitStack() as stack:
        start = time.perf_counter()
        stack.callback((pool := LocalPool(1, warm_up)).stop)
        pool.ready(_PATIENCE_SECONDS)
        ready = time.perf_counter()
        to_thread = _handing_out(Threads(stack.enter_context(ThreadPoolExecutor(1)), 1))
        to_process = _handing_out(pool) if pool.ready() else to_thread
        again = time.perf_counter()
        stack.callback((further := LocalPool(1, warm_up)).stop)
        while not further.workers[0].process and time.perf_counter() < again + ready - start:
            time.sleep(0.0002)
        next_worker = time.perf_counter() - again
    return Costs(ready - start, next_worker, to_thread, to_process, _disk_speed(folder, store_bytes))


def _handing_out(pool: Pool) -> float:
    """This process's own time for each task."""
    start = time.process_time()
    for _ in range(_TASKS):
        pool.submit(os.getpid).result()
    return (time.process_time() - start) / _TASKS


def _disk_speed(folder: Path, store_bytes: int) -> float:
    """With a file of the store's size, as a disk's own cache takes a smaller one at once."""
    size = min(max(store_bytes, _LEAST_DISK_BYTES), _MOST_DISK_BYTES)
    data = os.urandom(_WRITTEN_BYTES)  # a file system may compress
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        start = time.perf_counter()
        for offset in range(0, size, len(data)):
            file.write(data)
            start_flushing(file.fileno(), offset, len(data))
        os.fsync(file.fileno())
        return file.tell() / (time.perf_counter() - start)
