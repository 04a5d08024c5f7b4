"""Which task comes next.

Class sizes can't be foreseen, so nothing rests on an estimate: costly parent classes go first,
small ones in batches, and a task that overruns its budget hands back the classes that it has not
begun, at any depth. Those are split further while workers are short of tasks.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from parspade.model.layouts import UNCOUNTED
from parspade.model.tuning import Tuning
from parspade.search.guide import shares_of
from parspade.search.worker import NO_LIMIT, Part, Task

COST_EXPONENT = 1.5  # a first guess: a parent class costs this power of its customers
_BATCHES_PER_WORKER = 3
_MOST_PIECES = 8
_FEW_THREADS = 4
_LEAST_BATCH = 0.1  # of a short task


@dataclass(eq=False, repr=False)
class Planned:
    task: Task
    weight: float  # its guessed share of the whole search
    after: int | None = None


class Plan:
    def __init__(
        self, roots: np.ndarray, histories: np.ndarray, item_count: int, tuning: Tuning, factor: int = 1
    ) -> None:
        costs = histories.astype(np.float64) ** COST_EXPONENT + 1
        # Among equals, later items go first: more items can join them in an event.
        order = np.argsort(costs, kind="stable")[::-1]
        self._roots = roots[order].astype(np.int32)
        self.weights = np.zeros(item_count)
        self.weights[roots] = costs / max(costs.sum(), 1)
        self.left = np.ones(item_count)  # of each parent class, as a share
        self._unbatched = float(self.weights.sum())
        self._queue: deque[Planned] = deque()
        self._tuning, self._seconds, self._nodes = tuning, 0.0, 0
        self._short, self._long = factor * tuning.short_task, factor * tuning.long_task
        self.done = 0.0

    def __bool__(self) -> bool:
        return bool(self._queue) or len(self._roots) > 0

    @property
    def seconds_left(self) -> float:
        """A guess, for one core."""
        return self._seconds * (1 - self.done) / max(self.done, 0.01)

    def take(self, workers: int, short: bool = False, apart: bool = False) -> Planned:
        """`apart` says that another process may get it."""
        if self._queue:
            planned = self._queue.popleft()
        else:
            wanted = self._unbatched / (_BATCHES_PER_WORKER * workers) if workers > 1 else np.inf
            if self._seconds:  # handing out a smaller batch would cost more than it evens out
                wanted = max(wanted, self.done / self._seconds * self._short / 1e9 * _LEAST_BATCH)
            weights = self.weights[self._roots].cumsum()
            count = max(1, int(weights.searchsorted(wanted, "right")))
            planned = Planned(Task(self._roots[:count]), float(weights[count - 1]))
            self._roots, self._unbatched = self._roots[count:], self._unbatched - planned.weight
        budget = self._long
        if short or (workers > 1 and self._waiting() < workers):
            budget = self._short
        elif workers > 1:
            # Long tasks cost less to hand out, but none should outlast a worker's share of what is left.
            left = min(self.seconds_left, self._seconds)
            budget = min(budget, max(self._short, int(left * 1e9 / (4 * workers))))
        # A short search on a few threads is better off with its nodes in memory.
        spills = apart or workers > _FEW_THREADS or self._seconds >= self._tuning.checkpoint_seconds
        spill_nodes = self._spill_nodes(workers) if spills else NO_LIMIT
        planned.task = planned.task._replace(budget=budget, spill_nodes=spill_nodes)
        return planned

    def finish(self, planned: Planned, part: Part, number: int, seconds: float, workers: int) -> None:
        """Queue what the task left. The nodes of `part.deferred` must have their final numbers."""
        task, left = planned.task, 0.0
        if task.guide is None and len(unbegun := task.nodes[part.roots_begun :]):
            left = float(self.weights[unbegun].sum())
            self._roots, self._unbatched = np.concatenate([unbegun, self._roots]), self._unbatched + left
        if task.guide is None:
            self.left[task.nodes[: part.roots_begun]] = 0
        else:
            self.left[task.guide[0]["key"]] -= planned.weight / self.weights[task.guide[0]["key"]]
        if len(part.deferred):
            root = part.deferred[0]["key"]
            for piece in self._split(part.deferred, planned.weight - left, workers):
                piece.after, left = number, left + piece.weight
                self.left[root] += piece.weight / self.weights[root]
                self._queue.appendleft(piece)
        self.done += planned.weight - left
        self._seconds, self._nodes = self._seconds + seconds, self._nodes + part.size

    def _spill_nodes(self, workers: int) -> int:
        """The main process saves the smaller parts. Many workers spare it more, while files stay few."""
        most = self._tuning.spill_nodes
        return min(most, max(most // min(workers, 16), self._nodes // 5000))

    def _waiting(self) -> int:
        return len(self._queue) + len(self._roots)

    def _split(self, deferred: np.ndarray, weight: float, workers: int) -> list[Planned]:
        shares = shares_of(deferred)
        nodes = np.flatnonzero(deferred["flags"] & UNCOUNTED)
        nodes = nodes[np.argsort(-shares[nodes], kind="stable")]
        own, root_weight = shares[nodes].tolist(), self.weights[deferred[0]["key"]]
        scale = float(min(root_weight, 0.99 * weight / max(sum(own), 1e-30)))
        wanted = max(2, 2 * workers - self._waiting()) if workers > 1 else 1
        count = max(1, min(wanted, _MOST_PIECES, len(nodes)))
        return [
            Planned(Task(nodes[first::count], deferred), scale * sum(own[first::count]))
            for first in reversed(range(count))
        ]
