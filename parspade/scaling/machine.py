"""The cores that trials are pinned to, and the hardware and versions that a report records."""

import os
import platform
import re
from collections import Counter
from importlib.metadata import version
from pathlib import Path
from typing import Any

from parspade.errors import ParspadeError
from parspade.runtime.resources import usable_cores, usable_memory
from parspade.version import VERSION


def usable_cpus() -> list[int]:
    """The CPUs that this job may use. Second threads of a core come last, as they add less."""
    if not hasattr(os, "sched_setaffinity"):
        raise ParspadeError("A scaling report pins each run to its cores, which needs Linux.")
    threads_seen: Counter[str] = Counter()
    ranked = []
    for cpu in sorted(os.sched_getaffinity(0)):
        core = _physical_core(cpu)
        ranked.append((threads_seen[core], cpu))
        threads_seen[core] += 1
    return [cpu for _, cpu in sorted(ranked)[: usable_cores()]]


def hardware() -> dict[str, Any]:
    model, cpus = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()), usable_cpus()
    return {
        "processor": model[1] if model else platform.machine(),
        "cores": len(cpus),
        "physical_cores": len(set(map(_physical_core, cpus))),
        "memory_bytes": usable_memory(),
        "load_average": os.getloadavg()[0],
        "system": platform.platform(),
    }


def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numba", "numpy", "pyarrow", "joblib")}
    return {"parspade": VERSION, "python": platform.python_version(), **libraries}


def _physical_core(cpu: int) -> str:
    siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
    return siblings.read_text() if siblings.exists() else str(cpu)
