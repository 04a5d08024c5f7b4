"""One mine or update: its limits, its workers and its report."""

import importlib
import logging
import os
import threading
from collections.abc import Callable, Iterable, Sized
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

import pyarrow as pa

from parspade.errors import LimitError, UsageError
from parspade.kernels import cache
from parspade.model.keywords import whole_number
from parspade.model.reports import Report
from parspade.model.settings import DEFAULT_MAX_PATTERNS
from parspade.model.tuning import Tuning
from parspade.runtime.caller import UNSET_JOBS, cores_for, joblib_client, may_start_processes
from parspade.runtime.pool import Pool
from parspade.runtime.resources import is_in_memory, parse_size, temporary_parent, usable_memory
from parspade.runtime.runner import NEW_RUNNER, Listed, Ticket
from parspade.runtime.scratch import temporary_folder
from parspade.runtime.ulimits import require_room, within_ulimits
from parspade.runtime.workspace import Workspace

log = logging.getLogger(__name__)

# The private memory of an interpreter with Arrow and the kernels loaded, and the least that data needs.
_MAIN_BYTES = 120 << 20
_WORKER_BYTES = 50 << 20
_LEAST_DATA_BYTES = 100 << 20
LEAST_BYTES = _MAIN_BYTES + _LEAST_DATA_BYTES
_TASK_MODULE = "parspade.search.worker"  # named, not imported, as it is in a higher layer
# Reading and indexing hold Python's lock for about a tenth of their time, so more threads would only queue.
MOST_THREADS_WITH_LOCK = 8
_UNITS = ("read", "index", "walk", "arrange", "allocate")  # that every run needs
DEFAULT_TUNING = Tuning()

Result = TypeVar("Result")
StrPath = str | os.PathLike[str]
# The phase, the guessed share of it that is done (None if unknown), and the patterns found.
Progress = Callable[[str, float | None, int], None]


@dataclass(frozen=True, eq=False, repr=False)
class RunOptions:
    n_jobs: int | None = UNSET_JOBS
    max_patterns: int = DEFAULT_MAX_PATTERNS
    memory_limit: str | int | None = None
    scratch: StrPath | None = None
    scheduler: str | None = None
    scheduler_file: StrPath | None = None
    client: Any = None
    progress: Progress | None = None
    tuning: Tuning | None = None


