"""What follows from the closed patterns alone: the support of any pattern, and which are maximal.

A frequent pattern has the support of the most frequent closed pattern that contains it.
"""

from collections.abc import Iterable

import numpy as np

from parspade.kernels.cover import find_containers
from parspade.model.arrays import chunks, descending
from parspade.model.tree import Tree, seed_tree
from parspade.queries.patterns.links import link_levels
from parspade.queries.patterns.navigator import MISSING, Navigator
from parspade.queries.patterns.spelling import Patterns, lengths_of, spell
from parspade.queries.patterns.vocabulary import UNKNOWN, Vocabulary
from parspade.search.links import classes_of

_ITEMS_AT_ONCE = 1 << 19


def closed_supports(tree: Tree, patterns: Patterns, among: np.ndarray) -> np.ndarray:
    """Each pattern's support, or 0 if it lies in none of the closed patterns of the mask `among`."""
    supports, outers = np.zeros(len(patterns), np.int32), np.flatnonzero(among)
    known = np.flatnonzero(np.minimum.reduceat(patterns.item, patterns.start[:-1]) != UNKNOWN)
    asked, nodes = tree_of(tree, patterns.take(known))
    wanted = np.zeros(len(asked), bool)
    wanted[nodes] = True
    outers = outers[descending(tree.support[outers])]
    lengths = lengths_of(tree, outers)
    unneeded = (
        (outers[some], np.zeros(lengths[some].sum(), bool)) for some in chunks(lengths, _ITEMS_AT_ONCE)
    )
    found = _containers(asked, wanted, tree, patterns.vocabulary, unneeded)[nodes]
    supports[known] = np.where(found >= 0, tree.support[found], 0)
    return supports


def maximal_patterns(navigator: Navigator, min_count: int) -> np.ndarray:
    """A mask of the closed patterns that lie in no other of at least this support.

    Links show which lie in a node that is one item longer. If the shortest node around a pattern is longer
    than that, each item that the pattern lacks has a missing link there. So only those items are dropped.
    """
    tree = navigator.tree
    wanted, outers = np.append(tree.patterns(min_count), False), []
    for nodes, links in link_levels(navigator):
        frequent = tree.support[nodes] >= min_count
        if not frequent.all():
            nodes, links = nodes[frequent], links[frequent]
        wanted[links] = False  # a missing link lands on the spare entry
        gaps = np.bincount(np.flatnonzero(links == MISSING) // links.shape[1])
        rows = np.flatnonzero(gaps > 1)
        for some in chunks(np.full(len(rows), links.shape[1]), _ITEMS_AT_ONCE):
            outers.append((nodes[rows[some]], (links[rows[some]] != MISSING).ravel()))
    return wanted[:-1] & (_containers(tree, wanted[:-1].copy(), tree, navigator.vocabulary, outers) < 0)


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
    tree: Tree,
    wanted: np.ndarray,
    outer: Tree,
    vocabulary: Vocabulary,
    outers: Iterable[tuple[np.ndarray, np.ndarray]],
) -> np.ndarray:
    """For each wanted node, the first of the other tree's nodes that contains it, or -1.

    Those come some at a time, with a mask of their items that a node inside them is known to have.
    """
    alive, items = wanted.astype(np.int32), len(tree.labels)
    for level in reversed(tree.levels[1:]):
        np.add.at(alive, tree.parent[level][alive[level] > 0], np.int32(1))
    keys, first_child = classes_of(tree)
    found, seen = np.full((2, len(tree)), -1, np.int32)
    stack = np.empty((len(tree) + 1, 2), np.int32)
    for nodes, needed in outers:
        if not alive[:items].any():
            break
        patterns = spell(outer, vocabulary, nodes)
        find_containers(
            *(tree.parent, tree.item, tree.same_event, keys, first_child),
            *(patterns.start, patterns.item, patterns.joined, needed, nodes.astype(np.int32), outer is tree),
            *(wanted, alive, found, seen, stack),
        )
    return found
