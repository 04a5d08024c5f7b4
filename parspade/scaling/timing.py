"""What a trial is asked, and what it answers."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from parspade.model.reports import TaskRecord


class Costs(NamedTuple):
    """What a run on one core can't see, in seconds."""

    worker_start: float = 0.0
    next_worker: float = 0.0  # after one is launched, until the next can be
    to_thread: float = 0.0  # handing out one task and taking it back
    to_process: float = 0.0
    disk_bytes_per_second: float = float("inf")


@dataclass(frozen=True)
class Trial:
    operation: str  # "mine" or "update"
    inputs: list[str]
    store: Path
    options: dict[str, Any]
    cpus: list[int]
    plan_for: int | None = None  # rehearse for this many cores
    costs: Costs = field(default_factory=Costs)


@dataclass(frozen=True)
class Timing:
    seconds: dict[str, float]  # by phase, and "total"
    workers: int
    tasks: list[TaskRecord]
    patterns: int = 0
    checksum: str = ""  # of the patterns and their supports
    notices: tuple[str, ...] = ()
    # Of a rehearsal: how far its clock is behind. By stage, its waits for tasks and their hold on the lock.
    skipped_seconds: float = 0.0
    waited: dict[str, float] = field(default_factory=dict)
    held: dict[str, float] = field(default_factory=dict)
    began: float = 0.0  # when the job itself did, in seconds since 1970
    disk_seconds: float = 0.0
    written: dict[str, int] = field(default_factory=dict)  # the store's bytes from each stage's start on
    peak_bytes: int | None = None
    load: float = 0.0  # the share of its cores' time that other programs took

    @property
    def total(self) -> float:
        return self.seconds["total"]

    @property
    def task_seconds(self) -> float:
        return sum(task.end - task.start for task in self.tasks)
