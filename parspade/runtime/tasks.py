"""What surrounds every task, wherever it runs: its timing, its notices, and giving up early."""

import logging
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any, NamedTuple

_here = threading.local()


class Outcome(NamedTuple):
    value: Any
    worker: str  # host:process:thread
    start: float
    end: float
    notices: list[tuple[int, str]]  # levels and texts, of a task on another machine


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


def run_remotely(task: Callable[[], Any]) -> Outcome:
    notices, thread, logger = [], threading.get_ident(), logging.getLogger("parspade")

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread:
                notices.append((record.levelno, record.getMessage()))

    logger.addHandler(collector := Collector())
    _here.remote = True
    try:
        return run_here(task)._replace(notices=notices)
    finally:
        _here.remote = False
        logger.removeHandler(collector)
