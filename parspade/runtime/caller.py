"""What the calling program has set up: a joblib configuration, or workers of its own that we run in."""

import os
import sys
from contextlib import suppress
from typing import Any

from parspade.runtime.resources import resolve_jobs


class _Unset(int):
    """A default that can be told from the same number, given."""


UNSET_JOBS: int = _Unset(-1)


def cores_for(n_jobs: int | None) -> int:
    if n_jobs is None or isinstance(n_jobs, _Unset):
        n_jobs = _joblib_setting()[1] or n_jobs
    cores = resolve_jobs(n_jobs)
    # Its siblings have the other cores.
    return 1 if n_jobs and n_jobs < 0 and _is_a_worker() else cores


def joblib_client(n_jobs: int | None) -> Any:
    """That of joblib's Dask back end. A task must not wait for other tasks, which may need its thread."""
    follows = isinstance(n_jobs, _Unset) and "distributed" in sys.modules and not _is_a_worker()
    client = getattr(_joblib_setting()[0], "client", None) if follows else None
    return client if client and isinstance(client, sys.modules["distributed"].Client) else None


def may_start_processes(n_jobs: int | None) -> bool:
    import multiprocessing

    if isinstance(n_jobs, _Unset) and getattr(_joblib_setting()[0], "uses_threads", False):
        return False
    has_semaphores = sys.platform != "linux" or os.access("/dev/shm", os.W_OK)  # joblib needs them
    return has_semaphores and not multiprocessing.current_process().daemon


def _joblib_setting() -> tuple[Any, int | None]:
    """The active back end and n_jobs. A program that hasn't imported joblib has none."""
    if "joblib" not in sys.modules:
        return None, None
    from joblib.parallel import get_active_backend

    return get_active_backend()


def _is_a_worker() -> bool:
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):
            return distributed.get_worker() is not None
    is_child = "multiprocessing" in sys.modules and sys.modules["multiprocessing"].parent_process()
    return bool(is_child or getattr(_joblib_setting()[0], "nesting_level", 0))