class _ArrowThreads:
    """Arrow has one setting for the process. The last of overlapping runs puts it back."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._runs = self._before = 0

    def limit(self, threads: int) -> None:
        with self._lock:
            self._before = self._before if self._runs else pa.cpu_count()
            pa.set_cpu_count(threads)
            self._runs += 1

    def restore(self) -> None:
        with self._lock:
            self._runs -= 1
            if self._runs == 0:
                pa.set_cpu_count(self._before)


_arrow_threads = _ArrowThreads()


class Run:
    def __init__(
        self, options: RunOptions, report: Report, units: tuple[str, ...] = (), quiet: bool = False
    ) -> None:
        """These `units` of kernels are compiled along with those that every run needs, and not later."""
        self._units = _UNITS + units
        self.options, self.report, self.tuning = options, report, options.tuning or DEFAULT_TUNING
        whole_number("max_patterns", options.max_patterns)
        clusters = [options.scheduler, options.scheduler_file, options.client]
        if sum(cluster is not None for cluster in clusters) > 1:
            raise UsageError("Give only one of --scheduler and --scheduler-file, or a client.")
        if options.scratch is not None and not Path(options.scratch).is_dir():
            raise UsageError(f"--scratch {str(options.scratch)!r} is not a folder.")
        is_given = any(cluster is not None for cluster in clusters)
        self._client = options.client if is_given else joblib_client(options.n_jobs)
        self.on_cluster = is_given or self._client is not None
        self.threads, most_bytes = within_ulimits(cores_for(options.n_jobs), _LEAST_DATA_BYTES)
        self.workers, data_bytes = self._share_memory(1 if self.on_cluster else self.threads, quiet)
        report.jobs, self.data_bytes = self.threads, min(data_bytes, most_bytes)
        self.pool: Pool | None = None
        self._shown = ""
        self._cleanup = ExitStack()
        self.runner = NEW_RUNNER.get()(report)

    def __enter__(self) -> Self:
        require_room(_LEAST_DATA_BYTES)
        cache.prepare(self._units, self.workers, lambda done: self.show("compile", done))
        if self.on_cluster:
            from parspade.runtime.cluster import DaskPool

            file = self.options.scheduler_file
            self.pool = DaskPool(self._client, self.options.scheduler, Path(file) if file else None)
        elif self.workers > 1:
            self.pool = self.runner.idle_workers(self.workers - 1)
        _arrow_threads.limit(self.threads)
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        _arrow_threads.restore()
        self.runner.close()
        if self.pool:
            self.pool.release(failed=failure is not None)
        self._cleanup.close()

    def start_workers(self) -> None:
        """This process is one of the workers."""
        if self.pool is None and self.workers > 1 and may_start_processes(self.options.n_jobs):
            self.pool = self.runner.start_workers(self.workers - 1, partial(warm_up, self._units))

    def temporary_folder(self) -> AbstractContextManager[Path]:
        # A cluster's workers can't see this machine's temporary folder.
        parent = self.options.scratch or (Path.cwd() if self.on_cluster else temporary_parent())
        return temporary_folder(parent)

    def workspace(self, folder: Path) -> Workspace:
        scratch = Path(self.options.scratch or folder).absolute()
        return Workspace(
            scratch,
            self.data_bytes,
            self.threads,
            is_in_memory(scratch),
            folder.absolute() if self.on_cluster else None,
        )

    def map(
        self,
        stage: str,
        tasks: Iterable[Callable[[], Result] | Ticket],
        bytes_each: int = 1,
        *,
        portable: bool = True,
        each: Callable[[int, Result], float | None] | None = None,
        apart: Workspace | None = None,
        most_threads: int = MOST_THREADS_WITH_LOCK,
    ) -> list[Result]:
        """Run independent tasks on the cluster, or on as many threads as cores and memory allow.

        `each` gets a task's place and result as soon as it ends, and may return the share of the stage that
        is done. Of several failures, the earliest task's is raised.

        With `apart`, which is the workspace of the tasks' parcels, Python's lock lets only `most_threads` of
        them work at once. A stage that is long enough then moves to worker processes.
        """
        count, results = len(tasks) if isinstance(tasks, Sized) else None, {}
        cores = max(1, min(self.threads, count or self.threads, self.data_bytes // 3 // max(bytes_each, 1)))
        source, seconds = Listed(iter(tasks)), 0.0
        source.workers = self.pool if self.on_cluster and portable else None
        with closing(self.runner.run(stage, source, cores, most_threads if apart else None)) as tickets:
            for ticket in tickets:
                if ticket.error:
                    source.errors[ticket.key] = ticket.error
                else:
                    results[ticket.key] = ticket.value
                    done = each(ticket.key, ticket.value) if each else None
                    done = len(results) / count if count and done is None else done
                    if stage == self._shown:
                        self.show(stage, done)
                    seconds += ticket.seconds
                    left = seconds * (1 - done) / done if done else 0
                    if source.workers:
                        source.workers.expect(left)
                    if apart and not self.on_cluster:
                        gain = left * (1 / most_threads - 1 / min(cores, self.workers))
                        moves = source.is_portable and (source.workers or self._moves_apart(apart, gain))
                        source.workers = self.pool if moves else None
                if source.errors and all(place in results for place in range(min(source.errors))):
                    break
        if source.errors:
            raise source.errors[min(source.errors)]
        return [results[place] for place in range(len(results))]

    @property
    def width(self) -> int:
        """How many workers to cut a stage's work for."""
        return self.pool.size() if self.pool and self.on_cluster else self.threads

    def stage(self, name: str) -> AbstractContextManager[None]:
        self.show(name)
        return self.report.phase(name)

    def show(self, phase: str, done: float | None = None, patterns: int = 0) -> None:
        self._shown = phase
        if self.options.progress:
            self.options.progress(phase, done, patterns)

    def stop_showing(self) -> None:
        """A caller's progress function may raise, which must not make a commit look failed."""
        self._shown = ""

    def _moves_apart(self, workspace: Workspace, gain: float) -> bool:
        """Start workers if they save enough seconds. Parcels then go through files, which all can map."""
        least = self.tuning.worth_moving_seconds / (10 if self.pool else 1)
        if gain < least or workspace.scratch_in_memory:
            return False
        self.start_workers()
        if self.pool is None:
            return False
        if not workspace.shared:
            folder = self.temporary_folder() if self.options.scratch else nullcontext(workspace.scratch)
            workspace.shared = self._cleanup.enter_context(folder)
        workspace.processes = self.workers
        self.pool.ready(self.tuning.patience_seconds)
        return True

    def _share_memory(self, wanted: int, quiet: bool) -> tuple[int, int]:
        """The workers that fit in the limit, and the bytes left for data."""
        given = self.options.memory_limit
        limit = usable_memory() if given is None else parse_size(given)
        spare = limit - _MAIN_BYTES
        if spare < _LEAST_DATA_BYTES:
            raise LimitError(
                f"parspade needs at least {LEAST_BYTES >> 20} MB of memory, and "
                f"the limit is {limit >> 20} MB. Raise --memory-limit or the job's memory."
            )
        workers = min(wanted, 1 + (spare - _LEAST_DATA_BYTES) // (_WORKER_BYTES + _LEAST_DATA_BYTES))
        if workers < wanted and not quiet:
            log.warning(
                "Using %d of %d workers, to stay within %d MB of memory.", workers, wanted, limit >> 20
            )
        return workers, spare - (workers - 1) * _WORKER_BYTES


def warm_up(units: tuple[str, ...] = _UNITS) -> None:
    """A worker's first task."""
    importlib.import_module(_TASK_MODULE)
    cache.prepare(units)
