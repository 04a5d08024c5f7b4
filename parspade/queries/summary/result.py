"""The summary as a table: its rows, every pattern that was taken out, or the rows' occurrences."""

import logging
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.errors import UsageError
from parspade.model.arrays import (
    ascending,
    distinct,
    joined,
    lists,
    offsets_of,
    owners,
    texts_of,
    to_arrow,
    to_numpy,
)
from parspade.model.keywords import whole_number
from parspade.queries.customers.matcher import Limits
from parspade.queries.patterns.spelling import Patterns
from parspade.queries.results import Page, TableResult, readable
from parspade.queries.summary.choosing import Choice, Row
from parspade.queries.summary.remainder import Remainder
from parspade.queries.view import View

log = logging.getLogger(__name__)

USUAL_ROWS = 20  # so many are always sought, so that a shorter summary is the beginning of the usual one


class SummaryResult(TableResult):
    explains_itself = True

    def __init__(self, view: View, top: int, limits: Limits, all: bool = False, every: bool = False) -> None:
        top, manifest = whole_number("top", top) or USUAL_ROWS, view.snapshot.manifest
        gaps = limits.over(manifest.constraints).gaps(manifest.clock)
        if gaps.min_gap > gaps.max_window:
            raise UsageError("--max-window is less than the store's --min-gap, so no two steps fit into it.")
        self._view, self._clock, self._idlists = view, manifest.clock, view.snapshot.idlists("summary")
        with view.allowance.running(("summarize",)) as (run, _):
            remainder = Remainder(self._idlists, view.vocabulary.rank, gaps, run)
            choice = Choice(remainder, max(top, USUAL_ROWS), keep_events=every)
        listed = choice.listed[:top]
        rows = choice.taken if all else listed
        patterns = _spelled(view, rows)
        if every:
            found = [choice.events[row] for row in rows]
            patterns = patterns.take(owners(np.array(list(map(len, found)), np.int64)))
            columns = self._occurrences(remainder, found)
        else:
            columns = self._figures(rows)
            columns |= {"listed": to_arrow(np.array([row in listed for row in rows], bool))} if all else {}
            self.top = None if all else top
        super().__init__(
            {"pattern": patterns} | columns | readable(names=patterns),
            "matches" if every else "patterns",
            self._clock.is_timestamp,
        )
        ending = f"No {'further ' * bool(listed)}pattern beats chance. " * (len(listed) < top)
        self.verdict = f"{ending}Chance means that each customer has the same events in a random order."
        log.log(logging.INFO if listed else logging.WARNING, "%s", self.verdict)

    def _figures(self, rows: list[Row]) -> Page:
        columns = {
            name: np.array([getattr(row, name) for row in rows], kind)
            for name, kind in list(Row.__annotations__.items())[1:]
        }
        columns["median"] = self._clock.spans(columns["median"])
        return {name: to_arrow(values) for name, values in columns.items()}

    def _occurrences(self, remainder: Remainder, found: list[np.ndarray]) -> Page:
        """By row, customer and time. A customer is a place in `_ids`, which has each id once."""
        arrays = remainder.arrays
        origins = [arrays["origin"][arrays["owner"][events[:, 0]]] for events in found]
        known = distinct(joined(origins, np.int64))
        runs = np.split(known, known.searchsorted(np.arange(1, len(self._idlists.blocks)) << 32))
        ids = (
            block.customers(run & 0xFFFFFFFF) for block, run in zip(self._idlists.blocks, runs, strict=False)
        )
        self._ids = pa.concat_arrays([texts_of([]), *ids])
        rank, customers, ticks = to_numpy(pc.sort_indices(self._ids)).argsort(), [], []
        for events, own in zip(found, (known.searchsorted(each) for each in origins), strict=True):
            customers.append(own[order := ascending(rank[own])])
            ticks.append(arrays["time"][events[order]].ravel())
        steps = joined([np.full(*events.shape) for events in found], np.int64)
        times = lists(offsets_of(steps), self._clock.to_arrow(joined(ticks, np.int64)))
        return {"customer": to_arrow(joined(customers, np.int64)), "times": times}

    def _pages(self, start: int, stop: int | None) -> Iterator[Page]:
        for page in super()._pages(start, stop):
            if "customer" in page:
                page["customer"] = self._ids.take(page["customer"]).cast(pa.string())
            yield page


def _spelled(view: View, rows: list[Row]) -> Patterns:
    steps = [step for row in rows for step in row.pattern]
    lengths = np.array([sum(map(len, row.pattern)) for row in rows], np.int64)
    items = view.vocabulary.rank.argsort()[[item for step in steps for item in step]].astype(np.int32)
    together = np.array([item != step[-1] for step in steps for item in step], bool)
    return Patterns(view.vocabulary, offsets_of(lengths), items, together)
