"""One mine or update in a fresh process, pinned to its cores and watched for its memory."""

import pickle
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import psutil

from parspade.errors import WorkerError
from parspade.model.reports import TaskRecord

MAIN_PROCESS = "main"
_SAMPLE_SECONDS = 0.02
# Finding a process's children reads all of /proc, which would take CPU time from the trial.
_SAMPLES_PER_CENSUS = 10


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
    worker_start: float = 0.0  # seconds until a new worker takes tasks; timed only with `plan_for`
    peak_bytes: int | None = None

    @property
    def total(self) -> float:
        return self.seconds["total"]

    @property
    def task_seconds(self) -> float:
        return sum(task.end - task.start for task in self.tasks)


def run_trial(trial: Trial) -> Timing:
    with tempfile.TemporaryDirectory(prefix="parspade-trial-") as folder:
        request, answer, output = (Path(folder, name) for name in ("request", "answer", "output"))
        request.write_bytes(pickle.dumps(trial))
        # -P: a file in the user's folder must not stand in for a module.
        command = [sys.executable, "-P", "-m", "parspade.scaling.child", str(request), str(answer)]
        with (
            output.open("wb") as sink,
            subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink) as child,
        ):
            try:
                peak_bytes = _peak_private_bytes(child)
            finally:
                child.kill()
        if child.returncode:
            last_words = output.read_text(errors="replace").splitlines()[-1:]
            failure = f"The {trial.operation} with -j {len(trial.cpus)} ended with status {child.returncode}."
            raise WorkerError(" ".join([failure, *last_words]))
        outcome = pickle.loads(answer.read_bytes())
    if isinstance(outcome, Exception):
        raise outcome
    return replace(outcome, peak_bytes=peak_bytes)


def _peak_private_bytes(child: "subprocess.Popen[bytes]") -> int:
    """Wait for the child, sampling the memory that it and its workers hold together."""
    root, peak = psutil.Process(child.pid), 0
    while child.returncode is None:
        family = [root, *root.children(recursive=True)]
        for _ in range(_SAMPLES_PER_CENSUS):
            peak = max(peak, sum(map(_private_bytes, family)))
            with suppress(subprocess.TimeoutExpired):
                child.wait(_SAMPLE_SECONDS)
                break
    return peak


def _private_bytes(process: psutil.Process) -> int:
    """Linux's RssAnon: what is resident, less mapped files."""
    try:
        memory = process.memory_info()
    except psutil.NoSuchProcess:
        return 0
    return memory.rss - memory.shared
