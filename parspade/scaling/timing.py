"""What a trial is asked, and what it answers."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from parspade.model.reports import TaskRecord


@dataclass(frozen=True)
class Trial:
    operation: str  # "mine" or "update"
    inputs: list[str]
    store: Path
    options: dict[str, Any]
    cpus: list[int]
    plan_for: int | None = None  # make the tasks for this many workers, and run them one after another


@dataclass(frozen=True)
class Timing:
    seconds: dict[str, float]  # by phase, and "total"
    workers: int
    tasks: list[TaskRecord]
    patterns: int = 0
    checksum: str = ""  # of the patterns and their supports
    notices: tuple[str, ...] = ()
    rounds: tuple[int, ...] = ()  # the tasks that had to wait for all before them
    began: float = 0.0  # when the job itself did, in seconds since 1970
    disk_seconds: float = 0.0
    written: dict[str, int] = field(default_factory=dict)  # the store's bytes from each stage's start on
    peak_bytes: int | None = None

    @property
    def total(self) -> float:
        return self.seconds["total"]

    @property
    def task_seconds(self) -> float:
        return sum(task.end - task.start for task in self.tasks)
