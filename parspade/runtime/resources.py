"""The cores and memory that this job may really use: by affinity, cgroups and Slurm."""

import math
import os
import re
import tempfile
from collections.abc import Iterator
from numbers import Integral
from pathlib import Path

from parspade.errors import UsageError

_CGROUP_MOUNT = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")
_MOUNTS = Path("/proc/self/mounts")  # psutil reads it too, but takes longer to import than a small mine
_LARGE_TEMPORARY = Path("/var/tmp")
_SIZE = re.compile(r"(\d+\.?\d*|\.\d+) *(?:([KMGT])I?)?B?", re.ASCII | re.IGNORECASE)


def usable_cores() -> int:
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for folder in _cgroup_folders("cpu"):
        quota = _numbers(folder / "cpu.max") or _numbers(
            folder / "cpu.cfs_quota_us", folder / "cpu.cfs_period_us"
        )
        if len(quota) == 2:
            limits.append(math.ceil(quota[0] / quota[1]))
    limits += _slurm("SLURM_CPUS_PER_TASK") or _slurm("SLURM_CPUS_ON_NODE")
    return min(limits)


def usable_memory() -> int:
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for folder in _cgroup_folders("memory"):
        # Past memory.high a job isn't killed, but is slowed to a crawl.
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            limits += _numbers(folder / name)
    cores = _slurm("SLURM_CPUS_ON_NODE") or [usable_cores()]
    megabytes = _slurm("SLURM_MEM_PER_NODE") or [each * cores[0] for each in _slurm("SLURM_MEM_PER_CPU")]
    return min(limits + [size << 20 for size in megabytes])


def resolve_jobs(n_jobs: int | None) -> int:
    """As in joblib: -1 is every usable core, -2 all but one, and None is one."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise UsageError(f"-j must be a number of cores, or -1 for all that the job may use, not {n_jobs!r}.")
    return int(n_jobs) if n_jobs > 0 else max(1, usable_cores() + 1 + int(n_jobs))


def parse_size(value: str | int) -> int:
    """Bytes in `512M` or `2G`. The units are powers of 1024, as in Slurm."""
    match = _SIZE.fullmatch(str(value).strip())
    if not match:
        raise UsageError(f"--memory-limit must be a size such as 800M or 2G, not {value!r}.")
    return int(float(match[1]) * 1024 ** ("KMGT".index(match[2].upper()) + 1 if match[2] else 0))


def is_in_memory(folder: Path) -> bool:
    return file_system_of(folder) in ("tmpfs", "ramfs")


def file_system_of(folder: Path) -> str:
    resolved, kind, depth = str(folder.resolve()) + "/", "", -1
    for line in _MOUNTS.read_text(errors="surrogateescape").splitlines() if _MOUNTS.exists() else ():
        _, place, system, *_ = line.split(" ")
        place = re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), place).rstrip("/") + "/"
        if resolved.startswith(place) and len(place) >= depth:
            kind, depth = system, len(place)
    return kind


def temporary_parent() -> Path:
    """Where to put temporary blocks and scratch files: on a disk if possible, as /tmp is often memory."""
    usual = Path(tempfile.gettempdir())
    movable = is_in_memory(usual) and not os.environ.get("TMPDIR") and os.access(_LARGE_TEMPORARY, os.W_OK)
    return _LARGE_TEMPORARY if movable and not is_in_memory(_LARGE_TEMPORARY) else usual


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """This process's cgroup and all above it, as any of them may set the tightest limit."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            relative = Path(group.lstrip("/"))
            yield from (_CGROUP_MOUNT / controllers / level for level in (relative, *relative.parents))


def _numbers(*files: Path) -> list[int]:
    """The numbers in cgroup files; none if a file is absent or says `max` or -1."""
    try:
        words = [word for file in files for word in file.read_text().split()]
    except OSError:
        return []
    return [int(word) for word in words] if all(word.isdigit() for word in words) else []


def _slurm(name: str) -> list[int]:
    value = os.environ.get(name, "")
    return [int(value)] if value.isdigit() and int(value) else []
