"""What a projection can't see in a run on one core, measured by itself."""

import os
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from parspade.model.reports import Report
from parspade.runtime.bundle import start_flushing
from parspade.runtime.pool import LocalPool, Pool
from parspade.runtime.runner import Listed, Runner

_TASKS = 300
_LEAST_DISK_BYTES, _MOST_DISK_BYTES, _WRITTEN_BYTES = 128 << 20, 1 << 30, 4 << 20


class Costs(NamedTuple):
    """In seconds, but for the disk."""

    worker_start: float
    to_thread: float  # handing out one task and taking it back
    to_process: float
    disk_bytes_per_second: float


def measure_costs(folder: Path, store_bytes: int) -> Costs:
    """`folder` is on the disk that the stores go to."""
    start = time.perf_counter()
    pool = LocalPool(1, "parspade.search.worker")
    try:
        pool.submit(os.getpid).result()
        worker_start = time.perf_counter() - start
        return Costs(
            worker_start, _handing_out(None, 2), _handing_out(pool, 1), _disk_speed(folder, store_bytes)
        )
    finally:
        pool.stop()


def _handing_out(pool: Pool | None, cores: int) -> float:
    """This process's own time for each task."""
    runner, start = Runner(Report(jobs=cores), None, None), time.process_time()
    for _ in runner.run("", Listed(iter([os.getpid] * _TASKS), pool), cores):
        pass
    runner.close()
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
