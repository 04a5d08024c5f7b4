"""One mine or update in a fresh process, pinned to its cores and watched for its memory."""

import os
import pickle
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil
import xxhash

from parspade.errors import WorkerError
from parspade.model.tree import Tree
from parspade.scaling.timing import Timing, Trial
from parspade.store.lattice_file import LATTICE_NAME
from parspade.store.snapshot import open_snapshot

START = "start"  # of the process, up to the job
_SAMPLE_SECONDS = 0.02
# Finding a process's children reads all of /proc, which would take CPU time from the trial.
_SAMPLES_PER_CENSUS = 10


def run_trial(trial: Trial) -> Timing:
    with tempfile.TemporaryDirectory(prefix="parspade-trial-") as folder:
        request, answer, output = (Path(folder, name) for name in ("request", "answer", "output"))
        request.write_bytes(pickle.dumps(trial))
        # -P: a file in the user's folder must not stand in for a module.
        command = [sys.executable, "-P", "-m", "parspade.scaling.child", str(request), str(answer)]
        before, others, launched = _files(trial.store), _others_seconds(trial.cpus), time.time()
        with (
            output.open("wb") as sink,
            subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink) as child,
        ):
            try:
                peak_bytes = _peak_private_bytes(child)
            finally:
                child.kill()
        total, others = time.time() - launched, _others_seconds(trial.cpus) - others
        if child.returncode:
            last_words = output.read_text(errors="replace").splitlines()[-1:]
            failure = f"The {trial.operation} with -j {len(trial.cpus)} ended with status {child.returncode}."
            raise WorkerError(" ".join([failure, *last_words]))
        outcome = pickle.loads(answer.read_bytes())
    if isinstance(outcome, Exception):
        raise outcome
    new = {
        file: size
        for file, size in _files(trial.store).items()
        if file not in before or file.name == LATTICE_NAME
    }
    start, tree = outcome.began - launched, open_snapshot(trial.store).tree
    return replace(
        outcome,
        seconds={START: start} | outcome.seconds | {"total": total - outcome.skipped_seconds},
        tasks=[task._replace(start=task.start + start, end=task.end + start) for task in outcome.tasks],
        checksum=_checksum(tree),
        written={"index": sum(new.values()), "merge": new[trial.store / LATTICE_NAME]},
        peak_bytes=peak_bytes,
        load=max(0.0, others / total / len(trial.cpus)),
    )


def _others_seconds(cpus: list[int]) -> float:
    """How long these CPUs have been busy, or taken by a hypervisor, with anything but our finished trials."""
    busy = 0
    for name, *ticks in map(str.split, Path("/proc/stat").read_text().splitlines()):
        if name in {f"cpu{cpu}" for cpu in cpus}:
            user, nice, system, _, _, _, _, stolen = map(int, ticks[:8])
            busy += user + nice + system + stolen
    own = os.times()
    return busy / os.sysconf("SC_CLK_TCK") - own.children_user - own.children_system


def _files(store: Path) -> dict[Path, int]:
    return {file: file.stat().st_size for file in store.rglob("*.arrow")}


def _checksum(tree: Tree) -> str:
    state = xxhash.xxh3_128(repr((tree.min_count, tree.labels.to_pylist())).encode())
    for column in (column for name, column in tree.columns.items() if name != "ceiling"):
        state.update(column.data)
    return state.hexdigest()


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
