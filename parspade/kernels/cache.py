"""Object code on disk: a file for each unit, which is a folder of kernels, and each state of its sources."""

import fcntl
import functools
import grp
import importlib.util
import itertools
import logging
import os
import pwd
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import xxhash

log = logging.getLogger(__name__)

_KERNELS = Path(__file__).parent
_COMPILER = ("declarations.py", "entries.py", "compiler.py", "linking.py")
_SHARED_SOURCES = (*_COMPILER, "common/*.py", "../model/layouts.py")
_ALSO_IMPORTS = {"timed": "walk", "stream": "walk"}
_DIGEST_BYTES = 16
_PROCESSOR_FACTS = ("vendor_id", "cpu family", "model", "flags")
_IS_USUAL_HOST = sys.platform == "linux" and os.uname().machine == "x86_64"
LINKS_ITSELF = _IS_USUAL_HOST and os.environ.get("PARSPADE_LOADER") != "llvmlite"  # see linking.py
_codes: dict[str, bytes] = {}
_on_trial: list[Path] = []  # in the process that checks new code, where that is


def all_units() -> list[str]:
    return sorted(path.parent.name for path in _KERNELS.glob("*/__init__.py") if path.parent.name != "common")


def code_of(unit: str) -> bytes:
    prepare([unit])
    return _codes[unit]


def try_out(folder: Path) -> None:
    """Run the code that another process has put into a folder. That one holds the lock."""
    _codes.update({unit: (folder / unit).read_bytes() for unit in all_units() if (folder / unit).exists()})
    _on_trial.append(folder)


def prepare(
    units: Sequence[str], cores: int = 1, show: Callable[[float], None] = lambda _: None
) -> Path | None:
    """Find the units' code, or compile it into the first folder that can take it. Returns that folder."""
    for folder in _folders():
        if missing := _still_missing(folder, units):
            with suppress(OSError):
                folder.mkdir(0o755, parents=True, exist_ok=True)
            if not (os.access(folder, os.W_OK) and _is_safe(folder.stat())):
                log.warning(
                    "Not keeping kernels in %s: it is read-only, or other users can write to it.", folder
                )
                continue
            with ExitStack() as stack:
                # The lock only saves work, as files appear whole. Some file systems have no locks.
                with suppress(OSError):
                    if not _on_trial:
                        fcntl.flock(stack.enter_context((folder / "lock").open("a")), fcntl.LOCK_EX)
                for unit in _compile(_still_missing(folder, missing), cores, show):
                    _save(folder / _file_name(unit), _codes[unit])
        return folder
    log.warning("Each run compiles anew. Set PARSPADE_CACHE to a folder that only you can write to.")
    _compile([unit for unit in units if unit not in _codes], cores, show)
    return None


def _processor() -> object:
    """What the code is compiled for. Numba's own variables choose another processor than this one."""
    name, features = os.environ.get("NUMBA_CPU_NAME"), os.environ.get("NUMBA_CPU_FEATURES")
    if name:
        return os.uname().machine, name, features
    if _IS_USUAL_HOST:
        with open("/proc/cpuinfo") as lines:
            first = itertools.takewhile(str.strip, lines)
            return [line for line in first if line.split(":")[0].strip() in _PROCESSOR_FACTS], features
    from llvmlite import binding

    return binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten(), features


def _folders() -> Iterator[Path]:
    if chosen := os.environ.get("PARSPADE_CACHE"):
        yield Path(chosen)
    yield Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "parspade")
    yield Path(tempfile.gettempdir(), f"parspade-{os.getuid()}")


@functools.cache
def _shared_key() -> bytes:
    # Asking for numba's version would cost more than a small mine.
    libraries = [importlib.util.find_spec(name) for name in ("numba", "llvmlite")]
    folders = [Path(str(spec and spec.origin)).parent for spec in libraries]
    versions = [file.read_bytes() for folder in folders for file in folder.glob("_version.py")]
    return repr((sys.version_info[:2], versions, _processor(), LINKS_ITSELF)).encode() + _sources(
        *_SHARED_SOURCES
    )


def _sources(*patterns: str) -> bytes:
    return b"".join(file.read_bytes() for pattern in patterns for file in sorted(_KERNELS.glob(pattern)))


@functools.cache
def _file_name(unit: str) -> str:
    sources = (_sources(f"{folder}/**/*.py") for folder in (unit, _ALSO_IMPORTS.get(unit)) if folder)
    return f"{unit}-{xxhash.xxh3_128_hexdigest(_shared_key() + b''.join(sources))}"


def _still_missing(folder: Path, units: Sequence[str]) -> list[str]:
    for unit in set(units) - set(_codes):
        with suppress(OSError), (folder / _file_name(unit)).open("rb") as file:
            digest, code = file.read(_DIGEST_BYTES), file.read()
            safe = _is_safe(folder.stat()) and _is_safe(os.fstat(file.fileno()))
            if safe and digest == _digest(_file_name(unit), code):
                _codes[unit] = code
    return [unit for unit in units if unit not in _codes]


def _digest(name: str, code: bytes) -> bytes:
    return xxhash.xxh3_128_digest(name.encode() + code)


def _is_safe(status: os.stat_result) -> bool:
    """Whether only those can write to it who could change this program anyway."""
    if status.st_uid not in (0, os.geteuid(), _KERNELS.stat().st_uid) or status.st_mode & stat.S_IWOTH:
        return False
    if not status.st_mode & stat.S_IWGRP:
        return True
    with suppress(KeyError):  # many systems give each user a group of their own, and let it write
        user, group = pwd.getpwuid(status.st_uid), grp.getgrgid(status.st_gid)
        return group.gr_name == user.pw_name and set(group.gr_mem) <= {user.pw_name}
    return False


def _save(path: Path, code: bytes) -> None:
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.write_bytes(_digest(path.name, code) + code)
            draft.chmod(0o644)
            draft.replace(path)
    except OSError as error:
        log.warning("Can't keep kernels in %s: %s.", path.parent, error.strerror)


def _compile(units: list[str], cores: int, show: Callable[[float], None]) -> list[str]:
    if units:
        from parspade.kernels.building import build

        log.warning("Compiling kernels, once for this installation and processor. It takes about 30 s.")
        _codes.update(build({unit: len(_sources(f"{unit}/**/*.py")) for unit in units}, _codes, cores, show))
    return units
