"""Finding patterns in a tree, and facts about its nodes that are worked out once, when first needed."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from parspade.model.arrays import look_up, ranges
from parspade.model.tree import Tree
from parspade.queries.patterns.spelling import Patterns, spell
from parspade.queries.patterns.vocabulary import UNKNOWN, Vocabulary

MISSING = -1
_SPARSE = 32  # finding a node's children costs as much as passing over this many nodes


class Navigator:
    def __init__(self, tree: Tree, vocabulary: Vocabulary, contiguous: bool = False) -> None:
        self.tree = tree
        self.vocabulary = vocabulary
        self.contiguous = contiguous  # under --max-gap, only contiguous subsequences count

    def spell(self, nodes: np.ndarray) -> Patterns:
        return spell(self.tree, self.vocabulary, nodes)

    @cached_property
    def frequent_levels(self) -> list[np.ndarray]:
        return self.tree.frequent_levels()

    def keys(self, nodes: np.ndarray | slice) -> np.ndarray:
        return self.tree.key(self.tree.parent[nodes], self.tree.same_event[nodes], self.tree.item[nodes])

    def child(self, parent: np.ndarray, same_event: np.ndarray, item: np.ndarray) -> np.ndarray:
        """The frequent node that puts `item` in front of `parent`. MISSING gives MISSING."""
        keys, nodes = self._children
        return look_up(keys, self.tree.key(parent, same_event, item), nodes)

    def children(self, parents: np.ndarray) -> np.ndarray:
        parents = parents.astype(np.int32)
        first = self.tree.parent.searchsorted(parents)
        return ranges(first, self.tree.parent.searchsorted(parents, "right") - first)

    def find(self, patterns: Patterns) -> np.ndarray:
        """The node of each pattern, or MISSING if it is no frequent node here."""
        patterns = patterns.in_tree_order()
        found = np.full(len(patterns), MISSING)
        places = patterns.start[1:] - 1
        last = patterns.item[places]
        walking = np.flatnonzero(np.append(self.tree.frequent()[: len(self.vocabulary)], False)[last])
        nodes, places = last[walking], places[walking]
        while len(walking):
            done = places == patterns.start[walking]
            found[walking[done]] = nodes[done]
            going = ~done & (nodes != MISSING) & (patterns.item[places - 1] != UNKNOWN)
            walking, places = walking[going], places[going] - 1
            nodes = self.child(nodes[going], patterns.joined[places], patterns.item[places])
        return found

    def supports(self, patterns: Patterns) -> np.ndarray:
        """The support of each pattern, or 0 if it isn't frequent here."""
        nodes = self.find(patterns)
        supports = np.zeros(len(nodes), np.int32)
        supports[nodes != MISSING] = self.tree.support[nodes[nodes != MISSING]]
        if self.tree.closed and len(missing := np.flatnonzero(nodes == MISSING)):
            from parspade.queries.patterns.containment import closed_supports

            others = patterns.take(missing).in_tree_order()
            supports[missing] = closed_supports(self.tree, others, self.tree.patterns())
        return supports

    def heading(self, items: Sequence[int]) -> np.ndarray:
        """A mask of the nodes whose first item is one of these."""
        if len(items) == 1:
            return self.tree.item == items[0]
        wanted = np.zeros(len(self.vocabulary), bool)
        wanted[list(items)] = True
        return wanted.take(self.tree.item)

    def containing(self, items: Sequence[int]) -> np.ndarray:
        """A mask of the nodes that have any of the items: those they head, and all below them."""
        mask = self.heading(items)
        nodes = np.flatnonzero(mask)
        while len(nodes):
            if len(nodes) > len(mask) // _SPARSE:
                return self._spread(mask)
            nodes = self.children(nodes)
            nodes = nodes[~mask[nodes]]
            mask[nodes] = True
        return mask

    def in_first_event(self, items: Sequence[int]) -> np.ndarray:
        tree, mask = self.tree, self.heading(items)
        for level in tree.levels[1:]:
            mask[level] |= mask.take(tree.parent[level]) & tree.same_event[level].view(bool)
        return mask

    def in_last_event(self, items: Sequence[int]) -> np.ndarray:
        return self._spread(self.heading(items) & (self.events == 1))

    @cached_property
    def events(self) -> np.ndarray:
        tree, events = self.tree, np.ones(len(self.tree), np.int32)
        for level in tree.levels[1:]:
            events[level] = events.take(tree.parent[level]) + 1 - tree.same_event[level]
        return events

    @cached_property
    def repeats(self) -> np.ndarray:
        """A mask of the nodes that have some item twice."""
        tree, repeats = self.tree, np.zeros(len(self.tree), bool)
        ancestors = tree.parent
        for level in tree.levels[1:]:
            ancestors = ancestors[level.start - len(tree) :]
            repeats[level.start :] |= tree.item.take(ancestors) == tree.item[level.start :]
            ancestors = tree.parent.take(ancestors)
        return self._spread(repeats)

    def _spread(self, mask: np.ndarray) -> np.ndarray:
        """Add to a mask every node below one that it has."""
        for level in self.tree.levels[1:]:
            mask[level] |= mask.take(self.tree.parent[level])
        return mask

    @cached_property
    def _children(self) -> tuple[np.ndarray, np.ndarray]:
        nodes = np.concatenate([np.empty(0, np.intp), *self.frequent_levels[1:]])
        return self.keys(nodes), nodes
