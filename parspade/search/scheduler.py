"""One search of the idlists, from planning to the last task, wherever the tasks run."""

import secrets
import time
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from parspade.errors import WorkerError
from parspade.model.clock import Clock
from parspade.model.reports import TaskRecord
from parspade.model.settings import Constraints
from parspade.runtime.pool import Pool
from parspade.runtime.run import Run
from parspade.runtime.workspace import Workspace
from parspade.search.plan import Plan, Planned
from parspade.search.worker import Job, Part, Walker, run_on_worker, walk_rules, warm_up
from parspade.store.bundle import write_bundle
from parspade.store.idlists import Idlists

_MOST_DEATHS = 3
# Started workers get a search at once if it is to read this many.
_WORTH_SHARING_HISTORIES = 300_000


@dataclass(frozen=True)
class Context:
    """What the searches of one mine or update have in common."""

    run: Run
    workspace: Workspace
    folder: Path  # for files that workers must see
    constraints: Constraints
    clock: Clock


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
        run, workspace, name = context.run, context.workspace, secrets.token_hex(8)
        self._job = Job(
            name=name,
            rules=walk_rules(
                context.constraints, context.clock, run.tuning, min_count, floor, minus_blocks is not None
            ),
            blocks=[(block.path, block.entry, block.trusted) for block in idlists.blocks],
            minus_blocks=minus_blocks or 0,
            decimals=idlists.decimals,
            workspace=(workspace.scratch, workspace.memory // (run.workers + 1), workspace.scratch_in_memory),
            shared_file=context.folder / f"shared-{name}.arrow",
        )

    def new_walker(self) -> Walker:
        scratch, memory, in_memory = self._job.workspace
        return Walker(self._job, self._idlists, self._shared, Workspace(scratch, memory, 1, in_memory))

    def parts(
        self, phase: str, roots: np.ndarray, histories: np.ndarray, patterns: int = 0
    ) -> Iterator[Part]:
        """Walk the parent classes `roots`, which have about `histories` customers to read.

        The caller numbers each part's nodes before it asks for the next.
        """
        if len(roots) == 0:
            return
        run, report = self._context.run, self._context.run.report
        plan = Plan(
            roots, histories.astype(np.float64) ** 1.5 + 1, len(self._shared["item_flags"]), run.tuning
        )
        warm_up()
        for planned, part, workers in self._execute(plan, int(histories.sum())):
            yield part
            number, patterns = len(report.tasks), patterns + part.patterns
            plan.finish(planned, part, number, workers)
            times = part.start - report.began, part.end - report.began
            report.tasks.append(TaskRecord(number, phase, planned.after, part.worker, *times))
            run.show(phase, plan.done, patterns)

    def _execute(self, plan: Plan, histories: int) -> Iterator[tuple[Planned, Part, int]]:
        """Work alone until other workers are worth having and ready."""
        run, began = self._context.run, time.monotonic()
        walker = None if run.on_cluster else self.new_walker()
        if walker and run.options.rehearse_for:
            yield from _rehearse(plan, walker, run.options.rehearse_for)
        while plan and walker:
            elapsed = time.monotonic() - began
            left = elapsed * (1 - plan.done) / max(plan.done, 0.01) if elapsed > 0.2 else 0
            if max(elapsed, left) >= run.tuning.worth_starting_seconds:
                run.start_workers()
            large = elapsed >= run.tuning.worth_sharing_seconds or histories > _WORTH_SHARING_HISTORIES
            if run.pool and large and run.pool.ready(run.tuning.patience_seconds):
                break
            planned = plan.take(1, short=run.workers > 1)
            yield planned, walker.run(planned.task), 1
        if plan:
            assert run.pool is not None
            write_bundle(self._job.shared_file, self._shared | {"item_ids": self._idlists.item_ids})
            yield from self._share(plan, run.pool, walker)
            self._job.shared_file.unlink()

    def _share(self, plan: Plan, pool: Pool, walker: Walker | None) -> Iterator[tuple[Planned, Part, int]]:
        """Keep the pool busy and, given a walker, a thread of this process too."""
        report = self._context.run.report
        running: dict[Future[Part], Planned] = {}
        own: Future[Part] | None = None
        with ThreadPoolExecutor(1) as thread:
            while plan or running:
                workers = pool.size() + (walker is not None)
                report.workers = max(report.workers, workers)
                # A cluster is slow to hand tasks over, so a few wait in line while they are plenty.
                places = pool.size() + (0 if walker else plan.spare(workers))
                while plan and len(running) - (own in running) < places:
                    planned = plan.take(workers)
                    running[pool.submit(run_on_worker, self._job, planned.task)] = planned
                if plan and walker and own not in running:
                    planned = plan.take(workers)
                    own = thread.submit(walker.run, planned.task)
                    running[own] = planned
                for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                    planned = running.pop(future)
                    if future is own or not pool.should_retry(future):
                        yield planned, future.result(), workers
                        continue
                    planned.deaths += 1
                    if planned.deaths == _MOST_DEATHS:
                        raise WorkerError(
                            f"A worker was killed {planned.deaths} times on the same task. The system may be "
                            "out of memory: lower -j, or give --memory-limit."
                        )
                    plan.put_back(planned)


def _rehearse(plan: Plan, walker: Walker, workers: int) -> Iterator[tuple[Planned, Part, int]]:
    """Run the tasks one by one, but hand them out and take them back when that many workers would."""
    running: list[tuple[float, Planned, Part]] = []
    clock = 0.0
    while plan or running:
        while plan and len(running) < workers:
            planned = plan.take(workers)
            part = walker.run(planned.task)
            running.append((clock + part.end - part.start, planned, part))
        running.sort(key=lambda task: -task[0])
        clock, planned, part = running.pop()
        yield planned, part, workers
