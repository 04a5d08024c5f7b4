"""How many customers reach each step of a pattern, and how long they take."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from parspade.mining.derived import temporary_context
from parspade.model.arrays import joined, offsets_of, texts_of, to_arrow
from parspade.queries.customers.durations import quartiles_by_step
from parspade.queries.customers.listing import Events, as_typed, encode, patterns_to_arrow
from parspade.queries.customers.matcher import Limits, Matcher
from parspade.queries.customers.membership import NO_COHORT, everyone, read_membership
from parspade.queries.patterns.spelling import Patterns
from parspade.queries.patterns.vocabulary import UNKNOWN
from parspade.queries.results import Page, TableResult, optional, readable
from parspade.queries.view import View


class FunnelResult(TableResult):
    """A row for each cohort and step. A customer reaches a step by containing the pattern up to it.

    Where the store counts occurrences, a step has those of the pattern up to it.
    """

    def __init__(self, view: View, pattern: Events, limits: Limits, cohorts: Any = None) -> None:
        matcher, steps = Matcher(view, "funnel", limits, view.counts_occurrences), len(pattern)
        idlists = matcher.idlists
        members = everyone(idlists, "all") if cohorts is None else read_membership(view, idlists, cohorts)
        prefixes = [pattern[: step + 1] for step in range(steps)]
        encoded, sizes = encode(view, prefixes), members.sizes()

        def trace(block: int) -> list[tuple[np.ndarray, ...]]:
            """For each arrival: its row, its ticks, and whether it is its customer's first there."""
            cohort = members.blocks[block].astype(np.int64)
            return [
                (cohort[places] * steps + step, ticks, np.diff(step << 32 | places, prepend=-1) != 0)
                for places, step, ticks in _arrivals(matcher, encoded, block, cohort != NO_COHORT)
            ]

        with temporary_context(view.snapshot, view.allowance) as context:
            tasks = [partial(trace, block) for block in range(len(idlists.blocks))]
            traced = context.run.map("match", tasks, portable=False)
        parts = [each for some in traced for each in some]
        row, ticks, is_first = (joined([each[column] for each in parts], np.int64) for column in range(3))
        reached = np.bincount(row, minlength=len(sizes) * steps).reshape(-1, steps)
        later = row % steps > 0
        _, quartiles = quartiles_by_step(row[later], matcher.clock.spans(ticks[later]), reached.size)

        step = np.tile(np.arange(steps), len(sizes))
        shown = as_typed(view, patterns_to_arrow(prefixes)).take(step)
        columns: Page = {}
        if cohorts is not None:
            columns["cohort"] = texts_of([name for name in members.names for _ in pattern]).cast(pa.string())
        columns |= {"step": to_arrow(step + 1), "pattern": shown, matcher.noun: to_arrow(reached.ravel())}
        everyone_before = np.full(len(sizes), np.nan) if matcher.every else sizes
        with np.errstate(invalid="ignore"):
            columns["share"] = optional(
                (reached / np.column_stack((everyone_before, reached[:, :-1]))).ravel()
            )
            if matcher.every:
                columns["customers"] = to_arrow(np.bincount(row[is_first > 0], minlength=reached.size))
            else:
                columns["frequency"] = optional((reached / sizes[:, None]).ravel())
        columns |= {name: optional(values) for name, values in quartiles.items()} | readable(names=shown)
        super().__init__(columns, "steps", matcher.clock.is_timestamp)
        self.counted = matcher.noun  # the column of what reaches each step
        self.sizes = dict(zip(members.names, sizes.tolist(), strict=True))


def _arrivals(
    matcher: Matcher, prefixes: Patterns, block: int, wanted: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The places that reach a step, that step, and the ticks since the one before."""

    def holders(prefix: int) -> np.ndarray:
        items = prefixes.item[prefixes.start[prefix] : prefixes.start[prefix + 1]]
        if UNKNOWN in items:
            return np.empty(0, np.int32)
        places = matcher.idlists.places_with(block, items, need_all=True)
        return places[wanted[places]]

    # Most customers get no further than the first item, and its idlist answers for them.
    first = int(prefixes.lengths[0] == 1 and not matcher.every)
    if first:
        places = holders(0)
        yield places, np.zeros(len(places), np.int64), np.zeros(len(places), np.int64)
    if first < len(prefixes) and len(places := holders(first)):
        rest = prefixes.take(np.arange(first, len(prefixes)))
        for found in matcher.search(matcher.read(block, places), rest):
            step = found.pattern + first
            last = offsets_of(step + 1)[1:] - 1
            yield places[found.customer], step, found.times[last] - found.times[last - (step > 0)]
