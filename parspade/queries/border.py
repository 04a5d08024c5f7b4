"""The whole negative border.

A store keeps only the part near the threshold, which often has the first rows. Others come from a
recount. That leaves out the patterns that nobody has, which are enumerated from the definition.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from parspade.errors import ParspadeError
from parspade.model.arrays import ascending, chunks, ranges
from parspade.model.tree import Tree
from parspade.queries.patterns.filters import narrow
from parspade.queries.patterns.navigator import MISSING, Navigator
from parspade.queries.patterns.ordering import by_length_and_items, contenders
from parspade.queries.patterns.spelling import lengths_of, spell
from parspade.queries.query_options import Filters
from parspade.queries.results import PAGE_ITEMS, Page, PatternResult, Result, pattern_page
from parspade.queries.view import View
from parspade.search.prune import has_frequent_sibling

CANDIDATES_AT_ONCE = 1 << 20


class BorderResult(Result):
    view: View

    def __init__(self, view: View, filters: Filters, older: Navigator | None, top: int | None) -> None:
        if view.tree.targets:
            raise ParspadeError("A store mined with --ends-with lacks the patterns that define the border.")
        # Taken now, they stay readable however late the nodes are asked for.
        self._idlists = view.snapshot.idlists("--border")
        self.view = view
        view.allowance.expect(math.inf)  # the border may be of any size
        self.filters = filters
        self.older = older
        self.top = top
        self.min_count = view.min_count(filters.min_support)

    def _total(self) -> int:
        return self._size

    @cached_property
    def _size(self) -> int:
        size, pages = 0, self._enumerate(self.view.tree)
        while (self.top is None or size < self.top) and (page := next(pages, None)):
            size += int(np.count_nonzero(page[1]))
        return size

    def _pages(self, start: int, stop: int | None) -> Iterator[Page]:
        from parspade.mining.derived import mine_again

        snapshot, allowance, stored = self.view.snapshot, self.view.allowance, self.view.tree
        floor = 1  # a support that all of the wanted rows have, if anybody has them
        if stop and stop <= len(near := self._among_nodes(self.view)):
            floor = int(stored.support[contenders(stored.support, near.chosen, stop)].min())
            if floor > stored.ceiling.max(initial=0, where=stored.support >= self.min_count):
                yield from near._pages(start, stop)
                return
        counted = mine_again(snapshot, allowance, self.min_count, floor, self.filters.max_length)
        occurring = self._among_nodes(View(snapshot, allowance, counted))
        yield from occurring._pages(start, stop)
        passed, pages = len(occurring), self._enumerate(counted)
        while (stop is None or passed < stop) and (page := next(pages, None)):
            tree, chosen = page
            nodes = by_length_and_items(tree, np.flatnonzero(chosen & (tree.support == 0)))
            wanted = nodes[max(start - passed, 0) : None if stop is None else stop - passed]
            for some in chunks(lengths_of(tree, wanted), PAGE_ITEMS):
                patterns = spell(tree, self.view.vocabulary, wanted[some])
                yield pattern_page(patterns, tree.support[wanted[some]], self.view)
            passed += len(nodes)

    def _among_nodes(self, view: View) -> PatternResult:
        """The border patterns that are nodes of a view's tree, and that somebody has."""
        tree, frequent = view.tree, view.tree.support >= self.min_count
        chosen = ~frequent & (tree.support > 0)
        for first in range(len(tree.labels), len(tree), CANDIDATES_AT_ONCE):
            some = slice(first, first + CANDIDATES_AT_ONCE)
            chosen[some] &= frequent[tree.parent[some]] & frequent[tree.item[some]]
            if not view.navigator.contiguous and len(nodes := first + np.flatnonzero(chosen[some])):
                chosen[nodes] = has_frequent_sibling(tree, frequent, nodes)
        return PatternResult(view, self._filter(tree, chosen))

    def _enumerate(self, counted: Tree) -> Iterator[tuple[Tree, np.ndarray]]:
        """Trees whose last level is a page of candidates, by length and then by first item.

        With each comes a mask of its border patterns that pass the filters.
        """
        vocabulary, limits = self.view.vocabulary, self.view.snapshot.manifest.constraints
        kept = counted.support >= self.min_count
        kept[: len(vocabulary)] = True
        origin = np.flatnonzero(kept)
        known = replace(counted.only(kept), min_count=self.min_count)
        navigator = Navigator(known, vocabulary, self.view.navigator.contiguous)
        yield known, self._filter(known, (known.support > 0) & (known.support < self.min_count))

        first_event_size = np.ones(len(known), np.int32)
        for length, nodes in enumerate(navigator.frequent_levels, 2):
            if length > min(limits.max_length or length, self.filters.max_length or length):
                return
            first_event_size[nodes] += first_event_size[known.parent[nodes]] * known.same_event[nodes]
            above = slice(known.levels[length - 2].stop)
            for candidates in _candidates(navigator, nodes):
                parent, same_event, item = known.split_keys(candidates)
                found = counted.find(origin[parent], same_event, item)
                support = np.where(found == MISSING, 0, counted.support[found])
                border = support < self.min_count
                if limits.max_events:
                    border &= navigator.events[parent] + 1 - same_event <= limits.max_events
                if limits.max_event_size:
                    border &= first_event_size[parent] * same_event < limits.max_event_size
                if not border.any():
                    continue
                tree = replace(
                    known,
                    parent=np.concatenate((known.parent[above], parent), dtype=np.int32),
                    item=np.concatenate((known.item[above], item), dtype=np.int32),
                    same_event=np.concatenate((known.same_event[above], same_event.astype(np.uint8))),
                    support=np.concatenate((known.support[above], support)),
                )
                chosen = np.concatenate((np.zeros(above.stop, bool), border))
                yield tree, self._filter(tree, chosen)

    def _filter(self, tree: Tree, chosen: np.ndarray) -> np.ndarray:
        narrow(chosen, Navigator(tree, self.view.vocabulary), self.filters, self.older)
        return chosen


