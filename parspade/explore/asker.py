"""Putting the page's questions to a store."""

import threading
from typing import NamedTuple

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
        self._contrasting = threading.Lock()
        self._last_contrast: tuple[object, Reply] | None = None

    def ask(self, question: Question) -> Reply:
        lattice, options = self._lattice, question.options
        if question.view == "contrast":
            return self._contrast(question)
        result: Result
        if question.view == "funnel":
            result = lattice.select_funnel(question.pattern, **options)
        else:
            result = (lattice.select_rules if question.view == "rules" else lattice.select)(**options)
        return Reply(result, request_notices())

    def _contrast(self, question: Question) -> Reply:
        """A contrast costs a mine. So one runs at a time, and the last serves for its pages and download."""
        file = question.options.get("cohorts")
        stamp = file and (file.stat().st_mtime_ns, file.stat().st_size)
        with self._contrasting:
            key = (
                self._lattice.snapshot.manifest.generation,
                stamp,
                question.options,
            )
            if self._last_contrast is None or self._last_contrast[0] != key:
                result = self._lattice.select_contrast(**question.options)
                notices = [name_boxes(notice) for notice in request_notices() if notice != result.verdict]
                self._last_contrast = key, Reply(result, notices)
            return self._last_contrast[1]
