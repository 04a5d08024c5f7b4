"""Leaving out the patterns that differ between cohorts only because a stronger one does."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from parspade.model.arrays import ascending, chunks, offsets_of, owners
from parspade.queries.cohorts.population import Population
from parspade.queries.cohorts.significance import excess
from parspade.queries.customers.matcher import Matcher
from parspade.queries.patterns.links import link_levels
from parspade.queries.patterns.spelling import Patterns
from parspade.queries.view import View

PAIRS_AT_ONCE = 1 << 24
# A pattern that only just passed needn't pass again: it stays if it keeps this much of its excess.
_KEPT_SHARE = 0.8
_NEARLY_ALL = 0.95


class Findings(NamedTuple):
    """Patterns, strongest first."""

    nodes: np.ndarray
    counts: np.ndarray  # by cohort, then pattern
    cohort: np.ndarray  # the one that is set against the rest

    def take(self, rows: np.ndarray) -> "Findings":
        return Findings(self.nodes[rows], self.counts[:, rows], self.cohort[rows])


def uncommon_items(view: View) -> np.ndarray:
    """How many of each node's items tell customers apart. One that nearly all of them have doesn't."""
    tree = view.tree
    counts = (tree.support[: len(tree.labels)] < _NEARLY_ALL * view.customers).astype(np.int32)[tree.item]
    for level in tree.levels[1:]:
        counts[level] += counts[tree.parent[level]]
    return counts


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
    dropped, uncommon = np.zeros(len(rows), bool), uncommon_items(view)[found.nodes]
    for nodes, links in link_levels(view.navigator):
        own = np.flatnonzero(row_of[nodes] < len(rows))
        longer, shorter = np.broadcast_arrays(row_of[nodes[own]], row_of[links[:, own]])
        longer, shorter = longer[shorter < longer], shorter[shorter < longer]
        size = found.counts[found.cohort[longer], shorter]
        within = excess(inside[longer][None], support[longer][None], size[None], support[shorter][None])
        # With nearly the same customers, chance decides which is stronger, and the longer one says more.
        completes = (uncommon[longer] > uncommon[shorter]) & (
            support[longer] >= _NEARLY_ALL * support[shorter]
        )
        completes &= alone[longer] * sign[shorter] >= _NEARLY_ALL * abs(alone[shorter])
        dropped[longer[~completes & (within * sign[longer] < needed[longer])]] = True
        dropped[shorter[completes & ~dropped[longer]]] = True
    rows = rows[~dropped]

    kept, strata = [], _Strata(sizes)
    for some in chunks(support[rows], PAIRS_AT_ONCE):
        customers = _customers(population, view, view.navigator.spell(found.nodes[rows[some]]))
        for row, holders in zip(rows[some], customers, strict=True):
            if all(
                (each * sign[row] >= needed[row]).all()
                for each in strata.excesses(holders, found.cohort[row])
            ):
                kept.append(row)
                if len(kept) == top:
                    return np.array(kept)
                strata.add(holders)
    return np.array(kept, np.int64)


class _Strata:
    """The customers, grouped by the kept patterns. An echo shows no difference within such groups."""

    def __init__(self, sizes: np.ndarray) -> None:
        self._sizes = sizes
        # By the first kept pattern that a customer has. A cell is `stratum * cohorts + cohort`.
        self._cell, self._totals = owners(sizes), sizes[None].copy()
        # By each kept pattern on its own: a bit for each customer, 64 patterns to a word, and its counts.
        self._words: list[np.ndarray] = []
        self._counts = np.empty((0, len(sizes)), np.int64)

    def excesses(self, holders: np.ndarray, cohort: int) -> Iterator[np.ndarray]:
        """Given all kept patterns together, and then given each."""

        def within(counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
            return excess(counts[..., cohort], counts.sum(-1), totals[..., cohort], totals.sum(-1))

        counts = _tally(self._cell[holders], self._totals)
        yield within(counts, self._totals)
        ends = holders.searchsorted(self._sizes.cumsum())
        for number, words in enumerate(self._words):
            kept = self._counts[64 * number : 64 * number + 64]
            both = np.column_stack([_count_bits(some) for some in np.split(words[holders], ends[:-1])])[
                : len(kept)
            ]
            yield within(np.array([both, counts.sum(0) - both]), np.array([kept, self._sizes - kept]))

    def add(self, holders: np.ndarray) -> None:
        counts = _tally(self._cell[holders], self._totals)
        self._cell[holders[self._cell[holders] < len(self._sizes)]] += self._totals.size
        self._totals = np.vstack((self._totals[0] - counts[0], self._totals[1:], counts[0]))
        if len(self._counts) % 64 == 0:
            self._words.append(np.zeros(len(self._cell), "<u8"))
        self._words[-1][holders] |= np.uint64(1 << len(self._counts) % 64)
        self._counts = np.vstack((self._counts, counts.sum(0)))


def _count_bits(words: np.ndarray) -> np.ndarray:
    return np.unpackbits(words[words != 0].view(np.uint8), bitorder="little").reshape(-1, 64).sum(0, np.int32)


def _tally(cells: np.ndarray, like: np.ndarray) -> np.ndarray:
    return np.bincount(cells, minlength=like.size).reshape(like.shape)


def _customers(population: Population, view: View, patterns: Patterns) -> Iterator[np.ndarray]:
    """For each pattern, its customers, ascending. They are numbered cohort by cohort."""
    tasks = []
    for cohort, first in enumerate(offsets_of(population.sizes)[:-1]):
        matcher = Matcher(View(population.as_store(view.snapshot, cohort), view.allowance), "contrast")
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

    searched = population.context.run.map("match", [partial(search, task) for task in tasks])
    pairs = [pair for some in searched for pair in some]
    pattern, customer = map(np.concatenate, zip(*pairs, strict=True))
    ends = np.bincount(pattern, minlength=len(patterns)).cumsum()
    return iter(np.split(customer.take(ascending(pattern)), ends[:-1]))
