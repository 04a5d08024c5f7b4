"""The answers of `match`: the occurrences of one pattern or many, their totals, or their timing."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.errors import UsageError
from parspade.model.arrays import (
    ascending,
    chunks,
    joined,
    lists,
    offsets_of,
    owners,
    ranges,
    texts_of,
    to_arrow,
    to_numpy,
)
from parspade.queries.customers.durations import time_steps
from parspade.queries.customers.finder import Occurrences
from parspade.queries.customers.listing import as_typed, explain_absent, read_steps
from parspade.queries.customers.matcher import Limits, Matcher
from parspade.queries.customers.other_log import read_like
from parspade.queries.customers.saved_patterns import read_patterns, read_patterns_file
from parspade.queries.formats.rendering import NOTATION, spell_out
from parspade.queries.patterns.spelling import Patterns
from parspade.queries.results import PAGE_ITEMS, Page, Result, TableResult, readable
from parspade.queries.view import View

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Sought:
    """The keywords of `Lattice.match`, but for the limits."""

    pattern: Any = None
    patterns: Any = None
    data: Any = None
    every: bool = False
    count: bool = False  # only the number of rows will be asked for
    totals: bool = False
    timing: bool = False

    def __post_init__(self) -> None:
        if (self.pattern is None) == (self.patterns is None):
            raise UsageError("Give either a pattern, such as 'A -> B', or --patterns.")
        if self.totals and self.timing:
            raise UsageError("Give either --totals or --timing.")


def match(view: View, sought: Sought, limits: Limits) -> Result:
    many = sought.pattern is None
    if isinstance(sought.patterns, str | PathLike):
        given = read_patterns_file(Path(sought.patterns).expanduser())
    else:
        given = read_patterns(sought.patterns if many else [read_steps(view, sought.pattern)])
    if sought.timing and not (many or sought.count) and len(given[0]) == 1:
        raise UsageError("--timing needs a pattern of two or more events, such as 'A -> B'.")
    # A store that counts occurrences does so in every figure.
    of_streams = view.counts_occurrences
    every = sought.every or (of_streams and (sought.count or sought.totals or sought.timing))
    if sought.data is not None:
        manifest = view.snapshot.whole_manifest("Reading other data")
        view = View(read_like(manifest, sought.data, view.allowance), view.allowance)
    matcher = Matcher(view, "match", limits, every)
    explain_absent(view, given)
    view.explain_items(limits.barred)
    shown = as_typed(view, given)
    if of_streams and not every:
        log.info("This is only the first occurrence in each stream. For all of them, give --every.")
    if sought.timing and not sought.count:
        return _timing(matcher, shown, many)
    if sought.totals and not sought.count:
        totals = to_arrow(matcher.supports(shown.translate(view.vocabulary)))
        return TableResult({"pattern": shown, matcher.noun: totals} | readable(names=shown), "patterns")
    noun = "matches" if not every and (many or of_streams) else matcher.noun
    return MatchResult(matcher, shown, many, noun)


class MatchResult(Result):
    """A row for each occurrence: by pattern, in the order given, then by customer and time."""

    def __init__(self, matcher: Matcher, patterns: Patterns, many: bool, noun: str) -> None:
        self._matcher, self.patterns, self._many = matcher, patterns, many
        self._encoded = patterns.translate(matcher.view.vocabulary)
        self._events = np.diff(patterns.events()[0])
        self.view, self.noun, self.timestamps = matcher.view, noun, matcher.clock.is_timestamp
        self._count: int | None = None

    def _total(self) -> int:
        if self._count is None:  # no times need be kept for this
            self._count = int(self._matcher.supports(self._encoded).sum())
        return self._count

    @cached_property
    def _found(self) -> Occurrences:
        def with_own_ids(found: Occurrences) -> Occurrences:
            used = np.bincount(found.customer, minlength=len(found.ids)) > 0
            return found._replace(
                ids=found.ids.filter(to_arrow(used)), customer=offsets_of(used)[found.customer]
            )

        parts = self._matcher.map(self._encoded, with_own_ids)
        firsts = offsets_of(np.array([len(each.ids) for each in parts], np.int64))
        # Arrow joins and sorts the ids, in memory that can't spill.
        size = sum(each.ids.nbytes for each in parts) + 8 * int(firsts[-1])
        self._matcher.view.allowance.workspace.require(size, "the ids of the matches")
        return Occurrences(
            pa.concat_arrays([texts_of([]), *(each.ids for each in parts)]),
            joined([each.pattern for each in parts], np.int64),
            joined([each.customer + first for each, first in zip(parts, firsts, strict=False)], np.int64),
            joined([each.times for each in parts], np.int64),
        )

    def _pages(self, start: int, stop: int | None) -> Iterator[Page]:
        ids, pattern, customer, ticks = self._found
        self._count, sizes = len(pattern), self._events[pattern]
        rank = to_numpy(pc.rank(ids, tiebreaker="first"), np.int64)
        order, first_tick = ascending(pattern * len(ids) + rank[customer])[start:stop], offsets_of(sizes)
        for some in chunks(sizes[order], PAGE_ITEMS) if len(order) else [slice(0)]:
            rows = order[some]
            times = self._matcher.clock.to_arrow(ticks[ranges(first_tick[rows], sizes[rows])])
            page = {
                "customer": ids.take(to_arrow(customer[rows])).cast(pa.string()),
                "times": lists(offsets_of(sizes[rows]), times),
            }
            yield _with_patterns(page, self.patterns.take(pattern[rows])) if self._many else page


def _timing(matcher: Matcher, patterns: Patterns, many: bool) -> TableResult:
    """A row for each step of the patterns that occur."""
    timing = time_steps(matcher, patterns.translate(matcher.view.vocabulary))
    steps = np.flatnonzero(timing.counts)
    pattern = owners(np.diff(timing.start))[steps]
    events = Patterns(patterns.vocabulary, patterns.events()[1], patterns.item, patterns.joined)
    # Each pattern has one event more than it has steps.
    left, right = (spell_out(events.take(steps + pattern + side), NOTATION) for side in range(2))
    page = {
        "step": to_arrow(steps - timing.start[pattern] + 1),
        "from": left.cast(pa.string()),
        "to": right.cast(pa.string()),
        matcher.noun: to_arrow(timing.counts[steps]),
    } | {name: to_arrow(values[steps]) for name, values in timing.quartiles.items()}
    page = _with_patterns(page, patterns.take(pattern)) if many else page
    return TableResult(page, "steps", matcher.clock.is_timestamp)


def _with_patterns(page: Page, patterns: Patterns) -> Page:
    return {"pattern": patterns} | page | readable(names=patterns)
