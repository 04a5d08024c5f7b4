"""One search of the idlists, from planning to the last task, wherever the tasks run."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from parspade.errors import LimitError
from parspade.model.clock import Clock
from parspade.model.settings import Constraints
from parspade.runtime.pool import Pool
from parspade.runtime.run import Run
from parspade.runtime.runner import Ticket
from parspade.runtime.scratch import discard
from parspade.runtime.workspace import Workspace
from parspade.search.merge import WriteAhead
from parspade.search.plan import Plan
from parspade.search.progress import Progress
from parspade.search.worker import Job, Part, Task, Walker, run_on_worker, share, walk_rules, walk_with
from parspade.store.idlists import Idlists

# A search is shared at once if it is to read this many.
_WORTH_SHARING_HISTORIES = 100_000
# Saving its nodes, a task holds Python's lock for a fiftieth of its time, and the main thread needs it too.
_MOST_THREADS = 32


@dataclass(frozen=True, eq=False, repr=False)
class Context:
    """What the searches of one mine or update have in common."""

    run: Run
    workspace: Workspace
    folder: Path  # for files that workers must see
    constraints: Constraints
    clock: Clock
    ahead: WriteAhead | None = None  # if the one tree that is grown will be committed


class Search:
    def __init__(
        self,
        context: Context,
        idlists: Idlists,
        shared: dict[str, np.ndarray],
        min_count: int,
        floor: int,
        minus_blocks: int | None = None,
    ) -> None:
        """With `minus_blocks`, this is Phase 1, and that many of the last blocks hold old histories."""
        self._context, self._idlists, self._shared = context, idlists, shared
        self._walkers: list[Walker] = []  # idle ones, of this process's threads
        self._pool: Pool | None = None
        self._asides: list[Ticket] = []
        self._stopped = False
        run, workspace, name = context.run, context.workspace, os.urandom(8).hex()
        self._job = Job(
            name=name,
            rules=walk_rules(
                context.constraints, context.clock, run.tuning, min_count, floor, minus_blocks is not None
            ),
            minus_blocks=minus_blocks or 0,
            decimals=idlists.decimals,
            workspace=(workspace.scratch, workspace.memory // (run.workers + 1), workspace.scratch_in_memory),
            shared_file=context.folder / f"shared-{name}.arrow",
        )

    def new_walker(self) -> Walker:
        scratch, memory, in_memory = self._job.workspace
        return Walker(self._job, self._idlists, self._shared, Workspace(scratch, memory, 1, in_memory))

    def run_aside(self, check: Callable[[Walker], None]) -> None:
        """Make a check the next task, so that the main thread is free to hand out others meanwhile."""
        self._asides.append(Ticket(lambda: check(self.new_walker()), portable=False))

    def stop(self) -> None:
        """Start no more tasks, and wait for those handed out. Workers would fail if their folder went."""
        self._stopped = True
        while self._running:
            self._running -= next(self._tickets).key is not None

    def parts(
        self, phase: str, roots: np.ndarray, histories: np.ndarray, patterns: int = 0
    ) -> Iterator[Part]:
        """Walk the parent classes `roots`, which have about `histories` customers to read.

        The caller numbers each part's nodes before it asks for the next.
        """
        if len(roots) == 0:
            return
        run = self._context.run
        factor = run.tuning.cluster_task_factor if run.on_cluster else 1
        self._plan = plan = Plan(roots, histories, len(self._shared["item_flags"]), run.tuning, factor)
        progress = Progress(plan, self._job, self._idlists, run.tuning.long_search_seconds)
        self._began, self._histories, self._running = run.report.now(), int(histories.sum()), 0
        with closing(run.runner.run(phase, self, run.workers)) as self._tickets:
            for ticket in self._tickets:
                self._running -= ticket.key is not None
                if isinstance(ticket.error, LimitError):  # the run may go on in another way
                    self.stop()
                if ticket.error:
                    raise ticket.error
                if ticket.key is None:  # an aside
                    continue
                yield (part := ticket.value)
                patterns += part.patterns
                plan.finish(ticket.key, part, ticket.number, ticket.seconds, self._workers)
                progress.note(part)
                run.show(phase, progress.done, patterns)
        discard(self._job.shared_file)

    def pool(self) -> Pool | None:
        """Threads search until worker processes are worth having, and ready."""
        run, done = self._context.run, self._plan.done
        elapsed = run.report.now() - self._began
        if self._pool is None:
            left = elapsed * (1 - done) / max(done, 0.01) if elapsed > 0.2 else 0
            gain = left * (1 - _MOST_THREADS / run.workers)
            if (
                max(elapsed, left) >= run.tuning.worth_starting_seconds
                or gain > run.tuning.worth_moving_seconds
            ):
                run.start_workers()
            if run.pool and (
                run.on_cluster or (self._is_large() and run.pool.ready(run.tuning.patience_seconds))
            ):
                share(self._job, self._idlists, self._shared)
                self._pool = run.pool
                self._walkers.clear()
        if self._pool:
            self._pool.expect(self._plan.seconds_left)
        return self._pool

    def take(self, workers: int) -> Ticket | None:
        if self._stopped:
            return None
        if self._asides:
            return self._asides.pop()
        alone = self._pool is None and not self._is_large()
        if not self._plan or (alone and self._running):
            return None
        self._workers, self._running = 1 if alone else workers, self._running + 1
        planned = self._plan.take(self._workers, short=alone and workers > 1, apart=self._pool is not None)
        return Ticket(_Walking(self, planned.task), planned, planned.after)

    def _is_large(self) -> bool:
        run = self._context.run
        long = run.report.now() - self._began >= run.tuning.worth_sharing_seconds
        return long or self._histories > _WORTH_SHARING_HISTORIES


@dataclass(eq=False, repr=False)
class _Walking:
    """A task that uses this process's mappings here, and goes to other processes as paths."""

    search: Search
    task: Task

    def __call__(self) -> Part:
        return walk_with(self.search._walkers, self.search.new_walker, self.task)

    def __reduce__(self) -> tuple[object, ...]:
        return partial, (run_on_worker, self.search._job, self.task)
