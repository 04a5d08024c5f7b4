"""Putting the page's questions to a store."""

import socket
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from flask import request
from werkzeug.exceptions import ClientDisconnected

from parspade.explore.notices import request_notices
from parspade.explore.question import Question, name_boxes
from parspade.lattice import Lattice
from parspade.queries.results import Result


class Reply(NamedTuple):
    result: Result
    notices: list[str]


class Asker:
    def __init__(self, lattice: Lattice) -> None:
        self._lattice = lattice
        self._searching = threading.Lock()
        self._last_search: tuple[object, Reply] | None = None

    def ask(self, question: Question) -> Reply:
        lattice, options = self._lattice, question.options
        if question.view in ("contrast", "summary"):
            return self._search(question)
        result: Result
        if question.view == "funnel":
            result = lattice.select_funnel(question.pattern, **options)
        else:
            result = (lattice.select_rules if question.view == "rules" else lattice.select)(**options)
        return Reply(result, request_notices())

    def _search(self, question: Question) -> Reply:
        """These views cost a mine. So one runs at a time, and the last serves for its pages and download."""
        with self._searching:
            key = state_of(self._lattice, question.options.get("cohorts")), question.view, question.options
            if self._last_search is None or self._last_search[0] != key:
                watch = partial(_stop_if_abandoned, request.environ.get("werkzeug.socket"))
                watch()
                result = getattr(self._lattice, f"select_{question.view}")(progress=watch, **question.options)
                notices = [name_boxes(notice) for notice in request_notices() if notice != result.verdict]
                self._last_search = key, Reply(result, notices)
            return self._last_search[1]


def state_of(lattice: Lattice, cohorts: Path | None) -> str:
    """It changes whenever an answer may."""
    file = cohorts.stat() if cohorts and cohorts.exists() else None
    return f"{lattice.snapshot.manifest.generation} {file and (file.st_mtime_ns, file.st_size)}"


def _stop_if_abandoned(connection: socket.socket | None, *progress: object) -> None:
    """The page closes a request's connection once it wants another answer."""
    with suppress(BlockingIOError):
        if connection and not connection.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT):
            raise ClientDisconnected
