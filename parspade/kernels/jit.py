"""Compiling kernels once per installation.

Numba's cache notices a change only in a function's own file, and doesn't lock its writes. So the
cache folder is named after all kernel sources, and a kernel is compiled or loaded under a file lock.
"""

import atexit
import functools
import logging
import os
import shutil
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import xxhash
from filelock import FileLock
from numba.core import event

log = logging.getLogger(__name__)

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_loading = threading.Lock()
# Numba's annotations lack some of its options and settings.
_njit: Any = numba.njit
_config: Any = numba.config


def reads(scalar: Any, dimensions: int = 1) -> Any:
    """The type of an array that a kernel only reads. It accepts Arrow's arrays and writable ones."""
    return numba.types.Array(scalar, dimensions, "C", readonly=True)


def writes(scalar: Any, dimensions: int = 1) -> Any:
    return numba.types.Array(scalar, dimensions, "C")


def step(function: Callable[..., Any]) -> Any:
    """A function that only kernels call."""
    return _njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inline(function: Callable[..., Any]) -> Any:
    """A small step that must vanish into the loop that calls it."""
    return _njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


class Kernel:
    """A function that Python calls, compiled for one signature when first needed."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self._function = function
        self._arguments = arguments
        self._compiled: Any = None

    def __call__(self, *values: Any) -> Any:
        return (self._compiled or self.load())(*values)

    def load(self) -> Any:
        with _loading:
            if self._compiled is None:
                folder = cache_folder()
                with FileLock(folder / "lock"), event.install_listener("numba:compile", _notice):
                    users_folder, _config.CACHE_DIR = _config.CACHE_DIR, str(folder)
                    try:
                        self._compiled = _njit([self._arguments], cache=True, **_OPTIONS)(self._function)
                    finally:
                        _config.CACHE_DIR = users_folder
        return self._compiled


def kernel(*arguments: Any) -> Callable[[Callable[..., Any]], Kernel]:
    """Declare a kernel by the numba types of its arguments."""
    return lambda function: Kernel(function, arguments)


@functools.cache
def cache_folder() -> Path:
    from llvmlite import binding

    package = Path(__file__).parent.parent
    version = xxhash.xxh3_64(f"{numba.__version__} {binding.get_host_cpu_name()}".encode())
    for source in sorted(
        [*package.glob("kernels/**/*.py"), package / "model/layouts.py", package / "model/tree.py"]
    ):
        version.update(source.read_bytes())
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "parspade"
    folder = Path(os.environ.get("PARSPADE_CACHE") or home) / version.hexdigest()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        log.warning("Can't write to %s, so each run compiles anew. Set PARSPADE_CACHE to a folder.", folder)
        folder = Path(tempfile.mkdtemp(prefix="parspade-kernels-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


class _CompileNotice(event.Listener):
    given = False

    def on_start(self, _: event.Event) -> None:
        if not self.given:
            self.given = True
            log.warning("Compiling kernels. Each is compiled once per installation; all take up to 30 s.")

    def on_end(self, _: event.Event) -> None:
        pass


_notice = _CompileNotice()
