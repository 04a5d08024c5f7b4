"""Leaving out the patterns that differ between cohorts only because a stronger one does, or their lengths."""

from functools import partial
from typing import NamedTuple

import numpy as np

from parspade.kernels.answer import is_echo, keep_pattern, measure_excess, measure_within
from parspade.model.arrays import chunks, offsets_of, owners
from parspade.queries.cohorts.population import Population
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
    alone = _excess(inside, support, sizes[found.cohort], np.full(len(rows), sizes.sum()))
    sign, needed = np.sign(alone), np.minimum(bar, _KEPT_SHARE * abs(alone))

    # An extension is judged among the customers of the pattern that it extends, which takes only counts.
    row_of = np.full(len(view.tree) + 1, len(rows))  # a missing link lands on the spare entry
    row_of[found.nodes] = rows
    dropped, uncommon = np.zeros(len(rows), bool), uncommon_items(view)[found.nodes]
    for nodes, links in link_levels(view.navigator):
        own = np.flatnonzero(row_of[nodes] < len(rows))
        longer, shorter = np.broadcast_arrays(row_of[nodes[own], None], row_of[links[own]])
        longer, shorter = longer[shorter < longer], shorter[shorter < longer]
        size = found.counts[found.cohort[longer], shorter]
        within = _excess(inside[longer], support[longer], size, support[shorter])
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
        part = rows[some]
        start, holders = _customers(population, view, view.navigator.spell(found.nodes[part]))
        alike = strata.at_like_length(start, holders, found.cohort[part]) * sign[part]
        least = np.minimum(needed[part], _KEPT_SHARE * alike)
        for at in np.flatnonzero(question.any_length | (alike >= (bar if tested else needed[part]))).tolist():
            row, own = part[at], holders[start[at] : start[at + 1]]
            if not strata.is_echo(own, found.cohort[row], sign[row], least[at:]):
                kept.append(row)
                if len(kept) == question.top:
                    return np.array(kept)
                strata.add(own)
    return np.array(kept, np.int64)


def like_lengths(lengths: np.ndarray) -> np.ndarray:
    """A number for each history, which those of like length share."""
    distinct, which, counts = np.unique(lengths, return_inverse=True, return_counts=True)
    by_ratio = np.log(distinct + 0.5) // np.log(_LIKE_RATIO)
    by_rank = offsets_of(counts)[:-1] // _LIKE_CUSTOMERS
    return np.unique(by_ratio + by_rank, return_inverse=True)[1][which]  # both ascend, so either one splits


def _excess(inside: np.ndarray, support: np.ndarray, size: np.ndarray, total: np.ndarray) -> np.ndarray:
    measure_excess(inside, support, size, total, excess := np.empty(len(inside)))
    return excess


class _Strata:
    """The customers, grouped by length and by the kept patterns. An echo differs in no such group."""

    def __init__(self, sizes: np.ndarray, length: np.ndarray | None) -> None:
        self._cohort_start, cohorts = offsets_of(sizes), len(sizes)
        # By length. A cell is `stratum * cohorts + cohort`.
        self._length_cell = owners(sizes).astype(np.int64) + (0 if length is None else length * cohorts)
        self._lengths = self._strata = self._length_cell.max() // cohorts + 1
        by_cell = np.bincount(self._length_cell, minlength=self._lengths * cohorts)
        self._by_length = by_cell.reshape(-1, cohorts)
        # By that, and by the first kept pattern that a customer has.
        self._cell, self._sizes = self._length_cell.copy(), self._by_length.copy()
        self._tallies = np.zeros(self._sizes.size, np.int64)
        self._scratch = np.empty(512 + self._lengths, np.int64)
        # By each kept pattern on its own.
        self._kept, self._kept_sizes = 0, np.zeros((1, cohorts), np.int64)
        self._words = np.zeros((1, len(self._cell)), np.int64)

    def at_like_length(self, start: np.ndarray, holders: np.ndarray, cohorts: np.ndarray) -> np.ndarray:
        excess = np.empty(len(cohorts))
        measure_within(start, holders, cohorts, self._length_cell, self._by_length, self._tallies, excess)
        return excess

    def is_echo(self, holders: np.ndarray, cohort: int, sign: int, least: np.ndarray) -> bool:
        kept = self._cohort_start, self._words, self._kept_sizes[: self._kept]
        strata = self._cell, self._sizes[: self._strata], self._tallies
        return bool(is_echo(holders, cohort, sign, least, *kept, *strata, self._scratch))

    def add(self, holders: np.ndarray) -> None:
        word, bit = divmod(self._kept, 64)
        self._words = _with_room(self._words, word + 1)
        self._kept_sizes = _with_room(self._kept_sizes, self._kept + 1)
        self._sizes = _with_room(self._sizes, self._strata + self._lengths)
        self._tallies = _with_room(self._tallies, self._sizes.size)
        own, strata = (self._words[word], self._kept_sizes[self._kept]), (self._lengths, self._strata)
        self._strata = keep_pattern(holders, bit, *own, *strata, self._cell, self._sizes, self._scratch)
        self._kept += 1


def _with_room(array: np.ndarray, rows: int) -> np.ndarray:
    """The same, followed by zeros if it has fewer rows. Doubling keeps the copying small."""
    if len(array) >= rows:
        return array
    larger = np.zeros((max(rows, 2 * len(array)), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def _customers(population: Population, view: View, patterns: Patterns) -> tuple[np.ndarray, np.ndarray]:
    """Where each pattern's customers start, and those, ascending. They are numbered cohort by cohort."""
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
    return grouped([pair for some in searched for pair in some], len(patterns))
