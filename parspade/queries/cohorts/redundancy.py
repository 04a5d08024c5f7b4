"""Leaving out the patterns that differ between cohorts only because a stronger one does, or their lengths."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from parspade.kernels.answer import tally_bits
from parspade.model.arrays import chunks, offsets_of, owners
from parspade.queries.cohorts.population import Population
from parspade.queries.cohorts.significance import excess
from parspade.queries.cohorts.splitting import Comparison
from parspade.queries.customers.finder import grouped
from parspade.queries.customers.matcher import Matcher
from parspade.queries.patterns.links import link_levels
from parspade.queries.patterns.spelling import Patterns
from parspade.queries.view import View

PAIRS_AT_ONCE = 1 << 24
# A pattern that only just passed needn't pass again: it stays if it keeps this much of its excess.
_KEPT_SHARE = 0.8
_NEARLY_ALL = 0.95
# Histories of like length differ by less than a tenth. Where there are many, they differ by less or nothing.
_LIKE_RATIO, _LIKE_CUSTOMERS = 1.1, 16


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


def telling(
    population: Population, view: View, found: Findings, bar: float, question: Comparison, tested: bool
) -> np.ndarray:
    """The rows that still differ, by `bar` standard deviations, at like length and given the stronger ones.

    Rows that were not `tested` never met the bar, and need only keep most of their excess.
    """
    rows, sizes = np.arange(len(found.nodes)), population.sizes
    if not len(rows):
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

    kept = []
    strata = _Strata(sizes, None if question.any_length else like_lengths(population.lengths()))
    for some in chunks(support[rows], PAIRS_AT_ONCE):
        customers = _customers(population, view, view.navigator.spell(found.nodes[rows[some]]))
        for row, holders in zip(rows[some], customers, strict=True):
            alike = strata.at_like_length(holders, found.cohort[row]) * sign[row]
            if not question.any_length and alike < (bar if tested else needed[row]):
                continue
            if all(
                (each * sign[row] >= min(needed[row], _KEPT_SHARE * alike)).all()
                for each in strata.excesses(holders, found.cohort[row])
            ):
                kept.append(row)
                if len(kept) == question.top:
                    return np.array(kept)
                strata.add(holders)
    return np.array(kept, np.int64)


def like_lengths(lengths: np.ndarray) -> np.ndarray:
    """A number for each history, which those of like length share."""
    distinct, which, counts = np.unique(lengths, return_inverse=True, return_counts=True)
    by_ratio = np.log(distinct + 0.5) // np.log(_LIKE_RATIO)
    by_rank = offsets_of(counts)[:-1] // _LIKE_CUSTOMERS
    return np.unique(by_ratio + by_rank, return_inverse=True)[1][which]  # both ascend, so either one splits


class _Strata:
    """The customers, grouped by length and by the kept patterns. An echo differs in no such group."""

    def __init__(self, sizes: np.ndarray, length: np.ndarray | None) -> None:
        self._sizes, self._ends = sizes, sizes.cumsum()[:-1]
        # By length. A cell is `stratum * cohorts + cohort`.
        self._length_cell = owners(sizes) + (0 if length is None else length * len(sizes))
        strata = self._length_cell.max() // len(sizes) + 1
        self._by_length = _tally(self._length_cell, np.empty((strata, len(sizes))))
        # By that, and by the first kept pattern that a customer has.
        self._cell, self._totals = self._length_cell.copy(), self._by_length
        # By each kept pattern on its own: for each customer a bit, 64 patterns to a word, and its counts.
        self._words = np.zeros((len(self._cell), 0), np.int64)
        self._counts = np.empty((len(sizes), 0), np.int64)

    def at_like_length(self, holders: np.ndarray, cohort: int) -> float:
        return float(_within(_tally(self._length_cell[holders], self._by_length), self._by_length, cohort))

    def excesses(self, holders: np.ndarray, cohort: int) -> Iterator[np.ndarray]:
        """Given each kept pattern, and then given all of them together."""
        both, parts = np.zeros_like(self._counts), np.split(holders, holders.searchsorted(self._ends))
        for some, counts in zip(parts, both, strict=True):
            tally_bits(self._words, some, counts)
        without = np.array([[len(some)] for some in parts]) - both
        totals = np.array([self._counts, self._sizes[:, None] - self._counts])
        yield _within(np.array([both, without]), totals, cohort)
        yield _within(_tally(self._cell[holders], self._totals), self._totals, cohort)

    def add(self, holders: np.ndarray) -> None:
        first = holders[self._cell[holders] < self._by_length.size]  # who had no kept pattern
        counts, cohorts = _tally(self._cell[first], self._by_length), len(self._sizes)
        peopled = counts.any(1)  # only those lengths get a new stratum
        moves = len(self._totals) + peopled.cumsum() - 1 - np.arange(len(counts))
        self._cell[first] += cohorts * moves[self._cell[first] // cohorts]
        self._totals = np.vstack((self._totals, counts[peopled]))
        self._totals[: len(counts)] -= counts
        word, bit = divmod(self._counts.shape[1], 64)
        if bit == 0:
            self._words = np.pad(self._words, ((0, 0), (0, 1)))
        self._words[holders, word] |= np.int64(1) << bit
        by_cohort = np.diff(holders.searchsorted(offsets_of(self._sizes)))
        self._counts = np.column_stack((self._counts, by_cohort))


def _within(counts: np.ndarray, totals: np.ndarray, cohort: int) -> np.ndarray:
    """The axes are the stratum, the cohort, and perhaps the kept pattern."""
    return excess(
        counts[:, cohort],
        np.einsum("sc...->s...", counts),
        totals[:, cohort],
        np.einsum("sc...->s...", totals),
    )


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
        found = matcher.search(matcher.read(block, places), patterns, timed=False)
        return [(each.pattern.astype(np.int32), places[each.customer] + np.int32(first)) for each in found]

    searched = population.context.run.map("match", [partial(search, task) for task in tasks], portable=False)
    start, customers = grouped([pair for some in searched for pair in some], len(patterns))
    return iter(np.split(customers, start[1:-1]))