def _candidates(navigator: Navigator, nodes: np.ndarray) -> Iterator[np.ndarray]:
    """The sorted keys of the candidates that one level's frequent nodes generate, by first item."""
    tree = navigator.tree
    if navigator.contiguous:
        # Any frequent item goes in front of any node. It can join the nodes whose item sorts after it.
        item = navigator.frequent_levels[0]
        nodes = nodes[tree.item[nodes].argsort()]
        before_start, before_size = np.zeros_like(item), np.full_like(item, len(nodes))
        joins_start = tree.item[nodes].searchsorted(item, "right")
        joins_size = len(nodes) - joins_start
    else:
        # A node's item goes in front of its siblings: in an event of its own if it has one now,
        # and in their first event if they are joined to the parent in the same way.
        item, parent, same_event = tree.item[nodes], tree.parent[nodes], tree.same_event[nodes]
        kind = parent * np.int64(2) + same_event
        before_start = parent.searchsorted(parent)
        before_size = np.where(same_event, 0, parent.searchsorted(parent, "right") - before_start)
        joins_start = np.arange(1, len(nodes) + 1)
        joins_size = kind.searchsorted(kind, "right") - joins_start
    for items in chunks(np.bincount(item, before_size + joins_size).astype(np.int64), CANDIDATES_AT_ONCE):
        some = np.flatnonzero((item >= items.start) & (item < items.stop))
        keys = [
            navigator.tree.key(
                nodes[ranges(start[some], size[some])], np.array(joins), item[some].repeat(size[some])
            )
            for joins, start, size in ((0, before_start, before_size), (1, joins_start, joins_size))
        ]
        unsorted = np.concatenate(keys)
        yield unsorted.take(ascending(unsorted))
