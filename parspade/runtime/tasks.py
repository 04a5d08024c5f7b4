"""What surrounds every task, wherever it runs: its timing, its notices, and giving up early."""

import logging
import os
import pickle
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

_IDLE_SECONDS = 3
_here = threading.local()


class Outcome(NamedTuple):
    value: Any
    worker: str  # host:process:thread
    start: float
    end: float
    notices: list[tuple[int, str]]  # levels and texts, of a task in another process


class OutOfReach(Exception):
    """A task's input isn't on this machine, so the process that made the task must run it."""


def is_remote() -> bool:
    return getattr(_here, "remote", False)


def give_up_if_cancelled() -> None:
    """A long task calls this now and then, so that Ctrl-C needn't wait for its end."""
    if (cancelled := getattr(_here, "cancelled", None)) and cancelled.is_set():
        raise CancelledError


def run_here(task: Callable[[], Any], cancelled: threading.Event | None = None) -> Outcome:
    start, _here.cancelled = time.time(), cancelled
    try:
        value = task()
    finally:
        _here.cancelled = None
    return Outcome(
        value, f"{os.uname().nodename}:{os.getpid()}:{threading.get_native_id()}", start, time.time(), []
    )


def run_apart(task: Callable[[], Any], remote: bool = False) -> Outcome:
    """In another process, which is `remote` if it may be on another machine."""
    notices, thread, logger = [], threading.get_ident(), logging.getLogger("parspade")

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread:
                notices.append((record.levelno, record.getMessage()))

    logger.addHandler(collector := Collector())
    _here.remote = remote
    try:
        return run_here(task)._replace(notices=notices)
    finally:
        _here.remote = False
        logger.removeHandler(collector)


def packed(value: object) -> bytes:
    import cloudpickle

    return cloudpickle.dumps(value)


class _Shelf:
    """What the tasks of one stage share in a worker. It lets go of that memory and those files once idle."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._name, self._value = "", None
        self._timer: threading.Timer | None = None

    @contextmanager
    def keeping(self, name: str, make: Callable[[], Any]) -> Iterator[Any]:
        with self._lock:
            if name != self._name:
                self._name, self._value = "", None
                self._value, self._name = make(), name
            value = self._value
        try:
            yield value
        finally:
            with self._lock:
                if self._timer:
                    self._timer.cancel()
                self._timer = threading.Timer(_IDLE_SECONDS, self._clear)
                self._timer.daemon = True
                self._timer.start()

    def _clear(self) -> None:
        with self._lock:
            self._name, self._value = "", None


keeping = _Shelf().keeping


class Common:
    """A function that all tasks of a stage call. It is pickled once, and each worker unpickles it once."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._lock = function, threading.Lock()
        self._pickled: tuple[str, bytes] | None = None

    def __call__(self, *arguments: Any) -> Any:
        return self._function(*arguments)

    def __reduce__(self) -> tuple[object, ...]:
        with self._lock:
            self._pickled = self._pickled or (os.urandom(8).hex(), packed(self._function))
        return partial, (_call_common, *self._pickled)


def _call_common(name: str, pickled: bytes, *arguments: Any) -> Any:
    with keeping(name, partial(pickle.loads, pickled)) as function:
        return function(*arguments)
