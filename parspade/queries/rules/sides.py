"""The sides of rules: every sub-pattern of a view's patterns, with its exact support.

An ordinary lattice holds them all. One mined with --ends-with lacks those that end otherwise, one mined
with --closed lacks most, and one mined for groups has wrong supports for those without a group.
These are counted when needed.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from parspade.model.arrays import distinct, offsets_of, ranges
from parspade.queries.customers.matcher import Matcher
from parspade.queries.patterns.links import link_levels
from parspade.queries.patterns.navigator import MISSING, Navigator
from parspade.queries.patterns.spelling import Patterns, lengths_of
from parspade.queries.view import View

_UNCOUNTED = -1


class SubPatterns:
    def __init__(self, view: View, chosen: np.ndarray | None = None) -> None:
        """A view of closed patterns gives only the sides of the `chosen` nodes' next-event rules."""
        self.view = view
        self.navigator, self._nodes = view.navigator, None
        self._support = view.tree.support
        self._count: Callable[[Patterns], np.ndarray] | None = None
        exact = None
        if view.tree.targets or view.groups:
            self._count = Matcher(
                view, "A rule of a store mined with --ends-with", every=view.counts_occurrences
            ).supports
            exact = view.patterns()
        if view.tree.closed:
            assert chosen is not None
            self._count, exact = self._count or view.navigator.supports, chosen
            self.navigator, self._nodes = _with_left_sides(view.navigator, np.flatnonzero(chosen))
        elif view.tree.targets:
            self.navigator, self._nodes = _with_prefixes(view.navigator)
        if exact is not None:
            self._support = np.full(len(self.navigator.tree), _UNCOUNTED, np.int32)
            self._support[self.nodes(np.flatnonzero(exact))] = view.tree.support[exact]

    def nodes(self, nodes: np.ndarray) -> np.ndarray:
        """Where nodes of the view's tree are in this one."""
        return nodes if self._nodes is None else self._nodes[nodes]

    def support(self, nodes: np.ndarray) -> np.ndarray:
        if self._count is not None:
            uncounted = distinct(nodes[self._support[nodes] == _UNCOUNTED])
            self._support[uncounted] = self._count(self.navigator.spell(uncounted))
        return self._support.take(nodes).astype(np.int64)

    def confident(self, chosen: np.ndarray, least: float) -> np.ndarray:
        """The chosen nodes of the view that are next-event rules of at least this confidence."""
        if self._count is None:
            return np.flatnonzero(chosen & (self._confidence >= least))
        # Each left side must be counted, so only those of the chosen nodes are.
        nodes = np.flatnonzero(chosen)
        return nodes[self._confidences(self.nodes(nodes)) >= least]

    @cached_property
    def _confidence(self) -> np.ndarray:
        return self._confidences(np.arange(len(self.navigator.tree)))

    def _confidences(self, nodes: np.ndarray) -> np.ndarray:
        """-1 for a node that is no rule."""
        confidence, before = np.full(len(nodes), -1.0), self.sides[0][nodes]
        rules = before != MISSING
        confidence[rules] = self.support(nodes[rules]) / self.support(before[rules])
        return confidence

    @cached_property
    def sides(self) -> tuple[np.ndarray, np.ndarray]:
        """Each frequent node without its last event (MISSING if that leaves nothing), and that event."""
        tree = self.navigator.tree
        before, last = np.full(len(tree), MISSING, np.int32), np.arange(len(tree), dtype=np.int32)
        for nodes in self.navigator.frequent_levels[1:]:
            parent, same_event, item = tree.parent[nodes], tree.same_event[nodes], tree.item[nodes]
            rest = before[parent]
            alone = (rest == MISSING) & (same_event == 0)
            before[nodes] = np.where(alone, item, self.navigator.child(rest, same_event, item))
            last[nodes] = np.where(before[nodes] == MISSING, nodes, last[parent])
        return before, last

    @cached_property
    def rivals(self) -> np.ndarray:
        """For each next-event rule, the most confident simpler rule with its last event, or MISSING."""
        tree, last = self.navigator.tree, self.sides[1]
        # The spare entries answer for MISSING.
        confidence = np.append(self._confidence, -1.0)
        champions, rivals = np.full(len(tree) + 1, MISSING, np.int32), np.full(len(tree), MISSING, np.int32)
        for nodes, links in link_levels(self.navigator):
            length = links.shape[1]
            on_the_left = np.arange(length) < length - lengths_of(tree, last[nodes])[:, None]
            simpler = np.where(on_the_left, champions[links], MISSING)
            rival = simpler[np.arange(len(nodes)), confidence[simpler].argmax(1)]
            rivals[nodes] = rival
            champions[nodes] = np.where(confidence[nodes] > confidence[rival], nodes, rival)
        return rivals

    @cached_property
    def links(self) -> tuple[np.ndarray, np.ndarray]:
        """Node `n` gives `links[start[n]:start[n + 1]]` when an item is dropped: (start, links)."""
        sizes, parts = np.zeros(len(self.navigator.tree), np.int64), [np.empty(0, np.int32)]
        for nodes, links in link_levels(self.navigator):
            present = links != MISSING
            # Dropping any one of a run of equal events gives the same pattern.
            present[:, 1:] &= links[:, 1:] != links[:, :-1]
            sizes[nodes] = present.sum(1)
            parts.append(links[present])
        return offsets_of(sizes), np.concatenate(parts)


def _with_left_sides(navigator: Navigator, nodes: np.ndarray) -> tuple[Navigator, np.ndarray]:
    """A tree of some nodes' patterns, with and without their last events, and where those nodes are in it."""
    from parspade.queries.patterns.containment import tree_of

    whole = navigator.spell(nodes)
    first_event, event_start = whole.events()
    sizes = event_start[first_event[1:] - 1] - whole.start[:-1]
    places = ranges(whole.start[:-1], sizes)
    left = Patterns(whole.vocabulary, offsets_of(sizes[sizes > 0]), whole.item[places], whole.joined[places])
    tree, found = tree_of(navigator.tree, whole.followed_by(left))
    placed = np.full(len(navigator.tree), MISSING)
    placed[nodes] = found[: len(nodes)]
    return Navigator(tree, navigator.vocabulary), placed


def _with_prefixes(navigator: Navigator) -> tuple[Navigator, np.ndarray]:
    """A tree of all prefixes of an --ends-with tree's patterns, and where each old node is in it.

    The old tree has every suffix, and every pattern that is a sub-pattern with the rest of the events
    put back. So the new one has every sub-pattern. Its supports only mark its nodes as present.
    """
    tree, items = navigator.tree, len(navigator.vocabulary)
    nodes = np.concatenate([np.empty(0, np.intp), *navigator.frequent_levels[1:]])
    prefix = tree.item.astype(np.int64)  # of each node, of the length reached so far
    keys, size = [navigator.keys(slice(items))], items
    for level in navigator.frequent_levels[1:]:
        nodes = nodes[nodes.searchsorted(level[0]) :]
        wanted = navigator.tree.key(prefix[tree.parent[nodes]], tree.same_event[nodes], tree.item[nodes])
        level_keys, places = np.unique(wanted, return_inverse=True)
        prefix[nodes] = size + places
        keys.append(level_keys)
        size += len(level_keys)
    complete = tree.with_keys(np.concatenate(keys))
    return Navigator(complete, navigator.vocabulary, navigator.contiguous), prefix
