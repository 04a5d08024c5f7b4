"""Limits on a process's address space and open files, as `ulimit` and Grid Engine set them."""

import functools
import logging
import os
import resource
import sys
from pathlib import Path

from parspade.errors import LimitError

log = logging.getLogger(__name__)

_SIZES, _OPEN_FILES = Path("/proc/self/statm"), Path("/dev/fd")
# Each with its option of `ulimit`, and the field of _SIZES that it limits.
_SPACE_LIMITS = {resource.RLIMIT_AS: ("-v", 0), resource.RLIMIT_DATA: ("-d", 5)}
_M_ARENA_MAX = -8  # of glibc's mallopt
_USUAL_STACK = 8 << 20
# What a run reserves, mostly without touching it: for libraries and Arrow's threads, and for each walk.
_RUN_BYTES, _RUN_THREADS, _JOB_BYTES, _JOB_THREADS = 100 << 20, 4, 110 << 20, 2
_RUN_FILES, _JOB_FILES = 16, 4


def space_limits() -> dict[int, int]:
    limits = {kind: resource.getrlimit(kind)[0] for kind in _SPACE_LIMITS if _SIZES.exists()}
    return {kind: size for kind, size in limits.items() if size != resource.RLIM_INFINITY}


def reserve_less() -> None:
    """Under a limit, and before Arrow is imported. Its allocator reserves 1 GB, and glibc 64 MB a thread."""
    if limit := min(space_limits().values(), default=0):
        import ctypes

        os.environ.setdefault("MIMALLOC_ARENA_RESERVE", f"{min(limit >> 15, 1 << 20)}KiB")
        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
            mallopt(_M_ARENA_MAX, max(1, limit >> 31))


def space_advice() -> str | None:
    for kind, size in sorted(space_limits().items(), key=lambda limit: limit[1]):
        return f"`ulimit {_SPACE_LIMITS[kind][0]}` allows {size >> 20} MB of address space. Raise it."
    return None


def is_out_of_space(error: BaseException) -> bool:
    """The loader, threads, Arrow's mappings and the compiler each have their own words for it."""
    words = ["failed to map segment", "start new thread", "launch worker thread", "allocate memory"]
    words += ["MemoryError", "bad_alloc", "out of memory"]
    return isinstance(error, MemoryError) or any(each in str(error) for each in words)


def within_ulimits(wanted: int, least_bytes: int) -> tuple[int, int]:
    """How many of the wanted cores can be used, and the bytes that they may share for data."""
    jobs, data_bytes, files = wanted, sys.maxsize, resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    if files != resource.RLIM_INFINITY and _OPEN_FILES.exists():
        jobs = max(1, min(jobs, (files - len(os.listdir(_OPEN_FILES)) - _RUN_FILES) // _JOB_FILES))
    if space_limits():
        room, each = _room()
        jobs = max(1, min(jobs, room // 3 // each))
        data_bytes = max(least_bytes, (room - jobs * each) // 2)  # mapped files need the other half
    if jobs < wanted:
        log.warning("Using %d of %d cores, to stay within `ulimit`.", jobs, wanted)
    return jobs, data_bytes


@functools.cache
def require_room(least_bytes: int) -> None:
    """Only before the first run: later ones reuse or free much of what it has reserved."""
    if space_limits():
        room, each = _room()
        if (lacking := each + least_bytes - room) > 0:
            raise LimitError(f"parspade needs at least {(lacking >> 20) + 1} MB more. {space_advice()}")


def _room() -> tuple[int, int]:
    """The address space that is left for a run's cores and data, and what each core takes of it."""
    used = [int(pages) * resource.getpagesize() for pages in _SIZES.read_text().split()]
    stack = resource.getrlimit(resource.RLIMIT_STACK)[0]  # which every thread gets
    stack = _USUAL_STACK if stack == resource.RLIM_INFINITY else stack
    free = min(size - used[_SPACE_LIMITS[kind][1]] for kind, size in space_limits().items())
    return free - _RUN_BYTES - _RUN_THREADS * stack, _JOB_BYTES + _JOB_THREADS * stack
