"""What a mine or an update did."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, TypedDict


class TaskRecord(NamedTuple):
    """One finished task. Times are seconds since the run began."""

    number: int
    phase: str
    after: int | None  # the task whose unfinished classes it took over
    worker: str
    start: float
    end: float


@dataclass
class Report:
    customers: int = 0
    min_count: int = 0
    patterns: int = 0
    jobs: int = 1  # cores allowed
    workers: int = 1  # of which used for the search; a small job stays in one process
    rows: int = 0
    skipped_rows: int = 0
    resumed: bool = False
    # Wall time by phase, in the order run, and "total".
    seconds: dict[str, float] = field(default_factory=dict)
    tasks: list[TaskRecord] = field(default_factory=list, repr=False)
    disk_seconds: float = field(default=0.0, repr=False)  # of the commit, spent waiting for it
    began: float = field(default_factory=time.time, repr=False)
    skipped_seconds: float = field(default=0.0, repr=False)  # a rehearsal stops the clock while tasks run

    def now(self) -> float:
        """Seconds, for telling how long something takes."""
        return time.perf_counter() - self.skipped_seconds

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        start = self.now()
        try:
            yield
        finally:  # a search that is given up took its time too
            self.seconds[name] = self.seconds.get(name, 0.0) + self.now() - start

    @contextmanager
    def waiting_for_disk(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.disk_seconds += time.perf_counter() - start

    def finish(self) -> None:
        self.seconds["total"] = time.time() - self.began - self.skipped_seconds

    def as_dict(self) -> dict[str, Any]:
        return {column.name: getattr(self, column.name) for column in fields(self) if column.repr}


class InputReport(TypedDict):
    name: str
    taken_for: str
    batch: int | None
    reason: str | None  # of a refusal


@dataclass
class UpdateReport(Report):
    affected_customers: int = 0
    promoted: int = 0  # stored border nodes that became frequent in Phase 1
    added: int = 0  # further patterns that Phase 2 found
    dropped: int = 0
    classes: int = 0  # Phase 2 tasks: classes of promoted patterns, and recounts
    recounts: int = 0
    remined: bool = False
    inputs: list[InputReport] = field(default_factory=list)
    # By name.
    skipped_batches: list[str] = field(default_factory=list)
    set_aside: list[str] = field(default_factory=list)
    # By number.
    new_batches: list[int] = field(default_factory=list)
    grown_batches: list[int] = field(default_factory=list)
    replaced_batches: list[int] = field(default_factory=list)
    retracted_batches: list[int] = field(default_factory=list)
