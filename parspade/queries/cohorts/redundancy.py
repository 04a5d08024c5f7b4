"""Leaving out the patterns that differ between cohorts only because a stronger one does."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from parspade.model.arrays import ascending, chunks, offsets_of
from parspade.queries.cohorts.population import Population
from parspade.queries.cohorts.significance import excess
from parspade.queries.customers.matcher import Matcher
from parspade.queries.patterns.links import link_levels
from parspade.queries.patterns.spelling import Patterns
from parspade.queries.view import View

PAIRS_AT_ONCE = 1 << 24
# A pattern that only just passed needn't pass again: it stays if it keeps this much of its excess.
_KEPT_SHARE = 0.8


class Findings(NamedTuple):
    """Patterns, strongest first."""

    nodes: np.ndarray
    counts: np.ndarray  # by cohort, then pattern
    cohort: np.ndarray  # the one that is set against the rest

    def take(self, rows: np.ndarray) -> "Findings":
        return Findings(self.nodes[rows], self.counts[:, rows], self.cohort[rows])


def telling(population: Population, view: View, found: Findings, bar: float, top: int | None) -> np.ndarray:
    """The rows that still differ, by `bar` standard deviations, once the stronger ones are allowed for."""
    rows, sizes = np.arange(len(found.nodes)), population.sizes
    if len(rows) < 2:
        return rows
    support, inside = found.counts.sum(0), found.counts[found.cohort, rows]
    alone = excess(inside[None], support[None], sizes[found.cohort][None], sizes.sum(keepdims=True))
    sign, needed = np.sign(alone), np.minimum(bar, _KEPT_SHARE * abs(alone))

    # An extension is judged among the customers of the pattern that it extends, which takes only counts.
    row_of = np.full(len(view.tree) + 1, len(rows))  # a missing link lands on the spare entry
    row_of[found.nodes] = rows
    extends = np.zeros(len(rows), bool)
    for nodes, links in link_levels(view.navigator):
        own = np.flatnonzero(row_of[nodes] < len(rows))
        longer, shorter = np.broadcast_arrays(row_of[nodes[own]], row_of[links[:, own]])
        longer, shorter = longer[shorter < longer], shorter[shorter < longer]
        size = found.counts[found.cohort[longer], shorter]
        within = excess(inside[longer][None], support[longer][None], size[None], support[shorter][None])
        extends[longer[within * sign[longer] < needed[longer]]] = True
    rows = rows[~extends]

    # An echo is judged within strata: the customers are sorted by the first kept pattern that they have.
    cohort_of = np.repeat(np.arange(len(sizes)), sizes)
    cell, kept = cohort_of.copy(), []  # stratum * cohorts + cohort
    totals = sizes[None].copy()
    for some in chunks(support[rows], PAIRS_AT_ONCE):
        customers = _customers(population, view, view.navigator.spell(found.nodes[rows[some]]))
        for row, holders in zip(rows[some], customers, strict=True):
            counts, cohort = (
                np.bincount(cell[holders], minlength=totals.size).reshape(totals.shape),
                found.cohort[row],
            )
            if (
                excess(counts[:, cohort], counts.sum(1), totals[:, cohort], totals.sum(1)) * sign[row]
                < needed[row]
            ):
                continue
            kept.append(row)
            if len(kept) == top:
                return np.array(kept)
            cell[holders[cell[holders] < len(sizes)]] += totals.size
            totals = np.vstack((totals[:1] - counts[0], totals[1:], counts[0]))
    return np.array(kept, np.int64)


def _customers(population: Population, view: View, patterns: Patterns) -> Iterator[np.ndarray]:
    """For each pattern, its customers, who are numbered cohort by cohort."""
    tasks = []
    for cohort, first in enumerate(offsets_of(population.sizes)[:-1]):
        matcher = Matcher(View(population.as_store(view.snapshot, cohort)), "contrast")
        for block, each in enumerate(matcher.idlists.blocks):
            tasks.append((matcher, block, first))
            first += each.entry.customers
    rarity = view.tree.support[patterns.item].astype(np.int64) << 32 | patterns.item
    rarest = np.unique(np.minimum.reduceat(rarity, patterns.start[:-1]) & 0xFFFFFFFF)

    def search(task: tuple[Matcher, int, int]) -> list[tuple[np.ndarray, np.ndarray]]:
        matcher, block, first = task
        places = matcher.idlists.places_with(block, rarest, need_all=False)
        found = matcher.search(matcher.read(block, places), patterns)
        return [(each.pattern.astype(np.int32), places[each.customer] + np.int32(first)) for each in found]

    pairs = [pair for some in population.context.workspace.map(search, tasks) for pair in some]
    pattern, customer = map(np.concatenate, zip(*pairs, strict=True))
    ends = np.bincount(pattern, minlength=len(patterns)).cumsum()
    return iter(np.split(customer.take(ascending(pattern)), ends[:-1]))
