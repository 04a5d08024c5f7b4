"""What follows from the closed patterns alone: the support of any pattern, and which are maximal.

A frequent pattern has the support of the most frequent closed pattern that contains it.
"""

import numpy as np

from parspade.model.arrays import chunks, descending, offsets_of
from parspade.model.layouts import JOIN_SHIFT
from parspade.model.tree import Tree, seed_tree
from parspade.queries.patterns.links import link_levels
from parspade.queries.patterns.navigator import Navigator
from parspade.queries.patterns.spelling import Patterns, lengths_of, spell
from parspade.queries.patterns.vocabulary import UNKNOWN, Vocabulary

_ITEMS_AT_ONCE = 1 << 19


def closed_supports(tree: Tree, patterns: Patterns, among: np.ndarray) -> np.ndarray:
    """Each pattern's support, or 0 if it lies in none of the closed patterns of the mask `among`."""
    supports, outers = np.zeros(len(patterns), np.int32), np.flatnonzero(among)
    known = np.flatnonzero(np.minimum.reduceat(patterns.item, patterns.start[:-1]) != UNKNOWN)
    asked, nodes = tree_of(tree, patterns.take(known))
    wanted = np.zeros(len(asked), bool)
    wanted[nodes] = True
    outers = outers[descending(tree.support[outers])]
    found = _containers(asked, wanted, tree, patterns.vocabulary, outers)[nodes]
    supports[known] = np.where(found >= 0, tree.support[found], 0)
    return supports


def maximal_patterns(navigator: Navigator, min_count: int) -> np.ndarray:
    """A mask of the closed patterns that lie in no other of at least this support.

    Links show which lie in a node that is one item longer. Only a pattern that has a sub-pattern outside
    the tree can contain further ones, so only those are searched.
    """
    tree = navigator.tree
    unlinked, gapped = np.append(tree.patterns(min_count), False), np.arange(len(tree) + 1) == len(tree)
    for nodes, links in link_levels(navigator):  # a missing link lands on the spare entry
        unlinked[links[:, tree.support[nodes] >= min_count]] = False
        gapped[nodes] = gapped[links].any(0)
    longest_first, wanted = np.flatnonzero(unlinked & gapped)[::-1], unlinked[:-1]
    return wanted & (_containers(tree, wanted.copy(), tree, navigator.vocabulary, longest_first) < 0)


def tree_of(like: Tree, patterns: Patterns) -> tuple[Tree, np.ndarray]:
    """A tree of all items, the patterns and their suffixes, and the patterns' nodes. Every support is 1."""
    items = len(like.labels)
    seed = seed_tree(like.labels, np.ones(items), 1)
    places = patterns.start[1:] - 1
    nodes, growing = patterns.item[places].astype(np.int64), np.arange(len(patterns))
    keys, size = [seed.keys], items
    while len(growing := growing[places[growing] > patterns.start[growing]]):
        places[growing] -= 1
        front = places[growing]
        distinct, numbers = np.unique(
            seed.key(nodes[growing], patterns.joined[front], patterns.item[front]), return_inverse=True
        )
        nodes[growing] = size + numbers
        keys.append(distinct)
        size += len(distinct)
    return seed.with_keys(np.concatenate(keys)), nodes


def _containers(
    tree: Tree, wanted: np.ndarray, outer: Tree, vocabulary: Vocabulary, outers: np.ndarray
) -> np.ndarray:
    """For each wanted node, the first of the other tree's nodes that contains it, or -1."""
    from parspade.kernels.cover import find_containers

    alive, items = wanted.astype(np.int32), len(tree.labels)
    for level in reversed(tree.levels[1:]):
        np.add.at(alive, tree.parent[level][alive[level] > 0], np.int32(1))
    keys = np.left_shift(tree.same_event, JOIN_SHIFT, dtype=np.int32) | tree.item
    first_child = items + offsets_of(np.bincount(tree.parent[items:], minlength=len(tree)))
    found, seen = np.full((2, len(tree)), -1, np.int32)
    stack = np.empty((len(tree) + 1, 2), np.int32)
    for some in chunks(lengths_of(outer, outers), _ITEMS_AT_ONCE):
        if not alive[:items].any():
            break
        nodes = outers[some][wanted[outers[some]]] if outer is tree else outers[some]
        patterns = spell(outer, vocabulary, nodes)
        find_containers(
            *(tree.parent, tree.item, tree.same_event, keys, first_child),
            *(patterns.start, patterns.item, patterns.joined, nodes.astype(np.int32), outer is tree),
            *(wanted, alive, found, seen, stack),
        )
    return found
